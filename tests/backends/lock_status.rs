//! Looking at real backends' locks while real engines hold them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;

use chrono::{TimeDelta, Utc};
use driftd::engine::backend::{Backend, Holder, LockStatus, Presence};
use driftd::engine::cloud::helper;
use driftd::engine::hcl::Dialect;
use serde_json::json;

use super::estate::{block, bucket_and_table, s3};
use crate::lab::{Azurite, Engine, HttpState, Postgres, Process, Root, write_script};

/// Every apply stops in its provisioner for as long as the file `hold` exists.
const GATE: &str = r#"
resource "terraform_data" "gate" {
  triggers_replace = timestamp()
  provisioner "local-exec" {
    command = "touch started; while [ -e hold ]; do sleep 0.05; done"
  }
}
"#;

fn initialised(engine: Engine, backend: &str, environment: Vec<(String, String)>) -> Root {
    let root = Root::new(engine).with_env(environment);
    root.write("backend.tf", backend).write("main.tf", GATE).init();
    root
}

/// Reads the backend afresh for each look, as a scan does.
struct Watcher<'a> {
    root: &'a Root,
    workspace: &'a str,
    environment: Vec<(String, String)>,
}

impl<'a> Watcher<'a> {
    fn of(root: &'a Root, workspace: &'a str) -> Watcher<'a> {
        helper::use_program(env!("CARGO_BIN_EXE_driftd"));
        Watcher { root, workspace, environment: root.env().clone().into_iter().collect() }
    }

    fn with(self, environment: Vec<(String, String)>) -> Watcher<'a> {
        Watcher { environment, ..self }
    }

    fn variables(&self) -> BTreeMap<OsString, OsString> {
        let variables = self.environment.iter().map(|(name, value)| (name.into(), value.into()));
        variables.chain([("AWS_EC2_METADATA_DISABLED".into(), "true".into())]).collect()
    }

    fn backend(&self) -> Backend {
        Backend::read(
            self.root.path(),
            &self.root.path().join(".terraform"),
            self.workspace,
            &self.variables(),
        )
        .unwrap()
    }

    /// Asks by the root's sources alone.
    fn exists_before_init(&self) -> Option<bool> {
        let declared =
            Backend::before_init(self.root.path(), Dialect::OpenTofu, &[], self.workspace, &self.variables());
        exists(&declared.unwrap().unwrap())
    }

    fn lock(&self) -> LockStatus {
        block_on(self.backend().lock())
    }

    fn exists(&self) -> Option<bool> {
        exists(&self.backend())
    }

    #[track_caller]
    fn holder(&self) -> Holder {
        match self.lock() {
            LockStatus::Held(holder) => holder,
            other => panic!("the lock is not held: {other:?}"),
        }
    }

    #[track_caller]
    fn why_unseen(&self) -> String {
        match self.lock() {
            LockStatus::Unseen { why } => why,
            other => panic!("the lock was seen: {other:?}"),
        }
    }
}

fn exists(backend: &Backend) -> Option<bool> {
    match block_on(backend.presence()) {
        Presence::Unknown => None,
        known => Some(known != Presence::Missing),
    }
}

fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// Starts an apply, and returns once it is under way.
fn start_apply(root: &Root) -> Process {
    let started = root.write("hold", "").path().join("started");
    let mut apply = Process::spawn(&mut root.command(&["apply", "-auto-approve"]));
    apply.wait_until("the apply to start", || fs::remove_file(&started).is_ok());
    apply
}

fn during_apply<T>(root: &Root, look: impl FnOnce() -> T) -> T {
    let apply = start_apply(root);
    let seen = look();
    root.remove("hold");
    apply.wait().succeeds();
    seen
}

/// Follows the default workspace and then a named one through an apply each, and returns the holders.
#[track_caller]
fn follow_both_workspaces(root: &Root) -> [Holder; 2] {
    let (default, blue) = (Watcher::of(root, "default"), Watcher::of(root, "blue"));
    assert_eq!(default.lock(), LockStatus::Free);
    let first = during_apply(root, || default.holder());
    assert_eq!((default.lock(), default.exists()), (LockStatus::Free, Some(true)));

    assert_eq!((blue.lock(), blue.exists()), (LockStatus::Free, Some(false)));
    assert_eq!((default.exists_before_init(), blue.exists_before_init()), (Some(true), Some(false)));
    root.run(&["workspace", "list"]).succeeds().never_says("blue");
    root.run(&["workspace", "new", "blue"]).succeeds();
    let (second, neighbour) = during_apply(root, || (blue.holder(), default.lock()));
    assert_eq!(neighbour, LockStatus::Free);
    assert_eq!((blue.lock(), blue.exists()), (LockStatus::Free, Some(true)));
    [first, second]
}

