//! A daemon that scans when it is asked, and what each scan took.

use std::fs;
use std::net::TcpStream;
use std::ops::Deref;

use nix::sys::signal::Signal;

use crate::fastpath::watched::{FELL_BACK, Watched};
use crate::lab::site::object;
use crate::lab::{Engine, Output, Report, RestCloud, Root, free_port, wait_until};
use crate::web::served::{Served, YEARLY, server, tokens};

pub const OUT_OF_BAND: &str = "out_of_band";
pub const KEEP_WARM: &str = "[fast_path]\nkeep_warm = [\"hashicorp/restapi\"]\n";
/// So that no failed scan is tried again unasked.
const NO_RETRIES: &str = "[daemon]\nretry_after = \"1h\"\n";

pub struct Asked {
    pub served: Served,
    pub site: Watched,
}

pub struct Scan {
    pub report: Report,
    /// The engine's `plan` and `show` commands.
    pub plans: Vec<String>,
}

/// A deployed root with these unrelated objects.
pub fn root_with(cloud: &RestCloud, names: &[&str]) -> Root {
    let root = Root::new(Engine::Tofu);
    root.write("provider.tf", &cloud.provider());
    root.write("main.tf", &names.iter().map(|name| object(name)).collect::<String>()).deploy();
    root
}

/// The `terraform` block for a root whose test writes the `provider` blocks.
pub const REQUIRES_RESTAPI: &str =
    "terraform {\n required_providers {\n  restapi = { source = \"hashicorp/restapi\" }\n }\n}\n";

/// `data.restapi_object.NAME`, whose `api_data.value` is that object's. `more` continues the block.
pub fn lookup(name: &str, more: &str) -> String {
    format!(
        "data \"restapi_object\" {name:?} {{\n path = \"/objects\"\n search_key = \"id\"\n search_value = {name:?}\n {more}\n}}\n"
    )
}

/// The objects that were read since the last look, sorted, and as often as they were.
pub fn take_reads(cloud: &RestCloud) -> Vec<String> {
    let mut reads: Vec<_> = cloud.requests().into_iter().map(|request| request.id).collect();
    reads.sort();
    cloud.forget_requests();
    reads
}

impl Asked {
    /// Also gives the first scan. `more` continues the stack's table.
    pub fn start(root: Root, more: &str) -> (Asked, Scan) {
        Asked::start_with(Watched::new(root, ""), more, &[])
    }

    pub fn start_with(site: Watched, more: &str, flags: &[&str]) -> (Asked, Scan) {
        let port = free_port();
        site.configure(&configuration(port, more));
        _ = fs::remove_dir_all(site.driftd.data_dir().join("reports"));
        let mut daemon = site.driftd.daemon_with(flags);
        daemon.wait_until("the port", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        let mut asked = Asked { served: Served { daemon, url: format!("http://127.0.0.1:{port}") }, site };
        let first = asked.next_scan();
        (asked, first)
    }

    #[track_caller]
    pub fn scan(&mut self) -> Scan {
        self.ask("");
        self.next_scan()
    }

    #[track_caller]
    pub fn scan_of(&mut self, subgraph: &str) -> Scan {
        self.ask(&format!("?subgraph={subgraph}"));
        self.next_scan()
    }

    #[track_caller]
    pub fn ask(&self, query: &str) {
        self.site.take_runs();
        self.served.api("POST", &format!("/stacks/prod/scan{query}"), "").is(202);
    }

    /// Takes its report out of the folder, so that the next one is known when it comes.
    #[track_caller]
    pub fn next_scan(&mut self) -> Scan {
        let latest = self.site.driftd.data_dir().join("reports/prod/latest.json");
        self.served.daemon.wait_until("a scan's report", || latest.exists());
        let stdout = fs::read_to_string(&latest).unwrap();
        fs::remove_file(latest).unwrap();
        let mut plans = self.site.take_runs();
        plans.retain(|run| run.contains(" plan ") || run.contains(" show "));
        let output = Output { command: plans.join("; "), code: None, stdout, stderr: self.log() };
        Scan { report: Report::of(output), plans }
    }

    pub fn reload(&mut self, more: &str) {
        let reloads = |log: String| log.matches("reloaded").count();
        let before = reloads(self.log());
        self.site.configure(&configuration(self.served.port(), more));
        self.served.daemon.process().signal(Signal::SIGHUP);
        wait_until("the reload", || reloads(self.log()) > before);
    }

    pub fn log(&mut self) -> String {
        self.served.daemon.process().stderr()
    }

    /// Stops the daemon, which must have kept to the fast path, and left none of these secrets anywhere.
    #[track_caller]
    pub fn stop(self, secrets: &[&str]) -> Watched {
        let written = |secret| self.site.driftd.files_holding(secret);
        let while_running: Vec<_> = secrets.iter().copied().flat_map(written).collect();
        assert!(while_running.is_empty(), "{while_running:?}");
        let output = self.served.daemon.stop().succeeds();
        secrets.iter().copied().chain([FELL_BACK]).fold(output, Output::never_says);
        self.site
    }
}

impl Deref for Asked {
    type Target = Watched;

    fn deref(&self) -> &Watched {
        &self.site
    }
}

fn configuration(port: u16, more: &str) -> String {
    format!("{YEARLY}{more}\n{NO_RETRIES}{}{}", server(port), tokens())
}

impl Scan {
    #[track_caller]
    pub fn read_directly(&self) -> u64 {
        self.report.stack()["read_directly"].as_u64().unwrap_or(0)
    }

    pub fn has_probed(&self) -> bool {
        self.plans.iter().any(|run| run.contains("-refresh-only") && run.contains("-detailed-exitcode"))
    }

    /// It saw so many resources, and ran no plan at all.
    #[track_caller]
    pub fn quiet_on(self, resources: u64) -> Scan {
        assert_eq!((self.read_directly(), self.plans.len()), (resources, 0), "{}", self.report.output);
        self
    }

    /// The engine probed all but so many resources.
    #[track_caller]
    pub fn probes_all_but(self, resources: u64) -> Scan {
        assert_eq!((self.read_directly(), self.has_probed()), (resources, true), "{}", self.report.output);
        self
    }

    /// It did not fail, and these are its findings.
    #[track_caller]
    pub fn lists(self, findings: &[(&str, &str)]) -> Scan {
        assert!(self.report.stack()["error"].is_null(), "{}", self.report.output);
        Scan { report: self.report.lists(findings), plans: self.plans }
    }

    #[track_caller]
    pub fn fails(self, cause: &str) -> Scan {
        let stack = self.report.stack();
        let names_it = stack["error"].as_str().is_some_and(|error| error.contains(cause));
        assert!(stack["status"] == "error" && names_it, "{}", self.report.output);
        self
    }

    /// What a finding says that the cloud has.
    #[track_caller]
    pub fn real(&self, address: &str) -> String {
        self.report.finding(address, OUT_OF_BAND)["changes"][0]["real"].to_string()
    }
}
