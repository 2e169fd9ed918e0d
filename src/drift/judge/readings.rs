//! What the data sources that resources depend on have read, as digests, and which values never rest.
//!
//! A new credential or a lease's time differs at every read. Planning the code again for it tells nothing new.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::probe_result::ProbeResult;
use crate::drift::model::values::without_types;
use crate::drift::secrets::DigestKey;
use crate::graph::address::Address;
use crate::graph::state::State;

/// A value is restless once so many scans in a row have each read a new one.
const RESTLESS_AFTER: u8 = 3;

/// For each data source, the digest of each attribute.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Readings(BTreeMap<Address, BTreeMap<String, String>>);

/// The attributes that are not as the state has them: each one's last digest, and how often in a row it has moved.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Movements(BTreeMap<Address, BTreeMap<String, (String, u8)>>);

impl Readings {
    /// Of those data sources among `read`.
    pub fn probed(probed: &ProbeResult, read: &[Address], state: &State, key: &DigestKey) -> Readings {
        Readings::of(read.iter().filter_map(|address| probed.data.get_key_value(address)), state, key)
    }

    pub(super) fn of<'a>(
        values: impl Iterator<Item = (&'a Address, &'a Value)>,
        state: &State,
        key: &DigestKey,
    ) -> Readings {
        let of_managed = state.dependencies.iter().filter(|(resource, _)| resource.is_managed());
        let used: BTreeSet<&Address> =
            of_managed.flat_map(|(_, blocks)| blocks).filter(|block| !block.is_managed()).collect();
        let inputs = values.filter(|(address, _)| !address.is_managed() && used.contains(&address.block()));
        Readings(inputs.map(|(address, object)| (address.clone(), digests(object, key))).collect())
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Address> {
        self.0.keys()
    }

    /// Whether all of these are as `earlier` has them, but for what is restless.
    pub(super) fn agree_with(&self, earlier: &Readings, movements: &Movements) -> bool {
        self.0.iter().all(|(address, attributes)| {
            earlier.0.get(address).is_some_and(|earlier| {
                let mut moved = attributes.iter().filter(|(name, digest)| earlier.get(*name) != Some(digest));
                moved.all(|(name, _)| {
                    movements.of(address, name).is_some_and(|(_, row)| *row >= RESTLESS_AFTER)
                })
            })
        })
    }
}

impl Movements {
    /// After one more scan. A value that is the same as last time, or as in the state, starts again from nothing.
    pub fn after(&self, readings: &Readings, state: &State, key: &DigestKey) -> Movements {
        let mut next = self.clone();
        for (address, attributes) in &readings.0 {
            let stored =
                state.instances.get(address).map(|stored| digests(&without_types(&stored.attributes), key));
            let mut moved = BTreeMap::new();
            for (name, digest) in attributes {
                let row = match self.of(address, name) {
                    _ if stored.as_ref().and_then(|stored| stored.get(name)) == Some(digest) => continue,
                    Some((last, _)) if last == digest => 0,
                    Some((_, row)) => RESTLESS_AFTER.min(row.saturating_add(1)),
                    None => 1,
                };
                moved.insert(name.clone(), (digest.clone(), row));
            }
            next.0.insert(address.clone(), moved);
        }
        next.0.retain(|address, moved| !moved.is_empty() && state.instances.contains_key(address));
        next
    }

    fn of(&self, address: &Address, attribute: &str) -> Option<&(String, u8)> {
        self.0.get(address)?.get(attribute)
    }
}

fn digests(object: &Value, key: &DigestKey) -> BTreeMap<String, String> {
    let attributes = object.as_object().into_iter().flatten();
    attributes.map(|(name, value)| (name.clone(), key.digest(&value.to_string()))).collect()
}
