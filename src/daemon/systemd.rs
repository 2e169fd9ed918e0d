//! Tells systemd that the daemon has started, is alive, and is stopping. Elsewhere it does nothing.

use std::time::Duration;

use sd_notify::NotifyState;
use tokio_util::sync::CancellationToken;

use crate::monitor::Monitor;
use crate::text::count;

const STATUS_EVERY: Duration = Duration::from_secs(10);

/// Call it once everything that can fail the start has succeeded.
pub(super) async fn keep_informed(monitor: Monitor, ended: CancellationToken) {
    if let Err(error) = sd_notify::notify(&[NotifyState::Ready]) {
        return tracing::warn!("cannot reach systemd at NOTIFY_SOCKET: {error}");
    }
    let watchdog = sd_notify::watchdog_enabled();
    // systemd sets this pace, which can be quicker than the clock's ticks.
    let pause = watchdog.map_or(STATUS_EVERY, |limit| STATUS_EVERY.min(limit / 2));
    let stop = monitor.context().runner.stop;
    loop {
        let is_stopping = stop.is_cancelled() || ended.is_cancelled();
        let status = match monitor.health.readiness() {
            Ok(()) => format!("watching {}", count(monitor.stacks().len(), "stack")),
            Err(cause) => cause.to_string(),
        };
        let mut news = vec![NotifyState::Status(&status)];
        // Withheld only when the scheduler is stuck: that is the one trouble that a restart cures.
        if watchdog.is_some() && monitor.health.liveness().is_ok() {
            news.push(NotifyState::Watchdog);
        }
        if is_stopping {
            news.push(NotifyState::Stopping);
        }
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
