//! Finds the block or list element in the code that a provider reports as a set's element.
//!
//! The two differ: a provider converts types, pads unset fields with empty values, and fills in defaults.

use serde_json::{Map, Value};

use crate::drift::model::path::{AttributePath, Step};
use crate::engine::hcl::syntax::Node;

/// A security group's rule arrives split, as one element for each value in these fields.
const RULE_SOURCES: [&str; 5] =
    ["cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "security_groups", "self"];

/// Nested blocks deeper than this count as not literal, which bounds the recursion.
const DEPTH_LIMIT: usize = 32;

pub enum Found {
    /// The position of the candidate that is this element.
    Whole(usize),
    /// The element is one source of a larger rule; the path leads to it from the list of candidates.
    Source(AttributePath),
}

/// What a field that the code leaves out is allowed to hold.
#[derive(Clone, Copy)]
enum Omitted {
    Padding,
    PaddingOrZero,
    AnyDefault,
}

impl Omitted {
    fn may_be(self, name: &str, value: &Value) -> bool {
        match self {
            Omitted::Padding => is_padding(name, value),
            Omitted::PaddingOrZero => is_padding(name, value) || *value == false || *value == 0,
            Omitted::AnyDefault => true,
        }
    }
}

/// Whether `element` is certainly among `candidates`, which are expressions or blocks' bodies.
pub fn contains(candidates: &[Node<'_>], element: &Value) -> bool {
    find_allowing(candidates, element, Omitted::Padding).is_some()
}

/// Where an element that was deployed from this code is written.
pub fn find(candidates: &[Node<'_>], element: &Value) -> Option<Found> {
    find_allowing(candidates, element, Omitted::PaddingOrZero)
}

fn find_allowing(candidates: &[Node<'_>], element: &Value, omitted: Omitted) -> Option<Found> {
    let is_element = |candidate: &Node<'_>| value_of(*candidate).is_ok_and(|it| agree(&it, element, omitted));
    candidates.iter().position(is_element).map(Found::Whole).or_else(|| {
        let mut positions = candidates.iter().enumerate();
        positions
            .find_map(|(position, rule)| find_source(*rule, element, position, omitted))
            .map(Found::Source)
    })
}

/// The one candidate that could be `element` once the provider has filled in its defaults.
pub fn find_with_defaults(candidates: &[Value], element: &Value) -> Option<usize> {
    let mut matches =
        candidates.iter().enumerate().filter(|(_, candidate)| agree(candidate, element, Omitted::AnyDefault));
    let (position, _) = matches.next()?;
    matches.next().is_none().then_some(position)
}

/// The value of an expression or a block's body, or else the first part of it that is not literal.
pub fn value_of(node: Node<'_>) -> Result<Value, Node<'_>> {
    value_within(node, DEPTH_LIMIT)
}

fn value_within(node: Node<'_>, depth: usize) -> Result<Value, Node<'_>> {
    let depth = depth.checked_sub(1).ok_or(node)?;
    if let Some(elements) = node.elements() {
        return elements.into_iter().map(|element| value_within(element, depth)).collect();
    }
    if node.inside('{').is_none() {
        return node.literal().ok_or(node);
    }
    let mut fields = Map::new();
    for entry in node.entries() {
        if let Some(member) = entry.as_member() {
            fields.insert(member.key.name().ok_or(member.key)?, value_within(member.value, depth)?);
            continue;
        }
        let (kind, block) = entry.as_block().filter(|(_, block)| block.labels.is_empty()).ok_or(entry)?;
        let blocks = fields.entry(kind).or_insert(Value::Array(Vec::new())).as_array_mut().ok_or(entry)?;
        blocks.push(value_within(block.body, depth)?);
    }
    Ok(Value::Object(fields))
}

/// Whether a block says the same by leaving this field out. `false` and `0` may differ from a default.
pub fn is_padding(name: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(elements) => elements.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(flag) => !flag && RULE_SOURCES.contains(&name),
        Value::Number(_) => false,
    }
}

/// Equal, or a scalar and the string that the engine converts to it.
pub fn same_value(written: &Value, real: &Value) -> bool {
    match (written, real) {
        (Value::String(text), scalar @ (Value::Number(_) | Value::Bool(_)))
        | (scalar @ (Value::Number(_) | Value::Bool(_)), Value::String(text)) => {
            let spelled = scalar.to_string();
            *text == spelled
        }
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => {
            one.as_f64() == other.as_f64()
        }
        _ => written == real,
    }
}

fn agree(written: &Value, real: &Value, omitted: Omitted) -> bool {
    match (written, real) {
        (Value::Object(written), Value::Object(real)) => {
            let mut unwritten = real.iter().filter(|(name, _)| !written.contains_key(*name));
            written.iter().all(|(name, value)| agree(value, real.get(name).unwrap_or(&Value::Null), omitted))
                && unwritten.all(|(name, value)| omitted.may_be(name, value))
        }
        (Value::Array(written), Value::Array(real)) => {
            written.iter().all(|one| real.iter().any(|other| agree(one, other, omitted)))
                && real.iter().all(|other| written.iter().any(|one| agree(one, other, omitted)))
        }
        // A lone nested block is an object in some schemas and a list of one in others.
        (Value::Array(list), Value::Object(_)) if list.len() == 1 => agree(&list[0], real, omitted),
        (Value::Object(_), Value::Array(list)) if list.len() == 1 => agree(written, &list[0], omitted),
        (Value::Null, other) => omitted.may_be("", other),
        (other, Value::Null) => is_padding("", other),
        _ => same_value(written, real),
    }
}

pub fn sources(rule: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    let fields = RULE_SOURCES.into_iter().filter_map(|name| Some((name, rule.get(name)?)));
    fields.filter(|(name, value)| !is_padding(name, value))
}

/// None unless `rule` is an object with a source.
pub fn without_sources(rule: &Value) -> Option<Value> {
    sources(rule).next()?;
    let mut fields = rule.as_object()?.clone();
    fields.retain(|name, _| !RULE_SOURCES.contains(&name.as_str()));
    Some(Value::Object(fields))
}

/// The rule's other sources need not be literal.
fn find_source(rule: Node<'_>, element: &Value, position: usize, omitted: Omitted) -> Option<AttributePath> {
    let [(name, source)] = sources(element).collect::<Vec<_>>()[..] else { return None };
    let mut fields = Map::new();
    for member in rule.inside('{').and(Some(rule))?.members() {
        let key = member.key.name()?;
        if !RULE_SOURCES.contains(&key.as_str()) {
            fields.insert(key, member.value.literal()?);
        }
    }
    if !agree(&Value::Object(fields), &without_sources(element)?, omitted) {
        return None;
    }
    let written = rule.member(name)?.value;
    let path = AttributePath(vec![Step::Index(position)]).key(name);
    match source.as_array().map(Vec::as_slice) {
        None => same_value(&written.literal()?, source).then_some(path),
        Some([only]) => {
            let index =
                written.elements()?.iter().position(|value| value.literal().as_ref() == Some(only))?;
            Some(path.index(index))
        }
        Some(_) => None,
    }
}
