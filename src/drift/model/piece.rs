//! Reading a large JSON document a piece at a time. Parsed whole, it takes twenty times its size.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::path::{AttributePath, Step};

/// In bytes. A smaller text is parsed whole.
pub const LARGE: usize = 16 * 1024;

/// A part of a document. What a large one holds is still text.
pub enum Piece<'t> {
    Whole(Value),
    Fields(BTreeMap<String, &'t RawValue>),
    Items(Vec<&'t RawValue>),
}

impl<'t> Piece<'t> {
    /// As [`document`](super::values::document).
    pub fn of_document(value: &'t Value) -> Option<Piece<'t>> {
        let text = value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))?;
        if text.len() >= LARGE {
            serde_json::from_str::<Readable>(text).ok()?;
        }
        Piece::read(text)
    }

    pub fn of(part: &'t RawValue) -> Piece<'t> {
        // All of the document was found to be readable.
        Piece::read(part.get()).unwrap_or(Piece::Whole(Value::Null))
    }

    fn read(text: &'t str) -> Option<Piece<'t>> {
        match text.trim_start().bytes().next().filter(|_| text.len() >= LARGE) {
            Some(b'{') => serde_json::from_str(text).map(Piece::Fields).ok(),
            Some(b'[') => serde_json::from_str(text).map(Piece::Items).ok(),
            _ => serde_json::from_str(text).map(Piece::Whole).ok(),
        }
    }

    pub fn into_value(self) -> Value {
        match self {
            Piece::Whole(value) => value,
            Piece::Fields(fields) => fields.into_iter().map(|(key, field)| (key, whole(field))).collect(),
            Piece::Items(items) => items.into_iter().map(whole).collect(),
        }
    }

    /// What is at `steps`, or null.
    pub fn into_value_at(self, steps: &[Step]) -> Value {
        let Some((step, rest)) = steps.split_first() else { return self.into_value() };
        let part = match (self, step) {
            (Piece::Whole(value), _) => {
                return AttributePath(steps.to_vec()).find(&value).cloned().unwrap_or_default();
            }
            (Piece::Fields(fields), Step::Key(key)) => fields.get(key).copied(),
            (Piece::Items(items), Step::Index(index)) => items.get(*index).copied(),
            _ => None,
        };
        part.map(|part| Piece::of(part).into_value_at(rest)).unwrap_or_default()
    }

    /// As [`walk`](super::values::walk), but a large object is visited with only its `wanted` fields, and a large
    /// list with only its texts. All that they hold is visited after them.
    pub fn walk(
        self,
        path: &mut AttributePath,
        wanted: &[&str],
        visit: &mut dyn FnMut(&AttributePath, &Value),
    ) {
        let parts: Vec<(Step, &RawValue)> = match self {
            Piece::Whole(value) => {
                return super::values::walk(path, &value, &mut |path, inner| visit(path, inner));
            }
            Piece::Fields(fields) => {
                visit(
                    path,
                    &wanted.iter().filter_map(|key| Some((*key, whole(fields.get(*key)?)))).collect(),
                );
                fields.into_iter().map(|(key, field)| (Step::Key(key), field)).collect()
            }
            Piece::Items(items) => {
                visit(path, &items.iter().map(|item| text_or_null(item)).collect());
                items.into_iter().enumerate().map(|(index, item)| (Step::Index(index), item)).collect()
            }
        };
        for (step, part) in parts {
            path.0.push(step);
            Piece::of(part).walk(path, wanted, visit);
            path.0.pop();
        }
    }
}

pub fn whole(part: &RawValue) -> Value {
    serde_json::from_str(part.get()).unwrap_or_default()
}

pub fn text_or_null(part: &RawValue) -> Value {
    if part.get().starts_with('"') { whole(part) } else { Value::Null }
}

/// It keeps nothing, and fails where reading a [`Value`] would: on depth, on numbers and on escapes too.
struct Readable;

impl<'de> Deserialize<'de> for Readable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Readable, D::Error> {
        deserializer.deserialize_any(Readable)
    }
}

impl<'de> Visitor<'de> for Readable {
    type Value = Readable;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Readable, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Readable, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Readable, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Readable, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Readable, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Readable, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Readable, A::Error> {
        while items.next_element::<Readable>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Readable, A::Error> {
        while fields.next_entry::<Readable, Readable>()?.is_some() {}
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::drift::model::values::{document, leaves};

    #[test]
    fn a_large_document_reads_as_it_does_whole() {
        let rows = Vec::from_iter((0..2_000).map(|number| json!({ "id": number, "on": [true, "é"] })));
        let parsed = json!({ "kind": "Table", "inner": { "rows": rows, "text": "x".repeat(LARGE) } });
        let text = Value::from(format!(" {parsed:#}"));
        let piece = || Piece::of_document(&text).unwrap();
        assert!(matches!(piece(), Piece::Fields(_)));
        assert_eq!(piece().into_value(), parsed);
        for path in ["inner.rows[7].on", "inner.rows[9000]", "inner[0]", "kind"] {
            let path: AttributePath = path.parse().unwrap();
            assert_eq!(piece().into_value_at(&path.0), path.find(&parsed).cloned().unwrap_or_default());
        }

        let (mut visited, root) = (Vec::new(), AttributePath::default());
        piece().walk(&mut root.clone(), &["kind"], &mut |path, inner| {
            visited.push((path.clone(), inner.clone()))
        });
        assert_eq!(visited[0].1, json!({ "kind": "Table" }));
        let scalars = visited.iter().filter(|(_, inner)| !(inner.is_array() || inner.is_object()));
        assert!(scalars.map(|(path, inner)| (path.clone(), inner)).eq(leaves(&root, &parsed)));
    }

    #[test]
    fn what_cannot_be_read_whole_is_no_document_in_pieces() {
        let deep = "[".repeat(200) + &"]".repeat(200);
        for flaw in ["1e999", r#""\ud800""#, "tru", &deep] {
            let text = Value::from(format!("[{:?}, {flaw}]", "x".repeat(LARGE)));
            assert!(document(&text).is_none() && Piece::of_document(&text).is_none(), "{flaw}");
        }
    }
}
