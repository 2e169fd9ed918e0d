//! Adopting values that come through modules, var files and Terragrunt, as plans prove it.

use serde_json::json;

use crate::journeys::aws;
use crate::lab::{Driftd, Engine, Moment, Root, Wrapper, clean_command, run, tool_from};
use crate::sources::estate::{Estate, git};

const FILE: &str = "local_file.it";
/// The light cloud's provider fails on a missing object, so a deletion takes a file.
const FILES: &str = r#"
locals {
  files = {
    a = "first"
    b = "second"
    c = "third"
  }
}

resource "local_file" "it" {
  for_each = local.files
  filename = "FOLDER/${each.key}"
  content  = each.value
}
"#;

/// `restapi_object.NAME`, whose ID and value are HCL expressions.
fn object(name: &str, id: &str, value: &str) -> String {
    format!(
        "resource \"restapi_object\" {name:?} {{\n  path = \"/objects\"\n  \
         data = jsonencode({{ id = {id}, value = {value} }})\n}}\n"
    )
}

fn named(name: &str, value: &str) -> String {
    object(name, &format!("{name:?}"), value)
}

fn stack(name: &str, more: &str) -> String {
    format!("[[stack]]\nname = {name:?}\npath = \"REPOSITORY/{name}\"\n{more}\n")
}

/// Scans one stack, and gives the ID of each object's `out_of_band` finding.
#[track_caller]
fn found<const N: usize>(estate: &Estate, stack: &str, addresses: [&str; N]) -> [String; N] {
    let report = estate.driftd.scan(&["--stack", stack]).exits(2);
    addresses.map(|address| report.id(address, "out_of_band"))
}

#[test]
fn a_modules_input_is_changed_in_the_call_and_a_rule_added_by_hand_is_imported() {
    let aws = &aws::Estate::written(Engine::Tofu, &[]);
    let aws::Estate { root, moto } = aws;
    let code = "provider \"aws\" {}\n\nmodule \"logs\" {\n  source = \"./logs\"\n  days   = 30\n}\n\n\
                resource \"aws_security_group\" \"web\" {\n  name = \"web\"\n}\n";
    let module = "variable \"days\" { type = number }\nvariable \"enabled\" { default = true }\n\n\
                  resource \"aws_cloudwatch_log_group\" \"g\" {\n  count             = var.enabled ? 1 : 0\n  \
                  name              = \"audit\"\n  retention_in_days = var.days\n}\n";
    root.write("main.tf", code).write("logs/main.tf", module).deploy();
    moto.call("logs", "put_retention_policy", json!({ "logGroupName": "audit", "retentionInDays": 1 }));
    aws.open_ssh_to_the_world("web");
    let driftd = Driftd::watching(root, "");
    let report = driftd.scan(&[]).exits(2);
    let log = "module.logs.aws_cloudwatch_log_group.g[0]";
    assert_eq!(report.finding(log, "out_of_band")["severity"], "high");

    let ids = [log, "aws_security_group.web"].map(|address| report.id(address, "out_of_band"));
    driftd.run(&["adopt", &ids[0], &ids[1], "--yes"]).succeeds().says("now leaves it alone");
    assert_eq!(root.read("main.tf"), code.replace("days   = 30", "days   = 1"));
    assert_eq!(root.read("logs/main.tf"), module);
    let imported = root.read("adopted.tf");
    for part in
        ["to = aws_security_group_rule.", "_ingress_tcp_22_22_0.0.0.0/0\"", "aws_security_group.web.id"]
    {
        assert!(imported.contains(part), "no {part} in {imported}");
    }
    driftd.scan(&[]).exits(0);
}

