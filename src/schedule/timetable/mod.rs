//! When each subgraph of a stack is due, how urgent it is, and when it is overdue. It only decides.
//!
//! Everything counts from the last attempt, so any number of missed times come to one scan.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use sha2::{Digest, Sha256};

use crate::config::daemon::DaemonSettings;
use crate::config::schedule::Schedule;
use crate::config::stack::Stack;
use crate::drift::model::report::Status;
use crate::schedule::bursts::event_scans;
use crate::schedule::history::{LastAttempt, ScanHistory, SubgraphHistory};

const LONGEST_DEFAULT_JITTER: Duration = Duration::from_secs(5 * 60);
pub(super) const LARGEST_CLOCK_STEP: Duration = Duration::from_secs(60);
const LONGEST_THROTTLING_PAUSE: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone, Default, PartialEq)]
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
    /// For audit events, when the first of them came.
    Before(DateTime<Utc>),
    /// A steady stream of audit events, which gets what the others leave.
    Spare(DateTime<Utc>),
}

/// What is left of the resources that may be refreshed in an hour.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Budget {
    pub left: u64,
    pub hourly: u64,
}

/// When a subgraph is to be scanned for one reason, and how urgent that makes it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Due {
    pub at: DateTime<Utc>,
    pub urgency: Urgency,
}

impl Budget {
    /// A request never waits for the budget. A stream of events leaves half of it to the schedules.
    pub fn admits(self, urgency: Urgency) -> bool {
        match urgency {
            Urgency::Requested => true,
            Urgency::Before(_) => self.left > 0,
            Urgency::Spare(_) => self.left > self.hourly / 2,
        }
    }

    fn less(self, cost: u64) -> Budget {
        Budget { left: self.left.saturating_sub(cost), ..self }
    }
}

impl Due {
    /// One scan for both: as soon as the sooner, and as urgent as whichever is due by then.
    pub fn merged(self, other: Due, now: DateTime<Utc>) -> Due {
        let (sooner, later) = if self.at <= other.at { (self, other) } else { (other, self) };
        match later.at <= now.max(sooner.at) {
            true => Due { urgency: sooner.urgency.min(later.urgency), ..sooner },
            false => sooner,
        }
    }
}

