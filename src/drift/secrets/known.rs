//! The secret values of one stack, and where copies of them stand in a text.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use base64::Engine;
use serde_json::Value;

use super::matcher::Matcher;
use super::seal::SEAL_PREFIX;
use super::{Scrubber, credentials, names};
use crate::drift::model::finding::{MASK, UNKNOWN};
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{document, leaves};

/// Shorter secrets are masked where they are marked, but a copy of one is a coincidence.
const SHORTEST_COPY: usize = 4;
/// Shorter secrets are not looked for inside other text.
pub const SHORTEST_FRAGMENT: usize = 6;
/// Secrets of small letters alone that are shorter than this are words, which also occur by chance.
const LONGEST_WORD: usize = 12;
/// Values and types of the language.
const NEVER_SECRET: [&str; 8] = [UNKNOWN, MASK, "true", "false", "null", "string", "number", "bool"];

#[derive(Clone, Default)]
pub struct Secrets {
    known: BTreeSet<String>,
    /// Values that may be secret, such as environment variables. They are kept out of error text,
    /// but `production` in one must not make every tag that says so a secret.
    suspected: BTreeSet<String>,
    /// Those of `known` that count as secrets only until another state says whether they are.
    presumed: BTreeSet<String>,
    fragments: OnceLock<Option<Matcher>>,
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

    /// Takes in another stack's.
    pub fn include(&mut self, other: &Secrets) {
        self.known.extend(other.known.difference(&other.presumed).cloned());
        self.presumed.retain(|text| !other.known.contains(text) || other.presumed.contains(text));
        self.fragments.take();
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

    /// How many are more than presumed. It grows whenever those change.
    pub fn count_certain(&self) -> usize {
        self.known.len() - self.presumed.len()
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
        match fragments {
            Some(matcher) if !self.known.contains(text) => {
                occurrences(matcher, text).filter(|found| !names::names_an_image(text, found)).collect()
            }
            _ => std::iter::once(0..text.len()).collect(),
        }
    }

    /// Free text, such as the engine's errors, with every secret masked.
    pub fn scrub(&self, text: &str) -> String {
        self.scrubber().scrub(text)
    }

    /// [`Secrets::scrub`], for many texts.
    pub fn scrubber(&self) -> Scrubber {
        let long_suspects = self.suspected.iter().filter(|suspect| suspect.len() >= SHORTEST_FRAGMENT);
        Scrubber::of_values(matcher(self.known.iter().chain(long_suspects), SHORTEST_COPY))
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &String> {
        self.known.iter().chain(&self.suspected)
    }
}

pub fn is_word(text: &str) -> bool {
    text.len() < LONGEST_WORD && text.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// A word inside a longer one is no copy, nor is a part of the mask.
pub(super) fn occurrences<'a>(
    matcher: &'a Matcher,
    text: &'a str,
) -> impl Iterator<Item = Range<usize>> + 'a {
    matcher.find_all(text).into_iter().filter(|found| {
        let (before, after) = (&text[..found.start], &text[found.end..]);
        let is_letter = |character: char| character.is_ascii_lowercase();
        let is_mask = || before.strip_suffix('(').is_some_and(|start| text[start.len()..].starts_with(MASK));
        !(is_word(&text[found.clone()])
            && (before.ends_with(is_letter) || after.starts_with(is_letter) || is_mask()))
    })
}

fn collect_texts(value: &Value, texts: &mut BTreeSet<String>) {
    for (path, leaf) in leaves(&AttributePath::default(), value) {
        let text = match leaf {
            _ if names::is_plain_name(&path, leaf) => continue,
            Value::String(text) if text.len() >= SHORTEST_COPY => text.clone(),
            Value::Number(number) if number.to_string().len() >= SHORTEST_FRAGMENT => number.to_string(),
            _ => continue,
        };
        if !NEVER_SECRET.contains(&text.as_str()) && !text.starts_with(SEAL_PREFIX) {
            texts.insert(text);
        }
        if let Some(inner) = document(leaf) {
            collect_texts(&inner, texts);
        }
    }
}

/// Finds the secrets as they are, and as JSON, URLs and base64 would spell them.
/// None if they are too many to search for, and then any text may hold one.
pub(super) fn matcher<'a>(secrets: impl IntoIterator<Item = &'a String>, shortest: usize) -> Option<Matcher> {
    let spellings = |secret: &String| {
        let json = Value::from(secret.as_str()).to_string();
        [
            secret.clone(),
            json[1..json.len() - 1].to_owned(),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            base64::engine::general_purpose::STANDARD_NO_PAD.encode(secret),
        ]
    };
    Matcher::of(secrets.into_iter().filter(|secret| secret.len() >= shortest).flat_map(spellings))
}
