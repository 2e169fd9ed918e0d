//! Verdicts on what really moved: drift, and all that only looks like it.

use serde_json::Value;

use super::case::{Case, Planned};
use super::shared::Former;
use crate::drift::compare::{Comparer, Delta};
use crate::drift::model::absorption::StateHolds;
use crate::drift::model::evidence::Evidence;
use crate::drift::model::finding::{Kind, Severity, UNKNOWN};
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::is_empty;
use crate::drift::rules::rating::rate;

/// What one difference means, and why.
pub(super) type Verdict = (Kind, Evidence);

/// What one resource's differences come to, before they are gathered into findings.
#[derive(Default)]
pub(super) struct ResourceVerdicts {
    pub evidence: Vec<Verdict>,
    pub noise: Vec<(AttributePath, String)>,
    pub needs_normal_plan: bool,
    pub needs_evaluated_code: bool,
}

impl Case<'_> {
    /// For a resource that is in the state and still exists.
    pub fn judge_real(&self) -> ResourceVerdicts {
        let difference = self.comparer.compare(&self.state, &self.real);
        let mut verdicts = ResourceVerdicts { noise: difference.noise, ..ResourceVerdicts::default() };
        for delta in &difference.deltas {
            match self.noise_reason(delta) {
                Some(reason) => verdicts.noise.push((delta.place(), reason.to_owned())),
                None => verdicts.evidence.push(self.correct_by_memory(self.classify(delta))),
            }
        }
        verdicts.needs_normal_plan =
            self.normal_plan.is_none() && verdicts.evidence.iter().any(|(kind, _)| kind.is_drift());
        self.carry_over(&difference.deltas, &mut verdicts);
        self.release_companions(&mut verdicts);
        self.add_absorbed_echoes(&difference.deltas, &mut verdicts);
        self.add_unrecorded(&mut verdicts);
        self.attach_companions(&mut verdicts);
        verdicts.needs_evaluated_code |= verdicts.evidence.iter().any(|verdict| self.turns_on_code(verdict));
        verdicts
    }

    /// Whether the verdict, or the code's value in it, is known only from the evaluated code.
    fn turns_on_code(&self, (kind, evidence): &Verdict) -> bool {
        let delta = &evidence.delta;
        let may_be_set = !self.is_read_only(delta) && (!delta.element || self.names(delta.path.attribute()));
        let is_planned = |plan: &Planned| plan.touches(delta) || !plan.keeps_object();
        let is_left_alone = match kind {
            Kind::Ignored => true,
            Kind::ProviderChange => false,
            _ if self.deploy.as_ref().is_some_and(is_planned) => false,
            _ if !kind.is_drift() || evidence.state == StateHolds::Real => true,
            _ => self.normal_plan.as_ref().is_some_and(|plan| !is_planned(plan)),
        };
        (may_be_set && is_left_alone) || self.may_be_set_aside(delta)
    }

    /// Why a difference is covered by `ignore_changes` or a rule, or is no person's, if it is.
    pub fn ignored_by(&self, delta: &Delta) -> Option<String> {
        if let Some(path) =
            self.declaration.and_then(|declaration| declaration.ignoring(&delta.path, self.view.schema))
        {
            return Some(if path.is_empty() {
                "ignore_changes = all".into()
            } else {
                format!("ignore_changes covers {path}")
            });
        }
        self.ignoring_rule(delta).or_else(|| self.set_aside(delta))
    }

    pub fn ignoring_rule(&self, delta: &Delta) -> Option<String> {
        if !self.view.rules.may_ignore() {
            return None;
        }
        let rating = self.rate_by_author(Some(delta)).unwrap_or_else(|| rate(self.view, delta));
        rating.severity.is_none().then(|| match rating.reason {
            Some(reason) => format!("{}: {reason}", rating.rule),
            None => rating.rule,
        })
    }

    pub fn noise_reason(&self, delta: &Delta) -> Option<&'static str> {
        let attribute = delta.path.attribute();
        if self.is_anothers_key(delta) {
            return Some("another resource manages this key");
        }
        if self.is_timers_flag(delta) {
            return Some("it tells that a renewal is due");
        }
        if !self.view.rules.is_echo(attribute) {
            let is_first_reading = self.state[attribute].is_null() && self.is_read_only(delta);
            return is_first_reading.then_some("a computed value that the state had not recorded yet");
        }
        self.echo_noise(delta)
    }

    fn classify(&self, delta: &Delta) -> Verdict {
        let mut evidence = Evidence::new(delta.clone(), self.code_value(delta));
        evidence.mentioned = self.names(delta.path.attribute());
        if self.ignored_by(delta).is_some() {
            return (Kind::Ignored, evidence);
        }
        evidence.is_new_element = self.is_new_since(Former::State, delta);
        let deploy = self.deploy.as_ref().filter(|plan| plan.touches(delta));
        let normal_plan = self.normal_plan.as_ref().filter(|plan| plan.keeps_object());
        let is_left_alone = normal_plan.is_some_and(|plan| !plan.touches(delta));
        let Some(plan) = deploy.or(normal_plan.filter(|plan| plan.touches(delta))) else {
            if self.is_being_imported(delta) {
                let other = delta.after.clone();
                return (Kind::StateStale, Evidence { other, code_decides: true, ..evidence });
            }
            // A value that was put back since the probe is left alone too.
            let is_kept =
                is_left_alone && normal_plan.is_some_and(|plan| self.comparer.shows(&plan.after, delta));
            if (is_kept && self.takes_real_for_code(delta))
                || self.fell_back(delta.path.attribute())
                || self.left_with_its_sibling(delta)
            {
                return (Kind::StateStale, evidence);
            }
            let is_provider = is_left_alone && self.reads_differently(delta);
            return (if is_provider { Kind::ProviderChange } else { Kind::OutOfBand }, evidence);
        };
        evidence.other = self.comparer.value_at(&plan.after, delta);
        evidence.code_decides = true;
        let code_moved = deploy.is_some() && evidence.other != UNKNOWN;
        let kind = if code_moved && (is_left_alone || self.comparer.shows(&plan.after, delta)) {
            Kind::StateStale
        } else if code_moved && !self.comparer.shows(&plan.after, &delta.inverse()) {
            Kind::Conflict
        } else {
            Kind::OutOfBand
        };
        (kind, evidence)
    }

    /// After an upgrade, a harmless value that no plan would undo and that no person would have set.
    fn reads_differently(&self, delta: &Delta) -> bool {
        let attribute = delta.path.attribute();
        let is_systematic = || {
            self.stack.has_moved_everywhere(&self.address.resource_type, attribute)
                || (is_empty(&delta.before) && self.is_read_only(delta))
        };
        // New fields tell of an upgrade that came before driftd first saw the state.
        (self.stack.input.versions.is_upgraded(self.provider()) || !self.unrecorded.is_empty())
            && is_systematic()
            && !self.view.rules.is_echo(attribute)
            && rate(self.view, delta).severity < Some(Severity::High)
    }

    pub fn provider(&self) -> &str {
        self.stack.input.state.instances.get(self.stored_at).map_or("", |instance| instance.provider_source())
    }

    fn add_unrecorded(&self, verdicts: &mut ResourceVerdicts) {
        if !self.unrecorded.is_empty() {
            let all = Comparer::new(self.view).compare(&self.state, &self.real).deltas.into_iter();
            let in_new_fields = all.filter(|delta| self.unrecorded.covers(&delta.path));
            verdicts
                .evidence
                .extend(in_new_fields.map(|delta| (Kind::ProviderChange, Evidence::new(delta, Value::Null))));
        }
    }

    pub fn is_read_only(&self, delta: &Delta) -> bool {
        self.view.schema.is_read_only(&delta.path)
    }
}
