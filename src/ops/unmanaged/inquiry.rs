//! Asking the audit logs who made the new objects. An alert waits for them only a moment.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use super::watched::Visit;
use super::{Labels, check_stop, queue_alerts};
use crate::drift::audit::{AuditEvent, makers};
use crate::drift::model::attribution::{Attribution, AttributionStatus, Write};
use crate::drift::model::listed::Listed;
use crate::drift::model::window::{LONGEST_LAG, Window};
use crate::drift::secrets::Scrubber;
use crate::drift::unmanaged::Sighting;
use crate::engine::audit::{AuditError, Lookup, Subject, lookups_in};
use crate::engine::hcl::RootRun;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::context::Context;

const PATIENCE_FOR_ALERTS: Duration = Duration::from_secs(10);
const LONGEST_LOOK: Duration = Duration::from_secs(120);
/// The waits of the daemon's later looks, after which a log has all that it will have.
const MINUTES_BETWEEN_LOOKS: [u64; 6] = [1, 2, 3, 5, 8, 12];

#[derive(Default)]
pub struct Inquiry {
    questions: Vec<Question>,
    pub(super) labels: Labels,
    /// How many looks there have been, and when the last ended.
    last_look: Option<(usize, Instant)>,
}

/// With the stack's secrets, among which an account or a role can be.
struct Question {
    lookup: Lookup,
    secrets: Scrubber,
}

/// Its address has the object's ID as its name.
pub(super) fn subject_of(
    id: &str,
    listed: Listed,
    sighting: &Sighting,
    configuration: &str,
    since: DateTime<Utc>,
) -> Subject {
    let mut attributes = listed.identity;
    attributes.insert("id".to_owned(), sighting.cloud.id.clone().into());
    let given = listed.attributes.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    attributes.extend(given.map(|(name, value)| (name.clone(), value.clone())));
    Subject {
        address: Address {
            resource_type: listed.resource_type,
            name: id.to_owned(),
            ..Address::of_no_type()
        },
        cloud: sighting.cloud.clone(),
        provider: configuration.to_owned(),
        attributes: attributes.into(),
        keys: sighting.audit_keys.clone(),
        since,
    }
}

impl Inquiry {
    /// Uses no network. Those that turn out not to be new are never asked about.
    pub(super) fn prepare(&mut self, Visit { stack, state, .. }: &Visit<'_>, mut subjects: Vec<Subject>) {
        let asked = self.questions.iter().flat_map(|question| &question.lookup.subjects);
        let asked: BTreeSet<&Address> = asked.map(|subject| &subject.address).collect();
        subjects.retain(|subject| !subject.keys.is_empty() && !asked.contains(&subject.address));
        if stack.context.config.audit.enabled && !subjects.is_empty() {
            let (run, secrets) =
                (RootRun { state: Some(state), ..stack.root.as_run() }, stack.knowledge.secrets.scrubber());
            let lookups = lookups_in(&run, subjects).into_iter();
            self.questions.extend(lookups.map(|lookup| Question { lookup, secrets: secrets.clone() }));
        }
    }

    pub(super) async fn begin(&mut self, context: &Context) -> Result<(), OpError> {
        self.look(context, PATIENCE_FOR_ALERTS).await
    }

    /// Looks again if it is time to, and tells the channels what has come of it.
    pub async fn pursue(&mut self, context: &Context) -> Result<(), OpError> {
        let Some((looks, at)) = self.last_look.filter(|_| !self.questions.is_empty()) else { return Ok(()) };
        match MINUTES_BETWEEN_LOOKS.get(looks - 1) {
            Some(minutes) if at.elapsed().as_secs() < minutes * 60 => Ok(()),
            Some(_) if context.config.audit.enabled => {
                self.look(context, LONGEST_LOOK).await?;
                queue_alerts(context, &self.labels).await
            }
            _ => {
                self.questions.clear();
                Ok(())
            }
        }
    }

    async fn look(&mut self, context: &Context, patience: Duration) -> Result<(), OpError> {
        let first_seen = self.keep_the_unanswered(context).await?;
        let began_at = context.store.now().await?;
        let asking = join_all(self.questions.iter().map(|question| question.ask(patience)));
        let answers = context.runner.stop.run_until_cancelled(asking).await.unwrap_or_default();
        check_stop(context)?;
        self.last_look = Some((self.last_look.map_or(1, |(looks, _)| looks + 1), Instant::now()));
        for (Question { lookup, secrets }, (mut writes, outcome)) in self.questions.iter().zip(answers) {
            for Subject { address, .. } in &lookup.subjects {
                let makers = makers(address, &writes.remove(address).unwrap_or_default());
                let has_settled = first_seen.get(address).is_some_and(|at| began_at >= *at + LONGEST_LAG);
                let (status, detail) = match &outcome {
                    _ if !makers.is_empty() => (AttributionStatus::Found, None),
                    Ok(_) if has_settled => (AttributionStatus::NotFound, None),
                    Ok(_) => (AttributionStatus::NotFoundYet, None),
                    Err(AuditError::Denied(why)) => {
                        (AttributionStatus::NoPermission, Some(secrets.scrub(why)))
                    }
                    Err(AuditError::Unavailable(why)) => {
                        (AttributionStatus::Unavailable, Some(secrets.scrub(why)))
                    }
                };
                context.store.store_makers(&address.name, makers, Attribution { status, detail }).await?;
            }
        }
        Ok(())
    }

    /// Gives when each of them was first seen.
    async fn keep_the_unanswered(
        &mut self,
        context: &Context,
    ) -> Result<BTreeMap<Address, DateTime<Utc>>, OpError> {
        let mut first_seen = BTreeMap::new();
        for Question { lookup, .. } in &mut self.questions {
            for subject in std::mem::take(&mut lookup.subjects) {
                let stored = context.store.new_object(&subject.address.name).await?;
                if let Some((object, absent_at)) = stored.filter(|(object, _)| object.awaits_author()) {
                    first_seen.insert(subject.address.clone(), object.first_seen);
                    let since = Window::opening(Some(absent_at), object.first_seen);
                    lookup.subjects.push(Subject { since, ..subject });
                }
            }
        }
        self.questions.retain(|question| !question.lookup.subjects.is_empty());
        Ok(first_seen)
    }
}

impl Question {
    /// What came before a failure is given too.
    async fn ask(&self, patience: Duration) -> (BTreeMap<Address, Vec<Write>>, Result<bool, AuditError>) {
        let mut writes: BTreeMap<Address, Vec<Write>> = BTreeMap::new();
        let mut keep_own = |events: Vec<AuditEvent>| {
            for event in events {
                let is_named = |subject: &&Subject| {
                    event.write.by.at >= subject.since
                        && event.is_in(&subject.cloud)
                        && !event.keys.is_disjoint(&subject.keys)
                };
                for subject in self.lookup.subjects.iter().filter(is_named) {
                    writes.entry(subject.address.clone()).or_default().push(event.write.clone());
                }
            }
        };
        let too_slow = |_| Err(AuditError::Unavailable("it did not answer in time".to_owned()));
        let outcome = timeout(patience, self.lookup.ask(&mut keep_own)).await.unwrap_or_else(too_slow);
        (writes, outcome)
    }
}
