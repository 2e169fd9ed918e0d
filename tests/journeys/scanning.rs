//! What a scan reports, its exit codes, and when the daemon runs one.

use serde_json::json;

use crate::lab::site::*;
use crate::lab::{Driftd, Engine, Slack};

#[test]
fn a_finding_has_the_documented_fields_and_keeps_its_id() {
    for engine in Engine::BOTH {
        let site = Site::deployed_by(engine, &[object("port"), object("other")]);
        site.configure(&subgraph("edge", PORT));
        site.scan(&[]).finds_nothing();

        site.cloud.edit("port", BY_HAND);
        let report = site.scan(&[]).exits(2).lists(&[(PORT, "out_of_band")]);
        assert_eq!(report.json["schema_version"], 1);
        let stack = report.stack_named("prod");
        assert_eq!((&stack["status"], &stack["error"]), (&json!("drifted"), &json!(null)));
        let edge = stack["subgraphs"].as_array().unwrap().iter().find(|part| part["name"] == "edge").unwrap();
        assert_eq!((&edge["status"], &edge["resources"]), (&json!("drifted"), &json!(1)));

        let finding = report.finding(PORT, "out_of_band");
        let fields = ["subgraph", "severity", "absorbed"].map(|field| &finding[field]);
        assert_eq!(json!(fields), json!(["edge", "high", false]));
        assert_eq!(finding["action"]["status"], "none");
        let change = ["path", "state", "real", "code"].map(|field| &finding["changes"][0][field]);
        assert_eq!(json!(change), json!(["data", DEPLOYED, BY_HAND, DEPLOYED]));

        assert_eq!(site.found(PORT), finding["id"]);
        assert_eq!(site.findings().id(PORT, "out_of_band"), finding["id"]);
        site.assert_nothing_written();
    }
}

#[test]
fn the_summary_puts_the_worst_first_and_undeployed_code_last() {
    let site = Site::drifted(&["tag", "port"]);
    site.merge(&[object("tag"), object("port"), object("merged")]);
    let summary = site.run(&["scan"]).exits(2).says(BY_HAND).stdout;
    let places = [PORT, TAG, "restapi_object.merged"].map(|address| summary.find(address).unwrap());
    assert!(places.is_sorted(), "{summary}");
    assert!(!summary.contains('\x1b'), "colour without a terminal: {summary:?}");
}

#[test]
fn exit_zero_hides_drift_but_not_an_error() {
    let site = Site::drifted(&["port"]);
    site.scan(&["--exit-zero"]).exits(0).lists(&[(PORT, "out_of_band")]);
    site.root.write("broken.tf", "resource {");
    site.scan(&["--exit-zero"]).exits(1);
}

#[test]
fn a_usage_error_exits_1_because_2_means_drift() {
    let driftd = Driftd::new();
    driftd.run(&["scan", "--no-such-flag"]).exits(1).says("--no-such-flag");
    driftd.run(&["scna"]).exits(1);
    driftd.run(&["--help"]).succeeds().says("scan");
}

#[test]
fn a_finding_is_announced_once_and_code_changes_and_ignored_drift_never() {
    let scaled = object_with("scaled", "lifecycle { ignore_changes = [data] }");
    let site = Site::deployed(&[object("port"), scaled.clone()]);
    let slack = Slack::start();
    site.configure(&slack_channel(&slack));
    site.merge(&[object("port"), scaled, object("merged")]);
    site.cloud.edit("scaled", BY_HAND);
    site.scan(&[])
        .exits(0)
        .lists(&[("restapi_object.scaled", "ignored"), ("restapi_object.merged", "code_change")]);
    assert!(slack.messages().is_empty(), "{:#?}", slack_texts(&slack));

    site.cloud.edit("port", BY_HAND);
    site.scan(&[]).exits(2);
    site.scan(&[]).exits(2);
    let alerts = slack_texts(&slack);
    assert_eq!(alerts.len(), 1, "{alerts:#?}");
    for words in [PORT, DEPLOYED, BY_HAND] {
        assert_mentions(&alerts[0], words);
    }
}

#[test]
fn a_subgraph_with_its_own_schedule_is_scanned_without_the_rest() {
    let site = Site::deployed(&[object("port"), object("other")]);
    let slack = Slack::start();
    let edge = subgraph("edge", PORT) + "schedule = \"* * * * * *\"\n";
    site.configure(&format!("schedule = \"0 0 29 2 *\"\n{edge}{}", slack_channel(&slack)));
    let mut daemon = site.daemon();
    daemon.wait_until("four scans of the edge", || site.cloud.count("GET", "port") >= 4);
    site.cloud.edit("port", BY_HAND);
    daemon.wait_until("the alert", || !slack.messages().is_empty());
    daemon.stop().succeeds();

    assert_mentions(&slack_texts(&slack)[0], PORT);
    // A daemon may look at everything once when it starts.
    assert!(site.cloud.count("GET", "other") <= 1, "{:?}", site.cloud.requests());
}
