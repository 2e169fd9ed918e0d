//! Which writes a finding names, and what rules and reverts make of them.

use chrono::TimeDelta;
use serde_json::json;

use super::model::{Estate, LOGS};
use super::*;
use crate::drift::attribution::{LogAnswer, LookOutcome};
use crate::drift::model::attribution::{AttributionStatus, ChangedBy, Effect, Means, Write};
use crate::drift::model::evidence::RevertRisk;
use crate::drift::model::finding::{Kind, Severity};
use crate::drift::revert::policy::second_thoughts;

/// An hour after a scan that found it clean.
fn watched(rules: &str) -> Estate {
    let mut estate = Estate::of_logs().ruled_by(rules);
    estate.now += TimeDelta::days(30);
    scan(&mut estate);
    estate
}

/// And lets an hour pass.
fn scan(estate: &mut Estate) -> Vec<TrackedFinding> {
    let open = estate.judge().open;
    estate.memory.recent.checked_at.insert(LOGS.into(), estate.now);
    estate.now += TimeDelta::hours(1);
    open
}

fn write(estate: &Estate, who: &str, how: Means, effect: Effect, minutes_ago: i64) -> Write {
    let action = match effect {
        Effect::Tagged => "TagResource",
        Effect::Deleted => "DeleteLogGroup",
        _ => "PutRetentionPolicy",
    };
    let at = estate.now - TimeDelta::minutes(minutes_ago);
    let by = ChangedBy { who: who.into(), how, action: action.into(), at, role: Some("Deployer".into()) };
    Write { id: format!("{who} {at}"), by, effect }
}

fn logged(estate: &mut Estate, who: &str, how: Means, effect: Effect, minutes_ago: i64) {
    let write = write(estate, who, how, effect, minutes_ago);
    estate.memory.recent.writes.entry(LOGS.parse().unwrap()).or_default().push(write);
}

fn shorten_retention(estate: &mut Estate, days: u8) {
    estate.by_hand(LOGS, json!({ "retention_in_days": days }));
}

fn authors(tracked: &TrackedFinding) -> Vec<&str> {
    tracked.finding.changed_by.iter().map(|by| by.who.as_str()).collect()
}

fn status(tracked: &TrackedFinding) -> Option<AttributionStatus> {
    tracked.finding.attribution.as_ref().map(|attribution| attribution.status)
}

#[test]
fn only_writes_between_the_last_clean_scan_and_the_drift_are_named_and_they_stay() {
    let mut estate = watched("");
    for (who, minutes_ago) in [("before", 61), ("first", 50), ("second", 5), ("after", -5)] {
        logged(&mut estate, who, Means::Console, Effect::Changed, minutes_ago);
    }
    shorten_retention(&mut estate, 1);
    let found = scan(&mut estate).remove(0);
    assert_eq!((authors(&found), status(&found)), (vec!["second", "first"], Some(AttributionStatus::Found)));

    estate.memory.recent.writes.clear();
    assert_eq!(authors(&scan(estate.absorb())[0]), ["second", "first"]);
}

#[test]
fn a_further_edit_of_the_value_is_not_put_down_to_the_first_author() {
    let mut estate = watched("");
    logged(&mut estate, "first", Means::Console, Effect::Changed, 0);
    shorten_retention(&mut estate, 1);
    scan(&mut estate);
    shorten_retention(&mut estate, 3);
    let again = scan(&mut estate).remove(0);
    assert_eq!((authors(&again), status(&again)), (vec![], None));
}

#[test]
fn only_new_drift_that_no_write_accounts_for_is_asked_about() {
    let asked = |estate: &mut Estate| {
        let (needs, _) = estate.pass().ask_and_judge(&RULES, &Neighbours::new(), &mut estate.memory);
        needs.unexplained.into_values().map(|window| estate.now - window.since).collect::<Vec<_>>()
    };
    let mut estate = watched("");
    assert_eq!(asked(&mut estate), []);
    shorten_retention(&mut estate, 1);
    assert_eq!(asked(&mut estate), [TimeDelta::seconds(3605)]);
    assert_eq!(asked(&mut estate), []);

    estate.now += TimeDelta::minutes(1);
    estate.memory.recent.checked_at.insert(LOGS.into(), estate.now);
    estate.by_hand(LOGS, json!({ "tags": { "A": "b" } }));
    assert_eq!(asked(&mut estate), [TimeDelta::seconds(3665)]);

    logged(&mut estate, "pushed", Means::Cli, Effect::Changed, 0);
    shorten_retention(&mut estate, 3);
    assert_eq!(asked(&mut estate), []);

    let mut unseen = Estate::of_logs();
    shorten_retention(&mut unseen, 1);
    assert_eq!(asked(&mut unseen), [TimeDelta::days(7)]);
}

