//! An upload to hosted state: what is accepted comes out equal, and a merge keeps to the run's locks.

use std::sync::LazyLock;

use driftd::graph::locks::Access;
use driftd::hosted::model::merge::{Rows, merge};
use driftd::hosted::model::{Document, address_of};
use serde_json::Value;

static STORED: LazyLock<Document> =
    LazyLock::new(|| Document::parse(include_str!("../../seeds/state/small")).unwrap());
const LOCKED: &str = "module.a[0].t.a[0]";

pub fn upload(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let Ok(upload) = Document::parse(text) else { return };
    let served = upload.render().unwrap();
    assert!(Document::parse(&served).unwrap() == upload, "{served}");
    assert_eq!(meaning(&served), meaning(text));
    // The server merges nothing that is encrypted.
    if upload.is_encrypted() {
        return;
    }
    upload.graph();

    let held = Rows::from([(LOCKED.to_owned(), Access::Write)]);
    let Ok(merged) = merge(&STORED, &upload, &STORED, &held) else { return };
    assert_eq!(merged.rows.get(LOCKED), upload.rows.get(LOCKED));
    for row in STORED.differences(&merged) {
        assert!(row == LOCKED || address_of(row).is_none_or(|address| !address.is_managed()), "{row}");
    }
    Document::parse(&merged.render().unwrap()).unwrap();
}

/// A row holds an instance's current and deposed objects together, wherever in the list they came.
fn meaning(text: &str) -> Option<Value> {
    let mut state: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    for resource in state.get_mut("resources").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(objects) = resource.get_mut("instances").and_then(Value::as_array_mut) {
            objects.sort_by_cached_key(Value::to_string);
        }
    }
    Some(state)
}
