//! Opening, refusing and pruning a database.

use chrono::TimeDelta;
use futures_util::future::join_all;

use super::*;

pub async fn first_runs_at_once_all_migrate(database: &Database) {
    for store in join_all((0..4).map(|_| database.open())).await {
        assert_eq!(store.open_findings(None).await.unwrap(), []);
    }
}

pub async fn a_newer_database_is_refused_untouched(database: &Database) {
    database.open().await.close().await;
    // It also lacks a migration of ours, which would be applied if the refusal came too late.
    let newer = "UPDATE _sqlx_migrations SET version = 9999 WHERE version = 3; DROP TABLE refreshes";
    database.execute(newer).await.unwrap();
    let migrations = database.count("_sqlx_migrations").await;
    for _ in 0..2 {
        let refusal = database.try_open().await.err().unwrap();
        assert!(matches!(refusal, StoreError::Newer(9999)) && refusal.to_string().contains("upgrade driftd"));
    }
    assert_eq!(database.count("_sqlx_migrations").await, migrations);
    assert!(database.execute("SELECT * FROM refreshes").await.is_err());
}

pub async fn another_digest_key_is_refused(database: &Database) {
    database.open().await.check_key("first").await.unwrap();
    let store = database.open().await;
    assert!(matches!(store.check_key("second").await, Err(StoreError::WrongKey)));
    store.check_key("first").await.unwrap();
}

pub async fn the_log_cannot_be_rewritten(database: &Database) {
    let store = database.open().await;
    judge(&store, &["a"]).await;
    for _ in 0..2 {
        for sql in ["UPDATE transactions SET actor = 'bob'", "DELETE FROM transactions"] {
            assert!(database.execute(sql).await.unwrap_err().to_string().contains("append-only"), "{sql}");
        }
        store.prune_history(store.now().await.unwrap() - TimeDelta::days(1)).await.unwrap();
    }
}

pub async fn retention_removes_what_is_over_and_nothing_that_is_open(database: &Database) {
    let store = database.open().await;
    snapshot(&store, &[("edge", None)], "").await;
    judge(&store, &["open", "old", "recent"]).await;
    judge(&store, &["open", "recent"]).await;
    let horizon = store.now().await.unwrap() + TimeDelta::milliseconds(1);
    wait_for_the_clock(&store, horizon).await;
    judge(&store, &["open"]).await;

    store.prune_history(horizon).await.unwrap();
    let kept = store.findings_by_prefix("", &Default::default()).await.unwrap();
    assert_eq!(
        Vec::from_iter(kept.iter().map(|(tracked, _)| tracked.finding.id.as_str())),
        ["open", "recent"]
    );
    assert_eq!(kinds_logged(&store, None).await, ["drift_opened", "drift_closed"]);

    store.prune_history(horizon + TimeDelta::days(1000)).await.unwrap();
    assert_eq!(store.open_findings(None).await.unwrap(), [drift("open").finding]);
    assert_eq!(kinds_logged(&store, Some("open")).await, ["drift_opened"]);
    assert_eq!((database.count("findings").await, database.count("resources").await), (1, 1));
}

pub async fn the_budget_counts_the_last_hour(database: &Database) {
    let store = database.open().await;
    let now = store.now().await.unwrap();
    store.spend_refreshes(now - TimeDelta::minutes(61), 100).await.unwrap();
    assert_eq!(store.refreshes_in_the_last_hour().await.unwrap(), 0);
    store.spend_refreshes(now, 10).await.unwrap();
    store.spend_refreshes(now, -3).await.unwrap();
    store.prune_history(DateTime::UNIX_EPOCH).await.unwrap();
    assert_eq!(
        (store.refreshes_in_the_last_hour().await.unwrap(), database.count("refreshes").await),
        (7, 2)
    );
}

#[test]
fn a_lost_key_file_is_named_as_the_cause() {
    let driftd = crate::lab::Driftd::new();
    driftd.run(&["status"]).succeeds();
    std::fs::remove_file(driftd.data_dir().join("digest.key")).unwrap();
    driftd.run(&["status"]).exits(1).says("restore that key");
}
