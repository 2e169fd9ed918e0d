//! The schema that a case's values and flags imply. A table in a list is a block, and any other is a map.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::format::RecordedCase;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::walk;
use crate::drift::plan::schema::{Field, Schema};
use crate::drift::rules::AttributePattern;

pub fn of(case: &RecordedCase) -> Schema {
    block(case, &AttributePath::default(), &Vec::from_iter(&sides(case)))
}

/// A flagged path that the values lack, which is most likely misspelt.
pub fn stray_pattern(case: &RecordedCase) -> Option<&AttributePattern> {
    let mut paths = Vec::new();
    for side in &sides(case) {
        walk(&mut AttributePath::default(), side, &mut |path, _| paths.push(path.clone()));
    }
    flags(case).find(|pattern| !paths.iter().any(|path| pattern.covers(path)))
}

fn sides(case: &RecordedCase) -> [Value; 3] {
    [case.state.clone(), case.real.clone(), case.code.clone().unwrap_or_default()].map(Value::Object)
}

fn flags(case: &RecordedCase) -> impl Iterator<Item = &AttributePattern> {
    [&case.read_only, &case.sensitive, &case.sets].into_iter().flat_map(|patterns| &patterns.0)
}

fn keys<'a>(values: &[&'a Value]) -> BTreeSet<&'a String> {
    values.iter().filter_map(|value| value.as_object()).flat_map(|fields| fields.keys()).collect()
}

fn block(case: &RecordedCase, path: &AttributePath, values: &[&Value]) -> Schema {
    let mut fields = BTreeMap::new();
    for key in keys(values) {
        let path = path.key(key);
        let is_among = |patterns: &[AttributePattern]| patterns.iter().any(|pattern| pattern.covers(&path));
        let inner: Vec<&Value> = values.iter().filter_map(|value| value.get(key)).collect();
        let field = Field {
            schema: value(case, &path, &inner),
            // No plan of a case touches what its code leaves unset.
            computed: true,
            read_only: is_among(&case.read_only.0),
            sensitive: is_among(&case.sensitive.0),
            ..Field::default()
        };
        fields.insert(key.clone(), field);
    }
    Schema::Object(fields)
}

fn value(case: &RecordedCase, path: &AttributePath, values: &[&Value]) -> Schema {
    if values.iter().any(|value| value.is_array()) {
        let items: Vec<&Value> = values.iter().filter_map(|value| value.as_array()).flatten().collect();
        let has_blocks = items.iter().any(|item| item.is_object());
        let item = Box::new(if has_blocks { block(case, &path.index(0), &items) } else { Schema::Any });
        let is_set = case.sets.0.iter().any(|pattern| pattern.covers(path) && pattern.ends_like(path));
        return if is_set { Schema::Set(item) } else { Schema::List(item) };
    }
    let mut has_flag_inside = false;
    for inner in values {
        walk(&mut path.clone(), inner, &mut |at, _| {
            has_flag_inside |= flags(case).any(|pattern| pattern.covers(at) && !pattern.covers(path));
        });
    }
    match values.iter().any(|value| value.is_object()) {
        // A map's keys carry no flags.
        true if has_flag_inside => block(case, path, values),
        true => Schema::Map(Box::default()),
        false => Schema::Any,
    }
}
