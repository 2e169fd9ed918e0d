//! An alert as a Slack message. Every text but a link is `plain_text`, so a value cannot format, link
//! or mention. One excess rejects a whole message, so sizes are measured after escaping.

use serde_json::{Value, json};

use crate::alert::{Alert, Item};

const LONGEST_HEADER: usize = 150;
const LONGEST_TEXT: usize = 3_000;
const ROOM_FOR_COMMANDS: usize = 1_500;
/// Slack allows 50 blocks. A header, a caveat, the headings and the overflow line take one each.
const MOST_DETAIL_BLOCKS: usize = 46;
/// In bytes of JSON. Slack limits a message's total size too, without saying to what.
const ROOM_FOR_DETAILS: usize = 7_500;
const ROOM_FOR_HEADINGS: usize = 2_000;

/// The worst items in full, then as many headings as fit, then a count of the rest.
pub(super) fn message(alert: &Alert) -> Value {
    let title = alert.title();
    let mut blocks = vec![json!({"type": "header", "text": plain(&title, LONGEST_HEADER)})];
    if let Some(caveat) = &alert.caveat {
        blocks.push(context(vec![plain(caveat, 500)]));
    }

    let mut details = Vec::new();
    let mut size = 0;
    let mut shown = 0;
    for item in &alert.items {
        let more = item_blocks(alert, item);
        size += more.iter().map(|block| block.to_string().len()).sum::<usize>();
        if shown > 0 && (size > ROOM_FOR_DETAILS || details.len() + more.len() > MOST_DETAIL_BLOCKS) {
            break;
        }
        details.extend(more);
        shown += 1;
    }
    blocks.extend(details);

    let mut size = 0;
    let headings = alert.items[shown..].iter().map(|item| alert.heading_of(item)).take_while(|heading| {
        size += plain(heading, LONGEST_TEXT)["text"].to_string().len();
        size <= ROOM_FOR_HEADINGS
    });
    let headings: Vec<String> = headings.collect();
    if !headings.is_empty() {
        blocks.push(section(&headings.join("\n")));
    }
    if let Some(rest) = alert.overflow(shown + headings.len()) {
        blocks.push(context(vec![plain(&rest, 500)]));
    }

    json!({
        "text": escape(&title, 1_000),
        "blocks": blocks,
        "mrkdwn": false,
        "parse": "none",
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

fn item_blocks(alert: &Alert, item: &Item) -> Vec<Value> {
    // The notes say why a revert did not happen, so a long list of changes must not crowd them out.
    let heading = escape(&alert.heading_of(item), 500);
    let provenance = escape(&bullets(item.provenance().iter()), 900);
    let notes = escape(&bullets(item.notes.iter()), 1_300) + &provenance;
    let room = LONGEST_TEXT - heading.encode_utf16().count() - notes.encode_utf16().count();
    let in_full = bullets(item.changes.iter().map(|change| change.in_full().join("\n")));
    let mut changes = escape(&in_full, room);
    if changes != escape(&in_full, usize::MAX) {
        changes = escape(&bullets(item.changes.iter().map(|change| &change.text)), room);
    }
    let text = json!({"type": "plain_text", "text": format!("{heading}{changes}{notes}"), "emoji": false});
    let mut blocks = vec![json!({"type": "section", "text": text})];

    let mut footer = Vec::new();
    if !item.commands.is_empty() {
        footer.push(plain(&whole_lines(&item.commands, ROOM_FOR_COMMANDS), ROOM_FOR_COMMANDS));
    }
    for (url, label) in item.links() {
        let text = format!("<{}|{label}>", escape(&url.replace('|', "%7C"), 1_000));
        footer.push(json!({"type": "mrkdwn", "text": text, "verbatim": true}));
    }
    if !footer.is_empty() {
        blocks.push(context(footer));
    }
    blocks
}

/// As many as fit, since a command that was cut may do something else. An ellipsis stands for the rest.
fn whole_lines(lines: &[String], room: usize) -> String {
    let mut text = String::new();
    for line in lines {
        let longer = format!("{text}{line}\n");
        if escape(&longer, usize::MAX).encode_utf16().count() + 1 >= room {
            return text + "…";
        }
        text = longer;
    }
    text.trim_end().to_owned()
}

fn bullets(lines: impl Iterator<Item = impl std::fmt::Display>) -> String {
    lines.map(|line| format!("\n• {line}")).collect()
}

fn section(text: &str) -> Value {
    json!({"type": "section", "text": plain(text, LONGEST_TEXT)})
}

fn context(elements: Vec<Value>) -> Value {
    json!({"type": "context", "elements": elements})
}

fn plain(text: &str, longest: usize) -> Value {
    json!({"type": "plain_text", "text": escape(text, longest), "emoji": false})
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_does_not_fit_is_left_out_and_never_cut() {
        let commands = ["one --flag", "two <a>"].map(str::to_owned);
        assert_eq!(whole_lines(&commands, 100), "one --flag\ntwo <a>");
        assert_eq!(plain(&whole_lines(&commands, 22), 22)["text"], "one --flag\n…");
    }
}
