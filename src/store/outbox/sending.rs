//! Taking alerts out of the outbox. Only a channel's first alert can be claimed, and only while no other is, which
//! keeps the order among any number of senders. The first is the oldest urgent one, or else the oldest. A claim that
//! runs out passes to the next sender, who sends the alert again, and whatever the first one then reports is dropped.

use std::collections::BTreeSet;
use std::time::Duration;

use super::edits::queue_edit;
use super::{lock_record, save_record};
use crate::alert::{Alert, Edit, Post, Record, Scope, Topic};
use crate::store::rows::{milliseconds, time};
use crate::store::session::Session;
use crate::store::{Store, StoreError};

/// What a channel's sender is to do.
#[derive(Debug)]
pub enum NextAlert {
    Send(Box<ClaimedAlert>),
    /// Another sender has one of its alerts.
    Busy,
    /// The first alert is not to be tried for this long.
    Wait(Duration),
    Idle,
}

/// The sole right to send one alert, for a while.
#[derive(Debug)]
pub struct ClaimedAlert {
    id: i64,
    channel: String,
    /// Counts from 1.
    pub attempt: i64,
    pub delivery: String,
    pub alert: Alert,
    /// The earlier messages that this alert may update.
    pub posts: Vec<Post>,
}

#[derive(Debug)]
pub enum DeliveryOutcome {
    Delivered {
        posts: Vec<Post>,
        edits: Vec<Edit>,
        warning: Option<String>,
    },
    /// `backoff` is driftd's own wait, and `retry_after` the one that the service asked for.
    Postponed {
        error: String,
        backoff: Duration,
        retry_after: Duration,
    },
    Failed {
        error: String,
    },
}

impl Store {
    /// Claims the channel's first alert for `lease`. A sender that has just started passes
    /// `skip_backoff`, since the channel may have been mended meanwhile.
    pub async fn claim_alert(
        &self,
        channel: &str,
        lease: Duration,
        skip_backoff: bool,
    ) -> Result<NextAlert, StoreError> {
        let first: Option<(i64, i64, i64, i64, i64)> = sqlx::query_as(
            "SELECT id, attempts, retry_at, held_until, (SELECT now_ms FROM clock) FROM outbox
             WHERE channel = $1 AND status = 'queued' ORDER BY urgent DESC, id LIMIT 1",
        )
        .bind(channel)
        .fetch_optional(&self.pool)
        .await?;
        let Some((id, attempts, retry_at, held_until, now)) = first else { return Ok(NextAlert::Idle) };
        let wait_until = |time: i64| NextAlert::Wait(Duration::from_millis(time.abs_diff(now)));
        // A claim or a service's Retry-After binds the whole channel, whichever alert it is on.
        let hold: Option<(i64, i64)> = sqlx::query_as(
            "SELECT held_until, retry_at FROM outbox WHERE channel = $1 AND status = 'queued' AND held_until > $2
             ORDER BY held_until DESC LIMIT 1",
        )
        .bind(channel)
        .bind(now)
        .fetch_optional(&self.pool)
        .await?;
        let backoff_ends = if skip_backoff { 0 } else { retry_at };
        match hold {
            Some((_, 0)) => return Ok(NextAlert::Busy),
            Some((until, _)) => return Ok(wait_until(until.max(backoff_ends))),
            None if backoff_ends > now => return Ok(wait_until(backoff_ends)),
            // Its sender has ended the claim since the first query.
            None if held_until > now => return Ok(NextAlert::Busy),
            None => {}
        }
        let claimed: Vec<(String, String)> = sqlx::query_as(
            "UPDATE outbox SET attempts = attempts + 1, retry_at = 0, held_until = (SELECT now_ms FROM clock) + $3
             WHERE id = $1 AND attempts = $2 AND held_until = $4 AND status = 'queued' RETURNING delivery, alert",
        )
        .bind(id)
        .bind(attempts)
        .bind(milliseconds(lease))
        .bind(held_until)
        .fetch_all(&self.pool)
        .await?;
        let Some((delivery, alert)) = claimed.into_iter().next() else {
            return Ok(NextAlert::Busy);
        };
        let Ok(mut alert) = serde_json::from_str::<Alert>(&alert) else {
            // Left queued, it would hold up the channel for ever.
            sqlx::query("UPDATE outbox SET status = 'failed', error = $2, finished_at = $3 WHERE id = $1")
                .bind(id)
                .bind("the queued alert is damaged")
                .bind(now)
                .execute(&self.pool)
                .await?;
            return Ok(NextAlert::Wait(Duration::ZERO));
        };
        self.attribute(channel, &mut alert).await?;
        let posts: Option<String> =
            sqlx::query_scalar("SELECT posts FROM alert_posts WHERE channel = $1 AND scope = $2")
                .bind(channel)
                .bind(scope_of_posts(&alert))
                .fetch_optional(&self.pool)
                .await?;
        // Without them, an all-clear is posted as a message of its own.
        let posts = posts.and_then(|posts| serde_json::from_str(&posts).ok()).unwrap_or_default();
        Ok(NextAlert::Send(Box::new(ClaimedAlert {
            id,
            channel: channel.to_owned(),
            attempt: attempts + 1,
            delivery,
            alert,
            posts,
        })))
    }

