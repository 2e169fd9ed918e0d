//! Reverting and adopting real tags and rules, checked on the cloud itself.

use serde_json::json;

use super::aws::Estate;
use crate::lab::site::{AUTO_REVERT, assert_mentions};
use crate::lab::{Driftd, Engine};

const INLINE: &str = "aws_security_group.inline";
const SEPARATE: &str = "aws_security_group.separate";
const PROVIDER: &str = r#"
    provider "aws" {
      skip_credentials_validation = true
      skip_metadata_api_check     = true
      skip_requesting_account_id  = true
      s3_use_path_style           = true
    }"#;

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

#[test]
fn an_object_that_the_state_has_forgotten_is_made_again_only_if_it_is_still_gone() {
    let Estate { root, moto } = Estate::written(Engine::Tofu, &[]);
    let code = r#"
        resource "aws_s3_bucket" "site" { bucket = "site" }
        resource "aws_s3_object" "page" {
          bucket  = aws_s3_bucket.site.id
          key     = "page"
          content = "placeholder"
        }"#;
    root.write("provider.tf", PROVIDER).write("main.tf", code).deploy();
    let (driftd, page) = (Driftd::watching(&root, ""), json!({ "Bucket": "site", "Key": "page" }));
    let read = "result = boto3.client('s3').get_object(Bucket='site', Key='page')['Body'].read().decode()";
    moto.call("s3", "delete_object", page.clone());
    let id = driftd.scan(&[]).exits(2).id("aws_s3_object.page", "deleted");
    root.absorb();

    moto.call("s3", "put_object", json!({ "Bucket": "site", "Key": "page", "Body": "restored" }));
    driftd.run(&["revert", &id, "--yes", "--recreate"]).exits(1).says("exists again");
    assert_eq!(moto.python(read), "restored");

    moto.call("s3", "delete_object", page);
    driftd.run(&["revert", &id, "--yes", "--recreate"]).succeeds();
    assert_eq!(moto.python(read), "placeholder");
}

#[test]
fn a_functions_settings_are_put_back_past_a_pending_variable_and_a_pipelines_code() {
    const FUNCTION: &str = "aws_lambda_function.shipped";
    let estate = Estate::written(Engine::Tofu, &["ownership"]);
    estate.edit("ownership", "package");
    let handler = r#"function_name    = "shipped""#;
    let with_variables =
        |b: &str| format!("{handler}\n  environment {{ variables = {{ A = \"a\", B = {b:?} }} }}");
    estate.root.replace("main.tf", handler, &with_variables("b"));
    estate.root.init().run(&["apply", "-auto-approve", "-target", FUNCTION]).succeeds();
    estate.moto.python(
        "import io, zipfile\npackage = io.BytesIO()\n\
         with zipfile.ZipFile(package, 'w') as archive: archive.writestr('main.py', 'shipped')\n\
         functions = boto3.client('lambda')\n\
         functions.update_function_code(FunctionName='shipped', ZipFile=package.getvalue())\n\
         functions.update_function_configuration(FunctionName='shipped', Timeout=900, MemorySize=512, \
         Environment={'Variables': {'A': 'hand', 'B': 'b'}})",
    );
    estate.root.replace("main.tf", &with_variables("b"), &with_variables("pending"));
    let look = || {
        let seen =
            estate.moto.call("lambda", "get_function_configuration", json!({ "FunctionName": "shipped" }));
        (
            json!([seen["Timeout"], seen["MemorySize"], seen["Environment"]["Variables"]]),
            seen["CodeSha256"].clone(),
        )
    };
    let (_, shipped) = look();

    let driftd = Driftd::watching(&estate.root, "");
    let id = driftd.scan(&[]).exits(2).id(FUNCTION, "out_of_band");
    driftd.run(&["revert", &id, "--yes"]).succeeds();
    assert_eq!(look(), (json!([3, 128, { "A": "a", "B": "b" }]), shipped));
}

#[test]
fn a_new_object_gets_a_write_only_secret_only_with_its_own_flag() {
    let Estate { root, moto } = Estate::written(Engine::Tofu, &[]);
    let code = r#"
        resource "aws_ssm_parameter" "key" {
          name             = "key"
          type             = "SecureString"
          value_wo         = "the deployed one"
          value_wo_version = 1
        }"#;
    root.write("provider.tf", PROVIDER).write("main.tf", code).deploy().replace(
        "main.tf",
        "the deployed one",
        "never deployed",
    );
    moto.call("ssm", "delete_parameter", json!({ "Name": "key" }));
    let parameters =
        || moto.call("ssm", "describe_parameters", json!({}))["Parameters"].as_array().unwrap().len();
    let driftd = Driftd::watching(&root, "");
    let id = driftd.scan(&[]).exits(2).id("aws_ssm_parameter.key", "deleted");

    driftd.run(&["revert", &id, "--yes", "--recreate"]).exits(1).says("value_wo").says("--overwrite-secrets");
    assert_eq!(parameters(), 0);
    driftd.run(&["revert", &id, "--yes", "--recreate", "--overwrite-secrets"]).succeeds();
    assert_eq!(parameters(), 1);
}
