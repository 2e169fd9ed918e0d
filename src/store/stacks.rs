//! Where a stack is found again, and how its last scan went.

use std::collections::BTreeSet;

use super::rows::Cell;
use super::{StoreError, Transaction};
use crate::drift::model::report::{StackReport, Status};

impl Transaction {
    pub async fn set_location(&mut self, location: &str) -> Result<(), StoreError> {
        sqlx::query("UPDATE stacks SET location = $2 WHERE name = $1")
            .bind(&self.stack)
            .bind(location)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    /// The outcome of a scan that began later stands, unless the clock has been set back since.
    pub async fn store_outcome(&mut self, report: &StackReport) -> Result<(), StoreError> {
        let at = report.scanned_at.timestamp_millis();
        sqlx::query(
            "UPDATE stacks SET status = $2, error = $3, throttled = $5, scanned_at = $4, took = (SELECT now_ms FROM clock) - $4,
                 failures = CASE $2 WHEN 'error' THEN failures + 1 WHEN 'deferred' THEN failures ELSE 0 END,
                 watched_since = CASE watched_since WHEN 0 THEN $4 ELSE watched_since END
             WHERE name = $1 AND (scanned_at <= $4 OR scanned_at > (SELECT now_ms FROM clock))",
        )
        .bind(&self.stack)
        .bind(report.status.to_string())
        .bind(report.error.as_deref().unwrap_or_default())
        .bind(at)
        .bind(i64::from(report.was_throttled))
        .execute(&mut *self.sql)
        .await?;
        // Another scan may have repartitioned the stack since this one began.
        let current: Vec<String> = sqlx::query_scalar("SELECT name FROM subgraphs WHERE stack = $1")
            .bind(&self.stack)
            .fetch_all(&mut *self.sql)
            .await?;
        let current = BTreeSet::from_iter(current);
        let rows =
            report.subgraphs.iter().filter(|subgraph| current.contains(&subgraph.name)).map(|subgraph| {
                let was_checked = matches!(subgraph.status, Status::Clean | Status::Drifted);
                [
                    Cell::text(&self.stack),
                    Cell::text(&subgraph.name),
                    Cell::Integer(subgraph.resources as i64),
                    Cell::text(subgraph.status),
                    Cell::text(subgraph.detail.as_deref().unwrap_or_default()),
                    Cell::Integer(at),
                    Cell::Integer(if was_checked { at } else { 0 }),
                    Cell::Integer((report.was_throttled && subgraph.status == Status::Error).into()),
                ]
            });
        let rows = rows.collect();
        self.execute_for_rows(
            "INSERT INTO subgraphs (stack, name, resources, status, detail, attempted_at, checked_at, throttled) VALUES {rows}
             ON CONFLICT (stack, name) DO UPDATE SET status = excluded.status, detail = excluded.detail, throttled = excluded.throttled,
                 attempted_at = excluded.attempted_at, took = (SELECT now_ms FROM clock) - excluded.attempted_at,
                 failures = CASE excluded.status
                     WHEN 'error' THEN subgraphs.failures + 1 WHEN 'deferred' THEN subgraphs.failures ELSE 0 END,
                 watched_since = CASE subgraphs.watched_since WHEN 0 THEN excluded.attempted_at ELSE subgraphs.watched_since END,
                 checked_at = CASE WHEN excluded.checked_at = 0 THEN subgraphs.checked_at ELSE excluded.checked_at END
             WHERE subgraphs.attempted_at <= excluded.attempted_at OR subgraphs.attempted_at > (SELECT now_ms FROM clock)",
            rows,
        )
        .await?;
        self.answer_requests(report).await
    }
}
