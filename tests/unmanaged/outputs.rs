//! Unmanaged objects as people and programs see them: in channels, on the page, in the API and in metrics.

use std::collections::BTreeMap;
use std::fs::{File, read_to_string};

use chrono::{TimeDelta, Utc};
use driftd::alert::UnmanagedEvents;
use driftd::drift::model::unmanaged::{Judged, List, Place, UnmanagedRun};
use driftd::store::Store;
use regex::Regex;
use serde_json::{Value, json};

use crate::alerts::bench::*;
use crate::alerts::by_events::{pagerduty, webhook};
use crate::deployment::readers::system_tool;
use crate::lab::site::assert_mentions;
use crate::lab::slack::text_of;
use crate::lab::{Driftd, Mail, Slack, project_path, run};
use crate::web::chromium::{Chromium, ENTER};
use crate::web::served::{Served, VIEWER, tokens};

const ACCOUNT: &str = "123456789012";
const HTML: &str = "\"><img src=x onerror=alert(1)><script>alert(1)</script>";

/// Without a severity, it is hidden.
fn instance(id: &str, name: &str, severity: Option<&str>) -> Judged {
    let object = json!({
        "id": id, "type": "aws_instance", "name": name, "severity": severity, "exposes": severity == Some("high"),
        "cloud": { "provider": "aws", "account": ACCOUNT, "region": "us-east-1", "id": format!("i-{id}"), "url": console_link(id) },
        "reason": format!("because of {name}"), "hidden": severity.is_none(), "new": false, "import": { "provider": "aws" },
        "changed_by": [{ "who": ONCALL, "how": "console", "action": "RunInstances", "at": Utc::now() }],
        "stack": "prod", "first_seen": Utc::now(),
    });
    Judged::Unmanaged(Box::new(serde_json::from_value(object).unwrap()))
}

/// As the run of that number would.
async fn record(store: &Store, run: i64, resource_type: &str, objects: &[Judged], unchecked: Option<&str>) {
    let place = Place { provider: "aws".into(), account: ACCOUNT.into(), region: Some("us-east-1".into()) };
    let list = List { place, resource_type: resource_type.into(), children_of: None };
    let recording = store.recording(&list, Utc::now() - TimeDelta::minutes(10 - run));
    for batch in objects.chunks(100) {
        recording.add(batch.to_vec()).await.unwrap();
    }
    recording.finish(unchecked).await.unwrap();
}

async fn tell(bench: &Bench, run: i64, objects: &[Judged]) {
    record(&bench.store, run, "aws_instance", objects, None).await;
    let events = UnmanagedEvents {
        now: Utc::now(),
        open: &[],
        labels: &BTreeMap::new(),
        base_url: Some("https://driftd.example.com"),
    };
    bench.store.queue_alerts_on_new_objects(&bench.routes(), &events).await.unwrap();
    bench.flush().await;
}

