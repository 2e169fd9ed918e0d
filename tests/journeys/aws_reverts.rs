//! Reverting and adopting real tags and rules, checked on the cloud itself.

use serde_json::json;

use super::aws::Estate;
use crate::lab::site::{AUTO_REVERT, assert_mentions};
use crate::lab::{Driftd, Engine};

const INLINE: &str = "aws_security_group.inline";
const SEPARATE: &str = "aws_security_group.separate";

fn log_group(name: &str) -> String {
    format!("aws_cloudwatch_log_group.{name}")
}

#[test]
fn safe_tags_are_put_back_and_nothing_else_in_the_cloud_changes() {
    let estate = Estate::deployed(Engine::Tofu, "tags/deployed");
    estate.edit("tags", "drift");
    estate.root.copy_estate("tags/pending");
    let mut cloud = estate.look("tags");
    assert_eq!(cloud["rows"], 1);
    assert_eq!(cloud["ports"], json!({ "inline": [22, 443], "separate": [22] }));

    let driftd = Driftd::watching(&estate.root, AUTO_REVERT);
    let report = driftd.scan(&[]).exits(2);

    for (name, key, value) in [
        ("plain", "A", "a"),
        ("default_tag", "Env", "lab"),
        ("partly_ignored", "A", "a"),
        ("after_separate", "A", "a"),
        ("pending_retention", "A", "a"),
        ("after_table", "A", "a"),
        ("after_inline", "A", "a"),
    ] {
        report.action(&log_group(name), "reverted");
        cloud["tags"][name][key] = json!(value);
    }
    assert_eq!(estate.look("tags"), cloud);
    for (name, obstacle) in [("added_key", "remove_added_keys"), ("dropped", "no longer")] {
        assert_mentions(&report.action(&log_group(name), "blocked"), obstacle);
    }
    let in_vain = &report.finding(&log_group("ignored_mirror"), "out_of_band")["action"]["status"];
    assert!(in_vain == "failed" || in_vain == "blocked", "{in_vain}");

    driftd.watch(&estate.root, &format!("{AUTO_REVERT}remove_added_keys = true"));
    let report = driftd.scan(&[]).exits(2);
    report.action(&log_group("added_key"), "reverted");
    cloud["tags"]["added_key"] = json!({ "A": "a", "Env": "lab" });
    assert_eq!(estate.look("tags"), cloud);
    // The first revert's apply stored the group with its port, so no plan shows that any more.
    assert_eq!(report.finding(SEPARATE, "out_of_band")["absorbed"], true);
    report.finding(&log_group("ignored_mirror"), "out_of_band");
}

#[test]
fn a_tag_and_a_rule_are_adopted_and_a_rule_that_no_plan_removes_is_left_to_a_person() {
    let estate = Estate::deployed(Engine::Terraform, "tags/deployed");
    estate.edit("tags", "drift");
    let (cloud, code) = (estate.look("tags"), estate.root.read("main.tf"));
    let driftd = Driftd::watching(&estate.root, "");
    let report = driftd.scan(&[]).exits(2);

    driftd
        .run(&["revert", &report.id(SEPARATE, "out_of_band"), "--yes"])
        .exits(1)
        .says("--remove")
        .says("22");

    driftd.run(&["adopt", &report.id(&log_group("plain"), "out_of_band"), "--yes"]).succeeds();
    assert_eq!(estate.root.read("main.tf"), code.replace(r#""a" } # the owner"#, r#""hand" } # the owner"#));

    driftd.run(&["adopt", &report.id(INLINE, "out_of_band"), "--yes"]).succeeds();
    assert_eq!(estate.root.read("main.tf").matches("ingress {").count(), 2);
    let targets = [format!("-target={INLINE}"), format!("-target={}", log_group("plain"))];
    estate.root.run(&["plan", "-detailed-exitcode", &targets[0], &targets[1]]).succeeds();
    assert_eq!(estate.look("tags"), cloud);
}

#[test]
fn drift_that_only_a_replacement_undoes_needs_its_own_flag() {
    const TABLE: &str = "aws_dynamodb_table.orders";
    let Estate { root, moto } = Estate::written(Engine::Tofu, &["tags/deployed"]);
    root.init().run(&["apply", "-auto-approve", "-target", TABLE]).succeeds();
    moto.call("dynamodb", "delete_table", json!({ "TableName": "orders" }));
    let with_another_key = json!({
        "TableName": "orders",
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{ "AttributeName": "pk", "KeyType": "HASH" }],
        "AttributeDefinitions": [{ "AttributeName": "pk", "AttributeType": "S" }],
        "Tags": [{ "Key": "Env", "Value": "lab" }],
    });
    moto.call("dynamodb", "create_table", with_another_key);
    let key = || {
        let mut described = moto.call("dynamodb", "describe_table", json!({ "TableName": "orders" }));
        described["Table"]["KeySchema"][0]["AttributeName"].take()
    };
    assert_eq!(key(), "pk");

    let driftd = Driftd::watching(&root, "");
    let report = driftd.scan(&[]).exits(2);
    assert_mentions(
        report.finding(TABLE, "out_of_band")["next_deploy"].as_str().unwrap_or_default(),
        "replace",
    );
    let id = report.id(TABLE, "out_of_band");
    driftd.run(&["revert", &id, "--yes"]).exits(1).says("--replace");
    assert_eq!(key(), "pk");
    driftd.run(&["revert", &id, "--yes", "--replace"]).succeeds();
    assert_eq!(key(), "id");
}
