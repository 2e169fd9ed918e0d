//! Recognising secrets by their path or by the name of their key.

use wildmatch::WildMatch;

use super::format::{List, SecretRule};
use crate::drift::model::path::AttributePath;

#[derive(Debug, Clone)]
pub struct Secret {
    pub rule: SecretRule,
    keys: Vec<WildMatch>,
    exceptions: Vec<WildMatch>,
}

/// A key in the forms that globs are compared with. `apiKey` needs splitting into words, and
/// `PassWord` must not be split.
pub struct KeyForms(Vec<String>);

impl Secret {
    pub fn new(rule: SecretRule) -> Secret {
        let compile = |globs: &Option<List<String>>| {
            let globs = globs.as_deref().unwrap_or_default();
            globs.iter().map(|glob| WildMatch::new(&snake_case(glob, false))).collect()
        };
        Secret { keys: compile(&rule.key), exceptions: compile(&rule.except), rule }
    }

    pub fn covers(&self, path: &AttributePath) -> bool {
        self.rule.attribute.as_deref().unwrap_or_default().iter().any(|pattern| pattern.covers(path))
    }

    pub fn names(&self, key: &KeyForms) -> bool {
        let any = |globs: &[WildMatch]| globs.iter().any(|glob| key.0.iter().any(|form| glob.matches(form)));
        any(&self.keys) && !any(&self.exceptions)
    }
}

impl KeyForms {
    pub fn of(key: &str) -> KeyForms {
        let mut forms = vec![snake_case(key, false), snake_case(key, true)];
        forms.dedup();
        KeyForms(forms)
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
