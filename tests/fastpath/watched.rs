//! A root that the built program watches, with a record of which engine runs were relayed.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::harness::{is_alive, rest_root};
use crate::lab::{Daemon, Driftd, Engine, Moment, Report, RestCloud, Root, Wrapper, write_script};

pub const WEB: &str = "restapi_object.web";
pub const FELL_BACK: &str = "the plain engine was used, not the fast path";
pub const EVERY_SECOND: &str = "schedule = \"* * * * * *\"\n";

/// `spoil` holds what a relayed run prints in place of running.
const SPY: &str = r#"#!/bin/sh
here=$(dirname "$0")
if [ -n "$TF_REATTACH_PROVIDERS" ]; then way=relayed; else way=plain; fi
echo "$way $*" >>"$here/runs"
if [ "$way" = relayed ] && [ -f "$here/spoil" ]; then cat "$here/spoil" >&2; exit 1; fi
exec "ENGINE" "$@"
"#;

pub struct Watched {
    pub driftd: Driftd,
    pub root: Root,
    wrapper: Wrapper,
}

impl Watched {
    /// `more` continues the stack's table.
    pub fn new(root: Root, more: &str) -> Watched {
        let (driftd, wrapper) = (Driftd::beside(&root), Wrapper::around(root.engine()));
        let spy = driftd.home().join(root.engine().name());
        write_script(&spy, &SPY.replace("ENGINE", wrapper.path().to_str().unwrap()));
        driftd.write("rest.toml", RestCloud::RULES);
        let watched = Watched { driftd: driftd.with_engine(spy), root, wrapper };
        watched.configure(more);
        watched
    }

    pub fn light(engine: Engine, more: &str) -> (Watched, RestCloud) {
        let cloud = RestCloud::start();
        (Watched::new(rest_root(engine, &cloud), more), cloud)
    }

    pub fn configure(&self, more: &str) {
        let stack = format!("[[stack]]\nname = \"prod\"\npath = {:?}", self.root.dir());
        self.driftd.configure(&format!("rule_files = [\"rest.toml\"]\n{stack}\n{more}\n"));
    }

    /// Each engine run since the last look: `relayed` or `plain`, and its arguments.
    pub fn take_runs(&self) -> Vec<String> {
        let runs = fs::read_to_string(self.driftd.home().join("runs")).unwrap_or_default();
        self.driftd.write("runs", "");
        runs.lines().map(str::to_owned).collect()
    }

    /// As `relayed probe`, `plain code` or `relayed correction`.
    pub fn take_plans(&self) -> Vec<String> {
        let describe = |run: &String| {
            let (way, options) = run.split_once(" plan ")?;
            let purpose = match options.split(' ').next()? {
                "-refresh-only" => "probe",
                "-refresh=false" => "code",
                _ => "correction",
            };
            Some(format!("{way} {purpose}"))
        };
        self.take_runs().iter().filter_map(describe).collect()
    }

    /// Starts the daemon, and holds it before the probe of its second scan.
    pub fn daemon_after_one_scan(&self) -> Daemon {
        self.wrapper.pause(Moment::Before, "^plan -refresh-only");
        let mut daemon = self.driftd.daemon();
        self.wrapper.wait_for_pause(daemon.process());
        self.let_one_scan_run(&mut daemon);
        daemon
    }

    /// Lets the held probe go, and holds the next.
    pub fn let_one_scan_run(&self, daemon: &mut Daemon) {
        self.wrapper.pause(Moment::Before, "^plan -refresh-only");
        self.wrapper.resume();
        self.wrapper.wait_for_pause(daemon.process());
    }

    /// Lets the held probe go, and holds no other.
    pub fn let_go(&self) {
        self.wrapper.resume();
    }

    /// The provider processes that work in the root, whoever started them.
    pub fn providers(&self) -> BTreeSet<u32> {
        let is_ours = |pid: &u32| {
            let link = |name| fs::read_link(format!("/proc/{pid}/{name}")).unwrap_or_else(|_| PathBuf::new());
            link("cwd") == self.root.path() && link("exe").to_string_lossy().contains("terraform-provider-")
        };
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let pids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(is_ours).filter(|pid| is_alive(*pid)).collect()
    }
}

/// What the report says of the fast path.
pub fn remarks(report: &Report) -> String {
    let notes = report.stack()["notes"].as_array().into_iter().flatten().filter_map(|note| note.as_str());
    notes.filter(|note| note.contains("fast path")).collect()
}
