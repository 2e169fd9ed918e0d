//! Scanning what is due, once, however many processes share the database.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, stream};

use super::timetable::Timetable;
use crate::config::daemon::DaemonSettings;
use crate::config::stack::Stack;
use crate::drift::model::report::{StackReport, Status};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::scan::{ScanRequest, Selection, scan};
use crate::store::scan_leases::Turn;

pub enum Claim {
    Granted(Box<DueScan>),
    /// Nothing is due, the budget is spent, or another has the turn.
    Refused(Timetable),
}

/// A stack's turn, and the subgraphs that it is for.
pub struct DueScan {
    turn: Turn,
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
    let (timetables, now) = (timetables(context, stacks, settings).await?, context.store.now().await?);
    let mut due: Vec<_> = stacks
        .iter()
        .zip(timetables)
        .filter_map(|(stack, timetable)| Some((timetable.urgency(now)?, stack)))
        .collect();
    due.sort_by_key(|(urgency, _)| *urgency);
    let scans = stream::iter(due).map(|(_, stack)| async move {
        Ok::<_, OpError>(match claim(context, stack, settings).await? {
            Claim::Granted(due) => due.run(context, stack, request).await,
            Claim::Refused(_) => None,
        })
    });
    // All are seen through, even after an error: one of them may be applying.
    let outcomes: Vec<_> = scans.buffer_unordered(settings.max_engines.get().into()).collect().await;
    let mut reports: Vec<StackReport> =
        outcomes.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
    reports.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(reports)
}

/// One for each of `stacks`, which count as watched from now on.
pub async fn timetables(
    context: &Context,
    stacks: &[Stack],
    settings: &DaemonSettings,
) -> Result<Vec<Timetable>, OpError> {
    context.store.watch(stacks.iter().map(|stack| stack.name.as_str())).await?;
    let (mut scan_statuses, now) = (context.store.scan_statuses(None).await?, context.store.now().await?);
    let timetable = |stack: &Stack| {
        Timetable::of(stack, &scan_statuses.remove(&stack.name).unwrap_or_default(), settings, now)
    };
    Ok(stacks.iter().map(timetable).collect())
}

/// What is left of the hourly budget, if there is one.
pub async fn allowance(context: &Context) -> Result<Option<u64>, OpError> {
    let Some(budget) = context.config.daemon.resources_per_hour else { return Ok(None) };
    Ok(Some(budget.get().saturating_sub(context.store.refreshes_in_the_last_hour().await?)))
}

pub async fn claim(context: &Context, stack: &Stack, settings: &DaemonSettings) -> Result<Claim, OpError> {
    let store = &context.store;
    // A look costs less than a turn, and with replicas it usually shows that another was quicker.
    let (scan_status, now) = (store.scan_status(&stack.name).await?, store.now().await?);
    let timetable = Timetable::of(stack, &scan_status, settings, now);
    if scan_status.turn_holder.is_some()
        || timetable.urgency(now).is_none()
        || context.runner.stop.is_cancelled()
    {
        return Ok(Claim::Refused(timetable));
    }
    let holder = format!("{} (pid {})", context.actor, std::process::id());
    let Some(turn) = store.take_turn(&stack.name, &holder, &context.runner.scratch.process).await? else {
        return Ok(Claim::Refused(timetable));
    };
    // Only what is read under the turn counts: another may have come and gone since the look.
    let (scan_status, now) = (store.scan_status(&stack.name).await?, store.now().await?);
    let timetable = Timetable::of(stack, &scan_status, settings, now);
    let (chosen, cost) = timetable.choose(now, allowance(context).await?);
    if chosen.is_empty() {
        turn.end().await;
        return Ok(Claim::Refused(timetable));
    }
    let reserved = cost.cast_signed();
    spend(context, now, reserved).await?;
    let rest = scan_status.subgraphs.into_keys().filter(|name| !chosen.contains(name.as_str())).collect();
    Ok(Claim::Granted(Box::new(DueScan {
        turn,
        selection: Selection::AllBut(rest),
        reserved,
        claimed_at: now,
    })))
}

impl DueScan {
    /// Scans as `request` says, but what is due. None if it turns out that those subgraphs are no more.
    pub async fn run(self, context: &Context, stack: &Stack, request: &ScanRequest) -> Option<StackReport> {
        let fenced = Context { store: self.turn.store.clone(), ..context.clone() };
        let report =
            scan(&fenced, stack, &ScanRequest { selection: self.selection, ..request.clone() }).await;
        let subgraphs = report.iter().flat_map(|report| &report.subgraphs);
        // A deferred scan is retried often, and seldom gets as far as the cloud.
        let probed = subgraphs.filter(|subgraph| subgraph.status != Status::Deferred);
        let refreshed: i64 = probed.map(|subgraph| subgraph.resources as i64).sum();
        if let Err(error) = spend(context, self.claimed_at, refreshed - self.reserved).await {
            tracing::warn!(
                stack = stack.name,
                "cannot correct the budget by what this scan refreshed: {error}"
            );
        }
        self.turn.end().await;
        report
    }
}

async fn spend(context: &Context, at: DateTime<Utc>, resources: i64) -> Result<(), OpError> {
    if resources != 0 && context.config.daemon.resources_per_hour.is_some() {
        context.store.spend_refreshes(at, resources).await?;
    }
    Ok(())
}
