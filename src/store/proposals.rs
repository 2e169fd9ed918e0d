//! Answers that wait between their plan and their apply. Each step is one conditional update, so that of two
//! replicas which are asked at once, one takes it.

use std::time::Duration;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::names::WITH_ALIASES;
use super::rows::{milliseconds, quoted, time, word};
use super::{Store, StoreError, Transaction};

pub const WAITS_FOR: Duration = Duration::from_secs(10 * 60);
const REMEMBERED_FOR: Duration = Duration::from_secs(60 * 60);
const IS_TENDED: &str = "token IN (SELECT token FROM leases WHERE expires_at > (SELECT now_ms FROM clock))";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Planning,
    /// The plan passed its checks, and waits for ten minutes to be applied.
    Ready,
    Applying,
    Done,
    /// No plan passed the checks. Nothing was changed.
    Refused,
    /// The plan waited too long, or the cloud, the state or a lock has moved since.
    Stale,
    /// The apply was refused, or did not have its effect.
    Failed,
    /// Contact with the process that was applying it was lost. It may still become `done` or `failed`.
    Unknown,
    Discarded,
}

crate::display_as_serialized!(Stage);

/// How far a proposal had got when it was read.
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub stage: Stage,
    pub since: DateTime<Utc>,
    pub now: DateTime<Utc>,
    /// The process that made it still renews its lease.
    pub is_tended: bool,
}

pub struct StoredProposal {
    pub id: String,
    pub stack: String,
    pub request: String,
    pub record: String,
    pub progress: Progress,
}

type Row = (String, String, String, String, String, i64, i64, i64);

impl Stage {
    pub fn is_working(self) -> bool {
        matches!(self, Stage::Planning | Stage::Applying)
    }

    pub fn is_unapplied(self) -> bool {
        matches!(self, Stage::Planning | Stage::Ready)
    }

    pub fn is_over(self) -> bool {
        !(self.is_working() || self == Stage::Ready)
    }
}

impl Transaction {
    /// Gives the token of its lease.
    pub async fn add_proposal(
        &mut self,
        id: &str,
        (actor, process): (&str, &str),
        request: &str,
        record: &str,
    ) -> Result<i64, StoreError> {
        let token = self.take_sole_lease(&format!("proposal {id}"), actor, process).await?;
        let token = token.ok_or(StoreError::LeaseLost)?;
        sqlx::query(
            "INSERT INTO proposals (id, stack, token, status, request, record, started_at, moved_at)
             SELECT $1, $2, $3, $4, $5, $6, now_ms, now_ms FROM clock",
        )
        .bind(id)
        .bind(&self.stack)
        .bind(token)
        .bind(Stage::Planning.to_string())
        .bind(request)
        .bind(record)
        .execute(&mut *self.sql)
        .await?;
        Ok(token)
    }

    /// The newest first.
    pub async fn proposals(&mut self) -> Result<Vec<StoredProposal>, StoreError> {
        of_stack(&mut *self.sql, &self.stack).await
    }

    /// As [`Store::advance_proposal`].
    pub async fn discard_proposal(&mut self, id: &str) -> Result<bool, StoreError> {
        advance(&mut *self.sql, id, &[Stage::Planning, Stage::Ready], Stage::Discarded).await
    }
}

impl Store {
    pub async fn proposal(&self, id: &str) -> Result<Option<StoredProposal>, StoreError> {
        self.one_proposal(id, "request, record").await
    }

    /// Without its texts, which can be long.
    pub async fn proposal_progress(&self, id: &str) -> Result<Option<Progress>, StoreError> {
        Ok(self.one_proposal(id, "'', ''").await?.map(|stored| stored.progress))
    }

    /// The newest first.
    pub async fn proposals(&self, stack: &str) -> Result<Vec<StoredProposal>, StoreError> {
        of_stack(&self.pool, stack).await
    }

    /// False unless it was at one of `from`, in time, and its process alive.
    pub async fn advance_proposal(&self, id: &str, from: &[Stage], to: Stage) -> Result<bool, StoreError> {
        advance(&self.pool, id, from, to).await
    }

    /// For the process that made it. False unless it was at one of `from`.
    pub async fn rewrite_proposal(
        &self,
        id: &str,
        (from, to): (&[Stage], Stage),
        record: &str,
    ) -> Result<bool, StoreError> {
        let update = format!(
            "UPDATE proposals SET status = '{to}', record = $2, moved_at = (SELECT now_ms FROM clock)
             WHERE id = $1 AND status IN ({})",
            quoted(from)
        );
        let updated = sqlx::query(AssertSqlSafe(update)).bind(id).bind(record).execute(&self.pool).await?;
        Ok(updated.rows_affected() == 1)
    }

    pub async fn prune_proposals(&self) -> Result<(), StoreError> {
        let delete = format!(
            "DELETE FROM proposals WHERE moved_at < (SELECT now_ms FROM clock) - $1 AND NOT {IS_TENDED}"
        );
        sqlx::query(AssertSqlSafe(delete)).bind(milliseconds(REMEMBERED_FOR)).execute(&self.pool).await?;
        Ok(())
    }

    async fn one_proposal(&self, id: &str, texts: &str) -> Result<Option<StoredProposal>, StoreError> {
        let query = sqlx::query_as(AssertSqlSafe(select(texts, "id = $1")));
        query.bind(id).fetch_optional(&self.pool).await?.map(stored).transpose()
    }
}

async fn of_stack(
    connection: impl sqlx::Executor<'_, Database = sqlx::Any>,
    stack: &str,
) -> Result<Vec<StoredProposal>, StoreError> {
    let query = select("request, record", &format!("stack IN {WITH_ALIASES} ORDER BY started_at DESC"));
    let rows: Vec<Row> = sqlx::query_as(AssertSqlSafe(query)).bind(stack).fetch_all(connection).await?;
    rows.into_iter().map(stored).collect()
}

async fn advance(
    connection: impl sqlx::Executor<'_, Database = sqlx::Any>,
    id: &str,
    from: &[Stage],
    to: Stage,
) -> Result<bool, StoreError> {
    let update = format!(
        "UPDATE proposals SET status = '{to}', moved_at = (SELECT now_ms FROM clock)
         WHERE id = $1 AND status IN ({}) AND {IS_TENDED}
             AND (status <> '{}' OR moved_at + $2 > (SELECT now_ms FROM clock))",
        quoted(from),
        Stage::Ready
    );
    let query = sqlx::query(AssertSqlSafe(update)).bind(id).bind(milliseconds(WAITS_FOR));
    Ok(query.execute(connection).await?.rows_affected() == 1)
}

fn select(texts: &str, condition: &str) -> String {
    format!(
        "SELECT id, stack, {texts}, status, moved_at, (SELECT now_ms FROM clock),
             CAST(CASE WHEN {IS_TENDED} THEN 1 ELSE 0 END AS BIGINT)
         FROM proposals WHERE {condition}"
    )
}

fn stored(
    (id, stack, request, record, status, since, now, tended): Row,
) -> Result<StoredProposal, StoreError> {
    let progress =
        Progress { stage: word(status)?, since: time(since), now: time(now), is_tended: tended == 1 };
    Ok(StoredProposal { id, stack, request, record, progress })
}
