//! What the rules say of one type, and what holds where they say nothing.

use serde_json::{Map, Value};

use super::index::Key;
use crate::drift::rules::inventory::{ListingRule, Object};
use crate::drift::rules::{CloudRule, Rules};

/// Longer text is a document, and no name.
const LONGEST_NAME: usize = 2048;

pub struct Kind<'a> {
    /// Without what sets a synonym apart, as `aws_default_vpc` is an `aws_vpc`.
    plain_type: String,
    pub cloud: Option<&'a CloudRule>,
    pub listings: Vec<&'a ListingRule>,
    pub is_caseless: bool,
}

impl<'a> Kind<'a> {
    pub fn of(resource_type: &str, rules: &'a Rules) -> Kind<'a> {
        let cloud = rules.cloud(resource_type.split('_').next().unwrap_or_default());
        let listings = rules.listings(resource_type);
        Kind {
            plain_type: cloud
                .map_or_else(|| resource_type.to_owned(), |cloud| cloud.plain_type(resource_type)),
            is_caseless: listings.iter().any(|listing| listing.caseless),
            cloud,
            listings,
        }
    }

    /// The key of a top-level value, if it could be part of an identity.
    pub fn key(&self, attribute: &str, value: &Value) -> Option<Key> {
        let text = text_of(value)?;
        let text = if self.is_caseless { text.to_lowercase() } else { text };
        Some(Key::of((&self.plain_type, attribute, text)))
    }

    /// The key that every resource of the type has.
    pub fn any(&self) -> Key {
        Key::of(&self.plain_type)
    }

    /// The parts of an identity that tell an object from the others in its place.
    pub fn telling<'v>(&self, identity: &'v Map<String, Value>) -> Vec<(&'v String, &'v Value)> {
        let is_place = |name: &String| self.listings.iter().any(|listing| listing.place.contains(name));
        identity.iter().filter(|(name, value)| !is_place(name) && text_of(value).is_some()).collect()
    }

    pub fn unique_attributes(&self) -> impl Iterator<Item = &'a String> {
        self.listings.iter().flat_map(|listing| &listing.unique)
    }

    /// Without a rule, an identity of one value is that object's ID.
    pub fn import_id(&self, identity: &Map<String, Value>, object: &Object<'_>) -> Option<String> {
        match (
            self.listings.iter().rev().find_map(|listing| listing.import.as_ref()),
            &self.telling(identity)[..],
        ) {
            (Some(templates), _) => templates.iter().find_map(|template| object.fill(template).pop()),
            (None, [(_, only)]) => text_of(only),
            (None, _) => None,
        }
    }

    /// What the services that make such objects may call the type. Without a rule, any run of its last words.
    pub fn other_names(&self) -> Vec<String> {
        let known = self.listings.iter().rev().find_map(|listing| listing.known_as.get(&self.plain_type));
        let words: Vec<&str> = self.plain_type.split('_').collect();
        let guessed = || (1..words.len()).map(|at| words[at..].concat()).collect();
        let mut names: Vec<String> = known.map_or_else(guessed, |names| names.to_vec());
        names.push(self.plain_type.clone());
        names
    }

    /// What those services may call this object.
    pub fn other_ids(&self, identity: &Map<String, Value>, attributes: &Value) -> Vec<String> {
        let further = self.listings.iter().flat_map(|listing| &listing.known_by).map(String::as_str);
        let named = ["id", "arn"].into_iter().chain(further).map(|name| &attributes[name]);
        self.telling(identity).into_iter().map(|(_, value)| value).chain(named).filter_map(text_of).collect()
    }
}

pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() && text.len() <= LONGEST_NAME => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
