//! Conditionals, the conditions behind them, and arithmetic.

use serde_json::Value;

use super::{Follower, Ways, joined};
use crate::engine::hcl::adopt::Obstacle;
use crate::engine::hcl::adopt::change::{Change, could_give};
use crate::engine::hcl::adopt::elements::is_padding;
use crate::engine::hcl::adopt::program::Scope;
use crate::engine::hcl::adopt::program::tree::{Expr, Form, Place};
use crate::engine::hcl::adopt::program::values::{is_wholly_known, number, number_of, part_at, parts};

impl Follower {
    pub(super) fn condition(&mut self, condition: &Expr, scope: &Scope, wanted: bool) -> Ways {
        self.expression(condition, scope, &Change::set(wanted.into()))
    }

    pub(super) fn conditional(
        &mut self,
        condition: &Expr,
        branches: [&Expr; 2],
        scope: &Scope,
        change: &Change,
    ) -> Ways {
        let Ok(holds) = scope.holds(condition) else { return self.undecided(branches, scope, change) };
        let [taken, other] = if holds { branches } else { [branches[1], branches[0]] };
        let wanted = change.onto(&scope.value(taken).unwrap_or_default());
        let is_right = |value: Value| {
            is_wholly_known(&value) && wanted.as_ref().is_some_and(|it| is_all_of(&value, it, change))
        };
        let is_other_right = scope.value(other).is_ok_and(is_right);
        let mut ways = if is_other_right { self.condition(condition, scope, !holds) } else { Vec::new() };
        // In `var.x != null ? var.x : 5`, giving the other branch a value is what selects it.
        let is_fallback = taken.is_literal() && !other.is_literal();
        if let Some(whole) =
            scope.value(taken).ok().and_then(|now| change.replacing(&now)).filter(|_| is_fallback)
        {
            ways.extend(self.expression(other, scope, &whole));
        }
        // Nobody turns `var.create ? 1 : 0` into `var.create ? 0 : 0`.
        let is_a_switch =
            !change.path.is_empty() && matches!(&taken.form, Form::Literal(count) if *count == 1);
        if is_a_switch { ways } else { joined(ways, self.expression(taken, scope, change)) }
    }

    /// Only the engine knows which branch is taken, but what was deployed can rule one out.
    fn undecided(&mut self, branches: [&Expr; 2], scope: &Scope, change: &Change) -> Ways {
        let is_ruled_out = |branch: &Expr| {
            let value = scope.value(branch);
            let written = value.as_ref().ok().and_then(|value| part_at(value, &change.path).ok());
            !change.deployed.is_null()
                && written.is_some_and(|it| it.is_null() || !could_give(it, &change.deployed))
        };
        let possible = branches.into_iter().filter(|branch| !is_ruled_out(branch));
        possible.flat_map(|branch| self.expression(branch, scope, change)).collect()
    }

    pub(super) fn operation(
        &mut self,
        place: &Place,
        sign: &str,
        sides: [&Expr; 2],
        scope: &Scope,
        change: &Change,
    ) -> Ways {
        let [left, right] = sides;
        let Some(wanted) = change.whole() else { return self.refuse(place, Obstacle::Expression) };
        if let ("&&" | "||", Some(wanted)) = (sign, wanted.as_bool()) {
            // The last condition is mostly the narrowest, as in `var.create && var.create_policy`.
            let others = [right, left].into_iter().filter(|side| scope.holds(side) != Ok(wanted));
            return others.flat_map(|side| self.condition(side, scope, wanted)).collect();
        }
        let is_constant_first = left.is_literal() && matches!(sign, "==" | "!=" | "+" | "*");
        let (free, constant) = if is_constant_first { (right, left) } else { (left, right) };
        match scope.value(constant).ok().and_then(|constant| operand(sign, &constant, wanted)) {
            Some(value) => self.expression(free, scope, &Change::set(value)),
            None => self.refuse(place, Obstacle::Expression),
        }
    }
}

/// Whether `value` has the change, and loses nothing else of the list or map that is `wanted`.
fn is_all_of(value: &Value, wanted: &Value, change: &Change) -> bool {
    change.is_made_in(value) && parts(value).count() == parts(wanted).count()
}

/// The `x` for which `x sign constant` is `wanted`. A test such as `var.env == "prod"` is never turned.
fn operand(sign: &str, constant: &Value, wanted: &Value) -> Option<Value> {
    if let Some(wanted) = wanted.as_bool() {
        let is_equal = wanted == (sign == "==");
        return match sign {
            "==" | "!=" if constant.is_boolean() => Some((is_equal == (*constant == true)).into()),
            "==" | "!=" if is_equal && (is_padding("", constant) || *constant == 0) => Some(constant.clone()),
            ">" if !wanted && *constant == 0 => Some(0.into()),
            _ => None,
        };
    }
    let (constant, wanted) = (number_of(constant).ok()?, number_of(wanted).ok()?);
    let value = match sign {
        "+" => wanted - constant,
        "-" => wanted + constant,
        "*" => wanted / constant,
        "/" => wanted * constant,
        _ => return None,
    };
    number(value).ok().filter(|value| !value.is_f64())
}
