//! Scan, revert, accept and a deploy on each backend. Between them they use all four engine versions.

use super::estate::*;
use crate::lab::site::*;
use crate::lab::{Azurite, Engine, HttpState, Postgres};

/// driftd is not told which engine to use.
fn revert_and_accept(estate: &Estate, engine: &str) {
    estate.configure(AUTO_REVERT);
    estate.cloud.edit("tag", BY_HAND);
    estate.cloud.edit("port", BY_HAND);

    let report = estate.scan(&[]).exits(2);
    assert_eq!(report.stack()["engine"], engine);
    report.action(TAG, "reverted");
    assert_eq!([estate.cloud.value("tag"), estate.cloud.value("port")], [DEPLOYED, BY_HAND]);

    estate.run(&["accept", &report.id(PORT, "out_of_band"), "--yes", "--reason", "a fix"]).succeeds();
    assert_eq!(estate.stored("port"), BY_HAND);
    assert_eq!(estate.cloud.writes(), ["PUT tag"]);
}

fn assert_newer_deploy_stands(estate: &Estate) {
    let report = estate.scan(&[]).exits(0).lists(&[(TAG, "code_change")]);
    assert_mentions(report.finding(TAG, "code_change")["reason"].as_str().unwrap(), "state");
    assert_eq!(estate.cloud.value("tag"), NEWER);
}

/// `holder` is a part of what the deferred scan must say about the lock.
fn journey(estate: &Estate, engine: &str, holder: &str) {
    revert_and_accept(estate, engine);

    let deploy = estate.start_newer_deploy();
    let report = estate.scan(&[]).exits(3);
    assert_eq!(drifted(&report), [""; 0]);
    report.output.says("a deploy is running").says(holder);
    estate.finish(deploy);
    assert_newer_deploy_stands(estate);
}

#[test]
fn s3_with_a_lock_file_and_the_newest_opentofu() {
    let moto = bucket_and_table();
    let estate = Estate::deployed(Engine::Tofu, &s3("prod", "use_lockfile = true"), moto.env());
    journey(&estate, "OpenTofu 1.11.5", "(apply) since");
}

#[test]
fn s3_with_dynamodb_and_the_oldest_terraform() {
    let moto = bucket_and_table();
    // This version takes no endpoint from `AWS_ENDPOINT_URL`.
    let endpoints = ["endpoint", "dynamodb_endpoint", "sts_endpoint", "iam_endpoint"];
    let endpoints = endpoints.map(|name| format!("{name} = {:?}\n", moto.url())).concat();
    let more = "dynamodb_table = \"locks\"\nforce_path_style = true\nskip_metadata_api_check = true";
    let estate = Estate::deployed_by_oldest(Engine::Terraform, &s3("prod", &(endpoints + more)), moto.env());
    journey(&estate, "Terraform 1.5.7", "(apply) since");
}

#[test]
fn azurerm_and_the_newest_terraform() {
    let azurite = Azurite::start();
    let estate = Estate::deployed(Engine::Terraform, &azurite.backend("prod"), azurite.env());
    journey(&estate, "Terraform 1.15.5", "(apply) since");
}

#[test]
fn pg_and_the_oldest_opentofu() {
    let postgres = Postgres::start();
    let backend = Postgres::backend(&postgres.fresh_database());
    let estate = Estate::deployed_by_oldest(Engine::Tofu, &backend, vec![]);
    journey(&estate, "OpenTofu 1.9.1", "database user driftd in session");
}

#[test]
fn http_is_locked_for_the_two_applies_and_for_nothing_else() {
    let server = HttpState::start();
    let estate = Estate::deployed(Engine::Tofu, &server.backend("prod"), server.env());
    let before = server.requests().len();
    revert_and_accept(&estate, "OpenTofu 1.11.5");
    assert_eq!(server.requests()[before..].iter().filter(|request| *request == "LOCK prod").count(), 2);
    assert!(!server.is_locked("prod"));

    estate.finish(estate.start_newer_deploy());
    assert_newer_deploy_stands(&estate);
}
