//! The tags and labels that something selects on, found in the states themselves.
//!
//! Putting such a tag back gives or takes access, a backup or traffic, whatever the tag is called.

mod code;
mod mentions;
pub mod occurrences;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

pub use self::code::{CodeSelectors, Lookup, Script, TagRead};
use self::mentions::{decoded, given_keys, is_input, mentions};
pub use self::mentions::{is_code_about_tags, parts, speaks_of_tags};
use super::cloud::provider_of;
use crate::drift::model::finding::{Change, Finding};
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::piece::{LARGE, Piece, text_or_null, whole};
use crate::drift::model::values::is_empty;
use crate::drift::rules::{AttributePattern, SelectorRule};
use crate::drift::secrets::DigestKey;
use crate::drift::view::Knowledge;
use crate::graph::address::Address;
use crate::text::Memo;

/// The fields in which `{ key = "Backup", value = "daily" }` and the like name their key, the likeliest first.
const KEY_FIELDS: [&str; 7] =
    ["key", "tag_key", "resource_tag_key", "condition_key", "tag", "tag_name", "name"];
/// A map of labels can have a key `name`, and is told from such a pair by having none of these beside it.
const VALUE_FIELDS: [&str; 3] = ["value", "values", "operator"];

/// Stands for the provider of a key that is only mentioned.
const ANY_PROVIDER: &str = "*";

/// One resource that selects on one key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Selector {
    /// Of the provider or the type whose resources it selects, and of the key, which may be a secret.
    digest: String,
    /// An address, or a place in the code.
    by: String,
}

/// The selectors of several stacks, by what they select.
pub struct Selectors<'a> {
    key: &'a DigestKey,
    by_digest: BTreeMap<String, (Option<&'a str>, String)>,
    /// By the resource's type, and the key.
    answers: Memo<(String, String), Option<String>>,
}

impl Selector {
    pub fn new(
        by: impl Display,
        scope: &str,
        key: &str,
        is_caseless: bool,
        digest_key: &DigestKey,
    ) -> Selector {
        Selector { digest: digest(scope, key, is_caseless, digest_key), by: by.to_string() }
    }
}

fn digest(scope: &str, key: &str, is_caseless: bool, digest_key: &DigestKey) -> String {
    let key = if is_caseless { key.to_lowercase() } else { key.to_owned() };
    digest_key.digest(&format!("selector {scope} {is_caseless} {key}"))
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
        Selectors { key, by_digest, answers: Memo::default() }
    }

    /// What selects on this key of the resource at `address`, as "X selects on". The key may be a secret, and is left out.
    pub fn selecting(&self, address: &Address, key: &str) -> Option<String> {
        if self.by_digest.is_empty() {
            return None;
        }
        let question = (address.resource_type.clone(), key.to_owned());
        Option::clone(&self.answers.get(&question, || self.search(address, key)))
    }

    fn search(&self, address: &Address, key: &str) -> Option<String> {
        let find = |scope: &str, key: &str, is_caseless| {
            let (stack, by) = self.by_digest.get(&digest(scope, key, is_caseless, self.key))?;
            Some(stack.map_or_else(|| by.clone(), |stack| format!("{by} in the stack {stack}")))
        };
        let provider = provider_of(address);
        if let Some(by) = find(provider, key, false).or_else(|| find(provider, key, true)) {
            return Some(format!("{by} selects on"));
        }
        let of_type = &address.resource_type;
        let read = [(of_type.as_str(), key), (of_type, "*"), (ANY_PROVIDER, key)];
        if let Some(by) = read.into_iter().find_map(|(scope, key)| find(scope, key, false)) {
            return Some(format!("{by} may select on"));
        }
        // `Night*` selects every key that begins so, and `*` all.
        let ends = key.char_indices().map(|(end, _)| end).chain([key.len()]);
        for pattern in ends.map(|end| format!("{}*", &key[..end])) {
            if let Some(by) = find(provider, &pattern, false).or_else(|| find(provider, &pattern, true)) {
                return Some(format!("{by} may select on"));
            }
        }
        let mentioning: Option<Vec<String>> =
            parts(key).map(|part| find(ANY_PROVIDER, part, false)).collect();
        // Prometheus writes `app.io/tier` as `app_io_tier`.
        let respelt = key.replace(|letter: char| !letter.is_alphanumeric(), "_");
        let by = mentioning.and_then(|mut all| all.pop()).or_else(|| find(ANY_PROVIDER, &respelt, false))?;
        Some(format!("{by} may select on"))
    }
}

