//! One small change to a value, and the changes that lie between what the code says and what is real.

use serde_json::{Map, Value, json};

use super::elements::{is_padding, same_value};
use super::program::values::{
    Gap, decoded, document, has_failed, index_of, is_hole, is_plain, is_unknown, key_of, part_at, parts,
};
use crate::drift::model::path::Step;

/// Longer lists are replaced whole, since pairing their elements costs the square of their length.
const LONGEST_LIST: usize = 256;

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// It leads into encoded documents too. A count is taken for a list of its instances.
    pub path: Vec<Step>,
    pub action: Action,
    /// What was deployed at the path, or null if that is not known.
    pub deployed: Value,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Null takes the member or element out.
    Set(Value),
    Add(Value),
}

impl Change {
    pub fn set(value: Value) -> Change {
        Change { path: Vec::new(), action: Action::Set(value), deployed: Value::Null }
    }

    pub fn add(element: Value) -> Change {
        Change { action: Action::Add(element), ..Change::set(Value::Null) }
    }

    pub fn removal(path: &[Step]) -> Change {
        Change::set(Value::Null).at(path)
    }

    pub fn at(&self, path: &[Step]) -> Change {
        Change { path: path.to_vec(), ..self.clone() }
    }

    pub fn under(&self, path: &[Step]) -> Change {
        self.at(&[path, &self.path].concat())
    }

    /// The value that is to stand in the place of the whole.
    pub fn whole(&self) -> Option<&Value> {
        match &self.action {
            Action::Set(value) if self.path.is_empty() => Some(value),
            _ => None,
        }
    }

    pub fn is_removal(&self) -> bool {
        self.whole().is_some_and(Value::is_null)
    }

    pub fn onto(&self, base: &Value) -> Option<Value> {
        let Some((step, rest)) = self.path.split_first() else {
            return match (&self.action, base) {
                (Action::Set(value), _) => Some(value.clone()),
                (Action::Add(element), Value::Null) => Some(json!([element])),
                (Action::Add(element), _) => {
                    Some(base.as_array()?.iter().chain([element]).cloned().collect())
                }
            };
        };
        let (inner, mut value) = (self.at(rest), base.clone());
        if value.is_null() {
            value = if matches!(step, Step::Key(_)) { json!({}) } else { json!([]) };
        }
        match &mut value {
            hole if is_hole(hole) => return None,
            Value::Object(members) if inner.is_removal() => _ = members.remove(&key_of(step)),
            Value::Object(members) => {
                let member = members.entry(key_of(step)).or_insert(Value::Null);
                *member = inner.onto(member)?;
            }
            Value::Array(elements) => match index_of(step)? {
                index if index < elements.len() && inner.is_removal() => _ = elements.remove(index),
                index if index < elements.len() => elements[index] = inner.onto(&elements[index])?,
                index if index == elements.len() && !inner.is_removal() => {
                    elements.push(inner.onto(&Value::Null)?)
                }
                _ => return None,
            },
            Value::Number(count) if inner.is_removal() => {
                return Some(count.as_u64()?.checked_sub(1)?.into());
            }
            _ => return None,
        }
        Some(value)
    }

    /// The same change, for a place that is to stand in for `base` and so has to say all of it.
    pub fn replacing(&self, base: &Value) -> Option<Change> {
        if self.whole().is_some() {
            Some(self.clone())
        } else {
            self.onto(base).filter(is_plain).map(Change::set)
        }
    }

    pub fn is_made_in(&self, value: &Value) -> bool {
        if let (Some(count), [Step::Index(index)]) = (value.as_u64(), self.path.as_slice()) {
            return count <= *index as u64;
        }
        match (part_at(value, &self.path), &self.action) {
            (Err(gap), action) => gap == Gap::Missing && *action == Action::Set(Value::Null),
            (Ok(found), Action::Set(wanted)) => agrees(found, wanted),
            (Ok(found), Action::Add(element)) => parts(found).any(|it| is_plain(it) && agrees(it, element)),
        }
    }
}

/// Whether `code` could give `real`, once its holes and the provider's defaults are filled in.
pub fn could_give(code: &Value, real: &Value) -> bool {
    match (code, real) {
        _ if code.is_null() || is_unknown(code) => true,
        (Value::Object(members), Value::Object(_)) if !is_hole(code) => {
            members.iter().all(|(name, member)| could_give(member, &real[name]))
        }
        (Value::Array(written), Value::Array(elements)) => {
            written.iter().all(|one| elements.iter().any(|other| could_give(one, other)))
                && elements.iter().all(|other| written.iter().any(|one| could_give(one, other)))
        }
        _ => agrees(code, real),
    }
}

pub fn agrees(code: &Value, real: &Value) -> bool {
    differences(code, &Value::Null, real).is_empty()
}

/// What has not moved since it was `deployed` is left alone, however the code spells it.
pub fn differences(code: &Value, deployed: &Value, real: &Value) -> Vec<Change> {
    Comparison { is_document: false, is_member: false }.of(code, deployed, real)
}

#[derive(Clone, Copy)]
struct Comparison {
    /// In a policy, a list of one and its element mean the same.
    is_document: bool,
    is_member: bool,
}

