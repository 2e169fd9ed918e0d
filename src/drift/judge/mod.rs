//! From plans, rules and remembered findings to findings.
//!
//! Each attribute has three values: code, state and real. A finding closes only on evidence that it
//! no longer holds, never because a plan stopped listing it.

mod additions;
pub mod alias;
mod authors;
mod births;
mod cached_normal_plan;
mod case;
mod code_plan;
mod companions;
mod echoes;
mod evaluated;
mod knock_on;
mod memory;
mod needs;
pub mod overlap;
mod owners;
mod probe_result;
mod prospects;
mod readings;
mod real;
mod record;
mod referrers;
mod remembered;
mod set_aside;
mod shared;
mod stack_context;
#[cfg(test)]
pub(crate) mod tests;
mod timers;
mod undeployed;
mod upgrade;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde_json::Value;

pub use self::authors::Recent;
pub use self::births::Births;
pub use self::cached_normal_plan::{CachedNormalPlan, Premises};
use self::case::Case;
pub use self::code_plan::CodePlan;
pub use self::evaluated::{EvaluatedCode, evaluable_together};
pub use self::memory::object_identity;
pub use self::needs::{Needs, needs};
pub use self::probe_result::{Elsewhere, ProbeResult};
pub use self::readings::{Movements, Readings};
use self::record::Recorder;
use self::stack_context::StackContext;
pub use self::upgrade::ProviderVersions;
use super::estate::selectors::Selector;
use super::estate::survey::{Neighbours, Survey};
use super::model::addition::KnownChildren;
use super::model::closing::ClosedBecause;
use super::model::evidence::TrackedFinding;
use super::model::finding::Finding;
use super::model::report::{NoiseItem, UncheckedChildren, UnmanagedChild};
use super::plan::Plan;
use super::rules::{Rules, Siblings};
use super::view::Knowledge;
use crate::graph::address::Address;
use crate::graph::partition::{DeclaredSubgraph, Partition};
use crate::graph::state::{Instance, State};

/// What one pass saw.
pub struct JudgeInput<'a> {
    pub stack: &'a str,
    pub state: &'a State,
    pub partition: &'a Partition,
    pub declared: &'a [DeclaredSubgraph],
    /// The resources to judge, by their addresses in the state. `probed` must have seen each.
    pub scope: &'a BTreeSet<Address>,
    pub probed: &'a ProbeResult,
    pub code: &'a CodePlan,
    /// Real against code, for the resources that [`Needs::normal_plan`] named.
    pub normal_plan: Option<&'a Plan>,
    /// For the resources that [`Needs::evaluated`] named.
    pub evaluated: &'a EvaluatedCode,
    pub survey: &'a Survey,
    pub neighbours: &'a Neighbours,
    pub versions: &'a ProviderVersions,
    pub knowledge: &'a Knowledge<'a>,
    pub now: DateTime<Utc>,
}

/// What earlier passes left.
#[derive(Default)]
pub struct Memory {
    pub findings: Vec<TrackedFinding>,
    pub baselines: BTreeMap<Address, Baseline>,
    pub known_children: KnownChildren,
    pub recent: Recent,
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
    pub open: Vec<TrackedFinding>,
    pub closed: Vec<(Finding, ClosedBecause)>,
    pub noise: Vec<NoiseItem>,
    /// The baselines that changed; `None` for a resource that left the state.
    pub baselines: BTreeMap<Address, Option<Baseline>>,
    /// The families that changed, by their parent's address in the state.
    pub known_children: BTreeMap<Address, KnownChildren>,
    /// The additions that a person has accepted, which join the known children.
    pub accepted_children: KnownChildren,
    /// The fingerprints of parents that have left the state.
    pub departed_parents: BTreeSet<String>,
    pub unmanaged: Vec<UnmanagedChild>,
    pub unchecked: Vec<UncheckedChildren>,
    /// What resources that differ from the state select on. None if nothing was looked at.
    pub selected_by_hand: Option<Vec<Selector>>,
    /// As [`Needs::evaluated`]. If the input lacked any of them, the judgement is to be made again.
    pub to_evaluate: BTreeSet<Address>,
}

pub fn judge(input: &JudgeInput<'_>, memory: &Memory) -> Judgement {
    let mut remembered = memory::by_resource(input, memory);
    let mut recorder = Recorder::new(input, memory);
    let vacated = stack_context::vacated(input, memory);
    let stack = StackContext::new(input, memory, &vacated);
    for stored_at in input.scope {
        if let Some(seen) = input.probed.seen.get(stored_at) {
            let earlier = remembered.remove(stored_at).unwrap_or_default();
            Case::open(&stack, stored_at, Some(seen), &earlier, |case| recorder.add(case, &earlier));
        }
    }

    // What the state lacks has nothing to probe, so every pass can judge it.
    let is_unstored = |address: &&Address| !input.state.instances.contains_key(address);
    let coming = input.code.pending.iter().filter(|(_, pending)| pending.change.previous_address.is_none());
    let mentioned = coming.map(|(address, _)| address).chain(&input.code.deposed).chain(remembered.keys());
    for address in mentioned.filter(is_unstored).cloned().collect::<BTreeSet<_>>() {
        let earlier = remembered.remove(&address).unwrap_or_default();
        Case::open(&stack, &address, None, &earlier, |case| recorder.add(case, &earlier));
    }
    for (stored_at, unjudged) in remembered {
        recorder.leave_unjudged(&stored_at, &unjudged);
    }
    recorder.finish()
}

/// For each parent, the resources whose values it may echo. A probe of it must refresh them too.
pub fn siblings_by_parent(state: &State, rules: &Rules) -> BTreeMap<Address, Vec<Address>> {
    let all: Vec<_> = state.managed().collect();
    let objects = all.iter().map(|(address, one)| (address.resource_type.as_str(), &one.attributes));
    let siblings = Siblings::new(rules, objects);
    let family = |(address, parent): &(&Address, &Instance)| {
        let positions = siblings.of_parent(&address.resource_type, &parent.attributes);
        let own: Vec<Address> = positions.into_iter().map(|position| all[position].0.clone()).collect();
        (!own.is_empty()).then(|| ((*address).clone(), own))
    };
    all.iter().filter_map(family).collect()
}
