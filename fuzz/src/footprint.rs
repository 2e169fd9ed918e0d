//! The two types that the HCL scanner fills in `drift::footprint`. That file would bring in most of `drift`.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph::address::Address;

pub struct Wiring {
    pub outputs: BTreeMap<String, BTreeSet<Input>>,
    pub resources: BTreeSet<Input>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    pub resource: Address,
    pub attribute: Option<String>,
}
