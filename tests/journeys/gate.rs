//! `driftd gate` stops a deploy that would undo a hand-made fix.

use std::path::Path;

use crate::lab::site::*;
use crate::lab::{Driftd, Engine, Output};

#[track_caller]
fn gate(driftd: &Driftd, site: &Site, more: &[&str]) -> Output {
    driftd.run(&[&["gate", site.root.plan_file(&[]).to_str().unwrap()], more].concat())
}

#[test]
fn a_deploy_that_undoes_a_hotfix_is_stopped_absorbed_or_not() {
    let site = Site::drifted(&["port", "size", "tag"]);
    site.found(PORT);
    gate(&site, &site, &[]).exits(2).says(PORT).says("restapi_object.size").says("data");
    site.root.absorb();
    gate(&site, &site, &[]).exits(2).says(PORT).says("restapi_object.size");
}

#[test]
fn a_held_hotfix_still_stops_the_deploy_and_the_reason_is_shown() {
    let site = Site::drifted(&["port"]);
    site.found(PORT);
    site.run(&["hold", PORT, "--for", "4h", "--reason", " "]).exits(1).says("needs a reason");
    site.run(&["hold", PORT, "--for", "4h", "--reason", "incident 7"]).succeeds();
    gate(&site, &site, &[]).exits(2).says("incident 7");
}

#[test]
fn low_drift_and_ordinary_changes_pass() {
    let site = Site::deployed(&[object("tag"), object("port")]);
    site.cloud.edit("tag", BY_HAND);
    site.found(TAG);
    site.merge(&[object("tag"), object_valued("port", "v2"), object("merged")]);
    gate(&site, &site, &[]).exits(0).never_says(PORT);
}

#[test]
fn a_deploy_that_keeps_the_hotfix_passes() {
    let site = Site::drifted(&["port"]);
    site.found(PORT);
    site.merge(&[object_valued("port", BY_HAND), object("merged")]);
    gate(&site, &site, &[]).exits(0);
}

#[test]
fn the_plan_alone_is_enough_without_a_database() {
    for engine in Engine::BOTH {
        let site = Site::deployed_by(engine, &[object("port")]);
        let pipeline = Driftd::new();
        site.merge(&[object("port"), object("merged")]);
        gate(&pipeline, &site, &[]).exits(0);

        site.cloud.edit("port", BY_HAND);
        gate(&pipeline, &site, &[]).exits(2).says(PORT).never_says("restapi_object.merged");
        let comment = gate(&pipeline, &site, &["--format", "markdown"]).exits(2).stdout;
        assert_mentions(&comment, &format!("`{PORT}`"));
    }
}

#[test]
fn a_file_that_is_not_a_whole_plan_never_passes() {
    let site = Site::drifted(&["port"]);
    let plan = std::fs::read_to_string(site.root.plan_file(&[])).unwrap();
    let newer = plan.replacen(r#""format_version":"1."#, r#""format_version":"2."#, 1);
    let state = site.root.run(&["show", "-json"]).succeeds().stdout;
    for text in [&plan[..plan.len() / 2], "", "{}", &newer, &state] {
        site.run(&["gate", site.write("plan.json", text).to_str().unwrap()]).exits(1).says("plan.json");
    }
    site.run(&["gate", "missing.json"]).exits(1).says("missing.json");
}

#[test]
fn a_plan_from_a_powershell_redirect_is_judged_alike_and_a_binary_one_is_explained() {
    let site = Site::drifted(&["port"]);
    let json = site.root.plan_file(&[]);
    let judge = |plan: &Path| site.run(&["gate", plan.to_str().unwrap()]);
    let verdict = judge(&json).exits(2).says(PORT).stdout;

    let redirected = format!("\u{feff}{}", std::fs::read_to_string(&json).unwrap().replace('\n', "\r\n"));
    std::fs::write(&json, redirected.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    assert_eq!(judge(&json).exits(2).stdout, verdict);

    judge(&json.with_extension("tfplan")).exits(1).says("binary plan").says("show -json");
}
