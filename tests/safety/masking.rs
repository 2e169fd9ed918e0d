//! What is masked, and what is not.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::lab::site::*;
use crate::lab::{
    Cluster, Driftd, Engine, Moto, Postgres, Report, RestCloud, Root, Vault, clean_command, run, tool_from,
};

const FILES: &str = "kubernetes_config_map_v1.files";
const WORDS: &str = "kubernetes_config_map_v1.words";
const APP: &str = "kubernetes_manifest.app";
const RELEASE: &str = "helm_release.marked";

/// Scans, and looks for secrets in all that driftd prints and keeps.
#[track_caller]
fn scan_without_leaks(driftd: &Driftd) -> Report {
    let report = Report::of(driftd.scan(&[]).output.never_says("CANARY"));
    assert_ne!(report.output.code, Some(1), "{}", report.output);
    for format in ["text", "markdown"] {
        driftd.run(&["findings", "--format", format]).never_says("CANARY");
    }
    assert_eq!(driftd.files_holding("CANARY"), [] as [PathBuf; 0]);
    report
}

/// The `state` and the other side of the change whose place ends with `place`.
#[track_caller]
fn change(finding: &Value, place: &str, side: &str) -> [Value; 2] {
    let is_meant =
        |change: &&Value| change.get("inside").unwrap_or(&change["path"]).as_str().unwrap().ends_with(place);
    let found = finding["changes"].as_array().unwrap().iter().find(is_meant);
    let found = found.unwrap_or_else(|| panic!("no {place} in {finding:#}"));
    [found["state"].clone(), found[side].clone()]
}

#[test]
fn on_kubernetes_secrets_in_text_are_masked_and_all_else_is_shown() {
    let cluster = Cluster::start();
    let root = Root::new(Engine::Tofu).with_env(cluster.env());
    root.copy_estate("secrets/cluster").deploy();
    let driftd = Driftd::watching(&root, "");
    let edit = |object: &str, edits: &[(&str, &str)]| {
        let stored = cluster.kubectl(&["get", object, "--output=json"]).succeeds().stdout;
        let edited = edits.iter().fold(stored, |text, (old, new)| text.replace(old, new));
        cluster
            .kubectl(&["replace", "--filename", driftd.write("object.json", &edited).to_str().unwrap()])
            .succeeds();
    };
    let upgrade = |licence: &str| {
        let mut helm = clean_command(tool_from("servers", "helm"));
        helm.envs(cluster.env()).current_dir(root.path()).args([
            "upgrade",
            "marked",
            "./chart",
            "--reuse-values",
        ]);
        run(helm.args(["--set", &format!("auth.licence={licence},pool=6")])).succeeds();
    };
    scan_without_leaks(&driftd).exits(0);

    edit("configmap/files", &[("-1\\", "-2\\")]);
    edit("configmap/words", &[("phone_number", "phone"), ("\"list\"", "\"grid\"")]);
    edit(
        "deployment/app",
        &[("joined-1", "joined-2"), ("apart-1", "apart-2"), ("pool=5", "pool=6"), ("app:1", "app:2")],
    );
    upgrade("CANARY-licence-2");
    let report = scan_without_leaks(&driftd).exits(2);
    let of = |address| report.finding(address, "out_of_band");
    for (address, place, before, after) in [
        (FILES, "yaml\"]", "password: (sensitive)\npool: 5\n", "password: (sensitive)\npool: 5\n"),
        (FILES, "env\"]", "DB_PASSWORD=(sensitive)\nPOOL=5\n", "DB_PASSWORD=(sensitive)\nPOOL=5\n"),
        (
            FILES,
            "ini\"]",
            "[db]\npassword = (sensitive)\npool = 5\n",
            "[db]\npassword = (sensitive)\npool = 5\n",
        ),
        (FILES, "password", "(sensitive)", "(sensitive)"),
        (WORDS, "mode", "list", "grid"),
        (WORDS, "column", "phone_number", "phone"),
        (APP, "args[0]", "--password=(sensitive)", "--password=(sensitive)"),
        (APP, "args[2]", "(sensitive)", "(sensitive)"),
        (APP, "args[3]", "--pool=5", "--pool=6"),
        (APP, "image", "registry.invalid/app:1", "registry.invalid/app:2"),
        (RELEASE, "licence", "(sensitive)", "(sensitive)"),
    ] {
        assert_eq!(change(of(address), place, "real"), [before, after], "{address} {place}");
    }
    assert_eq!(change(of(RELEASE), "pool", "real")[1], 6);

    let id = |address| report.id(address, "out_of_band");
    driftd.run(&["adopt", &id(FILES), "--patch"]).exits(1).says("secret").never_says("CANARY");
    let patch = driftd.run(&["adopt", &id(WORDS), "--patch"]).succeeds().never_says("CANARY").stdout;
    let git =
        |arguments: &[&str]| run(clean_command("git").current_dir(root.path()).args(arguments)).succeeds();
    git(&["init"]);
    git(&["apply", driftd.write("adopt.patch", &patch).to_str().unwrap()]);
    assert!(root.read("main.tf").contains("mode   = \"grid\"\n    column = \"phone\"\n"));

    // Now no state has the value by which the path was first known to be secret.
    root.absorb();
    scan_without_leaks(&driftd).exits(2);
    upgrade("CANARY-licence-3");
    assert_eq!(scan_without_leaks(&driftd).id(RELEASE, "out_of_band"), id(RELEASE));
    driftd.run(&["revert", &id(FILES), "--yes"]).succeeds().never_says("CANARY");
    cluster.kubectl(&["get", "configmap/files", "--output=json"]).says("CANARY-yaml-1").never_says("-2\\");
    assert_eq!(driftd.files_holding("CANARY"), [] as [PathBuf; 0]);
}

