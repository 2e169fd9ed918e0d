//! What is scanned when.

use chrono::{TimeDelta, Timelike};
use serde_json::json;

use super::estate::*;
use crate::lab::{Driftd, Fault, Process, wait_for};

#[test]
fn scan_due_runs_only_what_is_due_and_status_says_when_the_rest_is() {
    let estate = Estate::deployed(&[("prod", &["port", "queue"])]);
    let stack = estate.stack("prod", SELDOM) + "timezone = \"Asia/Kolkata\"\n";
    let driftd = estate.driftd("jitter = \"0s\"", &(stack.clone() + &subgraph("port", SELDOM)));
    driftd.run(&["status"]).succeeds().says("not scanned");

    driftd.scan(&["--due"]).finds_nothing();
    estate.cloud.edit("port", BY_HAND);
    estate.cloud.forget_requests();
    driftd.run(&["scan", "--due"]).succeeds().says("nothing is due");
    assert_eq!(estate.cloud.requests(), []);
    assert_eq!(estate.receiver.beats(), 2);

    driftd.configure(&estate.configuration("jitter = \"0s\"", &(stack + &subgraph("port", EVERY_SECOND))));
    let report = wait_for("the next second", || {
        Some(driftd.scan(&["--due"])).filter(|it| it.json["stacks"] != json!([]))
    });
    report.exits(2).lists(&[("restapi_object.port", "out_of_band")]);
    assert_eq!(estate.cloud.count("GET", "queue"), 0);

    driftd
        .run(&["hold", "restapi_object.port", "--for", "4h", "--reason", "an\u{1b}[31m incident"])
        .succeeds();
    let status = status(&driftd);
    let subgraphs = status["stacks"][0]["subgraphs"].as_array().unwrap();
    let seldom = subgraphs.iter().find(|subgraph| subgraph["name"] != "port").unwrap();
    let next = time(&seldom["next_scan_at"]);
    assert_eq!((next.hour(), next.minute()), (21, 47), "03:17 in Kolkata");
    assert_eq!((&status["stacks"][0]["status"], &seldom["status"]), (&json!("drifted"), &json!("clean")));
    assert_eq!(status["outbox"][0]["delivered"], 1);
    driftd
        .run(&["status"])
        .succeeds()
        .says("drifted")
        .says("incident")
        .says("Locks: none")
        .never_says("\u{1b}");
}

#[test]
fn scan_due_without_schedules_is_refused() {
    Driftd::new().run(&["scan", "--due"]).exits(1).says("--config");
    Driftd::new().run(&["scan", "--due", "."]).exits(1).says("--due");
}

#[test]
fn stacks_wait_for_a_free_engine_the_most_urgent_first_and_a_restart_repeats_none() {
    let estate = Estate::deployed(&[("a", &["yearly"]), ("b", &["monthly"]), ("c", &["leap"])]);
    let stacks = [("c", SELDOM), ("a", "17 3 9 3 *"), ("b", "17 3 9 * *")];
    let driftd = estate
        .driftd("max_engines = 1", &stacks.map(|(name, schedule)| estate.stack(name, schedule)).concat());
    estate.cloud.inject("GET", "*", Fault::Stall);
    let mut daemon = driftd.daemon();
    daemon.wait_until("the first probe", || !estate.cloud.requests().is_empty());
    estate.let_it_tick(&mut daemon);
    assert_eq!(estate.cloud.requests().len(), 1);

    estate.cloud.heal();
    wait_for_log(&mut daemon, SCANNED, 3);
    daemon.stop().succeeds();
    let mut order: Vec<String> = estate.cloud.requests().into_iter().map(|request| request.id).collect();
    order.dedup();
    assert_eq!(order, ["monthly", "yearly", "leap"]);

    estate.cloud.forget_requests();
    let mut daemon = driftd.daemon();
    estate.let_it_tick(&mut daemon);
    daemon.stop().succeeds().never_says(SCANNED).never_says("not recorded");
    assert_eq!(estate.cloud.requests(), []);
}

#[test]
fn a_slow_scan_is_overlapped_neither_by_the_next_nor_by_another_process() {
    let estate = Estate::deployed(&[("prod", &["queue"])]);
    let driftd = estate.driftd("", &estate.stack("prod", EVERY_SECOND));
    estate.cloud.inject("GET", "*", Fault::Stall);
    let mut daemon = driftd.daemon();
    daemon.wait_until("the probe", || !estate.cloud.requests().is_empty());
    estate.let_it_tick(&mut daemon);
    driftd.run(&["scan", "--due"]).succeeds().says("nothing is due");
    assert_eq!(estate.cloud.requests().len(), 1);
    assert_eq!(status(&driftd)["locks"][0]["read_locks"], 1);
    driftd.run(&["status"]).succeeds().says("running: ");
}

#[test]
fn an_api_that_throttles_is_left_alone_whatever_the_schedule_says() {
    let estate = Estate::deployed(&[("prod", &["port", "queue"])]);
    let driftd = estate.driftd("", &(estate.stack("prod", EVERY_SECOND) + &subgraph("port", EVERY_SECOND)));
    estate.cloud.inject("GET", "port", Fault::Fail(400, "Throttling: Rate exceeded".into()));
    let mut daemon = driftd.daemon();
    wait_for_log(&mut daemon, "scan failed", 1);
    estate.let_it_tick(&mut daemon);
    assert!(estate.cloud.count("GET", "queue") <= 1, "the batch was split: {:?}", estate.cloud.requests());
    let stack = &status(&driftd)["stacks"][0];
    assert_eq!(stack["failures"], 1);
    assert!(time(&stack["next_scan_at"]) - time(&stack["last_scan_at"]) > TimeDelta::minutes(2), "{stack}");
}

#[test]
fn scans_stop_when_the_budget_is_spent_and_that_is_reported() {
    let estate = Estate::deployed(&[("prod", &["port", "queue"])]);
    let driftd =
        estate.driftd("resources_per_hour = 4\noverdue_after = \"2s\"", &estate.stack("prod", EVERY_SECOND));
    let mut daemon = driftd.daemon();
    wait_for_log(&mut daemon, SCANNED, 2);
    estate.let_it_tick(&mut daemon);
    daemon.wait_until("the notice", || {
        estate.receiver.notices("Not checked").last().is_some_and(|it| it == "new")
    });
    assert_eq!(daemon.stop().succeeds().stderr.matches(SCANNED).count(), 2);
    driftd.run(&["status"]).succeeds().says("OVERDUE").says("resources_per_hour");
}

#[test]
fn a_scan_that_a_deploy_defers_spends_none_of_the_budget() {
    let estate = Estate::deployed(&[("prod", &["queue"])]);
    let driftd = estate.driftd("resources_per_hour = 2", &estate.stack("prod", EVERY_SECOND));
    let scan =
        || wait_for("a scan", || Some(driftd.scan(&["--due"])).filter(|it| it.json["stacks"] != json!([])));
    scan().finds_nothing();
    estate.cloud.edit("queue", BY_HAND);
    estate.cloud.inject("PUT", "queue", Fault::Stall);
    let mut deploy = Process::spawn(&mut estate.root("prod").command(&["apply", "-auto-approve"]));
    deploy.wait_until("the deploy's write", || estate.cloud.count("PUT", "queue") == 1);
    scan().exits(3);
    estate.cloud.heal();
    deploy.wait().succeeds();
    scan().exits(0);
}
