//! The code as evaluated, and what it says of a difference.
//!
//! A plan that replaces a resource shows each argument as the code gives it, through variables and under
//! `ignore_changes` too. What the code leaves to the provider is unknown there. That plan is never applied.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::case::Case;
use crate::drift::compare::{Delta, with_whole};
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::leaves;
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
        let exchanged = (delta.element && delta.subject().is_object()).then(|| {
            self.shared.exchanged_fields.get(&delta.site(), || {
                with_whole(&self.state, delta, |old| {
                    with_whole(&self.real, delta, |new| exchanged_fields(&delta.place(), [old, new]))
                })
            })
        });
        exchanged
            .filter(|fields| !fields.is_empty())
            .map_or_else(|| vec![delta.place()], |fields| fields.to_vec())
    }

    /// Whether the code gives `part` of a difference a value, as a provider's default also does. None if
    /// the code was not evaluated.
    pub fn code_sets(&self, delta: &Delta, part: &AttributePath) -> Option<bool> {
        let evaluated = self.evaluated.as_ref()?;
        let set = self.shared.set_by_code.get(&delta.site(), || {
            with_whole(evaluated, delta, |whole| {
                let known = leaves(&delta.place(), whole).into_iter().filter(|(_, leaf)| **leaf != UNKNOWN);
                known.map(|(path, _)| path).collect()
            })
        });
        Some(set.reaches(part))
    }

    /// The code's value where no plan would change it: null if it has none.
    pub fn code_value(&self, delta: &Delta) -> Value {
        let Some(evaluated) = &self.evaluated else {
            let literal = self.block.literal(&delta.place()).filter(|_| !delta.element);
            return literal.cloned().unwrap_or_default();
        };
        if !delta.element {
            return with_whole(
                evaluated,
                delta,
                |whole| if *whole == UNKNOWN { Value::Null } else { whole.clone() },
            );
        }
        let subject = delta.subject();
        let is_listed = self.comparer.shows(evaluated, delta) != delta.after.is_null()
            || (self
                .shared
                .unfinished
                .get(&delta.site(), || with_whole(evaluated, delta, Unfinished::in_list)))
            .may_become(subject);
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
                [evaluated, &self.state, &self.real].map(|side| with_whole(side, delta, length));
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
}

/// The code's elements in which the provider has yet to fill something in: by their known paths, what stands there.
pub(super) struct Unfinished(BTreeMap<Vec<AttributePath>, HashSet<Vec<Value>>>);

impl Unfinished {
    fn in_list(list: &Value) -> Unfinished {
        let mut by_paths: BTreeMap<_, HashSet<_>> = BTreeMap::new();
        for element in list.as_array().into_iter().flatten() {
            let stated = stated_leaves(&AttributePath::default(), element).into_iter();
            let (unknown, known): (Vec<_>, Vec<_>) = stated.partition(|(_, leaf)| **leaf == UNKNOWN);
            if !unknown.is_empty() {
                let (paths, values): (Vec<_>, Vec<_>) =
                    known.into_iter().map(|(path, leaf)| (path, leaf.clone())).unzip();
                by_paths.entry(paths).or_default().insert(values);
            }
        }
        Unfinished(by_paths)
    }

    fn may_become(&self, real: &Value) -> bool {
        self.0.iter().any(|(paths, elements)| {
            let values: Option<Vec<Value>> = paths.iter().map(|path| path.find(real).cloned()).collect();
            values.is_some_and(|values| elements.contains(&values))
        })
    }
}

/// Of two collections at `place`. There are none unless both have as many elements.
fn exchanged_fields(place: &AttributePath, sides: [&Value; 2]) -> Vec<AttributePath> {
    let mut fields: BTreeMap<AttributePath, [Vec<String>; 2]> = BTreeMap::new();
    for (side, elements) in sides.into_iter().enumerate().filter(|_| length(sides[0]) == length(sides[1])) {
        for (path, leaf) in stated_leaves(place, elements) {
            fields.entry(at_first_element(&path)).or_default()[side].push(leaf.to_string());
        }
    }
    fields.values_mut().flatten().for_each(|values| values.sort());
    fields.into_iter().filter(|(_, [old, new])| old != new).map(|(path, _)| path).collect()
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