#[test]
fn a_path_stays_secret_after_the_state_has_absorbed_its_new_value() {
    let variable = "variable \"licence\" {\n  sensitive = true\n  default = \"CANARY-1\"\n}\n";
    let site =
        Site::deployed(&[variable.into(), RestCloud::resource("port", "nonsensitive(var.licence)", "")]);
    scan_without_leaks(&site).exits(0);
    site.cloud.edit("port", "CANARY-2");
    site.root.absorb();
    site.merge(&[RestCloud::resource("port", "\"CANARY-2\"", "")]);
    scan_without_leaks(&site);
    site.cloud.edit("port", "CANARY-3");
    let id = scan_without_leaks(&site).exits(2).id(PORT, "out_of_band");
    site.run(&["adopt", &id, "--patch"]).exits(1).says("secret").never_says("CANARY");
}

#[test]
fn a_path_that_is_marked_later_loses_its_earlier_values() {
    let code = |is_sensitive: bool| {
        let variable =
            format!("variable \"licence\" {{\n  sensitive = {is_sensitive}\n  default = \"CANARY-1\"\n}}\n");
        [variable, RestCloud::resource("port", "var.licence", "")]
    };
    let site = Site::deployed(&code(false));
    site.scan(&[]).exits(0);
    site.cloud.edit("port", "CANARY-2");
    site.scan(&[]).exits(2).output.says("CANARY-2");
    site.cloud.edit("port", "CANARY-1");
    site.scan(&[]).exits(0);
    site.merge(&code(true));
    scan_without_leaks(&site);
}

#[test]
fn what_is_sensitive_stays_so_through_a_state_that_passes_it_on() {
    let outputs = |revision: u8| {
        format!(
            "output \"login\" {{\n  value = \"CANARY-{revision}\"\n  sensitive = true\n}}\n\
             output \"network\" {{ value = \"network-{revision}\" }}\n"
        )
    };
    let reading = |upstream: &Root, block: &str| {
        let source = format!(
            "data \"terraform_remote_state\" \"up\" {{\nbackend = \"local\"\n\
             config = {{ path = \"{}/terraform.tfstate\" }}\n}}\n",
            upstream.dir()
        );
        let block = block.replace("OUT", "data.terraform_remote_state.up.outputs");
        source + &block.replace("NAME", "login") + &block.replace("NAME", "network")
    };
    let [first, middle, root] = [Engine::Tofu; 3].map(Root::new);
    first.write("main.tf", &outputs(1)).deploy();
    middle.write("main.tf", &reading(&first, "output \"NAME\" { value = OUT.NAME }\n")).deploy();
    let resource = "resource \"terraform_data\" \"NAME\" { triggers_replace = OUT.NAME }\n";
    root.write("main.tf", &reading(&middle, resource)).deploy();
    let driftd = Driftd::watching(&root, "");
    scan_without_leaks(&driftd).finds_nothing();

    first.write("main.tf", &outputs(2)).apply();
    middle.apply();
    let report = scan_without_leaks(&driftd);
    let moved =
        |name| change(report.finding(&format!("terraform_data.{name}"), "input_change"), "replace", "code");
    assert_eq!([moved("login"), moved("network")], [["(sensitive)"; 2], ["network-1", "network-2"]]);
}

