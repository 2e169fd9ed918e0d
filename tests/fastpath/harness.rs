//! A pool with folders of its own, and engine runs through it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use driftd::engine::fastpath::{self, Attachment, ProviderPool, Settings, Unavailable};
use driftd::engine::hcl::Dialect;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::lab::{Engine, RestCloud, Root, run, wait_until};

pub struct Fast {
    pub pool: ProviderPool,
    pub settings: Settings,
    pub runtime: Runtime,
    _home: TempDir,
}

impl Fast {
    /// As shipped, but keeping the light provider warm too.
    pub fn new() -> Fast {
        Fast::with(|_| {})
    }

    pub fn with(adjust: impl FnOnce(&mut Settings)) -> Fast {
        let home = TempDir::new().unwrap();
        let mut settings = Settings::new(home.path().join("cache"), home.path());
        settings.keep_warm = ["hashicorp/aws", "hashicorp/restapi"].map(str::to_owned).into();
        adjust(&mut settings);
        Fast {
            pool: ProviderPool::new(settings.clone()),
            settings,
            runtime: Runtime::new().unwrap(),
            _home: home,
        }
    }

    pub fn attach(&self, root: &Root) -> Result<Attachment, Unavailable> {
        self.attach_as("prod", root, &state_types(root))
    }

    pub fn attach_as(
        &self,
        stack: &str,
        root: &Root,
        types: &BTreeSet<String>,
    ) -> Result<Attachment, Unavailable> {
        self.runtime.block_on(self.pool.attach(&fastpath::RootView {
            stack,
            dialect: if root.engine() == Engine::Tofu { Dialect::OpenTofu } else { Dialect::Terraform },
            working_dir: root.path(),
            data_dir: Path::new(".terraform"),
            environment: &environment(root),
            state_types: types,
        }))
    }

    /// Attaches, plans and shows, and waits until the pool has its processes back.
    #[track_caller]
    pub fn plan(&self, root: &Root, arguments: &[&str]) -> Value {
        let mut attachment = self.attach(root).unwrap();
        self.runtime.block_on(async { attachment.start_providers() });
        self.finish(attachment, root, arguments)
    }

    #[track_caller]
    pub fn finish(&self, attachment: Attachment, root: &Root, arguments: &[&str]) -> Value {
        run(attached(root, &attachment, &["plan", "-out=fast.tfplan"]).args(arguments)).succeeds();
        let plan = run(&mut attached(root, &attachment, &["show", "-json", "fast.tfplan"])).succeeds().json();
        assert_eq!(attachment.trouble(), None);
        drop(attachment);
        self.settle();
        comparable(plan)
    }

    pub fn settle(&self) {
        wait_until("the processes to be given back", || self.pool.running().iter().all(|one| !one.in_use));
    }

    pub fn configured_pids(&self) -> BTreeSet<u32> {
        self.pool.running().iter().filter(|one| one.configured).map(|one| one.pid).collect()
    }
}

impl Drop for Fast {
    fn drop(&mut self) {
        self.runtime.block_on(self.pool.shut_down());
    }
}

pub fn attached(root: &Root, attachment: &Attachment, arguments: &[&str]) -> Command {
    let mut command = root.command(arguments);
    command.envs([attachment.environment()]);
    command
}

#[track_caller]
pub fn plain_plan(root: &Root, arguments: &[&str]) -> Value {
    comparable(root.plan(arguments))
}

/// A deployed root with `restapi_object.web`. The provider speaks protocol 6.
pub fn rest_root(engine: Engine, cloud: &RestCloud) -> Root {
    let root = Root::new(engine);
    root.write("main.tf", &(cloud.provider() + &RestCloud::resource("web", "1", ""))).deploy();
    root
}

pub fn crash(pid: u32) {
    kill(Pid::from_raw(pid.try_into().unwrap()), Signal::SIGKILL).unwrap();
}

/// A zombie has ended, whoever is slow to collect it.
pub fn is_alive(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn state_types(root: &Root) -> BTreeSet<String> {
    let state: Value = serde_json::from_str(&root.read("terraform.tfstate")).unwrap();
    state["resources"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["type"].as_str().unwrap().to_owned())
        .collect()
}

fn environment(root: &Root) -> BTreeMap<OsString, OsString> {
    root.command(&[]).get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect()
}

/// Without what differs between any two runs.
fn comparable(mut plan: Value) -> Value {
    plan.as_object_mut().unwrap().remove("timestamp");
    if let Some(attributes) = plan.get_mut("relevant_attributes").and_then(Value::as_array_mut) {
        attributes.sort_by_key(Value::to_string);
    }
    plan
}
