//! A finding closes when real is back, the code sets the real value, or the resource has left both
//! code and state, and for no other reason.

use serde_json::json;

use super::model::{Estate, LOGS};
use super::*;

const VPC: &str = "aws_vpc.main";
pub const NONE: [&str; 0] = [];

/// Retention went from 7 to 1 by hand; a scan saw it, and the state absorbed it.
fn absorbed() -> Estate {
    let mut estate = Estate::of_logs();
    estate.by_hand(LOGS, json!({ "retention_in_days": 1 })).scan();
    assert_eq!(drift(estate.absorb()), ["7 → 1"]);
    estate
}

/// Something that the code leaves unset, or gives `code`, was switched on by hand and absorbed.
fn absorbed_vpc(code: Value) -> Estate {
    let mut estate = Estate::default().with(VPC, code, json!({ "enable_dns_hostnames": false }));
    estate.by_hand(VPC, json!({ "enable_dns_hostnames": true })).scan();
    estate.absorb();
    estate
}

pub fn drift(estate: &mut Estate) -> Vec<String> {
    let open = estate.judge().open.into_iter().filter(|tracked| tracked.finding.kind.is_drift());
    open.flat_map(|tracked| tracked.finding.changes)
        .map(|change| format!("{} → {}", change.state, change.real))
        .collect()
}

#[test]
fn drift_is_back_when_the_code_that_adopted_it_is_taken_back() {
    let mut estate = Estate::of_logs();
    estate.by_hand(LOGS, json!({ "retention_in_days": 1 })).scan();
    assert_eq!(drift(estate.in_code(LOGS, json!({ "retention_in_days": 1 }))), NONE);
    assert_eq!(drift(estate.in_code(LOGS, json!({ "retention_in_days": 7 }))), ["7 → 1"]);
}

#[test]
fn absorbed_drift_is_not_listed_again_as_undeployed_code() {
    assert_eq!(absorbed().scan().len(), 1);
}

#[test]
fn it_closes_when_a_deploy_or_a_person_puts_real_back() {
    assert_eq!(absorbed().deploy().judge().closed[0].1, ClosedBecause::BackAtExpected);
    assert_eq!(drift(absorbed().by_hand(LOGS, json!({ "retention_in_days": 7 }))), NONE);
}

#[test]
fn putting_back_a_value_that_the_code_leaves_unset_is_not_new_drift() {
    let mut estate = absorbed_vpc(json!({}));
    estate.scan();
    estate.by_hand(VPC, json!({ "enable_dns_hostnames": false }));
    for _ in 0..2 {
        assert_eq!(estate.scan(), [format!("{VPC} state_stale; enable_dns_hostnames: true → false")]);
    }
}

#[test]
fn a_further_edit_is_measured_from_what_was_deployed() {
    assert_eq!(drift(absorbed().by_hand(LOGS, json!({ "retention_in_days": 3 }))), ["7 → 3"]);
}

#[test]
fn it_closes_when_the_code_sets_the_real_value() {
    assert_eq!(absorbed().in_code(LOGS, json!({ "retention_in_days": 1 })).scan(), NONE);
    assert_eq!(absorbed().in_code(LOGS, json!({ "retention_in_days": 30 })).deploy().scan(), NONE);
    assert_eq!(absorbed_vpc(json!({})).in_code(VPC, json!({ "enable_dns_hostnames": true })).scan(), NONE);
}

#[test]
fn a_plan_that_does_nothing_is_not_agreement() {
    for code in [json!({}), json!({ "enable_dns_hostnames": null })] {
        assert_eq!(drift(absorbed_vpc(code).deploy()), ["false → true"]);
    }
}

#[test]
fn it_closes_only_when_the_resource_has_left_both_code_and_state() {
    let mut estate = absorbed().with(VPC, json!({}), json!({}));
    estate.state.remove(LOGS);
    estate.real.remove(LOGS);
    assert_eq!(drift(&mut estate), ["7 → 1"]);
    estate.code.remove(LOGS);
    assert_eq!(estate.scan(), NONE);
}

#[test]
fn a_scan_with_the_wrong_credentials_loses_no_finding() {
    let mut estate = absorbed();
    let real = std::mem::take(&mut estate.real);
    assert_eq!(estate.scan().len(), 2);
    estate.real = real;
    assert_eq!(drift(&mut estate), ["7 → 1"]);
}

