//! Which answers can work for a finding. Alerts, pages, reports and the gate offer these and no others.
//!
//! It goes by the finding's evidence, and makes no plan. So an answer that is offered can still be refused.

#[cfg(test)]
mod tests;

use super::rejection::why_not_rejectable;
use crate::drift::model::answers::{Flag, Offer, Verb};
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::{Finding, Kind};
use crate::drift::model::hold::Hold;
use crate::drift::revert::gate::PROTECTED;
use crate::drift::rules::Rules;

/// What bears on the answers to every finding of one stack.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub rules: &'a Rules,
    pub holds: &'a [Hold],
    /// The code that driftd reads is a clone or a daemon's, and not the person's own checkout.
    pub takes_a_patch: bool,
    pub has_forge: bool,
}

impl<'a> Situation<'a> {
    /// Of a person's own checkout, with no holds.
    pub fn plain(rules: &'a Rules) -> Situation<'a> {
        Situation { rules, holds: &[], takes_a_patch: false, has_forge: false }
    }
}

impl TrackedFinding {
    /// The finding as people are shown it, with its answers.
    pub fn offered(&self, situation: &Situation<'_>) -> Finding {
        Finding { answers: offers(self, situation), ..self.finding.clone() }
    }
}

/// Open drift can always be accepted.
pub fn offers(tracked: &TrackedFinding, situation: &Situation<'_>) -> Vec<Offer> {
    let accept = Offer::plain(Verb::Accept);
    if !tracked.finding.is_open_drift() {
        return Vec::from_iter((tracked.finding.kind == Kind::StateStale).then_some(accept));
    }
    let mut offers = Vec::from_iter(revert(tracked, situation));
    let is_rejectable =
        tracked.finding.rejection.is_none() && why_not_rejectable(tracked, situation.holds).is_none();
    offers.extend((is_rejectable && stops_a_deploy(tracked)).then(|| Offer::plain(Verb::Reject)));
    offers.push(accept);
    if tracked.finding.pull_request.is_none() && can_be_written(tracked) {
        let adopt = |flag: Option<Flag>| Offer { answer: Verb::Adopt, flags: Vec::from_iter(flag) };
        offers.extend(situation.has_forge.then(|| adopt(Some(Flag::PullRequest))));
        offers.push(adopt(situation.takes_a_patch.then_some(Flag::Patch)));
    }
    offers
}

fn revert(tracked: &TrackedFinding, situation: &Situation<'_>) -> Option<Offer> {
    let is_held = situation.holds.iter().any(|hold| hold.covers(tracked));
    if is_held || tracked.finding.pull_request.is_some() || tracked.why_contended().is_some() {
        return None;
    }
    if tracked.finding.kind == Kind::Deleted {
        return Some(Offer { answer: Verb::Revert, flags: vec![Flag::Recreate] });
    }
    if tracked.why_only_by_hand().is_some() || !causes(tracked).any(|evidence| evidence.code_decides) {
        return None;
    }
    let replace = causes(tracked).any(|evidence| evidence.prospects.forces_replacement);
    Some(Offer { answer: Verb::Revert, flags: Vec::from_iter(replace.then_some(Flag::Replace)) })
}

/// By a deploy of the code that was last scanned.
pub fn would_be_undone(tracked: &TrackedFinding) -> bool {
    tracked.finding.kind == Kind::Deleted || causes(tracked).any(|evidence| evidence.code_decides)
}

/// Whether a deploy would undo it, and the gate would stop that deploy.
fn stops_a_deploy(tracked: &TrackedFinding) -> bool {
    match tracked.finding.kind {
        Kind::Deleted => tracked.finding.severity >= Some(PROTECTED),
        _ => causes(tracked).any(|evidence| evidence.code_decides && !evidence.prospects.is_minor),
    }
}

/// Additions are imported even where the values beside them cannot be written.
fn can_be_written(tracked: &TrackedFinding) -> bool {
    let mut values = causes(tracked).peekable();
    tracked.finding.kind == Kind::Deleted
        || tracked.additions().next().is_some()
        || (values.peek().is_some() && values.all(|evidence| !evidence.prospects.is_unwritable))
}

/// The resource's own values that have moved, without those that only move along.
fn causes(tracked: &TrackedFinding) -> impl Iterator<Item = &Evidence> {
    tracked
        .grounds
        .evidence
        .iter()
        .filter(|evidence| evidence.added.is_none() && !evidence.prospects.is_companion)
}
