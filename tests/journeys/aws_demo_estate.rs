//! The product's main job, unattended, on the estate that `scripts/demo` shows.

use serde_json::json;

use super::aws::Estate;
use crate::lab::site::{AUTO_REVERT, assert_mentions, slack_channel, slack_texts};
use crate::lab::{Driftd, Engine, Mail, Slack};

const GROUP: &str = "aws_security_group.web";
const SERVERS: &str = "aws_autoscaling_group.web";
const QUEUE: &str = "aws_sqs_queue.orders";

#[test]
fn the_daemon_reverts_the_tag_alerts_on_the_port_and_keeps_quiet_about_the_rest() {
    let estate = Estate::deployed(Engine::Tofu, "story/deployed");
    let (slack, mail) = (Slack::start(), Mail::start());
    let email = format!(
        "[[channel]]\nname = \"team\"\nkind = \"email\"\nsmtp_url = {:?}\n\
         from = \"driftd@example.com\"\nto = [\"platform@example.com\"]",
        mail.smtp_url()
    );
    let oncall = slack_channel(&slack) + "min_severity = \"high\"";
    let driftd = Driftd::watching(
        &estate.root,
        &format!("schedule = \"*/5 * * * * *\"\n{AUTO_REVERT}{oncall}\n{email}"),
    );
    let emails = || -> Vec<String> {
        mail.messages().into_iter().map(|email| format!("{}\n{}", email.subject, email.text)).collect()
    };
    let about_the_port = |texts: Vec<String>| -> Vec<String> {
        texts.into_iter().filter(|text| text.contains(GROUP)).collect()
    };

    estate.edit("story", "drift");
    estate.root.copy_estate("story/merged");
    let mut daemon = driftd.daemon();
    daemon.wait_until("both alerts", || !slack.messages().is_empty() && !about_the_port(emails()).is_empty());
    daemon.wait_until("the revert", || !driftd.transactions("prod", "revert_outcome").is_empty());
    daemon.stop().succeeds();

    let cloud = json!({ "owner_tag": "platform", "open_ports": [22, 443], "servers": 4, "queues": [] });
    assert_eq!(estate.look("story"), cloud);

    // A second look, which would also deliver a repeat of an alert.
    let report = driftd.scan(&[]).exits(2);
    let report = report.lists(&[(GROUP, "out_of_band"), (SERVERS, "ignored"), (QUEUE, "code_change")]);
    assert_eq!(report.finding(GROUP, "out_of_band")["severity"], "high");

    assert_eq!(slack.messages().len(), 1, "{:#?}", slack_texts(&slack));
    for alerts in [about_the_port(slack_texts(&slack)), about_the_port(emails())] {
        assert_eq!(alerts.len(), 1, "{alerts:#?}");
        let answer = format!("driftd revert {}", &report.id(GROUP, "out_of_band")[..6]);
        for words in ["prod", "ingress", "22", "0.0.0.0/0", &answer] {
            assert_mentions(&alerts[0], words);
        }
    }
    for text in slack_texts(&slack).into_iter().chain(emails()) {
        assert!(!text.contains(SERVERS) && !text.contains(QUEUE), "{text}");
    }
    assert!(mail.messages().iter().all(|email| email.to == ["platform@example.com"]));
}

#[test]
fn a_repeat_scan_of_an_untouched_estate_makes_about_the_api_calls_of_one_plan() {
    let Estate { root, moto } = Estate::deployed(Engine::Tofu, "story/deployed");
    let calls_of = |work: &dyn Fn()| {
        let before = moto.api_calls();
        work();
        moto.api_calls() - before
    };
    let plan = calls_of(&|| drop(root.run(&["plan"]).succeeds()));
    assert!(plan > 0);

    let driftd = Driftd::beside(&root);
    driftd.scan(&[root.dir()]).finds_nothing();
    let scan = calls_of(&|| drop(driftd.scan(&[root.dir()]).finds_nothing()));
    assert!(scan > 0 && scan * 100 <= plan * 105, "the scan made {scan} calls, and a plan {plan}");
}
