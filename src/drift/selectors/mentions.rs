//! Words that stand where tags or labels are spoken of. No list of selectors is complete, so a key that is
//! mentioned there is taken to select.

use std::sync::LazyLock;

use base64::Engine;
use regex::Regex;

/// How far from the talk of tags, on the same line, a word still counts.
const REACH: usize = 200;

/// `tag_key`, `matchLabels`, `--selector` and `kubectl -l`, but not `staging`.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static TALK_OF_TAGS: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        r"(?:(?:^|[^A-Za-z])(?:[Tt]ag|TAG|[Ll]abel|LABEL|[Ss]elector|SELECTOR)|[a-z](?:Tag|Label|Selector))";
    Regex::new(&format!(r"{words}(?:[sS]?(?:[^a-z]|$))|(?:^|\s)-l[\s=]")).expect("a valid pattern")
});

pub fn speaks_of_tags(text: &str) -> bool {
    TALK_OF_TAGS.is_match(text)
}

/// The words that a key is made of.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !(letter.is_alphanumeric() || "_-./".contains(letter)));
    words.map(|word| word.trim_matches(['-', '.'])).filter(|word| !word.is_empty())
}

/// Each word, and each part of one such as `labels.tier`.
pub fn mentions(text: &str) -> impl Iterator<Item = String> {
    words(text).flat_map(|word| word.split('.').chain([word])).map(str::to_owned)
}

/// In a script, a command line or an expression.
pub fn mentions_in_text(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    if !speaks_of_tags(text) {
        return found;
    }
    for line in text.replace("\\\r\n", " ").replace("\\\n", " ").lines() {
        let mut read_to = 0;
        for talk in TALK_OF_TAGS.find_iter(line) {
            let start = line.floor_char_boundary(talk.start().saturating_sub(REACH)).max(read_to);
            read_to = line.floor_char_boundary(talk.end() + REACH);
            found.extend(mentions(&line[start..read_to]));
        }
    }
    found
}

/// User data is often in base64.
pub fn decoded(text: &str) -> Option<String> {
    String::from_utf8(base64::engine::general_purpose::STANDARD.decode(text).ok()?).ok()
}
