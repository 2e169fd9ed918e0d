//! An AWS of one's own.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{Process, clean_command, free_port, project_path, run, tool};

pub struct Moto {
    process: Process,
    port: u16,
}

impl Moto {
    pub fn start() -> Moto {
        Moto::serve(clean_command(tool("python")))
    }

    /// With the policies that AWS manages, which take a moment to load.
    pub fn with_managed_policies() -> Moto {
        let mut command = clean_command(tool("python"));
        command.env("MOTO_IAM_LOAD_MANAGED_POLICIES", "true");
        Moto::serve(command)
    }

    fn serve(mut command: Command) -> Moto {
        let port = free_port();
        command.arg(project_path("tests/lab/serve_moto.py")).arg(port.to_string());
        let mut process = Process::spawn(&mut command);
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
        // Collecting garbage, as it goes and at its end, would double the time that it takes.
        let program = format!(
            "import gc\ngc.disable()\nimport boto3, json\nresult = None\n{statements}\n\
             print(json.dumps(result, default=str))\ngc.freeze()"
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

#[test]
fn a_call_that_is_sent_again_gets_its_first_answer_and_a_new_call_does_not() {
    let statuses = Moto::start().python(
        r#"
client, result = boto3.client('dynamodb'), []
client.create_table(TableName='locks', BillingMode='PAY_PER_REQUEST',
    KeySchema=[{'AttributeName': 'id', 'KeyType': 'HASH'}],
    AttributeDefinitions=[{'AttributeName': 'id', 'AttributeType': 'S'}])
client.meta.events.register('before-send',
    lambda request, **_: request.headers.update({'amz-sdk-invocation-id': call}))
for call in ['first', 'first', 'second']:
    try:
        answer = client.delete_table(TableName='locks')
    except client.exceptions.ResourceNotFoundException as error:
        answer = error.response
    result.append(answer['ResponseMetadata']['HTTPStatusCode'])
"#,
    );
    assert_eq!(statuses, serde_json::json!([200, 200, 400]));
}
