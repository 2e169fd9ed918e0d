//! The keyed digests that stand in for secret values.
//!
//! A sealed value can be stored and compared, and tells nothing without the key. What is shown to
//! people has [`MASK`] in place of each seal. A text that is secret only in parts is stored as the seal
//! of all of it, a semicolon, and the text with those parts masked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use hmac::{Hmac, KeyInit, Mac};
use regex::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::pattern;
use crate::drift::model::finding::MASK;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::piece::Piece;
use crate::drift::model::values::{document, json};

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
        format!("{SEAL_PREFIX}{}", self.digest(&json(scalar)))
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
    match value {
        Value::String(text) => SEAL.is_match(text),
        Value::Array(items) => items.iter().any(holds_seal),
        Value::Object(fields) => fields.iter().any(|(key, field)| SEAL.is_match(key) || holds_seal(field)),
        _ => false,
    }
}

/// A sealed value as people may see it.
pub fn shown(sealed: &Value) -> Value {
    map_texts(sealed, &|text| match text.contains(SEAL_PREFIX) {
        true => SEAL.replace_all(&SEAL_BEFORE_TEXT.replace_all(text, ""), MASK).into(),
        false => text.into(),
    })
}

pub fn shown_path(sealed: &AttributePath) -> AttributePath {
    map_keys(sealed, |key| SEAL.replace_all(key, MASK).into())
}

/// The seals that stand in some values.
#[derive(Default)]
pub struct Seals(BTreeSet<String>);

impl Seals {
    pub fn add(&mut self, sealed: &Value) {
        match sealed {
            Value::String(text) => self.add_text(text),
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.add_text(key);
                    self.add(field);
                }
            }
            _ => {}
        }
    }

    pub fn add_path(&mut self, sealed: &AttributePath) {
        for step in &sealed.0 {
            if let Step::Key(key) = step {
                self.add_text(key);
            }
        }
    }

    fn add_text(&mut self, text: &str) {
        self.0.extend(SEAL.find_iter(text).map(|seal| seal.as_str().to_owned()));
    }
}

/// Opens the seals of values that are at hand. Any other seal stays, and so differs from all of them.
pub struct Unsealer {
    values: BTreeMap<String, Value>,
    /// The only seals that it is asked to open, where those are known.
    wanted: Option<BTreeSet<String>>,
}

impl Unsealer {
    pub fn new<'a>(key: &DigestKey, at_hand: impl IntoIterator<Item = &'a Value>) -> Unsealer {
        let mut unsealer = Unsealer { values: BTreeMap::new(), wanted: None };
        at_hand.into_iter().for_each(|value| unsealer.learn(key, value));
        unsealer
    }

    /// It opens only the seals that stand in `sealed`, and costs nothing if there are none.
    pub fn for_seals_in<'a>(
        sealed: Seals,
        key: &DigestKey,
        at_hand: impl IntoIterator<Item = &'a Value>,
    ) -> Unsealer {
        let mut missing = sealed.0.len();
        let mut unsealer = Unsealer { values: BTreeMap::new(), wanted: Some(sealed.0) };
        for value in at_hand {
            if missing > 0 {
                let known = unsealer.values.len();
                unsealer.learn(key, value);
                missing -= unsealer.values.len() - known;
            }
        }
        unsealer
    }

    fn learn(&mut self, key: &DigestKey, value: &Value) {
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.learn_name(key, name);
                    self.learn(key, field);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.learn(key, item)),
            Value::Null => {}
            scalar => {
                self.learn_scalar(key, scalar);
                Piece::of_document(scalar).into_iter().for_each(|inner| self.learn_piece(key, inner));
            }
        }
    }

    fn learn_piece(&mut self, key: &DigestKey, piece: Piece<'_>) {
        match piece {
            Piece::Whole(value) => self.learn(key, &value),
            Piece::Items(items) => items.into_iter().for_each(|item| self.learn_piece(key, Piece::of(item))),
            Piece::Fields(fields) => {
                for (name, field) in fields {
                    self.learn_name(key, &name);
                    self.learn_piece(key, Piece::of(field));
                }
            }
        }
    }

    fn learn_name(&mut self, key: &DigestKey, name: &str) {
        self.learn_scalar(key, &name.into());
    }

    fn learn_scalar(&mut self, key: &DigestKey, scalar: &Value) {
        let seal = key.seal(scalar);
        if self.wanted.as_ref().is_none_or(|wanted| wanted.contains(&seal)) {
            self.values.insert(seal, scalar.clone());
        }
    }

    pub fn open(&self, sealed: &Value) -> Value {
        map_texts(
            sealed,
            &|text| match self.values.get(sealed_in_part(text).map_or(text, |(seal, _)| seal)) {
                Some(value) => value.clone(),
                None if !SEAL.is_match(text) => text.into(),
                None => document(&text.into())
                    .map_or_else(|| text.into(), |inner| self.open(&inner).to_string().into()),
            },
        )
    }

    pub fn open_path(&self, sealed: &AttributePath) -> AttributePath {
        map_keys(sealed, |key| self.values.get(key).and_then(Value::as_str).unwrap_or(key).to_owned())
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
