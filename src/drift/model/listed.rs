//! Objects as a cloud's lists give them, whether or not a state has them.

use serde_json::{Map, Value};

/// It can hold secrets, so it is never stored or shown.
#[derive(Clone, Default, PartialEq)]
pub struct Listed {
    /// The type of the resource that would manage it.
    pub resource_type: String,
    /// What tells it from the others of its type, by the names of the resource's attributes.
    pub identity: Map<String, Value>,
    pub name: String,
    /// As a state would have them. A list may give only some, or null.
    pub attributes: Value,
}
