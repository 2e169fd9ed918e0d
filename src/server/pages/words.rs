//! Values as plain text for people. The templates escape it.

use crate::drift::model::finding::Kind;
use crate::text::shorten;

const LONGEST_LINE: usize = 600;

/// Text from outside, on one line, with nothing in it that could reorder what is around it.
pub fn line(text: &impl ToString) -> String {
    shorten(&text.to_string(), LONGEST_LINE)
}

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
