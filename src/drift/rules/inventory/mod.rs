//! What the rules say of the objects that a cloud lists: how to list them, whose they are, and how much they matter.

mod creator;
mod object;
mod policy;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::creator::{Creation, CreatorRule};
pub use self::object::{Conditions, Globs, Object, is_like};
pub use self::policy::Grant;
use super::child::{Call, Template};
use super::format::{Level, List, Rule};
use super::listing::Entry;
use super::scope::{Layer, Origin, Scoped};
use super::tables::Tables;
use super::{AttributePattern, Movement, Rules};
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::leaves;

/// Hides or rates the listed objects that pass all of its tests.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InventoryRule {
    /// Resource types, with `*` and `?` as wildcards. Without any, every type.
    #[serde(rename = "type")]
    pub types: Option<List<String>>,
    /// The object's name, its ID or its `Name` tag, with wildcards.
    pub name: Option<Globs>,
    /// Tags or labels that it has, with wildcards in keys and values.
    #[serde(default)]
    pub tags: BTreeMap<String, Globs>,
    /// Each of these paths has one of its values.
    #[serde(default)]
    pub when: Conditions,
    /// A top-level list, of which one element must meet `when` by itself.
    pub each: Option<String>,
    /// None of these paths has one of its values.
    #[serde(default)]
    pub unless: Conditions,
    /// For each top-level attribute that holds a policy, what it must grant. One is enough.
    #[serde(default)]
    pub grants: BTreeMap<String, List<Grant>>,
    /// Names of `[[rule]]`s, of which one would call a value of the object exposing if it had just been set.
    pub like: Option<List<String>>,
    /// Paths that `like` passes over.
    pub except: Option<List<AttributePattern>>,
    /// Another object that must be there.
    pub beside: Option<Beside>,
    /// The resource that it is `beside` manages it.
    #[serde(default)]
    pub managed: bool,
    /// `ignore` hides it.
    pub severity: Option<Level>,
    /// It is open to the world, or grants wide access.
    #[serde(default)]
    pub exposes: bool,
    /// With `ignore`: an object that exposes is shown all the same.
    #[serde(default)]
    pub unless_exposed: bool,
    /// It is shown even if a built-in rule hides it.
    #[serde(default)]
    pub unhide: bool,
    pub reason: Option<String>,
}

/// A resource in a watched state, or an object that was listed before, in the same account and region.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Beside {
    /// Its types, with wildcards.
    #[serde(rename = "type")]
    pub types: List<String>,
    /// For paths of the listed object, templates over the other's attributes. Letter case does not count.
    #[serde(rename = "match")]
    pub matching: Pairs,
    /// The same, for paths at which the listed object may have no value.
    #[serde(default)]
    pub match_if_set: Pairs,
    /// A top-level list of the other, of which one element must match by itself.
    pub each: Option<String>,
    /// Each of these paths of the other has one of its values.
    #[serde(default)]
    pub when: Conditions,
    /// Only a resource in a state counts.
    #[serde(default)]
    pub in_state: bool,
    /// Only a listed object that exposes counts.
    #[serde(default)]
    pub exposed: bool,
    /// It may be in another region.
    #[serde(default)]
    pub any_region: bool,
}

/// Paths of one object, each with what another object has for it.
pub type Pairs = object::ByPath<List<Template>>;

