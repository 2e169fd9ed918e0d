//! Which parts of a text are secret by their names or their form.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::{OF_A_WORKLOAD, may_name_an_object, names_a_component};
use super::settings::{Setting, settings};
use super::{commands, credentials, pattern};
use crate::drift::model::finding::MASK;

/// How many settings may stand between a pair's `name` and its `value`.
const PAIR_REACH: usize = 4;
/// How far a value that is commented out is looked for, in settings of any kind.
const COMMENT_REACH: usize = 64;
/// Each such group is read to its end. One that lies within more is masked whole.
const DEEPEST_PLAIN_GROUP: usize = 8;
/// How Kubernetes mounts a Secret.
const OF_A_VOLUME: [&str; 7] = ["secretName", "defaultMode", "optional", "items", "key", "path", "mode"];

/// A switch, or a placeholder for a value that is kept elsewhere.
static NO_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:(?i:true|false|yes|no|on|off|null|none)|~|\{\}|\[\]|[|>][+-]?",
        r"|\$\{[\w.]+\}|\$\([A-Z_][A-Z0-9_]*\)|\$[A-Z]+_[A-Z0-9_]+|\{\{ *\.[\w.]+ *\}\})?$"
    ))
});
/// What may hold a brace that closes no item.
static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\s)#.*|\$\{[^{}]*\}|\{\{[^{}]*\}\}"));

pub struct Part {
    pub range: Range<usize>,
    /// The secret as a copy of it would read. It is empty for a group of values.
    pub content: String,
    /// It may only say where a secret is kept, so a copy of it is none.
    pub may_be_name: bool,
}

impl Part {
    pub(super) fn unnamed(text: &str, range: Range<usize>) -> Part {
        let content = text[range.clone()].trim_matches(['"', '\'']).to_owned();
        Part { range, content, may_be_name: false }
    }
}

/// Of an attribute that is one address. Other endpoints, such as a login's, are not secret for an ID in their path.
pub fn hook_part(name: &str, text: &str) -> Option<Part> {
    let is_hook = ["endpoint", "push_endpoint", "invocation_endpoint"].contains(&name)
        || name.contains("hook")
        || text.starts_with("https://hooks.");
    Some(Part::unnamed(text, credentials::key_of_hook(text).filter(|_| is_hook)?..text.len()))
}

/// In order, and none overlaps another. What is masked already is left out.
pub fn secret_parts(text: &str, is_secret: impl Fn(&str) -> bool) -> Vec<Part> {
    let all = settings(text);
    let is_kubernetes_secret =
        all.iter().any(|setting| setting.name == "kind" && first_word(&text[setting.value_at..]) == "Secret");
    let mut parts = Vec::new();
    let mut covered = 0..0;
    let mut plain_group_ends: Vec<usize> = Vec::new();
    for (position, setting) in all.iter().enumerate() {
        if covered.contains(&setting.name_at) {
            continue;
        }
        let secrets = match setting.name {
            "data" | "stringData" if is_kubernetes_secret => [Some(setting), None],
            // A value that is commented out must not be taken for the only one.
            "name" | "Name" | "key" | "Key" if is_secret(first_word(&text[setting.value_at..])) => {
                [setting.is_comment, true].map(|is_comment| value_beside(text, &all, position, is_comment))
            }
            name if is_secret(name) => {
                plain_group_ends.retain(|end| *end > setting.name_at);
                if plain_group_ends.len() < DEEPEST_PLAIN_GROUP
                    && holds_plain_settings(text, &all[position..], &is_secret)
                {
                    plain_group_ends.push(setting.value().end);
                    continue;
                }
                [Some(setting), None]
            }
            _ => continue,
        };
        for secret in secrets.into_iter().flatten().filter(|secret| !NO_VALUE.is_match(secret.content())) {
            let content = if secret.is_group() { "" } else { secret.content() };
            let range = secret.value();
            // A value that is left open runs to the end, and so would each one in it.
            if range.end > covered.end {
                covered = range.clone();
            }
            parts.push(Part {
                range,
                content: content.to_owned(),
                may_be_name: may_name_an_object(secret.name, content),
            });
        }
    }
    let mut unnamed = credentials(text);
    // In YAML, `password: *name` stands for the value that has `&name` before it.
    let aliases: BTreeSet<&str> = parts.iter().filter_map(|part| part.content.strip_prefix('*')).collect();
    let is_aliased = |setting: &&Setting<'_>| {
        text[setting.value_at..].strip_prefix('&').is_some_and(|anchor| aliases.contains(first_word(anchor)))
    };
    unnamed.extend(all.iter().filter(is_aliased).map(Setting::value));
    unnamed.extend(commands::in_text(text, &is_secret));
    unnamed.retain(|range| !NO_VALUE.is_match(text[range.clone()].trim_matches(['"', '\''])));
    parts.extend(unnamed.into_iter().map(|range| Part::unnamed(text, range)));
    parts.retain(|part| text[part.range.clone()] != *MASK);
    merged(parts)
}

