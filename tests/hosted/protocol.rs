//! The server's answers to requests that engines make seldom, late, twice or wrongly.

use serde_json::json;

use super::server::{DEPLOY, KEY, LIMITED, OPERATE, Server, claim, lock, state_of};
use crate::lab::Postgres;

#[test]
fn only_a_deploy_token_reaches_its_states_and_nothing_is_404() {
    let server = Server::start();
    server.send("GET", "", "").is(204);
    server.send("POST", "", state_of(1, &[("a", "hunter2")])).is(200);
    for (secret, path, status) in [
        ("wrong", "/state/prod", 401),
        (OPERATE, "/state/prod", 403),
        (OPERATE, "/state/prod/runs/1/id", 403),
        (LIMITED, "/state/prod", 403),
        (LIMITED, "/state/other", 204),
        (DEPLOY, "/state/unknown", 403),
        (DEPLOY, "/state/", 403),
        (DEPLOY, "/state/prod/more", 405),
        (DEPLOY, "/state/prod/runs/9/id", 400),
    ] {
        let answer = server.try_as(secret, "GET", path, &[], String::new()).unwrap();
        assert!(answer.status == status && !answer.text.contains("hunter2"), "{path}: {answer:?}");
    }
    server.send("DELETE", "", "").is(405);
}

#[test]
fn malformed_oversized_and_foreign_uploads_change_nothing() {
    let server = Server::on(None, "max_size = '0.01MB'");
    let (before, next) = (state_of(1, &[("a", "1")]), state_of(2, &[("a", "hunter2")]).to_string());
    server.send("POST", "", &before).is(200);
    server.send("LOCK", "", lock("mine")).is(200);
    for (body, status) in [
        (String::new(), 400),
        (next[..next.len() - 5].to_owned(), 400),
        (next.replace("\"version\":4", "\"version\":3"), 400),
        (next.replace("managed", "hunter2"), 400),
        (next.replace("\"one\"", "\"another\""), 422),
        (next.replace("hunter2", &"x".repeat(20_000)), 413),
    ] {
        assert!(!server.send("POST", "?ID=mine", body).is(status).text.contains("hunter2"));
    }
    let wrong_sum = [("content-md5", "1B2M2Y8AsgTpgAmY7PhCfg==")];
    server.try_as(DEPLOY, "POST", "/state/prod?ID=mine", &wrong_sum, next).unwrap().is(400);
    server.send("LOCK", "", "{}").is(400);
    assert_eq!((server.state(), &server.status()["version"]), (before, &json!(1)));
    assert_eq!(server.status()["kept_uploads"], json!([]));
}

#[test]
fn requests_can_be_repeated_and_a_lock_is_its_holders_alone() {
    let server = Server::start();
    for _ in 0..2 {
        server.send("LOCK", "", lock("mine")).is(200);
        server.send("POST", "?ID=mine", state_of(1, &[("a", "1")])).is(200);
    }
    assert_eq!(server.send("LOCK", "", lock("theirs")).is(423).json()["ID"], "mine");
    server.send("UNLOCK", "", lock("theirs")).is(423);
    for _ in 0..2 {
        server.send("UNLOCK", "", lock("mine")).is(200);
    }
    server.assert_unlocked();
    assert_eq!(server.status()["version"], 1);

    server.send("POST", "/runs/1/run/claim", claim(&["a"], &[])).is(200);
    for (serial, value) in [(2, "2"), (3, "3"), (3, "3"), (2, "2")] {
        server.send("POST", "/runs/1/run", state_of(serial, &[("a", value)])).is(200);
    }
    assert_eq!(server.state(), state_of(3, &[("a", "3")]));
    assert_eq!(server.send("GET", "/runs/1/run", "").json(), state_of(1, &[("a", "1")]));
    server.send("LOCK", "/runs/1/unclaimed", lock("engine")).is(423).says("holds no locks");
}

