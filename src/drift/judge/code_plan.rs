//! State against code: the outcome of a `-refresh=false` plan, sealed so that it can be kept.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::readings::{Movements, Readings};
use crate::drift::compare::{Comparer, Delta};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::leaves;
use crate::drift::plan::folders::PlanElsewhere;
use crate::drift::plan::lifecycle::Declarations;
use crate::drift::plan::{Diff, Plan, PlannedAction, ResourceChange};
use crate::drift::view::Knowledge;
use crate::graph::address::Address;
use crate::graph::state::State;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CodePlan {
    /// By the address in the code.
    pub(super) pending: BTreeMap<Address, PendingChange>,
    pub(super) deposed: BTreeSet<Address>,
    pub(super) declarations: Declarations,
    /// The engine got to the end, so a resource with nothing pending is as its code says.
    complete: bool,
    /// Where it did not: the resources that it got to.
    reached: BTreeSet<Address>,
    /// The data sources that resources depend on, as this plan read them.
    #[serde(default)]
    readings: Readings,
    /// The resources that a deploy would destroy, were it not for their `prevent_destroy`.
    #[serde(default)]
    pub(super) stops: BTreeSet<Address>,
    /// The data sources that the engine would read only during the apply.
    #[serde(default)]
    pub(super) deferred: BTreeSet<Address>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PendingChange {
    pub change: ResourceChange,
    /// The paths that moved because a data source did; the empty path for a whole resource.
    pub driven: Vec<AttributePath>,
    pub driven_by: BTreeSet<Address>,
    /// The places that differ from the state only by what the code works out from its folder.
    #[serde(default)]
    made_from_folder: Vec<AttributePath>,
}

/// A data source whose value is not the one in the state.
struct MovedInput<'a> {
    address: &'a Address,
    old: Vec<String>,
    new: Vec<String>,
}

impl CodePlan {
    /// `earlier` is the last result for the very same code, variables and state, if there is one:
    /// whatever is new since then can only have come from a data source.
    pub fn new(
        plan: &Plan,
        declarations: Declarations,
        state: &State,
        earlier: Option<&CodePlan>,
        knowledge: &Knowledge<'_>,
    ) -> CodePlan {
        let values = plan.objects.iter().map(|(address, object)| (address, &object.values));
        let readings = Readings::of(values, state, knowledge.key);
        let moved: Vec<MovedInput<'_>> =
            readings.sources().filter_map(|address| moved_input(address, plan, state)).collect();
        let acting =
            plan.changes.iter().filter(|(address, change)| address.is_managed() && !change.does_nothing());
        let pending = acting.map(|(address, change)| {
            let mut pending = PendingChange {
                change: change.clone(),
                driven: Vec::new(),
                driven_by: BTreeSet::new(),
                made_from_folder: Vec::new(),
            };
            for input in &moved {
                pending.trace_to(input, address, plan, state);
            }
            if let Some(earlier) = earlier.filter(|earlier| earlier.complete) {
                pending.trace_since(earlier.pending.get(address));
            }
            let movement = &mut pending.change.movement;
            // What `adopt` kept out of the code may be a secret that no rule knows.
            let ignored = declarations.get(&address.block()).filter(|_| change.importing);
            for path in ignored.iter().flat_map(|declaration| &declaration.ignore_changes) {
                for side in [&mut movement.before, &mut movement.after] {
                    side.get_mut(path.attribute()).map(Value::take);
                }
            }
            let view = knowledge.view(address, &movement.sensitive, &[&movement.before, &movement.after]);
            view.seal_diff(movement);
            pending.driven = pending.driven.iter().map(|path| view.seal_path(path)).collect();
            (address.clone(), pending)
        });
        let is_stop = |(address, change): &(&Address, &ResourceChange)| {
            matches!(change.movement.action, PlannedAction::Delete | PlannedAction::Replace { .. })
                && declarations.get(&address.block()).is_some_and(|declaration| declaration.prevent_destroy)
        };
        CodePlan {
            pending: pending.collect(),
            stops: plan.changes.iter().filter(is_stop).map(|(address, _)| address.clone()).collect(),
            deferred: (plan.changes.iter())
                .filter(|(_, change)| change.movement.action == PlannedAction::Read)
                .map(|(address, _)| address.clone())
                .collect(),
            deposed: plan.deposed.iter().cloned().collect(),
            declarations,
            complete: !plan.errored,
            reached: if plan.errored { plan.changes.keys().cloned().collect() } else { BTreeSet::new() },
            readings,
        }
    }

    /// For code that cannot be planned at all.
    pub fn unknown(declarations: Declarations) -> CodePlan {
        CodePlan { declarations, ..CodePlan::default() }
    }

    /// Whether a deploy would change an object that exists.
    pub fn changes_a_value(&self) -> bool {
        let mut actions = self.pending.values().map(|pending| &pending.change.movement.action);
        actions.any(|action| *action == PlannedAction::Update || action.is_replace())
    }

