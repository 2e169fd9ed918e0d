//! Stacks whose cloud never answers, beside one whose cloud does.

use serde_json::json;

use super::estate::*;
use crate::lab::{Fault, wait_until};

#[test]
fn hung_stacks_make_room_for_a_healthy_one_and_are_called_stuck_until_a_scan_gets_through() {
    let hung = ["a", "b", "c"];
    let estate = Estate::deployed(&[("a", &["a"]), ("b", &["b"]), ("c", &["c"]), ("well", &["port"])]);
    hung.iter().for_each(|object| estate.cloud.inject("GET", object, Fault::Stall));
    estate.cloud.edit("port", BY_HAND);
    let tables = ["a", "b", "c", "well"].map(|name| estate.stack(name, SELDOM)).concat();
    let driftd = estate.driftd("max_engines = 1\nstuck_after = \"6s\"\nretry_after = \"1s\"", &tables);
    let mut daemon = driftd.daemon();

    daemon.wait_until("the healthy stack's alert", || estate.receiver.events_of("port") == ["new"]);
    let stuck = || -> Vec<bool> {
        status(&driftd)["stacks"].as_array().unwrap().iter().map(|stack| stack["stuck"] == true).collect()
    };
    wait_until("each hung stack to be called stuck", || stuck() == [true, true, true, false]);
    wait_for_log(&mut daemon, "is ended, to make room for well", 1);
    assert_eq!(estate.cloud.count("GET", "a"), 1, "the oldest scan is left to run");
    driftd.run(&["status"]).succeeds().says("STUCK").says("A scan is stuck");

    estate.cloud.heal();
    wait_until("each to get through", || {
        let status = status(&driftd);
        status["notices"] == json!([]) && (0..3).all(|place| status["stacks"][place]["status"] == "clean")
    });
    let told = |event: &str| estate.receiver.notices("is stuck").iter().filter(|it| *it == event).count();
    daemon.wait_until("an all-clear for each notice", || told("new") >= 3 && told("new") == told("cleared"));
    daemon.stop().succeeds().says("scan stuck").never_says("scan failed");
}

#[test]
fn a_cloud_that_stops_answering_between_scans_keeps_no_other_stack_waiting() {
    let estate = Estate::deployed(&[("a", &["a"]), ("well", &["port"])]);
    let tables = ["a", "well"].map(|name| estate.stack(name, EVERY_SECOND)).concat();
    let driftd = estate.driftd("max_engines = 1\nstuck_after = \"3s\"", &tables);
    let mut daemon = driftd.daemon();
    wait_for_log(&mut daemon, "read_directly=1", 2);
    estate.cloud.inject("GET", "a", Fault::Stall);
    wait_until("the scan to be called stuck", || status(&driftd)["stacks"][0]["stuck"] == true);
    estate.cloud.edit("port", BY_HAND);
    daemon.wait_until("the healthy stack's alert", || estate.receiver.events_of("port") == ["new"]);
    assert_eq!(status(&driftd)["stacks"][0]["failures"], 0, "its scan is still running");
}
