//! Microsoft Teams, by the webhook of a workflow. Every text is a `TextRun`, in which Teams reads no Markdown.

use reqwest::Method;
use serde_json::{Value, json};

use super::SendError;
use super::http::Endpoint;
use crate::alert::{Alert, Item};
use crate::drift::model::finding::Severity;
use crate::text::shorten;

/// A card that is too large fails inside the workflow, after the webhook has taken it. With the envelope and
/// the last line, these keep it under 20 kB as [`size`] counts.
const ROOM_FOR_DETAILS: usize = 14_000;
const ROOM_WITH_HEADINGS: usize = 17_500;
const LONGEST_HEADING: usize = 300;
const LONGEST_URL: usize = 1_000;

pub(super) struct Teams {
    pub endpoint: Endpoint,
}

impl Teams {
    pub async fn send(&self, alert: &Alert) -> Result<(), SendError> {
        let request = self.endpoint.request(Method::POST, &[]).json(&message(alert));
        let fix = "check that webhook_url is the workflow's whole URL, and that the workflow is on and open to anyone";
        self.endpoint.deliver(request, fix).await.map(drop)
    }

    pub async fn check(&self) -> Result<&'static str, SendError> {
        self.endpoint.knock("check webhook_url").await?;
        Ok("the workflow's server answers; the URL's signature shows at the first alert")
    }
}

/// The worst items in full, then as many headings as fit, then a count of the rest.
fn message(alert: &Alert) -> Value {
    let mut body = vec![line(&shorten(&alert.title(), 200), &json!({"size": "Medium", "weight": "Bolder"}))];
    body.extend(alert.caveat.iter().map(|caveat| line(&shorten(caveat, 200), &json!({"italic": true}))));
    let mut used: usize = body.iter().map(size).sum();
    let mut shown = 0;
    for item in &alert.items {
        let room = ROOM_FOR_DETAILS.saturating_sub(used);
        // Only the first is cut to fit. Another waits for its heading.
        let details = details(alert, item, if shown == 0 { room } else { usize::MAX });
        if shown > 0 && size(&details) > room {
            break;
        }
        used += size(&details);
        body.push(details);
        shown += 1;
    }
    for item in &alert.items[shown..] {
        let heading = line(&shorten(&alert.heading_of(item), LONGEST_HEADING), &json!({}));
        used += size(&heading);
        if used > ROOM_WITH_HEADINGS {
            break;
        }
        body.push(heading);
        shown += 1;
    }
    body.extend(alert.overflow(shown).map(|rest| line(&shorten(&rest, 200), &json!({"isSubtle": true}))));
    json!({
        "type": "message",
        "attachments": [{
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": null,
            "content": {
                "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                "type": "AdaptiveCard",
                "version": "1.4",
                "msteams": {"width": "Full"},
                "body": body,
            },
        }],
    })
}

/// A line is shown whole or not at all, since a command that was cut may do something else.
fn details(alert: &Alert, item: &Item, room: usize) -> Value {
    let colour = match item.severity {
        _ if !item.event.is_open() => "Good",
        Some(Severity::High) => "Attention",
        Some(Severity::Medium) => "Warning",
        Some(Severity::Low) | None => "Default",
    };
    let heading = shorten(&alert.heading_of(item), LONGEST_HEADING);
    let mut items = vec![line(&heading, &json!({"weight": "Bolder", "color": colour}))];
    let mut room = room.saturating_sub(size(&items[0]));
    let mut fitting = |elements: Vec<Value>| {
        let mut kept = Vec::new();
        for element in elements {
            let Some(left) = room.checked_sub(size(&element)) else {
                kept.push(line("…", &json!({})));
                break;
            };
            room = left;
            kept.push(element);
        }
        kept
    };
    let code = |text: &String| line(text, &json!({"fontType": "Monospace"}));
    let links = item.links().into_iter().filter(|(url, _)| url.len() <= LONGEST_URL);
    let links = Vec::from_iter(
        links.map(|(url, title)| json!({"type": "Action.OpenUrl", "title": title, "url": url})),
    );
    // The notes say why a revert did not happen, so a long list of changes must not crowd them out.
    let links =
        fitting(Vec::from_iter((!links.is_empty()).then(|| json!({"type": "ActionSet", "actions": links}))));
    let notes =
        fitting(item.notes.iter().chain(&item.provenance()).map(|note| line(note, &json!({}))).collect());
    let changes = fitting(item.changes.iter().flat_map(|change| change.in_full()).map(code).collect());
    let commands = fitting(item.commands.iter().map(code).collect());
    items.extend([changes, notes, commands, links].concat());
    json!({"type": "Container", "separator": true, "items": items})
}

fn line(text: &str, style: &Value) -> Value {
    let run = |text: &str| {
        let mut run = style.clone();
        (run["type"], run["text"]) = ("TextRun".into(), text.into());
        run
    };
    // Within one run, `{{DATE(…)}}` and `{{TIME(…)}}` would be replaced.
    let (mut runs, mut start) = (Vec::new(), 0);
    for (at, _) in text.match_indices('{') {
        if ["{{DATE(", "{{TIME("].iter().any(|function| text[at..].starts_with(function)) {
            runs.push(run(&text[start..=at]));
            start = at + 1;
        }
    }
    runs.push(run(&text[start..]));
    json!({"type": "RichTextBlock", "spacing": "Small", "inlines": runs})
}

/// In bytes, once Teams has encoded it anew, which may spell any unusual character as `\uXXXX`.
fn size(element: &Value) -> usize {
    let bytes = |character: char| match character {
        '<' | '>' | '&' | '\'' | '+' | '\\' => 6,
        _ if character.is_ascii() => 1,
        _ => 6 * character.len_utf16(),
    };
    element.to_string().chars().map(bytes).sum::<usize>() + 1
}
