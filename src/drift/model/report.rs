//! The report of a scan. Its fields are fixed: add to them, and never rename one.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
            scanned_at,
            engine: None,
            commit: None,
            notes: Vec::new(),
            subgraphs: Vec::new(),
            findings: Vec::new(),
            noise_count: 0,
            noise: Vec::new(),
        }
    }

    /// Derives the statuses from the findings, once those are final.
    pub fn settle(&mut self) {
        self.findings.sort_by_cached_key(Finding::rank);
        let drifted: std::collections::BTreeSet<&str> = self
            .findings
            .iter()
            .filter(|finding| finding.is_open_drift())
            .map(|finding| finding.subgraph.as_str())
            .collect();
        for subgraph in &mut self.subgraphs {
            if subgraph.status == Status::Clean && drifted.contains(subgraph.name.as_str()) {
                subgraph.status = Status::Drifted;
            }
        }
        let failed = self.subgraphs.iter().find(|subgraph| subgraph.status == Status::Error);
        self.error =
            self.error.take().or_else(|| Some(format!("{}: {}", failed?.name, failed?.detail.as_ref()?)));
        let all_are = |status| self.subgraphs.iter().all(|subgraph| subgraph.status == status);
        self.status = match self.subgraphs.iter().map(|subgraph| subgraph.status).max() {
            _ if self.error.is_some() => Status::Error,
            Some(_) if all_are(Status::Deferred) => Status::Deferred,
            _ if !drifted.is_empty() => Status::Drifted,
            worst => worst.unwrap_or(Status::Error),
        };
    }
}
