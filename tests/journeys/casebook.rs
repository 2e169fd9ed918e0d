//! The steps of `tests/estates/casebook/README.md`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::aws::Estate;
use crate::lab::site::{is_drift, slack_channel, slack_texts};
use crate::lab::{Driftd, Engine, Report, Slack, project_path};

/// Every secret in the estate has this in it.
const CANARY: &str = "CANARY";

#[test]
fn every_verdict_is_right_with_opentofu() {
    play(Engine::Tofu);
}

#[test]
fn every_verdict_is_right_with_terraform() {
    play(Engine::Terraform);
}

fn play(engine: Engine) {
    let estate = Estate::written(engine, &["casebook/estate", "casebook/deployed"]);
    estate.edit("casebook", "prepare");
    estate.root.deploy();
    let slack = Slack::start();
    let driftd = Driftd::watching(&estate.root, &slack_channel(&slack));
    let plain = Driftd::watching(&estate.root, "[fast_path]\nenabled = false");
    let scan = || {
        let report = Report::of(driftd.scan(&[]).output.never_says(CANARY));
        assert!(!report.stack()["notes"].to_string().contains("fast path"), "{}", report.output);
        assert_eq!(same_either_way(&report), same_either_way(&plain.scan(&[])));
        driftd.run(&["findings"]).never_says(CANARY);
        assert_eq!(driftd.files_holding(CANARY), [] as [std::path::PathBuf; 0]);
        assert!(!slack_texts(&slack).concat().contains(CANARY), "{:#?}", slack_texts(&slack));
        report
    };

    scan().finds_nothing();
    assert!(slack.messages().is_empty());

    estate.edit("casebook", "drift");
    estate.root.copy_estate("casebook/pending");
    let edited = scan().exits(2);
    let mistakes = mistakes_in(&edited);
    assert!(mistakes.is_empty(), "{mistakes:#?}");
    assert!(!slack.messages().is_empty());

    estate.root.copy_estate("casebook/deployed").absorb();
    let absorbed = scan().exits(2);
    let lost: Vec<_> = (edited.findings().into_iter())
        .filter(|before| is_drift(before["kind"].as_str().unwrap()))
        .filter(|before| {
            let after = absorbed.findings().into_iter().find(|after| after["id"] == before["id"]);
            !after.is_some_and(|after| after["absorbed"] == true && is_drift(after["kind"].as_str().unwrap()))
        })
        .map(|before| &before["address"])
        .collect();
    assert!(lost.is_empty(), "no longer open and absorbed: {lost:#?}\n{}", absorbed.output);
}

/// All that must be the same with the fast path and without it.
fn same_either_way(report: &Report) -> (Vec<Value>, [Value; 2]) {
    (report.timeless(), ["subgraphs", "noise_count"].map(|field| report.stack()[field].clone()))
}

fn mistakes_in(report: &Report) -> Vec<String> {
    let file = std::fs::read(project_path("tests/estates/casebook/expected.json")).unwrap();
    let expected: BTreeMap<String, BTreeMap<String, Option<String>>> = serde_json::from_slice(&file).unwrap();
    let mut mistakes = Vec::new();
    for (address, kinds) in &expected {
        for (kind, severity) in kinds {
            let Some(finding) = report.find(address, kind) else {
                mistakes.push(format!("missed {kind} on {address}"));
                continue;
            };
            let rated = finding["severity"].as_str();
            let is_right = match severity.as_deref() {
                Some("medium+") => matches!(rated, Some("medium" | "high")),
                exactly => rated == exactly,
            };
            if !is_right {
                mistakes.push(format!("rated {kind} on {address} {rated:?}, not {severity:?}"));
            }
        }
    }
    for (address, kind) in report.verdicts() {
        if !expected.get(address).is_some_and(|kinds| kinds.contains_key(kind)) {
            mistakes
                .push(format!("invented {kind} on {address}: {}", report.finding(address, kind)["changes"]));
        }
    }
    mistakes
}
