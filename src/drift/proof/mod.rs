//! Whether an edit to the code adopts drift and does nothing else, going by a plan before it and a plan after.
//!
//! The plans are compared by what each would change. So undeployed code, a perpetual difference and other drift
//! are no obstacle as long as they are in both.

mod pending;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::pending::{adopted_document, is_disputed};
use super::compare::{Comparer, Delta};
use super::model::finding::UNKNOWN;
use super::model::path::AttributePath;
use super::model::values::{is_empty, leaves};
use super::plan::{Diff, Plan, PlannedAction, ResourceChange};
use super::view::{Knowledge, ResourceView};
use crate::graph::address::Address;

/// What the code is to agree with.
#[derive(Clone)]
pub struct Aim {
    pub address: Address,
    /// From the deployed values to the real ones. None for an object that is gone.
    pub deltas: Option<Vec<Delta>>,
}

/// A resource that plans differently, in a way that no aim asks for.
pub struct Departure {
    pub address: Address,
    /// What one plan would change and the other would not.
    deltas: Vec<Delta>,
    /// The edited code no longer has it.
    is_dropped: bool,
}

impl Aim {
    /// Whether real is still as the finding has it.
    pub fn is_current(&self, plan: &Plan, knowledge: &Knowledge<'_>) -> bool {
        match (&self.deltas, plan.objects.get(&self.address)) {
            (None, real) => real.is_none(),
            (Some(_), None) => false,
            (Some(deltas), Some(real)) => {
                let view = knowledge.view(&self.address, &real.sensitive, &[&real.values]);
                let real = view.fold(&real.values, None);
                deltas.iter().all(|delta| Comparer::new(&view).shows(&real, delta))
            }
        }
    }

    /// Whether a deploy of this plan would leave all of it as it is.
    pub fn is_met(&self, plan: &Plan, knowledge: &Knowledge<'_>) -> bool {
        match &self.deltas {
            None => plan.changes.get(&self.address).is_none_or(ResourceChange::does_nothing),
            Some(deltas) => self.kept_by(plan, knowledge).len() == deltas.len(),
        }
    }

    /// The new values that a deploy would keep even without an edit, because the code leaves them to the
    /// provider. No ordinary plan can tell whether an edit sets them.
    pub fn unplanned(&self, before: &Plan, knowledge: &Knowledge<'_>) -> Vec<&Delta> {
        self.kept_by(before, knowledge).into_iter().filter(|delta| !is_empty(&delta.after)).collect()
    }

    /// Whether the code sets those values. `evaluated` is a plan that would create the object anew.
    pub fn is_set_in(&self, evaluated: &Plan, before: &Plan, knowledge: &Knowledge<'_>) -> bool {
        let kept = self.kept_by(evaluated, knowledge);
        let planned = evaluated.changes.get(&self.address).map(|change| &change.movement.after);
        // A new element lacks what the provider fills in, so only the ordinary plan can match it.
        let has_elements = |delta: &Delta| {
            let list = planned.and_then(|planned| delta.path.find(planned));
            delta.element && list.is_some_and(|list| !is_empty(list) && *list != UNKNOWN)
        };
        self.unplanned(before, knowledge)
            .into_iter()
            .all(|delta| kept.contains(&delta) || has_elements(delta))
    }

    /// Whether the departure is this very change, on another object.
    pub fn is_repeated_by(&self, departure: &Departure) -> bool {
        let (own, other) = (&self.address, &departure.address);
        let Some(deltas) = &self.deltas else {
            let is_an_instance = own.key.is_some() || own.module != own.module.without_keys();
            return departure.is_dropped
                && is_an_instance
                && (&own.module, &own.key) == (&other.module, &other.key);
        };
        let is_same = |own: &Delta, other: &Delta| {
            own.place().0.last() == other.place().0.last()
                && own.after == other.after
                && (!own.element || own.before == other.before)
        };
        deltas.iter().any(|own| departure.deltas.iter().any(|other| is_same(own, other)))
    }

    fn kept_by(&self, plan: &Plan, knowledge: &Knowledge<'_>) -> Vec<&Delta> {
        let Some(ResourceChange { movement, .. }) = plan.changes.get(&self.address) else {
            return Vec::new();
        };
        let view = knowledge.view(&self.address, &movement.sensitive, &[&movement.before, &movement.after]);
        let (comparer, planned) = (Comparer::new(&view), view.fold(&movement.after, Some(&movement.before)));
        let is_kept = |delta: &&Delta| {
            !planned.is_null()
                && comparer.value_at(&planned, delta) != UNKNOWN
                && comparer.shows(&planned, delta)
        };
        self.deltas.iter().flatten().filter(is_kept).collect()
    }
}

