//! Holding remembered findings against what is seen now.

use std::collections::BTreeMap;

use serde_json::Value;

use super::case::Case;
use super::real::{ResourceVerdicts, Verdict};
use super::stack_context::StackContext;
use super::{Baseline, JudgeInput, Memory};
use crate::drift::compare::{BySubject, Delta};
use crate::drift::model::absorption::{Event, StateHolds, is_open, transition};
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::Kind;
use crate::drift::model::values::is_empty;
use crate::drift::secrets::DigestKey;
use crate::graph::address::Address;

/// What tells one object from another at the same address, and finds it again at a new one.
pub fn object_identity(key: &DigestKey, address: &Address, attributes: &Value) -> Option<String> {
    let id = attributes.get("id").filter(|id| !is_empty(id))?;
    Some(key.digest(&format!("{} {id}", address.resource_type)))
}

/// Whether one of the `earlier` findings was made on another object than this.
pub(super) fn is_new_object(
    key: &DigestKey,
    address: &Address,
    attributes: &Value,
    earlier: &[&TrackedFinding],
) -> bool {
    let mut known = earlier.iter().filter_map(|tracked| tracked.grounds.object.as_ref());
    known.any(|object| object_identity(key, address, attributes).is_some_and(|now| now != *object))
}

/// Remembered findings by their resource's present address in the state, following moves.
pub(super) fn by_resource<'a>(
    input: &JudgeInput<'_>,
    memory: &'a Memory,
) -> BTreeMap<Address, Vec<&'a TrackedFinding>> {
    let JudgeInput { state, knowledge, .. } = input;
    let identity_at = |address: &Address| {
        object_identity(knowledge.key, address, &state.instances.get(address)?.attributes)
    };
    // Two resources can share an ID, as one name in two regions does. One that had it before did not move.
    let has_just_come = |address: &Address, attributes: &Value| {
        let earlier = memory.baselines.get(address).and_then(Baseline::object);
        earlier.is_none_or(|earlier| !stored_forms(knowledge.key, &attributes["id"]).contains(&earlier["id"]))
    };
    let holders = std::cell::LazyCell::new(|| {
        let mut holders: BTreeMap<String, Vec<&Address>> = BTreeMap::new();
        for (address, _) in state.managed().filter(|(at, instance)| has_just_come(at, &instance.attributes)) {
            if let Some(identity) = identity_at(address) {
                holders.entry(identity).or_default().push(address);
            }
        }
        holders
    });
    let mut by_resource: BTreeMap<Address, Vec<&TrackedFinding>> = BTreeMap::new();
    for tracked in &memory.findings {
        let was_at = &tracked.grounds.state_address;
        let elsewhere = match &tracked.grounds.object {
            Some(object) if identity_at(was_at).as_ref() != Some(object) => holders.get(object),
            _ => None,
        };
        let now_at = match elsewhere.map(Vec::as_slice) {
            Some([only]) => only,
            _ if state.instances.contains_key(was_at) => was_at,
            _ => &tracked.finding.address,
        };
        by_resource.entry(now_at.clone()).or_default().push(tracked);
    }
    by_resource
}

/// The same object as it was last judged, at this address or at one that it has left.
pub(super) fn baseline_of(
    stack: &StackContext<'_>,
    stored_at: &Address,
    state: &Value,
    open: impl Fn(&Value) -> Value,
) -> Option<Value> {
    let own = stack.memory.baselines.get(stored_at).and_then(Baseline::object);
    let own = own.filter(|sealed| open(&sealed["id"]) == state["id"]);
    let left_behind = || {
        let ids = stored_forms(stack.input.knowledge.key, &state["id"]);
        ids.iter()
            .find_map(|id| stack.vacated.get(&(stored_at.resource_type.as_str(), id.to_string())).copied())
    };
    own.as_ref().or_else(left_behind).map(open)
}

/// A baseline holds an ID as it is, or sealed if it is a secret.
fn stored_forms(key: &DigestKey, id: &Value) -> [Value; 2] {
    [id.clone(), key.seal(id).into()]
}

/// Stored evidence as this scan takes it. Drift that is only dormant is turned to face as it did when open.
pub(super) fn recalled(stored_kind: Kind, mut evidence: Evidence) -> Verdict {
    let (kind, state) = transition(stored_kind, evidence.state, Event::Recalled);
    if state != evidence.state {
        evidence.delta = evidence.delta.inverse();
    }
    (kind, Evidence { state, ..evidence })
}

