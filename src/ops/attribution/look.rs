//! One look at one audit log, which runs by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::drift::attribution::{LogAnswer, LookOutcome};
use crate::drift::audit::AuditEvent;
use crate::drift::model::attribution::Write;
use crate::drift::secrets::Scrubber;
use crate::engine::audit::{AuditError, Lookup, Subject};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::caches::Cache;

const LONGEST_LOOK: Duration = Duration::from_secs(120);
/// The logs whose trouble has been mentioned, until they answer again.
const MENTIONED: Cache<BTreeSet<String>> = Cache::named("audit trouble");

/// What to ask of one log, with the stack's secrets, among which an account or a role can be.
pub(super) struct Question {
    pub lookup: Lookup,
    pub secrets: Scrubber,
}

/// Dropping it ends it.
pub(super) struct Look {
    pub log: String,
    pub addresses: BTreeSet<Address>,
    began_at: DateTime<Utc>,
    writes: mpsc::UnboundedReceiver<(Address, Write)>,
    outcome: watch::Receiver<Option<LookOutcome>>,
    task: AbortOnDropHandle<Question>,
}

impl Look {
    pub fn begin(Question { lookup, secrets }: Question, began_at: DateTime<Utc>) -> Look {
        let (log, addresses) =
            (secrets.scrub(&lookup.name()), lookup.subjects.iter().map(|one| one.address.clone()).collect());
        let ((found, writes), (ended, outcome)) = (mpsc::unbounded_channel(), watch::channel(None));
        let task = tokio::spawn(async move {
            let by_key = by_key(&lookup.subjects);
            let mut keep_own = |events: Vec<AuditEvent>| {
                for event in events {
                    let named = event.keys.iter().filter_map(|key| by_key.get(key.as_str())).flatten();
                    for subject in named.filter(|subject| event.is_in(&subject.cloud)) {
                        _ = found.send((subject.address.clone(), event.write.clone()));
                    }
                }
            };
            let answer = match tokio::time::timeout(LONGEST_LOOK, lookup.ask(&mut keep_own)).await {
                Ok(Ok(true)) => LogAnswer::Whole,
                Ok(Ok(false)) => LogAnswer::CutShort,
                Ok(Err(AuditError::Denied(why))) => LogAnswer::Denied(secrets.scrub(&why)),
                Ok(Err(AuditError::Unavailable(why))) => LogAnswer::Failed(secrets.scrub(&why)),
                Err(_) => too_slow(),
            };
            ended.send_replace(Some(LookOutcome { began_at, answer }));
            Question { lookup, secrets }
        });
        Look { log, addresses, began_at, writes, outcome, task: AbortOnDropHandle::new(task) }
    }

    /// Those that have come since the last call.
    pub fn take_writes(&mut self) -> Vec<(Address, Write)> {
        std::iter::from_fn(|| self.writes.try_recv().ok()).collect()
    }

    /// None while it runs.
    pub fn outcome(&self) -> Option<LookOutcome> {
        self.outcome.borrow().clone()
    }

    /// For a caller that waits no longer.
    pub fn last_outcome(&self) -> LookOutcome {
        self.outcome().unwrap_or_else(|| LookOutcome { began_at: self.began_at, answer: too_slow() })
    }

    pub async fn ended(&self) {
        _ = self.outcome.clone().wait_for(Option::is_some).await;
    }

    /// Once it has ended, to ask again.
    pub async fn into_question(self) -> Option<Question> {
        self.task.await.ok()
    }

    /// What to say of a log's trouble, the first time only.
    pub async fn mention(
        &self,
        context: &Context,
        stack: &str,
        outcome: &LookOutcome,
    ) -> Result<Option<String>, OpError> {
        let mut mentioned = context.store.cached(stack, MENTIONED).await?.unwrap_or_default();
        let (is_news, why) = match &outcome.answer {
            LogAnswer::Whole | LogAnswer::CutShort => (mentioned.remove(&self.log), None),
            LogAnswer::Denied(why) | LogAnswer::Failed(why) => {
                (mentioned.insert(self.log.clone()), Some(why))
            }
        };
        if !is_news {
            return Ok(None);
        }
        context.store.cache(stack, MENTIONED, &mentioned).await?;
        Ok(why.map(|why| format!("{} cannot tell who made the drift: {why}", self.log)))
    }
}

fn too_slow() -> LogAnswer {
    LogAnswer::Failed("it did not answer in time".to_owned())
}

fn by_key(subjects: &[Subject]) -> BTreeMap<&str, Vec<&Subject>> {
    let mut by_key: BTreeMap<&str, Vec<&Subject>> = BTreeMap::new();
    for subject in subjects {
        subject.keys.iter().for_each(|key| by_key.entry(key).or_default().push(subject));
    }
    by_key
}
