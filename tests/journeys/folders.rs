//! `driftd scan DIR` works wherever `plan` does, with no configuration, and leaves DIR alone.

use std::path::PathBuf;

use crate::lab::site::*;
use crate::lab::{Driftd, Engine, Report, RestCloud, run};

/// Scans an estate before and after an edit to `port`.
#[track_caller]
fn assert_scanned_and_untouched(site: &Site) {
    let before = site.root.files();
    let driftd = Driftd::beside(&site.root);
    driftd.scan(&[site.root.dir()]).finds_nothing();
    site.cloud.edit("port", BY_HAND);
    driftd.scan(&[site.root.dir()]).exits(2).lists(&[(PORT, "out_of_band")]);

    let after = site.root.files();
    let touched: Vec<&PathBuf> =
        before.keys().chain(after.keys()).filter(|file| before.get(*file) != after.get(*file)).collect();
    assert!(touched.is_empty(), "{touched:?}");
    assert_eq!(site.cloud.value("port"), BY_HAND);
}

#[test]
fn an_initialised_folder_is_left_as_it_was() {
    for engine in Engine::BOTH {
        assert_scanned_and_untouched(&Site::deployed_by(engine, &[object("port")]));
    }
}

#[test]
fn a_fresh_checkout_with_a_module_beside_it_is_left_uninitialised() {
    for (engine, keeps_lock_file) in [(Engine::Tofu, false), (Engine::Terraform, false), (Engine::Tofu, true)]
    {
        let site =
            Site::written(engine, &[object("port"), "module \"m\" { source = \"../common\" }\n".into()]);
        site.root
            .write("../common/main.tf", "resource \"terraform_data\" \"x\" {}\n")
            .deploy()
            .remove(".terraform");
        if !keeps_lock_file {
            site.root.remove(".terraform.lock.hcl");
        }
        assert_scanned_and_untouched(&site);
    }
}

#[test]
fn backend_settings_given_to_init_are_used() {
    for engine in Engine::BOTH {
        let site =
            Site::written(engine, &[object("port"), "terraform {\n  backend \"local\" {}\n}\n".into()]);
        site.root.run(&["init", "-backend-config=path=states/prod.tfstate"]).succeeds();
        site.root.apply();
        assert_scanned_and_untouched(&site);
    }
}

#[test]
fn the_selected_workspace_is_the_one_scanned() {
    for engine in Engine::BOTH {
        let site = Site::written(engine, &[RestCloud::resource("port", "terraform.workspace", "")]);
        site.root.init().run(&["workspace", "new", "staging"]).succeeds();
        site.root.apply();
        assert_scanned_and_untouched(&site);
    }
}

#[test]
fn variables_come_from_tfvars_files_and_the_environment() {
    let variables = "variable \"a\" {}\nvariable \"b\" {}\nvariable \"c\" {}\n".to_owned();
    let value = r#"join("-", [var.a, var.b, var.c, file("${path.module}/d.txt")])"#;
    let mut site = Site::written(Engine::Tofu, &[variables, RestCloud::resource("port", value, "")]);
    site.root = site.root.with_env([("TF_VAR_c", "3")]);
    site.root
        .write("terraform.tfvars", "a = 1\n")
        .write("b.auto.tfvars", "b = 2\n")
        .write("d.txt", "4")
        .deploy();
    assert_eq!(site.cloud.value("port"), "1-2-3-4");
    assert_scanned_and_untouched(&site);
}

#[test]
fn a_stack_is_its_folder_and_workspace_however_they_are_named() {
    let site = Site::drifted(&["port"]);
    let driftd = Driftd::beside(&site.root);
    let first = driftd.scan(&[site.root.dir()]).exits(2);
    site.root.absorb();

    // Only memory knows of absorbed drift.
    let from_inside = run(driftd.command(&["scan", "--format", "json"]).current_dir(site.root.path()));
    let again = Report::of(from_inside).exits(2);
    assert_eq!(again.id(PORT, "out_of_band"), first.id(PORT, "out_of_band"));

    site.root.run(&["workspace", "new", "staging"]).succeeds();
    site.merge(&[object("staged")]);
    site.root.apply();
    let staging = driftd.scan(&[site.root.dir()]).finds_nothing();
    assert_ne!(staging.stack()["name"], first.stack()["name"]);
}

#[test]
fn a_scan_reverts_only_when_told_to() {
    let site = Site::drifted(&["tag"]);
    site.scan(&[]).exits(2).action(TAG, "none");
    site.assert_nothing_written();
    site.scan(&["--revert"]).exits(0).action(TAG, "reverted");
    assert_eq!(site.cloud.value("tag"), DEPLOYED);
}
