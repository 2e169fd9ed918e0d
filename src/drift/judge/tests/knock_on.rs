//! A policy whose document the engine puts off reading.

use serde_json::json;

use super::model::{Estate, LOGS};
use super::*;
use crate::drift::model::finding::UNKNOWN;
use crate::drift::plan::{Diff, Object, PlannedAction, ResourceChange};

const POLICY: &str = "aws_iam_policy.app";

/// Whether the policy is undeployed code once the log group's drift is absorbed, and its document reads as `action`.
fn is_undeployed(tag_in_code: &str, action: &str) -> bool {
    let document = |action: &str| json!({ "Statement": [{ "Effect": "Allow", "Action": action }] });
    let mut estate =
        Estate::of_logs().with(POLICY, json!({ "policy": document("logs:Get").to_string() }), json!({}));
    estate.by_hand(LOGS, json!({ "retention_in_days": 30 })).judge();
    estate.absorb().in_code(LOGS, json!({ "tags": { "A": tag_in_code } }));
    let mut pass = estate.in_code(POLICY, json!({ "policy": UNKNOWN })).pass();

    let [logs, policy, source]: [Address; 3] =
        [LOGS, POLICY, "data.aws_iam_policy_document.app"].map(|address| address.parse().unwrap());
    pass.state.dependencies.insert(policy.clone(), [logs, source.clone()].into());
    let movement = Diff { action: PlannedAction::Read, ..Diff::default() };
    pass.code.changes.insert(source.clone(), ResourceChange { movement, ..ResourceChange::default() });
    let values = json!({ "json": format!("{:#}", document(action)) });
    let read = Object { values, ..Object::default() };
    pass.probe.objects.insert(source, read);
    let open = pass.judge(&RULES, &Neighbours::new(), &mut estate.memory).open;
    open.iter().any(|tracked| tracked.finding.address == policy)
}

#[test]
fn a_document_that_waits_only_for_drift_to_be_undone_is_no_undeployed_code() {
    assert!(!is_undeployed("a", "logs:Get"));
}

#[test]
fn it_is_undeployed_code_if_the_document_or_its_dependency_was_edited() {
    assert!(is_undeployed("a", "logs:Put"));
    assert!(is_undeployed("b", "logs:Get"));
}
