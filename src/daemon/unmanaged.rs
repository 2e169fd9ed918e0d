//! Looks for unmanaged objects when `[unmanaged]` says so. A reload leaves a run that is under way alone.

use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::clock::Clock;
use crate::alert::Notice;
use crate::config::schedule::Schedule;
use crate::drift::model::finding::Severity;
use crate::monitor::Monitor;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::unmanaged::{Inquiry, find_unmanaged};
use crate::store::unmanaged::ScheduledRuns;
use crate::store::within;

const NOTICE: &str = "unmanaged";
/// A failed run is tried again this soon, until the channels have been told of it.
const RETRY_AFTER: Duration = Duration::from_secs(10 * 60);
const PATIENCE_FOR_THE_DATABASE: Duration = Duration::from_secs(2 * 60);
const PAUSE_AFTER_AN_ERROR: Duration = Duration::from_secs(30);

/// On a thread of its own, so that judging many objects holds up no lease. It ends when the daemon stops.
pub(super) fn start(monitor: Monitor, clock: Clock) -> JoinHandle<()> {
    let runtime = Handle::current();
    tokio::task::spawn_blocking(move || runtime.block_on(keep_looking(monitor, clock)))
}

async fn keep_looking(monitor: Monitor, clock: Clock) {
    let stop = monitor.context().runner.stop;
    let (mut inquiry, mut pause, mut may_have_notice) = (Inquiry::default(), Duration::ZERO, true);
    while stop.run_until_cancelled(clock.wait(pause)).await.is_some() {
        let context = monitor.context();
        let outcome = match context.config.unmanaged.schedule() {
            Some(schedule) => {
                may_have_notice = true;
                take_turn(&context, &schedule, &mut inquiry).await
            }
            None if std::mem::take(&mut may_have_notice) => resolve(&context).await,
            None => Ok(()),
        };
        pause = Duration::ZERO;
        if let Some(error) = outcome.err().filter(|_| !stop.is_cancelled()) {
            tracing::warn!("cannot look for unmanaged objects: {error}");
            pause = PAUSE_AFTER_AN_ERROR;
        }
    }
}

async fn take_turn(context: &Context, schedule: &Schedule, inquiry: &mut Inquiry) -> Result<(), OpError> {
    inquiry.pursue(context).await?;
    let store = &context.store;
    let due = async || {
        let read = async { Ok::<_, OpError>((store.scheduled_runs().await?, store.now().await?)) };
        let (runs, now) = within(PATIENCE_FOR_THE_DATABASE, read).await?;
        let retries = context.config.daemon.alert_after_failures.get();
        Ok::<_, OpError>(is_due(schedule, runs, retries, now).then_some(runs))
    };
    if due().await?.is_none() {
        return Ok(());
    }
    let taking = store.take_unmanaged_lease(&context.actor, &context.runner.scratch.process);
    let Some(lease) = within(PATIENCE_FOR_THE_DATABASE, taking).await? else { return Ok(()) };
    // Another replica may have come and gone since the first read.
    let outcome = match due().await? {
        Some(runs) => run(context, runs, inquiry).await,
        None => Ok(()),
    };
    lease.release().await;
    outcome
}

async fn run(context: &Context, earlier: ScheduledRuns, inquiry: &mut Inquiry) -> Result<(), OpError> {
    let stacks = context.current_stacks().await;
    let problems = match find_unmanaged(context, &stacks, &context.config.unmanaged.scope).await {
        Err(error) if context.runner.stop.is_cancelled() => return Err(error),
        Err(error) => vec![error.to_string()],
        Ok(found) => {
            let unmanaged: u64 = found.coverage.iter().map(|list| list.unmanaged).sum();
            let unchecked = found.coverage.iter().filter(|list| list.unchecked.is_some()).count();
            tracing::info!(
                unmanaged,
                lists = found.coverage.len(),
                unchecked,
                "looked for unmanaged objects"
            );
            *inquiry = found.inquiry;
            found.run.problems
        }
    };
    let failures = if problems.is_empty() { 0 } else { earlier.failures.saturating_add(1) };
    context.store.end_scheduled_run(failures).await?;
    if failures == 0 {
        return resolve(context).await;
    }
    let cause = problems.join("\n");
    tracing::error!("the search for unmanaged objects failed: {cause}");
    if failures < context.config.daemon.alert_after_failures.get() {
        return Ok(());
    }
    let notice = Notice {
        key: NOTICE.to_owned(),
        stack: None,
        labels: Default::default(),
        severity: Severity::Medium,
        title: "The search for unmanaged objects keeps failing".to_owned(),
        detail: format!("New objects may go unseen.\n{cause}"),
    };
    context.announce(&notice).await
}

async fn resolve(context: &Context) -> Result<(), OpError> {
    Ok(context.store.resolve(&context.config.routes, NOTICE).await?)
}

/// The first run is due at once, since it sets the baseline. So is one after the clock was set back.
fn is_due(schedule: &Schedule, runs: ScheduledRuns, retries: u32, now: DateTime<Utc>) -> bool {
    let Some(last) = runs.last_ended_at.filter(|last| *last <= now) else { return true };
    let is_retry = (1..retries).contains(&runs.failures) && last + RETRY_AFTER <= now;
    is_retry || schedule.next_after(last).is_some_and(|next| next <= now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_due_at_first_on_schedule_and_soon_after_a_failure_that_nobody_was_told_of() {
        let (hourly, minute) = ("0 * * * *".parse().unwrap(), |n: i64| DateTime::from_timestamp(n * 60, 0));
        for (last, failures, now, expected) in [
            (None, 0, 5, true),
            (minute(5), 0, 59, false),
            (minute(5), 0, 60, true),
            (minute(5), 0, 6000, true),
            (minute(5), 1, 14, false),
            (minute(5), 1, 15, true),
            (minute(5), 3, 59, false),
            (minute(500), 0, 5, true),
        ] {
            let runs = ScheduledRuns { last_ended_at: last, failures };
            assert_eq!(is_due(&hourly, runs, 3, minute(now).unwrap()), expected, "{runs:?} {now}");
        }
    }
}
