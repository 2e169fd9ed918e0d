use super::bench::*;
use crate::lab::slack::{APP_TOKEN, BOT_TOKEN, Fault, Slack, WEBHOOK_SECRET, buttons_of, text_of};

fn texts(slack: &Slack) -> Vec<String> {
    slack.messages().iter().map(text_of).collect()
}

#[tokio::test]
async fn a_webhook_gets_one_alert_and_one_all_clear() {
    let slack = Slack::start();
    let bench = Bench::new(&[&slack_webhook(&slack)]).await;
    for open in [&[simple("a")][..], &[simple("a")], &[], &[]] {
        bench.scan(open).await;
    }
    let [alert, all_clear] = texts(&slack).try_into().unwrap();
    for part in
        [r#"aws_instance.web["a"]"#, r#""alice" → "bob""#, "driftd revert a", "/findings/a|", "A deploy may"]
    {
        assert!(alert.contains(part), "{part} in {alert}");
    }
    assert!(all_clear.contains("[cleared]") && !all_clear.contains("A deploy may"), "{all_clear}");
}

#[tokio::test]
async fn any_number_and_size_of_findings_fit_in_one_message() {
    let slack = Slack::start();
    let bench =
        Bench::new(&[&slack_webhook(&slack), &(slack_bot(&slack) + &answers("alice = 'U0ALICE'"))]).await;
    bench.scan(&many(2_000)).await;
    bench.scan(&["x", "y", "z"].map(enormous)).await;

    for status in bench.store.outbox_status().await.unwrap() {
        assert_eq!((status.delivered, status.error), (2, None));
    }
    let shown = texts(&slack).into_iter().find(|text| text.contains("2000 high")).unwrap();
    let listed = shown.matches("was changed outside the code").count();
    assert!(listed > 10 && shown.contains(&format!("and {} more", 2_000 - listed)), "{shown}");
}

#[tokio::test]
async fn values_cannot_mention_or_format() {
    let slack = Slack::start();
    Bench::new(&[&slack_webhook(&slack)]).await.scan(&[drift("a", MARKUP, MARKUP)]).await;
    let message = slack.messages().remove(0);
    assert!(text_of(&message).contains("<!channel> <b>&amp; *x*"));
    assert!(!message.to_string().contains("<!"));
    assert_eq!(message["mrkdwn"], false);
    assert!(!message.to_string().contains(r#""type":"mrkdwn""#));
    assert_eq!(message["blocks"][2]["type"], "rich_text");
    assert!(buttons_of(&message).is_empty(), "the channel takes no answers");
}

#[tokio::test]
async fn a_bot_clears_in_place_across_a_restart_and_posts_other_news() {
    let slack = Slack::start();
    let mut bench = Bench::new(&[&slack_bot(&slack)]).await;
    bench.scan(&[simple("a"), simple("b")]).await;
    bench.restart().await;
    bench.scan(&[simple("b")]).await;
    let [updated] = texts(&slack).try_into().unwrap();
    assert!(updated.contains("2 findings (1 high, 1 cleared)"), "{updated}");
    assert!(updated.contains("driftd revert b") && !updated.contains("driftd revert a"), "{updated}");

    bench.scan(&[simple("c")]).await;
    let [first, second] = texts(&slack).try_into().unwrap();
    assert!(first.contains("2 findings (2 cleared)"), "{first}");
    assert!(second.contains("driftd revert c") && !second.contains("cleared"), "{second}");
}

#[tokio::test]
async fn a_bot_posts_the_all_clear_if_its_message_is_gone() {
    let slack = Slack::start();
    let bench = Bench::new(&[&slack_bot(&slack)]).await;
    bench.scan(&[simple("a")]).await;
    slack.fail_next(Fault::NotOk("message_not_found"));
    bench.scan(&[]).await;
    assert!(texts(&slack)[1].contains("[cleared]"));
}

#[tokio::test]
async fn a_finding_that_is_large_in_every_part_fits_with_its_buttons() {
    let slack = Slack::start();
    let bench = Bench::new(&[&(slack_bot(&slack) + &answers("alice = 'U0ALICE'"))]).await;
    for (id, text) in [("a", "<@"), ("b", "\""), ("c", "x")] {
        let (text, mut finding) = (text.repeat(900), named(id, &text.repeat(900)));
        finding.changes = vec![drift(id, id, &text).changes.remove(0); 40];
        finding.cloud_commands = vec![text.clone(); 20];
        (finding.reason, finding.next_deploy) = (Some(text.clone()), Some(text));
        bench.scan(&[vec![finding], many(300)].concat()).await;
        assert!(buttons_of(&slack.messages().pop().unwrap()).len() >= 3);
    }
    assert_eq!(bench.counts().await, (0, 3, 0));
}

#[tokio::test]
async fn a_bots_errors_are_read_from_answers_with_status_200() {
    let slack = Slack::start();
    let bench = Bench::new(&[&slack_bot(&slack)]).await;
    slack.fail_next(Fault::NotOk("internal_error"));
    bench.scan(&[simple("a")]).await;
    assert_eq!(bench.counts().await, (1, 0, 0));
    slack.fail_next(Fault::NotOk("not_in_channel"));
    bench.flush().await;
    assert_eq!(bench.counts().await, (0, 0, 1));
    assert!(bench.status().await.error.unwrap().contains("invite the bot"));
}

#[tokio::test]
async fn a_check_finds_bad_credentials_and_posts_nothing() {
    let slack = Slack::start();
    for (settings, secret, error) in [
        (slack_webhook(&slack), WEBHOOK_SECRET, "invalid_token"),
        (slack_bot(&slack), BOT_TOKEN, "invalid_auth"),
        (
            slack_bot(&slack) + &answers("alice = 'U0ALICE'"),
            &APP_TOKEN[5..],
            "invalid_auth: answers.app_token",
        ),
    ] {
        channel("good", &settings).check().await.unwrap();
        let refusal = channel("bad", &settings.replace(secret, "mistyped")).check().await.unwrap_err();
        assert!(refusal.to_string().contains(error), "{refusal}");
    }
    assert!(slack.messages().is_empty());
}
