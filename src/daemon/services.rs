//! What runs beside the scheduler for the daemon's whole life, such as the HTTP server.

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{DaemonError, Monitor, systemd};
use crate::config::Config;
use crate::hosted;
use crate::ops::proposals::Proposals;
use crate::server;

pub(super) struct Services {
    tasks: JoinSet<()>,
    stop: CancellationToken,
    proposals: Proposals,
}

/// Whether some service is reason enough to run with no stacks. A `[server]` is.
pub fn serves(config: &Config) -> bool {
    config.server.is_some()
}

impl Services {
    /// Runs before the first scan. Listeners are bound here, so that a taken port fails the start.
    pub async fn start(daemon: &Monitor) -> Result<Services, DaemonError> {
        let (mut tasks, stop) = (JoinSet::new(), CancellationToken::new());
        if let Some(settings) = daemon.context().config.server.clone() {
            hosted::service::reencrypt(&daemon.context()).await?;
            tasks.spawn(server::serve(daemon.clone(), settings, stop.clone()).await?);
        }
        tasks.spawn(systemd::keep_informed(daemon.clone(), stop.clone()));
        Ok(Services { tasks, stop, proposals: daemon.proposals.clone() })
    }

    /// Runs once the last scan and apply have ended, so that probes are answered until then.
    pub async fn stop(self) {
        self.stop.cancel();
        tokio::join!(self.tasks.join_all(), self.proposals.finish());
    }
}
