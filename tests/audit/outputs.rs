//! Where an object is and who changed it, as people see it: in reports, channels, pages and searches.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use driftd::drift::judge::Judgement;
use driftd::drift::model::finding::{Finding, Severity};
use driftd::store::Store;
use driftd::store::log::{Entry, EntryKind};
use driftd::store::search::Search;
use serde_json::{Value, json};

use crate::alerts::bench::*;
use crate::journeys::aws::Estate;
use crate::lab::site::assert_mentions;
use crate::lab::slack::{Fault, Slack, text_of};
use crate::lab::{Driftd, Engine, Mail, Postgres};
use crate::web::served::{OPERATOR, Served, tokens};

fn texts(slack: &Slack) -> Vec<String> {
    slack.messages().iter().map(text_of).collect()
}

#[tokio::test]
async fn a_bot_writes_names_into_its_messages_and_posts_nothing() {
    let (slack, hook) = (Slack::start(), Slack::start());
    let mut bench = Bench::new(&[&slack_bot(&slack), &slack_webhook(&hook)]).await;
    bench.scan(&[unnamed("a"), unnamed("b")]).await;
    bench.scan(&[unnamed("a"), unnamed("b"), unnamed("c")]).await;
    assert_eq!(texts(&slack)[0].matches("Changed by: not found yet").count(), 2);
    bench.restart().await;

    let open = [named("a", ONCALL), unnamed("b"), named("c", MARKUP)];
    bench.scan(&open).await;
    let [first, second] = texts(&slack).try_into().unwrap();
    assert_mentions(&first, "i-a (123456789012, us-east-1), by oncall@example.com, from the console");
    assert_mentions(&first, &format!("<{}|Open in the console>", console_link("a")));
    assert_eq!(first.matches("Changed by: not found yet").count(), 1, "{first}");
    assert_mentions(&second, "by <!channel> <b>&amp; *x*");
    assert!(!json!(slack.messages()).to_string().contains("<!"));
    assert_eq!((slack.requests(), hook.requests()), (4, 2));
    bench.scan(&open).await;
    assert_eq!(slack.requests(), 4);

    slack.fail_next(Fault::NotOk("message_not_found"));
    bench.scan(&[open[0].clone(), named("b", ONCALL), open[2].clone()]).await;
    assert_eq!((slack.requests(), slack.messages().len()), (5, 2));
    bench.scan(&[]).await;
    let [first, _] = texts(&slack).try_into().unwrap();
    assert_eq!(first.matches("Changed by: oncall@example.com as Admin").count(), 2, "{first}");
    assert_mentions(&first, "2 cleared");
}

#[tokio::test]
async fn a_bot_writes_a_name_into_a_digest_that_has_gone_out() {
    let slack = Slack::start();
    let bench = Bench::new(&[&format!("{}\ndigest = '1m'", slack_bot(&slack))]).await;
    let medium = |finding| Finding { severity: Some(Severity::Medium), ..finding };
    bench.scan(&[medium(unnamed("a"))]).await;
    bench.store.queue_digests("c0", Utc::now() + TimeDelta::minutes(2)).await.unwrap();
    bench.flush().await;
    bench.scan(&[medium(named("a", ONCALL))]).await;
    let [digest] = texts(&slack).try_into().unwrap();
    assert_mentions(&digest, "Drift digest");
    assert_mentions(&digest, ONCALL);
}

#[tokio::test]
async fn a_name_that_comes_during_a_post_is_edited_in_after_it() {
    let slack = Slack::start();
    let bench = Bench::new(&[&slack_bot(&slack)]).await;
    bench.queue(&[unnamed("a")]).await;
    let claim = bench.claim(Duration::from_secs(60)).await;
    bench.queue(&[named("a", ONCALL)]).await;
    let mut posts = Vec::new();
    bench.channels[0].send(&claim.delivery, &claim.alert, &mut posts).await.unwrap();
    let outcome =
        driftd::store::outbox::DeliveryOutcome::Delivered { posts, edits: Vec::new(), warning: None };
    bench.store.record_delivery(&claim, &outcome).await.unwrap();
    bench.flush().await;
    let [message] = texts(&slack).try_into().unwrap();
    assert_mentions(&message, ONCALL);
}

