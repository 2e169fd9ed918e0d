//! Which answers can work for a finding. Alerts, pages, reports and the gate offer these and no others.
//!
//! It goes by the finding's evidence, and makes no plan. So an answer that is offered can still be refused.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::approval::{Answer, Permissions};
use super::obstacles::known_obstacle;
use super::rejection::why_not_rejectable;
use super::removal::{Removal, removals};
use crate::drift::model::answers::{Flag, Offer, Verb};
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::{Finding, Kind};
use crate::drift::model::hold::Hold;
use crate::drift::revert::gate::PROTECTED;
use crate::drift::rules::Rules;
use crate::text::shorten;

const MOST_CLOUD_COMMANDS: usize = 20;
const LONGEST_CLOUD_COMMAND: usize = 1000;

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
        let (answers, cloud_commands) = answers(self, situation);
        Finding { answers, cloud_commands, ..self.finding.clone() }
    }

    pub fn into_offered(self, situation: &Situation<'_>) -> Finding {
        let (answers, cloud_commands) = answers(&self, situation);
        Finding { answers, cloud_commands, ..self.finding }
    }
}

fn answers(tracked: &TrackedFinding, situation: &Situation<'_>) -> (Vec<Offer>, Vec<String>) {
    let added = removals(tracked, situation.rules);
    (offers_given(tracked, &added, situation), cloud_commands(tracked, added, situation))
}

/// Open drift can always be accepted.
pub fn offers(tracked: &TrackedFinding, situation: &Situation<'_>) -> Vec<Offer> {
    offers_given(tracked, &removals(tracked, situation.rules), situation)
}

fn offers_given(tracked: &TrackedFinding, added: &[Removal<'_>], situation: &Situation<'_>) -> Vec<Offer> {
    let accept = Offer::plain(Verb::Accept);
    if !tracked.finding.is_open_drift() {
        return Vec::from_iter((tracked.finding.kind == Kind::StateStale).then_some(accept));
    }
    let mut offers = Vec::from_iter(revert(tracked, added, situation));
    let is_rejectable =
        tracked.finding.rejection.is_none() && why_not_rejectable(tracked, situation.holds).is_none();
    offers.extend((is_rejectable && stops_a_deploy(tracked)).then(|| Offer::plain(Verb::Reject)));
    offers.push(accept);
    if tracked.finding.pull_request.is_none() && can_be_written(tracked, added) {
        let adopt = |flag: Option<Flag>| Offer { answer: Verb::Adopt, flags: Vec::from_iter(flag) };
        offers.extend(situation.has_forge.then(|| adopt(Some(Flag::PullRequest))));
        offers.push(adopt(situation.takes_a_patch.then_some(Flag::Patch)));
    }
    offers
}

fn revert(tracked: &TrackedFinding, added: &[Removal<'_>], situation: &Situation<'_>) -> Option<Offer> {
    let for_a_plan = causes_besides(tracked, added.iter());
    let (remove, recreate) = (!added.is_empty(), tracked.finding.kind == Kind::Deleted);
    let replace = for_a_plan.iter().any(|evidence| evidence.prospects.forces_replacement);
    // What the code does not decide may still go with what it does, which only a plan can tell.
    let can_be_undone = recreate
        || (remove && for_a_plan.is_empty())
        || for_a_plan.iter().any(|evidence| evidence.code_decides);
    let answer = Answer::Revert(Permissions { remove, recreate, replace, overwrite_secrets: false });
    if !can_be_undone || known_obstacle(tracked, answer, situation.holds, situation.rules).is_some() {
        return None;
    }
    let flags = [(remove, Flag::Remove), (recreate, Flag::Recreate), (replace, Flag::Replace)];
    let flags = flags.into_iter().filter_map(|(is_needed, flag)| is_needed.then_some(flag)).collect();
    Some(Offer { answer: Verb::Revert, flags })
}

/// A command that was cut or respelled could delete something else, so each is given whole or not at all.
fn cloud_commands(
    tracked: &TrackedFinding,
    added: Vec<Removal<'_>>,
    situation: &Situation<'_>,
) -> Vec<String> {
    let is_to_stay =
        tracked.finding.pull_request.is_some() || situation.holds.iter().any(|hold| hold.covers(tracked));
    if !tracked.finding.is_open_drift() || is_to_stay || tracked.why_contended().is_some() {
        return Vec::new();
    }
    let by_hand = |removal: Removal<'_>| removal.command.filter(|_| removal.import.is_none());
    (added.into_iter().filter_map(by_hand))
        .filter(|command| shorten(command, LONGEST_CLOUD_COMMAND) == *command)
        .take(MOST_CLOUD_COMMANDS)
        .collect()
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

/// What was added is imported, and every other value must be one that driftd writes.
fn can_be_written(tracked: &TrackedFinding, added: &[Removal<'_>]) -> bool {
    let imports = added.iter().filter(|added| added.import.is_some());
    let mut values = causes_besides(tracked, imports).into_iter().filter(|evidence| evidence.added.is_none());
    let has_any = causes(tracked).next().is_some() || tracked.additions().next().is_some();
    tracked.finding.kind == Kind::Deleted
        || (has_any && values.all(|evidence| !evidence.prospects.is_unwritable))
}

fn causes_besides<'a, 'r>(
    tracked: &'a TrackedFinding,
    added: impl Iterator<Item = &'r Removal<'r>>,
) -> Vec<&'a Evidence> {
    let added = BTreeSet::from_iter(added.flat_map(|removal| &removal.evidence));
    (tracked.grounds.evidence.iter().enumerate())
        .filter(|(position, evidence)| !added.contains(position) && !evidence.prospects.is_companion)
        .map(|(_, evidence)| evidence)
        .collect()
}

/// The resource's own values that have moved, without those that only move along.
fn causes(tracked: &TrackedFinding) -> impl Iterator<Item = &Evidence> {
    tracked
        .grounds
        .evidence
        .iter()
        .filter(|evidence| evidence.added.is_none() && !evidence.prospects.is_companion)
}
