//! SIGHUP and SIGTERM. The journeys show that an apply is let finish.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::estate::*;
use crate::lab::{Engine, Fault, Wrapper, files_under};

#[test]
fn a_reload_takes_a_good_file_and_a_bad_one_leaves_the_old_settings_running() {
    let estate = Estate::deployed(&[("old", &["port"]), ("new", &["queue"])]);
    let driftd = estate.driftd("", &estate.stack("old", "*/2 * * * * *"));
    let mut daemon = driftd.daemon();
    wait_for_log(&mut daemon, SCANNED, 1);

    let unreadable = "[[channel]]\nname = \"x\"\nkind = \"slack\"\nwebhook_url = { env = \"NOT_SET\" }\n";
    let bad = [("shedule = 1\n", "shedule"), (unreadable, "NOT_SET")];
    for (mistake, named) in bad {
        driftd.configure(&estate.configuration("", &(estate.stack("new", SELDOM) + mistake)));
        daemon.process().signal(Signal::SIGHUP);
        wait_for_log(&mut daemon, named, 1);
    }
    estate.cloud.edit("port", BY_HAND);
    daemon.wait_until("an alert by the old settings", || estate.receiver.events_of("port") == ["new"]);
    assert_eq!(estate.receiver.notices("reloaded"), ["new"]);
    assert_eq!(estate.cloud.count("GET", "queue"), 0);

    driftd.configure(&estate.configuration("max_engines = 9", &estate.stack("new", SELDOM)));
    daemon.process().signal(Signal::SIGHUP);
    wait_for_log(&mut daemon, "scanned stack=\"new\"", 1);
    daemon.wait_until("the all-clear", || estate.receiver.notices("reloaded") == ["new", "cleared"]);
    daemon.wait_until("the old stack's last scan", || status(&driftd)["locks"] == json!([]));
    daemon.stop().succeeds().says("max_engines has changed, which takes a restart");
}

#[test]
fn a_stop_ends_the_probe_leaves_nothing_behind_and_the_scan_stays_due() {
    let (estate, wrapper) = (Estate::deployed(&[("prod", &["queue"])]), Wrapper::around(Engine::Tofu));
    let driftd = estate.driftd("", &estate.stack("prod", SELDOM)).with_engine(wrapper.path());
    estate.cloud.inject("GET", "*", Fault::Stall);
    let mut daemon = driftd.daemon();
    daemon.wait_until("the probe", || !estate.cloud.requests().is_empty());
    assert!(wrapper.is_running());
    daemon.stop().succeeds();

    assert!(!wrapper.is_running());
    let plans = files_under(&driftd.home().join("tmp")).into_keys();
    assert_eq!(plans.filter(|path| path.to_string_lossy().starts_with("driftd-")).count(), 0);
    let status = status(&driftd);
    assert_eq!((&status["locks"], &status["stacks"][0]["last_scan_at"]), (&json!([]), &Value::Null));
    estate.cloud.heal();
    driftd.scan(&["--due"]).finds_nothing();
}
