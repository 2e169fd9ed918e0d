//! From what a probe saw to recorded findings: explain, judge, and write in one transaction.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::neighbours::Occasion;
use crate::alert::ScanEvents;
use crate::drift::estate::survey::Neighbours;
use crate::drift::judge::overlap::{Probed, yield_to_recorded};
use crate::drift::judge::{CodePlan, JudgeInput, Judgement, Memory, ProbeResult, judge};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::drift::plan::Plan;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::blocking::compute;
use crate::ops::session::Session;
use crate::store::Transaction;
use crate::store::revisions::Revision;

/// How often a look is judged before it gives way to the runs that keep recording first.
const MOST_JUDGEMENTS: usize = 5;

/// Everything that the judge needs from the engine.
pub(in crate::ops) struct Look {
    /// The resources to judge, by their addresses in the state.
    pub scope: BTreeSet<Address>,
    pub probed: ProbeResult,
    /// Why the code could not be planned in full.
    pub problem: Option<String>,
    /// Of the findings, just before the probe.
    pub began: Revision,
    /// The resources that were asked for by name, and that the state lacks.
    unstored: BTreeSet<Address>,
    code: CodePlan,
    normal_plan: Option<Plan>,
    neighbours: Neighbours,
    /// The configured stacks whose state was due to be read, and could not be.
    pub unknown_stacks: Vec<String>,
}

/// A judgement that is not committed yet, and can still be amended.
pub(in crate::ops) struct Verdict {
    pub transaction: Transaction,
    pub judgement: Judgement,
    /// Findings about to be reverted, which are not announced until the outcome is known.
    pub awaiting_revert: BTreeSet<String>,
    pub now: DateTime<Utc>,
    /// Resources that another run has recorded otherwise since the probe began. Its findings stand.
    pub disputed: BTreeSet<Address>,
    probed: Probed,
    earlier: Vec<TrackedFinding>,
}

