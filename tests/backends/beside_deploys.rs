//! Deploys that begin and end while scans are under way.

use super::estate::*;
use crate::lab::site::*;
use crate::lab::{Azurite, Daemon, Engine, Fault, Moment, Report, Wrapper, wait_until};

/// `APPLIES=20` gives the long form.
fn fewest_applies() -> usize {
    std::env::var("APPLIES").map_or(3, |count| count.parse().unwrap())
}

/// How many scans have ended. None may have failed.
fn scans(daemon: &mut Daemon) -> usize {
    let log = daemon.process().stderr();
    assert!(daemon.process().is_running() && !log.contains("scan failed"), "{log}");
    log.matches(" scanned ").count()
}

fn assert_undisturbed_by_a_daemon(estate: Estate) {
    let engine = Wrapper::around(estate.pipeline.engine());
    let estate = estate.with_driftd(|driftd| driftd.with_engine(engine.path()));
    estate.configure("schedule = \"* * * * * *\"");
    let mut daemon = estate.daemon();
    wait_until("the first scan", || scans(&mut daemon) > 0);
    let before = scans(&mut daemon);
    engine.take_calls();

    // Values repeat, as they do in a rollback. driftd's checkout follows one deploy behind.
    let mut applies = 0;
    while applies < fewest_applies() || !daemon.process().stderr().contains("status=deferred") {
        assert!(applies < fewest_applies() + 100, "no scan met a deploy");
        let value = ["blue", "green"][applies % 2];
        applies += 1;
        estate.pipeline.write("main.tf", &code(value));
        estate.pipeline.run(&["apply", "-auto-approve", "-lock-timeout=0s"]).succeeds();
        assert_eq!(estate.cloud.value("tag"), value);
        estate.root.write("next", &code(value));
        std::fs::rename(estate.root.path().join("next"), estate.root.path().join("main.tf")).unwrap();
    }
    let probes = engine.take_calls().iter().filter(|call| call.contains("-refresh-only")).count();
    let during = scans(&mut daemon) - before;

    // The scan under way may have begun before the last deploy ended.
    wait_until("a scan of the final state", || scans(&mut daemon) >= before + during + 2);
    let log = daemon.stop().succeeds().stderr;
    eprintln!("{applies} applies beside {during} scans, with {probes} probes");
    assert_eq!(log.matches(" drift=0").count(), log.matches(" drift=").count(), "{log}");
    assert_eq!(estate.transactions("prod", "drift_opened"), Vec::<serde_json::Value>::new());
    assert_eq!(slack_texts(&estate.slack), [""; 0]);
    assert_eq!(estate.cloud.writes().len(), applies);
    estate.findings().lists(&[]);
}

#[test]
fn applies_in_a_row_on_s3_neither_fail_nor_raise_a_finding() {
    let moto = bucket_and_table();
    let backend = s3("prod", "use_lockfile = true\ndynamodb_table = \"locks\"");
    assert_undisturbed_by_a_daemon(Estate::deployed(Engine::Terraform, &backend, moto.env()));
}

#[test]
fn applies_in_a_row_on_azurerm_neither_fail_nor_raise_a_finding() {
    let azurite = Azurite::start();
    assert_undisturbed_by_a_daemon(Estate::deployed(Engine::Tofu, &azurite.backend("prod"), azurite.env()));
}

#[test]
fn a_value_that_was_deployed_and_put_back_during_a_scan_is_not_drift() {
    let (site, engine) = Site::deployed(&[object("port")]).wrapped();
    let deploy = |value| {
        site.merge(&[object_valued("port", value)]);
        site.root.apply();
    };
    // The provider's record of the last answer is then the same after both updates.
    deploy("first");
    deploy(DEPLOYED);

    site.cloud.inject("GET", "port", Fault::Stall);
    site.cloud.forget_requests();
    engine.pause(Moment::After, "-refresh-only");
    let mut scan = site.spawn(&["scan", "--format", "json"]);
    scan.wait_until("the probe", || site.cloud.count("GET", "port") > 0);
    // The probe holds the old state. It reads the value that the first deploy is about to store.
    site.cloud.edit("port", NEWER);
    site.cloud.heal();
    engine.wait_for_pause(&mut scan);
    deploy(NEWER);
    deploy(DEPLOYED);
    engine.resume();

    Report::of(scan.wait()).exits(3).lists(&[]);
}

#[test]
fn a_probe_that_fails_because_of_a_deploy_is_deferred() {
    let site = Site::deployed(&[object("port"), object("tag")]);
    site.cloud.inject("GET", "port", Fault::Stall);
    let mut scan = site.spawn(&["scan", "--format", "json"]);
    scan.wait_until("the probe", || site.cloud.count("GET", "port") > 0);

    // This provider fails on an object that is gone.
    site.merge(&[object("tag")]);
    site.root.run(&["apply", "-auto-approve", "-refresh=false"]).succeeds();
    site.cloud.heal();
    Report::of(scan.wait()).exits(3).lists(&[]);
}
