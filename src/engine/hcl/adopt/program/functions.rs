//! The functions that modules commonly pass their inputs through.

use serde_json::{Value, json};

use super::tree::{Expr, Form};
use super::values::{
    Evaluated, Gap, decoded, document, encoded, entries, is_hole, is_plain, is_unknown, number, number_of,
    part_at, step_for, text_of, unknown,
};
use super::{SPLAT, Scope};
use crate::drift::model::path::Step;
use crate::engine::hcl::evaluation::applied;

/// Bounds how much a document can grow in one step.
const LONGEST_REPLACEMENT: usize = 256;

impl Scope {
    pub(super) fn called(&self, name: &str, arguments: &[Expr]) -> Evaluated {
        let mut lazily = arguments.iter().map(|argument| self.value(argument));
        match (name, arguments) {
            ("try", _) => lazily.find(|value| *value != Err(Gap::Missing)).unwrap_or(Err(Gap::Missing)),
            ("can", [only]) => match self.value(only) {
                Err(Gap::Unknown) => Err(Gap::Unknown),
                outcome => Ok(outcome.is_ok().into()),
            },
            ("coalesce" | "coalescelist", _) => {
                let is_empty = |value: &Value| {
                    value.is_null() || value == "" || (name != "coalesce" && *value == json!([]))
                };
                lazily.find(|value| !value.as_ref().is_ok_and(is_empty)).unwrap_or(Err(Gap::Missing))
            }
            ("lookup", [map, key, default @ ..]) => {
                match (part_at(&self.value(map)?, &[step_for(&self.value(key)?)?]), default) {
                    (Err(Gap::Missing), [default]) => self.value(default),
                    (found, _) => found.cloned(),
                }
            }
            ("replace", [text, old, new]) => match document(&self.value(text)?) {
                Some(inner) => {
                    let new = self.text(new).ok().filter(|new| new.len() <= LONGEST_REPLACEMENT);
                    let old = Some(self.text(old)?).filter(|old| !old.is_empty()).ok_or(Gap::Unknown)?;
                    Ok(encoded(replaced(inner, &old, new.as_deref())))
                }
                None => of_values(name, &self.arguments(arguments)?),
            },
            _ => of_values(name, &self.arguments(arguments)?),
        }
    }

    fn arguments(&self, arguments: &[Expr]) -> Result<Vec<Value>, Gap> {
        let mut values = Vec::new();
        for argument in arguments {
            match &argument.form {
                Form::Spread(list) => {
                    values.extend(entries(self.value(list)?)?.into_iter().map(|(.., it)| it))
                }
                _ => values.push(self.value(argument)?),
            }
        }
        if values.iter().any(is_unknown) { Err(Gap::Unknown) } else { Ok(values) }
    }
}

fn of_values(name: &str, values: &[Value]) -> Evaluated {
    let keyed = |map: &Value| entries(map.clone()).map(Vec::into_iter);
    match (name, values) {
        ("jsonencode" | "yamlencode", [value]) if value.is_object() || value.is_array() => {
            Ok(encoded(value.clone()))
        }
        ("jsondecode" | "yamldecode", [other]) if !other.is_string() && !is_hole(other) => Err(Gap::Missing),
        ("jsondecode" | "yamldecode", [text]) => {
            document(text).cloned().or(decoded(text)).ok_or(Gap::Unknown)
        }
        (SPLAT, [Value::Null]) => Ok(json!([])),
        (SPLAT, [value]) => Ok(if value.is_array() { value.clone() } else { json!([value]) }),
        ("tostring" | "tonumber" | "tobool", [Value::Null]) => Ok(Value::Null),
        ("tostring", [value]) if !is_hole(value) => text_of(value).map(Value::from).or(Err(Gap::Missing)),
        ("tonumber" | "tobool", [value]) => text_of(value)?.parse().or(Err(Gap::Missing)),
        ("length" | "keys" | "values" | "lower" | "upper", [Value::Null]) | ("split", [_, Value::Null]) => {
            Err(Gap::Missing)
        }
        ("keys", [map]) => Ok(keyed(map)?.map(|(_, key, _)| key).collect()),
        ("values", [map]) => Ok(keyed(map)?.map(|(.., value)| value).collect()),
        ("one", [Value::Array(elements)]) => Ok(elements.first().cloned().unwrap_or_default()),
        ("element", [list @ Value::Array(elements), index]) => {
            let index = (number_of(index)? as usize).checked_rem(elements.len()).ok_or(Gap::Missing)?;
            part_at(list, &[Step::Index(index)]).cloned()
        }
        ("contains", [list @ Value::Array(elements), value]) if is_plain(list) => {
            Ok(elements.contains(value).into())
        }
        ("anytrue" | "alltrue", [list @ Value::Array(elements)]) if is_plain(list) => {
            let held = elements.iter().filter(|it| **it == true).count();
            Ok((if name == "anytrue" { held > 0 } else { held == elements.len() }).into())
        }
        ("max" | "min", [_, ..]) => {
            let numbers = values.iter().map(number_of).collect::<Result<Vec<_>, _>>()?;
            number(numbers.into_iter().reduce(if name == "max" { f64::max } else { f64::min }).unwrap_or(0.0))
        }
        ("flatten", [list @ Value::Array(_)]) => Ok(flattened(list).into()),
        ("compact", [Value::Array(elements)]) => {
            Ok(elements.iter().filter(|it| !it.is_null() && *it != "").cloned().collect())
        }
        ("distinct" | "toset" | "sort" | "setunion", _) if values.iter().all(Value::is_array) => {
            let mut kept = Vec::new();
            for element in values.iter().filter_map(Value::as_array).flatten() {
                if name == "sort" || !is_plain(element) || !kept.contains(element) {
                    kept.push(element.clone());
                }
            }
            if name != "distinct" {
                kept.sort_by(|one, other| one.as_str().cmp(&other.as_str()));
            }
            Ok(kept.into())
        }
        ("zipmap", [Value::Array(keys), Value::Array(members)]) => {
            keys.iter().zip(members).map(|(key, member)| Ok((text_of(key)?, member.clone()))).collect()
        }
        _ => applied(name, values),
    }
}

/// Modules put ARNs in the place of placeholders in the policies that they are given.
fn replaced(value: &Value, old: &str, new: Option<&str>) -> Value {
    match value {
        Value::String(text) if text.contains(old) => {
            new.map_or_else(unknown, |new| text.replace(old, new).into())
        }
        Value::Array(elements) => elements.iter().map(|element| replaced(element, old, new)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key, replaced(member, old, new))).collect()
        }
        other => other.clone(),
    }
}

/// An unknown element is taken for one element, which it mostly is.
fn flattened(value: &Value) -> Vec<Value> {
    value
        .as_array()
        .map_or_else(|| vec![value.clone()], |elements| elements.iter().flat_map(flattened).collect())
}
