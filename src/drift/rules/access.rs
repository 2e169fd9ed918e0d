//! Whether a change to a policy, a firewall or an address range lets more in, or only less.
//!
//! It knows no provider: a statement is any element that says of itself that it allows or denies. Whatever
//! cannot be shown to let less in is taken to let more in.

use std::collections::{BTreeMap, HashSet};
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;
use wildmatch::WildMatch;

use super::Movement;
use crate::drift::compare::Delta;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{document, is_empty, is_unset, leaves};

const EFFECT_FIELDS: [&str; 5] = ["Effect", "effect", "action", "rule_action", "access"];
/// What people write about a rule has no bearing on what it matches.
const REMARKS: [&str; 2] = ["Sid", "description"];
/// The fields in which a longer list, a wider range or a wildcard matches more, by a part of their name.
const MATCHING: [&str; 10] = [
    "action",
    "resource",
    "principal",
    "cidr",
    "address_prefix",
    "port",
    "member",
    "security_groups",
    "source",
    "verb",
];
const EXCLUDING: [&str; 4] = ["not", "except", "exclu", "deny"];
/// Each element is held against each other one. Past this many, an edit may be taken for a widening.
const MOST_COMPARED: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Widens,
    Tightens,
}

/// One resource's differences, since an edited element shows as one that went and one that came.
pub struct Edits<'a>(BTreeMap<[&'a AttributePath; 2], Vec<&'a Delta>>);

impl<'a> Edits<'a> {
    pub fn of(deltas: impl IntoIterator<Item = &'a Delta>) -> Edits<'a> {
        let mut by_place: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for delta in deltas {
            let beside = by_place.entry([&delta.path, &delta.inside]).or_default();
            beside.extend((beside.len() < MOST_COMPARED).then_some(delta));
        }
        Edits(by_place)
    }

    /// None where the value that moved is no part of a statement, and holds no policy.
    pub fn access(&self, delta: &Delta, movement: Movement<'_>) -> Option<Access> {
        let (lost, gained) = if is_statement(delta) {
            (statements(delta, &delta.before), statements(delta, &delta.after))
        } else {
            (statements_in_text(movement.from), statements_in_text(movement.to))
        };
        if lost.is_empty() && gained.is_empty() {
            return None;
        }
        // Only a statement that is as strong, and matches all that this one does, makes up for it.
        let is_made_up_for = |statement: &Value, side: fn(&Delta) -> &Value| {
            let others = self.beside(delta).filter(|other| !side(other).is_null());
            let mut others = others.flat_map(|other| statements(other, side(other)));
            others.any(|other| covers(&other, statement))
        };
        let allows_more =
            gained.iter().any(|one| allows(one) != Some(false) && !is_made_up_for(one, |edit| &edit.before));
        let denies_less =
            lost.iter().any(|one| allows(one) != Some(true) && !is_made_up_for(one, |edit| &edit.after));
        Some(if allows_more || denies_less { Access::Widens } else { Access::Tightens })
    }

    /// Whether the element that came matches nothing that one which went did not.
    pub fn narrows(&self, delta: &Delta) -> bool {
        let is_narrower = |other: &Delta| match (&other.before, &delta.after) {
            (Value::Object(_), Value::Object(_)) => covers(&other.before, &delta.after),
            (wide, narrow) => wide.is_string() && is_within(narrow, wide),
        };
        delta.element && self.beside(delta).any(|other| other.element && is_narrower(other))
    }

    /// The one field that an edit of an element moved, given the element that came.
    pub fn only_field_moved(&self, delta: &Delta) -> Option<Delta> {
        let went = self.beside(delta).filter(|other| other.element && other.before.is_object());
        went.filter(|other| {
            delta.element && delta.after.is_object() && !differ_twice(&other.before, &delta.after)
        })
        .map(|other| Delta { before: other.before.clone(), ..delta.clone() })
        .find(|edit| Movement::all_in(edit).len() == 1)
    }

    fn beside<'s>(&'s self, delta: &'s Delta) -> impl Iterator<Item = &'s Delta> {
        let by_place: &'s BTreeMap<[&'s AttributePath; 2], Vec<&'s Delta>> = &self.0;
        by_place.get(&[&delta.path, &delta.inside]).into_iter().flatten().copied()
    }
}

/// Whether two objects plainly differ in more than one field, which is quicker to see than what moved.
fn differ_twice(one: &Value, other: &Value) -> bool {
    let is_plain = |value: &Value| !(value.is_array() || value.is_object() || is_empty(value));
    let differs = |(name, own): &(&String, &Value)| {
        let firsts = [*own, &other[name]].map(|side| side.get(0).unwrap_or(side));
        firsts[0] != firsts[1] && firsts.into_iter().all(is_plain)
    };
    one.as_object().into_iter().flatten().filter(differs).nth(1).is_some()
}

