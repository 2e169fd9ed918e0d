//! Locks that are held for too long, and those that a mere plan holds.

use super::estate::*;
use crate::lab::site::*;
use crate::lab::{Engine, Fault, Postgres, Process, Root, clean_command, run, wait_until};

const ALERT: &str = "The state has been locked for over";

fn with_limit(estate: &Estate, limit: &str) {
    estate.configure(&format!("stale_lock_after = {limit:?}\n{AUTO_REVERT}"));
}

#[test]
fn a_dead_plans_lock_defers_nothing_and_is_left_for_a_person_to_release() {
    let moto = bucket_and_table();
    let pipeline = Root::new(Engine::Tofu).with_env(moto.env());
    let estate = Estate::written(pipeline, &s3("prod", "use_lockfile = true"));
    estate.pipeline.init().run(&["workspace", "new", "blue"]).succeeds();
    estate.pipeline.apply();
    estate.cloud.forget_requests();
    estate.cloud.inject("GET", "port", Fault::Stall);
    let mut plan = Process::spawn(&mut estate.pipeline.command(&["plan"]));
    plan.wait_until("the plan's refresh", || estate.cloud.count("GET", "port") > 0);
    drop(plan);
    estate.cloud.heal();
    estate.cloud.edit("tag", BY_HAND);

    let estate = estate.with_driftd(|driftd| driftd.with_env([("TF_WORKSPACE", "blue")]));
    with_limit(&estate, "1h");
    assert_mentions(&estate.scan(&[]).exits(2).action(TAG, "blocked"), "(plan) since");
    assert_eq!(estate.alerts_about(ALERT), [""; 0]);

    with_limit(&estate, "1ms");
    let report = estate.scan(&[]).exits(2);
    assert_mentions(&report.action(TAG, "blocked"), "force-unlock");
    estate.run(&["revert", &report.id(TAG, "out_of_band"), "--yes"]).says("force-unlock");
    estate.assert_nothing_written();
    let alerts = estate.alerts_about(ALERT);
    let [alert] = &alerts[..] else { panic!("not one alert: {alerts:#?}") };

    // The command fails unless the lock is still there, under that ID and in that workspace.
    estate.pipeline.run(&["workspace", "select", "default"]).succeeds();
    estate.follow_advice(after(alert, "run in the stack's folder: "));
    estate.scan(&[]).exits(0).action(TAG, "reverted");
    assert_eq!(estate.cloud.value("tag"), DEPLOYED);
    assert_eq!(estate.alerts_about(ALERT).len(), 2, "the all-clear");
}

#[test]
fn a_lock_without_a_time_ages_from_first_sight_and_then_scans_resume_without_reverts() {
    let postgres = Postgres::start();
    let url = postgres.fresh_database();
    let estate = Estate::deployed(Engine::Tofu, &Postgres::backend(&url), vec![]);
    let _hung = estate.start_newer_deploy();

    // However long it has been held, it is new to driftd.
    with_limit(&estate, "1ms");
    estate.scan(&[]).exits(3).lists(&[]);
    assert_eq!(estate.alerts_about(ALERT), [""; 0]);

    estate.cloud.edit("port", BY_HAND);
    let report = estate.scan(&[]).exits(2);
    assert_mentions(&report.action(TAG, "blocked"), ALERT);
    assert_mentions(&estate.alerts_about(PORT).concat(), "a deploy may be running");
    assert_eq!(estate.cloud.writes(), ["PUT tag"]);

    let locks = || postgres.query(&url, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'");
    assert_eq!(locks(), "1");
    let alert = estate.alerts_about(ALERT).concat();
    postgres.query(&url, after(&alert, "run in the state's database: "));
    wait_until("the lock's release", || locks() == "0");
}

#[test]
fn a_stale_local_lock_names_the_process_that_holds_it() {
    let site = Site::deployed(&[object("tag")]);
    site.configure(&format!("{SHORT_SETTLE}stale_lock_after = \"1ms\""));
    site.merge(&[object_valued("tag", NEWER)]);
    site.cloud.inject("PUT", "tag", Fault::Stall);
    let mut deploy = Process::spawn(&mut site.root.command(&["apply", "-auto-approve"]));
    deploy.wait_until("the deploy's write", || site.cloud.count("PUT", "tag") > 0);

    let notes = notes(&site.scan(&[]).exits(0));
    let listing = ["-o", "args=", "-p", after(&notes, "kill -INT ")];
    run(clean_command("ps").args(listing)).says("apply -auto-approve");
}
