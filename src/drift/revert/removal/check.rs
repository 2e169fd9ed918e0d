//! The check on a plan of the scratch state. An [`ApprovedRemoval`] can come only from here.

use std::collections::BTreeSet;

use serde_json::Value;

use super::managers::{Watched, why_kept};
use super::target::{Subject, Target};
use crate::drift::model::addition::Children;
use crate::drift::model::values::{document, is_empty};
use crate::drift::plan::{Plan, PlannedAction};
use crate::drift::revert::approval::Objection;
use crate::drift::rules::child::{Scope, Template};
use crate::drift::rules::{Rules, Siblings};
use crate::graph::address::Address;
use crate::text::listed;

/// A saved plan that deletes its targets, and does nothing else.
pub struct ApprovedRemoval<P>(P);

impl<P> ApprovedRemoval<P> {
    pub fn plan(&self) -> &P {
        &self.0
    }
}

/// `watched` is all that the watched stacks manage, or will once their code is deployed. `shown` is the plan that a person
/// agreed to, if this one is made anew just before the apply.
pub fn approve_removal<P: AsRef<Plan>>(
    saved: P,
    targets: &[Target<'_>],
    watched: &[Watched],
    shown: Option<&Plan>,
    rules: &Rules,
) -> Result<ApprovedRemoval<P>, Vec<Objection>> {
    let plan = saved.as_ref();
    let is_target = |address: &Address| targets.iter().any(|target| target.address == *address);
    let others = plan.changes.keys().filter(|address| !is_target(address)).chain(&plan.deposed);
    let whole_plan = (plan.errored.then(|| "the engine could not finish the plan".to_owned()).into_iter())
        .chain(plan.unrecognised.iter().map(|part| format!("the plan has a part that may act: {part}")))
        .chain(others.map(|address| format!("the plan would also act on {address}")))
        .chain(plan.outputs.keys().map(|name| format!("the plan would also change the output {name}")));
    let mut objections = Vec::from_iter(whole_plan.map(|reason| Objection { resource: None, reason }));
    for target in targets {
        let name = &target.removal.name;
        objections.extend(match deleted(plan, target) {
            None => {
                Some(target.objection(format!("the plan would not delete {name}; it may be gone already")))
            }
            Some(object) if shown.is_some_and(|shown| deleted(shown, target) != Some(object)) => Some(
                target.objection(format!("the plan went stale: {name} changed after it was made; try again")),
            ),
            Some(object) => match why_kept(object, target, watched, rules) {
                Some(reason) => Some(target.objection(reason)),
                None => why_wider(object, target, rules).map(|why| target.obstacle(&why)),
            },
        });
    }
    if objections.is_empty() { Ok(ApprovedRemoval(saved)) } else { Err(objections) }
}

/// Why deleting `object` may take more than what was added.
fn why_wider(object: &Value, target: &Target<'_>, rules: &Rules) -> Option<String> {
    let name = &target.removal.name;
    if !is_what_was_added(object, target, rules) {
        return Some(format!("{name}, as its provider imports it, is not exactly what was added"));
    }
    rules.children(&target.address.resource_type).into_iter().find_map(|rule| {
        let kind = &rule.kind;
        match target.dependants.iter().find(|children| children.kind == *kind) {
            Some(Children { found, .. }) if !found.is_empty() => {
                let ids = listed(found.iter().map(|child| child.addition.import_id.escape_debug()));
                Some(format!("deleting {name} would also delete its {kind}: {ids}"))
            }
            Some(Children { unchecked: None, .. }) => None,
            Some(Children { unchecked: Some(why), .. }) => {
                Some(format!("the {kind} of {name} would go with it, and cannot be listed: {why}"))
            }
            None => Some(format!("the {kind} of {name} would go with it, and were not listed")),
        }
    })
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
