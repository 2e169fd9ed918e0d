//! Splits a graph into subgraphs. Each managed instance belongs to exactly one.
//!
//! Declared subgraphs take what they match, the first declaration winning. The rest is split by module
//! instance, then by connectivity with the hubs cut out, and named after a resource at its top.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;

use super::address::Address;
use super::dependencies::Graph;
use super::pattern::AddressPattern;
use super::state::State;

/// A resource with this many direct dependents is shared ground, and does not join them.
const HUB_DEPENDENTS: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub struct DeclaredSubgraph {
    pub name: String,
    pub patterns: Vec<AddressPattern>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Partition {
    /// A declared subgraph is listed even when it matches nothing.
    pub members: BTreeMap<String, Vec<Address>>,
    pub subgraph_of: BTreeMap<Address, String>,
}

/// `previous` is the last partition's `subgraph_of`: a piece keeps the name that it had.
pub fn partition(
    state: &State,
    graph: &Graph,
    declared: &[DeclaredSubgraph],
    previous: &BTreeMap<Address, String>,
) -> Partition {
    let mut partition = Partition::default();
    partition.members.extend(declared.iter().map(|subgraph| (subgraph.name.clone(), Vec::new())));
    let mut automatic: BTreeMap<Address, Vec<&Address>> = BTreeMap::new();
    for (address, _) in state.managed() {
        match declared_for(address, declared) {
            Some(name) => partition.add(name, address),
            None => automatic.entry(address.resource()).or_default().push(address),
        }
    }
    for piece in pieces(&automatic.keys().collect::<Vec<_>>(), graph) {
        let members: Vec<&Address> =
            piece.iter().flat_map(|resource| &automatic[*resource]).copied().collect();
        let own: BTreeSet<&Address> = piece.iter().copied().collect();
        let may_keep = |name: &str| {
            let is_free = |named: Address| own.contains(&named) || !state.dependencies.contains_key(&named);
            !partition.members.contains_key(name) && name.parse().is_ok_and(is_free)
        };
        let earlier = members.iter().filter_map(|member| previous.get(*member).map(String::as_str));
        let name = most_common(earlier, may_keep).map_or_else(|| piece[0].to_string(), str::to_owned);
        for member in members {
            partition.add(&name, member);
        }
    }
    partition
}

/// The declared subgraph that an address belongs to, whether or not the state has it.
pub fn declared_for<'a>(address: &Address, declared: &'a [DeclaredSubgraph]) -> Option<&'a str> {
    let takes =
        |subgraph: &&DeclaredSubgraph| subgraph.patterns.iter().any(|pattern| pattern.matches(address));
    declared.iter().find(takes).map(|subgraph| subgraph.name.as_str())
}

impl Partition {
    /// For each subgraph, the others that it depends on directly.
    pub fn dependencies(&self, graph: &Graph) -> BTreeMap<String, BTreeSet<String>> {
        let mut by_resource: BTreeMap<Address, BTreeSet<&String>> = BTreeMap::new();
        for (address, name) in &self.subgraph_of {
            by_resource.entry(address.resource()).or_default().insert(name);
        }
        let mut needs: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let ends = graph.edges().filter_map(|(dependent, dependency)| {
            by_resource.get(dependent).zip(by_resource.get(dependency))
        });
        for (dependents, dependencies) in ends {
            for &name in dependents {
                let others = dependencies.iter().filter(|other| **other != name);
                needs.entry(name.clone()).or_default().extend(others.map(|other| (*other).clone()));
            }
        }
        needs
    }

    fn add(&mut self, name: &str, address: &Address) {
        self.members.entry(name.to_owned()).or_default().push(address.clone());
        self.subgraph_of.insert(address.clone(), name.to_owned());
    }
}

