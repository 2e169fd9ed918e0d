//! Locks, scan leases and fences.

use driftd::graph::locks::{Access, LockSet, Purpose};
use driftd::store::leases::Claimant;
use futures_util::future::join_all;

use super::*;

/// The token, or the rows that stand in the way. A scan reads its rows, and any other writes them.
async fn lock(store: &Store, purpose: Purpose, rows: &[&str]) -> Result<i64, Vec<String>> {
    let access = if purpose == Purpose::Scan { Access::Read } else { Access::Write };
    let wanted = LockSet(rows.iter().map(|row| (row.to_string(), access)).collect());
    let mut transaction = store.begin("prod").await.unwrap();
    let granted =
        transaction.lock(&Claimant { holder: "ada", process: "p1", purpose }, &wanted).await.unwrap();
    transaction.commit().await.unwrap();
    granted.map_err(|held| held.into_iter().map(|lock| lock.row).collect())
}

async fn fence(store: &Store, token: i64) -> Result<(), StoreError> {
    store.begin("prod").await?.fence(token).await
}

pub async fn readers_share_and_a_writer_gets_all_of_its_rows_or_none(database: &Database) {
    let store = database.open().await;
    lock(&store, Purpose::Scan, &["a"]).await.unwrap();
    lock(&store, Purpose::Scan, &["a"]).await.unwrap();
    let writer = lock(&store, Purpose::Revert, &["b"]).await.unwrap();
    assert_eq!(lock(&store, Purpose::Scan, &["a", "b"]).await, Err(vec!["b".into()]));
    assert_eq!(lock(&store, Purpose::Revert, &["c", "b"]).await, Err(vec!["b".into()]));
    lock(&store, Purpose::Revert, &["c"]).await.unwrap();
    let held = store.lease_status().await.unwrap();
    let held = held.iter().map(|lease| (lease.read_locks, lease.first_written.as_deref()));
    assert_eq!(Vec::from_iter(held), [(1, None), (1, None), (0, Some("b")), (0, Some("c"))]);

    store.keep_renewing(writer).release().await;
    lock(&store, Purpose::Scan, &["b"]).await.unwrap();
    store.end_leases_of("p1").await.unwrap();
    assert_eq!((store.lease_status().await.unwrap(), database.count("locks").await), (Vec::new(), 0));
}

pub async fn of_many_who_ask_at_once_one_gets_the_lock_and_one_the_scan_lease(database: &Database) {
    let stores = [database.open().await, database.open().await];
    let askers = || stores.iter().cycle().take(12);
    let locks = join_all(askers().map(|store| lock(store, Purpose::Revert, &["a"]))).await;
    assert_eq!(locks.iter().flatten().count(), 1);

    join_all(stores.iter().map(async |store| store.watch(["prod", "other"].into_iter()).await.unwrap()))
        .await;
    let leases =
        join_all(askers().map(async |store| store.take_scan_lease("prod", "ada", "p1").await.unwrap())).await;
    let mut leases = Vec::from_iter(leases.into_iter().flatten());
    assert_eq!(leases.len(), 1);
    assert_eq!(stores[0].scan_status("prod").await.unwrap().lease_holder.as_deref(), Some("ada"));
    assert!(stores[0].take_scan_lease("other", "ada", "p1").await.unwrap().is_some());
    leases.remove(0).end().await;
    assert!(stores[1].take_scan_lease("prod", "bob", "p2").await.unwrap().is_some());
}

pub async fn a_lease_that_ran_out_is_fenced_off_and_its_intent_abandoned(database: &Database) {
    let store = database.open().await;
    let first = lock(&store, Purpose::Revert, &["a"]).await.unwrap();
    let mut transaction = store.begin("prod").await.unwrap();
    transaction.open_intent(first, &"revert a").await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(store.abandoned_intents::<String>("prod").await.unwrap(), []);

    database.expire_leases().await;
    assert!(matches!(fence(&store, first).await, Err(StoreError::LeaseLost)));
    assert!(lock(&store, Purpose::Revert, &["a"]).await.unwrap() > first);
    assert_eq!(store.abandoned_intents::<String>("prod").await.unwrap(), [(first, "revert a".into())]);
    let mut transaction = store.begin("prod").await.unwrap();
    assert!(transaction.close_intent(first).await.unwrap());
    assert!(!transaction.close_intent(first).await.unwrap());
    transaction.commit().await.unwrap();
    assert!(store.open_intents::<serde_json::Value>().await.unwrap().is_empty());
}

pub async fn a_kept_lease_outlasts_its_time(database: &Database) {
    let time = Duration::from_secs(3);
    let store = database.open().await.with_lease_time(time);
    let kept = store.keep_renewing(lock(&store, Purpose::Scan, &["a"]).await.unwrap());
    let neglected = lock(&store, Purpose::Scan, &["a"]).await.unwrap();
    wait_for_the_clock(&store, store.now().await.unwrap() + time).await;
    assert!(fence(&store, kept.token).await.is_ok());
    assert!(fence(&store, neglected).await.is_err());
}

pub async fn a_long_transaction_costs_no_other_stack_its_lease(database: &Database) {
    let time = Duration::from_secs(3);
    let (store, slow) = (database.open().await.with_lease_time(time), database.open().await);
    let kept = store.keep_renewing(lock(&store, Purpose::Scan, &["a"]).await.unwrap());
    // PostgreSQL ends a transaction that is idle for longer than its own lease time.
    let transaction = slow.with_lease_time(time * 3).begin("other").await.unwrap();
    wait_for_the_clock(&store, store.now().await.unwrap() + time).await;
    transaction.commit().await.unwrap();
    assert!(fence(&store, kept.token).await.is_ok());
}

pub async fn a_scan_lease_that_ran_out_is_taken_over_and_its_holder_writes_no_more(database: &Database) {
    let store = database.open().await;
    snapshot(&store, &[("edge", None)], "").await;
    let now = store.now().await.unwrap();
    let first = store.take_scan_lease("prod", "ada", "p1").await.unwrap().unwrap();
    database.expire_leases().await;
    assert_eq!(store.scan_status("prod").await.unwrap().lease_holder, None);
    let second = store.take_scan_lease("prod", "bob", "p2").await.unwrap().unwrap();
    scanned(&second.store, "edge", Status::Drifted, now).await.unwrap();
    assert!(matches!(scanned(&first.store, "edge", Status::Clean, now).await, Err(StoreError::LeaseLost)));
    first.end().await;
    let scan_status = store.scan_status("prod").await.unwrap();
    assert_eq!(
        (scan_status.attempt.status, scan_status.lease_holder.as_deref()),
        (Some(Status::Drifted), Some("bob"))
    );
}

/// Only PostgreSQL can skip a locked row, and end another's transaction.
pub async fn a_frozen_transaction_holds_up_no_replica(database: &Database) {
    let store = database.open().await;
    store.watch(["prod"].into_iter()).await.unwrap();
    let busy = store.begin("prod").await.unwrap();
    assert!(store.take_scan_lease("prod", "bob", "p2").await.unwrap().is_none());
    busy.commit().await.unwrap();

    let frozen = database.open().await.with_lease_time(Duration::from_secs(2)).begin("prod").await.unwrap();
    judge(&store, &["a"]).await;
    assert!(frozen.commit().await.is_err());
}
