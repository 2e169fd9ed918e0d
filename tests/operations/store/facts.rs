//! What must not be forgotten.

use driftd::drift::judge::ProviderVersions;
use driftd::store::caches::Cache;
use driftd::store::facts::{RescuedFile, SeenLock};
use sqlx::migrate::Migrator;

use super::*;
use crate::lab::project_path;

const RELEASED_MIGRATION: i64 = 5;

fn versions() -> ProviderVersions {
    let earlier = [("host/hashicorp/aws", "5.1.0"), ("host/hashicorp/tls", "4.0.0")];
    ProviderVersions::default()
        .update(7, earlier.into_iter())
        .update(7, [("host/hashicorp/aws", "6.0.0")].into_iter())
}

fn seen_lock() -> SeenLock {
    SeenLock { lock: "ada's \"apply\"".into(), first_seen: "2026-12-25T19:45:30.947Z".parse().unwrap() }
}

pub async fn the_memos_of_an_earlier_release_become_facts(database: &Database) {
    let folder =
        if matches!(database, Database::Sqlite(_)) { "migrations/sqlite" } else { "migrations/postgres" };
    let mut connection = database.connect().await;
    let migrator = Migrator::new(project_path(folder)).await.unwrap();
    migrator.run_to(RELEASED_MIGRATION, &mut connection).await.unwrap();
    let with_state = json!({ "hashicorp/aws": "5.1.0", "hashicorp/tls": "4.0.0" });
    for (name, value) in [
        (
            "provider versions",
            json!({ "serial": 7, "with_state": with_state, "current": { "hashicorp/aws": "6.0.0" } }),
        ),
        ("backend lock", json!({ "lock": seen_lock().lock, "first_seen": "2026-12-25T19:45:30.947Z" })),
        ("lock left behind", json!({ "12": 3, "15": 4 })),
        ("rescued state", json!({ "host": "one", "file": "/data/a b.tfstate", "serial": 9 })),
        ("written by Terraform", json!(true)),
    ] {
        // A memo that no longer held was set to null.
        for (stack, value) in [("prod", value), ("cleared", json!(null))] {
            let insert = sqlx::query("INSERT INTO memos VALUES ($1, $2, $3)").bind(stack).bind(name);
            insert.bind(value.to_string()).execute(&mut connection).await.unwrap();
        }
    }
    connection.close().await.unwrap();

    let store = database.open().await;
    assert_eq!(store.provider_versions("prod").await.unwrap(), versions());
    assert_eq!(store.seen_lock("prod").await.unwrap(), Some(seen_lock()));
    assert_eq!(store.locks_in_doubt("prod").await.unwrap(), [(12, 3), (15, 4)].into());
    let file = RescuedFile { host: "one".into(), file: "/data/a b.tfstate".into(), serial: 9 };
    assert_eq!(store.rescued_file("prod").await.unwrap(), Some(file));
    assert_eq!(store.cached("prod", Cache::named("written by Terraform")).await.unwrap(), Some(true));
    assert_eq!(store.rescued_file("cleared").await.unwrap(), None);
    assert_eq!(store.seen_lock("cleared").await.unwrap(), None);
    assert_eq!(database.count("caches").await, 1);
}

pub async fn facts_are_replaced_and_a_damaged_one_is_an_error(database: &Database) {
    let store = database.open().await;
    for _ in 0..2 {
        store.store_provider_versions("prod", &versions()).await.unwrap();
        store.store_seen_lock("prod", Some(&seen_lock())).await.unwrap();
    }
    assert_eq!(store.provider_versions("prod").await.unwrap(), versions());
    assert_eq!(store.seen_lock("prod").await.unwrap(), Some(seen_lock()));
    store.store_seen_lock("prod", None).await.unwrap();
    assert_eq!(store.seen_lock("prod").await.unwrap(), None);

    database.execute("INSERT INTO secret_records VALUES ('prod', '7')").await.unwrap();
    assert!(matches!(store.secret_record("prod").await, Err(StoreError::Damaged(_))));
}
