use serde_json::{Value, json};

use super::resource::{FROM_ELSEWHERE, UNSEEN};
use super::*;
use crate::drift::judge::tests::model::{Estate, LOGS, ingress};
use crate::drift::judge::tests::{KEY, RULES, recorded};
use crate::drift::model::finding::UNKNOWN;

fn of_plan(plan: &Plan, memory: &Memory) -> Gate {
    let mut knowledge = Knowledge::new(&RULES, &KEY);
    knowledge.learn_plan(plan);
    gate(plan, memory, &Situation::plain(&RULES), &knowledge)
}

#[test]
fn the_plan_alone_shows_what_the_casebooks_deploy_would_undo() {
    for engine in ["tofu", "terraform"] {
        let gate = of_plan(&Plan::parse(&recorded(engine, "explain")).unwrap(), &Memory::default());
        let mut names: Vec<&str> =
            gate.blocking.iter().map(|undoing| undoing.address.name.as_str()).collect();
        names.dedup();
        assert_eq!(
            names,
            ["ign_all", "pend_same_key", "plain", "secret_tag", "secret_env", "inline", "secret"]
        );
        assert!(!serde_json::to_string(&gate).unwrap().contains("CANARY"));
    }
}

#[test]
fn a_due_timer_a_generated_file_and_a_controllers_mark_stop_no_deploy() {
    let rules = "[[local]]\nresource = 'acme_file.*'\npath = 'name'\n[[owner]]\nattribute = 'marks.restarted'\nby = 'x'";
    let rules = Estate::default().ruled_by(rules).rules.unwrap();
    let is_stopped = |address: &str, stored: Value, real: Value, planned: Value| {
        let actions = |from: &Value, to: &Value| match (from, to) {
            (Value::Null, _) => ["create"],
            (_, Value::Null) => ["delete"],
            _ => ["update"],
        };
        let entry = |from, to| json!([{ "address": address, "change": { "actions": actions(from, to), "before": from, "after": to } }]);
        let plan = json!({ "format_version": "1.2", "timestamp": "2026-01-01T00:00:00Z",
            "resource_drift": entry(&stored, &real), "resource_changes": entry(&real, &planned) });
        let plan = Plan::parse(&plan.to_string()).unwrap();
        !gate(&plan, &Memory::default(), &Situation::plain(&RULES), &Knowledge::new(&rules, &KEY))
            .blocking
            .is_empty()
    };
    let is_missed = |address, object: Value| is_stopped(address, object.clone(), Value::Null, object);
    assert!(!is_missed("acme_key.a", json!({ "rotation_rfc3339": "2025-01-01T00:00:00Z" })));
    assert!(is_missed("acme_key.a", json!({ "rotation_rfc3339": "2027-01-01T00:00:00Z" })));
    assert!(!is_missed("acme_file.a", json!({ "name": "./app.conf" })));
    assert!(is_missed("acme_file.a", json!({ "name": "/etc/app.conf" })));
    let marks = |value: Value| json!({ "marks": { "restarted": value } });
    assert!(!is_stopped("acme_app.a", marks(Value::Null), marks(json!("b")), marks(Value::Null)));
    assert!(is_stopped("acme_app.a", marks(json!("a")), marks(json!("b")), marks(json!("a"))));
}

#[test]
fn a_replacement_that_drops_a_rule_added_by_hand_is_stopped() {
    let group = "aws_security_group.web";
    let mut estate = Estate::default().with(group, json!({}), json!({ "ingress": [] }));
    estate.by_hand(group, json!({ "ingress": [ingress(22, &["10.0.0.0/8"])] })).scan();
    let mut plan = estate.plan_json(&estate.real);
    plan["resource_changes"][0]["change"]["actions"] = json!(["delete", "create"]);
    plan["resource_changes"][0]["change"]["after_unknown"] = json!({ "ingress": true });
    assert_eq!(of_plan(&Plan::parse(&plan.to_string()).unwrap(), &estate.memory).blocking.len(), 1);
}

