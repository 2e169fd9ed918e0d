//! Secrets that only a program's own syntax gives away, as in `mysql -pSECRET`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use super::settings::{IN_BRACKETS, IN_YAML_LIST, enclosed, is_flag};

/// Keeps the cost of a text that names a program many times in proportion.
const MOST_ARGUMENTS: usize = 200;
const PROGRAMS: &str = concat!(
    r"(?:mysql|mariadb)[\w-]*|sshpass|(?:redis|valkey)-cli|curl|docker|podman|helm|az|oc|aws|npm|yarn",
    r"|mongo(?:sh|dump|restore|import|export)|ldap(?:search|add|modify|delete)|sqlcmd"
);

static PROGRAM_IN_TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?-u)\b(?:{PROGRAMS})\b")));
static PROGRAM: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?:^|/)({PROGRAMS})$")));
/// Between two arguments. A container's `args` go on where its `command` ends.
static GAP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"^(?:\\?["'])?(?:(?<item>(?:\]?\s*args:)?{IN_YAML_LIST})|(?<flow>{IN_BRACKETS}|\]?\s*args: *\[\s*)|(?:[ \t]|\\\r?\n)+)"#
    ))
});
static SHELL_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s\\])*"#));
/// Directives of Redis and OpenLDAP, statements of SQL, and entries of `.netrc`.
static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?:(?:^|[\s"'])(?:requirepass|masterauth|bindpw|rootpw)[ \t]+"#,
        r#"|(?:machine\s+\S+\s+|default\s+login\s+\S+\s+)(?:(?:login|account|port)\s+\S+\s+)*password\s+)"#,
        r#"("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s=:]\S*)"#,
        r#"|(?i:password(?:\s+E?|\()|identified\s+(?:with\s+\S+\s+)?by\s+)('(?:[^'\n]|'')*')"#,
    ))
});

/// Where a text has such secrets.
pub fn in_text(text: &str, is_secret: &impl Fn(&str) -> bool) -> Vec<Range<usize>> {
    // Only these part words, and most values have none.
    if !text.contains(|letter: char| letter.is_whitespace() || matches!(letter, ',' | '(' | ':')) {
        return Vec::new();
    }
    let phrases = PHRASE.is_match(text).then(|| PHRASE.captures_iter(text)).into_iter().flatten();
    let phrases = phrases.filter_map(|found| found.get(1).or(found.get(2)));
    let mut found: Vec<Range<usize>> = phrases.map(|secret| secret.range()).collect();
    for program in PROGRAM_IN_TEXT.find_iter(text) {
        let ranges = arguments_after(text, program.end());
        let words: Vec<&str> = ranges.iter().map(|range| &text[range.clone()]).collect();
        let secrets = of_program(program.as_str(), &words, is_secret);
        found.extend(secrets.into_iter().map(|(at, offset)| ranges[at].start + offset..ranges[at].end));
    }
    found
}

/// The position of each word that holds a secret, and where in the word the secret starts.
pub fn in_list(words: &[&str], is_secret: &impl Fn(&str) -> bool) -> Vec<(usize, usize)> {
    let mut found = Vec::new();
    for (at, word) in words.iter().enumerate() {
        let (name, rest) = (word.trim_start_matches('-'), &words[at + 1..]);
        let is_secret_flag = name != *word && !name.contains(['=', ' ']) && is_secret(name);
        if is_secret_flag && rest.first().is_some_and(|next| !is_flag(next)) {
            found.push((at + 1, 0));
        }
        if PROGRAM.is_match(word)
            && let Some((_, [program])) = PROGRAM.captures(word).map(|program| program.extract())
        {
            let secrets = of_program(program, &rest[..rest.len().min(MOST_ARGUMENTS)], is_secret);
            found.extend(secrets.into_iter().map(|(later, offset)| (at + 1 + later, offset)));
        }
    }
    found
}

fn of_program(program: &str, words: &[&str], is_secret: &impl Fn(&str) -> bool) -> Vec<(usize, usize)> {
    let value_of = |flag: &str, at: usize| match words[at].strip_prefix(flag)? {
        "" => words.get(at + 1).filter(|next| !is_flag(next)).map(|_| (at + 1, 0)),
        _ => Some((at, flag.len())),
    };
    let password_of_user = |at: usize| {
        let word = words[at];
        // As in `-sSu`.
        let ends_in_u = word.starts_with('-') && word.ends_with('u') && !word.starts_with("--");
        let (at, start) = match word {
            _ if ends_in_u || matches!(word, "--user" | "--proxy-user") => value_of(word, at)?,
            _ => ["-u", "-U", "--user="].iter().find_map(|flag| value_of(flag, at))?,
        };
        let (user, password) = words[at][start..].split_once(':')?;
        // An API key often takes the user's place.
        Some((at, if password.is_empty() { start } else { start + user.len() + 1 }))
    };
    let secret_at = |at: usize| match program {
        _ if matches!(words[..at], [.., "configure" | "config" | "CONFIG", "set" | "SET"]) => {
            (is_secret(words[at]) && at + 1 < words.len()).then_some((at + 1, 0))
        }
        "curl" => password_of_user(at),
        // What follows its own options is another command.
        "sshpass" if words[..at].iter().any(|word| !word.starts_with('-')) => None,
        "sshpass" => value_of("-p", at),
        "redis-cli" | "valkey-cli" => value_of("-a", at),
        "sqlcmd" => value_of("-P", at),
        "aws" | "npm" | "yarn" => None,
        "docker" | "podman" | "helm" | "az" | "oc" => {
            if words[..at].contains(&"login") {
                value_of("-p", at)
            } else {
                None
            }
        }
        _ if program.starts_with("ldap") => value_of("-w", at),
        _ if program.starts_with("mongo") => value_of("-p", at),
        // MySQL asks for the password after a bare `-p`.
        _ => value_of("-p", at).filter(|(found, _)| *found == at),
    };
    (0..words.len()).filter_map(secret_at).collect()
}

/// Without their quotes, up to the end of the command.
fn arguments_after(text: &str, mut at: usize) -> Vec<Range<usize>> {
    let mut words = Vec::new();
    while words.len() < MOST_ARGUMENTS
        && let Some(gap) = GAP.captures(&text[at..])
    {
        let start = at + gap[0].len();
        let quote = ["\"", "'", "\\\""].into_iter().find(|quote| text[start..].starts_with(quote));
        let tail_at = start + quote.map_or(0, |_| enclosed(&text[start..]));
        let tail = &text[tail_at..];
        let length = if gap.name("item").is_none() && gap.name("flow").is_none() {
            SHELL_WORD.find(tail).map_or(0, |word| word.end())
        } else {
            let is_end =
                |c| matches!(c, '\r' | '\n') || (gap.name("flow").is_some() && matches!(c, ',' | ']'));
            let word = tail.split(is_end).next().unwrap_or_default();
            word.split(" #").next().unwrap_or_default().trim_end().len()
        };
        at = tail_at + length;
        let word = &text[start..at];
        if matches!(word, "" | "|" | "||" | "&&" | ";") {
            break;
        }
        let inside =
            quote.and_then(|quote| Some((quote.len(), word.strip_prefix(quote)?.strip_suffix(quote)?)));
        words.push(inside.map_or(start..at, |(quote, inside)| start + quote..start + quote + inside.len()));
    }
    words
}
