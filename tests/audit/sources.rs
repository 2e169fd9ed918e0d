//! Asking the clouds' audit logs, against stand-ins that keep their documented limits. No engine runs.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use chrono::{TimeDelta, Utc};
use driftd::drift::audit::AuditEvent;
use driftd::drift::estate::cloud::{Cloud, provider_of};
use driftd::engine::audit::{AuditError, Lookup, Subject, lookups_in};
use driftd::engine::cloud::helper;
use driftd::engine::hcl::{Dialect, RootRun};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::lab::activity_log::{self, ActivityLog, SUBSCRIPTION};
use crate::lab::cloudtrail::{ACCOUNT, record};
use crate::lab::google_logging::{self, GoogleLogging};
use crate::lab::{CloudTrail, Moto, Trouble, clean_command, run, tool};

const ONCALL: &str = "oncall@example.com";

/// A root module's folder, and the environment of its stack.
pub struct Stack {
    pub folder: TempDir,
    env: Vec<(String, String)>,
}

impl Stack {
    pub fn new(code: &str, env: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Stack {
        helper::use_program(env!("CARGO_BIN_EXE_driftd"));
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("main.tf"), code).unwrap();
        let mut env: Vec<_> = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        env.push(("AWS_EC2_METADATA_DISABLED".into(), "true".into()));
        env.push(("HOME".into(), folder.path().display().to_string()));
        Stack { folder, env }
    }

    pub fn lookups(&self, subjects: Vec<Subject>) -> Vec<Lookup> {
        let run = RootRun {
            folder: self.folder.path(),
            dialect: Dialect::OpenTofu,
            options: Vec::new(),
            environment: &self.env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            workspace: "default",
            data_dir: self.folder.path(),
            state: None,
        };
        lookups_in(&run, subjects)
    }

    pub async fn ask(&self, subject: Subject) -> Answer {
        ask(&self.lookups(vec![subject])[0]).await
    }
}

pub struct Answer {
    pub outcome: Result<bool, AuditError>,
    pub events: Vec<AuditEvent>,
}

impl Answer {
    /// Of a search that came to its end.
    #[track_caller]
    pub fn authors(&self) -> Vec<&str> {
        assert_eq!(self.outcome, Ok(true));
        Vec::from_iter(BTreeSet::from_iter(self.events.iter().map(|event| event.write.by.who.as_str())))
    }

    #[track_caller]
    pub fn is_denied(&self, words: &str) {
        assert!(
            matches!(&self.outcome, Err(AuditError::Denied(why)) if why.contains(words)),
            "{:?}",
            self.outcome
        );
    }

    #[track_caller]
    pub fn is_unavailable(&self, words: &str) {
        let outcome = &self.outcome;
        assert!(matches!(outcome, Err(AuditError::Unavailable(why)) if why.contains(words)), "{outcome:?}");
    }

    /// How many events came before the first of this author's.
    fn place_of(&self, who: &str) -> usize {
        self.events.iter().position(|event| event.write.by.who == who).unwrap()
    }
}

pub async fn ask(lookup: &Lookup) -> Answer {
    let mut events = Vec::new();
    Answer { outcome: lookup.ask(&mut |page| events.extend(page)).await, events }
}

/// Last seen an hour ago, under its provider's default configuration.
pub fn subject(resource_type: &str, attributes: Value) -> Subject {
    let address = format!("{resource_type}.it").parse().unwrap();
    let provider = provider_of(&address).to_owned();
    Subject {
        provider: format!("provider[\"registry.opentofu.org/hashicorp/{provider}\"]"),
        cloud: Cloud { provider, id: attributes["id"].as_str().map(Into::into), ..Cloud::default() },
        address,
        attributes,
        keys: BTreeSet::new(),
        since: Utc::now() - TimeDelta::hours(1),
    }
}

fn group(account: &str, alias: &str) -> Subject {
    let mut group = subject("aws_security_group", json!({ "id": "sg-0a1b2c3d" }));
    group.cloud.account = Some(account.to_owned());
    group.provider += alias;
    group
}

fn opening(who: &str, group: &str) -> Value {
    record(who, "ec2", "AuthorizeSecurityGroupIngress", json!({ "groupId": group }))
}

