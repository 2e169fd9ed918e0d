//! Tells systemd that the daemon has started, is alive, and is stopping. Elsewhere it does nothing.

use std::time::Duration;

use sd_notify::NotifyState;
use tokio_util::sync::CancellationToken;

use super::Handle;
use crate::text::count;

const STATUS_EVERY: Duration = Duration::from_secs(10);

/// Call it once everything that can fail the start has succeeded.
pub(super) async fn keep_informed(daemon: Handle, ended: CancellationToken) {
    if let Err(error) = sd_notify::notify(&[NotifyState::Ready]) {
        return tracing::warn!("cannot reach systemd at NOTIFY_SOCKET: {error}");
    }
    let watchdog = sd_notify::watchdog_enabled();
    let pause = watchdog.map_or(STATUS_EVERY, |limit| STATUS_EVERY.min(limit / 2));
    let stop = daemon.context().runner.stop;
    loop {
        let is_stopping = stop.is_cancelled() || ended.is_cancelled();
        let status = match daemon.readiness() {
            Ok(()) => format!("watching {}", count(daemon.stacks().len(), "stack")),
            Err(cause) => cause.to_owned(),
        };
        let mut news = vec![NotifyState::Status(&status)];
        // Withheld only when the scheduler is stuck: that is the one trouble that a restart cures.
        news.extend((watchdog.is_some() && daemon.is_alive()).then_some(NotifyState::Watchdog));
        news.extend(is_stopping.then_some(NotifyState::Stopping));
        if let Err(error) = sd_notify::notify(&news) {
            tracing::warn!("cannot reach systemd at NOTIFY_SOCKET: {error}");
        }
        // From here systemd goes by TimeoutStopSec, not by the watchdog.
        if is_stopping {
            return;
        }
        tokio::select! {
            () = stop.cancelled() => {}
            () = ended.cancelled() => {}
            () = tokio::time::sleep(pause) => {}
        }
    }
}
