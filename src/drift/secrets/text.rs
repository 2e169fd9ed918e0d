//! Which parts of a text are secret by their names or their form.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::settings::{Setting, settings};
use super::{CREDENTIAL, pattern};
use crate::drift::finding::MASK;

/// How many settings may stand between a pair's `name` and its `value`.
const PAIR_REACH: usize = 4;

/// A switch, or a placeholder for a value that is kept elsewhere.
static NO_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:(?i:true|false|yes|no|on|off|null|none)|~|\{\}|\[\]|[|>][+-]?",
        r"|\$\{[\w.]+\}|\$\([A-Z_][A-Z0-9_]*\)|\$[A-Z]+_[A-Z0-9_]+|\{\{ *\.[\w.]+ *\}\})?$"
    ))
});
/// Programs that take a password after a letter.
static SHORT_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?:\b(?:mysql|mariadb)\w* (?:[^\n]{0,200}? )??-p|\bsshpass -p *|\bredis-cli (?:[^\n]{0,200}? )??-a +"#,
        r#"|\bdocker login (?:[^\n]{0,200}? )??-p +|\bcurl (?:[^\n]{0,200}? )??(?:-u|--user) +["']?[^\s:]*:)"#,
        r#"("[^"]*"|'[^']*'|\S+)"#
    ))
});

pub struct Part {
    pub range: Range<usize>,
    /// The secret as a copy of it would read. It is empty for a group of values.
    pub content: String,
}

/// In order, and none overlaps another. What is masked already is left out.
pub fn secret_parts(text: &str, is_secret: impl Fn(&str) -> bool) -> Vec<Part> {
    let all = settings(text);
    let is_kubernetes_secret =
        all.iter().any(|setting| setting.name == "kind" && setting.content() == "Secret");
    let (mut parts, mut covered) = (Vec::new(), 0);
    for (position, setting) in all.iter().enumerate() {
        if setting.name_at < covered {
            continue;
        }
        let secret = match setting.name {
            "data" | "stringData" if is_kubernetes_secret => Some(setting),
            "name" | "Name" | "key" | "Key" if is_secret(first_word(&text[setting.value_at..])) => {
                value_beside(text, &all, position)
            }
            name => is_secret(name).then_some(setting),
        };
        if let Some(secret) = secret.filter(|secret| !NO_VALUE.is_match(secret.content())) {
            let content = if secret.is_group() { "" } else { secret.content() };
            let range = secret.value();
            if secret.name_at == setting.name_at {
                covered = range.end;
            }
            parts.push(Part { range, content: content.to_owned() });
        }
    }
    let mut unnamed: Vec<Range<usize>> = credentials(text).collect();
    // In YAML, `password: *name` stands for the value that has `&name` before it.
    let aliases: BTreeSet<&str> = parts.iter().filter_map(|part| part.content.strip_prefix('*')).collect();
    let is_aliased = |setting: &&Setting<'_>| {
        text[setting.value_at..].strip_prefix('&').is_some_and(|anchor| aliases.contains(first_word(anchor)))
    };
    unnamed.extend(all.iter().filter(is_aliased).map(Setting::value));
    if text.contains(" -") {
        unnamed.extend(SHORT_OPTION.captures_iter(text).filter_map(|found| Some(found.get(1)?.range())));
    }
    unnamed.retain(|range| !NO_VALUE.is_match(text[range.clone()].trim_matches('"')));
    parts.extend(unnamed.into_iter().map(|range| Part { content: text[range.clone()].to_owned(), range }));
    parts.retain(|part| text[part.range.clone()] != *MASK);
    merged(parts)
}

/// Passwords in URLs, and private keys.
pub fn credentials(text: &str) -> impl Iterator<Item = Range<usize>> {
    let may_hold_one = text.contains("://") || text.contains("-----BEGIN");
    let found = may_hold_one.then(|| CREDENTIAL.captures_iter(text)).into_iter().flatten();
    let ranges = found.filter_map(|found| match (found.name("keep"), found.name("tail")) {
        (Some(user), Some(at_sign)) => Some(user.end()..at_sign.start()),
        _ => Some(found.get(0)?.range()),
    });
    ranges.filter(|range| text[range.clone()] != *MASK)
}

pub fn masked(text: &str, parts: &[Part]) -> String {
    let (mut shown, mut end) = (String::new(), 0);
    for part in parts {
        shown += &text[end..part.range.start];
        shown += MASK;
        end = part.range.end;
    }
    shown + &text[end..]
}

fn merged(mut parts: Vec<Part>) -> Vec<Part> {
    parts.sort_by_key(|part| (part.range.start, std::cmp::Reverse(part.range.end)));
    parts.dedup_by(|later, earlier| {
        let overlaps = later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        overlaps
    });
    parts
}

fn first_word(text: &str) -> &str {
    let text = text.trim_start_matches(['"', '\'', '\\']);
    text.split(|c: char| !(c.is_alphanumeric() || "_.-/".contains(c))).next().unwrap_or_default()
}

