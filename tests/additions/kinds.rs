//! Every built-in kind of child, on moto. The right answers are model-labelled.

use std::collections::BTreeSet;

use driftd::drift::rules::BUILT_IN;
use serde_json::{Value, json};

use crate::journeys::aws::Estate;
use crate::lab::site::drifted;
use crate::lab::{Driftd, Engine, Report, cli_configuration};

const SECRET: &str = "hunter2-in-the-cloud";
const API: &str = r#"aws_lambda_function.this["api"]"#;

/// Each parent, its kind of child, a text that the child shows, and whether the parent's finding exposes.
const ADDED: [(&str, &str, &str, bool); 19] = [
    ("aws_alb.web", "listeners", "8080", true),
    ("aws_cloudwatch_event_rule.nightly", "targets", "999999999999", true),
    ("aws_iam_group.ops", "attached_policies", "policy/admin", true),
    ("aws_iam_group.ops", "inline_policies", "Allow", true),
    ("aws_iam_group.ops", "members", "ci", true),
    ("aws_iam_user.ci", "access_keys", "Active", true),
    ("aws_iam_user.ci", "attached_policies", "policy/admin", true),
    ("aws_iam_user.ci", "groups", "outside", true),
    ("aws_iam_user.ci", "inline_policies", "Allow", true),
    ("aws_iam_user.ci", "login_profile", "ci", true),
    ("aws_kms_key.data", "grants", "999999999999", true),
    (API, "aliases", "test", true),
    (API, "permissions", "anybody", true),
    (API, "url", "NONE", true),
    ("aws_lb_listener.http", "rules", "X-Key", false),
    ("aws_route53_zone.main", "records", "*.any.example.com", false),
    ("aws_route53_zone.main", "records", "green", false),
    ("aws_route53_zone.main", "records", "www.example.com", false),
    ("aws_sns_topic.orders", "subscriptions", "https://example.net", true),
];

/// These read all of a parent's children, so a plan shows the addition there, and nothing repeats it.
const SHOWN_BY_PLANS: [&str; 2] =
    ["aws_iam_group_membership.strict[0]", "aws_iam_user_policy_attachments_exclusive.strict[0]"];

#[test]
fn opentofu_finds_each_kind_and_calls_of_driftds_own_find_the_same() {
    let estate = Estate::written(Engine::Tofu, &["children"]);
    let (driftd, by_provider) = finds_each_kind_and_nothing_else(&estate);

    driftd.write("last_ways.toml", &kinds_with_only_their_last_way());
    let stack = format!("[[stack]]\nname = \"prod\"\npath = {:?}", estate.root.dir());
    driftd.configure(&format!("rule_files = [\"last_ways.toml\"]\n{stack}"));
    let by_calls = driftd.scan(&[]).exits(2);
    assert_all_accounted_for(&by_calls);
    assert_eq!(additions(&by_calls), additions(&by_provider));

    assert_each_imports(&estate, &by_calls);
    estate.root.remove("imports.tf").remove("generated.tf");
    assert_each_is_removed(&estate, &driftd, &by_calls);
}

#[test]
fn terraform_finds_each_kind_with_a_provider_that_has_no_lists() {
    let mut estate = Estate::written(Engine::Terraform, &["children"]);
    let old_provider = cli_configuration("old-aws");
    estate.root = estate.root.with_env([("TF_CLI_CONFIG_FILE", old_provider.to_str().unwrap())]);
    finds_each_kind_and_nothing_else(&estate);
    assert!(estate.root.read(".terraform.lock.hcl").contains("\"5."));
}

