//! `driftd reject` lets a deploy undo drift that the gate would protect.

use serde_json::{Value, json};

use crate::journeys::aws::Estate;
use crate::lab::site::*;
use crate::lab::{Driftd, Engine, Output, Root};
use crate::web::served::*;

const BLOCK: &str = "aws_s3_bucket_public_access_block.b";
const SIZE: &str = "restapi_object.size";

const PRIVATE_BUCKET: &str = r#"
provider "aws" {
  region                      = "us-east-1"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
  s3_use_path_style           = true
}

resource "aws_s3_bucket" "b" { bucket = "site" }

resource "aws_s3_bucket_public_access_block" "b" {
  bucket                  = aws_s3_bucket.b.id
  block_public_acls       = true
  ignore_public_acls      = true
  block_public_policy     = true
  restrict_public_buckets = true
}
"#;

#[track_caller]
fn gate(driftd: &Driftd, root: &Root) -> Output {
    driftd.run(&["gate", root.plan_file(&[]).to_str().unwrap()])
}

#[test]
fn the_deploy_that_closes_a_public_bucket_passes_after_the_command_that_the_gate_leads_with() {
    let Estate { root, moto } = Estate::written(Engine::Tofu, &[]);
    root.write("main.tf", PRIVATE_BUCKET).deploy();
    let settings = |on: bool| json!({ "BlockPublicAcls": on, "IgnorePublicAcls": on, "BlockPublicPolicy": on, "RestrictPublicBuckets": on });
    let in_the_cloud = || -> Value {
        moto.call("s3", "get_public_access_block", json!({ "Bucket": "site" }))["PublicAccessBlockConfiguration"].take()
    };
    let opened = json!({ "Bucket": "site", "PublicAccessBlockConfiguration": settings(false) });
    moto.call("s3", "put_public_access_block", opened);
    let driftd = Driftd::watching(&root, "");
    let id = driftd.scan(&[]).exits(2).id(BLOCK, "out_of_band");

    let plan = root.plan_file(&[]);
    let judge = || driftd.run(&["gate", plan.to_str().unwrap()]);
    let stopped = judge().exits(2).says("made by hand to 1 resource.").never_says("driftd accept").stdout;
    let command = shlex::split(stopped.split('`').nth(1).unwrap()).unwrap();
    assert_eq!(command[..3], ["driftd", "reject", &id]);

    driftd.run(&[&command[1], &command[2], "--reason", "it must be private"]).succeeds();
    assert_eq!(in_the_cloud(), settings(false));
    judge().exits(0).says("it must be private");
    assert_eq!(driftd.findings().finding(BLOCK, "out_of_band")["rejection"]["reason"], "it must be private");

    root.run(&["apply", plan.with_extension("tfplan").to_str().unwrap()]).succeeds();
    assert_eq!(in_the_cloud(), settings(true));
    driftd.scan(&[]).finds_nothing();
}

#[test]
fn a_rejection_outlasts_a_scan_but_not_another_change_a_hold_or_its_withdrawal() {
    let site = Site::drifted(&["port", "size"]);
    let report = site.scan(&[]).exits(2);
    let [port, size] = [PORT, SIZE].map(|address| report.id(address, "out_of_band"));
    site.run(&["reject", &port, "nowhere"]).exits(1).says("nowhere");
    site.run(&["hold", SIZE, "--for", "4h", "--reason", "incident 7"]).succeeds();
    site.run(&["reject", &port, &size]).exits(1).says("incident 7");
    assert_eq!(site.transactions("prod", "reject").len(), 0);

    site.run(&["hold", SIZE, "--release"]).succeeds();
    site.run(&["reject", &port[..6], &size, "--yes"]).succeeds().says(BY_HAND);
    assert!(site.scan(&[]).exits(2).finding(PORT, "out_of_band")["rejection"].is_object());
    gate(&site, &site.root).exits(0).says("2 resources were rejected");

    site.cloud.edit("port", "a hotfix");
    gate(&site, &site.root).exits(2).says("1 resource.").says("real has moved since");
    let report = site.scan(&[]).exits(2);
    assert!(report.finding(PORT, "out_of_band")["rejection"].is_null());
    assert!(report.finding(SIZE, "out_of_band")["rejection"].is_object());

    site.run(&["reject", &port, "--withdraw"]).exits(1).says("is not rejected");
    site.run(&["reject", &size, "--withdraw"]).succeeds();
    gate(&site, &site.root).exits(2).says("2 resources.");
    site.assert_nothing_written();
}

#[test]
fn an_operator_rejects_through_the_daemon_and_only_the_values_that_were_shown() {
    let site = Site::drifted(&["port"]);
    let served = Served::site(&site, "");
    let client =
        |token| Driftd::new().with_env([("DRIFTD_SERVER", served.url.as_str()), ("DRIFTD_TOKEN", token)]);
    let (operator, pipeline, id) = (client(OPERATOR), client(PIPELINE), served.id_of(PORT));

    let shown = served.api("POST", &format!("/findings/{id}/reject"), "").is(200).says(BY_HAND).json();
    site.cloud.edit("port", "a hotfix");
    served.api("POST", "/stacks/prod/scan", "").is(202);
    served.wait_for_json(&format!("/findings/{id}"), |detail| detail.to_string().contains("a hotfix"));
    let apply = format!("/proposals/{}/apply", shown["id"].as_str().unwrap());
    served.api("POST", &apply, "").is(409).says("has changed since it was shown");

    let command = format!("driftd reject {id} --server {}", served.url);
    gate(&pipeline, &site.root).exits(2).says(&command);
    pipeline.run(&["reject", &id]).exits(1).says("role operate");
    operator.run(&["reject", &id, "--reason", "ticket 12"]).succeeds().says("a hotfix");
    gate(&pipeline, &site.root).exits(0).says("rejected by oncall");
    served
        .with_token(VIEWER, "GET", &format!("/findings/{id}"), "")
        .says("Rejected by oncall")
        .says("ticket 12");
    site.assert_nothing_written();

    operator.run(&["reject", &id, "--withdraw"]).succeeds();
    gate(&pipeline, &site.root).exits(2);
}
