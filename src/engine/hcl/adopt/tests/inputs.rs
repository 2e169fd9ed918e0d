//! Values that come in through variables.

use super::*;

const LOGS: &str = r#"== ./r/logs/main.tf
variable "days" { default = 7 }
variable "enabled" { default = true }
resource "t" "n" {
  count = var.enabled ? 1 : 0
  days  = var.days
}
"#;

fn one_day() -> Wish {
    wish(set("days", json!(1)))
}

#[test]
fn an_input_is_changed_or_added_in_the_call() {
    for arguments in ["  days   = «30→1» # why\n", "«→  days   = 1\n»"] {
        let code = format!("\nmodule \"m\" {{\n  source = \"./logs\"\n{arguments}}}\n{LOGS}");
        check(&code, "module.m.t.n[0]", &one_day());
    }
}

#[test]
fn one_instance_of_a_call_is_changed_in_its_own_entry() {
    for (entries, argument, key) in [
        ("for_each = { a = «3→1», b = 3 }", "each.value", "\"a\""),
        ("for_each = { a = {«→ days = 1 »}, b = {} }", "try(each.value.days, 3)", "\"a\""),
        ("for_each = { a = { x = 0«→, days = 1» }, b = {} }", "lookup(each.value, \"days\", 3)", "\"a\""),
        ("for_each = { a = { d = «null→1» }, b = { d = null } }", "coalesce(each.value.d, 3)", "\"a\""),
        (
            "for_each = { for it in [{ n = \"b\", d = 3 }, { n = \"a\", d = «3→1» }] : it.n => it }",
            "each.value.d",
            "\"a\"",
        ),
        ("for_each = toset([\"a\", \"b\"])", "{ a = «3→1», b = 3 }[each.key]", "\"a\""),
        ("for_each = toset([\"a\", \"b\"])", "each.key == \"a\" ? «3→1» : 3", "\"a\""),
        ("count    = 2", "[3, «3→1»][count.index]", "1"),
        ("count    = 3", "element(concat([3], [3, «3→1»]), count.index)", "2"),
    ] {
        let code = format!(
            "\nmodule \"m\" {{\n  source   = \"./logs\"\n  {entries}\n  days     = {argument}\n}}\n{LOGS}"
        );
        check(&code, &format!("module.m[{key}].t.n[0]"), &one_day());
    }
}

#[test]
fn an_input_that_no_instance_gives_is_added_for_one_alone() {
    for (entries, argument) in [
        ("{ a = {«→ days = 1 »}, b = {} }", "try(each.value.days, 7)"),
        ("toset([\"a\", \"b\"])", "each.key == \"a\" ? 1 : 7"),
    ] {
        let code = format!(
            "\nmodule \"m\" {{\n  source   = \"./logs\"\n  for_each = {entries}\n«→  days     = {argument}\n»}}\n{LOGS}"
        );
        check(&code, "module.m[\"a\"].t.n[0]", &one_day());
    }
}

#[test]
fn nested_calls_locals_and_outputs_are_followed() {
    let code = r#"
locals {
  hours = «3→2»
}
module "settings" {
  source = "./settings"
  hours  = local.hours
}
module "app" {
  source = "./app"
  logs   = { days = module.settings.minutes }
}
== ./r/settings/main.tf
variable "hours" {}
output "minutes" { value = var.hours * 60 }
== ./r/app/main.tf
variable "logs" {}
module "m" {
  source = "../logs"
  days   = tonumber(var.logs.days)
}
"#;
    check(&format!("{code}{LOGS}"), "module.app.module.m.t.n[0]", &wish(set("days", json!(120))));
}