/// The `value` in the same item of a list as the `name` at `position`.
fn value_beside<'s, 't>(text: &str, all: &'s [Setting<'t>], position: usize) -> Option<&'s Setting<'t>> {
    let name = &all[position];
    let is_in_same_item = |other: &&Setting<'_>| {
        let (first, second) = if other.name_at < name.name_at { (*other, name) } else { (name, *other) };
        let between = text.get(first.value().end..second.name_at).unwrap_or_default();
        let starts_an_item = |line: &str| {
            let content = line.trim_start();
            content.starts_with(['-', '[']) && line.len() - content.len() < first.column.max(1)
        };
        !between.contains('}') && !between.split('\n').skip(1).any(starts_an_item)
    };
    let is_value = |other: &&Setting<'_>| other.name.eq_ignore_ascii_case("value");
    let later = all[position + 1..].iter().take(PAIR_REACH).find(is_value).filter(is_in_same_item);
    // A value of many lines can hold any number of settings of its own.
    let is_level = |other: &&Setting<'_>| {
        other.column <= name.column || !text[other.name_at..name.name_at].contains('\n')
    };
    let earlier = || all[..position].iter().rev().filter(is_level).take(PAIR_REACH).find(is_value);
    later.or_else(|| earlier().filter(is_in_same_item))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::drift::judge::tests::RULES;

    /// With `█` for each mask.
    fn shown(text: &str) -> String {
        masked(text, &secret_parts(text, |name| RULES.names_a_secret(name))).replace(MASK, "█")
    }

    /// Each text has its secrets between `«` and `»`.
    #[test]
    fn secrets_are_masked_in_every_format_and_the_rest_is_shown() {
        for text in [
            "password: «a b: c»\npool: 5\n",
            "db:\r\n  password: «'it''s'»\r\n  pool: 5\r\n",
            "db:\n  \"api-key\": «\"a\\\"\n  b\"»\n  pool: 5",
            "private_key: «|-\n  one\n\n  two: 2»\npool: 5\n",
            "- password: «>\n    one\n    two»\n  pool: 5\n",
            "password:\n  «on the next line»\npool: 5",
            "tokens:\n«- one\n- two»\npool: 5",
            "password: «&anchor !!str one»\npool: 5",
            "db: {password: «a b», pool: 5, token: «\"c, }\"»}",
            "env:\n- name: DB_PASSWORD\n  value: «one»\n- name: POOL\n  value: 5\n",
            "env:\n- value: 5\n  name: POOL\n- value: «one»\n  name: \"DB_PASSWORD\"\n- value: 6\n",
            "- value: «|\n    a: 1\n    b: 2\n    c: 3\n    d: 4\n    e: 5»\n  name: TOKEN\n",
            "- name: TOKEN\n  valueFrom: x\n- name: POOL\n  value: 5\n",
            "env: [{name: DB_PASSWORD, value: «one»}, {name: POOL, value: 5}, {value: «two», name: TOKEN}]",
            "args:\n- --password\n- «one two»\n- --token=«three»\n- --pool\n- 5\n",
            "args: [\"--password\", «\"one\"», \"--token=«a b»\", \"--pool\", \"5\"]",
            "kind: Secret\nstringData:\n  «licence: one»\ntype: Opaque\n",
            "DB_PASSWORD=«one two;#3»\nPOOL=5\n",
            "export API_KEY=«\"one\ntwo\"»\n# OLD_TOKEN=«three»\nPOOL=5",
            "[db]\npassword = «one --two»\nadmin password = «a b»\npool = 5\n[secrets]\n«a = 1»\n[b]\nc = 2",
            "db.password=«one\\\ntwo»\ndb.token:«three»\ndb.pool=5\n",
            "password = «\"\"\"\none\n\"\"\"»\ntokens = «[\n\"a]\",\n]»\ndb = { password = «\"x\"», pool = 5 }",
            "port 6379\nrequirepass «one»\n",
            "<db><password>«one»</password><pool>5</pool></db>",
            "Server=db;Password=«one two»;Pool=5",
            "--password=«one two»",
            "--password=«one» --pool=5",
            "run --password «one» --token=«'a b'» -Ddb.password=«c» --pool 5",
            "run --api-key \\\n  «one» \\\n  --pool 5",
            "helm --set auth.password=«one»,pool=5 --from-literal=token=«two»",
            "curl -u app:«one» -H 'Authorization: «Bearer two»' https://host/?token=«three»&pool=5",
            r#"post "{\"password\": «\"one\"», \"pool\": 5}""#,
            "mysql -h db -p«one» shop",
            "url: postgres://app:«p@ss»@db/shop\npool: 5",
            "pässword: x\npassword: «é»\npool: 5",
            "\u{feff}password: «one two»\r\npool: 5\r\n",
            "password:«one»\nadmin password: «two three»\npool:5\n",
            "common: «&login one»\npassword: «*login»\npool: &size 5\n",
            r#"CONFIG="pool: 5\npassword: «one two»" POOL=5"#,
            "run --password=«a,b=c&d=» --pool=5",
            "log in with password: «'one two'» today",
            "Action:\n- secretsmanager:GetSecretValue\n- s3:GetObject\n",
            "location / {\n  proxy_pass http://app;\n}\n",
            "run --password-stdin registry --password-file /run/x --token --pool 5",
            "password: ${DB_PASSWORD}\ntoken: \"\"\nsecret: true\nsecretName: tls\ntoken_ttl: 5",
            "image: registry.example/token-service:1.4\narn: arn:aws:secretsmanager:eu:1:secret:db",
            "secretsmanager:GetSecretValue",
            "path \"secret/data/*\" {\n  capabilities = [\"read\"]\n}\n",
            "Holds the token: ask the platform team",
        ] {
            let expected = pattern("(?s)«.*?»").replace_all(text, "█");
            assert_eq!(shown(&text.replace(['«', '»'], "")), expected);
            assert_eq!(shown(&expected.replace('█', MASK)), expected, "masked twice");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_can_be_read_and_an_assigned_password_never_shows(
            noise in r#"(password|name|value|--token|<token>|<<A|[ \n\r"'\\:=,;\[\]{}é|-]){0,24}"#,
        ) {
            shown(&noise);
            let text = shown(&format!("password=CANARY\n{noise}"));
            prop_assert!(!text.contains("CANARY"), "{}", text);
        }
    }
}
