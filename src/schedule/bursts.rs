//! When the audit events that named a subgraph have it scanned. It only decides.
//!
//! Events merge into a burst until a scan begins. Times are those of arrival, by the database's clock, so
//! the order in which events come, and their own times, make no difference.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::history::{LastAttempt, ScanHistory};
use super::timetable::{Due, LARGEST_CLOCK_STEP, Urgency};
use crate::drift::model::attribution::Means;

/// A deploy that has been silent for this long may be over. If it is not, its lock defers the scan.
const DEPLOY_SILENCE: Duration = Duration::from_secs(10);
/// Deploys that follow each other without a pause put a scan off for no longer.
const LONGEST_WAIT_FOR_DEPLOYS: Duration = Duration::from_secs(10 * 60);
/// So many bursts in a row are scanned at once. Any more are a stream.
const PROMPT_BURSTS: u32 = 5;
/// Between the scans of a stream. It doubles from the first to the longest.
const FIRST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(60);
const SILENCE_THAT_ENDS_A_STREAK: Duration = Duration::from_secs(5 * 60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Scanned at once, whatever else goes on.
    Edit,
    /// Scanned at once, unless a deploy is under way: services and controllers act on what it does.
    Service,
    /// Scanned when all of the stack's deploy has fallen silent.
    Deploy,
}

crate::display_as_serialized!(Cause);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Burst {
    pub first_at: DateTime<Utc>,
    pub last_at: DateTime<Utc>,
    /// How many bursts came just before it.
    pub streak: u32,
}

/// By subgraph.
pub type Bursts = BTreeMap<String, BTreeMap<Cause, Burst>>;

impl Cause {
    /// None for driftd's own revert, which has read the object again by itself.
    pub fn of(means: Means) -> Option<Cause> {
        match means {
            Means::Console | Means::Cli | Means::Sdk | Means::Unknown => Some(Cause::Edit),
            Means::Service => Some(Cause::Service),
            Means::Terraform => Some(Cause::Deploy),
            Means::Driftd => None,
        }
    }
}

impl Burst {
    /// With an event that arrives `now`. `scanned_at` is when the subgraph's last scan began.
    pub fn after(earlier: Option<Burst>, scanned_at: Option<DateTime<Utc>>, now: DateTime<Utc>) -> Burst {
        let new = Burst { first_at: now, last_at: now, streak: 0 };
        let Some(earlier) = earlier.filter(|earlier| earlier.last_at <= now) else { return new };
        if scanned_at < Some(earlier.first_at) {
            Burst { last_at: now, ..earlier }
        } else if now < earlier.last_at + SILENCE_THAT_ENDS_A_STREAK {
            Burst { streak: earlier.streak.saturating_add(1), ..new }
        } else {
            new
        }
    }

    fn scan(&self, last: &LastAttempt, not_before: DateTime<Utc>) -> Due {
        let Some(beyond) = self.streak.checked_sub(PROMPT_BURSTS) else {
            return Due { at: not_before, urgency: Urgency::Before(self.first_at) };
        };
        let rest = LONGEST_REST.min(FIRST_REST * (1 << beyond.min(16)));
        let rested_at = last.at.map_or(not_before, |at| at + last.took + rest);
        Due { at: not_before.max(rested_at), urgency: Urgency::Spare(self.first_at) }
    }
}

/// For each subgraph with events that no scan has answered.
pub(super) fn event_scans(history: &ScanHistory, now: DateTime<Utc>) -> BTreeMap<&str, Due> {
    let mut waiting = Vec::new();
    for (name, bursts) in &history.bursts {
        let Some(subgraph) = history.subgraphs.get(name) else { continue };
        for (cause, burst) in bursts {
            // After the clock has been set back, no scan could answer it.
            if subgraph.attempt.at < Some(burst.last_at) && burst.last_at <= now + LARGEST_CLOCK_STEP {
                let first_at = burst.first_at.max(subgraph.attempt.at.unwrap_or_default());
                waiting.push((name.as_str(), &subgraph.attempt, *cause, Burst { first_at, ..*burst }));
            }
        }
    }
    let deploys = waiting.iter().filter(|(_, _, cause, _)| *cause == Cause::Deploy);
    let silent_at = deploys.clone().map(|(.., burst)| burst.last_at + DEPLOY_SILENCE).max();
    let at_the_latest = deploys.map(|(.., burst)| burst.first_at + LONGEST_WAIT_FOR_DEPLOYS).min();
    let deployed_at = silent_at.min(at_the_latest).unwrap_or_default();

    let mut scans: BTreeMap<&str, Due> = BTreeMap::new();
    for (name, last, cause, burst) in &waiting {
        let not_before = if *cause == Cause::Edit { burst.last_at } else { burst.last_at.max(deployed_at) };
        let scan = burst.scan(last, not_before);
        scans.entry(name).and_modify(|other| *other = other.merged(scan, now)).or_insert(scan);
    }
    scans
}

#[cfg(test)]
mod tests;
