//! Elements of sets: splitting those that a provider merged, and reading them apart from spelling.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::format::SetRule;
use crate::drift::model::values::is_unset;

/// Plain values in lower case. Null, `false` and the empty string are no value.
pub type Texts = BTreeSet<String>;

/// An element's fields.
pub type Fields<'a> = BTreeMap<&'a str, Texts>;

/// The values at a dotted path, through any lists on the way. The empty path is `value` itself.
pub fn texts(value: &Value, path: &str) -> Texts {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| texts(item, path)).collect(),
        _ if !path.is_empty() => {
            let (key, rest) = path.split_once('.').unwrap_or((path, ""));
            field(value, key).map(|inner| texts(inner, rest)).unwrap_or_default()
        }
        _ if is_unset(value) => Texts::new(),
        Value::String(text) => Texts::from([text.to_lowercase()]),
        _ => Texts::from([value.to_string().to_lowercase()]),
    }
}

/// A state wraps a value of dynamic type, and a plan does not.
pub fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object.get(name).or_else(|| object.get("type").and(object.get("value"))?.get(name))
}

pub fn texts_at_any(value: &Value, paths: &[String]) -> Texts {
    paths.iter().flat_map(|path| texts(value, path)).collect()
}

/// Whether `values` has one of `wanted`, in which `""` stands for no value.
pub fn is_among(values: &Texts, wanted: &[String]) -> bool {
    wanted
        .iter()
        .any(|one| if one.is_empty() { values.is_empty() } else { values.contains(&one.to_lowercase()) })
}

/// The one form of "no value" for a source, so that equal atoms are equal as JSON.
fn emptied(value: &Value) -> Value {
    match value {
        Value::Array(_) => Value::Array(Vec::new()),
        Value::Bool(_) => Value::Bool(false),
        Value::String(_) => Value::String(String::new()),
        _ => Value::Null,
    }
}

impl SetRule {
    /// Copies of `element` with one source each.
    pub(super) fn atoms(&self, element: &Value) -> Vec<Value> {
        let Some(fields) = element.as_object() else { return vec![element.clone()] };
        let sources = || fields.iter().filter(|(name, _)| self.sources.contains(name));
        let mut blank = fields.clone();
        blank.extend(sources().map(|(name, value)| (name.clone(), emptied(value))));

        let mut atoms = Vec::new();
        for (name, value) in sources().filter(|(_, value)| !is_unset(value)) {
            let singles = match value {
                Value::Array(items) => items.iter().map(|item| Value::Array(vec![item.clone()])).collect(),
                _ => vec![value.clone()],
            };
            for single in singles {
                let mut atom = blank.clone();
                atom.insert(name.clone(), single);
                atoms.push(Value::Object(atom));
            }
        }
        if atoms.is_empty() { vec![element.clone()] } else { atoms }
    }

    /// Rewrites `fields` so that two spellings of one element come out equal.
    pub(super) fn normalize<'a>(&'a self, fields: &mut Fields<'a>, own_id: &Texts) {
        for (flag, source) in &self.own_id {
            if fields.remove(flag.as_str()).is_some_and(|values| !values.is_empty()) {
                fields.entry(source).or_default().extend(own_id.iter().cloned());
            }
        }
        for (name, values) in fields.iter_mut() {
            if let Some(separator) = self.after.get(*name) {
                let tail = |text: &String| text.rsplit(separator).next().unwrap_or(text).to_owned();
                *values = values.iter().map(tail).collect();
            }
            let mut groups = self.spellings.get(*name).into_iter().flatten();
            if values.len() <= 1
                && let Some(group) = groups.find(|group| is_among(values, group))
            {
                *values = group.iter().map(|spelling| spelling.to_lowercase()).collect();
            }
        }
        for (name, conditions) in &self.only_when {
            let has_meaning = conditions.iter().all(|(other, wanted)| {
                fields.get(other.as_str()).is_none_or(|values| is_among(values, wanted))
            });
            if !has_meaning {
                fields.remove(name.as_str());
            }
        }
    }
}