/// One selector for each key that any of `objects` selects on.
pub fn selectors_in<'a>(
    objects: impl Iterator<Item = (&'a Address, &'a Value)>,
    knowledge: &Knowledge<'_>,
) -> Vec<Selector> {
    let mut found = BTreeMap::new();
    for (address, values) in objects {
        for selector in selected_by(address, values, knowledge) {
            found.entry(selector).or_insert(address);
        }
    }
    let found = found.into_iter();
    found
        .map(|((provider, caseless, key), by)| Selector::new(by, provider, &key, caseless, knowledge.key))
        .collect()
}

/// The keys that one object selects on: each with its provider, and whether letter case is ignored.
fn selected_by<'a>(
    address: &Address,
    values: &Value,
    knowledge: &Knowledge<'a>,
) -> Vec<(&'a str, bool, String)> {
    let (rules, own_tags) = (knowledge.rules.selectors(address), knowledge.rules.own_tags(address));
    let mut search = Search { rules, own_tags, ..Search::default() };
    search.descend(&mut AttributePath::default(), values, Context::Plain);
    if search.has_code_about_tags {
        search.descend(&mut AttributePath::default(), values, Context::BesideCode);
    }
    let selected = search.keys.into_iter().map(|(rule, key)| (rule.provider.as_str(), rule.caseless, key));
    selected.chain(search.mentioned.into_iter().map(|word| (ANY_PROVIDER, false, word))).collect()
}

/// The keys that the rules find in a text, without those that it only mentions.
fn selected_in_text<'a>(text: &str, knowledge: &Knowledge<'a>) -> Vec<(&'a str, bool, String)> {
    let mut search = Search { rules: knowledge.rules.selectors(&Address::of_no_type()), ..Search::default() };
    search.read_text(text);
    search.keys.into_iter().map(|(rule, key)| (rule.provider.as_str(), rule.caseless, key)).collect()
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

#[derive(Default)]
struct Search<'a> {
    rules: Vec<&'a SelectorRule>,
    own_tags: Vec<&'a AttributePattern>,
    keys: Vec<(&'a SelectorRule, String)>,
    mentioned: BTreeSet<String>,
    has_code_about_tags: bool,
}

/// What the path to a value says of it.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Plain,
    /// A program is handed it, and may take it for a key: a variable, an argument, a setting.
    Input,
    /// Code in this resource speaks of tags, and can take a key from any value: an argument, a variable.
    BesideCode,
    /// It speaks of tags, so any word here may be a key that selects.
    AboutTags,
    /// A rule knows it as tags that are only set.
    OwnTags,
}

