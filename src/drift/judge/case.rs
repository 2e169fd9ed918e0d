//! One resource's values, from every side, opened and made comparable.

use std::collections::BTreeSet;

use serde_json::Value;

use super::authors::Authors;
use super::code_plan::PendingChange;
use super::probe_result::ProbedResource;
use super::remembered::Remembered;
use super::shared::Shared;
use super::stack_context::StackContext;
use super::{Baseline, JudgeInput, memory, upgrade};
use crate::drift::compare::{Comparer, Delta, Indexed};
use crate::drift::model::addition::Children;
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::AttributePath;
use crate::drift::model::places::Places;
use crate::drift::model::values::{KeyPaths, json};
use crate::drift::plan::configuration::Block;
use crate::drift::plan::lifecycle::Declaration;
use crate::drift::plan::{Diff, PlannedAction};
use crate::drift::rules::{Ownership, ResourceRules};
use crate::drift::secrets::{DigestKey, Seals, Unsealer};
use crate::drift::view::{ResourceView, marks_in_state};
use crate::graph::address::Address;

/// All values are folded (see [`ResourceView::fold`]), and null where that side has no object.
pub(super) struct Case<'a> {
    pub stack: &'a StackContext<'a>,
    pub address: &'a Address,
    pub stored_at: &'a Address,
    pub view: &'a ResourceView<'a>,
    pub ownership: Ownership<'a>,
    pub comparer: Comparer<'a>,
    /// Fields that only the provider's new version has.
    pub unrecorded: KeyPaths,
    pub block: Block<'a>,
    pub declaration: Option<&'a Declaration>,
    pub state: Indexed,
    pub real: Indexed,
    /// State against code.
    pub pending: Option<&'a PendingChange>,
    pub deploy: Option<Planned>,
    /// Real against code.
    pub normal_plan: Option<Planned>,
    /// What the code asks for, with all else unknown. Only where it was needed.
    pub evaluated: Option<Indexed>,
    /// Set when the resource has moved since it was last judged.
    pub baseline: Option<Indexed>,
    /// Then, its digest and its object as they are now. That is not sealed yet.
    pub new_baseline: Option<(String, Value)>,
    /// Whatever moved since the baseline, the state did not.
    pub state_is_unmoved: bool,
    /// It was replaced since its findings were made.
    pub is_new_object: bool,
    /// Without the additions.
    pub remembered: Remembered,
    pub children: &'a [Children],
    pub remembered_additions: Remembered,
    pub authors: Authors,
    pub shared: Shared<'a>,
}

/// What a plan would make of the resource.
pub(super) struct Planned {
    pub action: PlannedAction,
    pub after: Indexed,
    pub deltas: Vec<Delta>,
    /// Those of the deltas.
    places: Places,
    pub replace_paths: Vec<AttributePath>,
}

