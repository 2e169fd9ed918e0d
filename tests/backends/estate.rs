//! A team's setup: a pipeline that deploys from its own checkout, and a driftd that watches another one,
//! which nobody has initialised. They share only the backend and the cloud.

use std::ops::Deref;

use crate::lab::site::*;
use crate::lab::{
    Driftd, Engine, Fault, Moto, Process, Report, RestCloud, Root, Slack, clean_command, run, tool_from,
};

/// Keeps the second look, without the usual wait for it.
pub const SHORT_SETTLE: &str = "settle_time = \"10ms\"\n";
/// What a deploy from a commit that driftd's checkout lacks gives to `tag`.
pub const NEWER: &str = "newer";

pub struct Estate {
    pub site: Site,
    pub pipeline: Root,
    pub slack: Slack,
}

impl Estate {
    /// The objects `tag` and `port`, not applied yet. `pipeline` brings its engine and its credentials,
    /// which driftd gets too.
    pub fn written(pipeline: Root, backend: &str) -> Estate {
        let cloud = RestCloud::start();
        let root = Root::new(pipeline.engine()).with_env(pipeline.env().clone());
        for checkout in [&root, &pipeline] {
            checkout.write("backend.tf", backend).write("provider.tf", &cloud.provider());
            checkout.write("main.tf", &code(DEPLOYED));
        }
        let site = Site { driftd: Driftd::beside(&root), root, cloud };
        let estate = Estate { site, pipeline, slack: Slack::start() };
        estate.write("rest.toml", RestCloud::RULES);
        estate.configure("");
        estate
    }

    pub fn deployed_by(pipeline: Root, backend: &str) -> Estate {
        let estate = Estate::written(pipeline, backend);
        estate.pipeline.deploy();
        estate.cloud.forget_requests();
        estate
    }

    pub fn deployed(engine: Engine, backend: &str, env: Vec<(String, String)>) -> Estate {
        Estate::deployed_by(Root::new(engine).with_env(env), backend)
    }

    /// Deployed by the oldest engine of its kind, which is also the one that driftd finds.
    pub fn deployed_by_oldest(engine: Engine, backend: &str, env: Vec<(String, String)>) -> Estate {
        let folder = tool_from("old-engines", engine.name()).with_file_name("");
        let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
        let pipeline = Root::new(engine).with_engine_from("old-engines").with_env(env);
        Estate::deployed_by(pipeline.with_env([("PATH", path)]), backend)
    }

    /// `more` continues the stack's table.
    pub fn configure(&self, more: &str) {
        self.site.configure(&format!("{SHORT_SETTLE}{more}\n{}", slack_channel(&self.slack)));
    }

    /// Changes how driftd is run.
    pub fn with_driftd(mut self, change: impl FnOnce(Driftd) -> Driftd) -> Estate {
        self.site.driftd = change(self.site.driftd);
        self
    }

    /// Returns once the cloud has the new value. The deploy then waits, with the lock, until the cloud is healed.
    pub fn start_newer_deploy(&self) -> Process {
        self.pipeline.write("main.tf", &code(NEWER));
        self.cloud.inject("PUT", "tag", Fault::StallAnswer);
        let mut deploy = Process::spawn(&mut self.pipeline.command(&["apply", "-auto-approve"]));
        deploy.wait_until("the deploy's write", || self.cloud.value("tag") == NEWER);
        deploy
    }

    pub fn finish(&self, deploy: Process) {
        self.cloud.heal();
        deploy.wait().succeeds();
    }

    /// An object's value, as the backend's state has it.
    pub fn stored(&self, name: &str) -> String {
        let state = self.pipeline.state();
        let resource =
            state["resources"].as_array().unwrap().iter().find(|resource| resource["name"] == name);
        let data = resource.unwrap()["instances"][0]["attributes"]["data"].as_str().unwrap();
        serde_json::from_str::<serde_json::Value>(data).unwrap()["value"].as_str().unwrap().to_owned()
    }

    /// The alerts so far that have these words.
    pub fn alerts_about(&self, words: &str) -> Vec<String> {
        slack_texts(&self.slack).into_iter().filter(|text| text.contains(words)).collect()
    }

    /// Runs in the pipeline's checkout what an alert tells a person to run there.
    pub fn follow_advice(&self, command: &str) {
        let pipeline = &self.pipeline;
        let mut shell = clean_command("sh");
        shell.current_dir(pipeline.path()).envs(pipeline.env()).env("TF_CLI_ARGS_force_unlock", "-force");
        run(shell.args(["-c", command])).succeeds();
    }
}

impl Deref for Estate {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

pub fn code(tag: &str) -> String {
    object_valued("tag", tag) + &object("port")
}

pub fn block(kind: &str, arguments: &str) -> String {
    format!("terraform {{\n  backend {kind:?} {{\n{arguments}\n  }}\n}}\n")
}

/// The bucket `states` and the table `locks`.
pub fn bucket_and_table() -> Moto {
    let moto = Moto::start();
    moto.python(
        "boto3.client('s3').create_bucket(Bucket='states')\n\
         boto3.client('dynamodb').create_table(TableName='locks', BillingMode='PAY_PER_REQUEST',\
           KeySchema=[{'AttributeName': 'LockID', 'KeyType': 'HASH'}],\
           AttributeDefinitions=[{'AttributeName': 'LockID', 'AttributeType': 'S'}])",
    );
    moto
}

pub fn s3(key: &str, more: &str) -> String {
    block("s3", &format!("bucket = \"states\"\nkey = {key:?}\n{more}"))
}

pub fn notes(report: &Report) -> String {
    let notes = report.stack()["notes"].as_array().unwrap().iter();
    notes.map(|note| format!("{}\n", note.as_str().unwrap())).collect()
}

#[track_caller]
pub fn error(report: &Report) -> &str {
    report.stack()["error"].as_str().unwrap_or_else(|| panic!("no error: {}", report.output))
}

/// The rest of the line after `words`.
#[track_caller]
pub fn after<'a>(text: &'a str, words: &str) -> &'a str {
    let (_, rest) = text.split_once(words).unwrap_or_else(|| panic!("no {words:?} in: {text}"));
    rest.lines().next().unwrap_or_default()
}
