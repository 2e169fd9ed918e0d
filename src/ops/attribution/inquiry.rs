//! One scan's looks at the audit logs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::look::{Look, Question};
use super::pursuit::{Pursuits, Stage};
use super::to_search;
use crate::drift::audit::keys_of;
use crate::drift::judge::Judgement;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::window::Window;
use crate::engine::audit::{Subject, lookups_in};
use crate::engine::hcl::RootRun;
use crate::graph::address::Address;
use crate::ops::context::Context;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::ops::{OpError, deliver};

/// How long a one-off scan waits for the logs once the findings are recorded.
const PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE_FOR_REVERTS: Duration = Duration::from_secs(20);
/// A one-off scan sends its alerts when it ends, or after this long if a log holds it up.
const PATIENCE_FOR_ALERTS: Duration = Duration::from_secs(1);

pub struct Inquiry<'a> {
    context: &'a Context,
    snapshot: &'a Snapshot<'a>,
    /// None for a one-off scan.
    pursuits: Option<&'a Pursuits>,
    looks: Vec<Look>,
    /// For drift that the daemon may be asking about already.
    left_to_the_daemon: Vec<Question>,
    considered: BTreeSet<Address>,
}

/// What came of an inquiry after its scan had recorded.
#[derive(Default)]
pub struct Conclusion {
    pub notes: Vec<String>,
    /// The resources whose findings name other authors than they were recorded with.
    pub newly_attributed: BTreeSet<Address>,
}

impl<'a> Inquiry<'a> {
    pub fn new(
        context: &'a Context,
        snapshot: &'a Snapshot<'a>,
        pursuits: Option<&'a Pursuits>,
    ) -> Inquiry<'a> {
        let (looks, left_to_the_daemon, considered) = Default::default();
        Inquiry { context, snapshot, pursuits, looks, left_to_the_daemon, considered }
    }

    /// Begins to ask who wrote to these resources.
    pub fn ask(&mut self, stack: &OpenStack<'_>, wanted: &BTreeMap<Address, Window>) {
        for question in self.questions(stack, wanted) {
            self.looks.push(Look::begin(question, chrono::Utc::now()));
        }
    }

    /// Asks about all drift in `scope` whose author may yet be found.
    pub fn cover(&mut self, stack: &OpenStack<'_>, judgement: &Judgement, scope: &BTreeSet<Address>) {
        // A one-off scan does not wait again for a log that failed it.
        let open = judgement.open.iter().filter(|tracked| {
            scope.contains(&tracked.grounds.state_address)
                && (self.pursuits.is_some() || !tracked.lacks_a_log())
        });
        let (at_once, later): (Vec<_>, Vec<_>) =
            open.partition(|tracked| self.pursuits.is_none() || tracked.finding.attribution.is_none());
        let (at_once, later) = (to_search(self.context, at_once), to_search(self.context, later));
        self.ask(stack, &at_once);
        self.left_to_the_daemon = self.questions(stack, &later);
    }

    /// Stores what has come so far, for the judge. False if that is nothing.
    pub async fn store_writes(&mut self) -> Result<bool, OpError> {
        let writes: Vec<_> = self.looks.iter_mut().flat_map(Look::take_writes).collect();
        if !writes.is_empty() {
            self.context.record_writes(&self.snapshot.primary.name, &writes).await?;
        }
        Ok(!writes.is_empty())
    }

    /// Tells each finding how its look stands.
    pub fn note(&self, judgement: &mut Judgement) {
        for look in &self.looks {
            judgement.note_look(&look.addresses, look.outcome().as_ref());
        }
    }

    /// `recorded` is what the scan has committed. The log may know more by now of who made its `goals`, which
    /// bears on their revert, so it is asked and awaited.
    pub async fn conclude(
        mut self,
        open_stack: &OpenStack<'_>,
        recorded: &[TrackedFinding],
        goals: &[TrackedFinding],
    ) -> Result<Conclusion, OpError> {
        self.considered = self.looks.iter().flat_map(|look| look.addresses.clone()).collect();
        let with_window = |goal: &TrackedFinding| Some((goal.grounds.state_address.clone(), goal.window()?));
        self.ask(open_stack, &goals.iter().filter_map(with_window).collect());

        let (context, stack, reverts) = (self.context, &self.snapshot.primary.name, !goals.is_empty());
        let mut conclusion = Conclusion::default();
        if self.pursuits.is_none() || reverts {
            context
                .runner
                .stop
                .run_until_cancelled(self.wait(if reverts { PATIENCE_FOR_REVERTS } else { PATIENCE }))
                .await;
        }
        for look in &mut self.looks {
            let outcome = if self.pursuits.is_none() { Some(look.last_outcome()) } else { look.outcome() };
            let writes = look.take_writes();
            let ending = outcome.as_ref().map(|outcome| (&look.addresses, outcome));
            let now = context.record_look(stack, &writes, ending, reverts).await?;
            let attributed = now.newly_attributed(recorded).into_iter();
            conclusion.newly_attributed.extend(attributed.map(|now| now.grounds.state_address.clone()));
            if let Some(outcome) = outcome.filter(|_| self.pursuits.is_none()) {
                conclusion.notes.extend(look.mention(context, stack, &outcome).await?);
            }
        }
        if let Some(pursuits) = self.pursuits {
            let waiting = self.left_to_the_daemon.into_iter().map(Stage::Due);
            for stage in self.looks.into_iter().map(Stage::Looking).chain(waiting) {
                pursuits.take_up(stack, stage, recorded);
            }
        }
        Ok(conclusion)
    }

    async fn wait(&self, patience: Duration) {
        let ended = || join_all(self.looks.iter().map(Look::ended));
        let send_alerts = async {
            if self.pursuits.is_none()
                && timeout(PATIENCE_FOR_ALERTS, ended()).await.is_err()
                && let Ok(channels) = self.context.channels()
            {
                // What is not sent now is tried again when the scan ends.
                _ = deliver::flush(&self.context.store, &channels, Duration::ZERO).await;
            }
        };
        _ = tokio::join!(timeout(patience, ended()), send_alerts);
    }

    fn questions(&mut self, stack: &OpenStack<'_>, wanted: &BTreeMap<Address, Window>) -> Vec<Question> {
        let (config, snapshot) = (&self.context.config, self.snapshot);
        let subject = |(address, window): (&Address, &Window)| {
            let instance = snapshot.state.instances.get(address)?;
            let keys = keys_of(address, &instance.attributes, &config.rules);
            Some(Subject {
                address: address.clone(),
                cloud: snapshot.survey.locations.get(address).filter(|_| !keys.is_empty())?.cloud.clone(),
                provider: instance.provider.clone(),
                attributes: instance.attributes.clone(),
                keys,
                since: window.since,
            })
        };
        let new = wanted
            .iter()
            .filter(|(address, _)| config.audit.enabled && self.considered.insert((*address).clone()));
        let subjects: Vec<Subject> = new.filter_map(subject).collect();
        if subjects.is_empty() {
            return Vec::new();
        }
        let (run, secrets) = (
            RootRun { state: Some(&snapshot.state), ..stack.root.as_run() },
            stack.knowledge.secrets.scrubber(),
        );
        lookups_in(&run, subjects)
            .into_iter()
            .map(|lookup| Question { lookup, secrets: secrets.clone() })
            .collect()
    }
}
