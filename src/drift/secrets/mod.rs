//! Known secret values, and the keyed digests that stand in for them.
//!
//! A sealed value can be stored and compared, and tells nothing without the key. What is shown to
//! people has [`MASK`] in place of each seal. A text that is secret only in parts is stored as the seal
//! of all of it, a semicolon, and the text with those parts masked.

pub mod commands;
mod credentials;
pub mod names;
pub mod record;
pub mod resealing;
pub mod settings;
pub mod source;
pub mod text;
pub mod upstream;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use hmac::{Hmac, KeyInit, Mac};
use regex::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};

use self::credentials::credentials;
use super::model::finding::{MASK, UNKNOWN};
use super::model::path::{AttributePath, Step};
use super::model::values::{document, leaves, walk};

/// Shorter secrets are masked where they are marked, but a copy of one is a coincidence.
const SHORTEST_COPY: usize = 4;
/// Shorter secrets are not looked for inside other text.
pub(super) const SHORTEST_FRAGMENT: usize = 6;
/// Secrets of small letters alone that are shorter than this are words, which also occur by chance.
const LONGEST_WORD: usize = 12;
const SEAL_PREFIX: &str = "sealed:";
const SEAL_LENGTH: usize = SEAL_PREFIX.len() + 32;
/// Values and types of the language.
const NEVER_SECRET: [&str; 8] = [UNKNOWN, MASK, "true", "false", "null", "string", "number", "bool"];

static SEAL: LazyLock<Regex> = LazyLock::new(|| pattern("sealed:[0-9a-f]{32}"));
static SEAL_BEFORE_TEXT: LazyLock<Regex> = LazyLock::new(|| pattern("sealed:[0-9a-f]{32};"));
/// A resource's address, up to its key.
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)\b(?:module\.[\w-]+\.)*(?:data\.)?[a-z0-9]+_[a-z0-9_]+\.[\w-]+"));
/// `password=…` and `"token": "…"`, as APIs echo them in errors.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?i)(?<keep>(?:password|passwd|secret|token|api_?key|access_key|private_key|signature|\bsig)"#,
        r#"(?:\\?"\s*[:=]\s*|\s*=\s*)|authorization:\s*(?:bearer|basic)\s+)(?:\\?"[^"]*"|[^\s&,;"]+)"#
    ))
});

#[expect(clippy::expect_used, reason = "the patterns are literals, and the tests use each")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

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

/// The secrets of one stack, so that copies of them can be found anywhere.
#[derive(Clone, Default)]
pub struct Secrets {
    known: BTreeSet<String>,
    /// Values that may be secret, such as environment variables. They are kept out of error text,
    /// but `production` in one must not make every tag that says so a secret.
    suspected: BTreeSet<String>,
    /// Those of `known` that count as secrets only until another state says whether they are.
    presumed: BTreeSet<String>,
    fragments: OnceLock<Option<AhoCorasick>>,
}

impl Secrets {
    pub fn add(&mut self, value: &Value) {
        let mut texts = BTreeSet::new();
        collect_texts(value, &mut texts);
        for text in texts {
            self.presumed.remove(&text);
            if self.known.insert(text) {
                self.fragments.take();
            }
        }
    }

    pub fn presume(&mut self, value: &Value) {
        let mut texts = BTreeSet::new();
        collect_texts(value, &mut texts);
        for text in texts {
            if self.known.insert(text.clone()) {
                self.presumed.insert(text);
                self.fragments.take();
            }
        }
    }

    /// These without the presumed ones. None if there are no such.
    pub fn certain(&self) -> Option<Secrets> {
        (!self.presumed.is_empty()).then(|| Secrets {
            known: &self.known - &self.presumed,
            suspected: &self.suspected | &self.presumed,
            ..Secrets::default()
        })
    }

    pub fn suspect(&mut self, value: &Value) {
        collect_texts(value, &mut self.suspected);
    }

    /// Whether a scalar is a known secret, holds one, or looks like a credential.
    pub fn is_copy(&self, scalar: &Value) -> bool {
        self.holds_known(scalar) || scalar.as_str().is_some_and(|text| !credentials(text).is_empty())
    }

    pub fn holds_known(&self, scalar: &Value) -> bool {
        match scalar.as_str() {
            Some(text) => !self.copies_in(text).is_empty(),
            None => scalar.is_number() && self.known.contains(&scalar.to_string()),
        }
    }

    /// Where the known secrets stand in a text, in order.
    pub fn copies_in(&self, text: &str) -> Vec<Range<usize>> {
        let fragments = self.fragments.get_or_init(|| matcher(&self.known, SHORTEST_FRAGMENT));
        match fragments.as_ref().filter(|_| !self.known.contains(text)) {
            Some(matcher) => {
                occurrences(matcher, text).filter(|found| !names::names_an_image(text, found)).collect()
            }
            None => Vec::from_iter(Some(0..text.len())),
        }
    }

    /// Free text, such as the engine's errors, with every secret masked.
    pub fn scrub(&self, text: &str) -> String {
        self.scrubber()(text)
    }

