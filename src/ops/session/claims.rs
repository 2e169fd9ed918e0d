//! Holding locks on a hosted state for the length of one apply, from the client's side.

use std::time::Duration;

use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::Session;
use super::unstored::unstored_state;
use crate::engine::EngineError;
use crate::graph::locks::Purpose;
use crate::hosted::client::{HostedError, HostedRun};
use crate::hosted::model::merge::Rows;
use crate::hosted::model::protocol::{Claim, Ending, HEARTBEAT, Refusal};
use crate::ops::OpError;

const LOCK_POLL: Duration = Duration::from_millis(500);

/// A run that has its locks. [`Session::end_run`] gives them back.
pub(crate) struct Claimed {
    run: HostedRun,
    _reporting: AbortOnDropHandle<()>,
}

impl Session<'_> {
    /// Fails with [`OpError::Busy`] if the plan is stale, or if others are still in the way after `patience`.
    pub(crate) async fn claim(
        &self,
        run: &HostedRun,
        purpose: Purpose,
        rows: Rows,
        patience: Duration,
    ) -> Result<Claimed, OpError> {
        let errored = self.root.errored_state();
        if errored.exists() {
            return Err(OpError::Refused(format!(
                "an earlier apply left {}; store it with `driftd state recover {} --file`, then delete it",
                errored.display(),
                run.server.name
            )));
        }
        let (claim, began) = (Claim { who: self.context.actor.clone(), purpose, rows }, Instant::now());
        let mut has_said_so = false;
        while let Some(refusal) = run.claim(&claim).await? {
            if matches!(refusal, Refusal::Stale(_)) || began.elapsed() >= patience {
                return Err(OpError::Busy(refusal.to_string()));
            }
            if !std::mem::replace(&mut has_said_so, true) {
                tracing::info!("waiting: {refusal}");
            }
            let pause = tokio::time::sleep(LOCK_POLL);
            self.context.runner.stop.run_until_cancelled(pause).await.ok_or(EngineError::Stopped)?;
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
        Ok(Claimed { run: run.clone(), _reporting: AbortOnDropHandle::new(reporting) })
    }

    /// Delivers the state that the engine could not, if any, and then releases the locks. While that state
    /// is with neither the server nor a person, they stay. Gives whether there was such a state.
    pub(crate) async fn end_run(
        &self,
        claimed: Claimed,
        ending: Ending,
        applied: &Result<(), EngineError>,
    ) -> Result<bool, OpError> {
        let (run, errored) = (&claimed.run, self.root.errored_state());
        let mut outcome = Ok(false);
        let mut ending =
            if applied.is_ok() { ending } else { Ending { has_failed: true, ..Ending::default() } };
        let printed = match applied {
            Err(EngineError::Failed(failure)) => failure.printed_state.as_ref(),
            _ => None,
        };
        if let Some(state) = unstored_state(&errored, printed) {
            tracing::warn!("the engine could not store the state; driftd is trying again");
            outcome = run.upload(state.clone()).await.map(|()| true);
            if let Err(error @ (HostedError::Unreachable(_) | HostedError::Refused(_))) = outcome {
                let instructions =
                    self.rescue((&state, &errored), &run.id, self.state.serial, Some(run)).await;
                // A server that does not hear this has most likely not heard the engine unlock either.
                _ = run.end(&Ending { is_unstored: true, ..Ending::default() }).await;
                return Err(OpError::Refused(format!("{error}; {instructions}")));
            }
            // A copy that stays behind holds up further applies, which is the safe side.
            _ = std::fs::remove_file(&errored);
            ending.has_failed = false;
            if outcome.is_ok() {
                tracing::info!("the state is stored after all");
            }
        }
        run.end(&ending).await.map_err(|error| {
            OpError::Refused(format!(
                "cannot end the run, and its locks may stay until `force-unlock {}`: {error}",
                run.id
            ))
        })?;
        Ok(outcome?)
    }
}

impl From<HostedError> for OpError {
    fn from(error: HostedError) -> OpError {
        OpError::Refused(error.to_string())
    }
}
