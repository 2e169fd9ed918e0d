use chrono::DateTime;
use serde_json::{Value, json};

use super::*;
use crate::drift::judge::tests::RULES;
use crate::drift::judge::tests::model::{Estate, LOGS, ingress};
use crate::drift::model::answers::{PullRequestLink, Rejection};
use crate::drift::plan::Plan;

const GROUP: &str = "aws_security_group.web";
const TABLE: &str = "aws_route_table.main";

fn only(estate: &mut Estate) -> TrackedFinding {
    let [tracked] = estate.judge().open.try_into().ok().unwrap();
    tracked
}

fn words(tracked: &TrackedFinding, situation: &Situation<'_>) -> Vec<String> {
    offers(tracked, situation).iter().map(Offer::to_string).collect()
}

fn offered(estate: &mut Estate) -> Vec<String> {
    words(&only(estate), &Situation::plain(&RULES))
}

fn shortened_retention() -> TrackedFinding {
    only(Estate::of_logs().by_hand(LOGS, json!({ "retention_in_days": 1 })))
}

fn hold_on(address: &str) -> [Hold; 1] {
    let (stack, reason, actor) = ("prod".into(), "incident".into(), "ann".into());
    [Hold { stack, address: address.parse().unwrap(), reason, actor, expires_at: DateTime::default() }]
}

fn with_gateway(gateway: &str) -> TrackedFinding {
    let stored = json!({ "id": "rtb-1", "region": "eu-west-1", "propagating_vgws": [] });
    only(
        Estate::default()
            .with(TABLE, json!({}), stored)
            .by_hand(TABLE, json!({ "propagating_vgws": [gateway] })),
    )
}

#[test]
fn reject_is_offered_only_where_the_gate_would_stop_a_deploy() {
    let after = |edit| offered(Estate::of_logs().by_hand(LOGS, edit));
    assert_eq!(after(json!({ "retention_in_days": 1 })), ["revert", "reject", "accept", "adopt"]);
    assert_eq!(after(json!({ "tags": { "A": "b" } })), ["revert", "accept", "adopt"]);
}

#[test]
fn drift_that_the_state_has_absorbed_keeps_its_answers() {
    let mut estate = Estate::of_logs();
    let before = offered(estate.by_hand(LOGS, json!({ "retention_in_days": 1 })));
    assert_eq!(offered(estate.absorb()), before);
}

#[test]
fn a_deleted_object_is_created_again_or_taken_out_of_the_code() {
    let mut estate = Estate::of_logs().with("aws_sqs_queue.other", json!({}), json!({}));
    estate.real.remove(LOGS);
    assert_eq!(offered(&mut estate), ["revert --recreate", "reject", "accept", "adopt"]);
}

#[test]
fn a_revert_that_a_plan_showed_to_replace_the_object_has_that_flag() {
    let mut estate = Estate::of_logs();
    let mut pass = estate.by_hand(LOGS, json!({ "retention_in_days": 1 })).pass();
    let mut plan = estate.plan_json(&estate.real);
    plan["resource_changes"][0]["change"]["actions"] = json!(["delete", "create"]);
    plan["resource_changes"][0]["change"]["replace_paths"] = json!([["retention_in_days"]]);
    pass.normal = Plan::parse(&plan.to_string()).unwrap();
    let open = pass.judge(&RULES, &estate.neighbours, &mut estate.memory).open;
    assert_eq!(words(&open[0], &Situation::plain(&RULES))[0], "revert --replace");
}

#[test]
fn a_secret_is_never_adopted_and_a_version_alone_can_only_be_accepted() {
    let parameter = "aws_ssm_parameter.key";
    let after = |code: Value, edit: Value| {
        offered(Estate::default().with(parameter, code, json!({ "version": 1 })).by_hand(parameter, edit))
    };
    let overwritten = json!({ "value": "CANARY-2", "version": 2 });
    assert_eq!(after(json!({ "value": "CANARY-1" }), overwritten), ["revert", "reject", "accept"]);
    assert_eq!(after(json!({}), json!({ "version": 2 })), ["accept"]);
}

#[test]
fn an_added_rule_needs_remove_only_where_no_plan_takes_it_away() {
    let (own, added) = (ingress(443, &["10.0.0.0/8"]), ingress(22, &["0.0.0.0/0"]));
    let after = |code: Value, edit: Value| {
        let mut estate = Estate::default().with(GROUP, code, json!({ "id": "sg-1", "ingress": [own] }));
        offered(estate.by_hand(GROUP, edit))
    };
    let opened = json!({ "ingress": [own, added] });
    assert_eq!(after(json!({ "ingress": [own] }), opened.clone()), ["revert", "reject", "accept", "adopt"]);
    assert_eq!(after(json!({}), opened), ["revert --remove", "accept", "adopt"]);
    let and_tagged = json!({ "ingress": [own, added], "tags": { "A": "b" } });
    assert_eq!(after(json!({ "tags": { "A": "a" } }), and_tagged), ["revert --remove", "accept", "adopt"]);
}

#[test]
fn what_driftd_cannot_delete_has_the_clouds_command_whole_or_not_at_all() {
    let plain = Situation::plain(&RULES);
    let finding = with_gateway("vgw-1").offered(&plain);
    assert_eq!(finding.answers, [Offer::plain(Verb::Accept)]);
    assert_eq!(
        finding.cloud_commands,
        [
            "aws ec2 disable-vgw-route-propagation --route-table-id=rtb-1 --gateway-id=vgw-1 --region=eu-west-1"
        ]
    );
    for gateway in ["vgw-1 ".repeat(200), "vgw-\u{202e}1".to_owned()] {
        assert_eq!(with_gateway(&gateway).offered(&plain).cloud_commands, [""; 0]);
    }
    let held = Situation { holds: &hold_on(TABLE), ..plain };
    assert_eq!(with_gateway("vgw-1").offered(&held).cloud_commands, [""; 0]);
}

#[test]
fn a_hold_a_pull_request_or_a_rejection_takes_answers_away() {
    let (plain, tracked) = (Situation::plain(&RULES), shortened_retention());
    assert_eq!(words(&tracked, &Situation { holds: &hold_on(LOGS), ..plain }), ["accept", "adopt"]);
    assert_eq!(words(&tracked, &Situation { holds: &hold_on(GROUP), ..plain }), words(&tracked, &plain));

    let mut proposed = tracked.clone();
    proposed.finding.pull_request =
        Some(PullRequestLink { url: "https://git.example.com/7".into(), number: 7 });
    assert_eq!(words(&proposed, &plain), ["accept"]);

    let mut rejected = tracked;
    rejected.finding.rejection = Some(Rejection { by: "ann".into(), at: DateTime::default(), reason: None });
    assert_eq!(words(&rejected, &plain), ["revert", "accept", "adopt"]);
}

#[test]
fn code_that_is_not_the_persons_own_is_adopted_by_a_pull_request_or_a_patch() {
    let daemon = Situation { takes_a_patch: true, has_forge: true, ..Situation::plain(&RULES) };
    assert_eq!(words(&shortened_retention(), &daemon)[3..], ["adopt --pr", "adopt --patch"]);
}

#[test]
fn undeployed_code_has_no_answer() {
    assert_eq!(offered(Estate::of_logs().in_code(LOGS, json!({ "retention_in_days": 30 }))), [""; 0]);
}
