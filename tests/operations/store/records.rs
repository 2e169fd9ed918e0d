//! What is stored comes back.

use chrono::TimeDelta;
use driftd::alert::Notice;
use driftd::drift::estate::cloud::{Cloud, Location};
use driftd::drift::estate::survey::{Survey, Wanted};
use driftd::drift::judge::Baseline;
use driftd::drift::model::finding::Severity;
use driftd::drift::model::hold::Hold;
use driftd::schedule::bursts::Cause;

use super::*;
use driftd::store::caches::Cache;

pub async fn a_snapshot_becomes_rows_and_only_changes_are_logged(database: &Database) {
    let store = database.open().await;
    let names: Vec<String> = (0..250).map(|number| format!("leaf{number}")).collect();
    let mut things = vec![("core", None), ("edge", Some("core"))];
    things.extend(names.iter().map(|name| (name.as_str(), Some("edge"))));
    snapshot(&store, &things, "first").await;
    snapshot(&store, &things, "first").await;
    assert_eq!(store.affected("prod", &address("core")).await.unwrap().len(), 251);
    assert_eq!(kinds_logged(&store, None).await, ["snapshot"]);

    snapshot(&store, &things[..2], "second").await;
    assert_eq!(
        store.affected("prod", &address("core")).await.unwrap(),
        [(address("edge"), "edge".to_owned())]
    );
    assert!(store.affected("other", &address("core")).await.unwrap().is_empty());
    let moved = store.history("prod", None, 1).await.unwrap().remove(0).detail;
    assert_eq!((&moved["changed"]["count"], &moved["removed"]["count"]), (&json!(2), &json!(250)));
    assert_eq!(
        Vec::from_iter(store.scan_status("prod").await.unwrap().subgraphs.into_keys()),
        ["core", "edge"]
    );
}

pub async fn findings_open_close_and_open_again_with_their_history(database: &Database) {
    let store = database.open().await;
    judge(&store, &["aa1", "ab2"]).await;
    judge(&store, &["ab2"]).await;
    assert_eq!(store.open_findings(Some("prod")).await.unwrap(), [drift("ab2").finding]);
    assert_eq!(store.open_findings(Some("other")).await.unwrap(), []);
    let found = store.findings_by_prefix("a", &Default::default()).await.unwrap();
    assert_eq!(
        Vec::from_iter(found.iter().map(|(_, because)| because.as_deref())),
        [None, Some("real is back at the expected value")]
    );
    assert!(store.findings_by_prefix("%", &Default::default()).await.unwrap().is_empty());
    judge(&store, &["aa1", "ab2"]).await;
    assert_eq!(kinds_logged(&store, Some("aa1")).await, ["drift_opened", "drift_closed", "drift_opened"]);
    assert_eq!(kinds_logged(&store, Some("ab2")).await, ["drift_opened"]);

    let cloud = Cloud {
        provider: "thing".into(),
        account: Some("a".into()),
        id: Some("1".into()),
        ..Cloud::default()
    };
    let location = Location { cloud, configuration: "c".into() };
    let survey = Survey { locations: [(address("edge"), location.clone())].into(), selectors: Vec::new() };
    for baseline in [Some(Baseline { digest: "d".into(), attributes: "{\"id\":1}".into() }), None] {
        let judgement =
            Judgement { baselines: [(address("edge"), baseline.clone())].into(), ..Judgement::default() };
        let mut transaction = store.begin("prod").await.unwrap();
        transaction.store_judgement(&judgement, &[], "ada").await.unwrap();
        transaction.store_survey(&survey).await.unwrap();
        transaction.commit().await.unwrap();
        assert!(store.memory("prod").await.unwrap().baselines.get(&address("edge")) == baseline.as_ref());
        for (of_type, id) in [("thing", "2"), ("other", "1")] {
            let wanted = Wanted { types: [of_type].into(), ids: [id].into(), labels: Default::default() };
            let found = store.located_elsewhere("other", &wanted).await.unwrap();
            let found = Vec::from_iter(found.iter().map(|one| (&one.location, one.values.is_some())));
            assert_eq!(found, [(&location, baseline.is_some())]);
            assert!(store.located_elsewhere("prod", &wanted).await.unwrap().is_empty());
        }
    }
}

