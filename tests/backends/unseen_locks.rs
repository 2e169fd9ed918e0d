//! Backends whose lock cannot be seen, or that have none.

use super::estate::*;
use crate::lab::site::*;
use crate::lab::{Engine, HttpState, Moment, Report, Wrapper};

const CAVEAT: &str = "a deploy may be running";

/// The first probe takes the whole stack, and so has no target.
const SECOND_LOOK: &str = "-refresh-only.* -target=";

fn wrapped(server: &HttpState) -> (Estate, Wrapper) {
    let engine = Wrapper::around(Engine::Tofu);
    let estate = Estate::deployed(Engine::Tofu, &server.backend("prod"), server.env());
    estate.configure(AUTO_REVERT);
    (estate.with_driftd(|driftd| driftd.with_engine(engine.path())), engine)
}

fn scan_with_pause(estate: &Estate, engine: &Wrapper, before: &str, meanwhile: impl FnOnce()) -> Report {
    engine.pause(Moment::Before, before);
    let mut scan = estate.spawn(&["scan", "--format", "json"]);
    engine.wait_for_pause(&mut scan);
    meanwhile();
    engine.resume();
    Report::of(scan.wait())
}

#[test]
fn what_does_not_outlast_the_settle_time_is_not_drift() {
    let server = HttpState::start();
    let (estate, engine) = wrapped(&server);
    estate.cloud.edit("port", BY_HAND);
    scan_with_pause(&estate, &engine, SECOND_LOOK, || estate.cloud.edit("port", DEPLOYED)).finds_nothing();

    let deploy = estate.start_newer_deploy();
    scan_with_pause(&estate, &engine, SECOND_LOOK, || estate.finish(deploy)).exits(3).lists(&[]);
    assert_eq!(estate.cloud.writes(), ["PUT tag"]);
    assert_eq!(slack_texts(&estate.slack), [""; 0]);
}

#[test]
fn a_value_that_is_still_changing_is_reported_as_last_seen_and_not_reverted() {
    let server = HttpState::start();
    let (estate, engine) = wrapped(&server);
    estate.cloud.edit("tag", BY_HAND);
    let report =
        scan_with_pause(&estate, &engine, SECOND_LOOK, || estate.cloud.edit("tag", "again")).exits(2);
    assert_mentions(&report.action(TAG, "blocked"), "still changing");
    assert_eq!(report.finding(TAG, "out_of_band")["changes"][0]["real"], "again");
    estate.assert_nothing_written();
}

#[test]
fn a_slow_deploy_is_reported_with_a_caveat_and_never_undone() {
    let server = HttpState::start();
    let (estate, engine) = wrapped(&server);
    let deploy = estate.start_newer_deploy();
    estate.cloud.edit("port", BY_HAND);

    let report = estate.scan(&[]).exits(2);
    assert_mentions(&report.action(TAG, "blocked"), "got there first");
    let alerts = estate.alerts_about(PORT);
    assert!(matches!(&alerts[..], [only] if only.contains(CAVEAT)), "{alerts:#?}");

    // Drift that is known has had its second look.
    estate.configure("");
    engine.take_calls();
    assert_mentions(&notes(&estate.scan(&[]).exits(2)), CAVEAT);
    assert_eq!(engine.take_calls().iter().filter(|call| call.contains("-refresh-only")).count(), 1);

    estate.finish(deploy);
    assert_eq!(estate.cloud.writes(), ["PUT tag"]);
    estate.root.write("main.tf", &code(NEWER));
    estate.cloud.edit("port", DEPLOYED);
    estate.scan(&[]).finds_nothing();
}

#[test]
fn a_backend_without_a_lock_is_named_once_and_reverted_only_by_consent() {
    let server = HttpState::start();
    let estate = Estate::deployed(Engine::Tofu, &server.backend_without_locking("prod"), server.env());
    estate.configure(AUTO_REVERT);
    assert_mentions(&notes(&estate.scan(&[]).finds_nothing()), "this backend has no lock");
    estate.scan(&[]).finds_nothing().output.never_says("no lock");
    assert_eq!(slack_texts(&estate.slack), [""; 0]);

    estate.cloud.edit("tag", BY_HAND);
    assert_mentions(&estate.scan(&[]).exits(2).action(TAG, "blocked"), "allow_unlocked_backend");
    estate.assert_nothing_written();

    estate.configure(&format!("allow_unlocked_backend = true\n{AUTO_REVERT}"));
    estate.scan(&[]).exits(0).action(TAG, "reverted");
    assert_eq!(estate.cloud.value("tag"), DEPLOYED);
}
