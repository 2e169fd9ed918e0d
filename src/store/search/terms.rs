//! What an open finding is searched and sorted by. It reads only the finding, whose values are masked already.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_json::Value;

use crate::drift::model::finding::{Change, Finding, MASK, UNKNOWN};
use crate::text::shorten;

/// The longest that an ARN can be.
const LONGEST_TERM: usize = 2_048;
/// In bytes, for one finding.
const ROOM_FOR_WORDS: usize = 8_000;
const MOST_WORDS_ASKED: usize = 20;
/// People ask for a port by what listens on it.
const SERVICES: [(u64, &str); 16] = [
    (21, "ftp"),
    (22, "ssh"),
    (23, "telnet"),
    (25, "smtp"),
    (53, "dns"),
    (80, "http"),
    (443, "https"),
    (445, "smb"),
    (1433, "mssql"),
    (3306, "mysql"),
    (3389, "rdp"),
    (5432, "postgresql"),
    (6379, "redis"),
    (9200, "elasticsearch"),
    (11211, "memcached"),
    (27017, "mongodb"),
];

/// The columns of these names.
pub(in crate::store) struct Indexed {
    pub cloud: String,
    pub changed_by: String,
    /// Never empty.
    pub terms: String,
    pub precedence: i64,
}

impl Indexed {
    pub fn of(finding: &Finding) -> Indexed {
        let people = finding.changed_by.iter().flat_map(|call| std::iter::once(&call.who).chain(&call.role));
        Indexed {
            cloud: terms(cloud_names(finding)),
            changed_by: terms(people),
            terms: words_of(finding),
            precedence: match finding.destruction() {
                _ if finding.exposes => 0,
                Some(_) => 1,
                None if finding.kind.is_drift() || finding.kind.is_undeployed() => 2,
                None => 3,
            },
        }
    }
}

/// Whether the text is part of the finding's address, stack or cloud identity, or starts its ID. A search for that
/// text finds it then, along with those that only mention it.
pub fn is_named_by(finding: &Finding, text: &str) -> bool {
    let (own, wanted) = (format!("{} {}", finding.stack, finding.address), text.to_lowercase());
    own.to_lowercase().contains(&wanted)
        || finding.id.starts_with(&wanted)
        || terms(cloud_names(finding)).contains(&term(text))
}

/// The words of a search, each of which must be found. Past the limit, the rest count as one.
pub(in crate::store) fn words_asked(text: &str) -> impl Iterator<Item = &str> {
    let words = text.splitn(MOST_WORDS_ASKED, ' ').map(str::trim).filter(|word| !word.is_empty());
    words.map(|word| Some(word.trim_matches('"')).filter(|bare| !bare.is_empty()).unwrap_or(word))
}

pub(in crate::store) fn terms<'a>(texts: impl Iterator<Item = &'a String>) -> String {
    let distinct: BTreeSet<String> = texts.map(|text| term(text)).collect();
    Vec::from_iter(distinct).join("\n")
}

/// On one line, and with no NUL, which PostgreSQL would refuse.
pub(super) fn term(text: &str) -> String {
    shorten(text, LONGEST_TERM).to_lowercase()
}

fn cloud_names(finding: &Finding) -> impl Iterator<Item = &String> {
    let names = finding.cloud.iter().flat_map(|cloud| [&cloud.id, &cloud.arn, &cloud.account, &cloud.region]);
    names.flatten().filter(|name| *name != MASK)
}

/// What a change left as it was comes last, so that it is what a long text loses.
fn words_of(finding: &Finding) -> String {
    let (mut first, mut unchanged) = (vec![finding.kind.to_string()], Vec::new());
    first.extend(finding.exposes.then(|| "exposes".to_owned()));
    for sentence in [&finding.rule, &finding.reason, &finding.next_deploy].into_iter().flatten() {
        add_text(sentence, &mut first);
    }
    for change in &finding.changes {
        add_text(&change.place(), &mut first);
        for addition in change.addition.iter() {
            add_text(&format!("{} {}", addition.resource_type, addition.import_id), &mut first);
        }
        let (moved, kept) = words_in_values(change);
        first.extend(moved);
        unchanged.extend(kept);
    }
    let (mut text, mut seen) = (String::new(), BTreeSet::new());
    for word in first.iter().chain(&unchanged) {
        if text.len() + word.len() < ROOM_FOR_WORDS && seen.insert(word) {
            text.extend([word, "\n"]);
        }
    }
    text
}

/// Those that some side lacks, and those that all three have.
fn words_in_values(change: &Change) -> (Vec<String>, Vec<String>) {
    let place = change.place();
    let sides = [&change.real, &change.code, &change.state].map(|value| {
        let mut words = Vec::new();
        add_value(&place, value, &mut words);
        BTreeSet::from_iter(words)
    });
    sides.iter().flatten().cloned().partition(|word| !sides.iter().all(|side| side.contains(word)))
}

