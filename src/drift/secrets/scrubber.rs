//! Takes secrets out of free text, such as the errors of an engine, a backend, git or a channel.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::known::occurrences;
use super::matcher::Matcher;
use super::text::{Part, masked, merged};
use super::{credentials, is_word, pattern};
use crate::drift::model::finding::MASK;

/// A resource's address, up to its key.
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)\b(?:module\.[\w-]+\.)*(?:data\.)?[a-z0-9]+_[a-z0-9_]+\.[\w-]+"));
/// `password=…` and `"token": "…"`, as APIs echo them in errors.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?i)(?<keep>(?:password|passwd|secret|token|api_?key|access_key|private_key|signature|\bsig)"#,
        r#"(?:\\?"\s*[:=]\s*|\s*=\s*)|authorization:\s*(?:bearer|basic)\s+)(?:\\?"[^"]*"|[^\s&,;"]+)"#
    ))
});

/// It holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Scrubber(Sought);

#[derive(Clone)]
enum Sought {
    Credentials(Vec<String>),
    Values(Matcher),
    /// The values are too many to search for, so any text may hold one.
    Everything,
}

impl Scrubber {
    /// For what driftd itself logs in with. Each is masked wherever it stands, however short it is.
    pub fn of_credentials(credentials: impl IntoIterator<Item = impl Into<String>>) -> Scrubber {
        let credentials = credentials.into_iter().map(Into::into);
        Scrubber(Sought::Credentials(credentials.filter(|credential| !credential.is_empty()).collect()))
    }

    /// For a stack's values, and whatever has the form of a credential. A value that is a plain word
    /// stays in longer words and in addresses.
    pub(super) fn of_values(matcher: Option<Matcher>) -> Scrubber {
        Scrubber(matcher.map_or(Sought::Everything, Sought::Values))
    }

    pub fn scrub(&self, text: &str) -> String {
        match &self.0 {
            // Nothing is masked by its form here: that could cut into a value that a stack's scrubber seeks next.
            Sought::Credentials(credentials) => {
                let copies = credentials.iter().flat_map(|credential| text.match_indices(credential));
                masked_at(text, copies.map(|(start, copy)| start..start + copy.len()))
            }
            Sought::Values(matcher) => {
                let found = copies_of_values(matcher, text).into_iter().chain(credentials(text));
                ASSIGNMENT.replace_all(&masked_at(text, found), format!("${{keep}}{MASK}")).into_owned()
            }
            Sought::Everything => MASK.to_owned(),
        }
    }
}

/// The ranges may overlap.
fn masked_at(text: &str, ranges: impl Iterator<Item = Range<usize>>) -> String {
    masked(text, &merged(ranges.map(|range| Part::unnamed(text, range)).collect()))
}

fn copies_of_values(matcher: &Matcher, text: &str) -> Vec<Range<usize>> {
    let addresses: Vec<Range<usize>> = ADDRESS.find_iter(text).map(|found| found.range()).collect();
    // Addresses are in every report, so a gap in one would only give the word away.
    let is_word_of_address = |found: &Range<usize>| {
        let address = addresses.get(addresses.partition_point(|address| address.end < found.end));
        is_word(&text[found.clone()]) && address.is_some_and(|address| address.start <= found.start)
    };
    occurrences(matcher, text).filter(|found| !is_word_of_address(found)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::drift::secrets::Secrets;

    #[test]
    fn error_text_loses_every_kind_of_secret() {
        let mut secrets = Secrets::default();
        secrets.add(&json!({ "nested": "p@ss \"word\"" }));
        secrets.suspect(&json!("from-the-environment"));
        for (text, scrubbed) in [
            ("bad value p@ss \"word\".", "bad value (sensitive)."),
            (r#"{"v":"p@ss \"word\""}"#, r#"{"v":"(sensitive)"}"#),
            ("?v=p%40ss+%22word%22", "?v=(sensitive)"),
            ("got from-the-environment", "got (sensitive)"),
            ("dial postgres://app:unlisted@db/x", "dial postgres://app:(sensitive)@db/x"),
            ("dial app:unlisted@tcp(db)/x", "dial app:(sensitive)@tcp(db)/x"),
            (r#"body {"db_password": "unlisted"}"#, r#"body {"db_password": (sensitive)}"#),
            ("ExpiredToken: the token expired", "ExpiredToken: the token expired"),
        ] {
            assert_eq!(secrets.scrub(text), scrubbed);
        }
    }

    #[test]
    fn a_secret_that_is_a_word_is_left_in_addresses_and_longer_words() {
        let mut secrets = Secrets::default();
        secrets.add(&json!(["admin", "vault"]));
        assert_eq!(
            secrets.scrub("module.admin.vault_policy.admin: the administrator refused admin"),
            "module.admin.vault_policy.admin: the administrator refused (sensitive)"
        );
    }

    #[test]
    fn a_credential_is_masked_however_short_and_wherever_it_stands() {
        let scrubber = Scrubber::of_credentials(["pw", "admin", "", "abcd", "cdef"]);
        assert_eq!(
            scrubber.scrub("pw vault_policy.admin administrator abcdef").replace(MASK, "█"),
            "█ vault_policy.█ █istrator █"
        );
    }
}
