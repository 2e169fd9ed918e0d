//! What hangs on a managed object and shows in no plan: a user's keys, a zone's records.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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
