//! The ends of the ways: literals, lists and objects that are written out.

use std::mem::discriminant;
use std::rc::Rc;

use serde_json::Value;

use super::{Follower, Way, Ways, joined};
use crate::drift::model::path::Step;
use crate::engine::hcl::adopt::Obstacle;
use crate::engine::hcl::adopt::change::{Action, Change};
use crate::engine::hcl::adopt::elements::{is_padding, same_value};
use crate::engine::hcl::adopt::layout::{self, Splice};
use crate::engine::hcl::adopt::program::tree::{Expr, Form, Item, Place};
use crate::engine::hcl::adopt::program::values::{index_of, is_plain, key_of};
use crate::engine::hcl::adopt::program::{Referent, Scope};
use crate::engine::hcl::syntax::Node;

impl Follower {
    pub(super) fn write(&mut self, place: &Place, splices: impl FnOnce(Node<'_>) -> Vec<Splice>) -> Ways {
        if let Some(lock) = &place.source.lock {
            return self.refuse(place, lock.clone());
        } else if place.is_in_template {
            return self.refuse(place, Obstacle::Template);
        }
        let (file, offset) = place.source.host.clone().unwrap_or((Rc::clone(&place.source), 0));
        let in_file =
            |(range, text): Splice| (Rc::clone(&file), (range.start + offset..range.end + offset, text));
        vec![Way::Write(splices(place.node()).into_iter().map(in_file).collect())]
    }

    pub(super) fn write_value(
        &mut self,
        place: &Place,
        value: Option<Value>,
        splices: impl FnOnce(Node<'_>, &Value) -> Vec<Splice>,
    ) -> Ways {
        match value.filter(is_plain) {
            Some(value) => self.write(place, |node| splices(node, &value)),
            None => self.refuse(place, Obstacle::DifferentShape),
        }
    }

    pub(super) fn remove(&mut self, container: &Place, entry: &Place) -> Ways {
        self.write(container, |node| layout::remove(node, entry.node()))
    }

    pub(super) fn literal(&mut self, place: &Place, written: &Value, change: &Change) -> Ways {
        // A number or a flag that reached the provider as text stays what it was.
        let value = change.onto(written).map(|value| {
            let bare = value.as_str().and_then(|text| text.parse::<Value>().ok());
            bare.filter(|bare| discriminant(bare) == discriminant(written) && same_value(bare, &value))
                .unwrap_or(value)
        });
        self.write_value(place, value, layout::replace)
    }

    pub(super) fn list(&mut self, list: &Expr, elements: &[Expr], scope: &Scope, change: &Change) -> Ways {
        let place = &list.place;
        let Some((step, rest)) = change.path.split_first() else {
            return match (&change.action, elements) {
                (Action::Add(element), _) => {
                    self.write_value(place, Some(element.clone()), layout::add_element)
                }
                (Action::Set(Value::Array(wanted)), [only]) if wanted.len() == 1 && !only.is_literal() => {
                    self.expression(only, scope, &Change::set(wanted[0].clone()))
                }
                (Action::Set(value), _) => self.whole(list, scope, change, value),
            };
        };
        let inner = change.at(rest);
        match index_of(step).map(|index| (index, elements.get(index))) {
            Some((index, Some(element))) if inner.is_removal() => {
                let removal = self.write(place, |node| {
                    let written = node.elements().and_then(|elements| elements.get(index).copied());
                    written.map(|element| layout::remove(node, element)).unwrap_or_default()
                });
                // As in `compact([var.attach ? local.policy : ""])`, which drops what is empty.
                let is_switched = matches!(element.form, Form::If(..));
                joined(
                    if is_switched { self.expression(element, scope, &inner) } else { Vec::new() },
                    removal,
                )
            }
            Some((_, Some(element))) => self.part(element, scope, &inner),
            Some((index, None)) if index == elements.len() && !inner.is_removal() => {
                self.write_value(place, inner.onto(&Value::Null), layout::add_element)
            }
            _ => self.refuse(place, Obstacle::DifferentShape),
        }
    }

    pub(super) fn object(&mut self, object: &Expr, items: &[Item], scope: &Scope, change: &Change) -> Ways {
        let place = &object.place;
        let Some((step, rest)) = change.path.split_first() else {
            return match &change.action {
                Action::Set(value) => self.whole(object, scope, change, value),
                Action::Add(_) => self.refuse(place, Obstacle::DifferentShape),
            };
        };
        let (key, inner) = (key_of(step), change.at(rest));
        match items.iter().rfind(|item| scope.text(&item.key).as_ref() == Ok(&key)) {
            Some(item) if inner.is_removal() => {
                joined(self.remove(place, &item.whole), self.expression(&item.value, scope, &inner))
            }
            // A provider reads what is no longer set as empty text.
            Some(item) if inner.whole().is_some_and(|it| it == "") && !item.value.is_literal() => {
                joined(self.remove(place, &item.whole), self.part(&item.value, scope, &inner))
            }
            Some(item) => self.part(&item.value, scope, &inner),
            None if matches!(step, Step::Index(_)) => self.refuse(place, Obstacle::DifferentShape),
            None => self
                .write_value(place, inner.onto(&Value::Null), |node, it| layout::add_member(node, &key, it)),
        }
    }

    fn whole(&mut self, collection: &Expr, scope: &Scope, change: &Change, value: &Value) -> Ways {
        let in_parts = (!collection.is_literal() && !is_padding("", value))
            .then(|| self.in_parts(collection, scope, change));
        in_parts
            .flatten()
            .unwrap_or_else(|| self.write_value(&collection.place, Some(value.clone()), layout::replace))
    }

    /// An element or member that named another object, and no longer does, becomes a literal.
    fn part(&mut self, part: &Expr, scope: &Scope, change: &Change) -> Ways {
        let (start, keys) = part.traversal();
        let names_an_object = match (&start.form, scope.steps(&keys)) {
            (Form::Name(first), Ok(path)) => {
                matches!(scope.referent(first, &path), Ok((Referent::Block(..) | Referent::Output(..), _)))
            }
            _ => false,
        };
        let followed = self.expression(part, scope, change);
        match change.whole() {
            Some(value) if names_an_object && followed.is_empty() => {
                self.write_value(&part.place, Some(value.clone()), layout::replace)
            }
            _ => followed,
        }
    }
}
