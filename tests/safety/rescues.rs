//! Applies that end badly.

use std::fs;

use crate::backends::estate::*;
use crate::lab::site::*;
use crate::lab::{Driftd, Engine, HttpState, Moment, Postgres, Report, Wrapper, clean_command, run, tool};

const UNSTORED: &str = "The state could not be stored";

/// Watched by a pod whose database is at `url`, with drift on `port`. Gives that finding.
fn drifted_estate(server: &HttpState, url: &str) -> (Estate, String) {
    let estate = Estate::deployed(Engine::Tofu, &server.backend("prod"), server.env());
    let estate =
        estate.with_driftd(|driftd| driftd.with_env([("DATABASE", url), ("KEY", "sixteen letters or more")]));
    estate.configure("[database]\nurl = { env = 'DATABASE' }\ndigest_key = { env = 'KEY' }");
    estate.cloud.edit("port", BY_HAND);
    let port = estate.found(PORT);
    (estate, port)
}

/// Leaves only what a new pod has: the configuration, its secrets and the database.
fn lose_the_pod(driftd: &Driftd) {
    fs::remove_dir_all(driftd.data_dir()).unwrap();
    fs::remove_dir_all(driftd.home().join("tmp")).unwrap();
    fs::create_dir(driftd.home().join("tmp")).unwrap();
}

fn push_the_rescued_state(estate: &Estate, options: &[&str]) {
    let file = estate.write("rescued.tfstate", &estate.run(&["state", "rescued", "1"]).succeeds().stdout);
    estate.pipeline.run(&[&["state", "push"], options, &[file.to_str().unwrap()]].concat()).succeeds();
    assert_eq!(estate.stored("port"), BY_HAND);
}

fn rescued(driftd: &Driftd) -> usize {
    driftd.run(&["state", "rescued", "--format", "json"]).succeeds().json()["rescued"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn a_rescued_state_outlives_its_pod_encrypted_and_stops_applies_until_it_is_dealt_with() {
    let (server, postgres) = (HttpState::start(), Postgres::start());
    let url = postgres.fresh_database();
    let (estate, port) = drifted_estate(&server, &url);
    server.refuse_writes(true);
    estate.run(&["accept", &port, "--yes"]).exits(1).says("driftd state rescued 1");
    server.refuse_writes(false);
    lose_the_pod(&estate);

    assert_mentions(&estate.alerts_about(UNSTORED).concat(), "driftd state rescued 1");
    assert!(postgres.query(&url, "SELECT body FROM rescued_states").starts_with("sealed:"));
    assert!(!postgres.dump(&url).contains("terraform_version"));

    // A deploy that knows nothing of it writes the state.
    estate.pipeline.write("more.tf", &object("more"));
    estate.pipeline.run(&["apply", "-auto-approve", "-target=restapi_object.more"]).succeeds();
    estate.root.write("more.tf", &object("more"));
    estate.cloud.forget_requests();
    estate.cloud.edit("tag", BY_HAND);
    assert_mentions(&estate.scan(&["--revert"]).exits(2).action(TAG, "blocked"), "driftd state rescued 1");
    estate.assert_nothing_written();

    push_the_rescued_state(&estate, &["-force"]);
    estate.run(&["state", "rescued", "1", "--discard"]).succeeds();
    estate.run(&["state", "rescued", "1"]).exits(1).says("no rescued state 1");
    assert_eq!(estate.alerts_about(UNSTORED).len(), 2, "the all-clear");
    estate.scan(&["--revert"]).action(TAG, "reverted");
    assert_eq!(estate.cloud.value("tag"), DEPLOYED);
    assert_eq!(estate.transactions("prod", "rescue_settled").len(), 1);
}

#[test]
fn a_state_reaches_a_database_that_was_down_at_the_time() {
    for does_driftd_die in [false, true] {
        let (server, mut postgres, engine) =
            (HttpState::start(), Postgres::start(), Wrapper::around(Engine::Tofu));
        let (estate, port) = drifted_estate(&server, &postgres.fresh_database());
        let estate = estate.with_driftd(|driftd| driftd.with_engine(engine.path()));
        server.refuse_writes(true);
        engine.pause(Moment::After, "^apply ");
        let mut accept = estate.spawn(&["accept", &port, "--yes"]);
        engine.wait_for_pause(&mut accept);
        postgres.stop();
        server.refuse_writes(false);
        engine.resume();
        crate::lab::wait_until("a failed try", || {
            accept.stderr().contains("trying again") || !accept.is_running()
        });

        if does_driftd_die {
            accept.crash();
            postgres.resume();
            estate.scan(&[]);
        } else {
            postgres.resume();
            accept.wait().exits(1);
        }
        lose_the_pod(&estate);
        assert_eq!(rescued(&estate), 1);
        push_the_rescued_state(&estate, &[]);
        estate.scan(&[]);
        assert_eq!(rescued(&estate), 0, "the backend has it");
    }
}

#[test]
fn a_rescue_that_the_last_release_noted_still_stops_reverts_until_its_file_is_deleted() {
    let site = Site::drifted(&["tag"]);
    site.found(TAG);
    let file = site.write("old.tfstate", "{}");
    let note = "import socket, sqlite3, sys\n\
                with sqlite3.connect(sys.argv[1]) as database:\n  \
                database.execute(\"INSERT INTO rescued_files VALUES ('prod', ?, ?, 0)\", [socket.gethostname(), sys.argv[2]])";
    run(clean_command(tool("python")).args(["-c", note]).arg(site.data_dir().join("driftd.db")).arg(&file))
        .succeeds();
    assert_mentions(&site.scan(&["--revert"]).exits(2).action(TAG, "blocked"), "old.tfstate");
    site.assert_nothing_written();

    fs::remove_file(file).unwrap();
    site.scan(&["--revert"]).exits(0).action(TAG, "reverted");
}

#[test]
fn the_timeout_ends_an_unattended_apply_and_not_a_persons() {
    let file = "resource \"local_file\" \"motd\" {\n  filename = \"motd.txt\"\n  content = \"hello\"\n}\n";
    let (person, persons_engine) = Site::deployed(&[file.to_owned(), object("other")]).wrapped();
    let (unattended, its_engine) = Site::drifted(&["tag"]).wrapped();
    person.root.remove("motd.txt");
    let id = person.scan(&[]).exits(2).id("local_file.motd", "deleted");
    for (site, engine) in [(&person, &persons_engine), (&unattended, &its_engine)] {
        site.configure("timeout = '20s'");
        engine.pause(Moment::Before, "^apply ");
    }

    // The person's apply starts first, so it is past the limit by the time that the other is.
    let mut recreate = person.spawn(&["revert", &id, "--yes", "--recreate"]);
    persons_engine.wait_for_pause(&mut recreate);
    let report = Report::of(unattended.run(&["scan", "--revert", "--format", "json"]));
    assert_mentions(&report.action(TAG, "failed"), "timed out");

    persons_engine.resume();
    recreate.wait().succeeds();
    assert_eq!(person.root.read("motd.txt"), "hello");
}
