//! The answers that leave a finding open until a deploy or a merge settles it.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A person's word that real is wrong, and that a deploy may undo it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rejection {
    pub by: String,
    pub at: DateTime<Utc>,
    pub reason: Option<String>,
}

/// The pull request that would adopt a finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequestLink {
    pub url: String,
    pub number: u64,
}
