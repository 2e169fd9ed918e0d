//! A real Gitea on loopback, with the private and empty repository `team/infra`.

use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::unistd::{Uid, User, chown};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, clean_command, free_port, run, tool_from};

pub struct Gitea {
    _server: Process,
    home: TempDir,
    port: u16,
    /// What people use.
    own_token: String,
    /// What driftd is given.
    pub token: String,
}

impl Gitea {
    pub fn start() -> Gitea {
        let (home, port) = (TempDir::new().unwrap(), free_port());
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nPATH = {}/gitea.db\n\
             [security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n[log]\nLEVEL = Warn\n",
            home.path().display()
        );
        let file = home.path().join("app.ini");
        std::fs::write(&file, settings).unwrap();
        for path in [home.path(), &file] {
            owner().inspect(|owner| chown(path, Some(owner.uid), Some(owner.gid)).unwrap());
        }
        let admin = |words: &str| run(command(&home).args(words.split(' '))).succeeds().stdout;
        admin("migrate");
        admin(
            "admin user create --username team --random-password --email team@example.com --must-change-password=false",
        );
        let [own_token, token] =
            [("people", "all"), ("driftd", "write:repository,write:issue")].map(|(name, scopes)| {
                let printed = admin(&format!(
                    "admin user generate-access-token -u team -t {name} --scopes {scopes} --raw"
                ));
                printed.split_whitespace().last().unwrap().to_owned()
            });
        let mut server = Process::spawn(command(&home).arg("web"));
        server.wait_until("Gitea", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        let gitea = Gitea { _server: server, home, port, own_token, token };
        let repository = json!({ "name": "infra", "private": true, "default_branch": "main" });
        gitea.call("POST", "user/repos", repository).unwrap();
        gitea
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// With a person's login in it.
    pub fn remote(&self) -> String {
        format!("http://team:{}@127.0.0.1:{}/team/infra.git", self.own_token, self.port)
    }

    /// Its `[[forge]]`.
    pub fn table(&self) -> String {
        format!("[[forge]]\nkind = \"gitea\"\nurl = {:?}\ntoken = {{ env = \"FORGE_TOKEN\" }}\n", self.url())
    }

    /// Gives the password. An organisation is a group in the person's ID tokens.
    pub fn add_person(&self, name: &str, organisation: Option<&str>) -> String {
        let password = uuid::Uuid::new_v4().to_string();
        let words = format!(
            "admin user create --username {name} --password {password} --email {name}@example.com --must-change-password=false"
        );
        run(command(&self.home).args(words.split(' '))).succeeds();
        if let Some(organisation) = organisation {
            self.call("POST", "orgs", json!({ "username": organisation })).unwrap();
            let teams = self.call("GET", &format!("orgs/{organisation}/teams"), Value::Null).unwrap();
            let owners = &serde_json::from_str::<Value>(&teams).unwrap()[0]["id"];
            self.call("PUT", &format!("teams/{owners}/members/{name}"), Value::Null).unwrap();
        }
        password
    }

    /// Registers driftd as a client, and gives its `[sso]` without grants.
    pub fn sso_table(&self, redirect_uri: &str) -> String {
        let wanted =
            json!({ "name": "driftd", "redirect_uris": [redirect_uri], "confidential_client": true });
        let client: Value =
            serde_json::from_str(&self.call("POST", "user/applications/oauth2", wanted).unwrap()).unwrap();
        format!(
            "[sso]\nname = \"Gitea\"\nissuer = \"{}/\"\nclient_id = {}\nclient_secret = {}\n",
            self.url(),
            client["client_id"],
            client["client_secret"]
        )
    }

    /// A path under the repository, such as `pulls/1`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, Value::Null)
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: Value) -> Value {
        let text = self.call(method, &format!("repos/team/infra/{path}"), body).unwrap();
        serde_json::from_str(&text).unwrap_or_default()
    }

    /// Gitea takes in a push a moment after it ends. Until the first, it answers 404 for anything about pull requests.
    pub fn wait_for_first_push(&self) {
        super::wait_until("the first push", || {
            self.call("GET", "repos/team/infra/pulls", Value::Null).is_ok()
        });
    }

    /// The state of each pull request, the oldest first.
    pub fn states(&self) -> Vec<String> {
        let mut pulls = self.get("pulls?state=all").as_array().unwrap().clone();
        pulls.sort_by_key(|pull| pull["number"].as_u64());
        pulls.iter().map(|pull| pull["state"].as_str().unwrap().to_owned()).collect()
    }

    pub fn comments(&self, number: u64) -> Vec<String> {
        let comments = self.get(&format!("issues/{number}/comments"));
        comments
            .as_array()
            .unwrap()
            .iter()
            .map(|comment| comment["body"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Squashes it, with its description as the message. Gitea first takes a moment to see that it can be merged.
    pub fn merge(&self, number: u64) {
        let wanted =
            json!({ "Do": "squash", "MergeMessageField": self.get(&format!("pulls/{number}"))["body"] });
        let path = format!("repos/team/infra/pulls/{number}/merge");
        super::wait_until("the merge", || self.call("POST", &path, wanted.clone()).is_ok());
    }

    /// As the page of a pull request shows it.
    pub fn html_of(&self, markdown: &Value) -> String {
        let wanted = json!({ "Text": markdown, "Mode": "comment", "Context": "/team/infra" });
        self.call("POST", "markdown", wanted).unwrap()
    }

    fn call(&self, method: &str, path: &str, body: Value) -> Result<String, String> {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let request = client.request(method.parse().unwrap(), format!("{}/api/v1/{path}", self.url()));
        let request = if body.is_null() { request } else { request.json(&body) }.bearer_auth(&self.own_token);
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let response = request.send().await.unwrap();
            let (status, text) = (response.status(), response.text().await.unwrap());
            if status.is_success() { Ok(text) } else { Err(format!("{method} {path}: {status} {text}")) }
        })
    }
}

/// Gitea refuses to run as root, so root lends it this account.
fn owner() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().expect("a user nobody"))
}

fn command(home: &TempDir) -> Command {
    let program = tool_from("gitea", "gitea");
    let path = format!("{}:/usr/bin:/bin", program.parent().unwrap().display());
    let mut command = clean_command(program);
    command.env("HOME", home.path()).env("PATH", path).env("USER", "git").current_dir(home.path());
    command.arg("-w").arg(home.path()).arg("-c").arg(home.path().join("app.ini"));
    if let Some(owner) = owner() {
        command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
    }
    command
}
