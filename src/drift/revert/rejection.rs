//! Which findings can be rejected, and for how long a rejection stands.

use crate::drift::model::answers::Rejection;
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::{Finding, Kind};
use crate::drift::model::hold::Hold;

/// Somebody else's word that the change is to stay comes first.
pub fn why_not_rejectable(tracked: &TrackedFinding, holds: &[Hold]) -> Option<String> {
    let Finding { id, kind, address, pull_request, .. } = &tracked.finding;
    if !kind.is_drift() {
        return Some(format!("finding {id} is {kind}, not drift, so there is nothing to reject"));
    }
    if let Some(hold) = holds.iter().find(|hold| hold.covers(tracked)) {
        return Some(format!("{address} is {hold}; release it with `driftd hold --release`"));
    }
    let pull_request = pull_request.as_ref()?;
    Some(format!("{address} cannot be rejected while {pull_request}"))
}

/// A rejection is of the values that a person saw. It stands while real has no others, which could be a hotfix.
/// `earlier` are the findings of the same resource: a change to the code makes a conflict of the same values.
pub fn standing_rejection(now: &TrackedFinding, earlier: &[&TrackedFinding]) -> Option<Rejection> {
    let is_deletion = |tracked: &TrackedFinding| tracked.finding.kind == Kind::Deleted;
    let is_same_object = |known: &TrackedFinding| match (&known.grounds.object, &now.grounds.object) {
        (Some(known), Some(now)) => known == now,
        _ => true,
    };
    let rejected = || {
        (earlier.iter().copied()).filter(|known| {
            known.finding.rejection.is_some()
                && is_deletion(known) == is_deletion(now)
                && is_same_object(known)
        })
    };
    let was_seen = |evidence: &Evidence| {
        rejected().flat_map(|known| &known.grounds.evidence).any(|seen| leaves_the_same(seen, evidence))
    };
    if !now.finding.kind.is_drift() || !now.grounds.evidence.iter().all(was_seen) {
        return None;
    }
    let own = rejected().find(|known| known.finding.id == now.finding.id);
    let rejection = own.or_else(|| rejected().next())?.finding.rejection.clone();
    rejection.filter(|rejection| !rejection.has_run_out(now.finding.last_seen))
}

fn leaves_the_same(one: &Evidence, other: &Evidence) -> bool {
    let (seen, now) = (&one.delta, &other.delta);
    (&seen.path, &seen.inside, seen.element, &seen.after) == (&now.path, &now.inside, now.element, &now.after)
        && (!seen.element || seen.before == now.before)
        && one.added == other.added
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::drift::judge::tests::model::{Estate, LOGS, ingress};

    fn rejected() -> Estate {
        let mut estate = Estate::of_logs();
        estate.by_hand(LOGS, json!({ "retention_in_days": 1, "tags": { "A": "b" } })).reject();
        estate
    }

    fn stands(estate: &mut Estate) -> bool {
        let open = estate.judge().open;
        let drift = Vec::from_iter(open.iter().filter(|tracked| tracked.finding.kind.is_drift()));
        assert!(!drift.is_empty());
        drift.iter().all(|tracked| tracked.finding.rejection.is_some())
    }

    #[test]
    fn it_stands_while_real_has_no_other_values() {
        assert!(stands(&mut rejected()));
        assert!(stands(rejected().absorb()));
        assert!(stands(rejected().by_hand(LOGS, json!({ "tags": { "A": "a" } }))));
        assert!(stands(rejected().in_code(LOGS, json!({ "retention_in_days": 30 }))));
    }

    #[test]
    fn it_lapses_for_good_when_real_moves_again() {
        assert!(!stands(rejected().by_hand(LOGS, json!({ "tags": { "A": "b", "B": "b" } }))));
        let mut estate = rejected();
        assert!(!stands(estate.by_hand(LOGS, json!({ "retention_in_days": 3 }))));
        assert!(!stands(estate.by_hand(LOGS, json!({ "retention_in_days": 1 }))));
    }

    #[test]
    fn it_runs_out_after_a_day() {
        let mut estate = rejected();
        for (hours, is_standing) in [(23, true), (2, false)] {
            estate.now += chrono::TimeDelta::hours(hours);
            assert_eq!(stands(&mut estate), is_standing);
        }
    }

    #[test]
    fn the_same_change_after_a_deploy_is_not_rejected() {
        let mut estate = rejected();
        assert_eq!(estate.deploy().scan(), [""; 0]);
        assert!(!stands(estate.by_hand(LOGS, json!({ "retention_in_days": 1 }))));
    }

    #[test]
    fn it_does_not_cover_another_rule_that_is_added_or_taken_away() {
        let (group, [web, mail, ssh]) =
            ("aws_security_group.web", [443, 25, 22].map(|it| ingress(it, &["::/0"])));
        for later in [json!([]), json!([web, ssh])] {
            let mut estate = Estate::default().with(group, json!({ "ingress": [web, mail] }), json!({}));
            estate.by_hand(group, json!({ "ingress": [web] })).reject();
            assert!(stands(&mut estate));
            assert!(!stands(estate.by_hand(group, json!({ "ingress": later }))));
        }
    }
}
