use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use driftd::alert::Notice;
use driftd::drift::model::finding::{Finding, Severity};
use driftd::ops::deliver;
use driftd::store::outbox::{DeliveryOutcome, NextAlert, NextEdit};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::bench::*;
use crate::lab::Postgres;
use crate::lab::slack::{Fault, Slack, WEBHOOK_SECRET, text_of};

const LONG: Duration = Duration::from_secs(600);

/// Runs each scenario on SQLite as a test of its own, and all of them on one PostgreSQL server.
macro_rules! on_both_databases {
    ($($scenario:ident),+ $(,)?) => {
        mod on_sqlite {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $scenario() {
                super::$scenario(super::Database::sqlite()).await;
            }
        )+}

        #[tokio::test(flavor = "multi_thread")]
        async fn every_scenario_holds_on_postgres() {
            let postgres = Postgres::start();
            $(
                println!(stringify!($scenario));
                Box::pin($scenario(Database::Postgres(postgres.fresh_database()))).await;
            )+
        }
    };
}

on_both_databases!(
    a_scan_that_is_rolled_back_tells_nobody_and_the_next_one_does,
    alerts_outlast_an_outage_and_a_restart_in_order,
    a_one_off_scan_retries_while_its_patience_lasts,
    retry_after_binds_the_next_process_too,
    a_refused_alert_shows_in_the_status_and_holds_up_no_other,
    a_hung_channel_delays_no_other_and_keeps_its_alerts_at_shutdown,
    replicas_send_each_alert_once_and_in_order,
    a_claim_that_ran_out_is_taken_over_and_its_late_result_is_dropped,
    high_goes_first_but_not_past_its_own_past_a_claim_or_retry_after,
    a_digest_outlasts_a_restart_and_is_sent_once,
    a_notice_is_sent_once_until_it_is_resolved,
    pruning_spares_what_can_still_be_sent_and_what_was_told,
    a_bots_messages_are_remembered_until_they_are_cleared,
    a_digest_goes_out_with_no_further_scan,
    a_large_all_clear_keeps_its_progress_and_its_pace_and_holds_up_no_alert,
    an_edit_that_waits_holds_up_no_alert_and_never_clears_what_has_opened_again,
);

async fn with_slack(database: Database) -> (Slack, Bench) {
    let slack = Slack::start();
    let bench = Bench::on(database, &[&slack_webhook(&slack)]).await;
    (slack, bench)
}

fn titles(slack: &Slack) -> Vec<String> {
    slack.messages().iter().map(|message| message["text"].as_str().unwrap().to_owned()).collect()
}

/// Runs so many daemons until `scenario` is over.
async fn with_daemons(count: usize, bench: &Bench, scenario: impl AsyncFnOnce(&Notify)) {
    let (wake, stop) = (Arc::new(Notify::new()), CancellationToken::new());
    let start = |_| {
        tokio::spawn(deliver::run(bench.store.clone(), bench.channels.clone(), wake.clone(), stop.clone()))
    };
    let daemons: Vec<_> = (0..count).map(start).collect();
    scenario(&wake).await;
    stop.cancel();
    for daemon in daemons {
        daemon.await.unwrap();
    }
}

async fn a_scan_that_is_rolled_back_tells_nobody_and_the_next_one_does(database: Database) {
    let (slack, bench) = with_slack(database).await;
    drop(bench.queue_uncommitted(&[simple("a")]).await);
    bench.flush().await;
    assert_eq!(slack.requests(), 0);
    bench.scan(&[simple("a")]).await;
    assert_eq!(slack.messages().len(), 1);
}

async fn alerts_outlast_an_outage_and_a_restart_in_order(database: Database) {
    let (slack, mut bench) = with_slack(database).await;
    slack.fail_until_recovered(Fault::Status(503, "down"));
    bench.scan(&[simple("a")]).await;
    bench.scan(&[]).await;
    assert_eq!(bench.counts().await, (2, 0, 0));
    assert_eq!(bench.status().await.error.unwrap(), "Slack answered 503 Service Unavailable");

    bench.restart().await;
    slack.recover();
    bench.flush().await;
    let [alert, all_clear] = titles(&slack).try_into().unwrap();
    assert!(alert.contains("[high]") && all_clear.contains("[cleared]"));
    assert_eq!(bench.status().await.error, None);
}

