//! What a plan saw, and what applying it would do.
//!
//! Plans hold secrets in the clear, so nothing that has a value implements `Debug`.

pub mod absence;
pub mod checks;
pub mod configuration;
pub mod folders;
mod json;
pub mod lifecycle;
mod packing;
pub mod schema;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::configuration::Configuration;
pub use self::json::PlanError;
pub use self::packing::PackedValues;
use super::model::path::AttributePath;
use super::model::values::KeyPaths;
use crate::graph::address::Address;

#[derive(Clone, Default)]
pub struct Plan {
    /// The engine stopped part-way, so the plan is partial.
    pub errored: bool,
    pub made_at: Option<DateTime<Utc>>,
    /// `resource_drift`: state against real.
    pub drift: BTreeMap<Address, ResourceChange>,
    /// `resource_changes`: what an apply would do.
    pub changes: BTreeMap<Address, ResourceChange>,
    /// Resources with a deposed object that an apply would act on.
    pub deposed: Vec<Address>,
    /// `prior_state`: real for what was refreshed, and the state's values for the rest.
    pub objects: BTreeMap<Address, Object>,
    pub outputs: BTreeMap<String, Diff>,
    pub variables: BTreeMap<String, Value>,
    pub configuration: Configuration,
    pub checks: checks::Checks,
    /// Parts that are not empty and that driftd does not know to be inert, such as `action_invocations`.
    pub unrecognised: Vec<String>,
    /// The values that [`Plan::parse_packed`] has taken out of the fields above. Empty in any other plan.
    pub packed: PackedValues,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ResourceChange {
    pub previous_address: Option<Address>,
    pub importing: bool,
    /// The engine's `action_reason`.
    pub reason: Option<String>,
    pub movement: Diff,
}

/// What happens to one value: a resource's object, or an output.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    pub action: PlannedAction,
    pub before: Value,
    /// Holds [`UNKNOWN`](super::model::finding::UNKNOWN) where only an apply would tell.
    pub after: Value,
    pub sensitive: KeyPaths,
    pub sensitivity_changes: bool,
    pub replace_paths: Vec<AttributePath>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum PlannedAction {
    #[default]
    NoOp,
    Create,
    Read,
    Update,
    Delete,
    Forget,
    Replace {
        create_first: bool,
    },
    /// A replacement that leaves the old object in the cloud.
    ForgetAndCreate,
    Other(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Object {
    pub provider: String,
    pub schema_version: u64,
    pub values: Value,
    pub sensitive: KeyPaths,
    /// As the engine prints them. Those of an object that the plan leaves alone are the ones that it would store.
    pub depends_on: Vec<String>,
}

impl Plan {
    /// Pending `moved` blocks: from the address in the state to the address in the code.
    pub fn moves(&self) -> impl Iterator<Item = (&Address, &Address)> {
        let entries = self.drift.iter().chain(&self.changes);
        entries.filter_map(|(address, change)| Some((change.previous_address.as_ref()?, address)))
    }
}

impl AsRef<Plan> for Plan {
    fn as_ref(&self) -> &Plan {
        self
    }
}

impl ResourceChange {
    pub fn does_nothing(&self) -> bool {
        self.movement.action == PlannedAction::NoOp && self.previous_address.is_none() && !self.importing
    }
}

impl PlannedAction {
    /// The verb, as in "a deploy would … it".
    pub fn verb(&self) -> &str {
        match self {
            PlannedAction::NoOp => "keep",
            PlannedAction::Create => "create",
            PlannedAction::Read => "read",
            PlannedAction::Update => "update",
            PlannedAction::Delete => "destroy",
            PlannedAction::Forget => "forget",
            PlannedAction::Replace { .. } | PlannedAction::ForgetAndCreate => "replace",
            PlannedAction::Other(words) => words,
        }
    }

    pub fn is_replace(&self) -> bool {
        matches!(self, PlannedAction::Replace { .. } | PlannedAction::ForgetAndCreate)
    }
}