#[track_caller]
fn assert_applies_are_followed(root: &Root) {
    let before = Utc::now() - TimeDelta::seconds(1);
    let [first, second] = follow_both_workspaces(root);
    assert_ne!(first.id, second.id);
    for holder in [first, second] {
        assert_eq!(holder.operation.as_deref(), Some("OperationTypeApply"));
        assert!(holder.who.as_ref().unwrap().contains('@'), "{holder:?}");
        assert!((before..=Utc::now()).contains(&holder.since.unwrap()), "{holder:?}");
    }
}

#[test]
fn a_local_lock_is_seen_in_the_usual_place_and_in_a_custom_one() {
    let custom = block("local", "path = \"état/.own state\"\nworkspace_dir = \"spaces\"");
    for (engine, backend) in [(Engine::Tofu, ""), (Engine::Terraform, &custom)] {
        let root = initialised(engine, backend, vec![]);
        let (watcher, files) = (Watcher::of(&root, "default"), root.files());
        assert_eq!((watcher.lock(), watcher.exists()), (LockStatus::Free, Some(false)));
        assert_eq!(root.files(), files);
        assert_applies_are_followed(&root);
    }
}

#[test]
fn the_record_that_a_crashed_apply_leaves_is_not_a_lock() {
    let root = initialised(Engine::Tofu, "", vec![]);
    start_apply(&root).crash();
    root.remove("hold");
    assert!(root.path().join(".terraform.tfstate.lock.info").exists());
    assert_eq!(Watcher::of(&root, "default").lock(), LockStatus::Free);
}

#[test]
fn a_plan_is_told_from_an_apply() {
    let root = initialised(Engine::Tofu, "", vec![]);
    // The plan waits, holding the lock, until someone writes to the pipe.
    let pipe = root.path().join("pipe");
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let provider =
        "terraform {\n  required_providers {\n    local = { source = \"hashicorp/local\" }\n  }\n}\n";
    root.write("main.tf", &format!("{provider}data \"local_file\" \"wait\" {{ filename = \"pipe\" }}\n"))
        .init();
    let mut plan = Process::spawn(&mut root.command(&["plan"]));
    let watcher = Watcher::of(&root, "default");
    plan.wait_until(
        "a plan's lock",
        || matches!(watcher.lock(), LockStatus::Held(holder) if holder.is_only_planning()),
    );
}

#[test]
fn an_s3_lock_is_seen_as_a_file_and_as_a_table_item() {
    let moto = bucket_and_table();
    for (engine, backend) in [
        (Engine::Tofu, s3("a/é b+.tfstate", "use_lockfile = true")),
        (Engine::Terraform, s3("b", "use_lockfile = true\nworkspace_key_prefix = \"\"")),
        (Engine::Tofu, s3("c", "dynamodb_table = \"locks\"\nworkspace_key_prefix = \"all/spaces\"")),
        (Engine::Terraform, s3("d", "dynamodb_table = \"locks\"\nuse_lockfile = true")),
    ] {
        let root = initialised(engine, &backend, moto.env());
        assert_eq!(Watcher::of(&root, "default").exists(), Some(false));
        assert_applies_are_followed(&root);
    }
}

#[test]
fn where_s3_has_two_locks_either_one_holds_the_state() {
    let moto = bucket_and_table();
    let both =
        initialised(Engine::Tofu, &s3("key", "dynamodb_table = \"locks\"\nuse_lockfile = true"), moto.env());
    let watcher = Watcher::of(&both, "default");
    for only in ["use_lockfile = true", "dynamodb_table = \"locks\""] {
        during_apply(&initialised(Engine::Terraform, &s3("key", only), moto.env()), || watcher.holder());
    }

    let calls = moto.api_calls();
    assert_eq!(watcher.lock(), LockStatus::Free);
    assert_eq!(moto.api_calls() - calls, 2);

    moto.call("dynamodb", "delete_table", json!({ "TableName": "locks" }));
    assert!(watcher.why_unseen().contains("ResourceNotFoundException for the table locks"));
}

