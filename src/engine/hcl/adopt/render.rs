//! Values as source text.

use serde_json::{Map, Value};

use super::elements::is_padding;
use crate::engine::hcl::literal::escape_templates;
use crate::engine::hcl::syntax::{Document, Node};
use crate::engine::hcl::tokens::Kind;
use crate::graph::quoted::{split_identifier, write_quoted};

/// How to write at one place in a file.
#[derive(Clone)]
pub struct Style {
    pub is_json: bool,
    pub has_templates: bool,
    /// Everything goes on the current line.
    pub is_inline: bool,
    pub line_end: &'static str,
    /// The current line's indentation.
    pub indent: String,
    /// What each level of nesting adds to it.
    pub unit: String,
}

impl Style {
    pub fn deeper(&self) -> Style {
        Style { indent: format!("{}{}", self.indent, self.unit), ..self.clone() }
    }

    pub fn new_line(&self) -> String {
        format!("{}{}", self.line_end, self.indent)
    }

    pub fn value(&self, value: &Value) -> String {
        let inner = self.deeper();
        match value {
            Value::String(text) => self.string(text),
            Value::Array(elements) => {
                let items: Vec<_> = elements.iter().map(|element| inner.value(element)).collect();
                if self.is_inline || !elements.iter().any(Value::is_object) {
                    return format!("[{}]", items.join(", "));
                }
                format!("[{}]", self.indented(&items, ","))
            }
            Value::Object(fields) if !fields.is_empty() => {
                let members = inner.members(fields.iter());
                if self.is_inline {
                    return format!("{{ {} }}", members.join(", "));
                }
                format!("{{{}}}", self.indented(&members, if self.is_json { "," } else { "" }))
            }
            _ => value.to_string(),
        }
    }

    /// A nested block, without the provider's padding.
    pub fn block(&self, kind: &str, fields: &Map<String, Value>) -> String {
        let inner = self.deeper();
        let fields = fields.iter().filter(|(name, value)| !is_padding(name, value));
        let mut lines = inner.members(fields.clone().filter(|(_, value)| as_blocks(value).is_none()));
        for (name, value) in fields {
            lines.extend(as_blocks(value).into_iter().flatten().map(|fields| inner.block(name, fields)));
        }
        if lines.is_empty() {
            format!("{kind} {{}}")
        } else {
            format!("{kind} {{{}}}", self.indented(&lines, ""))
        }
    }

    pub fn key(&self, key: &str) -> String {
        let is_identifier = !key.is_empty() && key.is_ascii() && split_identifier(key).1.is_empty();
        let is_keyword = matches!(key, "for" | "null" | "true" | "false");
        if is_identifier && !is_keyword && !self.is_json { key.to_owned() } else { self.string(key) }
    }

    pub fn sign(&self) -> &'static str {
        if self.is_json { ": " } else { " = " }
    }

    pub fn string(&self, text: &str) -> String {
        if self.is_json {
            let text = if self.has_templates { escape_templates(text) } else { text.to_owned() };
            return Value::String(text).to_string();
        }
        let mut quoted = String::new();
        // Writing to a string cannot fail.
        _ = write_quoted(&mut quoted, text);
        quoted
    }

    /// `value` in the form of `old`, where that form can hold it: in quotes, or as a heredoc.
    pub fn value_like(&self, old: Node<'_>, value: &Value) -> String {
        match (old.kind(), value) {
            (Some(Kind::Quoted), Value::Number(_) | Value::Bool(_)) if is_quoted_scalar(old) => {
                self.string(&value.to_string())
            }
            (Some(Kind::Heredoc), Value::String(text)) => {
                self.heredoc_like(old, text).unwrap_or(self.string(text))
            }
            _ => self.value(value),
        }
    }

    fn heredoc_like(&self, old: Node<'_>, text: &str) -> Option<String> {
        let (opening, rest) = old.text().split_once('\n')?;
        let (content, closing) = rest.rsplit_once('\n')?;
        let margins = content.lines().filter(|line| !line.trim().is_empty()).map(leading_blanks);
        let margin = if opening.starts_with("<<-") {
            margins.min_by_key(|margin| margin.len()).unwrap_or("")
        } else {
            ""
        };
        let mut heredoc = format!("{opening}\n");
        for line in escape_templates(text).split_inclusive('\n') {
            heredoc.extend([if line.trim().is_empty() { "" } else { margin }, line]);
        }
        heredoc += closing;
        let keeps_line_ends = text.contains("\r\n") == (self.line_end == "\r\n");
        let read_back = Document::new(Default::default(), heredoc.clone().into_bytes()).body().string();
        (keeps_line_ends && read_back? == text).then_some(heredoc)
    }

    /// `key = value` for each, with the signs lined up as the engines' `fmt` does.
    fn members<'a>(&self, fields: impl Iterator<Item = (&'a String, &'a Value)>) -> Vec<String> {
        let pairs: Vec<_> = fields.map(|(key, value)| (self.key(key), self.value(value))).collect();
        let mut members = Vec::new();
        for run in pairs.chunk_by(|(_, one), (_, next)| !one.contains('\n') && !next.contains('\n')) {
            let widths = run.iter().map(|(key, _)| key.chars().count());
            let width = if self.is_inline || self.is_json { 0 } else { widths.max().unwrap_or(0) };
            members.extend(run.iter().map(|(key, value)| format!("{key:width$}{}{value}", self.sign())));
        }
        members
    }

    /// What goes between brackets to put each item on a line of its own.
    fn indented(&self, items: &[String], comma: &str) -> String {
        let new_line = self.deeper().new_line();
        format!("{new_line}{}{}", items.join(&format!("{comma}{new_line}")), self.new_line())
    }
}

/// With no schema at hand, a list of objects in a body is taken for blocks, which it nearly always is.
pub fn as_blocks(value: &Value) -> Option<Vec<&Map<String, Value>>> {
    value.as_array().filter(|list| !list.is_empty())?.iter().map(Value::as_object).collect()
}

pub fn leading_blanks(text: &str) -> &str {
    &text[..text.len() - text.trim_start_matches([' ', '\t']).len()]
}

/// Like `"80"` or `"true"`.
fn is_quoted_scalar(node: Node<'_>) -> bool {
    matches!(node.string().map(|text| text.parse()), Some(Ok(Value::Number(_) | Value::Bool(_))))
}
