//! Keys that are named like a secret and stand for something else.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::pattern;
use crate::drift::model::path::{AttributePath, Step};

/// Settings that only something which runs has.
pub const OF_A_WORKLOAD: [&str; 4] = ["image", "replicas", "replicaCount", "replica_count"];

static COMPONENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?:service|svc|server|operator|controller|manager|driver|proxy|injector|worker|exporter|gateway",
        r"|generator|refresher|rotator|replicator|[_-]api|[_-]app|^(?:external|sealed)[_-]?secrets)$"
    ))
});
static SECRET_OBJECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:^|[./]|tls|ssl|cert|certificate|ca|pull|registry|credentials?|config|env)[_-]?secrets?$")
});
static NAMING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^(?:user_?name|user|namespace|database|db_?name|engine|region|roles?|(?:\w+_)?policies)$")
});
static OBJECT_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[a-z]+(?:[.-](?:[a-z]+|v?[0-9]{1,2}))*$"));

/// Whether the settings under this key are those of a program, such as `token-service`.
pub fn names_a_component(key: &str) -> bool {
    COMPONENT.is_match(key)
}

/// Whether the value may as well be the name of a Kubernetes Secret, as in `secret: shop-backend`.
pub fn may_name_an_object(key: &str, value: &str) -> bool {
    let value = value.split(" #").next().unwrap_or_default().trim_matches([' ', '"', '\'']);
    SECRET_OBJECT.is_match(key) && OBJECT_NAME.is_match(value)
}

/// Whether a value inside a secret map or document is a plain name, as `namespace = "default"` is beside a token.
/// It is masked where it stands, and its other uses are no copies.
pub fn is_plain_name(path: &AttributePath, value: &Value) -> bool {
    let key = path.0.iter().rev().find_map(|step| match step {
        Step::Key(key) => Some(key),
        Step::Index(_) => None,
    });
    key.is_some_and(|key| NAMING.is_match(key))
        && value.as_str().is_some_and(|text| OBJECT_NAME.is_match(text))
}

/// Whether this part of the text is the plain name of an image, as in `registry/shop-backend:2.1`.
pub fn names_an_image(text: &str, part: &Range<usize>) -> bool {
    let before = &text[..part.start];
    let has_tag =
        text[part.end..].strip_prefix(':').is_some_and(|tag| tag.starts_with(char::is_alphanumeric));
    has_tag && before.ends_with('/') && !before.ends_with("//") && OBJECT_NAME.is_match(&text[part.clone()])
}
