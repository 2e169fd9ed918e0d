//! Findings as people and programs see them. Every value in here is already masked.

use std::fmt;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::addition::Addition;
use super::answers::{Offer, PullRequestLink, Rejection};
use super::attribution::{Attribution, ChangedBy};
use super::path::AttributePath;
use crate::drift::estate::cloud::Cloud;
use crate::graph::address::Address;

/// What stands in for a secret.
pub const MASK: &str = "(sensitive)";
/// What stands in for a value that only an apply would settle.
pub const UNKNOWN: &str = "(known after apply)";

/// One resource instance and one kind of difference.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Stable from scan to scan, and across moves.
    pub id: String,
    pub stack: String,
    pub address: Address,
    /// Where the object is. Left out for a resource that the state lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cloud: Option<Cloud>,
    pub subgraph: String,
    pub kind: Kind,
    /// Null for the kinds that are not drift.
    pub severity: Option<Severity>,
    /// The rule that gave the severity, or that ignores the change.
    pub rule: Option<String>,
    /// The change opens, widens, unencrypts or stops recording.
    #[serde(default)]
    pub exposes: bool,
    /// The state has since stored the drifted value, so plans no longer list it as drift.
    pub absorbed: bool,
    pub changes: Vec<Change>,
    /// The calls that may have made the drift, the latest first. Each is a candidate.
    #[serde(default)]
    pub changed_by: Vec<ChangedBy>,
    /// Left out where no audit log is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attribution: Option<Attribution>,
    /// What the kind alone does not say.
    pub reason: Option<String>,
    /// What caused a provider change.
    #[serde(skip)]
    pub upgrade: Option<ProviderUpgrade>,
    /// Set when the next deploy would replace this resource or another because of it.
    pub next_deploy: Option<String>,
    pub action: Action,
    /// Left out unless a person has said that a deploy may undo these values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Rejection>,
    /// Left out unless a pull request would adopt it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequestLink>,
    /// The answers that can work for it now. Open drift has at least one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Offer>,
    /// The cloud's own commands that delete what was added, where driftd cannot. Each is quoted for a POSIX shell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cloud_commands: Vec<String>,
    pub first_seen: DateTime<Utc>,
    pub last_seen: DateTime<Utc>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The object is gone.
    Deleted,
    /// Real and code each moved the same attribute, to different values.
    Conflict,
    /// Real moved away from what was deployed.
    OutOfBand,
    /// Code is not deployed yet.
    CodeChange,
    /// A data source's value moved, so a deploy would change this.
    InputChange,
    /// Real and code agree; only the state lags.
    StateStale,
    /// A provider upgrade changed how the same object reads.
    ProviderChange,
    /// Covered by `ignore_changes` or a rule.
    Ignored,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Low,
    Medium,
    High,
}

/// One difference. A value is null where that side has none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub path: AttributePath,
    /// Where in the JSON document that the attribute holds, if it holds one.
    #[serde(default, skip_serializing_if = "AttributePath::is_empty")]
    pub inside: AttributePath,
    /// The values are one element of the set or list at the path, not all of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub element: bool,
    /// What was deployed. For absorbed drift, what the state held before it absorbed the change.
    pub state: Value,
    pub real: Value,
    pub code: Value,
    /// Set for a child that was added by hand. The path is then its kind, and no attribute of the resource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub addition: Option<Addition>,
}

/// What driftd last did about a finding.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    pub status: ActionStatus,
    pub reason: Option<String>,
    /// The revert was blocked only because others came first.
    #[serde(skip)]
    pub is_postponed: bool,
}

/// A version is None where driftd does not know it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProviderUpgrade {
    /// As `namespace/type`.
    pub provider: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionStatus {
    #[default]
    None,
    Reverted,
    Blocked,
    Failed,
}

impl Finding {
    /// Drift that nobody has put back.
    pub fn is_open_drift(&self) -> bool {
        self.kind.is_drift() && self.action.status != ActionStatus::Reverted
    }

    /// All its changes are children that were added by hand, which no revert removes.
    pub fn is_only_additions(&self) -> bool {
        !self.changes.is_empty() && self.changes.iter().all(|change| change.addition.is_some())
    }

    /// Sorts the worst first.
    pub fn rank(&self) -> impl Ord + use<> {
        (std::cmp::Reverse(self.severity), self.kind, self.stack.clone(), self.address.clone())
    }
}

impl fmt::Display for ProviderUpgrade {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let from = self.from.as_deref().unwrap_or("an earlier version");
        match &self.to {
            Some(to) => write!(out, "provider {} went from {from} to {to}", self.provider),
            None => write!(out, "provider {} is not the version that wrote the state", self.provider),
        }
    }
}

impl Kind {
    pub fn is_drift(self) -> bool {
        matches!(self, Kind::OutOfBand | Kind::Deleted | Kind::Conflict)
    }

    pub fn is_undeployed(self) -> bool {
        matches!(self, Kind::CodeChange | Kind::InputChange)
    }
}

impl Change {
    /// The path, and the place inside its document.
    pub fn place(&self) -> String {
        if self.inside.is_empty() {
            self.path.to_string()
        } else {
            format!("{} › {}", self.path, self.inside)
        }
    }

    /// The change that would put real back.
    pub fn undone(&self) -> Change {
        Change { state: self.real.clone(), real: self.state.clone(), ..self.clone() }
    }
}

crate::display_as_serialized!(Kind, Severity, ActionStatus);