/// STS is at the same address, where it fails.
fn beside(trail: &CloudTrail, code: &str) -> Stack {
    let url = trail.url();
    let keys = [("AWS_ACCESS_KEY_ID", "testing"), ("AWS_SECRET_ACCESS_KEY", "testing")];
    Stack::new(code, keys.into_iter().chain([("AWS_REGION", "us-east-1"), ("AWS_ENDPOINT_URL", &url)]))
}

#[tokio::test]
async fn in_a_busy_account_the_subjects_event_comes_early_and_the_rate_is_kept() {
    let trail = CloudTrail::start();
    let mut too_old = opening("earlier@example.com", "sg-0a1b2c3d");
    too_old["eventTime"] = json!(Utc::now() - TimeDelta::hours(2));
    trail.add(too_old);
    trail.add(opening(ONCALL, "sg-0a1b2c3d"));
    (0..220).for_each(|other| trail.add(opening("busy@example.com", &format!("sg-{other:08}"))));
    trail.fail_next(Trouble::EmptyPage);

    // Two stacks in one account share its rate.
    let (one, other) = (beside(&trail, ""), beside(&trail, ""));
    let mut quiet = group(ACCOUNT, "");
    quiet.since = Utc::now() + TimeDelta::days(1);
    let brief = tokio::time::timeout(Duration::from_secs(2), other.ask(quiet));
    let (answer, _) = tokio::join!(one.ask(group(ACCOUNT, "")), brief);
    assert_eq!(answer.authors(), ["busy@example.com", ONCALL]);
    assert!(answer.place_of(ONCALL) <= 100);
    assert_eq!(BTreeSet::from_iter(answer.events.iter().map(|event| &event.write.id)).len(), 221);
    assert!(trail.calls().iter().all(|call| !call.was_too_soon), "{:#?}", trail.calls());
}

#[tokio::test]
async fn a_denied_a_broken_a_throttled_and_a_hung_cloudtrail_are_told_apart() {
    let trail = CloudTrail::start();
    trail.add(opening(ONCALL, "sg-0a1b2c3d"));
    let lookup = beside(&trail, "").lookups(vec![group(ACCOUNT, "")]).remove(0);
    assert_eq!(lookup.name(), "CloudTrail in 123456789012, us-east-1");

    trail.fail_next(Trouble::Deny);
    ask(&lookup).await.is_denied("cloudtrail:LookupEvents");
    trail.fail_next(Trouble::Fail);
    ask(&lookup).await.is_unavailable("500");
    assert_eq!(trail.calls().len(), 2);

    trail.fail_until_recovered(Trouble::Hang);
    let hung = beside(&trail, "").lookups(vec![group(ACCOUNT, "")]).remove(0);
    let hung = tokio::spawn(async move { tokio::time::timeout(Duration::from_secs(2), ask(&hung)).await });
    assert!(hung.await.unwrap().is_err());
    trail.recover();
    trail.fail_next(Trouble::Throttle);
    let began = Instant::now();
    assert_eq!(ask(&lookup).await.authors(), [ONCALL]);
    assert!(began.elapsed() >= Duration::from_secs(1));

    // STS says nothing here, but the events are another account's.
    beside(&trail, "")
        .ask(group("222222222222", ""))
        .await
        .is_unavailable("are for the account 123456789012");
    let mut ancient = group(ACCOUNT, "");
    ancient.since -= TimeDelta::days(100);
    assert_eq!(beside(&trail, "").ask(ancient).await.outcome, Ok(false));
}

