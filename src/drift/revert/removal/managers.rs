//! Whether anything that is watched manages a target, or would lose something with it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;

use super::check::values_of;
use super::target::{Subject, Target};
use crate::drift::additions::{Claims, claiming_types, is_claimed_by_name};
use crate::drift::estate::cloud::Location;
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{is_empty, leaves};
use crate::drift::rules::child::{Claim, Scope};
use crate::drift::rules::{Rules, Siblings};
use crate::graph::address::Address;

/// An object that a watched stack manages. It holds secrets in the clear.
#[derive(Clone)]
pub struct Watched {
    /// None for the stack of the finding.
    pub stack: Option<String>,
    pub address: Address,
    pub values: Value,
    pub location: Option<Location>,
    /// Only undeployed code has it so far.
    pub is_pending: bool,
}

/// Why `object`, which the target imported as, must stay.
pub(super) fn why_kept(
    object: &Value,
    target: &Target<'_>,
    watched: &[Watched],
    rules: &Rules,
) -> Option<String> {
    let types = target.managing_types(rules);
    watched.iter().find_map(|other| {
        let may_manage = types.contains(other.address.resource_type.as_str());
        let other = &as_it_may_come_out(other, object);
        let is_claimed = may_manage && is_claimed(other, object, target, rules);
        let verb = match may_manage && manages(other, object, target, rules) {
            is_managed if other.is_pending && (is_managed || is_claimed) => "has undeployed code for",
            true => "manages",
            false if is_claimed || refers(&other.values, object, target) => "depends on",
            false => return None,
        };
        let (who, name) = (other.address.in_stack(other.stack.as_deref()), &target.removal.name);
        Some(format!("{who} {verb} {name}, so driftd does not delete it"))
    })
}

/// An argument that only an apply would tell may be the object's, if another argument is known to be.
fn as_it_may_come_out<'w>(other: &'w Watched, object: &Value) -> Cow<'w, Watched> {
    let arguments = || other.values.as_object().into_iter().flatten();
    let agrees = |(name, value): (&String, &Value)| {
        name != "region" && value.is_string() && !is_empty(value) && *value == object[name]
    };
    if !(other.is_pending && arguments().any(agrees)) {
        return Cow::Borrowed(other);
    }
    let filled = arguments()
        .map(|(name, value)| (name.clone(), if *value == UNKNOWN { &object[name] } else { value }.clone()));
    Cow::Owned(Watched { values: filled.collect(), ..other.clone() })
}

impl<'r> Target<'r> {
    /// Every type of resource that can manage it, or a part of it.
    pub fn managing_types(&self, rules: &'r Rules) -> BTreeSet<&'r str> {
        let parent_type = &self.parent_address.resource_type;
        let claiming = self.rule.claim.iter().flat_map(|claim| claim.resource_types.iter());
        let own = claiming.chain(&self.rule.resource_type).map(String::as_str);
        own.chain(rules.sibling_types(parent_type)).chain(claiming_types(parent_type, rules)).collect()
    }

    /// Whether the check could find anything against deleting `object` in a resource of this type with these values.
    pub fn may_concern<'t>(
        &'t self,
        object: &'t Value,
        rules: &'r Rules,
    ) -> impl Fn(&str, &Value) -> bool + 't {
        let types = self.managing_types(rules);
        move |of_type, values| types.contains(of_type) || refers(values, object, self)
    }

    pub(super) fn is_echo_of(
        &self,
        siblings: &Siblings<'_>,
        rules: &Rules,
        is_beside: impl Fn(usize) -> bool,
    ) -> bool {
        let element = match &self.subject {
            Subject::Element(element) => Some(element),
            _ => None,
        };
        let rules = rules.for_resource(&self.parent_address);
        rules.explains(&self.attribute, &self.parent, element, siblings, is_beside)
    }

    /// A name counts unless it is known to mean another object there.
    fn may_be_beside(&self, other: &Watched) -> bool {
        let places = self.location.as_ref().zip(other.location.as_ref());
        let mut theirs = other.values.as_object().into_iter().flatten();
        places.and_then(|(own, theirs)| own.is_same_place(theirs)) != Some(false)
            || (self.parent["arn"].is_string() && theirs.any(|(_, value)| *value == self.parent["arn"]))
    }

    fn can_be_claimed_by(&self, other: &Watched, rules: &Rules) -> bool {
        !is_claimed_by_name(&self.parent_address.resource_type, &self.attribute, rules)
            || self.may_be_beside(other)
    }
}

fn manages(other: &Watched, object: &Value, target: &Target<'_>, rules: &Rules) -> bool {
    let (of_type, is_beside) = (other.address.resource_type.as_str(), target.may_be_beside(other));
    let is_itself = of_type == target.address.resource_type
        && !is_empty(&object["id"])
        && other.values["id"] == object["id"];
    (is_itself && is_beside)
        || match &target.subject {
            Subject::Child(child) => {
                let claims = Claims::of(rules, [((), of_type, &other.values)].into_iter());
                let parent_type = &target.parent_address.resource_type;
                target.can_be_claimed_by(other, rules)
                    && !claims.on(rules, parent_type, &target.parent, &target.attribute, child).is_empty()
            }
            _ => target.is_echo_of(&Siblings::new(rules, [(of_type, &other.values)]), rules, |_| is_beside),
        }
}

/// By the rule's own claims. Both sides of a pair may be unset, but not those of every pair.
fn is_claimed(other: &Watched, object: &Value, target: &Target<'_>, rules: &Rules) -> bool {
    let [theirs, ours] = [&other.values, object].map(|own| Scope { own, parent: &target.parent });
    let holds = |claim: &Claim| {
        let pairs =
            Vec::from_iter(claim.same.iter().map(|(a, b)| (values_of(a, theirs), values_of(b, ours))));
        claim.resource_types.contains(&other.address.resource_type)
            && claim.when.pass(theirs)
            && claim.only.pass(ours)
            && pairs.iter().all(|(a, b)| !a.is_disjoint(b) || (a.is_empty() && b.is_empty()))
            && pairs.iter().any(|(a, _)| !a.is_empty())
    };
    target.can_be_claimed_by(other, rules) && target.rule.claim.iter().any(holds)
}

/// Whether the values name the object by an ARN of the object's own, as a rule does its listener.
fn refers(values: &Value, object: &Value, target: &Target<'_>) -> bool {
    let is_own = |arn: &&str| !arn.is_empty() && target.parent["arn"] != *arn && !target.rule.foreign_arn;
    let Some(arn) = object["arn"].as_str().filter(is_own) else {
        return false;
    };
    let goes_on = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
    let names_it = |text: &str| text.split(arn).skip(1).any(|rest| !rest.starts_with(goes_on));
    leaves(&AttributePath::default(), values).iter().any(|(_, leaf)| leaf.as_str().is_some_and(names_it))
}
