//! What the probes' plans said of each object, packed: as JSON values it would take ten times the memory.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use crate::drift::plan::configuration::Configuration;
use crate::drift::plan::{Object, Plan, ResourceChange};
use crate::graph::address::Address;

#[derive(Default)]
pub(super) struct Shown {
    /// The variables and the configuration.
    frame: Box<[u8]>,
    /// By the address in the state.
    objects: BTreeMap<Address, Box<[u8]>>,
}

/// The address in the code, with its drift, its change and its object.
type Unpacked = (Address, Option<ResourceChange>, Option<ResourceChange>, Option<Object>);

impl Shown {
    /// What the plan has not `refreshed` is still a source of secrets, and is kept where nothing better is.
    pub fn take_in(&mut self, plan: &Plan, refreshed: &BTreeSet<Address>) {
        self.frame = packed(&(&plan.variables, &plan.configuration));
        let in_code = code_addresses(plan);
        let moved: BTreeSet<&Address> = in_code.values().copied().collect();
        let listed = plan.objects.keys().filter(|address| !moved.contains(address));
        let missing: Vec<_> = listed.filter(|address| !self.objects.contains_key(address)).collect();
        for stored_at in refreshed.iter().chain(missing.into_iter().filter(|it| !refreshed.contains(it))) {
            let address = in_code.get(stored_at).copied().unwrap_or(stored_at);
            let entry =
                (address, plan.drift.get(address), plan.changes.get(address), plan.objects.get(address));
            self.objects.insert(stored_at.clone(), packed(&entry));
        }
    }

    pub fn plan(&self, standing: &BTreeSet<Address>) -> Option<Plan> {
        let (variables, configuration): (BTreeMap<String, Value>, Configuration) =
            rmp_serde::from_slice(&self.frame).ok()?;
        let mut plan = Plan { variables, configuration, ..Plan::default() };
        for (stored_at, entry) in &self.objects {
            let (address, drift, change, object): Unpacked = rmp_serde::from_slice(entry).ok()?;
            if standing.contains(stored_at) {
                plan.drift.extend(drift.map(|drift| (address.clone(), drift)));
                plan.changes.extend(change.map(|change| (address.clone(), change)));
            } else if plan.objects.contains_key(&address) {
                // A targeted plan lists what it left out under its old address, which may be another's new one.
                continue;
            }
            plan.objects.extend(object.map(|object| (address, object)));
        }
        Some(plan)
    }

    pub fn bytes(&self) -> usize {
        self.frame.len() + self.objects.values().map(|entry| entry.len()).sum::<usize>()
    }
}

/// By the address in the state, for the moves that are not deployed.
pub(super) fn code_addresses(plan: &Plan) -> BTreeMap<&Address, &Address> {
    plan.moves().collect()
}

/// What cannot be packed cannot be unpacked either, and then the engine probes.
fn packed(value: &impl Serialize) -> Box<[u8]> {
    rmp_serde::to_vec_named(value).unwrap_or_default().into()
}
