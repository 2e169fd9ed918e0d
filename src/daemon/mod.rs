//! The daemon: scans each stack when one of its subgraphs is due, and delivers the alerts.
//!
//! `scheduler` starts the scans, and `chores` does what goes on between them, both on the ticks of `clock`.
//! `unmanaged` searches for objects that no stack manages, and `slack` answers the clicks on its messages.
//! `services` starts and stops the server, which sees the daemon only through a [`Monitor`].

mod chores;
mod clock;
mod events;
mod reload;
mod reports;
mod running;
mod scheduler;
mod services;
mod slack;
mod systemd;
mod unmanaged;

use std::time::Duration;

use tokio::time::Instant;
use tokio_cron_scheduler::JobSchedulerError;

use self::chores::{Chores, Outlets};
use self::clock::Clock;
pub use self::reload::Reloads;
use self::scheduler::Scheduler;
use self::services::Services;
pub use self::services::serves;
use self::slack::Clicks;
use crate::monitor::Monitor;
use crate::ops::context::Context;
use crate::ops::{OpError, deliver};
use crate::text::count;

/// How long a stop waits for the alerts of the scans that it let finish.
const LAST_DELIVERY: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum DaemonError {
    #[error("cannot start the clock")]
    Clock(#[from] JobSchedulerError),
    #[error(transparent)]
    Op(#[from] OpError),
    #[error(transparent)]
    Server(#[from] crate::server::ServerError),
}

/// Runs until the context's stop token is cancelled, and what was under way has ended.
pub async fn run(context: Context, mut reloads: Reloads<'_>) -> Result<(), DaemonError> {
    let up_since = Instant::now();
    let stop = context.runner.stop.clone();
    let outlets = Outlets::of(&context)?;
    reload::resolve_notice(&context).await;
    let monitor = Monitor::new(Context { recordings: Some(Default::default()), ..context });
    let services = Services::start(&monitor).await?;
    let (clock, mut jobs) = Clock::start().await?;
    let clicks = Clicks::new(&monitor);
    let mut chores = Chores::start(&monitor, &clock, &clicks, outlets, up_since);
    let scheduler = tokio::spawn(Scheduler::new(monitor.clone()).run(clock.clone()));
    let searches = unmanaged::start(monitor.clone(), clock.clone());
    tracing::info!("watching {}", count(monitor.stacks().len(), "stack"));

    while let Some(Some((context, outlets))) =
        stop.run_until_cancelled(reloads.next(&monitor.context())).await
    {
        chores.stop().await;
        monitor.replace(context.clone(), context.last_stacks());
        reload::resolve_notice(&context).await;
        chores = Chores::start(&monitor, &clock, &clicks, outlets, up_since);
        stop.run_until_cancelled(reload::reseal_hosted_states(&context)).await;
        tracing::info!("configuration reloaded; watching {}", count(monitor.stacks().len(), "stack"));
    }

    let had_scans = scheduler.await.unwrap_or(false);
    _ = searches.await;
    services.stop().await;
    clicks.finish().await;
    monitor.context().send_rescued_states_at_last().await;
    let channels = chores.stop().await;
    if had_scans {
        // Whatever is not sent stays queued for the next process.
        let store = monitor.context().store;
        _ = tokio::time::timeout(LAST_DELIVERY, deliver::flush(&store, &channels, Duration::ZERO)).await;
    }
    Ok(jobs.shutdown().await?)
}
