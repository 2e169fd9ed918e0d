//! Values that move with an object's content and that no code can put back, such as a version.
//!
//! Alone, one is drift: it may be all that shows of an overwritten secret. Beside the change that
//! caused it, it shares that change's fate.

use super::case::Case;
use super::real::{ResourceVerdicts, Verdict};
use crate::drift::compare::Delta;
use crate::drift::model::absorption::{Event, StateHolds, is_open, transition};
use crate::drift::model::evidence::Evidence;
use crate::drift::model::finding::{Kind, Severity};

impl Case<'_> {
    /// A version that moved along with an ignored value is part of that change, not one of its own.
    pub fn attach_companions(&self, verdicts: &mut ResourceVerdicts) {
        let is_cause = |(kind, evidence): &&Verdict| {
            matches!(kind, Kind::Ignored | Kind::StateStale) && self.view.is_content(&evidence.delta.path)
        };
        let Some(cause) = verdicts.evidence.iter().find(is_cause).map(|(kind, _)| *kind) else { return };
        let drift = || verdicts.evidence.iter().filter(|(kind, _)| kind.is_drift());
        if drift().all(|(_, evidence)| self.is_companion(&evidence.delta.path)) {
            for (kind, evidence) in &mut verdicts.evidence {
                (*kind, evidence.state) = transition(*kind, evidence.state, Event::Accompanies(cause));
            }
        }
    }

    /// Lets go of the companions of content that has been put back, or that a deploy has written anew.
    pub fn release_companions(&self, verdicts: &mut ResourceVerdicts) {
        let is_cause = |(kind, evidence): &Verdict| {
            is_open(*kind, evidence.state) && self.view.is_content(&evidence.delta.path)
        };
        let cause_ended = self.remembered.iter().any(is_cause) && !verdicts.evidence.iter().any(is_cause);
        verdicts.evidence.retain_mut(|(kind, evidence)| {
            if !is_open(*kind, evidence.state) {
                return true;
            }
            let is_stored = evidence.state == StateHolds::Real;
            if cause_ended && self.is_companion(&evidence.delta.path) {
                (*kind, evidence.state) = transition(*kind, evidence.state, Event::CauseEnded);
                return !is_stored;
            }
            let has_moved_on = || {
                self.remembered.ending_like(&self.comparer, &evidence.delta).next().is_none()
                    && (cause_ended || !self.rewritten().is_empty())
            };
            !(is_stored && self.is_derived(evidence) && (self.is_new_object || has_moved_on()))
        });
    }

    /// The content that the code sets and that the state has changed since it was last judged, to what
    /// the code says: a deploy's work.
    pub fn rewritten(&self) -> &[Delta] {
        let is_rewritten = |delta: &Delta| {
            let was_drift =
                self.remembered.ending_like(&self.comparer, delta).any(|(kind, _)| !kind.is_undeployed());
            self.mentions(delta.path.attribute())
                && self.view.is_content(&delta.path)
                && !was_drift
                && !self.deploy.as_ref().is_some_and(|plan| plan.touches(delta))
        };
        self.shared
            .rewritten
            .get_or_init(|| self.since_baseline(&self.state).into_iter().filter(is_rewritten).collect())
    }

    /// The provider works it out. What a person can set is taken for that only where little is at stake.
    fn is_derived(&self, evidence: &Evidence) -> bool {
        let path = &evidence.delta.path;
        let is_left_to_provider = || {
            self.view.schema.is_computed(path)
                && !self.mentions(path.attribute())
                && self.view.rules.rate(path).is_none_or(|rating| rating.severity < Some(Severity::High))
        };
        !evidence.delta.element && (self.is_read_only(&evidence.delta) || is_left_to_provider())
    }
}
