//! Asking a service which objects it made, where the provider does not show that.

use serde::Deserialize;
use serde_json::Value;

use super::{Conditions, Object};
use crate::drift::rules::Rules;
use crate::drift::rules::child::{Call, Scope, Template};
use crate::drift::rules::format::List;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreatorRule {
    /// The types that it tells of, with wildcards.
    #[serde(rename = "type")]
    pub types: List<String>,
    /// `call` is made for each item of this one, which its templates name as `parent`.
    pub for_each: Option<Call>,
    pub call: Call,
    /// Each of these paths of an item has one of its values.
    #[serde(default)]
    pub when: Conditions,
    /// An item of either call is passed over if one of these paths has one of its values.
    #[serde(default)]
    pub unless: Conditions,
    /// What the service calls the object's type, where it tells of several.
    pub kind: Option<Template>,
    pub id: Template,
    pub reason: Template,
}

/// An object that a service says it made.
#[derive(Debug, PartialEq)]
pub struct Creation {
    pub kind: String,
    pub id: String,
    pub reason: String,
}

impl Rules {
    pub fn creators(&self, provider: &str) -> Vec<&CreatorRule> {
        let all = self.layers(provider).flat_map(|tables| &tables.creators).map(|scoped| &scoped.entry);
        all.filter(|creator| creator.types[0].split('_').next() == Some(provider)).collect()
    }
}

impl CreatorRule {
    pub fn passes_over(&self, item: &Value) -> bool {
        Object::of(item).has_any(&self.unless)
    }

    pub fn read(&self, item: &Value, parent: &Value) -> Option<Creation> {
        if self.passes_over(item) || !Object::of(item).has_all(&self.when) {
            return None;
        }
        let scope = Scope { own: item, parent };
        Some(Creation {
            kind: self.kind.as_ref().map_or_else(|| self.types[0].clone(), |kind| kind.text(scope)),
            id: self.id.whole_texts(scope).pop()?,
            reason: self.reason.text(scope),
        })
    }

    pub(in crate::drift::rules) fn problem(&self) -> Option<&'static str> {
        if self.kind.is_none() && (self.types.len() > 1 || self.types[0].contains(['*', '?'])) {
            return Some("tells of several types, so it needs a `kind`");
        }
        self.for_each.iter().chain([&self.call]).find_map(Call::problem)
    }
}
