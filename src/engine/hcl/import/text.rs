//! A new block as text, laid out as the engines' `fmt` would leave it.

use serde_json::{Map, Value};

use crate::graph::quoted::{split_identifier, write_quoted};

/// A list whose items are longer than this together gets a line for each.
const LONGEST_LIST: usize = 80;
/// The order in which people write a policy's members. Any other comes after these.
const POLICY_ORDER: [&str; 12] = [
    "Version",
    "Id",
    "Statement",
    "Sid",
    "Effect",
    "Principal",
    "NotPrincipal",
    "Action",
    "NotAction",
    "Resource",
    "NotResource",
    "Condition",
];

#[derive(Clone)]
pub enum Expression {
    /// Source text of one line.
    Source(String),
    List(Vec<Expression>),
    Object(Vec<(String, Expression)>),
    JsonEncode(Box<Expression>),
}

pub struct Entry {
    /// The argument that it writes, if any.
    pub place: String,
    pub name: String,
    pub content: Content,
}

pub enum Content {
    Value(Expression),
    Block(Vec<Entry>),
    /// The entry's name is the comment's text.
    Comment,
    Gap,
}

/// One line, without its end.
#[derive(PartialEq)]
pub struct Line {
    pub text: String,
    pub place: String,
}

impl Expression {
    pub fn literal(value: &Value) -> Expression {
        match value {
            Value::String(text) => Expression::Source(quoted(text)),
            Value::Array(items) => Expression::List(items.iter().map(Expression::literal).collect()),
            Value::Object(fields) => Expression::object(fields),
            scalar => Expression::Source(scalar.to_string()),
        }
    }

    fn object(fields: &Map<String, Value>) -> Expression {
        let mut members: Vec<_> = fields.iter().collect();
        members.sort_by_key(|(key, _)| POLICY_ORDER.iter().position(|own| own == key).unwrap_or(usize::MAX));
        Expression::Object(
            members.into_iter().map(|(key, it)| (key.clone(), Expression::literal(it))).collect(),
        )
    }

    /// Its later lines are indented as if its first were not.
    fn text(&self) -> String {
        match self {
            Expression::Source(text) => text.clone(),
            Expression::JsonEncode(inner) => format!("jsonencode({})", inner.text()),
            Expression::List(items) => {
                let items: Vec<String> = items.iter().map(Expression::text).collect();
                let joined = items.join(", ");
                if !joined.contains('\n') && (items.len() == 1 || joined.len() <= LONGEST_LIST) {
                    return format!("[{joined}]");
                }
                format!("[\n{}]", indented(items.iter().map(|item| format!("{item},"))))
            }
            Expression::Object(members) if members.is_empty() => "{}".to_owned(),
            Expression::Object(members) => {
                let pairs: Vec<_> =
                    members.iter().map(|(key, value)| (key_text(key), value.text())).collect();
                format!("{{\n{}}}", indented(aligned(&pairs).into_iter()))
            }
        }
    }
}

impl Entry {
    pub fn plain(name: &str, content: Content) -> Entry {
        Entry { place: String::new(), name: name.to_owned(), content }
    }

    pub fn source(name: &str, text: String) -> Entry {
        Entry::plain(name, Content::Value(Expression::Source(text)))
    }

    /// The text of its value, if it is an argument that takes one line.
    pub fn short_value(&self) -> Option<String> {
        let Content::Value(value) = &self.content else { return None };
        Some(value.text()).filter(|text| !text.contains('\n'))
    }

    fn lines(&self) -> Vec<Line> {
        let line = |text: String| Line { text, place: self.place.clone() };
        match &self.content {
            Content::Gap => Vec::new(),
            Content::Comment => vec![line(format!("# {}", self.name))],
            Content::Value(value) => {
                format!("{} = {}", self.name, value.text()).split('\n').map(str::to_owned).map(line).collect()
            }
            Content::Block(entries) if entries.is_empty() => vec![line(format!("{} {{}}", self.name))],
            Content::Block(entries) => {
                let mut lines = vec![line(format!("{} {{", self.name))];
                for mut inner in lines_of(entries) {
                    if !inner.text.is_empty() {
                        inner.text.insert_str(0, "  ");
                    }
                    lines.push(inner);
                }
                lines.push(line("}".to_owned()));
                lines
            }
        }
    }
}

/// Short arguments stand together, and an empty line stands around whatever is longer.
pub fn lines_of(entries: &[Entry]) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut follows_comment = false;
    for run in entries.chunk_by(|one, next| one.short_value().is_some() && next.short_value().is_some()) {
        if matches!(run[0].content, Content::Gap) {
            continue;
        } else if !lines.is_empty() && !follows_comment {
            lines.push(Line { text: String::new(), place: String::new() });
        }
        follows_comment = matches!(run[0].content, Content::Comment);
        let pairs: Vec<_> = run.iter().filter_map(|it| Some((it.name.clone(), it.short_value()?))).collect();
        if pairs.is_empty() {
            lines.extend(run[0].lines());
        }
        let texts = aligned(&pairs).into_iter().zip(run);
        lines.extend(texts.map(|(text, entry)| Line { text, place: entry.place.clone() }));
    }
    lines
}

pub fn quoted(text: &str) -> String {
    let mut quoted = String::new();
    // Writing to a string cannot fail.
    _ = write_quoted(&mut quoted, text);
    quoted
}

fn key_text(key: &str) -> String {
    let is_identifier = !key.is_empty() && key.is_ascii() && split_identifier(key).1.is_empty();
    if is_identifier && !matches!(key, "for" | "null" | "true" | "false") {
        key.to_owned()
    } else {
        quoted(key)
    }
}

/// `key = value` for each. The signs of neighbours that take one line each are lined up.
fn aligned(pairs: &[(String, String)]) -> Vec<String> {
    let mut texts = Vec::new();
    for run in pairs.chunk_by(|(_, one), (_, next)| !one.contains('\n') && !next.contains('\n')) {
        let width = run.iter().map(|(key, _)| key.chars().count()).max().unwrap_or(0);
        texts.extend(run.iter().map(|(key, value)| format!("{key:width$} = {value}")));
    }
    texts
}

fn indented(texts: impl Iterator<Item = String>) -> String {
    texts.map(|text| format!("  {}\n", text.replace('\n', "\n  "))).collect()
}
