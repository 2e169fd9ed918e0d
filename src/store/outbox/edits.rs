//! Edits of messages that were posted. They have a queue of their own, so that no alert waits for one.
//! Only a channel's oldest can be claimed, which keeps their order and their pace among any number of senders.

use std::time::Duration;

use super::{enqueue, lock_record, save_record};
use crate::alert::{Alert, Edit, Scope};
use crate::store::rows::milliseconds;
use crate::store::session::Session;
use crate::store::{Store, StoreError};

/// A backlog of so few is worked off without pauses.
const BURST: i64 = 5;

#[derive(Debug)]
pub enum NextEdit {
    Make(Box<ClaimedEdit>),
    /// The oldest is another sender's, or is not to be tried yet.
    Wait(Duration),
    Idle,
}

/// The sole right to make one edit, for a while.
#[derive(Debug)]
pub struct ClaimedEdit {
    id: i64,
    channel: String,
    /// Counts from 1.
    pub attempt: i64,
    pub edit: Edit,
}

impl Store {
    pub async fn claim_edit(&self, channel: &str, lease: Duration) -> Result<NextEdit, StoreError> {
        let oldest: Option<(i64, i64, i64, i64)> = sqlx::query_as(
            "SELECT id, attempts, held_until, now_ms FROM alert_edits, clock WHERE channel = $1 ORDER BY id LIMIT 1",
        )
        .bind(channel)
        .fetch_optional(&self.pool)
        .await?;
        let Some((id, attempts, held_until, now)) = oldest else { return Ok(NextEdit::Idle) };
        if held_until > now {
            return Ok(NextEdit::Wait(Duration::from_millis(held_until.abs_diff(now))));
        }
        let claimed: Vec<String> = sqlx::query_scalar(
            "UPDATE alert_edits SET attempts = attempts + 1, held_until = (SELECT now_ms FROM clock) + $3
             WHERE id = $1 AND attempts = $2 AND held_until = $4 RETURNING edit",
        )
        .bind(id)
        .bind(attempts)
        .bind(milliseconds(lease))
        .bind(held_until)
        .fetch_all(&self.pool)
        .await?;
        let Some(edit) = claimed.first() else { return Ok(NextEdit::Wait(Duration::ZERO)) };
        let Ok(edit) = serde_json::from_str(edit) else {
            // Left queued, a damaged one would hold up the others for ever.
            sqlx::query("DELETE FROM alert_edits WHERE id = $1").bind(id).execute(&self.pool).await?;
            return Ok(NextEdit::Wait(Duration::ZERO));
        };
        let claim = ClaimedEdit { id, channel: channel.to_owned(), attempt: attempts + 1, edit };
        Ok(NextEdit::Make(Box::new(claim)))
    }

    pub async fn postpone_edit(&self, claim: &ClaimedEdit, wait: Duration) -> Result<(), StoreError> {
        sqlx::query(
            "UPDATE alert_edits SET held_until = (SELECT now_ms FROM clock) + $3 WHERE id = $1 AND attempts = $2",
        )
        .bind(claim.id)
        .bind(claim.attempt)
        .bind(milliseconds(wait))
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Ends an edit, and has the next of a long backlog wait for `pace`. If it was not made, its all-clears are
    /// queued as an alert. Nothing is written if another sender has taken it over.
    pub async fn finish_edit(
        &self,
        claim: &ClaimedEdit,
        was_made: bool,
        pace: Duration,
    ) -> Result<(), StoreError> {
        let mut sql = self.transaction().await?;
        let deleted = sqlx::query("DELETE FROM alert_edits WHERE id = $1 AND attempts = $2")
            .bind(claim.id)
            .bind(claim.attempt)
            .execute(&mut *sql)
            .await?;
        if deleted.rows_affected() > 0 {
            sqlx::query(
                "UPDATE alert_edits SET held_until = (SELECT now_ms FROM clock) + $2
                 WHERE id = (SELECT MIN(id) FROM alert_edits WHERE channel = $1)
                     AND (SELECT COUNT(*) FROM alert_edits WHERE channel = $1) >= $3",
            )
            .bind(&claim.channel)
            .bind(milliseconds(pace))
            .bind(BURST)
            .execute(&mut *sql)
            .await?;
            if let Some(all_clears) = claim.edit.all_clears.clone().filter(|_| !was_made) {
                queue_anew(&mut sql, &claim.channel, all_clears).await?;
            }
        }
        Ok(sql.commit().await?)
    }
}

pub(super) async fn queue_edit(sql: &mut Session, channel: &str, edit: &Edit) -> Result<(), StoreError> {
    sqlx::query("INSERT INTO alert_edits (channel, edit, queued_at) SELECT $1, $2, now_ms FROM clock")
        .bind(channel)
        .bind(serde_json::to_string(edit)?)
        .execute(sql)
        .await?;
    Ok(())
}

/// An all-clear is stale if its incident has opened again while the edit waited.
async fn queue_anew(sql: &mut Session, channel: &str, mut all_clears: Alert) -> Result<(), StoreError> {
    let Some(first) = all_clears.items.first() else { return Ok(()) };
    let scope = Scope::of(&all_clears, first).to_string();
    let record = lock_record(sql, channel, &scope).await?;
    all_clears.items.retain(|item| !record.is_open(&item.incident));
    if !all_clears.items.is_empty() {
        enqueue(sql, channel, &[all_clears]).await?;
    }
    save_record(sql, channel, &scope, &record).await
}
