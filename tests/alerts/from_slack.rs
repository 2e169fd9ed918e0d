//! Answering drift by a message's buttons, with real daemons and a real engine.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::bench::{answers, slack_bot, slack_webhook};
use crate::lab::forge::{Forge, Kind};
use crate::lab::site::{BY_HAND, DEPLOYED, PORT, Site, assert_mentions, object};
use crate::lab::slack::{APP_TOKEN, Fault, buttons_of, text_of};
use crate::lab::{Daemon, Driftd, Postgres, Slack, clean_command, run, wait_for};

const ALICE: &str = "T0LAB/U0ALICE";
const BOB: &str = "T0LAB/U0BOB";
const USERS: &str = "alice = 'U0ALICE', bob = 'U0BOB'";
const LOGGED_AS: &str = "slack:alice (T0LAB/U0ALICE)";

#[track_caller]
fn reply(slack: &Slack, click: usize, words: &str) -> Value {
    let has_words = |reply: &Value| text_of(reply).contains(words);
    let is_final = |reply: &Value| !text_of(reply).ends_with('…') || !buttons_of(reply).is_empty();
    let last = wait_for(words, || slack.replies(click).pop().filter(is_final));
    assert!(has_words(&last), "no {words:?} in: {}", text_of(&last));
    assert!(slack.is_acknowledged(click));
    last
}

fn actions(message: &Value) -> Vec<&str> {
    buttons_of(message).iter().map(|button| button["action_id"].as_str().unwrap()).collect()
}

/// The message with only the buttons of this finding.
fn about(message: &Value, id: &str) -> Value {
    let rows = message["blocks"].as_array().unwrap().iter().filter(|block| block["type"] == "actions");
    json!({"ts": message["ts"], "blocks": Vec::from_iter(rows.filter(|row| row.to_string().contains(id)))})
}

/// Waits for a connection that was made after `earlier`, and gives its number.
fn connected(daemon: &mut Daemon, slack: &Slack, earlier: Option<usize>) -> usize {
    daemon.wait_until("a connection", || slack.connections().pop() > earlier);
    slack.connections().pop().unwrap()
}

