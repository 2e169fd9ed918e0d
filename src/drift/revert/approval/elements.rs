//! A set's element that a plan puts back, with members that only the provider will fill in.
//!
//! Such an element has no place by which to compare it, so it is known by its other members. The look after the
//! apply tells whether the rest came back too.

use serde_json::Value;

use crate::drift::compare::{Comparer, Delta};
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::plan::schema::Schema;

/// `planned`, with each such element as it was before the `approved` drift took it away.
pub(super) fn as_expected(
    mut planned: Value,
    approved: &[Delta],
    schema: &Schema,
    comparer: &Comparer<'_>,
) -> Value {
    for gone in
        approved.iter().filter(|delta| delta.element && delta.inside.is_empty() && delta.after.is_null())
    {
        let list = gone.path.0.iter().try_fold(&mut planned, |value, step| match step {
            Step::Key(key) => value.get_mut(key),
            Step::Index(index) => value.get_mut(index),
        });
        for element in list.and_then(Value::as_array_mut).into_iter().flatten().filter(|it| it.is_object()) {
            let whole = filled(element, &gone.before, &gone.value_path(), schema);
            if whole != *element
                && comparer.same_subject(gone, &Delta { before: whole.clone(), ..gone.clone() })
            {
                *element = whole;
                break;
            }
        }
    }
    planned
}

fn filled(planned: &Value, expected: &Value, path: &AttributePath, schema: &Schema) -> Value {
    match planned {
        Value::Object(fields) => (fields.iter())
            .map(|(name, value)| (name.clone(), filled(value, &expected[name], &path.key(name), schema)))
            .collect(),
        Value::Array(items) => (items.iter().enumerate())
            .map(|(index, item)| filled(item, &expected[index], &path.index(index), schema))
            .collect(),
        _ if *planned == UNKNOWN && schema.is_itself_computed(path) => expected.clone(),
        _ => planned.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_member_that_is_itself_computed_is_left_to_the_provider() {
        let own = json!({ "type": "string", "optional": true, "computed": true });
        let schema = Schema::of_block(&json!({
            "attributes": { "ingress": { "type": ["set", ["object", { "key": "string" }]], "optional": true, "computed": true } },
            "block_types": { "rule": { "nesting_mode": "set", "block": { "attributes": { "key": own } } } },
        }));
        for (attribute, expected) in [("rule", "old"), ("ingress", UNKNOWN)] {
            let path = AttributePath::of(attribute).index(0);
            assert_eq!(
                filled(&json!({ "key": UNKNOWN }), &json!({ "key": "old" }), &path, &schema)["key"],
                expected
            );
        }
    }
}
