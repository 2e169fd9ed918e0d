//! Listing the children of what a probe saw.

use std::collections::BTreeSet;

use crate::drift::additions::has_children;
use crate::drift::judge::ProbeResult;
use crate::graph::address::Address;
use crate::ops::children::list_children;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;

/// Gives the number of calls that it took.
pub async fn note_children(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    scope: &BTreeSet<Address>,
    probed: &mut ProbeResult,
) -> u64 {
    if !stack.context.config.additions.enabled {
        return 0;
    }
    let parents: Vec<_> = (scope.iter())
        .filter(|address| has_children(&address.resource_type, stack.knowledge.rules))
        .filter_map(|address| Some((address, &probed.seen.get(address)?.real)))
        .filter(|(_, real)| !real.is_null())
        .collect();
    if parents.is_empty() {
        return 0;
    }
    let listed = list_children(stack, &snapshot.state, &parents).await;
    probed.children = listed.of;
    listed.calls.values().sum()
}
