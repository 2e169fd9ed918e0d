//! The log of all stacks together: a page at a time, and counted by the day.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::log::{EntryKind, LoggedEntry};
use super::names::WITH_ALIASES;
use super::rows::{like_literal, quoted};
use super::{Store, StoreError};

const DAY: i64 = 86_400_000;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub stack: String,
    #[serde(flatten)]
    pub entry: LoggedEntry,
}

impl Store {
    /// The newest first. `who` is part of a person's name. An empty `stack`, `kinds` or `who` matches everything.
    pub async fn activity(
        &self,
        stack: &str,
        kinds: &[EntryKind],
        who: &str,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Event>, StoreError> {
        let of_kinds =
            if kinds.is_empty() { String::new() } else { format!("AND kind IN ({})", quoted(kinds)) };
        // Whoever ran a scan did not do what it saw.
        let only_seen = quoted(&[EntryKind::Snapshot, EntryKind::DriftOpened, EntryKind::DriftClosed]);
        // Not `rows::matching`: going back by ID fills a page sooner than sorting all of a stack's entries.
        let query = format!(
            "SELECT stack, id, at, actor, kind, subject, detail FROM transactions
             WHERE ($1 = '' OR stack IN {WITH_ALIASES}) AND id < $2 {of_kinds}
                 AND ($3 = '%%' OR (lower(actor) LIKE lower($3) ESCAPE '!' AND kind NOT IN ({only_seen})))
             ORDER BY id DESC LIMIT {limit}"
        );
        let stack = self.primary_name(stack).await?;
        let query = sqlx::query_as(AssertSqlSafe(query)).bind(stack).bind(before.unwrap_or(i64::MAX));
        let query = query.bind(format!("%{}%", like_literal(who)));
        let rows: Vec<(String, i64, i64, String, String, String, String)> =
            query.fetch_all(&self.pool).await?;
        let event = |(stack, id, at, actor, kind, subject, detail)| {
            Ok(Event { stack, entry: LoggedEntry::from_row((id, at, actor, kind, subject, detail))? })
        };
        rows.into_iter().map(event).collect()
    }

    /// For each of `days` days from `start`, how much drift was opened and how much was closed.
    pub async fn drift_by_day(&self, start: DateTime<Utc>, days: i64) -> Result<Vec<(i64, i64)>, StoreError> {
        let start = start.timestamp_millis();
        let count = |kind: EntryKind| {
            format!(
                "SELECT COUNT(*) FROM transactions WHERE kind = '{kind}' AND at >= dawn AND at < dawn + {DAY}"
            )
        };
        let query = format!(
            "WITH RECURSIVE days (dawn) AS (
                 SELECT CAST($1 AS BIGINT) UNION ALL SELECT dawn + {DAY} FROM days WHERE dawn + {DAY} < $2)
             SELECT ({}), ({}) FROM days ORDER BY dawn",
            count(EntryKind::DriftOpened),
            count(EntryKind::DriftClosed)
        );
        Ok(sqlx::query_as(AssertSqlSafe(query))
            .bind(start)
            .bind(start + days * DAY)
            .fetch_all(&self.pool)
            .await?)
    }
}
