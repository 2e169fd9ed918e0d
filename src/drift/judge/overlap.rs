//! Two runs that look at one resource at the same time.
//!
//! Nothing tells which of two overlapping probes read the cloud last. So the run that comes second to
//! record leaves the first one's findings alone, and where the two disagree, it must probe again.

use std::collections::{BTreeMap, BTreeSet};

use super::Judgement;
use crate::drift::model::evidence::TrackedFinding;
use crate::graph::address::Address;

/// The resources that one run, or several, probed.
#[derive(Debug, PartialEq)]
pub enum Probed {
    Everything,
    Only(BTreeSet<Address>),
}

impl Probed {
    pub fn includes(&self, address: &Address) -> bool {
        match self {
            Probed::Everything => true,
            Probed::Only(addresses) => addresses.contains(address),
        }
    }
}

/// Takes back all that `judgement` says of the resources that another run has recorded meanwhile.
/// Gives those on whose drift the two disagree.
pub fn yield_to_recorded(
    judgement: &mut Judgement,
    recorded: &[TrackedFinding],
    is_overtaken: impl Fn(&Address) -> bool,
) -> BTreeSet<Address> {
    let kept: BTreeMap<&str, &TrackedFinding> = (recorded.iter())
        .filter(|tracked| is_overtaken(&tracked.grounds.state_address))
        .map(|tracked| (tracked.finding.id.as_str(), tracked))
        .collect();
    let known: BTreeSet<&str> = recorded.iter().map(|tracked| tracked.finding.id.as_str()).collect();
    // A finding that follows its object to another address goes by the one that it was recorded at.
    let is_taken_back = |own: &mut TrackedFinding| match own.finding.id.as_str() {
        id if known.contains(id) => kept.contains_key(id),
        _ => is_overtaken(&own.grounds.state_address),
    };
    let mut disputed = BTreeSet::new();
    for own in judgement.open.extract_if(.., is_taken_back) {
        let agrees = kept.get(own.finding.id.as_str()).is_some_and(|kept| kept.is_same_drift(&own));
        if own.finding.kind.is_drift() && !agrees {
            disputed.insert(own.grounds.state_address);
        }
    }
    judgement.closed.retain(|(finding, _)| {
        let Some(kept) = kept.get(finding.id.as_str()) else { return true };
        if finding.kind.is_drift() {
            disputed.insert(kept.grounds.state_address.clone());
        }
        false
    });
    judgement.baselines.retain(|address, _| !is_overtaken(address));
    judgement.known_children.retain(|address, _| !is_overtaken(address));
    if !kept.is_empty() {
        judgement.open.extend(kept.into_values().cloned());
        judgement.open.sort_by_cached_key(|tracked| tracked.finding.rank());
    }
    disputed
}
