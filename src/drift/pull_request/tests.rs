use chrono::TimeDelta;

use super::*;
use crate::drift::judge::tests::model::{Estate, LOGS};
use crate::drift::model::answers::Rejection;
use crate::drift::model::finding::{ActionStatus, Severity};

fn at(minute: i64) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + TimeDelta::minutes(minute)
}

/// Last seen at minute 10.
fn drift(id: &str, value: &str) -> TrackedFinding {
    let mut tracked =
        Estate::of_logs().by_hand(LOGS, json!({ "tags": { "A": value } })).judge().open.remove(0);
    (tracked.finding.id, tracked.finding.last_seen) = (id.to_owned(), at(10));
    tracked
}

fn members(findings: &[TrackedFinding]) -> Members {
    findings.iter().map(|own| (own.finding.id.clone(), values_of(own, &[]).unwrap())).collect()
}

fn pull_request(stage: Stage, findings: &[TrackedFinding]) -> PullRequest {
    let name = name_for("prod", &members(findings), &[]);
    PullRequest {
        stage,
        link: PullRequestLink { url: "https://example.com/pull/7".into(), number: 7 },
        repository: "https://example.com".into(),
        base: "main".into(),
        branch: name.clone(),
        name,
        members: members(findings),
        wish: Wish::default(),
        proof: Proof {
            places: findings.iter().flat_map(|own| places_of(own, &[])).collect(),
            ..Proof::default()
        },
        described: String::new(),
        lacking: None,
        rechecked: None,
    }
}

/// After a scan that began at minute 9.
fn situation(findings: &[TrackedFinding]) -> Situation<'_> {
    Situation { findings, objects: &[], scan_began: Some(at(9)), horizon: at(2) }
}

#[test]
fn a_pull_request_follows_its_findings() {
    let both = [drift("a", "one"), drift("b", "one")];
    let (moved, one) = ([drift("a", "two"), drift("b", "one")], [drift("b", "one"), drift("c", "one")]);
    let merged = |minute| Stage::Merged { in_code_since: Some(at(minute)) };
    for (stage, findings, step) in [
        (Stage::Open, &both[..], Step::Describe),
        (Stage::Open, &moved[..], Step::Update(members(&moved))),
        (Stage::Open, &one[..], Step::Update(members(&one[..1]))),
        (Stage::Open, &one[1..], Step::Withdraw),
        (Stage::Opening, &both[..], Step::Update(members(&both))),
        (Stage::Opening, &[][..], Step::Withdraw),
        (Stage::Merged { in_code_since: None }, &both[..], Step::AwaitCode),
        (Stage::Merged { in_code_since: None }, &[][..], Step::Forget),
        (merged(8), &moved[..], Step::Forget),
        (merged(9), &moved[..], Step::Leave),
        (Stage::Closed { at: at(1), wanted_at: at(1) }, &both[..], Step::Leave),
        (Stage::Closed { at: at(1), wanted_at: at(3) }, &[][..], Step::Leave),
        (Stage::Closed { at: at(1), wanted_at: at(1) }, &[][..], Step::Forget),
    ] {
        assert_eq!(pull_request(stage, &both).next_step(&situation(findings)), step, "{stage:?}");
    }
}

#[test]
fn a_merge_keeps_a_finding_that_the_later_scan_did_not_reach() {
    let findings = [drift("a", "one")];
    let merged = pull_request(Stage::Merged { in_code_since: Some(at(8)) }, &findings);
    assert_eq!(
        merged.next_step(&Situation { scan_began: Some(at(20)), ..situation(&findings) }),
        Step::Leave
    );
}

#[test]
fn the_link_lasts_through_a_merge_and_goes_with_its_refusal_when_a_person_closes_it() {
    let mut findings = [drift("a", "one"), drift("b", "one")];
    let mut own = pull_request(Stage::Opening, &findings[..1]);
    for on_forge in [OnForge::Open, OnForge::Merged] {
        own.seen(on_forge, at(11));
        link(&mut findings, std::slice::from_ref(&own));
        assert_eq!(findings[0].finding.pull_request, Some(own.link.clone()));
        assert_eq!(findings[1].finding.pull_request, None);
    }
    let reason = findings[0].finding.why_kept_for_pull_request();
    assert!(reason.as_ref().unwrap().contains(&own.link.url));
    findings[0].finding.action = Action { status: ActionStatus::Blocked, reason, is_postponed: false };
    own.seen(OnForge::Closed, at(12));
    link(&mut findings, &[own]);
    assert_eq!((&findings[0].finding.pull_request, &findings[0].finding.action), (&None, &Action::default()));
}

#[test]
fn what_a_person_has_answered_or_what_exposes_gets_none_unasked() {
    let ids = |findings: &[TrackedFinding], holds: &[Hold], all: &[PullRequest]| -> Vec<String> {
        unanswered(findings, holds, all, false).into_iter().map(|(id, _)| id).collect()
    };
    let mut findings =
        ["open", "closed", "moved", "exposes", "rejected", "new", "deleted"].map(|id| drift(id, "one"));
    findings[6].finding.kind = Kind::Deleted;
    let closed = Stage::Closed { at: at(1), wanted_at: at(1) };
    let all = [pull_request(Stage::Open, &findings[..1]), pull_request(closed, &findings[1..3])];
    findings[0] = drift("open", "two");
    findings[2] = drift("moved", "two");
    // Both came after the pull request was closed.
    (findings[1].finding.first_seen, findings[2].finding.first_seen) = (at(2), at(2));
    findings[3].finding.exposes = true;
    findings[4].finding.rejection = Some(Rejection { by: "ada".into(), at: at(1), reason: None });
    assert_eq!(ids(&findings, &[], &all), ["moved", "new"]);
    findings[2].finding.first_seen = at(0);
    assert_eq!(ids(&findings, &[], &all), ["new"]);

    let (stack, reason, actor) = Default::default();
    let hold = Hold { stack, address: LOGS.parse().unwrap(), reason, actor, expires_at: at(99) };
    assert!(ids(&findings, &[hold], &all).is_empty());
}

