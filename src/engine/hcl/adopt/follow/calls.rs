//! Through the functions that pick a value, pass it on or encode it.

use serde_json::{Value, json};

use super::{Follower, Ways, joined};
use crate::drift::model::path::Step;
use crate::engine::hcl::adopt::Obstacle;
use crate::engine::hcl::adopt::change::{Action, Change};
use crate::engine::hcl::adopt::program::tree::Expr;
use crate::engine::hcl::adopt::program::values::{
    Gap, decoded, document, entries, index_of, number_of, parts, step_for, text_of,
};
use crate::engine::hcl::adopt::program::{SPLAT, Scope};

impl Follower {
    pub(super) fn call(
        &mut self,
        call: &Expr,
        name: &str,
        arguments: &[Expr],
        scope: &Scope,
        change: &Change,
    ) -> Ways {
        let ways = match (name, arguments) {
            ("try" | "coalesce" | "coalescelist", _) => {
                Some(self.first_of(call, name, arguments, scope, change))
            }
            ("lookup", [map, key, default @ ..]) => {
                self.lookup(call, [map, key], default.first(), scope, change)
            }
            ("merge", _) => {
                self.in_parts(call, scope, change).or_else(|| self.merge(arguments, scope, change))
            }
            ("concat" | "flatten" | "toset" | "distinct" | "compact" | "sort" | "setunion" | "values", _) => {
                self.in_parts(call, scope, change)
                    .or_else(|| self.rearranged(call, name, arguments, scope, change))
            }
            _ => inverse(call, name, arguments, scope, change)
                .map(|(from, it)| self.expression(from, scope, &it)),
        };
        ways.unwrap_or_else(|| self.refuse(&call.place, Obstacle::Function(name.to_owned())))
    }

    /// An argument that is passed over now would win if it had a value, and is the narrower place.
    fn first_of(
        &mut self,
        call: &Expr,
        name: &str,
        arguments: &[Expr],
        scope: &Scope,
        change: &Change,
    ) -> Ways {
        let is_passed_over = |argument: &Expr| match scope.value(argument) {
            Ok(value) => name != "try" && (value.is_null() || value == "" || value == json!([])),
            Err(gap) => gap == Gap::Missing,
        };
        let (passed_over, rest) =
            arguments.split_at(arguments.iter().take_while(|it| is_passed_over(it)).count());
        let mut ways = Vec::new();
        if let Some(whole) = standing_in(call, scope, change) {
            ways.extend(passed_over.iter().flat_map(|argument| self.expression(argument, scope, &whole)));
        }
        joined(ways, rest.first().map(|winner| self.expression(winner, scope, change)).unwrap_or_default())
    }

    fn lookup(
        &mut self,
        call: &Expr,
        [map, key]: [&Expr; 2],
        default: Option<&Expr>,
        scope: &Scope,
        change: &Change,
    ) -> Option<Ways> {
        let key = [Step::Key(scope.text(key).ok()?)];
        let is_missing = scope.value(map).is_ok_and(|map| key[0].find(&map).is_none());
        let Some(default) = default.filter(|_| is_missing) else {
            return Some(self.expression(map, scope, &change.under(&key)));
        };
        let in_map =
            standing_in(call, scope, change).map(|whole| self.expression(map, scope, &whole.under(&key)));
        Some(joined(in_map.unwrap_or_default(), self.expression(default, scope, change)))
    }
}

/// The change for a place that would take over from what `call` gives now.
fn standing_in(call: &Expr, scope: &Scope, change: &Change) -> Option<Change> {
    match scope.value(call) {
        Ok(now) => change.replacing(&now),
        Err(Gap::Missing) => Some(change.clone()),
        Err(Gap::Unknown) => change.whole().map(|_| change.clone()),
    }
}

/// The argument to change, and how, for a function that has one obvious source.
fn inverse<'e>(
    call: &Expr,
    name: &str,
    arguments: &'e [Expr],
    scope: &Scope,
    change: &Change,
) -> Option<(&'e Expr, Change)> {
    let wanted = change.whole();
    Some(match (name, arguments) {
        ("jsonencode" | "yamlencode", [inner]) => match wanted {
            Some(text) if !text.is_null() => (inner, Change::set(decoded(text)?)),
            _ => (inner, change.clone()),
        },
        ("jsondecode" | "yamldecode", [inner]) if wanted.is_none() => (inner, change.clone()),
        (SPLAT, [inner]) if !scope.value(inner).is_ok_and(|value| value.is_array()) => match &change.action {
            Action::Add(element) if change.path.is_empty() => (inner, Change::set(element.clone())),
            _ => (inner, change.at(change.path.get(1..)?)),
        },
        (
            "tostring" | "tonumber" | "tobool" | "tolist" | "tomap" | "sensitive" | "nonsensitive" | SPLAT,
            [inner],
        )
        | ("lower" | "upper" | "trimspace" | "chomp", [inner]) => (inner, change.clone()),
        ("replace", [text, _, _]) if document(&scope.value(text).ok()?).is_some() => (text, change.clone()),
        ("one", [list]) => (list, change.under(&[Step::Index(0)])),
        ("element", [list, index]) => {
            let length = scope.value(list).ok()?.as_array()?.len();
            let index = (number_of(&scope.value(index).ok()?).ok()? as usize).checked_rem(length)?;
            (list, change.under(&[Step::Index(index)]))
        }
        ("length" | "keys", [collection]) => (collection, fewer(scope.value(collection).ok()?, change)?),
        ("can", [inner]) if wanted? == false => (inner, Change::set(Value::Null)),
        ("contains", [list, element]) => {
            let element = scope.value(element).ok()?;
            let position = parts(&scope.value(list).ok()?).position(|it| *it == element);
            (list, position.map_or(Change::add(element), |index| Change::removal(&[Step::Index(index)])))
        }
        ("join", [separator, list]) => {
            let separator = scope.text(separator).ok().filter(|it| !it.is_empty())?;
            (list, Change::set(wanted?.as_str()?.split(separator.as_str()).collect()))
        }
        ("split", [separator, text]) => {
            let pieces = change.onto(&scope.value(call).unwrap_or_default())?;
            let pieces =
                parts(&pieces).filter(|it| *it != "").map(text_of).collect::<Result<Vec<_>, _>>().ok()?;
            (text, Change::set(pieces.join(&scope.text(separator).ok()?).into()))
        }
        _ => return None,
    })
}

/// From a collection's length or keys to the collection: all elements go, or the one at a position.
fn fewer(collection: Value, change: &Change) -> Option<Change> {
    match change.path.as_slice() {
        [] if change.whole().is_some_and(|it| *it == 0 || *it == json!([])) => {
            Some(Change::set(if collection.is_array() {
                json!([])
            } else if collection.is_object() {
                json!({})
            } else {
                json!("")
            }))
        }
        [position] if change.at(&[]).is_removal() => {
            let (_, key, _) = entries(collection).ok()?.into_iter().nth(index_of(position)?)?;
            Some(Change::removal(&[step_for(&key).ok()?]))
        }
        _ => None,
    }
}
