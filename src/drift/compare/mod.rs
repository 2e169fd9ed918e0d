//! Compares two objects of one resource, down to the smallest differences that a person can read.

mod place;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::place::Place;
use super::model::finding::UNKNOWN;
use super::model::path::{AttributePath, Step};
use super::model::values::{KeyPaths, document, is_empty, leaves};
use super::rules::Comparison;
use super::view::ResourceView;

/// One difference. It may hold secrets until it is sealed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Delta {
    pub path: AttributePath,
    /// Where in the JSON document at `path`, if that is one.
    pub inside: AttributePath,
    /// One element came (`before` is null) or went (`after` is null).
    pub element: bool,
    pub before: Value,
    pub after: Value,
}

#[derive(Default)]
pub struct Difference {
    pub deltas: Vec<Delta>,
    /// Paths that differ to no effect, each with the reason.
    pub noise: Vec<(AttributePath, String)>,
}

#[derive(Clone)]
pub struct Comparer<'a> {
    view: &'a ResourceView<'a>,
    /// No rule calls anything noise, null is not `false` or `0`, and a document's spelling counts: for
    /// plans, whose every change acts.
    strict: bool,
    /// Paths that are left out.
    blind_to: KeyPaths,
    /// Top-level lists whose order means nothing here.
    unordered: BTreeSet<String>,
}

impl Delta {
    /// The path, continued into the document.
    pub fn place(&self) -> AttributePath {
        self.path.join(&self.inside.0)
    }

    pub fn overlaps(&self, other: &Delta) -> bool {
        self.place().overlaps(&other.place())
    }

    pub fn inverse(&self) -> Delta {
        Delta { before: self.after.clone(), after: self.before.clone(), ..self.clone() }
    }

    /// The element that came or went.
    pub fn subject(&self) -> &Value {
        if self.after.is_null() { &self.before } else { &self.after }
    }

    /// Where the values stand: for an element, one step under the path.
    pub fn value_path(&self) -> AttributePath {
        if self.element { self.place().index(0) } else { self.place() }
    }
}

