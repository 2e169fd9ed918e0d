//! What is in the database: versions, who wrote them, and secrets.

use std::sync::mpsc;
use std::time::Instant;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::server::{DEPLOY, KEY, OPERATE, Server, lock, state_of};
use crate::lab::{Postgres, wait_until};

#[test]
fn every_version_can_be_exported_and_every_change_has_an_author() {
    let server = Server::start();
    let mut first = state_of(7, &[("z", "1"), ("a", "1")]);
    first["resources"][0]["instances"][0]["dependencies"] = json!(["t.a"]);
    first["from_the_future"] = json!({ "nested": [1.5] });
    server.driftd.write("first.tfstate", &format!("{first:#}"));
    assert_eq!(server.admin(&["import", "prod", "first.tfstate"])["version"], 1);
    assert_eq!(server.send("GET", "/affected?address=t.a", "").json()["affected"], json!(["t.z"]));
    let second = state_of(8, &[("a", "2")]);
    server.send("LOCK", "", lock("id")).is(200);
    server.send("POST", "?ID=id", &second).is(200);
    server.driftd.run(&["state", "import", "prod", "first.tfstate", "--force"]).exits(1).says("has locked");
    server.send("UNLOCK", "", lock("id")).is(200);

    assert_eq!(server.admin(&["export", "prod", "--version", "1"]), first);
    assert_eq!(server.admin(&["export", "prod"]), second);
    server.driftd.run(&["state", "export", "prod", "--version", "3"]).exits(1).says("its newest is 2");
    server.driftd.run(&["state", "export", "prdo"]).exits(1).says("other, prod");
    let log = server.admin(&["log", "prod", "--resource", "t.z"]);
    let last = &log["transactions"][1];
    assert_eq!(
        [&last["change"], &last["actor"], &last["detail"]["who"]],
        ["removed", "ci", "pipeline@runner"]
    );

    server.driftd.run(&["state", "import", "prod", "first.tfstate"]).exits(1).says("--force");
    server.admin(&["import", "prod", "first.tfstate", "--force"]);
    first["serial"] = 9.into();
    assert_eq!(server.state(), first);
}

#[test]
fn values_are_encrypted_at_rest_and_reach_no_log_or_page() {
    let mut server = Server::start();
    let with_secret = |serial, secret: &str| {
        let mut state = state_of(serial, &[("a", secret)]);
        state["outputs"]["password"] = json!({ "value": secret, "type": "string" });
        state
    };
    for serial in [1, 2] {
        server.send("POST", "", with_secret(serial, &format!("hunter2-{serial}"))).is(200);
    }
    server.send("POST", "", with_secret(2, "hunter2-kept")).is(409);
    assert_eq!(server.driftd.files_holding("hunter2"), [""; 0].map(std::path::PathBuf::from));
    server.driftd.run(&["state", "log", "prod"]).succeeds().says("t.a").never_says("hunter2");
    for page in ["/", "/activity", "/api/v1/status"] {
        assert!(!server.try_as(OPERATE, "GET", page, &[], String::new()).unwrap().text.contains("hunter2"));
    }
    server.daemon.take().unwrap().stop().never_says("hunter2");

    let new_key = "encryption_key = 'another-key-0123456789'";
    server.configure(new_key);
    server.driftd.run(&["check"]).exits(1).says("previous_encryption_keys");
    server.driftd.run(&["run"]).exits(1).says("previous_encryption_keys");
    server.configure(&format!(
        "{new_key}\n{}]",
        KEY.replace("encryption_key = ", "previous_encryption_keys = [")
    ));
    server.resume();
    server.configure(new_key);
    assert_eq!(server.admin(&["export", "prod", "--version", "1"]), with_secret(1, "hunter2-1"));
    assert_eq!(server.admin(&["export", "prod", "--upload", "1"]), with_secret(2, "hunter2-kept"));
    assert_eq!(server.state(), with_secret(2, "hunter2-2"));
}

#[test]
fn a_reload_stores_everything_under_a_new_key_and_refuses_to_lose_the_old_one() {
    let mut server = Server::on(None, "");
    let state = state_of(1, &[("a", "1")]);
    server.send("POST", "", &state).is(200);
    let mut reload = |settings: &str, words: &str, times: usize| {
        server.configure(settings);
        let process = server.daemon.as_mut().unwrap().process();
        process.signal(Signal::SIGHUP);
        wait_until(words, || process.stderr().matches(words).count() == times);
        assert_eq!(server.state(), state);
    };

    let new_key = "encryption_key = 'another-key-0123456789'";
    reload(KEY, "the key has changed", 1);
    reload(new_key, "was not reloaded", 1);
    reload(
        &format!("{new_key}\n{}]", KEY.replace("encryption_key = ", "previous_encryption_keys = [")),
        "the key has changed",
        2,
    );
    reload(new_key, "configuration reloaded", 3);
}

#[test]
fn a_server_killed_during_an_upload_has_the_old_state_or_the_new_one() {
    let postgres = Postgres::start();
    let names: Vec<String> = (0..1000).map(|number| format!("r{number:04}")).collect();
    let state = |serial: u64| -> Value {
        let value = serial.to_string();
        state_of(serial, &names.iter().map(|name| (name.as_str(), value.as_str())).collect::<Vec<_>>())
    };
    for mut server in [Server::start(), Server::on(Some(&postgres), KEY)] {
        server.send("POST", "", state(1)).is(200);
        let began = Instant::now();
        server.send("POST", "", state(2)).is(200);
        let (mut upload_time, mut old, mut cut_off) = (began.elapsed(), state(2), 0);
        // The shares only spread the kills over the upload. Any moment must do.
        let shares = [0.2, 0.5, 0.7, 0.85, 1.0];
        for (round, share) in shares.into_iter().cycle().take(4 * shares.len()).enumerate() {
            if round >= shares.len() && cut_off > 0 {
                break;
            }
            let serial = 3 + round as u64;
            let (client, body) = (server.client.clone(), state(serial).to_string());
            let (ended, end) = mpsc::channel();
            let upload = std::thread::spawn(move || {
                let began = Instant::now();
                let answer = client.try_as(DEPLOY, "POST", "/state/prod", &[], body);
                ended.send(began.elapsed()).unwrap();
                answer
            });
            // An upload that ends before its kill shows that the machine has become faster.
            upload_time = end.recv_timeout(upload_time.mul_f64(share)).unwrap_or(upload_time);
            server.crash();
            let was_answered = upload.join().unwrap().map(|answer| answer.is(200)).is_some();
            server.resume();
            // PostgreSQL may still be committing; a lock waits for that.
            for method in ["LOCK", "UNLOCK"] {
                server.send(method, "", lock("barrier")).is(200);
            }
            let found = server.state();
            assert!(found == state(serial) || (found == old && !was_answered), "a mixture, or a lost write");
            cut_off += usize::from(!was_answered);
            old = found;
        }
        assert!(cut_off > 0, "no kill came during an upload");
    }
}
