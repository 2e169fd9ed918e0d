//! Asking one object about thousands of differences, without reading its sets and documents again for each.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

use super::Delta;
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::AttributePath;
use crate::drift::model::piece::{LARGE, Piece};
use crate::drift::model::values::document;
use crate::text::Memo;

/// At so many places, a large document is read in pieces. Then it is parsed whole, once.
const MOST_READ_IN_PIECES: usize = 8;

/// An object that a [`Comparer`](super::Comparer) can be asked about.
pub trait Object {
    fn value(&self) -> &Value;

    /// What has been looked up in it so far, if that is kept.
    fn index(&self) -> Option<&Index>;
}

/// An object with its [`Index`]. All questions must come from one comparer, whose keys the index holds.
#[derive(Default)]
pub struct Indexed {
    value: Value,
    index: Index,
}

#[derive(Default)]
pub struct Index {
    documents: Memo<AttributePath, Value>,
    in_large_documents: Memo<[AttributePath; 2], Value>,
    pub(super) collections: Memo<[AttributePath; 2], Collection>,
}

/// What is asked of a set or a list.
pub(super) struct Collection {
    pub keys: HashSet<Arc<String>>,
    /// Only an apply would tell some part of it.
    pub is_unsettled: bool,
}

impl From<Value> for Indexed {
    fn from(value: Value) -> Indexed {
        Indexed { value, index: Index::default() }
    }
}

impl Deref for Indexed {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl Object for Indexed {
    fn value(&self) -> &Value {
        &self.value
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.index)
    }
}

impl Object for Value {
    fn value(&self) -> &Value {
        self
    }

    fn index(&self) -> Option<&Index> {
        None
    }
}

/// Shows `look` what `object` has at the delta's place: for an element, all of its collection.
pub fn with_whole<T>(object: &impl Object, delta: &Delta, look: impl FnOnce(&Value) -> T) -> T {
    let (outer, inside) = (follow(object.value(), &delta.path), &delta.inside);
    if inside.is_empty() || *outer == UNKNOWN {
        return look(outer);
    }
    let unkept = Index::default();
    let index = object.index().unwrap_or(&unkept);
    match index.part_of_large_document(outer, delta) {
        Some(part) => look(&part),
        None => {
            look(follow(&index.documents.get(&delta.path, || document(outer).unwrap_or_default()), inside))
        }
    }
}

impl Index {
    /// None where the document is better parsed whole.
    fn part_of_large_document(&self, outer: &Value, delta: &Delta) -> Option<Arc<Value>> {
        let (text, site) = (outer.as_str().filter(|text| text.len() >= LARGE)?, delta.site());
        self.in_large_documents.known(&site).or_else(|| {
            let is_parsed = self.documents.known(&delta.path).is_some();
            // What is unknown on the way shows only in the whole.
            let is_worth_it = !is_parsed
                && self.in_large_documents.count() < MOST_READ_IN_PIECES
                && !text.contains(UNKNOWN);
            let read = || {
                Piece::of_document(outer).map(|all| all.into_value_at(&delta.inside.0)).unwrap_or_default()
            };
            is_worth_it.then(|| self.in_large_documents.get(&site, read))
        })
    }
}

/// Everything under an unknown value is unknown.
fn follow<'v>(value: &'v Value, path: &AttributePath) -> &'v Value {
    path.0.iter().fold(value, |value, step| {
        if *value == UNKNOWN { value } else { step.find(value).unwrap_or(&Value::Null) }
    })
}
