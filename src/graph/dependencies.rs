//! Which resource depends on which. Edges join whole resources, as they do in the engine.

use std::collections::{BTreeMap, BTreeSet};

use super::address::Address;
use super::state::State;

#[derive(Debug, Default)]
pub struct Graph {
    /// In address order; a node is a position in here.
    resources: Vec<Address>,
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

    /// The instances given, and every instance of all that they depend on: dependencies first,
    /// ties by address. This is the order in which locks are taken.
    pub fn with_dependencies<'a>(&self, members: impl IntoIterator<Item = &'a Address>) -> Vec<Address> {
        let members: BTreeSet<&Address> = members.into_iter().collect();
        let own: BTreeSet<usize> = members.iter().filter_map(|member| self.node(member)).collect();
        let mut upstream = BTreeSet::new();
        let mut frontier: Vec<usize> = own.iter().copied().collect();
        while let Some(node) = frontier.pop() {
            frontier.extend(self.edges[node].iter().filter(|&&dependency| upstream.insert(dependency)));
        }
        let instances_of = |node: usize| {
            let whole = upstream.contains(&node);
            let members = &members;
            self.instances[node].iter().filter(move |instance| whole || members.contains(instance))
        };
        self.in_topological_order(&own | &upstream).into_iter().flat_map(instances_of).cloned().collect()
    }

    fn in_topological_order(&self, nodes: BTreeSet<usize>) -> Vec<usize> {
        let mut waiting: BTreeMap<usize, usize> = nodes.iter().map(|&n| (n, self.edges[n].len())).collect();
        let mut dependents: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for &node in &nodes {
            self.edges[node]
                .iter()
                .for_each(|&dependency| dependents.entry(dependency).or_default().push(node));
        }
        let mut ready: BTreeSet<usize> = nodes.into_iter().filter(|&n| self.edges[n].is_empty()).collect();
        let mut order = Vec::new();
        // A state can record a cycle, left by a half-applied refactoring; its lowest address goes first.
        while let Some(node) = ready.pop_first().or_else(|| waiting.keys().next().copied()) {
            waiting.remove(&node);
            order.push(node);
            for dependent in dependents.remove(&node).unwrap_or_default() {
                if let Some(count) = waiting.get_mut(&dependent) {
                    *count -= 1;
                    if *count == 0 {
                        ready.insert(dependent);
                    }
                }
            }
        }
        order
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
                recorded[*dependency].iter().filter(|far| *far != dependency).for_each(|far| {
                    direct.remove(far);
                });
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

    fn lock_set(lines: &[&str], member: &str) -> Vec<String> {
        let graph = Graph::of(&state_of(lines));
        graph.with_dependencies([&member.parse().unwrap()]).iter().map(Address::to_string).collect()
    }

    #[test]
    fn dependencies_come_first_and_whole() {
        let lines = ["t.z[0]", "t.z[1]", "t.y", "t.m: t.z t.y", "t.a[0]: t.m t.z t.y", "t.a[1]", "t.other"];
        assert_eq!(lock_set(&lines, "t.a[0]"), ["t.y", "t.z[0]", "t.z[1]", "t.m", "t.a[0]"]);
        assert_eq!(Graph::of(&state_of(&lines)).edges().count(), 3);
    }

    #[test]
    fn a_dependency_stays_in_its_own_module_instance() {
        let lines =
            ["module.m[0].t.a", "module.m[1].t.a", "module.m[1].t.b: module.m.t.a", "t.c: module.m.t.a"];
        assert_eq!(lock_set(&lines, "module.m[1].t.b"), ["module.m[1].t.a", "module.m[1].t.b"]);
        assert_eq!(lock_set(&lines, "t.c"), ["module.m[0].t.a", "module.m[1].t.a", "t.c"]);
    }

    #[test]
    fn a_recorded_cycle_loses_no_resource() {
        assert_eq!(lock_set(&["t.a: t.b", "t.b: t.a", "t.c: t.a t.b"], "t.c"), ["t.a", "t.b", "t.c"]);
    }
}
