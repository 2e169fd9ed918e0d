//! Whether an object that a cloud lists is managed, hidden or unmanaged, and how much that matters.
//!
//! Objects are judged one at a time, and none is kept. What one object says about another, as an instance does
//! about its root volume, is remembered in [`Seen`], so types must be listed in the order of [`how_to_list`].

mod index;
mod kind;
pub mod kubernetes;
mod managed;
mod neighbours;
mod sighting;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use self::index::{Key, Label};
use self::kind::Kind;
pub use self::managed::Managed;
use self::neighbours::Neighbours;
pub use self::sighting::Sighting;
use self::verdict::Case;
use super::model::addition::Child;
use super::model::finding::Severity;
use super::model::listed::Listed;
use super::model::unmanaged::Place;
use super::rules::Rules;
use super::rules::inventory::{ListingRule, Object};
use super::view::Knowledge;
use crate::graph::address::Address;

/// Users' rules may go round in a circle.
const DEEPEST_ORDER: u8 = 5;

#[derive(Debug, Clone, PartialEq)]
pub struct HowToList {
    /// The list's arguments, as an object. The region is not among them.
    pub input: Value,
    /// False where the provider would read a secret to give the objects whole.
    pub with_objects: bool,
    /// Should the list fail with objects, it is worth making again without them.
    pub can_do_without_objects: bool,
    /// A call of driftd's own lists it, in place of the provider.
    pub by_call: bool,
    /// The rules know that it is in no region.
    pub is_global: bool,
    /// Within a place, a list must end before one of a higher order begins.
    pub order: u8,
    /// The types whose objects bear on this one's. Each has a lower order.
    pub needs: BTreeSet<String>,
    /// Why it is not to be listed.
    pub not_listed: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Standing {
    Managed,
    /// It may be hidden.
    Unmanaged(Box<Sighting>),
}

/// What the objects listed so far in one run say about those to come.
#[derive(Default)]
pub struct Seen(Neighbours);

pub fn how_to_list(resource_type: &str, rules: &Rules) -> HowToList {
    let Kind { listings, cloud, .. } = Kind::of(resource_type, rules);
    HowToList {
        input: listings.iter().flat_map(|listing| listing.input.clone()).collect::<Map<_, _>>().into(),
        with_objects: !listings.iter().any(|listing| listing.holds_secrets),
        can_do_without_objects: listings.iter().any(|listing| listing.objects_optional),
        by_call: listings.iter().any(|listing| listing.call.is_some()),
        is_global: cloud.is_some_and(|cloud| cloud.is_global(resource_type)),
        order: order(resource_type, rules, DEEPEST_ORDER),
        needs: needs(resource_type, rules),
        not_listed: listings.iter().rev().find_map(|listing| listing.skip.clone()),
    }
}

/// The object that an item of a listing's own call stands for.
pub fn listed_in(item: &Value, resource_type: &str, listing: &ListingRule) -> Option<Listed> {
    let part =
        |(name, template): (&String, _)| Some((name.clone(), Object::of(item).fill(template).pop()?.into()));
    let identity: Map<String, Value> = listing.identity.iter().map(part).collect::<Option<_>>()?;
    let name = Vec::from_iter(identity.values().filter_map(Value::as_str)).join("/");
    Some(Listed { resource_type: resource_type.to_owned(), identity, name, attributes: Value::Null })
}

/// The types whose listed objects this one's are looked for beside.
fn needs(resource_type: &str, rules: &Rules) -> BTreeSet<String> {
    let inventory = rules.inventory(resource_type);
    let linked = inventory.iter().filter(|placed| !placed.rule.managed);
    let besides = linked.filter_map(|placed| placed.rule.beside.as_ref()).filter(|beside| !beside.in_state);
    besides.flat_map(|beside| beside.types.iter()).filter(|other| *other != resource_type).cloned().collect()
}

fn order(resource_type: &str, rules: &Rules, most: u8) -> u8 {
    let earlier = needs(resource_type, rules).into_iter().filter(|_| most > 0);
    earlier.map(|other| order(&other, rules, most - 1) + 1).max().unwrap_or(0)
}

/// The severity and the reason that the users' own entries give to a managed object's child, if any do.
pub fn rated_by_user(
    child: &Child,
    account: &str,
    rules: &Rules,
) -> Option<(Option<Severity>, Option<String>)> {
    let object = Object { name: &child.addition.import_id, account, ..Object::of(&child.values) };
    let placed = rules.inventory(&child.addition.resource_type).into_iter().rfind(|placed| {
        let rule = placed.rule;
        let needs_more = rule.beside.is_some() || rule.like.is_some() || rule.unless_exposed;
        placed.is_users() && !needs_more && rule.describes(&object)
    })?;
    Some((placed.rule.severity?.severity(), placed.reason()))
}

pub fn standing(
    listed: &Listed,
    place: &Place,
    managed: &Managed,
    seen: &mut Seen,
    knowledge: &Knowledge<'_>,
) -> Standing {
    let kind = Kind::of(&listed.resource_type, knowledge.rules);
    let attributes = with_identity(listed);
    let object = Object {
        attributes: &attributes,
        name: &listed.name,
        account: &place.account,
        is_caseless: kind.is_caseless,
    };
    let address = Address { resource_type: listed.resource_type.clone(), ..Address::of_no_type() };
    let rules = knowledge.rules.inventory(&listed.resource_type);
    let mark = format!("{:?}", Key::of(&listed.identity));
    let case = Case {
        address: &address,
        mark: &mark,
        object,
        place,
        rules,
        managed,
        seen,
        all_rules: knowledge.rules,
    };
    let mut linked = knowledge.rules.inventory_beside(&listed.resource_type);
    linked.retain(|(placed, beside)| !placed.rule.managed && !beside.in_state);

    let is_managed = managed.has(&kind, &listed.identity, &attributes, place) || case.is_managed_by_another();
    let is_asked = !is_managed || linked.iter().any(|(_, beside)| beside.exposed);
    let exposure = is_asked.then(|| case.exposure()).flatten();
    let standing = if is_managed {
        Standing::Managed
    } else {
        let verdict =
            case.verdict(managed.owner(&kind, &listed.identity, &attributes, place), exposure.clone());
        Standing::Unmanaged(Box::new(Sighting::new(listed, &case, &kind, verdict, knowledge)))
    };

    for (placed, beside) in linked {
        // Of the revisions of one thing, the first stands for all, however often they are listed.
        let is_among_its_like =
            beside.types.contains(&listed.resource_type) && placed.is_about(&listed.resource_type);
        let note = match &exposure {
            Some(exposure) if beside.exposed => exposure.reason.as_deref().unwrap_or_default(),
            _ if beside.exposed => continue,
            _ if is_among_its_like && seen.0.find(placed, beside, &object, place).is_some() => continue,
            _ if is_among_its_like => &mark,
            _ => "",
        };
        seen.0.add(placed, beside, &object, &Label::at(place, note));
    }
    standing
}

/// A list may give an object's identity and nothing else.
fn with_identity(listed: &Listed) -> Value {
    let mut attributes = listed.attributes.as_object().cloned().unwrap_or_default();
    for (name, value) in &listed.identity {
        if attributes.get(name).is_none_or(super::model::values::is_empty) {
            attributes.insert(name.clone(), value.clone());
        }
    }
    attributes.into()
}
