//! The keyed digests that stand in for secret values.
//!
//! A sealed value can be stored and compared, and tells nothing without the key. What is shown to
//! people has [`MASK`] in place of each seal. A text that is secret only in parts is stored as the seal
//! of all of it, a semicolon, and the text with those parts masked.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use hmac::{Hmac, KeyInit, Mac};
use regex::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::pattern;
use crate::drift::model::finding::MASK;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::{document, walk};

pub(super) const SEAL_PREFIX: &str = "sealed:";
const SEAL_LENGTH: usize = SEAL_PREFIX.len() + 32;

static SEAL: LazyLock<Regex> = LazyLock::new(|| pattern("sealed:[0-9a-f]{32}"));
static SEAL_BEFORE_TEXT: LazyLock<Regex> = LazyLock::new(|| pattern("sealed:[0-9a-f]{32};"));

#[derive(Clone)]
pub struct DigestKey([u8; 64]);

impl DigestKey {
    pub fn new(secret: &str) -> DigestKey {
        DigestKey(sha2::Sha512::digest(secret).into())
    }

    /// Safe to store: it tells keys apart, and nothing else.
    pub fn fingerprint(&self) -> String {
        hex::encode(Sha256::digest(self.digest("fingerprint")))
    }

    pub fn digest(&self, text: &str) -> String {
        let mut mac = Hmac::<Sha256>::new(&self.0.into());
        mac.update(text.as_bytes());
        hex::encode(&mac.finalize().into_bytes()[..16])
    }

    pub fn seal(&self, scalar: &Value) -> String {
        format!("{SEAL_PREFIX}{}", self.digest(&scalar.to_string()))
    }

    /// `masked` is what may be shown of `text`.
    pub fn seal_in_part(&self, text: &Value, masked: &str) -> String {
        match text.as_str().and_then(sealed_in_part) {
            Some((seal, _)) => format!("{seal};{masked}"),
            None => format!("{};{masked}", self.seal(text)),
        }
    }
}

pub fn is_sealed(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.len() == SEAL_LENGTH && SEAL.is_match(text))
}

/// The seal of a text that is secret in parts, and what may be shown of it.
pub fn sealed_in_part(text: &str) -> Option<(&str, &str)> {
    let (seal, rest) = text.split_at_checked(SEAL_LENGTH)?;
    let masked = rest.strip_prefix(';')?;
    SEAL.is_match(seal).then_some((seal, masked))
}

pub fn holds_seal(value: &Value) -> bool {
    SEAL.is_match(&value.to_string())
}

/// A sealed value as people may see it.
pub fn shown(sealed: &Value) -> Value {
    map_texts(sealed, &|text| SEAL.replace_all(&SEAL_BEFORE_TEXT.replace_all(text, ""), MASK).into())
}

pub fn shown_path(sealed: &AttributePath) -> AttributePath {
    map_keys(sealed, |key| SEAL.replace_all(key, MASK).into())
}

/// Opens the seals of values that are at hand. Any other seal stays, and so differs from all of them.
pub struct Unsealer(BTreeMap<String, Value>);

impl Unsealer {
    pub fn new<'a>(key: &DigestKey, at_hand: impl IntoIterator<Item = &'a Value>) -> Unsealer {
        let mut unsealer = Unsealer(BTreeMap::new());
        for value in at_hand {
            unsealer.learn(key, value);
        }
        unsealer
    }

    fn learn(&mut self, key: &DigestKey, value: &Value) {
        walk(&mut AttributePath::default(), value, &mut |_, inner| match inner {
            Value::Object(fields) => {
                let names = fields.keys().map(|name| Value::from(name.as_str()));
                self.0.extend(names.map(|name| (key.seal(&name), name)));
            }
            Value::Array(_) | Value::Null => {}
            scalar => {
                self.0.insert(key.seal(scalar), scalar.clone());
                if let Some(inner) = document(scalar) {
                    self.learn(key, &inner);
                }
            }
        });
    }

    pub fn open(&self, sealed: &Value) -> Value {
        map_texts(sealed, &|text| match self.0.get(sealed_in_part(text).map_or(text, |(seal, _)| seal)) {
            Some(value) => value.clone(),
            None => match document(&text.into()) {
                Some(inner) if SEAL.is_match(text) => self.open(&inner).to_string().into(),
                _ => text.into(),
            },
        })
    }

    pub fn open_path(&self, sealed: &AttributePath) -> AttributePath {
        map_keys(sealed, |key| self.0.get(key).and_then(Value::as_str).unwrap_or(key).to_owned())
    }
}

/// Rewrites every string, keys included.
fn map_texts(value: &Value, rewrite: &impl Fn(&str) -> Value) -> Value {
    match value {
        Value::String(text) => rewrite(text),
        Value::Array(items) => items.iter().map(|item| map_texts(item, rewrite)).collect(),
        Value::Object(fields) => {
            let key = |key: &str| rewrite(key).as_str().unwrap_or(key).to_owned();
            fields.iter().map(|(name, field)| (key(name), map_texts(field, rewrite))).collect()
        }
        scalar => scalar.clone(),
    }
}

pub fn map_keys(path: &AttributePath, rewrite: impl Fn(&str) -> String) -> AttributePath {
    let step = |step: &Step| match step {
        Step::Key(key) => Step::Key(rewrite(key)),
        index => index.clone(),
    };
    AttributePath(path.0.iter().map(step).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_seal_opens_only_to_a_value_at_hand() {
        let key = DigestKey::new("k");
        let sealed = json!([key.seal(&json!("old")), key.seal(&json!("new"))]);
        let opened = Unsealer::new(&key, [&json!({ "a": "new" })]).open(&sealed);
        assert_eq!(opened, json!([sealed[0], "new"]));
        assert_eq!(shown(&sealed), json!([MASK, MASK]));
        assert_ne!(key.seal(&json!("old")), DigestKey::new("other").seal(&json!("old")));
    }
}