#[test]
fn a_batch_names_only_what_is_in_the_way_and_the_rest_takes_two_plans_beside_undeployed_code() {
    let mut estate = Estate::new(Engine::Tofu);
    let wrapper = Wrapper::around(Engine::Tofu);
    estate.driftd = estate.driftd.with_engine(wrapper.path());
    let code = |own: &str, literal: &str, pending: &str| {
        format!("locals {{\n  shared = \"small\"\n  own    = {own:?}\n}}\n")
            + &[named("a", "local.shared"), named("b", "local.shared"), named("own", "local.own")].concat()
            + &[named("literal", &format!("{literal:?}")), named("pending", &format!("{pending:?}"))].concat()
            + "resource \"terraform_data\" \"perpetual\" {\n  input = timestamp()\n}\n"
    };
    estate.write("prod", &code("old", "old", "old")).deploy("prod", &[]);
    estate.write("prod", &code("old", "old", "merged")).configure(&stack("prod", ""));
    ["a", "own", "literal"].iter().for_each(|name| estate.cloud.edit(name, format!("new {name}")));
    let [a, own, literal] =
        found(&estate, "prod", ["restapi_object.a", "restapi_object.own", "restapi_object.literal"]);

    let (driftd, files) = (&estate.driftd, estate.repository.files());
    let line =
        estate.repository.read("prod/main.tf").lines().position(|line| line.contains("small")).unwrap() + 1;
    (driftd.run(&["adopt", &own, &a, &literal, "--yes"]).exits(1))
        .says(&format!("{a} restapi_object.a: the edit at main.tf:{line} would also change restapi_object.b"))
        .never_says(&own)
        .never_says(&literal);
    driftd.run(&["adopt", &a, "--patch"]).exits(1).says("would also change restapi_object.b");
    assert!(estate.repository.files() == files);

    wrapper.take_calls();
    driftd.run(&["adopt", &own, &literal, "--yes"]).succeeds();
    assert_eq!(wrapper.take_calls().iter().filter(|call| call.starts_with("plan")).count(), 2);
    let adopted = estate.cloud.provider() + &code("new own", "new literal", "merged");
    assert_eq!(estate.repository.read("prod/main.tf"), adopted);

    // Objects that have all moved alike are adopted together.
    estate.cloud.edit("b", "new a");
    let [a, b] = found(&estate, "prod", ["restapi_object.a", "restapi_object.b"]);
    driftd.run(&["adopt", &a, &b, "--yes"]).succeeds();
    assert_eq!(estate.repository.read("prod/main.tf"), adopted.replace("small", "new a"));
    assert_eq!(estate.cloud.writes(), [""; 0]);
}

#[test]
fn a_file_outside_the_root_is_changed_only_where_the_other_stack_that_uses_it_plans_as_before() {
    let estate = Estate::new(Engine::Terraform);
    let requirements = estate.cloud.provider().split("provider \"").next().unwrap().to_owned();
    let module = requirements
        + "variable \"env\" {}\nvariable \"size\" {}\nvariable \"tier\" {}\n"
        + &["size", "tier"]
            .map(|name| object(name, &format!("\"${{var.env}}-{name}\""), &format!("var.{name}")))
            .concat()
        + &object("note", "\"${var.env}-note\"", "var.env == \"prod\" ? \"careful\" : \"anything\"");
    let values = "sizes = {\n  prod    = \"large\"\n  staging = \"small\"\n}\ntier = \"gold\"\n";
    estate.repository.write("modules/app/main.tf", &module).write("values/all.tfvars", values);
    for env in ["prod", "staging"] {
        let code = format!(
            "variable \"sizes\" {{}}\nvariable \"tier\" {{}}\nmodule \"app\" {{\n  source = \"../modules/app\"\n  \
             env    = {env:?}\n  size   = var.sizes[{env:?}]\n  tier   = var.tier\n}}\n"
        );
        estate.write(env, &code).deploy(env, &["-var-file=../values/all.tfvars"]);
    }
    git(estate.repository.path(), &["init", "--quiet"]);
    // Staging names the same file by a link and an absolute path.
    std::os::unix::fs::symlink("all.tfvars", estate.path("values/link.tfvars")).unwrap();
    estate.configure(
        &(stack("prod", "var_files = [\"../values/all.tfvars\"]")
            + &stack("staging", "var_files = [\"REPOSITORY/values/link.tfvars\"]")),
    );
    ["prod-size", "prod-tier", "prod-note"].iter().for_each(|id| estate.cloud.edit(id, "by hand"));
    let addresses = ["size", "tier", "note"].map(|name| format!("module.app.restapi_object.{name}"));
    let [size, tier, note] = found(&estate, "prod", addresses.each_ref().map(String::as_str));

    (estate.driftd.run(&["adopt", &tier, "--yes"]).exits(1))
        .says("values/all.tfvars:5 would also change module.app.restapi_object.tier in the stack staging");
    assert_eq!(estate.repository.read("values/all.tfvars"), values);

    estate.driftd.run(&["adopt", &size, &note, "--yes"]).succeeds().says("nothing for the stack staging");
    assert_eq!(estate.repository.read("values/all.tfvars"), values.replace("large", "by hand"));
    assert_eq!(estate.repository.read("modules/app/main.tf"), module.replace("careful", "by hand"));
}

