//! The scans that audit events have queued, and which events those were.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use sqlx::AssertSqlSafe;

use super::rows::{matching, optional_time, time, word};
use super::{Store, StoreError, Transaction};
use crate::schedule::bursts::{Burst, Bursts, Cause};

/// Event Grid retries for a day. An event that comes again later costs a scan, and no more.
const SEEN_FOR: TimeDelta = TimeDelta::days(1);

impl Transaction {
    /// False for an event that the stack has seen before.
    pub async fn note_event(&mut self, digest: &str) -> Result<bool, StoreError> {
        let noted = sqlx::query(
            "INSERT INTO seen_events VALUES ($1, $2, (SELECT now_ms FROM clock)) ON CONFLICT DO NOTHING",
        )
        .bind(&self.stack)
        .bind(digest)
        .execute(&mut *self.sql)
        .await?;
        Ok(noted.rows_affected() > 0)
    }

    /// Queues a scan of the subgraph, for an event that has just come.
    pub async fn add_to_burst(&mut self, subgraph: &str, cause: Cause) -> Result<(), StoreError> {
        let (now, scanned_at, first_at, last_at, streak): (i64, i64, i64, i64, i64) = sqlx::query_as(
            "SELECT now_ms, COALESCE(attempted_at, 0), COALESCE(first_at, 0), COALESCE(last_at, 0), COALESCE(streak, 0)
             FROM clock LEFT JOIN subgraphs s ON s.stack = $1 AND s.name = $2
                 LEFT JOIN bursts b ON b.stack = $1 AND b.subgraph = $2 AND b.cause = $3",
        )
        .bind(&self.stack)
        .bind(subgraph)
        .bind(cause.to_string())
        .fetch_one(&mut *self.sql)
        .await?;
        let earlier = (last_at != 0).then(|| burst(first_at, last_at, streak));
        let burst = Burst::after(earlier, optional_time(scanned_at), time(now));
        sqlx::query(
            "INSERT INTO bursts VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (stack, subgraph, cause)
             DO UPDATE SET first_at = excluded.first_at, last_at = excluded.last_at, streak = excluded.streak",
        )
        .bind(&self.stack)
        .bind(subgraph)
        .bind(cause.to_string())
        .bind(burst.first_at.timestamp_millis())
        .bind(burst.last_at.timestamp_millis())
        .bind(i64::from(burst.streak))
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }
}

impl Store {
    /// Of one stack, or of all for an empty name.
    pub(super) async fn bursts(&self, stack: &str) -> Result<BTreeMap<String, Bursts>, StoreError> {
        let rows: Vec<(String, String, String, i64, i64, i64)> = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT stack, subgraph, cause, first_at, last_at, streak FROM bursts WHERE {}",
            matching("stack", "$1", stack)
        )))
        .bind(stack)
        .fetch_all(&self.pool)
        .await?;
        let mut by_stack: BTreeMap<String, Bursts> = BTreeMap::new();
        for (stack, subgraph, cause, first_at, last_at, streak) in rows {
            let of_subgraph = by_stack.entry(stack).or_default().entry(subgraph).or_default();
            of_subgraph.insert(word(cause)?, burst(first_at, last_at, streak));
        }
        Ok(by_stack)
    }

    /// A burst stays for as long as its scan is still to come.
    pub(super) async fn prune_events(&self) -> Result<(), StoreError> {
        for statement in [
            "DELETE FROM seen_events WHERE seen_at < (SELECT now_ms FROM clock) - $1",
            "DELETE FROM bursts WHERE last_at < (SELECT now_ms FROM clock) - $1 AND NOT EXISTS (
                 SELECT 1 FROM subgraphs
                 WHERE subgraphs.stack = bursts.stack AND name = bursts.subgraph AND attempted_at < bursts.last_at)",
        ] {
            sqlx::query(statement).bind(SEEN_FOR.num_milliseconds()).execute(&self.pool).await?;
        }
        Ok(())
    }
}

fn burst(first_at: i64, last_at: i64, streak: i64) -> Burst {
    Burst { first_at: time(first_at), last_at: time(last_at), streak: streak.try_into().unwrap_or(u32::MAX) }
}
