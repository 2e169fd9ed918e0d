//! What all the cases of one pass look things up in. It is indexed once, so that judging one resource
//! never goes through all the others.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::additions::{Claimant, claims};
use super::knock_on::Causes;
use super::referrers::Referrers;
use super::timers::Timers;
use super::{JudgeInput, Memory, upgrade};
use crate::drift::additions::Claims;
use crate::drift::estate::cloud::Location;
use crate::drift::estate::selectors::{Selector, Selectors, selectors_in, selectors_in_drift};
use crate::drift::model::path::AttributePath;
use crate::drift::plan::PlannedAction;
use crate::drift::rules::Siblings;
use crate::graph::address::Address;

pub(super) struct StackContext<'a> {
    pub input: &'a JudgeInput<'a>,
    pub memory: &'a Memory,
    moved_everywhere: OnceCell<BTreeMap<String, BTreeSet<String>>>,
    /// As the state has them, as they really are, and in other stacks.
    pub managed: Vec<Managed<'a>>,
    /// The same, at the same positions.
    pub siblings: Siblings<'a>,
    /// What the `import` blocks of undeployed code would take in as it is, each with its type.
    pub imports: Vec<(&'a str, &'a Value)>,
    pub claims: Claims<Claimant>,
    /// Their positions by their IDs in the cloud.
    pub by_id: BTreeMap<&'a str, Vec<usize>>,
    /// The vacated baselines, as the siblings that they were.
    pub departed: Siblings<'a>,
    /// The vacated baselines by type, and by their ID as JSON. That may be sealed.
    pub vacated: BTreeMap<(&'a str, String), &'a Value>,
    /// For each block, the blocks that name it in `replace_triggered_by`, with the attributes that they name.
    pub triggers: BTreeMap<&'a Address, BTreeMap<&'a Address, Vec<&'a AttributePath>>>,
    pub timers: Timers<'a>,
    pub referrers: Referrers<'a>,
    pub causes: Causes,
}

/// A resource of this stack or of a neighbour.
pub(super) struct Managed<'a> {
    /// None for this stack.
    pub stack: Option<&'a str>,
    pub address: &'a Address,
    pub location: Option<&'a Location>,
    pub values: &'a Value,
}

/// The baselines at addresses that the state no longer has, each with its type.
pub(super) fn vacated<'a>(input: &JudgeInput<'_>, memory: &'a Memory) -> Vec<(&'a str, Value)> {
    (memory.baselines.iter())
        .filter(|(address, _)| !input.state.instances.contains_key(address))
        .filter_map(|(address, baseline)| Some((address.resource_type.as_str(), baseline.object()?)))
        .collect()
}

impl<'a> StackContext<'a> {
    pub fn new(
        input: &'a JudgeInput<'a>,
        memory: &'a Memory,
        vacated: &'a [(&'a str, Value)],
    ) -> StackContext<'a> {
        let rules = input.knowledge.rules;
        let managed = managed(input);
        let mut by_id: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (position, one) in managed.iter().enumerate() {
            let id = one.location.and_then(|location| location.cloud.id.as_deref());
            if let Some(id) = id {
                by_id.entry(id).or_default().push(position);
            }
        }
        let mut stack = StackContext {
            input,
            memory,
            moved_everywhere: OnceCell::new(),
            siblings: Siblings::new(
                rules,
                managed.iter().map(|one| (one.address.resource_type.as_str(), one.values)),
            ),
            imports: imports(input).collect(),
            claims: claims(input, &managed),
            managed,
            by_id,
            departed: Siblings::new(rules, vacated.iter().map(|(of_type, object)| (*of_type, object))),
            vacated: BTreeMap::new(),
            triggers: BTreeMap::new(),
            timers: Timers::of(input),
            referrers: Referrers::in_state(input.state),
            causes: Causes::default(),
        };
        for (of_type, object) in vacated {
            stack.vacated.entry((*of_type, object["id"].to_string())).or_insert(object);
        }
        for (block, declaration) in &input.code.declarations {
            for trigger in &declaration.replace_triggered_by {
                let triggered = stack.triggers.entry(&trigger.resource).or_default();
                triggered.entry(block).or_default().push(&trigger.attribute);
            }
        }
        stack
    }

    pub fn has_moved_everywhere(&self, resource_type: &str, attribute: &str) -> bool {
        let by_type = self.moved_everywhere.get_or_init(|| upgrade::moved_everywhere(self.input.probed));
        by_type.get(resource_type).is_some_and(|moved| moved.contains(attribute))
    }
}

/// Those of this stack, with `by_hand`, and those of its neighbours.
pub(super) fn selectors<'a>(input: &JudgeInput<'a>, by_hand: &[Selector]) -> Selectors<'a> {
    let JudgeInput { survey, neighbours, knowledge, .. } = *input;
    let own = survey.selectors.iter().chain(by_hand).map(|selector| (None, selector));
    let others = neighbours.iter().flat_map(|(stack, neighbour)| {
        let theirs = neighbour.selectors.iter().chain(&neighbour.selected_by_hand);
        theirs.map(move |selector| (Some(stack.as_str()), selector))
    });
    Selectors::new(knowledge.key, own.chain(others))
}

fn imports<'a>(input: &JudgeInput<'a>) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let changes = input.code.pending.iter().map(|(address, pending)| (address, &pending.change));
    changes
        .filter(|(_, change)| change.importing && change.movement.action == PlannedAction::NoOp)
        .map(|(address, change)| (address.resource_type.as_str(), &change.movement.after))
}

fn managed<'a>(input: &JudgeInput<'a>) -> Vec<Managed<'a>> {
    let JudgeInput { state, probed, survey, neighbours, .. } = *input;
    let mut all = Vec::new();
    for (address, instance) in state.managed() {
        let real = probed.seen.get(address).filter(|seen| seen.differs()).map(|seen| &seen.real);
        let location = survey.locations.get(address);
        for values in [&instance.attributes].into_iter().chain(real).filter(|side| !side.is_null()) {
            all.push(Managed { stack: None, address, location, values });
        }
    }
    for (stack, neighbour) in neighbours {
        all.extend(neighbour.resources.iter().map(|(address, (location, values))| Managed {
            stack: Some(stack),
            address,
            location: Some(location),
            values,
        }));
    }
    all
}

/// A policy that was edited by hand selects as it really is, not as the state has it.
pub(super) fn selected_by_hand(input: &JudgeInput<'_>, memory: &Memory) -> Vec<Selector> {
    let JudgeInput { probed, knowledge, .. } = input;
    let moved = probed.seen.iter().filter(|(_, seen)| seen.differs());
    let mut selectors = selectors_in(moved.map(|(address, seen)| (address, &seen.real)), knowledge);
    let unseen =
        memory.findings.iter().filter(|tracked| !probed.seen.contains_key(&tracked.grounds.state_address));
    selectors.extend(selectors_in_drift(unseen.map(|tracked| &tracked.finding), knowledge));
    selectors
}
