//! An automatic revert changes what it was approved to change, or nothing.

use serde_json::json;

use crate::lab::site::*;
use crate::lab::{Engine, Fault, Moment, Moto, Report, wait_for};

/// `tag` and an unrelated `tag_safe` are edited by hand while `pending` waits to be deployed. A plain plan
/// of `tag` has `obstacle` in it.
#[track_caller]
fn scan_beside(engine: Engine, deployed: &[String], pending: &[String], obstacle: &str) -> (Site, Report) {
    let site = Site::deployed_by(engine, &[deployed, &[object("tag_safe")]].concat());
    site.configure(AUTO_REVERT);
    site.merge(&[pending, &[object("tag_safe")]].concat());
    site.cloud.edit("tag", BY_HAND);
    site.cloud.edit("tag_safe", BY_HAND);
    site.root.run(&["plan", "-target", TAG]).succeeds().says(obstacle);

    let report = site.scan(&[]);
    report.action("restapi_object.tag_safe", "reverted");
    (site, report)
}

/// Both are put back, and what was pending still is.
#[track_caller]
fn assert_passed_by(engine: Engine, deployed: &[String], pending: &[String], obstacle: &str) -> Site {
    let (site, report) = scan_beside(engine, deployed, pending, obstacle);
    report.action(TAG, "reverted");
    let mut writes = site.cloud.writes();
    writes.sort();
    assert_eq!(writes, ["PUT tag", "PUT tag_safe"]);
    assert_eq!([site.cloud.value("tag"), site.cloud.value("tag_safe")], [DEPLOYED; 2]);
    site.root.run(&["plan", "-detailed-exitcode", "-target", TAG]).exits(2).says(obstacle);
    site
}

#[test]
fn low_drift_is_put_back_and_logged_and_worse_drift_is_left() {
    for engine in Engine::BOTH {
        let site = Site::deployed_by(engine, &[object("tag"), object("port"), object("size")]);
        site.configure(AUTO_REVERT);
        ["tag", "port", "size"].iter().for_each(|name| site.cloud.edit(name, BY_HAND));
        site.root.write("merged.tf", &object("merged"));

        site.scan(&[]).exits(2).action(TAG, "reverted");
        assert_eq!(site.cloud.writes(), ["PUT tag"]);
        assert_eq!(site.cloud.value("tag"), DEPLOYED);
        assert_eq!(drifted(&site.scan(&[]).exits(2)), [PORT, "restapi_object.size"]);
        for kind in ["revert_intent", "revert_outcome"] {
            let entries = site.transactions("prod", kind);
            assert_eq!(entries.len(), 1, "{entries:#?}");
            assert_mentions(&entries[0]["detail"].to_string(), TAG);
            assert!(entries[0]["actor"].is_string() && entries[0]["at"].is_string(), "{entries:#?}");
        }
    }
}

#[test]
fn a_replacement_pending_upstream_is_passed_by() {
    let code =
        |key: &str| [table("orders", key, ""), object_with("tag", "depends_on = [terraform_data.orders]")];
    assert_passed_by(Engine::Terraform, &code("id"), &code("pk"), "terraform_data.orders");
}

#[test]
fn a_creation_pending_upstream_is_passed_by() {
    let pending = [object("merged"), object_after("tag", "merged")];
    assert_passed_by(Engine::Tofu, &[object("tag")], &pending, "restapi_object.merged");
}

#[test]
fn another_attribute_pending_on_the_resource_is_passed_by() {
    let pending = [object_with("tag", "query_string = \"v=2\"")];
    assert_passed_by(Engine::Terraform, &[object("tag")], &pending, "query_string");
}

#[test]
fn a_resource_dropped_from_the_code_is_not_destroyed_by_a_revert() {
    let site = Site::drifted(&["tag", "tag_safe"]);
    site.configure(AUTO_REVERT);
    site.merge(&[object("tag_safe")]);
    site.root.run(&["plan", "-target", TAG]).says("1 to destroy");
    site.scan(&[]).exits(2).action(TAG, "blocked");
    assert_eq!(site.cloud.writes(), ["PUT tag_safe"]);
}

#[test]
fn an_output_pending_in_code_is_passed_by() {
    let code = |version: &str| {
        [
            object("tag"),
            format!("output \"endpoint\" {{ value = \"${{restapi_object.tag.path}}/{version}\" }}\n"),
        ]
    };
    for engine in Engine::BOTH {
        let site = assert_passed_by(engine, &code("v1"), &code("v2"), "endpoint");
        assert_eq!(site.root.state()["outputs"]["endpoint"]["value"], "/objects/v1");
    }
}

#[test]
fn an_action_that_the_update_would_run_blocks_a_revert() {
    let trigger = "lifecycle {\n action_trigger {\n events = [after_update]\n actions = [action.local_command.restart]\n}\n}";
    let action = "action \"local_command\" \"restart\" {\n config {\n command = \"touch\"\n arguments = [\"restarted\"]\n}\n}\n";
    let code = [object_with("tag", trigger), action.to_owned()];
    let (site, report) = scan_beside(Engine::Terraform, &code, &code, "action");
    assert_mentions(&report.exits(2).action(TAG, "blocked"), "action");
    assert_eq!(site.cloud.writes(), ["PUT tag_safe"]);
    assert!(!site.root.path().join("restarted").exists());
}

