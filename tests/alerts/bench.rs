//! A database and channels, with findings made up to suit each test.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use chrono::Utc;
use driftd::alert::{Route, ScanEvents};
use driftd::config::channel::ChannelFile;
use driftd::drift::model::finding::Finding;
use driftd::notify::Channel;
use driftd::ops::deliver;
use driftd::store::Store;
use driftd::store::outbox::{ChannelStatus, ClaimedAlert, NextAlert};
use serde_json::json;
use tempfile::TempDir;

use crate::lab::slack::{APP_TOKEN, BOT_TOKEN, CONVERSATION, Slack, TEAM};

/// Text that means something to Slack, to a browser and to a mail server.
pub const MARKUP: &str = "<!channel> <b>&amp; *x*\r\nBcc: other@example.com\r\n.\r\n=?utf-8?q?hi?=";

pub const ONCALL: &str = "oncall@example.com";

pub struct Bench {
    pub store: Store,
    pub channels: Vec<Channel>,
    pub database: Database,
}

pub enum Database {
    Sqlite(TempDir),
    /// A URL.
    Postgres(String),
}

impl Database {
    pub fn sqlite() -> Database {
        Database::Sqlite(TempDir::new().unwrap())
    }

    async fn open(&self) -> Store {
        match self {
            Database::Sqlite(folder) => Store::sqlite(&folder.path().join("driftd.db")).await.unwrap(),
            Database::Postgres(url) => Store::postgres(&url.as_str().into()).await.unwrap(),
        }
    }
}

impl Bench {
    pub async fn new(settings: &[&str]) -> Bench {
        Bench::on(Database::sqlite(), settings).await
    }

    /// Each setting is the body of a `[[channel]]` table, less its name: they are called c0, c1 and so on.
    pub async fn on(database: Database, settings: &[&str]) -> Bench {
        let channels = settings.iter().enumerate().map(|(number, it)| channel(&format!("c{number}"), it));
        Bench { channels: channels.collect(), store: database.open().await, database }
    }

    /// As a new process would find things.
    pub async fn restart(&mut self) {
        self.store.close().await;
        self.store = self.database.open().await;
    }

    /// Claims the first channel's oldest alert, as another process would.
    pub async fn claim(&self, lease: Duration) -> Box<ClaimedAlert> {
        match self.store.claim_alert("c0", lease, true).await.unwrap() {
            NextAlert::Send(claim) => claim,
            other => panic!("nothing to claim: {other:?}"),
        }
    }

    pub fn routes(&self) -> Vec<Route> {
        self.channels.iter().map(|channel| channel.route().clone()).collect()
    }

    /// Records a scan that found these open, and so all others closed.
    pub async fn queue(&self, open: &[Finding]) {
        self.queue_uncommitted(open).await.commit().await.unwrap();
    }

    pub async fn queue_uncommitted(&self, open: &[Finding]) -> driftd::store::Transaction {
        let events = ScanEvents {
            stack: "prod",
            labels: &BTreeMap::new(),
            now: Utc::now(),
            open,
            closed: &[],
            silenced: &BTreeSet::new(),
            awaiting_revert: &BTreeSet::new(),
            managed_resources: 10_000,
            caveat: Some("A deploy may be running."),
            base_url: Some("https://driftd.example.com"),
        };
        let mut transaction = self.store.begin("prod").await.unwrap();
        transaction.queue_alerts(&self.routes(), &events).await.unwrap();
        transaction
    }

    /// Delivers what can be delivered without waiting.
    pub async fn flush(&self) {
        deliver::flush(&self.store, &self.channels, Duration::ZERO).await.unwrap();
    }

    pub async fn scan(&self, open: &[Finding]) {
        self.queue(open).await;
        self.flush().await;
    }

    /// The first channel's.
    pub async fn status(&self) -> ChannelStatus {
        self.store.outbox_status().await.unwrap().remove(0)
    }

    /// Queued, delivered and failed, on the first channel.
    pub async fn counts(&self) -> (i64, i64, i64) {
        let status = self.status().await;
        (status.queued, status.delivered, status.failed)
    }
}

pub fn channel(name: &str, settings: &str) -> Channel {
    let file: ChannelFile = toml::from_str(&format!("name = '{name}'\n{settings}")).unwrap();
    Channel::new(file.connect(".".as_ref()).unwrap()).unwrap()
}

pub fn slack_webhook(slack: &Slack) -> String {
    format!("kind = 'slack'\nwebhook_url = '{}'", slack.webhook_url())
}

pub fn slack_bot(slack: &Slack) -> String {
    format!(
        "kind = 'slack'\ntoken = '{BOT_TOKEN}'\nchannel = '{CONVERSATION}'\napi_url = '{}'",
        slack.api_url()
    )
}

/// Continues a Slack channel's table.
pub fn answers(users: &str) -> String {
    format!("\nanswers = {{ app_token = '{APP_TOKEN}', team = '{TEAM}', users = {{ {users} }} }}\n")
}

/// High drift on `aws_instance.web[KEY]`, whose tag went from "alice" to `real`.
pub fn drift(id: &str, key: &str, real: &str) -> Finding {
    serde_json::from_value(json!({
        "id": id, "stack": "prod", "address": format!("aws_instance.web[{}]", json!(key)), "subgraph": "main",
        "kind": "out_of_band", "severity": "high", "absorbed": false, "action": {"status": "none"},
        "changes": [{"path": "tags.Owner", "state": "alice", "real": real, "code": "alice"}],
        "answers": [{"answer": "revert", "flags": []}, {"answer": "accept", "flags": []}],
        "first_seen": Utc::now(), "last_seen": Utc::now(),
    }))
    .unwrap()
}

pub fn simple(id: &str) -> Finding {
    drift(id, id, "bob")
}

pub fn console_link(id: &str) -> String {
    format!("https://console.aws.amazon.com/ec2/home?region=us-east-1#InstanceDetails:instanceId=i-{id}")
}

/// Drift on the instance `i-ID`, of which the audit log has nothing yet.
pub fn unnamed(id: &str) -> Finding {
    let mut finding = json!(simple(id));
    finding["cloud"] = json!({
        "provider": "aws", "account": "123456789012", "region": "us-east-1", "id": format!("i-{id}"),
        "arn": format!("arn:aws:ec2:us-east-1:123456789012:instance/i-{id}"), "url": console_link(id),
    });
    finding["attribution"] = json!({ "status": "not_found_yet" });
    serde_json::from_value(finding).unwrap()
}

pub fn named(id: &str, who: &str) -> Finding {
    let mut finding = json!(unnamed(id));
    finding["changed_by"] = json!([{ "who": who, "role": "Admin", "how": "console", "action": "CreateTags", "at": "2026-03-02T10:00:00Z" }]);
    finding["attribution"] = json!({ "status": "found" });
    serde_json::from_value(finding).unwrap()
}

pub fn many(count: usize) -> Vec<Finding> {
    (0..count).map(|number| simple(&format!("f{number:04}"))).collect()
}

/// A finding whose every text is too long, and grows when it is escaped.
pub fn enormous(id: &str) -> Finding {
    let text = "<&😀\"".repeat(1_000);
    let mut finding = drift(id, &text, &text);
    finding.changes = vec![finding.changes[0].clone(); 40];
    (finding.reason, finding.next_deploy) = (Some(text.clone()), Some(text));
    finding
}

pub async fn eventually(claim: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds().await {
        assert!(Instant::now() < deadline, "never true: {claim}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