/// Connected groups of `resources` (which is sorted). Each starts with the resource that names it.
fn pieces<'a>(resources: &[&'a Address], graph: &Graph) -> Vec<Vec<&'a Address>> {
    let node = |address: &Address| resources.binary_search(&address).ok();
    let edges: Vec<(usize, usize)> = (graph.edges())
        .filter(|(dependent, dependency)| dependent.module == dependency.module)
        .filter_map(|(dependent, dependency)| node(dependent).zip(node(dependency)))
        .collect();
    // `aws_s3_bucket_policy` is a part of its `aws_s3_bucket`, not a user of it.
    let is_part = |part: usize, whole: usize| {
        let suffix = resources[part].resource_type.strip_prefix(&resources[whole].resource_type);
        suffix.is_some_and(|suffix| suffix.starts_with('_'))
    };
    let (mut users, mut dependencies) = (vec![0; resources.len()], vec![0; resources.len()]);
    for &(dependent, dependency) in &edges {
        users[dependency] += usize::from(!is_part(dependent, dependency));
        dependencies[dependent] += 1;
    }

    let mut joined = UnionFind::new(resources.len());
    let mut hangs_below = BTreeSet::new();
    for (dependent, dependency) in edges {
        let is_own_part = is_part(dependent, dependency) && dependencies[dependent] == 1;
        if users[dependency] < HUB_DEPENDENTS || is_own_part {
            joined.union(dependent, dependency);
            hangs_below.insert(dependent);
        }
    }
    let mut top_first: Vec<usize> = (0..resources.len()).collect();
    top_first.sort_by_key(|node| hangs_below.contains(node));
    let mut pieces: BTreeMap<usize, Vec<&Address>> = BTreeMap::new();
    for node in top_first {
        pieces.entry(joined.find(node)).or_default().push(resources[node]);
    }
    pieces.into_values().collect()
}

fn most_common<'a>(names: impl Iterator<Item = &'a str>, allowed: impl Fn(&str) -> bool) -> Option<&'a str> {
    let mut votes: BTreeMap<&str, usize> = BTreeMap::new();
    for name in names {
        *votes.entry(name).or_default() += 1;
    }
    let winner = votes.into_iter().rev().filter(|(name, _)| allowed(name)).max_by_key(|(_, count)| *count);
    winner.map(|(name, _)| name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::graph::state::tests::state_of;

    const NETWORK: [&str; 9] = [
        "vpc.main",
        "vpc_flow_log.main: vpc.main",
        "subnet.a: vpc.main",
        "subnet.b: vpc.main",
        "group.web: vpc.main",
        "server.web[0]: subnet.a group.web vpc.main",
        "server.web[1]",
        "module.m[0].queue.q: subnet.b vpc.main",
        "data.image.base",
    ];

    fn split(lines: &[&str], declared: &[DeclaredSubgraph], previous: &Partition) -> Partition {
        let state = state_of(lines);
        partition(&state, &Graph::of(&state), declared, &previous.subgraph_of)
    }

    fn sizes(partition: &Partition) -> Vec<(&str, usize)> {
        partition.members.iter().map(|(name, members)| (name.as_str(), members.len())).collect()
    }

    #[test]
    fn a_hub_does_not_glue_its_users_together() {
        let expected = [("group.web", 4), ("module.m[0].queue.q", 1), ("subnet.b", 1), ("vpc.main", 2)];
        assert_eq!(sizes(&split(&NETWORK, &[], &Partition::default())), expected);
    }

    #[test]
    fn a_piece_keeps_its_name_when_a_resource_is_added_above_it() {
        let before = split(&["role.app", "function.app: role.app"], &[], &Partition::default());
        let after = split(&["role.app", "function.app: role.app key.a", "key.a"], &[], &before);
        assert_eq!(sizes(&after), [("role.app", 3)]);
    }

    #[test]
    fn declared_subgraphs_take_their_matches_first() {
        let declare = |name: &str, pattern: &str| DeclaredSubgraph {
            name: name.into(),
            patterns: vec![pattern.parse().unwrap()],
        };
        let declared = [declare("one", "server.web[1]"), declare("rest", "*"), declare("void", "nothing.*")];
        assert_eq!(
            sizes(&split(&NETWORK, &declared, &Partition::default())),
            [("one", 1), ("rest", 7), ("void", 0)]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_resource_has_one_subgraph_and_a_repeat_changes_nothing(
            edges in proptest::collection::vec(proptest::collection::vec(0..12usize, 0..3), 1..12),
        ) {
            let line = |(node, targets): (usize, &Vec<usize>)| {
                targets.iter().fold(format!("t.r{node}:"), |line, target| format!("{line} t.r{target}"))
            };
            let lines: Vec<String> = edges.iter().enumerate().map(line).collect();
            let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
            let smaller = split(&lines[..lines.len() / 2], &[], &Partition::default());
            let first = split(&lines, &[], &smaller);
            prop_assert_eq!(first.members.values().map(Vec::len).sum::<usize>(), lines.len());
            prop_assert_eq!(first.members.len(), split(&lines, &[], &Partition::default()).members.len());
            prop_assert_eq!(&split(&lines, &[], &first), &first);
        }
    }
}
