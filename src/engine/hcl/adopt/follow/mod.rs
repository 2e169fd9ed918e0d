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

use super::change::{Change, differences};
use super::layout::Splice;
use super::program::tree::{Expr, Form, Place, Source};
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

    fn expression(&mut self, expression: &Expr, scope: &Scope, change: &Change) -> Ways {
        self.steps += 1;
        if self.steps > MOST_STEPS || self.depth > DEEPEST {
            return self.refuse(&expression.place, Obstacle::TooInvolved);
        }
        self.depth += 1;
        let mut ways = self.by_form(expression, scope, change);
        self.depth -= 1;
        ways.truncate(MOST_WAYS);
        ways
    }

    fn by_form(&mut self, expression: &Expr, scope: &Scope, change: &Change) -> Ways {
        let place = &expression.place;
        match &expression.form {
            Form::Literal(value) => self.literal(place, value, change),
            Form::Template(parts) => self.template(place, parts, scope, change),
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
        let Ok(path) = scope.steps(&keys) else { return self.refuse(place, Obstacle::Expression) };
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

fn joined(mut first: Ways, second: Ways) -> Ways {
    first.extend(second);
    first
}
