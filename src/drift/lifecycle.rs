//! What the sources say about a resource block and no plan JSON does.

use std::collections::{BTreeMap, BTreeSet};

use super::path::AttributePath;
use crate::graph::address::Address;

/// Keyed by [`Address::block`].
pub type Declarations = BTreeMap<Address, Declaration>;

/// One managed `resource` block, with its override files merged in.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Declaration {
    /// `all` is the empty path, which covers every other.
    pub ignore_changes: Vec<AttributePath>,
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
    pub replace_triggered_by: Vec<Trigger>,
    /// The top-level arguments and blocks that it sets, dynamic blocks included.
    pub arguments: BTreeSet<String>,
}

/// One reference in `replace_triggered_by`.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Trigger {
    /// The block referred to, with its module's path and without instance keys.
    pub resource: Address,
    /// Empty when any change to the resource triggers the replacement.
    pub attribute: AttributePath,
}
