use serde_json::json;

use super::memory::{NONE, drift};
use super::model::Estate;
use crate::drift::model::closing::ClosedBecause;

const PARAMETER: &str = "aws_ssm_parameter.key";

fn parameter(code: serde_json::Value) -> Estate {
    Estate::default().with(PARAMETER, code, json!({ "version": 1 }))
}

#[test]
fn a_secret_that_is_put_back_closes_although_its_version_has_moved_on() {
    let mut estate = parameter(json!({ "value": "CANARY-1" }));
    estate.by_hand(PARAMETER, json!({ "value": "CANARY-2", "version": 2 })).scan();
    assert_eq!(drift(estate.absorb()), [r#""(sensitive)" → "(sensitive)""#, "1 → 2"]);
    assert_eq!(estate.deploy().by_hand(PARAMETER, json!({ "version": 3 })).absorb().scan(), NONE);
}

#[test]
fn a_secret_that_is_put_back_by_hand_leaves_only_stale_state() {
    let mut estate = parameter(json!({ "value": "CANARY-1" }));
    estate.by_hand(PARAMETER, json!({ "value": "CANARY-2", "version": 2 })).scan();
    estate.by_hand(PARAMETER, json!({ "value": "CANARY-1", "version": 3 }));
    for _ in 0..2 {
        assert_eq!(estate.scan(), [format!("{PARAMETER} state_stale; version: 1 → 3")]);
    }
    assert_eq!(drift(estate.by_hand(PARAMETER, json!({ "version": 4 }))), ["1 → 4"]);
}

#[test]
fn restoring_a_tag_does_not_close_an_overwritten_secret() {
    let mut estate = parameter(json!({ "tags": { "A": "a" } }));
    estate.by_hand(PARAMETER, json!({ "tags": { "A": "hand" }, "version": 2 })).scan();
    assert_eq!(drift(estate.deploy()), ["1 → 2"]);
}

#[test]
fn a_version_alone_closes_when_a_deploy_writes_the_content_and_not_when_a_person_does() {
    let mut estate = parameter(json!({ "value_wo_version": 1 }));
    estate.by_hand(PARAMETER, json!({ "version": 2 })).scan();
    assert_eq!(drift(estate.by_hand(PARAMETER, json!({ "version": 3 })).absorb()), ["1 → 3"]);
    estate.in_code(PARAMETER, json!({ "value_wo_version": 2 })).deploy();
    let judgement = estate.by_hand(PARAMETER, json!({ "version": 4 })).absorb().judge();
    assert_eq!((judgement.open.len(), &judgement.closed[0].1), (0, &ClosedBecause::Rewritten));
}

#[test]
fn a_version_alone_closes_when_the_object_is_replaced() {
    let mut estate = parameter(json!({}));
    estate.by_hand(PARAMETER, json!({ "version": 2 })).scan();
    assert_eq!(estate.by_hand(PARAMETER, json!({ "id": "another", "version": 5 })).absorb().scan(), NONE);
}
