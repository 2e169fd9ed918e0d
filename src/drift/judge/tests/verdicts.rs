use serde_json::json;

use super::model::{Estate, LOGS, ingress};
use super::*;
use crate::drift::model::finding::Kind;
use crate::drift::model::path::AttributePath;
use crate::drift::plan::PlannedAction;

const GROUP: &str = "aws_security_group.web";
const PARAMETER: &str = "aws_ssm_parameter.key";

pub fn kinds(estate: &mut Estate) -> Vec<Kind> {
    estate.judge().open.iter().map(|tracked| tracked.finding.kind).collect()
}

#[test]
fn a_tag_with_an_empty_value_is_still_a_tag() {
    let scan = Estate::of_logs().by_hand(LOGS, json!({ "tags": { "A": "a", "B": "" } })).scan();
    assert_eq!(scan, [format!(r#"{LOGS} out_of_band low; tags.B: (none) → """#)]);
}

#[test]
fn one_source_added_to_a_merged_rule_is_one_change() {
    let mut estate =
        Estate::default().with(GROUP, json!({ "ingress": [ingress(443, &["10.0.0.0/8"])] }), json!({}));
    let scan =
        estate.by_hand(GROUP, json!({ "ingress": [ingress(443, &["0.0.0.0/0", "10.0.0.0/8"])] })).scan();
    let added = r#"{cidr_blocks = ["0.0.0.0/0"], from_port = 443, protocol = "tcp", to_port = 443}"#;
    assert_eq!(scan, [format!("{GROUP} out_of_band high; ingress: + {added}")]);
}

#[test]
fn a_rule_added_by_hand_and_another_in_code_are_two_findings() {
    let web = ingress(443, &["10.0.0.0/8"]);
    let mut estate = Estate::default().with(GROUP, json!({ "ingress": [web] }), json!({}));
    estate.by_hand(GROUP, json!({ "ingress": [web, ingress(22, &["0.0.0.0/0"])] }));
    estate.in_code(GROUP, json!({ "ingress": [web, ingress(80, &["10.0.0.0/8"])] }));
    assert_eq!(kinds(&mut estate), [Kind::OutOfBand, Kind::CodeChange]);
}

#[test]
fn a_maps_key_after_a_dot_is_not_ignored_because_the_engine_does_not() {
    let mut estate = Estate::of_logs().ignoring(LOGS, "tags.A");
    assert_eq!(kinds(estate.by_hand(LOGS, json!({ "tags": { "A": "hand" } }))), [Kind::Ignored]);
    estate.declarations.get_mut(LOGS).unwrap().dotted.insert("tags.A".parse().unwrap());
    assert_eq!(kinds(&mut estate), [Kind::OutOfBand]);
}

#[test]
fn a_version_goes_quiet_with_its_ignored_value_but_not_with_an_ignored_tag() {
    let parameter = || {
        Estate::default().with(PARAMETER, json!({ "value": "CANARY-1", "tags": {} }), json!({ "version": 1 }))
    };
    let mut estate = parameter().ignoring(PARAMETER, "value");
    assert_eq!(
        kinds(estate.by_hand(PARAMETER, json!({ "value": "CANARY-2", "version": 2 }))),
        [Kind::Ignored]
    );

    let mut estate = parameter().ignoring(PARAMETER, "tags");
    estate.by_hand(PARAMETER, json!({ "tags": { "A": "a" }, "version": 2 }));
    assert_eq!(kinds(&mut estate), [Kind::OutOfBand, Kind::Ignored]);
}

#[test]
fn users_rules_win_but_an_attribute_rule_never_hides_a_deletion() {
    let rules = "[[rule]]\nattribute = '*'\nseverity = 'ignore'\n[[rule]]\nattribute = 'tags.A'\nseverity = 'high'\nname = 'mine'";
    let mut estate = Estate::of_logs().ruled_by(rules);
    let judgement = estate.by_hand(LOGS, json!({ "retention_in_days": 1, "tags": { "A": "b" } })).judge();
    assert_eq!(lines(&judgement)[0], format!(r#"{LOGS} out_of_band high; tags.A: "a" → "b""#));
    assert!(judgement.open[0].finding.rule.as_ref().unwrap().contains("mine"));

    estate.real.clear();
    assert!(kinds(&mut estate).contains(&Kind::Deleted));
}

#[test]
fn an_object_that_is_gone_from_both_cloud_and_code_is_only_stale() {
    let mut estate = Estate::of_logs();
    estate.real.clear();
    estate.code.clear();
    assert_eq!(kinds(&mut estate), [Kind::StateStale]);
}

#[test]
fn secrets_are_masked_in_documents_copies_and_keys() {
    let task = "acme_task.app";
    let containers = |password: &str| {
        json!([{ "image": "a", "settings": [{ "name": "DB_PASSWORD", "value": password }] }]).to_string()
    };
    let mut estate = Estate::of_logs().with(PARAMETER, json!({ "value": "CANARY-1" }), json!({})).with(
        task,
        json!({ "definition": containers("CANARY-2") }),
        json!({}),
    );
    estate.by_hand(task, json!({ "definition": containers("CANARY-3") }));
    estate.by_hand(LOGS, json!({ "tags": { "A": "see CANARY-1", "CANARY-1": "b" } }));
    let scan = estate.scan();
    assert!(scan[0].ends_with("definition › [0].settings[0].value: (sensitive) → (sensitive)"), "{scan:?}");
    assert_eq!(
        scan[1],
        format!(
            r#"{LOGS} out_of_band medium; tags.A: (sensitive) → (sensitive); tags["(sensitive)"]: (none) → "b""#
        )
    );
    assert_eq!(estate.absorb().scan().len(), 2);
}

#[test]
fn a_value_of_dynamic_type_is_not_taken_for_a_provider_upgrade() {
    let address = "acme_manifest.app";
    let mut estate = Estate::default().with(address, json!({ "body": { "paused": false } }), json!({}));
    let mut pass = estate.by_hand(address, json!({ "body": { "paused": true } })).pass();
    for instance in pass.state.instances.values_mut() {
        instance.attributes["body"] = json!({ "value": { "paused": false }, "type": ["object", {}] });
    }
    let judgement = pass.judge(&RULES, &Neighbours::new(), &mut estate.memory);
    assert_eq!(lines(&judgement), [format!("{address} out_of_band medium; body.paused: false → true")]);
}

#[test]
fn a_secret_that_only_its_key_in_a_document_names_is_masked_in_its_copies() {
    let address = "acme_object.app";
    let object = |password: &str| json!({ "data": json!({ "password": password }).to_string(), "summary": format!("map[{password}]") });
    let mut estate = Estate::default().with(address, object("CANARY-1"), json!({}));
    let scan = estate.by_hand(address, object("CANARY-2")).scan();
    assert!(scan[0].ends_with("summary: (sensitive) → (sensitive)"), "{scan:?}");
}

#[test]
fn a_key_that_copies_a_secret_is_not_stored_with_the_replacement_that_it_forces() {
    let tags = |value: &str| json!({ "tags": { "CANARY-1": value } });
    let mut estate = Estate::default().with(PARAMETER, json!({ "value": "CANARY-1" }), json!({})).with(
        LOGS,
        json!({}),
        tags("a"),
    );
    let mut pass = estate.pass();
    let movement = &mut pass.code.changes.get_mut(&LOGS.parse().unwrap()).unwrap().movement;
    movement.action = PlannedAction::Replace { create_first: false };
    movement.after["tags"]["CANARY-1"] = json!("b");
    movement.replace_paths = vec![AttributePath::of("tags").key("CANARY-1")];
    // `judge` also checks that nothing to be stored holds the secret.
    let judgement = pass.judge(&RULES, &Neighbours::new(), &mut estate.memory);
    assert_eq!(lines(&judgement), [format!(r#"{LOGS} code_change; tags["(sensitive)"]: "a" → "b""#)]);
}

#[test]
fn a_key_that_copies_a_secret_is_not_stored_with_the_mark_on_its_value() {
    let tags = json!({ "tags": { "CANARY-1": "CANARY-2" } });
    let mut estate = Estate::default().with(PARAMETER, json!({ "value": "CANARY-1" }), json!({})).with(
        LOGS,
        json!({}),
        tags,
    );
    let mut pass = estate.pass();
    let movement = &mut pass.code.changes.get_mut(&LOGS.parse().unwrap()).unwrap().movement;
    movement.action = PlannedAction::Update;
    movement.after["tags"]["CANARY-1"] = json!("CANARY-3");
    movement.sensitive.insert(&AttributePath::of("tags").key("CANARY-1"));
    let found = lines(&pass.judge(&RULES, &Neighbours::new(), &mut estate.memory));
    assert!(found.len() == 1 && found[0].ends_with("(sensitive) → (sensitive)"), "{found:?}");
}
