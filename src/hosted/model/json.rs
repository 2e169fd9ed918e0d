//! JSON that is taken apart without being interpreted, so that numbers and unknown fields survive.

use std::collections::BTreeSet;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

/// An object's members, in their order.
#[derive(Default)]
pub struct Fields<'a>(pub Vec<(String, &'a RawValue)>);

impl<'a> Fields<'a> {
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value.get())
    }

    /// The object with each of `changes` in place of the member of that name, or after the others.
    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        let changed = |name: &str| changes.iter().find(|(own, _)| *own == name).map(|(_, value)| *value);
        let own = self.0.iter().map(|(name, value)| (name.as_str(), changed(name).unwrap_or(value.get())));
        object(own.chain(changes.iter().copied().filter(|(name, _)| self.get(name).is_none())))
    }
}

pub fn object<'a>(members: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut text = String::from("{");
    for (position, (name, value)) in members.enumerate() {
        text.extend([if position == 0 { "" } else { "," }, &string(name), ":", value]);
    }
    text + "}"
}

pub fn array(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut text = String::from("[");
    for (position, item) in items.into_iter().enumerate() {
        text.extend([if position == 0 { "" } else { "," }, item.as_ref()]);
    }
    text + "]"
}

pub fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Valid JSON, without the blanks between its tokens.
pub fn compact(json: &str) -> String {
    let (mut in_string, mut is_escaped) = (false, false);
    let mut text = json.to_owned();
    text.retain(|letter| {
        let is_kept = in_string || !letter.is_ascii_whitespace();
        in_string ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        is_kept
    });
    text
}

impl<'de: 'a, 'a> Deserialize<'de> for Fields<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields<'de>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Fields<'de>, A::Error> {
        let mut fields = Fields::default();
        while let Some(member) = members.next_entry()? {
            fields.0.push(member);
        }
        let names: BTreeSet<&String> = fields.0.iter().map(|(name, _)| name).collect();
        if names.len() < fields.0.len() { Err(A::Error::custom("a name is repeated")) } else { Ok(fields) }
    }
}
