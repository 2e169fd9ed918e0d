//! Which findings can be rejected, and for how long a rejection stands.

use std::collections::HashSet;
use std::hash::Hash;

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
    let seen: HashSet<_> = rejected().flat_map(|known| &known.grounds.evidence).map(outcome).collect();
    if !now.finding.kind.is_drift()
        || !now.grounds.evidence.iter().all(|evidence| seen.contains(&outcome(evidence)))
    {
        return None;
    }
    let own = rejected().find(|known| known.finding.id == now.finding.id);
    let rejection = own.or_else(|| rejected().next())?.finding.rejection.clone();
    rejection.filter(|rejection| !rejection.has_run_out(now.finding.last_seen))
}

/// Equal for two differences that leave real the same.
fn outcome(Evidence { delta, added, .. }: &Evidence) -> impl Eq + Hash {
    let added =
        added.as_ref().map(|it| (&it.parent, &it.key, &it.addition.resource_type, &it.addition.import_id));
    (&delta.path, &delta.inside, &delta.after, delta.element.then_some(&delta.before), added)
}