#[test]
fn a_revert_is_clicked_through_once_on_two_replicas() {
    let (site, slack, postgres) = (Site::drifted(&["port"]), Slack::start(), Postgres::start());
    site.configure(&format!(
        "[database]\nurl = {:?}\ndigest_key = 'the same on every replica'\n[[channel]]\nname = 'team'\n{}{}",
        postgres.fresh_database(),
        slack_bot(&slack),
        answers(USERS)
    ));
    // The second replica knows Slack by a name that takes the proxy, which the stand-in is too.
    let proxy = slack.api_url().replace("/api", "");
    let second =
        Driftd::beside(&site.root).with_env([("HTTP_PROXY", proxy.as_str()), ("NO_PROXY", "127.0.0.1")]);
    let read = |file: &str| std::fs::read_to_string(site.home().join(file)).unwrap();
    second.write("rest.toml", &read("rest.toml"));
    second.configure(&read("driftd.toml").replace(&proxy, &proxy.replace("127.0.0.1", "slack.localhost")));
    site.found(PORT);
    let [alert] = slack.messages().try_into().unwrap();
    assert_eq!(actions(&alert), ["revert", "reject", "accept", "hold"]);

    slack.fail_next(Fault::RateLimited(1));
    let mut daemons = vec![site.daemon()];
    let one = connected(&mut daemons[0], &slack, None);
    daemons.push(second.daemon());
    let two = connected(&mut daemons[1], &slack, Some(one));
    assert_eq!([one, two].map(|connection| slack.is_by_proxy(connection)), [false, true]);
    slack.send_frame(one, Message::text("{\"type\":"));

    for stranger in ["T0LAB/U0CAROL", "T0OTHER/U0ALICE"] {
        reply(&slack, slack.click(one, stranger, &alert, "revert"), "You may not answer");
    }
    let clicks = [one, two].map(|connection| slack.click(connection, ALICE, &alert, "revert"));
    let [plan, repeated] = clicks.map(|click| reply(&slack, click, "passed its checks"));
    assert_eq!(buttons_of(&plan), buttons_of(&repeated));
    assert_mentions(&text_of(&plan), BY_HAND);
    reply(&slack, slack.click(two, BOB, &plan, "apply"), "make one of your own");
    reply(&slack, slack.click(two, "T0LAB/U0CAROL", &plan, "apply"), "You may not answer");
    site.assert_nothing_written();

    slack.send_frame(
        one,
        Message::text(json!({"type": "disconnect", "reason": "refresh_requested"}).to_string()),
    );
    let one = connected(&mut daemons[0], &slack, Some(two));
    for click in [one, two].map(|connection| slack.click(connection, ALICE, &plan, "apply")) {
        let outcome = reply(&slack, click, "Done: the revert of restapi_object.port in prod");
        assert!(outcome["replace_original"] == true && buttons_of(&outcome).is_empty());
    }
    reply(&slack, slack.click(one, ALICE, &plan, "apply"), "Done");
    reply(&slack, slack.click(two, ALICE, &plan, "discard"), "Done");
    reply(&slack, slack.click(two, ALICE, &alert, "revert"), "This finding is closed");
    assert_eq!(site.cloud.value("port"), DEPLOYED);
    assert_eq!(site.cloud.writes().len(), 1);
    let [logged] = site.transactions("prod", "revert_outcome").try_into().unwrap();
    assert_eq!(logged["actor"], LOGGED_AS);

    daemons[0].wait_until("the all-clear", || text_of(&slack.messages()[0]).contains("[reverted]"));
    let [alert] = slack.messages().try_into().unwrap();
    assert!(buttons_of(&alert).is_empty());
    for daemon in daemons {
        daemon.stop().succeeds().never_says(APP_TOKEN).never_says("ticket=");
    }
}