#[tokio::test]
async fn each_provider_configuration_asks_as_its_own_role_and_in_its_own_region() {
    let (moto, trail) = (Moto::start(), CloudTrail::start());
    let code = r#"
        variable "stage" {}
        locals {
          stages = { prod = { account = "222222222222", region = "eu-west-1" } }
          stage  = local.stages[var.stage]
        }
        provider "aws" {
          alias  = "prod"
          region = local.stage.region
          assume_role { role_arn = "arn:aws:iam::111111111111:role/hub" }
          assume_role {
            role_arn     = "arn:aws:iam::${local.stage.account}:role/ci"
            session_name = "ci-${uuid()}"
          }
        }
        provider "aws" {
          alias = "computed"
          assume_role { role_arn = data.aws_ssm_parameter.role.value }
        }"#;
    let stage = [("TF_VAR_stage".to_owned(), "prod".to_owned())];
    let stack = Stack::new(code, moto.env().into_iter().chain(trail.env()).chain(stage));
    let mut in_prod = opening(ONCALL, "sg-0a1b2c3d");
    (in_prod["awsRegion"], in_prod["recipientAccountId"]) = (json!("eu-west-1"), json!("222222222222"));
    trail.add(in_prod);

    assert_eq!(stack.ask(group("222222222222", ".prod")).await.authors(), [ONCALL]);
    let mut role = subject("aws_iam_role", json!({ "id": "app" }));
    role.provider += ".prod";
    assert_eq!(stack.ask(role).await.authors(), [""; 0]);
    let calls = trail.calls();
    assert_eq!(Vec::from_iter(calls.iter().map(|call| call.region.as_str())), ["eu-west-1", "us-east-1"]);
    assert_eq!(calls[0].body["LookupAttributes"][0]["AttributeKey"], "ReadOnly");
    let key = &calls[0].access_key;
    let asked_as = moto.python(&format!(
        "result = boto3.client('sts', aws_access_key_id={key:?}, aws_secret_access_key='x').get_caller_identity()"
    ));
    assert!(asked_as["Arn"].as_str().unwrap().contains(":222222222222:assumed-role/ci/"), "{asked_as}");

    stack.ask(group(ACCOUNT, ".computed")).await.is_unavailable("`assume_role.role_arn`");
    stack.ask(group(ACCOUNT, ".removed")).await.is_unavailable("alias removed");
    assert_eq!(trail.calls().len(), 2);
    stack.ask(group("333333333333", "")).await.is_unavailable("are for the account 123456789012");
}

