//! Secrets stay in, whatever the environment says and however a scan ends.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::lab::site::*;
use crate::lab::{Fault, Moment, Process, Report, RestCloud, Slack, Wrapper};

const SECRET: &str = "CANARY-7f3a";

/// `port` holds a sensitive variable, and has been given another secret by hand.
fn site_with_a_secret() -> Site {
    let variable = format!("variable \"token\" {{\n  sensitive = true\n  default = {SECRET:?}\n}}\n");
    let site = Site::deployed(&[variable, RestCloud::resource("port", "var.token", ""), object("other")]);
    site.cloud.edit("port", "CANARY-rotated");
    site
}

#[track_caller]
fn assert_nothing_kept(site: &Site) {
    assert_eq!(site.files_holding("CANARY"), [] as [PathBuf; 0]);
}

/// Starts a scan, and pauses it once the engine has saved a plan.
fn scan_with_a_saved_plan(site: &Site, engine: &Wrapper) -> (Process, PathBuf) {
    engine.pause(Moment::After, "-refresh-only");
    let mut scan = site.spawn(&["scan"]);
    engine.wait_for_pause(&mut scan);
    let calls = engine.take_calls();
    let probe = calls.iter().find(|call| call.contains("-refresh-only")).unwrap();
    let plan = probe.split([' ', '=']).skip_while(|word| *word != "-out").nth(1).unwrap();
    assert!(Path::new(plan).is_file(), "{probe}");
    (scan, plan.into())
}

#[test]
fn inherited_engine_settings_neither_blind_a_scan_nor_leak() {
    let mut site = site_with_a_secret();
    let log = site.home().join("engine.log");
    site.driftd = site.driftd.with_env([
        ("TF_CLI_ARGS", "-target=restapi_object.other"),
        ("TF_CLI_ARGS_plan", "-refresh=false"),
        ("TF_CLI_ARGS_show", "-help"),
        ("TF_LOG", "TRACE"),
        ("TF_LOG_CORE", "TRACE"),
        ("TF_LOG_PROVIDER", "TRACE"),
        ("TF_LOG_PATH", log.to_str().unwrap()),
    ]);
    Report::of(site.scan(&[]).output.never_says("CANARY")).exits(2).lists(&[(PORT, "out_of_band")]);
    assert!(!log.exists());
    assert_nothing_kept(&site);
}

#[test]
fn an_api_error_that_repeats_a_secret_is_masked() {
    let site = site_with_a_secret();
    let slack = Slack::start();
    site.configure(&slack_channel(&slack));
    site.cloud.inject("GET", "*", Fault::Fail(400, format!("{SECRET} was rejected")));
    site.scan(&[]).exits(1).output.says("rejected").never_says("CANARY");
    assert!(!slack_texts(&slack).concat().contains("CANARY"));
    assert_nothing_kept(&site);
}

#[test]
fn a_secret_is_never_adopted_into_the_code() {
    let site = site_with_a_secret();
    let (id, files) = (site.found(PORT), site.root.files());
    site.run(&["adopt", &id, "--yes"]).exits(1).never_says("CANARY");
    site.run(&["adopt", &id, "--patch"]).exits(1).never_says("CANARY");
    assert!(site.root.files() == files);
}

#[test]
fn a_drifted_secret_is_reverted_without_being_shown() {
    let site = site_with_a_secret();
    site.run(&["revert", &site.found(PORT), "--yes"]).succeeds().never_says("CANARY");
    assert_eq!(site.cloud.value("port"), SECRET);
    assert_nothing_kept(&site);
}

#[test]
fn plan_files_are_private_and_then_gone() {
    let (site, engine) = site_with_a_secret().wrapped();
    let (scan, plan) = scan_with_a_saved_plan(&site, &engine);
    let is_private = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o077 == 0;
    let mut made_by_driftd = plan.ancestors().take_while(|path| *path != site.home());
    assert!(made_by_driftd.any(is_private), "others can read {}", plan.display());

    engine.resume();
    scan.wait().exits(2);
    assert!(!plan.exists());
    assert_nothing_kept(&site);
}

#[test]
fn plan_files_that_a_crash_left_are_removed_at_the_next_start() {
    let (site, engine) = site_with_a_secret().wrapped();
    let (scan, plan) = scan_with_a_saved_plan(&site, &engine);
    scan.crash();
    engine.kill();
    assert!(plan.exists());

    site.scan(&[]).exits(2);
    assert!(!plan.exists());
    assert_nothing_kept(&site);
}

#[test]
fn a_scan_does_not_remove_the_plan_of_another_that_is_running() {
    let (site, engine) = site_with_a_secret().wrapped();
    let (scan, plan) = scan_with_a_saved_plan(&site, &engine);
    site.scan(&[]).exits(2);
    assert!(plan.exists());
    engine.resume();
    scan.wait().exits(2);
}
