//! Words that stand where tags or labels are spoken of. No list of selectors is complete, so a key that is
//! mentioned there is taken to select.

use std::sync::LazyLock;

use base64::Engine;
use flate2::{Decompress, FlushDecompress};
use regex::Regex;

/// Far more than any cloud takes as user data.
const LONGEST_UNPACKED: usize = 1 << 20;

/// `tag_key`, `matchLabels`, `tagname`, `bytags`, `--selector` and `kubectl -l`, but not `staging`.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static TALK_OF_TAGS: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        "(?i:label|selector)",
        "(?:^|[^A-Za-z])(?i:tag)",
        "[a-z]Tag",
        "(?:tags?(?:[^a-z]|$|key|name|value|filter))|(?:TAGS?(?:[^A-Z]|$|KEY|NAME|VALUE|FILTER))",
        r"(?:^|\s)-l(?:[\s=]|$|[\w./-]+!?=)",
    ];
    Regex::new(&forms.join("|")).expect("a valid pattern")
});

/// In the AWS CLI's `Name=resource-id,Values=…`, the word `Name` is no key.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static FILTER_SYNTAX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\bName=(?<filter>[^,\s]+),\s?Values=").expect("a valid pattern"));

pub fn speaks_of_tags(text: &str) -> bool {
    TALK_OF_TAGS.is_match(text)
}

/// A script, a flag or an expression that speaks of tags, and no mere name such as `ec2:CreateTags`.
pub fn is_code_about_tags(text: &str) -> bool {
    (text.starts_with('-') || text.contains(char::is_whitespace) || text.contains('$'))
        && speaks_of_tags(text)
}

/// The words that a key is made of.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !(letter.is_alphanumeric() || "_-./".contains(letter)));
    words.map(|word| word.trim_matches(['-', '.'])).filter(|word| !word.is_empty())
}

/// Each word, and the keys that it may hold, as `labels.tier`, `tags/instance/Tier`, `ec2_tag_Tier` and `-ltier` do.
pub fn mentions(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for word in words(&FILTER_SYNTAX.replace_all(text, " $filter ")) {
        found.push(word.to_owned());
        found.extend(word.split(['.', '/']).map(str::to_owned));
        for before in ["tag_", "label_", "present_"] {
            found.extend(word.split_once(before).map(|(_, key)| key.to_owned()));
        }
    }
    for argument in text.split_whitespace() {
        found.extend(argument.strip_prefix("-l").and_then(|rest| words(rest).next()).map(str::to_owned));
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