/// How the objects of some types are listed and told apart. Later entries add to earlier ones.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListingRule {
    #[serde(rename = "type")]
    pub types: List<String>,
    /// Why they are not listed at all.
    pub skip: Option<String>,
    /// The arguments of the provider's list.
    #[serde(default)]
    pub input: Map<String, Value>,
    /// To give an object whole, the provider would read a secret.
    #[serde(default)]
    pub holds_secrets: bool,
    /// The rules can judge them by their identities, should the provider fail to give them whole.
    #[serde(default)]
    pub objects_optional: bool,
    /// What lists them in place of the provider.
    pub call: Option<Call>,
    /// With `call`: each part of an identity, as a template over an item.
    #[serde(default)]
    pub identity: BTreeMap<String, Template>,
    /// Names and IDs are the same in any letter case.
    #[serde(default)]
    pub caseless: bool,
    /// The parts of an identity that only repeat the account and the region.
    #[serde(default)]
    pub place: Vec<String>,
    /// Attributes that the identity lacks, and without which two objects could share it.
    #[serde(default)]
    pub within: Vec<String>,
    /// Attributes of which each tells an object from all others of its type.
    #[serde(default)]
    pub unique: Vec<String>,
    /// Its `id` in an `import` block. The first that has all its values is taken.
    pub import: Option<List<Template>>,
    /// By type, what the services that make such objects call the type.
    #[serde(default)]
    pub known_as: BTreeMap<String, List<String>>,
    /// Attributes by which those services name an object, besides its identity, ID and ARN.
    #[serde(default)]
    pub known_by: Vec<String>,
}

/// An `[[inventory]]` entry, with where it came from.
#[derive(Debug, Clone, Copy)]
pub struct PlacedRule<'a> {
    pub rule: &'a InventoryRule,
    origin: &'a Origin,
    position: usize,
}

impl Rules {
    /// The entries about a type, built-in ones first.
    pub fn inventory(&self, resource_type: &str) -> Vec<PlacedRule<'_>> {
        let all = self.layers(resource_type).flat_map(Tables::placed_rules);
        all.filter(|placed| placed.is_about(resource_type)).collect()
    }

    /// The entries that look for an object of this type beside another. Any pack may, as Kubernetes does for Helm's.
    pub fn inventory_beside(&self, resource_type: &str) -> Vec<(PlacedRule<'_>, &Beside)> {
        let all = self.layers_where(|file| file.has_inventory).flat_map(Tables::placed_rules);
        let linked = all.filter_map(|placed| Some((placed, placed.rule.beside.as_ref()?)));
        linked.filter(|(_, beside)| has_type(&beside.types, resource_type)).collect()
    }

    pub fn listings(&self, resource_type: &str) -> Vec<&ListingRule> {
        let all = self.layers(resource_type).flat_map(|tables| &tables.listings).map(|scoped| &scoped.entry);
        all.filter(|listing| has_type(&listing.types, resource_type)).collect()
    }
}

impl PlacedRule<'_> {
    pub fn is_about(&self, resource_type: &str) -> bool {
        self.rule.types.as_ref().is_none_or(|types| has_type(types, resource_type))
    }

    pub fn is_users(&self) -> bool {
        self.origin.layer == Layer::User
    }

    pub fn reason(&self) -> Option<String> {
        let cited = || self.is_users().then(|| format!("by a rule in {}", self.origin.source));
        self.rule.reason.clone().or_else(cited)
    }

    /// Tells it from every other entry.
    pub fn id(&self) -> (&str, usize) {
        (&self.origin.source, self.position)
    }
}

impl InventoryRule {
    /// Whether the object passes the tests that need nothing but itself.
    pub fn describes(&self, object: &Object<'_>) -> bool {
        let grants = |(attribute, wanted): (&String, &List<Grant>)| {
            wanted.iter().any(|grant| grant.is_in(&object.attributes[attribute], object.account))
        };
        let meets = |attributes: &Value| Object { attributes, ..*object }.has_all(&self.when);
        let one_meets = |list: &String| object.split_at(list).any(|alone| meets(&alone));
        self.each.as_ref().map_or_else(|| meets(object.attributes), one_meets)
            && !object.has_any(&self.unless)
            && self.name.as_ref().is_none_or(|names| object.is_called(names))
            && self.tags.iter().all(|(key, values)| object.has_tag(key, values))
            && (self.grants.is_empty() || self.grants.iter().any(grants))
    }

