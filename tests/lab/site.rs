//! The fixture of most journeys: a root deployed to the light cloud, and a driftd that watches it as `prod`.
//!
//! Drift on an object named `tag…` is rated low, on `port…` high, and on any other medium.

use std::ops::Deref;

use super::{Driftd, Engine, Report, RestCloud, Root, Slack, Wrapper, slack};

pub const TAG: &str = "restapi_object.tag";
pub const PORT: &str = "restapi_object.port";
/// What each [`object`] is deployed with.
pub const DEPLOYED: &str = "deployed";
/// What people set by hand.
pub const BY_HAND: &str = "by hand";
pub const AUTO_REVERT: &str = "[revert]\nauto = true\n";

pub const RATINGS: &str = r#"
[[rule]]
resource = "restapi_object.tag*"
attribute = "data"
severity = "low"

[[rule]]
resource = "restapi_object.port*"
attribute = "data"
severity = "high"
"#;

pub struct Site {
    pub driftd: Driftd,
    pub root: Root,
    pub cloud: RestCloud,
}

impl Site {
    /// `code` goes into `main.tf`. Nothing is applied yet.
    pub fn written(engine: Engine, code: &[String]) -> Site {
        let cloud = RestCloud::start();
        let root = Root::new(engine);
        root.write("provider.tf", &cloud.provider()).write("main.tf", &code.concat());
        let site = Site { driftd: Driftd::beside(&root), root, cloud };
        site.driftd.write("rest.toml", RestCloud::RULES);
        site.configure("");
        site
    }

    pub fn deployed_by(engine: Engine, code: &[String]) -> Site {
        let site = Site::written(engine, code);
        site.root.deploy();
        site.cloud.forget_requests();
        site
    }

    pub fn deployed(code: &[String]) -> Site {
        Site::deployed_by(Engine::Tofu, code)
    }

    /// Unrelated objects with these names, each edited by hand since it was deployed.
    pub fn drifted(names: &[&str]) -> Site {
        let site = Site::deployed(&names.iter().map(|name| object(name)).collect::<Vec<_>>());
        names.iter().for_each(|name| site.cloud.edit(name, BY_HAND));
        site
    }

    /// Replaces the configuration. `more` continues the stack's table.
    pub fn configure(&self, more: &str) {
        let stack = format!("[[stack]]\nname = \"prod\"\npath = {:?}", self.root.dir());
        self.driftd.configure(&format!("rule_files = [\"rest.toml\"]\n{stack}\n{more}\n{RATINGS}"));
    }

    /// Replaces the code, and does not deploy it.
    pub fn merge(&self, code: &[String]) {
        self.root.write("main.tf", &code.concat());
    }

    /// Puts a wrapper between driftd and the engine.
    pub fn wrapped(mut self) -> (Site, Wrapper) {
        let wrapper = Wrapper::around(self.root.engine());
        self.driftd = self.driftd.with_engine(wrapper.path());
        (self, wrapper)
    }

    /// Scans, and returns the ID of the object's `out_of_band` finding.
    #[track_caller]
    pub fn found(&self, address: &str) -> String {
        self.scan(&[]).exits(2).id(address, "out_of_band")
    }

    #[track_caller]
    pub fn assert_nothing_written(&self) {
        assert_eq!(self.cloud.writes(), [""; 0]);
    }
}

impl Deref for Site {
    type Target = Driftd;

    fn deref(&self) -> &Driftd {
        &self.driftd
    }
}

pub fn object(name: &str) -> String {
    object_with(name, "")
}

/// `more` continues the resource's block.
pub fn object_with(name: &str, more: &str) -> String {
    RestCloud::resource(name, &format!("{DEPLOYED:?}"), more)
}

pub fn object_valued(name: &str, value: &str) -> String {
    RestCloud::resource(name, &format!("{value:?}"), "")
}

pub fn object_after(name: &str, dependency: &str) -> String {
    object_with(name, &format!("depends_on = [restapi_object.{dependency}]"))
}

/// `terraform_data.NAME`, which a new key replaces. The light cloud's objects only update in place.
pub fn table(name: &str, key: &str, lifecycle: &str) -> String {
    format!(
        "resource \"terraform_data\" {name:?} {{\n  triggers_replace = {key:?}\n  lifecycle {{ {lifecycle} }}\n}}\n"
    )
}

fn moved(from: &str, to: &str) -> String {
    format!("moved {{\n  from = restapi_object.{from}\n  to   = restapi_object.{to}\n}}\n")
}

/// The object `from` under the label `to`, and the `moved` block that says so.
pub fn renamed(from: &str, to: &str) -> String {
    object(from).replacen(&format!("{from:?}"), &format!("{to:?}"), 1) + &moved(from, to)
}

pub fn subgraph(name: &str, pattern: &str) -> String {
    format!("[[stack.subgraph]]\nname = {name:?}\nmatch = [{pattern:?}]\n")
}

pub fn slack_channel(slack: &Slack) -> String {
    format!("[[channel]]\nname = \"oncall\"\nkind = \"slack\"\nwebhook_url = {:?}\n", slack.webhook_url())
}

pub fn slack_texts(slack: &Slack) -> Vec<String> {
    slack.messages().iter().map(slack::text_of).collect()
}

/// The addresses that have drift, sorted.
pub fn drifted(report: &Report) -> Vec<&str> {
    let drift = report.verdicts().into_iter().filter(|(_, kind)| is_drift(kind));
    drift.map(|(address, _)| address).collect()
}

pub fn is_drift(kind: &str) -> bool {
    ["out_of_band", "deleted", "conflict"].contains(&kind)
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &str) {
    assert!(text.to_lowercase().contains(&words.to_lowercase()), "no {words:?} in: {text}");
}
