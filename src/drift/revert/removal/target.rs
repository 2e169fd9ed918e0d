//! A removal as a fresh look found it: still there, just as it was shown, and added rather than edited.

use serde_json::Value;

use super::{Removal, as_added};
use crate::drift::compare::{Comparer, Delta};
use crate::drift::estate::cloud::Location;
use crate::drift::model::addition::{Child, Children, fingerprint};
use crate::drift::model::evidence::{Added, TrackedFinding};
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{KeyPaths, document, leaves};
use crate::drift::revert::approval::Objection;
use crate::drift::rules::RemovalRule;
use crate::drift::secrets::Unsealer;
use crate::drift::view::Knowledge;
use crate::graph::address::Address;

/// What a fresh look saw of the object that something was added to.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    pub stored: &'a Value,
    pub real: &'a Value,
    pub children: &'a [Children],
    pub location: Option<&'a Location>,
    /// The stack's open findings that are not being answered with it.
    pub unanswered: &'a [&'a TrackedFinding],
}

/// It holds secrets in the clear.
#[derive(Clone)]
pub struct Target<'r> {
    pub removal: Removal<'r>,
    /// The ID of its finding.
    pub finding: String,
    /// The address of its finding.
    pub resource: Address,
    /// Its address in the scratch state.
    pub address: Address,
    pub import_id: String,
    /// In the stack's state.
    pub parent_address: Address,
    pub parent: Value,
    /// Its own children, which would go with it. They are listed once it is imported.
    pub dependants: Vec<Children>,
    pub(super) location: Option<Location>,
    pub(super) rule: &'r RemovalRule,
    pub(super) attribute: String,
    pub(super) subject: Subject,
}

#[derive(Clone)]
pub(super) enum Subject {
    Child(Child),
    Element(Value),
    /// All of the attribute.
    Whole,
}

impl<'r> Target<'r> {
    /// `number` tells it from the others of its plan. The error says why it must not be deleted.
    pub fn find(
        goal: &TrackedFinding,
        removal: Removal<'r>,
        number: usize,
        sight: Sight<'_>,
        knowledge: &Knowledge<'_>,
    ) -> Result<Target<'r>, String> {
        let (address, name) = (&goal.finding.address, &removal.name);
        let evidence =
            Vec::from_iter(removal.evidence.iter().filter_map(|at| goal.grounds.evidence.get(*at)));
        let (Some(rule), Some(import), Some(first)) = (removal.rule, &removal.import, evidence.first())
        else {
            return Err(format!("driftd cannot delete {name}. {}", removal.way_by_hand()));
        };
        let is_its_former_self = |open: &&&TrackedFinding| {
            open.finding.address.resource_type == import.resource_type
                && open.grounds.deleted_object.as_ref().is_some_and(|gone| names(gone, sight.real))
        };
        if let Some(TrackedFinding { finding: gone, .. }) = sight.unanswered.iter().find(is_its_former_self) {
            return Err(format!(
                "{name} may be {}, which reads as deleted, after an edit; to put that back too, run `driftd revert \
                 {} {} --remove --recreate`",
                gone.address, goal.finding.id, gone.id
            ));
        }
        let listed = sight.children.iter().flat_map(|children| &children.found).map(|child| &child.values);
        let view = knowledge.view(address, &KeyPaths::default(), &[sight.stored, sight.real]);
        let unsealer = Unsealer::new(view.key, listed.chain([sight.real]));
        let deltas: Vec<Delta> = evidence.iter().map(|own| own.opened(&unsealer).delta).collect();
        let attribute = first.delta.path.attribute();
        let moved =
            || format!("{name} is no longer as it was last scanned; scan {address} and look at it again");