async fn a_one_off_scan_retries_while_its_patience_lasts(database: Database) {
    let (slack, bench) = with_slack(database).await;
    slack.fail_next(Fault::RateLimited(1));
    bench.queue(&[simple("a")]).await;
    deliver::flush(&bench.store, &bench.channels, Duration::from_secs(60)).await.unwrap();
    assert_eq!((slack.requests(), slack.messages().len()), (2, 1));
}

async fn retry_after_binds_the_next_process_too(database: Database) {
    let (slack, mut bench) = with_slack(database).await;
    slack.fail_next(Fault::RateLimited(600));
    bench.scan(&[simple("a")]).await;
    bench.restart().await;
    bench.flush().await;
    assert_eq!(slack.requests(), 1);
    assert_eq!(bench.counts().await, (1, 0, 0));
}

async fn a_refused_alert_shows_in_the_status_and_holds_up_no_other(database: Database) {
    let (slack, bench) = with_slack(database).await;
    slack.fail_next(Fault::Status(410, "channel_is_archived"));
    bench.scan(&[simple("a")]).await;
    assert!(bench.status().await.error.unwrap().contains("channel_is_archived: unarchive"));
    bench.scan(&[simple("b")]).await;
    assert_eq!(bench.counts().await, (0, 1, 1));
    assert!(!text_of(&slack.messages()[0]).contains("cleared"), "nobody heard of a");
}

#[tokio::test]
async fn no_url_reaches_an_error_or_the_database() {
    let (slack, bench) = with_slack(Database::sqlite()).await;
    slack.fail_next(Fault::Status(404, format!("Cannot POST {}", slack.webhook_url()).leak()));
    bench.scan(&[simple("a")]).await;
    // TLS to a server that speaks none fails inside the HTTP library, whose errors carry the URL.
    let mismatched = [channel("c0", &slack_webhook(&slack).replace("http:", "https:"))];
    bench.queue(&[simple("b")]).await;
    deliver::flush(&bench.store, &mismatched, Duration::ZERO).await.unwrap();
    assert_eq!(bench.counts().await, (1, 0, 1));
    assert!(bench.status().await.error.unwrap().starts_with("cannot reach Slack"));

    bench.store.close().await;
    let Database::Sqlite(folder) = &bench.database else { unreachable!() };
    for file in std::fs::read_dir(folder.path()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(WEBHOOK_SECRET));
    }
}

async fn a_hung_channel_delays_no_other_and_keeps_its_alerts_at_shutdown(database: Database) {
    let (hung, healthy) = (Slack::start(), Slack::start());
    hung.fail_until_recovered(Fault::Hang);
    let bench = Bench::on(database, &[&slack_webhook(&hung), &slack_webhook(&healthy)]).await;
    with_daemons(1, &bench, async |wake| {
        bench.queue(&[simple("a")]).await;
        wake.notify_one();
        eventually("one channel hangs", async || hung.requests() > 0).await;
        bench.queue(&[]).await;
        wake.notify_one();
        eventually("the other has both alerts", async || healthy.messages().len() == 2).await;
        assert_eq!(bench.status().await.error, None, "the first attempt is still under way");
    })
    .await;
    hung.recover();
    bench.flush().await;
    assert_eq!(titles(&hung), titles(&healthy));
}

async fn replicas_send_each_alert_once_and_in_order(database: Database) {
    let (slack, bench) = with_slack(database).await;
    let findings = many(8);
    for count in 1..=findings.len() {
        bench.queue(&findings[..count]).await;
    }
    with_daemons(4, &bench, async |_| eventually("all are sent", async || bench.counts().await.0 == 0).await)
        .await;
    let titles = titles(&slack);
    assert_eq!(titles.len(), findings.len());
    assert!(titles.iter().zip(&findings).all(|(title, finding)| title.contains(&finding.id)), "{titles:?}");
}

async fn a_claim_that_ran_out_is_taken_over_and_its_late_result_is_dropped(database: Database) {
    let (_slack, bench) = with_slack(database).await;
    bench.queue(&[simple("a")]).await;
    bench.queue(&[]).await;
    let (lapsed, current) = (bench.claim(Duration::ZERO).await, bench.claim(LONG).await);
    assert_eq!(lapsed.delivery, current.delivery);
    bench.store.record_delivery(&lapsed, &DeliveryOutcome::Failed { error: "late".into() }).await.unwrap();
    assert_eq!(bench.counts().await, (2, 0, 0));
    assert!(matches!(bench.store.claim_alert("c0", LONG, true).await.unwrap(), NextAlert::Busy));
}

