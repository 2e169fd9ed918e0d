//! What driftd remembers behind a finding, so that it can tell later whether the finding still holds.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::absorption::StateHolds;
use super::addition::Addition;
use super::attribution::Write;
use super::finding::{Change, Finding, Kind};
use super::path::AttributePath;
use super::stored;
use super::window::Window;
use crate::drift::compare::Delta;
use crate::drift::secrets::{Unsealer, shown, shown_path};
use crate::drift::view::ResourceView;
use crate::graph::address::Address;
use crate::text::listed;

/// An open finding with its grounds. It serializes in their [`stored`] form.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TrackedFinding {
    #[serde(with = "stored")]
    pub finding: Finding,
    #[serde(with = "stored")]
    pub grounds: Grounds,
}

/// Every secret in it is sealed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Grounds {
    /// Differs from the finding's address while a `moved` block is not deployed.
    pub state_address: Address,
    /// A keyed digest of the object's ID, by which the finding follows it to another address.
    pub object: Option<String>,
    /// For undeployed code: the state moved and the code did not.
    pub state_moved: bool,
    pub evidence: Vec<Evidence>,
    /// When a scan first saw these very values.
    pub edited_at: Option<DateTime<Utc>>,
    /// The other resources that manage this object or one of these keys, as people would name them.
    #[serde(default)]
    pub other_owners: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted_in: Option<Window>,
    /// A deleted object as the state had it, which the state forgets with the next apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted_object: Option<Value>,
    /// Where a deleted object was last seen with ignored values that the state does not have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unstored_when_deleted: Vec<AttributePath>,
    /// The known writes to the object, within the windows of its differences.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Write>,
    /// A look was made when no more writes could come.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_settled: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// From the expected value to the real one; for undeployed code, from the state's to the code's.
    pub delta: Delta,
    /// The third value: the code's, or for undeployed code the real one.
    pub other: Value,
    /// A plan showed that the code decides this path, if only by leaving it out.
    pub code_decides: bool,
    /// The block named the attribute, though perhaps with an expression that came out as null.
    pub mentioned: bool,
    pub state: StateHolds,
    pub risk: RevertRisk,
    /// When real moved. Unknown for what a release before attribution found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// Set for a child that was added by hand, which only a list shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub added: Option<Added>,
    /// What came is known to be no edit of something older. Only a state that lacks it can tell, so it is kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_new_element: bool,
    #[serde(default, skip_serializing_if = "Prospects::is_usual")]
    pub prospects: Prospects,
}

/// What the judge saw that bears on the answers to a difference. Every scan works it out anew.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prospects {
    /// It moves with the object's content, as a version does, and needs no answer of its own.
    pub is_companion: bool,
    /// driftd would not write it into code: it is read-only, a secret, or left to separate resources.
    pub is_unwritable: bool,
    pub forces_replacement: bool,
    /// Kubernetes has given the field to whoever changed it, and would refuse a revert.
    pub has_another_manager: bool,
    /// The gate lets a deploy undo it.
    pub is_minor: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Added {
    /// As [`Family::parent`](super::addition::Family::parent).
    pub parent: String,
    /// The fingerprint of [`Child::key`](super::addition::Child::key).
    pub key: String,
    /// Masked.
    pub addition: Addition,
}

/// What is known of the harm in putting a value back. Every scan works it out anew.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RevertRisk {
    Unknown,
    /// A tag or label that would be low, but that something selects on.
    Selected,
    /// Low drift that nobody need watch being put back, by a voucher or the user's own rule.
    Vouched,
}

impl TrackedFinding {
    /// The same finding with the same values, however much else has moved.
    pub fn is_same_drift(&self, other: &TrackedFinding) -> bool {
        self.finding.id == other.finding.id && other.grounds.has_deltas_of(&self.grounds.evidence)
    }

    /// Why putting it back would only start a fight, if it would.
    pub fn why_contended(&self) -> Option<String> {
        if self.grounds.other_owners.is_empty() {
            return None;
        }
        Some(format!(
            "{} and {} manage the same thing, so a revert would only move the drift; leave it to one of them",
            self.finding.address,
            listed(&self.grounds.other_owners)
        ))
    }

    /// Why no plan can put it back, if it has an addition.
    pub fn why_only_by_hand(&self) -> Option<String> {
        let named = |(_, added): (_, &Added)| {
            format!("{} {}", added.addition.resource_type, added.addition.import_id)
        };
        let added: Vec<String> = self.additions().map(named).collect();
        let Finding { id, address, .. } = &self.finding;
        (!added.is_empty()).then(|| {
            format!(
                "no plan can remove what was added to {address}, because no state has it; delete {} with `driftd revert {id} --remove`, or keep it with `driftd adopt {id}` or `driftd accept {id}`",
                listed(added)
            )
        })
    }

    /// The state has stored all of it that a state can, which an addition is not.
    pub fn has_nothing_to_store(&self) -> bool {
        let is_settled = |evidence: &Evidence| evidence.state == StateHolds::Real || evidence.added.is_some();
        (self.finding.absorbed || self.additions().next().is_some())
            && self.grounds.evidence.iter().all(is_settled)
    }

    /// Each with its kind.
    pub fn additions(&self) -> impl Iterator<Item = (&str, &Added)> {
        self.grounds.evidence.iter().filter_map(|own| Some((own.delta.path.attribute(), own.added.as_ref()?)))
    }
}

impl Prospects {
    fn is_usual(&self) -> bool {
        *self == Prospects::default()
    }
}

impl Grounds {
    pub fn has_deltas_of(&self, evidence: &[Evidence]) -> bool {
        let is_same =
            |(own, other): (&Evidence, &Evidence)| own.delta == other.delta && own.added == other.added;
        self.evidence.len() == evidence.len() && self.evidence.iter().zip(evidence).all(is_same)
    }
}

impl Evidence {
    pub fn new(delta: Delta, other: Value) -> Evidence {
        Evidence {
            delta,
            other,
            code_decides: false,
            mentioned: false,
            state: StateHolds::Expected,
            risk: RevertRisk::Unknown,
            window: None,
            added: None,
            is_new_element: false,
            prospects: Prospects::default(),
        }
    }

    pub fn sealed(&self, view: &ResourceView<'_>) -> Evidence {
        let path = self.delta.value_path();
        self.map(|value| view.seal(&path, value), |path| view.seal_path(path))
    }

    pub fn opened(&self, unsealer: &Unsealer) -> Evidence {
        self.map(|value| unsealer.open(value), |path| unsealer.open_path(path))
    }

    /// What people see of sealed evidence.
    pub fn to_change(&self, kind: Kind) -> Change {
        let Evidence { delta, other, .. } = self.map(shown, shown_path);
        let (real, code) = if kind.is_undeployed() { (other, delta.after) } else { (delta.after, other) };
        Change {
            path: delta.path,
            inside: delta.inside,
            element: delta.element,
            state: delta.before,
            real,
            code,
            addition: self.added.as_ref().map(|added| added.addition.clone()),
        }
    }

    fn map(
        &self,
        value: impl Fn(&Value) -> Value,
        path: impl Fn(&AttributePath) -> AttributePath,
    ) -> Evidence {
        let delta = Delta {
            path: path(&self.delta.path),
            inside: path(&self.delta.inside),
            element: self.delta.element,
            before: value(&self.delta.before),
            after: value(&self.delta.after),
        };
        Evidence { delta, other: value(&self.other), added: self.added.clone(), ..*self }
    }
}
