//! Whether a run may go ahead, and what becomes of its uploads.
//!
//! The engine uploads its whole view: the snapshot that it planned on, with its own changes. Only the
//! rows that the run has write-locked are taken from it. Nobody else can have changed those since the
//! snapshot, so the same upload can be merged any number of times.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::document::{HEADER, ORDER, output_of};
use super::json::Fields;
use super::{Document, address_of};
use crate::graph::address::Address;
use crate::graph::locks::{Access, WHOLE_GRAPH};

/// Rows by name, each with the access that a run has or wants.
pub type Rows = BTreeMap<String, Access>;

/// A write lock on the whole graph.
pub fn everything() -> Rows {
    Rows::from([(WHOLE_GRAPH.to_owned(), Access::Write)])
}

/// The rows among `moved` on whose account a plan that needs `wanted` is out of date: its own, and any
/// that depend on what it changes, of which it cannot have known.
pub fn stale_rows(wanted: &Rows, moved: &BTreeSet<String>, current: &Document) -> BTreeSet<String> {
    let written = wanted.iter().filter(|(_, access)| **access == Access::Write);
    let mut frontier: Vec<Address> =
        written.filter_map(|(row, _)| Some(address_of(row)?.resource())).collect();
    let graph = current.graph();
    let mut dependents: BTreeMap<&Address, Vec<&Address>> = BTreeMap::new();
    for (resource, needed) in graph.edges() {
        dependents.entry(needed).or_default().push(resource);
    }
    let mut downstream = BTreeSet::new();
    while let Some(resource) = frontier.pop() {
        let next = dependents.remove(&resource).unwrap_or_default();
        downstream.extend(next.iter().copied());
        frontier.extend(next.into_iter().cloned());
    }
    let is_downstream = |row: &String| {
        let address =
            address_of(row).filter(|address| address.is_managed() && current.rows.contains_key(row));
        address.is_some_and(|address| downstream.contains(&address.resource()))
    };
    moved.iter().filter(|row| wanted.contains_key(*row) || is_downstream(row)).cloned().collect()
}

/// Outputs that were added after the snapshot. A plan made on it cannot tell whether it feeds them.
pub fn new_outputs(snapshot: &Document, current: &Document) -> Vec<String> {
    current
        .rows
        .keys()
        .filter(|row| output_of(row).is_some() && !snapshot.rows.contains_key(*row))
        .cloned()
        .collect()
}

/// The state with the run's changes, or else the resources that the run changed without their lock.
///
/// What it merely refreshed under a read lock is left out: storing that would make the plans of the
/// other readers stale. Data sources are nobody's to lock, and the last reading of one wins.
pub fn merge(
    snapshot: &Document,
    upload: &Document,
    current: &Document,
    held: &Rows,
) -> Result<Document, Vec<String>> {
    let mut merged = current.clone();
    let mut strays = Vec::new();
    for row in snapshot.differences(upload) {
        let Some(address) = address_of(row) else { continue };
        let (before, after) = (snapshot.rows.get(row), upload.rows.get(row));
        match held.get(row) {
            Some(Access::Write) => {}
            _ if !address.is_managed() => merged.take(row, upload),
            Some(Access::Read) if before.is_some() && after.is_some() => {}
            _ if objects(before) == objects(after) => {}
            _ => strays.push(row.clone()),
        }
    }
    if !strays.is_empty() {
        return Err(strays);
    }
    held.iter().filter(|(_, access)| **access == Access::Write).for_each(|(row, _)| merged.take(row, upload));
    merged.adopt_header(upload);
    merged.serial = current.serial.saturating_add(1);
    Ok(merged)
}

/// What an upload that was kept would do to the state as it is now.
pub struct Recovery {
    /// The rows that only the upload changed.
    pub changes: Vec<String>,
    /// The rows that it changed, and that others changed in another way.
    pub conflicts: Vec<String>,
}

impl Recovery {
    /// `moved` are the rows that others have changed since the upload's `snapshot`.
    pub fn of(
        snapshot: &Document,
        upload: &Document,
        current: &Document,
        moved: &BTreeSet<String>,
    ) -> Recovery {
        let differs = |row: &String, other: &Document| match address_of(row) {
            Some(_) => objects(upload.rows.get(row)) != objects(other.rows.get(row)),
            None => output_of(row).is_some() && upload.rows.get(row) != other.rows.get(row),
        };
        let rows = snapshot.differences(upload).into_iter();
        let news = rows.filter(|row| differs(row, snapshot) && differs(row, current)).cloned();
        let (conflicts, changes) = news.partition(|row| moved.contains(row));
        Recovery { changes, conflicts }
    }

    pub fn merged(&self, upload: &Document, current: &Document, upload_wins: bool) -> Document {
        let mut merged = current.clone();
        let won = if upload_wins { &self.conflicts[..] } else { &[] };
        for row in self.changes.iter().chain(won) {
            merged.take(row, upload);
        }
        merged.adopt_header(upload);
        merged.serial = current.serial.saturating_add(1);
        merged
    }
}

/// Whether the log should name the row. The rest is bookkeeping.
pub fn is_notable(row: &str) -> bool {
    row != HEADER && row != ORDER
}

impl Document {
    fn take(&mut self, row: &String, source: &Document) {
        match source.rows.get(row) {
            Some(body) => self.rows.insert(row.clone(), body.clone()),
            None => self.rows.remove(row),
        };
    }

    /// Of two first runs on an empty state, each with a lineage of its own making, the earlier one's stays.
    fn adopt_header(&mut self, upload: &Document) {
        if self.lineage.is_empty() {
            self.lineage.clone_from(&upload.lineage);
        }
        let Some(theirs) = upload.rows.get(HEADER) else { return };
        let merged = self.rows.get(HEADER).and_then(|own| with_known_checks(theirs, own));
        self.rows.insert(HEADER.to_owned(), merged.unwrap_or_else(|| theirs.clone()));
    }
}

/// A targeted apply resets the results of the checks that it did not run. Those keep their last result.
fn with_known_checks(header: &str, earlier: &str) -> Option<String> {
    let results = |header: &str| -> Option<Vec<Value>> {
        serde_json::from_str(serde_json::from_str::<Fields<'_>>(header).ok()?.get("check_results")?).ok()
    };
    let (mut checks, known) = (results(header)?, results(earlier)?);
    let known: BTreeMap<String, Value> =
        known.into_iter().rev().map(|last| (last["config_addr"].to_string(), last)).collect();
    for check in checks.iter_mut().filter(|check| check["status"] == "unknown") {
        if let Some(last) = known.get(&check["config_addr"].to_string()) {
            check.clone_from(last);
        }
    }
    let fields: Fields<'_> = serde_json::from_str(header).ok()?;
    Some(fields.with(&[("check_results", &Value::Array(checks).to_string())]))
}

/// What a row says of real objects. An engine rewrites the rest in its own way, with no change to them.
fn objects(body: Option<&String>) -> Vec<[Value; 3]> {
    let Some(body) = body else { return Vec::new() };
    // Too deep, or with too large a number: then only the same text is the same.
    let Ok(row) = serde_json::from_str::<Value>(body) else {
        return vec![[body.as_str().into(), Value::Null, Value::Null]];
    };
    let object = |object: &Value| ["attributes", "deposed", "status"].map(|name| object[name].clone());
    row["instances"].as_array().into_iter().flatten().map(object).collect()
}
