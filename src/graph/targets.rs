//! The fewest `-target` options that cover a set of resources. The engine's time grows with their number.

use std::collections::{BTreeMap, BTreeSet};

use super::address::{Address, ModulePath};
use super::state::State;

/// A list that is longer may not fit on a command line, and saves little over planning everything.
pub const MOST_BYTES: usize = 100_000;

/// Empty, which means the whole stack, when `members` is empty, is everything, or is too much to list.
pub fn targets(members: &BTreeSet<Address>, state: &State) -> Vec<String> {
    let mut is_whole: BTreeMap<String, bool> = BTreeMap::new();
    for (address, _) in state.managed() {
        for scope in scopes(address) {
            *is_whole.entry(scope).or_insert(true) &= members.contains(address);
        }
    }
    let widest = |member: &Address| {
        if state.instances.contains_key(member)
            && let Some(scope) = scopes(member).find(|scope| is_whole.get(scope) == Some(&true))
        {
            return scope;
        }
        member.to_string()
    };
    let targets: BTreeSet<String> = members.iter().map(widest).collect();
    let is_too_long = targets.iter().map(String::len).sum::<usize>() > MOST_BYTES;
    if is_too_long || targets.contains("") { Vec::new() } else { targets.into_iter().collect() }
}

/// What holds an instance, widest first: the stack, each module instance, and its resource.
fn scopes(address: &Address) -> impl Iterator<Item = String> {
    let modules =
        (0..=address.module.0.len()).map(|depth| ModulePath(address.module.0[..depth].to_vec()).to_string());
    modules.chain([address.resource().to_string()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::state::tests::state_of;

    const ALL: [&str; 6] =
        ["t.a[0]", "t.a[1]", "t.b[0]", "t.b[1]", "module.m[0].t.c", "module.m[0].module.n.t.d"];

    fn targets_of(members: &[&str]) -> Vec<String> {
        targets(&members.iter().map(|member| member.parse().unwrap()).collect(), &state_of(&ALL))
    }

    #[test]
    fn whole_resources_and_modules_are_one_target_each() {
        assert_eq!(targets_of(&ALL[1..]), ["module.m[0]", "t.a[1]", "t.b"]);
        assert_eq!(targets_of(&ALL[4..5]), ["module.m[0].t.c"]);
        assert_eq!(targets_of(&["t.moved_here"]), ["t.moved_here"]);
    }

    #[test]
    fn everything_needs_no_target() {
        assert!(targets_of(&ALL).is_empty());
    }
}
