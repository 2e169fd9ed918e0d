//! Reverts that go wrong on the way to the backend.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::estate::*;
use crate::lab::site::*;
use crate::lab::{Azurite, Engine, Fault, HttpState, Moment, Report, Wrapper, clean_command, run, tool};

const UNSTORED: &str = "The state could not be stored";
const LOCK_LEFT: &str = "may have left the state locked";

/// `kill -9` of driftd and its engine, once the cloud has taken the revert's write.
fn crash_during_a_revert(estate: Estate) -> Estate {
    let engine = Wrapper::around(estate.pipeline.engine());
    let estate = estate.with_driftd(|driftd| driftd.with_engine(engine.path()));
    estate.cloud.edit("tag", BY_HAND);
    estate.cloud.inject("PUT", "tag", Fault::StallAnswer);
    let mut scan = estate.spawn(&["scan", "--revert"]);
    scan.wait_until("the revert's write", || estate.cloud.value("tag") == DEPLOYED);
    scan.crash();
    engine.kill();
    estate.cloud.heal();
    let plain = estate.pipeline.engine().path();
    estate.with_driftd(|driftd| driftd.with_engine(plain))
}

#[test]
fn after_a_crash_the_next_scan_names_the_lock_left_behind_and_leaves_it() {
    let azurite = Azurite::start();
    let estate =
        crash_during_a_revert(Estate::deployed(Engine::Tofu, &azurite.backend("prod"), azurite.env()));

    assert_mentions(&notes(&estate.scan(&[])), "was interrupted, and the state is locked by");
    let refusal = estate.pipeline.run(&["plan"]).exits(1).says("Error acquiring the state lock");
    let alert = estate.alerts_about(LOCK_LEFT).concat();
    refusal.says(after(&alert, "force-unlock "));

    estate.follow_advice(after(&alert, "run in the stack's folder: "));
    assert_mentions(&notes(&estate.scan(&[]).exits(0)), "it took effect on restapi_object.tag");
    assert_eq!(estate.alerts_about(LOCK_LEFT).len(), 2, "the all-clear");
    assert_eq!(estate.transactions("prod", "revert_outcome").len(), 1);
}

#[test]
fn where_the_lock_cannot_be_seen_each_crash_is_warned_of() {
    let server = HttpState::start();
    let mut estate = Estate::deployed(Engine::Tofu, &server.backend("prod"), server.env());
    for crashes in 1..=2 {
        estate = crash_during_a_revert(estate);
        assert_mentions(&notes(&estate.scan(&[]).exits(0)), "force-unlock");
        assert_eq!(estate.alerts_about(LOCK_LEFT).len(), crashes);
        assert!(server.is_locked("prod"));
        estate.pipeline.run(&["force-unlock", "-force", "any"]).succeeds();
    }

    estate.finish(estate.start_newer_deploy());
    estate.scan(&[]).exits(0);
    assert_eq!(estate.alerts_about(LOCK_LEFT).len(), 4, "a deploy has had the lock: two all-clears");
}

/// Has an apply fail to store its state, and follows the alert's advice. It is an accept, since a revert
/// in place leaves this provider's state as it was.
fn assert_state_is_rescued(engine: Engine, prepare: impl FnOnce(&Estate)) -> Estate {
    let server = HttpState::start();
    let estate = Estate::deployed(engine, &server.backend("prod"), server.env());
    // Initialised, so that the engine runs in the folder itself.
    estate.root.init();
    estate.configure(AUTO_REVERT);
    prepare(&estate);
    estate.cloud.edit("port", BY_HAND);
    let port = estate.found(PORT);
    server.refuse_writes(true);
    let lineage = server.state("prod").unwrap()["lineage"].as_str().unwrap().to_owned();
    estate.run(&["accept", &port, "--yes"]).exits(1).says("state push").never_says(&lineage);
    server.refuse_writes(false);

    let alert = estate.alerts_about(UNSTORED).concat();
    let command = after(&alert, "run `").split('`').next().unwrap();
    let kept = Path::new(after(command, "state push "));
    assert!(kept.starts_with(estate.data_dir().canonicalize().unwrap()), "{alert}");
    assert_eq!(kept.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(std::fs::read_to_string(kept).unwrap().contains(&lineage));
    assert!(!estate.root.path().join("errored.tfstate").exists());

    estate.cloud.edit("tag", BY_HAND);
    assert_mentions(&estate.scan(&[]).exits(2).action(TAG, "blocked"), "push that state");
    estate.assert_nothing_written();

    estate.follow_advice(command);
    assert_eq!(estate.stored("port"), BY_HAND);
    estate.scan(&[]).action(TAG, "reverted");
    assert!(!kept.exists());
    assert_eq!(estate.alerts_about(UNSTORED).len(), 2, "the all-clear");
    estate
}

#[test]
fn a_state_that_the_backend_refuses_is_kept_private_and_stops_reverts_until_it_is_pushed() {
    assert_state_is_rescued(Engine::Terraform, |_| {});
}

#[test]
fn a_state_that_the_engine_can_only_print_is_kept_too() {
    assert_state_is_rescued(Engine::Tofu, |estate| {
        symlink("main.tf/not a folder", estate.root.path().join("errored.tfstate")).unwrap();
    });
}

#[test]
fn a_state_is_kept_even_where_the_code_is_read_only() {
    let changed_at = |estate: &Estate| estate.root.path().metadata().unwrap().modified().unwrap();
    let set_mode = |estate: &Estate, mode| {
        std::fs::set_permissions(estate.root.path(), PermissionsExt::from_mode(mode)).unwrap();
    };
    let mut before = None;
    let estate = assert_state_is_rescued(Engine::Tofu, |estate| {
        set_mode(estate, 0o555);
        before = Some(changed_at(estate));
    });
    // The mode does not stop root.
    assert_eq!(Some(changed_at(&estate)), before);
    set_mode(&estate, 0o755);
}

#[test]
fn a_revert_whose_lease_has_run_out_starts_no_apply() {
    let (site, engine) = Site::drifted(&["tag"]).wrapped();
    let expire = "import sqlite3, sys\n\
                  with sqlite3.connect(sys.argv[1], timeout=60) as database:\n  \
                  print(database.execute(\"UPDATE leases SET expires_at = 0 WHERE purpose = 'revert'\").rowcount)";
    let expire = || {
        let mut python = clean_command(tool("python"));
        run(python.args(["-c", expire]).arg(site.data_dir().join("driftd.db"))).succeeds().stdout.trim()
            == "1"
    };

    // Holds each plan until one comes that is made under the revert's lease.
    engine.pause(Moment::Before, "^plan ");
    let mut scan = site.spawn(&["scan", "--revert", "--format", "json"]);
    engine.wait_for_pause(&mut scan);
    while !expire() {
        engine.pause(Moment::Before, "^plan ");
        engine.resume();
        engine.wait_for_pause(&mut scan);
    }
    engine.resume();

    let report = Report::of(scan.wait()).exits(1);
    assert_mentions(error(&report), "lease");
    assert_eq!(drifted(&report), [TAG]);
    assert!(!engine.take_calls().iter().any(|call| call.starts_with("apply")));
    site.assert_nothing_written();
    assert!(site.transactions("prod", "revert_intent").is_empty());

    site.scan(&["--revert"]).exits(0).action(TAG, "reverted");
}
