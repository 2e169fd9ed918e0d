//! Walking attribute values.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::path::{AttributePath, Step};

/// So many are quicker to go through than to look up.
const FEW_PATHS: usize = 8;

/// Null, or an empty string, list or map.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Empty, or `false`.
pub fn is_unset(value: &Value) -> bool {
    is_empty(value) || *value == false
}

/// As `to_string`, which is slower for going through a formatter.
pub fn json(value: &Value) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// The JSON object or array that a string attribute holds, if it holds one.
pub fn document(value: &Value) -> Option<Value> {
    let text = value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))?;
    serde_json::from_str(text).ok()
}

/// A state's attributes as a plan shows them. The state keeps a value whose type the schema leaves open
/// as `{ value, type }`.
pub fn without_types(attributes: &Value) -> Value {
    fn unwrap(value: &mut Value, is_attribute: bool) {
        let is_type = match &value["type"] {
            Value::Array(parts) => {
                let kinds = ["list", "set", "map", "object", "tuple"];
                parts.len() > 1 && kinds.iter().any(|kind| parts[0] == *kind)
            }
            // Further in, this may as well be a block with these two fields.
            name => is_attribute && ["string", "number", "bool"].iter().any(|kind| name == kind),
        };
        if is_type && let Some(fields) = value.as_object_mut().filter(|fields| fields.len() == 2) {
            *value = fields.remove("value").unwrap_or_else(|| fields.clone().into());
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| unwrap(item, false)),
            Value::Object(fields) => fields.values_mut().for_each(|field| unwrap(field, false)),
            _ => {}
        }
    }
    let mut attributes = attributes.clone();
    attributes.as_object_mut().into_iter().flatten().for_each(|(_, value)| unwrap(value, true));
    attributes
}

/// Calls `visit` on a value and on everything in it, parents first.
pub fn walk<'a>(
    path: &mut AttributePath,
    value: &'a Value,
    visit: &mut impl FnMut(&AttributePath, &'a Value),
) {
    visit(path, value);
    let mut descend = |step: Step, child: &'a Value| {
        path.0.push(step);
        walk(path, child, visit);
        path.0.pop();
    };
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| descend(Step::Index(index), item))
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| descend(Step::Key(key.clone()), field))
        }
        _ => {}
    }
}

/// The scalars that are not empty, with their paths under `base`.
pub fn leaves<'a>(base: &AttributePath, value: &'a Value) -> Vec<(AttributePath, &'a Value)> {
    let mut found = Vec::new();
    walk(&mut base.clone(), value, &mut |path, inner| {
        if !(inner.is_array() || inner.is_object() || is_empty(inner)) {
            found.push((path.clone(), inner));
        }
    });
    found
}

/// Paths without their indexes. An element's position differs from one side of a comparison to the
/// other, so what holds for a field of one element is taken to hold for that field of all of them.
#[derive(Debug, Clone, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct KeyPaths(BTreeSet<Vec<String>>);

impl KeyPaths {
    /// The places where a mask from the plan JSON is `true`.
    pub fn marked_in(mask: &Value) -> KeyPaths {
        let marked = leaves(&AttributePath::default(), mask).into_iter().filter(|(_, flag)| **flag == true);
        marked.map(|(path, _)| path).collect()
    }

    pub fn insert(&mut self, path: &AttributePath) {
        self.0.insert(keys(path));
    }

    pub fn include(&mut self, other: &KeyPaths) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn remove(&mut self, path: &AttributePath) {
        self.0.remove(&keys(path));
    }

    /// Whether `path` is one of these, or lies under one.
    pub fn covers(&self, path: &AttributePath) -> bool {
        if self.0.len() <= FEW_PATHS {
            return self.0.iter().any(|own| key_steps(path).take(own.len()).eq(own));
        }
        let keys = keys(path);
        (0..=keys.len()).any(|length| self.0.contains(&keys[..length]))
    }

    /// Whether one of these is `path`, or lies under it.
    pub fn reaches(&self, path: &AttributePath) -> bool {
        let keys = keys(path);
        self.0.range(keys.clone()..).next().is_some_and(|next| next.starts_with(&keys))
    }

    /// Ends each path before its first key that is `unwanted`, so that it covers the whole map.
    pub fn widen_at(&mut self, unwanted: impl Fn(&str) -> bool) {
        let widen = |keys: &Vec<String>| keys.iter().take_while(|key| !unwanted(key)).cloned().collect();
        self.0 = self.0.iter().map(widen).collect();
    }

    /// Adds the same places under `to` for each one under `from`.
    pub fn copy_between(&mut self, from: &str, to: &str) {
        let under = self.0.iter().filter(|keys| keys.first().is_some_and(|first| first == from));
        let copies: Vec<_> = under.map(|keys| [&[to.to_owned()], &keys[1..]].concat()).collect();
        self.0.extend(copies);
    }
}

impl FromIterator<AttributePath> for KeyPaths {
    fn from_iter<I: IntoIterator<Item = AttributePath>>(paths: I) -> Self {
        KeyPaths(paths.into_iter().map(|path| keys(&path)).collect())
    }
}

fn keys(path: &AttributePath) -> Vec<String> {
    key_steps(path).cloned().collect()
}

fn key_steps(path: &AttributePath) -> impl Iterator<Item = &String> {
    path.0.iter().filter_map(|step| match step {
        Step::Key(key) => Some(key),
        Step::Index(_) => None,
    })
}
