//! An alert as a mail, in text and in HTML.

use askama::Template;
use lettre::Message;
use lettre::message::header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, MultiPart, SinglePart};

use crate::alert::{Alert, Item};
use crate::drift::model::finding::Severity;
use crate::notify::SendError;
use crate::text::shorten;

/// Keeps the HTML near the 100 KB at which mail readers fold a message away.
const ROOM_FOR_ITEMS: usize = 60_000;

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<!DOCTYPE html>
<html><body style="font-family:sans-serif;font-size:14px">
<h2 style="font-size:18px">{{ alert.title() }}</h2>
{% if let Some(caveat) = alert.caveat %}<p><em>{{ caveat }}</em></p>{% endif %}
{% for item in items -%}
<div style="border-left:4px solid {{ self::colour(item) }};padding-left:12px;margin:20px 0">
<b>{{ alert.heading_of(item) }}</b>
<ul>
{% for change in item.changes %}<li><code style="white-space:pre-wrap">{{ change.in_full().join("\n") }}</code></li>{% endfor %}
{% for note in item.notes %}<li>{{ note }}</li>{% endfor %}
{% for fact in item.provenance() %}<li>{{ fact }}</li>{% endfor %}
</ul>
{% if !item.commands.is_empty() %}<pre style="white-space:pre-wrap">{{ item.commands.join("\n") }}</pre>{% endif %}
{% for (url, label) in item.links() %}<a href="{{ url }}">{{ label }}</a> {% endfor %}
</div>
{% endfor -%}
{% if let Some(rest) = alert.overflow(items.len()) %}<p>{{ rest }}</p>{% endif %}
</body></html>
"#
)]
struct Html<'a> {
    alert: &'a Alert,
    items: &'a [Item],
}

/// The same bytes but for the MIME boundary on every attempt, so that a reader can drop a duplicate.
pub(super) fn message(
    delivery: &str,
    alert: &Alert,
    from: &Mailbox,
    to: &[Mailbox],
) -> Result<Message, SendError> {
    let failed =
        |error: &dyn std::fmt::Display| SendError::Permanent(format!("cannot compose the mail: {error}"));
    let items = alert.items_within(ROOM_FOR_ITEMS);
    let html = Html { alert, items }.render().map_err(|error| failed(&error))?;
    // Seven-bit on the wire, whatever the server supports.
    let part = |kind, body: String| {
        SinglePart::builder().header(kind).header(ContentTransferEncoding::QuotedPrintable).body(body)
    };
    let body = MultiPart::alternative()
        .singlepart(part(ContentType::TEXT_PLAIN, text(alert, items)))
        .singlepart(part(ContentType::TEXT_HTML, html));
    // A reader would decode `=?…?=` in a resource's name into other text.
    let subject = shorten(&format!("[driftd] {}", alert.title()), 200).replace("=?", "= ?");
    let automatic =
        HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into());
    let mut builder = Message::builder()
        .from(from.clone())
        .subject(subject)
        .date(alert.at.into())
        .message_id(Some(format!("<{delivery}@{}>", from.email.domain())))
        .raw_header(automatic);
    for recipient in to {
        builder = builder.to(recipient.clone());
    }
    builder.multipart(body).map_err(|error| failed(&error))
}

fn text(alert: &Alert, items: &[Item]) -> String {
    let mut paragraphs = vec![alert.title()];
    paragraphs.extend(alert.caveat.clone());
    for item in items {
        let mut lines = vec![alert.heading_of(item)];
        lines.extend(item.details().map(|detail| format!("  {detail}")));
        lines.extend(item.provenance().iter().map(|fact| format!("  {fact}")));
        lines.extend(item.commands.iter().map(|command| format!("    {command}")));
        lines.extend(item.links().iter().map(|(url, _)| format!("    {url}")));
        paragraphs.push(lines.join("\n"));
    }
    paragraphs.extend(alert.overflow(items.len()));
    paragraphs.join("\n\n") + "\n"
}

fn colour(item: &Item) -> &'static str {
    match item.severity {
        _ if !item.event.is_open() => "#2e7d32",
        Some(Severity::High) => "#c62828",
        Some(Severity::Medium) => "#ef6c00",
        Some(Severity::Low) | None => "#757575",
    }
}