#[test]
fn a_writer_without_a_lock_cannot_overwrite_what_it_never_saw() {
    let postgres = Postgres::start();
    for server in [Server::start(), Server::on(Some(&postgres), KEY)] {
        server.send("POST", "", state_of(1, &[("a", "1"), ("b", "1"), ("c", "1")])).is(200);
        server.send("POST", "", state_of(2, &[("a", "theirs"), ("b", "theirs"), ("c", "1")])).is(200);
        for serial in [2, 3] {
            server
                .send("POST", "", state_of(serial, &[("a", "1"), ("b", "mine"), ("c", "mine")]))
                .is(409)
                .says("recover");
        }
        assert_eq!(server.admin(&["recover", "prod"])["uploads"].as_array().unwrap().len(), 2);
        assert_eq!(server.admin(&["export", "prod", "--upload", "2"])["serial"], 3);
        server.admin(&["recover", "prod", "1", "--discard"]);
        server.driftd.run(&["state", "recover", "prod", "2"]).exits(1).says("t.b").says("--prefer");
        server.admin(&["recover", "prod", "2", "--prefer", "state"]);
        assert_eq!(server.state(), state_of(3, &[("a", "theirs"), ("b", "theirs"), ("c", "mine")]));
        assert_eq!(
            server.admin(&["log", "prod", "--resource", "t.c"])["transactions"][1]["change"],
            "changed"
        );
    }
}

#[test]
fn a_change_outside_a_runs_locks_is_kept_and_not_merged() {
    let server = Server::start();
    let before = state_of(1, &[("a", "1"), ("b", "1")]);
    server.send("POST", "", &before).is(200);
    server.send("POST", "/runs/1/run/claim", claim(&["a"], &[])).is(200);
    server.send("POST", "/runs/1/run", state_of(2, &[("a", "2"), ("b", "2")])).is(409).says("t.b");
    assert_eq!(server.state(), before);
    server.wait_for_alert("which its run had not locked");
    server.driftd.run(&["state", "recover", "prod", "1"]).exits(1).says("has locked t.a");
}

#[test]
fn a_lock_is_released_from_a_shell_that_lacks_a_channels_secret() {
    let server = Server::start();
    server.send("LOCK", "", lock("id")).is(200);
    let channel = "[[channel]]\nname = 'team'\nkind = 'slack'\nwebhook_url = { env = 'NOT_SET' }";
    server.configure(&format!("{KEY}\n{channel}"));
    server.driftd.run(&["state", "unlock", "prod", "id"]).succeeds().says("alerts stay queued");
    assert_eq!(server.admin(&["unlock", "prod"])["locks"], json!([]));
}

#[test]
fn a_state_file_that_never_reached_the_server_is_merged_and_its_lock_released() {
    let server = Server::start();
    server.send("POST", "", state_of(1, &[("a", "1"), ("b", "1")])).is(200);
    for name in ["a", "b"] {
        server.send("POST", &format!("/runs/1/{name}/claim"), claim(&[name], &[])).is(200);
        server.send("LOCK", &format!("/runs/1/{name}"), lock("engine")).is(200);
    }
    server.send("POST", "/runs/1/b", state_of(2, &[("a", "1"), ("b", "2")])).is(200);
    server.admin(&["unlock", "prod", "b"]);
    server.driftd.write("errored.tfstate", &state_of(2, &[("a", "2"), ("b", "1")]).to_string());
    server.admin(&["recover", "prod", "--file", "errored.tfstate", "--lock", "a"]);
    assert_eq!(server.state(), state_of(3, &[("a", "2"), ("b", "2")]));
    assert_eq!(server.admin(&["unlock", "prod"])["locks"], json!([]));
}

#[test]
fn a_plan_is_stale_once_an_output_that_it_never_saw_exists() {
    let server = Server::start();
    server.send("POST", "", state_of(1, &[("a", "1")])).is(200);
    let mut with_output = state_of(2, &[("a", "1")]);
    with_output["outputs"]["size"] = json!({ "value": "1", "type": "string" });
    server.send("POST", "", with_output).is(200);
    let refusal = server.send("POST", "/runs/1/run/claim", claim(&["a"], &[])).json();
    assert_eq!(refusal, json!({ "stale": ["output:size"] }));
}
