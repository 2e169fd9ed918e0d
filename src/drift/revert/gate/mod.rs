//! Would this deploy undo a fix that somebody made by hand?

mod message;
mod resource;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::message::Verdict;
use self::resource::{Undone, undoings};
use super::offers::{Situation, offers};
use crate::drift::estate::selectors::{Selectors, selectors_in};
use crate::drift::judge::{Baseline, Memory};
use crate::drift::model::answers::{Offer, PullRequestLink, Verb};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{Change, Severity};
use crate::drift::model::hold::Hold;
use crate::drift::plan::Plan;
use crate::drift::rules::Rating;
use crate::drift::view::Knowledge;
use crate::graph::address::Address;

/// The least severity that stops a deploy.
pub const PROTECTED: Severity = Severity::Medium;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    /// Drift that the plan would undo, of medium severity or above, or with an open pull request.
    pub blocking: Vec<Undoing>,
    /// Lesser drift that it would undo, and changes that reached the state from somewhere else.
    pub warnings: Vec<Undoing>,
    /// Drift that it would undo, and that a person has rejected.
    #[serde(default)]
    pub rejected: Vec<Undoing>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Undoing {
    pub address: Address,
    pub finding: Option<String>,
    pub severity: Option<Severity>,
    /// The change that would be undone opens, widens, unencrypts or stops recording.
    #[serde(default)]
    pub exposes: bool,
    /// `code` is what the plan would leave. None where the plan re-creates a deleted object.
    pub change: Option<Change>,
    pub note: Option<String>,
    #[serde(default)]
    pub held: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequestLink>,
    /// The answers to its finding that let the deploy go ahead. There are none while it is held or has a pull
    /// request, or until a scan has seen these values.
    #[serde(default)]
    pub answers: Vec<Offer>,
}

impl Undoing {
    fn of(address: &Address) -> Undoing {
        Undoing {
            address: address.clone(),
            finding: None,
            severity: None,
            exposes: false,
            change: None,
            note: None,
            held: false,
            pull_request: None,
            answers: Vec::new(),
        }
    }

    fn add_note(&mut self, note: impl ToString) {
        self.note = Some(Vec::from_iter(self.note.take().into_iter().chain([note.to_string()])).join("; "));
    }
}

/// `plan` is a normal plan. `memory` is empty, and there are no holds, where there is no database.
pub fn gate(plan: &Plan, memory: &Memory, situation: &Situation<'_>, knowledge: &Knowledge<'_>) -> Gate {
    let mut remembered: BTreeMap<&Address, Vec<&TrackedFinding>> = BTreeMap::new();
    for tracked in &memory.findings {
        remembered.entry(&tracked.grounds.state_address).or_default().push(tracked);
    }
    let in_plan =
        selectors_in(plan.objects.iter().map(|(address, object)| (address, &object.values)), knowledge);
    let selectors = Selectors::new(knowledge.key, in_plan.iter().map(|selector| (None, selector)));
    let mut gate = Gate::default();
    for (address, change) in
        plan.changes.iter().filter(|(address, change)| address.is_managed() && !change.does_nothing())
    {
        let stored_at = change.previous_address.as_ref().unwrap_or(address);
        let known = remembered.get(stored_at).or(remembered.get(address)).map_or(&[][..], Vec::as_slice);
        let baseline = memory.baselines.get(stored_at).and_then(Baseline::object);
        let covers = |hold: &&Hold| hold.address.matches(address) || hold.address.matches(stored_at);
        let undone =
            undoings(address, change, plan, known, baseline.unwrap_or_default(), &selectors, knowledge);
        gate.take(undone, known, situation.holds.iter().find(covers), plan.made_at, situation);
    }
    gate
}

/// How much it matters that a deploy would undo a difference. None if a rule ignores it.
pub fn severity_of(rating: &Rating, is_selected: bool) -> Option<Severity> {
    Some(rating.severity?.max(if is_selected { Severity::Medium } else { Severity::Low }))
}

impl Gate {
    /// Sorts what the plan would undo on one resource.
    fn take(
        &mut self,
        undone: Vec<Undone>,
        known: &[&TrackedFinding],
        hold: Option<&Hold>,
        planned_at: Option<DateTime<Utc>>,
        situation: &Situation<'_>,
    ) {
        // The next scan would end the rejection for this, so the gate does not wait for that scan.
        let has_moved = undone.iter().any(|undone| undone.is_new);
        for Undone { mut undoing, .. } in undone {
            let is_its = |tracked: &&&TrackedFinding| {
                tracked.finding.kind.is_drift() && Some(&tracked.finding.id) == undoing.finding.as_ref()
            };
            let tracked = known.iter().find(is_its);
            undoing.held = hold.is_some();
            undoing.pull_request = tracked.and_then(|tracked| tracked.finding.pull_request.clone());
            let reasons = [hold.map(Hold::to_string), undoing.pull_request.as_ref().map(ToString::to_string)];
            let is_kept = reasons.iter().any(Option::is_some);
            reasons.into_iter().flatten().for_each(|reason| undoing.add_note(reason));
            match tracked.and_then(|tracked| tracked.finding.rejection.as_ref()).filter(|_| !is_kept) {
                Some(rejection) if has_moved => {
                    undoing.add_note(format!("real has moved since {} rejected it", rejection.by));
                }
                Some(rejection) if planned_at.is_some_and(|now| rejection.has_run_out(now)) => {
                    undoing.add_note(format!("{} rejected it more than a day ago", rejection.by));
                }
                Some(rejection) => {
                    undoing.add_note(rejection);
                    self.rejected.push(undoing);
                    continue;
                }
                None => {}
            }
            if undoing.severity < Some(PROTECTED) && undoing.pull_request.is_none() {
                self.warnings.push(undoing);
                continue;
            }
            if let Some(tracked) = tracked.filter(|_| !is_kept && !has_moved) {
                // This plan undoes it, whatever the plans of the scan did.
                undoing.answers.push(Offer::plain(Verb::Reject));
                undoing
                    .answers
                    .extend(offers(tracked, situation).into_iter().filter(|it| it.answer == Verb::Adopt));
            }
            self.blocking.push(undoing);
        }
    }
}
