//! What a variable's type does to the value that it is given.

use serde_json::Value;

use super::Scope;
use super::tree::{Expr, Form};
use super::values::{is_hole, key_of, text_of};
use crate::drift::model::path::Step;

/// Fills in optional attributes, drops undeclared ones, and converts scalars.
pub fn conformed(scope: &Scope, kind: &Expr, value: Value) -> Value {
    let (name, inner) = constructor(kind);
    match (name, inner.map(|inner| (inner, &inner.form)), value) {
        (.., value) if is_hole(&value) => value,
        ("string", _, value) => text_of(&value).map_or(value, Value::String),
        ("number" | "bool", _, Value::String(text)) => text.parse().unwrap_or(Value::String(text)),
        ("list" | "set", Some((inner, _)), Value::Array(elements)) => {
            elements.into_iter().map(|element| conformed(scope, inner, element)).collect()
        }
        ("map", Some((inner, _)), Value::Object(members)) => {
            members.into_iter().map(|(key, member)| (key, conformed(scope, inner, member))).collect()
        }
        ("object", Some((_, Form::Object(items))), Value::Object(mut members)) => {
            let attributes = items.iter().filter_map(|item| {
                let name = scope.text(&item.key).ok()?;
                let (kind, default) = attribute(&item.value);
                let given = members.remove(&name).filter(|value| !value.is_null());
                let value = given.or_else(|| scope.value(default?).ok()).unwrap_or_default();
                Some((name, conformed(scope, kind, value)))
            });
            attributes.collect()
        }
        (.., value) => value,
    }
}

/// The `optional` default that stands in where `given` ends on `path`, and how many steps lead to it.
pub fn default_on<'t>(
    scope: &Scope,
    mut kind: &'t Expr,
    given: &Value,
    path: &[Step],
) -> Option<(usize, &'t Expr)> {
    let mut given = Some(given);
    for (at, step) in path.iter().enumerate() {
        given = given.and_then(|value| step.find(value)).filter(|value| !value.is_null());
        let (name, inner) = constructor(kind);
        kind = inner?;
        if let ("object", Form::Object(items)) = (name, &kind.form) {
            let item = items.iter().find(|item| scope.text(&item.key) == Ok(key_of(step)))?;
            let (inner, default) = attribute(&item.value);
            if let (None, Some(default)) = (given, default) {
                return Some((at + 1, default));
            }
            kind = inner;
        }
    }
    None
}

fn constructor(kind: &Expr) -> (&str, Option<&Expr>) {
    match &kind.form {
        Form::Name(name) | Form::Literal(Value::String(name)) => (name, None),
        Form::Call(name, arguments) => (name, arguments.first()),
        _ => ("any", None),
    }
}

/// An attribute's type and default.
fn attribute(kind: &Expr) -> (&Expr, Option<&Expr>) {
    match &kind.form {
        Form::Call(name, arguments) if name == "optional" => {
            (arguments.first().unwrap_or(kind), arguments.get(1))
        }
        _ => (kind, None),
    }
}
