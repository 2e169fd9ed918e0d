//! The rule file, as written in TOML. Built-in files, users' files and the main configuration share it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Deref;

use regex::Regex;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::audit::AuditRule;
use super::child::ChildRule;
use super::cloud::CloudRule;
use super::inventory::{CreatorRule, InventoryRule, ListingRule};
use super::movement::{Direction, Values};
use super::narrowing::StackPattern;
use super::ownership::{FollowsRule, LocalRule, OwnerRule, RevealingRule, TimerRule};
use super::pattern::AttributePattern;
use super::removal::RemovalRule;
use crate::drift::model::attribution::Means;
use crate::drift::model::finding::Severity;
use crate::drift::model::path::AttributePath;
use crate::graph::pattern::AddressPattern;
use crate::text::{LazyRegex, OneOrMany, Word};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuleFile {
    pub pack: Option<Pack>,
    pub rule: Vec<Rule>,
    pub noise: Vec<NoiseRule>,
    pub secret: Vec<SecretRule>,
    pub mirror: Vec<MirrorRule>,
    pub recomputed: Vec<RecomputedRule>,
    pub set: Vec<SetRule>,
    pub echo: Vec<EchoRule>,
    pub child: Vec<ChildRule>,
    pub removal: Vec<RemovalRule>,
    pub voucher: Vec<VoucherRule>,
    /// As a voucher, but it says only that no file or content is sent.
    pub no_upload: Vec<VoucherRule>,
    pub selector: Vec<SelectorRule>,
    pub own_tags: Vec<OwnTagsRule>,
    pub functional: Vec<FunctionalRule>,
    pub cloud: Vec<CloudRule>,
    pub audited: Vec<AuditRule>,
    pub inventory: Vec<InventoryRule>,
    pub listing: Vec<ListingRule>,
    pub creator: Vec<CreatorRule>,
    pub owner: Vec<OwnerRule>,
    pub follows: Vec<FollowsRule>,
    pub revealing: Vec<RevealingRule>,
    pub timer: Vec<TimerRule>,
    pub local: Vec<LocalRule>,
}

/// What a file says of itself when it is about one provider.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pack {
    /// The last part of the provider's source address, which its resource types begin with.
    pub provider: String,
    /// The provider's versions that the pack was checked against.
    pub versions: Vec<String>,
    /// How it was checked.
    pub checked: String,
}

/// How much a change matters.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Names of stacks, with `*` and `?` as wildcards. Without any, every stack.
    #[schemars(with = "Option<List<String>>")]
    pub stack: Option<List<StackPattern>>,
    /// Address patterns. Without any, every resource.
    pub resource: Option<List<AddressPattern>>,
    /// Attribute patterns. Without any, every attribute, and the resource's deletion too.
    pub attribute: Option<List<AttributePattern>>,
    /// Paths that `attribute` would catch, and that the rule is not about.
    pub except: Option<List<AttributePattern>>,
    /// Who made the change, or in which role, with `*` and `?` as wildcards and in any letter case.
    pub who: Option<List<String>>,
    /// The change was made by one of these means.
    pub how: Option<List<Means>>,
    /// It is about the resource's deletion alone.
    #[serde(default)]
    pub deletion: bool,
    /// It is about this one element of the set or list at `attribute`. Empty fields may be left out.
    pub element: Option<Value>,
    /// The real value, or the added element, is one of these.
    pub to: Option<Values>,
    /// The expected value, or the removed element, is one of these.
    pub from: Option<Values>,
    /// The value moves in one of these ways.
    pub moves: Option<List<Direction>>,
    /// A regular expression, looked for in what real has and the expected value lacks.
    #[schemars(with = "Option<String>")]
    pub adds: Option<TextPattern>,
    #[serde(deserialize_with = "Word::read")]
    pub severity: Level,
    /// The severity when a test fails. Without it, the rule then does not hold.
    #[serde(default, deserialize_with = "optional_level")]
    pub otherwise: Option<Level>,
    /// The change opens, widens, unencrypts or stops recording. Left out, other rules may say so.
    pub exposes: Option<bool>,
    /// What findings call the rule. By default, the patterns that matched.
    pub name: Option<String>,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ignore,
    Low,
    Medium,
    High,
}

/// Differences that are no change.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoiseRule {
    pub resource: Option<List<AddressPattern>>,
    pub attribute: List<AttributePattern>,
    #[serde(default, deserialize_with = "Word::read")]
    pub compare: Comparison,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    /// Every change is noise.
    #[default]
    Any,
    /// The order of lists is noise.
    Unordered,
    /// Letter case is noise.
    Caseless,
    /// What stands before the last `/` is noise, as in `ACCOUNT/sg-1` against `sg-1`.
    Unqualified,
}

/// Values to mask, by path or by the name of their key.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretRule {
    pub resource: Option<List<AddressPattern>>,
    pub attribute: Option<List<AttributePattern>>,
    /// Globs over keys at any depth, compared in `snake_case`.
    pub key: Option<List<String>>,
    /// Harmless keys that this entry's `key` would catch.
    pub except: Option<List<String>>,
    pub reason: Option<String>,
}

/// A top-level map that repeats another, together with the provider's defaults.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MirrorRule {
    pub resource: Option<List<AddressPattern>>,
    pub attribute: List<String>,
    pub of: String,
}

/// Paths that any update recomputes, so that a revert's plan may leave them unknown.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecomputedRule {
    pub resource: Option<List<AddressPattern>>,
    pub attribute: List<AttributePattern>,
}

/// Paths that an update in place writes alone: it sends no secret, and restarts or publishes nothing.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VoucherRule {
    pub resource: List<AddressPattern>,
    pub attribute: List<AttributePattern>,
    /// It does not hold for an object that has a value at one of these paths.
    pub unless: Option<List<AttributePattern>>,
    /// It holds only for an object that has a value at each of these.
    pub needs: Option<List<AttributePattern>>,
    /// What was read to be sure of that.
    pub checked: String,
}

