//! The keys that narrow a `[[rule]]` to some stacks, to one element of a set, or to a deletion.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::Rule;
use crate::drift::compare::Delta;
use crate::text::listed;
use crate::text::wildcards::{read_escapes, with_stand_ins, write_escapes};

/// A stack's name, in which `*` and `?` are wildcards.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "String")]
pub struct StackPattern(WildMatch);

impl Rule {
    /// One that names stacks does not hold where the stack is not known.
    pub fn holds_in(&self, stack: Option<&str>) -> bool {
        let is_named = |pattern: &StackPattern| stack.is_some_and(|name| pattern.matches(name));
        self.stack.as_ref().is_none_or(|patterns| patterns.iter().any(is_named))
    }

    /// Whether it says anything of a path as such.
    pub(super) fn rates_paths(&self) -> bool {
        !self.deletion && self.element.is_none()
    }

    /// Whether its `element` is the one that came or went.
    pub(super) fn names_element(&self, delta: &Delta) -> bool {
        let is_it = |element: &Value| without_padding(element) == without_padding(delta.subject());
        delta.element && self.element.as_ref().is_some_and(is_it)
    }

    /// To follow its severity in a listing.
    pub(super) fn narrowing_in_words(&self) -> String {
        let mut words = String::new();
        words.extend(self.deletion.then_some(", for a deletion"));
        words.extend(self.element.iter().map(|element| format!(", for the element {element}")));
        words.extend(self.who.iter().map(|who| format!(", if made by {}", listed(who.iter()))));
        words.extend(self.how.iter().map(|how| format!(", if made through {}", listed(how.iter()))));
        words.extend(self.stack.iter().map(|stacks| format!(", in {}", listed(stacks.iter()))));
        words
    }

    pub(super) fn narrowing_problem(&self) -> Option<&'static str> {
        if self.deletion && (self.attribute.is_some() || self.has_tests()) {
            Some("has `deletion`, so it is about the whole resource; drop its `attribute` and its tests")
        } else if self.element.is_some() && self.attribute.is_none() {
            Some("has `element` without `attribute`; name the set or list that the element is in")
        } else if self.element.is_some() && self.otherwise.is_some() {
            Some("has `element` and `otherwise`; rate the other elements in a rule of their own")
        } else {
            None
        }
    }
}

/// Without the empty fields that providers pad their objects with. None if nothing is left.
pub(super) fn without_padding(value: &Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::Array(items) => {
            let items: Vec<Value> = items.iter().filter_map(without_padding).collect();
            (!items.is_empty()).then(|| items.into())
        }
        Value::Object(fields) => {
            let field = |(key, field): (&String, &Value)| Some((key.clone(), without_padding(field)?));
            let fields: serde_json::Map<String, Value> = fields.iter().filter_map(field).collect();
            (!fields.is_empty()).then(|| fields.into())
        }
        scalar => Some(scalar.clone()),
    }
}

impl StackPattern {
    pub fn matches(&self, stack: &str) -> bool {
        self.0.matches(&with_stand_ins(stack))
    }
}

impl From<String> for StackPattern {
    fn from(text: String) -> StackPattern {
        StackPattern(WildMatch::new(&read_escapes(text.trim())))
    }
}

impl fmt::Display for StackPattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&write_escapes(&self.0.pattern()))
    }
}
