//! The store, on SQLite and on a real PostgreSQL. The outbox's scenarios are with the alerts' tests.

mod facts;
mod leases;
mod records;
mod search;
mod upkeep;

use std::time::Duration;

use chrono::{DateTime, Utc};
use driftd::drift::judge::Judgement;
use driftd::drift::model::closing::ClosedBecause;
use driftd::drift::model::evidence::TrackedFinding;
use driftd::drift::model::report::{StackReport, Status, SubgraphReport};
use driftd::graph::address::Address;
use driftd::graph::dependencies::Graph;
use driftd::graph::partition::{DeclaredSubgraph, partition};
use driftd::graph::state::State;
use driftd::store::graph::Snapshot;
use driftd::store::{Store, StoreError};
use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;

use self::facts::*;
use self::leases::*;
use self::records::*;
use self::search::*;
use self::upkeep::*;
use crate::lab::Postgres;

/// Runs each scenario as two tests: on SQLite, and on a PostgreSQL server of its own.
macro_rules! on_both_databases {
    ($($scenario:ident),+ $(,)?) => {
        mod on_sqlite {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $scenario() {
                super::$scenario(&super::Database::Sqlite(super::TempDir::new().unwrap())).await;
            }
        )+}

        mod on_postgres {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $scenario() {
                let postgres = super::Postgres::start();
                super::$scenario(&super::Database::Postgres(postgres.fresh_database())).await;
            }
        )+}
    };
}

#[tokio::test(flavor = "multi_thread")]
async fn on_postgres_a_frozen_transaction_holds_up_no_replica() {
    let postgres = Postgres::start();
    a_frozen_transaction_holds_up_no_replica(&Database::Postgres(postgres.fresh_database())).await;
}

on_both_databases!(
    a_snapshot_becomes_rows_and_only_changes_are_logged,
    findings_open_close_and_open_again_with_their_history,
    drift_is_counted_by_subgraph_under_each_name_of_its_state,
    findings_from_before_the_upgrade_are_searched_and_sorted_as_new_ones_are,
    a_reach_limits_the_search_the_log_and_the_trend,
    a_transaction_that_is_dropped_leaves_nothing,
    holds_are_replaced_released_and_run_out,
    caches_are_kept_by_stack_and_one_in_another_form_is_missing,
    the_memos_of_an_earlier_release_become_facts,
    facts_are_replaced_and_a_damaged_one_is_an_error,
    failures_are_counted_in_a_row_and_only_a_check_moves_checked_at,
    a_request_is_answered_only_by_a_scan_that_began_after_it,
    a_key_finds_its_resource_and_an_event_queues_a_scan_once,
    a_notice_is_open_until_resolved_though_no_channel_takes_it,
    only_a_stacks_notices_can_fall_silent,
    readers_share_and_a_writer_gets_all_of_its_rows_or_none,
    of_many_who_ask_at_once_one_gets_the_lock_and_one_the_scan_lease,
    a_lease_that_ran_out_is_fenced_off_and_its_intent_abandoned,
    a_kept_lease_outlasts_its_time,
    a_long_transaction_costs_no_other_stack_its_lease,
    a_scan_lease_that_ran_out_is_taken_over_and_its_holder_writes_no_more,
    first_runs_at_once_all_migrate,
    a_newer_database_is_refused_untouched,
    another_digest_key_is_refused,
    the_log_cannot_be_rewritten,
    retention_removes_what_is_over_and_nothing_that_is_open,
    the_budget_counts_the_last_hour,
);

pub enum Database {
    Sqlite(TempDir),
    /// A URL.
    Postgres(String),
}

impl Database {
    async fn try_open(&self) -> Result<Store, StoreError> {
        match self {
            Database::Sqlite(folder) => Store::sqlite(&folder.path().join("driftd.db")).await,
            Database::Postgres(url) => Store::postgres(&url.as_str().into()).await,
        }
    }

    async fn open(&self) -> Store {
        self.try_open().await.unwrap()
    }

    /// Behind the store's back.
    async fn connect(&self) -> AnyConnection {
        let url = match self {
            Database::Sqlite(folder) => format!("sqlite://{}/driftd.db?mode=rwc", folder.path().display()),
            Database::Postgres(url) => url.clone(),
        };
        sqlx::any::install_default_drivers();
        AnyConnection::connect(&url).await.unwrap()
    }