#[test]
fn a_user_who_can_only_read_sees_an_s3_lock_and_a_wrong_key_does_not() {
    let moto = bucket_and_table();
    // Moto checks signatures against a decoded URL, so the usual `env:` would fail.
    let locks = "dynamodb_table = \"locks\"\nuse_lockfile = true\nworkspace_key_prefix = \"spaces\"";
    let root = initialised(Engine::Tofu, &s3("key", locks), moto.env());
    let _apply = start_apply(&root);
    let profiles = moto.python(
        r#"
import os, urllib.request
iam, result = boto3.client('iam'), ''
for user, actions in [('reader', ['s3:GetObject', 's3:ListBucket', 'dynamodb:GetItem']), ('outsider', ['sqs:*'])]:
    policy = {'Version': '2012-10-17', 'Statement': [{'Effect': 'Allow', 'Action': actions, 'Resource': '*'}]}
    iam.create_user(UserName=user)
    iam.put_user_policy(UserName=user, PolicyName='only', PolicyDocument=json.dumps(policy))
    key = iam.create_access_key(UserName=user)['AccessKey']
    for name, secret in [(user, key['SecretAccessKey']), (f'mistyped-{user}', 'wrong')]:
        result += f"[profile {name}]\naws_access_key_id = {key['AccessKeyId']}\naws_secret_access_key = {secret}\n"
# From here on, Moto checks signatures and policies.
url = os.environ['AWS_ENDPOINT_URL'] + '/moto-api/reset-auth'
urllib.request.urlopen(urllib.request.Request(url, b'0', {'Content-Type': 'text/plain'}))
"#,
    );
    root.write("aws-config", profiles.as_str().unwrap());
    let with_profile = |profile: &str| {
        let mut environment = moto.env();
        environment.retain(|(name, _)| !name.contains("ACCESS_KEY"));
        environment.extend([
            ("AWS_CONFIG_FILE".into(), "aws-config".into()),
            ("AWS_PROFILE".into(), profile.into()),
        ]);
        Watcher::of(&root, "default").with(environment)
    };

    assert!(!with_profile("reader").holder().is_only_planning());
    // Free takes an answer from both services, so both accepted their signatures.
    assert_eq!(Watcher { workspace: "other", ..with_profile("reader") }.lock(), LockStatus::Free);
    let why = with_profile("outsider").why_unseen();
    assert!(why.contains("driftd needs s3:GetObject"), "{why}");
    let why = with_profile("mistyped-reader").why_unseen();
    assert!(why.contains("SignatureDoesNotMatch"), "{why}");
}

