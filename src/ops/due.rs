//! Scanning what is due, once, however many processes share the database.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, stream};

use crate::config::daemon::DaemonSettings;
use crate::config::stack::Stack;
use crate::drift::model::report::{StackReport, Status};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::scan::{ScanRequest, Selection, scan};
use crate::schedule::queue::most_urgent_first;
use crate::schedule::timetable::{Budget, Timetable};
use crate::store::scan_leases::ScanLease;

pub enum ScanClaim {
    Granted(Box<DueScan>),
    /// Nothing is due, the budget is spent, or another has the scan lease.
    Refused(Timetable),
}

/// A stack's scan lease, and the subgraphs that it is for.
pub struct DueScan {
    scan_lease: ScanLease,
    selection: Selection,
    /// What was taken from the budget in advance, so that other scans reckon with it.
    reserved: i64,
    claimed_at: DateTime<Utc>,
}

/// For an outside scheduler, which has its own idea of when to come: so there is no jitter.
pub async fn scan_due(
    context: &Context,
    stacks: &[Stack],
    request: &ScanRequest,
) -> Result<Vec<StackReport>, OpError> {
    let settings = &DaemonSettings { jitter: Some(Duration::ZERO), ..context.config.daemon.clone() };
    let timetables = timetables(context, stacks, settings).await?;
    let queue = most_urgent_first(stacks, &timetables, &BTreeSet::new(), context.store.now().await?);
    let scans = stream::iter(queue).map(|(_, place)| async move {
        let stack = &stacks[place];
        Ok::<_, OpError>(match claim(context, stack, settings).await? {
            ScanClaim::Granted(due) => due.run(context, stack, request).await,
            ScanClaim::Refused(_) => None,
        })
    });
    // All are seen through, even after an error: one of them may be applying.
    let outcomes: Vec<_> = scans.buffer_unordered(settings.max_engines.get().into()).collect().await;
    let mut reports: Vec<StackReport> =
        outcomes.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
    reports.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(reports)
}

/// Queues a scan, which this process begins as soon as it has room, and another within a second. Requests merge
/// until it begins; one that comes during a scan gets another.
pub async fn request_scan(
    context: &Context,
    watched: &[Stack],
    name: &str,
    selection: Selection,
) -> Result<(), OpError> {
    if !context.reach.covers(name) || watched.iter().all(|stack| stack.name != name) {
        return Err(OpError::NotFound(format!(
            "no stack called {name} is watched; `driftd status` lists those that are"
        )));
    }
    let known = context.store.scan_status(name).await?.subgraphs;
    let is_whole = known.is_empty() || selection == Selection::All;
    let wanted = if is_whole { vec![String::new()] } else { selection.among(known.keys())? };
    context.store.request_scan(name, &wanted).await?;
    context.scans_queued.notify_one();
    Ok(())
}

/// One for each of `stacks`, which count as watched from now on.
pub async fn timetables(
    context: &Context,
    stacks: &[Stack],
    settings: &DaemonSettings,
) -> Result<Vec<Timetable>, OpError> {
    context.store.watch(stacks.iter().map(|stack| stack.name.as_str())).await?;
    let (mut histories, now) = (context.store.scan_statuses(None).await?, context.store.now().await?);
    let timetable = |stack: &Stack| {
        Timetable::of(stack, &histories.remove(&stack.name).unwrap_or_default(), settings, now)
    };
    Ok(stacks.iter().map(timetable).collect())
}

/// What is left of the hourly budget, if there is one.
pub async fn budget_left(context: &Context) -> Result<Option<Budget>, OpError> {
    let Some(budget) = context.config.daemon.resources_per_hour else { return Ok(None) };
    let spent = context.store.refreshes_in_the_last_hour().await?;
    Ok(Some(Budget { left: budget.get().saturating_sub(spent), hourly: budget.get() }))
}

pub async fn claim(
    context: &Context,
    stack: &Stack,
    settings: &DaemonSettings,
) -> Result<ScanClaim, OpError> {
    let store = &context.store;
    // A read costs less than a scan lease, and with replicas it usually shows that another was quicker.
    let (history, now) = (store.scan_status(&stack.name).await?, store.now().await?);
    let timetable = Timetable::of(stack, &history, settings, now);
    if history.lease_holder.is_some()
        || timetable.urgency(now).is_none()
        || context.runner.stop.is_cancelled()
    {
        return Ok(ScanClaim::Refused(timetable));
    }
    let holder = format!("{} (pid {})", context.actor, std::process::id());
    let Some(scan_lease) =
        store.take_scan_lease(&stack.name, &holder, &context.runner.scratch.process).await?
    else {
        return Ok(ScanClaim::Refused(timetable));
    };
    // Only what is read under the scan lease counts: another may have come and gone since the first read.
    let (history, now) = (store.scan_status(&stack.name).await?, store.now().await?);
    let timetable = Timetable::of(stack, &history, settings, now);
    let (chosen, cost) = timetable.choose(now, budget_left(context).await?);
    if chosen.is_empty() {
        scan_lease.end().await;
        return Ok(ScanClaim::Refused(timetable));
    }
    let reserved = cost.cast_signed();
    spend(context, now, reserved).await?;
    let rest = history.subgraphs.into_keys().filter(|name| !chosen.contains(name.as_str())).collect();
    Ok(ScanClaim::Granted(Box::new(DueScan {
        scan_lease,
        selection: Selection::AllBut(rest),
        reserved,
        claimed_at: now,
    })))
}

impl DueScan {
    /// Scans as `request` says, but what is due. None if it turns out that those subgraphs are no more.
    pub async fn run(self, context: &Context, stack: &Stack, request: &ScanRequest) -> Option<StackReport> {
        let fenced = Context { store: self.scan_lease.store.clone(), ..context.clone() };
        let report =
            scan(&fenced, stack, &ScanRequest { selection: self.selection, ..request.clone() }).await;
        let subgraphs = report.iter().flat_map(|report| &report.subgraphs);
        // A deferred scan is retried often, and seldom gets as far as the cloud.
        let probed = subgraphs.filter(|subgraph| subgraph.status != Status::Deferred);
        let refreshed: i64 = probed.map(|subgraph| subgraph.resources as i64).sum();
        let listed = report.as_ref().map_or(0, |report| report.list_calls.cast_signed());
        if let Err(error) = spend(context, self.claimed_at, refreshed + listed - self.reserved).await {
            tracing::warn!(
                stack = stack.name,
                "cannot correct the budget by what this scan refreshed: {error}"
            );
        }
        self.scan_lease.end().await;
        report
    }
}

async fn spend(context: &Context, at: DateTime<Utc>, resources: i64) -> Result<(), OpError> {
    if resources != 0 && context.config.daemon.resources_per_hour.is_some() {
        context.store.spend_refreshes(at, resources).await?;
    }
    Ok(())
}
