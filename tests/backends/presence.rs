//! A state that is missing stays missing, and one that is too large is never downloaded.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::estate::*;
use crate::lab::site::*;
use crate::lab::{Azurite, Engine, Postgres, Root, Wrapper};

const TOO_LARGE: u64 = (2 << 30) + 1;

#[track_caller]
fn assert_no_state(estate: &Estate, workspace: &str, more: &str) {
    estate.configure(&format!("workspace = {workspace:?}\n{more}"));
    let report = estate.scan(&[]).exits(1);
    assert_mentions(error(&report), &format!("there is no state for the workspace {workspace}"));
}

#[test]
fn a_missing_azure_blob_is_not_created() {
    let azurite = Azurite::start();
    let estate = Estate::written(Root::new(Engine::Tofu).with_env(azurite.env()), &azurite.backend("prod"));
    let writes = || azurite.log().matches("PUT /tfstate/").count();
    assert_no_state(&estate, "default", "");
    assert_no_state(&estate, "blue", "");
    assert_no_state(&estate, "default", "backend_config = { key = \"mistyped\" }");

    let variable = "variable \"stage\" { default = \"prod\" }\nlocals { key = \"${var.stage}.tfstate\" }\n";
    estate.root.write("backend.tf", &(azurite.backend("prod").replace("\"prod\"", "local.key") + variable));
    assert_no_state(&estate, "default", "");
    assert_eq!(writes(), 0, "{}", azurite.log());

    estate.pipeline.init();
    assert!(writes() > 0, "the engine's own `init` does create it: {}", azurite.log());

    // The folder was initialised for a state that exists, and the code has moved on to another.
    estate.pipeline.apply();
    estate
        .root
        .write("backend.tf", &azurite.backend("prod"))
        .init()
        .write("backend.tf", &azurite.backend("moved"));
    assert_no_state(&estate, "default", "");
    assert!(!azurite.log().contains("PUT /tfstate/moved"), "{}", azurite.log());
}

#[test]
fn a_missing_s3_workspace_is_not_created_even_where_driftd_cannot_look() {
    let moto = bucket_and_table();
    let estate = Estate::deployed(Engine::Tofu, &s3("prod", "use_lockfile = true"), moto.env());
    assert_no_state(&estate, "blue", "");

    // The engine passes over a broken heading in a configuration file, and driftd does not.
    let files = "use_lockfile = true\nshared_config_files = [\"broken\"]";
    estate.root.write("broken", "[unclosed\n").write("backend.tf", &s3("prod", files));
    assert_no_state(&estate, "blue", "");
    let objects = moto
        .python("result = [o['Key'] for o in boto3.client('s3').list_objects(Bucket='states')['Contents']]");
    assert_eq!(objects, json!(["prod"]));

    estate.pipeline.run(&["workspace", "new", "blue"]).succeeds();
    estate.pipeline.apply();
    assert_mentions(&notes(&estate.scan(&[]).finds_nothing()), "cannot parse the AWS config");
}

#[test]
fn a_missing_postgres_schema_or_workspace_is_not_created() {
    let postgres = Postgres::start();
    let url = postgres.fresh_database();
    let estate = Estate::written(Root::new(Engine::Tofu), &Postgres::backend(&url));
    assert_no_state(&estate, "default", "");
    let schemas = "SELECT count(*) FROM pg_namespace WHERE nspname = 'terraform_remote_state'";
    assert_eq!(postgres.query(&url, schemas), "0");

    estate.pipeline.init();
    postgres.query(&url, "DELETE FROM terraform_remote_state.states");
    assert_no_state(&estate, "default", "");
    assert_eq!(postgres.query(&url, "SELECT count(*) FROM terraform_remote_state.states"), "0");

    estate.pipeline.apply();
    assert_no_state(&estate, "blue", "");
    assert_eq!(postgres.query(&url, "SELECT name FROM terraform_remote_state.states"), "default");
}

/// Announces a state of [`TOO_LARGE`] bytes to each request, and sends none of it.
fn start_server_of_a_huge_state() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            _ = write!(client, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {TOO_LARGE}\r\n\r\n");
        }
    });
    url
}

#[test]
fn a_state_past_the_limit_is_refused_before_the_engine_opens_it() {
    let url = start_server_of_a_huge_state();
    let keys = format!(
        "access_key = \"testing\"\nsecret_key = \"testing\"\nregion = \"us-east-1\"\nendpoint = {url:?}"
    );
    let endpoint = [("AWS_ENDPOINT_URL", &url)];
    for backend in [String::new(), block("http", &format!("address = {url:?}")), s3("prod", &keys)] {
        let engine = Wrapper::around(Engine::Tofu);
        let estate = Estate::written(Root::new(Engine::Tofu).with_env(endpoint), &backend);
        let estate = estate.with_driftd(|driftd| driftd.with_engine(engine.path()));
        if backend.is_empty() {
            let file = std::fs::File::create(estate.root.path().join("terraform.tfstate")).unwrap();
            file.set_len(TOO_LARGE).unwrap();
        }
        assert_mentions(error(&estate.scan(&[]).exits(1)), "larger than the limit of 2 GiB");
        assert_eq!(engine.take_calls(), ["version"], "{backend}");
    }
}
