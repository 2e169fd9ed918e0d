//! A driftd that hosts the states `prod` and `other`, and a client that speaks plain HTTP to it.

use std::ops::Deref;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::lab::{Daemon, Driftd, Postgres, Slack, free_port, slack, wait_until};

pub const DEPLOY: &str = "deploy-token-0123456789";
pub const LIMITED: &str = "limited-token-0123456789";
pub const OPERATE: &str = "operate-token-0123456789";
pub const KEY: &str = "encryption_key = 'state-key-0123456789abcdef'";

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct Server {
    pub daemon: Option<Daemon>,
    pub driftd: Driftd,
    pub client: Client,
    slack: Slack,
    database: String,
    port: u16,
}

#[derive(Clone)]
pub struct Client {
    pub origin: String,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub text: String,
}

impl Server {
    pub fn start() -> Server {
        Server::on(None, KEY)
    }

    /// `settings` continues the table of `prod`.
    pub fn on(postgres: Option<&Postgres>, settings: &str) -> Server {
        let database = postgres.map_or(String::new(), |postgres| {
            format!("[database]\nurl = {:?}\ndigest_key = 'digest-key-0123456789'", postgres.fresh_database())
        });
        Server::with(database, settings)
    }

    /// Another driftd on the same PostgreSQL database.
    pub fn replica(&self) -> Server {
        Server::with(self.database.clone(), KEY)
    }

    fn with(database: String, settings: &str) -> Server {
        let port = free_port();
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let client = Client { origin: format!("http://127.0.0.1:{port}"), http };
        let mut server =
            Server { daemon: None, driftd: Driftd::new(), client, slack: Slack::start(), database, port };
        server.configure(settings);
        server.resume();
        server
    }

    pub fn configure(&self, settings: &str) {
        let token = |name: &str, secret: &str, rest: &str| {
            format!("[[token]]\nname = {name:?}\nsecret = {secret:?}\n{rest}")
        };
        let tables = [
            self.database.clone(),
            format!("[server]\nlisten = '127.0.0.1:{}'", self.port),
            token("ci", DEPLOY, "role = 'deploy'"),
            token("limited", LIMITED, "role = 'deploy'\nstates = ['other']"),
            token("oncall", OPERATE, "role = 'operate'"),
            format!(
                "[[channel]]\nname = 'oncall'\nkind = 'slack'\nwebhook_url = {:?}",
                self.slack.webhook_url()
            ),
            format!("[[hosted_state]]\nname = 'other'\n[[hosted_state]]\nname = 'prod'\n{settings}"),
        ];
        self.driftd.configure(&tables.join("\n"));
    }

    pub fn resume(&mut self) {
        let mut daemon = self.driftd.daemon();
        daemon.wait_until("the server to listen", || {
            std::net::TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
        self.daemon = Some(daemon);
    }

    pub fn crash(&mut self) {
        self.daemon.take().unwrap().crash();
    }

    pub fn wait_for_alert(&self, words: &str) {
        wait_until(words, || {
            self.slack.messages().iter().any(|message| slack::text_of(message).contains(words))
        });
    }

    /// `driftd state …`, with JSON for an answer.
    #[track_caller]
    pub fn admin(&self, arguments: &[&str]) -> Value {
        self.driftd.run(&[&["state"], arguments, &["--format", "json"]].concat()).succeeds().json()
    }

    /// The `backend` block of a root whose state is `prod`, credentials included.
    pub fn backend(&self) -> String {
        let address = format!("{}/state/prod", self.origin);
        format!(
            "terraform {{\n  backend \"http\" {{\n    address = {address:?}\n    lock_address = {address:?}\n    \
             unlock_address = {address:?}\n    username = \"ci\"\n    password = {DEPLOY:?}\n    retry_max = 0\n  }}\n}}\n"
        )
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Client {
    /// None if the server does not answer.
    pub fn try_as(
        &self,
        secret: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Option<Answer> {
        let request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.origin));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        RUNTIME.block_on(async {
            let answer = request.basic_auth("user", Some(secret)).body(body).send().await.ok()?;
            Some(Answer { status: answer.status().as_u16(), text: answer.text().await.ok()? })
        })
    }

    /// `path` continues the address of `prod`.
    pub fn send(&self, method: &str, path: &str, body: impl ToString) -> Answer {
        self.try_as(DEPLOY, method, &format!("/state/prod{path}"), &[], body.to_string()).unwrap()
    }

    #[track_caller]
    pub fn state(&self) -> Value {
        self.send("GET", "", "").is(200).json()
    }

    pub fn status(&self) -> Value {
        let accept = [("accept", driftd::hosted::model::protocol::STATUS_TYPE)];
        self.try_as(DEPLOY, "GET", "/state/prod", &accept, String::new()).unwrap().json()
    }

    #[track_caller]
    pub fn assert_unlocked(&self) {
        assert_eq!(self.status()["holders"], json!([]));
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Answer {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Answer {
        assert!(self.text.contains(words), "no {words:?} in {}", self.text);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }
}

/// A state of resources of the type `t`, each with a `value`.
pub fn state_of(serial: u64, values: &[(&str, &str)]) -> Value {
    let resources: Vec<Value> = values.iter().map(|(name, value)| resource(name, value)).collect();
    json!({ "version": 4, "serial": serial, "lineage": "one", "outputs": {}, "resources": resources })
}

pub fn resource(name: &str, value: &str) -> Value {
    json!({ "mode": "managed", "type": "t", "name": name, "instances": [{ "attributes": { "value": value } }] })
}

pub fn lock(id: &str) -> Value {
    json!({ "ID": id, "Operation": "OperationTypeApply", "Who": "pipeline@runner" })
}

pub fn claim(written: &[&str], read: &[&str]) -> Value {
    let rows = read.iter().map(|row| (row, "read")).chain(written.iter().map(|row| (row, "write")));
    let rows: serde_json::Map<_, _> =
        rows.map(|(name, access)| (format!("t.{name}"), access.into())).collect();
    json!({ "who": "pipeline@runner", "purpose": "deploy", "rows": rows })
}