impl Timetable {
    pub fn of(
        stack: &Stack,
        history: &ScanHistory,
        settings: &DaemonSettings,
        now: DateTime<Utc>,
    ) -> Timetable {
        let attempts = history.subgraphs.values().map(|subgraph| &subgraph.attempt).chain([&history.attempt]);
        let mut planner = Planner {
            history,
            settings,
            now,
            jitter: jitter(stack, settings),
            paused_until: attempts.filter_map(|last| pause(last, settings)).max(),
            event_scans: event_scans(history, now),
            last_evaluated: None,
        };
        let unknown = stand_in(history);
        let mut subgraphs: Vec<_> =
            history.subgraphs.iter().map(|(name, known)| (name.as_str(), known)).collect();
        for declared in &stack.subgraphs {
            if !history.subgraphs.contains_key(&declared.name) {
                subgraphs.push((&declared.name, &unknown));
            }
        }
        if history.subgraphs.is_empty() {
            subgraphs.push(("", &unknown));
        }
        let mut slots = Vec::new();
        for (name, subgraph) in subgraphs {
            if let Some(schedule) = stack.schedule_of(name)
                && let Some(slot) = planner.slot(name, subgraph, schedule)
            {
                slots.push(slot);
            }
        }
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
    /// long as any of `budget` is left, so that none is too large ever to be scanned.
    pub fn choose(&self, now: DateTime<Utc>, budget: Option<Budget>) -> (BTreeSet<&str>, u64) {
        let mut chosen = BTreeSet::new();
        let mut cost = 0;
        for slot in self.slots.iter().filter(|slot| slot.due_at <= now) {
            if budget.is_none_or(|budget| budget.less(cost).admits(slot.urgency)) {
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

/// What the slots of one stack have in common.
struct Planner<'a> {
    history: &'a ScanHistory,
    settings: &'a DaemonSettings,
    now: DateTime<Utc>,
    jitter: Duration,
    paused_until: Option<DateTime<Utc>>,
    event_scans: BTreeMap<&'a str, Due>,
    /// Most subgraphs share their schedule and their last scan, and cron is slow to evaluate.
    last_evaluated: Option<Evaluation<'a>>,
}

/// A schedule, a time, and when it is next due after that.
type Evaluation<'a> = (&'a Schedule, DateTime<Utc>, Option<DateTime<Utc>>);

impl<'a> Planner<'a> {
    fn slot(&mut self, name: &str, subgraph: &SubgraphHistory, schedule: &'a Schedule) -> Option<Slot> {
        let ScanHistory { attempt: of_stack, requested, .. } = self.history;
        let last = &subgraph.attempt;
        let watched_since = last.watched_since.or(of_stack.at).or(of_stack.watched_since).unwrap_or(self.now);
        let mut due_at = match last.at {
            None => watched_since.min(self.now),
            // The clock has been set back since. Waiting for it to catch up could take any time.
            Some(at) if at > self.now + LARGEST_CLOCK_STEP => self.now,
            Some(at) => {
                [self.next_after(schedule, at), retry(last, self.settings)].into_iter().flatten().min()?
            }
        };
        if let Some(paused_until) = self.paused_until {
            due_at = due_at.max(paused_until);
        }
        let mut urgency = Urgency::Before(due_at + schedule.period());
        if let Some(of_events) = self.event_scans.get(name) {
            let at = of_events.at.max(self.paused_until.unwrap_or_default());
            Due { at: due_at, urgency } =
                Due { at, ..*of_events }.merged(Due { at: due_at, urgency }, self.now);
        }
        if requested.contains(name) || requested.contains("") {
            due_at = due_at.min(self.now);
            urgency = Urgency::Requested;
        }
        let expected = match subgraph.checked_at {
            Some(checked_at) => self.next_after(schedule, checked_at),
            None => Some(watched_since),
        };
        let overdue_at = expected.map(|at| at + self.settings.overdue_after);
        Some(Slot { subgraph: name.to_owned(), resources: subgraph.resources, due_at, urgency, overdue_at })
    }

    /// With the jitter.
    fn next_after(&mut self, schedule: &'a Schedule, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        if let Some((evaluated, after, next)) = self.last_evaluated
            && std::ptr::eq(evaluated, schedule)
            && after == time
        {
            return next;
        }
        let next = schedule.next_after(time).map(|next| next + self.jitter);
        self.last_evaluated = Some((schedule, time, next));
        next
    }
}

/// Stands for a subgraph that no snapshot has had yet: due at once, unless the stack has just failed to give one.
fn stand_in(history: &ScanHistory) -> SubgraphHistory {
    let attempt = match history.attempt.status {
        Some(Status::Clean | Status::Drifted) => LastAttempt::default(),
        _ => history.attempt.clone(),
    };
    SubgraphHistory { attempt, ..SubgraphHistory::default() }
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
fn retry(last: &LastAttempt, settings: &DaemonSettings) -> Option<DateTime<Utc>> {
    match last.status? {
        Status::Deferred => Some(last.at? + last.took + settings.retry_after),
        Status::Error => Some(last.at? + last.took + backoff(last, settings)),
        Status::Clean | Status::Drifted => None,
    }
}

/// An API that throttles gets a rest from the whole stack, whatever the schedules say. It counts from
/// the scan's end, since a provider can retry for minutes before it fails.
fn pause(last: &LastAttempt, settings: &DaemonSettings) -> Option<DateTime<Utc>> {
    let rest = backoff(last, settings).min(LONGEST_THROTTLING_PAUSE);
    last.was_throttled.then_some(last.at? + last.took + rest)
}

fn backoff(last: &LastAttempt, settings: &DaemonSettings) -> Duration {
    settings.retry_after * (2 << last.failures.min(16))
}

#[cfg(test)]
mod tests;
