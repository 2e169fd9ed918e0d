//! Who made a drift, as a cloud's audit log tells it. It explains a finding, and is never a verdict.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::path::AttributePath;

/// One call that may have made the drift. The caller chooses its agent and often its session's name, so
/// both are hints and no proof.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedBy {
    /// The person behind any role. Where the log names none, the role, the service or the tool.
    pub who: String,
    pub how: Means,
    /// The call, as the cloud names it.
    pub action: String,
    pub at: DateTime<Utc>,
    /// The role or service account that `who` acted as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Means {
    Console,
    Cli,
    Sdk,
    /// A service of the cloud, or a controller of the cluster.
    Service,
    /// A run of Terraform or OpenTofu.
    Terraform,
    /// driftd's own revert.
    Driftd,
    Unknown,
}

/// How the search for whoever made a drift stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attribution {
    pub status: AttributionStatus,
    /// Why the log could not be read, or not to its end.
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AttributionStatus {
    Found,
    /// The log lags by minutes, and will be asked again.
    NotFoundYet,
    NotFound,
    NoPermission,
    /// The log is broken, too slow, or out of reach.
    Unavailable,
}

/// A call that changed an object, without any of its parameters. It is all that is stored of an audit event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Write {
    /// The same for a call that is delivered twice, or by two ways.
    pub id: String,
    pub by: ChangedBy,
    pub effect: Effect,
}

/// What a write did to its object, as far as the log tells.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Created,
    Deleted,
    /// It changed tags or labels, and nothing else.
    Tagged,
    /// It last wrote these fields, by the cloud's own names for them.
    Fields(Vec<AttributePath>),
    /// It gave the object children of this kind. `children` are their fingerprints, where the log tells.
    Added {
        kind: String,
        children: Vec<String>,
    },
    Changed,
}

impl ChangedBy {
    /// Whether a glob matches the person or the role, in any letter case.
    pub fn is_named_by(&self, glob: &str) -> bool {
        let pattern = WildMatch::new_case_insensitive(glob.trim());
        std::iter::once(&self.who).chain(&self.role).any(|name| pattern.matches(name))
    }
}

crate::display_as_serialized!(Means, AttributionStatus);
