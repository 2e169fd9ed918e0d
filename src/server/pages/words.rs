//! Values as plain text for people. The templates escape it.

use askama::Template;
use askama::filters::HtmlSafe;

use crate::drift::model::finding::Kind;
use crate::text::shorten;

const LONGEST_LINE: usize = 600;
/// A message that starts with any other word may start with a name, whose letters are not ours to change.
const OPENERS: &str = "a all an another answer any apply ask at blocked both cannot check could do each every failed \
                       finding for give if in it its look name no none not nothing one only other pass plan \
                       somebody something that the their there these they this those tick to too try use what \
                       when with write you your";

/// One of driftd's messages, with what it has in backticks set as code.
#[derive(Template)]
#[template(
    source = "{% for (is_code, text) in parts %}{% if is_code %}<code>{{ text }}</code>{% else %}{{ text }}{% endif %}{% endfor %}",
    ext = "html"
)]
pub struct Prose {
    parts: Vec<(bool, String)>,
}

impl HtmlSafe for Prose {}

impl Prose {
    /// At the start of a sentence.
    pub fn of(text: &str) -> Prose {
        let first = text.split(' ').next().unwrap_or_default().trim_end_matches([':', ',']);
        match OPENERS.split(' ').any(|opener| opener == first) {
            true => Prose::continuing(&capitalized(text)),
            false => Prose::continuing(text),
        }
    }

    pub fn continuing(text: &str) -> Prose {
        if text.matches('`').count() % 2 == 1 {
            return Prose { parts: vec![(false, text.to_owned())] };
        }
        let parts = text.split('`').enumerate().map(|(position, part)| (position % 2 == 1, part.to_owned()));
        Prose { parts: parts.collect() }
    }
}

/// Text from outside, on one line, with nothing in it that could reorder what is around it.
pub fn line(text: &impl ToString) -> String {
    shorten(&text.to_string(), LONGEST_LINE)
}

/// For driftd's own words. A message goes through [`Prose`].
pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

pub fn span(seconds: i64) -> String {
    match seconds {
        ..60 => format!("{seconds} s"),
        60..3570 => format!("{} min", (seconds + 30) / 60),
        3570..172_800 => format!("{} h", (seconds + 1800) / 3600),
        _ => format!("{} days", (seconds + 43_200) / 86_400),
    }
}

/// Its name, and what it means.
pub fn kind_words(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::OutOfBand => ("Changed outside the code", "The real object moved away from what was deployed."),
        Kind::Deleted => {
            ("Deleted outside the code", "The state has this object, and the cloud no longer does.")
        }
        Kind::Conflict => ("Conflict", "The real object and the code each moved, to different values."),
        Kind::CodeChange => {
            ("Code not deployed yet", "This is not drift. The next deploy will make this change.")
        }
        Kind::InputChange => {
            ("An input moved", "This is not drift. A data source changed, so a deploy would change this.")
        }
        Kind::StateStale => ("The state lags", "This is not drift. The real object and the code agree."),
        Kind::ProviderChange => {
            ("Provider change", "This is not drift. A newer provider reads the same object differently.")
        }
        Kind::Ignored => (
            "Ignored",
            "This is not drift. A rule or ignore_changes covers it, or something else owns the value.",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_keeps_its_identifiers_and_shows_commands_as_code() {
        for (message, html) in [
            ("aws_sqs_queue.c has changed", "aws_sqs_queue.c has changed"),
            ("prod has no such subgraph", "prod has no such subgraph"),
            ("a.b is held", "a.b is held"),
            ("the plan went stale; run `driftd scan`", "The plan went stale; run <code>driftd scan</code>"),
            ("`for` is <b>", "<code>for</code> is &#60;b&#62;"),
            ("it has one ` only", "It has one ` only"),
        ] {
            assert_eq!(Prose::of(message).render().unwrap(), html);
        }
    }
}
