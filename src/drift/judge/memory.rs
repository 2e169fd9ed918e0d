//! Holding remembered findings against what is seen now.

use std::collections::BTreeMap;

use serde_json::Value;

use super::case::Case;
use super::real::Verdicts;
use super::shared::Shared;
use super::{Baseline, JudgeInput, Memory};
use crate::drift::compare::Delta;
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::Kind;
use crate::drift::model::values::is_empty;
use crate::drift::secrets::DigestKey;
use crate::graph::address::Address;

/// What tells one object from another at the same address, and finds it again at a new one.
pub(super) fn object_identity(key: &DigestKey, address: &Address, attributes: &Value) -> Option<String> {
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
            identity_at(address)
                .into_iter()
                .for_each(|identity| holders.entry(identity).or_default().push(address));
        }
        holders
    });
    let mut by_resource: BTreeMap<Address, Vec<&TrackedFinding>> = BTreeMap::new();
    for tracked in &memory.findings {
        let (was_at, object) = (&tracked.grounds.state_address, &tracked.grounds.object);
        let elsewhere =
            object.as_ref().filter(|_| identity_at(was_at) != *object).and_then(|object| holders.get(object));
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
    shared: &Shared<'_>,
    stored_at: &Address,
    state: &Value,
    open: impl Fn(&Value) -> Value,
) -> Option<Value> {
    let own = shared.memory.baselines.get(stored_at).and_then(Baseline::object);
    let own = own.filter(|sealed| open(&sealed["id"]) == state["id"]);
    let left_behind = || {
        let ids = stored_forms(shared.input.knowledge.key, &state["id"]);
        ids.iter()
            .find_map(|id| shared.vacated.get(&(stored_at.resource_type.as_str(), id.to_string())).copied())
    };
    own.as_ref().or_else(left_behind).map(open)
}

/// A baseline holds an ID as it is, or sealed if it is a secret.
fn stored_forms(key: &DigestKey, id: &Value) -> [Value; 2] {
    [id.clone(), key.seal(id).into()]
}

/// While the state still holds a drifted value, the drift is only dormant: no plan would show its return.
pub(super) fn as_remembered(kind: Kind, evidence: Evidence) -> (Kind, Evidence) {
    if kind != Kind::StateStale || !evidence.undoes_drift {
        return (kind, evidence);
    }
    let delta = evidence.delta.inverse();
    (Kind::OutOfBand, Evidence { delta, absorbed: true, undoes_drift: false, ..evidence })
}

impl Case<'_> {
    /// Corrects a fresh verdict by what is remembered of the same value.
    pub fn recall(&self, (kind, fresh): (Kind, Evidence)) -> (Kind, Evidence) {
        let same_subject = |(kind, known): &&(Kind, Evidence)| {
            !kind.is_undeployed() && self.comparer.same_subject(&known.delta, &fresh.delta)
        };
        let Some((known_kind, known)) = self.remembered.iter().find(same_subject) else {
            return (kind, fresh);
        };
        let is_put_back =
            is_open(*known_kind, known) && self.comparer.shows(&self.real, &known.delta.inverse());
        let fresh = Evidence { undoes_drift: is_put_back, ..fresh };
        let is_unopposed = kind.is_drift() && !fresh.code_decides;
        let is_settled = matches!(known_kind, Kind::StateStale | Kind::ProviderChange);
        if is_unopposed && is_settled && self.comparer.same_outcome(&known.delta, &fresh.delta) {
            return (*known_kind, fresh);
        }
        let state_kept_expected = self.comparer.shows(&self.state, &known.delta.inverse());
        let state_is_deployed = fresh.code_decides
            && self.comparer.shows(&self.state, &Delta { after: fresh.other.clone(), ..fresh.delta.clone() });
        if !kind.is_drift() || !is_open(*known_kind, known) || state_kept_expected || state_is_deployed {
            return (kind, fresh);
        }
        // The state holds a drifted value, so it is no measure: real has gone back, or moved on.
        if is_put_back {
            return (Kind::StateStale, fresh);
        }
        let delta = Delta { before: known.delta.before.clone(), ..fresh.delta };
        (drift_kind(*known_kind), Evidence { delta, absorbed: true, ..fresh })
    }

    /// Remembered drift that no probe shows any more stays open, unless something settled it.
    pub fn carry_over(&self, fresh: &[Delta], verdicts: &mut Verdicts) {
        let open = || self.remembered.iter().filter(|(kind, known)| is_open(*kind, known));
        let is_fresh =
            |known: &Evidence| fresh.iter().any(|delta| self.comparer.same_subject(delta, &known.delta));
        let vanished = open().filter(|(_, known)| !is_fresh(known));
        verdicts.evidence.extend(vanished.filter_map(|(kind, known)| self.reconsider(*kind, known)));
    }

    fn reconsider(&self, kind: Kind, known: &Evidence) -> Option<(Kind, Evidence)> {
        let delta = Delta { after: self.comparer.value_at(&self.real, &known.delta), ..known.delta.clone() };
        let delta = if delta.element { known.delta.clone() } else { delta };
        if self.comparer.shows(&self.real, &delta.inverse())
            || self.comparer.is_noise(&delta)
            || self.noise_reason(&delta).is_some()
        {
            return None;
        }
        let mut evidence = Evidence { delta, absorbed: true, is_stored: true, ..known.clone() };
        if self.ignored_by(&evidence.delta).is_some() {
            return Some((Kind::Ignored, evidence));
        }
        // A replacement's plan says nothing of what the code leaves unset.
        let is_replaced = self.deploy.as_ref().is_some_and(|plan| plan.action.is_replace());
        match self.deploy.as_ref().filter(|plan| plan.touches(&evidence.delta) || !plan.keeps_object()) {
            Some(plan) if !plan.keeps_object() => {}
            Some(plan) if self.comparer.shows(&plan.after, &evidence.delta) => return None,
            Some(plan) => {
                evidence.other = self.comparer.value_at(&plan.after, &evidence.delta);
                evidence.code_decides = true;
            }
            None if self.code_is_known() && !is_replaced && self.code_sets_real(known) => return None,
            None => {}
        }
        Some((drift_kind(kind), evidence))
    }

    /// For a path that no plan would change: whether that is because the code asks for what is there.
    fn code_sets_real(&self, known: &Evidence) -> bool {
        let path = &known.delta.path;
        let is_mentioned = self.mentions(path.attribute());
        let is_computed = self.view.schema.is_computed(path);
        let is_literal = self.block.literal(path).is_some();
        if known.code_decides {
            return is_mentioned || !is_computed;
        }
        is_mentioned && (!known.mentioned || is_literal) && (path.0.len() == 1 || is_literal || !is_computed)
    }
}

/// Drift, or drift that the state absorbed and that a rule has silenced since.
pub(super) fn is_open(kind: Kind, evidence: &Evidence) -> bool {
    kind.is_drift() || (kind == Kind::Ignored && evidence.absorbed)
}

fn drift_kind(remembered: Kind) -> Kind {
    if remembered.is_drift() { remembered } else { Kind::OutOfBand }
}
