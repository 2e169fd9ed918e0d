//! One resource's values, from every side, opened and made comparable.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::code_plan::Pending;
use super::sight::Seen;
use super::{Baseline, Memory, Observation, memory, upgrade};
use crate::drift::compare::{Comparer, Delta};
use crate::drift::configuration::Block;
use crate::drift::evidence::{Evidence, Tracked};
use crate::drift::finding::{Kind, UNKNOWN};
use crate::drift::lens::{Lens, marks_in_state};
use crate::drift::lifecycle::Declaration;
use crate::drift::path::AttributePath;
use crate::drift::plan::{Movement, PlannedAction};
use crate::drift::secrets::Unsealer;
use crate::drift::values::KeyPaths;
use crate::graph::address::Address;
use crate::graph::state::State;

/// What all the cases of one pass look things up in.
pub(super) struct Shared<'a> {
    pub observation: &'a Observation<'a>,
    pub memory: &'a Memory,
    pub moved_everywhere: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// By type, the baselines at addresses that the state no longer has.
    pub vacated: BTreeMap<&'a str, Vec<&'a Baseline>>,
    by_type: BTreeMap<&'a str, Vec<(&'a Address, &'a Value)>>,
}

/// All values are folded (see [`Lens::fold`]), and null where that side has no object.
pub(super) struct Case<'a> {
    pub shared: &'a Shared<'a>,
    pub address: &'a Address,
    pub stored_at: &'a Address,
    pub lens: &'a Lens<'a>,
    pub comparer: Comparer<'a>,
    /// Fields that only the provider's new version has.
    pub unrecorded: KeyPaths,
    pub block: Block<'a>,
    pub declaration: Option<&'a Declaration>,
    pub state: Value,
    pub real: Value,
    /// State against code.
    pub pending: Option<&'a Pending>,
    pub deploy: Option<Planned>,
    /// Real against code.
    pub correction: Option<Planned>,
    /// Set when the resource has moved since it was last judged.
    pub baseline: Option<Value>,
    pub new_baseline: Option<Baseline>,
    /// Whatever moved since the baseline, the state did not.
    pub state_is_unmoved: bool,
    /// It was replaced since its findings were made.
    pub is_new_object: bool,
    pub remembered: Vec<(Kind, Evidence)>,
}

/// What a plan would make of the resource.
pub(super) struct Planned {
    pub action: PlannedAction,
    pub after: Value,
    pub deltas: Vec<Delta>,
}

