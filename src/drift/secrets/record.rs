//! What one scan must tell the next about a stack's secrets. It holds no value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::DigestKey;
use super::upstream::Upstream;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{KeyPaths, is_empty};
use crate::graph::address::Address;
use crate::graph::state::State;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretRecord {
    resources: BTreeMap<Address, OnceSecret>,
    /// Paths that have held an output of which its state has yet to say whether it is sensitive.
    pub presumed: BTreeMap<Address, KeyPaths>,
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
        if let Some(resource) = self.resources.get_mut(address) {
            resource.paths.remove(path);
        }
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

    pub fn has_paths_beyond(&self, earlier: &SecretRecord) -> bool {
        self.resources.iter().any(|(address, resource)| {
            let known = earlier.paths_of(address).cloned().unwrap_or_default();
            let mut all = known.clone();
            all.include(&resource.paths);
            all != known
        })
    }

    /// Once an output has turned out to be open, the next plan shows which paths are still presumed.
    pub fn note_upstream(&mut self, source: &Address, upstream: Upstream) {
        let was_open =
            |name: &String| self.upstreams.get(source).is_some_and(|earlier| earlier.open.contains(name));
        if !upstream.open.iter().all(was_open) {
            self.presumed.clear();
        }
        self.upstreams.insert(source.clone(), upstream);
    }
}

fn object(address: &Address, id: &Value, key: &DigestKey) -> Option<String> {
    (!is_empty(id)).then(|| key.digest(&format!("{} {id}", address.resource_type)))
}
