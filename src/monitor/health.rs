//! Whether this process is alive and ready, going by what its scheduler last reported.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// The scheduler reports each second, and waits only so long for the database. Longer than this, it is stuck.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// Cheap to clone.
#[derive(Clone)]
pub struct Health {
    last: watch::Sender<Pulse>,
    stop: CancellationToken,
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Unhealthy {
    #[error("driftd is stopping")]
    Stopping,
    #[error("the scheduler has stalled")]
    Stalled,
    #[error("the database does not answer")]
    NoDatabase,
}

struct Pulse {
    at: Instant,
    has_database: bool,
}

impl Health {
    pub fn new(stop: CancellationToken) -> Health {
        Health { last: watch::Sender::new(Pulse { at: Instant::now(), has_database: true }), stop }
    }

    pub fn pulse(&self, has_database: bool) {
        self.last.send_replace(Pulse { at: Instant::now(), has_database });
    }

    /// It holds through a database outage and while stopping, when a restart would only do harm.
    pub fn liveness(&self) -> Result<(), Unhealthy> {
        if self.last.borrow().at.elapsed() < LONGEST_SILENCE { Ok(()) } else { Err(Unhealthy::Stalled) }
    }

    pub fn readiness(&self) -> Result<(), Unhealthy> {
        if self.stop.is_cancelled() {
            return Err(Unhealthy::Stopping);
        }
        self.liveness()?;
        if self.last.borrow().has_database { Ok(()) } else { Err(Unhealthy::NoDatabase) }
    }
}

#[cfg(test)]
mod tests {
    use super::Unhealthy::*;
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_stalled_scheduler_asks_for_a_restart() {
        for (has_database, is_stopping, silent_for, liveness, readiness) in [
            (true, false, 59, Ok(()), Ok(())),
            (true, false, 60, Err(Stalled), Err(Stalled)),
            (false, false, 0, Ok(()), Err(NoDatabase)),
            (true, true, 0, Ok(()), Err(Stopping)),
        ] {
            let stop = CancellationToken::new();
            let health = Health::new(stop.clone());
            health.pulse(has_database);
            if is_stopping {
                stop.cancel();
            }
            tokio::time::advance(Duration::from_secs(silent_for)).await;
            assert_eq!((health.liveness(), health.readiness()), (liveness, readiness));
        }
    }
}
