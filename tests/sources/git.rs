//! Stacks whose code driftd fetches.

use std::fs;

use super::estate::*;
use crate::lab::{Engine, Moment, Report, RestCloud, Wrapper, free_port, run};

const TAG: &str = "restapi_object.tag";
const FROM_GIT: &str =
    "[[stack]]\nname = \"prod\"\ngit = \"file://REPOSITORY\"\nref = \"main\"\npath = \"prod\"\n";

fn committed() -> (Estate, String) {
    let estate = Estate::new(Engine::Tofu);
    estate.write("prod", &(estate.backend("prod") + &object("tag"))).deploy("prod", &[]);
    estate.configure(FROM_GIT);
    let commit = estate.commit();
    (estate, commit)
}

fn checkouts(estate: &Estate) -> Vec<String> {
    let clone = fs::read_dir(estate.driftd.data_dir().join("clones")).unwrap().next().unwrap().unwrap();
    let entries = fs::read_dir(clone.path().join("trees")).unwrap().flatten();
    entries
        .filter(|entry| entry.path().is_dir())
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect()
}

#[test]
fn a_scan_keeps_its_commit_while_another_fetches_a_newer_one() {
    let (estate, first) = committed();
    let wrapper = Wrapper::around(Engine::Tofu);
    estate.configure(&format!("{FROM_GIT}engine = {:?}", wrapper.path()));
    wrapper.pause(Moment::Before, "^plan");
    let mut slow = estate.driftd.spawn(&["scan", "--format", "json"]);
    wrapper.wait_for_pause(&mut slow);

    estate.repository.write("prod/more.tf", &object("more"));
    let second = estate.commit();
    estate.repository.write("prod/uncommitted.tf", &object("uncommitted"));
    let newer = estate.driftd.scan(&[]).exits(0).lists(&[("restapi_object.more", "code_change")]);
    assert_eq!(newer.stack()["commit"], second);

    wrapper.resume();
    assert_eq!(Report::of(slow.wait()).finds_nothing().stack()["commit"], first);
    estate.driftd.findings().lists(&[("restapi_object.more", "code_change")]);
    assert_eq!(wrapper.take_calls().iter().filter(|call| call.starts_with("init")).count(), 1);

    let third = estate.commit();
    estate.driftd.run(&["scan"]).succeeds().says(&format!("commit {}", &third[..12]));
    assert_eq!(checkouts(&estate), [third]);
}

#[test]
fn a_failed_fetch_is_an_error_that_still_finds_drift_and_reverts_nothing() {
    let (estate, commit) = committed();
    estate.driftd.scan(&[]).finds_nothing();
    fs::rename(estate.path(".git"), estate.path("away")).unwrap();
    estate.cloud.edit("tag", BY_HAND);

    let report = estate.driftd.scan(&["--revert"]).exits(1);
    assert_eq!(report.stack()["commit"], commit);
    assert!(report.stack()["error"].as_str().unwrap().contains("cannot fetch main"), "{}", report.output);
    assert!(report.action(TAG, "blocked").contains("cannot fetch"));
    estate.driftd.run(&["revert", &report.id(TAG, "out_of_band"), "--yes"]).exits(1).says("cannot fetch");
    assert_eq!(estate.cloud.writes(), [""; 0]);

    fs::rename(estate.path("away"), estate.path(".git")).unwrap();
    estate.driftd.scan(&["--revert"]).exits(0).action(TAG, "reverted");
    assert_eq!(estate.cloud.value("tag"), DEPLOYED);
}

#[test]
fn a_token_in_the_url_is_neither_printed_nor_stored() {
    let url = format!("http://t0ps3cr3t@127.0.0.1:{}/infra.git", free_port());
    let estate = Estate::new(Engine::Tofu).with_env(&[("CODE_URL", &url)]);
    estate.configure("[[stack]]\nname = \"prod\"\ngit = { env = \"CODE_URL\" }");
    estate
        .driftd
        .scan(&[])
        .exits(1)
        .output
        .says("cannot fetch HEAD of http://127.0.0.1")
        .never_says("t0ps3cr3t");
    assert_eq!(estate.driftd.files_holding("t0ps3cr3t"), [] as [std::path::PathBuf; 0]);
}

