//! `kill -9` at each step of a revert loses no state and no finding, and the next scan says what happened.

use nix::sys::signal::Signal;

use crate::lab::site::*;
use crate::lab::{Fault, Moment, Process, Wrapper, wait_for, wait_until};

const PLAN: &str = "(^| )plan ";
const APPLY: &str = "(^| )apply ";

/// How far the revert of `tag` had come.
#[derive(PartialEq)]
enum Progress {
    Planning,
    Announced,
    Written,
}

/// `crash` starts the revert with the function that it is given, and kills it.
fn assert_survives(progress: Progress, crash: impl FnOnce(&Site, &Wrapper, &dyn Fn() -> Process)) {
    let (site, engine) = Site::drifted(&["tag", "port"]).wrapped();
    let before = site.scan(&[]).exits(2);
    let (tag, lineage) = (before.id(TAG, "out_of_band"), site.root.state()["lineage"].take());

    crash(&site, &engine, &|| site.spawn(&["revert", &tag, "--yes"]));

    let state = site.root.state();
    assert_eq!((&state["lineage"], state["resources"].as_array().unwrap().len()), (&lineage, 2));

    let mut said = String::new();
    let after = wait_for("the dead process's lease to end", || {
        let scan = site.scan(&[]);
        said += &scan.output.text();
        let parts = scan.stack()["subgraphs"].as_array().unwrap();
        let is_deferred =
            scan.output.code == Some(3) || parts.iter().any(|part| part["status"] == "deferred");
        (!is_deferred).then_some(scan)
    });
    assert_eq!(after.id(PORT, "out_of_band"), before.id(PORT, "out_of_band"));
    if progress == Progress::Written {
        assert_eq!(site.cloud.value("tag"), DEPLOYED);
        assert_eq!(drifted(&site.findings()), [PORT]);
    } else {
        site.assert_nothing_written();
        assert_eq!(after.id(TAG, "out_of_band"), tag);
    }

    let [intents, outcomes] =
        ["revert_intent", "revert_outcome"].map(|kind| site.transactions("prod", kind).len());
    assert_eq!(intents, outcomes);
    if progress != Progress::Planning {
        assert_eq!(intents, 1);
        assert_mentions(&said, "interrupted");
    }
    site.root.run(&["plan", "-lock-timeout=0s"]).succeeds();
}

fn assert_survives_at(moment: Moment, call: &str, progress: Progress) {
    assert_survives(progress, |_, engine, start| {
        engine.pause(moment, call);
        let mut revert = start();
        engine.wait_for_pause(&mut revert);
        revert.crash();
        engine.kill();
    });
}

/// Kills driftd once the cloud has taken the write, while the engine waits for the answer.
fn crash_during_the_apply(site: &Site, start: &dyn Fn() -> Process) {
    site.cloud.inject("PUT", "tag", Fault::StallAnswer);
    let mut revert = start();
    revert.wait_until("the write", || site.cloud.value("tag") == DEPLOYED);
    revert.crash();
}

#[test]
fn a_crash_before_the_plan_loses_nothing() {
    assert_survives_at(Moment::Before, PLAN, Progress::Planning);
}

#[test]
fn a_crash_after_the_plan_loses_nothing() {
    assert_survives_at(Moment::After, PLAN, Progress::Planning);
}

#[test]
fn a_crash_between_the_intent_and_the_apply_loses_nothing() {
    assert_survives_at(Moment::Before, APPLY, Progress::Announced);
}

#[test]
fn a_crash_during_the_apply_that_the_engine_outlives_loses_nothing() {
    assert_survives(Progress::Written, |site, engine, start| {
        crash_during_the_apply(site, start);
        site.cloud.heal();
        wait_until("the orphaned engine to end", || !engine.is_running());
    });
}

#[test]
fn a_crash_during_the_apply_that_takes_the_engine_too_loses_nothing() {
    assert_survives(Progress::Written, |site, engine, start| {
        crash_during_the_apply(site, start);
        engine.kill();
        site.cloud.heal();
    });
}

#[test]
fn a_crash_after_the_apply_loses_nothing() {
    assert_survives_at(Moment::After, APPLY, Progress::Written);
}

#[test]
fn a_daemon_that_is_told_to_stop_lets_its_apply_finish() {
    let site = Site::drifted(&["tag"]);
    site.configure(&format!("schedule = \"* * * * * *\"\n{AUTO_REVERT}"));
    site.cloud.inject("PUT", "tag", Fault::Stall);
    let mut daemon = site.daemon();
    daemon.wait_until("the apply", || site.cloud.count("PUT", "tag") == 1);

    let process = daemon.process();
    let logged = process.stderr().len();
    process.signal(Signal::SIGTERM);
    wait_until("the daemon to say that it is stopping", || process.stderr().len() > logged);
    // An impatient supervisor. Passed on, a second signal would make the engine drop its state.
    process.signal(Signal::SIGTERM);
    assert!(process.is_running());
    site.cloud.heal();
    daemon.wait().succeeds();

    assert_eq!(site.cloud.value("tag"), DEPLOYED);
    let outcomes = site.transactions("prod", "revert_outcome");
    assert_eq!(outcomes.iter().map(|entry| &entry["detail"]["status"]).collect::<Vec<_>>(), ["reverted"]);
    site.scan(&[]).finds_nothing();
}