#[test]
fn the_ways_of_finding_nobody_are_told_apart_and_a_late_write_ends_each() {
    use AttributionStatus::*;
    let mut estate = watched("");
    let (seen_at, late) = (estate.now, write(&estate, "late", Means::Sdk, Effect::Changed, 3));
    shorten_retention(&mut estate, 1);
    let found = scan(&mut estate);
    let after =
        |minutes, answer| Some(LookOutcome { began_at: seen_at + TimeDelta::minutes(minutes), answer });
    for (outcome, expected, is_asked_again) in [
        (None, NotFoundYet, true),
        (after(29, LogAnswer::Whole), NotFoundYet, true),
        (after(30, LogAnswer::Whole), NotFound, false),
        (after(0, LogAnswer::Denied("no".into())), NoPermission, false),
        (after(29, LogAnswer::Failed("500".into())), Unavailable, true),
        (after(30, LogAnswer::Failed("500".into())), Unavailable, false),
    ] {
        let mut judgement = Judgement { open: found.clone(), ..Judgement::default() };
        judgement.note_look(&[LOGS.parse().unwrap()].into(), outcome.as_ref());
        assert_eq!(status(&judgement.open[0]), Some(expected));
        assert_eq!(judgement.open[0].window_to_search(false).is_some(), is_asked_again);

        judgement.attribute(&[(LOGS.parse().unwrap(), vec![late.clone(), late.clone()])].into());
        assert_eq!((authors(&judgement.open[0]), status(&judgement.open[0])), (vec!["late"], Some(Found)));
    }
}

#[test]
fn a_rule_by_author_lowers_only_what_every_candidate_would_have_lowered() {
    use Means::*;
    let rules = r#"
        [[rule]]
        who = "BOT-*"
        severity = "ignore"
        [[rule]]
        attribute = "tags.*"
        who = "deployer"
        how = ["console", "cli"]
        severity = "high"
    "#;
    let (tags, retention) = (json!({ "tags": { "A": "b" } }), json!({ "retention_in_days": 30 }));
    let (ignored, drift) = ((Kind::Ignored, None), |severity| (Kind::OutOfBand, Some(severity)));
    let cases = [
        (vec![&tags], vec![], vec![drift(Severity::Low)]),
        (vec![&tags], vec![("bot-1", Sdk, Effect::Tagged)], vec![ignored]),
        (
            vec![&tags],
            vec![("bot-1", Sdk, Effect::Tagged), ("other", Sdk, Effect::Tagged)],
            vec![drift(Severity::Low)],
        ),
        (
            vec![&tags],
            vec![("bot-1", Sdk, Effect::Tagged), ("other", Cli, Effect::Tagged)],
            vec![drift(Severity::High)],
        ),
        (vec![&retention], vec![("other", Cli, Effect::Changed)], vec![drift(Severity::Medium)]),
        (
            vec![&tags, &retention],
            vec![("bot-1", Sdk, Effect::Tagged)],
            vec![drift(Severity::Medium), ignored],
        ),
    ];
    for (edits, writes, expected) in cases {
        let mut estate = watched(rules);
        for (who, how, effect) in writes.clone() {
            logged(&mut estate, who, how, effect, 10);
        }
        edits.into_iter().for_each(|edit| _ = estate.by_hand(LOGS, edit.clone()));
        for _ in 0..2 {
            let found: Vec<_> =
                scan(&mut estate).iter().map(|one| (one.finding.kind, one.finding.severity)).collect();
            assert_eq!(found, expected, "{writes:?}");
            estate.memory.recent.writes.clear();
        }
    }
}

#[test]
fn what_a_rule_ignores_of_one_author_is_drift_when_it_moves_again() {
    let mut estate = watched("[[rule]]\nwho = 'bot'\nseverity = 'ignore'");
    logged(&mut estate, "bot", Means::Sdk, Effect::Changed, 10);
    shorten_retention(&mut estate, 1);
    assert_eq!(scan(&mut estate)[0].finding.kind, Kind::Ignored);
    shorten_retention(&mut estate, 3);
    assert_eq!(scan(&mut estate)[0].finding.kind, Kind::OutOfBand);
}

#[test]
fn a_deletion_is_rated_by_its_author_too() {
    let mut estate = watched("[[rule]]\nwho = 'janitor'\ndeletion = true\nseverity = 'medium'");
    logged(&mut estate, "janitor", Means::Sdk, Effect::Deleted, 10);
    logged(&mut estate, "other", Means::Sdk, Effect::Changed, 20);
    estate.real.clear();
    for _ in 0..2 {
        let found = scan(&mut estate).remove(0);
        assert_eq!((authors(&found), found.finding.severity), (vec!["janitor"], Some(Severity::Medium)));
    }
}

#[test]
fn an_author_never_makes_a_revert_safe() {
    let mut estate = watched("[[rule]]\nwho = 'bot'\nseverity = 'low'");
    logged(&mut estate, "bot", Means::Sdk, Effect::Tagged, 10);
    let found = scan(estate.by_hand(LOGS, json!({ "tags": { "A": "a", "Backup": "never" } }))).remove(0);
    assert_eq!(
        (found.finding.severity, found.grounds.evidence[0].risk),
        (Some(Severity::Low), RevertRisk::Unknown)
    );
}

