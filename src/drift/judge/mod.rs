//! From plans, rules and remembered findings to findings.
//!
//! Each attribute has three values: code, state and real. A finding closes only on evidence that it
//! no longer holds, never because a plan stopped listing it.

mod case;
mod code_plan;
mod companions;
mod echoes;
mod kept_corrections;
mod memory;
mod real;
mod record;
mod sight;
#[cfg(test)]
pub(crate) mod tests;
mod undeployed;
mod upgrade;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde_json::Value;

use self::case::Case;
pub use self::code_plan::CodePlan;
pub use self::kept_corrections::{KeptCorrections, Premises};
use self::record::Recorder;
pub use self::record::{BACK_AT_EXPECTED, EXISTS_AGAIN};
pub use self::sight::Sight;
pub use self::upgrade::ProviderVersions;
use super::evidence::Tracked;
use super::finding::Finding;
use super::lens::Knowledge;
use super::plan::Plan;
use super::report::NoiseItem;
use super::rules::Rules;
use crate::graph::address::Address;
use crate::graph::partition::{DeclaredSubgraph, Partition};
use crate::graph::state::State;

/// What one pass saw.
pub struct Observation<'a> {
    pub stack: &'a str,
    pub state: &'a State,
    pub partition: &'a Partition,
    pub declared: &'a [DeclaredSubgraph],
    /// The resources to judge, by their addresses in the state. `sight` must have seen each.
    pub scope: &'a BTreeSet<Address>,
    pub sight: &'a Sight,
    pub code: &'a CodePlan,
    /// Real against code, for the resources that [`Judgement::unexplained`] named.
    pub corrections: Option<&'a Plan>,
    /// Resources of other watched stacks that may explain an echo here.
    pub neighbours: &'a [(String, Value)],
    pub versions: &'a ProviderVersions,
    pub knowledge: &'a Knowledge<'a>,
    pub now: DateTime<Utc>,
}

/// What earlier passes left.
#[derive(Default)]
pub struct Memory {
    pub findings: Vec<Tracked>,
    pub baselines: BTreeMap<Address, Baseline>,
}

/// A resource as it was when last judged: the state's object, with its echoes as they really were.
#[derive(Clone, PartialEq)]
pub struct Baseline {
    /// Of the state's object, and then of its echoes as they really were.
    pub digest: String,
    /// JSON, sealed.
    pub attributes: String,
}

impl Baseline {
    pub fn object(&self) -> Option<Value> {
        serde_json::from_str(&self.attributes).ok()
    }
}

#[derive(Default)]
pub struct Judgement {
    /// Every open finding of the stack, those that this pass did not look at included.
    pub open: Vec<Tracked>,
    /// With the reason.
    pub closed: Vec<(Finding, String)>,
    pub noise: Vec<NoiseItem>,
    /// The baselines that changed; `None` for a resource that left the state.
    pub baselines: BTreeMap<Address, Option<Baseline>>,
    /// Resources whose verdict needs a normal plan: judge again with one.
    pub unexplained: BTreeSet<Address>,
    /// Types with an echo that nothing here explains: judge again with neighbours.
    pub echoing_types: BTreeSet<String>,
    /// One of those echoes is not an open finding yet.
    pub has_new_echo: bool,
}

pub fn judge(observation: &Observation<'_>, memory: &Memory) -> Judgement {
    let mut remembered = memory::by_resource(observation, memory);
    let mut recorder = Recorder::new(observation, memory);
    let shared = case::Shared::new(observation, memory);
    for stored_at in observation.scope {
        if let Some(seen) = observation.sight.seen.get(stored_at) {
            let earlier = remembered.remove(stored_at).unwrap_or_default();
            Case::open(&shared, stored_at, Some(seen), &earlier, |case| recorder.add(case, &earlier));
        }
    }

    // What the state lacks has nothing to probe, so every pass can judge it.
    let is_unstored = |address: &&Address| !observation.state.instances.contains_key(address);
    let coming =
        observation.code.pending.iter().filter(|(_, pending)| pending.change.previous_address.is_none());
    let mentioned =
        coming.map(|(address, _)| address).chain(&observation.code.deposed).chain(remembered.keys());
    for address in mentioned.filter(is_unstored).cloned().collect::<BTreeSet<_>>() {
        let earlier = remembered.remove(&address).unwrap_or_default();
        Case::open(&shared, &address, None, &earlier, |case| recorder.add(case, &earlier));
    }
    remembered.into_iter().for_each(|(stored_at, unjudged)| recorder.keep(&stored_at, &unjudged));
    recorder.finish()
}

/// Of one other stack's resources, those that could belong to a parent here. Names repeat from
/// account to account, so one whose parent is in its own stack explains nothing elsewhere.
pub fn parentless_siblings(resources: &[(Address, Value)], rules: &Rules) -> Vec<(String, Value)> {
    let parents: Vec<_> = resources
        .iter()
        .filter(|(address, _)| rules.sibling_types(&address.resource_type).next().is_some())
        .map(|(address, values)| (rules.for_resource(address), values))
        .collect();
    let has_parent = |(address, values): &&(Address, Value)| {
        parents.iter().any(|(rules, parent)| rules.is_sibling(parent, &address.resource_type, values))
    };
    resources
        .iter()
        .filter(|sibling| !has_parent(sibling))
        .map(|(address, values)| (address.resource_type.clone(), values.clone()))
        .collect()
}

/// The resources whose values a parent among `members` may echo. A probe must refresh them too.
pub fn siblings_of<'a>(
    members: &BTreeSet<Address>,
    state: &'a State,
    rules: &Rules,
) -> BTreeSet<&'a Address> {
    let by_type = case::managed_by_type(state);
    let mut siblings = BTreeSet::new();
    for (address, parent) in members.iter().filter_map(|member| state.instances.get_key_value(member)) {
        for sibling_type in rules.sibling_types(&address.resource_type) {
            let parent_rules = rules.for_resource(address);
            let candidates = by_type.get(sibling_type).into_iter().flatten();
            let linked = candidates
                .filter(|(_, values)| parent_rules.is_sibling(&parent.attributes, sibling_type, values));
            siblings.extend(linked.map(|(address, _)| *address));
        }
    }
    siblings
}
