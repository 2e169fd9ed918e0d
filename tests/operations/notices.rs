//! What a running driftd says without being asked, of itself and of what is still open.

use serde_json::json;

use super::estate::*;
use super::receiver::{Mood, Receiver};
use crate::lab::{Fault, wait_until};

#[test]
fn scans_that_keep_failing_are_retried_told_of_once_and_cleared() {
    let estate = Estate::deployed(&[("prod", &["queue"])]);
    let driftd =
        estate.driftd("retry_after = \"1s\"\nalert_after_failures = 1", &estate.stack("prod", SELDOM));
    estate.cloud.inject("GET", "*", Fault::Fail(403, "the key has expired".into()));
    let mut daemon = driftd.daemon();
    wait_for_log(&mut daemon, "scan failed", 2);
    estate.cloud.heal();
    daemon.wait_until("the all-clear", || estate.receiver.notices("keep failing").len() > 1);
    assert_eq!(estate.receiver.notices("keep failing"), ["new", "cleared"]);
    assert!(estate.receiver.text().contains("the key has expired"));
    assert_eq!(status(&driftd)["notices"], json!([]));
}

#[test]
fn one_off_scans_report_on_themselves_too_and_a_removed_stacks_notice_ends() {
    let estate = Estate::deployed(&[]);
    let driftd = estate.driftd("", "[[stack]]\nname = \"prod\"\npath = \"missing\"\n");
    for expected in [0, 0, 1, 1] {
        driftd.scan(&[]).exits(1);
        assert_eq!(estate.receiver.notices("keep failing").len(), expected);
    }
    driftd.run(&["status"]).succeeds().says("4 failures in a row").says("Scans keep failing");

    // The usual end of a stack that keeps failing.
    driftd.configure(
        &estate.configuration("overdue_after = \"1s\"", "[[stack]]\nname = \"other\"\npath = \"missing\"\n"),
    );
    let mut daemon = driftd.daemon();
    daemon.wait_until("the all-clear", || estate.receiver.notices("keep failing") == ["new", "cleared"]);
}

#[test]
fn a_scan_that_hangs_is_reported_as_overdue_until_it_ends() {
    let estate = Estate::deployed(&[("prod", &["queue"])]);
    let driftd = estate.driftd("overdue_after = \"1s\"", &estate.stack("prod", SELDOM));
    estate.cloud.inject("GET", "*", Fault::Stall);
    let mut daemon = driftd.daemon();
    daemon.wait_until("the notice", || estate.receiver.notices("Not checked") == ["new"]);
    assert!(estate.receiver.text().contains("never checked"));
    estate.cloud.heal();
    daemon.wait_until("the all-clear", || estate.receiver.notices("Not checked") == ["new", "cleared"]);
    daemon.stop().succeeds().never_says(Receiver::BEAT_SECRET);
}

#[test]
fn a_running_daemon_reminds_sends_digests_and_shows_what_a_channel_refused() {
    let estate = Estate::deployed(&[("prod", &["queue"])]);
    let [reminded, digested, broken] = [(); 3].map(|()| Receiver::start());
    broken.set_mood(Mood::Refuses(404));
    estate.cloud.edit("queue", BY_HAND);
    let channels = format!(
        "{}remind_every = \"1s\"\n{}digest = \"3s\"\n{}",
        reminded.channel("reminded"),
        digested.channel("digested"),
        broken.channel("broken")
    );
    let driftd = estate.driftd("", &(estate.stack("prod", SELDOM) + &channels));
    let mut daemon = driftd.daemon();
    daemon.wait_until("the digest, with no scan to bring it", || !digested.alerts().is_empty());
    assert_eq!(
        (&digested.alerts()[0]["topic"], digested.events_of("queue")),
        (&json!("digest"), vec!["new".to_owned()])
    );

    driftd.configure(&estate.configuration("", &(estate.stack("prod", "*/2 * * * * *") + &channels)));
    daemon.process().signal(nix::sys::signal::Signal::SIGHUP);
    daemon.wait_until("a reminder", || reminded.events_of("queue").len() > 1);
    daemon.stop().succeeds();
    assert_eq!(reminded.events_of("queue")[..2], ["new", "reminder"]);
    assert_eq!(estate.receiver.events_of("queue"), ["new"]);
    let outbox = &status(&driftd)["outbox"][0];
    assert_eq!((&outbox["channel"], &outbox["failed"]), (&json!("broken"), &json!(1)));
    driftd.run(&["status"]).succeeds().says("404");
}

#[test]
fn the_daemon_removes_old_history_and_keeps_what_is_open() {
    let estate = Estate::deployed(&[("prod", &["port", "queue"])]);
    let tables = estate.stack("prod", SELDOM) + "[revert]\ngive_up_within = \"1s\"\n";
    let driftd = estate.driftd("", &tables);
    ["port", "queue"].iter().for_each(|object| estate.cloud.edit(object, BY_HAND));
    driftd.scan(&[]).exits(2);
    estate.cloud.edit("queue", DEPLOYED);
    driftd.scan(&[]).exits(2);
    assert_eq!(driftd.transactions("prod", "drift_opened").len(), 2);

    driftd.configure(&estate.configuration("retention = \"1s\"", &tables));
    let _daemon = driftd.daemon();
    wait_until("the history to go", || driftd.transactions("prod", "drift_closed").is_empty());
    wait_until("the delivered alerts to go", || status(&driftd)["outbox"] == json!([]));
    assert_eq!(driftd.transactions("prod", "drift_opened").len(), 1);
    driftd.findings().lists(&[("restapi_object.port", "out_of_band")]);
}

#[test]
fn bad_settings_are_refused_by_name() {
    let driftd = crate::lab::Driftd::new();
    for (setting, words) in [
        ("max_engines = 0", "max_engines"),
        ("lease = \"0s\"", "1s or more"),
        ("retry_after = \"3d\"", "24h or less"),
        ("jitter = \"soon\"", "not a length of time"),
        ("retenton = \"1d\"", "retention"),
        ("heartbeat_url = \"ftp://hIdDeN\"", "heartbeat_url"),
    ] {
        driftd.configure(&format!("[daemon]\n{setting}\n[[stack]]\nname = \"prod\"\npath = \".\"\n"));
        driftd.run(&["run"]).exits(1).says(words).never_says("hIdDeN");
    }
}
