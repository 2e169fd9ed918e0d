//! How bad one difference is.

use serde_json::Value;

pub use super::access::Edits;
use super::access::{Access, is_within, leaves_others};
use super::{Movement, Rating};
use crate::drift::compare::Delta;
use crate::drift::estate::selectors::Selectors;
use crate::drift::model::finding::{MASK, Severity};
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::secrets::holds_seal;
use crate::drift::view::ResourceView;
use crate::graph::address::Address;

/// The worst rating of anything in the difference. It is "ignore" only if all of it is.
pub fn rate(view: &ResourceView<'_>, delta: &Delta) -> Rating {
    rate_among(view, delta, &Edits::of([delta]), &Value::Null)
}

/// The worst rating of one resource's differences, each read in the light of the others and of the object `real`.
pub fn rate_all<'a>(
    view: &ResourceView<'_>,
    deltas: impl IntoIterator<Item = &'a Delta>,
    real: &Value,
) -> Option<Rating> {
    let deltas = Vec::from_iter(deltas);
    let edits = Edits::of(deltas.iter().copied());
    worst(deltas.iter().map(|delta| rate_among(view, delta, &edits, real)))
}

/// One of a resource's differences, read as [`rate_all`] reads it.
pub fn rate_among(view: &ResourceView<'_>, delta: &Delta, edits: &Edits<'_>, real: &Value) -> Rating {
    let base = delta.value_path();
    let sides = [&delta.before, &delta.after];
    let (narrows, leaves_others) = (edits.narrows(delta), leaves_others(delta, real));
    let mut ratings = Vec::new();
    for (path, movement) in Movement::all_in(delta) {
        let movement = Movement { narrows, leaves_others, ..movement };
        let rating = rate_movement(view, &path, Some(movement));
        ratings.push(match edits.access(delta, movement) {
            Some(access) if !view.rules.is_rated_by_user(&path, Some(movement)) => by_access(access, rating),
            _ => rating,
        });
    }
    if !narrows && !is_rated_by_user(view, delta) {
        ratings.extend(read_otherwise(view, delta, edits).into_iter().filter(|rating| rating.exposes));
    }
    let worst =
        view.rules.rate_element(delta).or_else(|| worst(ratings)).unwrap_or_else(|| rate_path(view, &base));
    let is_masked = || sides.iter().any(|side| holds_seal(&view.seal(&base, side)));
    if worst.severity == Some(Severity::Low) && is_masked() {
        return built_in(Severity::Medium, "a sensitive value is never low");
    }
    unless_functional(view, &delta.path, whole(delta), tag_key(delta), worst)
}

/// An edited element of a set is also a switch that moved, and one of a list is also an element that came.
fn read_otherwise(view: &ResourceView<'_>, delta: &Delta, edits: &Edits<'_>) -> Vec<Rating> {
    let mut ratings = Vec::new();
    if let Some(edit) = edits.only_field_moved(delta) {
        for (path, movement) in Movement::all_in(&edit).iter().filter(|(_, moved)| moved.to.is_boolean()) {
            ratings.push(rate_movement(view, path, Some(*movement)));
        }
    }
    let is_in_list = !delta.element && matches!(delta.place().0.last(), Some(Step::Index(_)));
    if is_in_list && delta.after.is_string() && !is_within(&delta.after, &delta.before) {
        ratings.push(rate_movement(view, &delta.place(), Some(Movement::new(&Value::Null, &delta.after))));
    }
    ratings
}

fn by_access(access: Access, rating: Rating) -> Rating {
    match (access, rating.severity) {
        (_, None) => rating,
        (Access::Widens, Some(Severity::High)) => Rating { exposes: true, ..rating },
        (Access::Widens, _) => Rating { exposes: true, ..built_in(Severity::High, "a policy allows more") },
        (Access::Tightens, _) => built_in(Severity::Medium, "a policy only allows less"),
    }
}