/// The resources that plan differently, other than by no longer undoing what the aims name.
pub fn departures(before: &Plan, after: &Plan, aims: &[Aim], knowledge: &Knowledge<'_>) -> Vec<Departure> {
    let nothing = ResourceChange::default();
    let only_after = after.changes.keys().filter(|address| !before.changes.contains_key(address));
    let departure = |address: &Address| {
        let [old, new] = [before, after].map(|plan| plan.changes.get(address).unwrap_or(&nothing));
        let own: Vec<&Aim> = aims.iter().filter(|aim| aim.address == *address).collect();
        let is_gone = own.iter().any(|aim| aim.deltas.is_none());
        // What a data source reads shows in the resources that use it.
        let is_read_once = !address.is_managed() && old.movement.action != new.movement.action;
        if old == new || is_read_once || (new.does_nothing() && (is_gone || old.does_nothing())) {
            return None;
        }
        let sides = [&old.movement.before, &old.movement.after, &new.movement.after];
        let view = knowledge.view(address, &new.movement.sensitive, &sides);
        let adopted: Vec<&Delta> = own.iter().flat_map(|aim| aim.deltas.iter().flatten()).collect();
        let deltas = differences(old, new, &adopted, &view)?;
        Some(Departure { address: address.clone(), deltas, is_dropped: new.movement.after.is_null() })
    };
    before.changes.keys().chain(only_after).filter_map(departure).collect()
}

/// The outputs to which a deploy would give another value than without the edit.
pub fn moved_outputs<'p>(before: &'p Plan, after: &'p Plan) -> Vec<&'p str> {
    let has_moved = |(name, new): &(&String, &Diff)| {
        let is_other = |old: &Diff| old.after != new.after && !holds_unknown(&old.after);
        new.action != PlannedAction::NoOp && before.outputs.get(*name).is_none_or(is_other)
    };
    after.outputs.iter().filter(has_moved).map(|(name, _)| name.as_str()).collect()
}

/// None if the two plans for one resource are alike.
fn differences(
    old: &ResourceChange,
    new: &ResourceChange,
    adopted: &[&Delta],
    view: &ResourceView<'_>,
) -> Option<Vec<Delta>> {
    use PlannedAction::{Create, Delete, Forget, NoOp, Read, Replace, Update};
    let is_same_object = (old.importing, &old.previous_address) == (new.importing, &new.previous_address);
    let (old, new) = (&old.movement, &new.movement);
    let (strict, lenient) = (Comparer::new(view).strict(), Comparer::new(view));
    let (earlier, later) = (changes(old, &strict, view), changes(new, &strict, view));
    let was_unknown = |place: &AttributePath| {
        earlier.iter().any(|delta| holds_unknown(&delta.after) && delta.place().overlaps(place))
    };
    // The plan before shows this only because it undoes the drift.
    let follows_drift = |place: &AttributePath| {
        was_unknown(place) || adopted.iter().any(|delta| delta.place().overlaps(place))
    };
    // An element's place is its whole set, whose other elements may be undeployed code.
    let undoes_drift = |delta: &Delta| {
        was_unknown(&delta.place())
            || adopted.iter().any(|own| match own.element && own.place().covers(&delta.place()) {
                true => lenient.same_subject(own, delta),
                false => own.overlaps(delta),
            })
    };
    let is_spared =
        old.action.is_replace() && !new.action.is_replace() && old.replace_paths.iter().all(follows_drift);
    let is_same_action = match (&old.action, &new.action) {
        (Delete, Delete) | (Forget, Forget) => return (!is_same_object).then(Vec::new),
        (Update, NoOp) => true,
        (Replace { .. }, NoOp | Update) => is_spared,
        (old, new) => old == new,
    };
    // A value that has become known changes nothing where there is no object yet.
    let is_new_object = matches!(new.action, Create | Read);
    let came = later.iter().filter(|delta| {
        !(earlier.iter().any(|other| strict.same_outcome(other, delta))
            || (is_new_object && was_unknown(&delta.place())))
    });
    let still_planned = changes(new, &lenient, view);
    let went = changes(old, &lenient, view).into_iter().filter(|delta| {
        !(is_spared
            || undoes_drift(delta)
            || view.schema.is_read_only(&delta.path)
            || still_planned.iter().any(|other| lenient.same_subject(other, delta)))
    });
    let deltas: Vec<Delta> = came.cloned().chain(went.map(|delta| delta.inverse())).collect();
    (!(is_same_object && is_same_action && deltas.is_empty())).then_some(deltas)
}

/// From real to what a deploy would leave.
fn changes(diff: &Diff, comparer: &Comparer<'_>, view: &ResourceView<'_>) -> Vec<Delta> {
    comparer.compare(&view.fold(&diff.before, None), &view.fold(&diff.after, Some(&diff.before))).deltas
}

fn holds_unknown(value: &Value) -> bool {
    leaves(&AttributePath::default(), value).iter().any(|(_, leaf)| **leaf == UNKNOWN)
}