impl Case<'_> {
    /// Corrects a fresh verdict by what is remembered of the same value.
    pub fn correct_by_memory(&self, (mut kind, mut fresh): Verdict) -> Verdict {
        let mut earlier = self.remembered.about(&self.comparer, &fresh.delta);
        let Some((known_kind, known)) = earlier.find(|(kind, _)| !kind.is_undeployed()) else {
            return (kind, fresh);
        };
        let is_unopposed = kind.is_drift() && !fresh.code_decides;
        let was_explained = matches!(known_kind, Kind::StateStale | Kind::ProviderChange);
        // Code that had taken the real value has gone back, as when a merge is reverted.
        let has_lapsed = *known_kind == Kind::StateStale && known.code_decides && self.code_is_known();
        if is_unopposed
            && was_explained
            && !has_lapsed
            && self.comparer.same_outcome(&known.delta, &fresh.delta)
        {
            return (*known_kind, fresh);
        }
        if !is_open(*known_kind, known.state) {
            return (kind, fresh);
        }
        if self.comparer.shows(&self.real, &known.delta.inverse()) {
            (kind, fresh.state) = transition(kind, fresh.state, Event::PutBack);
        }
        let state_kept_expected = self.comparer.shows(&self.state, &known.delta.inverse());
        let state_is_deployed = fresh.code_decides
            && self.comparer.shows(&self.state, &Delta { after: fresh.other.clone(), ..fresh.delta.clone() });
        if !state_kept_expected && !state_is_deployed {
            (kind, fresh.state) = transition(kind, fresh.state, Event::AbsorbedBefore(*known_kind));
        }
        if fresh.state == StateHolds::EarlierDrift {
            fresh.delta.before = known.delta.before.clone();
        }
        (kind, fresh)
    }

    /// Remembered drift that no probe shows any more stays open, unless something ended it.
    pub fn carry_over(&self, fresh: &[Delta], verdicts: &mut ResourceVerdicts) {
        let shown = std::cell::LazyCell::new(|| BySubject::of(&self.comparer, fresh));
        for (kind, known) in self.remembered.iter() {
            if is_open(*kind, known.state) && !shown.has(&self.comparer, &known.delta) {
                // Code that now sets the value ends it, and an expression that comes out as null does not.
                verdicts.needs_evaluated_code |= self.names(known.delta.path.attribute())
                    && self.view.schema.is_computed(&known.delta.path)
                    && !self.comparer.shows(&self.real, &known.delta.inverse());
                verdicts.evidence.extend(self.reconsider(*kind, known));
            }
        }
    }

    fn reconsider(&self, kind: Kind, known: &Evidence) -> Option<Verdict> {
        let delta = Delta { after: self.comparer.value_at(&self.real, &known.delta), ..known.delta.clone() };
        let delta = if delta.element { known.delta.clone() } else { delta };
        if self.comparer.shows(&self.real, &delta.inverse())
            || self.comparer.is_noise(&delta)
            || self.noise_reason(&delta).is_some()
        {
            return None;
        }
        let (kind, state) = transition(kind, known.state, Event::NoLongerPlanned);
        let mut evidence = Evidence { delta, state, ..known.clone() };
        if self.ignored_by(&evidence.delta).is_some() {
            let (kind, state) = transition(kind, state, Event::Silenced);
            return Some((kind, Evidence { state, other: self.code_value(&evidence.delta), ..evidence }));
        }
        // A replacement's plan says nothing of what the code leaves unset.
        let is_replaced = self.deploy.as_ref().is_some_and(|plan| plan.action.is_replace());
        match self.deploy.as_ref().filter(|plan| plan.touches(&evidence.delta) || !plan.keeps_object()) {
            Some(plan) if !plan.keeps_object() => {}
            Some(plan) if self.comparer.will_show(&plan.after, &evidence.delta) => return None,
            Some(plan) => {
                evidence.other = self.comparer.value_at(&plan.after, &evidence.delta);
                evidence.code_decides = true;
            }
            None if self.code_is_known() && !is_replaced && self.code_sets_real(known, &evidence.delta) => {
                return None;
            }
            None => {}
        }
        Some((kind, evidence))
    }

    /// For a path that no plan would change: whether that is because the code asks for what is there.
    fn code_sets_real(&self, known: &Evidence, delta: &Delta) -> bool {
        let path = &known.delta.path;
        let is_mentioned = self.mentions(path.attribute());
        let is_computed = self.view.schema.is_computed(path);
        let is_literal = self.block.literal(path).is_some();
        if self.evaluated.is_some() && !known.code_decides {
            let is_set = self.code_sets(delta, &delta.place()) == Some(true);
            return is_set && (self.code_value(delta) == delta.after || self.takes_real_for_code(delta));
        }
        if known.code_decides {
            return is_mentioned || !is_computed;
        }
        is_mentioned && (!known.mentioned || is_literal) && (path.0.len() == 1 || is_literal || !is_computed)
    }
}