    /// A name may have come while the alert was queued.
    async fn attribute(&self, channel: &str, alert: &mut Alert) -> Result<(), StoreError> {
        let open = alert.items.iter().filter(|item| item.event.is_open());
        for scope in open.map(|item| Scope::of(alert, item)).collect::<BTreeSet<_>>() {
            let record: Option<String> =
                sqlx::query_scalar("SELECT record FROM alert_records WHERE channel = $1 AND scope = $2")
                    .bind(channel)
                    .bind(scope.to_string())
                    .fetch_optional(&self.pool)
                    .await?;
            if let Some(record) = record.and_then(|text| serde_json::from_str::<Record>(&text).ok()) {
                record.attribute(alert);
            }
        }
        Ok(())
    }

    /// Ends a claim. Nothing is written if another sender has taken the alert over.
    pub async fn record_delivery(
        &self,
        claim: &ClaimedAlert,
        outcome: &DeliveryOutcome,
    ) -> Result<(), StoreError> {
        let now = self.now().await?.timestamp_millis();
        let (status, error, retry_at, held_until, finished_at) = match outcome {
            DeliveryOutcome::Delivered { warning, .. } => {
                ("delivered", warning.as_deref().unwrap_or_default(), 0, 0, now)
            }
            DeliveryOutcome::Postponed { error, backoff, retry_after } => {
                ("queued", error.as_str(), now + milliseconds(*backoff), now + milliseconds(*retry_after), 0)
            }
            DeliveryOutcome::Failed { error } => ("failed", error.as_str(), 0, 0, now),
        };
        let mut sql = self.transaction().await?;
        // The records are locked first, as a scan does before it reorders the queue.
        let mut refused = Vec::new();
        if let DeliveryOutcome::Failed { .. } = outcome {
            let scopes = claim.alert.items.iter().map(|item| Scope::of(&claim.alert, item).to_string());
            for scope in scopes.collect::<BTreeSet<_>>() {
                refused.push((lock_record(&mut sql, &claim.channel, &scope).await?, scope));
            }
        }
        let updated = sqlx::query(
            "UPDATE outbox SET status = $3, error = $4, retry_at = $5, held_until = $6, finished_at = $7
             WHERE id = $1 AND attempts = $2 AND status = 'queued'",
        )
        .bind(claim.id)
        .bind(claim.attempt)
        .bind(status)
        .bind(error)
        .bind(retry_at)
        .bind(held_until)
        .bind(finished_at)
        .execute(&mut *sql)
        .await?;
        match outcome {
            _ if updated.rows_affected() == 0 => return Ok(()),
            DeliveryOutcome::Delivered { posts, edits, .. } => {
                if *posts != claim.posts {
                    save_posts(&mut sql, claim, posts).await?;
                }
                for edit in edits {
                    queue_edit(&mut sql, &claim.channel, edit).await?;
                }
            }
            DeliveryOutcome::Failed { .. } => {
                for (mut record, scope) in refused {
                    record.note_refusal(&claim.alert, time(now));
                    save_record(&mut sql, &claim.channel, &scope, &record).await?;
                }
            }
            DeliveryOutcome::Postponed { .. } => {}
        }
        Ok(sql.commit().await?)
    }
}

async fn save_posts(sql: &mut Session, claim: &ClaimedAlert, posts: &[Post]) -> Result<(), StoreError> {
    let (channel, scope) = (&claim.channel, scope_of_posts(&claim.alert));
    let statement = if posts.is_empty() {
        sqlx::query("DELETE FROM alert_posts WHERE channel = $1 AND scope = $2").bind(channel).bind(scope)
    } else {
        sqlx::query(
            "INSERT INTO alert_posts (channel, scope, posts) VALUES ($1, $2, $3)
             ON CONFLICT (channel, scope) DO UPDATE SET posts = excluded.posts",
        )
        .bind(channel)
        .bind(scope)
        .bind(serde_json::to_string(posts)?)
    };
    statement.execute(sql).await?;
    Ok(())
}

fn scope_of_posts(alert: &Alert) -> String {
    // A digest spans stacks.
    if alert.stack.is_none() && matches!(alert.topic, Topic::Digest | Topic::Attribution) {
        return "digests".to_owned();
    }
    alert.items.first().map(|item| Scope::of(alert, item).to_string()).unwrap_or_default()
}
