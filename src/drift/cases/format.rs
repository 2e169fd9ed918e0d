//! A file of cases, as written in TOML.

use serde::Deserialize;
use serde_json::{Map, Value};
use toml::Spanned;

use crate::drift::model::finding::{Kind, Severity};
use crate::drift::model::path::AttributePath;
use crate::drift::rules::AttributePattern;
use crate::graph::address::Address;
use crate::text::{OneOrMany, Word};

pub type Attributes = Map<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CaseFile {
    pub case: Vec<Spanned<RecordedCase>>,
}

/// One resource from its three sides, and what a scan should make of it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedCase {
    pub name: String,
    pub resource: Address,
    /// For the rules that hold only in some stacks.
    pub stack: Option<String>,
    #[serde(default)]
    pub state: Attributes,
    /// The top-level attributes that differ from the state's.
    #[serde(default)]
    pub real: Attributes,
    #[serde(default)]
    pub deleted: bool,
    /// All that the code sets. By default, all that the state has and that is not read-only.
    pub code: Option<Attributes>,
    #[serde(default)]
    pub ignore_changes: OneOrMany<AttributePath>,
    /// These three stand in for the provider's schema.
    #[serde(default)]
    pub read_only: OneOrMany<AttributePattern>,
    #[serde(default)]
    pub sensitive: OneOrMany<AttributePattern>,
    #[serde(default)]
    pub sets: OneOrMany<AttributePattern>,
    #[serde(default)]
    pub sibling: Vec<Sibling>,
    pub expect: Expectation,
    /// The resource's other findings.
    #[serde(default)]
    pub also: Vec<Expectation>,
}

/// Another managed resource, which has not moved.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sibling {
    pub resource: Address,
    #[serde(default)]
    pub state: Attributes,
}

/// One finding. What is left out may be anything.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    #[serde(deserialize_with = "kind_or_none")]
    pub kind: Option<Kind>,
    pub severity: Option<Word<Severity>>,
    pub exposes: Option<bool>,
    /// Text that its rule or its reason has.
    pub because: Option<String>,
}

impl RecordedCase {
    pub fn expectations(&self) -> impl Iterator<Item = &Expectation> {
        [&self.expect].into_iter().chain(&self.also)
    }

    /// A mistake that the syntax does not show, and by which the case would prove less than it seems to.
    pub fn problem(&self) -> Option<String> {
        let addresses: Vec<&Address> =
            self.sibling.iter().map(|sibling| &sibling.resource).chain([&self.resource]).collect();
        let is_rated = |expected: &Expectation| expected.severity.is_some() || expected.exposes == Some(true);
        let problem = if self.deleted && !self.real.is_empty() {
            "a deleted object has no `real`; drop one of the two"
        } else if !self.deleted && self.real.is_empty() && self.code.is_none() {
            "nothing differs; give `real`, `code` or `deleted = true`"
        } else if addresses.iter().any(|address| !address.is_managed()) {
            "`resource`: only a managed resource can drift; leave out `data.`"
        } else if (1..addresses.len()).any(|at| addresses[..at].contains(&addresses[at])) {
            "two of its resources have the same address; give each its own"
        } else if self.expectations().any(|one| is_rated(one) && !one.kind.is_some_and(Kind::is_drift)) {
            "only out_of_band, deleted and conflict have a `severity`, or expose"
        } else if !self.also.is_empty() && self.expectations().any(|one| one.kind.is_none()) {
            "the kind `none` leaves no room for `also`"
        } else {
            return super::schema::stray_pattern(self)
                .map(|pattern| format!("neither `state` nor `real` has {pattern}; correct it, or drop it"));
        };
        Some(problem.to_owned())
    }
}

fn kind_or_none<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Kind>, D::Error> {
    let word = String::deserialize(deserializer)?;
    if word.trim().eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    Word::read(serde::de::IntoDeserializer::<D::Error>::into_deserializer(word)).map(Some)
}
