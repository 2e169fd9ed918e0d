//! How the watch stands: one value for `driftd status`, the API and the metrics.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::daemon::DaemonSettings;
use crate::config::stack::Stack;
use crate::drift::model::hold::Hold;
use crate::drift::model::report::Status;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::schedule::timetable::Timetable;
use crate::store::notices::OpenNotice;
use crate::store::outbox::ChannelStatus;
use crate::store::scan_status::{LeaseStatus, ScanStatus};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WatchStatus {
    /// The database's time.
    pub at: DateTime<Utc>,
    pub stacks: Vec<StackStatus>,
    pub locks: Vec<LeaseStatus>,
    pub holds: Vec<Hold>,
    pub outbox: Vec<ChannelStatus>,
    /// Trouble of driftd's own that is still open.
    pub notices: Vec<OpenNotice>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct StackStatus {
    pub name: String,
    /// By its last scans, and the drift that is open now. Null before the first scan.
    pub status: Option<Status>,
    /// Why its last scan failed.
    pub error: Option<String>,
    pub last_scan_at: Option<DateTime<Utc>>,
    /// Null for a stack with no schedule. A time in the past means that it waits for its turn.
    pub next_scan_at: Option<DateTime<Utc>>,
    /// Some part of it has gone unchecked for longer than its schedule allows.
    pub overdue: bool,
    /// Failed scans in a row, of the stack or of its worst subgraph.
    pub failures: u32,
    /// Who is scanning it on schedule right now.
    pub scanning_by: Option<String>,
    pub subgraphs: Vec<SubgraphStatus>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SubgraphStatus {
    pub name: String,
    pub resources: u64,
    /// By its last scan, and the drift that is open now. Null before the first scan.
    pub status: Option<Status>,
    /// Why it was deferred, or what failed.
    pub detail: Option<String>,
    pub last_scan_at: Option<DateTime<Utc>>,
    /// The last scan that was neither deferred nor failed.
    pub last_checked_at: Option<DateTime<Utc>>,
    pub next_scan_at: Option<DateTime<Utc>>,
    pub overdue: bool,
    pub failures: u32,
}

/// `stacks` are those that have a schedule. With none, it is about every stack in the database.
/// It costs a few queries however many stacks there are, and runs no engine.
pub async fn status(context: &Context, stacks: &[Stack]) -> Result<WatchStatus, OpError> {
    let store = &context.store;
    let (at, scan_statuses) = (store.now().await?, store.scan_statuses(None).await?);
    let drifted = store.drifted_subgraphs(None).await?;
    let (records, mut holds) = (store.stacks().await?, store.holds(None).await?);
    // A name that was given up for another has no scans to show.
    let in_use = records.iter().filter(|record| record.primary.is_none() || record.scanned_at.is_some());
    let unscheduled: Vec<Stack> =
        in_use.map(|record| Stack::in_folder(record.name.clone(), Default::default())).collect();
    let unknown = ScanStatus::default();
    let describe = |stack: &Stack| {
        let scan_status = scan_statuses.get(&stack.name).unwrap_or(&unknown);
        stack_status(stack, scan_status, drifted.get(&stack.name), &context.config.daemon, at)
    };
    let mut notices = store.open_notices().await?;
    let is_shown = |name: &String| stacks.is_empty() || stacks.iter().any(|stack| stack.name == *name);
    notices.retain(|notice| notice.belongs_beside(is_shown));
    for alias in records.iter().filter(|record| record.primary.is_some() && is_shown(&record.name)) {
        let is_its = |hold: &&mut Hold| alias.primary.as_ref() == Some(&hold.stack) && !is_shown(&hold.stack);
        holds.iter_mut().filter(is_its).for_each(|hold| hold.stack.clone_from(&alias.name));
    }
    Ok(WatchStatus {
        at,
        stacks: if stacks.is_empty() { &unscheduled } else { stacks }.iter().map(describe).collect(),
        locks: store.lease_status().await?,
        holds,
        outbox: store.outbox_status().await?,
        notices,
    })
}

pub(in crate::ops) async fn status_of(context: &Context, stack: &Stack) -> Result<StackStatus, OpError> {
    let (scan_status, now) = (context.store.scan_status(&stack.name).await?, context.store.now().await?);
    let drifted = context.store.drifted_subgraphs(Some(&stack.name)).await?;
    Ok(stack_status(stack, &scan_status, drifted.get(&stack.name), &context.config.daemon, now))
}

/// Drift can be answered, or found by an answer's plan, between two scans. So what is open now counts.
fn stack_status(
    stack: &Stack,
    scan_status: &ScanStatus,
    drifted: Option<&BTreeSet<String>>,
    settings: &DaemonSettings,
    now: DateTime<Utc>,
) -> StackStatus {
    let timetable = Timetable::of(stack, scan_status, settings, now);
    let slots: BTreeMap<_, _> = timetable.slots.iter().map(|slot| (&slot.subgraph, slot)).collect();
    let subgraphs = scan_status.subgraphs.iter().map(|(name, subgraph)| {
        let slot = slots.get(name);
        SubgraphStatus {
            name: name.clone(),
            resources: subgraph.resources,
            status: subgraph.attempt.status.map(|status| match status {
                Status::Error | Status::Deferred => status,
                _ if drifted.is_some_and(|drifted| drifted.contains(name)) => Status::Drifted,
                _ => Status::Clean,
            }),
            detail: subgraph.attempt.detail.clone(),
            last_scan_at: subgraph.attempt.at,
            last_checked_at: subgraph.checked_at,
            next_scan_at: slot.map(|slot| slot.due_at),
            overdue: slot.is_some_and(|slot| slot.is_overdue(now)),
            failures: subgraph.attempt.failures,
        }
    });
    let (subgraphs, last): (Vec<_>, _) = (subgraphs.collect(), &scan_status.attempt);
    let statuses = || subgraphs.iter().map(|subgraph| subgraph.status);
    let is_deferred =
        statuses().chain([last.status]).any(|status| matches!(status, None | Some(Status::Deferred)));
    StackStatus {
        name: stack.name.clone(),
        status: statuses().fold(last.status, Ord::max).map(|worst| match worst {
            Status::Error => worst,
            _ if drifted.is_some() => Status::Drifted,
            _ if is_deferred => Status::Deferred,
            _ => Status::Clean,
        }),
        error: last.detail.clone(),
        last_scan_at: last.at,
        next_scan_at: timetable.due_at(),
        overdue: timetable.slots.iter().any(|slot| slot.is_overdue(now)),
        failures: subgraphs.iter().map(|subgraph| subgraph.failures).fold(last.failures, Ord::max),
        scanning_by: scan_status.turn_holder.clone(),
        subgraphs,
    }
}
