//! Whatever is wrong, a scan says what, exits 1, closes nothing, and goes on to the other stacks.

use crate::lab::site::*;
use crate::lab::{Driftd, Fault, RestCloud, run};

/// Breaks `prod`, which has an open finding. `break_it` returns any settings to add to the stack.
#[track_caller]
fn assert_reported(cause: &str, break_it: impl FnOnce(&Site) -> String) {
    let (site, healthy) = (Site::drifted(&["port"]), Site::drifted(&["other"]));
    let id = site.found(PORT);

    let settings = break_it(&site);
    site.configure(&format!("{settings}\n[[stack]]\nname = \"staging\"\npath = {:?}", healthy.root.dir()));
    let report = site.scan(&[]).exits(1);

    let prod = report.stack_named("prod");
    assert_eq!(prod["status"], "error", "{}", report.output);
    assert_mentions(prod["error"].as_str().unwrap(), cause);
    assert!(prod["subgraphs"].as_array().unwrap().iter().all(|part| part["status"] != "clean"), "{prod}");
    assert_eq!(report.stack_named("staging")["status"], "drifted", "{}", report.output);
    assert_eq!(site.findings().id(PORT, "out_of_band"), id);
}

#[track_caller]
fn assert_reported_after(cause: &str, break_it: impl FnOnce(&Site)) {
    assert_reported(cause, |site| {
        break_it(site);
        String::new()
    });
}

#[test]
fn an_engine_that_is_not_there_is_an_error() {
    assert_reported("missing/tofu", |site| format!("engine = {:?}", site.home().join("missing/tofu")));
}

#[test]
fn no_engine_on_the_path_is_an_error() {
    let site = Site::drifted(&["port"]);
    run(site.command(&["scan"]).env("PATH", site.home())).exits(1).says("tofu");
}

#[test]
fn a_folder_without_terraform_files_is_an_error() {
    assert_reported_after(".tf", |site| {
        site.root.remove("main.tf").remove("provider.tf");
    });
}

#[test]
fn a_folder_that_is_gone_is_an_error() {
    assert_reported_after("infra", |site| std::fs::remove_dir_all(site.root.path()).unwrap());
}

#[test]
fn a_missing_state_is_an_error() {
    assert_reported_after("state", |site| {
        site.root.remove("terraform.tfstate");
    });
}

#[test]
fn a_state_of_no_bytes_is_an_error() {
    assert_reported_after("state", |site| {
        site.root.write("terraform.tfstate", "");
    });
}

#[test]
fn a_state_with_no_resources_is_an_error() {
    assert_reported_after("state", |site| {
        site.root.run(&["state", "rm", PORT]).succeeds();
    });
}

#[test]
fn invalid_hcl_is_an_error_that_names_the_file() {
    assert_reported_after("broken.tf", |site| {
        site.root.write("broken.tf", "resource \"restapi_object\" {\n");
    });
}

#[test]
fn a_missing_variable_is_an_error_and_not_a_prompt() {
    assert_reported_after("instance_size", |site| {
        site.merge(&[
            "variable \"instance_size\" {}\n".into(),
            RestCloud::resource("port", "var.instance_size", ""),
        ]);
    });
}

#[test]
fn expired_credentials_are_an_error() {
    assert_reported_after("expired", |site| {
        site.cloud.inject("GET", "*", Fault::Fail(401, "the token has expired".into()));
    });
}

#[test]
fn a_hung_engine_is_an_error() {
    assert_reported("timeout", |site| {
        site.cloud.inject("GET", "*", Fault::Stall);
        "timeout = \"3s\"".into()
    });
}

#[test]
fn a_hung_engine_is_not_left_running() {
    let (site, engine) = Site::drifted(&["port"]).wrapped();
    site.cloud.inject("GET", "*", Fault::Stall);
    site.configure("timeout = \"3s\"");
    site.scan(&[]).exits(1);
    assert!(!engine.is_running());
}

#[test]
fn one_broken_subgraph_does_not_blind_the_rest() {
    let site = Site::drifted(&["port", "forbidden"]);
    site.configure(&(subgraph("edge", PORT) + &subgraph("vault", "restapi_object.forbidden")));
    site.cloud.inject("GET", "forbidden", Fault::Fail(403, "access denied".into()));
    let report = site.scan(&[]).exits(1).lists(&[(PORT, "out_of_band")]);
    let parts = report.stack()["subgraphs"].as_array().unwrap();
    let status = |name: &str| &parts.iter().find(|part| part["name"] == name).unwrap()["status"];
    assert_eq!([status("edge"), status("vault")], ["drifted", "error"]);
}

#[test]
fn a_misspelt_key_is_named_with_its_file_its_line_and_the_right_spelling() {
    let driftd = Driftd::new();
    driftd.configure("[[stack]]\nname = \"prod\"\npath = \".\"\nshedule = \"0 * * * *\"\n");
    for command in ["scan", "run"] {
        driftd.run(&[command]).exits(1).says("driftd.toml:4").says("shedule").says("schedule");
    }
}

#[test]
fn a_bad_value_is_named_with_its_file_and_its_line() {
    let driftd = Driftd::new();
    driftd.configure("[[stack]]\nname = \"prod\"\npath = \".\"\nschedule = \"every hour\"\n");
    driftd.run(&["run"]).exits(1).says("driftd.toml:4").says("schedule");
}
