//! The settings and holds that keep a safe revert from happening.

use chrono::{TimeDelta, Timelike, Utc};
use chrono_tz::Tz;

use crate::lab::site::*;
use crate::lab::{Slack, wait_until};

/// A drifted tag stays under `limiting`, with `reason` given, and is put back under `allowing`.
#[track_caller]
fn assert_limited(limiting: &str, reason: &str, allowing: &str) {
    let site = Site::drifted(&["tag"]);
    site.configure(&format!("{AUTO_REVERT}{limiting}"));
    assert_mentions(&site.scan(&[]).exits(2).action(TAG, "blocked"), reason);
    site.assert_nothing_written();

    site.configure(&format!("{AUTO_REVERT}{allowing}"));
    site.scan(&[]).exits(0).action(TAG, "reverted");
    assert_eq!(site.cloud.value("tag"), DEPLOYED);
}

#[test]
fn a_dry_run_says_what_it_would_revert() {
    assert_limited("dry_run = true", "dry", "dry_run = false");
}

#[test]
fn drift_younger_than_the_minimum_age_waits() {
    assert_limited("min_age = \"1h\"", "min_age", "min_age = \"1ms\"");
}

#[test]
fn reverts_happen_only_inside_a_window_in_its_time_zone() {
    // These zones count hours west of Greenwich.
    let where_it_is_noon = format!("Etc/GMT{:+}", i64::from(Utc::now().hour()) - 12);
    let window = |hours: &str| format!("timezone = {where_it_is_noon:?}\nwindows = [\"Mon-Sun {hours}\"]");
    assert_limited(&window("15:00-23:00"), "window", &window("11:00-14:00"));
}

#[test]
fn a_freeze_stops_reverts_in_its_time_zone_and_gives_its_reason() {
    let [from, until] = [-2, 2].map(|hours| {
        (Utc::now() + TimeDelta::hours(hours)).with_timezone(&Tz::Asia__Tokyo).format("%Y-%m-%dT%H:%M")
    });
    let freeze = |zone: &str| {
        format!(
            "timezone = {zone:?}\nfreezes = [{{ from = \"{from}\", until = \"{until}\", reason = \"year end\" }}]"
        )
    };
    assert_limited(&freeze("Asia/Tokyo"), "year end", &freeze("UTC"));
}

#[test]
fn a_scan_reverts_no_more_than_its_cap_and_the_next_takes_the_rest() {
    let site = Site::drifted(&["tag_a", "tag_b", "tag_c"]);
    site.configure(&format!("{AUTO_REVERT}max_per_scan = 2"));
    site.scan(&[]).exits(2).output.says("max_per_scan");
    assert_eq!(site.cloud.writes().len(), 2);
    site.scan(&[]).exits(0);
    assert_eq!(["tag_a", "tag_b", "tag_c"].map(|name| site.cloud.value(name)), [DEPLOYED; 3]);
}

#[test]
fn drift_that_keeps_coming_back_is_left_to_its_owner() {
    let site = Site::drifted(&["tag"]);
    let slack = Slack::start();
    site.configure(&format!("{AUTO_REVERT}give_up_after = 2\n{}", slack_channel(&slack)));
    for _ in 0..2 {
        site.scan(&[]).exits(0).action(TAG, "reverted");
        site.cloud.edit("tag", BY_HAND);
    }
    for _ in 0..2 {
        assert_mentions(&site.scan(&[]).exits(2).action(TAG, "blocked"), "ignore_changes");
    }
    assert_eq!(site.cloud.writes(), ["PUT tag"; 2]);
    let texts = slack_texts(&slack);
    assert_eq!(texts.iter().filter(|text| text.contains("ignore_changes")).count(), 1, "{texts:#?}");
}

#[test]
fn a_hold_stops_reverts_of_what_it_matches_until_it_is_released() {
    let site = Site::drifted(&["tag_held", "tag_free"]);
    let (pattern, held) = ("restapi_object.tag_h*", "restapi_object.tag_held");
    site.configure(AUTO_REVERT);
    site.run(&["hold", pattern, "--for", "4h", "--reason", "incident 7"]).succeeds();
    site.run(&["hold", "--list"]).succeeds().says(pattern).says("incident 7");

    assert_mentions(&site.scan(&[]).exits(2).action(held, "blocked"), "incident 7");
    assert_eq!(site.cloud.writes(), ["PUT tag_free"]);

    site.run(&["hold", pattern, "--release"]).succeeds();
    site.run(&["hold", "--list"]).succeeds().never_says("incident 7");
    site.scan(&[]).exits(0).action(held, "reverted");
    assert_eq!(site.cloud.value("tag_held"), DEPLOYED);
}

#[test]
fn a_hold_expires() {
    let site = Site::drifted(&["tag"]);
    site.configure(AUTO_REVERT);
    site.run(&["hold", TAG, "--for", "1s", "--reason", "incident 7"]).succeeds();
    wait_until("the hold to expire", || {
        !site.run(&["hold", "--list"]).succeeds().stdout.contains("incident 7")
    });
    site.scan(&[]).exits(0).action(TAG, "reverted");
}

#[test]
fn a_hold_stops_repeat_alerts() {
    let site = Site::drifted(&["port"]);
    let slack = Slack::start();
    site.configure(&slack_channel(&slack));
    site.found(PORT);
    site.run(&["hold", PORT, "--for", "4h", "--reason", "incident 7"]).succeeds();
    site.cloud.edit("port", "by hand again");
    site.found(PORT);
    assert_eq!(slack.messages().len(), 1, "{:#?}", slack_texts(&slack));
}

#[test]
fn a_hold_needs_a_real_duration_and_a_stack_where_there_are_several() {
    let (site, other) = (Site::drifted(&["tag"]), Site::drifted(&["tag"]));
    site.run(&["hold", TAG, "--for", "soon", "--reason", "x"]).exits(1).says("soon");
    site.run(&["hold", "--list", "--stack", "prdo"]).exits(1).says("no stack called prdo");
    site.configure(&format!("[[stack]]\nname = \"staging\"\npath = {:?}\n{AUTO_REVERT}", other.root.dir()));
    site.run(&["hold", TAG, "--for", "4h", "--reason", "x"]).exits(1).says("--stack");

    site.run(&["hold", TAG, "--for", "4h", "--reason", "x", "--stack", "prod"]).succeeds();
    site.scan(&[]).exits(2);
    assert_eq!([site.cloud.value("tag"), other.cloud.value("tag")], [BY_HAND, DEPLOYED]);
}
