//! A stack's status. [`StackStatus`] is its one shape: `driftd status`, the API, the pages, the metrics
//! and the self-check all show it or a selection from it.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::alert::Trouble;
use crate::config::daemon::DaemonSettings;
use crate::config::stack::Stack;
use crate::drift::model::hold::Hold;
use crate::drift::model::report::{Status, in_subgraph};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::schedule::history::ScanHistory;
use crate::schedule::timetable::Timetable;
use crate::store::notices::OpenNotice;
use crate::store::outbox::ChannelStatus;
use crate::store::reach::Reach;
use crate::store::scan_status::LeaseStatus;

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
    /// A scan of it has shown no progress, and none has got through since.
    #[serde(default)]
    pub stuck: bool,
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

/// What the status of any stack follows from. It costs a few queries however many stacks there are.
pub(super) struct StatusInputs<'a> {
    settings: &'a DaemonSettings,
    now: DateTime<Utc>,
    histories: BTreeMap<String, ScanHistory>,
    /// The subgraphs with open drift, by stack.
    drifted: BTreeMap<String, BTreeSet<String>>,
    /// The keys of the open notices.
    troubles: BTreeSet<String>,
}

/// `stacks` are those that have a schedule. With none, it is about every stack in the database.
pub async fn status(context: &Context, stacks: &[Stack]) -> Result<WatchStatus, OpError> {
    let store = &context.store;
    let inputs = StatusInputs::read(context, None).await?;
    let records = store.stacks().await?;
    let mut statuses: Vec<_> =
        stacks.iter().map(|stack| inputs.status_of(&stack.name, Some(stack))).collect();
    if stacks.is_empty() {
        // A name that was given up for another has no scans to show.
        let in_use = records.iter().filter(|record| record.primary.is_none() || record.scanned_at.is_some());
        statuses = in_use.map(|record| inputs.status_of(&record.name, None)).collect();
    }
    statuses.retain(|stack| context.reach.covers(&stack.name));
    let (mut holds, mut locks) = (store.holds(None).await?, store.lease_status().await?);
    holds.retain(|hold| context.reach.covers(&hold.stack));
    locks.retain(|lease| context.reach.covers(&lease.stack));
    for hold in holds.iter_mut().filter(|hold| !is_shown(stacks, &hold.stack)) {
        let mut aliases = records.iter().filter(|record| record.primary.as_ref() == Some(&hold.stack));
        if let Some(alias) = aliases.find(|alias| is_shown(stacks, &alias.name)) {
            hold.stack.clone_from(&alias.name);
        }
    }
    Ok(WatchStatus {
        at: inputs.now,
        stacks: statuses,
        locks,
        holds,
        outbox: outbox(context).await?,
        notices: notices_beside(context, stacks).await?,
    })
}

pub(in crate::ops) async fn status_of(context: &Context, stack: &Stack) -> Result<StackStatus, OpError> {
    Ok(StatusInputs::read(context, Some(&stack.name)).await?.status_of(&stack.name, Some(stack)))
}

pub(super) async fn notices_beside(context: &Context, stacks: &[Stack]) -> Result<Vec<OpenNotice>, OpError> {
    let mut notices = context.store.open_notices().await?;
    notices.retain(|notice| notice.belongs_beside(|name| is_shown(stacks, name)));
    if context.reach != Reach::All {
        notices.retain(|notice| notice.stack.as_ref().is_some_and(|name| context.reach.covers(name)));
    }
    Ok(notices)
}

/// A channel's alerts can be of any stack, so an actor with only some has none.
pub(super) async fn outbox(context: &Context) -> Result<Vec<ChannelStatus>, OpError> {
    Ok(if context.reach == Reach::All { context.store.outbox_status().await? } else { Vec::new() })
}

fn is_shown(stacks: &[Stack], name: &str) -> bool {
    stacks.is_empty() || stacks.iter().any(|stack| stack.name == name)
}

