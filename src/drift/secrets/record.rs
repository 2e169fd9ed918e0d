//! What one scan must tell the next about a stack's secrets. It holds no value.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::DigestKey;
use crate::drift::path::AttributePath;
use crate::drift::values::{KeyPaths, is_empty};
use crate::graph::address::Address;
use crate::graph::state::State;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretRecord {
    resources: BTreeMap<Address, OnceSecret>,
    /// By the `terraform_remote_state` that reads each.
    pub upstreams: BTreeMap<Address, Upstream>,
    /// Paths that an earlier release masked, each with the seal that stood there. It masked some in error.
    pub(super) inherited: Vec<(Address, AttributePath, String)>,
    /// What an earlier release stored of this stack has yet to be held against its state and plans.
    pub awaits_resealing: bool,
}

/// The paths of one resource that have held a secret.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct OnceSecret {
    paths: KeyPaths,
    /// A keyed digest of the object's ID, by which the paths follow it to another address.
    object: Option<String>,
}

/// What another state says of its outputs. The engine drops that when it reads them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Upstream {
    /// The outputs that are not sensitive. Any other counts as a secret.
    pub open: BTreeSet<String>,
    /// A keyed digest of the data source's object, when the state was last asked for.
    pub asked_for: String,
    pub asked_at: DateTime<Utc>,
}

pub fn is_upstream(address: &Address) -> bool {
    !address.is_managed() && address.resource_type == "terraform_remote_state"
}

impl SecretRecord {
    pub fn paths_of(&self, address: &Address) -> Option<&KeyPaths> {
        self.resources.get(address).map(|resource| &resource.paths)
    }

    pub fn add(&mut self, address: &Address, paths: &KeyPaths, id: &Value, key: &DigestKey) {
        if !paths.is_empty() {
            let resource = self.resources.entry(address.clone()).or_default();
            resource.paths.include(paths);
            resource.object = resource.object.take().or_else(|| object(address, id, key));
        }
    }

    pub(super) fn remove(&mut self, address: &Address, path: &AttributePath) {
        self.resources.get_mut(address).into_iter().for_each(|resource| resource.paths.remove(path));
    }

    pub fn copy(&mut self, from: &Address, to: &Address) {
        if let Some(paths) = self.paths_of(from).cloned() {
            self.resources.entry(to.clone()).or_default().paths.include(&paths);
        }
    }

    /// Takes in the paths that another scan has noted meanwhile.
    pub fn include(&mut self, other: &SecretRecord) {
        for (address, theirs) in &other.resources {
            self.resources
                .entry(address.clone())
                .or_insert_with(|| theirs.clone())
                .paths
                .include(&theirs.paths);
        }
    }

    /// Takes in what was noted of the same state under another name.
    pub fn take_in(&mut self, other: SecretRecord) {
        self.include(&other);
        self.inherited.extend(other.inherited);
        self.awaits_resealing |= other.awaits_resealing;
    }

    /// Gives each object's paths to the address at which the state now has it.
    pub fn follow(&mut self, state: &State, key: &DigestKey) {
        if self.resources.is_empty() {
            return;
        }
        let by_object: BTreeMap<String, KeyPaths> = (self.resources.values())
            .filter_map(|resource| Some((resource.object.clone()?, resource.paths.clone())))
            .collect();
        for (address, instance) in state.managed() {
            let object = object(address, &instance.attributes["id"], key);
            if let Some(paths) = object.as_ref().and_then(|object| by_object.get(object)) {
                self.resources.entry(address.clone()).or_default().paths.include(paths);
            }
            if let Some(resource) = self.resources.get_mut(address) {
                resource.object = object;
            }
        }
    }

    pub fn is_open_output(&self, source: &Address, name: &str) -> bool {
        self.upstreams.get(source).is_some_and(|upstream| upstream.open.contains(name))
    }
}

impl Upstream {
    /// `read` is the data source's object, and `state` the state that it reads.
    pub fn learn(&mut self, read: &Value, state: &State) {
        let defaults = read["defaults"].as_object().into_iter().flatten();
        self.open.extend(defaults.map(|(name, _)| name.clone()));
        for (name, output) in &state.outputs {
            if output.sensitive {
                self.open.remove(name);
            } else {
                self.open.insert(name.clone());
            }
        }
    }
}

fn object(address: &Address, id: &Value, key: &DigestKey) -> Option<String> {
    (!is_empty(id)).then(|| key.digest(&format!("{} {id}", address.resource_type)))
}
