//! Compares two objects of one resource, down to the smallest differences that a person can read.

mod indexed;
mod large;
mod place;
mod subjects;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::indexed::Collection;
pub use self::indexed::{Indexed, Object, with_whole};
use self::place::Place;
pub use self::subjects::{BySubject, Subject};
use super::model::finding::UNKNOWN;
use super::model::path::{AttributePath, Step};
use super::model::values::{KeyPaths, document, is_empty, json, walk};
use super::rules::Comparison;
use super::view::ResourceView;
use crate::text::Memo;

const RESPELLED: &str = "the same JSON document, spelled differently";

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
    /// For each collection, the keys of the elements that were asked about.
    keys: Memo<(AttributePath, Option<AttributePath>), Memo<Value, String>>,
}

impl Difference {
    fn include(&mut self, other: Difference) {
        self.deltas.extend(other.deltas);
        self.noise.extend(other.noise);
    }
}

impl Delta {
    /// The path, continued into the document.
    pub fn place(&self) -> AttributePath {
        self.path.join(&self.inside.0)
    }

    /// The path, and the place in its document. All elements of one collection share it.
    pub fn site(&self) -> [AttributePath; 2] {
        [self.path.clone(), self.inside.clone()]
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
        Comparer {
            view,
            strict: false,
            blind_to: KeyPaths::default(),
            unordered: BTreeSet::new(),
            keys: Memo::default(),
        }
    }

    pub fn strict(self) -> Self {
        Comparer { strict: true, keys: Memo::default(), ..self }
    }

    pub fn blind_to(self, blind_to: KeyPaths) -> Self {
        Comparer { blind_to, keys: Memo::default(), ..self }
    }

    pub fn unordered(self, unordered: BTreeSet<String>) -> Self {
        Comparer { unordered, keys: Memo::default(), ..self }
    }

    pub fn compare(&self, before: &Value, after: &Value) -> Difference {
        let mut difference = Difference::default();
        self.descend(&Place::root(self.view.schema), before, after, &mut difference);
        difference
    }

    /// Whether `object` is as `delta` leaves it: it has the new value, has the element that came, or
    /// lacks the one that went.
    pub fn shows(&self, object: &impl Object, delta: &Delta) -> bool {
        let place = self.place_of(delta);
        if !delta.element {
            return with_whole(object, delta, |value| self.are_alike(&place, value, &delta.after));
        }
        let present =
            self.collection(object, delta).keys.contains(&self.element_key(&place, delta.subject()));
        present != delta.after.is_null()
    }

    /// Whether only an apply would tell if `planned` has the element that went.
    fn may_bring_back(&self, planned: &impl Object, delta: &Delta) -> bool {
        delta.element && delta.after.is_null() && self.collection(planned, delta).is_unsettled
    }

    /// As [`Comparer::shows`], for a planned object, of which parts may be unknown.
    pub fn will_show(&self, planned: &impl Object, delta: &Delta) -> bool {
        self.shows(planned, delta) && !self.may_bring_back(planned, delta)
    }

    /// What `object` has where `delta` is: the value there, or the delta's element if it is there.
    pub fn value_at(&self, object: &impl Object, delta: &Delta) -> Value {
        match with_whole(object, delta, |value| (!delta.element || *value == UNKNOWN).then(|| value.clone()))
        {
            Some(value) => value,
            None if !self.shows(object, delta) => delta.before.clone(),
            None if self.may_bring_back(object, delta) => UNKNOWN.into(),
            None => delta.after.clone(),
        }
    }

    /// Whether a rule calls every change at the delta's place noise.
    pub fn is_noise(&self, delta: &Delta) -> bool {
        self.noise_rule(&self.place_of(delta), Comparison::Any).is_some()
    }

    pub fn subject(&self, delta: &Delta) -> Subject {
        let element = delta.element.then(|| self.element_key(&self.place_of(delta), delta.subject()));
        Subject { site: delta.site(), element }
    }

    /// Whether two deltas are about the same value or the same element, whichever way each goes.
    pub fn same_subject(&self, one: &Delta, other: &Delta) -> bool {
        (&one.path, &one.inside, one.element) == (&other.path, &other.inside, other.element)
            && (!one.element || one.subject() == other.subject() || self.subject(one) == self.subject(other))
    }

    /// Whether two deltas leave the same subject the same way.
    pub fn same_outcome(&self, one: &Delta, other: &Delta) -> bool {
        self.same_subject(one, other)
            && if one.element {
                one.after.is_null() == other.after.is_null()
            } else {
                self.are_alike(&self.place_of(one), &one.after, &other.after)
            }
    }

    fn are_alike(&self, place: &Place<'a>, one: &Value, other: &Value) -> bool {
        one == other || self.canonical(place, one) == self.canonical(place, other)
    }