#[test]
fn a_deletion_stays_open_after_the_state_drops_the_object() {
    let mut estate = Estate::of_logs();
    estate.real.clear();
    estate.scan();
    assert_eq!(estate.absorb().scan(), [format!("{LOGS} deleted high absorbed")]);
    assert_eq!(estate.deploy().judge().closed[0].1, ClosedBecause::ExistsAgain);
}

#[test]
fn a_finding_follows_its_object_to_a_new_address_and_keeps_its_id() {
    let mut estate = absorbed();
    let id = estate.memory.findings[0].finding.id.clone();
    for side in [&mut estate.state, &mut estate.real, &mut estate.code] {
        let object = side.remove(LOGS).unwrap();
        side.insert("aws_cloudwatch_log_group.renamed".into(), object);
    }
    let [TrackedFinding { finding, .. }] = &estate.judge().open[..] else { panic!("not one finding") };
    assert_eq!((&finding.id, finding.address.name.as_str()), (&id, "renamed"));
}

#[test]
fn absorbed_drift_that_a_rule_silenced_returns_when_the_rule_goes() {
    let mut estate = absorbed().ruled_by("[[rule]]\nattribute = 'retention_in_days'\nseverity = 'ignore'");
    assert_eq!(drift(&mut estate), NONE);
    estate.rules = None;
    assert_eq!(drift(&mut estate), ["7 → 1"]);
}

#[test]
fn a_change_seen_only_between_two_snapshots_stays_a_flagged_code_change() {
    let mut estate = Estate::of_logs();
    estate.scan();
    estate.by_hand(LOGS, json!({ "retention_in_days": 1 })).absorb();
    for _ in 0..2 {
        let judgement = estate.judge();
        assert_eq!(lines(&judgement), [format!("{LOGS} code_change; retention_in_days: 1 → 7")]);
        assert!(
            judgement.open[0]
                .finding
                .reason
                .as_ref()
                .unwrap()
                .contains("the state moved and the code did not")
        );
    }
}

#[test]
fn a_deletion_does_not_jump_to_a_twin_with_the_same_id() {
    let twin = "aws_cloudwatch_log_group.elsewhere";
    let mut estate = Estate::of_logs().with(twin, json!({}), json!({ "id": format!("id of {LOGS}") }));
    estate.real.remove(LOGS);
    estate.scan();
    assert_eq!(estate.absorb().scan(), [format!("{LOGS} deleted high absorbed")]);
}

#[test]
fn drift_that_returns_to_the_value_that_the_state_absorbed_is_open_again() {
    let mut unset = absorbed_vpc(json!({}));
    unset.scan();
    for (mut estate, address, attribute, expected, drifted) in [
        (absorbed(), LOGS, "retention_in_days", json!(7), json!(1)),
        (unset, VPC, "enable_dns_hostnames", json!(false), json!(true)),
    ] {
        for _ in 0..2 {
            assert_eq!(drift(estate.by_hand(address, json!({ attribute: expected }))), NONE);
        }
        let again = drift(estate.by_hand(address, json!({ attribute: drifted })));
        assert_eq!(again, [format!("{expected} → {drifted}")]);
        estate.by_hand(address, json!({ attribute: expected })).scan();
        assert_eq!(estate.absorb().scan(), NONE);
    }
}

#[test]
fn a_pending_replacement_does_not_close_absorbed_drift() {
    let mut estate = Estate::default().with(LOGS, json!({}), json!({ "tags": {} }));
    estate.by_hand(LOGS, json!({ "tags": { "A": "hand" } })).scan();
    estate.memory.findings[0].grounds.evidence[0].code_decides = true;
    let mut pass = estate.absorb().pass();
    for change in pass.code.changes.values_mut() {
        change.movement.action = crate::drift::plan::PlannedAction::Replace { create_first: false };
    }
    let judgement = pass.judge(&RULES, &Neighbours::new(), &mut estate.memory);
    assert!(lines(&judgement)[0].contains("out_of_band low absorbed"), "{:?}", lines(&judgement));
}

#[test]
fn a_deletion_that_the_state_has_absorbed_keeps_its_identity() {
    let mut estate = Estate::of_logs();
    estate.real.clear();
    let cloud = estate.judge().open.remove(0).finding.cloud;
    assert!(cloud.as_ref().is_some_and(|cloud| cloud.url.is_some()), "{cloud:?}");
    estate.absorb();
    for _ in 0..2 {
        let finding = estate.judge().open.remove(0).finding;
        assert_eq!((finding.absorbed, &finding.cloud), (true, &cloud));
    }
}
