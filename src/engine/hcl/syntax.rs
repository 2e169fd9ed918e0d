//! The structure of one file, native or JSON: blocks, arguments, objects and lists, with their byte spans.
//!
//! There is no tree. A [`Node`] is a run of tokens, split one level at a time when asked.

use std::ops::Range;
use std::path::PathBuf;

use super::tokens::{Kind, Syntax, Token, tokenize};

/// Has no `Debug`: sources can hold secrets.
#[derive(Clone)]
pub struct Document {
    pub path: PathBuf,
    pub text: String,
    pub syntax: Syntax,
    /// The text is the file's very bytes, and its brackets, strings and comments are all closed.
    pub is_intact: bool,
    tokens: Vec<Token>,
}

/// A run of tokens whose brackets are paired.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub document: &'a Document,
    first: usize,
    end: usize,
}

/// `key = value` in a body or an object.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub key: Node<'a>,
    pub value: Node<'a>,
    pub whole: Node<'a>,
}

#[derive(Clone)]
pub struct Block<'a> {
    pub labels: Vec<String>,
    /// With its braces.
    pub body: Node<'a>,
    pub whole: Node<'a>,
}

impl Document {
    pub fn new(path: PathBuf, bytes: Vec<u8>) -> Document {
        let syntax =
            if path.extension().is_some_and(|end| end == "json") { Syntax::Json } else { Syntax::Native };
        // The engines let other encodings pass inside comments. A byte-order mark stays, for `adopt` to keep.
        let (text, has_lost_bytes) = encoding_rs::UTF_8.decode_without_bom_handling(&bytes);
        let (tokens, is_well_formed) = tokenize(&text, syntax);
        Document {
            path,
            text: text.into_owned(),
            syntax,
            is_intact: is_well_formed && !has_lost_bytes,
            tokens,
        }
    }

    pub fn body(&self) -> Node<'_> {
        Node { document: self, first: 0, end: self.tokens.len() }
    }

    /// The node that gave this [`Node::tokens`].
    pub fn node(&self, tokens: &Range<usize>) -> Node<'_> {
        Node { document: self, first: tokens.start, end: tokens.end }
    }

    /// In a JSON file of variables, `${` is plain text.
    pub fn has_templates(&self) -> bool {
        let name = self.path.to_string_lossy();
        self.syntax == Syntax::Native
            || [".tf.json", ".tofu.json", ".hcl.json"].iter().any(|end| name.ends_with(end))
    }
}

impl<'a> Node<'a> {
    pub fn span(self) -> Range<usize> {
        match self.document.tokens[self.first..self.end] {
            [] => 0..0,
            [only] => only.start..only.end,
            [first, .., last] => first.start..last.end,
        }
    }

    pub fn tokens(self) -> Range<usize> {
        self.first..self.end
    }

