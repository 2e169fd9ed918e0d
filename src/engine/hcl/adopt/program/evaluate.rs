//! The values of expressions.

use serde_json::{Map, Value};

use super::Scope;
use super::tree::{Expr, For, Form, Part};
use super::values::{
    Evaluated, Gap, as_part, encoded, is_hole, is_plain, is_unknown, number, number_of, part_at, parts, size,
    step_for, text_of, verbatim,
};
use crate::drift::model::path::Step;
use crate::engine::hcl::evaluation::bounded;

/// Bounds the recursion over values, which locals can nest in each other without end.
const LARGEST_DEPTH: usize = 64;

impl Scope {
    pub fn value(&self, expression: &Expr) -> Evaluated {
        let value = self.program().bounded(|| self.computed(expression)).ok_or(Gap::Unknown)??;
        self.program().spend(size(&value) / 8).ok_or(Gap::Unknown)?;
        if is_unknown(&value) || is_deeper(&value, LARGEST_DEPTH) { Err(Gap::Unknown) } else { Ok(value) }
    }

    pub fn text(&self, expression: &Expr) -> Result<String, Gap> {
        text_of(&self.value(expression)?)
    }

    pub fn holds(&self, condition: &Expr) -> Result<bool, Gap> {
        match self.value(condition)? {
            Value::Null => Err(Gap::Missing),
            value => text_of(&value)?.parse().or(Err(Gap::Missing)),
        }
    }

    pub fn steps(&self, keys: &[&Expr]) -> Result<Vec<Step>, Gap> {
        keys.iter().map(|key| step_for(&self.value(key)?)).collect()
    }

    /// Whether a round of a `for` expression gives an element.
    pub fn is_kept(&self, each: &For) -> Result<bool, Gap> {
        each.condition.as_ref().map_or(Ok(true), |condition| self.holds(condition))
    }

    fn computed(&self, expression: &Expr) -> Evaluated {
        match &expression.form {
            Form::Literal(value) => Ok(value.clone()),
            Form::Template(parts) => self.template(parts),
            Form::Json(json) => {
                self.value(json).map(|value| if json.is_literal() { verbatim(value) } else { encoded(value) })
            }
            Form::List(elements) => elements.iter().map(|element| as_part(self.value(element))).collect(),
            Form::Object(items) => items
                .iter()
                .map(|item| Ok((self.text(&item.key)?, as_part(self.value(&item.value))?)))
                .collect(),
            Form::Name(_) | Form::Get(..) => self.traversed(expression),
            Form::Call(name, arguments) => self.called(name, arguments),
            Form::Not(inner) => Ok((!self.holds(inner)?).into()),
            Form::Binary(sign, left, right) => self.operation(sign, left, right),
            Form::If(condition, yes, no) => self.value(if self.holds(condition)? { yes } else { no }),
            Form::For(each) => self.collected(each),
            Form::Spread(_) | Form::Opaque => Err(Gap::Unknown),
        }
    }

    fn traversed(&self, expression: &Expr) -> Evaluated {
        let (start, keys) = expression.traversal();
        let path = self.steps(&keys)?;
        match &start.form {
            Form::Name(first) => self.referred(first, &path),
            _ => part_at(&self.value(start)?, &path).cloned(),
        }
    }

    fn template(&self, parts: &[Part]) -> Evaluated {
        let mut text = String::new();
        for part in parts {
            text = match part {
                Part::Text(plain) => text + plain,
                Part::Value(value, _) => bounded(text + &self.text(value)?)?,
            };
        }
        Ok(text.into())
    }

    fn operation(&self, sign: &str, left: &Expr, right: &Expr) -> Evaluated {
        if let "&&" | "||" = sign {
            let (decisive, left) = (Ok(sign == "||"), self.holds(left));
            let right = if left == decisive { decisive } else { self.holds(right) };
            return (if right == decisive { right } else { left.and(right) }).map(Value::Bool);
        }
        let (left, right) = (self.value(left)?, self.value(right)?);
        if let "==" | "!=" = sign {
            let is_other_kind = |one: &Value, other: &Value| {
                !one.is_array() && !one.is_object() && (other.is_array() || other.is_object())
            };
            let can_tell = (is_plain(&left) && is_plain(&right))
                || is_other_kind(&left, &right)
                || is_other_kind(&right, &left);
            return can_tell.then(|| ((left == right) == (sign == "==")).into()).ok_or(Gap::Unknown);
        }
        let (left, right) = (number_of(&left)?, number_of(&right)?);
        match sign {
            "<" => Ok((left < right).into()),
            "<=" => Ok((left <= right).into()),
            ">" => Ok((left > right).into()),
            ">=" => Ok((left >= right).into()),
            "+" => number(left + right),
            "-" => number(left - right),
            "*" => number(left * right),
            "/" => number(left / right),
            _ => number(left % right),
        }
    }

    fn collected(&self, each: &For) -> Evaluated {
        let (mut elements, mut members) = (Vec::new(), Map::new());
        for (_, round) in self.rounds(each)? {
            if !round.is_kept(each)? {
                continue;
            }
            let value = as_part(round.value(&each.value))?;
            match &each.key {
                Some(key) => _ = members.insert(round.text(key)?, value),
                None => elements.push(value),
            }
        }
        let collected = if each.key.is_some() { Value::Object(members) } else { Value::Array(elements) };
        if is_hole(&collected) { Err(Gap::Unknown) } else { Ok(collected) }
    }
}

fn is_deeper(value: &Value, limit: usize) -> bool {
    parts(value).any(|part| limit == 0 || is_deeper(part, limit - 1))
}
