//! Recognising secrets by their path or by the name of their key.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};

use super::format::{List, SecretRule};
use crate::drift::model::path::AttributePath;

#[derive(Debug, Clone)]
pub struct Secret {
    pub rule: SecretRule,
    keys: Globs,
    exceptions: Globs,
}

/// Every key of every value is held against them, so they are one expression, made when it is first needed.
#[derive(Debug, Clone)]
struct Globs {
    alternatives: Vec<String>,
    compiled: OnceLock<Option<Regex>>,
}

/// A key in the forms that globs are compared with. `apiKey` needs splitting into words, and
/// `PassWord` must not be split.
pub struct KeyForms<'a> {
    whole: Cow<'a, str>,
    split: Option<String>,
}

impl Secret {
    pub fn new(rule: SecretRule) -> Secret {
        Secret { keys: Globs::of(&rule.key), exceptions: Globs::of(&rule.except), rule }
    }

    pub fn covers(&self, path: &AttributePath) -> bool {
        self.rule.attribute.as_deref().unwrap_or_default().iter().any(|pattern| pattern.covers(path))
    }

    /// In doubt, it does.
    pub fn names(&self, key: &KeyForms<'_>) -> bool {
        self.keys.matches(key) != Some(false) && self.exceptions.matches(key) != Some(true)
    }
}

impl Globs {
    fn of(globs: &Option<List<String>>) -> Globs {
        // In snake case, nothing else has a meaning in an expression.
        let expression = |glob: &String| snake_case(glob, false).replace('*', ".*").replace('?', ".");
        let alternatives = globs.as_deref().unwrap_or_default().iter().map(expression).collect();
        Globs { alternatives, compiled: OnceLock::new() }
    }

    /// None if they are too many for one expression.
    fn matches(&self, key: &KeyForms<'_>) -> Option<bool> {
        if self.alternatives.is_empty() {
            return Some(false);
        }
        let compile = || {
            let any = format!("^(?:{})$", self.alternatives.join("|"));
            RegexBuilder::new(&any).size_limit(usize::MAX).build().ok()
        };
        let any = self.compiled.get_or_init(compile).as_ref()?;
        Some(any.is_match(&key.whole) || key.split.as_ref().is_some_and(|split| any.is_match(split)))
    }
}

impl KeyForms<'_> {
    pub fn of(key: &str) -> KeyForms<'_> {
        let is_snake = key.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        KeyForms {
            whole: if is_snake { key.into() } else { snake_case(key, false).into() },
            split: (!is_snake && key.contains(char::is_uppercase)).then(|| snake_case(key, true)),
        }
    }
}

fn snake_case(text: &str, split_camel_case: bool) -> String {
    let mut snake = String::with_capacity(text.len());
    let mut previous = '_';
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let ends_acronym =
            previous.is_uppercase() && characters.peek().is_some_and(|next| next.is_lowercase());
        let follows_word = previous.is_lowercase() || previous.is_numeric();
        if split_camel_case && character.is_uppercase() && (follows_word || ends_acronym) {
            snake.push('_');
        }
        if character.is_alphanumeric() || matches!(character, '*' | '?') {
            snake.extend(character.to_lowercase());
        } else {
            snake.push('_');
        }
        previous = character;
    }
    snake
}
