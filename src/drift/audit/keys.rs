//! What the keys of all clouds have in common.

use std::collections::BTreeSet;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::drift::rules::{AuditRules, field};

/// Keys are stored, so they have one length and do not spell out a name.
pub fn digests(keys: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    keys.into_iter().map(|key| digest(&key)).collect()
}

pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text.as_bytes())[..16])
}

/// The key that an object's deletion gives, and that all which goes with the object has.
pub fn gone(key: &str) -> String {
    format!("{key}\ngone")
}

/// The text at a JSON pointer, unless it is empty.
pub fn text<'v>(value: &'v Value, pointer: &str) -> Option<&'v str> {
    value.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}

/// A list's items, or a lone value as a list of one.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        _ => std::slice::from_ref(value),
    }
}

/// A resource's attributes, without those that a rule calls secret.
pub struct Attributes<'a> {
    pub values: &'a Value,
    pub rules: &'a AuditRules<'a>,
}

impl Attributes<'_> {
    /// The values at a dotted path, which passes through lists. `true` is empty text, and `false` is no value.
    pub fn all(&self, path: &str) -> Vec<String> {
        let mut found = vec![self.values];
        for name in path.split('.') {
            found = found.into_iter().filter_map(|value| field(value, name)).flat_map(items).collect();
        }
        if found.is_empty() || self.rules.is_secret(path) {
            return Vec::new();
        }
        let as_text = |value: &Value| match value {
            Value::String(text) if !text.is_empty() => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            Value::Bool(true) => Some(String::new()),
            _ => None,
        };
        found.into_iter().filter_map(as_text).collect()
    }

    pub fn get(&self, path: &str) -> Option<String> {
        self.all(path).into_iter().next()
    }

    /// A template with each `{path}` or `{path|default}` filled in, once for each value. None if one has no value.
    pub fn fill(&self, template: &str) -> Vec<String> {
        let mut filled = vec![String::new()];
        let mut rest = template;
        while let Some((before, after)) = rest.split_once('{')
            && let Some((hole, after)) = after.split_once('}')
        {
            let (path, default) = hole.split_once('|').map_or((hole, None), |(path, or)| (path, Some(or)));
            let mut values = self.all(path);
            if values.is_empty() {
                values.extend(default.map(str::to_owned));
            }
            filled = (filled.iter())
                .flat_map(|start| values.iter().map(move |value| format!("{start}{before}{value}")))
                .collect();
            rest = after;
        }
        filled.into_iter().map(|start| start + rest).collect()
    }

    /// The packs' `keys` for this resource, filled in.
    pub fn listed_keys(&self) -> Vec<String> {
        self.rules.entries.iter().flat_map(|rule| &rule.keys).flat_map(|key| self.fill(key)).collect()
    }
}
