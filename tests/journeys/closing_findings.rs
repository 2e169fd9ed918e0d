//! A finding closes for a reason, never because it stopped showing.

use crate::lab::site::*;

/// `port` was edited, a scan saw that, and an apply then stored it.
fn absorbed() -> (Site, String) {
    let site = Site::deployed(&[object("port"), object("other")]);
    site.cloud.edit("port", BY_HAND);
    let id = site.found(PORT);
    site.root.absorb();
    (site, id)
}

#[test]
fn absorbed_drift_stays_open_with_the_value_that_was_deployed() {
    let (site, id) = absorbed();
    assert!(site.root.plan(&["-refresh-only"])["resource_drift"].is_null());
    for _ in 0..2 {
        let report = site.scan(&[]).exits(2).lists(&[(PORT, "out_of_band")]);
        let finding = report.finding(PORT, "out_of_band");
        assert_eq!(finding["id"], id);
        assert_eq!(finding["absorbed"], true);
        assert_eq!([&finding["changes"][0]["state"], &finding["changes"][0]["real"]], [DEPLOYED, BY_HAND]);
    }
}

#[test]
fn a_finding_closes_when_someone_puts_the_value_back() {
    let (site, _) = absorbed();
    site.cloud.edit("port", DEPLOYED);
    assert_eq!(drifted(&site.scan(&[]).exits(0)), [""; 0]);
}

#[test]
fn a_finding_closes_when_a_deploy_puts_the_value_back() {
    let (site, _) = absorbed();
    site.root.apply();
    site.scan(&[]).finds_nothing();
}

#[test]
fn a_finding_closes_when_the_code_takes_the_real_value() {
    let (site, _) = absorbed();
    site.merge(&[object_valued("port", BY_HAND), object("other")]);
    site.scan(&[]).finds_nothing();
}

#[test]
fn a_finding_closes_only_when_the_resource_has_left_both_code_and_state() {
    let (site, id) = absorbed();
    site.merge(&[object("other")]);
    assert_eq!(site.found(PORT), id);
    site.root.apply();
    site.scan(&[]).finds_nothing();
}

#[test]
fn a_finding_survives_repartitioning_and_scans_of_other_subgraphs() {
    let (site, id) = absorbed();
    site.configure(&(subgraph("edge", PORT) + &subgraph("rest", "restapi_object.other")));
    site.scan(&["--subgraph", "rest"]);
    assert_eq!(site.findings().id(PORT, "out_of_band"), id);
    let report = site.scan(&[]).exits(2);
    assert_eq!(report.id(PORT, "out_of_band"), id);
    assert_eq!(report.finding(PORT, "out_of_band")["subgraph"], "edge");
}

#[test]
fn an_edit_absorbed_between_two_scans_looks_like_a_deploy_and_the_gate_warns_of_it() {
    let site = Site::deployed(&[object("port")]);
    site.scan(&[]).finds_nothing();
    site.cloud.edit("port", BY_HAND);
    site.root.absorb();

    let report = site.scan(&[]).exits(0).lists(&[(PORT, "code_change")]);
    assert_mentions(report.finding(PORT, "code_change")["reason"].as_str().unwrap(), "state");
    site.run(&["gate", site.root.plan_file(&[]).to_str().unwrap()]).exits(0).says(PORT);
}
