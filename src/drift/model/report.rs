//! The report of a scan. Its fields are fixed: add to them, and never rename one.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::addition::Addition;
use super::finding::Finding;
use super::path::AttributePath;
use crate::graph::address::Address;

const SCHEMA_VERSION: u32 = 1;

/// What one run of `driftd scan` found. Within a `schema_version`, fields are only ever added.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    #[schemars(extend("const" = SCHEMA_VERSION))]
    pub schema_version: u32,
    pub stacks: Vec<StackReport>,
}

/// What `driftd findings` lists: the open findings, the worst first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct OpenFindings {
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct StackReport {
    pub name: String,
    pub status: Status,
    /// The cause, when the status is `error`.
    pub error: Option<String>,
    /// An API asked for fewer requests, so the whole stack gets a rest.
    #[serde(skip)]
    pub was_throttled: bool,
    pub scanned_at: DateTime<Utc>,
    /// The engine and its version.
    pub engine: Option<String>,
    /// The commit that was scanned, for a stack that comes from git.
    pub commit: Option<String>,
    /// What limits this scan, such as a lock that cannot be seen, and what it found left over from a crash.
    pub notes: Vec<String>,
    /// The subgraphs that this scan set out to check.
    pub subgraphs: Vec<SubgraphReport>,
    /// The open findings, and those that this scan reverted; the worst first.
    pub findings: Vec<Finding>,
    /// How many differences were set aside as noise.
    pub noise_count: usize,
    /// Those differences, when they were asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub noise: Vec<NoiseItem>,
    /// Children of the scanned resources that no state manages, and that are no drift: they were there when
    /// driftd first looked, or have been accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmanaged: Vec<UnmanagedChild>,
    /// The lists of children that were denied, failed or were cut short. An addition there goes unseen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<UncheckedChildren>,
    /// How many resources a daemon saw without a plan, since their providers answered just as in the last one.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub read_directly: usize,
    /// How many calls the lists of children took.
    #[serde(skip)]
    pub list_calls: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnmanagedChild {
    /// Of its parent.
    pub address: Address,
    pub kind: String,
    #[serde(flatten)]
    pub addition: Addition,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UncheckedChildren {
    /// Of their parent.
    pub address: Address,
    pub kind: String,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubgraphReport {
    pub name: String,
    pub status: Status,
    pub resources: usize,
    /// Why it was deferred, or what failed.
    pub detail: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NoiseItem {
    pub address: Address,
    pub path: AttributePath,
    pub reason: String,
}

/// In rising order of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Clean,
    Deferred,
    Drifted,
    Error,
}

crate::display_as_serialized!(Status);

impl Status {
    /// Of a subgraph whose last scan ended so. Drift can be answered, or found by an answer's plan, between
    /// two scans, so what is open now counts.
    pub fn of_subgraph(scanned: Status, has_open_drift: bool) -> Status {
        match scanned {
            Status::Error | Status::Deferred => scanned,
            Status::Clean | Status::Drifted if has_open_drift => Status::Drifted,
            Status::Clean | Status::Drifted => Status::Clean,
        }
    }

    /// Of a stack whose parts were last scanned so. None if nothing is known of it.
    pub fn of_stack(parts: impl Iterator<Item = Status>, has_open_drift: bool) -> Option<Status> {
        let worst = parts.map(|part| Status::of_subgraph(part, false)).max();
        if has_open_drift { worst.max(Some(Status::Drifted)) } else { worst }
    }
}

/// A subgraph's trouble, told of its stack. The cause comes first, since lists and alerts cut the end.
pub fn in_subgraph(cause: &str, subgraph: &str) -> String {
    format!("{cause} (in the subgraph {subgraph})")
}

impl Report {
    pub fn new(stacks: Vec<StackReport>) -> Report {
        Report { schema_version: SCHEMA_VERSION, stacks }
    }

    /// 1 for an error, 2 for open drift, 3 for deferred: the first that applies.
    pub fn exit_code(&self) -> u8 {
        let stacks = || self.stacks.iter();
        if stacks().any(|stack| stack.status == Status::Error) {
            1
        } else if stacks().flat_map(|stack| &stack.findings).any(Finding::is_open_drift) {
            2
        } else if stacks().any(|stack| stack.status == Status::Deferred) {
            3
        } else {
            0
        }
    }
}

impl StackReport {
    /// A report of a scan that has seen nothing yet, and so is not clean.
    pub fn begun(name: &str, scanned_at: DateTime<Utc>) -> StackReport {
        StackReport {
            name: name.to_owned(),
            status: Status::Error,
            error: None,
            was_throttled: false,
            scanned_at,
            engine: None,
            commit: None,
            notes: Vec::new(),
            subgraphs: Vec::new(),
            findings: Vec::new(),
            noise_count: 0,
            noise: Vec::new(),
            unmanaged: Vec::new(),
            unchecked: Vec::new(),
            read_directly: 0,
            list_calls: 0,
        }
    }

    /// Derives the statuses from the findings, once those are final.
    pub fn derive_statuses(&mut self) {
        self.findings.sort_by_cached_key(Finding::rank);
        let drifted: std::collections::BTreeSet<&str> = self
            .findings
            .iter()
            .filter(|finding| finding.is_open_drift())
            .map(|finding| finding.subgraph.as_str())
            .collect();
        for subgraph in &mut self.subgraphs {
            subgraph.status = Status::of_subgraph(subgraph.status, drifted.contains(subgraph.name.as_str()));
        }
        if self.error.is_none()
            && let Some(failed) = self.subgraphs.iter().find(|subgraph| subgraph.status == Status::Error)
        {
            self.error = failed.detail.as_ref().map(|detail| in_subgraph(detail, &failed.name));
        }
        let parts = || self.subgraphs.iter().map(|subgraph| subgraph.status);
        self.status = if self.error.is_some() {
            Status::Error
        } else if !self.subgraphs.is_empty() && parts().all(|part| part == Status::Deferred) {
            // This scan saw nothing, whatever earlier ones left open.
            Status::Deferred
        } else {
            Status::of_stack(parts(), !drifted.is_empty()).unwrap_or(Status::Error)
        };
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
