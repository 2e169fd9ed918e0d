use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::drift::judge::tests::{KEY, RULES, SHAPES};
use crate::drift::model::evidence::Evidence;
use crate::drift::model::finding::Kind;
use crate::drift::view::Knowledge;

/// The differences as people would see them. `marked` is an attribute that the engine calls sensitive.
fn described(resource_type: &str, marked: &str, before: &Value, after: &Value) -> Vec<String> {
    let schemas = SHAPES
        .get_key_value(resource_type)
        .map(|(name, schema)| (name.clone(), schema.clone()))
        .into_iter()
        .collect();
    let mut knowledge = Knowledge { schemas, ..Knowledge::new(&RULES, &KEY) };
    [before, after].into_iter().for_each(|side| knowledge.secrets.add(&side[marked]));
    let marks = KeyPaths::from_iter([AttributePath::of(marked)]);
    let view = knowledge.view(&format!("{resource_type}.x").parse().unwrap(), &marks, &[before, after]);
    let comparer = Comparer::new(&view);
    let describe = |delta: Delta| {
        assert!(
            comparer.shows(after, &delta)
                && comparer.shows(before, &delta.inverse())
                && !comparer.shows(before, &delta)
        );
        Evidence::new(delta, Value::Null).sealed(&view).to_change(Kind::OutOfBand).describe(Kind::OutOfBand)
    };
    comparer.compare(before, after).deltas.into_iter().map(describe).collect()
}

fn between(before: Value, after: Value) -> Vec<String> {
    described("other_thing", "none", &json!({ "a": before }), &json!({ "a": after }))
}

fn policy(statements: Value) -> Value {
    json!({ "Version": "2012-10-17", "Statement": statements }).to_string().into()
}

#[test]
fn spellings_of_the_same_thing_are_not_differences() {
    let short = json!({ "Action": "s3:Get", "Principal": { "AWS": ["b", "a"] }, "Condition": { "Bool": { "k": true } } });
    let long = json!({ "Action": ["s3:Get"], "Principal": { "AWS": ["a", "b"] }, "Condition": { "Bool": { "k": ["true"] } } });
    for (before, after) in [
        (json!(null), json!([])),
        (json!(null), json!({})),
        (json!(""), json!(null)),
        (json!(1), json!(1.0)),
        (json!(r#"{"a": 1, "b": [2]}"#), json!("{\n\"b\":[2],\"a\":1}")),
        (policy(short.clone()), policy(json!([long]))),
        (policy(json!([short, { "Sid": "x" }])), policy(json!([{ "Sid": "x" }, long]))),
    ] {
        assert_eq!(between(before, after), [""; 0]);
    }
}

#[test]
fn a_group_is_the_same_with_its_account_before_it() {
    let differences = |group: &str| {
        let side = |group: &str| json!({ "referenced_security_group_id": group });
        described("aws_vpc_security_group_ingress_rule", "none", &side("sg-1"), &side(group)).len()
    };
    assert_eq!([differences("123456789012/sg-1"), differences("123456789012/sg-2")], [0, 1]);
}

#[test]
fn only_the_statement_that_changed_is_shown() {
    let kept = json!({ "Sid": "kept", "Action": "s3:Get" });
    let (before, after) =
        (policy(json!([kept, { "Action": "sqs:Send" }])), policy(json!([{ "Action": "*" }, kept])));
    assert_eq!(
        between(before, after),
        [r#"a › Statement: - {Action = "sqs:Send"}"#, r#"a › Statement: + {Action = "*"}"#]
    );
}

#[test]
fn order_matters_in_a_list() {
    assert_eq!(between(json!(["allow", "deny"]), json!(["deny", "allow"])).len(), 2);
    assert_eq!(between(json!([1, 2]), json!([1, 3, 2])), ["a: + 3"]);
    assert_eq!(between(json!([1, 2]), json!([2, 3, 1])), ["a: [1, 2] → [2, 3, 1]"]);
}

#[test]
fn in_a_document_an_empty_object_counts_where_its_key_is_a_choice() {
    let text = |value: Value| Value::from(value.to_string());
    let rules = |action: &str| text(json!([{ "Name": "a", "Action": { action: {} } }]));
    assert_eq!(between(rules("Count"), rules("Block")).len(), 1);
    let with_a_null = text(json!([{ "Name": "a", "Action": { "Count": { "Custom": null } } }]));
    assert_eq!(between(rules("Count"), with_a_null), [""; 0]);
    let filled = json!({ "v": 1, "metadata": { "labels": {} }, "mounts": [] });
    assert_eq!(between(text(json!({ "v": 1 })), text(filled)), [""; 0]);
}

#[test]
fn an_empty_block_is_not_the_same_as_none() {
    let changes = between(json!([{ "allow": [{}], "block": [] }]), json!([{ "allow": [], "block": [{}] }]));
    assert_eq!(changes, ["a[0].allow: - {}", "a[0].block: + {}"]);
}

#[test]
fn false_is_not_nothing_inside_a_document() {
    assert_eq!(
        between(json!(r#"{"x":1}"#), json!(r#"{"x":1,"verify":false}"#)),
        ["a › verify: (none) → false"]
    );
}

fn any_value(text: &'static str) -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (0..3).prop_map(Value::from),
        text.prop_map(Value::from)
    ];
    scalar.prop_recursive(3, 16, 3, |inner| {
        let object = proptest::collection::btree_map("[a-c]", inner.clone(), 0..3).prop_map(Value::from_iter);
        let document = object.clone().prop_map(|object| Value::from(object.to_string()));
        prop_oneof![proptest::collection::vec(inner, 0..3).prop_map(Value::from), object, document]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_value_never_differs_from_itself(value in any_value("[a-c]{0,2}")) {
        prop_assert_eq!(between(value.clone(), value), [""; 0]);
    }

    #[test]
    fn a_reordered_set_is_no_difference(
        (set, shuffled) in proptest::collection::vec(any_value("[a-c]{0,2}"), 0..5).prop_flat_map(|set| (Just(set.clone()), Just(set).prop_shuffle())),
    ) {
        let side = |elements: Vec<Value>| json!({ "managed_policy_arns": elements });
        prop_assert_eq!(described("aws_iam_role", "none", &side(set), &side(shuffled)), [""; 0]);
    }

    #[test]
    fn no_masked_value_survives_rendering(old in any_value("CANARY[a-c\"]{1,2}"), new in any_value("CANARY[a-c\"]{1,2}")) {
        let side = |secret: &Value| json!({ "marked": secret, "copy": secret, "quoted": format!("see {secret}") });
        let shown = described("other_thing", "marked", &side(&old), &side(&new)).concat();
        prop_assert!(!shown.contains("CANARY"), "{}", shown);
    }
}

#[test]
fn a_protocol_is_the_same_by_its_name_and_by_its_number() {
    let group = |protocol: &str| json!({ "ingress": [{ "protocol": protocol, "to_port": 443 }] });
    assert_eq!(described("aws_security_group", "none", &group("tcp"), &group("6")), [""; 0]);
    assert_eq!(described("aws_security_group", "none", &group("tcp"), &group("17")).len(), 2);
}