        let subject = match &first.added {
            Some(added) => match child_of(added, attribute, sight)? {
                Some(child) if child.values == deltas[0].after && child.addition == *import => {
                    Subject::Child(child.clone())
                }
                _ => return Err(moved()),
            },
            None if !deltas.iter().all(|delta| Comparer::new(&view).shows(sight.real, delta)) => {
                return Err(moved());
            }
            None if rule.whole && !is_all_there_is(&deltas, rule, sight.real) => {
                return Err(format!(
                    "{name} holds more than was added, and all of it would go; take out by hand what was added"
                ));
            }
            None if removal.may_be_an_edit => return Err(removal.why_no_addition()),
            None if rule.whole => Subject::Whole,
            None => Subject::Element(deltas[0].after.clone()),
        };
        Ok(Target {
            finding: goal.finding.id.clone(),
            resource: address.clone(),
            dependants: Vec::new(),
            address: Address {
                resource_type: import.resource_type.clone(),
                name: format!("added_{number}"),
                ..Address::of_no_type()
            },
            import_id: import.import_id.clone(),
            parent_address: goal.grounds.state_address.clone(),
            parent: sight.real.clone(),
            location: sight.location.cloned(),
            rule,
            attribute: attribute.to_owned(),
            subject,
            removal,
        })
    }

    /// Since version 6 of the AWS provider, an object can have a region that is not its provider's.
    /// A child's import ID says so already.
    pub fn reach_from(&mut self, providers_region: Option<&str>) {
        let own = self.parent["region"].as_str().filter(|own| !own.is_empty());
        if let Some((own, usual)) = own.zip(providers_region)
            && own != usual
            && !matches!(self.subject, Subject::Child(_))
        {
            self.import_id = format!("{}@{own}", self.import_id);
        }
    }

    /// Ends with the way to delete it all the same.
    pub fn obstacle(&self, why: &str) -> Objection {
        self.objection(format!("{}. {}", why.trim_end_matches('.'), self.removal.way_by_hand()))
    }

    pub fn objection(&self, reason: String) -> Objection {
        Objection { resource: Some(self.resource.clone()), reason }
    }

    /// What the rule's templates read.
    pub(super) fn added(&self) -> Value {
        match &self.subject {
            Subject::Child(child) => as_added(&self.attribute, &child.values),
            Subject::Element(element) => as_added(&self.attribute, element),
            Subject::Whole => as_added(&self.attribute, &self.parent[&self.attribute]),
        }
    }
}

/// Whether an argument of `sibling` is the ID or the ARN of `parent`.
fn names(sibling: &Value, parent: &Value) -> bool {
    let mut arguments = sibling.as_object().into_iter().flatten().map(|(_, value)| value);
    arguments.any(|value| value.is_string() && (*value == parent["id"] || *value == parent["arn"]))
}

/// Without a whole list, no look could show afterwards that it is gone.
fn child_of<'a>(added: &Added, kind: &str, sight: Sight<'a>) -> Result<Option<&'a Child>, String> {
    match sight.children.iter().find(|children| children.kind == kind) {
        Some(Children { found, unchecked: None, .. }) => {
            Ok(found.iter().find(|child| fingerprint(&child.key) == added.key && child.made_by.is_none()))
        }
        Some(Children { unchecked: Some(why), .. }) => Err(format!("the {kind} cannot be listed: {why}")),
        None => Err(format!("the {kind} are not listed; see `[additions] enabled`")),
    }
}

/// Whether the attributes hold nothing but what came. Each delta is known to show in them.
fn is_all_there_is(deltas: &[Delta], rule: &RemovalRule, real: &Value) -> bool {
    let size = |value: &Value| {
        let inner = document(value).unwrap_or_else(|| value.clone());
        // A policy that appears is told by its statements alone.
        leaves(&AttributePath::default(), inner.get("Statement").unwrap_or(&inner)).len()
    };
    let came: usize = deltas.iter().map(|delta| size(&delta.after)).sum();
    came == rule.attribute.iter().map(|attribute| size(&real[attribute])).sum::<usize>()
}
