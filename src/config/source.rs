//! A TOML file, and mistakes in it: each names the file, the line, the key and the fix.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use serde::de::DeserializeOwned;

use crate::drift::rules::RulesError;

/// Those that the configuration itself does not take.
const RULE_FILE_TABLES: [&str; 17] = [
    "noise",
    "secret",
    "mirror",
    "recomputed",
    "set",
    "echo",
    "voucher",
    "selector",
    "own_tags",
    "functional",
    "owner",
    "follows",
    "revealing",
    "timer",
    "local",
    "cloud",
    "audited",
];

pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

/// It never quotes the line, which may hold a secret.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{}:{line}: {problem}", file.display())]
    Mistake { file: PathBuf, line: usize, problem: String },
    #[error(transparent)]
    Rules(#[from] RulesError),
}

impl Source {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        toml::from_str(&self.text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let problem = reworded(error.message().trim());
            match self.key_before(span.start) {
                Some(key) => self.error(span, format!("`{key}`: {problem}")),
                None => self.error(span, problem),
            }
        })
    }

    pub fn error(&self, at: Range<usize>, problem: impl Into<String>) -> ConfigError {
        ConfigError::Mistake {
            file: self.path.clone(),
            line: self.line_of(at.start),
            problem: problem.into(),
        }
    }

    pub fn line_of(&self, position: usize) -> usize {
        1 + self.text.get(..position).unwrap_or_default().matches('\n').count()
    }

    pub fn refuse_repeats(
        &self,
        what: &str,
        names: impl Iterator<Item = (impl ToString, Range<usize>)>,
    ) -> Result<(), ConfigError> {
        let mut seen = BTreeSet::new();
        for (name, at) in names.map(|(name, at)| (name.to_string(), at)) {
            if !seen.insert(name.clone()) {
                return Err(self.error(
                    at,
                    format!("`name`: another {what} is called {name:?}; give each its own name"),
                ));
            }
        }
        Ok(())
    }

    /// The key whose value starts at or holds `position`.
    fn key_before(&self, position: usize) -> Option<&str> {
        let line = self.text.get(..position)?.rsplit('\n').next()?;
        let key = line.split_once('=')?.0.trim();
        key.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter)).then_some(key)
    }
}

/// Serde's message, in a user's words.
fn reworded(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field") {
        with_suggestion("key", rest)
    } else if let Some(rest) = message.strip_prefix("unknown variant") {
        with_suggestion("value", rest)
    } else if let Some(rest) = message.strip_prefix("invalid type: string ") {
        // Serde quotes the string, which may be a secret in the wrong place.
        let expected =
            match rest.rsplit_once("\", expected ").map_or("another type", |(_, expected)| expected) {
                "a sequence" => "a list",
                table if table == "a map" || table.starts_with("struct ") => "a table",
                other => other,
            };
        format!("expected {expected}, not a string")
    } else {
        message.replace("missing field", "add the missing key")
    }
}

/// `rest` is like "`a`, expected one of `b`, `c`". This adds the nearest name.
fn with_suggestion(what: &str, rest: &str) -> String {
    let mut names = rest.split('`').skip(1).step_by(2);
    let (written, known): (&str, Vec<&str>) = (names.next().unwrap_or_default(), names.collect());
    if known.contains(&"rule_files") && RULE_FILE_TABLES.contains(&written) {
        return format!(
            "[[{written}]] belongs in a rule file; move it to one, and name that in `rule_files`"
        );
    }
    let likeness = |name: &str| strsim::jaro_winkler(&written.to_lowercase(), name);
    match known.iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other))) {
        Some(nearest) if likeness(nearest) > 0.8 => {
            format!("unknown {what} `{written}`; did you mean `{nearest}`?")
        }
        _ => format!("unknown {what} `{written}`; use one of: {}", known.join(", ")),
    }
}
