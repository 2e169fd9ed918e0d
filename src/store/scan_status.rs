//! How each stack stands: its last scans, the scans asked of it, and who holds its scan lease and its locks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::rows::{matching, optional_text, optional_time, time, word};
use super::{Store, StoreError, Transaction};
use crate::drift::model::report::{StackReport, Status};
use crate::schedule::history::{LastAttempt, ScanHistory, SubgraphHistory};

/// The locks of one run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LeaseStatus {
    pub stack: String,
    pub holder: String,
    /// `scan`, `revert` or `deploy`.
    pub purpose: String,
    pub taken_at: DateTime<Utc>,
    pub read_locks: i64,
    pub write_locks: i64,
    /// The first row that is write-locked; `*` for the whole state.
    pub first_written: Option<String>,
}

/// All that an idle daemon reads.
#[derive(Debug, Default)]
pub struct QueuedScans {
    /// The database's time.
    pub now: DateTime<Utc>,
    /// The stacks of which a scan has been asked for.
    pub requested: BTreeSet<String>,
    /// The stacks that an audit event has lately named.
    pub named_by_events: BTreeSet<String>,
}

/// Where a stack's scans stand right now.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ScanProgress {
    /// One was asked for, and no scan has begun since.
    pub is_queued: bool,
    pub running_since: Option<DateTime<Utc>>,
    pub last: Option<EndedScan>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EndedScan {
    pub status: Status,
    pub ended_at: DateTime<Utc>,
    pub took: Duration,
}

type AttemptRow = (String, String, i64, i64, i64, i64, i64);

impl Store {
    /// Of one stack, or of all that the database knows.
    pub async fn scan_statuses(
        &self,
        stack: Option<&str>,
    ) -> Result<BTreeMap<String, ScanHistory>, StoreError> {
        let stack = stack.unwrap_or_default();
        let (by_name, by_stack) = (matching("name", "$1", stack), matching("stack", "$1", stack));
        type StackRow = (String, String, String, String, i64, i64, i64, i64, i64);
        let stacks: Vec<StackRow> = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT name, COALESCE(holder, ''), status, error, scanned_at, took, failures, watched_since, throttled
             FROM stacks LEFT JOIN leases ON stack = name AND purpose = 'turn' AND expires_at > (SELECT now_ms FROM clock)
             WHERE {by_name}"
        )))
        .bind(stack)
        .fetch_all(&self.pool)
        .await?;
        let mut histories = BTreeMap::new();
        for (name, holder, status, error, at, took, failures, since, throttled) in stacks {
            let attempt = attempt((status, error, at, took, failures, since, throttled))?;
            histories.insert(
                name,
                ScanHistory { attempt, lease_holder: optional_text(holder), ..ScanHistory::default() },
            );
        }
        type SubgraphRow = (String, String, i64, i64, String, String, i64, i64, i64, i64, i64);
        let subgraphs: Vec<SubgraphRow> = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT stack, name, resources, checked_at, status, detail, attempted_at, took, failures, watched_since, throttled
             FROM subgraphs WHERE {by_stack}"
        )))
        .bind(stack)
        .fetch_all(&self.pool)
        .await?;
        for (stack, name, resources, checked_at, status, detail, at, took, failures, since, throttled) in
            subgraphs
        {
            let subgraph = SubgraphHistory {
                resources: resources.unsigned_abs(),
                attempt: attempt((status, detail, at, took, failures, since, throttled))?,
                checked_at: optional_time(checked_at),
            };
            histories.entry(stack).or_default().subgraphs.insert(name, subgraph);
        }
        let requests: Vec<(String, String)> = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT stack, subgraph FROM scan_requests WHERE {by_stack}"
        )))
        .bind(stack)
        .fetch_all(&self.pool)
        .await?;
        for (stack, subgraph) in requests {
            histories.entry(stack).or_default().requested.insert(subgraph);
        }
        for (stack, bursts) in self.bursts(stack).await? {
            histories.entry(stack).or_default().bursts = bursts;
        }
        Ok(histories)
    }

    pub async fn scan_status(&self, stack: &str) -> Result<ScanHistory, StoreError> {
        Ok(self.scan_statuses(Some(stack)).await?.remove(stack).unwrap_or_default())
    }

    pub async fn scan_progress(&self, stack: &str) -> Result<ScanProgress, StoreError> {
        let row: Option<(String, i64, i64, i64, i64)> = sqlx::query_as(
            "SELECT status, scanned_at, took, COALESCE((SELECT MAX(requested_at) FROM scan_requests WHERE stack = $1), 0),
                 COALESCE((SELECT MAX(taken_at) FROM leases
                           WHERE stack = $1 AND purpose = 'turn' AND expires_at > (SELECT now_ms FROM clock)), 0)
             FROM stacks WHERE name = $1",
        )
        .bind(stack)
        .fetch_optional(&self.pool)
        .await?;
        let (status, scanned_at, took, requested_at, taken_at) = row.unwrap_or_default();
        let took = Duration::from_millis(took.try_into().unwrap_or(0));
        let status = optional_text(status).map(word).transpose()?;
        Ok(ScanProgress {
            is_queued: requested_at > taken_at,
            running_since: optional_time(taken_at),
            last: status.map(|status| EndedScan { status, ended_at: time(scanned_at) + took, took }),
        })
    }

    /// Asks for these subgraphs to be scanned now. Requests that no scan has begun on merge.
    pub async fn request_scan(&self, stack: &str, subgraphs: &[String]) -> Result<(), StoreError> {
        let mut transaction = self.begin(stack).await?;
        transaction.request_scan(subgraphs).await?;
        transaction.commit().await
    }

    /// With the events that have come since `since`.
    pub async fn queued_scans(&self, since: DateTime<Utc>) -> Result<QueuedScans, StoreError> {
        let rows: Vec<(i64, String, String)> = sqlx::query_as(
            "SELECT now_ms, COALESCE(requested, ''), COALESCE(named, '') FROM clock LEFT JOIN (
                 SELECT stack AS requested, '' AS named FROM scan_requests
                 UNION ALL SELECT '', stack FROM bursts WHERE last_at >= $1) AS queued ON 1 = 1",
        )
        .bind(since.timestamp_millis())
        .fetch_all(&self.pool)
        .await?;
        let mut queued = QueuedScans::default();
        for (now, requested, named) in rows {
            queued.now = time(now);
            queued.requested.extend(optional_text(requested));
            queued.named_by_events.extend(optional_text(named));
        }
        Ok(queued)
    }

    /// The live leases that hold any lock.
    pub async fn lease_status(&self) -> Result<Vec<LeaseStatus>, StoreError> {
        let rows: Vec<(String, String, String, i64, i64, i64, String)> = sqlx::query_as(
            "SELECT stack, holder, purpose, taken_at,
                    COUNT(*) FILTER (WHERE access = 'read'), COUNT(*) FILTER (WHERE access = 'write'),
                    COALESCE(MIN(address) FILTER (WHERE access = 'write'), '')
             FROM leases JOIN locks ON locks.token = leases.token
             WHERE expires_at > (SELECT now_ms FROM clock)
             GROUP BY leases.token ORDER BY stack, leases.token",
        )
        .fetch_all(&self.pool)
        .await?;
        let lease = |(stack, holder, purpose, taken_at, read_locks, write_locks, first)| LeaseStatus {
            stack,
            holder,
            purpose,
            taken_at: time(taken_at),
            read_locks,
            write_locks,
            first_written: optional_text(first),
        };
        Ok(rows.into_iter().map(lease).collect())
    }
}

