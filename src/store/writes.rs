//! The writes that audit logs have told of, until a finding takes them in or they are too old for any.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::rows::{Cell, optional_time, parse, time};
use super::session::Session;
use super::{Store, StoreError, Transaction};
use crate::drift::judge::Recent;
use crate::drift::model::attribution::Write;
use crate::drift::model::window::Window;
use crate::graph::address::Address;

type ByResource = BTreeMap<Address, Vec<Write>>;

impl Transaction {
    /// One that is stored already stays as it is.
    pub async fn store_writes(&mut self, writes: &[(Address, Write)]) -> Result<(), StoreError> {
        let mut rows = Vec::new();
        for (address, write) in writes {
            rows.push([
                Cell::text(&self.stack),
                Cell::text(address),
                Cell::text(&write.id),
                Cell::Integer(write.by.at.timestamp_millis()),
                Cell::Text(serde_json::to_string(write)?),
            ]);
        }
        self.execute_for_rows("INSERT INTO writes VALUES {rows} ON CONFLICT DO NOTHING", rows).await
    }

    pub async fn writes_since(&mut self, since: DateTime<Utc>) -> Result<ByResource, StoreError> {
        writes_since(&mut self.sql, &self.stack, since).await
    }
}

impl Store {
    /// Removes the writes that no scan can ask for any more.
    pub async fn prune_writes(&self, now: DateTime<Utc>) -> Result<(), StoreError> {
        let horizon = Window::opening(None, now).timestamp_millis();
        sqlx::query(
            "DELETE FROM writes WHERE at < $1 AND NOT EXISTS (
                 SELECT 1 FROM subgraphs WHERE subgraphs.stack = writes.stack AND checked_at BETWEEN 1 AND writes.at)",
        )
        .bind(horizon)
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}

pub(super) async fn recent(connection: &mut Session, stack: &str) -> Result<Recent, StoreError> {
    let subgraphs: Vec<(String, i64)> =
        sqlx::query_as("SELECT name, checked_at FROM subgraphs WHERE stack = $1")
            .bind(stack)
            .fetch_all(&mut *connection)
            .await?;
    let (now, moved_at, reverted_at): (i64, i64, i64) = sqlx::query_as(
        "SELECT now_ms,
             COALESCE((SELECT at FROM transactions WHERE stack = $1 AND subject = '' AND kind = 'snapshot' ORDER BY id DESC LIMIT 1), 0),
             COALESCE((SELECT MAX(at) FROM transactions WHERE kind = 'revert_outcome' AND stack = $1), 0)
         FROM clock",
    )
    .bind(stack)
    .fetch_one(&mut *connection)
    .await?;
    let opening = |checked_at| Window::opening(optional_time(checked_at), time(now));
    let since = subgraphs.iter().map(|(_, checked_at)| opening(*checked_at)).min().unwrap_or(opening(0));
    Ok(Recent {
        checked_at: subgraphs.into_iter().filter_map(|(name, at)| Some((name, optional_time(at)?))).collect(),
        state_moved_at: optional_time(moved_at),
        reverted_at: optional_time(reverted_at),
        writes: writes_since(connection, stack, since).await?,
    })
}

async fn writes_since(
    connection: &mut Session,
    stack: &str,
    since: DateTime<Utc>,
) -> Result<ByResource, StoreError> {
    let rows: Vec<(String, String)> =
        sqlx::query_as("SELECT address, record FROM writes WHERE stack = $1 AND at >= $2")
            .bind(stack)
            .bind(since.timestamp_millis())
            .fetch_all(connection)
            .await?;
    let mut writes = ByResource::new();
    for (address, record) in rows {
        writes.entry(parse(&address)?).or_default().push(serde_json::from_str(&record)?);
    }
    Ok(writes)
}