#[derive(Clone, Copy)]
enum Field<'v> {
    Parsed(&'v Value),
    Large(&'v RawValue),
}

impl Context {
    /// `is_named_so` is set if a text beside the field speaks of tags.
    fn of_field(self, name: &str, is_named_so: bool) -> Context {
        if is_named_so && self.is_undecided() && is_operand(name) { Context::AboutTags } else { self }
    }

    fn is_undecided(self) -> bool {
        matches!(self, Context::Plain | Context::Input | Context::BesideCode)
    }
}

impl Search<'_> {
    /// `path` has no indexes, and its keys are in `snake_case`. It goes on into JSON and YAML documents.
    fn descend(&mut self, path: &mut AttributePath, value: &Value, context: Context) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.descend(path, item, context)),
            Value::Object(fields) => {
                // As in `{ name = "LABEL_SELECTOR", value = "tier=web" }` and `{ Type = "TAG", Key = "Tier" }`.
                let is_named_so = fields.values().filter_map(Value::as_str).any(speaks_of_tags);
                for (name, field) in fields {
                    self.enter(path, name, Field::Parsed(field), context.of_field(name, is_named_so));
                }
            }
            Value::String(text) => {
                let inner = Piece::of_document(value).or_else(|| {
                    self.read_text(text);
                    yaml_documents(text)
                        .or_else(|| decoded(text).filter(|_| !text.is_empty()).map(Value::from))
                        .map(Piece::Whole)
                });
                match context {
                    Context::AboutTags => self.mentioned.extend(mentions(text)),
                    Context::OwnTags => {}
                    _ if inner.is_some() => {}
                    Context::Plain if !speaks_of_tags(text) => {}
                    Context::Input if !speaks_of_tags(text) => {
                        self.mentioned.extend(given_keys(text).into_iter().map(str::to_owned));
                    }
                    _ => self.mentioned.extend(mentions(text)),
                }
                if context != Context::OwnTags && inner.is_none() {
                    self.has_code_about_tags |= is_code_about_tags(text);
                }
                inner.into_iter().for_each(|inner| self.descend_in_pieces(path, inner, context));
            }
            _ => {}
        }
    }

    fn descend_in_pieces(&mut self, path: &mut AttributePath, piece: Piece<'_>, context: Context) {
        match piece {
            Piece::Whole(value) => self.descend(path, &value, context),
            Piece::Items(items) => {
                items.into_iter().for_each(|item| self.descend_in_pieces(path, Piece::of(item), context));
            }
            Piece::Fields(fields) => {
                let is_named_so =
                    fields.values().any(|field| text_or_null(field).as_str().is_some_and(speaks_of_tags));
                for (name, field) in fields {
                    let context = context.of_field(&name, is_named_so);
                    if field.get().len() < LARGE {
                        self.enter(path, &name, Field::Parsed(&whole(field)), context);
                    } else {
                        self.enter(path, &name, Field::Large(field), context);
                    }
                }
            }
        }
    }

    fn enter(&mut self, path: &mut AttributePath, name: &str, field: Field<'_>, mut context: Context) {
        self.read_text(name);
        if context == Context::AboutTags {
            self.mentioned.extend(mentions(name));
        }
        // A key can select with an empty value, but there is nothing below it.
        if matches!(field, Field::Parsed(value) if is_empty(value)) {
            return;
        }
        let (parent, snake) = (path.clone(), snake_case(name));
        let names_an_input = is_input(&snake);
        path.0.push(Step::Key(snake));
        for rule in self.rules.iter().filter(|rule| rule.covers(path) && !rule.covers(&parent)) {
            let mut keys = Vec::new();
            match field {
                Field::Parsed(value) => keys_in(value, &mut keys),
                Field::Large(text) => keys_in(&whole(text), &mut keys),
            }
            // A lone `*` in a selector is about names or values.
            self.keys.extend(keys.into_iter().filter(|key| key != "*").map(|key| (*rule, key)));
            // The rule may not understand all of it, nor whose tags it selects.
            context = Context::AboutTags;
        }
        if context.is_undecided() && speaks_of_tags(name) {
            let is_own = self.own_tags.iter().any(|pattern| pattern.covers(path));
            context = if is_own { Context::OwnTags } else { Context::AboutTags };
            // The name can be an expression itself, as `tag:Backup` is.
            if !is_own {
                self.mentioned.extend(mentions(name).into_iter().filter(|part| part != name));
                self.has_code_about_tags |= is_code_about_tags(name);
            }
        }
        if context == Context::Plain && names_an_input {
            context = Context::Input;
        }
        match field {
            Field::Parsed(value) => self.descend(path, value, context),
            Field::Large(text) => self.descend_in_pieces(path, Piece::of(text), context),
        }
        path.0.pop();
    }

    fn read_text(&mut self, text: &str) {
        for rule in &self.rules {
            for pattern in rule.text.as_deref().unwrap_or_default().iter().filter(|it| it.is_match(text)) {
                for groups in pattern.captures_iter(text) {
                    let found = groups.name("key").map(|key| key.as_str().trim());
                    self.keys.extend(found.or(rule.key.as_deref()).map(|key| (*rule, key.to_owned())));
                }
            }
        }
    }
}

fn is_operand(field: &str) -> bool {
    ["key", "keys", "value", "values"].iter().any(|operand| field.eq_ignore_ascii_case(operand))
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
                    // An AWS Organizations policy wraps each value, as `{ "@@assign": "Backup" }`.
                    Value::String(key) if name.starts_with("@@") => keys.push(key.clone()),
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
    let may_select = || {
        let text = text.to_lowercase();
        ["tag", "label", "selector"].iter().any(|word| text.contains(word))
    };
    if !(text.contains(": ") && may_select()) {
        return None;
    }
    let documents: Vec<Value> = serde_saphyr::from_multiple(text).ok()?;
    // Any other text reads as one long scalar.
    let is_structured = |document: &Value| document.is_object() || document.is_array() || document.is_null();
    (documents.iter().all(is_structured) && !documents.iter().all(Value::is_null)).then(|| documents.into())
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
