//! Attribute patterns: paths as in HCL, with globs in their keys.

use std::fmt;
use std::str::FromStr;

use wildmatch::WildMatch;

use crate::drift::model::path::{AttributePath, Step};
use crate::graph::address::InstanceKey;
use crate::text::wildcards::{read_escapes, with_stand_ins};

/// In a key, `*` stands for any text and `?` for one character; `**` stands for any depth. A pattern
/// covers what lies under it, and passes over the list indexes that it does not name. In a quoted key, `\*`
/// and `\?` are those characters themselves.
#[derive(Debug, Clone, PartialEq)]
pub struct AttributePattern {
    text: String,
    parts: Vec<Part>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is not an attribute pattern; write it like tags.Owner, tags[\"team/*\"], rule[0].days or \
     **.kms_key_id"
)]
pub struct AttributePatternError(String);

/// Of two patterns that match, the greater is the more exact. Fields are in order of weight.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Specificity {
    exact_steps: usize,
    partly_literal_steps: usize,
    fixed_depth: bool,
    literal_characters: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Part {
    Key(String),
    Glob(WildMatch),
    Index(usize),
    AnyDepth,
}

impl AttributePattern {
    pub fn covers(&self, path: &AttributePath) -> bool {
        covers(&self.parts, &path.0)
    }

    pub(super) fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Whether its last part is the path's last key, with no glob.
    pub fn ends_like(&self, path: &AttributePath) -> bool {
        matches!((self.parts.last(), path.0.last()), (Some(Part::Key(own)), Some(Step::Key(key))) if *own == with_stand_ins(key))
    }

    pub fn specificity(&self) -> Specificity {
        let mut rank = Specificity { fixed_depth: true, ..Specificity::default() };
        for part in &self.parts {
            match part {
                Part::Key(key) => {
                    rank.exact_steps += 1;
                    rank.literal_characters += key.len();
                }
                Part::Glob(glob) => {
                    let literal = glob.pattern_chars().iter().filter(|c| !matches!(c, '*' | '?')).count();
                    rank.partly_literal_steps += usize::from(literal > 0);
                    rank.literal_characters += literal;
                }
                Part::Index(_) => rank.exact_steps += 1,
                Part::AnyDepth => rank.fixed_depth = false,
            }
        }
        rank
    }
}

fn covers(parts: &[Part], steps: &[Step]) -> bool {
    let Some((part, later_parts)) = parts.split_first() else { return true };
    match (part, steps) {
        (Part::AnyDepth, _) => (0..=steps.len()).any(|depth| covers(later_parts, &steps[depth..])),
        (Part::Index(wanted), [Step::Index(index), later @ ..]) => {
            wanted == index && covers(later_parts, later)
        }
        (_, [Step::Index(_), later @ ..]) => covers(parts, later),
        (Part::Key(wanted), [Step::Key(key), later @ ..]) => {
            // A stand-in is longer than its wildcard.
            wanted.len() >= key.len() && *wanted == with_stand_ins(key) && covers(later_parts, later)
        }
        (Part::Glob(glob), [Step::Key(key), later @ ..]) => {
            glob.matches(&with_stand_ins(key)) && covers(later_parts, later)
        }
        _ => false,
    }
}

impl FromStr for AttributePattern {
    type Err = AttributePatternError;

    fn from_str(text: &str) -> Result<Self, AttributePatternError> {
        let text = text.trim();
        let parts = read_parts(&read_escapes(text)).ok_or_else(|| AttributePatternError(text.to_owned()))?;
        Ok(AttributePattern { text: text.to_owned(), parts })
    }
}

fn read_parts(whole: &str) -> Option<Vec<Part>> {
    let mut parts = Vec::new();
    let mut text = whole;
    while !text.is_empty() {
        if let Some(rest) = text.strip_prefix("[*]") {
            text = rest;
            continue;
        }
        let (part, rest) = match InstanceKey::read(text) {
            Some((InstanceKey::Name(key), rest)) => (key_part(&key), rest),
            Some((InstanceKey::Index(index), rest)) => (Part::Index(index.try_into().ok()?), rest),
            None => read_bare_key(if text == whole { text } else { text.strip_prefix('.')? })?,
        };
        parts.push(part);
        text = rest;
    }
    parts.dedup_by(|a, b| *a == Part::AnyDepth && *b == Part::AnyDepth);
    (!matches!(parts.first(), None | Some(Part::Index(_)))).then_some(parts)
}

fn read_bare_key(text: &str) -> Option<(Part, &str)> {
    let is_part = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '*' | '?' | ':' | '/');
    match text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len())) {
        ("", _) => None,
        ("**", rest) => Some((Part::AnyDepth, rest)),
        // `rule.0.days` would look for a key "0", and so never match the list that was meant.
        (key, _) if key.bytes().all(|byte| byte.is_ascii_digit()) => None,
        (key, rest) => Some((key_part(key), rest)),
    }
}

fn key_part(key: &str) -> Part {
    if key.contains(['*', '?']) { Part::Glob(WildMatch::new(key)) } else { Part::Key(key.to_owned()) }
}

impl fmt::Display for AttributePattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

crate::serde_as_text!(AttributePattern);
