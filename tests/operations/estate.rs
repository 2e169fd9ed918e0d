//! Stacks deployed to the light cloud, and a receiver for what driftd sends.
//!
//! Drift on an object named `tag…` is rated low, on `port…` high, and on any other medium.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::receiver::Receiver;
use crate::lab::site::RATINGS;
pub use crate::lab::site::{BY_HAND, DEPLOYED};
use crate::lab::{Daemon, Driftd, Engine, RestCloud, Root};

pub const EVERY_SECOND: &str = "* * * * * *";
/// Once in four years, so that no test runs into it.
pub const SELDOM: &str = "17 3 29 2 *";

pub struct Estate {
    pub cloud: RestCloud,
    pub receiver: Receiver,
    roots: BTreeMap<String, Root>,
}

impl Estate {
    /// Each stack with the names of its objects.
    pub fn deployed(stacks: &[(&str, &[&str])]) -> Estate {
        let cloud = RestCloud::start();
        let deploy = |(name, objects): &(&str, &[&str])| {
            let code = objects.iter().map(|object| RestCloud::resource(object, &format!("{DEPLOYED:?}"), ""));
            let root = Root::new(Engine::Tofu);
            root.write("provider.tf", &cloud.provider()).write("main.tf", &code.collect::<String>()).deploy();
            (name.to_string(), root)
        };
        let roots = stacks.iter().map(deploy).collect();
        cloud.forget_requests();
        Estate { cloud, receiver: Receiver::start(), roots }
    }

    pub fn root(&self, stack: &str) -> &Root {
        &self.roots[stack]
    }

    /// A `[[stack]]` table, which more keys can follow.
    pub fn stack(&self, name: &str, schedule: &str) -> String {
        format!("[[stack]]\nname = {name:?}\npath = {:?}\nschedule = {schedule:?}\n", self.roots[name].dir())
    }

    /// A configuration that sends its alerts and heartbeats to the receiver. `daemon` holds keys of `[daemon]`.
    pub fn configuration(&self, daemon: &str, tables: &str) -> String {
        let (heartbeat, channel) = (self.receiver.heartbeat(), self.receiver.channel("hook"));
        format!("rule_files = [\"rest.toml\"]\n[daemon]\n{heartbeat}{daemon}\n{tables}\n{channel}{RATINGS}")
    }

    pub fn driftd(&self, daemon: &str, tables: &str) -> Driftd {
        let driftd = Driftd::new();
        driftd.write("rest.toml", RestCloud::RULES);
        driftd.configure(&self.configuration(daemon, tables));
        driftd
    }

    /// Waits out three of the daemon's own seconds, in which it would have begun whatever it meant to.
    #[track_caller]
    pub fn let_it_tick(&self, daemon: &mut Daemon) {
        let before = self.receiver.beats();
        daemon.wait_until("three heartbeats", || self.receiver.beats() > before + 3);
    }
}

pub fn subgraph(object: &str, schedule: &str) -> String {
    format!(
        "[[stack.subgraph]]\nname = {object:?}\nmatch = [\"restapi_object.{object}\"]\nschedule = {schedule:?}\n"
    )
}

pub fn database(url: &str) -> String {
    format!("[database]\nurl = {url:?}\ndigest_key = \"the same on every replica\"\n")
}

#[track_caller]
pub fn status(driftd: &Driftd) -> Value {
    driftd.run(&["status", "--format", "json"]).succeeds().json()
}

#[track_caller]
pub fn time(value: &Value) -> DateTime<Utc> {
    value.as_str().unwrap().parse().unwrap()
}

/// Until the daemon's log has these words so many times.
#[track_caller]
pub fn wait_for_log(daemon: &mut Daemon, words: &str, times: usize) {
    let process = daemon.process();
    crate::lab::wait_until(&format!("{words:?} in the log"), || {
        assert!(process.is_running(), "the daemon ended: {}", process.stderr());
        process.stderr().matches(words).count() >= times
    });
}

/// What the log says of each scan that succeeds.
pub const SCANNED: &str = " scanned ";