impl Case<'_> {
    /// `seen` is absent for a resource that the state lacks. The case borrows from this call, hence `with`.
    pub fn open(
        stack: &StackContext<'_>,
        stored_at: &Address,
        seen: Option<&ProbedResource>,
        earlier: &[&TrackedFinding],
        with: impl FnOnce(&Case<'_>),
    ) {
        let JudgeInput { knowledge, code, probed, .. } = stack.input;
        let address = seen.map_or(stored_at, |seen| &seen.address);
        let stored = seen.map(ProbedResource::state);
        let (state, real) =
            (stored.as_deref().unwrap_or(&Value::Null), seen.map_or(&Value::Null, |seen| &seen.real));
        let instance = stack.input.state.instances.get(stored_at);
        let pending = code.pending.get(address);
        let deploy = pending.map(|pending| &pending.change.movement);
        let normal_plan = stack.input.normal_plan.and_then(|plan| plan.change(address));
        let normal_plan = normal_plan.as_ref().map(|change| &change.movement);

        let mut marked = instance.map(marks_in_state).unwrap_or_default();
        if let Some(seen) = seen {
            marked.include(&seen.sensitive);
        }
        let mut sides = vec![state, real];
        for movement in [deploy, normal_plan].into_iter().flatten() {
            marked.include(&movement.sensitive);
            // A plan most often puts back just what the state has.
            sides.extend(Some(&movement.after).filter(|after| *after != state));
        }
        let children = probed.children.get(stored_at).map_or(&[][..], Vec::as_slice);
        let kinds = earlier.iter().flat_map(|tracked| tracked.additions()).map(|(kind, _)| kind);
        let kinds = kinds.chain(children.iter().map(|children| children.kind.as_str()));
        let view = knowledge.view(address, &marked, &sides).with_children(kinds);
        let listed = children.iter().flat_map(|children| &children.found).map(|child| &child.values);
        let at_hand = || sides.iter().copied().chain(listed.clone());
        let evaluated = stack.input.evaluated.of(address);
        let unsealer = Unsealer::for_seals_in(seals_in(evaluated, deploy, earlier), knowledge.key, at_hand());

        let mut case = Case {
            stack,
            address,
            stored_at,
            view: &view,
            ownership: knowledge.rules.ownership(address),
            comparer: Comparer::new(&view),
            unrecorded: instance
                .map(|stored| upgrade::unrecorded(&stored.attributes, state))
                .unwrap_or_default(),
            block: probed.configuration.block(address),
            declaration: code.declarations.get(&address.block()),
            state: view.fold(state, None).into(),
            real: view.fold(real, None).into(),
            pending,
            deploy: None,
            normal_plan: None,
            evaluated: evaluated.map(|sealed| view.fold(&unsealer.open(sealed), Some(state)).into()),
            baseline: None,
            new_baseline: None,
            state_is_unmoved: false,
            is_new_object: memory::is_new_object(knowledge.key, address, state, earlier),
            remembered: Remembered::default(),
            children,
            remembered_additions: Remembered::default(),
            shared: Shared::default(),
            authors: Authors::of(&stack.memory.recent, stored_at, earlier),
        };
        let echoes = echoes_of(&view.rules, state);
        let unset_echoes = echoes.iter().filter(|name| !case.mentions(name)).cloned().collect();
        case.comparer = Comparer::new(&view).blind_to(case.unrecorded.clone()).unordered(unset_echoes);
        case.deploy = deploy.map(|sealed| {
            case.planned(&Diff {
                action: sealed.action.clone(),
                before: state.clone(),
                after: unsealer.open(&sealed.after),
                replace_paths: sealed.replace_paths.iter().map(|path| unsealer.open_path(path)).collect(),
                ..Diff::default()
            })
        });
        case.normal_plan = normal_plan.map(|movement| case.planned(movement));
        for tracked in earlier {
            for evidence in &tracked.grounds.evidence {
                let list = if evidence.added.is_some() {
                    &mut case.remembered_additions
                } else {
                    &mut case.remembered
                };
                list.add(&case.comparer, memory::recalled(tracked.finding.kind, evidence.opened(&unsealer)));
            }
        }
        if !real.is_null() {
            case.hold_against_baseline(state, real, &echoes, |sealed| {
                let mut seals = Seals::default();
                seals.add(sealed);
                Unsealer::for_seals_in(seals, knowledge.key, at_hand()).open(sealed)
            });
        }
        with(&case);
    }

    /// If the resource has moved since it was last judged, opens its old baseline and makes the new one.
    /// `state` and `real` are not folded.
    fn hold_against_baseline(
        &mut self,
        state: &Value,
        real: &Value,
        echoes: &BTreeSet<String>,
        open: impl Fn(&Value) -> Value,
    ) {
        let [of_state, of_echoes] = baseline_digests(self.view.key, state, real, echoes);
        let digest = format!("{of_state}{of_echoes}");
        let known = self.stack.memory.baselines.get(self.stored_at);
        if known.is_some_and(|baseline| baseline.digest == digest) {
            return;
        }
        self.state_is_unmoved = known.is_some_and(|baseline| baseline.digest.starts_with(&of_state));
        let old = memory::baseline_of(self.stack, self.stored_at, state, open);
        self.baseline = old.map(|object| self.view.fold(&object, None).into());
        let mut current = state.clone();
        for name in echoes {
            current[name] = real[name].clone();
        }
        self.new_baseline = Some((digest, current));
    }

    pub fn sealed_baseline(&self) -> Option<Baseline> {
        let (digest, object) = self.new_baseline.as_ref()?;
        let attributes = json(&self.view.seal(&AttributePath::default(), object));
        Some(Baseline { digest: digest.clone(), attributes })
    }

    /// Whether the resource's block names the attribute. Unless the code was evaluated, it may still come out as null.
    pub fn mentions(&self, attribute: &str) -> bool {
        let is_left_out =
            |value: &Value| value.is_null() || (*value == UNKNOWN && !self.awaits_a_deploy(attribute));
        self.names(attribute) && !self.evaluated.as_ref().is_some_and(|code| is_left_out(&code[attribute]))
    }

    /// Whether the attribute's value is unknown without a replacement too.
    fn awaits_a_deploy(&self, attribute: &str) -> bool {
        self.pending.is_some_and(|pending| pending.change.movement.after[attribute] == UNKNOWN)
    }

    /// Whether the attribute stands in the resource's block.
    pub fn names(&self, attribute: &str) -> bool {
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
        self.stack.input.code.covers(self.address)
    }

    fn planned(&self, movement: &Diff) -> Planned {
        let before = self.view.fold(&movement.before, None);
        let after = self.view.fold(&movement.after, Some(&movement.before));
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
            let is_read_only = self.view.schema.is_read_only(&delta.path);
            let is_predicted =
                is_read_only && self.ownership.owners_of(&delta.place(), &after).next().is_some();
            !(is_side_effect || is_predicted)
                || forces_it
                || (self.mentions(delta.path.attribute()) && !is_read_only)
        });
        Planned {
            action: movement.action.clone(),
            after: after.into(),
            places: deltas.iter().map(Delta::place).collect(),
            deltas,
            replace_paths: movement.replace_paths.clone(),
        }
    }
}

