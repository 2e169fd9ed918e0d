//! An AWS of one's own.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{Process, clean_command, free_port, run, tool};

pub struct Moto {
    process: Process,
    port: u16,
}

impl Moto {
    pub fn start() -> Moto {
        let port = free_port();
        let mut command = clean_command(tool("moto_server"));
        let mut process = Process::spawn(command.args(["-H", "127.0.0.1", "-p", &port.to_string()]));
        process.wait_until("moto to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Moto { process, port }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The environment that points any AWS client here.
    pub fn env(&self) -> Vec<(String, String)> {
        let url = self.url();
        [
            ("AWS_ENDPOINT_URL", url.as_str()),
            ("AWS_ACCESS_KEY_ID", "testing"),
            ("AWS_SECRET_ACCESS_KEY", "testing"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_DEFAULT_REGION", "us-east-1"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
    }

    /// Requests served so far. Moto logs each before it answers.
    pub fn api_calls(&self) -> usize {
        self.process.stderr().lines().filter(|line| line.contains(" HTTP/1.1")).count()
    }

    /// One boto3 call: `call("logs", "delete_log_group", json!({"logGroupName": "x"}))`.
    #[track_caller]
    pub fn call(&self, service: &str, operation: &str, arguments: Value) -> Value {
        self.python(&format!(
            "result = boto3.client({service:?}).{operation}(**json.loads({}))",
            Value::from(arguments.to_string())
        ))
    }

    /// Runs statements with `boto3` and `json` imported, and returns what they assign to `result`.
    #[track_caller]
    pub fn python(&self, statements: &str) -> Value {
        let program = format!(
            "import boto3, json\nresult = None\n{statements}\nprint(json.dumps(result, default=str))"
        );
        run(self.interpreter().args(["-c", &program])).succeeds().json()
    }

    /// Runs a Python file in `folder`, and returns what it prints.
    #[track_caller]
    pub fn script(&self, folder: &Path, file: &Path, arguments: &[&str]) -> String {
        run(self.interpreter().current_dir(folder).arg(file).args(arguments)).succeeds().stdout
    }

    fn interpreter(&self) -> Command {
        let mut command = clean_command(tool("python"));
        command.envs(self.env());
        command
    }
}
