//! Searching findings, and counting them by the day.

use chrono::TimeDelta;
use driftd::drift::model::finding::Severity;
use driftd::store::reach::Reach;
use driftd::store::search::Search;

use super::*;

async fn found(store: &Store, search: Search<'_>) -> String {
    let found = store.search_findings(&search, None, 10).await.unwrap();
    assert_eq!(store.count_findings(&search).await.unwrap(), found.len() as u64);
    String::from_iter(found.into_iter().map(|(finding, _)| finding.id))
}

pub async fn findings_from_before_the_upgrade_are_searched_and_sorted_as_new_ones_are(database: &Database) {
    let store = database.open().await;
    let mut open = ["a", "z"].map(drift);
    let rule =
        json!({ "from_port": 22, "to_port": 22, "cidr_blocks": ["0.0.0.0/0"], "token": "(sensitive)" });
    let exposed = &mut open[1].finding;
    (exposed.exposes, exposed.changes[0].real) = (true, rule);
    exposed.address = "aws_security_group.z".parse().unwrap();
    let mut transaction = store.begin("prod").await.unwrap();
    transaction
        .store_judgement(&Judgement { open: open.into(), ..Judgement::default() }, &[], "ada")
        .await
        .unwrap();
    transaction.commit().await.unwrap();
    database.execute("UPDATE findings SET terms = '', precedence = 0").await.unwrap();

    let store = database.open().await;
    for (text, expected) in [
        ("", "za"),
        ("SSH", "z"),
        ("0.0.0.0/0", "z"),
        ("security group", "z"),
        ("owner Ü", "a"),
        ("ssh ü", ""),
        ("sensitive", ""),
    ] {
        assert_eq!(found(&store, Search { text, ..Search::default() }).await, expected, "{text}");
    }
    let (_, cursor) = store.search_findings(&Search::default(), None, 1).await.unwrap().remove(0);
    assert_eq!(store.search_findings(&Search::default(), Some(cursor), 9).await.unwrap()[0].0.id, "a");
}

pub async fn a_reach_limits_the_search_the_log_and_the_trend(database: &Database) {
    let store = database.open().await;
    for open in [&["a", "b"][..], &["a"], &["a", "b"], &["a"]] {
        judge(&store, open).await;
    }
    let start = store.now().await.unwrap() - TimeDelta::hours(36);
    let only =
        |names: &[&str]| Reach::Only(std::sync::Arc::new(names.iter().map(|&name| name.into()).collect()));
    for (reach, seen) in [(Reach::All, 1), (only(&["dev", "prod"]), 1), (only(&["dev"]), 0), (only(&[]), 0)] {
        let search = Search { reach: reach.clone(), text: "thing", ..Search::default() };
        assert_eq!(found(&store, search).await.len(), seen);
        assert_eq!(store.findings_by_prefix("a", &reach).await.unwrap().len(), seen);
        assert_eq!(store.activity(&reach, "", &[], "", None, 10).await.unwrap().len(), 5 * seen);

        let history = store.drift_history(&reach, start, 2).await.unwrap();
        let days = Vec::from_iter(history.arrivals.iter().map(|day| (day.opened, day.still_open[0])));
        assert_eq!(days, [(0, seen as u64), (3 * seen as u64, 0)]);
        assert_eq!(history.resolved.len(), 2 * seen);
        for drift in history.resolved {
            assert!(drift.severity == Some(Severity::High) && drift.opened_at > Some(start), "{drift:?}");
        }
    }
}
