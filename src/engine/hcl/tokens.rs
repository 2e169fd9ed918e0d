//! Splits source text into tokens and pairs its brackets, in one pass and without recursion.
//!
//! Comments are dropped. A string or heredoc is one token, whatever its templates nest.

use crate::graph::quoted::split_identifier;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Native,
    Json,
}

#[derive(Debug, Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    Quoted,
    Heredoc,
    Symbol,
    /// Only in the native syntax, where it ends an argument.
    Newline,
    /// `close` is the index of its partner, which is made up at the end of a text that lacks it.
    Open {
        close: usize,
    },
    Close,
}

/// The tokens, and whether every bracket, string and comment was properly closed.
pub fn tokenize(text: &str, syntax: Syntax) -> (Vec<Token>, bool) {
    let mut tokens: Vec<Token> = Vec::new();
    let mut open = Vec::new();
    let mut well_formed = true;
    let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
    while start < text.len() {
        let (mut kind, length) = next_token(&text[start..], syntax);
        well_formed &= length.is_some();
        let end = length.map_or(text.len(), |length| start + length);
        match kind {
            Some(Kind::Open { .. }) => open.push(tokens.len()),
            Some(Kind::Close) => match open.pop() {
                Some(index) => {
                    let pair = (&text[tokens[index].start..tokens[index].end], &text[start..end]);
                    well_formed &= matches!(pair, ("{", "}") | ("[", "]") | ("(", ")"));
                    tokens[index].kind = Kind::Open { close: tokens.len() };
                }
                None => (kind, well_formed) = (Some(Kind::Symbol), false),
            },
            _ => {}
        }
        tokens.extend(kind.map(|kind| Token { kind, start, end }));
        start = end;
    }
    well_formed &= open.is_empty();
    for index in open.into_iter().rev() {
        tokens[index].kind = Kind::Open { close: tokens.len() };
        tokens.push(Token { kind: Kind::Close, start, end: start });
    }
    (tokens, well_formed)
}

/// The kind (none for blanks and comments) and length (none if it never ends) of what `text` starts with.
fn next_token(text: &str, syntax: Syntax) -> (Option<Kind>, Option<usize>) {
    let bytes = text.as_bytes();
    let (kind, length) = match bytes {
        [b'\n', ..] if syntax == Syntax::Native => (Kind::Newline, 1),
        [b' ' | b'\t' | b'\r' | b'\n', ..] => return (None, Some(1)),
        [b'#', ..] | [b'/', b'/' | b'*', ..] => return (None, comment_length(bytes)),
        [b'"', ..] if syntax == Syntax::Json => return (Some(Kind::Quoted), json_string_length(bytes)),
        [b'"', ..] => return (Some(Kind::Quoted), template_length(bytes, 1, Context::Quoted)),
        [b'{' | b'[' | b'(', ..] => (Kind::Open { close: 0 }, 1),
        [b'}' | b']' | b')', ..] => (Kind::Close, 1),
        [b'0'..=b'9', ..] => (Kind::Number, number_length(bytes)),
        [b'=' | b'!' | b'<' | b'>', b'=', ..] | [b'=', b'>', ..] | [b':', b':', ..] => (Kind::Symbol, 2),
        _ => match (heredoc_opening(bytes), split_identifier(text).0) {
            (Some((marker, length)), _) => {
                return (Some(Kind::Heredoc), template_length(bytes, length, Context::Heredoc(marker)));
            }
            (None, "") => (Kind::Symbol, text.chars().next().map_or(1, char::len_utf8)),
            (None, word) => (Kind::Word, word.len()),
        },
    };
    (Some(kind), Some(length))
}

/// A line comment stops before its newline, which still ends the argument.
pub fn comment_length(bytes: &[u8]) -> Option<usize> {
    match bytes.strip_prefix(b"/*") {
        Some(rest) => rest.windows(2).position(|pair| pair == b"*/").map(|inside| inside + 4),
        None => Some(first_line(bytes).len()),
    }
}

fn first_line(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == b'\n').next().unwrap_or(bytes)
}

fn number_length(bytes: &[u8]) -> usize {
    let mut length = 0;
    loop {
        length += match bytes[length..] {
            [b'0'..=b'9', ..] => 1,
            [b'.' | b'e' | b'E', b'0'..=b'9', ..] => 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 3,
            _ => return length,
        };
    }
}

fn json_string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// The marker of the `<<EOT` or `<<-EOT` line that `bytes` starts with, and that line's length.
fn heredoc_opening(bytes: &[u8]) -> Option<(&[u8], usize)> {
    let rest = bytes.strip_prefix(b"<<")?;
    let rest = rest.strip_prefix(b"-").unwrap_or(rest);
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | 0x80..);
    let (marker, rest) = rest.split_at(rest.iter().take_while(|byte| is_part(byte)).count());
    let rest = rest.strip_prefix(b"\r").unwrap_or(rest).strip_prefix(b"\n")?;
    (!marker.is_empty()).then_some((marker, bytes.len() - rest.len()))
}

#[derive(Clone, Copy)]
enum Context<'a> {
    Quoted,
    Heredoc(&'a [u8]),
    /// Inside `${…}` or `%{…}`, or a pair of braces within one.
    Code,
}

/// Where the template that is open at `at` ends.
fn template_length<'a>(bytes: &'a [u8], mut at: usize, outermost: Context<'a>) -> Option<usize> {
    let mut contexts = vec![outermost];
    while let Some(&context) = contexts.last() {
        let rest = bytes.get(at..).filter(|rest| !rest.is_empty())?;
        let (length, entered) = match (context, rest) {
            (Context::Heredoc(marker), _)
                if bytes[at - 1] == b'\n' && first_line(rest).trim_ascii() == marker =>
            {
                contexts.pop();
                (first_line(rest).trim_ascii_end().len(), None)
            }
            (Context::Code, [b'}', ..]) | (Context::Quoted, [b'"', ..]) => {
                contexts.pop();
                (1, None)
            }
            (Context::Code, [b'{', ..]) => (1, Some(Context::Code)),
            (Context::Code, [b'"', ..]) => (1, Some(Context::Quoted)),
            (Context::Code, [b'#', ..] | [b'/', b'/' | b'*', ..]) => (comment_length(rest)?, None),
            (Context::Code, _) => match heredoc_opening(rest) {
                Some((marker, length)) => (length, Some(Context::Heredoc(marker))),
                None => (1, None),
            },
            (Context::Quoted, [b'\\', ..]) => (2, None),
            (_, [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..]) => (3, None),
            (_, [b'$' | b'%', b'{', ..]) => (2, Some(Context::Code)),
            _ => (1, None),
        };
        contexts.extend(entered);
        at += length;
    }
    Some(at)
}
