//! The daemon: scans each stack when one of its subgraphs is due, and delivers the alerts.
//!
//! A stack is never scanned twice at once. Ticks that were missed come to one scan.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};
use tokio_util::sync::CancellationToken;

use crate::config::stack::Stack;
use crate::drift::report::{StackReport, Status};
use crate::ops::context::Context;
use crate::ops::scan::{RETRY_DEFERRED, ScanRequest, Selection, due_at, scan};
use crate::ops::{OpError, deliver};

#[derive(Debug, thiserror::Error)]
pub enum DaemonError {
    #[error("cannot start the clock: {0}")]
    Clock(#[from] JobSchedulerError),
    #[error(transparent)]
    Op(#[from] OpError),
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
    let (mut clock, ticks) = heartbeat().await?;
    tracing::info!("watching {} stacks", context.config.stacks.len());

    let mut watchers = JoinSet::new();
    for stack in &context.config.stacks {
        watchers.spawn(watch_stack(context.clone(), stack.clone(), ticks.clone()));
    }
    context.runner.stop.cancelled().await;
    watchers.join_all().await;
    stop_delivery.cancel();
    _ = delivery.await;
    Ok(clock.shutdown().await?)
}

/// The scheduler only ticks. Its own cron needs seconds, joins the two day fields with "and", and
/// freezes time zones, so what is due is decided by `config::schedule`.
async fn heartbeat() -> Result<(JobScheduler, watch::Receiver<()>), JobSchedulerError> {
    let (tick, ticks) = watch::channel(());
    let (clock, tick) = (JobScheduler::new().await?, Arc::new(tick));
    clock.add(Job::new_repeated(Duration::from_secs(1), move |_, _| tick.send_replace(()))?).await?;
    clock.start().await?;
    Ok((clock, ticks))
}

async fn watch_stack(context: Context, stack: Stack, mut ticks: watch::Receiver<()>) {
    let request =
        ScanRequest { selection: Selection::Due, revert: context.config.revert.auto, list_noise: false };
    let mut next = first_due(&context, &stack).await;
    while let Some(at) = next {
        while Utc::now() < at {
            if context.runner.stop.run_until_cancelled(ticks.changed()).await.is_none_or(|tick| tick.is_err())
            {
                return;
            }
        }
        if context.runner.stop.is_cancelled() {
            return;
        }
        let started = Utc::now();
        let report = scan(&context, &stack, &request).await;
        report.iter().for_each(log);
        let was_deferred = |report: &StackReport| {
            report.status == Status::Deferred
                || report.subgraphs.iter().any(|part| part.status == Status::Deferred)
        };
        let retry = report.filter(was_deferred).map(|report| report.scanned_at + RETRY_DEFERRED);
        let schedules = stack.schedule.iter().chain(stack.subgraph_schedules.values());
        next = schedules.filter_map(|schedule| schedule.next_after(started)).chain(retry).min();
    }
}

/// At once for a stack that is new, or whose time came while no daemon ran.
async fn first_due(context: &Context, stack: &Stack) -> Option<DateTime<Utc>> {
    let records = context.store.subgraphs(&stack.name).await.unwrap_or_default();
    let is_known = |name: &String| records.iter().any(|record| record.name == *name);
    if records.is_empty() || !stack.subgraphs.iter().all(|subgraph| is_known(&subgraph.name)) {
        return Some(DateTime::UNIX_EPOCH);
    }
    records.iter().filter_map(|record| due_at(stack, record)).min()
}

fn log(report: &StackReport) {
    let (stack, status, subgraphs) = (&report.name, report.status, report.subgraphs.len());
    let drift = report.findings.iter().filter(|finding| finding.is_open_drift()).count();
    match &report.error {
        Some(error) => tracing::error!(stack, "scan failed: {error}"),
        None => tracing::info!(stack, %status, subgraphs, drift, "scanned"),
    }
}
