//! Scans that overlap, or that lose their lease.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::lab::site::*;
use crate::lab::{Fault, Moment, Postgres, Process, Report, Wrapper};

/// Starts a scan, and stops it once its probe has read the cloud.
fn slow_scan(site: &Site, wrapper: &Wrapper, more: &[&str]) -> Process {
    wrapper.pause(Moment::After, "refresh-only");
    let mut scan = site.spawn(&[&["scan", "--format", "json"], more].concat());
    wrapper.wait_for_pause(&mut scan);
    scan
}

fn finish(scan: Process, wrapper: &Wrapper) -> Report {
    wrapper.resume();
    Report::of(scan.wait())
}

/// How often drift was opened, and how often closed.
fn history(site: &Site) -> [usize; 2] {
    ["drift_opened", "drift_closed"].map(|kind| site.transactions("prod", kind).len())
}

fn status(site: &Site) -> Value {
    site.run(&["status", "--format", "json"]).succeeds().json()
}

#[test]
fn a_slower_scan_neither_closes_rewrites_nor_reopens_what_a_later_one_recorded() {
    let postgres = Postgres::start();
    let shared = format!(
        "[database]\nurl = {:?}\ndigest_key = \"the same for both scans\"\n",
        postgres.fresh_database()
    );
    for database in ["", &shared] {
        let (site, wrapper) = Site::deployed(&[object("port"), object("other")]).wrapped();
        site.configure(database);

        site.cloud.edit("other", BY_HAND);
        let slow = slow_scan(&site, &wrapper, &[]);
        site.cloud.edit("port", BY_HAND);
        let id = site.scan(&["--subgraph", PORT]).exits(2).id(PORT, "out_of_band");
        let report = finish(slow, &wrapper).exits(2);
        assert_eq!(drifted(&report), ["restapi_object.other", PORT]);
        assert_eq!(history(&site), [2, 0]);

        let slow = slow_scan(&site, &wrapper, &[]);
        site.cloud.edit("port", "wider still");
        site.scan(&[]).exits(2);
        let later = status(&site)["stacks"][0]["last_scan_at"].clone();
        let report = finish(slow, &wrapper).exits(2);
        assert_eq!(report.id(PORT, "out_of_band"), id);
        assert_mentions(&report.finding(PORT, "out_of_band")["changes"].to_string(), "wider still");
        assert_eq!(status(&site)["stacks"][0]["last_scan_at"], later);

        let slow = slow_scan(&site, &wrapper, &[]);
        ["port", "other"].iter().for_each(|name| site.cloud.edit(name, DEPLOYED));
        site.scan(&[]).finds_nothing();
        finish(slow, &wrapper).finds_nothing();
        assert_eq!(history(&site), [2, 2]);
    }
}

#[test]
fn a_scan_that_began_first_and_read_last_still_reports_what_it_saw() {
    let (site, wrapper) = Site::deployed(&[object("port")]).wrapped();
    wrapper.pause(Moment::Before, "refresh-only");
    let mut slow = site.spawn(&["scan", "--format", "json"]);
    wrapper.wait_for_pause(&mut slow);
    site.scan(&[]).finds_nothing();
    site.cloud.edit("port", BY_HAND);
    finish(slow, &wrapper).exits(2).lists(&[(PORT, "out_of_band")]);
}

#[test]
fn a_slower_scan_that_cannot_probe_again_fails_and_leaves_the_finding_open() {
    let (site, wrapper) = Site::deployed(&[object("port")]).wrapped();
    let slow = slow_scan(&site, &wrapper, &[]);
    site.cloud.edit("port", BY_HAND);
    site.found(PORT);
    site.cloud.inject("GET", "port", Fault::Fail(500, "down".into()));
    finish(slow, &wrapper).exits(1).lists(&[(PORT, "out_of_band")]);
    assert_eq!(history(&site), [1, 0]);
}

#[test]
fn a_slower_scan_keeps_the_finding_and_the_baseline_of_a_resource_that_its_snapshot_lacks() {
    let (site, wrapper) = Site::deployed(&[object("other")]).wrapped();
    let slow = slow_scan(&site, &wrapper, &[]);
    site.merge(&[object("other"), object("port")]);
    site.root.apply();
    site.cloud.edit("port", BY_HAND);
    let id = site.found(PORT);
    site.root.absorb();
    assert_eq!(finish(slow, &wrapper).id(PORT, "out_of_band"), id);
    assert_eq!(site.found(PORT), id);
    assert_eq!(history(&site), [1, 0]);
}

#[test]
fn a_scheduled_scan_that_loses_its_lease_is_a_failed_scan() {
    let (site, wrapper) = Site::drifted(&["port"]).wrapped();
    site.configure("[daemon]\nlease = \"5s\"\nalert_after_failures = 1\n");
    let slow = slow_scan(&site, &wrapper, &["--due"]);
    slow.signal(Signal::SIGSTOP);
    crate::lab::wait_until("its leases to run out", || {
        let status = status(&site);
        status["locks"] == Value::Array(Vec::new()) && status["stacks"][0]["scanning_by"].is_null()
    });
    slow.signal(Signal::SIGCONT);
    finish(slow, &wrapper).exits(1).lists(&[]);

    let stack = &status(&site)["stacks"][0];
    assert_eq!((&stack["status"], &stack["failures"]), (&"error".into(), &1.into()));
    site.run(&["status"]).says("Scans keep failing").says("results were dropped").never_says("Trouble: none");
}
