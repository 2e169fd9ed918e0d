//! Small pieces of reading and wording that every layer needs.

mod diff;
mod lazy_regex;
mod lenient;
mod list;
mod macros;
mod memo;
pub mod wildcards;

use std::error::Error;

pub use self::diff::{Sign, TextDiff};
pub use self::lazy_regex::LazyRegex;
pub use self::lenient::{OneOrMany, Word};
pub use self::list::listed;
pub use self::memo::Memo;

/// One line of at most `longest` characters. Characters that would end the line or reorder it on the
/// screen are spelled out.
pub fn shorten(text: &str, longest: usize) -> String {
    let is_layout = |character: char| {
        character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut line = String::new();
    for character in text.chars().take(longest + 1) {
        if is_layout(character) {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    if line.chars().count() <= longest {
        return line;
    }
    line.chars().take(longest.saturating_sub(1)).chain(['…']).collect()
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// An error, and after it each of its causes.
pub fn with_causes(error: &dyn Error) -> String {
    causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Why a connection failed: the innermost cause, which is the one that tells a person something.
pub fn network_cause(error: &dyn Error) -> String {
    let innermost = causes(error).last().unwrap_or(error).to_string();
    // Go takes such a certificate, so the engines work where driftd does not, and rustls gives only this name.
    if innermost.contains("CaUsedAsEndEntity") {
        return "its certificate is marked as an authority's; make one with `basicConstraints = CA:FALSE`"
            .into();
    }
    innermost
}

fn causes(error: &dyn Error) -> impl Iterator<Item = &dyn Error> {
    std::iter::successors(Some(error), |error| (*error).source())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortened_text_is_one_line_within_its_limit() {
        assert_eq!(shorten("a\r\nb\u{202e}", 50), r"a\r\nb\u{202e}");
        assert_eq!(shorten("äöü", 3), "äöü");
        assert_eq!(shorten("äöüß", 3), "äö…");
    }
}
