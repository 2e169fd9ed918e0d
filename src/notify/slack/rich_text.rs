//! The parts of a Slack message. In `rich_text` a mention, a link or a style is an element of its own, so no
//! text can make one. One excess rejects a whole message, so sizes are those of the JSON that is sent.

use serde_json::{Value, json};

/// What one more element of text adds.
const SIZE_OF_AN_ELEMENT: usize = 50;

/// Slack refuses a message whose blocks come to about 13,000 characters.
pub(super) const ROOM_FOR_BLOCKS: usize = 11_500;

/// `title` is what a notification shows.
pub(super) fn message(title: &str, blocks: Vec<Value>) -> Value {
    json!({
        "text": escape(title, 1_000),
        "blocks": blocks,
        "mrkdwn": false,
        "parse": "none",
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

pub(super) fn header(text: &str) -> Value {
    json!({"type": "header", "text": plain(text, 150)})
}

pub(super) fn small_print(text: &str) -> Value {
    json!({"type": "context", "elements": [plain(text, 500)]})
}

pub(super) fn plain(text: &str, longest: usize) -> Value {
    json!({"type": "plain_text", "text": escape(text, longest), "emoji": false})
}

/// Slack refuses an empty part, so those are left out.
pub(super) fn rich_text(parts: impl IntoIterator<Item = Value>) -> Value {
    let parts =
        parts.into_iter().filter(|part| part["elements"].as_array().is_some_and(|all| !all.is_empty()));
    json!({"type": "rich_text", "elements": Vec::from_iter(parts)})
}

pub(super) fn paragraph(text: &str) -> Value {
    section(texts(text))
}

pub(super) fn bold(text: &str) -> Value {
    let mut elements = texts(text);
    elements.iter_mut().for_each(|element| element["style"] = json!({"bold": true}));
    section(elements)
}

pub(super) fn code(text: &str) -> Value {
    json!({"type": "rich_text_preformatted", "elements": texts(text)})
}

/// Each is an address with its label.
pub(super) fn links(links: &[(&str, &str)]) -> Value {
    let link = |(url, label): &(&str, &str)| {
        [json!({"type": "text", "text": " · "}), json!({"type": "link", "url": url, "text": label})]
    };
    section(links.iter().flat_map(link).skip(1).collect())
}

pub(super) fn bullets(lines: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    Vec::from_iter(lines.into_iter().map(|line| format!("• {line}"))).join("\n")
}

/// In UTF-16 units, which is safe however Slack counts characters.
pub(super) fn size(blocks: &[Value]) -> usize {
    blocks.iter().map(|block| block.to_string().encode_utf16().count() + 1).sum()
}

/// As much of the text as takes up at most `room`. An ellipsis stands for the rest.
pub(super) fn fitted(text: &str, room: usize) -> String {
    let mut used = 0;
    for (at, character) in text.char_indices() {
        used += match character {
            '"' | '\\' | '\n' => 2,
            _ if character.is_ascii_control() => 6,
            _ if starts_a_mention(&text[at..]) => SIZE_OF_AN_ELEMENT,
            _ => character.len_utf16(),
        };
        if used >= room {
            return format!("{}…", &text[..at]);
        }
    }
    text.to_owned()
}

fn section(elements: Vec<Value>) -> Value {
    json!({"type": "rich_text_section", "elements": elements})
}

/// What would be a mention in Slack's older markup is split over two elements, in case anything reads it so.
fn texts(text: &str) -> Vec<Value> {
    let cuts = text.match_indices('<').filter(|(at, _)| starts_a_mention(&text[*at..])).map(|(at, _)| at + 1);
    let mut start = 0;
    let pieces = cuts.chain([text.len()]).map(|end| &text[std::mem::replace(&mut start, end)..end]);
    pieces.filter(|piece| !piece.is_empty()).map(|piece| json!({"type": "text", "text": piece})).collect()
}

fn starts_a_mention(text: &str) -> bool {
    text.strip_prefix('<').is_some_and(|rest| rest.starts_with(['!', '@', '#']))
}

/// Cuts between entities, never inside one. Counts UTF-16 units, which is safe however Slack counts.
fn escape(text: &str, longest: usize) -> String {
    let mut escaped = String::new();
    let mut length = 0;
    for character in text.chars() {
        let mut buffer = [0; 4];
        let piece = match character {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            other => other.encode_utf8(&mut buffer),
        };
        length += piece.encode_utf16().count();
        if length >= longest {
            escaped.push('…');
            break;
        }
        escaped.push_str(piece);
    }
    escaped
}
