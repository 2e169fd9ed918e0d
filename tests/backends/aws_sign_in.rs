//! The choice of AWS credentials, against a scripted server. It is also the proxy, so no request can leave.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, Request, StatusCode, Uri};
use driftd::engine::backend::settings::Settings;
use driftd::engine::backend::{Backend, LockStatus, Presence};
use driftd::engine::cloud::{Aws, helper};
use driftd::engine::process::environment::Environment;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;

/// From a request's path, and its query and body, to the status and text of the answer.
type Reply = fn(&str, &str) -> (u16, String);

type Variables<'a> = &'a [(&'a str, &'a str)];

/// Notes, for each request, who signed it and what it asked.
struct Server {
    url: String,
    requests: Arc<Mutex<Vec<(String, HeaderMap)>>>,
    /// The stack's folder, and its home.
    folder: TempDir,
}

impl Server {
    async fn start(reply: Reply) -> Server {
        Server::busy_at_first(0, reply).await
    }

    async fn busy_at_first(refusals: usize, reply: Reply) -> Server {
        helper::use_program(env!("CARGO_BIN_EXE_driftd"));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Server { url, requests: Arc::default(), folder: TempDir::new().unwrap() };
        let requests = Arc::clone(&server.requests);
        let serve = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let authorization = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
            let signer = authorization.split(['=', '/']).nth(1).unwrap_or("nobody");
            let mut requests = requests.lock().unwrap();
            requests.push((format!("{signer} {uri} {body}").trim_end().to_owned(), headers.clone()));
            let is_busy = requests.len() <= refusals;
            let (status, text) =
                if is_busy { (503, String::new()) } else { reply(uri.path(), &format!("{uri} {body}")) };
            (StatusCode::from_u16(status).unwrap(), [("x-aws-ec2-metadata-token-ttl-seconds", "60")], text)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        server
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|(request, _)| request.clone()).collect()
    }

    /// Of each request, in order.
    fn signers(&self) -> Vec<String> {
        self.requests().iter().map(|request| request.split(' ').next().unwrap().to_owned()).collect()
    }

    fn header(&self, request: usize, name: &str) -> Option<String> {
        Some(self.requests.lock().unwrap()[request].1.get(name)?.to_str().unwrap().to_owned())
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn environment(&self, variables: Variables) -> Environment {
        let here = ["AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "HTTP_PROXY", "HTTPS_PROXY"];
        let usual = [
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("HOME", self.folder.path().to_str().unwrap()),
            ("PATH", "/usr/bin:/bin"),
        ];
        let all = [&here.map(|name| (name, self.url.as_str()))[..], &usual, variables].concat();
        all.into_iter()
            .map(|(name, value)| (name.into(), value.replace("SERVER", &self.url).into()))
            .collect()
    }

    fn s3(&self, mut arguments: Value, variables: Variables) -> Backend {
        let usual = json!({ "bucket": "b", "key": "k", "region": "us-east-1", "use_lockfile": true });
        arguments.as_object_mut().unwrap().extend(usual.as_object().unwrap().clone());
        self.write(
            "terraform.tfstate",
            &json!({ "backend": { "type": "s3", "config": arguments } }).to_string(),
        );
        let folder: &Path = self.folder.path();
        Backend::read(folder, folder, "default", &self.environment(variables)).unwrap()
    }

    fn provider(&self, arguments: Value, variables: Variables) -> Aws {
        let settings =
            Settings::new("aws".into(), arguments, self.folder.path(), "", &self.environment(variables));
        Aws::new(Arc::new(settings)).unwrap()
    }
}

async fn why_unseen(backend: Backend) -> String {
    match backend.lock().await {
        LockStatus::Unseen { why } => why,
        other => panic!("the lock was seen: {other:?}"),
    }
}

/// An AWS with no locks, whose temporary keys are named after where they came from.
fn aws(path: &str, request: &str) -> (u16, String) {
    let (secret, expiry) = ("temporary-secret", "2999-01-01T00:00:00Z");
    let machine = |id| json!({ "Code": "Success", "AccessKeyId": id, "SecretAccessKey": secret, "Token": "t", "Expiration": expiry });
    match path {
        "/container" => return (200, machine("CONTAINER").to_string()),
        "/latest/api/token" | "/latest/meta-data/iam/security-credentials/" => return (200, "own".into()),
        "/latest/meta-data/iam/security-credentials/own" => return (200, machine("INSTANCE").to_string()),
        "/federation/credentials" => {
            let key = json!({ "accessKeyId": "SSO", "secretAccessKey": secret, "sessionToken": "t", "expiration": 32e12 as u64 });
            return (200, json!({ "roleCredentials": key }).to_string());
        }
        _ => {}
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

const CONTAINER: (&str, &str) = ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "SERVER/container");

fn write_profiles(server: &Server) {
    server.write("token", "web-token\n");
    server.write("helper", r#"echo "{\"Version\":1,\"AccessKeyId\":\"$1\",\"SecretAccessKey\":\"s\"}""#);
    server.write(
        ".aws/credentials",
        "[default]\naws_access_key_id=DEFAULT\naws_secret_access_key=s\n\
         [named]\nAWS_ACCESS_KEY_ID=NAMED\nAWS_SECRET_ACCESS_KEY=s\n\
         [pasted]\n  # A comment.\n  aws_access_key_id = \"PASTED\"\n  aws_secret_access_key = 's'\n\
         [self]\naws_access_key_id=SELF\naws_secret_access_key=s\n",
    );
    server.write("more", "stray = line\n[named]\naws_access_key_id=LATER\naws_secret_access_key=s\n");
    server.write(
        ".aws/config",
        &format!(
            "[profile helper]\ncredential_process=sh ~/helper $WHO 'two words' 2>/dev/null | cat\n\
             [profile relative]\ncredential_process=sh helper RELATIVE$CARGO_MANIFEST_DIR\n\
             [profile pasted]\ncredential_process=false\ns3 =\n  endpoint_url = http://127.0.0.1:1\n\
             [profile chained]\nrole_arn={ROLE}/{FIRST}\nsource_profile=named\n\
             [profile twice]\nrole_arn={ROLE}/{SECOND}\nsource_profile=chained\n\
             [profile self]\nrole_arn={ROLE}/{FIRST}\n\
             [profile sourceless]\nrole_arn={ROLE}/{FIRST}\n\
             [profile machine]\nrole_arn={ROLE}/{FIRST}\ncredential_source=EcsContainer\n\
             [profile web]\nrole_arn={ROLE}/{FIRST}\nweb_identity_token_file=token\n\
             [profile sso]\nsso_session=corp\nsso_account_id=123456789012\nsso_role_name=Reader\n\
             [sso-session corp]\nsso_region=us-east-1\nsso_start_url=https://corp.test/start\n"
        ),
    );
    // The file is named by the SHA-1 of the session's name.
    server.write(
        ".aws/sso/cache/ee0bfd2552fbd840c02cc48b6e823320543c450f.json",
        r#"{"accessToken": "sso-token", "expiresAt": "2999-01-01T00:00:00Z"}"#,
    );
}

#[tokio::test]
async fn s3_is_asked_as_whoever_the_engine_would_be() {
    let (first, second) = (format!("{ROLE}/{FIRST}"), format!("{ROLE}/{SECOND}"));
    let web = [("AWS_WEB_IDENTITY_TOKEN_FILE", "token"), ("AWS_ROLE_ARN", &first)];
    let no_files = ("HOME", "/nonexistent");
    let instance = [no_files, (CONTAINER.0, ""), ("AWS_EC2_METADATA_DISABLED", "")];

    // The signer of each request, in order; the last request is the one for the lock.
    let cases: &[(Value, Variables, &[&str])] = &[
        (json!({}), &[], &["DEFAULT"]),
        (json!({}), &ENVIRONMENT_KEYS, &["ENVIRONMENT"]),
        (json!({ "access_key": "OWN", "secret_key": "s" }), &ENVIRONMENT_KEYS, &["OWN"]),
        (json!({ "profile": "named" }), &ENVIRONMENT_KEYS, &["NAMED"]),
        (json!({ "profile": "named", "force_path_style": null }), &ENVIRONMENT_KEYS, &["ENVIRONMENT"]),
        (
            json!({ "profile": "named", "shared_credentials_files": ["~/.aws/credentials", "more"] }),
            &[],
            &["LATER"],
        ),
        (json!({ "profile": "pasted" }), &[], &["PASTED"]),
        (json!({ "profile": "helper" }), &[("WHO", "HELPER")], &["HELPER"]),
        (json!({ "profile": "relative" }), &[], &["RELATIVE"]),
        (json!({}), &[("AWS_PROFILE", "chained")], &["NAMED", FIRST]),
        (json!({ "profile": "twice", "use_fips_endpoint": true }), &[], &["NAMED", FIRST, SECOND]),
        (json!({ "profile": "self" }), &[], &["SELF", FIRST]),
        (json!({ "profile": "machine" }), &[], &["nobody", "CONTAINER", FIRST]),
        (json!({ "profile": "sourceless" }), &[], &["nobody", "CONTAINER", FIRST]),
        (json!({ "profile": "web" }), &[], &["nobody", FIRST]),
        (json!({ "profile": "sso" }), &[], &["nobody", "SSO"]),
        (json!({}), &[no_files], &["nobody", "CONTAINER"]),
        (json!({}), &instance, &["nobody", "nobody", "nobody", "nobody", "INSTANCE"]),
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
        write_profiles(&server);
        let backend = server.s3(arguments.clone(), &[&[CONTAINER], *variables].concat());
        assert_eq!(backend.lock().await, LockStatus::Free, "{arguments} {variables:?}");
        assert_eq!(server.signers(), *expected, "{arguments} {variables:?}");
    }
}

#[tokio::test]
async fn a_providers_arguments_work_as_a_backends_do() {
    let server = Server::start(aws).await;
    write_profiles(&server);
    let arguments = json!({
        "region": "eu-west-1",
        "profile": "named",
        "shared_config_files": [],
        "assume_role_with_web_identity": [],
        "assume_role": [{ "role_arn": "" }, { "role_arn": format!("{ROLE}/{FIRST}") }],
        "endpoints": [{ "sqs": null, "sts": format!("{}/sts", server.url) }, { "sqs": format!("{}/sqs", server.url) }],
    });
    let aws = server.provider(arguments, &ENVIRONMENT_KEYS);
    let request =
        Request::post(aws.endpoint("sqs", "eu-north-1").unwrap().as_str()).body("{}".into()).unwrap();
    aws.send("sqs", "eu-north-1", request).await.unwrap();
    let requests = server.requests();
    assert!(requests[0].starts_with("NAMED /sts"), "{requests:?}");
    assert_eq!(requests[1], format!("{FIRST} /sqs {{}}"));
    assert!(server.header(1, "authorization").unwrap().contains("/eu-north-1/sqs/aws4_request"));

    let identity = json!([{ "role_arn": format!("{ROLE}/{SECOND}"), "web_identity_token_file": "token" }]);
    let aws = server.provider(json!({ "assume_role_with_web_identity": identity }), &[]);
    aws.send("sqs", "eu-north-1", Request::post(&server.url).body("{}".into()).unwrap()).await.unwrap();
    assert_eq!(server.signers()[2..], ["nobody", SECOND]);
}

#[tokio::test]
async fn a_profile_can_name_an_endpoint_for_each_service() {
    let server = Server::start(aws).await;
    server.write(
        ".aws/config",
        "[default]\nservices = own\nendpoint_url = http://all.test\n\
         [services own]\nsqs =\n  endpoint_url = http://sqs.test\ns3 =\n  endpoint_url = http://s3.test\n",
    );
    let ignored = ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true");
    for (service, variable, expected) in [
        ("sqs", ("AWS_ENDPOINT_URL", ""), "http://sqs.test/"),
        ("s3", ("AWS_ENDPOINT_URL", ""), "http://s3.test/"),
        ("sts", ("AWS_ENDPOINT_URL", ""), "http://all.test/"),
        ("sqs", ("AWS_ENDPOINT_URL", "http://variable.test"), "http://variable.test/"),
        ("sqs", ignored, "https://sqs.eu-west-1.amazonaws.com/"),
    ] {
        let endpoint = server.provider(json!({}), &[variable]).endpoint(service, "eu-west-1").unwrap();
        assert_eq!(endpoint.as_str(), expected);
    }
}

#[tokio::test]
async fn a_profile_whose_name_driftd_cannot_read_fails_no_stack_and_is_not_replaced() {
    let server = Server::start(aws).await;
    server.write(".aws/credentials", "[two words]\naws_access_key_id=OWN\naws_secret_access_key=s\n");
    let backend = server.s3(json!({ "profile": "two words" }), &[CONTAINER]);
    assert_eq!(backend.check_profile(), Ok(()));
    assert!(why_unseen(backend).await.contains("reads only profiles named"));
    assert_eq!(server.requests(), [""; 0]);
}

#[tokio::test]
async fn a_profile_that_driftd_cannot_use_never_leads_to_the_machines_role() {
    let cases = [
        ("bare", "no credentials"),
        ("absent", "is missing"),
        ("login", "aws login"),
        ("failing", "exited with code"),
        ("babbling", "could not parse"),
        ("", "could not find source profile gone"),
    ];
    for (name, cause) in cases {
        let server = Server::start(aws).await;
        server.write(
            "shared",
            &format!(
                "[profile bare]\nregion=us-east-1\n[profile login]\nlogin_session=arn\n\
                 [profile failing]\ncredential_process=echo hunter2 >&2 && false\n\
                 [profile babbling]\ncredential_process=echo hunter2\n\
                 [default]\nrole_arn={ROLE}/{FIRST}\nsource_profile=gone\n"
            ),
        );
        let variables = [("AWS_PROFILE", name), ("AWS_SHARED_CONFIG_FILE", "shared"), CONTAINER];
        let why = why_unseen(server.s3(json!({}), &variables)).await;
        assert!(why.contains(cause) && !why.contains("hunter2"), "{name}: {why}");
        assert_eq!(server.requests(), [""; 0]);
    }
}

#[tokio::test]
async fn a_credential_program_ends_when_it_is_given_up_on() {
    let server = Server::start(aws).await;
    server.write(".aws/config", "[default]\ncredential_process=echo $$ >pid && exec sleep 60\n");
    let backend = server.s3(json!({}), &[]);
    let look = tokio::spawn(async move { backend.lock().await });
    let pause = || tokio::time::sleep(Duration::from_millis(20));
    let program = loop {
        assert!(!look.is_finished());
        match fs::read_to_string(server.folder.path().join("pid")).unwrap_or_default().trim().parse() {
            Ok(id) => break Pid::from_raw(id),
            Err(_) => pause().await,
        }
    };
    look.abort();
    let is_zombie =
        || fs::read_to_string(format!("/proc/{program}/stat")).is_ok_and(|stat| stat.contains(") Z"));
    let ended = async {
        while kill(program, None).is_ok() && !is_zombie() {
            pause().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(15), ended).await.unwrap();
}

#[tokio::test]
async fn a_role_gets_all_that_a_trust_policy_can_demand_in_the_region_of_sts() {
    let server = Server::start(aws).await;
    let role = json!({
        "role_arn": format!("{ROLE}/{FIRST}"),
        "source_identity": "pipeline",
        "tags": { "team": "net" },
        "transitive_tag_keys": ["team"],
    });
    let backend = server.s3(json!({ "assume_role": role, "sts_region": "eu-west-3" }), &ENVIRONMENT_KEYS);
    assert_eq!(backend.lock().await, LockStatus::Free);
    for part in ["SourceIdentity=pipeline", "Tags.member.1.Value=net", "TransitiveTagKeys.member.1=team"] {
        assert!(server.requests()[0].contains(part), "{:?}", server.requests());
    }
    assert!(server.header(0, "authorization").unwrap().contains("/eu-west-3/sts/"));
    assert!(server.header(1, "authorization").unwrap().contains("/us-east-1/s3/"));
}

#[tokio::test]
async fn a_busy_moment_of_s3_or_sts_does_not_hide_the_lock() {
    for (arguments, signers) in [
        (json!({}), &["ENVIRONMENT"; 2][..]),
        (json!({ "role_arn": format!("{ROLE}/{FIRST}") }), &["ENVIRONMENT", "ENVIRONMENT", FIRST]),
    ] {
        let server = Server::busy_at_first(1, aws).await;
        assert_eq!(server.s3(arguments, &ENVIRONMENT_KEYS).lock().await, LockStatus::Free);
        assert_eq!(server.signers(), signers);
    }
    let server = Server::busy_at_first(usize::MAX, aws).await;
    assert!(why_unseen(server.s3(json!({}), &ENVIRONMENT_KEYS)).await.contains("503"));
    assert_eq!(server.requests().len(), 3);
}

#[tokio::test]
async fn a_customers_key_is_sent_only_with_encrypt() {
    for encrypt in [false, true] {
        let server = Server::start(aws).await;
        server.s3(json!({ "sse_customer_key": "a2V5", "encrypt": encrypt }), &ENVIRONMENT_KEYS).lock().await;
        assert_eq!(server.header(0, "x-amz-server-side-encryption-customer-key").is_some(), encrypt);
    }
}

#[tokio::test]
async fn a_denied_lock_file_names_the_prefix_that_the_policy_must_cover() {
    let server = Server::start(|_, _| (403, "<Error><Code>AccessDenied</Code></Error>".into())).await;
    let why = why_unseen(server.s3(json!({}), &ENVIRONMENT_KEYS)).await;
    assert!(why.ends_with("s3:prefix, if it has one, covers k.tflock"), "{why}");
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
    let by_argument =
        server.s3(json!({ "skip_metadata_api_check": true }), &[("AWS_EC2_METADATA_DISABLED", "")]);
    for backend in [server.s3(json!({}), &[]), by_argument] {
        assert!(why_unseen(backend).await.starts_with("no usable credentials: none are in"));
    }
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
