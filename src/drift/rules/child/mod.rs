//! The `[[child]]` table: what hangs on a managed object and shows in no plan, and how to list it.

mod call;
mod filter;
mod template;

use std::collections::BTreeMap;

use serde::Deserialize;

pub use self::call::{Call, Protocol};
pub use self::template::{Scope, Template, found_at};
use super::Rules;
use super::format::{List, TextPattern};

/// One kind of child. Its templates read an item by the attribute names of `resource_type`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChildRule {
    /// Resource types.
    pub parent: List<String>,
    pub kind: String,
    #[serde(rename = "type")]
    pub resource_type: String,
    pub key: Template,
    pub import_id: Template,
    /// All that is kept of an item, so none of it may be a secret.
    pub values: BTreeMap<String, Template>,
    /// An item that passes these is no child yet, or no longer.
    pub skip: Option<Tests>,
    /// Its claims go by names that other accounts may use too.
    #[serde(default)]
    pub by_name: bool,
    /// A registry among the children themselves, which says which of them a controller owns.
    pub registry: Option<Registry>,
    /// In the order in which they are tried.
    pub way: Vec<Way>,
    #[serde(default)]
    pub claim: Vec<Claim>,
    #[serde(default)]
    pub made: Vec<Maker>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Registry {
    ExternalDns,
}

/// One way to list one parent's children.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Way {
    pub ask: Source,
    /// The path of the items in an answer. By default the answer is the one item.
    #[serde(default)]
    pub items: String,
    /// Renames an item's fields, and drops the others. A plain value is `{item}`.
    pub fields: Option<BTreeMap<String, Template>>,
    /// It gives only names, so a child is imported for the rest.
    #[serde(default)]
    pub names_only: bool,
    /// Texts of the errors which mean that there are none.
    #[serde(default)]
    pub absent: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Source {
    List {
        #[serde(rename = "type")]
        resource_type: String,
        input: BTreeMap<String, Template>,
    },
    Data {
        #[serde(rename = "type")]
        data_source: String,
        input: BTreeMap<String, Template>,
    },
    Import {
        #[serde(rename = "type")]
        resource_type: String,
        id: Template,
    },
    Call(Call),
}

/// How a resource manages a child, or shows it in its own plan.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    #[serde(rename = "type")]
    pub resource_types: List<String>,
    /// Each key reads the resource, and its value reads the child's `key` and values, and its `parent`.
    pub same: BTreeMap<Template, Template>,
    /// Tests on the resource.
    #[serde(default)]
    pub when: Tests,
    /// Tests on the child.
    #[serde(default)]
    pub only: Tests,
}

/// How to know a child that a cloud service or a controller made.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Maker {
    pub by: String,
    pub when: Tests,
    #[serde(default)]
    pub same: BTreeMap<Template, Template>,
}

/// Templates, each with a regular expression that all of its texts must match.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Tests(BTreeMap<Template, TextPattern>);

impl Rules {
    pub fn children<'a>(&'a self, parent_type: &str) -> Vec<&'a ChildRule> {
        let mut kinds = self.children_beside(parent_type);
        kinds.retain(|rule| rule.parent.iter().any(|own| own == parent_type));
        kinds
    }

    /// Every kind of this type's provider. A later entry replaces one with its kind and one of its parents.
    pub fn children_beside<'a>(&'a self, resource_type: &str) -> Vec<&'a ChildRule> {
        let mut kinds: Vec<&ChildRule> = Vec::new();
        for rule in self.layers(resource_type).flat_map(|tables| &tables.children).map(|it| &it.entry) {
            kinds.retain(|it| it.kind != rule.kind || !it.parent.iter().any(|own| rule.parent.contains(own)));
            kinds.push(rule);
        }
        kinds
    }
}

impl ChildRule {
    pub(super) fn problem(&self) -> Option<&'static str> {
        let claiming = self.claim.iter().flat_map(|claim| claim.resource_types.iter());
        let mut names = self.parent.iter().chain(claiming).chain([&self.kind, &self.resource_type]);
        if !names.all(|name| super::validation::is_plain_name(name)) {
            Some("needs plain names such as aws_iam_user as `parent`, `kind` and `type`, not patterns")
        } else if self.way.is_empty() || self.values.is_empty() {
            Some("needs `values`, and at least one [[child.way]]")
        } else if self.claim.iter().any(|claim| claim.same.is_empty()) {
            Some("has a claim with an empty `same`, which would claim every child")
        } else if self.made.iter().map(|made| &made.when).chain(&self.skip).any(|tests| tests.0.is_empty()) {
            Some("has an empty `when` or `skip`, which would hide every child")
        } else {
            self.way.iter().find_map(|way| match &way.ask {
                Source::Call(call) => call.problem(),
                _ => None,
            })
        }
    }
}

impl Maker {
    pub fn made(&self, child: Scope<'_>) -> bool {
        self.when.pass(child) && self.same.iter().all(|(one, other)| one.texts(child) == other.texts(child))
    }
}

impl Tests {
    pub fn pass(&self, scope: Scope<'_>) -> bool {
        self.0.iter().all(|(template, pattern)| template.texts(scope).iter().all(|it| pattern.is_match(it)))
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.0.keys()
    }
}