    /// `plan` is the one that this was made of, and `elsewhere` one of the same code in another folder.
    pub fn note_folder(&mut self, plan: &Plan, elsewhere: &PlanElsewhere, knowledge: &Knowledge<'_>) {
        for (address, pending) in &mut self.pending {
            let Some((here, there)) = plan.changes.get(address).zip(elsewhere.plan.changes.get(address))
            else {
                continue;
            };
            let Diff { before, after, sensitive, .. } = &here.movement;
            let view = knowledge.view(address, sensitive, &[before, after]);
            let [stored, here, there] =
                [before, after, &there.movement.after].map(|side| view.fold(side, Some(before)));
            let comparer = Comparer::new(&view);
            for delta in comparer.compare(&here, &there).deltas.iter().filter(|delta| !delta.element) {
                if elsewhere.explains(&comparer.value_at(&stored, delta), &delta.before, &delta.after) {
                    pending.made_from_folder.push(view.seal_path(&delta.place()));
                }
            }
        }
    }

    /// Whether the data sources that a probe has just read are still as this plan had them, or never rest.
    pub fn has_same_inputs(&self, probed: &Readings, movements: &Movements) -> bool {
        probed.agree_with(&self.readings, movements)
    }

    /// Whether the plan says what the code wants of this resource.
    pub fn covers(&self, address: &Address) -> bool {
        self.complete || self.reached.contains(address)
    }

    /// Whether the code lists any path of this drift in `ignore_changes`.
    pub fn ignores(&self, TrackedFinding { finding, grounds }: &TrackedFinding) -> bool {
        let declaration = self.declarations.get(&finding.address.block());
        let mut ignored = declaration.iter().flat_map(|declaration| &declaration.ignore_changes);
        ignored.any(|path| grounds.evidence.iter().any(|evidence| path.covers(&evidence.delta.path)))
    }

    pub fn resource_types(&self) -> impl Iterator<Item = &str> {
        self.pending.keys().map(|address| address.resource_type.as_str())
    }
}

impl PendingChange {
    pub fn is_made_from_folder(&self, planned: &Delta) -> bool {
        self.made_from_folder.contains(&planned.place())
    }

    fn trace_to(&mut self, input: &MovedInput<'_>, address: &Address, plan: &Plan, state: &State) {
        let block = plan.configuration.block(address);
        let is_neighbour = input.address.module == address.module;
        let Diff { before, after, .. } = &self.change.movement;
        let driven: Vec<AttributePath> = if before.is_null() || after.is_null() {
            let is_repeated_by = is_neighbour && block.repetition_refers_to(input.address);
            if is_repeated_by { vec![AttributePath::default()] } else { Vec::new() }
        } else if state
            .dependencies
            .get(&address.resource())
            .is_some_and(|all| all.contains(&input.address.block()))
        {
            let holds = |side: &Value, path: &AttributePath, texts: &[String]| {
                let found = path.find(side).map(text_of).unwrap_or_default();
                texts.iter().any(|text| found == *text || (text.len() > 1 && found.contains(text)))
            };
            let (carrying, others): (Vec<_>, Vec<_>) = changed_paths(&self.change.movement)
                .filter(|path| block.literal(path).is_none())
                .partition(|path| holds(before, path, &input.old) || holds(after, path, &input.new));
            // An attribute that names the source and shows none of its text has computed something from it.
            let is_derived = |path: &&AttributePath| {
                let shows_text = carrying.iter().any(|carrier| carrier.attribute() == path.attribute());
                is_neighbour && !shows_text && block.attribute_refers_to(path.attribute(), input.address)
            };
            others.iter().filter(is_derived).chain(&carrying).cloned().collect()
        } else {
            Vec::new()
        };
        if !driven.is_empty() {
            self.driven.extend(driven);
            self.driven_by.insert(input.address.clone());
        }
    }

    fn trace_since(&mut self, earlier: Option<&PendingChange>) {
        let Some(earlier) = earlier else {
            return self.driven.push(AttributePath::default());
        };
        let known: BTreeSet<AttributePath> = changed_paths(&earlier.change.movement).collect();
        self.driven.extend(changed_paths(&self.change.movement).filter(|path| !known.contains(path)));
        self.driven.extend(earlier.driven.iter().cloned());
    }
}

fn changed_paths(movement: &Diff) -> impl Iterator<Item = AttributePath> {
    let sides = [&movement.before, &movement.after];
    let paths =
        sides.into_iter().flat_map(|side| leaves(&AttributePath::default(), side)).map(|(path, _)| path);
    paths.filter(|path| path.find(&movement.before) != path.find(&movement.after))
}

fn moved_input<'a>(address: &'a Address, plan: &Plan, state: &State) -> Option<MovedInput<'a>> {
    let texts = |value: &Value| -> BTreeSet<String> {
        leaves(&AttributePath::default(), value).into_iter().map(|(_, leaf)| text_of(leaf)).collect()
    };
    let old = texts(&state.instances.get(address)?.attributes);
    let new = texts(&plan.objects.get(address)?.values);
    let only = |own: &BTreeSet<String>, other| own.difference(other).cloned().collect();
    (old != new).then(|| MovedInput { address, old: only(&old, &new), new: only(&new, &old) })
}

fn text_of(scalar: &Value) -> String {
    scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned)
}