impl<'a> Shared<'a> {
    pub fn new(observation: &'a Observation<'a>, memory: &'a Memory) -> Shared<'a> {
        let moved_everywhere = upgrade::moved_everywhere(observation.sight);
        let mut vacated: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (address, baseline) in &memory.baselines {
            if !observation.state.instances.contains_key(address) {
                vacated.entry(&address.resource_type).or_default().push(baseline);
            }
        }
        Shared { observation, memory, moved_everywhere, vacated, by_type: managed_by_type(observation.state) }
    }

    /// Possible siblings of a parent type, as the state has them and as they really are.
    pub fn siblings(&self, parent_type: &str) -> Vec<(&'a str, &'a Value)> {
        let Observation { knowledge, sight, neighbours, .. } = self.observation;
        let mut siblings = Vec::new();
        for sibling_type in knowledge.rules.sibling_types(parent_type) {
            for (address, stored) in self.by_type.get(sibling_type).into_iter().flatten() {
                let real = sight.seen.get(address).filter(|seen| seen.differs()).map(|seen| &seen.real);
                siblings.extend([*stored].into_iter().chain(real).map(|values| (sibling_type, values)));
            }
            let elsewhere = neighbours.iter().filter(|(neighbour_type, _)| neighbour_type == sibling_type);
            siblings.extend(elsewhere.map(|(_, values)| (sibling_type, values)));
        }
        siblings
    }
}

pub(super) fn managed_by_type(state: &State) -> BTreeMap<&str, Vec<(&Address, &Value)>> {
    let mut by_type: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (address, instance) in state.managed() {
        by_type.entry(&address.resource_type).or_default().push((address, &instance.attributes));
    }
    by_type
}

impl Case<'_> {
    /// `seen` is absent for a resource that the state lacks. The case borrows from this call, hence `with`.
    pub fn open(
        shared: &Shared<'_>,
        stored_at: &Address,
        seen: Option<&Seen>,
        earlier: &[&Tracked],
        with: impl FnOnce(&Case<'_>),
    ) {
        let Observation { knowledge, code, sight, .. } = shared.observation;
        let address = seen.map_or(stored_at, |seen| &seen.address);
        let (state, real) = seen.map_or((&Value::Null, &Value::Null), |seen| (seen.state(), &seen.real));
        let instance = shared.observation.state.instances.get(stored_at);
        let pending = code.pending.get(address);
        let deploy = pending.map(|pending| &pending.change.movement);
        let correction =
            shared.observation.corrections.and_then(|plan| Some(&plan.changes.get(address)?.movement));

        let mut marked = instance.map(marks_in_state).unwrap_or_default();
        let planned = [deploy, correction].into_iter().flatten();
        planned
            .clone()
            .map(|movement| &movement.sensitive)
            .chain(seen.map(|seen| &seen.sensitive))
            .for_each(|more| marked.include(more));
        let sides: Vec<&Value> =
            [state, real].into_iter().chain(planned.map(|movement| &movement.after)).collect();
        let lens = knowledge.lens(address, &marked, &sides);
        let unsealer = std::cell::LazyCell::new(|| Unsealer::new(knowledge.key, sides.iter().copied()));

        let mut case = Case {
            shared,
            address,
            stored_at,
            lens: &lens,
            comparer: Comparer::new(&lens),
            unrecorded: instance
                .map(|stored| upgrade::unrecorded(&stored.attributes, state))
                .unwrap_or_default(),
            block: sight.configuration.block(address),
            declaration: code.declarations.get(&address.block()),
            state: lens.fold(state, None),
            real: lens.fold(real, None),
            pending,
            deploy: None,
            correction: None,
            baseline: None,
            new_baseline: None,
            state_is_unmoved: false,
            is_new_object: earlier.iter().filter_map(|tracked| tracked.grounds.object.as_ref()).any(
                |object| {
                    memory::object_identity(knowledge.key, address, state).is_some_and(|now| now != *object)
                },
            ),
            remembered: Vec::new(),
        };
        let attributes = state.as_object().into_iter().flatten().map(|(name, _)| name);
        let echoes: BTreeSet<String> = attributes.filter(|name| lens.rules.is_echo(name)).cloned().collect();
        let unset_echoes = echoes.iter().filter(|name| !case.mentions(name)).cloned().collect();
        case.comparer = Comparer::new(&lens).blind_to(case.unrecorded.clone()).unordered(unset_echoes);
        case.deploy = deploy.map(|movement| case.planned(movement, state, &unsealer.open(&movement.after)));
        case.correction =
            correction.map(|movement| case.planned(movement, &movement.before, &movement.after));
        for tracked in earlier {
            let opened = tracked.grounds.evidence.iter().map(|evidence| evidence.opened(&unsealer));
            case.remembered
                .extend(opened.map(|evidence| memory::as_remembered(tracked.finding.kind, evidence)));
        }
        if !real.is_null() {
            let real_echoes: Value = echoes.iter().map(|name| real[name].clone()).collect();
            let of_state = knowledge.key.digest(&state.to_string());
            let digest = of_state.clone() + &knowledge.key.digest(&real_echoes.to_string());
            let known = shared.memory.baselines.get(stored_at);
            if known.is_none_or(|baseline| baseline.digest != digest) {
                case.state_is_unmoved = known.is_some_and(|baseline| baseline.digest.starts_with(&of_state));
                let mut current = state.clone();
                echoes.iter().for_each(|name| current[name] = real[name].clone());
                let open = |sealed: &Value| unsealer.open(sealed);
                case.baseline =
                    memory::baseline_of(shared, stored_at, state, open).map(|found| lens.fold(&found, None));
                let attributes = lens.seal(&AttributePath::default(), &current).to_string();
                case.new_baseline = Some(Baseline { digest, attributes });
            }
        }
        with(&case);
    }

    /// Whether the resource's block names the attribute. It may still come out as null.
    pub fn mentions(&self, attribute: &str) -> bool {
        let is_declared =
            || self.declaration.is_some_and(|declaration| declaration.arguments.contains(attribute));
        self.block.mentions(attribute).unwrap_or_else(is_declared)
    }

    /// How `object` differs from the resource as it was last judged.
    pub fn since_baseline(&self, object: &Value) -> Vec<Delta> {
        self.baseline.iter().flat_map(|baseline| self.comparer.compare(baseline, object).deltas).collect()
    }

    /// Whether the plan of the code got as far as this resource.
    pub fn code_is_known(&self) -> bool {
        self.shared.observation.code.covers(self.address)
    }

    fn planned(&self, movement: &Movement, raw_before: &Value, raw_after: &Value) -> Planned {
        let (before, after) = (self.lens.fold(raw_before, None), self.lens.fold(raw_after, Some(raw_before)));
        let mut deltas = Vec::new();
        if !before.is_null() && !after.is_null() {
            deltas = self.comparer.compare(&before, &after).deltas;
            if deltas.is_empty() && movement.action == PlannedAction::Update {
                deltas = self.comparer.clone().strict().compare(&before, &after).deltas;
            }
        }
        // A replacement resets, and an update may recompute, what the code says nothing about.
        deltas.retain(|delta| {
            let is_side_effect = movement.action.is_replace() || delta.after == UNKNOWN;
            let forces_it = movement.replace_paths.iter().any(|path| path.overlaps(&delta.path));
            let is_read_only = self.lens.shape.any_field(&delta.path, |field| field.read_only);
            !is_side_effect || forces_it || (self.mentions(delta.path.attribute()) && !is_read_only)
        });
        Planned { action: movement.action.clone(), after, deltas }
    }
}

impl Planned {
    pub fn touches(&self, delta: &Delta) -> bool {
        self.deltas.iter().any(|own| own.overlaps(delta))
    }

    /// The object stays or is rebuilt, so the plan says what the code wants of each attribute.
    pub fn keeps_object(&self) -> bool {
        matches!(self.action, PlannedAction::NoOp | PlannedAction::Update | PlannedAction::Replace { .. })
    }
}
