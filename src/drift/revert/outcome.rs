//! What became of an apply. The engine's word is not taken: an apply can succeed and change nothing.

use std::collections::BTreeSet;

use super::approval::Answer;
use crate::drift::judge::Judgement;
use crate::drift::model::addition::Family;
use crate::drift::model::closing::ClosedBecause;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{Action, ActionStatus, Finding};
use crate::drift::model::hold::Hold;

/// Amends a judgement made after the apply, and gives the goal as it now stands. The judge has compared
/// real with what was expected before the apply, not with the new state. `trouble` is what went wrong
/// with the apply itself, if anything did.
pub fn outcome_of(
    judgement: &mut Judgement,
    goal: &TrackedFinding,
    answer: Answer,
    acceptance: &ClosedBecause,
    trouble: Option<&str>,
) -> Finding {
    let id = &goal.finding.id;
    if answer == Answer::Accept {
        let Some(position) = judgement.open.iter().position(|open| open.finding.id == *id) else {
            return Finding { action: Action::default(), ..goal.finding.clone() };
        };
        if judgement.open[position].is_same_drift(goal) && judgement.open[position].has_nothing_to_store() {
            for (kind, added) in goal.additions() {
                let family = Family { parent: added.parent.clone(), kind: kind.to_owned() };
                judgement.accepted_children.entry(family).or_default().insert(added.key.clone());
            }
            let finding = Finding { action: Action::default(), ..judgement.open.remove(position).finding };
            judgement.closed.push((finding.clone(), acceptance.clone()));
            return finding;
        }
        let reason = trouble.unwrap_or("real has moved again, or the state did not store it");
        return judgement.mark(goal, ActionStatus::Failed, reason.to_owned());
    }
    match judgement.closed.iter_mut().find(|(closed, because)| closed.id == *id && because.is_repair()) {
        Some((finding, _)) => {
            finding.action = Action {
                status: ActionStatus::Reverted,
                reason: trouble.map(str::to_owned),
                is_postponed: false,
            };
            finding.clone()
        }
        None => {
            let reason =
                trouble.unwrap_or("the apply reported success, but real is not back at the expected value");
            judgement.mark(goal, ActionStatus::Failed, reason.to_owned())
        }
    }
}

impl Judgement {
    /// Notes what was done about a finding that stays open, and gives it as it now stands.
    pub fn mark(&mut self, goal: &TrackedFinding, status: ActionStatus, reason: String) -> Finding {
        self.set_action(goal, Action { status, reason: Some(reason), is_postponed: false })
    }

    /// The IDs of the open findings that a hold covers.
    pub fn held_by(&self, holds: &[Hold]) -> BTreeSet<String> {
        let held = self.open.iter().filter(|tracked| holds.iter().any(|hold| hold.covers(tracked)));
        held.map(|tracked| tracked.finding.id.clone()).collect()
    }

    /// As [`Judgement::mark`], for a revert that only has to wait for a later scan.
    pub fn postpone(&mut self, goal: &TrackedFinding, reason: String) {
        self.set_action(
            goal,
            Action { status: ActionStatus::Blocked, reason: Some(reason), is_postponed: true },
        );
    }

    fn set_action(&mut self, goal: &TrackedFinding, action: Action) -> Finding {
        match self.open.iter_mut().find(|open| open.finding.id == goal.finding.id) {
            Some(open) => {
                open.finding.action = action;
                open.finding.clone()
            }
            None => Finding { action, ..goal.finding.clone() },
        }
    }
}
