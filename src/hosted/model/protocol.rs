//! What `driftd apply`, scans and reverts exchange with the server, beside the engine's own protocol.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::merge::Rows;
use crate::graph::locks::{Access, HeldLock, Purpose, WHOLE_GRAPH};
use crate::text::listed;

/// Asked for in `Accept` at a state's own address. Only driftd answers with it.
pub const STATUS_TYPE: &str = "application/vnd.driftd.status+json";
/// How often a run that holds locks reports.
pub const HEARTBEAT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Status {
    /// Counts the writes. Zero while there is no state.
    pub version: i64,
    pub is_encrypted: bool,
    /// Each with the rows that it writes.
    pub holders: Vec<Holder>,
    /// The rows that have changed since the version that was asked about.
    pub moved: BTreeSet<String>,
    /// The uploads that wait for `driftd state recover`.
    pub kept_uploads: Vec<i64>,
}

/// A run that holds locks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Holder {
    pub id: String,
    pub who: String,
    /// The name of its token.
    pub actor: String,
    pub operation: String,
    pub purpose: Purpose,
    pub since: DateTime<Utc>,
    /// Set when its driftd has stopped reporting.
    pub silent_since: Option<DateTime<Utc>>,
    pub rows: Vec<String>,
}

/// The locks that a plan needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    pub who: String,
    pub purpose: Purpose,
    pub rows: Rows,
}

/// Why a claim was refused. Nothing has been locked.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// Each holder with the rows that are in the way.
    Locked(Vec<Holder>),
    Stale(BTreeSet<String>),
}

/// What a run reports once its engine has ended. Holds output values, so it does not implement `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ending {
    /// If the engine did not unlock either, it had no chance to store what it had done.
    pub has_failed: bool,
    /// Its last state could not be delivered, so its locks must stay.
    #[serde(default)]
    pub is_unstored: bool,
    /// Outputs that no resource feeds, which a targeted apply leaves alone: each one's entry, or none to remove it.
    pub outputs: BTreeMap<String, Option<String>>,
}

impl Status {
    pub fn write_locks(&self) -> Vec<HeldLock> {
        let of_holder = |holder: &Holder| -> Vec<HeldLock> {
            let lock = |row: &String| HeldLock {
                token: 0,
                holder: holder.who.clone(),
                purpose: holder.purpose,
                row: row.clone(),
                access: Access::Write,
            };
            holder.rows.iter().map(lock).collect()
        };
        self.holders.iter().flat_map(of_holder).collect()
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Holder { id, who, actor, purpose, .. } = self;
        let since = self.since.format("%Y-%m-%d %H:%M:%S UTC");
        write!(
            out,
            "{who} (token {actor}) has locked {} for a {purpose} since {since}",
            listed_rows(&self.rows)
        )?;
        write!(out, ", as lock {id}")?;
        if let Some(last) = self.silent_since {
            let last = last.format("%H:%M:%S UTC");
            write!(
                out,
                "; it has been silent since {last}: if its engine has ended too, use `force-unlock {id}`"
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Refusal::Locked(holders) => {
                out.write_str(&holders.iter().map(Holder::to_string).collect::<Vec<_>>().join(". Also, "))
            }
            Refusal::Stale(rows) => write!(
                out,
                "the plan is stale: another run has changed {} since it was made; bring your code up to date, and plan again",
                listed_rows(rows)
            ),
        }
    }
}

/// The first few rows, for a message.
pub fn listed_rows<'a>(rows: impl IntoIterator<Item = &'a String>) -> String {
    listed(rows.into_iter().map(|row| if row == WHOLE_GRAPH { "the whole state" } else { row.as_str() }))
}