#[test]
fn a_change_that_reached_the_state_from_elsewhere_is_a_warning_scanned_since_or_not() {
    let mut estate = Estate::of_logs();
    estate.scan();
    estate.by_hand(LOGS, json!({ "retention_in_days": 1 })).absorb();
    for _ in 0..2 {
        let gate = of_plan(&estate.pass().normal, &estate.memory);
        assert_eq!((gate.blocking.len(), gate.warnings[0].note.as_deref()), (0, Some(FROM_ELSEWHERE)));
        estate.scan();
    }
}

const QUEUE: &str = "aws_sqs_queue.orders";
const BLOCK: &str = "aws_s3_bucket_public_access_block.site";

fn verdict(estate: &Estate) -> Verdict {
    of_plan(&estate.pass().normal, &estate.memory).into_verdict("--server URL")
}

fn public_bucket() -> Estate {
    let settings =
        |on| json!({ "block_public_acls": on, "block_public_policy": on, "ignore_public_acls": on });
    let mut estate = Estate::default().with(BLOCK, settings(true), json!({})).with(
        QUEUE,
        json!({ "visibility_timeout_seconds": 30 }),
        json!({}),
    );
    estate.by_hand(BLOCK, settings(false)).scan();
    estate
}

#[test]
fn the_message_counts_resources_and_leads_with_reject_only_for_what_exposes() {
    let mut estate = public_bucket();
    let (exposing, stopped) = (estate.memory.findings[0].finding.id.clone(), verdict(&estate));
    assert_eq!((stopped.passed, stopped.resources, stopped.gate.blocking.len()), (false, 1, 3));
    assert_eq!(stopped.message[0], "This plan would undo changes made by hand to 1 resource.");
    let lead = format!("run `driftd reject {exposing} --server URL`.");
    assert!(stopped.message[1].ends_with(&lead), "{:?}", stopped.message);

    // The command that can be pasted must not take a hotfix along.
    estate.by_hand(QUEUE, json!({ "visibility_timeout_seconds": 90 })).scan();
    let both = verdict(&estate);
    assert!(both.resources == 2 && both.message[1].ends_with(&lead), "{:?}", both.message);

    estate.by_hand(BLOCK, estate.code[BLOCK].clone()).scan();
    assert!(verdict(&estate).message[1].starts_with("To keep a change, run `driftd adopt "));
}

#[test]
fn a_rejection_lets_only_its_own_values_go_scanned_since_or_not() {
    let mut estate = public_bucket();
    let passed = verdict(estate.reject());
    assert_eq!((passed.passed, passed.gate.rejected.len()), (true, 3));
    assert!(verdict(estate.absorb()).passed);
    assert_eq!(verdict(estate.by_hand(QUEUE, json!({ "visibility_timeout_seconds": 90 }))).resources, 1);

    for is_absorbed in [false, true] {
        let mut estate = Estate::of_logs();
        estate.by_hand(LOGS, json!({ "retention_in_days": 1 })).reject();
        estate.by_hand(LOGS, json!({ "retention_in_days": 3 }));
        if is_absorbed {
            estate.absorb();
        }
        let Verdict { passed, gate, message, .. } = verdict(&estate);
        assert!(!passed && message.concat().contains("Scan first"), "{message:?}");
        assert_eq!(gate.blocking[0].note.as_deref(), Some("real has moved since ann rejected it"));
        estate.scan();
        assert_eq!(verdict(&estate).gate.blocking[0].answers[0], Offer::plain(Verb::Reject));
    }
}

#[test]
fn a_rejected_deletion_lets_the_deploy_create_the_object() {
    let mut estate = Estate::of_logs().with(QUEUE, json!({}), json!({}));
    estate.real.remove(LOGS);
    estate.scan();
    assert!(!verdict(&estate).passed);
    assert!(verdict(estate.reject()).passed);
    estate.absorb().scan();
    assert!(verdict(&estate).passed);
}

