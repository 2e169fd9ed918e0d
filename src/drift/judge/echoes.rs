//! Verdicts on attributes in which a parent shows what its managed siblings put there.

use std::collections::BTreeSet;

use serde_json::Value;

use super::case::Case;
use super::real::ResourceVerdicts;
use super::shared::Former;
use crate::drift::compare::{BySubject, Delta};
use crate::drift::model::absorption::StateHolds;
use crate::drift::model::evidence::Evidence;
use crate::drift::model::finding::Kind;
use crate::drift::model::values::document;
use crate::drift::revert::removal::EarlierForms;
use crate::drift::rules::Siblings;

impl Case<'_> {
    /// Why a difference on an echo is no finding, if it is none.
    pub fn echo_noise(&self, delta: &Delta) -> Option<&'static str> {
        let attribute = delta.path.attribute();
        if self.is_explained(attribute, added_element(delta)) {
            return Some("a managed sibling put it there");
        }
        let has_left = (delta.element && delta.after.is_null())
            || self.view.rules.is_at_rest(attribute, &self.real[attribute]);
        (has_left && self.leaves_unset(delta))
            .then_some("it left an echo; a missing sibling is reported on the sibling")
    }

    /// Undeployed code imports a sibling that accounts for the element which came, or for all of the attribute.
    pub fn is_being_imported(&self, delta: &Delta) -> bool {
        let added = added_element(delta);
        // The plan of the code is kept, and an echo may go by a name alone. So the import must have read this text.
        let has_read_it = |(_, values): &(&str, &Value)| match added {
            Some(element) => element.as_object().into_iter().flatten().all(|(name, text)| {
                values[name].is_null()
                    || document(text).is_none_or(|own| document(&values[name]) == Some(own))
            }),
            None => self.comparer.shows(*values, delta),
        };
        let current = Vec::from_iter(self.stack.imports.iter().copied().filter(has_read_it));
        !current.is_empty() && {
            let siblings = Siblings::new(self.stack.input.knowledge.rules, current);
            self.view.rules.explains(delta.path.attribute(), &self.real, added, &siblings, |_| true)
        }
    }

    /// A deploy has just removed the sibling, without which the cloud falls back to a value of its own.
    pub fn fell_back(&self, attribute: &str) -> bool {
        self.view.rules.falls_back_without(attribute, &self.real, &self.stack.departed)
    }

    /// An element that came and was stored between two passes is in no plan; only the baseline tells.
    pub fn add_absorbed_echoes(&self, fresh: &[Delta], verdicts: &mut ResourceVerdicts) {
        let mut moved = self.since_baseline(&self.real);
        moved.retain(|delta| self.view.rules.is_echo(delta.path.attribute()));
        if moved.is_empty() {
            return;
        }
        let judged = fresh.iter().chain(verdicts.evidence.iter().map(|(_, evidence)| &evidence.delta));
        let mut judged = BySubject::of(&self.comparer, judged);
        // Undoing an edit brings back an element that the state has had all along.
        let undone = self.remembered.iter().filter(|(kind, _)| kind.is_drift() && self.state_is_unmoved);
        let undone = BTreeSet::from_iter(undone.map(|(_, known)| &known.delta.path));
        for delta in moved {
            let attribute = delta.path.attribute();
            let is_new = !judged.has(&self.comparer, &delta)
                && !undone.contains(&delta.path)
                && !self.remembered.about(&self.comparer, &delta).any(|(kind, _)| kind.is_drift());
            let is_unexplained = is_new
                && !self.follows_a_deploy(&delta)
                && !self.fell_back(attribute)
                && self.echo_noise(&delta).is_none();
            if !is_unexplained {
                continue;
            }
            if self.mentions(attribute) && !self.is_left_to_siblings(attribute) {
                // Unless the block's expression comes out as null, a deploy put it there.
                verdicts.needs_evaluated_code |= !delta.after.is_null();
            } else {
                let kind = if self.ignored_by(&delta).is_some() { Kind::Ignored } else { Kind::OutOfBand };
                let is_new_element = self.is_new_since(Former::Baseline, &delta);
                judged.add(&self.comparer, &delta, 0);
                let evidence = Evidence::new(delta, Value::Null);
                verdicts
                    .evidence
                    .push((kind, Evidence { state: StateHolds::Real, is_new_element, ..evidence }));
            }
        }
    }

    /// Whether it is something that could be removed, and `former` had no earlier form of it.
    pub fn is_new_since(&self, former: Former, delta: &Delta) -> bool {
        let forms = self.shared.earlier_forms.get(&(former, delta.site(), delta.element), || {
            let rules = self.stack.input.knowledge.rules;
            let fitting = rules.removals(&self.address.resource_type, delta.path.attribute());
            let former = if former == Former::State { &self.state } else { self.baseline.as_ref()? };
            (!fitting.is_empty()).then(|| EarlierForms::of(delta, fitting, former, &self.real, self.view))
        });
        Option::as_ref(&forms).is_some_and(|forms| !forms.have_one_of(delta, &self.real))
    }

    /// A block can name an attribute and give it null, which only a plan that leaves it alone reveals.
    fn leaves_unset(&self, delta: &Delta) -> bool {
        let is_left_alone =
            self.normal_plan.as_ref().is_some_and(|plan| plan.keeps_object() && !plan.touches(delta));
        !self.mentions(delta.path.attribute()) || is_left_alone
    }

    /// Code that gave the attribute a value would plan to remove what a sibling put there.
    fn is_left_to_siblings(&self, attribute: &str) -> bool {
        *self.shared.left_to_siblings.get(attribute, || self.shows_a_sibling_unopposed(attribute))
    }

    fn shows_a_sibling_unopposed(&self, attribute: &str) -> bool {
        let mut planned = self.deploy.iter().flat_map(|plan| &plan.deltas);
        let elements = self.state[attribute].as_array().into_iter().flatten();
        let mut atoms = elements.flat_map(|element| self.view.rules.atoms(attribute, element));
        self.code_is_known()
            && planned.all(|delta| delta.path.attribute() != attribute)
            && atoms.any(|atom| self.is_explained(attribute, Some(&atom)))
    }

    fn is_explained(&self, attribute: &str, added: Option<&Value>) -> bool {
        let is_beside = |position| self.is_beside(position) == Some(true);
        self.view.rules.explains(attribute, &self.real, added, &self.stack.siblings, is_beside)
    }

    /// It moved along with something that the code sets, as an address does with the instance's type.
    fn follows_a_deploy(&self, delta: &Delta) -> bool {
        let causes = self
            .shared
            .rewritten_attributes
            .get_or_init(|| self.rewritten().iter().map(|cause| cause.path.attribute().to_owned()).collect());
        causes
            .iter()
            .any(|cause| self.is_read_only(delta) || self.view.rules.follows(delta.path.attribute(), cause))
    }
}

fn added_element(delta: &Delta) -> Option<&Value> {
    let is_own_element = delta.element && delta.inside.is_empty() && delta.path.0.len() == 1;
    (is_own_element && !delta.after.is_null()).then_some(&delta.after)
}