#[tokio::test]
async fn every_channel_takes_one_object_and_a_burst_as_one_message_each() {
    let (bot, hook, mail) = (Slack::start(), Slack::start(), Mail::start());
    let ((pager, paging), (receiver, posting)) = (pagerduty().await, webhook().await);
    let email = format!(
        "kind = 'email'\nsmtp_url = '{}'\nfrom = 'd@example.com'\nto = 'a@example.com'",
        mail.smtp_url()
    );
    let only_drift = format!("{}\nkinds = ['deleted']", slack_webhook(&hook));
    let bench =
        Bench::new(&[&slack_bot(&bot), &slack_webhook(&hook), &email, &paging, &posting, &only_drift]).await;
    let counts = || {
        [
            bot.messages().len(),
            hook.messages().len(),
            mail.messages().len(),
            pager.bodies().len(),
            receiver.bodies().len(),
        ]
    };
    let mut objects = vec![instance("old", "old", Some("high"))];
    tell(&bench, 0, &objects).await;
    assert_eq!(counts(), [0; 5]);

    objects.push(instance("a", MARKUP, Some("high")));
    tell(&bench, 1, &objects).await;
    assert_eq!(counts(), [1; 5]);
    let (letter, event, body) =
        (mail.messages().remove(0), pager.bodies().remove(0), receiver.bodies().remove(0));
    let (posted, hooked) = (text_of(&bot.messages()[0]), text_of(&hook.messages()[0]));
    for text in [&posted, &hooked, &letter.text, &letter.html, &event.to_string(), &body.to_string()] {
        for part in ["is new and exposed", ONCALL, "driftd adopt a", &console_link("a"), "/unmanaged?q=a"] {
            assert_mentions(text, part);
        }
    }
    assert!(!json!(bot.messages()).to_string().contains("<!") && !letter.html.contains("<!channel>"));
    assert_eq!(letter.to, ["a@example.com"]);
    assert_eq!((&body["topic"], &event["payload"]["class"]), (&json!("unmanaged"), &json!("unmanaged")));

    let long = "<&😀\"".repeat(1_000);
    objects.extend((0..600).map(|number| instance(&format!("b{number}"), &long, Some("medium"))));
    tell(&bench, 2, &objects).await;
    assert_eq!(counts(), [2; 5]);
    assert_mentions(&text_of(&hook.messages()[1]), "600 unmanaged objects (600 medium)");
    assert_mentions(&pager.bodies()[1]["payload"]["summary"].to_string(), "600 objects are new");

    tell(&bench, 3, &[]).await;
    assert_eq!(counts(), [2, 3, 3, 4, 3]);
    assert_mentions(&text_of(&bot.messages()[1]), "600 cleared");
    let mut keys = Vec::from_iter(pager.bodies().iter().map(|event| event["dedup_key"].to_string()));
    keys.sort();
    keys.dedup();
    assert_eq!(keys.len(), 2);
}

fn fill(driftd: &Driftd) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = Store::sqlite(&driftd.data_dir().join("driftd.db")).await.unwrap();
        let mut objects = vec![instance("old", "bastion", Some("high")), instance("scaled", "worker", None)];
        objects.extend((0..6).map(|number| Judged::Managed { id: format!("m{number}") }));
        record(&store, 0, "aws_instance", &objects, None).await;
        objects.push(instance("fresh", &format!("{HTML} {}", "long".repeat(40)), Some("low")));
        record(&store, 1, "aws_instance", &objects, None).await;
        record(&store, 1, "aws_vpc", &[], None).await;
        record(&store, 1, "aws_iam_user", &[], Some(&format!("denied: {HTML}"))).await;
        let (now, unseen) =
            (Utc::now(), vec!["Objects of a type that the provider cannot list are unseen.".into()]);
        let run = UnmanagedRun { started_at: now, finished_at: now, problems: vec![HTML.into()], unseen };
        store.store_unmanaged_run(&run).await.unwrap();
        store.close().await;
    });
}