    /// [`Secrets::scrub`], for many texts.
    pub fn scrubber(&self) -> impl Fn(&str) -> String + use<> {
        let long_suspects = self.suspected.iter().filter(|suspect| suspect.len() >= SHORTEST_FRAGMENT);
        let matcher = matcher(self.known.iter().chain(long_suspects), SHORTEST_COPY);
        move |text| {
            let Some(matcher) = &matcher else { return MASK.to_owned() };
            let addresses: Vec<Range<usize>> = ADDRESS.find_iter(text).map(|found| found.range()).collect();
            // Addresses are in every report, so a gap in one would only give the word away.
            let is_word_of_address = |found: &Range<usize>| {
                let address = addresses.get(addresses.partition_point(|address| address.end < found.end));
                is_word(&text[found.clone()]) && address.is_some_and(|address| address.start <= found.start)
            };
            let copies = occurrences(matcher, text).filter(|found| !is_word_of_address(found));
            let parts = copies.chain(credentials(text)).map(|range| text::Part::unnamed(text, range));
            let scrubbed = text::masked(text, &text::merged(parts.collect()));
            ASSIGNMENT.replace_all(&scrubbed, format!("${{keep}}{MASK}")).into_owned()
        }
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        self.known.iter().chain(&self.suspected)
    }
}

pub fn is_word(text: &str) -> bool {
    text.len() < LONGEST_WORD && text.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// A word inside a longer one is no copy, nor is a part of the mask.
fn occurrences<'a>(matcher: &'a AhoCorasick, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    matcher.find_iter(text).map(|found| found.range()).filter(|found| {
        let (before, after) = (&text[..found.start], &text[found.end..]);
        let is_letter = |character: char| character.is_ascii_lowercase();
        let is_mask = || before.strip_suffix('(').is_some_and(|start| text[start.len()..].starts_with(MASK));
        !(is_word(&text[found.clone()])
            && (before.ends_with(is_letter) || after.starts_with(is_letter) || is_mask()))
    })
}

fn collect_texts(value: &Value, texts: &mut BTreeSet<String>) {
    for (_, leaf) in leaves(&AttributePath::default(), value) {
        let text = match leaf {
            Value::String(text) if text.len() >= SHORTEST_COPY => text.clone(),
            Value::Number(number) if number.to_string().len() >= SHORTEST_FRAGMENT => number.to_string(),
            _ => continue,
        };
        if !NEVER_SECRET.contains(&text.as_str()) && !text.starts_with(SEAL_PREFIX) {
            texts.insert(text);
        }
        document(leaf).iter().for_each(|inner| collect_texts(inner, texts));
    }
}

/// Finds the secrets as they are, and as JSON, URLs and base64 would spell them.
/// None if they are too many to search for, and then any text may hold one.
fn matcher<'a>(secrets: impl IntoIterator<Item = &'a String>, shortest: usize) -> Option<AhoCorasick> {
    let spellings = |secret: &String| {
        let json = Value::from(secret.as_str()).to_string();
        [
            secret.clone(),
            json[1..json.len() - 1].to_owned(),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            base64::engine::general_purpose::STANDARD_NO_PAD.encode(secret),
        ]
    };
    let all: BTreeSet<String> =
        secrets.into_iter().filter(|secret| secret.len() >= shortest).flat_map(spellings).collect();
    AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(all).ok()
}

pub fn is_sealed(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.len() == SEAL_LENGTH && SEAL.is_match(text))
}

/// The seal of a text that is secret in parts, and what may be shown of it.
pub fn sealed_in_part(text: &str) -> Option<(&str, &str)> {
    let (seal, rest) = text.split_at_checked(SEAL_LENGTH).filter(|_| text.starts_with(SEAL_PREFIX))?;
    rest.strip_prefix(';').filter(|_| SEAL.is_match(seal)).map(|masked| (seal, masked))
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
        at_hand.into_iter().for_each(|value| unsealer.learn(key, value));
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
                document(scalar).iter().for_each(|inner| self.learn(key, inner));
            }
        });
    }

    pub fn open(&self, sealed: &Value) -> Value {
        map_texts(sealed, &|text| match self.0.get(sealed_in_part(text).map_or(text, |(seal, _)| seal)) {
            Some(value) => value.clone(),
            None => match document(&text.into()).filter(|_| SEAL.is_match(text)) {
                Some(inner) => self.open(&inner).to_string().into(),
                None => text.into(),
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

pub(super) fn map_keys(path: &AttributePath, rewrite: impl Fn(&str) -> String) -> AttributePath {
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
    fn error_text_loses_every_kind_of_secret() {
        let mut secrets = Secrets::default();
        secrets.add(&json!({ "nested": "p@ss \"word\"" }));
        secrets.suspect(&json!("from-the-environment"));
        for (text, scrubbed) in [
            ("bad value p@ss \"word\".", "bad value (sensitive)."),
            (r#"{"v":"p@ss \"word\""}"#, r#"{"v":"(sensitive)"}"#),
            ("?v=p%40ss+%22word%22", "?v=(sensitive)"),
            ("got from-the-environment", "got (sensitive)"),
            ("dial postgres://app:unlisted@db/x", "dial postgres://app:(sensitive)@db/x"),
            ("dial app:unlisted@tcp(db)/x", "dial app:(sensitive)@tcp(db)/x"),
            (r#"body {"db_password": "unlisted"}"#, r#"body {"db_password": (sensitive)}"#),
            ("ExpiredToken: the token expired", "ExpiredToken: the token expired"),
        ] {
            assert_eq!(secrets.scrub(text), scrubbed);
        }
    }

    #[test]
    fn a_secret_that_is_a_word_is_left_in_addresses_and_longer_words() {
        let mut secrets = Secrets::default();
        secrets.add(&json!(["admin", "vault"]));
        assert_eq!(
            secrets.scrub("module.admin.vault_policy.admin: the administrator refused admin"),
            "module.admin.vault_policy.admin: the administrator refused (sensitive)"
        );
    }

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
