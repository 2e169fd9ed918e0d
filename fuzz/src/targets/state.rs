//! A state file, from its bytes to its subgraphs.

use std::collections::BTreeSet;

use driftd::engine::files::text::decode;
use driftd::graph::dependencies::Graph;
use driftd::graph::partition::partition;
use driftd::graph::pattern::AddressPattern;
use driftd::graph::state::State;
use driftd::graph::targets::targets;

use super::names::assert_round_trip;

pub fn document(input: &[u8]) {
    let Some(state) = decode(input).ok().and_then(|text| State::parse(&text).ok()) else { return };
    // The database keeps each address as text.
    state.instances.keys().for_each(assert_round_trip);

    let graph = Graph::of(&state);
    let managed: BTreeSet<_> = state.managed().map(|(address, _)| address.clone()).collect();
    let locked: BTreeSet<_> = graph.with_dependencies(&managed).into_iter().collect();
    assert!(managed.is_subset(&locked));

    let parts = partition(&state, &graph, &[], &Default::default());
    let mut members: Vec<_> = parts.members.values().flatten().collect();
    members.sort();
    assert!(members.into_iter().eq(&managed), "each managed resource belongs to exactly one subgraph");
    parts.dependencies(&graph);
    for members in parts.members.values() {
        for target in targets(&members.iter().cloned().collect(), &state) {
            assert!(target.parse::<AddressPattern>().is_ok(), "{target}");
        }
    }
}
