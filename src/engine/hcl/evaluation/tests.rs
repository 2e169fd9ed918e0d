use serde_json::{Value, json};

use super::super::tests::folder;
use super::super::{Configuration, Configurations, Dialect, RootRun};
use crate::graph::state::State;

const AWS: &str = r#"provider["registry.opentofu.org/hashicorp/aws"]"#;

const DECLARATIONS: &str = r#"
variable "env" { default = "dev" }
variable "unset" {}
variable "nothing" { default = null }
variable "accounts" { default = { dev = 111111111111, prod = "222222222222" } }
variable "typed" {
  type    = object({ role = string, account = optional(string, "333333333333") })
  default = { role = "ci" }
}
variable "text" { default = "{ prod = 1 }" }
locals {
  ring = local.ring
  wide = "${local.wide}${local.wide}"
  stages = {
    prod = { role = "arn:aws:iam::${var.accounts["prod"]}:role/ci", made = timestamp() }
  }
}
"#;

fn configuration(files: &[(&str, &str)], options: &[&str], provider: &str) -> Result<Configuration, String> {
    let root = folder(files);
    let outputs = json!({ "value": { "role": "remote" }, "type": ["object", { "role": "string" }] });
    let attributes = json!({ "ca": [{ "data": "UEVN" }], "outputs": outputs });
    let resource = |module: &str, mode: &str, key: Value| {
        json!({ "module": module, "mode": mode, "type": "aws_eks_cluster", "name": "this", "provider": AWS,
                "instances": [{ "index_key": key, "schema_version": 0, "attributes": attributes }] })
    };
    let resources = [resource("", "data", Value::Null), resource("module.eks", "managed", json!(0))];
    let state = json!({ "version": 4, "lineage": "l", "serial": 1, "resources": resources });
    let state = State::parse(&state.to_string()).unwrap();
    let variables = [("TF_VAR_exported", "a"), ("TF_VAR_outranked", "exported"), ("HOME", "/home/ci")];
    let run = RootRun {
        folder: root.path(),
        dialect: Dialect::OpenTofu,
        options: options.iter().map(Into::into).collect(),
        environment: &variables.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        workspace: "prod",
        data_dir: &root.path().join("data"),
        state: Some(&state),
    };
    Configurations::read(&run).unwrap().named(provider)
}