pub async fn drift_is_counted_by_subgraph_under_each_name_of_its_state(database: &Database) {
    let store = database.open().await;
    judge(&store, &["a", "b", "closed"]).await;
    judge(&store, &["a", "b"]).await;
    store.begin("copy").await.unwrap().commit().await.unwrap();
    let rename = "UPDATE stacks SET primary_name = 'prod' WHERE name = 'copy';
                  INSERT INTO resources (stack, address, resource, subgraph, digest)
                  VALUES ('copy', 'thing.b', 'thing.b', 'core', '')";
    database.execute(rename).await.unwrap();

    let all = json!({ "copy": ["core", "edge"], "prod": ["edge"] });
    assert_eq!(json!(store.drifted_subgraphs(None).await.unwrap()), all);
    for (name, high) in [("prod", vec![2]), ("copy", vec![1, 1])] {
        assert_eq!(json!(store.drifted_subgraphs(Some(name)).await.unwrap()), json!({ name: all[name] }));
        let counts = store.counts_by_subgraph(name).await.unwrap();
        assert_eq!(Vec::from_iter(counts.values().map(|counts| counts.high)), high);
    }
}

pub async fn a_transaction_that_is_dropped_leaves_nothing(database: &Database) {
    let store = database.open().await;
    let mut transaction = store.begin("prod").await.unwrap();
    let judgement = Judgement { open: vec![drift("a")], ..Judgement::default() };
    transaction.store_judgement(&judgement, &[], "ada").await.unwrap();
    drop(transaction);
    assert!(store.begin("prod").await.unwrap().open_findings().await.unwrap().is_empty());
    assert_eq!(kinds_logged(&store, None).await, [""; 0]);
}

pub async fn holds_are_replaced_released_and_run_out(database: &Database) {
    let store = database.open().await;
    let now = store.now().await.unwrap();
    let hold = |pattern: &str, hours| Hold {
        stack: "prod".into(),
        address: pattern.parse().unwrap(),
        reason: "it's on fire".into(),
        actor: "ada".into(),
        expires_at: now + TimeDelta::hours(hours),
    };
    let mut transaction = store.begin("prod").await.unwrap();
    for placed in [hold("thing.a", 1), hold("thing.a", 2), hold("thing.b", -1), hold("thing.c", 3)] {
        transaction.place_hold(&placed).await.unwrap();
    }
    assert!(!transaction.release_hold(&hold("thing.b", 0).address, "ada").await.unwrap());
    assert!(transaction.release_hold(&hold("thing.c", 0).address, "ada").await.unwrap());
    transaction.commit().await.unwrap();
    assert_eq!(store.holds(None).await.unwrap(), [hold("thing.a", 2)]);
    assert_eq!(store.holds(Some("other")).await.unwrap(), []);
}

pub async fn caches_are_kept_by_stack_and_one_in_another_form_is_missing(database: &Database) {
    const COUNT: Cache<u8> = Cache::named("count");
    let store = database.open().await;
    for value in [1, 2] {
        store.cache("prod", COUNT, &value).await.unwrap();
    }
    assert_eq!(store.cached("prod", COUNT).await.unwrap(), Some(2));
    assert_eq!(store.cached("other", COUNT).await.unwrap(), None);
    assert_eq!(store.cached("prod", Cache::<String>::named("count")).await.unwrap(), None);
}

pub async fn failures_are_counted_in_a_row_and_only_a_check_moves_checked_at(database: &Database) {
    let store = database.open().await;
    snapshot(&store, &[("core", None), ("edge", None)], "").await;
    let start = store.now().await.unwrap();
    let at = |minute| start + TimeDelta::minutes(minute);
    let outcomes = [Status::Clean, Status::Error, Status::Deferred, Status::Error];
    for (minute, status) in (0..).zip(outcomes) {
        scanned(&store, "edge", status, at(minute)).await.unwrap();
    }
    scanned(&store, "core", Status::Clean, at(4)).await.unwrap();
    let scan_status = store.scan_status("prod").await.unwrap();
    let edge = &scan_status.subgraphs["edge"];
    assert_eq!((edge.attempt.failures, edge.attempt.at, edge.checked_at), (2, Some(at(3)), Some(at(0))));
    assert_eq!((scan_status.attempt.failures, scan_status.attempt.watched_since), (0, Some(at(0))));
    scanned(&store, "edge", Status::Drifted, at(5)).await.unwrap();
    assert_eq!(store.scan_status("prod").await.unwrap().subgraphs["edge"].attempt.failures, 0);
}

