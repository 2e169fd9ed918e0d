//! The daemon: scans each stack when one of its subgraphs is due, and delivers the alerts.
//!
//! Others plug in at three places: [`Handle`] is their view of the daemon, `services` starts and stops
//! what runs beside it, and `reports` sees every finished scan.

mod handle;
mod reports;
mod services;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};
use tokio_util::sync::CancellationToken;

pub use self::handle::Handle;
use self::handle::Watched;
use self::services::Services;
pub use self::services::serves;
use crate::config::stack::Stack;
use crate::ops::context::Context;
use crate::ops::scan::{ScanRequest, Selection, scan};
use crate::ops::timetable::Timetable;
use crate::ops::{OpError, deliver};

#[derive(Debug, thiserror::Error)]
pub enum DaemonError {
    #[error("cannot start the clock: {0}")]
    Clock(#[from] JobSchedulerError),
    #[error(transparent)]
    Op(#[from] OpError),
    #[error(transparent)]
    Server(#[from] crate::server::ServerError),
}

/// Runs until the context's runner is stopped, and then until every apply under way has finished.
pub async fn run(context: Context) -> Result<(), DaemonError> {
    let stop_delivery = CancellationToken::new();
    let delivery = deliver::run(
        context.store.clone(),
        context.channels()?,
        context.alerts_queued.clone(),
        stop_delivery.clone(),
    );
    let delivery = tokio::spawn(delivery);
    let daemon =
        Handle::new(Watched { context: context.clone(), stacks: context.config.stacks.clone().into() });
    let services = Services::start(&daemon).await?;
    let (mut clock, mut ticks) = heartbeat().await?;
    tracing::info!("watching {} stacks", context.config.stacks.len());

    let mut watchers = JoinSet::new();
    for stack in &context.config.stacks {
        watchers.spawn(watch_stack(daemon.clone(), stack.clone(), ticks.clone()));
    }
    while let Some(Ok(())) = context.runner.stop.run_until_cancelled(ticks.changed()).await {
        daemon.tick(context.store.now().await.is_ok());
    }
    watchers.join_all().await;
    services.stop().await;
    stop_delivery.cancel();
    _ = delivery.await;
    Ok(clock.shutdown().await?)
}

/// The scheduler only ticks. Its own cron needs seconds, joins the two day fields with "and", and
/// freezes time zones, so what is due is decided by `ops::timetable`.
async fn heartbeat() -> Result<(JobScheduler, watch::Receiver<()>), JobSchedulerError> {
    let (tick, ticks) = watch::channel(());
    let (clock, tick) = (JobScheduler::new().await?, Arc::new(tick));
    clock.add(Job::new_repeated(Duration::from_secs(1), move |_, _| tick.send_replace(()))?).await?;
    clock.start().await?;
    Ok((clock, ticks))
}

async fn watch_stack(daemon: Handle, stack: Stack, mut ticks: watch::Receiver<()>) {
    let context = daemon.context();
    while let Some(Ok(())) = context.runner.stop.run_until_cancelled(ticks.changed()).await {
        let (Ok(now), Ok(standing)) = (context.store.now().await, context.store.standing(&stack.name).await)
        else {
            continue;
        };
        let timetable = Timetable::of(&stack, &standing, &context.config.daemon, now);
        let (due, _) = timetable.choose(now, None);
        if due.is_empty() {
            continue;
        }
        let rest = standing.subgraphs.into_keys().filter(|name| !due.contains(name.as_str())).collect();
        let request = ScanRequest {
            selection: Selection::AllBut(rest),
            revert: context.config.revert.auto,
            list_noise: false,
        };
        let started = Instant::now();
        if let Some(report) = scan(&context, &stack, &request).await {
            reports::publish(&daemon, &report, started.elapsed()).await;
        }
    }
}
