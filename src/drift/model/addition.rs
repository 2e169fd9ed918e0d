//! What hangs on a managed object and shows in no plan: a user's keys, a zone's records.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

const FINGERPRINT_BYTES: usize = 12;

/// One child of a managed object.
#[derive(Debug, Clone, PartialEq)]
pub struct Child {
    /// Tells it from the parent's other children of its kind, for as long as it exists. It is no secret.
    pub key: String,
    /// The few attributes by which people and rules know it, as its resource type names them.
    pub values: Value,
    pub addition: Addition,
    /// Which cloud service or controller made it, if one did.
    pub made_by: Option<String>,
}

/// What one list gave of one object's children of one kind.
#[derive(Debug, Clone, PartialEq)]
pub struct Children {
    /// The path under which they show on the parent, such as `access_keys`. It is none of its attributes.
    pub kind: String,
    pub found: Vec<Child>,
    /// Why there may be more than were found.
    pub unchecked: Option<String>,
}

/// How code would come to manage a child.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Addition {
    /// The type of the resource that would manage it.
    #[serde(rename = "type")]
    pub resource_type: String,
    /// Its `id` in an `import` block.
    pub import_id: String,
}

/// One object's children of one kind, wherever a state keeps that object.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Family {
    pub parent: String,
    pub kind: String,
}

/// The fingerprints of the children that are no additions, for each family that has been listed to the end.
pub type KnownChildren = BTreeMap<Family, BTreeSet<String>>;

impl Family {
    pub fn of(parent: &Value, kind: &str) -> Family {
        Family { parent: parent_fingerprint(parent), kind: kind.to_owned() }
    }
}

/// An ARN has the account too, which a name lacks. A unique ID also outlasts a new name or path.
pub fn parent_fingerprint(parent: &Value) -> String {
    let name = ["unique_id", "arn", "id"]
        .iter()
        .filter_map(|name| parent[name].as_str())
        .find(|text| !text.is_empty());
    fingerprint(name.unwrap_or_default())
}

/// It is only shorter than its text, and hides nothing.
pub fn fingerprint(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..FINGERPRINT_BYTES])
}
