//! Words that stand where tags or labels are spoken of. No list of selectors is complete, so a key that is
//! mentioned there is taken to select.

use std::sync::LazyLock;

use base64::Engine;
use flate2::{Decompress, FlushDecompress};
use regex::Regex;

/// How far from the talk of tags, on the same line, a word still counts.
const REACH: usize = 200;
/// Far more than any cloud takes as user data.
const LONGEST_UNPACKED: usize = 1 << 20;

/// `tag_key`, `matchLabels`, `--selector` and `kubectl -l`, but not `staging`.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static TALK_OF_TAGS: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        r"(?:(?:^|[^A-Za-z])(?:[Tt]ag|TAG|[Ll]abel|LABEL|[Ss]elector|SELECTOR)|[a-z](?:Tag|Label|Selector))";
    Regex::new(&format!(r"{words}(?:[sS]?(?:[^a-z]|$))|(?:^|\s)-l(?:[\s=]|[\w./-]+!?=)"))
        .expect("a valid pattern")
});

pub fn speaks_of_tags(text: &str) -> bool {
    TALK_OF_TAGS.is_match(text)
}

/// The words that a key is made of.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !(letter.is_alphanumeric() || "_-./".contains(letter)));
    words.map(|word| word.trim_matches(['-', '.'])).filter(|word| !word.is_empty())
}

/// Each word, and the keys that it may hold, as `labels.tier`, `tags/instance/Tier`, `ec2_tag_Tier` and `-ltier` do.
pub fn mentions(text: &str) -> impl Iterator<Item = String> {
    let joined = words(text).flat_map(|word| {
        let tails =
            ["tag_", "label_", "present_"].into_iter().filter_map(|before| Some(word.split_once(before)?.1));
        word.split(['.', '/']).chain([word]).chain(tails)
    });
    let after_flag =
        text.split_whitespace().filter_map(|argument| words(argument.strip_prefix("-l")?).next());
    joined.chain(after_flag).map(str::to_owned)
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

/// User data is often in base64, and compressed.
pub fn decoded(text: &str) -> Option<String> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(text).ok()?;
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return String::from_utf8(bytes).ok();
    }
    let mut unpacked = Vec::with_capacity(LONGEST_UNPACKED);
    Decompress::new_gzip(15).decompress_vec(&bytes, &mut unpacked, FlushDecompress::Sync).ok()?;
    Some(String::from_utf8_lossy(&unpacked).into_owned())
}