#[test]
fn users_and_changes_that_no_plan_of_the_watched_stacks_shows_are_in_the_way() {
    let estate = Estate::new(Engine::Tofu).with_env(&[("TF_CLI_ARGS_plan", "-var-file=../all.tfvars")]);
    let requirements = estate.cloud.provider().split("provider \"").next().unwrap().to_owned();
    let module = requirements + &named("shared", "\"old\"");
    estate.repository.write(".infra/m/main.tf", &module).write(".infra/all.tfvars", "size = \"old\"\n");
    let call = "variable \"size\" {}\nmodule \"m\" { source = \"../m\" }\n";
    let own = format!("{call}locals {{ own = \"old\" }}\n")
        + &named("size", "var.size")
        + &named("own", "local.own");
    estate.write(".infra/a", &own).deploy(".infra/a", &["-var-file=../all.tfvars"]);
    let later = "resource \"terraform_data\" \"k\" {}\n".to_owned()
        + &object("later", "terraform_data.k.id", "local.own");
    estate.write(".infra/a", &(own + &later)).write(".infra/c", call);
    estate.write(".infra/b", "variable \"size\" {}\n").deploy(".infra/b", &["-var-file=../all.tfvars"]);
    estate.engine(".infra/b", &["workspace", "new", "prod"]);
    estate.engine(".infra/b", &["workspace", "select", "default"]);
    estate.configure(
        &["a", "b"]
            .map(|name| format!("[[stack]]\nname = {name:?}\npath = \"REPOSITORY/.infra/{name}\"\n"))
            .concat(),
    );
    ["shared", "size", "own"].iter().for_each(|id| estate.cloud.edit(id, "by hand"));
    let ids =
        found(&estate, "a", ["module.m.restapi_object.shared", "restapi_object.size", "restapi_object.own"]);

    (estate.driftd.run(&["adopt", &ids[0], &ids[1], &ids[2], "--yes"]).exits(1))
        .says(".infra/c, for which no plan can tell (no stack watches it)")
        .says("the stack b in workspaces that no stack watches (prod)")
        .says("would also change restapi_object.later");
}

