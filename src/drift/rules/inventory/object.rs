//! Reading a listed object, or a resource in a state, by the paths and templates of a rule.

use std::collections::BTreeMap;
use std::ops::Deref;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use wildmatch::WildMatch;

use crate::drift::model::values::document;
use crate::drift::rules::child::{Scope, Template};
use crate::drift::rules::pattern::{AttributePattern, Part};

/// Where providers keep an object's tags or labels.
const TAGS: [&str; 4] = ["/tags_all", "/tags", "/metadata/labels", "/metadata/0/labels"];
/// The path that stands for the keys of all of those.
const TAG_KEYS: &str = "tag_keys";
/// In a value to test for, the account that is being listed.
const OWN_ACCOUNT: &str = "{account}";

#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub attributes: &'a Value,
    /// As its list calls it.
    pub name: &'a str,
    pub account: &'a str,
    pub is_caseless: bool,
}

/// A value or a list of them, with `*` and `?` as wildcards. `""` is no value, and `?*` any but that.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct Globs(Vec<String>);

/// A table whose keys are attribute patterns.
#[derive(Debug, Clone)]
pub struct ByPath<T>(Vec<(AttributePattern, T)>);

pub type Conditions = ByPath<Globs>;

/// Most patterns are a name or a prefix, and every listed object is held against a hundred of them.
pub fn is_like(glob: &str, text: &str) -> bool {
    match glob.bytes().position(|byte| byte == b'*' || byte == b'?') {
        None => glob == text,
        Some(at) => {
            text.starts_with(&glob[..at]) && (&glob[at..] == "*" || WildMatch::new(glob).matches(text))
        }
    }
}

impl<'a> Object<'a> {
    pub fn of(attributes: &'a Value) -> Object<'a> {
        Object { attributes, name: "", account: "", is_caseless: false }
    }

    /// The plain values at or under a path, which goes on into JSON text. Empty text is among them.
    pub fn texts(&self, path: &AttributePattern) -> Vec<String> {
        if matches!(path.parts(), [Part::Key(key)] if key == TAG_KEYS) {
            return self.tags().map(|(key, _)| key.clone()).collect();
        }
        let mut found = Vec::new();
        collect(self.attributes, path.parts(), &mut found);
        found
    }

    /// One text for each choice among a template's values, and none if one of them is missing.
    pub fn fill(&self, template: &Template) -> Vec<String> {
        template.whole_texts(Scope::of(self.attributes))
    }

    /// Copies of the attributes with one element each in place of a top-level list, and with no other list.
    pub fn split_at(&self, list: &str) -> impl Iterator<Item = Value> {
        let plain = self.attributes.as_object().into_iter().flatten().filter(|(_, value)| !value.is_array());
        let plain: Map<String, Value> = plain.map(|(name, value)| (name.clone(), value.clone())).collect();
        self.attributes[list].as_array().into_iter().flatten().map(move |element| {
            let mut alone = plain.clone();
            alone.insert(list.to_owned(), element.clone());
            alone.into()
        })
    }

    pub fn has_all(&self, conditions: &Conditions) -> bool {
        conditions.iter().all(|(path, wanted)| self.is_among(&self.texts(path), wanted))
    }

    pub fn has_any(&self, conditions: &Conditions) -> bool {
        conditions.iter().any(|(path, wanted)| self.is_among(&self.texts(path), wanted))
    }

    pub fn is_called(&self, wanted: &Globs) -> bool {
        let places = ["/name", "/id", "/tags/Name", "/metadata/name"];
        let names = places.iter().filter_map(|place| self.attributes.pointer(place)?.as_str());
        self.is_among(&names.chain([self.name]).map(str::to_owned).collect::<Vec<_>>(), wanted)
    }

    pub fn has_tag(&self, key: &str, wanted: &Globs) -> bool {
        let tags = self.tags().filter(|(own, _)| self.matches(key, own));
        self.is_among(&tags.filter_map(|(_, value)| plain(value)).collect::<Vec<_>>(), wanted)
    }

    fn tags(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        let maps = TAGS.iter().filter_map(|place| self.attributes.pointer(place)?.as_object());
        maps.flat_map(Map::iter)
    }

    fn is_among(&self, texts: &[String], wanted: &Globs) -> bool {
        wanted.0.iter().any(|glob| {
            let glob = glob.replace(OWN_ACCOUNT, self.account);
            match glob.is_empty() {
                true => texts.iter().all(String::is_empty),
                false => texts.iter().any(|text| self.matches(&glob, text)),
            }
        })
    }

    fn matches(&self, glob: &str, text: &str) -> bool {
        if self.is_caseless {
            is_like(&glob.to_lowercase(), &text.to_lowercase())
        } else {
            is_like(glob, text)
        }
    }
}

fn collect(value: &Value, parts: &[Part], found: &mut Vec<String>) {
    match (value, parts) {
        (Value::Array(items), [Part::Index(index), later @ ..]) => {
            items.get(*index).into_iter().for_each(|item| collect(item, later, found));
        }
        (Value::Array(items), _) => items.iter().for_each(|item| collect(item, parts, found)),
        (Value::Object(fields), []) => fields.values().for_each(|field| collect(field, parts, found)),
        (Value::Object(fields), [Part::Key(key), later @ ..]) => {
            fields.get(key).into_iter().for_each(|field| collect(field, later, found));
        }
        (Value::Object(fields), [Part::Glob(glob), later @ ..]) => {
            let matching = fields.iter().filter(|(key, _)| glob.matches(key));
            matching.for_each(|(_, field)| collect(field, later, found));
        }
        (Value::Object(fields), [Part::AnyDepth, later @ ..]) => {
            collect(value, later, found);
            fields.values().for_each(|field| collect(field, parts, found));
        }
        (_, []) => found.extend(plain(value)),
        _ => document(value).iter().for_each(|inner| collect(inner, parts, found)),
    }
}

fn plain(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

impl TryFrom<Value> for Globs {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Globs, &'static str> {
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let texts = items.iter().map(plain).collect::<Option<Vec<_>>>().filter(|texts| !texts.is_empty());
        texts.map(Globs).ok_or(
            "give a string, a number, true or false, or a list of at least one of these; quote a key that has dots",
        )
    }
}

impl<T> Default for ByPath<T> {
    fn default() -> ByPath<T> {
        ByPath(Vec::new())
    }
}

impl<T> Deref for ByPath<T> {
    type Target = [(AttributePattern, T)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByPath<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = BTreeMap::<String, T>::deserialize(deserializer)?.into_iter();
        let read = entries.map(|(path, value)| Ok((path.parse().map_err(D::Error::custom)?, value)));
        read.collect::<Result<_, _>>().map(ByPath)
    }
}