/// `backend` is the upstream's block, and `source` the arguments that read it.
fn outputs_keep_their_sensitivity(engine: Engine, backend: &str, source: impl Fn(&Root) -> String) {
    let outputs = |revision: u8| {
        format!(
            "{backend}output \"login\" {{\n  value = \"CANARY-{revision}\"\n  sensitive = true\n}}\n\
             output \"network\" {{ value = \"network-{revision}\" }}\n"
        )
    };
    let (upstream, root) = (Root::new(engine), Root::new(engine));
    upstream.write("main.tf", &outputs(1)).deploy();
    let mut code = format!("data \"terraform_remote_state\" \"up\" {{\n{}\n}}\n", source(&upstream));
    code += "locals {\nup = data.terraform_remote_state.up.outputs\nhashed = \"CANARY${md5(local.up.login)}\"\n}\n\
             module \"m\" {\nsource = \"./m\"\ngiven = local.up.login\n}\n\
             resource \"terraform_data\" \"map\" { input = { a = local.hashed, b = local.up.network, c = local.up.login } }\n";
    root.write("m/main.tf", "variable \"given\" {}\nresource \"terraform_data\" \"inner\" { input = replace(var.given, \"-\", \"+\") }");
    for (name, input) in [
        ("copy", "OUT.login"),
        ("derived", "\"CANARY${md5(OUT.login)}\""),
        ("local", "local.hashed"),
        ("open", "local.up.network"),
    ] {
        let input = input.replace("OUT", "data.terraform_remote_state.up.outputs");
        code += &format!("resource \"terraform_data\" {name:?} {{ triggers_replace = {input} }}\n");
    }
    root.write("main.tf", &code).deploy();
    let driftd = Driftd::watching(&root, "");
    scan_without_leaks(&driftd).finds_nothing();

    upstream.write("main.tf", &outputs(2)).apply();
    let report = scan_without_leaks(&driftd);
    let moved =
        |name| change(report.finding(&format!("terraform_data.{name}"), "input_change"), "replace", "code");
    assert_eq!([moved("copy"), moved("derived"), moved("local")], [["(sensitive)"; 2]; 3]);
    let in_map = change(report.finding("terraform_data.map", "input_change"), "input.b", "code");
    assert_eq!(in_map, ["network-1", "network-2"]);
    assert_eq!(moved("open"), ["network-1", "network-2"]);
}

#[test]
fn what_is_sensitive_in_a_local_state_stays_so_downstream() {
    for engine in [Engine::Tofu, Engine::Terraform] {
        outputs_keep_their_sensitivity(engine, "", |upstream| {
            format!("backend = \"local\"\nconfig = {{ path = \"{}/terraform.tfstate\" }}", upstream.dir())
        });
    }
}

#[test]
fn what_is_sensitive_in_a_remote_state_stays_so_downstream() {
    let postgres = Postgres::start();
    for engine in [Engine::Tofu, Engine::Terraform] {
        let url = postgres.fresh_database();
        let source = |_: &Root| format!("backend = \"pg\"\nconfig = {{ conn_str = {url:?} }}");
        outputs_keep_their_sensitivity(engine, &Postgres::backend(&url), source);
    }
}

#[test]
fn a_tasks_image_is_shown_and_its_secrets_are_not() {
    let moto = Moto::start();
    let root = Root::new(Engine::Tofu).with_env(moto.env());
    root.copy_estate("secrets/task").deploy();
    root.replace("main.tf", "1.4.0", "1.5.0")
        .replace("main.tf", "-1\" }", "-2\" }")
        .replace("main.tf", "ment-1", "ment-2");
    let report = scan_without_leaks(&Driftd::watching(&root, ""));
    let finding = report.finding("aws_ecs_task_definition.app", "code_change");
    assert_eq!(change(finding, "image", "code"), ["example/app:1.4.0", "example/app:1.5.0"]);
    assert_eq!(
        [change(finding, "value", "code"), change(finding, "command[2]", "code")],
        [["(sensitive)"; 2]; 2]
    );
}

#[test]
fn a_vault_roles_policies_are_shown() {
    let vault = Vault::start();
    let root = Root::new(Engine::Tofu).with_env(vault.env());
    let code = r#"
        terraform {
          required_providers { vault = { source = "hashicorp/vault" } }
        }
        resource "vault_auth_backend" "apps" { type = "approle" }
        resource "vault_approle_auth_backend_role" "app" {
          backend        = vault_auth_backend.apps.path
          role_name      = "app"
          token_policies = ["app"]
        }"#;
    root.write("main.tf", code).deploy();
    vault.run(&[
        "write",
        "auth/approle/role/app",
        "token_policies=app,admin",
        "token_bound_cidrs=10.0.0.0/8",
    ]);
    let report = Driftd::watching(&root, "").scan(&[]).exits(2);
    let finding = report.finding("vault_approle_auth_backend_role.app", "out_of_band");
    assert_eq!(change(finding, "token_policies", "real"), [Value::Null, json!("admin")]);
    report.output.says("10.0.0.0/8").never_says("(sensitive)");
}