#[test]
fn a_pull_request_protects_drift_of_any_severity_and_a_hold_outranks_a_rejection() {
    let mut estate = Estate::of_logs();
    estate.by_hand(LOGS, json!({ "tags": { "A": "b" } })).scan();
    assert!(verdict(&estate).passed);
    let link = PullRequestLink { url: "https://git.example.com/pulls/7".into(), number: 7 };
    estate.reject().memory.findings[0].finding.pull_request = Some(link.clone());
    let Verdict { passed, message, .. } = verdict(&estate);
    assert!(!passed && message.len() == 2 && message[1].ends_with(&link.url), "{message:?}");

    let mut estate = public_bucket();
    estate.reject();
    let (stack, reason, actor) = ("prod".into(), "incident".into(), "bob".into());
    let holds = [Hold { stack, address: BLOCK.parse().unwrap(), reason, actor, expires_at: estate.now }];
    let situation = Situation { holds: &holds, ..Situation::plain(&RULES) };
    let held = gate(&estate.pass().normal, &estate.memory, &situation, &Knowledge::new(&RULES, &KEY));
    assert_eq!((held.blocking.len(), held.rejected.len()), (3, 0));
    assert!(!held.into_verdict("").message.concat().contains("driftd reject"));
}

#[test]
fn a_plan_that_did_not_refresh_is_stopped_where_it_writes_the_drifted_argument() {
    let document = |v: u8, w: u8| json!({ "data": json!({ "v": v, "w": w }).to_string() });
    for (edit, blocking, warnings) in [(document(1, 2), 1, 0), (json!({ "name": "other" }), 0, 1)] {
        let mut estate = Estate::default().with("thing.a", document(1, 1), json!({}));
        estate.by_hand("thing.a", document(9, 1)).scan();
        let gate = of_plan(&estate.in_code("thing.a", edit).pass().code, &estate.memory);
        assert_eq!((gate.blocking.len(), gate.warnings.len()), (blocking, warnings));
        assert!(gate.blocking.iter().chain(&gate.warnings).all(|it| it.note.as_deref() == Some(UNSEEN)));
    }
}

#[test]
fn a_plan_that_did_not_refresh_is_stopped_where_a_removed_element_may_come_back() {
    let mut estate = Estate::default().with("thing.a", json!({ "allow": ["x", "y"] }), json!({}));
    estate.by_hand("thing.a", json!({ "allow": ["x"] })).scan();
    let plan = estate.in_code("thing.a", json!({ "allow": UNKNOWN })).pass().code;
    let Verdict { passed, message, .. } = of_plan(&plan, &estate.memory).into_verdict("");
    assert!(!passed && message[1].ends_with("scan first."), "{message:?}");
}

#[test]
fn a_rejection_lets_no_plan_through_that_is_made_a_day_later() {
    let mut estate = public_bucket();
    let mut plan = estate.reject().pass().normal;
    for (hours, blocking) in [(23, 0), (25, 3)] {
        plan.made_at = Some(estate.now + chrono::TimeDelta::hours(hours));
        assert_eq!(of_plan(&plan, &estate.memory).blocking.len(), blocking);
    }
}

#[test]
fn a_policy_that_was_tightened_exposes_nothing_and_is_protected_from_a_value_that_is_unknown() {
    let address = "aws_iam_role_policy.app";
    let policy = |statements: &[&[&str]]| {
        let statement = |actions| json!({ "Effect": "Allow", "Action": actions, "Resource": "*" });
        json!({ "policy": json!({ "Statement": Vec::from_iter(statements.iter().map(statement)) }).to_string() })
    };
    let (logs, all): (&[&str], &[&str]) = (&["logs:PutLogEvents", "logs:DeleteLogGroup"], &["s3:*"]);
    for fixed in [policy(&[logs]), policy(&[&logs[..1], all])] {
        for is_absorbed in [false, true] {
            let mut estate = Estate::default().with(address, policy(&[logs, all]), json!({}));
            estate.by_hand(address, fixed.clone()).scan();
            if is_absorbed {
                estate.absorb();
            }
            for code in [policy(&[logs, all]), json!({ "policy": UNKNOWN })] {
                estate.in_code(address, code).scan();
                let blocking = verdict(&estate).gate.blocking;
                assert!(!blocking.is_empty() && blocking.iter().all(|it| !it.exposes), "{blocking:?}");
            }
        }
    }
}
