//! Reverts that get past pending code, other drift and the server's own values, and ship or undo none of it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::journeys::aws::Estate;
use crate::lab::site::*;
use crate::lab::{Cluster, Driftd, Engine, RestCloud, Root, tool_from};
use crate::sources::estate::commit_in;

/// An object that reads a second one, whose value is the module's input.
const MODULE: &str = r#"
terraform {
  required_providers {
    restapi = { source = "hashicorp/restapi" }
  }
}
variable "name" {}
variable "size" {}
resource "restapi_object" "base" {
  count = 2
  path  = "/objects"
  data  = jsonencode({ id = "${var.name}_base${count.index}", value = var.size })
}
resource "restapi_object" "app" {
  path         = "/objects"
  data         = jsonencode({ id = var.name, value = "deployed", on = restapi_object.base[0].id })
  query_string = "size=${var.size}"
  read_path    = "/objects/{id}?size=${var.size}"
  lifecycle { ignore_changes = [read_path] }
}
"#;

/// What a deploy would do to each resource, and to each output.
fn pending(root: &Root) -> BTreeMap<String, Value> {
    let plan = root.plan(&[]);
    let resources = plan["resource_changes"].as_array().unwrap().iter();
    let resources = resources.map(|entry| (entry["address"].as_str().unwrap().to_owned(), &entry["change"]));
    let outputs = plan["output_changes"].as_object().into_iter().flatten();
    let all = resources.chain(outputs.map(|(name, change)| (name.clone(), change)));
    all.filter(|(_, change)| change["actions"] != json!(["no-op"]))
        .map(|(name, change)| (name, change["actions"].clone()))
        .collect()
}

fn code_of(root: &Root) -> Vec<Vec<u8>> {
    let files = root.files().into_iter().filter(|(file, _)| !file.to_string_lossy().contains("tfstate"));
    files.map(|(file, bytes)| [file.into_os_string().into_encoded_bytes(), bytes].concat()).collect()
}

fn sorted_writes(site: &Site) -> Vec<String> {
    let mut writes = site.cloud.writes();
    writes.sort();
    writes
}

#[test]
fn pending_code_and_a_hotfix_are_passed_by_in_local_and_downloaded_modules() {
    for (engine, list) in
        [(Engine::Tofu, "lab"), (Engine::Terraform, "lab"), (Engine::Terraform, "old-engines")]
    {
        let mut site = Site::written(engine, &[]);
        site.root = site.root.with_engine_from(list);
        site.driftd = site.driftd.with_engine(tool_from(list, engine.name()));
        site.root.write("local/main.tf", MODULE).write("../library/main.tf", MODULE);
        let library = site.root.path().with_file_name("library");
        commit_in(&library);
        let code = |size: &str| {
            let call = |name: &str, source: &str, more: &str| {
                format!(
                    "module {name:?} {{\n source = {source:?}\n name = {name:?}\n size = {size:?}\n {more}\n}}\n"
                )
            };
            [
                call("near", "./local", "depends_on = [restapi_object.port]"),
                call("twin", "./local", ""),
                call("far", &format!("git::file://{}", library.display()), ""),
                object("port"),
                format!("output \"size\" {{ value = \"${{restapi_object.port.id}} {size}\" }}\n"),
            ]
        };
        site.merge(&code("small"));
        site.root.deploy();
        site.merge(&code("large"));
        site.cloud.edit("port", BY_HAND);
        let deploy = pending(&site.root);
        if (engine, list) == (Engine::Terraform, "lab") {
            // driftd then downloads the module into a folder of its own.
            site.root.remove(".terraform");
        }
        let files = code_of(&site.root);
        ["near", "far"].iter().for_each(|name| site.cloud.edit_field(name, "value", BY_HAND));
        site.cloud.forget_requests();

        let report = site.scan(&[]).exits(2);
        let [near, far] = ["near", "far"]
            .map(|name| report.id(&format!("module.{name}.restapi_object.app"), "out_of_band"));
        site.run(&["revert", &near, &far, "--yes"])
            .succeeds()
            .says("pass by")
            .says("module.far.restapi_object.base[1]");

        assert_eq!(sorted_writes(&site), ["PUT far", "PUT near"]);
        assert_eq!(["near", "far", "port"].map(|name| site.cloud.value(name)), [DEPLOYED, DEPLOYED, BY_HAND]);
        assert!(code_of(&site.root) == files && !site.root.read("terraform.tfstate").contains("large"));
        assert_eq!(pending(site.root.init()), deploy);
        assert_eq!(drifted(&site.scan(&[]).exits(2)), [PORT]);
    }
}

