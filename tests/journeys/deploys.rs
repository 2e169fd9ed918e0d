//! Deploys never wait for a scan, and a scan never takes a deploy for drift.

use crate::lab::site::*;
use crate::lab::{Engine, Fault, Process, Report, Slack};

#[test]
fn no_engine_call_of_a_scan_takes_the_lock() {
    let (site, engine) = Site::drifted(&["port", "tag"]).wrapped();
    site.merge(&[object("port"), object("tag"), object("merged")]);
    site.scan(&[]).exits(2);

    let calls = engine.take_calls();
    assert!(calls.iter().any(|call| call.contains("-refresh-only")), "{calls:#?}");
    for call in &calls {
        let words: Vec<_> = call.split(' ').filter(|word| !word.starts_with('-')).collect();
        let is_lock_free = match words[..] {
            ["plan", ..] => call.contains("-lock=false"),
            ["init", ..] => !call.contains("-migrate-state"),
            []
            | ["version" | "show" | "providers", ..]
            | ["state", "pull"]
            | ["workspace", "show" | "list"] => true,
            _ => false,
        };
        assert!(is_lock_free, "{call}");
    }
}

#[test]
fn a_deploy_in_the_middle_of_a_probe_does_not_wait_and_is_not_drift() {
    for engine in Engine::BOTH {
        let site = Site::deployed_by(engine, &[object("slow"), object_after("port", "slow")]);
        site.cloud.inject("GET", "slow", Fault::Stall);
        let mut scan = site.spawn(&["scan", "--format", "json"]);
        scan.wait_until("the probe", || site.cloud.count("GET", "slow") > 0);

        // The probe holds the old state, and has yet to read `port`.
        site.root.write("main.tf", &(object("slow") + &object_after("port", "slow").replace(DEPLOYED, "v2")));
        site.root.run(&["apply", "-auto-approve", "-refresh=false", "-lock-timeout=0s"]).succeeds();
        site.cloud.heal();

        let report = Report::of(scan.wait()).lists(&[]);
        assert!(matches!(report.output.code, Some(0 | 3)), "{}", report.output);
        site.scan(&[]).finds_nothing();
    }
}

#[test]
fn a_scan_in_the_middle_of_a_deploy_is_deferred() {
    for engine in Engine::BOTH {
        let site = Site::deployed_by(engine, &[object("tag")]);
        let slack = Slack::start();
        site.configure(&format!("{AUTO_REVERT}{}", slack_channel(&slack)));
        site.merge(&[object_valued("tag", "v2")]);
        site.cloud.inject("PUT", "tag", Fault::StallAnswer);
        let mut deploy = Process::spawn(&mut site.root.command(&["apply", "-auto-approve"]));
        deploy.wait_until("the deploy's write", || site.cloud.value("tag") == "v2");
        // The scan's checkout does not have the deploy's commit.
        site.merge(&[object("tag")]);

        let report = site.scan(&[]).exits(3).lists(&[]);
        assert_eq!(report.stack()["status"], "deferred");
        site.scan(&["--exit-zero"]).exits(0);

        site.cloud.heal();
        deploy.wait().succeeds();
        site.merge(&[object_valued("tag", "v2")]);
        site.scan(&[]).finds_nothing();
        assert_eq!(site.cloud.writes(), ["PUT tag"]);
        assert!(slack.messages().is_empty(), "{:#?}", slack_texts(&slack));
    }
}

#[test]
fn a_deploy_from_a_commit_that_the_checkout_lacks_is_not_drift_and_not_undone() {
    let site = Site::deployed(&[object("tag")]);
    site.configure(AUTO_REVERT);
    site.scan(&[]).finds_nothing();

    site.merge(&[object_valued("tag", "v2"), object("newer")]);
    site.root.apply();
    site.merge(&[object("tag")]);

    let report =
        site.scan(&[]).exits(0).lists(&[(TAG, "code_change"), ("restapi_object.newer", "code_change")]);
    assert_mentions(report.finding(TAG, "code_change")["reason"].as_str().unwrap(), "state");
    assert_eq!([site.cloud.value("tag"), site.cloud.value("newer")], ["v2", DEPLOYED]);
}