    async fn execute(&self, sql: &str) -> Result<(), sqlx::Error> {
        let mut connection = self.connect().await;
        let outcome = sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).execute(&mut connection).await.map(drop);
        connection.close().await.and(outcome)
    }

    async fn count(&self, table: &str) -> i64 {
        let mut connection = self.connect().await;
        let count = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}")));
        let count = count.fetch_one(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        count
    }

    /// As if their holders had been silent for too long.
    async fn expire_leases(&self) {
        self.execute("UPDATE leases SET expires_at = 1").await.unwrap();
    }
}

fn address(name: &str) -> Address {
    format!("thing.{name}").parse().unwrap()
}

/// Stores these things of the stack `prod`, each with the one that it depends on. `thing.edge` is a subgraph.
async fn snapshot(store: &Store, things: &[(&str, Option<&str>)], digest: &str) {
    let resource = |(name, dependency): &(&str, Option<&str>)| {
        let dependencies = Vec::from_iter(dependency.map(address));
        json!({ "mode": "managed", "type": "thing", "name": name, "provider": "provider[\"example.com/lab/thing\"]",
                "instances": [{ "schema_version": 0, "attributes": { "id": name }, "dependencies": dependencies }] })
    };
    let resources: Vec<_> = things.iter().map(resource).collect();
    let state = json!({ "version": 4, "serial": 7, "lineage": "one", "outputs": {}, "resources": resources });
    let state = State::parse(&state.to_string()).unwrap();
    let (graph, mut transaction) = (Graph::of(&state), store.begin("prod").await.unwrap());
    let declared = ["edge", "core"].map(|name| DeclaredSubgraph {
        name: name.into(),
        patterns: vec![format!("thing.{name}*").parse().unwrap()],
    });
    let partition = partition(&state, &graph, &declared, &transaction.subgraph_of().await.unwrap());
    let digests = state.instances.keys().map(|address| (address.clone(), digest.to_owned())).collect();
    let snapshot =
        Snapshot { state: &state, graph: &graph, partition: &partition, digests: &digests, answers: &[] };
    transaction.store_snapshot(&snapshot, "ada").await.unwrap();
    transaction.commit().await.unwrap();
}

fn drift(id: &str) -> TrackedFinding {
    let finding = json!({
        "id": id, "stack": "prod", "address": address(id), "subgraph": "edge", "kind": "out_of_band",
        "severity": "high", "absorbed": false, "action": { "status": "none" },
        "changes": [{ "path": "tags.Owner", "state": "a", "real": "'; -- \u{0} $1 ü", "code": "a" }],
        "first_seen": "2026-01-01T00:00:00Z", "last_seen": "2026-01-01T00:00:00Z",
    });
    let grounds =
        json!({ "state_address": address(id), "object": null, "state_moved": false, "evidence": [] });
    serde_json::from_value(json!({ "finding": finding, "grounds": grounds })).unwrap()
}

/// Records that these findings of `prod` are open, and so the others closed.
async fn judge(store: &Store, open: &[&str]) {
    let mut transaction = store.begin("prod").await.unwrap();
    let earlier = transaction.open_findings().await.unwrap();
    let gone = earlier.iter().filter(|tracked| !open.contains(&tracked.finding.id.as_str()));
    let closed = gone.map(|tracked| (tracked.finding.clone(), ClosedBecause::BackAtExpected)).collect();
    let judgement =
        Judgement { open: open.iter().map(|id| drift(id)).collect(), closed, ..Judgement::default() };
    transaction.store_judgement(&judgement, &earlier, "ada").await.unwrap();
    transaction.commit().await.unwrap();
}

/// Records a scan of one subgraph of `prod`.
async fn scanned(store: &Store, subgraph: &str, status: Status, at: DateTime<Utc>) -> Result<(), StoreError> {
    let subgraphs = vec![SubgraphReport { name: subgraph.into(), status, resources: 1, detail: None }];
    let mut transaction = store.begin("prod").await?;
    transaction.store_outcome(&StackReport { status, subgraphs, ..StackReport::begun("prod", at) }).await?;
    transaction.commit().await
}

async fn kinds_logged(store: &Store, finding: Option<&str>) -> Vec<String> {
    let history = store.history("prod", finding, 1000).await.unwrap();
    history.iter().map(|entry| entry.kind.to_string()).collect()
}

async fn wait_for_the_clock(store: &Store, until: DateTime<Utc>) {
    while store.now().await.unwrap() <= until {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
