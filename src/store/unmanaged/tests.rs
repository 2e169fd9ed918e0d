use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use super::*;
use crate::drift::model::unmanaged::tests::{list_in, object_called};
use crate::drift::model::unmanaged::{Judged, List};

async fn store() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::sqlite(&folder.path().join("db")).await.unwrap();
    (folder, store)
}

fn day(number: i64) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + TimeDelta::days(number)
}

/// A name in capitals is managed.
async fn record(store: &Store, list: &List, at: DateTime<Utc>, names: &str, unchecked: Option<&str>) {
    let judge = |name: &str| match name.to_lowercase() {
        id if id == name => Judged::Unmanaged(Box::new(object_called(name))),
        id => Judged::Managed { id },
    };
    let recording = store.recording(list, at);
    for batch in Vec::from_iter(names.split_whitespace().map(judge)).chunks(BATCH) {
        recording.add(batch.to_vec()).await.unwrap();
    }
    recording.finish(unchecked).await.unwrap();
}

/// In their order, with a star on the new ones.
async fn listed(store: &Store) -> String {
    let all = store.unmanaged(&UnmanagedFilter::default(), None, 100).await.unwrap();
    let names = all.iter().map(|(object, _)| format!("{}{}", object.id, if object.new { "*" } else { "" }));
    Vec::from_iter(names).join(" ")
}

#[tokio::test]
async fn a_list_has_a_baseline_once_it_is_complete_and_loses_objects_only_when_it_is() {
    let ((_folder, store), list) = (store().await, list_in("eu"));
    let steps = [
        ("a", Some("denied"), "a"),
        ("a b b C", None, "a b"),
        ("d", Some("cut short"), "d* a b"),
        ("A c d", None, "d* c"),
        ("a c", None, "a c"),
    ];
    for (number, (names, unchecked, expected)) in (1..).zip(steps) {
        record(&store, &list, day(number), names, unchecked).await;
        assert_eq!(listed(&store).await, expected, "after {names}");
    }
    record(&store, &list_in("us"), day(9), "e", None).await;
    assert_eq!(listed(&store).await, "a c e");
}

#[tokio::test]
async fn a_list_that_always_lacks_an_object_can_be_a_baseline_and_still_loses_none() {
    let ((_folder, store), list) = (store().await, list_in("eu"));
    record(&store, &list, day(1), "a", Some("one is denied")).await;
    store.recording(&list, day(1)).take_as_baseline().await.unwrap();
    record(&store, &list, day(2), "b", Some("one is denied")).await;
    assert_eq!(listed(&store).await, "b* a");
}

#[tokio::test]
async fn an_object_stays_exposed_until_a_listing_can_tell_that_it_is_not() {
    let ((_folder, store), list) = (store().await, list_in("eu"));
    let steps = [(true, false, "a"), (false, true, "a"), (false, false, "")];
    for (number, (exposes, is_in_doubt, expected)) in (1..).zip(steps) {
        let object = Unmanaged { exposes, hidden: !exposes, ..object_called("a") };
        let recording = store.recording(&list, day(number)).keeping_exposure(is_in_doubt);
        recording.add(vec![Judged::Unmanaged(Box::new(object))]).await.unwrap();
        assert_eq!(listed(&store).await, expected, "on day {number}");
    }
}

#[tokio::test]
async fn a_listing_that_a_later_one_has_overtaken_changes_nothing() {
    let ((_folder, store), list) = (store().await, list_in("eu"));
    record(&store, &list, day(2), "b", None).await;
    record(&store, &list, day(1), "a", None).await;
    assert_eq!(listed(&store).await, "b");
}

#[tokio::test]
async fn more_objects_than_a_batch_are_paged_swept_and_pruned_whole() {
    let ((_folder, store), old, watched) = (store().await, list_in("eu"), list_in("us"));
    let names = |prefix: &str| Vec::from_iter((0..2 * BATCH + 1).map(|n| format!("{prefix}{n}"))).join(" ");
    record(&store, &old, day(1), &names("a"), None).await;
    record(&store, &old, day(2), &names("b"), None).await;
    record(&store, &watched, store.now().await.unwrap(), "c", None).await;

    let (lists, mut after, mut ids) = (BTreeSet::from([old.key()]), None, Vec::new());
    loop {
        let (objects, next) = store.unmanaged_in(&lists, false, after).await.unwrap();
        ids.extend(objects.into_iter().map(|object| object.id));
        let Some(next) = next else { break };
        after = Some(next);
    }
    assert!(ids.len() == 2 * BATCH + 1 && ids.iter().all(|id| id.starts_with('b')));

    store.prune_lists(Duration::from_secs(3600)).await.unwrap();
    assert_eq!((listed(&store).await.as_str(), store.coverage().await.unwrap().len()), ("c", 1));
}

#[tokio::test]
async fn one_replica_has_the_lease_at_a_time() {
    let (_folder, store) = store().await;
    let first = store.take_unmanaged_lease("a", "1").await.unwrap().unwrap();
    assert!(store.take_unmanaged_lease("b", "2").await.unwrap().is_none());
    first.release().await;
    assert!(store.take_unmanaged_lease("b", "2").await.unwrap().is_some());
}
