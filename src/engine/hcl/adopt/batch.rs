//! Turns one resource's edits into a sequence that changes the least, and in which none disturbs another.

use serde_json::Value;

use super::Edit;
use super::elements::{is_padding, sources, without_sources};
use super::rewrite::next_move;
use crate::drift::model::path::AttributePath;
use crate::engine::hcl::syntax::Node;

/// A set, and one element of it.
pub type Element = (AttributePath, Value);

/// `bodies` are the resource's, before any edit.
pub fn prepare(edits: &[Edit], bodies: &[Node<'_>]) -> Vec<Edit> {
    let (mut sets, mut added, mut removed) = (Vec::new(), Vec::new(), Vec::new());
    for edit in edits.iter().cloned() {
        match edit {
            Edit::Set { path, value } => sets.push(Edit::set(path, value.as_ref())),
            Edit::AddElement { path, element } => added.push((path, element)),
            Edit::RemoveElement { path, element } => removed.push((path, element)),
            Edit::KeepEmpty { .. } => {}
        }
    }

    // A changed element arrives as one gone and one new. Editing it in place keeps its comments.
    let mut added = rejoined(&added);
    for old in rejoined(&removed) {
        let (Some(place), Some(successor)) = (place_of(&old, bodies), successor(&old, &added)) else {
            continue;
        };
        let (_, new) = added.remove(successor);
        sets.extend(changed_fields(&old.1, &new).map(|name| Edit::set(place.key(name), new.get(name))));
        removed.retain(|part| *part != old && !is_same_rule(part, &old));
    }

    // Removals go last, deepest and highest index first, so that none moves what another edit points at.
    let (mut removals, mut ordered): (Vec<_>, Vec<_>) =
        sets.into_iter().partition(|edit| matches!(edit, Edit::Set { value: None, .. }));
    ordered.extend(added.into_iter().map(|(path, element)| Edit::AddElement { path, element }));
    removals.extend(removed.into_iter().map(|(path, element)| Edit::RemoveElement { path, element }));
    ordered.sort_by(|one, other| one.path().cmp(other.path()));
    removals.sort_by(|one, other| other.path().cmp(one.path()));
    ordered.extend(removals);
    ordered
}

/// Puts rules that differ only in their source back together, which is how the provider reads them.
pub fn rejoined(elements: &[Element]) -> Vec<Element> {
    let mut joined: Vec<Element> = Vec::new();
    for element in elements {
        let Some((_, rule)) = joined.iter_mut().find(|earlier| is_same_rule(earlier, element)) else {
            joined.push(element.clone());
            continue;
        };
        for (name, more) in sources(&element.1) {
            match (&mut rule[name], more) {
                (Value::Array(values), Value::Array(more)) => values.extend(more.iter().cloned()),
                (field, _) => *field = more.clone(),
            }
        }
    }
    joined
}

pub fn is_same_rule((path, one): &Element, (other_path, other): &Element) -> bool {
    path == other_path && without_sources(one).is_some_and(|rest| Some(rest) == without_sources(other))
}

/// The path of the block or object that is exactly this element.
fn place_of((set, element): &Element, bodies: &[Node<'_>]) -> Option<AttributePath> {
    let removal = Edit::RemoveElement { path: set.clone(), element: element.clone() };
    let (_, mut found) = next_move(bodies, &removal).ok()?;
    Some(found.then.pop()?.path().clone()).filter(|place| place.0.len() == set.0.len() + 1)
}

/// The position of the added object most like `old`, if at least as many of its fields stay as change.
pub fn successor((set, old): &Element, added: &[Element]) -> Option<usize> {
    let fields = old.as_object()?;
    let candidates = added.iter().enumerate().filter(|(_, (path, new))| path == set && new.is_object());
    let alike = candidates.filter_map(|(position, (_, new))| {
        let kept =
            fields.iter().filter(|(name, value)| !is_padding(name, value) && new.get(name) == Some(value));
        let changed = changed_fields(old, new).count();
        (changed <= kept.count()).then_some((changed, position))
    });
    alike.min().map(|(_, position)| position)
}

pub fn changed_fields<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = &'a String> {
    let names = |value: &'a Value| value.as_object().into_iter().flat_map(|fields| fields.keys());
    let all = names(old).chain(names(new).filter(|name| old.get(name).is_none()));
    all.filter(|name| old.get(name) != new.get(name))
}
