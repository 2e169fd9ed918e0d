//! A real Vault, in memory and on loopback.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Output, Process, clean_command, cli_configuration, free_port, run, tool_from};

const TOKEN: &str = "vault-test-root-token";

pub struct Vault {
    _server: Process,
    port: u16,
    home: TempDir,
}

impl Vault {
    pub fn start() -> Vault {
        let (home, port) = (TempDir::new().unwrap(), free_port());
        let mut command = clean_command(tool_from("servers", "vault"));
        command.env("HOME", home.path()).args(["server", "-dev", "-dev-no-store-token"]);
        command
            .args([format!("-dev-root-token-id={TOKEN}"), format!("-dev-listen-address=127.0.0.1:{port}")]);
        let mut server = Process::spawn(&mut command);
        server.wait_until("Vault", || run(client(port, &home).args(["token", "lookup"])).code == Some(0));
        Vault { _server: server, port, home }
    }

    /// The environment that offers the Vault provider, and points it here.
    pub fn env(&self) -> Vec<(String, String)> {
        let providers = cli_configuration("servers").display().to_string();
        [access(self.port), vec![("TF_CLI_CONFIG_FILE".to_owned(), providers)]].concat()
    }

    /// Runs `vault`, which must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Output {
        run(client(self.port, &self.home).args(arguments)).succeeds()
    }

    /// The `data` that Vault has at a path.
    #[track_caller]
    pub fn read(&self, path: &str) -> Value {
        self.run(&["read", "-format=json", path]).json()["data"].take()
    }
}

fn access(port: u16) -> Vec<(String, String)> {
    vec![("VAULT_ADDR".into(), format!("http://127.0.0.1:{port}")), ("VAULT_TOKEN".into(), TOKEN.into())]
}

fn client(port: u16, home: &TempDir) -> Command {
    let mut command = clean_command(tool_from("servers", "vault"));
    command.env("HOME", home.path()).envs(access(port));
    command
}