#[test]
fn each_click_goes_by_the_configuration_in_force() {
    let (site, slack) = (Site::drifted(&["port", "queue", "topic"]), Slack::start());
    let configure = |more: &str, users: &str| {
        site.configure(
            &format!("[[channel]]\nname = 'team'\n{}\n{more}{}", slack_webhook(&slack), answers(users))
                .replace("answers =", &format!("api_url = '{}'\nanswers =", slack.api_url())),
        );
    };
    configure("values = false", USERS);
    site.run(&["check"]).succeeds().says("accepts the app token");
    let report = site.scan(&[]).exits(2);
    let [port, queue, topic] = ["port", "queue", "topic"].map(|name| {
        about(&slack.messages()[0], &report.id(&format!("restapi_object.{name}"), "out_of_band"))
    });
    let mut daemon = site.daemon();
    let link = connected(&mut daemon, &slack, None);

    for _ in 0..2 {
        reply(&slack, slack.click(link, ALICE, &topic, "hold"), &format!("is held by {LOGGED_AS}"));
    }
    assert_eq!(site.transactions("prod", "hold").len(), 1);
    reply(&slack, slack.click(link, ALICE, &topic, "revert"), "no longer works");

    let plan = reply(&slack, slack.click(link, ALICE, &port, "revert"), "undo data");
    assert!(!text_of(&plan).contains(BY_HAND) && !text_of(&plan).contains(DEPLOYED), "{plan}");
    reply(&slack, slack.click(link, ALICE, &plan, "discard"), "Discarded");
    reply(&slack, slack.click(link, ALICE, &plan, "apply"), "Discarded");
    let rejection = reply(&slack, slack.click(link, BOB, &port, "reject"), "let a deploy undo");
    assert!(!text_of(&rejection).contains(BY_HAND) && !text_of(&rejection).contains("again"), "{rejection}");
    let acceptance =
        reply(&slack, slack.click(link, ALICE, &queue, "accept"), "Warning: the code says otherwise");

    configure("min_severity = 'high'", "alice = 'U0ALICE'");
    daemon.process().signal(Signal::SIGHUP);
    let link = connected(&mut daemon, &slack, Some(link));
    reply(&slack, slack.click(link, BOB, &rejection, "apply"), "You may not answer");
    reply(&slack, slack.click(link, ALICE, &acceptance, "apply"), "no longer follows it");
    reply(&slack, slack.click(link, ALICE, &queue, "hold"), "no longer follows it");
    site.cloud.edit("port", "a later fix");
    wait_for("a scan", || site.run(&["scan"]).code.filter(|code| *code == 2));
    for (answer, logged) in [("reject", "reject"), ("accept", "accept_outcome")] {
        let plan = reply(&slack, slack.click(link, ALICE, &port, answer), "passed its checks");
        assert_mentions(&text_of(&plan), "a later fix");
        assert_mentions(&text_of(&plan), "changed again");
        reply(&slack, slack.click(link, ALICE, &plan, "apply"), "Done");
        let [entry] = site.transactions("prod", logged).try_into().unwrap();
        assert_eq!(entry["actor"], LOGGED_AS);
    }

    configure("stacks = ['other']", USERS);
    daemon.process().signal(Signal::SIGHUP);
    let link = connected(&mut daemon, &slack, Some(link));
    reply(&slack, slack.click(link, ALICE, &topic, "accept"), "no longer follows it");
    site.assert_nothing_written();

    slack.fail_until_recovered(Fault::Status(503, "down"));
    daemon.process().signal(Signal::SIGHUP);
    let log = daemon.process();
    wait_for("a failure to connect", || log.stderr().contains("Slack answered 503").then_some(()));
    daemon.stop().succeeds();
}

#[test]
fn a_pull_request_is_opened_only_if_slack_can_show_its_whole_diff() {
    let (mut site, slack, forge) =
        (Site::deployed(&[object("port"), object("long")]), Slack::start(), Forge::start(Kind::Github));
    site.driftd = site.driftd.with_env([("FORGE_TOKEN", Forge::TOKEN)]);
    let push = format!("push {} main", forge.remote());
    let commit = "-c user.name=lab -c user.email=lab@example.com commit --message=Change";
    for words in [
        "init --initial-branch=main",
        "add main.tf provider.tf",
        commit,
        &format!("remote add origin {}", forge.remote()),
        &push,
        "fetch origin",
        "branch --set-upstream-to=origin/main",
    ] {
        run(clean_command("git").current_dir(site.root.dir()).args(words.split(' '))).succeeds();
    }
    site.configure(&format!(
        "{}[[channel]]\nname = 'team'\n{}{}",
        forge.table(),
        slack_bot(&slack),
        answers(USERS)
    ));
    site.cloud.edit("port", BY_HAND);
    site.cloud.edit("long", "a few words ".repeat(1_000));
    let report = site.scan(&[]).exits(2);
    let [port, long] = [PORT, "restapi_object.long"]
        .map(|address| about(&slack.messages()[0], &report.id(address, "out_of_band")));
    let mut daemon = site.daemon();
    let link = connected(&mut daemon, &slack, None);

    let refusal =
        reply(&slack, slack.click(link, ALICE, &long, "pull_request"), "cannot show the whole plan");
    assert!(buttons_of(&refusal).is_empty());
    let plan = reply(&slack, slack.click(link, ALICE, &port, "pull_request"), BY_HAND);
    assert!(forge.pulls().is_empty());
    reply(&slack, slack.click(link, ALICE, &plan, "apply"), "|Open the pull request>");
    reply(&slack, slack.click(link, ALICE, &port, "pull_request"), "no longer works");
    assert_eq!(forge.pulls().len(), 1);
}
