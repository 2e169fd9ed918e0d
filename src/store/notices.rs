//! Trouble of driftd's own that is still open. `outbox` tells the channels of it.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rows::{optional_text, time, word};
use super::session::Session;
use super::{Store, StoreError};
use crate::alert::Notice;
use crate::drift::model::finding::Severity;

/// How the keys of a hosted state's notices begin.
const HOSTED: &str = "/state/";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpenNotice {
    pub key: String,
    pub stack: Option<String>,
    pub severity: Severity,
    pub title: String,
    pub detail: String,
    pub raised_at: DateTime<Utc>,
}

impl OpenNotice {
    /// Whether it belongs in a view of some stacks. One about a hosted state always does: its `stack`
    /// names that state, which no configured stack need share a name with.
    pub fn belongs_beside(&self, is_shown: impl Fn(&String) -> bool) -> bool {
        self.key.starts_with(HOSTED) || self.stack.as_ref().is_none_or(is_shown)
    }
}

impl Store {
    /// The oldest first.
    pub async fn open_notices(&self) -> Result<Vec<OpenNotice>, StoreError> {
        let rows: Vec<(String, String, String, String, String, i64)> = sqlx::query_as(
            "SELECT name, stack, severity, title, detail, raised_at FROM notices ORDER BY raised_at, name",
        )
        .fetch_all(&self.pool)
        .await?;
        let notice = |(key, stack, severity, title, detail, raised_at)| {
            Ok(OpenNotice {
                key,
                stack: optional_text(stack),
                severity: word(severity)?,
                title,
                detail,
                raised_at: time(raised_at),
            })
        };
        rows.into_iter().map(notice).collect()
    }

    /// The key and the stack of each notice about a stack that nobody has raised since `since`.
    pub async fn notices_silent_since(
        &self,
        since: DateTime<Utc>,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let notices =
            sqlx::query_as("SELECT name, stack FROM notices WHERE stack <> '' AND last_raised_at <= $1");
        let notices: Vec<(String, String)> =
            notices.bind(since.timestamp_millis()).fetch_all(&self.pool).await?;
        Ok(notices.into_iter().filter(|(key, _)| !key.starts_with(HOSTED)).collect())
    }
}

pub(super) async fn open(sql: &mut Session, notice: &Notice) -> Result<(), StoreError> {
    sqlx::query(
        "INSERT INTO notices VALUES ($1, $2, $3, $4, $5, (SELECT now_ms FROM clock), (SELECT now_ms FROM clock))
         ON CONFLICT (name) DO UPDATE SET severity = excluded.severity, title = excluded.title,
             detail = excluded.detail, last_raised_at = excluded.last_raised_at",
    )
    .bind(&notice.key)
    .bind(notice.stack.as_deref().unwrap_or_default())
    .bind(notice.severity.to_string())
    .bind(&notice.title)
    .bind(&notice.detail)
    .execute(sql)
    .await?;
    Ok(())
}

pub(super) async fn close(sql: &mut Session, key: &str) -> Result<(), StoreError> {
    sqlx::query("DELETE FROM notices WHERE name = $1").bind(key).execute(sql).await?;
    Ok(())
}
