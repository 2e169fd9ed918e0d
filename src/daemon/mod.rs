//! The daemon: scans each stack when one of its subgraphs is due, and delivers the alerts.
//!
//! `scheduler` starts the scans, and `chores` does what goes on between them. [`Handle`] is the server's
//! view of the daemon, `services` starts and stops what runs beside it, and `reports` sees every finished scan.

mod chores;
mod handle;
pub mod metrics;
mod reload;
mod reports;
mod scheduler;
mod services;
mod systemd;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};

use self::chores::{Chores, Outlets};
pub use self::handle::Handle;
use self::handle::Watched;
pub use self::reload::Reloads;
use self::scheduler::Scheduler;
use self::services::Services;
pub use self::services::serves;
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
    let (outlets, stop, up_since) = (Outlets::of(&context)?, context.runner.stop.clone(), Instant::now());
    reload::resolve_notice(&context).await;
    let daemon = Handle::new(Watched::of(context));
    let services = Services::start(&daemon).await?;
    let (mut clock, ticks) = clock().await?;
    let mut chores = Chores::start(&daemon, outlets, up_since);
    let scheduler = tokio::spawn(Scheduler::new(daemon.clone()).run(ticks));
    tracing::info!("watching {}", count(daemon.stacks().len(), "stack"));

    while let Some(Some((context, outlets))) = stop.run_until_cancelled(reloads.next(&daemon.context())).await
    {
        chores.stop().await;
        daemon.replace(Watched::of(context));
        reload::resolve_notice(&daemon.context()).await;
        chores = Chores::start(&daemon, outlets, up_since);
        stop.run_until_cancelled(reload::reseal_hosted_states(&daemon.context())).await;
        tracing::info!("configuration reloaded; watching {}", count(daemon.stacks().len(), "stack"));
    }

    let had_scans = scheduler.await.unwrap_or(false);
    services.stop().await;
    let (channels, store) = (chores.stop().await, daemon.context().store);
    if had_scans {
        // Whatever is not sent stays queued for the next process.
        _ = tokio::time::timeout(LAST_DELIVERY, deliver::flush(&store, &channels, Duration::ZERO)).await;
    }
    Ok(clock.shutdown().await?)
}

/// `tokio_cron_scheduler` only ticks. Its own cron needs seconds, joins the two day fields with "and", and
/// freezes time zones, so what is due is decided by `ops::timetable`.
async fn clock() -> Result<(JobScheduler, watch::Receiver<()>), JobSchedulerError> {
    let (tick, ticks) = watch::channel(());
    let (clock, tick) = (JobScheduler::new().await?, Arc::new(tick));
    clock.add(Job::new_repeated(Duration::from_secs(1), move |_, _| tick.send_replace(()))?).await?;
    clock.start().await?;
    Ok((clock, ticks))
}
