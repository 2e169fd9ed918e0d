//! Holding locks on a hosted state for the length of one apply, from the client's side.

use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{HostedError, HostedRun};
use crate::config::stack::Stack;
use crate::engine::EngineError;
use crate::engine::root::Root;
use crate::graph::locks::Purpose;
use crate::hosted::model::merge::Rows;
use crate::hosted::model::protocol::{Claim, Ending, HEARTBEAT, Refusal};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::error::Unscrubbed;
use crate::ops::rescued::{UnstoredState, unstored_state};

const LOCK_POLL: Duration = Duration::from_millis(500);

/// A run that has its locks. [`Claimed::end`] gives them back.
pub(crate) struct Claimed {
    run: HostedRun,
    /// Where the engine would leave a state that it could not store.
    errored: PathBuf,
    _reporting: AbortOnDropHandle<()>,
}

impl Claimed {
    /// Fails with [`OpError::Busy`] if the plan is stale, or if others are still in the way after `patience`.
    pub(crate) async fn take(
        context: &Context,
        root: &Root,
        run: &HostedRun,
        purpose: Purpose,
        rows: Rows,
        patience: Duration,
    ) -> Result<Claimed, Unscrubbed> {
        let errored = root.errored_state();
        if errored.exists() {
            return Err(OpError::Refused(format!(
                "an earlier apply left {}; store it with `driftd state recover {} --file`, then delete it",
                errored.display(),
                run.server.name
            ))
            .into());
        }
        let (claim, began) = (Claim { who: context.actor.clone(), purpose, rows }, Instant::now());
        let mut has_said_so = false;
        while let Some(refusal) = run.claim(&claim).await? {
            if matches!(refusal, Refusal::Stale(_)) || began.elapsed() >= patience {
                return Err(OpError::Busy(refusal.to_string()).into());
            }
            if !has_said_so {
                has_said_so = true;
                tracing::info!("waiting: {refusal}");
            }
            let pause = tokio::time::sleep(LOCK_POLL);
            context.runner.stop.run_until_cancelled(pause).await.ok_or(EngineError::Stopped)?;
        }
        let reporter = run.clone();
        let reporting = tokio::spawn(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                if let Err(HostedError::Refused(why)) = reporter.heartbeat().await {
                    return tracing::warn!("{why}");
                }
            }
        });
        Ok(Claimed { run: run.clone(), errored, _reporting: AbortOnDropHandle::new(reporting) })
    }

    /// Delivers the state that the engine could not, if any, and then releases the locks. While that state
    /// is with neither the server nor a person, they stay. Gives whether there was such a state.
    /// `serial` is that of the state that the apply began with.
    pub(crate) async fn end(
        self,
        context: &Context,
        stack: &Stack,
        serial: u64,
        ending: Ending,
        applied: &Result<(), EngineError>,
    ) -> Result<bool, OpError> {
        let (run, errored) = (&self.run, &self.errored);
        let mut outcome = Ok(false);
        let mut ending =
            if applied.is_ok() { ending } else { Ending { has_failed: true, ..Ending::default() } };
        let printed = match applied {
            Err(EngineError::Failed(failure)) => failure.printed_state.as_ref(),
            _ => None,
        };
        if let Some(state) = unstored_state(errored, printed) {
            tracing::warn!("the engine could not store the state; driftd is trying again");
            outcome = run.upload(state.clone()).await.map(|()| true);
            if let Err(error @ (HostedError::Unreachable(_) | HostedError::Refused(_))) = outcome {
                let advice = |file: &str| {
                    let (name, id) = (&run.server.name, &run.id);
                    format!(
                        "On the server, merge it with `driftd state recover {name} --file {file} --lock {id}`."
                    )
                };
                let unstored = UnstoredState { text: &state, errored, name: &run.id, serial };
                let instructions = context.rescue(stack, unstored, advice).await;
                // A server that does not hear this has most likely not heard the engine unlock either.
                _ = run.end(&Ending { is_unstored: true, ..Ending::default() }).await;
                return Err(OpError::Failed(format!("{error}; {instructions}")));
            }
            // A copy that stays behind holds up further applies, which is the safe side.
            _ = std::fs::remove_file(errored);
            ending.has_failed = false;
            if outcome.is_ok() {
                tracing::info!("the state is stored after all");
            }
        }
        run.end(&ending).await.map_err(|error| {
            OpError::Failed(format!(
                "cannot end the run, and its locks may stay until `force-unlock {}`: {error}",
                run.id
            ))
        })?;
        Ok(outcome?)
    }
}

impl From<HostedError> for OpError {
    fn from(error: HostedError) -> OpError {
        OpError::Failed(error.to_string())
    }
}
