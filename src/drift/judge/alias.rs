//! One state's findings, where the state goes by several names.

use std::collections::{BTreeMap, BTreeSet};

use super::Judgement;
use super::overlap::yield_to_recorded;
use crate::drift::compare::Delta;
use crate::drift::model::closing::ClosedBecause;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Kind;
use crate::drift::revert::rejection::standing_rejection;
use crate::graph::address::Address;

/// For a scan that reached a configured stack's state by another name, and so perhaps with other code. It may
/// record drift, and close drift that is gone from the cloud. It explains none away.
pub fn keep_to_drift(judgement: &mut Judgement, recorded: &[TrackedFinding]) {
    let known = by_id(recorded);
    let mut taken = BTreeSet::<Address>::new();
    for own in judgement.open.iter().filter(|own| own.finding.kind.is_drift()) {
        let earlier = known.get(own.finding.id.as_str()).copied();
        taken.extend(earlier.into_iter().chain([own]).map(|one| one.grounds.state_address.clone()));
    }
    let mut vetoed = BTreeSet::new();
    for (finding, because) in &judgement.closed {
        let Some(TrackedFinding { grounds, .. }) = known.get(finding.id.as_str()) else { continue };
        if because.is_repair() || finding.kind == Kind::StateStale {
            taken.insert(grounds.state_address.clone());
        } else if finding.kind.is_drift() || finding.kind == Kind::Ignored {
            vetoed.insert(&grounds.state_address);
        }
    }
    yield_to_recorded(judgement, recorded, |address| !taken.contains(address) || vetoed.contains(address));
}

/// For a scan without the rules that the recorded drift was rated by. Only new values may rate it higher.
pub fn keep_ratings(judgement: &mut Judgement, recorded: &[TrackedFinding]) {
    let known = by_id(recorded);
    for own in &mut judgement.open {
        if let Some(known) = known.get(own.finding.id.as_str())
            && (own.is_same_drift(known) || own.finding.severity < known.finding.severity)
        {
            own.finding.severity = known.finding.severity;
            own.finding.rule.clone_from(&known.finding.rule);
        }
    }
}

/// The subgraphs with drift that is not as it was recorded.
pub fn subgraphs_with_news(judgement: &Judgement, recorded: &[TrackedFinding]) -> BTreeSet<String> {
    let known = by_id(recorded);
    let is_news = |own: &&TrackedFinding| {
        own.finding.kind.is_drift()
            && known.get(own.finding.id.as_str()).is_none_or(|known| !own.is_same_drift(known))
    };
    judgement.open.iter().filter(is_news).map(|own| own.finding.subgraph.clone()).collect()
}

/// Puts the findings into the subgraphs that their resources have under the primary name.
pub fn place(judgement: &mut Judgement, subgraph_of: &BTreeMap<Address, String>) {
    for TrackedFinding { finding, grounds } in &mut judgement.open {
        if let Some(subgraph) = subgraph_of.get(&grounds.state_address) {
            finding.subgraph.clone_from(subgraph);
        }
    }
}

/// Makes one list of the open findings of two names. Where both have one of a kind on a resource, the one in
/// `own` goes on, with any drift that only the other remembers: the state may have absorbed that since.
pub fn merge(own: &[TrackedFinding], other: &[TrackedFinding]) -> Judgement {
    let subject = |tracked: &TrackedFinding| (tracked.grounds.state_address.clone(), tracked.finding.kind);
    let places: BTreeMap<_, usize> = own.iter().map(subject).zip(0..).collect();
    let mut merged = Judgement { open: own.to_vec(), ..Judgement::default() };
    for tracked in other {
        let Some(&place) = places.get(&subject(tracked)) else {
            merged.open.push(tracked.clone());
            continue;
        };
        let TrackedFinding { finding, grounds } = &mut merged.open[place];
        for evidence in &tracked.grounds.evidence {
            let is_known =
                grounds.evidence.iter().any(|known| is_about_the_same(&known.delta, &evidence.delta));
            if finding.kind.is_drift() && !is_known {
                finding.changes.push(evidence.to_change(finding.kind));
                finding.severity = finding.severity.max(tracked.finding.severity);
                finding.absorbed |= evidence.state.is_absorbed();
                grounds.evidence.push(evidence.clone());
            }
        }
        finding.first_seen = finding.first_seen.min(tracked.finding.first_seen);
        let because = ClosedBecause::MergedInto { id: finding.id.clone(), stack: finding.stack.clone() };
        merged.open[place].finding.rejection =
            standing_rejection(&merged.open[place], &[&own[place], tracked]);
        merged.closed.push((tracked.finding.clone(), because));
    }
    merged
}

fn by_id(findings: &[TrackedFinding]) -> BTreeMap<&str, &TrackedFinding> {
    findings.iter().map(|tracked| (tracked.finding.id.as_str(), tracked)).collect()
}

fn is_about_the_same(one: &Delta, other: &Delta) -> bool {
    one.place() == other.place() && (!one.element || one.subject() == other.subject())
}