impl Session<'_> {
    /// Runs the further plans that `probed` calls for, and only those. `normal_plan` is a normal plan
    /// of the drifted resources, if one is at hand. Also gives the judgement as things stand.
    pub(in crate::ops) async fn explain(
        &mut self,
        probed: ProbeResult,
        scope: BTreeSet<Address>,
        normal_plan: Option<Plan>,
        began: Revision,
    ) -> Result<(Look, Judgement), OpError> {
        let (code, problem) = self.code_plan(&probed).await?;
        self.keep_secret_record().await?;
        let (unstored, neighbours, unknown_stacks) = Default::default();
        let mut look =
            Look { scope, probed, problem, began, unstored, code, normal_plan, neighbours, unknown_stacks };
        let (memory, now) =
            (self.context.store.memory(&self.primary.name).await?, self.context.store.now().await?);
        let mut judgement = self.judge(&look, &memory, now);
        let drifted = judgement.drifted.clone();
        if !drifted.is_empty() && self.consult(&mut look, &drifted, Occasion::Rescan).await? {
            judgement = self.judge(&look, &memory, now);
        }
        let occasion = if judgement.has_new_echo { Occasion::NewEcho } else { Occasion::NewDrift };
        if judgement.has_news_for(&memory) && self.consult(&mut look, &drifted, occasion).await? {
            judgement = self.judge(&look, &memory, now);
        }
        if look.normal_plan.is_none() && !judgement.unexplained.is_empty() {
            look.normal_plan = self.normal_plan(&judgement.unexplained, &look.probed).await?;
            judgement = self.judge(&look, &memory, now);
        }
        Ok((look, judgement))
    }

    /// Before a revert: the judgement once every other watched state has been read afresh. None if there is
    /// no other.
    pub(in crate::ops) async fn judge_among_neighbours(
        &self,
        look: &mut Look,
    ) -> Result<Option<Judgement>, OpError> {
        let (store, scope) = (&self.context.store, look.scope.clone());
        if !self.consult(look, &scope, Occasion::Revert).await? {
            return Ok(None);
        }
        let (memory, now) = (store.memory(&self.primary.name).await?, store.now().await?);
        Ok(Some(self.judge(look, &memory, now)))
    }

    /// Gives `look` its neighbours, and says whether it has any.
    async fn consult(
        &self,
        look: &mut Look,
        drifted: &BTreeSet<Address>,
        occasion: Occasion,
    ) -> Result<bool, OpError> {
        (look.neighbours, look.unknown_stacks) = self.neighbours(drifted, occasion).await?;
        Ok(!look.neighbours.is_empty())
    }

    /// Probes a few resources and explains what it sees.
    pub(in crate::ops) async fn look_at(
        &mut self,
        resources: impl Iterator<Item = &Address>,
    ) -> Result<(Look, Judgement), OpError> {
        let (scope, unstored): (BTreeSet<Address>, _) =
            resources.cloned().partition(|address| self.state.instances.contains_key(address));
        let (began, mut probed) = (self.revision().await?, ProbeResult::default());
        if !scope.is_empty() {
            self.refresh(&scope, &mut probed).await?;
        }
        if let Some(unseen) = scope.iter().find(|address| !probed.seen.contains_key(address)) {
            return Err(OpError::Refused(format!("the plan says nothing about {unseen}")));
        }
        let (look, judgement) = self.explain(probed, scope, None, began).await?;
        Ok((Look { unstored, ..look }, judgement))
    }

    /// Judges again, and only then opens the transaction, in which what was remembered must still stand.
    pub(in crate::ops) async fn verdict(&self, look: &Look) -> Result<Verdict, OpError> {
        let (store, name) = (&self.context.store, &self.primary.name);
        for _ in 0..MOST_JUDGEMENTS {
            let revision = self.revision().await?;
            let (memory, by_others) =
                (store.memory(name).await?, store.probed_since(name, look.began).await?);
            let now = store.now().await?;
            let mut judgement = self.judge(look, &memory, now);
            self.defer_to_primary(&mut judgement, &memory.findings).await?;
            let disputed = yield_to_recorded(&mut judgement, &memory.findings, |address| {
                // Every run judges what its state lacks, going by its snapshot.
                let goes_by_snapshot =
                    !self.state.instances.contains_key(address) && !look.unstored.contains(address);
                by_others.includes(address) || (goes_by_snapshot && revision != self.snapshot_revision)
            });
            let probed = match look.scope.iter().eq(self.partition.subgraph_of.keys()) {
                true => Probed::Everything,
                false => Probed::Only(look.scope.clone()),
            };
            let mut transaction = store.begin(name).await?;
            if transaction.revision().await? == revision {
                let (awaiting_revert, earlier) = (BTreeSet::new(), memory.findings);
                return Ok(Verdict {
                    transaction,
                    judgement,
                    awaiting_revert,
                    now,
                    disputed,
                    probed,
                    earlier,
                });
            }
        }
        Err(OpError::Busy("other runs kept recording findings of this stack first".into()))
    }

    /// The findings as they are stored, to be amended without a new look.
    pub(in crate::ops) async fn standing_verdict(&self) -> Result<Verdict, OpError> {
        let now = self.context.store.now().await?;
        let mut transaction = self.context.store.begin(&self.primary.name).await?;
        let earlier = transaction.open_findings().await?;
        let judgement = Judgement { open: earlier.clone(), ..Judgement::default() };
        let (awaiting_revert, disputed, nothing) = Default::default();
        Ok(Verdict {
            transaction,
            judgement,
            awaiting_revert,
            now,
            disputed,
            probed: Probed::Only(nothing),
            earlier,
        })
    }

    /// Stores the findings and queues their alerts, together or not at all.
    pub(in crate::ops) async fn commit(&self, verdict: Verdict) -> Result<Judgement, OpError> {
        let Verdict { mut transaction, judgement, awaiting_revert, now, probed, earlier, .. } = verdict;
        transaction.store_judgement(&judgement, &earlier, &self.context.actor).await?;
        transaction.store_probed(&probed).await?;
        if let Some(selectors) = &judgement.selected_by_hand {
            transaction.store_selected_by_hand(selectors).await?;
        }
        self.ask_primary_to_confirm(&mut transaction, &judgement, &earlier).await?;
        let holds = transaction.holds().await?;
        let held = judgement.open.iter().filter(|tracked| holds.iter().any(|hold| hold.covers(tracked)));
        let open: Vec<Finding> = judgement.open.iter().map(|tracked| tracked.finding.clone()).collect();
        // Each configured stack has routes of its own. A folder speaks for the state's primary name.
        let (stack, labels) = match self.stack.is_configured() {
            true => (&self.stack.name, &self.stack.labels),
            false => (&self.primary.name, &self.primary.labels),
        };
        let events = ScanEvents {
            stack,
            labels,
            now,
            open: &open,
            closed: &judgement.closed,
            silenced: &held.map(|tracked| tracked.finding.id.clone()).collect(),
            awaiting_revert: &awaiting_revert,
            managed_resources: self.partition.subgraph_of.len(),
            caveat: self.caveat.as_deref(),
            command_flags: &self.context.command_flags,
            base_url: self.context.config.server.as_ref().and_then(|server| server.url.as_deref()),
        };
        transaction.queue_alerts(&self.context.config.routes, &events).await?;
        transaction.commit().await?;
        self.context.alerts_queued.notify_one();
        Ok(judgement)
    }

    fn judge(&self, look: &Look, memory: &Memory, now: DateTime<Utc>) -> Judgement {
        let input = JudgeInput {
            stack: &self.primary.id_seed,
            state: &self.state,
            partition: &self.partition,
            declared: &self.stack.subgraphs,
            scope: &look.scope,
            probed: &look.probed,
            code: &look.code,
            normal_plan: look.normal_plan.as_ref(),
            survey: &self.survey,
            neighbours: &look.neighbours,
            versions: &self.versions,
            knowledge: &self.knowledge,
            now,
        };
        let mut judgement = compute(|| judge(&input, memory));
        // The judge derives IDs from the name that it is given, and those outlast a rename.
        judgement.open.iter_mut().for_each(|open| open.finding.stack.clone_from(&self.primary.name));
        judgement
    }
}
