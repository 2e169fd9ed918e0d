use serde_json::json;

use super::*;
use crate::drift::judge::tests::model::{Estate, LOGS};

fn finding_of(estate: &mut Estate) -> Tracked {
    estate.judge().open.remove(0)
}

fn edited_tag() -> Tracked {
    finding_of(Estate::of_logs().by_hand(LOGS, json!({ "tags": { "A": "hand" } })))
}

fn decide(policy: &RevertPolicy, tracked: &Tracked, now: &str) -> Decision {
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
    let added =
        finding_of(Estate::of_logs().by_hand(LOGS, json!({ "tags": { "A": "a", "example.com/role": "x" } })));
    let refusal = decide(&RevertPolicy::default(), &added, ANY_TIME);
    assert!(matches!(refusal, Decision::Blocked(reason) if reason.contains("remove_added_keys")));
    assert_eq!(
        decide(&RevertPolicy { remove_added_keys: true, ..RevertPolicy::default() }, &added, ANY_TIME),
        Decision::Revert
    );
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
    assert!(matches!(capped, Decision::Blocked(reason) if reason.contains("cap of 1 revert (")));
}
