//! How old an object can be at most, where it has a lifetime and does not say when it was made.
//!
//! One that came into the state between two scans is no older than the first of them.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::memory::object_identity;
use super::probe_result::ProbeResult;
use crate::drift::view::Knowledge;
use crate::graph::state::State;

/// A deploy makes an object before it stores the state that has it.
const STORED_WITHIN: TimeDelta = TimeDelta::minutes(15);

#[derive(Default, Serialize, Deserialize)]
pub struct Births {
    /// Keyed as the objects are, so that they do not all look new under another key.
    lineage: String,
    serial: u64,
    read_at: DateTime<Utc>,
    /// By identity, a time before which each did not exist. None for those that were there at first sight.
    objects: BTreeMap<String, Option<DateTime<Utc>>>,
}

impl Births {
    /// Takes in a state that was read at `read_at`, or just after.
    pub fn after(self, state: &State, read_at: DateTime<Utc>, knowledge: &Knowledge<'_>) -> Births {
        let lineage = knowledge.key.digest(&state.lineage);
        let is_same_state = lineage == self.lineage;
        if is_same_state && read_at < self.read_at {
            return self;
        }
        let was_deployed = is_same_state && state.serial > self.serial;
        let of_newcomers = self.read_at.checked_sub_signed(STORED_WITHIN).filter(|_| was_deployed);
        let mut objects = BTreeMap::new();
        for (address, instance) in state.managed() {
            if knowledge.rules.timers(address).iter().any(|timer| timer.lifetime.is_some())
                && let Some(identity) = object_identity(knowledge.key, address, &instance.attributes)
            {
                let made_after = self.objects.get(&identity).copied().unwrap_or(of_newcomers);
                objects.insert(identity, made_after);
            }
        }
        Births { lineage, serial: state.serial, read_at, objects }
    }

    /// Tells of the objects that are gone.
    pub fn note_in(&self, probed: &mut ProbeResult, knowledge: &Knowledge<'_>) {
        for (address, seen) in probed.seen.iter_mut().filter(|(_, seen)| seen.real.is_null()) {
            let identity = object_identity(knowledge.key, address, &seen.state());
            seen.made_after = identity.and_then(|identity| *self.objects.get(&identity)?);
        }
    }
}
