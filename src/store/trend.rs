//! How drift came and went, day by day.

use chrono::{DateTime, Utc};
use sqlx::AssertSqlSafe;

use super::log::EntryKind;
use super::reach::Reach;
use super::rows::{optional_text, optional_time, time, word};
use super::{Store, StoreError};
use crate::drift::model::finding::Severity;

const DAY: i64 = 86_400_000;

#[derive(Debug, Default)]
pub struct DriftHistory {
    /// When the first of the stacks was first scheduled or scanned.
    pub watched_since: Option<DateTime<Utc>>,
    /// One for each day.
    pub arrivals: Vec<Arrivals>,
    pub resolved: Vec<Resolved>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Arrivals {
    pub opened: u64,
    /// The high, medium and low drift that was first seen that day and is open now. The first day also has all
    /// that is older.
    pub still_open: [u64; 3],
}

#[derive(Debug, Clone, Copy)]
pub struct Resolved {
    /// As it was last rated. None once the finding is no longer kept.
    pub severity: Option<Severity>,
    pub opened_at: Option<DateTime<Utc>>,
    pub closed_at: DateTime<Utc>,
}

impl Store {
    /// Of `days` days from `start`.
    pub async fn drift_history(
        &self,
        reach: &Reach,
        start: DateTime<Utc>,
        days: i64,
    ) -> Result<DriftHistory, StoreError> {
        let start = start.timestamp_millis();
        let watched: Vec<(String, i64)> =
            sqlx::query_as("SELECT name, watched_since FROM stacks").fetch_all(&self.pool).await?;
        let watched = watched.into_iter().filter(|(name, _)| reach.covers(name));
        Ok(DriftHistory {
            watched_since: watched.filter_map(|(_, since)| optional_time(since)).min(),
            arrivals: self.arrivals(reach, start, start + (days - 1) * DAY).await?,
            resolved: self.resolved(reach, start).await?,
        })
    }

    async fn arrivals(&self, reach: &Reach, first: i64, last: i64) -> Result<Vec<Arrivals>, StoreError> {
        let mut values = Vec::new();
        let reached = reach.condition("stack", &mut values);
        let [high, medium, low] = [Severity::High, Severity::Medium, Severity::Low].map(|severity| {
            format!(
                "SELECT COUNT(*) FROM findings WHERE closed_at = 0 AND severity = '{severity}' AND {reached}
                     AND first_seen >= CASE dawn WHEN {first} THEN 0 ELSE dawn END
                     AND first_seen < CASE dawn WHEN {last} THEN {} ELSE dawn + {DAY} END",
                i64::MAX
            )
        });
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "WITH RECURSIVE days (dawn) AS (
                 SELECT CAST({first} AS BIGINT) UNION ALL SELECT dawn + {DAY} FROM days WHERE dawn < {last})
             SELECT (SELECT COUNT(*) FROM transactions
                     WHERE kind = '{}' AND at >= dawn AND at < dawn + {DAY} AND {reached}),
                 ({high}), ({medium}), ({low})
             FROM days ORDER BY dawn",
            EntryKind::DriftOpened
        )));
        let query = values.iter().fold(query, |query, value| query.bind(value.as_str()));
        let rows: Vec<(i64, i64, i64, i64)> = query.fetch_all(&self.pool).await?;
        let day = |(opened, high, medium, low): (i64, _, _, _)| Arrivals {
            opened: opened.unsigned_abs(),
            still_open: [high, medium, low].map(i64::unsigned_abs),
        };
        Ok(rows.into_iter().map(day).collect())
    }

    /// From the log, since drift that comes back keeps its ID, and its row then tells only of the last time.
    async fn resolved(&self, reach: &Reach, since: i64) -> Result<Vec<Resolved>, StoreError> {
        let mut values = Vec::new();
        let reached = reach.condition("closed.stack", &mut values);
        // Comparing `kind` as it is would have SQLite go by the index of all that ever opened.
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT COALESCE(severity, ''), closed.at, COALESCE(
                 (SELECT at FROM transactions AS opened
                  WHERE opened.stack = closed.stack AND opened.subject = closed.subject AND opened.id < closed.id
                      AND opened.kind || '' = '{}'
                  ORDER BY opened.id DESC LIMIT 1),
                 CASE WHEN first_seen <= closed.at THEN first_seen END, 0)
             FROM transactions AS closed LEFT JOIN findings ON findings.id = closed.subject
             WHERE closed.kind = '{}' AND closed.at >= {since} AND {reached}",
            EntryKind::DriftOpened,
            EntryKind::DriftClosed
        )));
        let query = values.iter().fold(query, |query, value| query.bind(value.as_str()));
        let rows: Vec<(String, i64, i64)> = query.fetch_all(&self.pool).await?;
        let resolved = |(severity, closed_at, opened_at)| {
            let severity = optional_text(severity).map(word).transpose()?;
            Ok(Resolved { severity, opened_at: optional_time(opened_at), closed_at: time(closed_at) })
        };
        rows.into_iter().map(resolved).collect()
    }
}
