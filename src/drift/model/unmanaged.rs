//! Objects that no watched state manages. They belong to an account, and not to a stack.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::attribution::{Attribution, AttributionStatus, ChangedBy};
use super::finding::Severity;
use crate::drift::estate::cloud::Cloud;

/// Every value in here is already masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unmanaged {
    /// The same for the same object on any machine.
    pub id: String,
    /// The type of the resource that would manage it.
    #[serde(rename = "type")]
    pub resource_type: String,
    pub name: String,
    pub cloud: Cloud,
    /// Null for a hidden object.
    pub severity: Option<Severity>,
    /// It is open to the world, or grants wide access.
    pub exposes: bool,
    /// Why it has that severity, or why it is hidden.
    pub reason: Option<String>,
    /// A default, a service's or a controller's own, a part of another object, or ignored by a rule.
    pub hidden: bool,
    /// It came after the first complete list of its type in that place.
    pub new: bool,
    pub import: Import,
    /// A stack whose provider reaches it.
    pub stack: String,
    /// The calls that may have made it, the latest first.
    #[serde(default)]
    pub changed_by: Vec<ChangedBy>,
    /// Left out where no audit log is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attribution: Option<Attribution>,
    pub first_seen: DateTime<Utc>,
}

/// What an `import` block needs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Import {
    /// The provider configuration, as the stack's state names it.
    pub provider: String,
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub identity: Map<String, Value>,
}

/// Where one list is made.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub provider: String,
    /// An AWS account, an Azure subscription or a Kubernetes cluster.
    pub account: String,
    /// Null for types that have no region.
    pub region: Option<String>,
}

/// What the list of one type in one place came to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    #[serde(flatten)]
    pub place: Place,
    #[serde(rename = "type")]
    pub resource_type: String,
    pub managed: u64,
    pub unmanaged: u64,
    pub hidden: u64,
    /// Why the type could not be listed, or not to its end.
    pub unchecked: Option<String>,
    pub listed_at: DateTime<Utc>,
}

/// How a search for unmanaged objects went.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnmanagedRun {
    pub started_at: DateTime<Utc>,
    pub finished_at: DateTime<Utc>,
    /// Why it failed, in whole or for some account. A run that has any is not clean.
    pub problems: Vec<String>,
    /// What it could not have seen, in sentences.
    pub unseen: Vec<String>,
}

/// The objects of one type in one place. It has a baseline of its own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct List {
    pub place: Place,
    pub resource_type: String,
    /// Set where it has only the children of this stack's objects. Scans tell of new ones, so here none is new.
    pub children_of: Option<String>,
}

/// One object of a list, as a run has judged it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Judged {
    Managed {
        id: String,
    },
    /// A list of children has it too, and tells of it.
    Child {
        id: String,
    },
    Unmanaged(Box<Unmanaged>),
}

/// What earlier runs knew of an object.
#[derive(Debug, Clone, PartialEq)]
pub struct Earlier {
    pub first_seen: DateTime<Utc>,
    /// None if a state managed it, or it was a managed object's child.
    pub object: Option<Unmanaged>,
}

impl List {
    /// By which it is stored.
    pub fn key(&self) -> String {
        let Place { provider, account, region } = &self.place;
        let [region, stack] = [region, &self.children_of].map(|part| part.as_deref().unwrap_or_default());
        short_digest(&json_of(&[provider, account, region, &self.resource_type, stack]))
    }

    /// The ID of the object that has this identity. The place is in it once, whether or not the identity repeats it.
    pub fn id_of(&self, identity: &Map<String, Value>) -> String {
        let Place { provider, account, region } = &self.place;
        let own = identity
            .iter()
            .filter(|(name, value)| !value.is_null() && !["account_id", "region"].contains(&name.as_str()));
        let mut parts: Vec<String> = own.map(|(name, value)| format!("{name}={value}")).collect();
        parts.sort();
        let region = region.as_deref().unwrap_or_default();
        short_digest(&json_of(&[provider, account, region, &self.resource_type, &parts.join("\n")]))
    }
}

