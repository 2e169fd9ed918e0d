//! The last check before a tag is reverted unattended. No list of the ways to select is complete, so a key
//! that stands anywhere else in a state is left to a person.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::mentions::decoded;
use super::snake_case;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::{document, leaves};
use crate::drift::rules::Rules;
use crate::graph::address::Address;
use crate::graph::state::State;

/// Words that any estate is full of, in small letters and without separators.
const EVERYDAY_KEYS: [&str; 24] = [
    "name",
    "owner",
    "team",
    "env",
    "environment",
    "stage",
    "project",
    "app",
    "application",
    "service",
    "component",
    "version",
    "description",
    "purpose",
    "contact",
    "department",
    "costcenter",
    "costcentre",
    "managedby",
    "createdby",
    "terraform",
    "repository",
    "region",
    "type",
];

pub fn is_everyday(key: &str) -> bool {
    EVERYDAY_KEYS.contains(&key.to_lowercase().replace(['-', '_', ' '], "").as_str())
}

/// For each of `keys` that `state` has other than as a tag, a resource that has it.
pub fn occurrences(keys: &BTreeSet<String>, state: &State, rules: &Rules) -> BTreeMap<String, Address> {
    let mut found = BTreeMap::new();
    for key in keys {
        let has_it = |(address, values): &(&Address, &Value)| {
            let own_tags = rules.own_tags(address);
            stands_in(values, key, &AttributePath::default(), &|path| {
                own_tags.iter().any(|own| own.covers(path))
            })
        };
        let mut objects = state.instances.iter().map(|(address, instance)| (address, &instance.attributes));
        if let Some((address, _)) = objects.find(has_it) {
            found.insert(key.clone(), address.clone());
        }
    }
    found
}

/// `base` is where `value` stands, as the patterns of own tags spell paths.
fn stands_in(
    value: &Value,
    key: &str,
    base: &AttributePath,
    is_own_tag: &dyn Fn(&AttributePath) -> bool,
) -> bool {
    leaves(&AttributePath::default(), value).into_iter().any(|(inner, leaf)| {
        let names =
            inner.0.iter().filter_map(|step| if let Step::Key(name) = step { Some(name) } else { None });
        let text = leaf.as_str().unwrap_or_default();
        let unpacked = decoded(text).filter(|unpacked| unpacked.contains(key));
        // A name in small letters may be one of the provider's attributes, unless it is inside a document.
        let may_be_a_name = !base.0.is_empty() || key != snake_case(key);
        let is_a_name = may_be_a_name && names.clone().any(|name| has_word(name, key));
        if !is_a_name && !text.contains(key) && unpacked.is_none() {
            return false;
        }
        let mut path = base.clone();
        path.0.extend(names.map(|name| Step::Key(snake_case(name))));
        if is_own_tag(&path) || is_own_name(&path) {
            return false;
        }
        is_a_name
            || match document(leaf) {
                Some(document) => stands_in(&document, key, &path, is_own_tag),
                None => has_word(unpacked.as_deref().unwrap_or(text), key),
            }
    })
}

/// What an object is called selects nothing.
fn is_own_name(path: &AttributePath) -> bool {
    match path.0.as_slice() {
        [Step::Key(name)] => ["id", "arn", "name", "bucket", "description"].contains(&name.as_str()),
        [Step::Key(block), Step::Key(name)] => block == "metadata" && name == "name",
        _ => false,
    }
}

fn has_word(text: &str, key: &str) -> bool {
    let goes_on = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '-';
    text.match_indices(key).any(|(start, _)| {
        let before = &text[..start];
        // In JSON that is held as text, a line ends in `\n`.
        (!before.ends_with(goes_on) || before.ends_with("\\n"))
            && !text[start + key.len()..].starts_with(goes_on)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::drift::judge::tests::RULES;
    use crate::drift::judge::tests::model::Estate;

    #[test]
    fn a_key_occurs_wherever_it_is_a_word_but_not_as_a_tag_or_an_objects_name() {
        for (key, values, occurs) in [
            ("Nightly", json!({ "input": r#"{"match":{"Nightly":"true"}}"# }), true),
            ("Nightly", json!({ "anything": [{ "at_all": "stop unless Nightly" }] }), true),
            ("Nightly", json!({ "settings": { "Nightly": "true" } }), true),
            ("Nightly", json!({ "user_data": "c3RvcCBOaWdodGx5" }), true),
            ("lane", json!({ "data": { "router.yaml": "backends:\n  lane: live\n" } }), true),
            ("lane", json!({ "policy": r#"{"lane":"live"}"# }), true),
            ("lane", json!({ "lane": "live" }), false),
            ("lane", json!({ "note": "fast-lane planes" }), false),
            ("Nightly", json!({ "tags": { "Nightly": "Nightly" }, "tags_all": { "Nightly": "a" } }), false),
            ("Nightly", json!({ "name": "Nightly", "description": "the Nightly job" }), false),
            ("Nightly", json!({ "body": r#"{"metadata":{"labels":{"Nightly":"a"}}}"# }), false),
        ] {
            let state = Estate::default().with("any_thing.a", values.clone(), json!({})).pass().state;
            assert_eq!(
                occurrences(&[key.to_owned()].into(), &state, &RULES).contains_key(key),
                occurs,
                "{values}"
            );
        }
    }

    #[test]
    fn everyday_keys_are_known_in_any_spelling() {
        assert_eq!(
            ["Owner", "cost-center", "Managed By", "Nightly"].map(is_everyday),
            [true, true, true, false]
        );
    }
}
