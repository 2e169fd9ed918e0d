//! Terragrunt units, with the real Terragrunt.

use super::estate::*;
use crate::lab::{Engine, clean_command, run, tool_from};

const IT: &str = "restapi_object.it";

/// `net` has a generated backend. `app` takes its value from `net`, and its backend's settings go to `init`.
fn deployed_units(engine: Engine) -> Estate {
    let estate = Estate::new(engine);
    let variables = "variable \"id\" {}\nvariable \"value\" {}\nvariable \"suffix\" { default = \"\" }\n";
    let code = object_from("var.id", "format(\"%s%s\", var.value, var.suffix)", "");
    estate.write("catalog/object", &format!("{variables}{code}output \"value\" {{ value = var.value }}\n"));
    let generated = format!(
        "generate \"backend\" {{\n path = \"backend.tf\"\n if_exists = \"overwrite\"\n contents = <<END\n{}END\n}}\n",
        estate.backend("${path_relative_to_include()}")
    );
    let net = r#"
        include "root" { path = find_in_parent_folders("root.hcl") }
        terraform { source = "../../catalog//object" }
        inputs = { id = "net", value = "deployed" }
    "#;
    let app = r#"
        terraform {
          source = "../../catalog//object"
          extra_arguments "more" {
            commands  = ["plan", "apply"]
            arguments = ["-var", "suffix=-app", "-refresh=false"]
          }
        }
        remote_state {
          backend = "local"
          config  = { path = STATE }
        }
        dependency "net" { config_path = "../net" }
        inputs = { id = "app", value = dependency.net.outputs.value }
    "#;
    estate.repository.write("live/root.hcl", &generated).write("live/net/terragrunt.hcl", net);
    estate
        .repository
        .write("live/app/terragrunt.hcl", &app.replace("STATE", &format!("{:?}", estate.state_file("app"))));
    estate.repository.write("live/app/backend.tf", "terraform {\n backend \"local\" {}\n}\n");
    for unit in ["live/net", "live/app"] {
        let mut apply = clean_command(tool_from("terragrunt", "terragrunt"));
        apply.current_dir(estate.path(unit)).args([
            "run",
            "--tf-path",
            engine.name(),
            "--",
            "apply",
            "-auto-approve",
        ]);
        run(&mut apply).succeeds();
        estate.repository.remove(&format!("{unit}/.terragrunt-cache"));
    }
    estate.repository.remove("live/net/.terraform.lock.hcl");
    estate.cloud.forget_requests();
    estate
}

fn entry(place: &str) -> String {
    let program = tool_from("terragrunt", "terragrunt");
    format!("[[stack]]\nname = \"infra\"\n{place}\ndiscover = true\nterragrunt = {program:?}")
}

#[test]
fn units_are_found_scanned_and_reverted_and_their_folders_are_left_alone() {
    let estate = deployed_units(Engine::Tofu);
    estate.configure(&entry("path = \"REPOSITORY\""));
    let before = estate.repository.files();
    estate.cloud.edit("app", BY_HAND);
    let report = estate.driftd.scan(&[]).exits(2).lists(&[(IT, "out_of_band")]);
    assert_statuses(&report, &["infra/live/app drifted", "infra/live/net clean"]);

    let id = report.id(IT, "out_of_band");
    estate.driftd.run(&["adopt", &id, "--patch"]).exits(1);
    estate.driftd.run(&["revert", &id, "--yes"]).succeeds();
    assert_eq!(estate.cloud.value("app"), "deployed-app");
    assert_eq!(estate.cloud.writes(), ["PUT app"]);
    assert!(before == estate.repository.files());

    estate.repository.replace("live/net/terragrunt.hcl", "\"deployed\"", "\"merged\"");
    estate.repository.write("live/bad/terragrunt.hcl", "inputs = { pin = \"86753\", a = local.nope }\n");
    let report = estate.driftd.scan(&[]).exits(1).lists(&[(IT, "code_change")]);
    assert_statuses(&report, &["infra/live/app clean", "infra/live/bad error", "infra/live/net clean"]);
    report.output.says("nope").never_says("86753");
}

#[test]
fn a_unit_from_git_is_reverted_with_the_engine_that_wrote_it_and_other_credentials() {
    let estate = deployed_units(Engine::Terraform);
    let commit = estate.commit();
    estate.configure(&format!("{}\nrevert_env.CLOUD_KEY = \"writer\"", entry("git = \"REPOSITORY\"")));
    estate.cloud.edit("app", BY_HAND);
    let report = estate.driftd.scan(&["--revert", "--stack", "infra/live/app"]).exits(0);
    report.action(IT, "reverted");
    assert_eq!(estate.cloud.value("app"), "deployed-app");
    assert_eq!(report.stack()["commit"], commit);
    assert!(report.stack()["engine"].as_str().unwrap().starts_with("Terraform"));
}

#[test]
fn a_revert_takes_a_unit_as_terragrunt_would_apply_it_and_runs_no_hook() {
    let estate = deployed_units(Engine::Tofu);
    estate.configure(&entry("path = \"REPOSITORY\""));
    estate.cloud.edit("app", BY_HAND);
    let hooked = estate.state_file("hooked");
    let hook = format!("before_hook \"h\" {{\ncommands = [\"apply\"]\nexecute = [\"touch\", {hooked:?}]\n}}");
    estate.repository.replace("live/app/terragrunt.hcl", "terraform {", &format!("terraform {{\n{hook}"));
    let unit = estate.repository.read("live/app/terragrunt.hcl");
    let scan_with = |unit: &str| {
        estate.repository.write("live/app/terragrunt.hcl", unit);
        estate.driftd.scan(&["--revert", "--stack", "infra/live/app"])
    };

    let mut id = String::new();
    for block in ["actions = [\"apply\"]\nno_run = true", "actions = [\"all\"]"] {
        let report = scan_with(&format!("{unit}\nexclude {{\nif = true\n{block}\n}}")).exits(2);
        assert!(report.action(IT, "blocked").contains("`exclude` block"), "{}", report.output);
        id = report.id(IT, "out_of_band");
    }
    estate.driftd.run(&["revert", &id, "--yes"]).exits(1).says("`exclude` block");
    assert_eq!(estate.cloud.writes(), [""; 0]);

    // Only the evaluation for an apply has the value that was deployed.
    let by_command = "get_terraform_command() == \"apply\" ? dependency.net.outputs.value : \"read-only\"";
    estate
        .repository
        .write("live/app/terragrunt.hcl", &unit.replace("dependency.net.outputs.value", by_command));
    estate.driftd.run(&["revert", &id, "--yes"]).succeeds();
    assert_eq!(estate.cloud.value("app"), "deployed-app");
    assert!(!hooked.exists());
}

#[test]
fn a_revert_passes_by_the_pending_code_of_a_units_source() {
    let estate = deployed_units(Engine::Tofu);
    estate.configure(&entry("path = \"REPOSITORY\""));
    let pending = "resource \"restapi_object\" \"it\" { query_string = \"v=2\" }\n";
    estate.repository.write("catalog/object/zz_override.tf", pending);
    let before = estate.repository.files();
    estate.cloud.edit("app", BY_HAND);
    let id = estate.driftd.scan(&["--stack", "infra/live/app"]).exits(2).id(IT, "out_of_band");
    estate.driftd.run(&["revert", &id, "--yes"]).succeeds();
    assert_eq!(estate.cloud.value("app"), "deployed-app");
    assert!(!std::fs::read_to_string(estate.state_file("app")).unwrap().contains("v=2"));
    assert!(before == estate.repository.files());
}
