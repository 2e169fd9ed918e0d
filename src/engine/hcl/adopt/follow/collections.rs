//! From a part of a collection that was put together to the part that it came from.

use serde_json::Value;

use super::{Follower, Ways, joined};
use crate::drift::model::path::Step;
use crate::engine::hcl::adopt::Obstacle;
use crate::engine::hcl::adopt::change::{Action, Change};
use crate::engine::hcl::adopt::program::Scope;
use crate::engine::hcl::adopt::program::tree::{Expr, For, Form};
use crate::engine::hcl::adopt::program::values::{Gap, entries, index_of, key_of, or_hole, part_at};

/// A value, with the argument that gives it and the path to it there.
type Ingredient<'e> = (&'e Expr, Vec<Step>, Value);

impl Follower {
    /// The layer that gives the key comes first, then those that could override it.
    pub(super) fn merge(&mut self, arguments: &[Expr], scope: &Scope, change: &Change) -> Option<Ways> {
        let layers = ingredients(arguments, scope);
        let Some((key, rest)) = change.path.split_first() else {
            return Some(
                layers
                    .iter()
                    .flat_map(|(layer, path, _)| self.expression(layer, scope, &change.under(path)))
                    .collect(),
            );
        };
        let key = std::slice::from_ref(key);
        let giver = layers.iter().rposition(|(.., value)| part_at(value, key).is_ok());
        let mut ways = Vec::new();
        let mut overriding = Some(change.clone());
        if let Some((layer, path, value)) = giver.map(|at| &layers[at]) {
            ways = self.expression(layer, scope, &change.under(path));
            let whole = change.at(rest).replacing(part_at(value, key).ok()?);
            overriding = whole.filter(|it| !it.is_removal()).map(|it| it.under(key));
        }
        if let Some(change) = overriding {
            let later = layers[giver.map_or(0, |at| at + 1)..].iter().rev();
            ways.extend(
                later.flat_map(|(layer, path, _)| self.expression(layer, scope, &change.under(path))),
            );
        }
        Some(ways)
    }

    /// For the functions whose result is a list of elements that are in their arguments.
    pub(super) fn rearranged(
        &mut self,
        call: &Expr,
        name: &str,
        arguments: &[Expr],
        scope: &Scope,
        change: &Change,
    ) -> Option<Ways> {
        let lists = ingredients(arguments, scope);
        let Some((step, rest)) = change.path.split_first() else {
            let mut targets = lists.clone();
            if name == "flatten" && matches!(change.action, Action::Add(_)) {
                targets.extend(
                    lists.into_iter().flat_map(elements_of).filter(|(.., it)| it.is_array() || it.is_null()),
                );
            }
            let targets = targets.iter().rev();
            return Some(
                targets
                    .flat_map(|(list, path, _)| self.expression(list, scope, &change.under(path)))
                    .collect(),
            );
        };
        let mut elements: Vec<_> = lists.into_iter().flat_map(elements_of).collect();
        while name == "flatten" && elements.iter().any(|(.., value)| value.is_array()) {
            elements = elements
                .into_iter()
                .flat_map(|it| if it.2.is_array() { elements_of(it) } else { vec![it] })
                .collect();
        }
        let position = match (step, scope.value(call)) {
            // An instance of a set that cannot be evaluated is known by its key.
            (Step::Key(key), _) => elements.iter().position(|(.., value)| value == key)?,
            (_, Ok(result)) if !matches!(name, "concat" | "flatten" | "values") => {
                let element = result.get(index_of(step)?)?;
                let earlier =
                    result.as_array()?.iter().take(index_of(step)?).filter(|it| *it == element).count();
                elements.iter().enumerate().filter(|(_, it)| it.2 == *element).nth(earlier)?.0
            }
            (_, result) => result.ok().and(index_of(step))?,
        };
        let (list, path, _) = elements.get(position)?;
        Some(self.expression(list, scope, &change.at(rest).under(path)))
    }

    pub(super) fn for_expression(
        &mut self,
        whole: &Expr,
        each: &For,
        scope: &Scope,
        change: &Change,
    ) -> Ways {
        if let Some(ways) = self.in_parts(whole, scope, change) {
            return ways;
        }
        let rounds = match scope.rounds(each) {
            Err(Gap::Unknown) => return self.refuse(&whole.place, Obstacle::Expression),
            rounds => rounds.unwrap_or_default(),
        };
        let Some((step, rest)) = change.path.split_first() else {
            return match &change.action {
                Action::Add(element) => self.drafted_element(each, scope, None, element),
                Action::Set(wanted) => match entries(wanted.clone()).unwrap_or_default().into_iter().next() {
                    Some((_, key, element)) => self.drafted_element(each, scope, key.as_str(), &element),
                    None => self.expression(&each.collection, scope, change),
                },
            };
        };
        let (kept, dropped): (Vec<_>, Vec<_>) =
            rounds.iter().partition(|(_, round)| round.is_kept(each) != Ok(false));
        let found = match &each.key {
            Some(key) => dropped.iter().chain(&kept).rfind(|(_, round)| round.text(key) == Ok(key_of(step))),
            None => index_of(step).and_then(|index| kept.get(index)),
        };
        let inner = change.at(rest);
        match (found, inner.onto(&Value::Null)) {
            (Some((source, round)), _) if inner.is_removal() => {
                let removal =
                    self.expression(&each.collection, scope, &Change::removal(std::slice::from_ref(source)));
                joined(
                    removal,
                    each.condition.as_ref().map(|it| self.condition(it, round, false)).unwrap_or_default(),
                )
            }
            (Some((_, round)), _) => self.expression(&each.value, round, &inner),
            (None, Some(element)) if !element.is_null() => {
                self.drafted_element(each, scope, Some(&key_of(step)), &element)
            }
            _ => self.refuse(&whole.place, Obstacle::NoSuchElement),
        }
    }
}

fn ingredients<'e>(arguments: &'e [Expr], scope: &Scope) -> Vec<Ingredient<'e>> {
    let of = |argument: &'e Expr| match &argument.form {
        Form::Spread(list) => elements_of((list, Vec::new(), or_hole(scope.value(list)))),
        _ => vec![(argument, Vec::new(), or_hole(scope.value(argument)))],
    };
    arguments.iter().flat_map(of).collect()
}

fn elements_of((argument, path, value): Ingredient<'_>) -> Vec<Ingredient<'_>> {
    let elements = entries(value).unwrap_or_default();
    elements
        .into_iter()
        .map(|(step, _, element)| (argument, [path.clone(), vec![step]].concat(), element))
        .collect()
}
