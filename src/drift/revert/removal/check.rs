//! The check on a plan of the scratch state. An [`ApprovedRemoval`] can come only from here.

use std::collections::BTreeSet;

use serde_json::Value;

use super::managers::{Watched, why_kept};
use super::target::{Subject, Target};
use crate::drift::model::values::{document, is_empty};
use crate::drift::plan::{Plan, PlannedAction};
use crate::drift::rules::child::{Scope, Template};
use crate::drift::rules::{Rules, Siblings};
use crate::graph::address::Address;

/// A saved plan that deletes its targets, and does nothing else.
pub struct ApprovedRemoval<P>(P);

impl<P> ApprovedRemoval<P> {
    pub fn plan(&self) -> &P {
        &self.0
    }
}

/// `watched` is all that the watched stacks manage or are about to import. `shown` is the plan that a person
/// agreed to, if this one is made anew just before the apply.
pub fn approve_removal<P: AsRef<Plan>>(
    saved: P,
    targets: &[Target<'_>],
    watched: &[Watched],
    shown: Option<&Plan>,
    rules: &Rules,
) -> Result<ApprovedRemoval<P>, Vec<String>> {
    let plan = saved.as_ref();
    let mut objections =
        Vec::from_iter(plan.errored.then(|| "the engine could not finish the plan".to_owned()));
    objections
        .extend(plan.unrecognised.iter().map(|part| format!("the plan has a part that may act: {part}")));
    let is_target = |address: &Address| targets.iter().any(|target| target.address == *address);
    let others = plan.changes.keys().filter(|address| !is_target(address)).chain(&plan.deposed);
    objections.extend(others.map(|address| format!("the plan would also act on {address}")));
    objections
        .extend(plan.outputs.keys().map(|name| format!("the plan would also change the output {name}")));
    for target in targets {
        let name = &target.removal.name;
        let objection = match deleted(plan, target) {
            None => Some(format!("the plan would not delete {name}; it may be gone already")),
            Some(object) if !is_what_was_added(object, target, rules) => {
                Some(format!("{name}, as its provider imports it, is not exactly what was added"))
            }
            Some(object) if shown.is_some_and(|shown| deleted(shown, target) != Some(object)) => {
                Some(format!("the plan went stale: {name} changed after it was made; try again"))
            }
            Some(object) => why_kept(object, target, watched, rules),
        };
        objections.extend(objection);
    }
    if objections.is_empty() { Ok(ApprovedRemoval(saved)) } else { Err(objections) }
}

/// The object, if all that the plan does with it is to delete it.
fn deleted<'p>(plan: &'p Plan, target: &Target<'_>) -> Option<&'p Value> {
    let change = plan.changes.get(&target.address)?;
    let is_plain = !change.importing && change.previous_address.is_none();
    (is_plain && change.movement.action == PlannedAction::Delete).then_some(&change.movement.before)
}

fn is_what_was_added(object: &Value, target: &Target<'_>, rules: &Rules) -> bool {
    let (added, parent) = (target.added(), &target.parent);
    let agrees = |(own, wanted): (&Template, &Template)| {
        values_of(own, Scope { own: object, parent }) == values_of(wanted, Scope { own: &added, parent })
    };
    let (region, home) = (&object["region"], &parent["region"]);
    let itself = || Siblings::new(rules, [(target.address.resource_type.as_str(), object)]);
    target.rule.same.iter().all(agrees)
        && (is_empty(region) || is_empty(home) || region == home)
        && (matches!(target.subject, Subject::Child(_)) || target.is_echo_of(&itself(), rules, |_| true))
}

/// Apart from a document's spelling, and from the many ways to say that there is no value.
pub(super) fn values_of(template: &Template, scope: Scope<'_>) -> BTreeSet<String> {
    let respelled = |text: String| match document(&text.as_str().into()) {
        Some(mut inner) => {
            inner.sort_all_objects();
            inner.to_string()
        }
        None => text,
    };
    let texts = template.texts(scope).into_iter();
    texts.filter(|text| !["", "false", "0"].contains(&text.as_str())).map(respelled).collect()
}