/// Whether the first of these settings, though named like a secret, is a program's or a volume's map.
fn holds_plain_settings(text: &str, settings: &[Setting<'_>], is_secret: &impl Fn(&str) -> bool) -> bool {
    let Some((group, later)) = settings.split_first().filter(|(group, _)| group.is_group()) else {
        return false;
    };
    let range = group.value();
    let inside = later.iter().take_while(|inner| inner.name_at < range.end).filter(|inner| !inner.is_comment);
    let names: Vec<&str> = inside.map(|inner| inner.name).collect();
    let last_word = group.name.rsplit(['-', '_', '.']).next().unwrap_or_default();
    let is_workload = !is_secret(last_word) && names.iter().any(|name| OF_A_WORKLOAD.contains(name));
    let is_volume = names.contains(&"secretName") && names.iter().all(|name| OF_A_VOLUME.contains(name));
    !names.is_empty()
        && !text[range].starts_with(['-', '['])
        && (names_a_component(group.name) || is_workload || is_volume)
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

pub(super) fn merged(mut parts: Vec<Part>) -> Vec<Part> {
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
fn value_beside<'s, 't>(
    text: &str,
    all: &'s [Setting<'t>],
    position: usize,
    is_comment: bool,
) -> Option<&'s Setting<'t>> {
    let name = &all[position];
    let is_in_same_item = |other: &&Setting<'_>| {
        let (first, second) = if other.name_at < name.name_at { (*other, name) } else { (name, *other) };
        let between = text.get(first.value().end..second.name_at).unwrap_or_default();
        let starts_an_item = |line: &str| {
            let content = line.trim_start();
            content.starts_with(['-', '[']) && line.len() - content.len() < first.column.max(1)
        };
        !ASIDE.replace_all(between, "").contains('}') && !between.split('\n').skip(1).any(starts_an_item)
    };
    let is_value = |other: &&Setting<'_>| other.name.eq_ignore_ascii_case("value");
    let is_alike = |other: &&Setting<'_>| other.is_comment == is_comment;
    let reach = if is_comment { COMMENT_REACH } else { usize::MAX };
    let later = all[position + 1..]
        .iter()
        .take(reach)
        .filter(is_alike)
        .take(PAIR_REACH)
        .find(is_value)
        .filter(is_in_same_item);
    // A value of many lines can hold any number of settings of its own.
    let is_level = |other: &&Setting<'_>| {
        other.column <= name.column || !text[other.name_at..name.name_at].contains('\n')
    };
    let earlier = || {
        all[..position]
            .iter()
            .rev()
            .take(reach)
            .filter(is_alike)
            .filter(is_level)
            .take(PAIR_REACH)
            .find(is_value)
    };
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
            "<password>\n  «<![CDATA[one]]>»\n</password>",
            "Server=db;Password=«one two»;Pool=5",
            "Server=db;Password=«one; two;name=three»;User Id=app;Port=1",
            "Server=db; Password=«one two; three»; Max Pool Size=5;",
            "conn: Password=«one;a=b; c»;Data Source=db\npool: 5",
            "Password=«one; a=b;Server=db»",
            "<add value=\"Host=db;Pwd=«one;'two; 3»;\" />",
            "Driver={x};Pwd=«{one;Port=2}»;Other=5",
            "cd /app; DB_PASSWORD=«one» ./run --host=db",
            "define('DB_PASSWORD',«'one'»);",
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
            "curl -s \\\n  -u app:«one» \\\n  https://host/",
            "mysql -h db \\\r\n  -u app \\\r\n  -p«'one two'» shop && mkdir -pv a\n",
            "mysql -h db -p shop\nls -pl\n",
            "command: [\"mysql\", \"-h\", \"db\", \"-p«one two»\", \"shop\"]",
            "command:\n- /bin/redis-cli\n# why\n- -a\n- «one»\n- ping\n",
            "command: [curl]\nargs: [-sSu, 'app:«one»', host]\n",
            "sshpass -p «one» ssh -p 22 host",
            "docker login -u a \\\n -p «one» reg\ndocker run -p 80:80 a",
            "aws configure set aws_secret_access_key «one» --profile p\naws configure set region eu",
            "a: postgres://app:«ab/cd»@db/shop\nb: amqp://app:«12/c@d»@mq\nc: https://app:«a/b»@host/",
            "a: https://«ghp_One1»@github.com/a/b.git\nb: ssh://git@host/a\nc: https://alice@host/a",
            "a: https://host:8443/@me\nb: oci://reg:5000/a@sha256:00\nc: https://Org@dev.azure.com/Org/a",
            "db: app:«o/ne»@tcp(db:3306)/shop\nother: mysql://app:«two»@tcp(db)/shop",
            "tokens: «# ci\n- one»\npool: 5",
            "tokens:\n«# ci\n- one»\n# size\npool: 5",
            "credentials:\n  «user: a\n# old\n  key: one»\npool: 5",
            "- name: DB_PASSWORD\n  # see ${x} }\n  # value: «old»\n  value: «one»\n- name: POOL\n  value: 5",
            "args:\n- --password # a, b\n# rotated\n- «one»\n- --pool\n",
            "kind: Secret # db\ndata:\n  «licence: one»\ntype: Opaque\n",
            "secretProviderClass: shop\nvolumes:\n- secret:\n    secretName: app-tls\n- secret: {secretName: b}\n",
            "token-service:\n  port: 80\n  password: «one»\nexternal-secrets:\n  replicaCount: 2\n",
            "token-minter:\n  image: reg/a:1\nsecretEnv:\n  «A: one»\n",
            "port 1\nrequirepass «one # rotated»\nmasterauth «\"one two\"»\n",
            "requirepass «one»",
            "auth: {password: # old\n  «one», token:\n  «two», pool: 5}",
            "<c><password encrypted=\"false\">«one»</password><pool a=\"b\">5</pool></c>",
            "passwords[0]=«one»\npassword[admin]=«two»\ndb[token]=«three»\npools[0]=5\n",
            "ALTER USER a PASSWORD «'it''s'»; CREATE USER b IDENTIFIED BY «'two'»;",
            "machine h login u password «one»\nmachine i login v password «two»",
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
            noise in r#"(password|name|value|--token|<token>|<a |curl|mysql|-p|-u|://|@|#|<<A|[ \n\r"'\\:=,;\[\]{}é|-]){0,24}"#,
        ) {
            shown(&noise);
            let text = shown(&format!("password=CANARY\n{noise}"));
            prop_assert!(!text.contains("CANARY"), "{}", text);
        }
    }

    #[test]
    fn calls_explicit_keys_odd_spaces_and_semicolons_hide_no_secret() {
        for (text, expected) in [
            (
                "define('DB_PASSWORD','S');\ndefine('DB_HOST', 'db');",
                "define('DB_PASSWORD',#);\ndefine('DB_HOST', 'db');",
            ),
            ("Server=db;Password=ab;S;Port=1;", "Server=db;Password=#;Port=1;"),
            ("Server=db;Password=ab;S", "Server=db;Password=#"),
            ("Server=db;Password=S;", "Server=db;Password=#;"),
            ("? password\n: S\n? host\n: db\n", "? password\n: #\n? host\n: db\n"),
            ("? password\n: |\n  S\nhost: db\n", "? password\n: #\nhost: db\n"),
            ("password\u{a0}=\u{a0}S\nhost = db\n", "password\u{a0}=\u{a0}#\nhost = db\n"),
        ] {
            let parts = secret_parts(text, |name| name.to_lowercase().contains("password"));
            assert_eq!(masked(text, &parts), expected.replace('#', MASK));
        }
    }
}