impl Transaction {
    pub async fn request_scan(&mut self, subgraphs: &[String]) -> Result<(), StoreError> {
        for subgraph in subgraphs {
            sqlx::query(
                "INSERT INTO scan_requests VALUES ($1, $2, (SELECT now_ms FROM clock))
                 ON CONFLICT (stack, subgraph) DO UPDATE SET requested_at = excluded.requested_at",
            )
            .bind(&self.stack)
            .bind(subgraph)
            .execute(&mut *self.sql)
            .await?;
        }
        Ok(())
    }

    /// Drops the requests that a scan has answered, and those for subgraphs that are no more.
    pub(super) async fn answer_requests(&mut self, report: &StackReport) -> Result<(), StoreError> {
        sqlx::query(
            "DELETE FROM scan_requests WHERE stack = $1 AND requested_at <= $2 AND NOT EXISTS (
                 SELECT 1 FROM subgraphs
                 WHERE subgraphs.stack = $1 AND scan_requests.subgraph IN ('', name) AND attempted_at < requested_at)",
        )
        .bind(&self.stack)
        .bind(report.scanned_at.timestamp_millis())
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }
}

fn attempt(
    (status, detail, at, took, failures, since, throttled): AttemptRow,
) -> Result<LastAttempt, StoreError> {
    Ok(LastAttempt {
        status: optional_text(status).map(word).transpose()?,
        detail: optional_text(detail),
        was_throttled: throttled != 0,
        at: optional_time(at),
        took: Duration::from_millis(took.try_into().unwrap_or(0)),
        failures: failures.try_into().unwrap_or(u32::MAX),
        watched_since: optional_time(since),
    })
}
