//! What the sources say about a resource block and no plan JSON does.

use std::collections::{BTreeMap, BTreeSet};

use super::schema::Schema;
use crate::drift::model::path::AttributePath;
use crate::graph::address::Address;

/// Keyed by [`Address::block`].
pub type Declarations = BTreeMap<Address, Declaration>;

/// One managed `resource` block, with its override files merged in.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Declaration {
    /// `all` is the empty path, which covers every other.
    pub ignore_changes: Vec<AttributePath>,
    /// The places in `ignore_changes` that are reached with a dot. The engines accept `tags.Owner`
    /// and disregard it, because a map's key takes brackets.
    pub dotted: BTreeSet<AttributePath>,
    pub prevent_destroy: bool,
    pub replace_triggered_by: Vec<Trigger>,
    /// The top-level arguments and blocks that it sets, dynamic blocks included.
    pub arguments: BTreeSet<String>,
}

impl Declaration {
    /// The entry of `ignore_changes` by which the engine ignores `path` in a resource of this schema.
    pub fn ignoring(&self, path: &AttributePath, schema: &Schema) -> Option<&AttributePath> {
        let is_dotted_key = |place: &&AttributePath| {
            let parents = place.0.split_last().map_or(&[][..], |(_, parents)| parents);
            matches!(parents.iter().fold(schema, Schema::child), Schema::Map(_))
        };
        let is_honoured = |entry: &AttributePath| {
            !self.dotted.iter().filter(is_dotted_key).any(|place| place.covers(entry))
        };
        self.ignore_changes.iter().find(|entry| entry.covers(path) && is_honoured(entry))
    }
}

/// One reference in `replace_triggered_by`.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Trigger {
    /// The block referred to, with its module's path and without instance keys.
    pub resource: Address,
    /// Empty when any change to the resource triggers the replacement.
    pub attribute: AttributePath,
}
