//! Rules that test values.

use serde_json::{Value, json};

use super::rating::rate_all;
use super::{Rating, Rules};
use crate::drift::compare::Comparer;
use crate::drift::model::finding::Severity::{High, Low, Medium};
use crate::drift::model::values::KeyPaths;
use crate::drift::secrets::DigestKey;
use crate::drift::view::Knowledge;

fn with(user: &str) -> Rules {
    Rules::new(vec![("mine.toml".to_owned(), toml::from_str(user).unwrap())]).unwrap()
}

pub(super) fn rated(rules: &Rules, resource_type: &str, before: &Value, after: &Value) -> Rating {
    let key = DigestKey::new("");
    let knowledge = Knowledge::new(rules, &key);
    let address = format!("{resource_type}.a").parse().unwrap();
    let view = knowledge.view(&address, &KeyPaths::default(), &[before, after]);
    let deltas = Comparer::new(&view).compare(before, after).deltas;
    rate_all(&view, &deltas, after).unwrap()
}

#[test]
fn each_test_passes_for_its_own_movements_only() {
    for (test, from, to, expected) in [
        ("to = true", json!(false), json!(true), true),
        ("to = true", json!("false"), json!("True"), true),
        ("to = true", json!(true), json!(false), false),
        ("to = ['adm*', 7]", json!(["a"]), json!(["a", "Admin"]), true),
        ("to = ['adm*', 7]", json!(["a", "admin"]), json!(["a"]), false),
        ("to = ['adm*', 7]", json!(1), json!(7.0), true),
        ("to = ''", json!("a"), json!(null), true),
        ("to = ''", json!("a"), json!("b"), false),
        ("to = '*'", json!("a"), json!(""), false),
        ("from = 'a'\nto = 'b'", json!("a"), json!("b"), true),
        ("from = 'a'\nto = 'b'", json!("c"), json!("b"), false),
        ("from = 'b'", json!(["a", "b"]), json!(["a"]), true),
        ("moves = 'up'", json!(9), json!(10), true),
        ("moves = 'up'", json!("-1"), json!("5"), true),
        ("moves = 'up'", json!("9Gi"), json!("10Mi"), false),
        ("moves = 'up'", json!("é"), json!("1é"), false),
        ("moves = 'up'", json!("a = 7\nb = 1\nc = 1"), json!("a = 7\n  b = 2\nc = 3\n"), true),
        ("moves = 'up'", json!("a = 1\nb = 2"), json!("a = 2\nb = 1"), false),
        ("moves = 'up'", json!("a = 1\nb = 2"), json!("a = 2"), false),
        ("moves = 'tenfold'", json!("60s"), json!("600s"), true),
        ("moves = 'tenfold'", json!(60), json!(599), false),
        ("moves = 'tenfold'", json!(0), json!(600), false),
        ("moves = 'fewer'", json!(["a", "b"]), json!(["a"]), true),
        ("moves = 'fewer'", json!(["a"]), json!([]), false),
        ("moves = 'fewer'", json!(["a"]), json!(["a", "b"]), false),
        ("moves = 'down'", json!("P30D"), json!("P7D"), true),
        ("moves = 'down'", json!(7), json!(30), false),
        ("moves = 'added'", json!(null), json!("a"), true),
        ("moves = 'added'", json!({ "a": 1 }), json!({ "a": 1, "b": 2 }), true),
        ("moves = 'added'", json!("a\nb"), json!("a\nc\nb"), true),
        ("moves = 'added'", json!("a\nb"), json!("a"), false),
        ("moves = 'added'", json!("a"), json!("b"), false),
        ("moves = 'removed'", json!([{ "a": 1 }, { "a": 2 }]), json!([{ "a": 1 }]), true),
        ("moves = ['up', 'removed']", json!("a"), json!(""), true),
        ("moves = 'narrower'", json!("10.0.0.0/8"), json!("10.1.0.0/16"), true),
        ("moves = 'narrower'", json!("10.1.0.0/16"), json!("10.0.0.0/8"), false),
        ("moves = 'narrower'", json!("0.0.0.0/0"), json!("::/0"), false),
        ("adds = 'sudo'", json!("read\nsudo"), json!("list\nsudo"), false),
        ("adds = 'sudo'", json!("a\nsudo"), json!("a\nsudo\nb\nsudo"), true),
        ("adds = 'sudo'", json!([]), json!([{ "may": ["read", "sudo"] }]), true),
    ] {
        let rules = with(&format!(
            "[[rule]]\nattribute = 'x'\n{test}\nseverity = 'high'\nexposes = true\notherwise = 'low'"
        ));
        let rating = rated(&rules, "other_thing", &json!({ "x": from }), &json!({ "x": to }));
        let severity = Some(if expected { High } else { Low });
        assert_eq!(
            (rating.severity, rating.exposes, rating.names_path),
            (severity, expected, expected),
            "{test}: {from} to {to}"
        );
    }
}

#[test]
fn a_rule_whose_tests_pass_beats_one_without_and_is_otherwise_passed_over() {
    let rules = with(
        "rule = [
            { attribute = 'x', moves = 'up', severity = 'ignore' },
            { resource = 'other_thing.a', attribute = 'x', severity = 'high' },
            { attribute = 'y', to = 2, severity = 'low' },
        ]",
    );
    let severity = |before, after| rated(&rules, "other_thing", &before, &after).severity;
    assert_eq!(severity(json!({ "x": 1 }), json!({ "x": 2 })), None);
    assert_eq!(severity(json!({ "x": 2 }), json!({ "x": 1 })), Some(High));
    assert_eq!(severity(json!({ "y": 1 }), json!({ "y": 2 })), Some(Low));
    assert_eq!(severity(json!({ "y": 1 }), json!({ "y": 3 })), Some(Medium));
}

#[test]
fn without_the_values_the_worst_is_assumed() {
    let rules = with(
        "rule = [
            { attribute = 'x', to = 'open', severity = 'high', exposes = true, otherwise = 'low' },
            { attribute = 'y', to = '*', severity = 'ignore' },
            { to = '', severity = 'ignore' },
        ]",
    );
    let sealed = Value::from(DigestKey::new("").seal(&json!("shut")));
    let rating = rated(&rules, "other_thing", &json!({ "x": "a" }), &json!({ "x": sealed }));
    assert_eq!((rating.severity, rating.exposes), (Some(High), false));
    let on_thing = rules.for_resource(&"other_thing.a".parse().unwrap());
    assert_eq!(on_thing.rate(&"y".parse().unwrap()), None);
    assert_eq!(on_thing.rate_deletion().severity, Some(High));
}

#[test]
fn the_conditions_at_a_path_are_told_in_words() {
    let rules = with("[[rule]]\nattribute = 'x'\nmoves = 'up'\nseverity = 'high'\notherwise = 'low'");
    let on_thing = rules.for_resource(&"other_thing.a".parse().unwrap());
    assert_eq!(
        on_thing.conditions(&"x".parse().unwrap()),
        ["high if it goes up, by x of * (mine.toml)", "otherwise low, by x of * (mine.toml)"]
    );
    assert_eq!(on_thing.conditions(&"y".parse().unwrap()), [""; 0]);
}