#[test]
fn a_deleted_object_is_adopted_by_removing_its_entry_unless_the_file_changes_meanwhile() {
    let root = Root::new(Engine::Tofu);
    let folder = root.path().with_file_name("objects");
    let code = FILES.replace("FOLDER", folder.to_str().unwrap());
    root.write("main.tf", &code).deploy();
    std::fs::remove_file(folder.join("b")).unwrap();
    let wrapper = Wrapper::around(Engine::Tofu);
    let driftd = Driftd::watching(&root, "").with_engine(wrapper.path());
    let id = driftd.scan(&[]).exits(2).id(&format!("{FILE}[\"b\"]"), "deleted");

    let reworded = format!("# Reviewed.{code}");
    wrapper.pause(Moment::After, "^plan");
    let mut adopting = driftd.spawn(&["adopt", &id, "--yes"]);
    wrapper.wait_for_pause(&mut adopting);
    wrapper.pause(Moment::After, "^plan");
    wrapper.resume();
    wrapper.wait_for_pause(&mut adopting);
    assert_eq!(root.read("main.tf"), code);
    root.write("main.tf", &reworded);
    wrapper.resume();
    adopting.wait().exits(1).says("has changed meanwhile");
    assert_eq!(root.read("main.tf"), reworded);

    driftd.run(&["adopt", &id, "--yes"]).succeeds().says("no longer creates");
    assert_eq!(root.read("main.tf"), reworded.replace("    b = \"second\"\n", ""));
    assert!(!folder.join("b").exists() && folder.join("a").exists());
    driftd.scan(&[]).exits(0);
}

#[test]
fn a_units_input_is_changed_in_its_own_file_also_from_git() {
    let estate = Estate::new(Engine::Tofu);
    let program = tool_from("terragrunt", "terragrunt");
    let variables = "variable \"id\" {}\nvariable \"value\" {}\noutput \"id\" { value = var.id }\n";
    estate.write("catalog/object", &(variables.to_owned() + &object("it", "var.id", "var.value")));
    let generated = format!(
        "generate \"backend\" {{\n path = \"backend.tf\"\n if_exists = \"overwrite\"\n contents = <<END\n{}END\n}}\n",
        estate.backend("${path_relative_to_include()}")
    );
    let unit = |more: &str, id: &str| {
        format!(
            "include \"root\" {{ path = find_in_parent_folders(\"root.hcl\") }}\n\
             terraform {{ source = \"../../catalog//object\" }}\n{more}\n\
             inputs = {{\n  id    = {id}\n  value = \"deployed\" # reviewed\n}}\n"
        )
    };
    let net = unit("", "\"net\"");
    let app = unit("dependency \"net\" { config_path = \"../net\" }", "\"${dependency.net.outputs.id}-app\"");
    estate.repository.write("live/root.hcl", &generated);
    estate.repository.write("live/net/terragrunt.hcl", &net).write("live/app/terragrunt.hcl", &app);
    for unit in ["live/net", "live/app"] {
        let mut apply = clean_command(&program);
        apply.current_dir(estate.path(unit)).args([
            "run",
            "--tf-path",
            "tofu",
            "--",
            "apply",
            "-auto-approve",
        ]);
        run(&mut apply).succeeds();
        estate.repository.remove(&format!("{unit}/.terragrunt-cache"));
    }
    estate.commit();
    let watch = |place: &str| {
        estate.configure(&format!(
            "[[stack]]\nname = \"infra\"\n{place}\ndiscover = true\nterragrunt = {program:?}"
        ));
    };

    watch("path = \"REPOSITORY\"");
    estate.cloud.edit("net-app", "by hand");
    let [id] = found(&estate, "infra/live/app", ["restapi_object.it"]);
    estate.driftd.run(&["adopt", &id, "--yes"]).succeeds();
    assert_eq!(estate.repository.read("live/app/terragrunt.hcl"), app.replace("deployed", "by hand"));
    assert_eq!(git(estate.repository.path(), &["status", "--short"]), "M live/app/terragrunt.hcl");

    watch("git = \"REPOSITORY\"");
    estate.cloud.edit("net", "by hand");
    let [id] = found(&estate, "infra/live/net", ["restapi_object.it"]);
    let patch = estate.driftd.run(&["adopt", &id, "--patch"]).succeeds().stdout;
    git(estate.repository.path(), &["apply", estate.driftd.write("net.patch", &patch).to_str().unwrap()]);
    assert_eq!(estate.repository.read("live/net/terragrunt.hcl"), net.replace("deployed", "by hand"));
}
