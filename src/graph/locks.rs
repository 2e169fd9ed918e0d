//! Who may lock which rows of a graph at once.
//!
//! Readers share. Nobody gets a row that another writes. A scan's read locks never refuse a writer:
//! a revert is granted its locks, and then waits for the readers to go.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The row name that stands for every row of a graph.
pub const WHOLE_GRAPH: &str = "*";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Scan,
    Revert,
    Deploy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    Write,
}

/// One row that somebody has locked.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct HeldLock {
    pub token: i64,
    pub holder: String,
    pub purpose: Purpose,
    pub row: String,
    pub access: Access,
}

/// The rows that one run wants, all or nothing.
#[derive(Debug, Clone, Default)]
pub struct LockSet(pub Vec<(String, Access)>);

impl LockSet {
    pub fn reading(rows: impl IntoIterator<Item = impl ToString>) -> LockSet {
        LockSet(rows.into_iter().map(|row| (row.to_string(), Access::Read)).collect())
    }

    /// The locks among `held` that cannot be held together with this set.
    pub fn clashes<'a>(&self, held: &'a [HeldLock]) -> Vec<&'a HeldLock> {
        let all: BTreeSet<&str> = self.0.iter().map(|(row, _)| row.as_str()).collect();
        let written = self.0.iter().filter(|(_, access)| *access == Access::Write);
        let written: BTreeSet<&str> = written.map(|(row, _)| row.as_str()).collect();
        let clashes = |lock: &&HeldLock| {
            let rows = if lock.access == Access::Write { &all } else { &written };
            let is_whole = lock.row == WHOLE_GRAPH && !rows.is_empty();
            is_whole || rows.contains(WHOLE_GRAPH) || rows.contains(lock.row.as_str())
        };
        held.iter().filter(clashes).collect()
    }
}

crate::display_as_serialized!(Purpose, Access);