fn finds_each_kind_and_nothing_else(estate: &Estate) -> (Driftd, Report) {
    estate.edit("children", "prepare");
    estate.root.deploy();
    let driftd = Driftd::watching(&estate.root, "");
    assert_all_accounted_for(&driftd.scan(&[]).exits(0));

    estate.root.write("children.auto.tfvars", "children = true").apply();
    estate.edit("children", "use");
    assert_all_accounted_for(&driftd.scan(&[]).exits(0));

    estate.edit("children", "add");
    let report = driftd.scan(&[]).exits(2);
    assert_all_accounted_for(&report);
    let found = additions(&report);
    assert_eq!(found.len(), ADDED.len(), "{found:#?}");
    for (parent, kind, text, exposes) in ADDED {
        let is_it = |(address, change): &(&str, &Value)| {
            *address == parent && change["path"] == kind && change["real"].to_string().contains(text)
        };
        assert!(found.iter().any(is_it), "no {kind} with {text} on {parent}: {found:#?}");
        assert_eq!(report.finding(parent, "out_of_band")["exposes"] == true, exposes, "{parent}");
    }
    let drifted = report.verdicts().into_iter().filter(|(_, kind)| *kind == "out_of_band");
    let expected = ADDED.iter().map(|(parent, ..)| *parent).chain(SHOWN_BY_PLANS);
    assert_eq!(BTreeSet::from_iter(drifted.map(|(address, _)| address)), BTreeSet::from_iter(expected));

    assert!(!report.output.to_string().contains(SECRET));
    assert!(driftd.files_holding(SECRET).is_empty());
    (driftd, report)
}

/// A managed child that went too would show as deleted.
fn assert_each_is_removed(estate: &Estate, driftd: &Driftd, report: &Report) {
    // Moto says that an alias has its function's permissions, so this one goes by hand.
    let refusal = driftd.run(&["revert", "--remove", "--yes", &report.id(API, "out_of_band")]).exits(1);
    refusal
        .says("would also delete its permissions")
        .says("`aws lambda delete-alias --function-name=api --name=test");
    estate.moto.call("lambda", "delete_alias", json!({ "FunctionName": "api", "Name": "test" }));
    driftd.scan(&[]).exits(2);

    let ids = BTreeSet::from(ADDED.map(|(parent, ..)| report.id(parent, "out_of_band")));
    let command = ["revert", "--remove", "--yes"].into_iter().chain(ids.iter().map(String::as_str));
    driftd.run(&Vec::from_iter(command)).succeeds().never_says(SECRET);
    let after = driftd.scan(&[]).exits(2);
    assert_all_accounted_for(&after);
    assert_eq!(drifted(&after), SHOWN_BY_PLANS);
    assert!(driftd.files_holding(SECRET).is_empty());
}

/// Every list was whole, and no child passed merely for having been there at the first look.
#[track_caller]
fn assert_all_accounted_for(report: &Report) {
    assert_eq!([&report.stack()["unchecked"], &report.stack()["unmanaged"]], [&Value::Null; 2]);
}

/// Each change that is an addition, with its parent's address.
fn additions(report: &Report) -> Vec<(&str, &Value)> {
    let mut additions = Vec::new();
    for finding in report.findings() {
        let changes = finding["changes"].as_array().into_iter().flatten();
        let added = changes.filter(|change| change["addition"].is_object());
        additions.extend(added.map(|change| (finding["address"].as_str().unwrap(), change)));
    }
    additions
}

/// What is left to the oldest providers.
fn kinds_with_only_their_last_way() -> String {
    let (_, pack) = BUILT_IN.iter().find(|(name, _)| *name == "aws").unwrap();
    let mut kinds = toml::from_str::<Value>(pack).unwrap()["child"].take();
    for kind in kinds.as_array_mut().unwrap() {
        kind["way"] = json!([kind["way"].as_array().unwrap().last()]);
    }
    toml::to_string(&json!({ "child": kinds })).unwrap()
}

/// The engine writes code only for what it could import, whether or not that code is valid.
fn assert_each_imports(estate: &Estate, report: &Report) {
    let added = additions(report);
    let blocks = added.iter().enumerate().map(|(number, (_, change))| {
        let (resource_type, id) =
            (change["addition"]["type"].as_str().unwrap(), &change["addition"]["import_id"]);
        format!("import {{\n  to = {resource_type}.added{number}\n  id = {id}\n}}\n")
    });
    estate.root.write("imports.tf", &blocks.collect::<String>());
    let output = estate.root.run(&["plan", "-refresh=false", "-generate-config-out=generated.tf"]);
    assert_eq!(estate.root.read("generated.tf").matches("\nresource ").count(), added.len(), "{output}");
}
