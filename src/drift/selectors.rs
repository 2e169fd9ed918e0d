//! The tags and labels that something selects on, found in the states themselves.
//!
//! Putting such a tag back gives or takes access, a backup or traffic, whatever the tag is called.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cloud::provider_of;
use super::path::{AttributePath, Step};
use super::rules::{Rules, SelectorRule};
use super::values::{document, is_empty};
use crate::graph::address::Address;

/// The fields in which `{ key = "Backup", value = "daily" }` and the like name their key, the likeliest first.
const KEY_FIELDS: [&str; 6] = ["key", "tag_key", "resource_tag_key", "tag", "tag_name", "name"];
/// A map of labels can have a key `name`, and is told from such a pair by having none of these beside it.
const VALUE_FIELDS: [&str; 3] = ["value", "values", "operator"];

/// One resource that selects on one key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Selector {
    /// Whose resources it selects.
    pub provider: String,
    /// In lower case if `is_caseless`.
    pub key: String,
    pub is_caseless: bool,
    pub by: Address,
}

/// The selectors of several stacks, by what they select.
#[derive(Default)]
pub struct Selectors<'a>(BTreeMap<(&'a str, bool, &'a str), (Option<&'a str>, &'a Address)>);

impl<'a> Selectors<'a> {
    /// Each comes with the name of its stack, unless that is the one being judged.
    pub fn new(all: impl IntoIterator<Item = (Option<&'a str>, &'a Selector)>) -> Selectors<'a> {
        let mut by_key = BTreeMap::new();
        for (stack, Selector { provider, key, is_caseless, by }) in all {
            by_key.entry((provider.as_str(), *is_caseless, key.as_str())).or_insert((stack, by));
        }
        Selectors(by_key)
    }

    /// A resource that selects on this key of the resource at `address`, with its stack if that is another.
    pub fn selecting(&self, address: &Address, key: &str) -> Option<String> {
        let (provider, lower) = (provider_of(address), key.to_lowercase());
        let (stack, by) =
            self.0.get(&(provider, false, key)).or_else(|| self.0.get(&(provider, true, &lower)))?;
        Some(by.in_stack(*stack))
    }
}

/// One selector for each key that any of `objects` selects on.
pub fn selectors_in<'a>(
    objects: impl Iterator<Item = (&'a Address, &'a Value)>,
    rules: &Rules,
) -> Vec<Selector> {
    let mut found = BTreeMap::new();
    for (address, values) in objects {
        let mut search = Search { rules: rules.selectors(address), keys: Vec::new() };
        search.descend(&mut AttributePath::default(), values);
        for (rule, key) in search.keys {
            let key = if rule.caseless { key.to_lowercase() } else { key };
            found.entry((rule.provider.clone(), rule.caseless, key)).or_insert(address);
        }
    }
    let selector = |((provider, is_caseless, key), by): (_, &Address)| Selector {
        provider,
        key,
        is_caseless,
        by: by.clone(),
    };
    found.into_iter().map(selector).collect()
}

struct Search<'a> {
    rules: Vec<&'a SelectorRule>,
    keys: Vec<(&'a SelectorRule, String)>,
}

impl Search<'_> {
    /// `path` has no indexes, and its keys are in `snake_case`. It goes on into JSON documents.
    fn descend(&mut self, path: &mut AttributePath, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.descend(path, item)),
            Value::Object(fields) => {
                for (name, field) in fields.iter().filter(|(_, field)| !is_empty(field)) {
                    self.read_text(name);
                    let parent = path.clone();
                    path.0.push(Step::Key(snake_case(name)));
                    for rule in self.rules.iter().filter(|rule| rule.covers(path) && !rule.covers(&parent)) {
                        let mut keys = Vec::new();
                        keys_in(field, &mut keys);
                        self.keys.extend(keys.into_iter().map(|key| (*rule, key)));
                    }
                    self.descend(path, field);
                    path.0.pop();
                }
            }
            Value::String(text) => match document(value).or_else(|| yaml_documents(text)) {
                Some(inner) => self.descend(path, &inner),
                None => self.read_text(text),
            },
            _ => {}
        }
    }

    fn read_text(&mut self, text: &str) {
        for rule in &self.rules {
            let matches = rule
                .text
                .iter()
                .flat_map(|patterns| patterns.iter())
                .flat_map(|pattern| pattern.captures_iter(text));
            self.keys.extend(
                matches.filter_map(|groups| Some((*rule, groups.name("key")?.as_str().trim().to_owned()))),
            );
        }
    }
}

/// The keys that a selector names: those of its maps, of its pairs, and of text such as `app=web,tier`.
fn keys_in(selector: &Value, keys: &mut Vec<String>) {
    match selector {
        Value::Array(items) => items.iter().for_each(|item| keys_in(item, keys)),
        Value::Object(fields) => {
            let by_name: BTreeMap<String, &Value> =
                fields.iter().map(|(name, field)| (snake_case(name), field)).collect();
            let has_value = by_name.keys().any(|name| VALUE_FIELDS.iter().any(|field| name.ends_with(field)));
            let mut key_fields = KEY_FIELDS.iter().filter(|name| **name != "name" || has_value);
            let named = key_fields.find_map(|name| by_name.get(*name)?.as_str());
            match named {
                Some("tag-key") => by_name.get("values").into_iter().for_each(|values| keys_in(values, keys)),
                Some(key) => keys.push(key.to_owned()),
                None => {}
            }
            for (name, field) in fields.iter().filter(|_| named.is_none() || !has_value) {
                match field {
                    Value::Array(_) | Value::Object(_) => keys_in(field, keys),
                    Value::Null => {}
                    _ => keys.push(name.clone()),
                }
            }
        }
        Value::String(text) => {
            let terms = text
                .split(',')
                .filter_map(|term| term.trim_start_matches([' ', '!']).split(['=', '!', ' ']).next());
            keys.extend(terms.chain([text.as_str()]).filter(|key| !key.is_empty()).map(str::to_owned));
        }
        _ => {}
    }
}

/// Helm's values and `kubectl`'s manifests are YAML. Text that names no selector is not worth parsing.
fn yaml_documents(text: &str) -> Option<Value> {
    if !(text.contains("elector") || text.contains("matchLabels") || text.contains("matchExpressions")) {
        return None;
    }
    let documents: Vec<Value> = serde_saphyr::from_multiple(text).ok()?;
    Some(documents.into_iter().filter(Value::is_object).collect::<Value>()).filter(|all| !is_empty(all))
}

/// `matchLabels`, `TagFilters` and `aws:TagKeys` as a provider would name them.
fn snake_case(name: &str) -> String {
    let mut snake = String::with_capacity(name.len());
    let mut previous = '_';
    for letter in name.chars() {
        snake.extend((letter.is_uppercase() && previous.is_lowercase()).then_some('_'));
        snake.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { '_' });
        previous = letter;
    }
    snake
}

#[cfg(test)]
mod tests;