#[test]
fn an_optional_attribute_is_spelled_out_with_what_its_default_held() {
    let code = |entry: &str| {
        format!(
            r#"
variable "queues" {{
  type = map(object({{ days = optional(number, 4), users = optional(list(string), ["ops"]) }}))
}}
resource "t" "n" {{
  for_each = var.queues
  days     = each.value.days
  users    = each.value.users
}}
== ./r/terraform.tfvars
queues = {{ a = {{«→ {entry} »}}, b = {{}} }}
"#
        )
    };
    check(&code("days = 1"), "t.n[\"a\"]", &one_day());
    check(&code(r#"users = ["ops", "ci"]"#), "t.n[\"a\"]", &wish(add("users", json!("ci"))));
}

const ROOT: &str = "\nvariable \"days\" { default = 7 }\nresource \"t\" \"n\" { days = var.days }\n";

#[test]
fn the_file_of_variables_that_wins_is_edited() {
    let files = [
        "terraform.tfvars",
        "terraform.tfvars.json",
        "a.auto.tfvars",
        "b.auto.tfvars.json",
        "x.tfvars",
        "prod.tfvars",
    ];
    for count in 1..=files.len() {
        let texts = files[..count].iter().enumerate().map(|(at, name)| {
            let days = if at + 1 == count { "«3→1»" } else { "3" };
            let text = if name.ends_with("json") {
                format!("{{\"days\": {days}}}")
            } else {
                format!("days = {days}")
            };
            format!("== ./r/{name}\n{text}\n")
        });
        let stack =
            Stack { var_files: &files[count.min(4)..count], environment: &["days"], ..Stack::default() };
        check_with(&stack, &format!("{ROOT}{}", texts.collect::<String>()), "t.n", &one_day());
    }
}

#[test]
fn a_default_is_changed_unless_the_stack_has_a_file_of_its_own() {
    check(&ROOT.replace('7', "«7→1»"), "t.n", &one_day());
    let stack = Stack { var_files: &["prod.tfvars"], ..Stack::default() };
    for file in ["env«→ » = \"prod\"\n«→days = 1\n»", "\n# Nothing yet.«→\ndays = 1\n»", "\n«→days = 1\n»"]
    {
        check_with(&stack, &format!("{ROOT}== ./r/prod.tfvars\n{file}"), "t.n", &one_day());
    }
    let found = places(&stack, &format!("{ROOT}== ./r/prod.tfvars\n"), "t.n", &one_day());
    assert_eq!(found.unwrap(), ["prod.tfvars:1", "main.tf:1"]);
}

#[test]
fn text_from_the_cloud_stays_text_in_every_kind_of_file() {
    let hostile = wish(set("days", json!("${file(\"x\")} %{if}")));
    check(
        &format!("{ROOT}== ./r/terraform.tfvars\ndays = «3→\"$${{file(\\\"x\\\")}} %%{{if}}\"»\n"),
        "t.n",
        &hostile,
    );
    let json = "== ./r/terraform.tfvars.json\n{\"days\": \"«${a}→${file(\\\"x\\\")} %{if}»\"}\n";
    check(&format!("{ROOT}{json}"), "t.n", &hostile);
}

#[test]
fn json_configuration_is_followed_too() {
    let code = r#"
== ./r/calls.tf.json
{"locals": {"days": «3→1»}, "module": {"m": {"source": "./logs", "days": "${local.days}"}}}
"#;
    check(&format!("{code}{LOGS}"), "module.m.t.n[0]", &one_day());
}

#[test]
fn a_terragrunt_unit_is_changed_in_its_inputs() {
    let stack = Stack { unit: Some("live/app/terragrunt.hcl"), environment: &["days"], ..Stack::default() };
    let include = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";
    for unit in [
        "inputs = {\n  days = «3→1»\n}\n".to_owned(),
        "locals {\n  own = { days = «3→1» }\n}\ninputs = merge({ days = 9 }, local.own)\n".to_owned(),
        "inputs = {\n  vpc  = dependency.net.outputs.id\n  days = «3→1»\n}\n".to_owned(),
        format!("{include}inputs = {{ days = «3→1» }}\n== ./live/root.hcl\ninputs = {{ days = 3 }}\n"),
        format!("{include}== ./live/root.hcl\ninputs = {{ days = «3→1» }}\n"),
        "== ./live/app/terraform.tfvars\ndays = «3→1»\n== ./r/terraform.tfvars\ndays = 3\n".to_owned(),
    ] {
        check_with(&stack, &format!("{ROOT}== ./live/app/terragrunt.hcl\n{unit}"), "t.n", &one_day());
    }
    let stack = Stack { environment: &[], ..stack };
    for unit in
        ["inputs = {\n  name = \"a\"\n«→  days = 1\n»}\n", "terraform {}\n«→inputs = {\n  days = 1\n}\n»"]
    {
        check_with(&stack, &format!("{ROOT}== ./live/app/terragrunt.hcl\n{unit}"), "t.n", &one_day());
    }
}

#[test]
fn a_second_wish_builds_on_the_first() {
    let code = format!(
        "\nmodule \"m\" {{\n  source = \"./logs\"\n  for_each = {{ a = 3, b = 3 }}\n  days = each.value\n}}\n{LOGS}"
    );
    let dir = folder(&files_of(&code));
    let best = |edited: &[FileEdit], key: &str| {
        let address = format!("module.m[\"{key}\"].t.n[0]");
        candidates_in(dir.path(), &Stack { edited, ..Stack::default() }, &address, &one_day())
            .unwrap()
            .swap_remove(0)
    };
    let both = best(&best(&[], "a").files, "b").files;
    assert_eq!(both.len(), 1);
    assert_eq!(both[0].after, both[0].before.replace('3', "1"));
    assert_eq!(best(&both, "a"), Candidate { files: both.clone(), places: Vec::new(), others: Vec::new() });
}

#[test]
fn a_module_with_other_callers_gets_a_variable_for_an_argument_that_it_never_set() {
    let code = r#"
module "a" {
  source = "./m"
«→  public = true
»}
module "b" { source = "./m" }
== ./r/m/variables.tf
variable "name" {
  default = ""
}«→

variable "public" {
  default = null
}»
== ./r/m/main.tf
resource "t" "n" {
  name«→  » = var.name
«→  public = var.public
»}
"#;
    check(code, "module.a.t.n", &wish(set("public", json!(true))));
}
