//! A position in a resource's object, with what the schema says about it.

use std::borrow::Cow;

use serde_json::Value;

use super::Delta;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::plan::schema::Schema;

#[derive(Clone)]
pub(super) struct Place<'a> {
    pub path: AttributePath,
    /// Set once the position is inside a JSON document that a string holds.
    pub inside: Option<AttributePath>,
    /// In a map or a document, a key with an empty value is not the same as no key.
    pub keeps_empty: bool,
    pub in_set: bool,
    schema: &'a Schema,
}

impl<'a> Place<'a> {
    pub fn root(schema: &'a Schema) -> Place<'a> {
        Place { path: AttributePath::default(), inside: None, keeps_empty: false, in_set: false, schema }
    }

    pub fn child(&self, step: &Step) -> Place<'a> {
        self.clone().into_child(step)
    }

    pub fn into_child(mut self, step: &Step) -> Place<'a> {
        // With no schema, the top level and the elements of lists are taken to be blocks.
        let is_open_map = *self.schema == Schema::Any && matches!(self.path.0.last(), Some(Step::Key(_)));
        self.keeps_empty = self.inside.is_some() || is_open_map || matches!(self.schema, Schema::Map(_));
        self.in_set |= self.is_set();
        self.schema = self.schema.child(step);
        self.inside.as_mut().unwrap_or(&mut self.path).0.push(step.clone());
        self
    }

    pub fn document(&self) -> Place<'a> {
        Place {
            inside: Some(AttributePath::default()),
            keeps_empty: true,
            schema: &Schema::Any,
            ..self.clone()
        }
    }

    pub fn full_path(&self) -> AttributePath {
        self.full_path_ref().into_owned()
    }

    pub fn full_path_ref(&self) -> Cow<'_, AttributePath> {
        self.inside.as_ref().map_or(Cow::Borrowed(&self.path), |inside| Cow::Owned(self.path.join(&inside.0)))
    }

    pub fn is_attribute(&self) -> bool {
        self.path.0.len() == 1 && self.inside.is_none()
    }

    pub fn is_set(&self) -> bool {
        matches!(self.schema, Schema::Set(_))
    }

    pub fn is_in_policy(&self) -> bool {
        self.inside.as_ref().is_some_and(|inside| inside.attribute() == "Statement")
    }

    /// Under a key of a document that is no policy, and that no plan respells for being in a set.
    pub fn is_in_free_document(&self) -> bool {
        self.inside.as_ref().is_some_and(|inside| !inside.is_empty()) && !self.is_in_policy() && !self.in_set
    }

    /// Whether `value` says all by the name of its one key, as `{"Block": {}}` does. Servers fill in other
    /// empty objects, such as `{"labels": {}}`.
    pub fn holds_a_choice(&self, value: &Value) -> bool {
        let is_choice = |(name, inner): (&String, &Value)| {
            name.starts_with(char::is_uppercase)
                && inner.as_object().is_some_and(|it| it.values().all(Value::is_null))
        };
        value.as_object().is_some_and(|fields| fields.len() == 1 && fields.iter().all(is_choice))
            && self.is_in_free_document()
    }

    /// A place in an IAM-style policy where order means nothing and one value equals a list of one.
    pub fn is_policy_list(&self) -> bool {
        let steps = self.inside.as_ref().map_or(&[][..], |inside| &inside.0);
        self.is_in_policy()
            && match steps {
                [_] => true,
                [_, _, Step::Key(field)] => field.ends_with("Action") || field.ends_with("Resource"),
                [_, _, Step::Key(field), Step::Key(_)] => field.ends_with("Principal"),
                [_, _, Step::Key(field), Step::Key(_), Step::Key(_)] => field == "Condition",
                _ => false,
            }
    }

    pub fn delta(&self, element: bool, before: Value, after: Value) -> Delta {
        Delta {
            path: self.path.clone(),
            inside: self.inside.clone().unwrap_or_default(),
            element,
            before,
            after,
        }
    }
}
