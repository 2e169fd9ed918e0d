//! Removing what is old and over. Nothing that an open finding needs is ever removed.

use chrono::{DateTime, Utc};

use super::scan_leases::BUDGET_PERIOD;
use super::{Store, StoreError};
use crate::alert::Route;

/// Each takes the horizon. They commit one by one, so that none holds up a scan for long.
const STATEMENTS: [&str; 6] = [
    // The log's trigger lets through only what is older than this.
    "INSERT INTO settings VALUES ('horizon', CAST($1 AS TEXT)) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
    // A hosted state is not among `stacks`, and keeps its whole log.
    "DELETE FROM transactions
     WHERE stack IN (SELECT name FROM stacks) AND at < $1 AND at < (SELECT CAST(value AS BIGINT) FROM settings WHERE name = 'horizon')
         AND subject NOT IN (SELECT id FROM findings WHERE closed_at = 0)
         AND kind IN ('snapshot', 'drift_opened', 'drift_attributed', 'drift_closed', 'revert_intent',
                      'revert_outcome', 'accept_intent', 'accept_outcome', 'adopt', 'reject', 'reject_withdrawn',
                      'hold', 'release', 'answer_stored', 'adopt_patch')",
    "DELETE FROM findings WHERE closed_at <> 0 AND closed_at < $1",
    "DELETE FROM holds WHERE expires_at < $1",
    "DELETE FROM scan_requests WHERE requested_at < $1",
    "DELETE FROM notices WHERE last_raised_at < $1",
];

impl Store {
    /// Removes the history from before `horizon`.
    pub async fn prune_history(&self, horizon: DateTime<Utc>) -> Result<(), StoreError> {
        for statement in STATEMENTS {
            sqlx::query(statement).bind(horizon.timestamp_millis()).execute(&self.pool).await?;
        }
        sqlx::query("DELETE FROM refreshes WHERE at < (SELECT now_ms FROM clock) - $1")
            .bind(BUDGET_PERIOD.num_milliseconds())
            .execute(&self.pool)
            .await?;
        self.prune_events().await
    }

    /// Removes the alerts finished before `before`, and those queued before it for channels that are
    /// no longer among `routes`. An alert that can still be sent is never removed.
    pub async fn prune_outbox(&self, routes: &[Route], before: DateTime<Utc>) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM outbox WHERE status <> 'queued' AND finished_at < $1")
            .bind(before.timestamp_millis())
            .execute(&self.pool)
            .await?;
        let channels: Vec<String> = sqlx::query_scalar(
            "SELECT channel FROM outbox WHERE status = 'queued' UNION SELECT channel FROM alert_edits",
        )
        .fetch_all(&self.pool)
        .await?;
        for channel in channels.iter().filter(|channel| routes.iter().all(|route| route.name != **channel)) {
            for statement in [
                "DELETE FROM outbox WHERE channel = $1 AND status = 'queued' AND queued_at < $2",
                "DELETE FROM alert_edits WHERE channel = $1 AND queued_at < $2",
            ] {
                sqlx::query(statement)
                    .bind(channel)
                    .bind(before.timestamp_millis())
                    .execute(&self.pool)
                    .await?;
            }
        }
        Ok(())
    }
}
