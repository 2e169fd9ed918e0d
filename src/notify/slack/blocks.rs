//! An alert as a Slack message.

use serde_json::Value;

use super::buttons::Buttons;
use super::rich_text::{
    self, ROOM_FOR_BLOCKS, bold, bullets, code, fitted, header, links, paragraph, rich_text, size,
    small_print,
};
use crate::alert::{Alert, Item};

/// Slack allows 50 blocks. The headings and the overflow line take one each.
const MOST_BLOCKS_WITH_DETAILS: usize = 48;
const ROOM_FOR_HEADINGS: usize = 2_000;
const ROOM_FOR_CHANGES_AND_NOTES: usize = 3_000;
const ROOM_FOR_COMMANDS: usize = 1_500;
const LONGEST_URL: usize = 1_000;

/// The worst items in full, then as many headings as fit, then a count of the rest.
pub(super) fn message(alert: &Alert, buttons: Option<&Buttons>) -> Value {
    let title = alert.title();
    let mut blocks = vec![header(&title)];
    blocks.extend(alert.caveat.as_deref().map(small_print));

    let mut shown = 0;
    for item in &alert.items {
        let mut more = vec![details(alert, item)];
        more.extend(buttons.and_then(|buttons| buttons.of_finding(item)));
        let is_too_much = size(&blocks) + size(&more) > ROOM_FOR_BLOCKS - ROOM_FOR_HEADINGS
            || blocks.len() + more.len() > MOST_BLOCKS_WITH_DETAILS;
        if shown > 0 && is_too_much {
            break;
        }
        blocks.extend(more);
        shown += 1;
    }

    let room = ROOM_FOR_HEADINGS.min(ROOM_FOR_BLOCKS.saturating_sub(size(&blocks)));
    let headings = whole_lines(alert.items[shown..].iter().map(|item| alert.heading_of(item)), room);
    if !headings.is_empty() {
        blocks.push(rich_text([paragraph(&headings.join("\n"))]));
    }
    blocks.extend(alert.overflow(shown + headings.len()).as_deref().map(small_print));
    rich_text::message(&title, blocks)
}

fn details(alert: &Alert, item: &Item) -> Value {
    // The notes say why a revert did not happen, so a long list of changes must not crowd them out.
    let notes = [fitted(&bullets(&item.notes), 1_300), fitted(&bullets(item.provenance()), 900)];
    let notes = paragraph(notes.join("\n").trim());
    let room = ROOM_FOR_CHANGES_AND_NOTES.saturating_sub(size(std::slice::from_ref(&notes)));
    let in_full = Vec::from_iter(item.changes.iter().map(|change| change.in_full().join("\n"))).join("\n");
    let mut changes = fitted(&in_full, room);
    if changes != in_full {
        changes =
            fitted(&Vec::from_iter(item.changes.iter().map(|change| change.text.as_str())).join("\n"), room);
    }
    let mut addresses = item.links();
    addresses.retain(|(url, _)| url.len() <= LONGEST_URL);
    rich_text([
        bold(&fitted(&alert.heading_of(item), 500)),
        code(&changes),
        notes,
        code(&commands(&item.commands, ROOM_FOR_COMMANDS)),
        links(&addresses),
    ])
}

/// A command that was cut may do something else, so an ellipsis stands for those that do not fit.
fn commands(commands: &[String], room: usize) -> String {
    let mut lines = whole_lines(commands.iter().cloned(), room);
    lines.extend((lines.len() < commands.len()).then(|| "…".to_owned()));
    lines.join("\n")
}

fn whole_lines(lines: impl Iterator<Item = String>, room: usize) -> Vec<String> {
    let mut text = String::new();
    let fits = |line: &String| {
        text = format!("{text}{line}\n");
        fitted(&text, room) == text
    };
    lines.take_while(fits).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_does_not_fit_is_left_out_and_never_cut() {
        let both = ["one --flag", "two <a>"].map(str::to_owned);
        assert_eq!(commands(&both, 100), "one --flag\ntwo <a>");
        assert_eq!(commands(&both, 18), "one --flag\n…");
    }
}
