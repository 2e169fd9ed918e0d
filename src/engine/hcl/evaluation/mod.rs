//! Evaluating the expressions that commonly set up a provider or a backend. Anything else is unknown, never guessed.

mod functions;
mod names;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

pub use self::functions::applied;
use super::early::Scope;
use super::syntax::{Document, Node};
use super::tokens::Kind;
use crate::graph::quoted::read_quoted;

/// These bound the work on locals that refer to each other, or that double in size at each step.
const MOST_STEPS: usize = 5_000;
const DEEPEST: usize = 40;
const LONGEST_TEXT: usize = 1 << 16;

/// The only key of an object that stands for an unknown member, so that its siblings can still be used.
const UNKNOWN: &str = "\0unknown";

/// Why an expression has no value here.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gap {
    /// It takes the engine to tell.
    Unknown,
    /// It names a member that is not there, which `try` and `lookup` pass over.
    Missing,
}

pub type Evaluated = Result<Value, Gap>;

impl Scope<'_> {
    /// None if it takes the engine to tell.
    pub fn value(&self, node: Node<'_>) -> Option<Value> {
        Some(self.partial_value(node)).filter(is_wholly_known)
    }

    /// With [`unknown`] in the place of each part that takes the engine to tell.
    pub fn partial_value(&self, node: Node<'_>) -> Value {
        let mut evaluation = Evaluation { scope: self, steps: MOST_STEPS, depth: 0 };
        evaluation.node(node).unwrap_or_else(|_| unknown())
    }
}

pub fn unknown() -> Value {
    json!({ UNKNOWN: true })
}

pub fn is_unknown(value: &Value) -> bool {
    value.get(UNKNOWN).is_some()
}

pub fn is_wholly_known(value: &Value) -> bool {
    match value {
        Value::Array(elements) => elements.iter().all(is_wholly_known),
        Value::Object(members) => !is_unknown(value) && members.values().all(is_wholly_known),
        _ => true,
    }
}

struct Evaluation<'s> {
    scope: &'s Scope<'s>,
    steps: usize,
    depth: usize,
}

