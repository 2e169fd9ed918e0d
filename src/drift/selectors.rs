//! The tags and labels that something selects on, found in the states themselves.
//!
//! Putting such a tag back gives or takes access, a backup or traffic, whatever the tag is called.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cloud::provider_of;
use super::finding::{Change, Finding};
use super::lens::Knowledge;
use super::path::{AttributePath, Step};
use super::rules::SelectorRule;
use super::secrets::DigestKey;
use super::values::{document, is_empty};
use crate::graph::address::Address;

/// The fields in which `{ key = "Backup", value = "daily" }` and the like name their key, the likeliest first.
const KEY_FIELDS: [&str; 7] =
    ["key", "tag_key", "resource_tag_key", "condition_key", "tag", "tag_name", "name"];
/// A map of labels can have a key `name`, and is told from such a pair by having none of these beside it.
const VALUE_FIELDS: [&str; 3] = ["value", "values", "operator"];

/// One resource that selects on one key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Selector {
    /// Of the provider whose resources it selects, and of the key, which may be a secret.
    digest: String,
    by: Address,
}

/// The selectors of several stacks, by what they select.
pub struct Selectors<'a> {
    key: &'a DigestKey,
    by_digest: BTreeMap<String, (Option<&'a str>, Address)>,
}

impl Selector {
    pub fn new(
        by: &Address,
        provider: &str,
        key: &str,
        is_caseless: bool,
        digest_key: &DigestKey,
    ) -> Selector {
        Selector { digest: digest(provider, key, is_caseless, digest_key), by: by.clone() }
    }
}

fn digest(provider: &str, key: &str, is_caseless: bool, digest_key: &DigestKey) -> String {
    let key = if is_caseless { key.to_lowercase() } else { key.to_owned() };
    digest_key.digest(&format!("selector {provider} {is_caseless} {key}"))
}

impl<'a> Selectors<'a> {
    /// Each comes with the name of its stack, unless that is the one being judged.
    pub fn new<'s>(
        key: &'a DigestKey,
        all: impl IntoIterator<Item = (Option<&'a str>, &'s Selector)>,
    ) -> Selectors<'a> {
        let mut by_digest = BTreeMap::new();
        for (stack, Selector { digest, by }) in all {
            by_digest.entry(digest.clone()).or_insert_with(|| (stack, by.clone()));
        }
        Selectors { key, by_digest }
    }

    /// A resource that selects on this key of the resource at `address`, with its stack if that is another.
    pub fn selecting(&self, address: &Address, key: &str) -> Option<String> {
        let digests =
            [false, true].map(|is_caseless| digest(provider_of(address), key, is_caseless, self.key));
        let (stack, by) = digests.iter().find_map(|digest| self.by_digest.get(digest))?;
        Some(by.in_stack(*stack))
    }
}

/// One selector for each key that any of `objects` selects on.
pub fn selectors_in<'a>(
    objects: impl Iterator<Item = (&'a Address, &'a Value)>,
    knowledge: &Knowledge<'_>,
) -> Vec<Selector> {
    let mut found = BTreeMap::new();
    for (address, values) in objects {
        let mut search = Search { rules: knowledge.rules.selectors(address), keys: Vec::new() };
        search.descend(&mut AttributePath::default(), values);
        for (rule, key) in search.keys {
            found.entry((&rule.provider, rule.caseless, key)).or_insert(address);
        }
    }
    let found = found.into_iter();
    found
        .map(|((provider, caseless, key), by)| Selector::new(by, provider, &key, caseless, knowledge.key))
        .collect()
}

/// What resources select on as they really are, as far as their findings tell.
pub fn selectors_in_drift<'a>(
    findings: impl Iterator<Item = &'a Finding>,
    knowledge: &Knowledge<'_>,
) -> Vec<Selector> {
    let nest = |inner: Value, step: &Step| match step {
        Step::Key(key) => Value::from_iter([(key.clone(), inner)]),
        Step::Index(_) => inner,
    };
    let mut parts = Vec::new();
    for finding in findings {
        for Change { path, inside, real, .. } in &finding.changes {
            parts.push((&finding.address, path.0.iter().chain(&inside.0).rev().fold(real.clone(), nest)));
        }
    }
    selectors_in(parts.iter().map(|(address, part)| (*address, part)), knowledge)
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
            Value::String(text) => match document(value) {
                Some(inner) => self.descend(path, &inner),
                None => {
                    self.read_text(text);
                    yaml_documents(text).iter().for_each(|inner| self.descend(path, inner));
                }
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
            let has_value = VALUE_FIELDS.iter().any(|name| by_name.contains_key(*name));
            let mut key_fields = KEY_FIELDS.iter().filter(|name| **name != "name" || has_value);
            let named = key_fields.find_map(|name| by_name.get(*name)?.as_str());
            keys.extend(named.map(str::to_owned));
            // What looks like a pair may be a map all the same.
            for (name, field) in fields {
                match field {
                    Value::Null => {}
                    Value::Array(_)
                        if named.is_some_and(|key| key != "tag-key") && snake_case(name) == "values" => {}
                    Value::Array(_) | Value::Object(_) => keys_in(field, keys),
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

/// Helm's values, manifests and CloudFormation's templates are YAML. Most other text is not worth parsing.
fn yaml_documents(text: &str) -> Option<Value> {
    let may_select = || ["tag", "label", "selector"].iter().any(|word| text.to_lowercase().contains(word));
    if !(text.contains(": ") && may_select()) {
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
