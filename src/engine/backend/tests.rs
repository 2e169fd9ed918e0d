//! Settings and secrets. Signing in, real backends and engines are in `tests/backends`.

use std::fs;

use serde_json::{Value, json};

use super::*;

fn backend(kind: &str, arguments: Value, variables: &[(&str, &str)]) -> Backend {
    Backend::new(Settings::of(kind, arguments, "default", variables)).unwrap()
}

fn read_record(record: &str) -> Result<Backend, BackendError> {
    let data = tempfile::tempdir().unwrap();
    fs::write(data.path().join("terraform.tfstate"), record).unwrap();
    Backend::read(Path::new("/infra"), data.path(), "default", &Environment::new())
}

#[test]
fn a_record_without_a_backend_means_the_local_one() {
    for record in
        [r#"{"version": 3}"#, r#"{"backend": null}"#, r#"{"backend": {"type": "", "config": null}}"#]
    {
        let backend = read_record(record).unwrap();
        assert_eq!(backend.local_state_file(), Some(Path::new("/infra/terraform.tfstate")));
    }
    assert_eq!(read_record(r#"{"state_store": {"type": "own_store"}}"#).unwrap().local_state_file(), None);
}

#[test]
fn remote_execution_is_refused() {
    for kind in ["cloud", "remote"] {
        let error = read_record(&json!({ "backend": { "type": kind } }).to_string()).unwrap_err();
        assert!(error.to_string().starts_with(&format!("the `{kind}` backend is not supported")));
    }
}

#[test]
fn remote_execution_is_refused_before_init_can_reach_the_service() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("main.tf"), "terraform {\n  cloud {\n    workspaces { name = \"w\" }\n  }\n}")
        .unwrap();
    let declared = Backend::before_init(root.path(), Dialect::Terraform, &[], "default", &Environment::new());
    assert!(matches!(declared, Err(BackendError::RemoteExecution { .. })));
}

#[test]
fn a_damaged_record_is_reported_without_its_contents() {
    let error = read_record(r#"{"backend": "hunter2"}"#).unwrap_err();
    assert!(error.to_string().contains("damaged at line 1"));
    assert!(!format!("{error:?}").contains("hunter2"));
}

#[tokio::test]
async fn a_backend_without_a_lock_is_told_from_one_whose_lock_is_hidden() {
    for (kind, arguments) in
        [("s3", json!({ "use_lockfile": false })), ("consul", json!({ "lock": false })), ("http", json!({}))]
    {
        assert_eq!(backend(kind, arguments, &[]).lock().await, LockStatus::Unsupported, "{kind}");
    }
    for kind in ["gcs", "consul", "kubernetes", "unheard_of"] {
        let backend = backend(kind, json!({}), &[]);
        assert!(matches!(backend.lock().await, LockStatus::Unseen { why } if why.contains(kind)));
        assert_eq!(backend.presence().await, Presence::Unknown);
    }
}

#[test]
fn credentials_are_listed_longest_first_and_never_printed() {
    let cases = [
        (
            backend(
                "s3",
                json!({ "key": "state", "secret_key": "aws-secret" }),
                &[("AWS_SESSION_TOKEN", "session-token")],
            ),
            vec!["session-token", "aws-secret"],
        ),
        (
            backend("azurerm", json!({ "sas_token": "sp=r&sig=abc%3D" }), &[]),
            vec!["sp=r&sig=abc%3D", "abc%3D", "abc="],
        ),
        (backend("azure", json!({}), &[("ARM_ACCESS_KEY", "account-key")]), vec!["account-key"]),
        (backend("azurerm", json!({ "customer_provided_key": "own-key" }), &[]), vec!["own-key"]),
        (backend("azurerm", json!({}), &[("ARM_CUSTOMER_PROVIDED_KEY", "own-key")]), vec!["own-key"]),
        (backend("pg", json!({ "conn_str": "postgres://u:p%40ss@h/d" }), &[]), vec!["p%40ss", "p@ss"]),
        (backend("pg", json!({}), &[("PG_CONN_STR", "user=u password='two words'")]), vec!["two words"]),
        (
            backend(
                "http",
                json!({ "address": "https://h/s?private_token=in-url", "headers": { "X-Key": "in-header" } }),
                &[],
            ),
            vec!["in-header", "in-url"],
        ),
    ];
    for (backend, expected) in cases {
        assert_eq!(backend.secrets(), expected);
        assert_eq!(format!("{backend:?}"), format!("Backend {{ kind: {:?}, .. }}", backend.kind()));
    }
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_on() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://u@{}/d", listener.local_addr().unwrap());
    let backend =
        Backend { time_limit: Duration::from_millis(50), ..backend("pg", json!({ "conn_str": url }), &[]) };
    assert!(matches!(backend.lock().await, LockStatus::Unseen { why } if why.contains("did not answer")));
    let stop = CancellationToken::new();
    assert!(matches!(backend.lock_unless(&stop).await, Err(EngineError::Backend(_))));
    assert!(matches!(backend.presence_unless(&stop).await, Err(EngineError::Backend(_))));
    stop.cancel();
    assert!(matches!(backend.lock_unless(&stop).await, Err(EngineError::Stopped)));
}

#[tokio::test]
async fn proxies_are_chosen_as_the_engine_chooses_them() {
    use tokio::io::AsyncReadExt;

    let proxy = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let direct = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let cases = [
        (json!({ "http_proxy": address }), vec![], true),
        (json!({}), vec![("HTTP_PROXY", address.as_str())], false),
        (json!({ "https_proxy": address, "no_proxy": "a.test,*.corp.test" }), vec![], false),
        (json!({ "https_proxy": address }), vec![("NO_PROXY", "*.other.test")], true),
    ];
    for (arguments, variables, is_proxied) in cases {
        let builder = web::client_builder(&Settings::of("s3", arguments.clone(), "", &variables)).unwrap();
        let client = builder.resolve("s3.corp.test", direct.local_addr().unwrap()).build().unwrap();
        let request = tokio::spawn(client.get("https://s3.corp.test/").send());
        let (mut connection, _) = tokio::select! {
            accepted = proxy.accept() => accepted.unwrap(),
            accepted = direct.accept() => accepted.unwrap(),
        };
        let mut start = [0; 7];
        connection.read_exact(&mut start).await.unwrap();
        assert_eq!(&start == b"CONNECT", is_proxied, "{arguments} {variables:?}");
        request.abort();
    }
}
