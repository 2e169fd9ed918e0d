//! What a wish comes to, and which change a version of the code needs next.

use serde_json::Value;

use super::Edit;
use super::batch::{Element, changed_fields, is_same_rule, rejoined, successor};
use super::change::{Action, Change, could_give, differences, likeness};
use super::elements::{sources, without_sources};
use super::program::values::{Gap, is_plain, is_unknown, is_verbatim, or_hole, part_at, parts, unknown};
use crate::drift::model::path::{AttributePath, Step};

#[derive(Clone)]
pub enum Goal {
    /// All of these are to hold at once. Each can take several changes.
    Values(Vec<Change>),
    Add(Element),
    /// With the elements that were deployed beside it.
    Remove(Element, Vec<Value>),
    /// Puts another scalar in the place of the one to remove.
    Replace(Element, Vec<Value>, Value),
    /// Takes out a list's element by its position.
    Drop(AttributePath),
}

pub enum Next {
    Done,
    Make(Change),
    NoSuchElement(AttributePath),
}

/// `fields` are what the code gives the resource now. Whatever moves elements comes last.
pub fn goals(edits: &[Edit], deployed: &Value, fields: &Value) -> Vec<Goal> {
    let (mut values, mut drops, mut added, mut removed) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let set = |path: &AttributePath, old: Option<&Value>, new: Option<&Value>| Change {
        path: path.0.clone(),
        action: Action::Set(new.cloned().unwrap_or_default()),
        deployed: old.filter(|_| old != new).cloned().unwrap_or_default(),
    };
    for edit in edits.iter().cloned() {
        match edit {
            Edit::Set { path, value: None } if matches!(path.0.last(), Some(Step::Index(_))) => {
                drops.push(path)
            }
            Edit::Set { path, value } => values.push(set(&path, path.find(deployed), value.as_ref())),
            Edit::AddElement { path, element } => added.push((path, element)),
            Edit::RemoveElement { path, element } => removed.push((path, element)),
            Edit::KeepEmpty { .. } => {}
        }
    }
    let beside = |(set, element): &Element| -> Vec<Value> {
        let all = set.find(deployed).into_iter().flat_map(parts).flat_map(split).map(|(_, part)| part);
        all.filter(|other| other != element && !split(element).iter().any(|(_, own)| own == other)).collect()
    };

    // A changed element arrives as one gone and one new. Editing it in place keeps its key and its comments.
    let (mut added, mut replaced) = (rejoined(&added), Vec::new());
    for old in rejoined(&removed) {
        let set_now = value_at(fields, &old.0.0);
        let whole = parts(&set_now).enumerate().map(|(at, it)| (vec![Step::Index(at)], it.clone())).collect();
        let next = if old.1.is_object() {
            successor(&old, &added)
        } else {
            added.iter().position(|(set, _)| *set == old.0)
        };
        let (Some(place), Some(next)) = (place_among(whole, &old.1, &beside(&old)), next) else { continue };
        let (place, (_, new)) = (old.0.join(&place), added.remove(next));
        if !old.1.is_object() {
            replaced.push(Goal::Replace(old.clone(), beside(&old), new.clone()));
        }
        values.extend(
            changed_fields(&old.1, &new).map(|name| set(&place.key(name), old.1.get(name), new.get(name))),
        );
        removed.retain(|part| *part != old && !is_same_rule(part, &old));
    }

    drops.sort_by(|one, other| other.cmp(one));
    let mut goals = vec![Goal::Values(values)];
    goals.extend(replaced);
    goals.extend(drops.into_iter().map(Goal::Drop));
    goals.extend(removed.into_iter().map(|element| Goal::Remove(element.clone(), beside(&element))));
    goals.extend(added.into_iter().map(Goal::Add));
    goals
}

impl Goal {
    /// `made` are the changes so far. One to a value that stays unknown is taken to have worked.
    pub fn next(&self, fields: &Value, made: &[Change]) -> Next {
        let in_code = |change: Change| Next::Make(change.at(&path_in(fields, &change.path)));
        match self {
            Goal::Values(values) => {
                let mut changes = values.iter().flat_map(|value| changes_for(value, fields));
                let is_open = |it: &Change| !made.contains(it) || !is_unknown(&value_at(fields, &it.path));
                changes.find(is_open).map_or(Next::Done, Next::Make)
            }
            Goal::Drop(path) if value_at(fields, &path.0).is_null() => Next::Done,
            Goal::Drop(path) => in_code(Change::removal(&path.0)),
            Goal::Add((set, element)) if has(&value_at(fields, &set.0), element, true) => Next::Done,
            Goal::Add((set, element)) => in_code(Change::add(element.clone()).at(&set.0)),
            Goal::Replace((set, old), others, new) => {
                let now = value_at(fields, &set.0);
                match place_among(elements_of(&now), old, others) {
                    _ if has(&now, new, true) && !has(&now, old, true) => Next::Done,
                    Some(place) => in_code(Change {
                        deployed: old.clone(),
                        ..Change::set(new.clone()).at(&set.join(&place).0)
                    }),
                    None => Next::NoSuchElement(set.clone()),
                }
            }
            Goal::Remove((set, element), others) => {
                let now = value_at(fields, &set.0);
                let elements = elements_of(&now);
                let is_gone = now.is_array() && elements.len() <= others.len() && !has(&now, element, true);
                match place_among(elements, element, others) {
                    _ if is_gone => Next::Done,
                    Some(place) => in_code(Change::removal(&set.join(&place).0)),
                    None => Next::NoSuchElement(set.clone()),
                }
            }
        }
    }

