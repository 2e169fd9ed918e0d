//! When each subgraph of a stack is due, how urgent it is, and when it is overdue. It only decides.
//!
//! Everything counts from the last attempt, so any number of missed times come to one scan.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use chrono::{DateTime, Utc};
use regex::Regex;
use sha2::{Digest, Sha256};

use crate::config::daemon::DaemonSettings;
use crate::config::schedule::Schedule;
use crate::config::stack::Stack;
use crate::drift::model::report::Status;
use crate::store::scan_status::{Attempt, ScanStatus, SubgraphScanStatus};

const LONGEST_DEFAULT_JITTER: Duration = Duration::from_secs(5 * 60);
const LARGEST_CLOCK_STEP: Duration = Duration::from_secs(60);
const LONGEST_THROTTLING_PAUSE: Duration = Duration::from_secs(3600);

/// How the clouds' APIs say "too many requests".
static THROTTLING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    // The first words must follow a space or the like, since a resource or a file can be called that too.
    let words = r#"(?xi-u)
        [\x20:="] (throttl(ed|ing)(exception)? | slowdown) \b | too\x20?many\x20?requests | resource_exhausted
        | rate(\x20limit)?\x20exceeded \b | (rate|request)_?limit_?exceeded | (status|code|error|http) [\x20:='"]{0,3} 429 \b"#;
    Regex::new(words).ok()
});

#[derive(Debug, Clone, PartialEq)]
pub struct Timetable {
    /// The most urgent first.
    pub slots: Vec<Slot>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Slot {
    /// Empty for all of a stack whose subgraphs are not known yet.
    pub subgraph: String,
    pub resources: u64,
    pub due_at: DateTime<Utc>,
    pub urgency: Urgency,
    overdue_at: Option<DateTime<Utc>>,
}

/// The least is the most urgent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Requested,
    /// When it would be due once more. Short schedules go first, and waiting makes any other urgent in time.
    Before(DateTime<Utc>),
}

impl Timetable {
    pub fn of(
        stack: &Stack,
        scan_status: &ScanStatus,
        settings: &DaemonSettings,
        now: DateTime<Utc>,
    ) -> Timetable {
        let jitter = jitter(stack, settings);
        let attempts = scan_status.subgraphs.values().map(|subgraph| &subgraph.attempt);
        let paused_until =
            attempts.chain([&scan_status.attempt]).filter_map(|last| pause(last, settings)).max();
        // Most subgraphs share their schedule and their last scan, and cron is slow to evaluate.
        type Question = (*const Schedule, DateTime<Utc>);
        let latest = Cell::new(None::<(Question, Option<DateTime<Utc>>)>);
        let slot = |(name, subgraph): (&str, &SubgraphScanStatus)| {
            let (schedule, last) = (stack.schedule_of(name)?, &subgraph.attempt);
            let scheduled_after = |time| {
                let question = (std::ptr::from_ref(schedule), time);
                let known = latest.get().filter(|(asked, _)| *asked == question);
                let next = known.map_or_else(|| schedule.next_after(time), |(_, next)| next);
                latest.set(Some((question, next)));
                Some(next? + jitter)
            };
            let watched_since =
                last.watched_since.or(scan_status.attempt.at).or(scan_status.attempt.watched_since);
            let watched_since = watched_since.unwrap_or(now);
            let due_at = match last.at {
                None => watched_since.min(now),
                // The clock has been set back since. Waiting for it to catch up could take any time.
                Some(at) if at > now + LARGEST_CLOCK_STEP => now,
                Some(at) => scheduled_after(at).into_iter().chain(retry(last, settings)).min()?,
            };
            let due_at = due_at.max(paused_until.unwrap_or(due_at));
            let (due_at, urgency) =
                match scan_status.requested.contains(name) || scan_status.requested.contains("") {
                    true => (due_at.min(now), Urgency::Requested),
                    false => (due_at, Urgency::Before(due_at + schedule.period())),
                };
            let expected = subgraph.checked_at.map_or(Some(watched_since), scheduled_after);
            let overdue_at = expected.map(|at| at + settings.overdue_after);
            Some(Slot {
                subgraph: name.to_owned(),
                resources: subgraph.resources,
                due_at,
                urgency,
                overdue_at,
            })
        };
        let unknown = stand_in(scan_status);
        let declared = stack.subgraphs.iter().map(|declared| declared.name.as_str());
        let missing = declared.filter(|name| !scan_status.subgraphs.contains_key(*name));
        let missing =
            missing.chain(scan_status.subgraphs.is_empty().then_some("")).map(|name| (name, &unknown));
        let known = scan_status.subgraphs.iter().map(|(name, subgraph)| (name.as_str(), subgraph));
        let mut slots: Vec<Slot> = known.chain(missing).filter_map(slot).collect();
        slots.sort_by_key(|slot| slot.urgency);
        Timetable { slots }
    }

