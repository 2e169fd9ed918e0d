//! What a stack's timetable and its status are worked out from.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::bursts::Bursts;
use crate::drift::model::report::Status;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ScanHistory {
    pub attempt: LastAttempt,
    pub subgraphs: BTreeMap<String, SubgraphHistory>,
    /// The subgraphs of which a scan was asked for. An empty name stands for all.
    pub requested: BTreeSet<String>,
    /// The audit events that have named its subgraphs, answered or not.
    pub bursts: Bursts,
    /// Who is scanning it on schedule.
    pub lease_holder: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SubgraphHistory {
    pub resources: u64,
    pub attempt: LastAttempt,
    /// The last scan that was neither deferred nor failed.
    pub checked_at: Option<DateTime<Utc>>,
}

/// Of a stack or a subgraph.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LastAttempt {
    pub status: Option<Status>,
    pub detail: Option<String>,
    /// It failed because an API wanted fewer requests.
    pub was_throttled: bool,
    /// When it began.
    pub at: Option<DateTime<Utc>>,
    pub took: Duration,
    /// Failed scans in a row.
    pub failures: u32,
    pub watched_since: Option<DateTime<Utc>>,
}
