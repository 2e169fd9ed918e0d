//! The time in which a difference came about.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

/// How far back the search goes for a resource that no scan has seen before.
pub const FIRST_LOOK_BACK: TimeDelta = TimeDelta::days(7);
/// By then, every audit log has what it will ever have.
pub const LONGEST_LAG: TimeDelta = TimeDelta::minutes(30);
/// Logs round times down, and a read can miss a write that came just before it.
const MARGIN_BEFORE: TimeDelta = TimeDelta::seconds(5);
/// The cloud's clock may be ahead.
const MARGIN_AFTER: TimeDelta = TimeDelta::minutes(1);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub since: DateTime<Utc>,
    /// When a scan first saw the difference.
    pub seen_at: DateTime<Utc>,
    /// The state moved meanwhile, so a Terraform run may have been the stack's own deploy.
    pub may_be_deployed: bool,
}

impl Window {
    /// Where a window opens, given when the last scan that lacked the difference began.
    pub fn opening(checked_at: Option<DateTime<Utc>>, now: DateTime<Utc>) -> DateTime<Utc> {
        checked_at.map_or(now - FIRST_LOOK_BACK, |at| at.min(now) - MARGIN_BEFORE)
    }

    pub fn spanning(self, other: Window) -> Window {
        Window {
            since: self.since.min(other.since),
            seen_at: self.seen_at.max(other.seen_at),
            may_be_deployed: self.may_be_deployed || other.may_be_deployed,
        }
    }

    pub fn contains(&self, at: DateTime<Utc>) -> bool {
        (self.since..=self.seen_at + MARGIN_AFTER).contains(&at)
    }

    /// When a log that still lacks the write can be taken never to get it.
    pub fn settles_at(&self) -> DateTime<Utc> {
        self.seen_at + LONGEST_LAG
    }
}