    /// Whether a change for this goal led from `before` to `after` as it should. None if that cannot be told.
    pub fn is_served(&self, change: &Change, before: &Value, after: &Value) -> Option<bool> {
        let count = |fields, set: &[Step]| {
            Some(value_at(fields, set)).filter(|it| !is_unknown(it)).map(|it| elements_of(&it).len())
        };
        match self {
            Goal::Values(_) => {
                let is_hidden = is_unknown(&value_at(after, &change.path));
                (!is_hidden).then(|| before != after)
            }
            Goal::Add((set, element)) => Some(
                count(after, &set.0)? > count(before, &set.0)?
                    && has(&value_at(after, &set.0), element, false),
            ),
            Goal::Replace((set, _), _, new) => {
                Some(before != after && has(&value_at(after, &set.0), new, false))
            }
            Goal::Remove((set, _), _) => Some(count(after, &set.0)? + 1 == count(before, &set.0)?),
            Goal::Drop(path) => {
                let list = path.0.split_last().map_or(&[][..], |(_, list)| list);
                let length = |fields| {
                    Some(value_at(fields, list)).filter(|it| !is_unknown(it)).map(|it| parts(&it).count())
                };
                Some(length(after)? + 1 == length(before)?)
            }
        }
    }

    pub fn takes_one_change(&self) -> bool {
        !matches!(self, Goal::Values(_))
    }
}

fn changes_for(value: &Change, fields: &Value) -> Vec<Change> {
    let (path, Action::Set(real)) = (path_in(fields, &value.path), &value.action) else { return Vec::new() };
    let code = value_at(fields, &path);
    let changes = differences(&code, &value.deployed, real);
    // Where the cloud keeps a document's layout, the code has to have that layout too.
    let keeps_layout = is_verbatim(&code) && real.as_str().is_some_and(|text| text.contains('\n'));
    if is_unknown(&code) || (keeps_layout && !changes.is_empty()) {
        return vec![value.at(&path)];
    }
    changes.iter().map(|change| change.under(&path)).collect()
}

/// Null where the code has nothing.
fn value_at(fields: &Value, path: &[Step]) -> Value {
    match part_at(fields, &path_in(fields, path)) {
        Err(Gap::Missing) => Value::Null,
        Err(Gap::Unknown) => unknown(),
        found => or_hole(found.cloned()),
    }
}

/// A block that may come only once has an index in the code's value or in the state's, and not always in both.
fn path_in(fields: &Value, path: &[Step]) -> Vec<Step> {
    let mut adapted = Vec::new();
    for step in path {
        match (part_at(fields, &adapted), step) {
            (Ok(Value::Array(_)), Step::Key(_)) => adapted.extend([Step::Index(0), step.clone()]),
            (Ok(Value::Object(_)), Step::Index(0)) => {}
            _ => adapted.push(step.clone()),
        }
    }
    adapted
}

/// A set's elements as a provider reports them, each with the path to what gives it.
fn elements_of(set: &Value) -> Vec<(Vec<Step>, Value)> {
    let elements = set.as_array().into_iter().flatten().enumerate();
    let parts = elements.flat_map(|(at, element)| {
        split(element).into_iter().map(move |(path, part)| ([vec![Step::Index(at)], path].concat(), part))
    });
    parts.collect()
}

/// A security group's rule with several sources is one element for each.
fn split(rule: &Value) -> Vec<(Vec<Step>, Value)> {
    let Some(rest) = without_sources(rule) else { return vec![(Vec::new(), rule.clone())] };
    let mut each = Vec::new();
    for (name, source) in sources(rule) {
        let with = |source: Value| {
            let mut part = rest.clone();
            part[name] = source;
            part
        };
        let to_source = Step::Key(name.to_owned());
        match source.as_array() {
            Some(all) => each.extend(
                all.iter()
                    .enumerate()
                    .map(|(at, one)| (vec![to_source.clone(), Step::Index(at)], with([one.clone()].into()))),
            ),
            None => each.push((vec![to_source], with(source.clone()))),
        }
    }
    if let [(path, _)] = each.as_mut_slice() {
        path.clear();
    }
    each
}

/// With `for_certain`, an element with a hole in it does not count.
fn has(set: &Value, element: &Value, for_certain: bool) -> bool {
    let elements = elements_of(set);
    let gives = |own: &Value, part: &Value| {
        could_give(own, part)
            && (!for_certain || (is_plain(own) && differences(own, &Value::Null, part).is_empty()))
    };
    split(element).iter().all(|(_, part)| elements.iter().any(|(_, own)| !own.is_null() && gives(own, part)))
}

/// The one that gives `element`, or else the only one that gives none of the `others`.
fn place_among(elements: Vec<(Vec<Step>, Value)>, element: &Value, others: &[Value]) -> Option<Vec<Step>> {
    let only = |wanted: &dyn Fn(&Value) -> bool| {
        let mut found = elements.iter().filter(|(_, own)| wanted(own));
        found.next().filter(|_| found.next().is_none()).map(|(path, _)| path.clone())
    };
    let is_unclaimed =
        |own: &Value| split(own).iter().all(|(_, part)| !others.iter().any(|it| could_give(part, it)));
    only(&|own| is_plain(own) && could_give(own, element))
        .or_else(|| only(&|own| could_give(own, element)))
        .or_else(|| only(&|own| is_unclaimed(own) && own.is_object() && likeness(own, element) >= 4))
}
