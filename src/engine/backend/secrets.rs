//! Finds the credentials among a backend's settings, whatever its type.

use std::cmp::Reverse;

use serde_json::Value;
use url::Url;

use super::pg;
use super::settings::Settings;
use crate::drift::secrets::written_and_decoded;

/// An argument or variable whose name ends in one of these holds a credential. The rules' names are for
/// resources, and do not fit here: `encryption_key` is a backend's secret, and `secret_suffix` is not.
const CREDENTIAL_ENDINGS: &[&str] = &[
    "access_key",
    "access_key_id",
    "client_certificate",
    "client_key",
    "credentials",
    "customer_key",
    "customer_provided_key",
    "encryption_key",
    "headers",
    "http_auth",
    "password",
    "private_key",
    "private_key_pem",
    "secret",
    "secret_key",
    "token",
];

/// Replacing a shorter value would shred the text around it, and so reveal it.
const SHORTEST_SECRET: usize = 4;

/// Longest first.
pub fn find(settings: &Settings) -> Vec<String> {
    let mut found = Vec::new();
    collect(&settings.arguments, false, &mut found);
    let prefixes = variable_prefixes(&settings.kind);
    for (name, value) in &settings.environment {
        if prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            collect_text(value, names_a_credential(name), &mut found);
        }
    }
    if settings.kind == "pg" {
        found.extend(pg::password(settings));
    }
    found.retain(|secret| secret.len() >= SHORTEST_SECRET);
    found.sort_by_cached_key(|secret| (Reverse(secret.len()), secret.clone()));
    found.dedup();
    found
}

/// How the environment variables that stand in for a backend's arguments begin.
fn variable_prefixes(kind: &str) -> &'static [&'static str] {
    match kind {
        "azurerm" | "azure" => &["ARM_"],
        "consul" => &["CONSUL_"],
        "gcs" => &["GOOGLE_"],
        "http" => &["TF_HTTP_"],
        "kubernetes" => &["KUBE_"],
        "pg" => &["PG"],
        "s3" => &["AWS_"],
        _ => &[],
    }
}

fn names_a_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    CREDENTIAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn collect(value: &Value, is_secret: bool, found: &mut Vec<String>) {
    match value {
        Value::String(text) => collect_text(text, is_secret, found),
        Value::Array(items) => items.iter().for_each(|item| collect(item, is_secret, found)),
        Value::Object(members) => {
            members
                .iter()
                .for_each(|(name, item)| collect(item, is_secret || names_a_credential(name), found));
        }
        _ => {}
    }
}

fn collect_text(text: &str, is_secret: bool, found: &mut Vec<String>) {
    if is_secret {
        found.push(text.to_owned());
        // A SAS token is a query string, whose parts are sent in any order.
        let signatures = text.split(['?', '&']).filter_map(|part| part.strip_prefix("sig="));
        found.extend(signatures.flat_map(written_and_decoded));
    }
    if let Ok(url) = Url::parse(text) {
        found.extend(url.password().into_iter().flat_map(written_and_decoded));
        let parameters = url.query_pairs().filter(|(name, _)| names_a_credential(name) || name == "sig");
        found.extend(parameters.map(|(_, value)| value.into_owned()));
    }
}
