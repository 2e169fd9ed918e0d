//! Real against code: the outcome of a normal plan, sealed so that it can be kept.
//!
//! It is given back only exactly as it was, so no verdict depends on whether a plan was run or kept.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::probe_result::ProbeResult;
use crate::drift::plan::{Diff, Plan, ResourceChange};
use crate::drift::secrets::Unsealer;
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
    sealed: BTreeMap<Address, ResourceChange>,
    /// Of the changes in the clear.
    digest: String,
}

impl Premises<'_> {
    /// It holds secrets, so only its keyed digest may be stored.
    pub fn text(&self) -> String {
        let real: Vec<_> = self.read.iter().map(|address| (address, self.real(address))).collect();
        // Undeployed code can read a data source that the state knows no dependents of.
        let new_data =
            self.probed.data.iter().filter(|(address, _)| !self.state.instances.contains_key(address));
        json!([real, new_data.collect::<Vec<_>>()]).to_string()
    }

    /// None for a dependency in which the probe saw no drift.
    fn real(&self, address: &Address) -> Option<&Value> {
        self.probed.seen.get(address).map(|seen| &seen.real).or_else(|| self.probed.data.get(address))
    }
}

impl CachedNormalPlan {
    /// None if the plan is partial, rests on more than the premises, or saw the cloud differ from them.
    pub fn of(plan: &Plan, premises: &Premises<'_>, knowledge: &Knowledge<'_>) -> Option<CachedNormalPlan> {
        let is_covered = |(address, change): (&Address, &ResourceChange)| {
            let is_as_probed = match premises.real(address) {
                Some(real) => *real == change.movement.before,
                None => !plan.drift.contains_key(address),
            };
            premises.read.contains(address) && is_as_probed
        };
        let kept = CachedNormalPlan { sealed: sealed(plan, knowledge), digest: digest(plan, knowledge)? };
        (!plan.errored && plan.changes.iter().all(is_covered)).then_some(kept)
    }

    /// None if a secret in it is not at hand, or would no longer be known for one.
    pub fn open(&self, premises: &Premises<'_>, knowledge: &Knowledge<'_>) -> Option<Plan> {
        let open = |(address, change): (&Address, &ResourceChange)| {
            let stored = premises.state.instances.get(address).map(|instance| &instance.attributes);
            let unsealer = Unsealer::new(knowledge.key, stored.into_iter().chain(premises.real(address)));
            let mut change = change.clone();
            let Diff { before, after, .. } = &mut change.movement;
            (*before, *after) = (unsealer.open(before), unsealer.open(after));
            (address.clone(), change)
        };
        let plan = Plan { changes: self.sealed.iter().map(open).collect(), ..Plan::default() };
        (digest(&plan, knowledge)? == self.digest && sealed(&plan, knowledge) == self.sealed).then_some(plan)
    }
}

fn sealed(plan: &Plan, knowledge: &Knowledge<'_>) -> BTreeMap<Address, ResourceChange> {
    let mut changes = plan.changes.clone();
    for (address, ResourceChange { movement, .. }) in &mut changes {
        let view = knowledge.view(address, &movement.sensitive, &[&movement.before, &movement.after]);
        view.seal_diff(movement);
    }
    changes
}

fn digest(plan: &Plan, knowledge: &Knowledge<'_>) -> Option<String> {
    Some(knowledge.key.digest(&serde_json::to_string(&plan.changes).ok()?))
}
