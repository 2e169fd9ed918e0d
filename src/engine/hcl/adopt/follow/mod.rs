//! Follows a change from a resource's block back to each place where it could be written.
//!
//! Some of the ways are guesses. The search evaluates each, and drops those that do not have the effect.

mod blocks;
mod calls;
mod collections;
mod conditions;
mod drafts;
mod policies;
mod templates;
mod variables;
mod writing;

use std::rc::Rc;

use serde_json::Value;

use super::change::{Change, differences};
use super::layout::Splice;
use super::program::tree::{Body, Expr, Form, Place, Source};
use super::program::values::key_of;
use super::program::{Origin, Referent, Scope};
use super::{NotAdoptable, Obstacle};
use crate::drift::model::path::Step;

const MOST_STEPS: usize = 20_000;
const DEEPEST: usize = 64;
const MOST_WAYS: usize = 8;

pub enum Way {
    Write(Vec<(Rc<Source>, Splice)>),
    /// A change to the `key` or `value` of an element that is being drafted for this collection.
    Draft(Expr, Change),
}

/// The likeliest come first.
type Ways = Vec<Way>;

#[derive(Default)]
pub struct Follower {
    /// The first thing that was in the way.
    pub obstacle: Option<NotAdoptable>,
    steps: usize,
    depth: usize,
}

impl Follower {
    fn refuse(&mut self, place: &Place, obstacle: Obstacle) -> Ways {
        self.obstacle.get_or_insert_with(|| place.refusal(obstacle));
        Vec::new()
    }

    pub fn body(&mut self, body: &Body, scope: &Scope, change: &Change) -> Ways {
        self.bounded(&body.place, |follower| follower.by_name(body, scope, change))
    }

    fn expression(&mut self, expression: &Expr, scope: &Scope, change: &Change) -> Ways {
        self.bounded(&expression.place, |follower| follower.by_form(expression, scope, change))
    }

    fn bounded(&mut self, place: &Place, step: impl FnOnce(&mut Follower) -> Ways) -> Ways {
        self.steps += 1;
        if self.steps > MOST_STEPS || self.depth > DEEPEST {
            return self.refuse(place, Obstacle::TooInvolved);
        }
        self.depth += 1;
        let mut ways = step(self);
        self.depth -= 1;
        ways.truncate(MOST_WAYS);
        ways
    }

    fn by_form(&mut self, expression: &Expr, scope: &Scope, change: &Change) -> Ways {
        let place = &expression.place;
        match &expression.form {
            Form::Literal(value) => self.literal(place, value, change),
            Form::Template(parts) => self.template(place, parts, scope, change),
            Form::Json(_) if change.whole().is_some() => self.literal(place, &Value::Null, change),
            Form::Json(json) => self.expression(json, scope, change),
            Form::List(elements) => self.list(expression, elements, scope, change),
            Form::Object(items) => self.object(expression, items, scope, change),
            Form::Name(_) | Form::Get(..) => self.reference(expression, scope, change),
            Form::Call(name, arguments) => self.call(expression, name, arguments, scope, change),
            Form::Not(inner) => match change.whole().and_then(|wanted| wanted.as_bool()) {
                Some(wanted) => self.condition(inner, scope, !wanted),
                None => self.refuse(place, Obstacle::Expression),
            },
            Form::Binary(sign, left, right) => self.operation(place, sign, [left, right], scope, change),
            Form::If(condition, yes, no) => self.conditional(condition, [yes, no], scope, change),
            Form::For(each) => self.for_expression(expression, each, scope, change),
            Form::Spread(_) | Form::Opaque => self.refuse(place, Obstacle::Expression),
        }
    }

    /// Makes the first of the smaller changes that setting a whole collection comes to.
    fn in_parts(&mut self, expression: &Expr, scope: &Scope, change: &Change) -> Option<Ways> {
        let (wanted, now) = (change.whole()?, scope.value(expression).ok()?);
        let first = differences(&now, &change.deployed, wanted).into_iter().next()?;
        first.whole().is_none().then(|| self.expression(expression, scope, &first))
    }

    fn reference(&mut self, expression: &Expr, scope: &Scope, change: &Change) -> Ways {
        let place = &expression.place;
        let (start, keys) = expression.traversal();
        let Ok(path) = scope.steps(&keys) else {
            // For a new element of `[for name in var.groups : aws_iam_group.all[name].name]`, the name is the key.
            let is_draft = |key: &&Expr| matches!(&key.form, Form::Name(name) if scope.binding(name).is_some_and(|it| matches!(it.origin, Origin::Draft { .. })));
            return match keys.into_iter().find(is_draft).filter(|_| change.whole().is_some()) {
                Some(key) => self.expression(key, scope, change),
                None => self.refuse(place, Obstacle::Expression),
            };
        };
        let Form::Name(first) = &start.form else {
            return self.expression(start, scope, &change.under(&path));
        };
        let Ok((referent, rest)) = scope.referent(first, &path) else {
            return self.refuse(place, Obstacle::Expression);
        };
        let change = change.under(rest);
        match referent {
            Referent::Iterator(binding) => self.iterator(place, &binding.origin, binding.is_pair, &change),
            Referent::Variable(variable) => self.variable(variable, &scope.top(), &change),
            Referent::Local(local) => self.expression(&local.value, &scope.top(), &change),
            Referent::Output(value, inside) => self.expression(&value, &inside, &change),
            Referent::Policy(block, instance) => self.policy(block, &instance, &change),
            Referent::Block(name, _) => self.refuse(place, Obstacle::OtherObject(name.to_owned())),
            Referent::Workspace => self.refuse(place, Obstacle::Expression),
        }
    }

    fn iterator(&mut self, place: &Place, origin: &Origin, is_pair: bool, change: &Change) -> Ways {
        match (origin, change.path.split_first()) {
            (Origin::Draft { collection, is_key }, _) => {
                let half = Step::Key(if *is_key { "key" } else { "value" }.to_owned());
                vec![Way::Draft(
                    Rc::clone(collection),
                    if is_pair { change.clone() } else { change.under(&[half]) },
                )]
            }
            (Origin::Element { collection, scope, step }, _) if !is_pair => {
                self.expression(collection, scope, &change.under(std::slice::from_ref(step)))
            }
            (Origin::Element { collection, scope, step }, Some((half, rest))) if key_of(half) == "value" => {
                self.expression(collection, scope, &change.at(rest).under(std::slice::from_ref(step)))
            }
            _ => self.refuse(place, Obstacle::InstanceKey),
        }
    }
}

/// Each of the ways, with the first of `also` made too.
fn each_with(ways: Ways, also: &[Way]) -> Ways {
    let both = ways.into_iter().filter_map(|way| match (way, also.first()?) {
        (Way::Write(own), Way::Write(more)) => Some(Way::Write([own.as_slice(), more].concat())),
        _ => None,
    });
    both.collect()
}

fn joined(mut first: Ways, second: Ways) -> Ways {
    first.extend(second);
    first
}