impl Comparison {
    fn of(self, code: &Value, deployed: &Value, real: &Value) -> Vec<Change> {
        let set = || vec![Change { deployed: deployed.clone(), ..Change::set(real.clone()) }];
        let one =
            |value: &Value| if value.is_array() || value.is_null() { value.clone() } else { json!([value]) };
        if code == real || (deployed == real && !deployed.is_null()) {
            return Vec::new();
        } else if let Some((inner, real)) = document(code).zip(decoded(real)) {
            let deployed = decoded(deployed).unwrap_or_default();
            return Comparison { is_document: true, is_member: true }.of(inner, &deployed, &real);
        }
        match (code, real) {
            _ if is_unknown(code) && deployed.is_null() => Vec::new(),
            _ if is_hole(code) => set(),
            (Value::Null, _) => {
                let is_default = self.is_member
                    && !self.is_document
                    && deployed.is_null()
                    && (*real == false || *real == 0);
                if is_default || is_padding("", real) { Vec::new() } else { set() }
            }
            (_, Value::Null) if is_padding("", code) => Vec::new(),
            (Value::Object(written), Value::Object(members)) => self.of_members(written, deployed, members),
            (Value::Array(written), Value::Array(elements))
                if written.len().max(elements.len()) <= LONGEST_LIST =>
            {
                self.of_elements(written, one(deployed).as_array().map_or(&[], Vec::as_slice), elements)
            }
            // A lone nested block is an object in some schemas and a list of one in others.
            (Value::Array(_), _)
                if real.is_object() || (self.is_document && !real.is_null() && !real.is_array()) =>
            {
                self.of(code, deployed, &one(real))
            }
            (_, Value::Array(elements)) if elements.len() == 1 && (self.is_document || code.is_object()) => {
                self.of(code, &one(deployed)[0], &elements[0])
            }
            _ if same_value(code, real) => Vec::new(),
            _ => set(),
        }
    }

    fn of_members(
        self,
        written: &Map<String, Value>,
        deployed: &Value,
        real: &Map<String, Value>,
    ) -> Vec<Change> {
        let inner = Comparison { is_member: true, ..self };
        let names = real.keys().chain(written.keys().filter(|name| !real.contains_key(*name)));
        let changes = names.flat_map(|name| {
            let (code, now) =
                (written.get(name).unwrap_or(&Value::Null), real.get(name).unwrap_or(&Value::Null));
            let was_never_there = deployed.is_object() && deployed[name].is_null() && now.is_null();
            let changes = if was_never_there && !has_failed(code) {
                Vec::new()
            } else {
                inner.of(code, &deployed[name], now)
            };
            changes.into_iter().map(|change| change.under(&[Step::Key(name.clone())]))
        });
        changes.collect()
    }

    /// Pairs the elements that are most alike. The rest are added or removed.
    fn of_elements(self, written: &[Value], deployed: &[Value], real: &[Value]) -> Vec<Change> {
        let mut origins = vec![&Value::Null; written.len()];
        for (own, other) in pairs(written, deployed) {
            origins[own] = &deployed[other];
        }
        // Where the code has a hole, what was deployed from it tells which real element it is.
        let seen: Vec<_> = written.iter().zip(&origins).map(|(code, origin)| filled(code, origin)).collect();
        let paired = pairs(&seen, real);
        let within = |&(own, other): &(usize, usize)| {
            let changes = self.of(&written[own], origins[own], &real[other]);
            changes.into_iter().map(move |change| change.under(&[Step::Index(own)]))
        };
        let mut changes: Vec<_> = paired.iter().flat_map(within).collect();
        let gone = (0..written.len()).rev().filter(|own| paired.iter().all(|pair| pair.0 != *own));
        changes.extend(gone.map(|own| Change::removal(&[Step::Index(own)])));
        let new = (0..real.len()).filter(|other| paired.iter().all(|pair| pair.1 != *other));
        changes.extend(new.map(|other| Change::add(real[other].clone())));

        let order_matters = !self.is_document && !deployed.is_empty() && written.iter().all(is_plain);
        if changes.is_empty() && order_matters && paired.iter().any(|(own, other)| own != other) {
            return vec![Change::set(real.to_vec().into())];
        }
        changes
    }
}

fn filled(code: &Value, deployed: &Value) -> Value {
    if is_plain(code) || deployed.is_null() { code.clone() } else { deployed.clone() }
}

/// Positions in the two lists: as many pairs as the shorter has elements, the most alike first.
fn pairs(one: &[Value], other: &[Value]) -> Vec<(usize, usize)> {
    let all = (0..one.len()).flat_map(|left| (0..other.len()).map(move |right| (left, right)));
    let mut all: Vec<_> = all.collect();
    all.sort_by_cached_key(|&(left, right)| {
        (
            one[left] != other[right],
            std::cmp::Reverse(likeness(&one[left], &other[right])),
            left.abs_diff(right),
        )
    });
    let mut pairs: Vec<(usize, usize)> = Vec::new();
    for (left, right) in all {
        if pairs.iter().all(|pair| pair.0 != left && pair.1 != right) {
            pairs.push((left, right));
        }
    }
    pairs.sort_unstable();
    pairs
}

/// Counts the scalars that two values have in common, with half a point for a hole.
pub fn likeness(one: &Value, other: &Value) -> usize {
    match (one, other) {
        _ if is_unknown(one) => 1,
        (Value::Object(members), Value::Object(_)) => {
            members.iter().map(|(name, it)| likeness(it, &other[name])).sum()
        }
        (Value::Array(elements), _) => elements.iter().map(|element| likeness(element, other)).sum(),
        (_, Value::Array(elements)) => {
            elements.iter().map(|element| likeness(one, element)).max().unwrap_or(0)
        }
        _ => 2 * usize::from(!one.is_null() && same_value(one, other)),
    }
}