impl Evaluation<'_> {
    fn node(&mut self, node: Node<'_>) -> Evaluated {
        self.expression(&node.pieces().collect::<Vec<_>>())
    }

    fn expression(&mut self, pieces: &[Node<'_>]) -> Evaluated {
        self.steps = self.steps.checked_sub(1).filter(|_| self.depth < DEEPEST).ok_or(Gap::Unknown)?;
        self.depth += 1;
        let value = self.operation(pieces);
        self.depth -= 1;
        value
    }

    /// Splits at the operator that binds least.
    fn operation(&mut self, pieces: &[Node<'_>]) -> Evaluated {
        if let Some(question) = pieces.iter().position(|piece| piece.text() == "?") {
            let (yes, no) = branches(&pieces[question + 1..]).ok_or(Gap::Unknown)?;
            let holds = self.condition(&pieces[..question])?;
            return self.expression(if holds { yes } else { no });
        }
        for (sign, decisive) in [("|", true), ("&", false)] {
            if let Some(at) = pieces.windows(2).position(|pair| pair.iter().all(|it| it.text() == sign)) {
                let is_decided = self.condition(&pieces[..at])? == decisive;
                return Ok(if is_decided { decisive } else { self.condition(&pieces[at + 2..])? }.into());
            }
        }
        if let Some(at) = pieces.iter().rposition(|piece| matches!(piece.text(), "==" | "!=")) {
            let (left, right) = (self.expression(&pieces[..at])?, self.expression(&pieces[at + 1..])?);
            return Ok((are_equal(&left, &right)? == (pieces[at].text() == "==")).into());
        }
        if let Some(at) = pieces.iter().rposition(|piece| matches!(piece.text(), "<" | "<=" | ">" | ">=")) {
            let (left, right) = (self.expression(&pieces[..at])?, self.expression(&pieces[at + 1..])?);
            let (left, right) = left.as_i64().zip(right.as_i64()).ok_or(Gap::Unknown)?;
            let sign = pieces[at].text();
            return Ok(if left == right {
                sign.ends_with('=')
            } else {
                (left < right) == sign.starts_with('<')
            }
            .into());
        }
        match pieces {
            [not, rest @ ..] if not.text() == "!" => Ok((!self.condition(rest)?).into()),
            [minus, number] if minus.text() == "-" => {
                format!("-{}", number.text()).parse().or(Err(Gap::Unknown))
            }
            _ => self.term(pieces),
        }
    }

    fn condition(&mut self, pieces: &[Node<'_>]) -> Result<bool, Gap> {
        text_of(&self.expression(pieces)?)?.parse().or(Err(Gap::Unknown))
    }

    /// A value, and the attributes and indexes after it.
    fn term(&mut self, pieces: &[Node<'_>]) -> Evaluated {
        let (first, rest) = pieces.split_first().ok_or(Gap::Unknown)?;
        if let Some(literal) = first.literal() {
            return select(literal, &self.keys(rest)?);
        }
        let arguments = rest.first().and_then(|it| it.inside('('));
        let (value, rest) = match (first.kind(), arguments) {
            (Some(Kind::Word), Some(arguments)) => (self.call(first.text(), arguments)?, &rest[1..]),
            (Some(Kind::Word), None) => {
                let keys = self.keys(rest)?;
                return self.named(first.text(), &keys);
            }
            (Some(Kind::Quoted), _) => (self.template(*first)?, rest),
            _ => (self.bracketed(*first)?, rest),
        };
        select(value, &self.keys(rest)?)
    }

    fn keys(&mut self, mut pieces: &[Node<'_>]) -> Result<Vec<String>, Gap> {
        let mut keys = Vec::new();
        loop {
            pieces = match pieces {
                [] => return Ok(keys),
                [dot, name, rest @ ..] if dot.text() == "." => {
                    keys.extend(name.name().ok_or(Gap::Unknown)?.split('.').map(str::to_owned));
                    rest
                }
                [index, rest @ ..] => {
                    keys.push(text_of(&self.node(index.inside('[').ok_or(Gap::Unknown)?)?)?);
                    rest
                }
            };
        }
    }

    fn bracketed(&mut self, node: Node<'_>) -> Evaluated {
        if let Some(inner) = node.inside('(') {
            return self.node(inner);
        }
        if let Some(elements) = node.elements() {
            return Ok(elements.into_iter().map(|it| self.node(it).unwrap_or_else(|_| unknown())).collect());
        }
        let mut object = serde_json::Map::new();
        for member in node.object().ok_or(Gap::Unknown)? {
            let key = match member.key.name() {
                Some(name) if member.key.inside('(').is_none() => name,
                _ => text_of(&self.node(member.key)?)?,
            };
            object.insert(key, self.node(member.value).unwrap_or_else(|_| unknown()));
        }
        Ok(object.into())
    }

    fn template(&mut self, quoted: Node<'_>) -> Evaluated {
        let content = if quoted.is_json() {
            serde_json::from_str(quoted.text()).ok()
        } else {
            quoted.text().strip_prefix('"').and_then(|text| text.strip_suffix('"')).map(str::to_owned)
        };
        let is_plain =
            |text: &String| text.len() <= LONGEST_TEXT && !text.contains("$${") && !text.contains("%{");
        let content = content.filter(is_plain).ok_or(Gap::Unknown)?;
        let unescaped = |part: &str| match quoted.is_json() {
            true => Ok(part.to_owned()),
            false => read_quoted(&format!("\"{part}\"")).map(|(text, _)| text).ok_or(Gap::Unknown),
        };
        let (mut text, mut rest) = (String::new(), content.as_str());
        while let Some(start) = rest.find("${") {
            let source = Document::new("template.hcl".into(), rest[start + 1..].into());
            let braces = source.body().pieces().next().ok_or(Gap::Unknown)?;
            let value = self.node(braces.inside('{').ok_or(Gap::Unknown)?)?;
            let length = 1 + braces.span().end;
            // A template of one expression alone has that expression's type.
            if length == content.len() {
                return Ok(value);
            }
            text = bounded(text + &unescaped(&rest[..start])? + &text_of(&value)?)?;
            rest = &rest[start + length..];
        }
        Ok((text + &unescaped(rest)?).into())
    }
}

/// The two results of a conditional, from what follows its `?`.
pub fn branches<'p, 'a>(pieces: &'p [Node<'a>]) -> Option<(&'p [Node<'a>], &'p [Node<'a>])> {
    let mut open = 0;
    for (at, piece) in pieces.iter().enumerate() {
        match piece.text() {
            "?" => open += 1,
            ":" if open == 0 => return Some((&pieces[..at], &pieces[at + 1..])),
            ":" => open -= 1,
            _ => {}
        }
    }
    None
}

/// The engine converts a variable to its declared type, so `1` and `"1"` may or may not be equal.
fn are_equal(left: &Value, right: &Value) -> Result<bool, Gap> {
    let is_in_doubt = left != right && text_of(left).is_ok() && text_of(left) == text_of(right);
    let can_tell = is_wholly_known(left) && is_wholly_known(right) && !is_in_doubt;
    can_tell.then(|| left == right).ok_or(Gap::Unknown)
}

fn select(mut value: Value, keys: &[String]) -> Evaluated {
    for key in keys {
        let member = match &mut value {
            object if is_unknown(object) => return Err(Gap::Unknown),
            Value::Object(members) => members.get_mut(key),
            Value::Array(elements) => key.parse().ok().and_then(|index: usize| elements.get_mut(index)),
            // A variable given as text may be a map to the engine.
            Value::String(_) => return Err(Gap::Unknown),
            _ => None,
        };
        value = member.ok_or(Gap::Missing)?.take();
    }
    if is_unknown(&value) { Err(Gap::Unknown) } else { Ok(value) }
}

/// As the engine converts it to a string.
pub fn text_of(value: &Value) -> Result<String, Gap> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(Gap::Unknown),
    }
}

pub fn bounded(text: String) -> Result<String, Gap> {
    if text.len() <= LONGEST_TEXT { Ok(text) } else { Err(Gap::Unknown) }
}
