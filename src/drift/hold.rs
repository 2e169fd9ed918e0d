//! A person's word that a resource is to be left as it is for a while.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::evidence::Tracked;
use crate::graph::pattern::AddressPattern;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Hold {
    pub stack: String,
    pub address: AddressPattern,
    pub reason: String,
    pub actor: String,
    pub expires_at: DateTime<Utc>,
}

impl Hold {
    /// A hold goes by either address of a resource that is about to move.
    pub fn covers(&self, tracked: &Tracked) -> bool {
        self.address.matches(&tracked.finding.address) || self.address.matches(&tracked.grounds.state_address)
    }
}

impl std::fmt::Display for Hold {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "held by {} until {}: {}",
            self.actor,
            self.expires_at.format("%Y-%m-%d %H:%M UTC"),
            self.reason
        )
    }
}
