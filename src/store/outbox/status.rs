//! How the outbox stands.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::{Store, StoreError, rows};

/// One channel's alerts. The counts cover what retention has not removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChannelStatus {
    pub channel: String,
    pub queued: i64,
    pub delivered: i64,
    /// Refused for good, or given up on.
    pub failed: i64,
    pub oldest_queued_at: Option<DateTime<Utc>>,
    pub last_delivered_at: Option<DateTime<Utc>>,
    pub last_failed_at: Option<DateTime<Utc>>,
    /// What went wrong at the latest attempt, if anything did.
    pub error: Option<String>,
}

impl Store {
    /// Every channel that has an alert in the outbox, by name.
    pub async fn outbox_status(&self) -> Result<Vec<ChannelStatus>, StoreError> {
        type Row = (String, i64, i64, i64, i64, i64, i64, String);
        let channels: Vec<Row> = sqlx::query_as(
            "SELECT channel,
                    COUNT(*) FILTER (WHERE status = 'queued'),
                    COUNT(*) FILTER (WHERE status = 'delivered'),
                    COUNT(*) FILTER (WHERE status = 'failed'),
                    COALESCE(MIN(queued_at) FILTER (WHERE status = 'queued'), 0),
                    COALESCE(MAX(finished_at) FILTER (WHERE status = 'delivered'), 0),
                    COALESCE(MAX(finished_at) FILTER (WHERE status = 'failed'), 0),
                    COALESCE((SELECT error FROM outbox AS tried
                              WHERE tried.channel = outbox.channel AND (tried.status <> 'queued' OR tried.error <> '')
                              ORDER BY tried.status = 'queued' DESC, tried.finished_at DESC, tried.id DESC LIMIT 1), '')
             FROM outbox GROUP BY channel ORDER BY channel",
        )
        .fetch_all(&self.pool)
        .await?;
        let status =
            |(channel, queued, delivered, failed, oldest, last_delivered, last_failed, error): Row| {
                ChannelStatus {
                    channel,
                    queued,
                    delivered,
                    failed,
                    oldest_queued_at: rows::optional_time(oldest),
                    last_delivered_at: rows::optional_time(last_delivered),
                    last_failed_at: rows::optional_time(last_failed),
                    error: rows::optional_text(error),
                }
            };
        Ok(channels.into_iter().map(status).collect())
    }
}
