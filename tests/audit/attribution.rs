//! A scan and a daemon that ask CloudTrail who made the drift, on moto with a stand-in for the log.

use serde_json::{Value, json};

use crate::lab::cloudtrail::{ACCOUNT, CloudTrail, record};
use crate::lab::slack::{BOT_TOKEN, CONVERSATION, text_of};
use crate::lab::{Driftd, Engine, Moto, Report, Root, Slack, Trouble, write_script};

const GROUP: &str = "aws_security_group.web";
const CODE: &str = r#"
    provider "aws" {}
    resource "aws_security_group" "web" {
      name    = "web"
      ingress = []
    }
    resource "aws_sqs_queue" "app" {
      for_each = toset(["claimed", "edited", "lagging", "stamped"])
      name     = each.key
      tags     = { Team = "web" }
    }
"#;

struct Account {
    moto: Moto,
    trail: CloudTrail,
    slack: Slack,
    root: Root,
    group: String,
}

impl Account {
    fn deployed() -> Account {
        let (moto, trail, slack) = (Moto::start(), CloudTrail::start(), Slack::start());
        let root = Root::new(Engine::Tofu).with_env(moto.env()).with_env(trail.env());
        root.write("main.tf", CODE).deploy();
        let state = root.state();
        let group = state["resources"][0]["instances"][0]["attributes"]["id"].as_str().unwrap().to_owned();
        Account { moto, trail, slack, root, group }
    }

    fn settings(&self, more: &str) -> String {
        let api = self.slack.api_url();
        format!(
            "{more}\n[[channel]]\nname = 'chat'\nkind = 'slack'\ntoken = '{BOT_TOKEN}'\nchannel = '{CONVERSATION}'\napi_url = '{api}'"
        )
    }

    /// Gives the record that CloudTrail would make of it.
    fn open_port(&self, who: &str, port: u16) -> Value {
        let rule = json!({ "GroupId": self.group, "IpProtocol": "tcp", "FromPort": port, "ToPort": port, "CidrIp": "0.0.0.0/0" });
        let parameters = json!({ "groupId": self.group, "description": "PARAMETER-CANARY" });
        let record = record(who, "ec2", "AuthorizeSecurityGroupIngress", parameters);
        self.moto.call("ec2", "authorize_security_group_ingress", rule);
        record
    }

    fn retag(&self, queue: &str, who: &str, agent: &str) -> Value {
        let url = format!("{}/{ACCOUNT}/{queue}", self.moto.url());
        let mut record =
            record(who, "sqs", "TagQueue", json!({ "queueUrl": url, "tags": { "Team": "other" } }));
        self.moto.call("sqs", "tag_queue", json!({ "QueueUrl": url, "Tags": { "Team": "other" } }));
        (record["userAgent"], record["sessionCredentialFromConsole"]) = (agent.into(), Value::Null);
        record
    }

    fn team_of(&self, queue: &str) -> Value {
        let url = format!("{}/{ACCOUNT}/{queue}", self.moto.url());
        self.moto.call("sqs", "list_queue_tags", json!({ "QueueUrl": url }))["Tags"]["Team"].clone()
    }
}

fn authors(finding: &Value) -> Vec<&str> {
    finding["changed_by"].as_array().unwrap().iter().map(|by| by["who"].as_str().unwrap()).collect()
}

fn status(report: &Report) -> Value {
    report.finding(GROUP, "out_of_band")["attribution"]["status"].clone()
}

