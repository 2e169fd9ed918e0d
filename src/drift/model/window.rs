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
    pub deploy: Deploy,
    /// When this stack's last revert ended, if that is within the window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverted_at: Option<DateTime<Utc>>,
}

/// What the state shows of the stack's own deploys within a window, which a log cannot tell from other runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Deploy {
    None,
    /// Other resources moved, and one of those may be a part of this object.
    OfOthers,
    /// The resource itself moved, or is seen for the first time.
    OfResource,
}

impl Window {
    /// Where a window opens, given when the last scan that lacked the difference began.
    pub fn opening(checked_at: Option<DateTime<Utc>>, now: DateTime<Utc>) -> DateTime<Utc> {
        checked_at.map_or(now - FIRST_LOOK_BACK, |at| at.min(now) - MARGIN_BEFORE)
    }

    pub fn spanning(self, other: Window) -> Window {
        Window { since: self.since.min(other.since), seen_at: self.seen_at.max(other.seen_at), ..self }
    }

    /// Whether a revert that wrote at this time can be this stack's.
    pub fn has_revert(&self, at: DateTime<Utc>) -> bool {
        self.reverted_at.is_some_and(|ended| at <= ended + MARGIN_BEFORE)
    }

    pub fn contains(&self, at: DateTime<Utc>) -> bool {
        (self.since..=self.seen_at + MARGIN_AFTER).contains(&at)
    }

    /// When a log that still lacks the write can be taken never to get it.
    pub fn settles_at(&self) -> DateTime<Utc> {
        self.seen_at + LONGEST_LAG
    }
}
