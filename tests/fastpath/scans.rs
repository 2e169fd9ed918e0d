//! Which of a scan's engine runs are relayed, and what happens when that goes wrong.

use super::harness::crash;
use super::watched::{FELL_BACK, WEB, Watched, remarks};
use crate::lab::{Driftd, Engine, Fault, HttpState, Report, RestCloud, Root, run};

#[test]
fn a_scan_is_relayed_unless_told_otherwise_and_finds_the_same_either_way() {
    for engine in Engine::BOTH {
        let (site, cloud) = Watched::light(engine, "");
        cloud.edit("web", 2);
        let fast = site.driftd.scan(&[]).exits(2).lists(&[(WEB, "out_of_band")]);
        assert_eq!(site.take_plans(), ["relayed probe", "relayed code", "relayed correction"]);
        assert_eq!((remarks(&fast), site.providers().len()), (String::new(), 0));

        std::fs::remove_dir_all(site.driftd.data_dir()).unwrap();
        let plain = site.driftd.scan(&["--no-fast-path"]).exits(2);
        assert_eq!(site.take_plans(), ["plain probe", "plain code", "plain correction"]);
        assert_eq!((plain.timeless(), remarks(&plain)), (fast.timeless(), String::new()));
    }
}

#[test]
fn the_variable_and_the_configuration_turn_it_off_too() {
    let (site, _cloud) = Watched::light(Engine::Tofu, "");
    run(site.driftd.command(&["scan"]).env("DRIFTD_NO_FAST_PATH", "1")).succeeds();
    assert_eq!(site.take_plans(), ["plain probe", "plain code"]);
    run(site.driftd.command(&["scan"]).env("DRIFTD_NO_FAST_PATH", "0")).succeeds();
    assert_eq!(site.take_plans(), ["relayed probe"]);
    site.configure("[fast_path]\nenabled = false");
    site.driftd.scan(&[]).finds_nothing();
    assert_eq!(site.take_plans(), ["plain probe"]);
}

#[test]
fn a_remote_state_is_pulled_without_checksumming_the_providers() {
    for engine in Engine::BOTH {
        let (cloud, backend) = (RestCloud::start(), HttpState::start());
        let root = Root::new(engine).with_env(backend.env());
        root.write("main.tf", &(cloud.provider() + &RestCloud::resource("web", "1", "")));
        root.write("backend.tf", &backend.backend("prod")).deploy();
        let site = Watched::new(root, "");
        assert_eq!(remarks(&site.driftd.scan(&[]).finds_nothing()), "");
        let mut pulls = site.take_runs();
        pulls.retain(|run| run.contains("state pull"));
        assert_eq!(pulls, ["relayed state pull"; 2]);
    }
}

#[test]
fn a_bad_setting_is_refused_with_its_fix() {
    let driftd = Driftd::new();
    for (setting, fix) in [("memory_budget = \"lots\"", "512MB"), ("keep_warm = [\"aws\"]", "hashicorp/aws")]
    {
        driftd.configure(&format!("[fast_path]\n{setting}"));
        driftd.run(&["scan"]).exits(1).says(fix);
    }
}

#[test]
fn the_plan_that_is_applied_comes_from_the_plain_engine() {
    let (site, cloud) = Watched::light(Engine::Tofu, "");
    for (answer, left) in [("revert", 1), ("accept", 2)] {
        cloud.edit("web", 2);
        let id = site.driftd.scan(&[]).exits(2).id(WEB, "out_of_band");
        site.take_runs();
        site.driftd.run(&[answer, &id, "--yes", "--reason", "a test"]).succeeds();
        assert_eq!(cloud.value("web"), left);

        let runs = site.take_runs();
        let file = runs.iter().find(|run| run.contains(" apply ")).unwrap().rsplit(' ').next().unwrap();
        let uses = runs.iter().filter(|run| run.ends_with(file));
        let uses: Vec<_> = uses.map(|run| run.split(" -").next().unwrap()).collect();
        assert_eq!(uses, ["plain plan", "plain show", "plain apply"]);
    }
}

#[test]
fn a_provider_that_crashes_in_mid_scan_costs_a_note_and_no_finding() {
    let (site, cloud) = Watched::light(Engine::Tofu, "");
    cloud.edit("web", 2);
    cloud.forget_requests();
    cloud.inject("GET", "web", Fault::Stall);
    let mut scan = site.driftd.spawn(&["scan", "--format", "json"]);
    scan.wait_until("the provider to read", || cloud.count("GET", "web") > 0);
    site.providers().into_iter().for_each(crash);
    cloud.heal();

    let report = Report::of(scan.wait().says(FELL_BACK)).exits(2).lists(&[(WEB, "out_of_band")]);
    assert!(remarks(&report).contains("restapi crashed"), "{}", report.output);
    assert_eq!(site.take_plans(), ["relayed probe", "plain probe", "plain code", "plain correction"]);
}

#[test]
fn a_failure_that_the_plain_engine_does_not_have_is_noted_without_its_secrets() {
    let (site, _cloud) = Watched::light(Engine::Tofu, "");
    site.driftd.write("spoil", "Error: no such luck with password=CANARY");
    let report = site.driftd.scan(&[]).finds_nothing();
    assert!(remarks(&report).contains("no such luck"), "{}", report.output);
    report.output.says(FELL_BACK).never_says("CANARY");
    assert_eq!(site.take_plans(), ["relayed probe", "plain probe", "plain code"]);
}

#[test]
fn what_the_cloud_refuses_is_not_asked_twice_or_blamed_on_the_fast_path() {
    let (site, cloud) = Watched::light(Engine::Tofu, "");
    cloud.inject("GET", "web", Fault::Fail(403, "forbidden".into()));
    let report = site.driftd.scan(&[]).exits(1);
    assert_eq!(remarks(&report), "");
    assert_eq!(site.take_plans(), ["relayed probe"]);
}

#[test]
fn a_provider_that_the_lock_file_does_not_vouch_for_is_left_to_the_engine() {
    let (site, cloud) = Watched::light(Engine::Tofu, "");
    site.root.replace(".terraform.lock.hcl", "h1:", "h1:AAAA");
    cloud.forget_requests();
    let report = site.driftd.scan(&[]).exits(1);
    assert!(remarks(&report).contains("matches no h1 checksum"), "{}", report.output);
    assert!(site.take_runs().iter().all(|run| run.starts_with("plain")));
    assert_eq!(cloud.requests(), []);
}