    /// What the first of the rules that it is `like` says of the object, and where.
    pub fn likeness(&self, attributes: &Value, rules: &super::ResourceRules<'_>) -> Option<String> {
        let names = self.like.as_deref()?;
        // The others are about a change, and an object that is new has changed in everything.
        let tests_a_value = |rule: &Rule| rule.has_tests() && rule.from.is_none() && rule.moves.is_none();
        let named: Vec<(&Rule, &String)> = (rules.rules.iter().map(|applied| applied.entry))
            .filter(|rule| rule.exposes == Some(true) && tests_a_value(rule))
            .filter_map(|rule| Some((rule, rule.name.as_ref().filter(|name| names.contains(name))?)))
            .collect();
        for (path, value) in leaves(&AttributePath::default(), attributes) {
            let covers = |patterns: &List<AttributePattern>| patterns.iter().any(|one| one.covers(&path));
            for (rule, name) in &named {
                if rule.passes(Movement::new(&Value::Null, value))
                    && rule.attribute.as_ref().is_none_or(covers)
                    && !rule.except.iter().chain(&self.except).any(covers)
                {
                    return Some(format!("{name}, by {}", path.attribute()));
                }
            }
        }
        None
    }

    pub(super) fn problem(&self) -> Option<&'static str> {
        let hides = self.severity == Some(Level::Ignore);
        if self.managed == self.severity.is_some() {
            Some("needs either a `severity` or `managed = true`")
        } else if self.managed && self.beside.is_none() {
            Some("has `managed` without `beside`; name the resource that manages the object")
        } else if self.beside.as_ref().is_some_and(|beside| beside.matching.is_empty()) {
            Some("has an empty `match`; write it like match = { vpc_id = \"{id}\" }")
        } else if hides && (self.exposes || self.unhide) {
            Some("has `exposes` or `unhide`, which do not go with the severity `ignore`")
        } else if self.unless_exposed && !hides {
            Some("has `unless_exposed`, which goes only with the severity `ignore`")
        } else if self.types.iter().flat_map(|types| types.iter()).any(|name| name.contains('.')) {
            Some("needs resource types such as aws_s3_bucket as `type`, not addresses")
        } else {
            None
        }
    }
}

impl ListingRule {
    pub(super) fn problem(&self) -> Option<&'static str> {
        if self.call.is_some() == self.identity.is_empty() {
            return Some("needs `call` and `identity` together");
        }
        self.call.as_ref().and_then(Call::problem)
    }
}

impl Tables {
    fn placed_rules(&self) -> impl Iterator<Item = PlacedRule<'_>> {
        (self.inventory.iter().enumerate()).map(|(position, scoped)| PlacedRule {
            rule: &scoped.entry,
            origin: &scoped.origin,
            position,
        })
    }

    pub(super) fn entries_on_inventory(&self) -> impl Iterator<Item = Entry> {
        let entry = |table, origin: &Origin, types: Option<&List<String>>, effect: &str, reason| Entry {
            table,
            source: origin.source.to_string(),
            name: None,
            resource: types.map_or_else(|| vec!["*".to_owned()], |types| types.to_vec()),
            attribute: Vec::new(),
            effect: effect.to_owned(),
            reason,
        };
        let rules = self.inventory.iter().map(move |Scoped { origin, entry: rule, .. }| {
            let effect = match rule.severity {
                None => "may be managed under another type".to_owned(),
                Some(Level::Ignore) => "may be hidden if unmanaged".to_owned(),
                Some(level) => format!("may be {} if unmanaged", level.word()),
            };
            entry("inventory", origin, rule.types.as_ref(), &effect, rule.reason.clone())
        });
        let listings = self.listings.iter().map(move |Scoped { origin, entry: rule, .. }| {
            entry("listing", origin, Some(&rule.types), "tells how it is listed", rule.skip.clone())
        });
        let creators = self.creators.iter().map(move |Scoped { origin, entry: rule, .. }| {
            entry(
                "creator",
                origin,
                Some(&rule.types),
                &format!("may be made by {}", rule.call.service),
                None,
            )
        });
        rules.chain(listings).chain(creators)
    }
}

fn has_type(globs: &[String], resource_type: &str) -> bool {
    globs.iter().any(|glob| is_like(glob, resource_type))
}
