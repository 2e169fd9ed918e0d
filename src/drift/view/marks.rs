//! Values that are secret by their neighbours: the `value` of `{ name = "DB_PASSWORD", value = … }`, the `x` of
//! `["--password", "x"]`, and the data of a Kubernetes Secret.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::repeats::{Digest, digest};
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::piece::{LARGE, Piece};
use crate::drift::model::values::{KeyPaths, walk};
use crate::drift::rules::ResourceRules;
use crate::drift::secrets::commands;
use crate::graph::address::Address;
use crate::text::Memo;

const PAIR_NAMES: [&str; 4] = ["name", "key", "Name", "Key"];
pub(super) const PAIR_VALUES: [&str; 2] = ["value", "Value"];
/// The lists of a container that together make its command line, in their order.
const COMMAND_LINE: [&str; 4] = ["entrypoint", "entryPoint", "command", "args"];

#[derive(Default)]
pub(super) struct Marks {
    /// Where a pair that is named like a secret has its value. Other pairs of that list are there too.
    pub paired: KeyPaths,
    /// The very maps that hold the values of a Kubernetes Secret.
    pub secret_data: BTreeSet<AttributePath>,
    /// What follows a flag that is named like a secret, on any side.
    pub arguments: HashSet<Value>,
    pub argument_paths: BTreeSet<AttributePath>,
    /// Keys that only name the Kubernetes object under them, as `secret/v1/default/app` does.
    pub object_keys: BTreeSet<String>,
}

/// Finds one resource's marks.
pub(super) struct Marker<'a> {
    pub address: &'a Address,
    pub rules: &'a ResourceRules<'a>,
    /// A scan looks at each resource many times, and reads a large document only once for this.
    pub of_large_texts: &'a Memo<Digest, Marks>,
}

impl Marker<'_> {
    pub fn marks_of(&self, values: &[&Value]) -> Marks {
        let mut marks = Marks::default();
        for value in values {
            walk(&mut AttributePath::default(), value, &mut |path, inner| self.mark(path, inner, &mut marks));
        }
        marks
    }

    fn mark(&self, path: &AttributePath, value: &Value, marks: &mut Marks) {
        match value {
            Value::String(text) if text.len() >= LARGE => {
                marks.include(&self.of_large_texts.get(&digest(&(self.address, path, text)), || {
                    let mut own = Marks::default();
                    self.mark_document(path, value, &mut own);
                    own
                }));
            }
            Value::String(_) => self.mark_document(path, value, marks),
            Value::Array(_) | Value::Object(_) => self.mark_container(path, value, marks),
            _ => {}
        }
    }

    fn mark_document(&self, path: &AttributePath, text: &Value, marks: &mut Marks) {
        walk_document(path, text, &mut |path, inner| self.mark(path, inner, marks));
    }

    fn mark_container(&self, path: &AttributePath, value: &Value, marks: &mut Marks) {
        if is_secret_pair(self.rules, value) {
            PAIR_VALUES.iter().for_each(|field| marks.paired.insert(&path.key(field)));
        }
        if let (Some(Step::Key(key)), Some(name)) = (path.0.last(), value["metadata"]["name"].as_str())
            && value["kind"].is_string()
            && key.strip_suffix(name).is_some_and(|rest| rest.ends_with('/'))
        {
            marks.object_keys.insert(key.clone());
        }
        if value["kind"] == "Secret" {
            for map in ["data", "stringData"].map(|field| path.key(field)) {
                marks.paired.insert(&map);
                marks.secret_data.insert(map);
            }
        }
        for (at, argument, _) in secret_arguments(self.rules, path, value) {
            marks.arguments.insert(argument.clone());
            marks.argument_paths.insert(at);
        }
    }
}

impl Marks {
    fn include(&mut self, other: &Marks) {
        self.paired.include(&other.paired);
        self.secret_data.extend(other.secret_data.iter().cloned());
        self.arguments.extend(other.arguments.iter().cloned());
        self.argument_paths.extend(other.argument_paths.iter().cloned());
        self.object_keys.extend(other.object_keys.iter().cloned());
    }
}

/// Visits all in the document that `text` holds, and each object with every field that this file reads.
/// False if it holds none.
pub(super) fn walk_document(
    path: &AttributePath,
    text: &Value,
    visit: &mut dyn FnMut(&AttributePath, &Value),
) -> bool {
    let Some(document) = Piece::of_document(text) else { return false };
    let read = [&PAIR_NAMES[..], &PAIR_VALUES, &COMMAND_LINE, &["kind", "metadata"]].concat();
    document.walk(&mut path.clone(), &read, visit);
    true
}

pub(super) fn is_secret_pair(rules: &ResourceRules<'_>, object: &Value) -> bool {
    let mut names = PAIR_NAMES.iter().filter_map(|field| object.get(field)?.as_str());
    PAIR_VALUES.iter().any(|field| object.get(field).is_some())
        && names.any(|name| rules.names_a_secret(name))
}

/// The elements of a command line that hold a secret, each with its path and that secret. The command
/// line is a list, or is spread over the lists of a container.
pub(super) fn secret_arguments<'v>(
    rules: &ResourceRules<'_>,
    path: &AttributePath,
    value: &'v Value,
) -> Vec<(AttributePath, &'v Value, &'v str)> {
    let lists: Vec<(Option<&str>, &'v Vec<Value>)> = match value {
        Value::Array(items) => vec![(None, items)],
        _ => COMMAND_LINE.iter().filter_map(|key| Some((Some(*key), value.get(key)?.as_array()?))).collect(),
    };
    let elements: Vec<_> = (lists.into_iter())
        .flat_map(|(key, items)| items.iter().enumerate().map(move |(at, item)| (key, at, item)))
        .collect();
    let words: Vec<&'v str> =
        elements.iter().map(|&(_, _, item)| item.as_str().unwrap_or_default()).collect();
    let secrets = commands::in_list(&words, &|name| rules.names_a_secret(name));
    let located = secrets.into_iter().map(|(position, offset)| {
        let ((key, at, item), word) = (elements[position], words[position]);
        (key.map_or_else(|| path.index(at), |key| path.key(key).index(at)), item, &word[offset..])
    });
    located.collect()
}
