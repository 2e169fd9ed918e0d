//! The tables that say who, other than a person, moves a value.

use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::format::List;
use super::movement::Values;
use super::pattern::AttributePattern;
use super::scope::{Origin, Scoped, Table};
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::leaves;
use crate::graph::pattern::AddressPattern;

/// Paths that belong to a scaler, a controller or the platform wherever the code leaves them unset.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnerRule {
    pub resource: Option<List<AddressPattern>>,
    pub attribute: List<AttributePattern>,
    /// Paths that `attribute` would catch, and that stay a person's.
    pub except: Option<List<AttributePattern>>,
    /// Completes "it belongs to …".
    pub by: String,
    /// It holds only if a managed resource of such a type refers to this one. These are globs.
    pub sibling: Option<List<String>>,
    /// That resource must also have one of these values, as a manifest has its kind.
    pub sibling_value: Option<Values>,
    /// It holds only for an object that has a value at each of these.
    pub needs: Option<List<AttributePattern>>,
    /// Only these count as a value there.
    pub needs_value: Option<Values>,
    /// The argument from which the provider builds `attribute`'s first step. What it has counts as set.
    pub stated_in: Option<String>,
}

/// Computed paths that follow arguments, as a hash follows a file.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FollowsRule {
    pub resource: Option<List<AddressPattern>>,
    pub attribute: List<AttributePattern>,
    pub arguments: List<AttributePattern>,
}

/// Read-only paths that show content or exposure which no argument shows.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevealingRule {
    pub resource: Option<List<AddressPattern>>,
    pub attribute: List<AttributePattern>,
    /// Paths that this entry's `attribute` would catch, and that reveal nothing.
    pub except: Option<List<AttributePattern>>,
}

/// How an object shows that its rotation or renewal is due.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TimerRule {
    pub resource: Option<List<AddressPattern>>,
    /// The attribute with the time after which the object may read as gone.
    pub at: Option<String>,
    /// The attribute with the seconds to add to `at`. With none there, the timer never runs out.
    pub after: Option<String>,
    /// The attribute that turns true.
    pub flag: Option<String>,
    /// With a value other than 0 at one of these, the object may read as gone at any time.
    pub limit: Option<List<AttributePattern>>,
    /// The attribute with the seconds for which the object lives, from a moment that it does not tell.
    pub lifetime: Option<String>,
    /// The seconds after which the platform may end it, whatever its `lifetime`.
    pub longest: Option<i64>,
}

/// Objects that are files on the machine that deploys.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LocalRule {
    pub resource: List<AddressPattern>,
    /// The attribute that has the file's name.
    pub path: String,
}

#[derive(Debug, Clone, Default)]
pub(super) struct OwnershipTables {
    pub owners: Table<OwnerRule>,
    pub follows: Table<FollowsRule>,
    pub revealing: Table<RevealingRule>,
    pub timers: Table<TimerRule>,
    pub local: Table<LocalRule>,
}

/// The entries that apply to one resource, each kind in the order written.
#[derive(Debug)]
pub struct Ownership<'a> {
    pub owners: Vec<&'a OwnerRule>,
    pub follows: Vec<&'a FollowsRule>,
    pub revealing: Vec<&'a RevealingRule>,
    pub timers: Vec<&'a TimerRule>,
    pub local: Vec<&'a LocalRule>,
}

impl OwnershipTables {
    /// Takes its tables out of the file.
    pub fn add(&mut self, origin: &Origin, file: &mut super::RuleFile) {
        for mut rule in file.owner.drain(..) {
            self.owners.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for mut rule in file.follows.drain(..) {
            self.follows.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for mut rule in file.revealing.drain(..) {
            self.revealing.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for mut rule in file.timer.drain(..) {
            self.timers.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for rule in file.local.drain(..) {
            self.local.push(Scoped::new(origin, Some(rule.resource.clone()), rule));
        }
    }
}

impl Ownership<'_> {
    /// The entries that claim `path` of the object `real`, the last written first.
    pub fn owners_of(&self, path: &AttributePath, real: &Value) -> impl Iterator<Item = &OwnerRule> {
        self.owners.iter().rev().copied().filter(move |owner| {
            any_covers(&owner.attribute, path)
                && !any_covers(owner.except.as_deref().unwrap_or_default(), path)
                && !owner.is_stated(path, real)
                && owner.has_needs_met(real)
        })
    }

    /// The arguments that `path` follows.
    pub fn causes_of(&self, path: &AttributePath) -> impl Iterator<Item = &AttributePattern> {
        let rules = self.follows.iter().filter(|rule| any_covers(&rule.attribute, path));
        rules.flat_map(|rule| rule.arguments.iter())
    }

    pub fn reveals(&self, path: &AttributePath) -> bool {
        self.revealing.iter().any(|rule| {
            any_covers(&rule.attribute, path) && !any_covers(rule.except.as_deref().unwrap_or_default(), path)
        })
    }
}

impl TimerRule {
    /// When this object's time is up, if it ever is.
    pub fn end(&self, object: &Value) -> Option<DateTime<Utc>> {
        let at = DateTime::parse_from_rfc3339(object[self.at.as_ref()?].as_str()?).ok()?.to_utc();
        let Some(after) = &self.after else { return Some(at) };
        let seconds = object[after].as_i64().filter(|seconds| *seconds > 0)?;
        at.checked_add_signed(TimeDelta::try_seconds(seconds)?)
    }

    /// How long this object lives at the least, if it was given a lifetime.
    pub fn lifetime_of(&self, object: &Value) -> Option<TimeDelta> {
        let seconds = object[self.lifetime.as_ref()?].as_i64().filter(|seconds| *seconds > 0)?;
        TimeDelta::try_seconds(seconds.min(self.longest.unwrap_or(seconds)))
    }
}

impl OwnerRule {
    pub fn has_sibling_type(&self, resource_type: &str) -> bool {
        self.sibling
            .as_deref()
            .unwrap_or_default()
            .iter()
            .any(|glob| WildMatch::new(glob).matches(resource_type))
    }

    pub fn has_sibling_value(&self, sibling: &Value) -> bool {
        self.sibling_value.as_ref().is_none_or(|wanted| {
            leaves(&AttributePath::default(), sibling).iter().any(|(_, leaf)| wanted.has(leaf))
        })
    }

    fn has_needs_met(&self, object: &Value) -> bool {
        let counts =
            |value: &Value| value != "0" && self.needs_value.as_ref().is_none_or(|wanted| wanted.has(value));
        self.needs.as_deref().unwrap_or_default().iter().all(|needed| values_at(object, needed).any(counts))
    }
}

/// What the object has at these paths, other than `false` and 0.
pub(super) fn values_at<'a>(
    object: &'a Value,
    pattern: &AttributePattern,
) -> impl Iterator<Item = &'a Value> {
    let all = leaves(&AttributePath::default(), object).into_iter();
    all.filter(|(at, leaf)| pattern.covers(at) && **leaf != false && **leaf != 0).map(|(_, leaf)| leaf)
}

fn any_covers(patterns: &[AttributePattern], path: &AttributePath) -> bool {
    patterns.iter().any(|pattern| pattern.covers(path))
}
