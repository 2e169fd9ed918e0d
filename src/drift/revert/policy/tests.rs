use serde_json::json;

use super::*;
use crate::drift::judge::tests::RULES;
use crate::drift::judge::tests::model::{Estate, LOGS};
use crate::drift::model::attribution::{Attribution, AttributionStatus};

fn finding_of(estate: &mut Estate) -> TrackedFinding {
    estate.judge().open.remove(0)
}

fn edited_tag() -> TrackedFinding {
    finding_of(Estate::of_logs().by_hand(LOGS, json!({ "tags": { "A": "hand" } })))
}

fn decide(policy: &RevertPolicy, tracked: &TrackedFinding, now: &str) -> Decision {
    policy.decide(tracked, &Circumstances { now: now.parse().unwrap(), holds: &[], obstacle: None }, 0, 0)
}

const ANY_TIME: &str = "2027-01-04T12:00:00Z";

#[test]
fn only_low_drift_that_the_state_has_not_absorbed_is_reverted() {
    let policy = RevertPolicy::default();
    assert_eq!(decide(&policy, &edited_tag(), ANY_TIME), Decision::Revert);

    let mut estate = Estate::of_logs();
    let with_more =
        finding_of(estate.by_hand(LOGS, json!({ "tags": { "A": "hand" }, "retention_in_days": 1 })));
    let absorbed = finding_of(estate.by_hand(LOGS, json!({ "retention_in_days": 7 })).absorb());
    assert_eq!(absorbed.finding.severity, Some(Severity::Low));
    for tracked in [with_more, absorbed] {
        assert!(matches!(decide(&policy, &tracked, ANY_TIME), Decision::Blocked(_)));
    }
}

#[test]
fn removing_an_added_key_is_opt_in() {
    let added = finding_of(Estate::of_logs().by_hand(LOGS, json!({ "tags": { "A": "a", "Role": "x" } })));
    let refusal = decide(&RevertPolicy::default(), &added, ANY_TIME);
    assert!(matches!(refusal, Decision::Blocked(reason) if reason.contains("remove_added_keys")));
    assert_eq!(
        decide(&RevertPolicy { remove_added_keys: true, ..RevertPolicy::default() }, &added, ANY_TIME),
        Decision::Revert
    );
}

#[test]
fn low_drift_needs_a_voucher_that_holds_or_the_users_own_rule() {
    let decision = |estate: Estate, address: &str, more: serde_json::Value, edit| {
        let mut estate = estate.with(address, json!({ "tags": { "A": "a" }, "description": "a" }), more);
        let tracked = finding_of(estate.by_hand(address, edit));
        assert_eq!(tracked.finding.severity, Some(Severity::Low), "{address}");
        match decide(&RevertPolicy::default(), &tracked, ANY_TIME) {
            Decision::Blocked(reason) if reason.contains("no rule vouches") => false,
            other => other == Decision::Revert || panic!("{other:?}"),
        }
    };
    let (tag, description) = (|| json!({ "tags": { "A": "hand" } }), || json!({ "description": "hand" }));
    let own_rule = || Estate::default().ruled_by("[[rule]]\nattribute = 'description'\nseverity = 'low'");
    assert!(decision(Estate::default(), "aws_subnet.a", json!({ "ipv6_cidr_block": "" }), tag()));
    assert!(!decision(Estate::default(), "aws_subnet.a", json!({ "ipv6_cidr_block": "2600::/64" }), tag()));
    assert!(!decision(Estate::default(), "aws_of_tomorrow.a", json!({}), tag()));
    assert!(!decision(Estate::default(), "aws_ssm_parameter.a", json!({}), description()));
    assert!(decision(own_rule(), "other_server.a", json!({}), description()));
}

#[test]
fn a_new_value_in_a_set_of_tags_is_no_added_key() {
    const GROUP: &str = "aws_autoscaling_group.web";
    let tags = |pairs: &[(&str, &str)]| json!({ "tag": Vec::from_iter(pairs.iter().map(|(key, value)| json!({ "key": key, "value": value }))) });
    for (real, is_reverted) in
        [(vec![("Owner", "hand")], true), (vec![("Owner", "hand"), ("New", "x")], false)]
    {
        let mut estate = Estate::default()
            .ruled_by("[[noise]]\nattribute = 'tag'\ncompare = 'unordered'\nreason = 'a set'")
            .with(GROUP, tags(&[("Owner", "a")]), json!({}));
        let tracked = finding_of(estate.by_hand(GROUP, tags(&real)));
        assert_eq!(decide(&RevertPolicy::default(), &tracked, ANY_TIME) == Decision::Revert, is_reverted);
    }
}