async fn high_goes_first_but_not_past_its_own_past_a_claim_or_retry_after(database: Database) {
    let (_slack, bench) = with_slack(database).await;
    let medium = |finding| Finding { severity: Some(Severity::Medium), ..finding };
    let mut open: Vec<Finding> = many(4).into_iter().map(medium).collect();
    for count in 1..=open.len() {
        bench.queue(&open[..count]).await;
    }
    let under_way = bench.claim(LONG).await;
    open[2].severity = Some(Severity::High);
    bench.queue(&open).await;
    open.push(simple("port"));
    bench.queue(&open).await;
    let next = async || bench.store.claim_alert("c0", LONG, false).await.unwrap();
    assert!(matches!(next().await, NextAlert::Busy));

    // driftd's own backoff binds only the alert that failed.
    let postponed =
        |retry_after| DeliveryOutcome::Postponed { error: "no".into(), backoff: LONG, retry_after };
    bench.store.record_delivery(&under_way, &postponed(Duration::ZERO)).await.unwrap();
    let delivered = DeliveryOutcome::Delivered { posts: Vec::new(), edits: Vec::new(), warning: None };
    let mut sent = Vec::new();
    while let NextAlert::Send(claim) = next().await {
        let item = &claim.alert.items[0];
        sent.push(format!("{:?} {}", item.event, item.incident));
        bench.store.record_delivery(&claim, &delivered).await.unwrap();
    }
    assert_eq!(sent, ["New f0002", "Worsened f0002", "New port"]);
    assert_eq!(bench.status().await.error.as_deref(), Some("no"));

    bench.store.record_delivery(&*bench.claim(LONG).await, &postponed(LONG)).await.unwrap();
    open.push(simple("another"));
    bench.queue(&open).await;
    assert!(matches!(next().await, NextAlert::Wait(_)));
}

async fn a_digest_outlasts_a_restart_and_is_sent_once(database: Database) {
    let slack = Slack::start();
    let mut bench = Bench::on(database, &[&format!("{}\ndigest = '1d'", slack_webhook(&slack))]).await;
    let medium = many(2).into_iter().map(|finding| Finding { severity: Some(Severity::Medium), ..finding });
    bench.scan(&medium.collect::<Vec<_>>()).await;
    assert_eq!(slack.requests(), 0);
    bench.restart().await;
    for _ in 0..2 {
        bench.store.queue_digests("c0", Utc::now() + TimeDelta::days(2)).await.unwrap();
        bench.flush().await;
    }
    assert_eq!(titles(&slack), ["Drift digest: 2 medium"]);
}

async fn a_notice_is_sent_once_until_it_is_resolved(database: Database) {
    let (slack, bench) = with_slack(database).await;
    let notice = Notice {
        key: "failing".into(),
        stack: Some("prod".into()),
        labels: Default::default(),
        severity: Severity::High,
        title: "Scans keep failing".into(),
        detail: "The credentials expired.".into(),
    };
    for _ in 0..2 {
        bench.store.raise(&bench.routes(), &notice).await.unwrap();
        bench.scan(&[]).await;
    }
    for _ in 0..2 {
        bench.store.resolve(&bench.routes(), "failing").await.unwrap();
    }
    bench.flush().await;
    assert_eq!(titles(&slack), ["prod: [high] Scans keep failing", "prod: [cleared] Scans keep failing"]);
}

async fn pruning_spares_what_can_still_be_sent_and_what_was_told(database: Database) {
    let (_slack, bench) = with_slack(database).await;
    let tomorrow = Utc::now() + TimeDelta::days(1);
    bench.scan(&[simple("a")]).await;
    bench.queue(&[simple("a"), simple("b")]).await;
    bench.store.prune_outbox(&bench.routes(), tomorrow).await.unwrap();
    bench.queue(&[simple("a"), simple("b")]).await;
    assert_eq!(bench.counts().await, (1, 0, 0));
    bench.store.prune_outbox(&[], tomorrow).await.unwrap();
    assert_eq!(bench.store.outbox_status().await.unwrap(), []);
}

