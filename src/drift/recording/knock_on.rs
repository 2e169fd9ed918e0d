//! Which resources the engine might read otherwise, once something that they depend on has moved.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph::address::Address;
use crate::graph::state::State;

/// A resource is read by its own stored values, so a dependency matters only through a data source or a provider's
/// configuration. No provider is configured from its own resources. The state lists dependencies transitively.
pub(super) fn shaken_by<'a>(
    moved: &BTreeSet<Address>,
    among: impl Iterator<Item = &'a Address>,
    state: &State,
) -> BTreeSet<Address> {
    if moved.is_empty() {
        return BTreeSet::new();
    }
    let provider = |address: &Address| state.instances.get(address).map(|stored| &stored.provider);
    let mut providers: BTreeMap<Address, BTreeSet<_>> = BTreeMap::new();
    for address in moved {
        providers.entry(address.block()).or_default().insert(provider(address));
    }
    let is_shaken = |address: &&Address| {
        let Some(blocks) = state.dependencies.get(&address.resource()) else { return false };
        let (uses_data, own) = (blocks.iter().any(|block| !block.is_managed()), provider(address));
        let mut of_moved = blocks.iter().filter_map(|block| providers.get(block)).flatten();
        of_moved.any(|other| uses_data || *other != own)
    };
    among.filter(|address| address.is_managed()).filter(is_shaken).cloned().collect()
}
