//! Real against code: the outcome of a normal plan, sealed so that it can be kept.
//!
//! It is given back only exactly as it was, so no verdict depends on whether a plan was run or kept.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::probe_result::ProbeResult;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{is_empty, walk};
use crate::drift::plan::{Diff, Plan, ResourceChange};
use crate::drift::secrets::{DigestKey, Seals, Unsealer};
use crate::drift::view::Knowledge;
use crate::graph::address::Address;
use crate::graph::state::State;

/// What a normal plan of some resources depends on, besides the code, the variables and the state.
pub struct Premises<'a> {
    /// Those resources and all that they depend on.
    pub read: BTreeSet<Address>,
    pub probed: &'a ProbeResult,
    pub state: &'a State,
}

#[derive(Serialize, Deserialize)]
pub struct CachedNormalPlan {
    changes: BTreeMap<Address, KeptChange>,
}

/// Most of a change is what the probe or the state has too, and a later scan has those again.
#[derive(Serialize, Deserialize)]
struct KeptChange {
    /// Without the values that the other fields stand for.
    sealed: ResourceChange,
    /// Before, the object was as the probe saw it.
    is_from_real: bool,
    /// The attributes that the change leaves as they were. None if that is all of the others.
    kept: Option<Vec<String>>,
    /// The attributes that it leaves as the state has them.
    as_stored: Vec<String>,
    /// Of the change in the clear, and of where known secrets stand in it.
    digest: String,
}

impl Premises<'_> {
    pub fn digest(&self, key: &DigestKey) -> String {
        let real = self.read.iter().map(|address| (address, self.real(address)));
        // Undeployed code can read a data source that the state knows no dependents of.
        let new_data =
            self.probed.data.iter().filter(|(address, _)| !self.state.instances.contains_key(address));
        let all = real.chain(new_data.map(|(address, values)| (address, Some(values))));
        key.digest(&String::from_iter(
            all.map(|read| key.digest(&serde_json::to_string(&read).unwrap_or_default())),
        ))
    }

    fn stored(&self, address: &Address) -> &Value {
        self.state.instances.get(address).map_or(&Value::Null, |instance| &instance.attributes)
    }

    /// None for a dependency in which the probe saw no drift.
    fn real(&self, address: &Address) -> Option<&Value> {
        self.probed.seen.get(address).map(|seen| &seen.real).or_else(|| self.probed.data.get(address))
    }
}

impl CachedNormalPlan {
    /// None if the plan is partial, rests on more than the premises, or saw the cloud differ from them.
    pub fn of(plan: &Plan, premises: &Premises<'_>, knowledge: &Knowledge<'_>) -> Option<CachedNormalPlan> {
        let keep = |address: &Address| {
            let change = plan.change(address)?;
            let is_as_probed = match premises.real(address) {
                Some(real) => *real == change.movement.before,
                None => !plan.drift.contains_key(address),
            };
            let is_covered = premises.read.contains(address) && is_as_probed;
            Some((
                address.clone(),
                is_covered.then(|| KeptChange::of(address, &change, premises, knowledge))??,
            ))
        };
        let changes = (!plan.errored).then(|| plan.changes.keys().map(keep).collect::<Option<_>>())??;
        Some(CachedNormalPlan { changes })
    }

    /// None if a secret in it is not at hand, or would no longer be known for one.
    pub fn open(&self, premises: &Premises<'_>, knowledge: &Knowledge<'_>) -> Option<Plan> {
        let mut plan = Plan::default();
        for (address, kept) in &self.changes {
            plan.add_packed_change(address.clone(), kept.open(address, premises, knowledge)?);
        }
        Some(plan)
    }
}

impl KeptChange {
    fn of(
        address: &Address,
        change: &ResourceChange,
        premises: &Premises<'_>,
        knowledge: &Knowledge<'_>,
    ) -> Option<KeptChange> {
        let Diff { before, after, sensitive, .. } = &change.movement;
        let (is_from_real, stored) = (premises.real(address).is_some(), premises.stored(address));
        let (mut rest, mut kept, mut as_stored) = (change.clone(), Vec::new(), Vec::new());
        if is_from_real {
            rest.movement.before = Value::Null;
        }
        if let Value::Object(attributes) = &mut rest.movement.after {
            attributes.retain(|name, value| {
                let mut sources = [(before, &mut kept), (stored, &mut as_stored)].into_iter();
                let source = sources.find(|(source, _)| source.get(name) == Some(value));
                source.map(|(_, names)| names.push(name.clone())).is_none()
            });
        }
        let keeps_all =
            (before.as_object().zip(after.as_object())).is_some_and(|(old, new)| old.keys().eq(new.keys()));
        let has_values = !(is_empty(&rest.movement.before) && is_empty(&rest.movement.after));
        let sides: &[&Value] = if has_values { &[before, after] } else { &[] };
        knowledge.view(address, sensitive, sides).seal_diff(&mut rest.movement);
        let copies = [before, after].map(|side| copies_of_secrets(side, knowledge));
        let digest = knowledge.key.digest(&serde_json::to_string(&(change, copies)).ok()?);
        Some(KeptChange { sealed: rest, is_from_real, kept: (!keeps_all).then_some(kept), as_stored, digest })
    }

    fn open(
        &self,
        address: &Address,
        premises: &Premises<'_>,
        knowledge: &Knowledge<'_>,
    ) -> Option<ResourceChange> {
        let (mut change, stored, real) =
            (self.sealed.clone(), premises.stored(address), premises.real(address));
        let Diff { before, after, .. } = &mut change.movement;
        let mut seals = Seals::default();
        [&*before, &*after].into_iter().for_each(|side| seals.add(side));
        let unsealer = Unsealer::for_seals_in(seals, knowledge.key, real.into_iter().chain([stored]));
        *before = if self.is_from_real { real?.clone() } else { unsealer.open(before) };
        *after = unsealer.open(after);
        if let Value::Object(attributes) = after {
            attributes.extend(self.as_stored.iter().map(|name| (name.clone(), stored[name].clone())));
            for (name, value) in before.as_object().into_iter().flatten() {
                if self.kept.as_ref().is_none_or(|kept| kept.contains(name)) {
                    attributes.entry(name).or_insert_with(|| value.clone());
                }
            }
        }
        let again = KeptChange::of(address, &change, premises, knowledge)?;
        (again.digest == self.digest && again.sealed == self.sealed).then_some(change)
    }
}

/// For each value that holds any: how many values come before it, and where in it they stand.
fn copies_of_secrets(object: &Value, knowledge: &Knowledge<'_>) -> Vec<(usize, Vec<Range<usize>>)> {
    let (mut copies, mut position) = (Vec::new(), 0);
    walk(&mut AttributePath::default(), object, &mut |_, inner| {
        if knowledge.secrets.holds_known(inner) {
            copies.push((
                position,
                inner.as_str().map(|text| knowledge.secrets.copies_in(text)).unwrap_or_default(),
            ));
        }
        position += 1;
    });
    copies
}
