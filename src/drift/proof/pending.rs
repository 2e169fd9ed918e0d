//! Adopting a part of a document or a set whose other parts have undeployed code.

use serde_json::{Map, Value};

use crate::drift::compare::{Comparer, Delta};
use crate::drift::model::evidence::Evidence;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::document;

/// The document that the code is to have at `path`: the planned one, with only the `deltas` taken from real.
/// None if undeployed code has moved the parts that they are about. `real` and `planned` are whole objects.
pub fn adopted_document(
    path: &AttributePath,
    deltas: &[&Delta],
    (real, planned): (&Value, &Value),
    comparer: &Comparer<'_>,
) -> Option<Value> {
    let as_real = path.find(real).cloned().unwrap_or_default();
    let (Some(actual), Some(mut adopted)) = (document(&as_real), path.find(planned).and_then(document))
    else {
        return Some(as_real);
    };
    for delta in deltas.iter().filter(|delta| delta.path == *path) {
        let (last, parents) = delta.inside.0.split_last()?;
        let (mut parent, mut twin) = (&mut adopted, &actual);
        for step in parents {
            (parent, twin) = (member(parent, twin, step)?, step.find(twin).unwrap_or(&Value::Null));
        }
        let slot = member(parent, twin, last)?;
        *slot = if delta.element { with_element(slot.take(), delta, comparer) } else { delta.after.clone() };
        if let (true, Step::Key(key), Some(members)) = (slot.is_null(), last, parent.as_object_mut()) {
            members.remove(key);
        }
    }
    let (path, inside, after) = (path.clone(), AttributePath::default(), Value::from(adopted.to_string()));
    let whole = Delta { path, inside, element: false, before: Value::Null, after };
    // Where nothing is undeployed, the cloud's own spelling is kept.
    Some(if comparer.shows(real, &whole) { as_real } else { whole.after })
}

/// Whether a new element may be a person's version of one that undeployed code changes or removes. Adopting it would
/// bring back what the code has taken out.
pub fn is_disputed(
    evidence: &Evidence,
    all: &[&Delta],
    (state, real, planned): (&Value, &Value, &Value),
    comparer: &Comparer<'_>,
) -> bool {
    let new = &evidence.delta;
    if !new.element || !new.after.is_object() {
        return false;
    }
    let beside = |before: &Value, after: &Value| {
        let mut deltas = comparer.compare(before, after).deltas;
        deltas.retain(|delta| delta.element && delta.place() == new.place());
        deltas
    };
    if evidence.state.is_absorbed() {
        // The state no longer tells what was deployed, so any other new element of the code may be its rival.
        let is_undeployed = |other: &Delta| all.iter().all(|own| !comparer.same_subject(own, other));
        return beside(real, planned).iter().any(|other| !other.after.is_null() && is_undeployed(other));
    }
    beside(state, real).iter().any(|gone| gone.after.is_null() && comparer.shows(planned, gone))
}

/// A position means the same only in lists of the same length.
fn member<'v>(parent: &'v mut Value, twin: &Value, step: &Step) -> Option<&'v mut Value> {
    if parent.is_null() {
        *parent = Map::new().into();
    }
    match (parent, step) {
        (Value::Object(members), Step::Key(key)) => Some(members.entry(key).or_insert(Value::Null)),
        (Value::Array(items), Step::Index(at)) if twin.as_array().map(Vec::len) == Some(items.len()) => {
            items.get_mut(*at)
        }
        _ => None,
    }
}

fn with_element(list: Value, delta: &Delta, comparer: &Comparer<'_>) -> Value {
    let mut items = match list {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        single => vec![single],
    };
    items.retain(|item| !comparer.same_subject(delta, &Delta { after: item.clone(), ..delta.clone() }));
    items.extend(Some(delta.after.clone()).filter(|new| !new.is_null()));
    items.into()
}