#[test]
fn an_azure_lease_is_seen_with_each_kind_of_credential() {
    let azurite = Azurite::start();
    for engine in Engine::BOTH {
        let backend = azurite.backend(&format!("net/{} état.tfstate", engine.name()));
        assert_applies_are_followed(&initialised(engine, &backend, azurite.env()));
    }

    let root = Root::new(Engine::Tofu).with_env(azurite.env());
    root.write("backend.tf", &azurite.backend("shared")).write("main.tf", GATE);
    let watcher = Watcher::of(&root, "default");
    assert_eq!([watcher.exists_before_init(), watcher.exists_before_init()], [Some(false); 2]);
    root.init();
    assert_eq!(watcher.exists(), Some(true), "`init` creates a missing blob");

    let with =
        |credentials: &[(&str, &str)]| Watcher::of(&root, "default").with(azurite.env_with(credentials));
    let (tenant, client) = (("ARM_TENANT_ID", "tenant"), ("ARM_CLIENT_ID", "client"));
    root.write("token", Azurite::ENTRA_SECRET);
    let (oidc, msi) = (("ARM_USE_OIDC", "true"), ("ARM_USE_MSI", "true"));
    let (identity, pipeline) = (azurite.url("identity"), azurite.url("pipeline"));
    // Were an endpoint passed over, the request would end at this proxy.
    let proxy = ("HTTP_PROXY", "http://127.0.0.1:1");
    during_apply(&root, || {
        let holder = Watcher::of(&root, "default").holder();
        for credentials in [
            &[("ARM_SAS_TOKEN", azurite.read_only_token())][..],
            &[tenant, client, ("ARM_CLIENT_SECRET", Azurite::ENTRA_SECRET)],
            &[tenant, client, oidc, ("ARM_OIDC_TOKEN_FILE_PATH", "token")],
            &[tenant, client, oidc, ("AZURE_FEDERATED_TOKEN_FILE", "token")],
            &[
                tenant,
                client,
                oidc,
                ("ACTIONS_ID_TOKEN_REQUEST_URL", &pipeline),
                ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job"),
            ],
            &[
                tenant,
                client,
                oidc,
                ("ARM_OIDC_REQUEST_URL", &pipeline),
                ("SYSTEM_ACCESSTOKEN", "job"),
                ("ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "connection"),
            ],
            &[msi, proxy, ("ARM_MSI_ENDPOINT", &identity)],
            &[msi, proxy, client, ("IDENTITY_ENDPOINT", &identity), ("IDENTITY_HEADER", "header")],
            &[("ARM_ACCESS_KEY", Azurite::ACCESS_KEY), ("ARM_ENDPOINT", "https://127.0.0.1:1")],
            &[
                ("ARM_USE_AKS_WORKLOAD_IDENTITY", "true"),
                ("AZURE_TENANT_ID", "tenant"),
                ("AZURE_CLIENT_ID", "client"),
                ("AZURE_FEDERATED_TOKEN_FILE", "token"),
            ],
        ] {
            assert_eq!(with(credentials).holder(), holder, "{credentials:?}");
        }
    });

    for (credentials, expected) in [
        (&[("ARM_ACCESS_KEY", "d3Jvbmc=")][..], "driftd needs an access key"),
        (&[tenant, client, ("ARM_CLIENT_SECRET", "wrong")], "AADSTS7000215: Invalid secret."),
        (&[("ARM_CLIENT_CERTIFICATE_PATH", "login.pfx")], "cannot sign in with a client certificate"),
        (&[], "no usable credentials"),
    ] {
        let why = with(credentials).why_unseen();
        assert!(why.contains(expected), "{why}");
        assert_eq!(with(credentials).exists(), None);
    }
}

#[test]
fn an_azure_lease_is_seen_with_the_key_that_resource_manager_lists() {
    let azurite = Azurite::start();
    let (tenant, subscription) = (("ARM_TENANT_ID", "tenant"), ("ARM_SUBSCRIPTION_ID", "subscription"));
    let signed_in_as = |client| {
        vec![tenant, subscription, ("ARM_CLIENT_ID", client), ("ARM_CLIENT_SECRET", Azurite::ENTRA_SECRET)]
    };
    let contributor = signed_in_as("contributor");
    let backend = azurite.backend_with("prod", "resource_group_name = \"states\"");
    let root = initialised(Engine::Terraform, &backend, azurite.env_with(&contributor));
    let with =
        |credentials: &[(&str, &str)]| Watcher::of(&root, "default").with(azurite.env_with(credentials));

    // Like the real one, it takes a tenant or a subscription, and not both.
    let az = r#"#!/bin/sh
echo "$*" >>"$CALLS"
case "$*" in
  *--tenant*--subscription*|*--tenant\ unknown*) echo hunter2 >&2; exit 1 ;;
  "account show"*) echo subscription ;;
  *) echo "{\"accessToken\": \"$TOKEN\", \"expires_on\": 32000000000, \"tokenType\": \"Bearer\"}" ;;
esac
"#;
    write_script(&root.path().join("az"), az);
    let calls = root.path().join("calls");
    let cli = [
        ("ARM_USE_CLI", "true"),
        ("PATH", root.path().to_str().unwrap()),
        ("CALLS", calls.to_str().unwrap()),
        ("TOKEN", Azurite::ENTRA_SECRET),
    ];

    during_apply(&root, || {
        let holder = with(&contributor).holder();
        assert_eq!(with(&[&cli[..], &[tenant]].concat()).holder(), holder);
        assert_eq!(with(&[&cli[..], &[tenant, subscription]].concat()).holder(), holder);
        assert_eq!(
            with(&[&signed_in_as("reader")[..], &[("ARM_USE_AZUREAD", "true")]].concat()).holder(),
            holder
        );
    });
    let calls = fs::read_to_string(&calls).unwrap();
    assert!(calls.contains("--tenant tenant") && calls.contains("--subscription subscription"), "{calls}");
    assert_eq!((with(&contributor).lock(), with(&contributor).exists()), (LockStatus::Free, Some(true)));

    for (credentials, expected) in [
        (signed_in_as("reader"), "driftd needs Microsoft.Storage/storageAccounts/listKeys/action"),
        ([&contributor[..], &[("ARM_USE_AZUREAD", "true")]].concat(), "Storage Blob Data Reader"),
        ([&cli[..], &[("ARM_TENANT_ID", "unknown")]].concat(), "run it to see why"),
    ] {
        let why = with(&credentials).why_unseen();
        assert!(why.contains(expected) && !why.contains("hunter2"), "{why}");
    }

    let zoned = |more: &str| {
        let arguments = format!("resource_group_name = \"zoned\"\nlookup_blob_endpoint = true\n{more}");
        root.write("backend.tf", &azurite.backend_with("prod", &arguments));
        let declared = Backend::before_init(
            root.path(),
            Dialect::Terraform,
            &[],
            "default",
            &with(&contributor).variables(),
        );
        block_on(declared.unwrap().unwrap().lock())
    };
    assert_eq!(zoned("customer_provided_key = \"a2V5\""), LockStatus::Free);
    assert!(
        matches!(zoned(""), LockStatus::Unseen { why } if why.contains("BlobUsesCustomerSpecifiedEncryption"))
    );
}