pub async fn a_request_is_answered_only_by_a_scan_that_began_after_it(database: &Database) {
    let store = database.open().await;
    snapshot(&store, &[("core", None), ("edge", None)], "").await;
    let before = store.now().await.unwrap() - TimeDelta::seconds(1);
    store.request_scan("prod", &["edge".into(), "edge".into(), "gone".into(), String::new()]).await.unwrap();
    let after = store.now().await.unwrap();
    let requested = async || Vec::from_iter(store.scan_status("prod").await.unwrap().requested);

    scanned(&store, "edge", Status::Clean, before).await.unwrap();
    assert_eq!(requested().await, ["", "edge", "gone"]);
    assert_eq!(Vec::from_iter(store.queued_scans(before).await.unwrap().requested), ["prod"]);
    scanned(&store, "edge", Status::Clean, after).await.unwrap();
    assert_eq!(requested().await, [""]);
    scanned(&store, "core", Status::Error, after).await.unwrap();
    assert!(store.queued_scans(before).await.unwrap().requested.is_empty());
}

pub async fn a_notice_is_open_until_resolved_though_no_channel_takes_it(database: &Database) {
    let store = database.open().await;
    for detail in ["first", "second"] {
        let (key, title) = ("prod/failing".into(), "Scans keep failing".into());
        let (stack, labels, severity) = (Some("prod".into()), Default::default(), Severity::High);
        store
            .raise(&[], &Notice { key, stack, labels, severity, title, detail: detail.into() })
            .await
            .unwrap();
    }
    assert_eq!(
        Vec::from_iter(store.open_notices().await.unwrap().into_iter().map(|it| it.detail)),
        ["second"]
    );
    store.resolve(&[], "prod/failing").await.unwrap();
    assert_eq!(store.open_notices().await.unwrap(), []);
}

pub async fn only_a_stacks_notices_can_fall_silent(database: &Database) {
    let store = database.open().await;
    let before = store.now().await.unwrap() - TimeDelta::seconds(1);
    for (key, stack) in
        [("prod/failing", Some("prod")), ("/state/prod/upload", Some("prod")), ("reload", None)]
    {
        let (key, stack, severity) = (key.into(), stack.map(Into::into), Severity::High);
        let (labels, title, detail) = Default::default();
        store.raise(&[], &Notice { key, stack, labels, severity, title, detail }).await.unwrap();
    }
    assert_eq!(store.notices_silent_since(before).await.unwrap(), []);
    let silent = store.notices_silent_since(store.now().await.unwrap()).await.unwrap();
    assert_eq!(silent, [("prod/failing".to_owned(), "prod".to_owned())]);
}

pub async fn a_key_finds_its_resource_and_an_event_queues_a_scan_once(database: &Database) {
    let store = database.open().await;
    snapshot(&store, &[("core", None), ("edge", None)], "").await;
    let locations = ["core", "edge"].map(|name| (address(name), Location::default()));
    let survey = Survey { locations: locations.into(), selectors: Vec::new() };
    for (name, made_for) in [("core", "first"), ("edge", "second")] {
        let mut transaction = store.begin("prod").await.unwrap();
        transaction.store_survey(&survey).await.unwrap();
        transaction.store_keys(&[(address(name), "key".to_owned())].into(), made_for).await.unwrap();
        transaction.commit().await.unwrap();
        let found = store.resources_with_keys(&["key", "other"]).await.unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|one| (&*one.primary, &*one.subgraph))), [("prod", name)]);
        assert_eq!(store.has_keys_made_for("prod", "first").await.unwrap(), made_for == "first");
    }

    let before = store.now().await.unwrap();
    for (event, is_new, streak) in [("one", true, 0), ("one", false, 1)] {
        let mut transaction = store.begin("prod").await.unwrap();
        assert_eq!(transaction.note_event(event).await.unwrap(), is_new);
        transaction.add_to_burst("edge", Cause::Edit).await.unwrap();
        transaction.commit().await.unwrap();
        assert_eq!(store.scan_status("prod").await.unwrap().bursts["edge"][&Cause::Edit].streak, streak);
        scanned(&store, "edge", Status::Clean, store.now().await.unwrap()).await.unwrap();
    }
    assert_eq!(Vec::from_iter(store.queued_scans(before).await.unwrap().named_by_events), ["prod"]);
    assert!(store.queued_scans(before + TimeDelta::hours(1)).await.unwrap().named_by_events.is_empty());

    let age = "UPDATE seen_events SET seen_at = 1; UPDATE bursts SET last_at = 1;
               INSERT INTO bursts VALUES ('prod', 'core', 'edit', 1, 1, 0)";
    database.execute(age).await.unwrap();
    store.prune_history(before).await.unwrap();
    assert_eq!(database.count("seen_events").await, 0);
    assert_eq!(Vec::from_iter(store.scan_status("prod").await.unwrap().bursts.into_keys()), ["core"]);
}
