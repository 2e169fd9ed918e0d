//! The daemon asks a log again and again, since logs lag by minutes, until it has the author or time is up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::look::{Look, Question};
use super::to_search;
use crate::drift::attribution::LogAnswer;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::window::{LONGEST_LAG, Window};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::context::Context;

const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// One drift: its stack, its resource, and when it was seen.
type Quarry = (String, Address, DateTime<Utc>);

/// Cheap to clone.
#[derive(Clone)]
pub struct Pursuits {
    /// Asked anew for each look, since a reload replaces it.
    context: Arc<dyn Fn() -> Context + Send + Sync>,
    pursued: Arc<Mutex<BTreeSet<Quarry>>>,
}

pub(super) enum Stage {
    Looking(Look),
    Due(Question),
}

impl Pursuits {
    pub fn new(context: impl Fn() -> Context + Send + Sync + 'static) -> Pursuits {
        Pursuits { context: Arc::new(context), pursued: Arc::default() }
    }

    /// Goes on with those of the stage's resources whose drift in `open` nothing else is asking about.
    pub(super) fn take_up(&self, stack: &str, stage: Stage, open: &[TrackedFinding]) {
        let addresses = match &stage {
            Stage::Looking(look) => look.addresses.clone(),
            Stage::Due(question) => {
                question.lookup.subjects.iter().map(|subject| subject.address.clone()).collect()
            }
        };
        let stack = stack.to_owned();
        let quarry = |stack: &str, address: &Address, window: &Window| {
            (stack.to_owned(), address.clone(), window.seen_at)
        };
        let mut own = to_search(&(self.context)(), open);
        own.retain(|address, window| {
            addresses.contains(address) && self.pursued().insert(quarry(&stack, address, window))
        });
        if own.is_empty() && matches!(stage, Stage::Due(_)) {
            return;
        }
        let pursuits = self.clone();
        tokio::spawn(async move {
            let stop = (pursuits.context)().runner.stop;
            // The next scan takes up again what is not found yet.
            if let Some(Err(error)) =
                stop.run_until_cancelled(pursuits.pursue(&stack, stage, own.clone())).await
            {
                tracing::warn!(stack, "cannot record who made the drift: {error}");
            }
            own.iter().for_each(|(address, window)| {
                _ = pursuits.pursued().remove(&quarry(&stack, address, window))
            });
        });
    }

    async fn pursue(
        &self,
        stack: &str,
        mut stage: Stage,
        mut own: BTreeMap<Address, Window>,
    ) -> Result<(), OpError> {
        let (mut pause, mut read_until) = (FIRST_PAUSE, None);
        loop {
            let context = (self.context)();
            let mut look = match stage {
                Stage::Looking(look) => look,
                Stage::Due(_) if !context.config.audit.enabled => return Ok(()),
                Stage::Due(mut question) => {
                    question.lookup.subjects.retain(|subject| own.contains_key(&subject.address));
                    for subject in &mut question.lookup.subjects {
                        subject.since = read_until.map_or(subject.since, |until| subject.since.max(until));
                    }
                    Look::begin(question, context.store.now().await?)
                }
            };
            look.ended().await;
            let Some(outcome) = look.outcome() else { return Ok(()) };
            let context = (self.context)();
            let writes = look.take_writes();
            let now = context.record_look(stack, &writes, Some((&look.addresses, &outcome)), false).await?;
            if let Some(trouble) = look.mention(&context, stack, &outcome).await? {
                tracing::warn!(stack, "{trouble}");
            }
            let open = to_search(&context, &now.open);
            own.retain(|address, window| {
                outcome.began_at < window.settles_at()
                    && open.get(address).is_some_and(|open| open.seen_at == window.seen_at)
            });
            match outcome.answer {
                LogAnswer::Whole => read_until = Some(outcome.began_at - LONGEST_LAG),
                LogAnswer::Denied(_) => return Ok(()),
                LogAnswer::CutShort | LogAnswer::Failed(_) => {}
            }
            let Some(question) = look.into_question().await.filter(|_| !own.is_empty()) else {
                return Ok(());
            };
            tokio::time::sleep(pause).await;
            (stage, pause) = (Stage::Due(question), (pause * 2).min(LONGEST_PAUSE));
        }
    }

    fn pursued(&self) -> MutexGuard<'_, BTreeSet<Quarry>> {
        self.pursued.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