/// The first of the worst, and among those one that exposes.
pub fn worst(ratings: impl IntoIterator<Item = Rating>) -> Option<Rating> {
    let ratings = Vec::from_iter(ratings);
    let exposes = ratings.iter().any(|rating| rating.exposes);
    let rank = |rating: &Rating| (rating.severity, rating.exposes, rating.names_path);
    ratings.into_iter().rev().max_by_key(rank).map(|worst| Rating { exposes, ..worst })
}

/// The difference as one movement.
pub fn whole(delta: &Delta) -> Option<Movement<'_>> {
    Some(Movement::new(&delta.before, &delta.after))
}

/// Why a difference that [`rate`] calls low is not: something selects on it. Only a rule of the user's
/// that names that very key says otherwise.
pub fn rate_selected(
    view: &ResourceView<'_>,
    address: &Address,
    delta: &Delta,
    selectors: &Selectors<'_>,
) -> Option<Rating> {
    // What else the built-in rules call low is a description, which can be searched by as well.
    let key = tag_key(delta).or_else(|| (!is_rated_by_user(view, delta)).then_some("description"))?;
    let selecting = selectors.selecting(address, key)?;
    let is_secret = holds_seal(&view.seal(&AttributePath::default(), &key.into()));
    let reason = format!("{selecting} {}", if is_secret { MASK } else { key });
    let is_raised = rate(view, delta).severity == Some(Severity::Low)
        && (delta.element || !view.rules.is_named_by_user(&delta.path, whole(delta)));
    is_raised.then(|| Rating {
        reason: Some(reason),
        ..built_in(Severity::Medium, "something selects on this key")
    })
}

/// Whether the user's own rules rate all of the difference.
pub fn is_rated_by_user(view: &ResourceView<'_>, delta: &Delta) -> bool {
    view.rules.rate_element(delta).is_some()
        || (view.rules.has_users_rule()
            && Movement::all_in(delta)
                .iter()
                .all(|(path, movement)| view.rules.is_rated_by_user(path, Some(*movement))))
}

/// The key of the tag or label that a difference is about, if it is about one.
pub fn tag_key(delta: &Delta) -> Option<&str> {
    // An element is a whole tag in a set of them, or else a part of a tag's JSON value.
    let is_whole_tag = delta.element && holds_tags(delta.path.0.last());
    tag_key_at(&delta.path).or_else(|| delta.subject()["key"].as_str().filter(|_| is_whole_tag))
}

fn tag_key_at(path: &AttributePath) -> Option<&str> {
    match path.0.as_slice() {
        [.., map, Step::Key(key)] if holds_tags(Some(map)) => Some(key),
        _ => None,
    }
}

fn holds_tags(step: Option<&Step>) -> bool {
    matches!(step, Some(Step::Key(name)) if name.contains("tag") || name.contains("label"))
}

fn unless_functional(
    view: &ResourceView<'_>,
    path: &AttributePath,
    movement: Option<Movement<'_>>,
    key: Option<&str>,
    rating: Rating,
) -> Rating {
    if rating.severity != Some(Severity::Low) || view.rules.is_rated_by_user(path, movement) {
        return rating;
    }
    key.and_then(|key| view.rules.rate_key(key)).unwrap_or(rating)
}

pub fn built_in(severity: Severity, rule: &str) -> Rating {
    Rating { severity: Some(severity), rule: rule.to_owned(), ..Rating::default() }
}

/// The worst that a change at this path can be.
pub fn rate_path(view: &ResourceView<'_>, path: &AttributePath) -> Rating {
    rate_movement(view, path, None)
}

fn rate_movement(view: &ResourceView<'_>, path: &AttributePath, movement: Option<Movement<'_>>) -> Rating {
    let rating = match view.rules.rate_movement(path, movement) {
        Some(rating) => rating,
        None if view.is_sensitive(path) => built_in(Severity::High, "a secret changed"),
        None => built_in(Severity::Medium, "no rule knows this path"),
    };
    unless_functional(view, path, movement, tag_key_at(path), rating)
}
