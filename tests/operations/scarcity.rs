//! Running short of open files, and of room on a disk. The small disks are in a mount namespace of driftd's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;

use super::estate::*;
use crate::lab::site::{PORT, Site};
use crate::lab::{Engine, Output, Process, clean_command, free_port, run, write_script};

const TOKEN: &str = "deploy-token-0123456789";

/// `command`, run by the shell `starter` after `script`.
fn after(starter: &[&str], script: &str, command: &Command) -> Command {
    let mut shell = clean_command(starter[0]);
    shell.args(&starter[1..]).args(["-c", &format!("{script}\nexec \"$@\""), "sh"]);
    shell.arg(command.get_program()).args(command.get_args()).current_dir(command.get_current_dir().unwrap());
    shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

fn fill(folder: &Path) -> String {
    format!("head -c 64M /dev/zero >{folder:?}/filler 2>/dev/null")
}

fn on_a_small_disk(folder: &Path, options: &str, script: &str, command: &Command) -> Output {
    let script =
        format!("mkdir -p {folder:?} && mount -t tmpfs -o {options} tmpfs {folder:?} || exit 99\n{script}");
    run(&mut after(&["unshare", "--user", "--map-root-user", "--mount", "sh"], &script, command))
}

/// Of the next answer, whose headers it passes over.
fn status_line(connection: &TcpStream) -> String {
    let lines = BufReader::new(connection).lines().map(Result::unwrap);
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().swap_remove(0)
}

#[test]
fn more_idle_connections_than_open_files_stop_no_scan_probe_or_upload() {
    let (estate, port) = (Estate::deployed(&[("prod", &["port"])]), free_port());
    let server = format!(
        "[server]\nlisten = '127.0.0.1:{port}'\n[[hosted_state]]\nname = 'other'\n\
         [[token]]\nname = 'ci'\nsecret = '{TOKEN}'\nrole = 'deploy'\n"
    );
    let driftd = estate.driftd("", &(server + &estate.stack("prod", "*/2 * * * * *")));
    let mut daemon = Process::spawn(&mut after(&["sh"], "ulimit -n 256", &driftd.command(&["run"])));
    let connect = || TcpStream::connect(("127.0.0.1", port));
    daemon.wait_until("the server", || connect().is_ok());
    let ask = |request: &str, headers: &str| {
        let mut connection = connect().unwrap();
        write!(connection, "{request} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n").unwrap();
        (status_line(&connection), connection)
    };

    let state =
        json!({ "version": 4, "serial": 1, "lineage": "one", "outputs": {}, "resources": [] }).to_string();
    let headers = format!(
        "Authorization: Bearer {TOKEN}\r\nExpect: 100-continue\r\nContent-Length: {}\r\n",
        state.len()
    );
    let (go_on, mut upload) = ask("POST /state/other", &headers);
    assert_eq!(go_on, "HTTP/1.1 100 Continue");

    let _crowd: Vec<TcpStream> = (0..300).map(|_| connect().unwrap()).collect();
    for probe in ["GET /healthz", "GET /readyz"] {
        assert_eq!(ask(probe, "").0, "HTTP/1.1 200 OK");
    }
    estate.cloud.edit("port", BY_HAND);
    daemon.wait_until("the alert", || estate.receiver.events_of("port") == ["new"]);
    upload.write_all(state.as_bytes()).unwrap();
    assert_eq!(status_line(&upload), "HTTP/1.1 200 OK");

    daemon.signal(Signal::SIGTERM);
    daemon
        .wait()
        .succeeds()
        .says("64 connections are open, which is the cap")
        .never_says("Too many open files");
}

#[test]
fn a_full_temporary_folder_is_named_at_whichever_step_it_fills_and_closes_no_finding() {
    let site = Site::drifted(&["port"]);
    let (id, folder) = (site.found(PORT), site.home().join("tmp"));
    let named = format!("the temporary folder {} is full", folder.display());
    let fails = |options: &str, script: &str, arguments: &[&str]| {
        let scan = site.command(&[&["scan", "--format", "json"], arguments].concat());
        let report = on_a_small_disk(&folder, options, script, &scan).exits(1).json();
        assert!(report["stacks"][0]["error"].as_str().unwrap().contains(&named), "{arguments:?}: {report}");
    };
    fails("size=8m", &fill(&folder), &[]);
    fails("nr_inodes=6", "", &[]);
    on_a_small_disk(&folder, "nr_inodes=1", "", &site.command(&["scan"])).exits(1).says(&named);

    let tofu = Engine::Tofu.path();
    let clears_up = format!("echo 'write {}/part: no space left on device' >&2; exit 1", folder.display());
    let steps = ["version", "plan", "show"].map(|step| (step, fill(&folder)));
    for (number, (step, mishap)) in steps.into_iter().chain([("plan", clears_up)]).enumerate() {
        let engine = site.home().join(format!("engine-{number}"));
        write_script(
            &engine,
            &format!("#!/bin/sh\nif [ $1 = {step} ]; then {mishap}; fi\nexec {tofu:?} \"$@\"\n"),
        );
        fails("size=8m", "", &["--engine", engine.to_str().unwrap()]);
    }
    assert_eq!(site.findings().id(PORT, "out_of_band"), id);
}

#[test]
fn a_full_data_directory_is_named_at_the_start_and_in_mid_scan() {
    let site = Site::drifted(&["port"]);
    let (folder, engine) = (site.data_dir(), site.home().join("engine"));
    let named = format!("the data directory {} is full", folder.display());
    on_a_small_disk(&folder, "size=8m", &fill(&folder), &site.command(&["scan"])).exits(1).says(&named);

    let (mishap, tofu) = (fill(&folder), Engine::Tofu.path());
    write_script(&engine, &format!("#!/bin/sh\nif [ $1 = plan ]; then {mishap}; fi\nexec {tofu:?} \"$@\"\n"));
    let scan = site.command(&["scan", "--engine", engine.to_str().unwrap()]);
    on_a_small_disk(&folder, "size=32m", "", &scan).exits(1).says(&named);
}