#[tokio::test]
async fn a_queued_alert_goes_once_with_the_name_as_text() {
    let (slack, mail) = (Slack::start(), Mail::start());
    let email = format!(
        "kind = 'email'\nsmtp_url = '{}'\nfrom = 'd@example.com'\nto = 'a@example.com'",
        mail.smtp_url()
    );
    let bench = Bench::new(&[&slack_bot(&slack), &slack_webhook(&slack), &email]).await;
    bench.queue(&[unnamed("a")]).await;
    bench.scan(&[named("a", MARKUP)]).await;
    assert_eq!(slack.requests(), 2);
    texts(&slack).iter().for_each(|text| assert_mentions(text, "Changed by: <!channel>"));

    bench.scan(&[named("a", ONCALL)]).await;
    let [message] = mail.messages().try_into().unwrap();
    assert_eq!(message.to, ["a@example.com"]);
    assert_mentions(&message.subject, r"by <!channel> <b>&amp; *x*\r\nBcc:");
    for part in ["Where: i-a (123456789012, us-east-1)", "Changed by: ", &console_link("a")] {
        assert!(message.text.contains(part) && message.html.contains(part), "{part} in {message:?}");
    }
    assert!(!message.html.contains("<!channel>"), "{}", message.html);
}

#[tokio::test]
async fn the_longest_names_fit_in_a_slack_message() {
    let slack = Slack::start();
    let bench = Bench::new(&[&slack_bot(&slack)]).await;
    let text = "<&😀\"".repeat(1_000);
    let mut finding = named("a", &text);
    finding.changed_by = vec![finding.changed_by[0].clone(); 500];
    let cloud = finding.cloud.as_mut().unwrap();
    (cloud.id, cloud.account, cloud.url) =
        (Some(text.clone()), Some(text), Some(format!("https://{}", "a".repeat(690))));
    let Finding { cloud, changed_by, .. } = finding;
    bench
        .scan(&["x", "y"].map(|id| Finding {
            cloud: cloud.clone(),
            changed_by: changed_by.clone(),
            ..enormous(id)
        }))
        .await;
    assert_eq!(bench.counts().await, (0, 1, 0));
}

