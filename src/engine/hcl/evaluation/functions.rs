//! The engine's functions that pick a value, build a name or read a file.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::super::syntax::Node;
use super::super::variables::literal_in;
use super::{Evaluated, Evaluation, Gap, LONGEST_TEXT, bounded, select, text_of};

impl Evaluation<'_> {
    pub(super) fn call(&mut self, name: &str, inside_parentheses: Node<'_>) -> Evaluated {
        let pieces: Vec<_> = inside_parentheses.pieces().collect();
        let arguments = pieces.split(|piece| piece.text() == ",").filter(|pieces| !pieces.is_empty());
        let mut values = arguments.map(|pieces| self.expression(pieces));
        if name == "try" {
            return values.find(|value| *value != Err(Gap::Missing)).unwrap_or(Err(Gap::Missing));
        }
        let values = values.collect::<Result<Vec<_>, _>>()?;
        match (name, values.as_slice()) {
            ("pathexpand", [path]) => self.with_home(&text_of(path)?).map(Value::from).ok_or(Gap::Unknown),
            ("file", [path]) => self.file(&text_of(path)?).map(Value::from).ok_or(Gap::Unknown),
            _ => applied(name, &values),
        }
    }

    fn file(&self, path: &str) -> Option<String> {
        read(&self.scope.run?.folder.join(self.with_home(path)?))
    }

    fn with_home(&self, path: &str) -> Option<String> {
        let Some(below) = path.strip_prefix("~/") else { return Some(path.to_owned()) };
        Some(format!("{}/{below}", self.scope.run?.environment.get(OsStr::new("HOME"))?.to_str()?))
    }
}

/// The functions that need nothing but their arguments.
pub fn applied(name: &str, values: &[Value]) -> Evaluated {
    match (name, values) {
        ("lookup", [map, key, default @ ..]) => match (select(map.clone(), &[text_of(key)?]), default) {
            (Err(Gap::Missing), [default]) => Ok(default.clone()),
            (found, _) => found,
        },
        ("coalesce", _) => values.iter().find(|it| !it.is_null() && *it != "").cloned().ok_or(Gap::Missing),
        ("merge", _) if values.iter().all(|it| it.is_object() || it.is_null()) => {
            Ok(Value::Object(values.iter().filter_map(Value::as_object).flatten().map(owned).collect()))
        }
        ("sensitive" | "nonsensitive" | "tomap" | "tolist" | "toset", [value]) => Ok(value.clone()),
        ("format", [Value::String(pattern), values @ ..]) => format(pattern, values),
        ("join", [Value::String(separator), Value::Array(parts)]) => join(separator, parts),
        ("length", [Value::Array(elements)]) => Ok(elements.len().into()),
        ("length", [Value::Object(members)]) => Ok(members.len().into()),
        ("element", [list @ Value::Array(_), index]) => {
            select(list.clone(), &[text_of(index)?]).or(Err(Gap::Unknown))
        }
        ("concat", _) if values.iter().all(Value::is_array) => {
            Ok(values.iter().filter_map(Value::as_array).flatten().cloned().collect())
        }
        ("split", [Value::String(separator), Value::String(text)]) if !separator.is_empty() => {
            Ok(text.split(separator.as_str()).collect())
        }
        // A pattern between slashes is a regular expression.
        ("replace", [Value::String(text), Value::String(old), Value::String(new)])
            if !old.is_empty() && (old == "/" || !old.starts_with('/')) =>
        {
            join(new, &Vec::from_iter(text.split(old.as_str()).map(Value::from)))
        }
        (_, [value]) => on_text(name, &text_of(value)?).ok_or(Gap::Unknown),
        _ => Err(Gap::Unknown),
    }
}

fn on_text(name: &str, text: &str) -> Option<Value> {
    Some(match name {
        "tostring" => text.into(),
        "length" if text.is_ascii() && literal_in(text).is_none() => text.len().into(),
        "lower" => text.to_lowercase().into(),
        "upper" => text.to_uppercase().into(),
        "trimspace" => text.trim().into(),
        "chomp" => text.trim_end_matches(['\r', '\n']).into(),
        "base64decode" => String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?.into(),
        "jsondecode" => serde_json::from_str(text).ok()?,
        "yamldecode" => serde_saphyr::from_str(text).ok()?,
        _ => return None,
    })
}

fn owned((key, value): (&String, &Value)) -> (String, Value) {
    (key.clone(), value.clone())
}

fn format(pattern: &str, values: &[Value]) -> Evaluated {
    let mut parts = pattern.split('%');
    let mut text = parts.next().unwrap_or_default().to_owned();
    let mut values = values.iter();
    for part in parts {
        let (rest, value) = part.strip_prefix(['s', 'd', 'v']).zip(values.next()).ok_or(Gap::Unknown)?;
        text = bounded(text + &text_of(value)? + rest)?;
    }
    Ok(text.into())
}

fn join(separator: &str, parts: &[Value]) -> Evaluated {
    let mut text = String::new();
    for (at, part) in parts.iter().enumerate() {
        text = bounded(text + if at == 0 { "" } else { separator } + &text_of(part)?)?;
    }
    Ok(text.into())
}

fn read(path: &Path) -> Option<String> {
    path.is_file().then_some(())?;
    let mut text = String::new();
    File::open(path).ok()?.take(LONGEST_TEXT as u64 + 1).read_to_string(&mut text).ok()?;
    bounded(text).ok()
}