impl Planned {
    pub fn touches(&self, delta: &Delta) -> bool {
        self.places.overlap(&delta.place())
    }

    /// The object stays or is rebuilt, so the plan says what the code wants of each attribute.
    pub fn keeps_object(&self) -> bool {
        matches!(self.action, PlannedAction::NoOp | PlannedAction::Update) || self.action.is_replace()
    }
}

/// Of all that a case opens but its baseline.
fn seals_in(evaluated: Option<&Value>, deploy: Option<&Diff>, earlier: &[&TrackedFinding]) -> Seals {
    let mut seals = Seals::default();
    evaluated.into_iter().chain(deploy.map(|diff| &diff.after)).for_each(|object| seals.add(object));
    deploy.iter().flat_map(|diff| &diff.replace_paths).for_each(|path| seals.add_path(path));
    for Evidence { delta, other, .. } in earlier.iter().flat_map(|tracked| &tracked.grounds.evidence) {
        [&delta.before, &delta.after, other].into_iter().for_each(|value| seals.add(value));
        [&delta.path, &delta.inside].into_iter().for_each(|path| seals.add_path(path));
    }
    seals
}

/// The object's attributes in which siblings show.
pub(super) fn echoes_of(rules: &ResourceRules<'_>, object: &Value) -> BTreeSet<String> {
    let attributes = object.as_object().into_iter().flatten().map(|(name, _)| name);
    attributes.filter(|name| rules.is_echo(name)).cloned().collect()
}

/// The two halves of a [`Baseline`]'s digest.
pub(super) fn baseline_digests(
    key: &DigestKey,
    state: &Value,
    real: &Value,
    echoes: &BTreeSet<String>,
) -> [String; 2] {
    let real_echoes: Value = echoes.iter().map(|name| real[name].clone()).collect();
    [key.digest(&json(state)), key.digest(&json(&real_echoes))]
}