#[test]
fn a_postgres_lock_is_seen_from_the_first_apply_on() {
    let postgres = Postgres::start();
    let (first, second) = (postgres.fresh_database(), postgres.fresh_database());
    let from_environment = [("PG_CONN_STR", second.as_str()), ("PG_SCHEMA_NAME", "Own \"schema\"")];
    let from_environment = from_environment.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let tofu = initialised(Engine::Tofu, &Postgres::backend(&first), vec![]);
    let terraform = initialised(Engine::Terraform, &block("pg", ""), from_environment.into());

    for root in [&tofu, &terraform] {
        for holder in follow_both_workspaces(root) {
            assert!(holder.to_string().starts_with("database user driftd in session "), "{holder}");
        }
    }
    // The two rows have the same id, each in its own database.
    assert_eq!(during_apply(&tofu, || Watcher::of(&terraform, "blue").lock()), LockStatus::Free);

    // A run that finds no row takes another lock, and writes the row only at its end.
    for (root, url, table) in
        [(&tofu, &first, "terraform_remote_state"), (&terraform, &second, r#""Own ""schema""""#)]
    {
        root.run(&["workspace", "select", "default"]).succeeds();
        postgres.query(url, &format!("DELETE FROM {table}.states"));
        let watcher = Watcher::of(root, "default");
        assert_eq!(watcher.exists(), Some(false));
        let (_, exists) = during_apply(root, || (watcher.holder(), watcher.exists()));
        assert_eq!(exists, Some(false), "{:?}", root.engine());
    }
}

#[test]
fn a_postgres_lock_is_seen_by_a_reader_and_unseen_while_the_server_is_down() {
    let mut postgres = Postgres::start();
    let url = postgres.fresh_database();
    let root = initialised(Engine::Tofu, &block("pg", ""), vec![("PG_CONN_STR".into(), url.clone())]);
    let server = format!("host=127.0.0.1 port={} dbname=test_0 sslmode=disable", postgres.port());
    let environment = [("PG_CONN_STR", server.as_str()), ("PGUSER", "reader"), ("PGPASSFILE", "passwords")];
    let reader = Watcher::of(&root, "default")
        .with(environment.map(|(name, value)| (name.into(), value.into())).into());

    postgres.query(&url, "CREATE USER reader PASSWORD 'a:b c'");
    assert!(reader.why_unseen().contains("password"));
    root.write("passwords", "127.0.0.1:*:*:reader:a\\:b c\n");
    assert!(reader.why_unseen().contains("permission denied"));
    postgres.query(&url, "GRANT pg_read_all_data TO reader");
    during_apply(&root, || reader.holder());

    postgres.stop();
    assert!(reader.why_unseen().contains("cannot connect"));
    assert_eq!(reader.exists(), None);
    postgres.resume();
    assert_eq!((reader.lock(), reader.exists()), (LockStatus::Free, Some(true)));

    postgres.query(&url, "DROP SCHEMA terraform_remote_state CASCADE");
    assert_eq!((reader.lock(), reader.exists()), (LockStatus::Free, Some(false)));
}

#[test]
fn an_http_lock_is_never_tried_and_never_called_free() {
    let server = HttpState::start();
    let root = initialised(Engine::Terraform, &server.backend("prod"), server.env());
    let watcher = Watcher::of(&root, "default");
    let before = server.requests().len();
    assert!(watcher.why_unseen().contains("cannot show a lock"));
    assert_eq!(watcher.exists(), Some(false));
    assert_eq!(server.requests()[before..], ["GET prod"]);

    during_apply(&root, || assert!(server.is_locked("prod") && !watcher.why_unseen().is_empty()));
    assert_eq!(watcher.exists(), Some(true));
    assert_eq!(watcher.backend().secrets(), [HttpState::PASSWORD]);
    assert_eq!(watcher.with(vec![]).exists(), None);

    let unlocked = initialised(Engine::Tofu, &server.backend_without_locking("prod"), server.env());
    assert_eq!(Watcher::of(&unlocked, "default").lock(), LockStatus::Unsupported);
}