#[test]
fn what_another_terraform_run_wrote_is_claimed_and_left_to_a_person() {
    for (how, is_claimed) in [(Means::Terraform, true), (Means::Console, false)] {
        let mut estate = watched("");
        logged(&mut estate, "ci", how, Effect::Tagged, 10);
        estate.by_hand(LOGS, json!({ "tags": { "A": "b" } }));
        scan(&mut estate);
        let found = scan(&mut estate).remove(0);
        let claim = "another Terraform run made this change, so two configurations claim the object";
        assert_eq!(found.finding.reason.as_deref(), is_claimed.then_some(claim));
        assert_eq!(
            second_thoughts(&found, &RULES, &[]).map(|why| why.contains(claim)),
            is_claimed.then_some(true)
        );
    }
}

#[test]
fn the_stacks_own_deploy_gives_way_to_the_person_who_came_after_it() {
    let mut estate = watched("");
    estate.memory.recent.state_moved_at = Some(estate.now);
    estate.in_code(LOGS, json!({ "tags": { "A": "deployed" } })).deploy();
    logged(&mut estate, "ci", Means::Terraform, Effect::Tagged, 30);
    let late = write(&estate, "person", Means::Console, Effect::Tagged, 2);
    let mut found = scan(estate.by_hand(LOGS, json!({ "tags": { "A": "b" } }))).remove(0);
    assert!(found.other_claim().is_some() && found.window_to_search(false).is_some());

    found.attribute(&[late]);
    assert_eq!((authors(&found), found.finding.reason.clone()), (vec!["person"], None));
}

#[test]
fn a_deploy_of_other_resources_excuses_no_run_that_wrote_to_this_one() {
    for (first, later) in [(Effect::Tagged, Means::Sdk), (Effect::Created, Means::Terraform)] {
        let mut estate = watched("");
        estate.memory.recent.state_moved_at = Some(estate.now);
        logged(&mut estate, "ci", Means::Terraform, first, 10);
        logged(&mut estate, "later", later, Effect::Tagged, 9);
        let found = scan(estate.by_hand(LOGS, json!({ "tags": { "A": "b" } }))).remove(0);
        assert_eq!((authors(&found), found.other_claim().is_some()), (vec!["later", "ci"], true));
    }
}

#[test]
fn a_revert_that_this_stack_did_not_make_is_another_configurations_run() {
    for (own_revert_ended, expected) in
        [(None, vec!["driftd"]), (Some(30), vec!["driftd"]), (Some(9), vec![])]
    {
        let mut estate = watched("");
        estate.memory.recent.reverted_at = own_revert_ended.map(|ago| estate.now - TimeDelta::minutes(ago));
        logged(&mut estate, "driftd", Means::Driftd, Effect::Tagged, 10);
        let found = scan(estate.by_hand(LOGS, json!({ "tags": { "A": "b" } }))).remove(0);
        assert_eq!((found.other_claim().is_some(), authors(&found)), (!expected.is_empty(), expected));
    }
}

#[test]
fn what_is_ignored_by_its_author_is_searched_until_the_log_settles_and_returns_with_another() {
    let mut estate = watched("[[rule]]\nwho = 'bot'\nseverity = 'ignore'");
    logged(&mut estate, "bot", Means::Sdk, Effect::Changed, 10);
    let late = write(&estate, "person", Means::Console, Effect::Changed, 2);
    shorten_retention(&mut estate, 1);
    let mut judgement = Judgement { open: scan(&mut estate), ..Judgement::default() };
    let failed = LookOutcome { began_at: estate.now, answer: LogAnswer::Failed("500".into()) };
    judgement.note_look(&[LOGS.parse().unwrap()].into(), Some(&failed));
    assert!(judgement.open[0].window_to_search(true).is_some());

    judgement.attribute(&[(LOGS.parse().unwrap(), vec![late])].into());
    judgement.note_look(
        &[LOGS.parse().unwrap()].into(),
        Some(&LookOutcome { began_at: estate.now, answer: LogAnswer::Whole }),
    );
    assert_eq!(judgement.open[0].window_to_search(true), None);
    estate.memory.findings = judgement.open;
    assert_eq!(scan(&mut estate)[0].finding.kind, Kind::OutOfBand);
}

#[test]
fn a_busy_author_crowds_no_other_out() {
    let mut estate = watched("");
    logged(&mut estate, "person", Means::Console, Effect::Changed, 55);
    for minutes_ago in 1..50 {
        for who in ["bot-a", "bot-b", "bot-c"] {
            logged(&mut estate, who, Means::Sdk, Effect::Changed, minutes_ago);
        }
    }
    shorten_retention(&mut estate, 1);
    let found = scan(&mut estate).remove(0);
    assert_eq!((authors(&found).len(), authors(&found)[9]), (10, "person"));
}
