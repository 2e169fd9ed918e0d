//! Text that is a credential wherever it stands: a password or a token in an address, or a private key.

use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::pattern;
use crate::drift::model::finding::MASK;

/// A longer name before a URL's `@` is taken for a token.
const LONGEST_USER: usize = 19;
const SHORTEST_KEY: usize = 16;
/// Their paths hold no `@`.
const DATABASES: [&str; 7] = ["postgres", "mysql", "mariadb", "mongodb", "redis", "amqp", "sqlserver"];

static PRIVATE_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|$)"));
/// `user:password@tcp(host)/database`, as Go's MySQL driver has it.
static DATA_SOURCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"[\w.-]:(/?[^\s"/][^\s"]*?)@(?:tcp[46]?|unix|cloudsql[\w-]*)\("#));

/// In no order, and they may overlap. What is masked already is left out.
pub fn credentials(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    if text.contains("-----BEGIN") {
        found.extend(PRIVATE_KEY.find_iter(text).map(|key| key.range()));
    }
    if text.contains('@') {
        found.extend(DATA_SOURCE.captures_iter(text).filter_map(|source| Some(source.get(1)?.range())));
        for (at, mark) in text.match_indices("://") {
            let is_of_scheme = |c: char| c.is_ascii_alphanumeric() || c == '+';
            let scheme = text[..at].rsplit(|c| !is_of_scheme(c)).next().unwrap_or_default();
            let start = at + mark.len();
            let rest = text[start..].split(mark).next().unwrap_or_default();
            let rest = rest.split(|c: char| c.is_whitespace() || c == '"').next().unwrap_or_default();
            found.extend(in_url(scheme, rest).map(|range| start + range.start..start + range.end));
        }
    }
    found.retain(|range| !range.is_empty() && text[range.clone()] != *MASK);
    found
}

/// Whoever knows a webhook's address can post to it. Gives where its key begins, in the path or the query.
pub fn key_of_hook(address: &str) -> Option<usize> {
    let host = address.strip_prefix("https://").or(address.strip_prefix("http://"))?;
    let rest = &host[host.find(['/', '?']).filter(|_| !address.contains(char::is_whitespace))?..];
    let is_key =
        |step: &str| step.len() >= SHORTEST_KEY && step.contains(|letter: char| letter.is_ascii_digit());
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let in_path = path.split('/').find(|step| is_key(step)).and_then(|key| path.find(key));
    let start = in_path.or((!query.is_empty() && query != MASK).then_some(path.len() + 1))?;
    Some(address.len() - rest.len() + start)
}

/// The two spellings in which an error can repeat a part of a URL.
pub fn written_and_decoded(part_of_url: &str) -> [String; 2] {
    [part_of_url.to_owned(), percent_decode_str(part_of_url).decode_utf8_lossy().into_owned()]
}

/// `rest` is what follows `://`.
fn in_url(scheme: &str, rest: &str) -> Option<Range<usize>> {
    let authority = rest.split('/').next()?;
    let is_database = DATABASES.iter().any(|name| scheme.starts_with(name));
    let of_database = if is_database { rest.split('?').next()?.rfind('@') } else { None };
    let end = of_database.max(authority.rfind('@')).or_else(|| {
        // Either a password holds a slash, or a path holds an `@`.
        let (_, port) = authority.split_once(':')?;
        let is_port = port.starts_with(['$', '{'])
            || (!port.is_empty()
                && port.bytes().take_while(|byte| *byte != b'?').all(|byte| byte.is_ascii_digit()));
        if is_port || authority.starts_with('[') { None } else { rest.find('@') }
    })?;
    if rest[end..].starts_with("@sha256:") {
        return None;
    }
    let (user, password) = rest[..end].split_once(':').unwrap_or((&rest[..end], ""));
    if !matches!(password, "" | "x-oauth-basic") {
        return Some(user.len() + 1..end);
    }
    let takes_token = ["http", "redis", "nats"].iter().any(|name| scheme.contains(name));
    let is_name =
        user.len() <= LONGEST_USER && user.chars().all(|c| c.is_ascii_lowercase() || "._-".contains(c));
    // Bitbucket and Azure DevOps put the repository's owner there.
    let is_owner = rest[end..].split('/').nth(1) == Some(user);
    (takes_token && !is_name && !is_owner && !user.contains(['?', '#', '/', ','])).then_some(0..user.len())
}