    fn place_of(&self, delta: &Delta) -> Place<'a> {
        let place = delta.path.0.iter().fold(Place::root(self.view.schema), Place::into_child);
        if delta.inside.is_empty() {
            place
        } else {
            delta.inside.0.iter().fold(place.document(), Place::into_child)
        }
    }

    fn collection(&self, object: &impl Object, delta: &Delta) -> Arc<Collection> {
        let read = || {
            with_whole(object, delta, |list| {
                let mut is_unsettled = false;
                walk(&mut AttributePath::default(), list, &mut |_, inner| is_unsettled |= *inner == UNKNOWN);
                let elements = self.elements(&self.place_of(delta), list);
                Collection { keys: elements.into_iter().map(|(key, _)| key).collect(), is_unsettled }
            })
        };
        match object.index() {
            Some(index) => index.collections.get(&delta.site(), read),
            None => Arc::new(read()),
        }
    }

    fn descend(&self, place: &Place<'a>, before: &Value, after: &Value, found: &mut Difference) {
        if before == after || self.blind_to.covers(&place.full_path_ref()) {
            return;
        }
        if let Some(reason) = self.noise_rule(place, Comparison::Any) {
            return found.noise.push((place.full_path(), reason.to_owned()));
        }
        if self.descend_into_large_documents(place, [before, after], found) {
            return;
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
        } else if place.is_policy_list() || either(Value::is_array) {
            self.descend_into_elements(place, before, after, found);
        } else if self.are_alike(place, before, after) {
            self.note_equivalence(place, before, after, found);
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
        let is_unordered = self.is_unordered(place);
        if !is_unordered && length(before) == length(after) {
            if self.are_alike(place, before, after) {
                return self.note_equivalence(place, before, after, found);
            }
            for index in 0..length(before) {
                self.descend(&place.child(&Step::Index(index)), &before[index], &after[index], found);
            }
            return;
        }
        let lists = [before, after].map(|list| self.elements(place, list));
        let [old, new] =
            lists.each_ref().map(|list| BTreeMap::from_iter(list.iter().map(|(key, it)| (&**key, &**it))));
        let order = |side: usize| lists[side].iter().map(|(key, _)| &**key);
        let is_equivalent = if is_unordered { old.keys().eq(new.keys()) } else { order(0).eq(order(1)) };
        if is_equivalent {
            return self.note_equivalence(place, before, after, found);
        }
        let only_in = |own: &BTreeMap<&String, &Value>, other: &BTreeMap<&String, &Value>| -> Vec<Value> {
            let missing =
                own.iter().filter(|(key, element)| !other.contains_key(**key) && !element.is_null());
            missing.map(|(_, element)| (*element).clone()).collect()
        };
        let (gone, came) = (only_in(&old, &new), only_in(&new, &old));
        let order_of_common = |side| order(side).filter(|key| old.contains_key(key) && new.contains_key(key));
        let is_reordered = !is_unordered && order_of_common(0).ne(order_of_common(1));
        if is_reordered || (gone.is_empty() && came.is_empty()) {
            return found.deltas.push(place.delta(false, before.clone(), after.clone()));
        }
        found.deltas.extend(gone.into_iter().map(|element| place.delta(true, element, Value::Null)));
        found.deltas.extend(came.into_iter().map(|element| place.delta(true, Value::Null, element)));
    }

    fn note_equivalence(&self, place: &Place<'a>, before: &Value, after: &Value, found: &mut Difference) {
        found.noise.push((place.full_path(), self.why_equivalent(place, before, after).to_owned()));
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
                let (atoms, item) = (self.atoms(place, value), place.child(&Step::Index(0)));
                let mut keys: Vec<String> =
                    atoms.iter().map(|atom| json(&self.canonical(&item, atom))).collect();
                if keys.len() > 1 && self.is_unordered(place) {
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

    fn atoms<'v>(&self, place: &Place<'a>, list: &'v Value) -> Vec<Cow<'v, Value>> {
        match list {
            Value::Null => Vec::new(),
            Value::Array(items) if place.is_attribute() && self.view.rules.splits(place.path.attribute()) => {
                let atoms = items.iter().flat_map(|item| self.view.rules.atoms(place.path.attribute(), item));
                atoms.map(Cow::Owned).collect()
            }
            Value::Array(items) => items.iter().map(Cow::Borrowed).collect(),
            single => vec![Cow::Borrowed(single)],
        }
    }

    /// In their order, each with its key.
    fn elements<'v>(&self, place: &Place<'a>, list: &'v Value) -> Vec<(Arc<String>, Cow<'v, Value>)> {
        self.atoms(place, list).into_iter().map(|atom| (self.element_key(place, &atom), atom)).collect()
    }

    fn element_key(&self, place: &Place<'a>, element: &Value) -> Arc<String> {
        let keys = self.keys.get(&(place.path.clone(), place.inside.clone()), Memo::default);
        keys.get(element, || json(&self.canonical(&place.child(&Step::Index(0)), element)))
    }

    fn is_unordered(&self, place: &Place<'a>) -> bool {
        place.is_set()
            || place.is_policy_list()
            || (place.is_attribute() && self.unordered.contains(place.path.attribute()))
            || self.noise_rule(place, Comparison::Unordered).is_some()
    }

    /// A field that does not count towards what an element of a set is.
    fn is_left_out(&self, place: &Place<'a>) -> bool {
        let path = place.full_path_ref();
        let is_ignored = || place.in_set && self.view.rules.ignores(&path);
        self.blind_to.covers(&path)
            || self.noise_rule(place, Comparison::Any).is_some()
            || (!self.strict && is_ignored())
    }

    fn noise_rule(&self, place: &Place<'a>, comparison: Comparison) -> Option<&str> {
        let rule = if self.strict { None } else { self.view.rules.noise(&place.full_path_ref()) };
        rule.filter(|rule| rule.compare == comparison && !place.path.is_empty())
            .map(|rule| rule.reason.as_str())
    }

    fn why_equivalent(&self, place: &Place<'a>, before: &Value, after: &Value) -> &str {
        match self.view.rules.noise(&place.full_path_ref()) {
            _ if is_empty(before) || is_empty(after) => "null against empty",
            Some(rule) => &rule.reason,
            None if before.is_string() => RESPELLED,
            None => "the same elements, in another order or spelling",
        }
    }
}
