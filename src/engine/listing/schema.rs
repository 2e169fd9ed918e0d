//! What a provider can be asked, and the shapes of its values. A type's schema is read when it is needed.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use prost::Message;

use super::ListError;
use super::shape::Shape;
use crate::engine::fastpath::schema::WireSchemas;
use crate::engine::fastpath::wire::{Protocol, fields, value_of};

// Field numbers. Only protocol 6 has nested types.
const PROVIDER: u64 = 1;
const RESOURCES: u64 = 2;
const DATA_SOURCES: u64 = 3;
const LISTS: u64 = 9;
const IDENTITIES: u64 = 1;
const NAME: u64 = 1;
const MAP_VALUE: u64 = 2;
const BLOCK: u64 = 2;
const ATTRIBUTES: u64 = 2;
const NESTED_BLOCKS: u64 = 3;
const TYPE: u64 = 2;
const REQUIRED: u64 = 4;
const SENSITIVE: u64 = 7;
const NESTED_TYPE: u64 = 10;
const NESTED_ATTRIBUTES: u64 = 1;
const NESTING: u64 = 3;

/// A type that the provider can list, with the names of its inputs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListType {
    pub name: String,
    pub required: BTreeSet<String>,
    pub optional: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Resource,
    DataSource,
    List,
    Identity,
}

#[derive(Message)]
struct Versioned {
    #[prost(int64, tag = "1")]
    version: i64,
}

pub struct Schema {
    pub list_types: Vec<ListType>,
    protocol: Protocol,
    provider: Bytes,
    types: BTreeMap<(Kind, String), Bytes>,
}

impl Schema {
    pub fn read(wire: &WireSchemas) -> Option<Schema> {
        let maps = [
            (Kind::Resource, &wire.provider, RESOURCES),
            (Kind::DataSource, &wire.provider, DATA_SOURCES),
            (Kind::List, &wire.provider, LISTS),
            (Kind::Identity, &wire.identities, IDENTITIES),
        ];
        let mut types = BTreeMap::new();
        for (kind, message, number) in maps {
            for entry in all(message, number) {
                let schema = value_of(entry, MAP_VALUE).unwrap_or_default();
                types.insert((kind, name_of(entry)?), message.slice_ref(schema));
            }
        }
        let lists = types.iter().filter(|((kind, _), _)| *kind == Kind::List);
        let list_types = lists.map(|((_, name), schema)| list_type(name, block_of(schema))).collect();
        let provider = wire.provider.slice_ref(value_of(&wire.provider, PROVIDER).unwrap_or_default());
        Some(Schema { list_types, protocol: wire.protocol, provider, types })
    }

    pub fn has(&self, kind: Kind, name: &str) -> bool {
        self.types.contains_key(&(kind, name.to_owned()))
    }

    pub fn shape(&self, kind: Kind, name: &str) -> Result<Shape, ListError> {
        let schema = self.types.get(&(kind, name.to_owned())).ok_or_else(|| {
            let what = match kind {
                Kind::Resource => "the resource type",
                Kind::DataSource => "the data source",
                Kind::List => "a list of",
                Kind::Identity => "an identity for",
            };
            ListError::Unsupported(format!("this version of the provider lacks {what} {name}"))
        })?;
        let shape = match kind {
            Kind::Identity => self.attributes(schema, ATTRIBUTES).map(Shape::Object),
            _ => self.block(block_of(schema)),
        };
        shape.ok_or_else(ListError::unreadable)
    }

    /// What a state has as the `schema_version` of a resource of this type.
    pub fn version(&self, resource_type: &str) -> Option<i64> {
        let schema = self.types.get(&(Kind::Resource, resource_type.to_owned()))?;
        Some(Versioned::decode(schema.clone()).ok()?.version)
    }

    /// Of the `provider` block.
    pub fn configuration(&self) -> Result<Shape, ListError> {
        self.block(block_of(&self.provider)).ok_or_else(ListError::unreadable)
    }

    /// The arguments of the `provider` block that are marked as sensitive.
    pub fn sensitive_arguments(&self) -> BTreeSet<String> {
        let attributes = all(block_of(&self.provider), ATTRIBUTES);
        attributes.filter(|attribute| is_set(attribute, SENSITIVE)).filter_map(name_of).collect()
    }

    fn block(&self, block: &[u8]) -> Option<Shape> {
        let mut members = self.attributes(block, ATTRIBUTES)?;
        for nested in all(block, NESTED_BLOCKS) {
            let shape = nest(nested, self.block(block_of(nested))?);
            let is_single = value_of(nested, NESTING) == Some(&[1]);
            members.insert(name_of(nested)?, if is_single { shape } else { Shape::Blocks(shape.into()) });
        }
        Some(Shape::Object(members))
    }

    fn attributes(&self, message: &[u8], number: u64) -> Option<BTreeMap<String, Shape>> {
        let read = |attribute| {
            let shape = match value_of(attribute, NESTED_TYPE).filter(|_| self.protocol == Protocol::V6) {
                Some(nested) => nest(nested, Shape::Object(self.attributes(nested, NESTED_ATTRIBUTES)?)),
                None => Shape::of_type(&serde_json::from_slice(value_of(attribute, TYPE)?).ok()?)?,
            };
            Some((name_of(attribute)?, shape))
        };
        all(message, number).map(read).collect()
    }
}

fn list_type(name: &str, block: &[u8]) -> ListType {
    let (required, mut optional): (Vec<_>, Vec<_>) =
        all(block, ATTRIBUTES).partition(|attribute| is_set(attribute, REQUIRED));
    optional.extend(all(block, NESTED_BLOCKS));
    let names = |inputs: Vec<&[u8]>| inputs.into_iter().filter_map(name_of).collect();
    ListType { name: name.to_owned(), required: names(required), optional: names(optional) }
}

fn nest(nested: &[u8], object: Shape) -> Shape {
    match value_of(nested, NESTING) {
        Some([2 | 3]) => Shape::List(object.into()),
        Some([4]) => Shape::Map(object.into()),
        _ => object,
    }
}

fn all(message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    fields(message).into_iter().flatten().filter(move |field| field.number == number).map(|field| field.value)
}

fn block_of(message: &[u8]) -> &[u8] {
    value_of(message, BLOCK).unwrap_or_default()
}

fn name_of(message: &[u8]) -> Option<String> {
    Some(str::from_utf8(value_of(message, NAME)?).ok()?.to_owned())
}

fn is_set(message: &[u8], number: u64) -> bool {
    value_of(message, number) == Some(&[1])
}