fn value_of(expression: &str) -> Option<Value> {
    let main = format!("{DECLARATIONS}provider \"aws\" {{\n it = {expression}\n}}");
    let files = [
        ("main.tf", main.as_str()),
        ("settings.yaml", "region: eu-west-1\n"),
        ("data/modules/modules.json", r#"{"Modules": [{"Key": "eks", "Dir": "eks"}]}"#),
        ("eks/main.tf", r#"output "ca" { value = try(aws_eks_cluster.this[0].ca[0].data, null) }"#),
    ];
    let found = configuration(&files, &[], AWS).unwrap();
    found.unknown.is_empty().then(|| found.arguments["it"].clone())
}

#[test]
fn the_usual_ways_to_choose_a_role_or_a_region_are_evaluated() {
    for (expression, expected) in [
        (r#""iam::${var.accounts[var.env]}:\"x\"""#, json!("iam::111111111111:\"x\"")),
        ("local.stages[terraform.workspace].role", json!("arn:aws:iam::222222222222:role/ci")),
        (r#"var.env == "prod" ? "a" : var.env != "dev" || !true ? "b" : "c""#, json!("c")),
        (r#"var.nothing == null && true ? (false ? 1 : 2) : var.unset"#, json!(2)),
        (r#"lookup(var.accounts, "test", "none")"#, json!("none")),
        (r#"try(local.stages.dev.role, upper(var.env))"#, json!("DEV")),
        (r#"coalesce(var.nothing, "", var.env)"#, json!("dev")),
        (r#"format("%s-%d", join("/", ["a", var.env]), 7)"#, json!("a/dev-7")),
        (r#"merge(var.accounts, { (var.env) = "x" }).dev"#, json!("x")),
        (r#""${var.accounts}""#, json!({ "dev": 111_111_111_111_u64, "prod": "222222222222" })),
        (r#"yamldecode(file("${path.module}/settings.yaml")).region"#, json!("eu-west-1")),
        (r#"pathexpand("~/.kube/config")"#, json!("/home/ci/.kube/config")),
        ("base64decode(data.aws_eks_cluster.this.ca.0.data)", json!("PEM")),
        ("data.aws_eks_cluster.this.outputs.role", json!("remote")),
        (
            r#"[length(var.env) > 0, length([]) >= 1, length(var.accounts) <= 2, 2 < 2]"#,
            json!([true, false, true, false]),
        ),
        (r#"element(concat(["x"], split("-", replace("a_b", "_", "-"))), 2)"#, json!("b")),
        ("var.typed.role", json!("ci")),
        ("base64decode(module.eks.ca)", json!("PEM")),
    ] {
        assert_eq!(value_of(expression), Some(expected), "{expression}");
    }
}

#[test]
fn what_takes_the_engine_is_never_guessed() {
    let nested = format!("{}var.env{}", "[".repeat(5_000), "]".repeat(5_000));
    for expression in [
        "var.unset",
        r#"lookup(var.typed, "account", "fallback")"#,
        r#"try(var.typed.account, "fallback")"#,
        r#"try(var.text["prod"], "fallback")"#,
        r#"try(merge(var.text, {}).prod, "fallback")"#,
        "local.ring",
        "local.wide",
        "local.stages.prod.made",
        r#"try(local.stages.prod.made, "fallback")"#,
        r#"try(data.aws_region.absent.name, "fallback")"#,
        r#"lookup(local.stages.prod, "made", "fallback")"#,
        r#"var.accounts.dev == "111111111111" ? "a" : "b""#,
        r#"replace(var.env, "/d/", "x")"#,
        "var.accounts.dev + 1",
        r#"["a", var.unset]"#,
        "[for it in var.accounts : it]",
        "merge([var.accounts]...)",
        r#""%{ if true }a%{ endif }""#,
        r#"format("%05d", 1)"#,
        "module.absent.role",
        &nested,
    ] {
        assert_eq!(value_of(expression), None, "{expression:.80}");
    }
}

#[test]
fn variables_are_taken_in_the_engines_order() {
    let main = r#"
        variable "typed" { type = map(string) }
        provider "aws" { it = [var.exported, var.outranked, var.auto, var.file, var.pair, var.typed.a] }"#;
    let files = [
        ("main.tf", main),
        ("terraform.tfvars", "outranked = \"b\"\nauto = \"x\"\nfile = \"x\""),
        ("a.auto.tfvars", "auto = \"x\""),
        ("b.auto.tfvars.json", r#"{"auto": "c"}"#),
        ("prod.tfvars", "file = \"d\"\npair = \"x\""),
    ];
    let options = ["-var=file=x", "-var-file=prod.tfvars", "-var=pair=e", r#"-var=typed={a="f"}"#];
    let found = configuration(&files, &options, AWS).unwrap();
    assert_eq!(found.arguments["it"], json!(["a", "b", "c", "d", "e", "f"]));
}

#[test]
fn a_configuration_is_found_by_source_alias_and_key_with_its_whole_chain_of_roles() {
    let main = r#"
        terraform {
          required_providers {
            cloud = { source = "hashicorp/aws" }
          }
        }
        provider "cloud" { region = "overridden" }
        provider "cloud" {
          alias    = "each"
          for_each = { eu = "eu-west-1" }
          region   = each.value
          profile  = null
          assume_role {
            role_arn     = "first"
            session_name = uuid()
          }
          dynamic "assume_role" {
            for_each = each.key == "eu" ? ["second"] : []
            content { role_arn = assume_role.value }
          }
          dynamic "endpoints" {
            for_each = var.unset
            content { s3 = "x" }
          }
        }"#;
    let overriding = r#"{"provider": {"cloud": {"region": "${terraform.workspace}-1"}}}"#;
    let files = [("main.tf", main), ("override.tf.json", overriding)];
    assert_eq!(configuration(&files, &[], AWS).unwrap().arguments, json!({ "region": "prod-1" }));

    let each = configuration(&files, &[], &format!("{AWS}.each[\"eu\"]")).unwrap();
    assert_eq!(each.arguments["region"], "eu-west-1");
    assert_eq!(each.arguments.get("profile"), None);
    assert_eq!(each.arguments["assume_role"], json!([{ "role_arn": "first" }, { "role_arn": "second" }]));
    assert_eq!(Vec::from_iter(each.unknown), ["assume_role.session_name", "endpoints"]);

    for elsewhere in [format!("{AWS}.gone"), format!("module.old.{AWS}")] {
        assert!(configuration(&files, &[], &elsewhere).is_err(), "{elsewhere}");
    }
}
