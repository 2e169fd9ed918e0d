//! The units, as systemd reads them and as driftd runs under them. No systemd is running.

use std::fs::read_to_string;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use nix::sys::signal::Signal;

use super::host::Host;
use super::readers::system_tool;
use crate::lab::site::{PORT, slack_texts};
use crate::lab::{Driftd, Process, free_port, project_path, run};

const SERVICES: [&str; 2] = ["driftd.service", "driftd-scan.service"];
const BINARY: &str = "/usr/local/bin/driftd";

#[test]
fn systemd_accepts_the_units_without_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let units = [SERVICES[0], SERVICES[1], "driftd-scan.timer"].map(|name| {
        let path = folder.path().join(name);
        std::fs::write(&path, shipped(name).replace(BINARY, env!("CARGO_BIN_EXE_driftd"))).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o644)).unwrap();
        path
    });
    // An unknown key or a bad value is only a warning, with the unit's name in it.
    run(system_tool("systemd-analyze").args(["verify", "--man=no"]).args(units))
        .succeeds()
        .never_says("driftd");
}

#[test]
fn each_service_has_an_exposure_of_3_or_lower() {
    for name in SERVICES {
        let mut analyze = system_tool("systemd-analyze");
        analyze
            .args(["security", "--offline=true", "--threshold=30"])
            .arg(project_path("deploy/systemd").join(name));
        run(&mut analyze).succeeds().says("overall exposure level");
    }
}

#[test]
fn the_service_reports_ready_feeds_the_watchdog_reloads_and_says_when_it_stops() {
    let (host, mut command) = installed("driftd.service");
    let mut manager = Manager::new(&mut command);
    let mut daemon = Process::spawn(&mut command);
    daemon.wait_until("READY", || manager.heard("READY=1") > 0);
    assert_eq!(host.server.status("/readyz"), 200);
    daemon.wait_until("the alert", || {
        manager.heard("WATCHDOG=1") >= 3 && slack_texts(&host.slack).concat().contains(PORT)
    });
    assert!(manager.heard("STATUS=watching 1 stack") > 0);

    daemon.signal(Signal::SIGHUP);
    let fed = manager.heard("WATCHDOG=1");
    daemon.wait_until("the watchdog after a reload", || manager.heard("WATCHDOG=1") > fed + 2);
    assert_eq!(manager.heard("STOPPING=1"), 0);
    daemon.signal(Signal::SIGTERM);
    daemon.wait_until("STOPPING", || manager.heard("STOPPING=1") == 1);
    daemon.wait().succeeds();
}

#[test]
fn a_daemon_that_cannot_start_never_reports_ready() {
    let taken = std::net::TcpListener::bind(("127.0.0.1", free_port())).unwrap();
    let driftd = Driftd::new();
    driftd.configure(&format!("[server]\nlisten = '{}'", taken.local_addr().unwrap()));
    let mut command = driftd.command(&["run"]);
    let mut manager = Manager::new(&mut command);
    run(&mut command).exits(1).says("cannot listen");
    assert_eq!(manager.heard("READY=1"), 0);
}

#[test]
fn the_oneshot_alerts_and_counts_drift_as_success() {
    let (host, mut command) = installed("driftd-scan.service");
    let code = run(&mut command).says(PORT).code.unwrap().to_string();
    let successes = setting(&shipped("driftd-scan.service"), "SuccessExitStatus");
    assert!(code == "2" && successes.contains(&code), "{code}");
    assert!(slack_texts(&host.slack).concat().contains(PORT));
}

/// systemd's end of `NOTIFY_SOCKET`.
struct Manager {
    socket: UnixDatagram,
    lines: Vec<String>,
    _folder: tempfile::TempDir,
}

impl Manager {
    fn new(service: &mut Command) -> Manager {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("notify");
        let socket = UnixDatagram::bind(&path).unwrap();
        socket.set_nonblocking(true).unwrap();
        service.env("NOTIFY_SOCKET", path).env("WATCHDOG_USEC", "400000");
        Manager { socket, lines: Vec::new(), _folder: folder }
    }

    fn heard(&mut self, line: &str) -> usize {
        let mut buffer = [0; 4096];
        while let Ok(length) = self.socket.recv(&mut buffer) {
            self.lines.extend(String::from_utf8_lossy(&buffer[..length]).lines().map(str::to_owned));
        }
        self.lines.iter().filter(|heard| *heard == line).count()
    }
}

/// A machine with the shipped configuration and the unit's credentials, and the unit's command.
fn installed(name: &str) -> (Host, Command) {
    let unit = shipped(name);
    let (state, credentials) =
        (format!("/var/lib/{}", setting(&unit, "StateDirectory")[0]), format!("/run/credentials/{name}"));
    let host = Host::with(vec!["/etc/driftd".into(), state, credentials.clone()]);
    host.configure("/etc/driftd/driftd.toml", &shipped("driftd.toml"));
    for credential in setting(&unit, "LoadCredential") {
        host.write(
            &format!("{credentials}/{}", credential.split(':').next().unwrap()),
            &host.slack.webhook_url(),
        );
    }
    let variable =
        |pair: &String| pair.split_once('=').map(|(name, value)| (name.into(), value.into())).unwrap();
    let mut env: Vec<(String, String)> = setting(&unit, "Environment").iter().map(variable).collect();
    env.push(("CREDENTIALS_DIRECTORY".into(), credentials));
    let words = setting(&unit, "ExecStart");
    assert_eq!(words[0], BINARY);
    let command = host.driftd(&words[1..].iter().map(String::as_str).collect::<Vec<_>>(), &env);
    (host, command)
}

fn shipped(name: &str) -> String {
    read_to_string(project_path("deploy/systemd").join(name)).unwrap()
}

/// The words of every line that sets `key`.
fn setting(unit: &str, key: &str) -> Vec<String> {
    let values = unit.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    values.flat_map(str::split_whitespace).map(str::to_owned).collect()
}
