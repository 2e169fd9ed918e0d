//! What a provider's schema says about a resource type: sets from lists, and computed from configurable.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::drift::model::path::{AttributePath, Step};

/// Schemas by resource type. A type that is missing compares as [`Schema::Any`].
pub type Schemas = BTreeMap<String, Schema>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Schema {
    /// A scalar, or a value whose type the schema leaves open.
    #[default]
    Any,
    Object(BTreeMap<String, Field>),
    Map(Box<Schema>),
    List(Box<Schema>),
    Set(Box<Schema>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub schema: Schema,
    /// The provider fills it in when the code does not.
    pub computed: bool,
    /// The code cannot set it.
    pub read_only: bool,
    pub sensitive: bool,
    /// The provider is sent it, and no plan or state holds it.
    pub write_only: bool,
    /// It is written with `=`, even if it takes blocks too.
    #[serde(default)]
    pub is_argument: bool,
}

impl Schema {
    /// Reads a `block` or a `nested_type` of `providers schema -json`.
    pub fn of_block(block: &Value) -> Schema {
        let entries = |key: &str| block[key].as_object().into_iter().flatten();
        let attributes = entries("attributes").map(|(name, attribute)| {
            let schema = match attribute.get("nested_type") {
                Some(nested) => Schema::of_block(nested).nested(&nested["nesting_mode"]),
                None => Schema::of_type(&attribute["type"]),
            };
            let flag = |key: &str| attribute[key] == true;
            let read_only = flag("computed") && !flag("optional");
            (
                name.clone(),
                Field {
                    schema,
                    computed: flag("computed"),
                    read_only,
                    sensitive: flag("sensitive"),
                    write_only: flag("write_only"),
                    is_argument: true,
                },
            )
        });
        let blocks = entries("block_types").map(|(name, nested)| {
            let schema = Schema::of_block(&nested["block"]).nested(&nested["nesting_mode"]);
            // Providers of the older SDK compute blocks too, and the schema does not say which.
            (name.clone(), Field { schema, computed: true, ..Field::default() })
        });
        Schema::Object(attributes.chain(blocks).collect())
    }

    fn of_type(description: &Value) -> Schema {
        match description[1].as_object() {
            Some(fields) => {
                let field = |inner| Field { schema: Schema::of_type(inner), ..Field::default() };
                Schema::Object(fields.iter().map(|(name, inner)| (name.clone(), field(inner))).collect())
            }
            None if description.is_array() && description[0] != "tuple" => {
                Schema::of_type(&description[1]).nested(&description[0])
            }
            None => Schema::Any,
        }
    }

    fn nested(self, mode: &Value) -> Schema {
        match mode.as_str() {
            Some("list") => Schema::List(self.into()),
            Some("set") => Schema::Set(self.into()),
            Some("map") => Schema::Map(self.into()),
            _ => self,
        }
    }

    pub fn child(&self, step: &Step) -> &Schema {
        match (self, step) {
            (Schema::Object(fields), Step::Key(name)) => {
                fields.get(name).map_or(&Schema::Any, |field| &field.schema)
            }
            (Schema::Map(inner) | Schema::List(inner) | Schema::Set(inner), _) => inner,
            _ => &Schema::Any,
        }
    }

    pub fn has_field_named(&self, name: &str) -> bool {
        match self {
            Schema::Any => false,
            Schema::Object(fields) => {
                fields.contains_key(name) || fields.values().any(|field| field.schema.has_field_named(name))
            }
            Schema::Map(inner) | Schema::List(inner) | Schema::Set(inner) => inner.has_field_named(name),
        }
    }

    pub fn is_computed(&self, path: &AttributePath) -> bool {
        self.any_field(path, |field| field.computed)
    }

    /// As [`Schema::is_computed`], but of the last step alone: the members of a computed set are not.
    pub fn is_itself_computed(&self, path: &AttributePath) -> bool {
        path.0.split_last().is_some_and(|(last, parents)| {
            parents.iter().fold(self, Schema::child).is_computed(&AttributePath(vec![last.clone()]))
        })
    }

    /// Whether the provider takes this attribute over if the code leaves it out, and `= []` says that it is empty.
    pub fn needs_empty_list(&self, path: &AttributePath) -> bool {
        path.0.len() == 1 && self.any_field(path, |field| field.computed && field.is_argument)
    }

    pub fn is_read_only(&self, path: &AttributePath) -> bool {
        self.any_field(path, |field| field.read_only)
    }

    pub fn is_sensitive(&self, path: &AttributePath) -> bool {
        self.any_field(path, |field| field.sensitive)
    }

    /// Whether any field on the way to `path` passes `test`.
    fn any_field(&self, path: &AttributePath, test: impl Fn(&Field) -> bool) -> bool {
        let mut schema = self;
        path.0.iter().any(|step| {
            let passes = match (schema, step) {
                (Schema::Object(fields), Step::Key(name)) => fields.get(name).is_some_and(&test),
                _ => false,
            };
            schema = schema.child(step);
            passes
        })
    }
}