impl<'a> Comparer<'a> {
    pub fn new(view: &'a ResourceView<'a>) -> Comparer<'a> {
        Comparer { view, strict: false, blind_to: KeyPaths::default(), unordered: BTreeSet::new() }
    }

    pub fn strict(self) -> Self {
        Comparer { strict: true, ..self }
    }

    pub fn blind_to(self, blind_to: KeyPaths) -> Self {
        Comparer { blind_to, ..self }
    }

    pub fn unordered(self, unordered: BTreeSet<String>) -> Self {
        Comparer { unordered, ..self }
    }

    pub fn compare(&self, before: &Value, after: &Value) -> Difference {
        let mut difference = Difference::default();
        self.descend(&Place::root(self.view.schema), before, after, &mut difference);
        difference
    }

    /// Whether `object` is as `delta` leaves it: it has the new value, has the element that came, or
    /// lacks the one that went.
    pub fn shows(&self, object: &Value, delta: &Delta) -> bool {
        let (place, value) = self.locate(object, delta);
        if !delta.element {
            return self.canonical(&place, &value) == self.canonical(&place, &delta.after);
        }
        let present = self.elements(&place, &value).contains_key(&self.element_key(&place, delta.subject()));
        present != delta.after.is_null()
    }

    /// Whether only an apply would tell if `planned` has the element that went.
    fn may_bring_back(&self, planned: &Value, delta: &Delta) -> bool {
        let is_unsettled = || {
            let list = self.locate(planned, delta).1;
            leaves(&AttributePath::default(), &list).iter().any(|(_, leaf)| **leaf == UNKNOWN)
        };
        delta.element && delta.after.is_null() && is_unsettled()
    }

    /// As [`Comparer::shows`], for a planned object, of which parts may be unknown.
    pub fn will_show(&self, planned: &Value, delta: &Delta) -> bool {
        self.shows(planned, delta) && !self.may_bring_back(planned, delta)
    }

    /// What `object` has where `delta` is: the value there, or the delta's element if it is there.
    pub fn value_at(&self, object: &Value, delta: &Delta) -> Value {
        match self.locate(object, delta).1 {
            value if !delta.element || value == UNKNOWN => value,
            _ if !self.shows(object, delta) => delta.before.clone(),
            _ if self.may_bring_back(object, delta) => UNKNOWN.into(),
            _ => delta.after.clone(),
        }
    }

    /// Whether a rule calls every change at the delta's place noise.
    pub fn is_noise(&self, delta: &Delta) -> bool {
        self.noise_rule(&self.locate(&Value::Null, delta).0, Comparison::Any).is_some()
    }

    /// Whether two deltas are about the same value or the same element, whichever way each goes.
    pub fn same_subject(&self, one: &Delta, other: &Delta) -> bool {
        (&one.path, &one.inside, one.element) == (&other.path, &other.inside, other.element)
            && (!one.element || {
                let place = self.locate(&Value::Null, one).0;
                self.element_key(&place, one.subject()) == self.element_key(&place, other.subject())
            })
    }

    /// Whether two deltas leave the same subject the same way.
    pub fn same_outcome(&self, one: &Delta, other: &Delta) -> bool {
        self.same_subject(one, other)
            && if one.element {
                one.after.is_null() == other.after.is_null()
            } else {
                let place = self.locate(&Value::Null, one).0;
                self.canonical(&place, &one.after) == self.canonical(&place, &other.after)
            }
    }

    fn locate(&self, object: &Value, delta: &Delta) -> (Place<'a>, Value) {
        let (place, value) = follow(Place::root(self.view.schema), object, &delta.path);
        if delta.inside.is_empty() {
            return (place, value);
        }
        let inner = document(&value).unwrap_or(if value == UNKNOWN { value } else { Value::Null });
        follow(place.document(), &inner, &delta.inside)
    }

    fn descend(&self, place: &Place<'a>, before: &Value, after: &Value, found: &mut Difference) {
        if before == after || self.blind_to.covers(&place.full_path()) {
            return;
        }
        if let Some(reason) = self.noise_rule(place, Comparison::Any) {
            return found.noise.push((place.full_path(), reason.to_owned()));
        }
        let either =
            |test: fn(&Value) -> bool| (test(before) || before.is_null()) && (test(after) || after.is_null());
        let is_whole = place.holds_a_choice(before) || place.holds_a_choice(after);
        // Servers fill in empty lists, so only one that a plan adds is a change.
        if self.strict && place.is_in_free_document() && before.is_null() && *after == json!([]) {
            found.deltas.push(place.delta(false, Value::Null, after.clone()));
        } else if either(Value::is_object) && !(is_whole || (is_empty(before) && is_empty(after))) {
            let keys: BTreeSet<&String> =
                [before, after].into_iter().filter_map(Value::as_object).flat_map(|o| o.keys()).collect();
            for key in keys {
                self.descend(&place.child(&Step::Key(key.clone())), &before[key], &after[key], found);
            }
        } else if self.canonical(place, before) == self.canonical(place, after) {
            found.noise.push((place.full_path(), self.why_equivalent(place, before, after).to_owned()));
        } else if place.is_policy_list() || either(Value::is_array) {
            self.descend_into_elements(place, before, after, found);
        } else if let Some((old, new)) = self.documents(place, before, after) {
            let earlier = found.deltas.len();
            self.descend(&place.document(), &old, &new, found);
            if self.strict && found.deltas.len() == earlier {
                found.deltas.push(place.delta(false, before.clone(), after.clone()));
            }
        } else {
            found.deltas.push(place.delta(false, before.clone(), after.clone()));
        }
    }

    fn descend_into_elements(
        &self,
        place: &Place<'a>,
        before: &Value,
        after: &Value,
        found: &mut Difference,
    ) {
        let length = |value: &Value| value.as_array().map_or(0, Vec::len);
        if !self.is_unordered(place) && length(before) == length(after) {
            for index in 0..length(before) {
                self.descend(&place.child(&Step::Index(index)), &before[index], &after[index], found);
            }
            return;
        }
        let (old, new) = (self.elements(place, before), self.elements(place, after));
        let only_in = |own: &BTreeMap<String, Value>, other: &BTreeMap<String, Value>| -> Vec<Value> {
            let missing = own.iter().filter(|(key, element)| !other.contains_key(*key) && !element.is_null());
            missing.map(|(_, element)| element.clone()).collect()
        };
        let (gone, came) = (only_in(&old, &new), only_in(&new, &old));
        let order_of_common = |list: &Value| {
            let mut keys: Vec<String> =
                self.atoms(place, list).iter().map(|atom| self.element_key(place, atom)).collect();
            keys.retain(|key| old.contains_key(key) && new.contains_key(key));
            keys
        };
        let is_reordered = !self.is_unordered(place) && order_of_common(before) != order_of_common(after);
        if is_reordered || (gone.is_empty() && came.is_empty()) {
            return found.deltas.push(place.delta(false, before.clone(), after.clone()));
        }
        found.deltas.extend(gone.into_iter().map(|element| place.delta(true, element, Value::Null)));
        found.deltas.extend(came.into_iter().map(|element| place.delta(true, Value::Null, element)));
    }

    /// Both sides as JSON objects, unless the attribute is a secret, whose keys may be secret too.
    fn documents(&self, place: &Place<'a>, before: &Value, after: &Value) -> Option<(Value, Value)> {
        if place.inside.is_some() || self.view.hides(&place.path) || (is_empty(before) && is_empty(after)) {
            return None;
        }
        let read = |value: &Value| if is_empty(value) { Some(Value::Null) } else { document(value) };
        let (mut before, mut after) = (read(before)?, read(after)?);
        // A policy that appears or vanishes is told by its statements alone.
        if let (Value::Null, Value::Object(policy)) | (Value::Object(policy), Value::Null) =
            (&mut before, &mut after)
            && policy.get("Statement").is_some_and(|statements| !is_empty(statements))
        {
            policy.retain(|key, _| key == "Statement");
        }
        let length = |value: &Value| value.as_array().map(Vec::len);
        let is_list = before.is_array() || after.is_array();
        let has_parts = !is_list || (length(&before) == length(&after) && !self.is_unordered(place));
        has_parts.then_some((before, after))
    }

    /// The same value for every spelling of the same thing.
    fn canonical(&self, place: &Place<'a>, value: &Value) -> Value {
        match value {
            _ if place.is_policy_list() || value.is_array() => {
                let atoms = self.atoms(place, value);
                let mut keys: Vec<String> = atoms.iter().map(|atom| self.element_key(place, atom)).collect();
                if self.is_unordered(place) {
                    keys.sort();
                    keys.dedup();
                }
                if keys.is_empty() { Value::Null } else { keys.into() }
            }
            Value::Object(fields) if fields.is_empty() && self.strict && place.is_in_free_document() => {
                value.clone()
            }
            Value::Object(fields) if place.holds_a_choice(value) => {
                fields.keys().map(|name| (name.clone(), json!({}))).collect()
            }
            Value::Object(fields) => {
                let field = |(key, field): (&String, &Value)| {
                    let child = place.child(&Step::Key(key.clone()));
                    let canonical =
                        if self.is_left_out(&child) { Value::Null } else { self.canonical(&child, field) };
                    (!canonical.is_null()).then(|| (key.clone(), canonical))
                };
                let kept: serde_json::Map<String, Value> = fields.iter().filter_map(field).collect();
                if kept.is_empty() { Value::Null } else { kept.into() }
            }
            // A plan respells a set's other elements when one of them changes.
            Value::String(text) if self.strict && !place.in_set && !text.is_empty() => value.clone(),
            Value::String(text) => match document(value).filter(|_| place.inside.is_none()) {
                Some(inner) => self.canonical(&place.document(), &inner),
                None if text.is_empty() && !place.keeps_empty => Value::Null,
                None if self.noise_rule(place, Comparison::Unqualified).is_some() => {
                    text.rsplit('/').next().into()
                }
                None if self.noise_rule(place, Comparison::Caseless).is_some() => text.to_lowercase().into(),
                None if place.in_set && !self.strict => {
                    self.view.rules.spelling(&place.path, text).unwrap_or(text).into()
                }
                None => value.clone(),
            },
            // A policy means the same by `true` and `"true"`.
            scalar if place.is_in_policy() && !scalar.is_null() => scalar.to_string().into(),
            scalar if (*scalar == false || *scalar == 0) && !(self.strict || place.keeps_empty) => {
                Value::Null
            }
            Value::Number(number) => {
                match number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0) {
                    Some(whole) if whole.abs() < 1e15 => (whole as i64).into(),
                    _ => value.clone(),
                }
            }
            _ => value.clone(),
        }
    }

    fn atoms(&self, place: &Place<'a>, list: &Value) -> Vec<Value> {
        match list {
            Value::Null => Vec::new(),
            Value::Array(items) if place.is_attribute() => {
                items.iter().flat_map(|item| self.view.rules.atoms(place.path.attribute(), item)).collect()
            }
            Value::Array(items) => items.clone(),
            single => vec![single.clone()],
        }
    }

    fn elements(&self, place: &Place<'a>, list: &Value) -> BTreeMap<String, Value> {
        self.atoms(place, list).into_iter().map(|atom| (self.element_key(place, &atom), atom)).collect()
    }

    fn element_key(&self, place: &Place<'a>, element: &Value) -> String {
        self.canonical(&place.child(&Step::Index(0)), element).to_string()
    }

    fn is_unordered(&self, place: &Place<'a>) -> bool {
        place.is_set()
            || place.is_policy_list()
            || (place.is_attribute() && self.unordered.contains(place.path.attribute()))
            || self.noise_rule(place, Comparison::Unordered).is_some()
    }

    /// A field that does not count towards what an element of a set is.
    fn is_left_out(&self, place: &Place<'a>) -> bool {
        let path = place.full_path();
        let is_ignored = || place.in_set && self.view.rules.ignores(&path);
        self.blind_to.covers(&path)
            || self.noise_rule(place, Comparison::Any).is_some()
            || (!self.strict && is_ignored())
    }

    fn noise_rule(&self, place: &Place<'a>, comparison: Comparison) -> Option<&str> {
        let rule = if self.strict { None } else { self.view.rules.noise(&place.full_path()) };
        rule.filter(|rule| rule.compare == comparison && !place.path.is_empty())
            .map(|rule| rule.reason.as_str())
    }

    fn why_equivalent(&self, place: &Place<'a>, before: &Value, after: &Value) -> &str {
        match self.view.rules.noise(&place.full_path()) {
            _ if is_empty(before) || is_empty(after) => "null against empty",
            Some(rule) => &rule.reason,
            None if before.is_string() => "the same JSON document, spelled differently",
            None => "the same elements, in another order or spelling",
        }
    }
}

/// Where `path` leads from `place`, and what is there. Everything under an unknown value is unknown.
fn follow<'a>(mut place: Place<'a>, mut value: &Value, path: &AttributePath) -> (Place<'a>, Value) {
    for step in &path.0 {
        place = place.child(step);
        if *value != UNKNOWN {
            value = step.find(value).unwrap_or(&Value::Null);
        }
    }
    (place, value.clone())
}