impl Judged {
    pub fn id(&self) -> &str {
        match self {
            Judged::Managed { id } | Judged::Child { id } => id,
            Judged::Unmanaged(object) => &object.id,
        }
    }

    pub fn object(&self) -> Option<&Unmanaged> {
        match self {
            Judged::Managed { .. } | Judged::Child { .. } => None,
            Judged::Unmanaged(object) => Some(object),
        }
    }
}

impl Unmanaged {
    /// Whether an audit log may yet tell who made it.
    pub fn awaits_author(&self) -> bool {
        let status = self.attribution.as_ref().map(|attribution| attribution.status);
        self.new && !matches!(status, Some(AttributionStatus::Found | AttributionStatus::NotFound))
    }

    /// Only what no list has had before is new. An object that leaves a state, or stops being hidden, was not
    /// newly made.
    pub fn remember(&mut self, earlier: Option<Earlier>, has_baseline: bool) {
        let Some(Earlier { first_seen, object }) = earlier else {
            self.new = has_baseline && !self.hidden;
            return;
        };
        self.first_seen = first_seen;
        self.new = !self.hidden && object.as_ref().is_some_and(|object| object.new);
        if let Some(object) = object {
            (self.changed_by, self.attribution) = (object.changed_by, object.attribution);
        }
    }

    pub fn keep_exposure_of(&mut self, earlier: &Unmanaged) {
        if earlier.exposes && !self.exposes {
            (self.severity, self.exposes, self.hidden) = (earlier.severity, true, earlier.hidden);
            self.reason.clone_from(&earlier.reason);
        }
    }
}

fn json_of(parts: &[&str]) -> String {
    Value::from(parts).to_string()
}

fn short_digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    pub fn list_in(region: &str) -> List {
        let place = Place { provider: "aws".into(), account: "1".into(), region: Some(region.into()) };
        List { place, resource_type: "aws_sqs_queue".into(), children_of: None }
    }

    pub fn object_called(id: &str) -> Unmanaged {
        Unmanaged {
            id: id.into(),
            resource_type: "aws_sqs_queue".into(),
            name: id.into(),
            cloud: Cloud::default(),
            severity: Some(Severity::Medium),
            exposes: false,
            reason: None,
            hidden: false,
            new: false,
            import: Import::default(),
            stack: "prod".into(),
            changed_by: Vec::new(),
            attribution: None,
            first_seen: DateTime::UNIX_EPOCH,
        }
    }

    #[test]
    fn only_what_no_list_has_had_is_new_and_only_after_a_baseline() {
        let was = |new, hidden| Some(Some(Unmanaged { new, hidden, ..object_called("a") }));
        for (earlier, has_baseline, hidden, expected) in [
            (None, false, false, false),
            (None, true, false, true),
            (None, true, true, false),
            (Some(None), true, false, false),
            (was(false, true), true, false, false),
            (was(false, false), true, false, false),
            (was(true, false), true, false, true),
            (was(true, false), true, true, false),
        ] {
            let mut object = Unmanaged { hidden, ..object_called("a") };
            let known = earlier.clone().map(|object| Earlier { first_seen: DateTime::UNIX_EPOCH, object });
            object.remember(known, has_baseline);
            assert_eq!(object.new, expected, "{earlier:?} {has_baseline} {hidden}");
        }
    }

    #[test]
    fn an_id_goes_by_the_place_and_not_by_what_an_identity_repeats_of_it() {
        let id = |region, identity: Value| list_in(region).id_of(identity.as_object().unwrap());
        let plain = id("eu", json!({ "name": "a" }));
        assert_eq!(plain, id("eu", json!({ "account_id": "", "name": "a", "region": "eu", "new": null })));
        assert_ne!(plain, id("us", json!({ "name": "a" })));
        assert_ne!(plain, id("eu", json!({ "name": "b" })));
    }
}