    pub fn due_at(&self) -> Option<DateTime<Utc>> {
        self.slots.iter().map(|slot| slot.due_at).min()
    }

    /// That of the most urgent subgraph that is due, if any is.
    pub fn urgency(&self, now: DateTime<Utc>) -> Option<Urgency> {
        self.slots.iter().find(|slot| slot.due_at <= now).map(|slot| slot.urgency)
    }

    /// The subgraphs to scan now, and how many resources they hold. The most urgent are taken for as
    /// long as any of `allowance` is left, so that none is too large ever to be scanned.
    pub fn choose(&self, now: DateTime<Utc>, allowance: Option<u64>) -> (BTreeSet<&str>, u64) {
        let (mut chosen, mut cost) = (BTreeSet::new(), 0);
        for slot in self.slots.iter().filter(|slot| slot.due_at <= now) {
            if slot.urgency == Urgency::Requested || allowance.is_none_or(|allowance| cost < allowance) {
                chosen.insert(slot.subgraph.as_str());
                cost += slot.resources;
            }
        }
        (chosen, cost)
    }
}

impl Slot {
    pub fn is_overdue(&self, now: DateTime<Utc>) -> bool {
        self.overdue_at.is_some_and(|at| at < now)
    }
}

/// Stands for a subgraph that no snapshot has had yet: due at once, unless the stack has just failed to give one.
fn stand_in(scan_status: &ScanStatus) -> SubgraphScanStatus {
    let attempt = match scan_status.attempt.status {
        Some(Status::Clean | Status::Drifted) => Attempt::default(),
        _ => scan_status.attempt.clone(),
    };
    SubgraphScanStatus { attempt, ..SubgraphScanStatus::default() }
}

/// The same on every replica, and for all subgraphs of a stack, so that they still share their plans.
fn jitter(stack: &Stack, settings: &DaemonSettings) -> Duration {
    let schedules = stack.schedule.iter().chain(stack.subgraph_schedules.values());
    let period = schedules.map(|schedule| schedule.period()).min().unwrap_or_default();
    let most = match settings.jitter {
        Some(most) => most.min(period / 2),
        None if period < Duration::from_secs(60) => Duration::ZERO,
        None => LONGEST_DEFAULT_JITTER.min(period / 10),
    };
    let digest = Sha256::digest(&stack.name);
    Duration::from_secs((most.as_secs() * u64::from(u16::from_be_bytes([digest[0], digest[1]]))) >> 16)
}

/// A deferred scan is tried again soon, and a failed one less and less soon.
fn retry(last: &Attempt, settings: &DaemonSettings) -> Option<DateTime<Utc>> {
    match last.status? {
        Status::Deferred => Some(last.at? + last.took + settings.retry_after),
        Status::Error => Some(last.at? + last.took + backoff(last, settings)),
        Status::Clean | Status::Drifted => None,
    }
}

/// An API that throttles gets a rest from the whole stack, whatever the schedules say. It counts from
/// the scan's end, since a provider can retry for minutes before it fails.
fn pause(last: &Attempt, settings: &DaemonSettings) -> Option<DateTime<Utc>> {
    let cause = last.detail.as_deref().filter(|_| last.status == Some(Status::Error))?;
    let rest = backoff(last, settings).min(LONGEST_THROTTLING_PAUSE);
    is_throttling(cause).then_some(last.at? + last.took + rest)
}

pub(in crate::ops) fn is_throttling(error: &str) -> bool {
    THROTTLING.as_ref().is_some_and(|words| words.is_match(error))
}

fn backoff(last: &Attempt, settings: &DaemonSettings) -> Duration {
    settings.retry_after * (2 << last.failures.min(16))
}

#[cfg(test)]
mod tests;
