//! How a value moved, and the tests that a rule puts to that.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::access::is_within;
use super::format::Rule;
use super::inline_lists::{lines, only_shrink};
use crate::drift::compare::Delta;
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{is_empty, leaves};
use crate::drift::secrets::holds_seal;

/// One plain value, from what was expected to what is real. A side that has none is null.
#[derive(Clone, Copy)]
pub struct Movement<'a> {
    pub from: &'a Value,
    pub to: &'a Value,
    /// It is part of an element that came in place of a wider one.
    pub narrows: bool,
    /// It is part of an element that went from a list which still has others.
    pub leaves_others: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Up,
    Down,
    Added,
    Removed,
    Narrower,
    Fewer,
    Tenfold,
}

/// A plain value or a list of them. Strings are caseless globs, and `""` is no value.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
pub struct Values(#[schemars(with = "Value")] Vec<WildMatch>);

impl<'a> Movement<'a> {
    pub fn new(from: &'a Value, to: &'a Value) -> Movement<'a> {
        Movement { from, to, narrows: false, leaves_others: false }
    }

    /// Each plain value that the difference moves, with its path. There is always at least one.
    pub fn all_in(delta: &'a Delta) -> Vec<(AttributePath, Movement<'a>)> {
        let base = delta.value_path();
        let none = Movement::new(&Value::Null, &Value::Null);
        let mut moved: BTreeMap<AttributePath, Movement<'a>> = BTreeMap::new();
        for (path, from) in leaves(&base, &delta.before) {
            moved.entry(path).or_insert(none).from = from;
        }
        for (path, to) in leaves(&base, &delta.after) {
            moved.entry(path).or_insert(none).to = to;
        }
        moved.retain(|_, movement| movement.from != movement.to);
        if moved.is_empty() { vec![(base, none)] } else { moved.into_iter().collect() }
    }

    /// Whether both values are at hand. A seal, or what only an apply settles, tells no direction.
    pub(super) fn is_readable(self) -> bool {
        [self.from, self.to].iter().all(|side| **side != UNKNOWN && !holds_seal(side))
    }

    fn goes(self, direction: Direction) -> bool {
        match direction {
            Direction::Up => self.all_numbers(|from, to| from < to),
            Direction::Tenfold => self.all_numbers(|from, to| from > 0.0 && to >= 10.0 * from),
            Direction::Fewer => self.leaves_others,
            Direction::Added => {
                let has_lines = [self.from, self.to].iter().any(|side| text(side).contains('\n'));
                (is_empty(self.from) || has_lines) && !self.gained().is_empty()
            }
            Direction::Narrower => self.narrows || is_within(self.to, self.from),
            Direction::Down => self.reversed().goes(Direction::Up),
            Direction::Removed => self.reversed().goes(Direction::Added),
        }
    }

    /// Whether each line that differs does so only in a number, which passes the test.
    fn all_numbers(self, test: impl Fn(f64, f64) -> bool) -> bool {
        let (from, to) = (text(self.from), text(self.to));
        let (from, to) = (lines(&from), lines(&to));
        let passes = |(old, new): (&&str, &&str)| matches!((amount(old), amount(new)), (Some((old, unit)), Some((new, same))) if unit == same && test(old, new));
        from != to
            && from.len() == to.len()
            && from.iter().zip(&to).filter(|(old, new)| old != new).all(passes)
    }

    fn reversed(self) -> Movement<'a> {
        Movement::new(self.to, self.from)
    }

    /// The lines that real has and the expected value lacks.
    fn gained(self) -> String {
        let (from, to) = (text(self.from), text(self.to));
        if only_shrink(&from, &to) {
            return String::new();
        }
        let mut had: BTreeMap<&str, usize> = BTreeMap::new();
        from.lines().for_each(|line| *had.entry(line.trim()).or_default() += 1);
        let is_new = |line: &&str| match had.get_mut(*line) {
            Some(count) if *count > 0 => {
                *count -= 1;
                false
            }
            _ => !line.is_empty(),
        };
        to.lines().map(str::trim).filter(is_new).collect::<Vec<_>>().join("\n")
    }
}

impl Rule {
    pub fn has_tests(&self) -> bool {
        self.to.is_some() || self.from.is_some() || self.moves.is_some() || self.adds.is_some()
    }

    pub(super) fn passes(&self, movement: Movement<'_>) -> bool {
        self.to.as_ref().is_none_or(|values| values.has(movement.to))
            && self.from.as_ref().is_none_or(|values| values.has(movement.from))
            && self.moves.as_ref().is_none_or(|ways| ways.iter().any(|way| movement.goes(*way)))
            && self.adds.as_ref().is_none_or(|pattern| {
                let gained = movement.gained();
                !gained.is_empty() && pattern.is_match(&gained)
            })
    }

    /// The tests in words, as in `it goes to true`.
    pub(super) fn condition(&self) -> Option<String> {
        let ways = |ways: &[Direction]| {
            let word = |way: &Direction| match way {
                Direction::Up => "goes up",
                Direction::Down => "goes down",
                Direction::Added => "is added",
                Direction::Removed => "is removed",
                Direction::Narrower => "narrows",
                Direction::Fewer => "loses an element but not the last",
                Direction::Tenfold => "goes up tenfold",
            };
            ways.iter().map(word).collect::<Vec<_>>().join(" or ")
        };
        let tests = [
            self.from.as_ref().map(|values| format!("was {}", values.in_words())),
            self.to.as_ref().map(|values| format!("becomes {}", values.in_words())),
            self.moves.as_deref().map(ways),
            self.adds.as_ref().map(|pattern| format!("gains text like {}", pattern.as_str())),
        ];
        let tests: Vec<String> = tests.into_iter().flatten().collect();
        (!tests.is_empty()).then(|| format!("it {}", tests.join(" and ")))
    }
}

impl Values {
    pub(super) fn has(&self, value: &Value) -> bool {
        let text = text(value).to_lowercase();
        // `*` is any value, which no value is not.
        self.0.iter().any(|glob| glob.matches(&text) && text.is_empty() == glob.pattern_chars().is_empty())
    }

    pub(super) fn in_words(&self) -> String {
        let word = |glob: &WildMatch| match glob.to_string() {
            none if none.is_empty() => "empty".to_owned(),
            text => text,
        };
        Vec::from_iter(self.0.iter().map(word).collect::<BTreeSet<_>>()).join(" or ")
    }
}

impl TryFrom<Value> for Values {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Values, &'static str> {
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        if items.is_empty() || items.iter().any(|item| item.is_array() || item.is_object()) {
            return Err("give a string, a number, true or false, or a list of at least one of these");
        }
        Ok(Values(items.iter().map(|item| WildMatch::new(&text(item).to_lowercase())).collect()))
    }
}

/// Providers spell one value as `true` or `"true"`, and as `7` or `"7"`.
fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        _ if is_empty(value) => "".into(),
        _ => value.as_f64().map_or_else(|| value.to_string(), |number| number.to_string()).into(),
    }
}

/// A number, and the text around it, as in `86400s` or `P7D`.
fn amount(text: &str) -> Option<(f64, [&str; 2])> {
    let start = text.find(|c: char| c.is_ascii_digit())?;
    let start = if &text[..start] == "-" { 0 } else { start };
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let end = text[start + 1..].find(|c| !is_numeric(c)).map_or(text.len(), |length| start + 1 + length);
    Some((text[start..end].parse().ok()?, [&text[..start], &text[end..]]))
}
