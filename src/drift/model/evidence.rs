//! What driftd remembers behind a finding, so that it can tell later whether the finding still holds.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::finding::{Change, Finding, Kind};
use super::path::AttributePath;
use crate::drift::compare::Delta;
use crate::drift::secrets::{Unsealer, shown, shown_path};
use crate::drift::view::ResourceView;
use crate::graph::address::Address;
use crate::text::listed;

/// An open finding with its grounds.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TrackedFinding {
    pub finding: Finding,
    pub grounds: Grounds,
}

/// Stored as JSON, with every secret sealed.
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
    /// The state no longer has the expected value.
    pub absorbed: bool,
    /// The state has the real value.
    pub is_stored: bool,
    /// For stale state: real is back from drift that the state had absorbed.
    pub undoes_drift: bool,
    /// A tag or label that would be low, but that something selects on.
    #[serde(default)]
    pub is_selected: bool,
    /// For low drift: a voucher, or the user's own rule, says that nobody need watch it being put back.
    #[serde(default)]
    pub is_vouched: bool,
}

impl TrackedFinding {
    /// The same finding with the same values, however much else has moved.
    pub fn is_same_drift(&self, other: &TrackedFinding) -> bool {
        self.finding.id == other.finding.id && other.grounds.has_deltas_of(&self.grounds.evidence)
    }

    /// Why putting it back would only start a fight, if it would.
    pub fn why_contended(&self) -> Option<String> {
        let (address, others) = (&self.finding.address, &self.grounds.other_owners);
        (!others.is_empty()).then(|| {
            format!(
                "{address} and {} manage the same thing, so a revert would only move the drift; leave it to one of them",
                listed(others.iter())
            )
        })
    }

    /// The state has stored all of it.
    pub fn is_wholly_absorbed(&self) -> bool {
        self.finding.absorbed && self.grounds.evidence.iter().all(|evidence| evidence.is_stored)
    }
}

impl Grounds {
    pub fn has_deltas_of(&self, evidence: &[Evidence]) -> bool {
        self.evidence.iter().map(|own| &own.delta).eq(evidence.iter().map(|other| &other.delta))
    }
}

impl Evidence {
    pub fn new(delta: Delta, other: Value) -> Evidence {
        Evidence {
            delta,
            other,
            code_decides: false,
            mentioned: false,
            absorbed: false,
            is_stored: false,
            undoes_drift: false,
            is_selected: false,
            is_vouched: false,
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
        Evidence { delta, other: value(&self.other), ..*self }
    }
}