fn add_value(name: &str, value: &Value, words: &mut Vec<String>) {
    words.extend(ports(name, value).iter().flat_map(services_on));
    match value {
        Value::Null => {}
        Value::String(text) => add_text(text, words),
        Value::Array(items) => items.iter().for_each(|item| add_value(name, item, words)),
        Value::Object(fields) => {
            for (key, field) in fields {
                let before = words.len();
                add_value(key, field, words);
                // Providers pad their objects with empty fields.
                if words.len() > before {
                    add_text(key, words);
                }
            }
        }
        scalar => words.push(scalar.to_string()),
    }
}

fn add_text(text: &str, words: &mut Vec<String>) {
    words.extend(text.replace(MASK, " ").replace(UNKNOWN, " ").split_whitespace().map(term));
}

/// Of a rule with `from_port` and `to_port`, or of a value such as `22`, `"20-25"` or `"*"` whose name says port.
fn ports(name: &str, value: &Value) -> Option<RangeInclusive<u64>> {
    const ALL: RangeInclusive<u64> = 0..=65_535;
    if value.get("from_port").is_some() {
        let is_any_protocol = ["protocol", "ip_protocol"].iter().any(|key| value[key] == "-1");
        return Some(if is_any_protocol {
            ALL
        } else {
            value["from_port"].as_u64()?..=value["to_port"].as_u64()?
        });
    }
    name.split(|letter: char| !letter.is_alphanumeric()).find(|part| matches!(*part, "port" | "ports"))?;
    match value.as_str() {
        None => value.as_u64().map(|port| port..=port),
        Some("*") => Some(ALL),
        Some(text) => {
            let (from, to) = text.split_once('-').unwrap_or((text, text));
            Some(from.parse().ok()?..=to.parse().ok()?)
        }
    }
}

fn services_on(ports: &RangeInclusive<u64>) -> Vec<String> {
    SERVICES.iter().filter(|(port, _)| ports.contains(port)).map(|(_, name)| (*name).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;
    use serde_json::json;

    use super::*;

    fn words(path: &str, state: Value, real: Value) -> Vec<String> {
        let finding = json!({
            "id": "3fa2c1", "stack": "prod", "address": "thing.a", "subgraph": "a", "kind": "out_of_band",
            "absorbed": false, "action": { "status": "none" },
            "changes": [{ "path": path, "state": state, "real": real, "code": state }],
            "first_seen": DateTime::UNIX_EPOCH, "last_seen": DateTime::UNIX_EPOCH,
        });
        words_of(&serde_json::from_value(finding).unwrap()).lines().map(str::to_owned).collect()
    }

    #[test]
    fn a_port_goes_by_its_service_in_each_clouds_spelling() {
        for (path, real, is_ssh) in [
            ("ingress", json!({ "from_port": 22, "to_port": 22, "protocol": "tcp" }), true),
            ("ingress", json!({ "from_port": 0, "to_port": 1024, "protocol": "tcp" }), true),
            ("ingress", json!({ "from_port": 0, "to_port": 0, "protocol": "-1" }), true),
            ("ingress", json!({ "from_port": 443, "to_port": 443, "protocol": "tcp" }), false),
            ("allow", json!({ "ports": ["80", "20-25"] }), true),
            ("security_rule", json!({ "destination_port_range": "*" }), true),
            ("from_port", json!(22), true),
            ("export_days", json!(22), false),
        ] {
            assert_eq!(words(path, Value::Null, real.clone()).contains(&"ssh".to_owned()), is_ssh, "{real}");
        }
    }

    #[test]
    fn a_mask_and_an_empty_field_leave_no_word() {
        let real = json!({ "Text": format!("user={MASK}\u{0}"), "password": MASK, "unused": [] });
        assert_eq!(words("login", json!(UNKNOWN), real), ["out_of_band", "login", r"\u{0}", "text", "user="]);
    }

    #[test]
    fn a_long_text_keeps_the_words_that_changed() {
        let long: String = (0..5_000).map(|number| format!("line{number}\n")).collect();
        let kept = words("policy", json!(long), json!(format!("{long}sudo")));
        assert!(kept.contains(&"sudo".to_owned()) && kept.join("\n").len() < ROOM_FOR_WORDS);
    }

    #[test]
    fn a_search_has_few_words_and_loses_none() {
        assert_eq!(Vec::from_iter(words_asked(r#""security  group" ""#)), ["security", "group", "\""]);
        assert_eq!(words_asked(&"a ".repeat(22)).last(), Some("a a a"));
    }
}