/// Where a resource names the tags or labels by which it selects others.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SelectorRule {
    /// The resources that select.
    pub resource: Option<List<AddressPattern>>,
    /// What the types of the selected resources begin with.
    pub provider: String,
    /// Paths that hold selectors, in `snake_case`. They go on into JSON and YAML text.
    pub attribute: Option<List<AttributePattern>>,
    /// Regular expressions with a group `key`, looked for in all text.
    pub text: Option<List<TextPattern>>,
    /// The key that a `text` without that group stands for. `*` is every key.
    pub key: Option<String>,
    /// The key selects in any letter case.
    #[serde(default)]
    pub caseless: bool,
}

/// Paths that only set or list tags and labels, in `snake_case`. A key at any other such path may select.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnTagsRule {
    pub resource: Option<List<AddressPattern>>,
    pub attribute: List<AttributePattern>,
}

/// Keys of tags and labels that something outside the states commonly acts on.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FunctionalRule {
    pub resource: Option<List<AddressPattern>>,
    /// Regular expressions, looked for in the key.
    pub key: List<TextPattern>,
    pub reason: String,
}

/// A regular expression.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct TextPattern(LazyRegex);

/// How to read the elements of a top-level set of objects.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetRule {
    pub resource: Option<List<AddressPattern>>,
    pub attribute: List<String>,
    /// Fields in which the provider merges what were separate elements.
    #[serde(default)]
    pub sources: Vec<String>,
    /// A flag, and the source in which it stands for the resource's own `id`.
    #[serde(default)]
    pub own_id: BTreeMap<String, String>,
    /// For each field, a separator: only what follows it counts, as in `ACCOUNT/sg-1`.
    #[serde(default)]
    pub after: BTreeMap<String, String>,
    /// For each field, groups of values that mean the same. `""` is no value.
    #[serde(default)]
    pub spellings: BTreeMap<String, Vec<Vec<String>>>,
    /// Fields that mean something only while other fields have one of these values.
    #[serde(default)]
    pub only_when: BTreeMap<String, BTreeMap<String, List<String>>>,
}

/// A parent's attribute that shows what separately managed siblings put there. Without `value`,
/// `same` or `fields`, a sibling's existence explains all of the attribute.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EchoRule {
    /// Resource types.
    pub parent: List<String>,
    pub attribute: List<String>,
    /// Resource types.
    pub sibling: List<String>,
    /// Each of these attributes of the sibling holds the value of one of the parent's.
    pub link: BTreeMap<String, List<String>>,
    /// Each of these attributes of the sibling has one of these values.
    #[serde(default)]
    pub when: BTreeMap<String, List<String>>,
    /// Where elements are plain values: the sibling's attributes that hold them.
    pub value: Option<List<String>>,
    /// Where elements are objects: fields that the sibling has under the same name.
    #[serde(default)]
    pub same: Vec<String>,
    /// Where elements are objects: fields that the sibling has under other names.
    #[serde(default)]
    pub fields: BTreeMap<String, List<String>>,
    /// Prefixes that the sibling's values have and the parent's lack.
    #[serde(default)]
    pub strip: Vec<String>,
    /// What the attribute reads as once the sibling is gone. Fields left out may have any value.
    pub rest: Option<Value>,
    /// Once the sibling is gone, the cloud fills the attribute with a value that no rule can foretell.
    #[serde(default)]
    pub falls_back: bool,
    /// The parent's own attributes that move this one when a deploy changes them.
    #[serde(default)]
    pub follows: Vec<String>,
    /// The link is a name, which other accounts may use too. By default, any link but to an ID or an ARN.
    pub by_name: Option<bool>,
    /// The sibling manages only some keys of the attribute: its own attribute that names them. `parent` may
    /// then end in `*`, and `attribute` may be a path.
    pub key: Option<String>,
    /// With `key`: the sibling's attribute that names the parent's type, as `ConfigMap` does `…_config_map_v1`.
    pub kind: Option<String>,
}

/// A [`OneOrMany`] that is never empty.
#[derive(Debug, Clone, PartialEq)]
pub struct List<T>(Vec<T>);

fn optional_level<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Level>, D::Error> {
    Word::read(deserializer).map(Some)
}

impl Level {
    pub fn word(self) -> &'static str {
        match self {
            Level::Ignore => "ignore",
            Level::Low => "low",
            Level::Medium => "medium",
            Level::High => "high",
        }
    }

    /// `None` for `ignore`.
    pub fn severity(self) -> Option<Severity> {
        match self {
            Level::Ignore => None,
            Level::Low => Some(Severity::Low),
            Level::Medium => Some(Severity::Medium),
            Level::High => Some(Severity::High),
        }
    }
}

impl SelectorRule {
    pub fn covers(&self, path: &AttributePath) -> bool {
        self.attribute.as_deref().unwrap_or_default().iter().any(|pattern| pattern.covers(path))
    }
}

impl TryFrom<String> for TextPattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<TextPattern, regex::Error> {
        LazyRegex::new(&text).map(TextPattern)
    }
}

impl PartialEq for TextPattern {
    fn eq(&self, other: &TextPattern) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Deref for TextPattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let OneOrMany(items) = OneOrMany::deserialize(deserializer)?;
        if items.is_empty() {
            return Err(D::Error::custom("an empty list matches nothing; give at least one item"));
        }
        Ok(List(items))
    }
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}List", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let item = generator.subschema_for::<T>();
        schemars::json_schema!({ "anyOf": [item, { "type": "array", "items": item, "minItems": 1 }] })
    }
}
