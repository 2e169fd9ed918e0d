//! What a provider's schema says about a resource type: sets from lists, and computed from configurable.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::path::{AttributePath, Step};

/// Shapes by resource type. A type that is missing compares as [`Shape::Any`].
pub type Shapes = BTreeMap<String, Shape>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// A scalar, or a value whose type the schema leaves open.
    #[default]
    Any,
    Object(BTreeMap<String, Field>),
    Map(Box<Shape>),
    List(Box<Shape>),
    Set(Box<Shape>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub shape: Shape,
    /// The provider fills it in when the code does not.
    pub computed: bool,
    /// The code cannot set it.
    pub read_only: bool,
    pub sensitive: bool,
    /// The provider is sent it, and no plan or state holds it.
    pub write_only: bool,
}

impl Shape {
    /// Reads a `block` or a `nested_type` of `providers schema -json`.
    pub fn of_block(block: &Value) -> Shape {
        let entries = |key: &str| block[key].as_object().into_iter().flatten();
        let attributes = entries("attributes").map(|(name, attribute)| {
            let shape = match attribute.get("nested_type") {
                Some(nested) => Shape::of_block(nested).nested(&nested["nesting_mode"]),
                None => Shape::of_type(&attribute["type"]),
            };
            let flag = |key: &str| attribute[key] == true;
            let read_only = flag("computed") && !flag("optional");
            (
                name.clone(),
                Field {
                    shape,
                    computed: flag("computed"),
                    read_only,
                    sensitive: flag("sensitive"),
                    write_only: flag("write_only"),
                },
            )
        });
        let blocks = entries("block_types").map(|(name, nested)| {
            let shape = Shape::of_block(&nested["block"]).nested(&nested["nesting_mode"]);
            // Providers of the older SDK compute blocks too, and the schema does not say which.
            (name.clone(), Field { shape, computed: true, ..Field::default() })
        });
        Shape::Object(attributes.chain(blocks).collect())
    }

    fn of_type(description: &Value) -> Shape {
        match description[1].as_object() {
            Some(fields) => {
                let field = |inner| Field { shape: Shape::of_type(inner), ..Field::default() };
                Shape::Object(fields.iter().map(|(name, inner)| (name.clone(), field(inner))).collect())
            }
            None if description.is_array() && description[0] != "tuple" => {
                Shape::of_type(&description[1]).nested(&description[0])
            }
            None => Shape::Any,
        }
    }

    fn nested(self, mode: &Value) -> Shape {
        match mode.as_str() {
            Some("list") => Shape::List(self.into()),
            Some("set") => Shape::Set(self.into()),
            Some("map") => Shape::Map(self.into()),
            _ => self,
        }
    }

    pub fn child(&self, step: &Step) -> &Shape {
        match (self, step) {
            (Shape::Object(fields), Step::Key(name)) => {
                fields.get(name).map_or(&Shape::Any, |field| &field.shape)
            }
            (Shape::Map(inner) | Shape::List(inner) | Shape::Set(inner), _) => inner,
            _ => &Shape::Any,
        }
    }

    pub fn has_field_named(&self, name: &str) -> bool {
        match self {
            Shape::Any => false,
            Shape::Object(fields) => {
                fields.contains_key(name) || fields.values().any(|field| field.shape.has_field_named(name))
            }
            Shape::Map(inner) | Shape::List(inner) | Shape::Set(inner) => inner.has_field_named(name),
        }
    }

    pub fn is_computed(&self, path: &AttributePath) -> bool {
        self.any_field(path, |field| field.computed)
    }

    pub fn is_read_only(&self, path: &AttributePath) -> bool {
        self.any_field(path, |field| field.read_only)
    }

    pub fn is_sensitive(&self, path: &AttributePath) -> bool {
        self.any_field(path, |field| field.sensitive)
    }

    /// Whether any field on the way to `path` passes `test`.
    fn any_field(&self, path: &AttributePath, test: impl Fn(&Field) -> bool) -> bool {
        let mut shape = self;
        path.0.iter().any(|step| {
            let passes = match (shape, step) {
                (Shape::Object(fields), Step::Key(name)) => fields.get(name).is_some_and(&test),
                _ => false,
            };
            shape = shape.child(step);
            passes
        })
    }
}
