//! Values that people spell in several ways.

use std::str::FromStr;
use std::time::Duration;

use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};

/// An enumerated value in any letter case, with `-` for `_` and stray spaces allowed.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Word<T>(pub T);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?.trim().to_lowercase().replace('-', "_");
        T::deserialize(word.into_deserializer()).map(Word)
    }
}

/// A length of time: `90s`, `4h`, `1h 30m`, `2 Days`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

/// Longer spans overflow date arithmetic, and are surely mistakes.
const LONGEST_SPAN: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(&text.trim().to_lowercase()) {
            Ok(duration) if duration <= LONGEST_SPAN => Ok(Span(duration)),
            Ok(_) => Err(format!("{text:?} is longer than 100 years")),
            Err(_) => Err(format!("{text:?} is not a length of time; write it like 90s, 15m, 4h or 7d")),
        }
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
