//! Reading an account and a region out of a provider's values.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::console::{LinkRule, Partition};
use super::element::texts;
use super::format::TextPattern;
use crate::drift::estate::cloud::{Arguments, is_plain_url};

/// Where one provider's objects say which account and region they are in.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CloudRule {
    /// What its resource types begin with.
    pub provider: String,
    /// In a resource's top-level attributes. In each list, the first to give a value wins.
    #[serde(default)]
    pub attributes: Vec<Reading>,
    /// In the identity that newer engines store beside a resource.
    #[serde(default)]
    pub identity: Vec<Reading>,
    /// In the provider's block, by dotted path.
    #[serde(default)]
    pub arguments: Vec<Reading>,
    /// Values that no other object in the world has, by dotted path: where a pattern matches.
    #[serde(default)]
    pub unique: Vec<Reading>,
    /// Types of data source that can read only in the provider's own account.
    #[serde(default)]
    pub witnesses: Vec<String>,
    /// Globs over the types that are in no region.
    #[serde(default)]
    pub global: Vec<String>,
    /// Arguments of the provider that have no bearing on which account it reaches.
    #[serde(default)]
    pub unrelated: Vec<String>,
    /// Parts of a type's name, each with what the plain name of the same type has there.
    #[serde(default)]
    pub synonyms: BTreeMap<String, String>,
    /// Attributes that a finding shows as its region if it has no other. They keep no resources apart.
    #[serde(default)]
    pub locations: Vec<String>,
    /// The address of the console, for objects that are in none of the `partitions`.
    pub console: Option<String>,
    #[serde(default)]
    pub partitions: Vec<Partition>,
    /// The first that applies to an object gives its link.
    #[serde(default)]
    pub links: Vec<LinkRule>,
}

/// The groups `account` and `region` of a pattern, in the value called `from`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    pub from: String,
    pub pattern: TextPattern,
}

#[derive(Default)]
pub struct Readings {
    pub account: Option<String>,
    pub region: Option<String>,
}

impl CloudRule {
    /// A mistake that the syntax does not show.
    pub(super) fn problem(&self) -> Option<&'static str> {
        let mut consoles = self.partitions.iter().map(|partition| &partition.console).chain([&self.console]);
        let is_address =
            |text: &str| text.starts_with("https://") && !text.ends_with('/') && is_plain_url(text);
        if consoles.any(|console| console.as_deref().is_some_and(|text| !is_address(text))) {
            Some(
                "needs an address such as https://console.example.com as `console`, with no slash at its end",
            )
        } else if self.console.is_none() && self.partitions.is_empty() && !self.links.is_empty() {
            Some("has `links` but no `console` for them to follow")
        } else if self.links.iter().any(|link| link.from.is_some() && link.pattern.is_none()) {
            Some("has a link with `from` but no `pattern` for it to match")
        } else {
            None
        }
    }

    pub fn read_attributes(&self, attributes: &Value) -> Readings {
        read(&self.attributes, |name| attributes.get(name))
    }

    pub fn read_identity(&self, identity: &Value) -> Readings {
        read(&self.identity, |name| identity.get(name))
    }

    pub fn read_arguments(&self, arguments: &Arguments) -> Readings {
        read(&self.arguments, |path| arguments.get(path)?.as_ref())
    }

    /// Whether two objects are one, if both have a value that no other has.
    pub fn are_one(&self, one: &Value, other: &Value) -> Option<bool> {
        self.unique.iter().find_map(|Reading { from, pattern }| {
            let read = |object| texts(object, from).into_iter().find(|text| pattern.is_match(text));
            Some(read(one)? == read(other)?)
        })
    }

    /// Whether two types are names for one kind of object.
    pub fn are_synonyms(&self, one: &str, other: &str) -> bool {
        self.plain_type(one) == self.plain_type(other)
    }

    pub fn plain_type(&self, name: &str) -> String {
        self.synonyms.iter().fold(name.to_owned(), |name, (part, plain)| name.replacen(part, plain, 1))
    }

    pub fn is_global(&self, resource_type: &str) -> bool {
        self.global.iter().any(|glob| WildMatch::new(glob).matches(resource_type))
    }
}

fn read<'a>(readings: &[Reading], value_of: impl Fn(&str) -> Option<&'a Value>) -> Readings {
    let mut found = Readings::default();
    for Reading { from, pattern } in readings {
        let text = value_of(from).and_then(|value| match value.as_array().map(Vec::as_slice) {
            Some([only]) => only.as_str(),
            _ => value.as_str(),
        });
        let Some(groups) = text.and_then(|text| pattern.captures(text)) else { continue };
        let group =
            |name| groups.name(name).filter(|text| !text.is_empty()).map(|text| text.as_str().to_lowercase());
        found.account = found.account.or_else(|| group("account"));
        found.region = found.region.or_else(|| group("region"));
    }
    found
}
