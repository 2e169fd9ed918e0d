//! The code as evaluated, and what it says of a difference.
//!
//! A plan that replaces a resource shows each argument as the code gives it, through variables and under
//! `ignore_changes` too. What the code leaves to the provider is unknown there. That plan is never applied.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::case::Case;
use crate::drift::compare::Delta;
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::{KeyPaths, leaves};
use crate::drift::plan::Plan;
use crate::drift::rules::rating::rate;
use crate::drift::view::Knowledge;
use crate::graph::address::Address;
use crate::graph::state::State;

/// Sealed objects, by their addresses in the code.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct EvaluatedCode(BTreeMap<Address, Value>);

impl EvaluatedCode {
    /// Takes in what a plan that replaces `replaced` says of them. One that it did not reach stays missing.
    pub fn add(&mut self, plan: &Plan, replaced: &BTreeSet<Address>, knowledge: &Knowledge<'_>) {
        for (address, change) in replaced.iter().filter_map(|address| plan.changes.get_key_value(address)) {
            let movement = &change.movement;
            let view = knowledge.view(address, &movement.sensitive, &[&movement.before, &movement.after]);
            self.0.insert(address.clone(), view.seal(&AttributePath::default(), &movement.after));
        }
    }

    /// Only these, so that no verdict depends on what an earlier scan happened to evaluate.
    pub fn take_from(&mut self, mut other: EvaluatedCode, wanted: &BTreeSet<Address>) {
        self.0.extend(wanted.iter().filter_map(|address| other.0.remove_entry(address)));
    }

    pub fn has(&self, address: &Address) -> bool {
        self.0.contains_key(address)
    }

    /// None too for a resource that the code no longer has.
    pub(super) fn of(&self, address: &Address) -> Option<&Value> {
        self.0.get(address).filter(|object| !object.is_null())
    }
}

/// Those of `wanted` that one plan can replace: a value that came from another replaced resource would be unknown.
pub fn evaluable_together(wanted: &BTreeSet<Address>, state: &State) -> BTreeSet<Address> {
    let blocks: BTreeSet<Address> = wanted.iter().map(Address::block).collect();
    let upstream_among_them = |address: &Address| {
        let own = address.block();
        let all = state.dependencies.get(&address.resource()).into_iter().flatten();
        all.filter(|block| **block != own && blocks.contains(block)).count()
    };
    let fewest = wanted.iter().map(upstream_among_them).min();
    wanted.iter().filter(|address| Some(upstream_among_them(address)) == fewest).cloned().collect()
}

impl Case<'_> {
    /// What moved: the fields in which a set's elements were exchanged for others, or else the place itself.
    pub fn moved_parts(&self, delta: &Delta) -> Vec<AttributePath> {
        let [old, new] = [&self.state, &self.real].map(|side| self.whole_at(side, delta));
        let mut fields: BTreeMap<AttributePath, [Vec<String>; 2]> = BTreeMap::new();
        if delta.element && delta.subject().is_object() && length(&old) == length(&new) {
            for (side, elements) in [&old, &new].into_iter().enumerate() {
                for (path, leaf) in stated_leaves(&delta.place(), elements) {
                    fields.entry(at_first_element(&path)).or_default()[side].push(leaf.to_string());
                }
            }
            fields.values_mut().flatten().for_each(|values| values.sort());
            fields.retain(|_, [old, new]| old != new);
        }
        if fields.is_empty() { vec![delta.place()] } else { fields.into_keys().collect() }
    }

    /// Whether the code gives `part` of a difference a value, as a provider's default also does. None if
    /// the code was not evaluated.
    pub fn code_sets(&self, delta: &Delta, part: &AttributePath) -> Option<bool> {
        let whole = self.whole_at(self.evaluated.as_ref()?, delta);
        let known = leaves(&delta.place(), &whole).into_iter().filter(|(_, leaf)| **leaf != UNKNOWN);
        Some(known.map(|(path, _)| path).collect::<KeyPaths>().reaches(part))
    }

    /// The code's value where no plan would change it: null if it has none.
    pub fn code_value(&self, delta: &Delta) -> Value {
        let Some(evaluated) = &self.evaluated else {
            let literal = self.block.literal(&delta.place()).filter(|_| !delta.element);
            return literal.cloned().unwrap_or_default();
        };
        let whole = self.whole_at(evaluated, delta);
        if !delta.element {
            return if whole == UNKNOWN { Value::Null } else { whole };
        }
        let subject = delta.subject();
        let is_listed = self.comparer.shows(evaluated, delta) != delta.after.is_null()
            || whole.as_array().into_iter().flatten().any(|element| is_completed_by(element, subject));
        if is_listed { subject.clone() } else { Value::Null }
    }

    /// For a difference that no plan would undo: whether that is because the provider takes real for what
    /// the code says, as `13.7` for `13`.
    pub fn takes_real_for_code(&self, delta: &Delta) -> bool {
        // A switch has no second spelling.
        if self.is_read_only(delta) || (delta.after.is_boolean() && rate(self.view, delta).exposes) {
            return false;
        }
        let Some(evaluated) = &self.evaluated else {
            let literal = self.block.literal(&delta.path);
            return !delta.after.is_null() && literal.is_some_and(|one| !one.is_array() && !one.is_object());
        };
        // An attribute that the provider builds from others is not compared with real, so its plan says nothing.
        let is_default = !delta.element && delta.place().0.len() == 1;
        let is_respelled = if delta.element {
            let [code, old, new] =
                [evaluated, &self.state, &self.real].map(|side| length(&self.whole_at(side, delta)));
            code == new && old == new
        } else {
            !delta.after.is_null()
        };
        let is_accounted_for = |part: &AttributePath| {
            self.code_sets(delta, part) == Some(true) || self.view.schema.is_read_only(part)
        };
        (self.mentions(delta.path.attribute()) || is_default)
            && is_respelled
            && self.moved_parts(delta).iter().all(is_accounted_for)
    }

    /// What `object` has at the delta's place: for an element, all of its collection.
    fn whole_at(&self, object: &Value, delta: &Delta) -> Value {
        self.comparer.value_at(object, &Delta { element: false, ..delta.clone() })
    }
}

fn length(collection: &Value) -> usize {
    collection.as_array().map_or(0, Vec::len)
}

/// Without the `false` and `0` that providers put in the place of null.
pub(super) fn stated_leaves<'a>(base: &AttributePath, value: &'a Value) -> Vec<(AttributePath, &'a Value)> {
    let mut all = leaves(base, value);
    all.retain(|(_, leaf)| **leaf != false && **leaf != 0);
    all
}

fn at_first_element(path: &AttributePath) -> AttributePath {
    let step = |step: &Step| if matches!(step, Step::Index(_)) { Step::Index(0) } else { step.clone() };
    AttributePath(path.0.iter().map(step).collect())
}

/// Whether `element` of the code becomes `real` once the provider has filled in what is unknown.
fn is_completed_by(element: &Value, real: &Value) -> bool {
    let stated = stated_leaves(&AttributePath::default(), element);
    stated.iter().any(|(_, leaf)| **leaf == UNKNOWN)
        && stated.iter().all(|(path, leaf)| **leaf == UNKNOWN || path.find(real) == Some(leaf))
}
