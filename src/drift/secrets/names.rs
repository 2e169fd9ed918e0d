//! Keys that are named like a secret and stand for something else.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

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

/// Whether this part of the text is the plain name of an image, as in `registry/shop-backend:2.1`.
pub fn names_an_image(text: &str, part: &Range<usize>) -> bool {
    let before = &text[..part.start];
    let has_tag =
        text[part.end..].strip_prefix(':').is_some_and(|tag| tag.starts_with(char::is_alphanumeric));
    has_tag && before.ends_with('/') && !before.ends_with("//") && OBJECT_NAME.is_match(&text[part.clone()])
}