#[test]
fn a_hotfix_on_a_dependency_is_passed_by() {
    let site = Site::deployed(&[object("port"), object_after("tag", "port")]);
    site.configure(AUTO_REVERT);
    ["port", "tag"].iter().for_each(|name| site.cloud.edit(name, BY_HAND));
    site.scan(&[]).exits(2).action(TAG, "reverted");
    assert_eq!(site.cloud.writes(), ["PUT tag"]);
    assert_eq!(drifted(&site.scan(&[]).exits(2)), [PORT]);
}

#[test]
fn a_revert_never_ships_a_pending_move() {
    let site = Site::deployed(&[object("tag"), object("old"), object_after("tag_user", "old")]);
    site.configure(AUTO_REVERT);
    site.merge(&[object("tag"), renamed("old", "new"), object_after("tag_user", "new")]);
    ["tag", "tag_user"].iter().for_each(|name| site.cloud.edit(name, BY_HAND));
    let report = site.scan(&[]).exits(2);
    report.action(TAG, "reverted");
    assert_mentions(&report.action("restapi_object.tag_user", "blocked"), "move");
    site.root.run(&["state", "list"]).says("restapi_object.old").never_says("restapi_object.new");
    assert_eq!(site.cloud.writes(), ["PUT tag"]);
}

#[test]
fn absorbed_drift_is_never_reverted_automatically() {
    let site = Site::drifted(&["tag"]);
    site.found(TAG);
    site.root.absorb();
    site.configure(AUTO_REVERT);
    assert_mentions(&site.scan(&[]).exits(2).action(TAG, "blocked"), "driftd revert");
    site.assert_nothing_written();
}

#[test]
fn the_engine_that_wrote_the_state_reverts_and_the_other_may_not() {
    let site = Site::deployed_by(Engine::Terraform, &[object("tag")]);
    site.configure(AUTO_REVERT);
    site.cloud.edit("tag", BY_HAND);
    let state = site.root.read("terraform.tfstate");

    let forced = site.scan(&["--engine", "tofu"]);
    assert_ne!(forced.output.code, Some(0), "{}", forced.output);
    site.assert_nothing_written();
    assert_eq!(site.root.read("terraform.tfstate"), state);

    site.scan(&[]).exits(0).action(TAG, "reverted");
    assert!(!site.root.read("terraform.tfstate").contains("registry.opentofu.org"));
    site.root.run(&["plan", "-detailed-exitcode"]).succeeds();
}

#[test]
fn a_revert_that_the_cloud_refuses_or_ignores_has_failed_and_stays_open() {
    for fault in [Fault::Fail(403, "access denied".into()), Fault::Ignore] {
        let site = Site::drifted(&["tag"]);
        site.configure(AUTO_REVERT);
        site.cloud.inject("PUT", "tag", fault);
        let report = site.scan(&[]);
        report.action(TAG, "failed");
        assert_ne!(report.output.code, Some(0));

        site.configure("");
        assert_eq!(site.found(TAG), report.id(TAG, "out_of_band"));
        assert_eq!(site.cloud.value("tag"), BY_HAND);
    }
}

#[test]
fn a_deploy_between_a_reverts_plan_and_its_apply_is_not_undone() {
    let (site, engine) = Site::drifted(&["tag"]).wrapped();
    site.configure(AUTO_REVERT);
    engine.pause(Moment::Before, "(^| )apply ");
    let mut scan = site.spawn(&["scan", "--format", "json"]);
    engine.wait_for_pause(&mut scan);

    site.merge(&[object_valued("tag", "v2")]);
    site.root.apply();
    engine.resume();

    let report = Report::of(scan.wait());
    assert!(
        report.findings().iter().all(|finding| finding["action"]["status"] != "reverted"),
        "{}",
        report.output
    );
    assert_eq!(site.cloud.value("tag"), "v2");
    site.scan(&[]).finds_nothing();
}

#[test]
fn a_backend_without_locking_blocks_reverts_until_they_are_allowed() {
    let moto = Moto::start();
    moto.call("s3", "create_bucket", json!({ "Bucket": "states" }));
    let backend = format!(
        r#"terraform {{
  backend "s3" {{
    bucket                      = "states"
    key                         = "prod"
    endpoints                   = {{ s3 = {:?} }}
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
  }}
}}
"#,
        moto.url()
    );
    let mut site = Site::written(Engine::Tofu, &[backend, object("tag")]);
    site.root = site.root.with_env(moto.env());
    site.driftd = site.driftd.with_env(moto.env());
    site.root.deploy();
    site.cloud.edit("tag", BY_HAND);

    site.configure(AUTO_REVERT);
    let report =
        wait_for("a second look", || Some(site.scan(&[])).filter(|scan| scan.output.code != Some(3)));
    assert_mentions(&report.exits(2).action(TAG, "blocked"), "allow_unlocked_backend");
    assert_eq!(site.cloud.value("tag"), BY_HAND);

    site.configure(&format!("allow_unlocked_backend = true\n{AUTO_REVERT}"));
    site.scan(&[]).exits(0).action(TAG, "reverted");
    assert_eq!(site.cloud.value("tag"), DEPLOYED);
}
