//! Which resource depends on which. Edges join whole resources, as they do in the engine.

use std::collections::{BTreeMap, BTreeSet};

use super::address::Address;
use super::state::State;

#[derive(Debug, Default)]
pub struct Graph {
    /// In address order; a node is a position in here.
    resources: Vec<Address>,
    /// Of each node, in address order.
    instances: Vec<Vec<Address>>,
    /// Only the direct dependencies: the state's transitive lists, reduced.
    edges: Vec<BTreeSet<usize>>,
}

impl Graph {
    pub fn of(state: &State) -> Graph {
        let resources: Vec<Address> = state.dependencies.keys().cloned().collect();
        let mut by_block: BTreeMap<Address, Vec<usize>> = BTreeMap::new();
        for (node, resource) in resources.iter().enumerate() {
            by_block.entry(resource.block()).or_default().push(node);
        }
        let resolve = |dependent: &Address, block: &Address| {
            let candidates = by_block.get(block).map_or(&[][..], Vec::as_slice);
            in_same_module_instance(dependent, block, candidates, &resources).iter().copied()
        };
        let recorded: Vec<BTreeSet<usize>> = (state.dependencies.iter())
            .map(|(resource, blocks)| blocks.iter().flat_map(|block| resolve(resource, block)).collect())
            .collect();

        let mut graph =
            Graph { instances: vec![vec![]; resources.len()], edges: reduce(&recorded), resources };
        for address in state.instances.keys() {
            if let Some(node) = graph.node(address) {
                graph.instances[node].push(address.clone());
            }
        }
        graph
    }

    /// Each resource with one of its direct dependencies.
    pub fn edges(&self) -> impl Iterator<Item = (&Address, &Address)> {
        let of_node = move |node: usize| {
            self.edges[node]
                .iter()
                .map(move |&dependency| (&self.resources[node], &self.resources[dependency]))
        };
        (0..self.resources.len()).flat_map(of_node)
    }

    /// The instances given, and every instance of all that they depend on, in address order.
    pub fn with_dependencies<'a>(&self, members: impl IntoIterator<Item = &'a Address>) -> Vec<Address> {
        let mut found = BTreeSet::new();
        let mut frontier = Vec::new();
        for member in members {
            let Some(node) = self.node(member) else { continue };
            frontier.push(node);
            if self.instances[node].binary_search(member).is_ok() {
                found.insert(member.clone());
            }
        }
        let mut upstream = BTreeSet::new();
        while let Some(node) = frontier.pop() {
            for &dependency in &self.edges[node] {
                if upstream.insert(dependency) {
                    frontier.push(dependency);
                    found.extend(self.instances[dependency].iter().cloned());
                }
            }
        }
        found.into_iter().collect()
    }

    fn node(&self, address: &Address) -> Option<usize> {
        self.resources.binary_search(&address.resource()).ok()
    }
}

/// The state drops module keys from dependencies. Within the modules that both ends share, a
/// reference can only mean the dependent's own instance.
fn in_same_module_instance<'a>(
    dependent: &Address,
    block: &Address,
    candidates: &'a [usize],
    resources: &[Address],
) -> &'a [usize] {
    let steps = &dependent.module.0;
    let shared = steps.iter().zip(&block.module.0).take_while(|(own, other)| own.name == other.name).count();
    let prefix_of = |node: usize| &resources[node].module.0[..shared];
    let start = candidates.partition_point(|&node| prefix_of(node) < &steps[..shared]);
    let end = candidates.partition_point(|&node| prefix_of(node) <= &steps[..shared]);
    &candidates[start..end]
}

fn reduce(recorded: &[BTreeSet<usize>]) -> Vec<BTreeSet<usize>> {
    let direct = |(node, all): (usize, &BTreeSet<usize>)| {
        let mut direct = all.clone();
        direct.remove(&node);
        for dependency in all {
            // One that is already dropped is reached through another, and so are its own dependencies.
            if direct.contains(dependency) && !recorded[*dependency].contains(&node) {
                for far in recorded[*dependency].iter().filter(|far| *far != dependency) {
                    direct.remove(far);
                }
            }
        }
        direct
    };
    recorded.iter().enumerate().map(direct).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::state::tests::state_of;

    fn needed_by(lines: &[&str], member: &str) -> Vec<String> {
        let graph = Graph::of(&state_of(lines));
        graph.with_dependencies([&member.parse().unwrap()]).iter().map(Address::to_string).collect()
    }

    #[test]
    fn dependencies_come_whole_and_a_members_other_instances_do_not() {
        let lines = ["t.z[0]", "t.z[1]", "t.y", "t.m: t.z t.y", "t.a[0]: t.m t.z t.y", "t.a[1]", "t.other"];
        assert_eq!(needed_by(&lines, "t.a[0]"), ["t.a[0]", "t.m", "t.y", "t.z[0]", "t.z[1]"]);
        assert_eq!(Graph::of(&state_of(&lines)).edges().count(), 3);
    }

    #[test]
    fn a_dependency_stays_in_its_own_module_instance() {
        let lines =
            ["module.m[0].t.a", "module.m[1].t.a", "module.m[1].t.b: module.m.t.a", "t.c: module.m.t.a"];
        assert_eq!(needed_by(&lines, "module.m[1].t.b"), ["module.m[1].t.a", "module.m[1].t.b"]);
        assert_eq!(needed_by(&lines, "t.c"), ["t.c", "module.m[0].t.a", "module.m[1].t.a"]);
    }

    #[test]
    fn a_recorded_cycle_loses_no_resource() {
        assert_eq!(needed_by(&["t.a: t.b", "t.b: t.a", "t.c: t.a t.b"], "t.c"), ["t.a", "t.b", "t.c"]);
    }
}