/// Whether an element went from a list that still has others in `real`. In a statement that denies, that
/// would let more in, so it does not count there.
pub fn leaves_others(delta: &Delta, real: &Value) -> bool {
    let steps = &delta.path.0;
    let mut around = (0..steps.len()).filter_map(|depth| AttributePath(steps[..depth].to_vec()).find(real));
    delta.element
        && delta.after.is_null()
        && delta.place().find(real).and_then(Value::as_array).is_some_and(|left| !left.is_empty())
        && around.all(|outer| allows(outer) != Some(false))
}

/// Whether one address range lies in the other.
pub fn is_within(narrow: &Value, wide: &Value) -> bool {
    let range = |value: &Value| {
        let text = value.as_str()?;
        text.parse::<IpNet>().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
    };
    range(wide).zip(range(narrow)).is_some_and(|(wide, narrow)| wide.contains(&narrow))
}

fn is_statement(delta: &Delta) -> bool {
    delta.element && allows(delta.subject()).is_some()
}

/// The statements on one side of a difference.
fn statements(delta: &Delta, side: &Value) -> Vec<Value> {
    if is_statement(delta) {
        return Vec::from_iter((!side.is_null()).then(|| side.clone()));
    }
    leaves(&delta.path, side).into_iter().flat_map(|(_, leaf)| statements_in_text(leaf)).collect()
}

pub(super) fn statements_in_text(text: &Value) -> Vec<Value> {
    document(text).map(|policy| items(&policy["Statement"]).to_vec()).unwrap_or_default()
}

/// None for what is no statement.
pub(super) fn allows(element: &Value) -> Option<bool> {
    let mut words = EFFECT_FIELDS.iter().filter_map(|field| element.get(field)?.as_str());
    words.find_map(|word| match word.to_lowercase().as_str() {
        "allow" | "accept" => Some(true),
        "deny" | "block" | "drop" => Some(false),
        _ => None,
    })
}

/// Whether the element `wide` matches all that `narrow` does, to the same effect.
fn covers(wide: &Value, narrow: &Value) -> bool {
    let protocol = wide["protocol"].as_str().unwrap_or_default();
    let is_any_protocol = ["-1", "all"].contains(&protocol);
    // In ICMP, the two ports are a type and a code.
    let has_ports = ["tcp", "udp", "6", "17"].contains(&protocol);
    let mut names = [wide, narrow].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    names.all(|name| {
        let (wide, narrow) = (&wide[name], &narrow[name]);
        let ports = wide.as_i64().zip(narrow.as_i64()).filter(|_| has_ports);
        match name.as_str() {
            _ if is_same(wide, narrow) || REMARKS.contains(&name.as_str()) => true,
            "protocol" | "from_port" | "to_port" if is_any_protocol => true,
            "from_port" => ports.is_some_and(|(wide, narrow)| wide <= narrow),
            "to_port" => ports.is_some_and(|(wide, narrow)| wide >= narrow),
            "Condition" => has_all_conditions(narrow, wide),
            _ => is_matching(name) && matches_all(wide, narrow),
        }
    })
}

fn is_matching(field: &str) -> bool {
    let field = field.to_lowercase();
    MATCHING.iter().any(|part| field.contains(part)) && !EXCLUDING.iter().any(|part| field.contains(part))
}

/// An empty list may mean anything, so only another empty one matches all that it does.
fn matches_all(wide: &Value, narrow: &Value) -> bool {
    let matches = |wide: &Value, narrow: &Value| match (wide, narrow) {
        _ if wide == narrow || *wide == "*" || is_within(narrow, wide) => true,
        (Value::String(glob), Value::String(text)) => {
            !glob.contains('?') && WildMatch::new(glob).matches(text)
        }
        (Value::Object(wide), Value::Object(narrow)) => {
            narrow.iter().all(|(name, inner)| wide.get(name).is_some_and(|own| matches_all(own, inner)))
        }
        _ => false,
    };
    !is_empty(narrow) && items(narrow).iter().all(|one| items(wide).iter().any(|own| matches(own, one)))
}

/// Conditions must all hold, so more of them match less.
fn has_all_conditions(narrow: &Value, wide: &Value) -> bool {
    let entries = |map| Value::as_object(map).into_iter().flatten();
    entries(wide)
        .all(|(operator, tests)| entries(tests).all(|(key, own)| is_same(own, &narrow[operator][key])))
}

/// Apart from order, and from one value against a list of one.
fn is_same(one: &Value, other: &Value) -> bool {
    let has_all = |one, other| match items(other) {
        few if few.len() <= MOST_COMPARED => items(one).iter().all(|item| few.contains(item)),
        many => HashSet::<&Value>::from_iter(items(one)).is_subset(&many.iter().collect()),
    };
    let is_none = |value: &Value| is_unset(value) || *value == 0;
    (is_none(one) && is_none(other)) || (has_all(one, other) && has_all(other, one))
}

pub(super) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        single => std::slice::from_ref(single),
    }
}
