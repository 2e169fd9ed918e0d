//! Objects that no watched state manages. They belong to an account, and not to a stack.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::attribution::{Attribution, ChangedBy};
use super::finding::Severity;
use crate::drift::estate::cloud::Cloud;

/// Every value in here is already masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unmanaged {
    /// The same for the same object on any machine.
    pub id: String,
    /// The type of the resource that would manage it.
    #[serde(rename = "type")]
    pub resource_type: String,
    pub name: String,
    pub cloud: Cloud,
    /// Null for a hidden object.
    pub severity: Option<Severity>,
    /// It is open to the world, or grants wide access.
    pub exposes: bool,
    /// Why it has that severity, or why it is hidden.
    pub reason: Option<String>,
    /// A default, a service's or a controller's own, a part of another object, or ignored by a rule.
    pub hidden: bool,
    /// It came after the first complete list of its type in that place.
    pub new: bool,
    pub import: Import,
    /// A stack whose provider reaches it.
    pub stack: String,
    /// The calls that may have made it, the latest first.
    #[serde(default)]
    pub changed_by: Vec<ChangedBy>,
    /// Left out where no audit log is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attribution: Option<Attribution>,
    pub first_seen: DateTime<Utc>,
}

/// What an `import` block needs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Import {
    /// The provider configuration, as the stack's state names it.
    pub provider: String,
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub identity: Map<String, Value>,
}

/// Where one list is made.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub provider: String,
    /// An AWS account, an Azure subscription or a Kubernetes cluster.
    pub account: String,
    /// Null for types that have no region.
    pub region: Option<String>,
}

/// What the list of one type in one place came to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    #[serde(flatten)]
    pub place: Place,
    #[serde(rename = "type")]
    pub resource_type: String,
    pub managed: u64,
    pub unmanaged: u64,
    pub hidden: u64,
    /// Why the type could not be listed, or not to its end.
    pub unchecked: Option<String>,
    pub listed_at: DateTime<Utc>,
}

/// How a search for unmanaged objects went.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnmanagedRun {
    pub started_at: DateTime<Utc>,
    pub finished_at: DateTime<Utc>,
    /// Why it failed, in whole or for some account. A run that has any is not clean.
    pub problems: Vec<String>,
    /// What it could not have seen, in sentences.
    pub unseen: Vec<String>,
}
