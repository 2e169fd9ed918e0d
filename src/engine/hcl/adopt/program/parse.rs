//! Builds a file's tree. What it does not understand becomes [`Form::Opaque`].

use std::rc::Rc;

use super::tree::{Argument, Block, Body, Expr, Expression, For, Form, Item, Part, Place, Source};
use crate::engine::hcl::evaluation::branches;
use crate::engine::hcl::literal::heredoc_content;
use crate::engine::hcl::syntax::{self, Document, Node};
use crate::engine::hcl::tokens::Kind;
use crate::graph::quoted::read_quoted;

/// These bound the recursion, here and in all that walks the tree.
const DEEPEST: usize = 48;
const MOST_KEYS: usize = 24;

/// From those that bind least.
const OPERATORS: [&[&str]; 6] =
    [&["||"], &["&&"], &["==", "!="], &["<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

/// JSON does not tell blocks from arguments, so those that matter are listed with their number of labels.
const TOP_BLOCKS: [(&str, usize); 9] = [
    ("resource", 2),
    ("data", 2),
    ("ephemeral", 2),
    ("module", 1),
    ("variable", 1),
    ("output", 1),
    ("provider", 1),
    ("locals", 0),
    ("terraform", 0),
];
const NESTED_BLOCKS: [(&str, usize); 2] = [("dynamic", 1), ("content", 0)];

/// The function that makes a list of the value before a splat, and the name of each element.
pub const SPLAT: &str = "[*]";

pub fn parse(source: &Rc<Source>) -> Body {
    let whole = source.document.body();
    let json_blocks: &[_] = if source.document.has_templates() { &TOP_BLOCKS } else { &[] };
    Parser { source, template: None, depth: 0 }.body(whole, json_blocks)
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    source: &'a Rc<Source>,
    /// The string that is being read, whose parts have tokens of their own.
    template: Option<&'a Place>,
    depth: usize,
}

impl Parser<'_> {
    fn place(self, first: Node<'_>, last: Node<'_>) -> Place {
        match self.template {
            Some(string) => Place { is_in_template: true, ..string.clone() },
            None => Place {
                source: Rc::clone(self.source),
                tokens: first.tokens().start..last.tokens().end,
                is_in_template: false,
            },
        }
    }

    fn deeper(self) -> Option<Self> {
        (self.depth < DEEPEST).then_some(Parser { depth: self.depth + 1, ..self })
    }

    fn body(self, node: Node<'_>, json_blocks: &[(&str, usize)]) -> Body {
        let place = self.place(node, node);
        let mut body = Body { place: place.clone(), arguments: Vec::new(), blocks: Vec::new() };
        let Some(inner) = self.deeper() else { return body };
        let mut blocks: Vec<(String, syntax::Block<'_>)> = Vec::new();
        for entry in node.entries() {
            let Some(member) = entry.as_member() else {
                blocks.extend(entry.as_block());
                continue;
            };
            let Some(name) = member.key.name() else { continue };
            let is_block = |(kind, _): &&(&str, usize)| {
                node.is_json() && *kind == name && (name != "content" || node.member("for_each").is_some())
            };
            if let Some((kind, labels)) = json_blocks.iter().find(is_block) {
                blocks.retain(|(earlier, _)| earlier != kind);
                blocks.extend(node.blocks(kind, *labels).into_iter().map(|block| (name.clone(), block)));
                continue;
            }
            let (value, whole) = (inner.node(member.value), self.place(entry, entry));
            body.arguments.push(Argument { name, value, whole, container: place.clone() });
        }
        body.blocks.extend(blocks.into_iter().map(|(kind, block)| {
            let (body, whole) =
                (inner.body(block.body, &NESTED_BLOCKS), self.place(block.whole, block.whole));
            Rc::new(Block { kind, labels: block.labels, body, whole, container: place.clone() })
        }));
        body
    }

    fn node(self, node: Node<'_>) -> Expr {
        let opaque = || Rc::new(Expression { place: self.place(node, node), form: Form::Opaque });
        self.expression(&node.pieces().collect::<Vec<_>>()).unwrap_or_else(opaque)
    }

    fn expression(self, pieces: &[Node<'_>]) -> Option<Expr> {
        let inner = self.deeper()?;
        let place = self.place(*pieces.first()?, *pieces.last()?);
        let form = if let Some(question) = pieces.iter().position(|piece| piece.text() == "?") {
            let (yes, no) = branches(&pieces[question + 1..])?;
            Form::If(inner.expression(&pieces[..question])?, inner.expression(yes)?, inner.expression(no)?)
        } else if let Some((sign, left, right)) = loosest_operator(pieces) {
            Form::Binary(sign, inner.expression(left)?, inner.expression(right)?)
        } else {
            match pieces {
                [not, rest @ ..] if not.text() == "!" => Form::Not(inner.expression(rest)?),
                [minus, number] if minus.text() == "-" => {
                    Form::Literal(format!("-{}", number.text()).parse().ok()?)
                }
                _ => return inner.term(pieces),
            }
        };
        Some(Rc::new(Expression { place, form }))
    }

    fn term(self, pieces: &[Node<'_>]) -> Option<Expr> {
        let (&first, rest) = pieces.split_first().filter(|_| pieces.len() <= 2 * MOST_KEYS)?;
        let arguments =
            rest.first().and_then(|it| it.inside('(')).filter(|_| first.kind() == Some(Kind::Word));
        let Some(arguments) = arguments else { return self.keys(first, self.single(first)?, rest) };
        let inside: Vec<_> = arguments.pieces().collect();
        let arguments = inside.split(|piece| piece.text() == ",").filter(|pieces| !pieces.is_empty());
        let arguments = arguments.map(|pieces| match without_dots(pieces) {
            Some(list) => self.expression(list).map(|list| like(&list, Form::Spread(Rc::clone(&list)))),
            None => self.expression(pieces),
        });
        let form = Form::Call(first.text().to_owned(), arguments.collect::<Option<_>>()?);
        self.keys(first, Rc::new(Expression { place: self.place(first, rest[0]), form }), &rest[1..])
    }

    /// The attributes, indexes and splats after `value`, which begins at `first`.
    fn keys(self, first: Node<'_>, mut value: Expr, mut pieces: &[Node<'_>]) -> Option<Expr> {
        while let Some(&piece) = pieces.first() {
            let is_dotted = piece.text() == ".";
            let last = if is_dotted { *pieces.get(1)? } else { piece };
            let key = if is_dotted { last } else { piece.inside('[')? };
            pieces = &pieces[1 + usize::from(is_dotted)..];
            let at = |form| Rc::new(Expression { place: self.place(first, last), form });
            if key.text() == "*" {
                return Some(at(Form::For(For {
                    key_name: None,
                    value_name: SPLAT.to_owned(),
                    collection: at(Form::Call(SPLAT.to_owned(), vec![value])),
                    key: None,
                    value: self.keys(first, at(Form::Name(SPLAT.to_owned())), pieces)?,
                    condition: None,
                })));
            } else if is_dotted {
                // In the legacy `a.0.1`, two indexes read as one number.
                for name in key.text().split('.') {
                    value = at(Form::Get(value, at(Form::Literal(name.into()))));
                }
            } else {
                value = at(Form::Get(value, self.node(key)));
            }
        }
        Some(value)
    }

    fn single(self, node: Node<'_>) -> Option<Expr> {
        let place = self.place(node, node);
        let form = if let Some(inner) = node.inside('(') {
            return Some(self.node(inner));
        } else if let Some(elements) = node.elements() {
            Form::List(elements.into_iter().map(|element| self.node(element)).collect())
        } else if let Some(members) = node.object() {
            let items = members.into_iter().map(|member| {
                let key = self.node(member.key);
                let key = match member.key.kind() {
                    Some(Kind::Word) => like(&key, Form::Literal(member.key.text().into())),
                    _ => key,
                };
                Item { key, value: self.node(member.value), whole: self.place(member.whole, member.whole) }
            });
            Form::Object(items.collect())
        } else if let Some(inner) = node.inside('[').or(node.inside('{')) {
            Form::For(self.for_expression(&inner.pieces().collect::<Vec<_>>())?)
        } else if !node.document.has_templates() {
            Form::Literal(serde_json::from_str(node.text()).ok()?)
        } else if let Some(json) = self.json_in(node) {
            Form::Json(json)
        } else if let Some(value) = node.literal() {
            Form::Literal(value)
        } else if node.kind() == Some(Kind::Word) {
            Form::Name(node.text().to_owned())
        } else {
            let parts = Parser { template: Some(&place), ..self }.parts(node)?;
            if let [Part::Value(only, _)] = parts.as_slice() {
                return Some(Rc::clone(only));
            }
            Form::Template(parts)
        };
        Some(Rc::new(Expression { place, form }))
    }

    fn json_in(self, heredoc: Node<'_>) -> Option<Expr> {
        let (offset, text) = heredoc.json_content().filter(|_| self.template.is_none())?;
        // By that name, its strings are templates, as they are in the heredoc.
        let document = Document::new("heredoc.tf.json".into(), text.into());
        let host = Some((Rc::clone(self.source), offset));
        let source = Rc::new(Source { document, lock: self.source.lock.clone(), host });
        Some(Parser { source: &source, ..self }.node(source.document.body()))
    }

    fn for_expression(self, pieces: &[Node<'_>]) -> Option<For> {
        let (names, rest) = split_at_word(pieces.get(1..)?, "in")?;
        // The collection can hold a conditional, whose colon is not the one that ends it.
        let (collection, rest) = branches(rest)?;
        let (result, condition) =
            split_at_word(rest, "if").map_or((rest, None), |(it, test)| (it, Some(test)));
        let (key, value) = split_at_word(result, "=>").map_or((None, result), |(key, it)| (Some(key), it));
        let optional = |pieces: Option<&[Node<'_>]>| match pieces {
            Some(pieces) => self.expression(pieces).map(Some),
            None => Some(None),
        };
        Some(For {
            key_name: names.first().filter(|_| names.len() > 1).map(|name| name.text().to_owned()),
            value_name: names.last()?.text().to_owned(),
            collection: self.expression(collection)?,
            key: optional(key)?,
            value: self.expression(value)?,
            condition: optional(condition)?,
        })
    }

    fn parts(self, string: Node<'_>) -> Option<Vec<Part>> {
        let is_escaped = string.kind()? == Kind::Quoted && !string.is_json();
        let content = match string.kind()? {
            Kind::Heredoc => heredoc_content(string.text())?,
            Kind::Quoted if string.is_json() => serde_json::from_str(string.text()).ok()?,
            _ => string.text().strip_prefix('"')?.strip_suffix('"')?.to_owned(),
        };
        if content.contains("$${") || content.contains("%{") {
            return None;
        }
        let (mut parts, mut rest) = (Vec::new(), content.as_str());
        while !rest.is_empty() {
            let (text, code) = rest.split_at(rest.find("${").unwrap_or(rest.len()));
            if !text.is_empty() {
                let text = if is_escaped { read_quoted(&format!("\"{text}\""))?.0 } else { text.to_owned() };
                parts.push(Part::Text(text));
            }
            let Some(after_sign) = code.strip_prefix('$') else { break };
            let document = Document::new("template.hcl".into(), after_sign.into());
            let braces = document.body().pieces().next()?;
            let (written, after) = code.split_at_checked(1 + braces.span().end)?;
            parts.push(Part::Value(self.node(braces.inside('{')?), written.to_owned()));
            rest = after;
        }
        Some(parts)
    }
}

fn like(other: &Expr, form: Form) -> Expr {
    Rc::new(Expression { place: other.place.clone(), form })
}

type Pieces<'p, 'a> = &'p [Node<'a>];

fn loosest_operator<'p, 'a>(
    pieces: Pieces<'p, 'a>,
) -> Option<(&'static str, Pieces<'p, 'a>, Pieces<'p, 'a>)> {
    let after_operands = || {
        let is_symbol = |at: usize| pieces[at].kind() == Some(Kind::Symbol);
        (1..pieces.len())
            .rev()
            .filter(move |at| is_symbol(*at) && (!is_symbol(at - 1) || pieces[at - 1].text() == "*"))
    };
    after_operands().next()?;
    OPERATORS.iter().find_map(|signs| {
        after_operands().find_map(|at| {
            let sign = signs.iter().find(|sign| match **sign {
                "||" | "&&" => sign.starts_with(pieces[at].text()),
                sign => sign == pieces[at].text(),
            })?;
            let width = if matches!(*sign, "||" | "&&") { 2 } else { 1 };
            Some((*sign, &pieces[..at], pieces.get(at + width..)?))
        })
    })
}

fn split_at_word<'p, 'a>(pieces: Pieces<'p, 'a>, word: &str) -> Option<(Pieces<'p, 'a>, Pieces<'p, 'a>)> {
    let at = (1..pieces.len()).find(|at| pieces[*at].text() == word && pieces[at - 1].text() != ".")?;
    Some((&pieces[..at], &pieces[at + 1..]))
}

fn without_dots<'p, 'a>(pieces: Pieces<'p, 'a>) -> Option<Pieces<'p, 'a>> {
    let (list, dots) = pieces.split_at(pieces.len().checked_sub(3)?);
    dots.iter().all(|dot| dot.text() == ".").then_some(list)
}
