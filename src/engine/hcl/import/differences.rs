//! What a plan's difference between an imported object and its draft says to write.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Choices;
use super::schema::{Argument, Arguments, is_zero, place_in};
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::values::{document, is_empty, leaves};
use crate::drift::plan::Diff;

/// A plan that changes one argument also shows differences that would not matter by themselves. So it is read
/// more closely only while the draft stays as it is. Each reading includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Reading {
    /// Values that the draft would take away or change.
    Losses,
    /// Values that the provider would add, and documents that are spelled otherwise.
    Gains,
    /// `false` or 0 where the import read nothing.
    UnreadZeros,
    /// Empty against null, which only the older SDK takes for the same.
    Everything,
}

pub struct Comparison<'a> {
    pub choices: &'a mut Choices,
    pub reading: Reading,
    pub diff: &'a Diff,
    pub mirrors: &'a [String],
    /// The places at which the draft may have a reference.
    pub referring: &'a BTreeSet<String>,
}

impl Comparison<'_> {
    /// Elements of a set cannot be paired, so each place's values are compared all together.
    pub fn compare(&mut self, arguments: &Arguments, outer: &str, real: &[&Value], planned: &[&Value]) {
        for (name, argument) in &arguments.0 {
            let place = place_in(outer, name);
            let real: Vec<&Value> = real.iter().map(|object| &object[name]).collect();
            let planned: Vec<&Value> = planned.iter().map(|object| &object[name]).collect();
            if real == planned {
                continue;
            } else if self.mirrors.contains(&place) {
                let gains = self.reading >= Reading::Gains && beyond(&planned, &real, Value::clone);
                self.choices.ignored.extend(gains.then_some(place));
            } else if argument.nesting().is_some() {
                self.compare_nested(argument, place, &real, &planned);
            } else {
                self.compare_values(argument, place, &real, &planned);
            }
        }
    }

    fn compare_nested(&mut self, argument: &Argument, place: String, real: &[&Value], planned: &[&Value]) {
        if planned.iter().any(|value| **value == UNKNOWN) {
            return;
        }
        let (real, planned) = (elements(argument, real), elements(argument, planned));
        // The plan of a new object lacks the blocks that a provider would put up with in an old one.
        let is_doubtful = self.diff.action.is_replace()
            && !self.diff.replace_paths.iter().any(|path| place.split('.').next() == Some(path.attribute()));
        let has_content =
            real.iter().flat_map(|it| leaves(&Default::default(), it)).any(|(_, it)| !is_zero(it));
        let is_last_resort = self.reading >= Reading::UnreadZeros;
        if real.is_empty() || (is_last_resort && !has_content && !planned.is_empty()) {
            self.choices.ignored.extend((is_last_resort && !planned.is_empty()).then_some(place));
        } else if !planned.is_empty() {
            self.compare(&argument.inner, &place, &real, &planned);
        } else if is_last_resort || (has_content && !is_doubtful) {
            self.choices.need(&place);
        }
    }

    fn compare_values(&mut self, argument: &Argument, place: String, real: &[&Value], planned: &[&Value]) {
        let choices = &mut *self.choices;
        if planned.iter().any(|value| value.to_string().contains(UNKNOWN)) {
            // Unless the provider is to fill it in, a reference leads to something that is about to change.
            choices.verbatim.extend(self.referring.contains(&place).then_some(place));
            return;
        }
        let meaning = |value: &Value| document(value).unwrap_or_else(|| value.clone());
        let (lost, gained) = (beyond(real, planned, meaning), beyond(planned, real, meaning));
        let has_zeros = real.iter().any(|value| is_zero(value) && !value.is_null());
        if lost && gained && self.referring.contains(&place) {
            choices.verbatim.insert(place.clone());
        }
        if lost || (gained && has_zeros) {
            choices.need(&place);
            choices.with_zeros.extend((gained && has_zeros).then(|| place.clone()));
        }
        let is_unread = real.iter().all(|value| value.is_null());
        match self.reading {
            Reading::Losses => {}
            _ if beyond(real, planned, Value::clone) => _ = choices.verbatim.insert(place),
            // A zero that the provider refuses in code is as good as unread.
            _ if gained && real.iter().all(|value| is_zero(value)) => _ = choices.ignored.insert(place),
            Reading::UnreadZeros if is_unread && planned.iter().any(|value| !is_empty(value)) => {
                choices.ignored.insert(place);
            }
            Reading::Everything if is_unread => _ = choices.ignored.insert(place),
            Reading::Everything if has_zeros && !argument.deprecated => {
                choices.need(&place);
                choices.with_zeros.insert(place);
            }
            _ => {}
        }
    }
}

fn elements<'v>(argument: &Argument, values: &[&'v Value]) -> Vec<&'v Value> {
    values.iter().flat_map(|value| argument.elements(value)).map(|(_, element)| element).collect()
}

/// Whether `some` has a value that is not zero more often than `others` has.
fn beyond(some: &[&Value], others: &[&Value], meaning: impl Fn(&Value) -> Value) -> bool {
    let mut others: Vec<Value> = others.iter().map(|value| meaning(value)).collect();
    some.iter().filter(|value| !is_zero(value)).map(|value| meaning(value)).any(|value| {
        let position = others.iter().position(|other| *other == value);
        position.map(|position| others.swap_remove(position)).is_none()
    })
}
