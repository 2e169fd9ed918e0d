use std::time::Duration;

use driftd::ops::deliver;

use super::bench::*;
use crate::lab::site::assert_mentions;
use crate::lab::teams::{SIGNATURE, Teams, elements, text_of};

fn settings(teams: &Teams) -> String {
    format!("kind = 'teams'\nwebhook_url = '{}'", teams.webhook_url())
}

#[tokio::test]
async fn an_alert_and_its_all_clear_arrive_through_throttling_with_values_as_plain_text() {
    let teams = Teams::start();
    let bench = Bench::new(&[&settings(&teams)]).await;
    bench.channels[0].check().await.unwrap();
    let value = "[pay](https://example.com) **x** <at>all</at> {{{DATE(2026-03-02T10:00:00Z)}}";
    teams.throttle_next();
    bench.queue(&[drift("a", "a", value), named("b", ONCALL)]).await;
    deliver::flush(&bench.store, &bench.channels, Duration::from_secs(60)).await.unwrap();
    bench.scan(&[]).await;

    let [alert, all_clear] = teams.cards().try_into().unwrap();
    for part in ["prod: 2 findings (2 high)", value, "driftd revert a", ONCALL, "A deploy may"] {
        assert_mentions(&text_of(&alert), part);
    }
    assert!(elements(&alert, "TextBlock").is_empty(), "only a TextBlock is read as Markdown");
    assert!(!alert.to_string().contains("{{DATE"));
    assert!(elements(&alert, "Action.OpenUrl").iter().any(|action| action["url"] == console_link("b")));
    assert_mentions(&text_of(&all_clear), "2 cleared");
}

#[tokio::test]
async fn any_number_and_size_of_findings_fit_in_one_card() {
    let teams = Teams::start();
    let bench = Bench::new(&[&settings(&teams)]).await;
    bench.scan(&many(2_000)).await;
    bench.scan(&["x", "y", "z"].map(enormous)).await;
    bench.scan(&[drift("w", &"😀".repeat(900), &"{{TIME(".repeat(900))]).await;
    let [shown, ..]: [String; 3] = Vec::from_iter(teams.cards().iter().map(text_of)).try_into().unwrap();
    let listed = shown.matches("was changed outside the code").count();
    assert!(listed > 10 && shown.contains(&format!("and {} more", 2_000 - listed)), "{shown}");
}

#[tokio::test]
async fn a_wrong_signature_is_given_up_and_never_repeated_in_the_error() {
    let teams = Teams::start();
    let bench = Bench::new(&[&settings(&teams).replace(SIGNATURE, "s3cret")]).await;
    bench.scan(&[simple("a")]).await;
    assert_eq!(bench.counts().await, (0, 0, 1));
    let error = bench.status().await.error.unwrap();
    assert!(error.starts_with("Teams answered 401") && !error.contains("s3cret"), "{error}");
}
