//! Verdicts on what a deploy would change although nothing drifted.

use super::case::{Case, Planned};
use super::code_plan::PendingChange;
use super::real::Verdict;
use super::record::FindingDraft;
use crate::drift::compare::{BySubject, Delta};
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::Kind;
use crate::drift::model::places::Places;
use crate::drift::plan::PlannedAction;
use crate::text::listed;

const STATE_MOVED: &str = "the state moved and the code did not: either a deploy from another commit, \
                           or a change by hand that an apply has stored";

/// The changes of a deploy that the verdicts on real tell of.
struct Told {
    /// Where code and real have both moved.
    places: Places,
    /// What would undo absorbed drift.
    undoings: Vec<Delta>,
    by_subject: BySubject,
}

impl Case<'_> {
    /// `judged` is what was found about real, which already tells of some of the plan's changes.
    pub fn judge_undeployed(&self, judged: &[Verdict], earlier: &[&TrackedFinding]) -> Vec<FindingDraft> {
        let mut reasons = Vec::new();
        if self.stack.input.code.deposed.contains(self.address) {
            reasons.push("a deploy would destroy a deposed object".to_owned());
        }
        let mut code = FindingDraft::new(Kind::CodeChange);
        let mut input = FindingDraft::new(Kind::InputChange);
        if let Some((pending, plan)) = self.pending.zip(self.deploy.as_ref()) {
            let (told, driven) = (self.told_by(judged), Places::from_iter(pending.driven.iter().cloned()));
            for delta in plan.deltas.iter().filter(|delta| !self.is_told_already(delta, &told)) {
                let evidence = Evidence::new(delta.clone(), self.comparer.value_at(&self.real, delta));
                if self.is_driven(&driven, delta) {
                    input.evidence.push(evidence);
                } else if !self.is_knock_on(pending, delta) {
                    code.evidence.push(evidence);
                }
            }
            if let Some(from) = &pending.change.previous_address {
                reasons.push(format!("a deploy would move it from {from}"));
            }
            if pending.change.importing {
                reasons.push("a deploy would import it".to_owned());
            }
            let sources: Vec<String> = pending.driven_by.iter().map(ToString::to_string).collect();
            let source = if sources.is_empty() { "a data source".to_owned() } else { sources.join(", ") };
            let is_wholly_driven = pending.driven.iter().any(|path| path.is_empty());
            match whole_object_reason(pending, plan) {
                Some(reason) if is_wholly_driven => {
                    input.reason = Some(format!("{source} moved, so {reason}"))
                }
                reason => reasons.extend(reason),
            }
            if !input.evidence.is_empty() {
                input.reason = Some(format!("{source} moved"));
            }
            let is_pending = !reasons.is_empty() || !code.evidence.is_empty();
            code.state_moved = is_pending && self.state_moved(plan, &code.evidence, earlier);
            if code.state_moved {
                reasons.push(STATE_MOVED.to_owned());
            }
        }
        code.reason = (!reasons.is_empty()).then(|| reasons.join("; "));
        [code, input]
            .into_iter()
            .filter(|draft| draft.reason.is_some() || !draft.evidence.is_empty())
            .collect()
    }

    /// For `next_deploy`: what keeps undeployed code from being deployed. A protected replacement says so itself.
    pub fn stop_note(&self, kind: Kind) -> Option<String> {
        let stops = &self.stack.input.code.stops;
        if stops.is_empty() || !kind.is_undeployed() {
            None
        } else if stops.contains(self.address) {
            let is_deletion = self.deploy.as_ref().is_some_and(|plan| plan.action == PlannedAction::Delete);
            is_deletion.then(|| "is stopped by prevent_destroy".to_owned())
        } else {
            Some(format!("is stopped by prevent_destroy on {}", listed(stops)))
        }
    }

    fn told_by(&self, judged: &[Verdict]) -> Told {
        let (in_code, others): (Vec<_>, Vec<_>) =
            judged.iter().partition(|(kind, _)| matches!(kind, Kind::Conflict | Kind::StateStale));
        let absorbed = others.iter().filter(|(_, evidence)| evidence.state.is_absorbed());
        let undoings = Vec::from_iter(absorbed.map(|(_, evidence)| evidence.delta.inverse()));
        Told {
            places: in_code.iter().map(|(_, evidence)| evidence.delta.place()).collect(),
            by_subject: BySubject::of(&self.comparer, &undoings),
            undoings,
        }
    }

    fn is_told_already(&self, planned: &Delta, told: &Told) -> bool {
        let is_undoing = |position: &usize| self.comparer.same_outcome(&told.undoings[*position], planned);
        let real_agrees =
            self.normal_plan.as_ref().is_some_and(|plan| plan.keeps_object() && !plan.touches(planned));
        // A provider can respell a document that the code does not give.
        let is_respelling = planned.before.is_string()
            && !self.names(planned.path.attribute())
            && self.comparer.shows(&self.state, planned);
        (!self.real.is_null() && self.comparer.shows(&self.real, planned))
            || is_respelling
            || real_agrees
            || (!planned.element && told.places.overlap(&planned.place()))
            || told.by_subject.like(&self.comparer, planned).iter().any(is_undoing)
    }

    fn is_driven(&self, driven: &Places, delta: &Delta) -> bool {
        // Once an apply stores the data source's new value, only memory knows where the change came from.
        driven.overlap(&delta.path) || self.was_planned_as(Kind::InputChange, delta)
    }

    fn was_planned_as(&self, kind: Kind, delta: &Delta) -> bool {
        self.remembered.ending_like(&self.comparer, delta).any(|(earlier, _)| *earlier == kind)
    }

    /// Whether the deploy would take the resource back to how it was when last judged.
    fn state_moved(&self, plan: &Planned, evidence: &[Evidence], earlier: &[&TrackedFinding]) -> bool {
        let baselines = &self.stack.memory.baselines;
        let was_flagged = earlier
            .iter()
            .find(|tracked| tracked.finding.kind == Kind::CodeChange && tracked.grounds.state_moved);
        let goes_back = |evidence: &Evidence| {
            self.baseline.as_ref().is_some_and(|baseline| self.comparer.shows(baseline, &evidence.delta))
                || (was_flagged.is_some() && self.was_planned_as(Kind::CodeChange, &evidence.delta))
        };
        let is_still_whole = was_flagged.is_some_and(|tracked| tracked.grounds.evidence.is_empty());
        match plan.action {
            PlannedAction::Create => is_still_whole || baselines.contains_key(self.stored_at),
            PlannedAction::Delete => {
                is_still_whole
                    || (earlier.is_empty()
                        && !baselines.is_empty()
                        && !baselines.contains_key(self.stored_at))
            }
            _ => evidence.iter().any(goes_back),
        }
    }
}

fn whole_object_reason(pending: &PendingChange, plan: &Planned) -> Option<String> {
    let cause = match (&plan.action, pending.change.reason.as_deref()) {
        (PlannedAction::NoOp | PlannedAction::Update, _) => return None,
        (PlannedAction::Replace { .. }, Some("replace_because_tainted")) => ", because it is tainted",
        (PlannedAction::Replace { .. }, Some("replace_by_triggers")) => ", because of replace_triggered_by",
        // The attributes that force it are findings of one kind or another.
        (PlannedAction::Replace { .. }, _) => return None,
        _ => "",
    };
    Some(format!("a deploy would {} it{cause}", plan.action.verb()))
}
