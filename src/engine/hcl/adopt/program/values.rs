//! Values with holes: the parts that only the engine knows, that fail, or that are a document to be encoded.

use serde_json::{Value, json};

use crate::drift::model::path::Step;
pub use crate::engine::hcl::evaluation::{Evaluated, Gap, is_unknown, is_wholly_known, text_of, unknown};

const DOCUMENT: &str = "\0document";
const VERBATIM: &str = "\0verbatim";
const FAILED: &str = "\0failed";

/// The text that `jsonencode` or `yamlencode` makes of `value`, kept as a value since it can have holes.
pub fn encoded(value: Value) -> Value {
    json!({ DOCUMENT: value })
}

/// A document that is written as text, whose layout reaches the provider.
pub fn verbatim(value: Value) -> Value {
    json!({ DOCUMENT: value, VERBATIM: true })
}

pub fn is_verbatim(value: &Value) -> bool {
    value.get(VERBATIM).is_some()
}

pub fn document(value: &Value) -> Option<&Value> {
    value.get(DOCUMENT)
}

/// The list or object that a text spells in JSON or YAML.
pub fn decoded(text: &Value) -> Option<Value> {
    let text = text.as_str()?;
    let value: Value = serde_json::from_str(text).ok().or_else(|| serde_saphyr::from_str(text).ok())?;
    (value.is_object() || value.is_array()).then_some(value)
}

pub fn or_hole(evaluated: Evaluated) -> Value {
    evaluated.unwrap_or_else(|gap| if gap == Gap::Unknown { unknown() } else { json!({ FAILED: true }) })
}

/// A part of a larger value, which may be unknown but must not fail.
pub fn as_part(evaluated: Evaluated) -> Evaluated {
    if evaluated == Err(Gap::Unknown) { Ok(unknown()) } else { evaluated }
}

pub fn has_failed(value: &Value) -> bool {
    value.get(FAILED).is_some()
}

pub fn is_hole(value: &Value) -> bool {
    is_unknown(value) || has_failed(value) || document(value).is_some()
}

/// Whether it can be written as a literal.
pub fn is_plain(value: &Value) -> bool {
    !is_hole(value) && parts(value).all(is_plain)
}

pub fn size(value: &Value) -> usize {
    1 + value.as_str().map_or(0, |text| text.len() / 64) + parts(value).map(size).sum::<usize>()
}

pub fn parts(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()))
}

/// A collection's elements, each with the step to it and its key.
pub fn entries(collection: Value) -> Result<Vec<(Step, Value, Value)>, Gap> {
    match collection {
        hole if is_hole(&hole) => Err(Gap::Unknown),
        Value::Array(elements) => {
            Ok(elements.into_iter().enumerate().map(|(at, it)| (Step::Index(at), at.into(), it)).collect())
        }
        Value::Object(members) => {
            Ok(members.into_iter().map(|(key, it)| (Step::Key(key.clone()), key.into(), it)).collect())
        }
        _ => Err(Gap::Missing),
    }
}

pub fn step_for(key: &Value) -> Result<Step, Gap> {
    match key.as_u64().and_then(|index| usize::try_from(index).ok()) {
        Some(index) => Ok(Step::Index(index)),
        None => text_of(key).map(Step::Key),
    }
}

/// The engine converts between a key and an index as needed.
pub fn key_of(step: &Step) -> String {
    match step {
        Step::Key(key) => key.clone(),
        Step::Index(index) => index.to_string(),
    }
}

pub fn index_of(step: &Step) -> Option<usize> {
    key_of(step).parse().ok()
}

/// Steps into documents too.
pub fn part_at<'v>(mut value: &'v Value, path: &[Step]) -> Result<&'v Value, Gap> {
    for step in path {
        let part = match document(value).unwrap_or(value) {
            hole if is_unknown(hole) => return Err(Gap::Unknown),
            Value::Object(members) => members.get(&key_of(step)),
            Value::Array(elements) => index_of(step).and_then(|index| elements.get(index)),
            _ => None,
        };
        value = part.ok_or(Gap::Missing)?;
    }
    if is_unknown(value) { Err(Gap::Unknown) } else { Ok(value) }
}

pub fn number_of(value: &Value) -> Result<f64, Gap> {
    text_of(value)?.parse().or(Err(Gap::Missing))
}

pub fn number(value: f64) -> Evaluated {
    value.to_string().parse().or(Err(Gap::Missing))
}
