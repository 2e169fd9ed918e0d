//! What the code should say for a finding: the values that have moved, or that the object is gone.

use serde_json::{Value, json};

use super::goals::moved;
use crate::drift::compare::{Comparer, Delta};
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::{Kind, UNKNOWN};
use crate::drift::model::values::{is_empty, without_types};
use crate::drift::plan::{Diff, Plan};
use crate::drift::proof::{Aim, adopted_document, is_disputed};
use crate::drift::secrets::holds_seal;
use crate::drift::view::{Knowledge, ResourceView};
use crate::engine::hcl::{Edit, Wish};
use crate::graph::address::Address;
use crate::graph::state::State;

/// `before` is a plan of the code as it is. The error says why the finding cannot be adopted.
pub(super) fn wish_for(
    goal: &TrackedFinding,
    state: &State,
    before: &Plan,
    knowledge: &Knowledge<'_>,
) -> Result<(Aim, Wish), String> {
    let address = &goal.finding.address;
    let stale = || format!("{address} has changed since it was last scanned; scan it again first");
    let current = |aim: Aim| if aim.is_current(before, knowledge) { Ok(aim) } else { Err(stale()) };
    if goal.finding.kind == Kind::Deleted {
        return Ok((current(Aim { address: address.clone(), deltas: None })?, Wish::Gone));
    }
    let change = before.changes.get(address).ok_or_else(stale)?;
    let Diff { before: real, after: planned, sensitive, .. } = &change.movement;
    let view = knowledge.view(address, sensitive, &[real, planned]);
    // More may be known to be secret now than when it was scanned.
    let mut evidence: Vec<Evidence> =
        moved(goal, knowledge.rules).into_iter().map(|evidence| evidence.sealed(&view)).collect();
    evidence.retain(|evidence| !view.is_companion(&evidence.delta.path));
    let stored = state.instances.get(&goal.grounds.state_address);
    let stored = stored.map(|instance| without_types(&instance.attributes)).unwrap_or_default();
    let planned = or_real(planned, real);
    let edits = edits_of(&evidence, address, (&stored, real, &planned), &view)?;
    let deltas = evidence.into_iter().map(|evidence| evidence.delta).collect();
    let aim = current(Aim { address: address.clone(), deltas: Some(deltas) })?;
    let deployed = view.seal(&Default::default(), &planned);
    Ok((aim, Wish::Values { edits, deployed }))
}

/// The planned object, with real's values where only an apply would tell.
fn or_real(planned: &Value, real: &Value) -> Value {
    match planned {
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), or_real(field, &real[name]))).collect()
        }
        Value::Array(items) => items.iter().enumerate().map(|(at, item)| or_real(item, &real[at])).collect(),
        _ if *planned == UNKNOWN => real.clone(),
        _ => planned.clone(),
    }
}

/// The edits that would make the code say what is `real`, wherever the evidence shows that it moved.
fn edits_of(
    evidence: &[Evidence],
    address: &Address,
    (state, real, planned): (&Value, &Value, &Value),
    view: &ResourceView<'_>,
) -> Result<Vec<Edit>, String> {
    let is_all_mentioned = evidence.iter().all(|evidence| evidence.mentioned);
    let (comparer, deltas) = (Comparer::new(view), Vec::from_iter(evidence.iter().map(|own| &own.delta)));
    let mut edits = Vec::new();
    for evidence in evidence {
        let Delta { path, inside, element, before, after } = evidence.delta.clone();
        let disputed = || {
            format!(
                "undeployed code changes the same part of {} of {address}, and adopting would undo that; change the \
                 code by hand",
                path.attribute()
            )
        };
        if is_disputed(evidence, &deltas, (state, real, planned), &comparer) {
            return Err(disputed());
        }
        let whole = match inside.is_empty() {
            true => None,
            false => {
                let document = adopted_document(&path, &deltas, (real, planned), &comparer);
                Some(view.seal(&path, &document.ok_or_else(disputed)?))
            }
        };
        if [&before, &after, &json!(path)].into_iter().chain(&whole).any(holds_seal) {
            return Err(format!(
                "the change to {address} holds a secret, which driftd never writes; change the code by hand"
            ));
        } else if view.schema.is_read_only(&path) {
            return Err(format!("no code can set {path} of {address}; use `driftd accept` instead"));
        }
        let is_emptied = element && inside.is_empty() && path.find(real).is_none_or(is_empty);
        let empty = Edit::KeepEmpty { path: path.clone() };
        if is_emptied && view.schema.needs_empty_list(&path) && !edits.contains(&empty) {
            edits.push(empty);
        }
        let edit = match (element && inside.is_empty(), after.is_null()) {
            (true, true) => Edit::RemoveElement { path, element: before },
            (true, false) if !is_all_mentioned && view.rules.is_echo(path.attribute()) => {
                return Err(format!(
                    "the code leaves {path} of {address} to separate resources, which an inline value would \
                     fight with; add one and import it"
                ));
            }
            (true, false) => Edit::AddElement { path, element: after },
            // A document is written whole.
            (false, _) => Edit::Set { path, value: whole.or(Some(after)).filter(|value| !value.is_null()) },
        };
        if !edits.contains(&edit) {
            edits.push(edit);
        }
    }
    Ok(edits)
}
