//! An apply stores the dependencies that the code has now. With pending code passed by, an object still uses the
//! old ones, and the next deploy needs them to order its steps.

use std::collections::{BTreeMap, BTreeSet};

use super::Objection;
use crate::graph::address::Address;
use crate::graph::state::State;

/// For each resource that is passed by, the blocks that an apply would store as its dependencies.
pub type Dependencies = BTreeMap<Address, BTreeSet<Address>>;

pub(super) fn forgotten(afterwards: &Dependencies, state: &State) -> Vec<Objection> {
    let blocks = std::cell::LazyCell::new(|| BTreeSet::from_iter(state.managed().map(|(at, _)| at.block())));
    let objection = |(address, kept): (&Address, &BTreeSet<Address>)| {
        let lost =
            state.dependencies.get(&address.resource())?.difference(kept).find(|it| blocks.contains(*it))?;
        let reason = format!(
            "the state would forget that {address} depends on {lost}, which its undeployed code no longer uses; \
             deploy that first"
        );
        Some(Objection { resource: Some(address.clone()), reason })
    };
    afterwards.iter().filter_map(objection).collect()
}
