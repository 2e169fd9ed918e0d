//! HCL identifiers and quoted strings, as they appear in addresses and attribute paths.

use std::fmt::{self, Write};

/// Splits `text` after its leading identifier, which may be empty.
pub fn split_identifier(text: &str) -> (&str, &str) {
    if text.starts_with(|first: char| first.is_numeric() || first == '-') {
        return ("", text);
    }
    let is_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-') || !c.is_ascii();
    text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()))
}

/// Writes `text` in quotes, escaped so that the engine reads the same text back.
pub fn write_quoted(out: &mut impl Write, text: &str) -> fmt::Result {
    out.write_char('"')?;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' | '\\' => write!(out, "\\{character}")?,
            '\n' => out.write_str("\\n")?,
            '\r' => out.write_str("\\r")?,
            '\t' => out.write_str("\\t")?,
            '$' | '%' if characters.peek() == Some(&'{') => write!(out, "{character}{character}")?,
            _ if character.is_control() => write!(out, "\\u{:04x}", u32::from(character))?,
            _ => out.write_char(character)?,
        }
    }
    out.write_char('"')
}

/// Reads the quoted string that `text` starts with, and returns it with the rest.
pub fn read_quoted(text: &str) -> Option<(String, &str)> {
    let mut rest = text.strip_prefix('"')?;
    let mut value = String::new();
    loop {
        if rest.starts_with("$${") || rest.starts_with("%%{") {
            value.push_str(&rest[1..3]);
            rest = &rest[3..];
            continue;
        }
        let character = rest.chars().next()?;
        rest = &rest[character.len_utf8()..];
        match character {
            '"' => return Some((value, rest)),
            '\\' => {
                let (escaped, after) = read_escape(rest)?;
                value.push(escaped);
                rest = after;
            }
            _ => value.push(character),
        }
    }
}

fn read_escape(text: &str) -> Option<(char, &str)> {
    let (letter, rest) = text.split_at_checked(1)?;
    let digits = match letter {
        "n" => return Some(('\n', rest)),
        "r" => return Some(('\r', rest)),
        "t" => return Some(('\t', rest)),
        "\"" => return Some(('"', rest)),
        "\\" => return Some(('\\', rest)),
        "u" => 4,
        "U" => 8,
        _ => return None,
    };
    let (hex, rest) = rest.split_at_checked(digits)?;
    Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, rest))
}
