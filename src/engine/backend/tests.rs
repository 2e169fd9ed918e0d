//! Settings, secrets and the choice of credentials, against a scripted server.
//! Real backends and engines are in `tests/backends`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;

use axum::http::{HeaderMap, StatusCode, Uri};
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

/// From a request's path, and its query and body, to the status and text of the answer.
type Reply = fn(&str, &str) -> (u16, String);

type Variables<'a> = &'a [(&'a str, &'a str)];

/// Notes, for each request, who signed it and what it asked.
struct Server {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    async fn start(reply: Reply) -> Server {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server =
            Server { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        let serve = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let authorization = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
            let signer = authorization.split(['=', '/']).nth(1).unwrap_or("nobody");
            requests.lock().unwrap().push(format!("{signer} {uri} {body}").trim_end().to_owned());
            let (status, text) = reply(uri.path(), &format!("{uri} {body}"));
            (StatusCode::from_u16(status).unwrap(), text)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        server
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    fn s3(&self, mut arguments: Value, variables: &[(&str, &str)]) -> Backend {
        let usual = json!({ "bucket": "b", "key": "k", "region": "us-east-1", "use_lockfile": true });
        arguments.as_object_mut().unwrap().extend(usual.as_object().unwrap().clone());
        backend("s3", arguments, &[variables, &[("AWS_ENDPOINT_URL", &self.url)]].concat())
    }
}

/// An AWS with no locks, whose temporary keys are named after where they came from.
fn aws(path: &str, request: &str) -> (u16, String) {
    let (secret, expiry) = ("temporary-secret", "2999-01-01T00:00:00Z");
    if path == "/container" {
        let key = json!({ "AccessKeyId": "CONTAINER", "SecretAccessKey": secret, "Token": "t", "Expiration": expiry });
        return (200, key.to_string());
    }
    let Some((_, role)) = request.split_once("role%2F") else {
        return (404, "<Error><Code>NoSuchKey</Code></Error>".to_owned());
    };
    let role = role.split(['&', ' ']).next().unwrap();
    let action = if request.contains("WebIdentity") { "AssumeRoleWithWebIdentity" } else { "AssumeRole" };
    let key = format!(
        "<AccessKeyId>{role}</AccessKeyId><SecretAccessKey>{secret}</SecretAccessKey>\
         <SessionToken>t</SessionToken><Expiration>{expiry}</Expiration>"
    );
    (
        200,
        format!(
            "<{action}Response><{action}Result><Credentials>{key}</Credentials></{action}Result></{action}Response>"
        ),
    )
}

const ENVIRONMENT_KEYS: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", "ENVIRONMENT"), ("AWS_SECRET_ACCESS_KEY", "env-secret")];
const ROLE: &str = "arn:aws:iam::123456789012:role";
const FIRST: &str = "FIRST000000000000";
const SECOND: &str = "SECOND00000000000";

#[tokio::test]
async fn s3_is_asked_as_whoever_the_engine_would_be() {
    let home = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        let path = home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let token = file("token", "web-token\n");
    let helper =
        file("helper", r#"echo "{\"Version\":1,\"AccessKeyId\":\"$WHO\",\"SecretAccessKey\":\"s\"}""#);
    file(
        ".aws/credentials",
        "[default]\naws_access_key_id=DEFAULT\naws_secret_access_key=s\n[named]\nAWS_ACCESS_KEY_ID=NAMED\nAWS_SECRET_ACCESS_KEY=s\n",
    );
    file(
        ".aws/config",
        &format!(
            "[profile helper]\ncredential_process=/bin/sh {helper}\n\
             [profile chained]\nrole_arn={ROLE}/{FIRST}\nsource_profile=named\n\
             [profile machine]\nrole_arn={ROLE}/{FIRST}\ncredential_source=EcsContainer\n\
             [profile web]\nrole_arn={ROLE}/{FIRST}\nweb_identity_token_file={token}\n"
        ),
    );
    let (first, second) = (format!("{ROLE}/{FIRST}"), format!("{ROLE}/{SECOND}"));
    let web = [("AWS_WEB_IDENTITY_TOKEN_FILE", token.as_str()), ("AWS_ROLE_ARN", &first)];

    // The signer of each request, in order; the last request is the one for the lock.
    let cases: [(Value, Variables, &[&str]); 13] = [
        (json!({}), &[], &["DEFAULT"]),
        (json!({}), &ENVIRONMENT_KEYS, &["ENVIRONMENT"]),
        (json!({ "access_key": "OWN", "secret_key": "s" }), &ENVIRONMENT_KEYS, &["OWN"]),
        (json!({ "profile": "named" }), &ENVIRONMENT_KEYS, &["NAMED"]),
        (json!({ "profile": "named", "force_path_style": null }), &ENVIRONMENT_KEYS, &["ENVIRONMENT"]),
        (json!({ "profile": "helper" }), &[("WHO", "HELPER")], &["HELPER"]),
        (json!({}), &[("AWS_PROFILE", "chained")], &["NAMED", FIRST]),
        (json!({ "profile": "machine" }), &[], &["nobody", "CONTAINER", FIRST]),
        (json!({ "profile": "web" }), &[], &["nobody", FIRST]),
        (json!({}), &web, &["nobody", FIRST]),
        (json!({ "assume_role": { "role_arn": second } }), &web, &["nobody", FIRST, SECOND]),
        (
            json!({ "assume_role": [{ "role_arn": first }, { "role_arn": second }] }),
            &[],
            &["DEFAULT", FIRST, SECOND],
        ),
        (json!({ "role_arn": first }), &[], &["DEFAULT", FIRST]),
    ];
    for (arguments, variables, expected) in cases {
        let server = Server::start(aws).await;
        let container = format!("{}/container", server.url);
        let machine =
            [("HOME", home.path().to_str().unwrap()), ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container)];
        let backend = server.s3(arguments.clone(), &[variables, &machine].concat());
        assert_eq!(backend.lock().await, LockStatus::Free, "{arguments}");
        let requests = server.requests();
        let signers: Vec<_> = requests.iter().filter_map(|request| request.split(' ').next()).collect();
        assert_eq!(signers, expected, "{arguments}");
    }
}

#[tokio::test]
async fn a_named_profile_that_driftd_cannot_use_never_leads_to_the_machines_role() {
    let config = tempfile::NamedTempFile::new().unwrap();
    fs::write(&config, "[profile bare]\nregion=us-east-1\n[profile login]\nlogin_session=arn\n").unwrap();
    for (name, cause) in [("bare", "no credentials"), ("absent", "is missing"), ("login", "aws login")] {
        let server = Server::start(aws).await;
        let container = format!("{}/container", server.url);
        let variables = [
            ("AWS_PROFILE", name),
            ("AWS_SHARED_CONFIG_FILE", config.path().to_str().unwrap()),
            ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container),
        ];
        let status = server.s3(json!({}), &variables).lock().await;
        assert!(matches!(&status, LockStatus::Unseen { why } if why.contains(cause)), "{status:?}");
        assert!(server.requests().is_empty());
    }
}

#[tokio::test]
async fn a_role_is_assumed_once_for_all_looks_and_with_its_external_id() {
    let server = Server::start(aws).await;
    let role = json!({ "assume_role": { "role_arn": format!("{ROLE}/{FIRST}"), "external_id": "agreed" } });
    let backend = server.s3(role, &ENVIRONMENT_KEYS);
    assert_eq!(
        (backend.presence().await, backend.clone().lock().await),
        (Presence::Missing, LockStatus::Free)
    );
    let requests = server.requests();
    assert!(requests[0].contains("ExternalId=agreed"));
    assert_eq!(requests[1..], [format!("{FIRST} /b/k"), format!("{FIRST} /b/k.tflock")]);
}

#[tokio::test]
async fn a_refused_role_is_final_and_its_request_is_not_repeated_in_the_reason() {
    let server = Server::start(|_, _| {
        let error = "<Code>SignatureDoesNotMatch</Code><Message>No.\n\nx-amz-security-token:echoed</Message>";
        (403, format!("<ErrorResponse><Error>{error}</Error></ErrorResponse>"))
    })
    .await;
    let status = server.s3(json!({ "role_arn": format!("{ROLE}/{FIRST}") }), &ENVIRONMENT_KEYS).lock().await;
    assert_eq!(
        status,
        LockStatus::Unseen { why: "no usable credentials: SignatureDoesNotMatch: No.".to_owned() }
    );
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn the_instance_metadata_service_is_left_alone_when_it_is_turned_off() {
    let server = Server::start(aws).await;
    let backend = server.s3(json!({ "ec2_metadata_service_endpoint": server.url }), &[]);
    assert!(
        matches!(backend.lock().await, LockStatus::Unseen { why } if why.starts_with("no usable credentials"))
    );
    assert_eq!(server.requests(), [""; 0]);
}

#[tokio::test]
async fn an_answer_that_is_not_understood_is_never_taken_for_a_free_lock() {
    let replies: [Reply; 5] = [
        |_, _| (404, "<Error><Code>NoSuchBucket</Code></Error>".into()),
        |_, _| (404, "no such page".into()),
        |_, _| (403, "<Error><Code>AccessDenied</Code><Message>env-secret</Message></Error>".into()),
        |_, _| (301, String::new()),
        |_, _| (200, "x".repeat(2 << 20)),
    ];
    for reply in replies {
        let status = Server::start(reply).await.s3(json!({}), &ENVIRONMENT_KEYS).lock().await;
        assert!(matches!(&status, LockStatus::Unseen { why } if !why.contains("env-secret")), "{status:?}");
    }
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_on() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://u@{}/d", listener.local_addr().unwrap());
    let backend =
        Backend { time_limit: Duration::from_millis(50), ..backend("pg", json!({ "conn_str": url }), &[]) };
    assert!(matches!(backend.lock().await, LockStatus::Unseen { why } if why.contains("did not answer")));
}
