//! Values between JSON, as a state has them, and the msgpack that providers speak, by their types.

use std::collections::BTreeMap;

use rmpv::Value as Packed;
use serde_json::{Map, Value, json};

use super::ListError;
use super::messages::DynamicValue;

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    Text,
    Number,
    Flag,
    /// Each value comes with its type.
    Dynamic,
    /// Or a set.
    List(Box<Shape>),
    Map(Box<Shape>),
    Tuple(Vec<Shape>),
    Object(BTreeMap<String, Shape>),
    /// Nested blocks, which are empty where an attribute would be null.
    Blocks(Box<Shape>),
}

impl Shape {
    /// From a type in the engines' JSON notation.
    pub fn of_type(written: &Value) -> Option<Shape> {
        let inner = || Shape::of_type(&written[1]).map(Box::new);
        Some(match written.as_str().or(written[0].as_str())? {
            "string" => Shape::Text,
            "number" => Shape::Number,
            "bool" => Shape::Flag,
            "dynamic" => Shape::Dynamic,
            "list" | "set" => Shape::List(inner()?),
            "map" => Shape::Map(inner()?),
            "tuple" => {
                Shape::Tuple(written[1].as_array()?.iter().map(Shape::of_type).collect::<Option<_>>()?)
            }
            "object" => {
                let member =
                    |(name, written): (&String, &Value)| Some((name.clone(), Shape::of_type(written)?));
                Shape::Object(written[1].as_object()?.iter().map(member).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// What is unknown comes out as null.
    pub fn read(&self, value: &DynamicValue) -> Result<Value, ListError> {
        let read = if value.msgpack.is_empty() {
            serde_json::from_slice(&value.json).ok()
        } else {
            self.unpack(value.unpacked()?)
        };
        read.ok_or_else(ListError::unreadable)
    }

    /// What `value` leaves out is sent as unset. Providers on the older SDK read only msgpack.
    pub fn write(&self, value: &Value) -> Result<DynamicValue, ListError> {
        let nothing = json!({});
        let packed = self.pack(if value.is_null() { &nothing } else { value }, "the input");
        packed.map(|packed| DynamicValue::of(&packed)).map_err(ListError::Unsupported)
    }

    fn unpack(&self, packed: Packed) -> Option<Value> {
        Some(match (self, packed) {
            (Shape::Blocks(inner), Packed::Nil) if matches!(**inner, Shape::List(_)) => json!([]),
            (Shape::Blocks(inner), packed) => inner.unpack(packed)?,
            (_, Packed::Nil | Packed::Ext(..)) => Value::Null,
            (Shape::Text, Packed::String(text)) => String::from_utf8_lossy(text.as_bytes()).into(),
            (Shape::Flag, Packed::Boolean(flag)) => flag.into(),
            (Shape::Number, Packed::Integer(whole)) => {
                whole.as_i64().map(Value::from).or(whole.as_u64().map(Value::from))?
            }
            // A number that no float holds exactly, such as 0.1.
            (Shape::Number, Packed::String(digits)) => number(digits.as_str()?.parse().ok()?),
            (Shape::Number, float) => number(float.as_f64()?),
            (Shape::Dynamic, Packed::Array(pair)) => {
                let [written, packed] = <[Packed; 2]>::try_from(pair).ok()?;
                let written: Value = serde_json::from_slice(written.as_slice()?).ok()?;
                json!({ "value": Shape::of_type(&written)?.unpack(packed)?, "type": written })
            }
            (Shape::List(inner), Packed::Array(items)) => {
                items.into_iter().map(|item| inner.unpack(item)).collect::<Option<_>>()?
            }
            (Shape::Tuple(shapes), Packed::Array(items)) => {
                shapes.iter().zip(items).map(|(shape, item)| shape.unpack(item)).collect::<Option<_>>()?
            }
            (Shape::Map(_) | Shape::Object(_), Packed::Map(entries)) => {
                let mut members = Map::new();
                for (name, packed) in entries {
                    let name = name.as_str()?;
                    members.insert(name.to_owned(), self.member(name)?.unpack(packed)?);
                }
                members.into()
            }
            _ => return None,
        })
    }

    fn member(&self, name: &str) -> Option<&Shape> {
        match self {
            Shape::Map(inner) => Some(inner),
            Shape::Object(members) => members.get(name),
            _ => None,
        }
    }

    fn pack(&self, value: &Value, name: &str) -> Result<Packed, String> {
        let wrong = || format!("the provider takes another type for {name}");
        Ok(match (self, value) {
            (Shape::Blocks(inner), Value::Null) if matches!(**inner, Shape::List(_)) => {
                Packed::Array(Vec::new())
            }
            (Shape::Blocks(inner), Value::Null) => inner.pack(&json!({}), name)?,
            (Shape::Blocks(inner), value) => inner.pack(value, name)?,
            (_, Value::Null) => Packed::Nil,
            (Shape::Text, Value::String(text)) => text.as_str().into(),
            (Shape::Text, Value::Number(_) | Value::Bool(_)) => value.to_string().into(),
            (Shape::Flag, Value::Bool(flag)) => (*flag).into(),
            (Shape::Flag, Value::String(text)) => text.parse::<bool>().map_err(|_| wrong())?.into(),
            (Shape::Number, Value::Number(number)) => {
                number.as_i64().map_or_else(|| number.to_string().into(), Packed::from)
            }
            (Shape::Number, Value::String(digits)) if digits.parse::<f64>().is_ok() => digits.as_str().into(),
            (Shape::Dynamic, typed) => {
                let packed = Shape::of_type(&typed["type"]).ok_or_else(wrong)?.pack(&typed["value"], name)?;
                Packed::Array(vec![Packed::Binary(typed["type"].to_string().into_bytes()), packed])
            }
            (Shape::List(inner), Value::Array(items)) => {
                Packed::Array(items.iter().map(|item| inner.pack(item, name)).collect::<Result<_, _>>()?)
            }
            (Shape::Tuple(shapes), Value::Array(items)) if shapes.len() == items.len() => {
                let packed = shapes.iter().zip(items).map(|(shape, item)| shape.pack(item, name));
                Packed::Array(packed.collect::<Result<_, _>>()?)
            }
            (Shape::Map(inner), Value::Object(entries)) => {
                let entry =
                    |(key, value): (&String, &Value)| Ok((key.as_str().into(), inner.pack(value, name)?));
                Packed::Map(entries.iter().map(entry).collect::<Result<_, String>>()?)
            }
            (Shape::Object(members), Value::Object(given)) => {
                if let Some(stranger) = given.keys().find(|key| !members.contains_key(*key)) {
                    return Err(format!("this version of the provider takes no `{stranger}` in {name}"));
                }
                let member = |(key, shape): (&String, &Shape)| {
                    Ok((key.as_str().into(), shape.pack(&value[key], &format!("`{key}`"))?))
                };
                Packed::Map(members.iter().map(member).collect::<Result<_, String>>()?)
            }
            _ => return Err(wrong()),
        })
    }
}

/// A state writes a whole number without a fraction.
fn number(float: f64) -> Value {
    const LARGEST_EXACT: f64 = (1u64 << 53) as f64;
    if float.fract() == 0.0 && float.abs() <= LARGEST_EXACT { (float as i64).into() } else { float.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape() -> Shape {
        let members = json!({
            "name": "string", "weight": "number", "on": "bool", "any": "dynamic",
            "tags": ["map", "string"], "pair": ["tuple", ["string", "number"]],
        });
        let Some(Shape::Object(mut members)) = Shape::of_type(&json!(["object", members])) else { panic!() };
        let filters = Shape::of_type(&json!(["set", ["object", { "values": ["list", "string"] }]])).unwrap();
        members.insert("filter".into(), Shape::Blocks(filters.into()));
        Shape::Object(members)
    }

    #[test]
    fn a_value_comes_back_as_a_state_would_have_it() {
        let whole = json!({
            "name": "é", "weight": 0.1, "on": true, "any": { "value": [1], "type": ["list", "number"] },
            "tags": { "a": "1" }, "pair": ["x", -3], "filter": [{ "values": ["v"] }],
        });
        assert_eq!(shape().read(&shape().write(&whole).unwrap()).unwrap(), whole);
        let empty = json!({
            "name": null, "weight": null, "on": null, "any": null, "tags": null, "pair": null, "filter": [],
        });
        assert_eq!(shape().read(&shape().write(&Value::Null).unwrap()).unwrap(), empty);
        assert_eq!(Shape::Number.unpack(Packed::F64(300.0)), Some(json!(300)));
        assert_eq!(Shape::Text.unpack(Packed::Ext(0, vec![0])), Some(Value::Null));
    }

    #[test]
    fn an_input_that_the_provider_does_not_take_is_named() {
        let refusal = |input: Value| shape().write(&input).unwrap_err().to_string();
        assert!(refusal(json!({ "region": "x" })).contains("no `region`"));
        assert!(refusal(json!({ "tags": ["x"] })).contains("`tags`"));
    }

    proptest::proptest! {
        #[test]
        fn no_bytes_cause_a_panic(bytes in proptest::collection::vec(0..=255u8, 0..24)) {
            let _ = shape().read(&DynamicValue { msgpack: bytes.into(), json: Default::default() });
        }
    }
}
