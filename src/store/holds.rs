//! Holds. Each one, and its release, is also in the log.

use serde_json::json;
use sqlx::AssertSqlSafe;

use super::log::{Entry, EntryKind};
use super::rows::{of_state, parse, time};
use super::session::Session;
use super::{Store, StoreError, Transaction};
use crate::drift::model::hold::Hold;
use crate::graph::pattern::AddressPattern;

impl Transaction {
    /// Replaces any hold with the same pattern.
    pub async fn place_hold(&mut self, hold: &Hold) -> Result<(), StoreError> {
        self.confirm_primary().await?;
        sqlx::query(
            "INSERT INTO holds (stack, pattern, reason, actor, expires_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (stack, pattern)
             DO UPDATE SET reason = excluded.reason, actor = excluded.actor, expires_at = excluded.expires_at",
        )
        .bind(&self.stack)
        .bind(hold.address.to_string())
        .bind(&hold.reason)
        .bind(&hold.actor)
        .bind(hold.expires_at.timestamp_millis())
        .execute(&mut *self.sql)
        .await?;
        let detail = json!({ "address": hold.address, "reason": hold.reason, "until": hold.expires_at });
        self.log(&Entry { kind: EntryKind::Hold, actor: &hold.actor, subject: "", detail }).await
    }

    /// False if no hold has that pattern.
    pub async fn release_hold(&mut self, pattern: &AddressPattern, actor: &str) -> Result<bool, StoreError> {
        let deleted = sqlx::query(
            "DELETE FROM holds WHERE stack = $1 AND pattern = $2 AND expires_at > (SELECT now_ms FROM clock)",
        )
        .bind(&self.stack)
        .bind(pattern.to_string())
        .execute(&mut *self.sql)
        .await?;
        let was_held = deleted.rows_affected() > 0;
        if was_held {
            self.log(&Entry {
                kind: EntryKind::Release,
                actor,
                subject: "",
                detail: json!({ "address": pattern }),
            })
            .await?;
        }
        Ok(was_held)
    }

    pub async fn holds(&mut self) -> Result<Vec<Hold>, StoreError> {
        holds(&mut self.sql, &self.stack).await
    }
}

impl Store {
    /// The holds in force on one stack, or on all.
    pub async fn holds(&self, stack: Option<&str>) -> Result<Vec<Hold>, StoreError> {
        holds(&mut *self.pool.acquire().await?, stack.unwrap_or_default()).await
    }
}

async fn holds(connection: &mut Session, stack: &str) -> Result<Vec<Hold>, StoreError> {
    let rows: Vec<(String, String, String, String, i64)> = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT stack, pattern, reason, actor, expires_at FROM holds
         WHERE {} AND expires_at > (SELECT now_ms FROM clock) ORDER BY stack, expires_at",
        of_state(stack)
    )))
    .bind(stack)
    .fetch_all(connection)
    .await?;
    let hold = |(stack, pattern, reason, actor, expires_at): (_, String, _, _, _)| {
        Ok(Hold { stack, address: parse(&pattern)?, reason, actor, expires_at: time(expires_at) })
    };
    rows.into_iter().map(hold).collect()
}
