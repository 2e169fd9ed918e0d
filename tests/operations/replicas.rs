//! Several daemons on one PostgreSQL.

use nix::sys::signal::Signal;

use super::estate::*;
use crate::lab::{Engine, Fault, Moment, Postgres, Wrapper};

#[test]
fn replicas_share_the_due_work_and_scan_nothing_twice() {
    let estate = Estate::deployed(&[("a", &["one"]), ("b", &["two"]), ("c", &["three"])]);
    let postgres = Postgres::start();
    let tables = database(&postgres.fresh_database())
        + &["a", "b", "c"].map(|name| estate.stack(name, SELDOM)).concat();
    let replicas = [(); 2].map(|()| estate.driftd("max_engines = 1", &tables));
    estate.cloud.inject("GET", "*", Fault::Stall);
    let mut daemons = replicas.each_ref().map(|replica| replica.daemon());
    daemons[0].wait_until("a probe by each", || estate.cloud.requests().len() == 2);
    estate.cloud.heal();
    daemons[0].wait_until("every scan", || {
        status(&replicas[0])["stacks"].as_array().unwrap().iter().all(|stack| stack["status"] == "clean")
    });
    estate.let_it_tick(&mut daemons[0]);
    let mut scans = daemons.map(|daemon| daemon.stop().succeeds().stderr.matches(SCANNED).count());
    scans.sort_unstable();
    assert_eq!(scans, [1, 2]);
    assert_eq!(estate.cloud.requests().len(), 3);
}

#[test]
fn a_paused_replicas_scan_is_taken_over_and_what_it_saw_is_dropped() {
    let (estate, postgres) = (Estate::deployed(&[("prod", &["port"])]), Postgres::start());
    let tables = database(&postgres.fresh_database()) + &estate.stack("prod", SELDOM);
    let wrapper = Wrapper::around(Engine::Tofu);
    let sleeper = estate.driftd("lease = \"5s\"", &tables).with_engine(wrapper.path());
    estate.cloud.edit("port", BY_HAND);
    wrapper.pause(Moment::After, "refresh-only");
    let mut paused = sleeper.daemon();
    wrapper.wait_for_pause(paused.process());
    paused.process().signal(Signal::SIGSTOP);

    // What the paused replica has seen is now false.
    estate.cloud.edit("port", DEPLOYED);
    let successor = estate.driftd("", &tables);
    let mut daemon = successor.daemon();
    wait_for_log(&mut daemon, SCANNED, 1);
    let before = status(&successor)["stacks"].clone();

    wrapper.resume();
    paused.process().signal(Signal::SIGCONT);
    wait_for_log(&mut paused, "scan not recorded", 1);
    paused.stop().succeeds().says("ran out");
    assert_eq!(status(&successor)["stacks"], before);
    successor.findings().lists(&[]);
    assert_eq!(estate.receiver.arrivals(), 0);
}

#[test]
fn an_outage_of_the_database_is_waited_out_without_heartbeats() {
    let (estate, mut postgres) = (Estate::deployed(&[("prod", &["port"])]), Postgres::start());
    let tables = database(&postgres.fresh_database()) + &estate.stack("prod", "*/3 * * * * *");
    let driftd = estate.driftd("lease = \"5s\"\nretry_after = \"1s\"", &tables);
    let mut daemon = driftd.daemon();
    wait_for_log(&mut daemon, SCANNED, 1);
    postgres.stop();
    wait_for_log(&mut daemon, "scans wait for the database", 1);
    estate.cloud.edit("port", BY_HAND);

    // A command that starts now keeps trying for a while, which shows how long the silence lasts.
    let beats = estate.receiver.beats();
    driftd.run(&["status"]).exits(1).says("cannot connect to PostgreSQL").never_says(Postgres::PASSWORD);
    assert!(estate.receiver.beats() <= beats + 1);

    postgres.resume();
    daemon.wait_until("the alert", || estate.receiver.events_of("port") == ["new"]);
    estate.let_it_tick(&mut daemon);
    daemon.stop().succeeds().says("the database answers again").never_says(Postgres::PASSWORD);
}
