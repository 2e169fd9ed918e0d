//! The references in an expression's text, as far as they are spelled out.

use crate::graph::quoted::split_identifier;

/// A step that only the engine can tell.
pub const ANY: &str = "*";

/// The steps of each, as `local`, `db`, `user` for `local.db[0]["user"]`. Positions in lists are left out.
pub fn references(mut text: &str) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    while let Some(start) = text.find(|letter: char| letter.is_alphabetic() || letter == '_') {
        let is_attribute = text[..start].ends_with('.');
        let (first, rest) = split_identifier(&text[start..]);
        if first.is_empty() {
            // A letter that is also a numeral.
            text = &text[start + text[start..].chars().next().map_or(1, char::len_utf8)..];
            continue;
        }
        if !is_attribute {
            found.extend(Some(steps(first, rest).0).filter(|steps| steps.len() > 1));
        }
        // An index can hold references of its own.
        text = rest;
    }
    found
}

/// The steps, if the text is one reference and nothing else.
pub fn lone_reference(text: &str) -> Option<Vec<String>> {
    let text = text.strip_prefix("\"${").and_then(|inner| inner.strip_suffix("}\"")).unwrap_or(text);
    let (first, rest) = split_identifier(text);
    let (steps, rest) = steps(first, rest);
    (steps.len() > 1 && rest.is_empty()).then_some(steps)
}

fn steps<'t>(first: &str, mut rest: &'t str) -> (Vec<String>, &'t str) {
    let mut steps = vec![first.to_owned()];
    loop {
        if let Some(after) = rest.strip_prefix('.') {
            let (name, after_name) = split_identifier(after);
            let after_position =
                after.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '*');
            if after_position.len() < after.len() {
                rest = after_position;
            } else if name.is_empty() {
                return (steps, rest);
            } else {
                steps.push(name.to_owned());
                rest = after_name;
            }
        } else if let Some(inside) = rest.strip_prefix('[') {
            let Some(end) = inside.find(['[', ']']).filter(|end| inside[*end..].starts_with(']')) else {
                return (steps, rest);
            };
            let index = inside[..end].trim();
            if index.starts_with(['"', '\\']) && !index.contains('{') {
                steps.push(index.trim_matches(['"', '\\']).to_owned());
            } else if !index.chars().all(|letter| letter.is_ascii_digit() || letter == '*') {
                steps.push(ANY.to_owned());
            }
            rest = &inside[end + 1..];
        } else {
            return (steps, rest);
        }
    }
}