/// As a scan run by `scanner` stores them. Each candidate is logged, and oncall has held something.
async fn store_findings(store: &Store) {
    let tracked = |finding: Finding| {
        let grounds =
            json!({ "state_address": finding.address, "object": null, "state_moved": false, "evidence": [] });
        serde_json::from_value(json!({ "finding": finding, "grounds": grounds })).unwrap()
    };
    let findings = [named("a", ONCALL), named("b", "Zoë <b>100%\u{1b}[2J"), unnamed("c"), simple("d")];
    let judgement = Judgement { open: findings.map(tracked).into(), ..Judgement::default() };
    let mut transaction = store.begin("prod").await.unwrap();
    transaction.store_judgement(&judgement, &[], "scanner").await.unwrap();
    transaction
        .log(&Entry { kind: EntryKind::Release, actor: "OnCall", subject: "", detail: json!({}) })
        .await
        .unwrap();
    transaction.commit().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn both_databases_find_findings_by_identity_and_person_and_activity_by_person() {
    let postgres = Postgres::start();
    for database in [Database::sqlite(), Database::Postgres(postgres.fresh_database())] {
        let bench = Bench::on(database, &[]).await;
        store_findings(&bench.store).await;
        for (text, who, expected) in [
            ("I-B", "", "b"),
            ("arn:aws:ec2:us-east-1:123456789012:instance/i-c", "", "c"),
            ("123456789012", "", "abc"),
            ("console.aws", "", ""),
            ("", "ONCALL", "a"),
            ("", "ZOË", "b"),
            ("", "%", "b"),
            ("us-east-1", "admin", "ab"),
            ("i-c", "admin", ""),
        ] {
            let search = Search { text, who, ..Search::default() };
            let found = bench.store.search_findings(&search, None, 10).await.unwrap();
            assert_eq!(
                String::from_iter(found.into_iter().map(|(finding, _)| finding.id)),
                expected,
                "{search:?}"
            );
        }
        for (who, expected) in
            [("oncall", "release drift_attributed"), ("%", "drift_attributed"), ("scanner", "")]
        {
            let events = bench.store.activity(&Default::default(), "", &[], who, None, 10).await.unwrap();
            assert_eq!(
                Vec::from_iter(events.iter().map(|event| event.entry.kind.to_string())).join(" "),
                expected
            );
        }
    }
}

#[test]
fn the_pages_the_api_and_the_commands_show_names_as_text_and_filter_by_them() {
    let driftd = Driftd::new();
    let served = Served::bare(&driftd, &tokens());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = Store::sqlite(&driftd.data_dir().join("driftd.db")).await.unwrap();
        store_findings(&store).await;
        store.close().await;
    });

    let found = served.get("/findings?q=123456789012&who=oncall");
    assert_eq!(
        (&found["total"], &found["findings"][0]["cloud"]["url"]),
        (&json!(1), &json!(console_link("a")))
    );
    assert_eq!(served.get("/activity?who=oncall&topic=drift")["activity"][0]["finding"], "a");

    let page = |path: &str| served.with_token(OPERATOR, "GET", path, "").is(200).text;
    for part in [
        ONCALL,
        " as Admin, from the console, CreateTags",
        "instance/i-a",
        &console_link("a"),
        "/activity?who=oncall%40",
    ] {
        assert_mentions(&page("/findings/a"), part);
    }
    assert_mentions(&page("/findings/c"), "Not found yet");
    for path in ["/findings/b", "/findings?who=zo", "/activity?who=zo"] {
        let html = page(path);
        assert!(
            html.contains("Zoë &#60;b&#62;100%") && !html.contains(ONCALL) && !html.contains('\u{1b}'),
            "{html}"
        );
    }

    let token = driftd.write("token", OPERATOR).display().to_string();
    for place in [&[][..], &["--server", &served.url, "--token-file", &token]] {
        let findings =
            |filters: &[&str]| driftd.run(&[&["findings"], filters, place].concat()).succeeds().stdout;
        let text = findings(&["--search", "i-b"]);
        assert_mentions(&text, r"Changed by: Zoë <b>100%\u{1b}[2J as Admin");
        assert!(text.contains(&console_link("b")) && !text.contains(ONCALL), "{text}");
        let markdown = findings(&["--who", "oncall", "--format", "markdown"]);
        assert_mentions(&markdown, &format!("[console]({})\n  ```text\n", console_link("a")));
        assert_eq!(findings(&["--who", "nobody"]), "No open finding matches.\n");
    }
}

#[test]
fn an_open_port_is_told_with_its_group_account_region_and_link() {
    let (slack, estate) = (Slack::start(), Estate::deployed(Engine::Tofu, "tags/deployed"));
    let groups = estate.moto.call("ec2", "describe_security_groups", json!({}))["SecurityGroups"].take();
    let is_inline = |group: &&Value| group["IpPermissions"][0]["FromPort"] == 443;
    let group = groups.as_array().unwrap().iter().find(is_inline).unwrap();
    let id = group["GroupId"].as_str().unwrap();
    estate.open_ssh_to_the_world(group["GroupName"].as_str().unwrap());

    let driftd =
        Driftd::watching(&estate.root, &format!("[[channel]]\nname = 'team'\n{}", slack_bot(&slack)));
    let report = driftd.scan(&[]).exits(2);
    let url = format!("https://console.aws.amazon.com/ec2/home?region=us-east-1#SecurityGroup:groupId={id}");
    assert_eq!(report.findings()[0]["cloud"]["url"], url);
    let [message] = texts(&slack).try_into().unwrap();
    assert_mentions(&message, &format!("SSH was opened to the world on {id} (123456789012, us-east-1)"));
    assert_mentions(&message, &url);
    let arn = format!("arn:aws:ec2:us-east-1:123456789012:security-group/{id}");
    driftd.run(&["findings", "--search", &arn]).succeeds().says(&url);
    driftd.run(&["state", "log", "prod", "--who", "nobody"]).succeeds().says("nothing about prod by nobody");
}
