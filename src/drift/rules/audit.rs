//! How audit events name a type's objects, where its ARN, ID and name do not tell.

use std::collections::BTreeMap;

use serde::Deserialize;
use wildmatch::WildMatch;

use super::Rules;
use super::format::List;
use super::secret::Secret;
use crate::drift::model::path::{AttributePath, Step};
use crate::graph::address::Address;
use crate::graph::pattern::AddressPattern;

/// In its templates, `{path}` stands for an attribute's value and `{path|text}` gives a default.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AuditRule {
    pub resource: List<AddressPattern>,
    /// Templates of further names for the object.
    #[serde(default)]
    pub keys: Vec<String>,
    /// The template of the object that it is a part of. Calls on that object make, change and remove it.
    pub part_of: Option<String>,
    /// The template of the object within which alone its name is unique.
    pub within: Option<String>,
    /// Templates of what a call must name beside that object.
    #[serde(default)]
    pub by: Vec<String>,
    /// It has no deletion of its own: a change to another object takes it away.
    #[serde(default)]
    pub part: bool,
    /// Globs over calls, each with all the top-level attributes that it writes. No other call writes those.
    #[serde(default)]
    pub calls: BTreeMap<String, Vec<String>>,
}

/// What holds for one resource.
pub struct AuditRules<'a> {
    pub entries: Vec<&'a AuditRule>,
    secrets: Vec<&'a Secret>,
}

impl Rules {
    pub fn audit(&self, address: &Address) -> AuditRules<'_> {
        let entries = self.applying(address, |tables| &tables.audit);
        let secrets = self.applying(address, |tables| &tables.secrets);
        AuditRules {
            entries: entries.into_iter().map(|applied| applied.entry).collect(),
            secrets: secrets.into_iter().map(|applied| applied.entry).collect(),
        }
    }

    /// Within one release, it changes whenever a resource's keys may.
    pub fn audit_fingerprint(&self) -> String {
        format!("{:?} {:?} {:?}", self.user.audit, self.user.secrets, self.disabled)
    }
}

impl AuditRule {
    pub(super) fn problem(&self) -> Option<&'static str> {
        let parents = self.part_of.iter().chain(&self.within).count();
        (parents != usize::from(!self.by.is_empty()))
            .then_some("needs `by` with one of `part_of` and `within`")
    }
}

impl AuditRules<'_> {
    pub fn is_part(&self) -> bool {
        self.entries.iter().any(|rule| rule.part || rule.part_of.is_some())
    }

    pub fn is_secret(&self, dotted_path: &str) -> bool {
        let path = AttributePath(dotted_path.split('.').map(|name| Step::Key(name.to_owned())).collect());
        self.secrets.iter().any(|secret| secret.covers(&path))
    }

    /// `None` if the rules know neither the call nor the attribute.
    pub fn is_written_by(&self, call: &str, attribute: &str) -> Option<bool> {
        let mut is_known = false;
        for (glob, attributes) in self.entries.iter().flat_map(|rule| &rule.calls) {
            let (is_call, has_attribute) =
                (WildMatch::new(glob).matches(call), attributes.iter().any(|name| name == attribute));
            if is_call && has_attribute {
                return Some(true);
            }
            is_known |= is_call || has_attribute;
        }
        is_known.then_some(false)
    }
}