#[test]
fn min_age_counts_from_the_latest_edit() {
    let policy = RevertPolicy { min_age: TimeDelta::hours(1), ..RevertPolicy::default() };
    let mut estate = Estate::of_logs();
    for (time, value, is_reverted) in [
        ("10:00", "first", false),
        ("10:50", "second", false),
        ("11:10", "second", false),
        ("11:50", "second", true),
    ] {
        let now = format!("2027-01-04T{time}:00Z");
        estate.now = now.parse().unwrap();
        let tracked = finding_of(estate.by_hand(LOGS, json!({ "tags": { "A": value } })));
        assert_eq!(decide(&policy, &tracked, &now) == Decision::Revert, is_reverted, "at {time}");
    }
}

#[test]
fn a_tag_or_a_description_waits_while_a_watched_stack_cannot_be_read() {
    assert_eq!(second_thoughts(&edited_tag(), &RULES, &[]), None);
    assert!(
        second_thoughts(&edited_tag(), &RULES, &["iam".into()]).is_some_and(|reason| reason.contains("iam"))
    );
    let mut estate = Estate::default().with("aws_kms_key.a", json!({ "description": "a" }), json!({}));
    let described = finding_of(estate.by_hand("aws_kms_key.a", json!({ "description": "hand" })));
    let doubt = second_thoughts(&described, &RULES, &["iam".into()]);
    assert!(doubt.is_some_and(|reason| reason.contains("may select on descriptions")));
}

#[test]
fn a_window_runs_past_midnight_by_the_local_clock_in_winter_and_summer() {
    let night = Window {
        days: vec![Weekday::Fri],
        from: "22:00:00".parse().unwrap(),
        until: "06:00:00".parse().unwrap(),
    };
    let policy =
        RevertPolicy { timezone: Tz::Europe__Berlin, windows: vec![night], ..RevertPolicy::default() };
    for (now, is_open) in [
        ("2027-01-08T20:59:00Z", false),
        ("2027-01-08T21:00:00Z", true),
        ("2027-01-09T04:59:00Z", true),
        ("2027-01-09T05:00:00Z", false),
        ("2027-01-08T04:00:00Z", false),
        ("2027-07-09T20:00:00Z", true),
    ] {
        assert_eq!(decide(&policy, &edited_tag(), now) == Decision::Revert, is_open, "{now}");
    }
}

#[test]
fn drift_that_keeps_coming_back_gets_the_line_that_the_engine_honours() {
    let around = Circumstances { now: ANY_TIME.parse().unwrap(), holds: &[], obstacle: None };
    let decision = RevertPolicy::default().decide(&edited_tag(), &around, 3, 0);
    assert!(
        matches!(decision, Decision::Contested(advice) if advice.contains(r#"ignore_changes = [tags["A"]]"#))
    );
}

#[test]
fn a_limit_of_one_revert_is_worded_in_the_singular() {
    let around = Circumstances { now: ANY_TIME.parse().unwrap(), holds: &[], obstacle: None };
    let policy = RevertPolicy { max_per_scan: 1, give_up_after: 1, ..RevertPolicy::default() };
    let (contested, capped) =
        (policy.decide(&edited_tag(), &around, 1, 0), policy.decide(&edited_tag(), &around, 0, 1));
    assert!(matches!(contested, Decision::Contested(advice) if advice.contains("after 1 revert,")));
    assert!(matches!(capped, Decision::Postponed(reason) if reason.contains("cap of 1 revert (")));
}

#[test]
fn a_revert_waits_for_a_lagging_log_but_not_for_a_broken_one_and_not_for_ever() {
    let waits = |address: &str, status, minutes| {
        let mut estate = Estate::default().with(address, json!({ "tags": { "A": "a" } }), json!({}));
        let mut tracked = finding_of(estate.by_hand(address, json!({ "tags": { "A": "hand" } })));
        tracked.finding.attribution = Some(Attribution { status, detail: None });
        tracked.finding.last_seen += TimeDelta::minutes(minutes);
        second_thoughts(&tracked, &RULES, &[]).is_some_and(|why| why.contains("does not show yet"))
    };
    assert!(waits(LOGS, AttributionStatus::NotFoundYet, 29));
    assert!(!waits(LOGS, AttributionStatus::NotFoundYet, 30));
    assert!(!waits("azurerm_resource_group.app", AttributionStatus::NotFoundYet, 0));
    for status in [AttributionStatus::Found, AttributionStatus::NoPermission, AttributionStatus::Unavailable]
    {
        assert!(!waits(LOGS, status, 0), "{status}");
    }
}
