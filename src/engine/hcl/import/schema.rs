//! What code can set in a resource of one type, and in which syntax.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::drift::model::path::Step;

/// Attributes that only the provider sets are not among them.
#[derive(Clone, Default)]
pub struct Arguments(pub(super) BTreeMap<String, Argument>);

#[derive(Clone, Default)]
pub(super) struct Argument {
    pub form: Form,
    pub required: bool,
    /// The provider fills it in when the code does not.
    pub computed: bool,
    /// The schema gives its type alone, and so does not say whether it is required or has a default.
    pub is_bare: bool,
    pub deprecated: bool,
    pub sensitive: bool,
    pub write_only: bool,
    /// The empty value of its type.
    pub blank: Value,
    pub inner: Arguments,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Form {
    #[default]
    Value,
    Blocks(Nesting),
    /// Objects after an `=`, whose members are arguments too.
    Objects(Nesting),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nesting {
    Single,
    List,
    Set,
    Map,
}

impl Arguments {
    /// Reads a resource's `block` in `providers schema -json`.
    pub fn of_resource(block: &Value) -> Arguments {
        let mut arguments = Arguments::of_block(block, !has_nested_type(block));
        // The older SDK calls `id` optional, and neither says anything of the object.
        arguments.0.retain(|name, argument| argument.required || !matches!(name.as_str(), "id" | "timeouts"));
        arguments
    }

    /// The engines take blocks for a list of objects, unless the resource has an attribute with a nested type.
    fn of_block(block: &Value, takes_blocks: bool) -> Arguments {
        let entries = |key: &str| block[key].as_object().into_iter().flatten();
        let mut arguments = BTreeMap::new();
        for (name, attribute) in entries("attributes") {
            let flag = |key: &str| attribute[key] == true;
            if !flag("required") && !flag("optional") {
                continue;
            }
            let shape = match attribute.get("nested_type") {
                Some(nested) => Argument {
                    form: Form::Objects(Nesting::named(&nested["nesting_mode"])),
                    inner: Arguments::of_block(nested, false),
                    ..Argument::default()
                },
                None => Argument::of_type(&attribute["type"], takes_blocks),
            };
            let argument = Argument {
                required: flag("required"),
                computed: flag("computed"),
                deprecated: flag("deprecated"),
                sensitive: flag("sensitive"),
                write_only: flag("write_only"),
                ..shape
            };
            arguments.insert(name.clone(), argument);
        }
        for (name, nested) in entries("block_types") {
            let argument = Argument {
                form: Form::Blocks(Nesting::named(&nested["nesting_mode"])),
                required: nested["min_items"].as_u64().is_some_and(|least| least > 0),
                deprecated: nested["block"]["deprecated"] == true,
                inner: Arguments::of_block(&nested["block"], takes_blocks),
                ..Argument::default()
            };
            arguments.insert(name.clone(), argument);
        }
        Arguments(arguments)
    }

    /// The argument at a place such as `ingress.from_port`, with its values in every element of `object`.
    pub(super) fn find<'v>(&self, place: &str, object: &'v Value) -> Option<(&Argument, Vec<&'v Value>)> {
        let (name, rest) = place.split_once('.').unwrap_or((place, ""));
        let (mut argument, mut values) = (self.0.get(name)?, vec![&object[name]]);
        for name in rest.split_terminator('.') {
            let elements = values.iter().flat_map(|value| argument.elements(value));
            values = elements.map(|(_, element)| &element[name]).collect();
            argument = argument.inner.0.get(name)?;
        }
        Some((argument, values))
    }
}

impl Argument {
    fn of_type(description: &Value, takes_blocks: bool) -> Argument {
        let is_collection = description[0] == "list" || description[0] == "set";
        if let Some(members) = description[1][1].as_object().filter(|_| is_collection && takes_blocks) {
            let member = |(name, inner): (&String, &Value)| {
                (name.clone(), Argument { is_bare: true, ..Argument::of_type(inner, true) })
            };
            return Argument {
                form: Form::Blocks(Nesting::named(&description[0])),
                is_bare: true,
                inner: Arguments(members.iter().map(member).collect()),
                ..Argument::default()
            };
        }
        let blank = match description.as_str() {
            Some("number") => json!(0),
            Some("bool") => json!(false),
            Some(_) => json!(""),
            None if is_collection => json!([]),
            None => json!({}),
        };
        Argument { blank, ..Argument::default() }
    }

    pub fn nesting(&self) -> Option<Nesting> {
        match self.form {
            Form::Value => None,
            Form::Blocks(nesting) | Form::Objects(nesting) => Some(nesting),
        }
    }

    /// The blocks or objects in a value of this argument, each with the step that leads to it.
    pub fn elements<'v>(&self, value: &'v Value) -> Vec<(Option<Step>, &'v Value)> {
        match (self.nesting(), value) {
            (Some(Nesting::List | Nesting::Set), Value::Array(items)) => {
                items.iter().enumerate().map(|(index, item)| (Some(Step::Index(index)), item)).collect()
            }
            (Some(Nesting::Map), Value::Object(items)) => {
                items.iter().map(|(key, item)| (Some(Step::Key(key.clone())), item)).collect()
            }
            (Some(Nesting::Single), Value::Object(_)) => vec![(None, value)],
            _ => Vec::new(),
        }
    }
}

impl Nesting {
    fn named(mode: &Value) -> Nesting {
        match mode.as_str() {
            Some("list") => Nesting::List,
            Some("set") => Nesting::Set,
            Some("map") => Nesting::Map,
            _ => Nesting::Single,
        }
    }
}

fn has_nested_type(block: &Value) -> bool {
    let entries = |key: &str| block[key].as_object().into_iter().flat_map(|entries| entries.values());
    entries("attributes").any(|attribute| attribute.get("nested_type").is_some())
        || entries("block_types").any(|nested| has_nested_type(&nested["block"]))
}

/// The place of the argument `name` in the block at `outer`. All elements of a list share their places.
pub(super) fn place_in(outer: &str, name: &str) -> String {
    if outer.is_empty() { name.to_owned() } else { format!("{outer}.{name}") }
}

/// Null, empty, `false` or 0. The older SDK cannot tell those from unset.
pub(super) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}