async fn a_bots_messages_are_remembered_until_they_are_cleared(database: Database) {
    let slack = Slack::start();
    let bench = Bench::on(database, &[&slack_bot(&slack)]).await;
    for open in [&[simple("a"), simple("b")][..], &[simple("b")], &[]] {
        bench.scan(open).await;
    }
    assert_eq!(titles(&slack), ["prod: 2 findings (2 cleared)"]);
    bench.queue(&[simple("c")]).await;
    assert_eq!(bench.claim(LONG).await.posts, []);
}

async fn a_digest_goes_out_with_no_further_scan(database: Database) {
    let slack = Slack::start();
    let bench = Bench::on(database, &[&format!("{}\ndigest = '1s'", slack_webhook(&slack))]).await;
    bench.queue(&[Finding { severity: Some(Severity::Medium), ..simple("a") }]).await;
    with_daemons(2, &bench, async |wake| {
        eventually("the digest arrives", async || {
            wake.notify_waiters();
            !slack.messages().is_empty()
        })
        .await;
    })
    .await;
    assert_eq!(titles(&slack), ["Drift digest: 1 medium"]);
}

async fn a_large_all_clear_keeps_its_progress_and_its_pace_and_holds_up_no_alert(database: Database) {
    let slack = Slack::start();
    let mut bench = Bench::on(database, &[&slack_bot(&slack)]).await;
    let findings = many(60);
    for count in 1..=findings.len() {
        bench.scan(&findings[..count]).await;
    }
    let cleared = || titles(&slack).iter().filter(|title| title.contains("[cleared]")).count();
    bench.queue(&[]).await;
    bench.scan(&[simple("later")]).await;
    assert!(titles(&slack)[60].contains("later"));
    assert_eq!(bench.counts().await, (0, 62, 0));
    let before = cleared();
    assert!((1..50).contains(&before), "{before}");

    bench.restart().await;
    with_daemons(2, &bench, async |_| eventually("more are cleared", async || cleared() >= before + 2).await)
        .await;
    assert_eq!(slack.requests(), 61 + cleared(), "none was refused or made twice");
}

async fn an_edit_that_waits_holds_up_no_alert_and_never_clears_what_has_opened_again(database: Database) {
    let slack = Slack::start();
    let bench = Bench::on(database, &[&slack_bot(&slack)]).await;
    bench.scan(&[simple("a"), simple("b")]).await;
    bench.queue(&[]).await;
    let alert = bench.claim(LONG).await;
    let mut posts = alert.posts.clone();
    let edits = bench.channels[0].send(&alert.delivery, &alert.alert, &mut posts).await.unwrap().edits;
    bench
        .store
        .record_delivery(&alert, &DeliveryOutcome::Delivered { posts, edits, warning: None })
        .await
        .unwrap();
    // Resealing reaches an edit that waits, since that would send its values again.
    let texts = bench.store.stored_texts("prod").await.unwrap();
    let waiting = texts.iter().find(|stored| stored.text.contains("all_clears")).unwrap();
    let resealed = waiting.text.replace(r#""conversation":""#, r#""conversation":"resealed "#);
    bench.store.replace_texts("prod", &[(waiting, resealed)]).await.unwrap();
    let NextEdit::Make(edit) = bench.store.claim_edit("c0", LONG).await.unwrap() else { panic!("no edit") };
    assert!(edit.edit.conversation.starts_with("resealed "));
    bench.scan(&[simple("a")]).await;
    bench.store.finish_edit(&edit, false, Duration::ZERO).await.unwrap();
    bench.flush().await;
    let [_, again, all_clear] = titles(&slack).try_into().unwrap();
    assert!(again.contains(r#"[high] aws_instance.web["a"]"#), "{again}");
    assert_eq!(all_clear, r#"prod: [cleared] aws_instance.web["b"]"#);

    slack.fail_next(Fault::RateLimited(600));
    bench.scan(&[]).await;
    bench.scan(&[simple("c")]).await;
    assert_eq!((slack.requests(), slack.messages().len()), (5, 4));
    bench.store.prune_outbox(&[], Utc::now() + TimeDelta::days(1)).await.unwrap();
    assert!(matches!(bench.store.claim_edit("c0", LONG).await.unwrap(), NextEdit::Idle));
}