#[test]
fn the_api_the_metrics_and_the_page_show_objects_coverage_and_what_was_not_checked() {
    let driftd = Driftd::new();
    let served = Served::bare(&driftd, &tokens());
    let read = |path: &str| served.with_token(VIEWER, "GET", path, "").is(200);
    read("/unmanaged").says("Nothing has been listed yet");
    assert_eq!(served.get("/unmanaged")["last_run"], Value::Null);
    assert!(!read("/metrics").text.contains("unmanaged_objects"));
    fill(&driftd);

    let ids = |query: &str| {
        let page = served.get(&format!("/unmanaged?{query}"));
        Vec::from_iter(page["unmanaged"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()))
            .join(" ")
    };
    let next = served.get("/unmanaged?limit=1")["next"].take();
    for (query, expected) in [
        ("", "fresh old"),
        ("show=new", "fresh"),
        ("show=hidden", "scaled"),
        ("min_severity=medium", "old"),
        ("q=BASTION", "old"),
        ("type=aws_vpc", ""),
        (&format!("account={ACCOUNT}&region=us-east-1&type=aws_instance"), "fresh old"),
        (&format!("after={}", next.as_str().unwrap()), "old"),
    ] {
        assert_eq!(ids(query), expected, "{query}");
    }
    for (query, status) in
        [("show=all", 400), ("limit=0", 400), ("after=x", 400), ("colour=red", 400), ("stack=no", 404)]
    {
        served.api("GET", &format!("/unmanaged?{query}"), "").is(status);
    }
    let account = served.get("/coverage")["accounts"][0].take();
    assert_eq!((&account["share"], &account["hidden"]), (&json!(0.75), &json!(1)));
    assert_mentions(account["types"][0]["unchecked"][0]["because"].as_str().unwrap(), "denied");

    let (metrics, own) = (read("/metrics").text, format!(r#"provider="aws",account="{ACCOUNT}""#));
    for sample in [
        format!(r#"listed_objects{{{own},type="aws_instance",standing="unmanaged"}} 2"#),
        format!("coverage_ratio{{{own}}} 0.75"),
        format!("unchecked_lists{{{own}}} 1"),
        r#"new_unmanaged_objects{severity="low"} 1"#.to_owned(),
        r#"new_unmanaged_objects{severity="high"} 0"#.to_owned(),
        "unmanaged_run_problems 1".to_owned(),
    ] {
        assert_mentions(&metrics, &format!("\ndriftd_{sample}\n"));
    }
    let file = File::open(driftd.write("metrics.txt", &metrics)).unwrap();
    run(system_tool("promtool").args(["check", "metrics"]).stdin(file)).succeeds();
    let manual = read_to_string(project_path("docs/deployment.md")).unwrap();
    for found in Regex::new(r"# TYPE driftd_(\w+)").unwrap().captures_iter(&metrics) {
        assert_mentions(&manual, &format!("`{}`", &found[1]));
    }

    let browser = Chromium::start();
    browser.open(&format!("{}/unmanaged", served.url));
    browser.click("[name=token]");
    browser.press(&format!("{VIEWER}{ENTER}"));
    assert_mentions(&browser.text("#coverage summary"), "75%");
    browser.click("#coverage summary");
    browser.evaluate("refresh()");
    browser.picture("unmanaged-wide");
    assert_mentions(&browser.text("#coverage details[open] > p"), "1 type had no object: aws_vpc");
    for selector in ["#objects li", "#unchecked", ".note.blind"] {
        assert_mentions(&browser.text(selector), HTML);
    }
    assert_mentions(&browser.text("#objects li"), "driftd adopt fresh");
    assert_eq!(browser.evaluate("document.querySelectorAll('img, body script').length"), 0);
    browser.resize(360);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    browser.picture("unmanaged-narrow");
    browser.click(".tile.muted");
    assert_mentions(&browser.text("#objects li:has(.badge.muted)"), "Because of worker");
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn a_limited_caller_has_its_stacks_objects_and_the_coverage_of_accounts_that_are_wholly_its_own() {
    let driftd = Driftd::new();
    let token = |stack| {
        format!(
            "[[token]]\nname = {stack:?}\nsecret = \"secret-of-the-{stack}-team\"\nrole = \"view\"\nstacks = [{stack:?}]\n"
        )
    };
    let served = Served::bare(&driftd, &(tokens() + &token("prod") + &token("dev")));
    fill(&driftd);
    let deploy = |stack: &str| {
        let rows = format!(
            "INSERT OR IGNORE INTO stacks (name) VALUES ('{stack}');
             INSERT INTO locations VALUES ('{stack}', 'aws_vpc.a', 'aws_vpc', 'aws', '{ACCOUNT}', '', '', '', '')"
        );
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let pool = sqlx::AnyPool::connect(&format!("sqlite://{}/driftd.db", driftd.data_dir().display()))
                .await
                .unwrap();
            sqlx::raw_sql(sqlx::AssertSqlSafe(rows)).execute(&pool).await.unwrap();
            pool.close().await;
        });
    };
    let seen_by = |stack: &str| {
        let get = |path| served.with_token(&format!("secret-of-the-{stack}-team"), "GET", path, "").is(200);
        let (objects, coverage) = (get("/api/v1/unmanaged").json(), get("/api/v1/coverage").json());
        assert!(!coverage["last_run"].to_string().contains("onerror"));
        get("/unmanaged").says("The last run is not complete");
        (objects["total"].as_u64().unwrap(), coverage["accounts"].as_array().unwrap().len())
    };
    deploy("prod");
    assert_eq!([seen_by("prod"), seen_by("dev")], [(2, 1), (0, 0)]);
    deploy("dev");
    assert_eq!([seen_by("prod"), seen_by("dev")], [(2, 0), (0, 0)]);
}
