//! Words that stand where tags or labels are spoken of. No list of selectors is complete, so a key that is
//! mentioned there is taken to select.

use std::borrow::Cow;
use std::sync::LazyLock;

use base64::Engine;
use flate2::{Decompress, FlushDecompress};
use regex::Regex;

/// Far more than any cloud takes as user data.
const LONGEST_UNPACKED: usize = 1 << 20;
const LONGEST_GIVEN: usize = 1024;
/// On AWS. Only Kubernetes allows longer ones, and those have no spaces.
const LONGEST_KEY: usize = 128;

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

/// In the AWS CLI's `Name=resource-id,Values=…`, and the same in an SDK, the word `Name` is no key.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static FILTER_SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\bName["']?\s*[:=](?<filter>[^,\n]+),\s*["']?Values["']?\s*[:=]"#).expect("a valid pattern")
});

#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\\(?:[nrt]|u[[:xdigit:]]{4}|x[[:xdigit:]]{2})|%[[:xdigit:]]{2}").expect("a valid pattern")
});

/// The text with a space for each escape, so that `\nTier` and `tag%3ATier` have the word `Tier`. None if it has none.
pub fn without_escapes(text: &str) -> Option<String> {
    match ESCAPE.replace_all(text, " ") {
        Cow::Owned(changed) => Some(changed),
        Cow::Borrowed(_) => None,
    }
}

pub fn speaks_of_tags(text: &str) -> bool {
    TALK_OF_TAGS.is_match(text)
}

/// A script, a flag or an expression that speaks of tags, and no mere name such as `ec2:CreateTags`.
pub fn is_code_about_tags(text: &str) -> bool {
    (text.starts_with('-') || text.contains(char::is_whitespace) || text.contains('$'))
        && speaks_of_tags(text)
}

/// The words of a text, each of which may be a whole key.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !(letter.is_alphanumeric() || "_-./".contains(letter)));
    words.map(|word| word.trim_matches(['-', '.'])).filter(|word| !word.is_empty())
}

/// The runs of letters, digits and underscores in a key, which no way of quoting or escaping it changes.
pub fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !(letter.is_alphanumeric() || letter == '_')).filter(|part| !part.is_empty())
}

/// The parts of each word, and the keys that a word may hold, as `ec2_tag_Tier`, `tag_Tier_web` and `-ltier` do.
pub fn mentions(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let unfiltered = FILTER_SYNTAX.replace_all(text, " $filter ");
    let unescaped = without_escapes(&unfiltered).unwrap_or_default();
    for part in parts(&unfiltered).chain(parts(&unescaped)) {
        found.push(part.to_owned());
        for before in ["tag_", "label_", "present_"] {
            let Some((_, rest)) = part.split_once(before) else { continue };
            let ends = rest.match_indices('_').map(|(end, _)| end).chain([rest.len()]);
            found.extend(ends.take_while(|end| *end <= LONGEST_KEY).map(|end| rest[..end].to_owned()));
        }
    }
    for argument in text.split_whitespace() {
        found.extend(argument.strip_prefix("-l").and_then(|rest| parts(rest).next()).map(str::to_owned));
    }
    found
}

/// Whether a program is handed what stands under this name.
pub fn is_input(name: &str) -> bool {
    let inputs = [
        "env",
        "environment",
        "environment_variables",
        "env_vars",
        "variables",
        "app_settings",
        "args",
        "arguments",
        "default_arguments",
        "command",
        "input",
        "parameters",
        "data",
        "value",
        "values",
        "insecure_value",
        "secret_string",
        "configuration",
        "content",
    ];
    inputs.contains(&name)
}

/// What a program could take for a key: each word of a line that is no sentence, without a setting's name.
pub fn given_keys(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for line in text.lines() {
        let setting = line.split_once(['=', ':']).filter(|_| text.contains('\n'));
        let given = setting.map_or(line, |(_, value)| value).trim();
        if given.len() <= LONGEST_GIVEN && !given.replace(", ", ",").contains(' ') {
            found.extend(words(given));
        }
        if given.len() <= LONGEST_KEY && given.contains(' ') {
            found.push(given.trim_matches(['"', '\'']));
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