#[test]
fn what_driftd_may_revert_gets_none_unasked() {
    let mut findings = [drift("low", "one"), drift("high", "one")];
    (findings[0].finding.severity, findings[1].finding.severity) =
        (Some(Severity::Low), Some(Severity::High));
    let ids =
        |reverts| Vec::from_iter(unanswered(&findings, &[], &[], reverts).into_iter().map(|(id, _)| id));
    assert_eq!(ids(false), ["high", "low"]);
    assert_eq!(ids(true), ["high"]);
}

#[test]
fn a_finding_is_in_one_pull_request_at_most() {
    let findings = [drift("a", "one"), drift("b", "one"), drift("c", "one")];
    let ask = |stage, wanted: &[TrackedFinding]| {
        let all = [pull_request(stage, &findings[..2])];
        taking(&all, &members(wanted), &Wish::default()).map(|own| own.is_some())
    };
    assert_eq!(ask(Stage::Open, &findings[..2]), Ok(true));
    assert_eq!(ask(Stage::Open, &findings[2..]), Ok(false));
    assert_eq!(ask(Stage::Closed { at: at(1), wanted_at: at(1) }, &findings), Ok(false));
    assert!(ask(Stage::Open, &findings[1..]).unwrap_err().contains("adopts b already"));
    assert!(ask(Stage::Merged { in_code_since: None }, &findings[..2]).unwrap_err().contains("is merged"));
}

#[test]
fn a_closed_one_is_asked_after_until_its_drift_goes_or_another_takes_it() {
    let findings = [drift("a", "one")];
    let closed = pull_request(Stage::Closed { at: at(1), wanted_at: at(1) }, &findings);
    let alone = std::slice::from_ref(&closed);
    assert!(closed.is_worth_asking_after(&situation(&findings), alone));
    assert!(!closed.is_worth_asking_after(&situation(&[]), alone));
    assert!(!closed.is_worth_asking_after(&situation(&findings), &[pull_request(Stage::Open, &findings)]));
}

#[test]
fn a_branch_is_named_by_what_it_adopts_and_not_by_its_values() {
    let name = |findings: &[TrackedFinding]| name_for("prod", &members(findings), &[]);
    assert_eq!(name(&[drift("a", "one")]), "driftd/adopt-a");
    assert_eq!(name(&[drift("a", "one"), drift("b", "one")]), name(&[drift("b", "two"), drift("a", "two")]));
    assert_ne!(name_for("prod", &members(&[drift("a", "one")]), &["key".into()]), "driftd/adopt-a");
}

#[test]
fn a_later_change_joins_no_pull_request_unasked_and_one_that_exposes_is_not_protected() {
    let first = [drift("a", "one")];
    let own = pull_request(Stage::Open, &first);
    let mut wider = Estate::of_logs()
        .by_hand(LOGS, json!({ "tags": { "A": "one" }, "retention_in_days": 1 }))
        .judge()
        .open;
    (wider[0].finding.id, wider[0].finding.exposes) = ("a".into(), false);
    let exposing = |mut tracked: TrackedFinding| {
        tracked.finding.exposes = true;
        tracked
    };
    for (tracked, is_outgrown, is_protected) in [
        (drift("a", "two"), false, true),
        (wider[0].clone(), true, true),
        (exposing(wider[0].clone()), true, false),
        (exposing(drift("a", "two")), true, false),
        (exposing(drift("a", "one")), false, true),
    ] {
        let mut findings = [tracked];
        assert_eq!(own.next_step(&situation(&findings)) == Step::Outgrown(members(&findings)), is_outgrown);
        findings[0].finding.pull_request = Some(own.link.clone());
        link(&mut findings, std::slice::from_ref(&own));
        assert_eq!(findings[0].finding.pull_request.is_some(), is_protected);
    }
}

#[test]
fn absorbed_drift_that_a_branch_closes_is_lost_and_stays_open_once_it_is_put_back() {
    for is_absorbed in [false, true] {
        let mut estate = Estate::of_logs();
        estate.by_hand(LOGS, json!({ "retention_in_days": 1 })).judge();
        if is_absorbed {
            estate.absorb().judge();
        }
        let tracked = estate.memory.findings[0].clone();
        let reviewed = estate.in_code(LOGS, json!({ "retention_in_days": 1 })).judge();
        assert_eq!(
            is_lost_to_the_code(&tracked, &reviewed.closed[0].1.to_string(), &reviewed.open),
            is_absorbed
        );
        assert!(!is_lost_to_the_code(&tracked, &ClosedBecause::BackAtExpected.to_string(), &[]));
        estate.memory.findings.extend(is_absorbed.then(|| tracked.clone()));
        let back = estate.in_code(LOGS, json!({ "retention_in_days": 7 })).judge();
        assert!(back.open.iter().any(|own| own.is_same_drift(&tracked)));
    }
}
