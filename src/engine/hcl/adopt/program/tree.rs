//! A file as a tree of blocks and expressions, each of which knows where it is written.

use std::ops::Range;
use std::rc::Rc;

use serde_json::Value;

use crate::engine::hcl::adopt::{NotAdoptable, Obstacle};
use crate::engine::hcl::syntax::{Document, Node};

pub struct Source {
    pub document: Document,
    /// Why the file must not be edited.
    pub lock: Option<Obstacle>,
    /// For the JSON in a heredoc: the file that it is in, and at which byte.
    pub host: Option<(Rc<Source>, usize)>,
}

#[derive(Clone)]
pub struct Place {
    pub source: Rc<Source>,
    pub tokens: Range<usize>,
    /// It is somewhere in the `${…}` of the string that `tokens` covers.
    pub is_in_template: bool,
}

pub type Expr = Rc<Expression>;

pub struct Expression {
    pub place: Place,
    pub form: Form,
}

pub enum Form {
    /// Never a list or an object.
    Literal(Value),
    Template(Vec<Part>),
    /// A heredoc that holds JSON, which is edited member by member.
    Json(Expr),
    List(Vec<Expr>),
    Object(Vec<Item>),
    Name(String),
    /// An attribute or an index.
    Get(Expr, Expr),
    Call(String, Vec<Expr>),
    /// The last argument of a call, followed by `...`.
    Spread(Expr),
    Not(Expr),
    Binary(&'static str, Expr, Expr),
    If(Expr, Expr, Expr),
    For(For),
    Opaque,
}

pub enum Part {
    Text(String),
    /// With its `${…}` as written.
    Value(Expr, String),
}

pub struct Item {
    pub key: Expr,
    pub value: Expr,
    pub whole: Place,
}

pub struct For {
    pub key_name: Option<String>,
    pub value_name: String,
    pub collection: Expr,
    /// Only if it makes an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
}

#[derive(Clone)]
pub struct Body {
    pub place: Place,
    pub arguments: Vec<Argument>,
    pub blocks: Vec<Rc<Block>>,
}

#[derive(Clone)]
pub struct Argument {
    pub name: String,
    pub value: Expr,
    pub whole: Place,
    pub container: Place,
}

#[derive(Clone)]
pub struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub body: Body,
    pub whole: Place,
    pub container: Place,
}

impl Place {
    pub fn node(&self) -> Node<'_> {
        self.source.document.node(&self.tokens)
    }

    pub fn refusal(&self, obstacle: Obstacle) -> NotAdoptable {
        let Some((file, offset)) = &self.source.host else { return obstacle.at(self.node()) };
        let line = self.node().line() + file.document.text[..*offset].matches('\n').count();
        NotAdoptable::Refused { file: file.document.path.clone(), line, obstacle }
    }
}

impl Expression {
    /// `a.b[c]` as `a` and the keys after it.
    pub fn traversal(self: &Rc<Self>) -> (&Expr, Vec<&Expr>) {
        let (mut start, mut keys) = (self, Vec::new());
        while let Form::Get(inner, key) = &start.form {
            keys.push(key);
            start = inner;
        }
        keys.reverse();
        (start, keys)
    }

    /// The expressions that it is made of.
    pub fn parts(&self) -> Vec<&Expr> {
        match &self.form {
            Form::Literal(_) | Form::Name(_) | Form::Opaque => Vec::new(),
            Form::Template(parts) => parts
                .iter()
                .filter_map(|part| if let Part::Value(value, _) = part { Some(value) } else { None })
                .collect(),
            Form::Json(inner) | Form::Spread(inner) | Form::Not(inner) => vec![inner],
            Form::List(all) | Form::Call(_, all) => all.iter().collect(),
            Form::Object(items) => items.iter().flat_map(|item| [&item.key, &item.value]).collect(),
            Form::Get(left, right) | Form::Binary(_, left, right) => vec![left, right],
            Form::If(condition, yes, no) => vec![condition, yes, no],
            Form::For(each) => {
                [&each.collection, &each.value].into_iter().chain(&each.key).chain(&each.condition).collect()
            }
        }
    }

    /// Whether it is written out, with no reference, call or template in it.
    pub fn is_literal(&self) -> bool {
        match &self.form {
            Form::Literal(_) => true,
            Form::List(elements) => elements.iter().all(|element| element.is_literal()),
            Form::Object(items) => items.iter().all(|item| item.key.is_literal() && item.value.is_literal()),
            _ => false,
        }
    }
}

impl Body {
    pub fn argument(&self, name: &str) -> Option<&Argument> {
        self.arguments.iter().rfind(|argument| argument.name == name)
    }

    pub fn value(&self, name: &str) -> Option<&Expr> {
        self.argument(name).map(|argument| &argument.value)
    }

    /// Takes in the body of an override file.
    pub fn override_with(&mut self, other: &Body) {
        self.arguments.retain(|argument| other.argument(&argument.name).is_none());
        self.arguments.extend(other.arguments.iter().cloned());
        self.blocks.retain(|block| other.blocks.iter().all(|new| new.makes() != block.makes()));
        self.blocks.extend(other.blocks.iter().cloned());
    }
}

impl Block {
    /// The type of the nested blocks that it stands for.
    pub fn makes(&self) -> &str {
        self.labels.first().filter(|_| self.kind == "dynamic").unwrap_or(&self.kind)
    }

    /// The iterator's name, the collection and the content, if it is a dynamic block.
    pub fn dynamic(&self) -> Option<(&str, &Expr, &Body)> {
        let content =
            self.body.blocks.iter().find(|block| self.kind == "dynamic" && block.kind == "content")?;
        let iterator = match self.body.value("iterator").map(|name| &name.form) {
            Some(Form::Name(name) | Form::Literal(Value::String(name))) => name,
            _ => self.makes(),
        };
        Some((iterator, self.body.value("for_each")?, &content.body))
    }
}