#[test]
fn subjects_are_grouped_by_the_log_that_has_their_events() {
    let trail = CloudTrail::start();
    let stack = beside(&trail, r#"provider "aws" { region = "eu-west-1" }"#);
    let name_for = |resource_type: &str, attributes: Value| {
        Vec::from_iter(stack.lookups(vec![subject(resource_type, attributes)]).iter().map(Lookup::name))
            .concat()
    };
    for (resource_type, region) in [
        ("aws_sqs_queue", "eu-west-1"),
        ("aws_route53_resolver_rule", "eu-west-1"),
        ("aws_wafv2_web_acl", "eu-west-1"),
        ("aws_route53_record", "us-east-1"),
        ("aws_cloudfront_distribution", "us-east-1"),
        ("aws_globalaccelerator_listener", "us-west-2"),
    ] {
        assert_eq!(name_for(resource_type, json!({})), format!("CloudTrail in {region}"), "{resource_type}");
    }
    assert_eq!(
        name_for("aws_iam_role", json!({ "arn": "arn:aws-us-gov:iam::1:role/a" })),
        "CloudTrail in us-gov-west-1"
    );
    assert_eq!(name_for("restapi_object", json!({})), "");
    let together = stack.lookups(vec![group(ACCOUNT, ""), group(ACCOUNT, ""), group("222222222222", "")]);
    assert_eq!(Vec::from_iter(together.iter().map(|lookup| lookup.subjects.len())), [2, 1]);
}

#[tokio::test]
async fn the_activity_log_is_read_by_resource_group_and_its_token_stays_with_its_host() {
    let azure = ActivityLog::start();
    let id = |group: &str, name: &str| {
        format!(
            "/subscriptions/{SUBSCRIPTION}/resourceGroups/{group}/providers/Microsoft.Network/networkSecurityGroups/{name}"
        )
    };
    let stack = Stack::new("provider \"azurerm\" {\n features {}\n}", azure.env());
    let lookup = stack
        .lookups(vec![subject("azurerm_network_security_group", json!({ "id": id("prod", "web") }))])
        .remove(0);
    let mut entries = vec![
        activity_log::entry("elsewhere@example.com", &id("dev", "web")),
        activity_log::entry("rules@example.com", &id("PROD", "web/securityRules/ssh")),
        activity_log::entry(ONCALL, &id("prod", "web")),
    ];
    entries.extend((0..450).map(|_| activity_log::entry("busy@example.com", &id("prod", "other"))));
    azure.log().entries = entries;

    azure.log().troubles.next.extend([Trouble::Throttle, Trouble::EmptyPage]);
    let answer = ask(&lookup).await;
    assert_eq!(answer.authors(), ["busy@example.com", ONCALL, "rules@example.com"]);
    assert_eq!(answer.place_of(ONCALL), 200);
    assert!(azure.log().filters[0].ends_with("resourceGroupName eq 'prod'"));

    azure.log().troubles.next.extend([Trouble::Deny, Trouble::Fail]);
    ask(&lookup).await.is_denied("Microsoft.Insights/eventtypes/values/read");
    ask(&lookup).await.is_unavailable("500");

    let other_host = GoogleLogging::start();
    azure.log().links_to = Some(other_host.url());
    let answer = ask(&lookup).await;
    answer.is_unavailable("another host");
    assert_eq!(answer.events.len(), 200);
}

#[tokio::test]
async fn googles_log_is_read_as_the_account_that_the_provider_impersonates() {
    let google = GoogleLogging::start();
    let url = google.url();
    let code = format!(
        r#"
        provider "google" {{
          project                         = "shop"
          credentials                     = file("key.json")
          impersonate_service_account     = "ci@shop.test"
          iam_credentials_custom_endpoint = "{url}/v1/"
        }}
        provider "google" {{
          alias        = "token"
          access_token = "given"
        }}"#
    );
    let stack = Stack::new(&code, [("GOOGLE_LOGGING_CUSTOM_ENDPOINT", format!("{url}/v2/"))]);
    let key = json!({ "type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c",
                      "token_uri": format!("{url}/token") });
    std::fs::write(stack.folder.path().join("key.json"), key.to_string()).unwrap();
    let mut entries = vec![
        google_logging::entry("elsewhere@example.com", "dev", "ssh"),
        google_logging::entry(ONCALL, "shop", "ssh"),
    ];
    entries.extend((0..250).map(|_| google_logging::entry("busy@example.com", "shop", "other")));
    google.log().entries = entries;
    let mut firewall = subject("google_compute_firewall", json!({ "name": "ssh" }));

    google.log().troubles.next.extend([Trouble::Throttle, Trouble::EmptyPage]);
    let answer = stack.ask(firewall.clone()).await;
    assert_eq!(answer.authors(), ["busy@example.com", ONCALL]);
    assert_eq!(answer.place_of(ONCALL), 200);
    assert_eq!(google.log().callers, ["ci@shop.test for user"; 5]);

    firewall.provider += ".token";
    stack.ask(firewall.clone()).await.is_unavailable("cannot tell the project");
    firewall.cloud.account = Some("dev".to_owned());
    google.log().troubles.next.extend([Trouble::Deny, Trouble::Fail]);
    stack.ask(firewall.clone()).await.is_denied("logging.logEntries.list");
    stack.ask(firewall).await.is_unavailable("500");
    assert_eq!(google.log().callers[5..], ["given"; 2]);
}

#[tokio::test]
async fn a_service_accounts_key_signs_its_own_token_and_a_damaged_one_is_not_quoted() {
    let google = GoogleLogging::start();
    google.log().entries.push(google_logging::entry(ONCALL, "shop", "ssh"));
    let asked_with = async |private_key: &str| {
        let key = json!({ "type": "service_account", "client_email": "ci@shop.test", "private_key_id": "1",
                          "private_key": private_key, "project_id": "shop" });
        let env = [
            ("GOOGLE_CREDENTIALS", key.to_string()),
            ("GOOGLE_PROJECT", "shop".to_owned()),
            ("GOOGLE_LOGGING_CUSTOM_ENDPOINT", format!("{}/v2/", google.url())),
        ];
        Stack::new("", env).ask(subject("google_compute_firewall", json!({ "name": "ssh" }))).await
    };
    let private_key = run(clean_command(tool("openssl")).args(["genrsa", "2048"])).succeeds().stdout;
    assert_eq!(asked_with(&private_key).await.authors(), [ONCALL]);
    let claims = BASE64_URL_SAFE_NO_PAD.decode(google.log().callers[0].split('.').nth(1).unwrap()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&claims).unwrap()["iss"], "ci@shop.test");

    let damaged = asked_with("hunter2").await;
    damaged.is_unavailable("Google");
    assert!(!format!("{:?}", damaged.outcome).contains("hunter2"));
}