    pub fn text(self) -> &'a str {
        &self.document.text[self.span()]
    }

    pub fn line(self) -> usize {
        1 + self.document.text[..self.span().start].matches('\n').count()
    }

    pub fn is_json(self) -> bool {
        self.document.syntax == Syntax::Json
    }

    /// The kind of its token, if it has just one.
    pub fn kind(self) -> Option<Kind> {
        (self.end - self.first == 1).then(|| self.document.tokens[self.first].kind)
    }

    /// Its tokens but the newlines, with each pair of brackets as one piece.
    pub fn pieces(self) -> impl Iterator<Item = Node<'a>> {
        self.pieces_and_newlines().filter(|piece| piece.kind() != Some(Kind::Newline))
    }

    /// What is between the brackets, if the node is one pair that opens with `bracket`.
    pub fn inside(self, bracket: char) -> Option<Node<'a>> {
        let opening = self.document.tokens[self.first..self.end].first()?;
        let is_pair = opening.kind == Kind::Open { close: self.end - 1 } && self.text().starts_with(bracket);
        is_pair.then(|| Node { first: self.first + 1, end: self.end - 1, ..self })
    }

    pub fn without_parentheses(mut self) -> Node<'a> {
        while let Some(inner) = self.inside('(').and_then(Node::trimmed) {
            self = inner;
        }
        self
    }

    /// The elements, if it is a list written out in brackets.
    pub fn elements(self) -> Option<Vec<Node<'a>>> {
        let inner = self.inside('[').filter(|inner| !inner.is_for_expression())?;
        Some(inner.split(|piece| piece.text() == ","))
    }

    /// The function's name and its arguments, if it is one call.
    pub fn call(self) -> Option<(&'a str, Vec<Node<'a>>)> {
        let pieces: Vec<_> = self.pieces().take(3).collect();
        let [name, arguments] = pieces.as_slice() else { return None };
        Some((name.text(), arguments.arguments().filter(|_| name.kind() == Some(Kind::Word))?))
    }

    /// What is between the commas, if it is one pair of parentheses.
    pub fn arguments(self) -> Option<Vec<Node<'a>>> {
        Some(self.inside('(')?.split(|piece| piece.text() == ","))
    }

    /// The members, if it is an object written out in braces.
    pub fn object(self) -> Option<Vec<Member<'a>>> {
        self.inside('{').filter(|inner| !inner.is_for_expression())?;
        self.entries().into_iter().map(Node::as_member).collect()
    }

    /// The arguments and blocks of a body, or the members of an object.
    pub fn entries(self) -> Vec<Node<'a>> {
        let inner = self.inside('{').unwrap_or(self);
        inner.split(|piece| piece.kind() == Some(Kind::Newline) || piece.text() == ",")
    }

    pub fn as_member(self) -> Option<Member<'a>> {
        let sign = self.pieces().find(|piece| matches!(piece.text(), "=" | ":"))?;
        let key = Node { end: sign.first, ..self }.trimmed()?;
        let value = Node { first: sign.end, ..self }.trimmed()?;
        Some(Member { key, value, whole: self })
    }

    /// The type and the block, if this entry is a block in the native syntax.
    pub fn as_block(self) -> Option<(String, Block<'a>)> {
        let pieces: Vec<_> = self.pieces().collect();
        let [kind, labels @ .., body] = pieces.as_slice() else { return None };
        body.inside('{')?;
        let labels = labels.iter().map(|label| label.name()).collect::<Option<_>>()?;
        Some((kind.name()?, Block { labels, body: *body, whole: self }))
    }

    /// The last member of a body or an object with this name, which is the one that counts.
    pub fn member(self, name: &str) -> Option<Member<'a>> {
        self.members().filter(|member| member.key.name().as_deref() == Some(name)).last()
    }

    /// A body's blocks of one type. JSON nests an object for each label, so their number must be known.
    pub fn blocks(self, kind: &str, label_count: usize) -> Vec<Block<'a>> {
        if !self.is_json() {
            let blocks = self.entries().into_iter().filter_map(Node::as_block);
            let wanted = blocks.filter(|(found, block)| found == kind && block.labels.len() == label_count);
            return wanted.map(|(_, block)| block).collect();
        }
        let mut blocks = vec![Block { labels: Vec::new(), body: self, whole: self }];
        for level in 0..=label_count {
            let mut inner = Vec::new();
            for block in &blocks {
                for member in block.body.json_objects().flat_map(Node::members) {
                    let Some(name) = member.key.name().filter(|name| level > 0 || name == kind) else {
                        continue;
                    };
                    let mut labels = block.labels.clone();
                    if level > 0 {
                        labels.push(name);
                    }
                    let bodies = member.value.json_objects();
                    inner.extend(bodies.map(|body| Block { labels: labels.clone(), body, whole: body }));
                }
            }
            blocks = inner;
        }
        blocks
    }

    pub fn members(self) -> impl Iterator<Item = Member<'a>> {
        self.entries().into_iter().filter_map(Node::as_member)
    }

    /// Wherever JSON takes an object for a block, it also takes a list of them.
    fn json_objects(self) -> impl Iterator<Item = Node<'a>> {
        self.elements().unwrap_or_else(|| vec![self]).into_iter().filter(|node| node.inside('{').is_some())
    }

    fn is_for_expression(self) -> bool {
        self.pieces().next().is_some_and(|piece| piece.text() == "for")
    }

    fn pieces_and_newlines(self) -> impl Iterator<Item = Node<'a>> {
        let mut next = self.first;
        std::iter::from_fn(move || {
            let first = next;
            next = match self.document.tokens[..self.end].get(first)?.kind {
                Kind::Open { close } => close + 1,
                _ => first + 1,
            };
            Some(Node { first, end: next, ..self })
        })
    }

    /// Without newlines at either end; none if nothing else is there.
    fn trimmed(self) -> Option<Node<'a>> {
        self.pieces().reduce(|start, piece| Node { end: piece.end, ..start })
    }

    fn split(self, is_separator: impl Fn(Node<'a>) -> bool) -> Vec<Node<'a>> {
        let mut parts = Vec::new();
        let mut first = self.first;
        for separator in self.pieces_and_newlines().filter(|&piece| is_separator(piece)) {
            parts.extend(Node { first, end: separator.first, ..self }.trimmed());
            first = separator.end;
        }
        parts.extend(Node { first, ..self }.trimmed());
        parts
    }
}
