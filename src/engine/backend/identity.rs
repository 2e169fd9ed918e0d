//! Where a state is stored, in a form that is the same from any checkout and with any credentials.

use std::path::Path;

use serde_json::{Value, json};
use url::Url;

use super::settings::Settings;
use super::{local, pg, s3};

/// Parts of the names of query parameters that say who asks, not what for.
const CREDENTIAL_WORDS: [&str; 10] =
    ["token", "secret", "passw", "credential", "auth", "apikey", "api_key", "api-key", "signature", "x-amz-"];

/// For a backend that driftd does not know, this has all of its settings. So only a keyed digest may be stored.
pub fn location(settings: &Settings) -> String {
    let text = |argument, variables: &[&str]| settings.text(argument, variables);
    let path = |argument| text(argument, &[]).unwrap_or_default().trim_matches('/');
    let kind = if settings.kind == "azure" { "azurerm" } else { settings.kind.as_str() };
    let place = match kind {
        // In these two, a workspace is only a way to spell the place.
        "local" => return json!([kind, real_path(local::LocalFile::new(settings).path())]).to_string(),
        "s3" => {
            let key = s3::state_key(settings).ok();
            return json!([kind, s3_service(settings), text("bucket", &[]), key]).to_string();
        }
        "azurerm" => json!(["storage_account_name", "container_name", "key"].map(path)),
        "pg" => json!([
            pg::database(settings).map(|(host, port, name)| (one_loopback(&host), port, name)),
            text("schema_name", &["PG_SCHEMA_NAME"]).unwrap_or("terraform_remote_state"),
            text("table_name", &["PG_TABLE_NAME"]).unwrap_or("states"),
        ]),
        "http" => json!(text("address", &["TF_HTTP_ADDRESS"]).map(address)),
        "gcs" => json!(["bucket", "prefix"].map(path)),
        "consul" => {
            json!([text("address", &["CONSUL_HTTP_ADDR"]).map(address), path("datacenter"), path("path")])
        }
        "kubernetes" => json!([
            text("host", &["KUBE_HOST"]).map(address),
            text("config_path", &["KUBE_CONFIG_PATH"]),
            text("config_context", &["KUBE_CTX"]),
            text("namespace", &["KUBE_NAMESPACE"]).unwrap_or("default"),
            path("secret_suffix"),
        ]),
        "oss" | "cos" => json!(["bucket", "prefix", "key"].map(path)),
        "oci" => json!(["region", "namespace", "bucket", "workspace_key_prefix", "key"].map(path)),
        _ => settings.arguments.clone(),
    };
    json!([kind, place, settings.named_workspace]).to_string()
}

fn real_path(file: &Path) -> String {
    file.canonicalize().as_deref().unwrap_or(file).to_string_lossy().into_owned()
}

/// A bucket's name is unique within a partition of AWS, whichever of its endpoints is used.
fn s3_service(settings: &Settings) -> Value {
    let variables = ["AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL"];
    let endpoint = settings.text("endpoints.s3", &[]).or_else(|| settings.text("endpoint", &variables));
    let region = settings.text("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or_default();
    match endpoint.filter(|endpoint| !endpoint.contains(".amazonaws.")) {
        Some(endpoint) => address(endpoint).into(),
        None => {
            json!(["cn-", "us-gov-", "eusc-"].into_iter().find(|partition| region.starts_with(partition)))
        }
    }
}

/// A URL or a bare host, without its scheme and its credentials.
fn address(text: &str) -> String {
    let whole = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    let Ok(url) = Url::parse(&whole) else { return text.to_owned() };
    let is_credential = |name: &str| CREDENTIAL_WORDS.iter().any(|word| name.to_lowercase().contains(word));
    let mut query: Vec<_> = url.query_pairs().filter(|(name, _)| !is_credential(name)).collect();
    query.sort();
    let host = one_loopback(url.host_str().unwrap_or_default());
    json!([host, url.port(), url.path().trim_end_matches('/'), query]).to_string()
}

fn one_loopback(host: &str) -> String {
    match host {
        "127.0.0.1" | "::1" | "[::1]" => "localhost".to_owned(),
        other => other.to_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(kind: &str, arguments: Value) -> String {
        location(&Settings::of(kind, arguments, "default", &[]))
    }

    #[test]
    fn credentials_and_spelling_do_not_change_the_location() {
        let s3 = json!({ "bucket": "b", "key": "k", "region": "eu-west-1" });
        let pairs = [
            ("s3", s3.clone(), json!({ "bucket": "b", "key": "k", "profile": "p", "secret_key": "hunter2" })),
            ("s3", s3, json!({ "bucket": "b", "key": "k", "endpoint": "s3.eu-west-1.amazonaws.com" })),
            (
                "http",
                json!({ "address": "https://h/state/a" }),
                json!({ "address": "https://u:hunter2@H:443/state/a/?access_token=hunter2", "password": "hunter2" }),
            ),
            (
                "pg",
                json!({ "conn_str": "postgres://reader@localhost/d" }),
                json!({ "conn_str": "host=127.0.0.1 port=5432 dbname=d user=writer password=hunter2" }),
            ),
            (
                "gcs",
                json!({ "bucket": "b", "prefix": "p" }),
                json!({ "bucket": "b", "prefix": "p/", "credentials": "hunter2" }),
            ),
        ];
        for (kind, one, other) in pairs {
            assert_eq!(of(kind, one), of(kind, other), "{kind}");
        }
        let by_workspace = Settings::of("s3", json!({ "bucket": "b", "key": "k" }), "eu", &[]);
        assert_eq!(location(&by_workspace), of("s3", json!({ "bucket": "b", "key": "env:/eu/k" })));
    }

    #[test]
    fn each_part_of_the_place_tells_two_states_apart() {
        let places = [
            ("local", json!({ "path": "a" }), vec![("path", "b")]),
            (
                "s3",
                json!({ "bucket": "b", "key": "k" }),
                vec![("bucket", "c"), ("key", "l"), ("endpoint", "http://minio"), ("region", "cn-north-1")],
            ),
            (
                "azurerm",
                json!({ "storage_account_name": "a", "container_name": "c", "key": "k" }),
                vec![("storage_account_name", "b"), ("container_name", "d"), ("key", "l")],
            ),
            (
                "pg",
                json!({ "conn_str": "host=h dbname=d" }),
                vec![("conn_str", "host=i dbname=d"), ("conn_str", "host=h dbname=e"), ("schema_name", "s")],
            ),
            (
                "http",
                json!({ "address": "https://h/s?key=a" }),
                vec![("address", "https://h/s?key=b"), ("address", "https://h:8443/s?key=a")],
            ),
            (
                "kubernetes",
                json!({ "secret_suffix": "a" }),
                vec![("namespace", "n"), ("config_context", "c")],
            ),
            ("unheard_of", json!({ "where": "a" }), vec![("where", "b")]),
        ];
        for (kind, arguments, changes) in places {
            let own = of(kind, arguments.clone());
            assert_ne!(own, location(&Settings::of(kind, arguments.clone(), "other", &[])), "{kind}");
            for (name, value) in changes {
                let mut changed = arguments.clone();
                changed[name] = value.into();
                assert_ne!(own, of(kind, changed), "{kind} {name}");
            }
        }
    }
}