#[test]
fn adopting_gives_a_patch_for_the_users_own_checkout() {
    let estate = Estate::new(Engine::Tofu);
    let code = "resource \"restapi_object\" \"tag\" {\n  path = \"/objects\"\n  \
                data = \"{\\\"id\\\":\\\"tag\\\",\\\"value\\\":\\\"deployed\\\"}\"\n}\n";
    estate.write("prod", &(estate.backend("prod") + code)).deploy("prod", &[]);
    estate.configure(FROM_GIT);
    estate.commit();
    estate.cloud.edit("tag", BY_HAND);
    let id = estate.driftd.scan(&[]).exits(2).id(TAG, "out_of_band");

    estate.driftd.run(&["adopt", &id, "--yes"]).exits(1).says("--patch");
    let patch =
        estate.driftd.write("fix.patch", &estate.driftd.run(&["adopt", &id, "--patch"]).succeeds().stdout);
    git(estate.repository.path(), &["apply", patch.to_str().unwrap()]);
    estate.commit();
    estate.driftd.scan(&[]).exits(0).lists(&[(TAG, "state_stale")]);
}

#[test]
fn a_tag_with_a_submodule_is_scanned_and_its_committed_state_is_never_written() {
    let estate = Estate::new(Engine::Tofu);
    estate.repository.write("../library/main.tf", "output \"value\" { value = \"deployed\" }\n");
    commit_in(&estate.path("../library"));
    estate.commit();
    let top = estate.repository.path();
    git(top, &["-c", "protocol.file.allow=always", "submodule", "add", "--quiet", "../library", "library"]);
    let code =
        RestCloud::resource("tag", "module.m.value", "") + "module \"m\" { source = \"../library\" }\n";
    estate.write("prod", &code).deploy("prod", &[]);
    let tagged = estate.commit();
    git(top, &["tag", "--annotate", "--message=Release", "v1"]);
    estate.commit();
    estate.configure(&FROM_GIT.replace("main", "v1"));
    estate.cloud.edit("tag", BY_HAND);

    // git takes submodules from a folder only where its user allows that.
    let settings = estate.driftd.write("gitconfig", "[protocol \"file\"]\nallow = always\n");
    let mut scan = estate.driftd.command(&["scan", "--revert", "--format", "json"]);
    let report =
        Report::of(run(scan.env("GIT_CONFIG_GLOBAL", settings))).exits(2).lists(&[(TAG, "out_of_band")]);
    assert_eq!(report.stack()["commit"], tagged);
    assert!(report.action(TAG, "blocked").contains("would be lost"));
    assert_eq!(estate.cloud.value("tag"), BY_HAND);
}

#[test]
fn an_abandoned_apply_keeps_only_the_folders_that_it_worked_in() {
    let (estate, first) = committed();
    let (wrapper, temporary) = (Wrapper::around(Engine::Tofu), estate.driftd.home().join("tmp"));
    let crash_at = |command: &str| {
        wrapper.pause(Moment::Before, command);
        let mut scan = estate.driftd.spawn(&["scan", "--revert"]);
        wrapper.wait_for_pause(&mut scan);
        scan.crash();
        wrapper.kill();
    };
    let stack = format!("{FROM_GIT}engine = {:?}", wrapper.path());
    estate.configure(&stack);
    estate.cloud.edit("tag", BY_HAND);
    crash_at("^apply ");

    // No scan of the stack under its old name will ever close the record.
    estate.configure(&stack.replacen("prod", "renamed", 1));
    let second = estate.commit();
    crash_at("^plan ");
    let clone = fs::read_dir(estate.driftd.data_dir().join("clones")).unwrap().next().unwrap().unwrap();
    fs::write(clone.path().join(format!("trees/{second}/infra/prod/errored.tfstate")), "the only copy")
        .unwrap();
    let third = estate.commit();
    estate.driftd.scan(&[]).exits(2);

    let (mut kept, mut expected) = (checkouts(&estate), [first, third]);
    kept.sort();
    expected.sort();
    assert_eq!(kept, expected);
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
    let copies = estate.driftd.files_holding("the only copy");
    assert!(matches!(&copies[..], [copy] if copy.starts_with("rescued")), "{copies:?}");
}