impl<'a> StatusInputs<'a> {
    /// Of one stack, or of all.
    pub async fn read(context: &'a Context, stack: Option<&str>) -> Result<StatusInputs<'a>, OpError> {
        Ok(StatusInputs {
            settings: &context.config.daemon,
            histories: context.store.scan_statuses(stack).await?,
            drifted: context.store.drifted_subgraphs(stack).await?,
            troubles: context.store.open_notices().await?.into_iter().map(|notice| notice.key).collect(),
            now: context.store.now().await?,
        })
    }

    /// Whether a scan has been asked for that has not ended.
    pub fn is_requested(&self, name: &str) -> bool {
        self.histories.get(name).is_some_and(|history| !history.requested.is_empty())
    }

    /// A stack that is not `watched` has no schedule, so it is never due or overdue.
    pub fn status_of(&self, name: &str, watched: Option<&Stack>) -> StackStatus {
        let never_scanned = ScanHistory::default();
        let history = self.histories.get(name).unwrap_or(&never_scanned);
        let drifted = self.drifted.get(name);
        let timetable = match watched {
            Some(stack) => Timetable::of(stack, history, self.settings, self.now),
            None => Timetable::default(),
        };
        let slots: BTreeMap<_, _> = timetable.slots.iter().map(|slot| (&slot.subgraph, slot)).collect();
        let mut subgraphs = Vec::new();
        for (name, subgraph) in &history.subgraphs {
            let slot = slots.get(name);
            let has_open_drift = drifted.is_some_and(|drifted| drifted.contains(name));
            subgraphs.push(SubgraphStatus {
                name: name.clone(),
                resources: subgraph.resources,
                status: subgraph.attempt.status.map(|scanned| Status::of_subgraph(scanned, has_open_drift)),
                detail: subgraph.attempt.detail.clone(),
                last_scan_at: subgraph.attempt.at,
                last_checked_at: subgraph.checked_at,
                next_scan_at: slot.map(|slot| slot.due_at),
                overdue: slot.is_some_and(|slot| slot.is_overdue(self.now)),
                failures: subgraph.attempt.failures,
            });
        }
        let last = &history.attempt;
        let parts = || subgraphs.iter().map(|subgraph| subgraph.status).chain([last.status]);
        let status = if parts().all(|part| part.is_none()) {
            None
        } else {
            // A part that has yet to be scanned keeps the stack from being clean.
            Status::of_stack(parts().map(|part| part.unwrap_or(Status::Deferred)), drifted.is_some())
        };
        StackStatus {
            name: name.to_owned(),
            status,
            error: last.detail.clone(),
            last_scan_at: last.at,
            next_scan_at: timetable.due_at(),
            overdue: timetable.slots.iter().any(|slot| slot.is_overdue(self.now)),
            stuck: self.troubles.contains(&Trouble::Stuck.key(name)),
            failures: subgraphs.iter().map(|subgraph| subgraph.failures).fold(last.failures, Ord::max),
            scanning_by: history.lease_holder.clone(),
            subgraphs,
        }
    }
}

impl StackStatus {
    pub fn resources(&self) -> u64 {
        self.subgraphs.iter().map(|subgraph| subgraph.resources).sum()
    }

    /// Every part of it has been checked since. None if some part never was.
    pub fn checked_at(&self) -> Option<DateTime<Utc>> {
        self.subgraphs.iter().map(|subgraph| subgraph.last_checked_at).min().flatten()
    }

    /// Why it, or else a part of it, could not be scanned.
    pub fn first_error(&self) -> Option<String> {
        if self.error.is_some() {
            return self.error.clone();
        }
        let failed = self.subgraphs.iter().find(|subgraph| subgraph.status == Some(Status::Error))?;
        Some(in_subgraph(failed.detail.as_ref()?, &failed.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drift::model::report::Status::{Clean, Deferred, Drifted, Error};
    use crate::schedule::history::{LastAttempt, SubgraphHistory};

    #[test]
    fn a_stack_is_clean_only_when_every_part_was_checked_and_no_drift_is_open() {
        // The last scans of the stack and of its two subgraphs, and the subgraph with open drift.
        for (of_stack, of_subgraphs, drift_in, expected) in [
            (None, [None, None], None, [None, None, None]),
            (Some(Clean), [Some(Clean), Some(Clean)], None, [Some(Clean), Some(Clean), Some(Clean)]),
            (Some(Clean), [Some(Clean), None], None, [Some(Deferred), Some(Clean), None]),
            (Some(Deferred), [Some(Clean), Some(Clean)], None, [Some(Deferred), Some(Clean), Some(Clean)]),
            (Some(Drifted), [Some(Drifted), Some(Clean)], None, [Some(Clean), Some(Clean), Some(Clean)]),
            (Some(Clean), [Some(Clean), Some(Clean)], Some("b"), [Some(Drifted), Some(Clean), Some(Drifted)]),
            (Some(Deferred), [Some(Deferred), None], Some("a"), [Some(Drifted), Some(Deferred), None]),
            (Some(Clean), [Some(Error), Some(Clean)], Some("b"), [Some(Error), Some(Error), Some(Drifted)]),
        ] {
            let attempt = |status| LastAttempt { status, ..LastAttempt::default() };
            let mut history = ScanHistory { attempt: attempt(of_stack), ..ScanHistory::default() };
            for (name, status) in ["a", "b"].into_iter().zip(of_subgraphs) {
                let subgraph = SubgraphHistory { attempt: attempt(status), ..SubgraphHistory::default() };
                history.subgraphs.insert(name.into(), subgraph);
            }
            let inputs = StatusInputs {
                settings: &DaemonSettings::default(),
                now: DateTime::UNIX_EPOCH,
                troubles: BTreeSet::new(),
                histories: [("prod".into(), history)].into(),
                drifted: BTreeMap::from_iter(drift_in.map(|name| ("prod".into(), [name.into()].into()))),
            };
            let stack = inputs.status_of("prod", None);
            let found = [stack.status, stack.subgraphs[0].status, stack.subgraphs[1].status];
            assert_eq!(found, expected, "{of_stack:?} {of_subgraphs:?} {drift_in:?}");
        }
    }
}