#[test]
fn a_scan_names_the_author_once_and_rules_and_reverts_go_by_it() {
    let account = Account::deployed();
    let Account { trail, root, slack, .. } = &account;
    let driftd = Driftd::watching(root, &account.settings("[[rule]]\nwho = 'stamp-*'\nseverity = 'ignore'"));
    let (engine, agents) = (driftd.home().join("tofu"), driftd.home().join("agents"));
    let real_engine = Engine::Tofu.path();
    write_script(
        &engine,
        &format!("#!/bin/sh\necho \"$1 $TF_APPEND_USER_AGENT\" >>{agents:?}\nexec {real_engine:?} \"$@\"\n"),
    );
    let driftd = driftd.with_engine(engine);
    driftd.scan(&[]).finds_nothing();
    assert_eq!(trail.calls().len(), 0);

    let made_it = account.open_port("oncall@example.com", 22);
    let (mut failed, mut elsewhere) =
        (same_call_by("refused", &made_it), same_call_by("neighbour", &made_it));
    failed["errorCode"] = "Client.UnauthorizedOperation".into();
    elsewhere["requestParameters"]["groupId"] = format!("{}0", account.group).into();
    [made_it, failed, elsewhere].into_iter().for_each(|record| trail.add(record));
    trail.add(account.retag("claimed", "tagger", "Boto3/1.35.0"));
    let run = account.retag("claimed", "other-pipeline", "Terraform/1.9.0 terraform-provider-aws/6.0.0");
    trail.add(account.retag("edited", "developer", "aws-cli/2.17.0"));
    trail.add(account.retag("stamped", "stamp-bot", "Boto3/1.35.0"));
    account.retag("lagging", "not-in-the-log-yet", "Terraform/1.9.0 terraform-provider-aws/6.0.0");

    // The first candidate is in the log before the run that came after it.
    let early = driftd.scan(&[]).exits(2);
    assert_eq!(authors(early.finding(r#"aws_sqs_queue.app["claimed"]"#, "out_of_band")), ["tagger"]);
    trail.add(run);

    let report = driftd.scan(&["--revert"]).exits(2);
    let opened = report.finding(GROUP, "out_of_band");
    assert_eq!((authors(opened), status(&report)), (vec!["oncall@example.com"], json!("found")));
    assert_eq!(opened["changed_by"][0]["how"], "console");
    assert!(text_of(&slack.messages()[0]).contains("oncall@example.com"));
    assert!(report.action(r#"aws_sqs_queue.app["claimed"]"#, "blocked").contains("two configurations claim"));
    assert_eq!(authors(report.finding(r#"aws_sqs_queue.app["stamped"]"#, "ignored")), ["stamp-bot"]);
    assert_eq!(
        ["claimed", "edited", "lagging", "stamped"].map(|queue| account.team_of(queue)),
        ["other", "web", "other", "other"]
    );
    assert!(std::fs::read_to_string(agents).unwrap().contains("apply driftd-revert"));
    assert_eq!(driftd.files_holding("PARAMETER-CANARY"), Vec::<std::path::PathBuf>::new());

    // Denied and hanging logs fail nothing, and each trouble is mentioned once.
    driftd.watch(root, "");
    let mentions = |report: &Report| report.stack()["notes"].to_string().matches("cannot tell who").count();
    trail.fail_until_recovered(Trouble::Deny);
    account.open_port("unknown", 23);
    let denied = driftd.scan(&[]).exits(2);
    assert_eq!((status(&denied), mentions(&denied)), (json!("no_permission"), 1));
    let asked = trail.calls().len();
    driftd.scan(&[]).exits(2);
    assert_eq!(trail.calls().len(), asked);

    trail.fail_until_recovered(Trouble::Hang);
    account.open_port("unknown", 24);
    let slow = driftd.scan(&[]).exits(2);
    assert_eq!((status(&slow), mentions(&slow)), (json!("unavailable"), 0));

    driftd.watch(root, "[audit]\nenabled = false");
    let asked = trail.calls().len();
    account.open_port("unknown", 25);
    assert_eq!((status(&driftd.scan(&[]).exits(2)), trail.calls().len()), (Value::Null, asked));
}

/// The same call by somebody else.
fn same_call_by(who: &str, call: &Value) -> Value {
    record(who, "ec2", "AuthorizeSecurityGroupIngress", call["requestParameters"].clone())
}

#[test]
fn the_daemon_alerts_at_once_and_edits_its_message_when_the_log_has_caught_up() {
    let account = Account::deployed();
    let Account { trail, root, slack, .. } = &account;
    let driftd = Driftd::watching(root, &account.settings("schedule = '0 0 1 1 *'"));
    let late = account.open_port("oncall@example.com", 22);
    trail.fail_next(Trouble::Fail);

    let mut daemon = driftd.daemon();
    daemon.wait_until("the alert", || !slack.messages().is_empty());
    daemon.wait_until("a look that finds nothing", || trail.calls().len() > 1);
    trail.add(late);
    daemon.wait_until("the name", || text_of(&slack.messages()[0]).contains("oncall@example.com"));

    assert_eq!(slack.messages().len(), 1);
    assert_eq!(authors(driftd.findings().finding(GROUP, "out_of_band")), ["oncall@example.com"]);
    let logged = driftd.transactions("prod", "drift_attributed");
    assert_eq!(logged.iter().map(|entry| &entry["actor"]).collect::<Vec<_>>(), ["oncall@example.com"]);
    assert_eq!(daemon.stop().succeeds().stderr.matches("cannot tell who").count(), 1);
}