#[test]
fn dependencies_that_a_deploy_would_make_replace_or_remove_are_left_as_they_are() {
    let numbered = |name: &str, repetition: &str, key: &str| {
        format!(
            "resource \"restapi_object\" {name:?} {{\n {repetition}\n path = \"/objects\"\n \
             data = jsonencode({{ id = \"{name}${{{key}}}\" }})\n}}\n"
        )
    };
    let code = |key: &str, [more, fewer]: [u8; 2], keys: &str, query: &str| {
        let after = "depends_on = [terraform_data.orders, restapi_object.more, restapi_object.fewer, restapi_object.keyed]";
        vec![
            table("orders", key, "prevent_destroy = true"),
            numbered("more", &format!("count = {more}"), "count.index"),
            numbered("fewer", &format!("count = {fewer}"), "count.index"),
            numbered("keyed", &format!("for_each = toset({keys})"), "each.key"),
            object_with("tag", &format!("{after}\n{query}")),
        ]
    };
    for engine in Engine::BOTH {
        let site = Site::deployed_by(engine, &code("id", [1, 2], r#"["a"]"#, ""));
        site.configure(AUTO_REVERT);
        let stored = site.root.run(&["state", "list"]).stdout;
        let merged = code("pk", [2, 1], r#"["a", "b"]"#, "query_string = restapi_object.merged.id");
        site.merge(&[merged, vec![object("merged")]].concat());
        site.cloud.edit("tag", BY_HAND);

        site.scan(&[]).action(TAG, "reverted");
        assert_eq!((site.cloud.writes(), site.cloud.value("tag")), (vec!["PUT tag".into()], json!(DEPLOYED)));
        assert_eq!(site.root.run(&["state", "list"]).stdout, stored);
        site.root.run(&["plan"]).exits(1).says("prevent_destroy");
    }
}

#[test]
fn a_value_that_the_code_has_moved_too_goes_back_to_what_was_deployed() {
    let code = |value: &str, size: u8| {
        let sized = RestCloud::resource(
            "port",
            &format!("{DEPLOYED:?}, size = {size}, on = restapi_object.base.id"),
            "query_string = uuid()",
        );
        [object_with("base", "query_string = uuid()"), sized, object_valued("disputed", value)]
    };
    let site = Site::deployed(&code(DEPLOYED, 1));
    site.merge(&code("v2", 2));
    let deploy = pending(&site.root);
    ["port", "disputed"].iter().for_each(|name| site.cloud.edit_field(name, "value", BY_HAND));
    site.scan(&[]).exits(2).finding("restapi_object.disputed", "conflict");

    site.run(&["revert", "--all", "--yes"]).succeeds();
    assert_eq!(
        site.cloud.object("port"),
        json!({ "id": "port", "value": DEPLOYED, "size": 1, "on": "base" })
    );
    assert_eq!(site.cloud.value("disputed"), DEPLOYED);
    assert_eq!(pending(&site.root), deploy);
    let state = site.root.state();
    let port =
        state["resources"].as_array().unwrap().iter().find(|resource| resource["name"] == "port").unwrap();
    assert_eq!(port["instances"][0]["dependencies"], json!(["restapi_object.base"]));
}

#[test]
fn what_cannot_be_passed_by_is_refused_and_only_those_findings_are_named() {
    let siblings = |second: &str| {
        format!(
            "resource \"restapi_object\" \"each\" {{\n for_each = {{ a = {DEPLOYED:?}, b = {second:?} }}\n \
             path = \"/objects\"\n data = jsonencode({{ id = each.key, value = each.value }})\n}}\n"
        )
    };
    let twins = |size: &str| {
        let call = |name: &str, size: &str| {
            format!("module {name:?} {{\n source = \"./local\"\n name = {name:?}\n size = {size:?}\n}}\n")
        };
        call("left", "small") + &call("right", size)
    };
    let user = object_with("user", "depends_on = [restapi_object.each, module.right]");
    let parting = object_with("parting", "query_string = restapi_object.old.id");
    let site = Site::written(
        Engine::Tofu,
        &[siblings(DEPLOYED), twins("small"), user.clone(), object("old"), parting],
    );
    site.root.write("local/main.tf", MODULE).deploy();
    site.cloud.forget_requests();
    site.merge(&[siblings("v2"), twins("large"), user, object_with("parting", "query_string = \"new\"")]);
    ["a", "left_base0", "user", "parting"].iter().for_each(|name| site.cloud.edit(name, BY_HAND));
    let report = site.scan(&[]).exits(2);
    let [a, user, parting] = [r#"each["a"]"#, "user", "parting"]
        .map(|name| report.id(&format!("restapi_object.{name}"), "out_of_band"));
    let left = report.id("module.left.restapi_object.base[0]", "out_of_band");

    // `user` needs the right twin, and one override cannot put the left one back and hold that still.
    let refusal = site.run(&["revert", &a, &left, &user, &parting, "--yes"]).exits(1);
    refusal.says(&user).says(&parting).says("would forget").never_says(&a).never_says(&left);
    site.assert_nothing_written();

    site.run(&["revert", &left, "--yes"]).succeeds();
    site.run(&["revert", &a, &user, "--yes"]).succeeds();
    assert_eq!(sorted_writes(&site), ["PUT a", "PUT left_base0", "PUT user"]);
    assert_eq!(["a", "b", "user"].map(|name| site.cloud.value(name)), [DEPLOYED; 3]);
    assert_eq!(["left_base0", "right_base0"].map(|name| site.cloud.value(name)), ["small"; 2]);
}

#[test]
fn no_answer_makes_the_state_forget_what_a_deployed_object_still_uses() {
    for engine in Engine::BOTH {
        let code = |base: &str| {
            let user = object_with("user", "query_string = restapi_object.base.id");
            [object("old"), object_with("base", &format!("query_string = {base}")), user]
        };
        let site = Site::deployed_by(engine, &code("restapi_object.old.id"));
        site.merge(&code("\"new\""));
        ["old", "base", "user"].iter().for_each(|name| site.cloud.edit(name, BY_HAND));
        let report = site.scan(&[]).exits(2);
        let [old, base, user] =
            ["old", "base", "user"].map(|name| report.id(&format!("restapi_object.{name}"), "out_of_band"));
        let forgotten = "forget that restapi_object.base depends on restapi_object.old";
        site.run(&["revert", &user, "--yes"]).exits(1).says(forgotten);
        site.run(&["revert", &old, &base, "--yes"]).exits(1).says(forgotten);
        site.assert_nothing_written();
    }
}

#[test]
fn an_answer_keeps_an_inherited_create_before_destroy_and_passes_a_strangers_move_by() {
    for (engine, answer) in
        [(Engine::Tofu, "accept"), (Engine::Tofu, "revert"), (Engine::Terraform, "revert")]
    {
        let user = "query_string = restapi_object.base.id\nlifecycle { create_before_destroy = true }";
        let code = |stranger: &str| {
            [
                object("base"),
                object_with("user", user),
                format!("resource \"terraform_data\" {stranger:?} {{}}\n"),
            ]
        };
        let site = Site::deployed_by(engine, &code("old"));
        let moved = "moved {\n from = terraform_data.old\n to = terraform_data.new\n}\n";
        site.merge(&[code("new").concat(), moved.into()]);
        site.cloud.edit("base", BY_HAND);
        let id = site.scan(&[]).exits(2).id("restapi_object.base", "out_of_band");
        site.run(&[answer, &id, "--yes"]).succeeds();

        assert_eq!(site.cloud.value("base"), if answer == "accept" { BY_HAND } else { DEPLOYED });
        let state = site.root.state();
        let stored =
            |name: &str| state["resources"].as_array().unwrap().iter().find(|it| it["name"] == name).cloned();
        assert_eq!(stored("base").unwrap()["instances"][0]["create_before_destroy"], true);
        assert!(stored("old").is_some() && stored("new").is_none());
    }
}

#[test]
fn all_that_match_a_filter_go_in_one_apply_and_a_hold_is_said_before_any_plan() {
    let (site, engine) = Site::drifted(&["web_a", "web_b", "other"]).wrapped();
    let held = site.found("restapi_object.web_b");
    site.run(&["hold", "restapi_object.web_b", "--for", "1h", "--reason", "incident 7"]).succeeds();
    engine.take_calls();
    site.run(&["revert", "--search", "web_", "--yes"]).exits(1).says(&held).says("incident 7");
    site.run(&["revert", "--search", " ", "--yes"]).exits(1).says("--all");
    site.run(&["revert", "--search", "nothing", "--yes"]).exits(1).says("no open drift matches");
    assert_eq!(engine.take_calls(), [""; 0]);

    site.run(&["hold", "restapi_object.web_b", "--release"]).succeeds();
    let answered = site.run(&["revert", "--search", "web_", "--yes", "--format", "json"]).succeeds().json();
    assert_eq!(answered["findings"].as_array().unwrap().len(), 2);
    assert_eq!(engine.take_calls().iter().filter(|call| call.starts_with("apply")).count(), 1);
    assert_eq!(sorted_writes(&site), ["PUT web_a", "PUT web_b"]);
    assert_eq!(["web_a", "web_b", "other"].map(|name| site.cloud.value(name)), [DEPLOYED, DEPLOYED, BY_HAND]);
}

#[test]
fn a_provider_that_signs_in_with_an_ephemeral_resource_blocks_no_answer() {
    let file = "resource \"local_file\" \"motd\" {\n filename = \"motd.txt\"\n content = restapi_object.port.id\n}\n";
    for engine in Engine::BOTH {
        let code = [object("tag"), object("other"), object_after("port", "other"), file.to_owned()];
        let site = Site::written(engine, &code);
        site.root.write("token.tf", "ephemeral \"random_password\" \"token\" { length = 20 }\n");
        let signs_in = format!(
            "{{\n uri = {:?}\n headers = {{ Token = ephemeral.random_password.token.result }}\n}}",
            site.cloud.url()
        );
        site.root.replace("provider.tf", &format!("{{ uri = {:?} }}", site.cloud.url()), &signs_in).deploy();
        site.cloud.forget_requests();
        ["tag", "other", "port"].iter().for_each(|name| site.cloud.edit(name, BY_HAND));
        site.root.remove("motd.txt");

        let report = site.scan(&["--revert"]).exits(2);
        report.action(TAG, "reverted");
        let (port, motd) = (report.id(PORT, "out_of_band"), report.id("local_file.motd", "deleted"));
        site.run(&["accept", &port, &motd, "--yes"]).succeeds();

        assert_eq!(site.cloud.writes(), ["PUT tag"]);
        assert!(!site.root.path().join("motd.txt").exists());
        site.root.run(&["state", "show", PORT]).says(BY_HAND);
        site.root.run(&["state", "list"]).never_says("local_file.motd");
        assert_eq!(drifted(&site.scan(&[]).exits(2)), ["restapi_object.other"]);
    }
}

#[test]
fn on_aws_a_dependencys_code_a_servers_value_and_a_write_only_secret_block_nothing() {
    let estate = Estate::deployed(Engine::Tofu, "reverts");
    let deployed = estate.look("reverts");
    estate.edit("reverts", "drift");
    estate.root.write("terraform.tfvars", "days = 60\n");
    let driftd = Driftd::watching(&estate.root, "[additions]\nenabled = false");
    let report = driftd.scan(&[]).exits(2);
    let [encryption, port, topic, inner, rule, reverted, accepted] = [
        "aws_s3_bucket_server_side_encryption_configuration.files",
        "aws_security_group_rule.db",
        "aws_sns_topic.alerts",
        "module.inner.aws_sns_topic.alerts",
        "aws_lb_listener_rule.admin",
        r#"aws_ssm_parameter.db["reverted"]"#,
        r#"aws_ssm_parameter.db["accepted"]"#,
    ]
    .map(|address| report.id(address, "out_of_band"));

    driftd.run(&["revert", &encryption, &port, &topic, &inner, &rule, &reverted, "--yes"]).succeeds();
    driftd.run(&["accept", &accepted, "--yes"]).succeeds();

    let mut expected = deployed;
    expected["parameters"]["accepted"]["Owner"] = json!("hand");
    assert_eq!(estate.look("reverts"), expected);
    assert_eq!(drifted(&driftd.findings()), [""; 0]);
}

#[test]
fn a_services_node_port_goes_with_its_type_and_a_field_manager_conflict_is_refused_beforehand() {
    let cluster = Cluster::start();
    let root = Root::new(Engine::Tofu).with_env(cluster.env());
    root.copy_estate("field_managers").deploy();
    let get = |kind: &str, name: &str| {
        cluster.kubectl(&["get", kind, name, "--output=json"]).succeeds().json()["spec"].take()
    };
    let deployed = get("service", "web");
    cluster.kubectl(&["patch", "service", "web", "-p", r#"{"spec":{"type":"NodePort"}}"#]).succeeds();
    for name in ["plain", "forced"] {
        cluster.kubectl(&["patch", "quota", name, "-p", r#"{"spec":{"hard":{"pods":"500"}}}"#]).succeeds();
    }
    let driftd = Driftd::watching(&root, "");
    let report = driftd.scan(&[]).exits(2);
    let [service, plain, forced] =
        ["kubernetes_service_v1.web", "kubernetes_manifest.plain", "kubernetes_manifest.forced"]
            .map(|address| report.id(address, "out_of_band"));

    driftd.run(&["revert", &plain, "--yes"]).exits(1).says("blocked").says("force_conflicts");
    assert!(driftd.transactions("prod", "revert_intent").is_empty());
    driftd.run(&["revert", &service, &forced, "--yes"]).succeeds();

    assert_eq!(get("service", "web"), deployed);
    assert_eq!(["plain", "forced"].map(|name| get("quota", name)["hard"]["pods"].take()), ["500", "50"]);
    assert_eq!(drifted(&driftd.scan(&[]).exits(2)), ["kubernetes_manifest.plain"]);
}
