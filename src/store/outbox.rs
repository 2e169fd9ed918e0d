//! The outbox. An alert is queued in the transaction that notes it as told, so neither happens without
//! the other. Records are locked in the order of their channels' names.

mod edits;
mod renaming;
mod sending;
mod status;

use chrono::{DateTime, Utc};

pub use self::edits::{ClaimedEdit, NextEdit};
pub use self::sending::{ClaimedAlert, DeliveryOutcome, NextAlert};
pub use self::status::ChannelStatus;
use super::session::Session;
use super::{Store, StoreError, Transaction, notices};
use crate::alert::{self, Alert, Notice, Precedence, Record, Route, ScanEvents, Scope, UnmanagedEvents};

/// How many waiting alerts are in memory at once.
const ALERTS_PER_QUERY: i64 = 200;

impl Transaction {
    /// Queues what is news to each channel. Calling it again with the same open findings queues nothing.
    pub async fn queue_alerts(
        &mut self,
        routes: &[Route],
        events: &ScanEvents<'_>,
    ) -> Result<(), StoreError> {
        let decide = |route: &Route, record: &mut Record| alert::after_scan(route, events, record);
        queue_for_each_channel(&mut self.sql, routes, &Scope::stack(events.stack), decide).await
    }
}

impl Store {
    /// Queues a notice for the channels that have not had it since its key was last resolved.
    pub async fn raise(&self, routes: &[Route], notice: &Notice) -> Result<(), StoreError> {
        let now = self.now().await?;
        let mut sql = self.transaction().await?;
        let decide = |route: &Route, record: &mut Record| {
            Vec::from_iter(alert::after_notice(route, notice, now, record))
        };
        notices::open(&mut sql, notice).await?;
        queue_for_each_channel(&mut sql, routes, &Scope::notice(&notice.key), decide).await?;
        Ok(sql.commit().await?)
    }

    /// Queues an all-clear for the channels that had the notice. If it is not open, it only reads.
    pub async fn resolve(&self, routes: &[Route], key: &str) -> Result<(), StoreError> {
        let scope = Scope::notice(key);
        let traces: i64 = sqlx::query_scalar("SELECT (SELECT COUNT(*) FROM alert_records WHERE scope = $1) + COUNT(*) FROM notices WHERE name = $2")
            .bind(scope.to_string())
            .bind(key)
            .fetch_one(&self.pool)
            .await?;
        if traces == 0 {
            return Ok(());
        }
        let now = self.now().await?;
        let mut sql = self.transaction().await?;
        notices::close(&mut sql, key).await?;
        queue_for_each_channel(&mut sql, routes, &scope, |_, record| {
            Vec::from_iter(alert::after_resolution(now, record))
        })
        .await?;
        Ok(sql.commit().await?)
    }

    /// Queues a channel's digests, if they are due at `now`.
    pub async fn queue_digests(&self, channel: &str, now: DateTime<Utc>) -> Result<(), StoreError> {
        let due: i64 = sqlx::query_scalar(
            "SELECT COUNT(*) FROM alert_records WHERE channel = $1 AND digest_at BETWEEN 1 AND $2",
        )
        .bind(channel)
        .bind(now.timestamp_millis())
        .fetch_one(&self.pool)
        .await?;
        if due == 0 {
            return Ok(());
        }
        let mut sql = self.transaction().await?;
        let rows: Vec<(String, String)> = sqlx::query_as(
            "UPDATE alert_records SET digest_at = digest_at WHERE channel = $1 AND digest_at <> 0
             RETURNING scope, record",
        )
        .bind(channel)
        .fetch_all(&mut *sql)
        .await?;
        let mut records =
            rows.iter().map(|(_, record)| serde_json::from_str(record)).collect::<Result<Vec<_>, _>>()?;
        enqueue(&mut sql, channel, &alert::due_digests(&mut records, now)).await?;
        for ((scope, _), record) in rows.iter().zip(&records) {
            save_record(&mut sql, channel, scope, record).await?;
        }
        Ok(sql.commit().await?)
    }
}

/// Queues what is news to each channel. Calling it again with the same objects queues nothing.
pub(super) async fn queue_unmanaged_alerts(
    sql: &mut Session,
    routes: &[Route],
    events: &UnmanagedEvents<'_>,
) -> Result<(), StoreError> {
    let decide = |route: &Route, record: &mut Record| alert::after_listing(route, events, record);
    queue_for_each_channel(sql, routes, &Scope::unmanaged(), decide).await
}

async fn queue_for_each_channel(
    sql: &mut Session,
    routes: &[Route],
    scope: &Scope,
    decide: impl Fn(&Route, &mut Record) -> Vec<Alert>,
) -> Result<(), StoreError> {
    let scope = scope.to_string();
    let mut routes: Vec<&Route> = routes.iter().collect();
    routes.sort_by_key(|route| &route.name);
    for route in routes {
        let mut record = lock_record(sql, &route.name, &scope).await?;
        let alerts = decide(route, &mut record);
        enqueue(sql, &route.name, &alerts).await?;
        save_record(sql, &route.name, &scope, &record).await?;
    }
    Ok(())
}

/// Reads by writing, which locks the row on both databases, even if it did not exist.
async fn lock_record(sql: &mut Session, channel: &str, scope: &str) -> Result<Record, StoreError> {
    let record: String = sqlx::query_scalar(
        "INSERT INTO alert_records (channel, scope) VALUES ($1, $2)
         ON CONFLICT (channel, scope) DO UPDATE SET digest_at = alert_records.digest_at RETURNING record",
    )
    .bind(channel)
    .bind(scope)
    .fetch_one(sql)
    .await?;
    Ok(serde_json::from_str(&record)?)
}

async fn save_record(
    sql: &mut Session,
    channel: &str,
    scope: &str,
    record: &Record,
) -> Result<(), StoreError> {
    let statement = if record.is_empty() {
        sqlx::query("DELETE FROM alert_records WHERE channel = $1 AND scope = $2").bind(channel).bind(scope)
    } else {
        sqlx::query("UPDATE alert_records SET record = $3, digest_at = $4 WHERE channel = $1 AND scope = $2")
            .bind(channel)
            .bind(scope)
            .bind(serde_json::to_string(record)?)
            .bind(record.next_digest().map_or(0, |due| due.timestamp_millis()))
    };
    statement.execute(sql).await?;
    Ok(())
}

async fn enqueue(sql: &mut Session, channel: &str, alerts: &[Alert]) -> Result<(), StoreError> {
    for alert in alerts {
        sqlx::query(
            "INSERT INTO outbox (channel, delivery, alert, queued_at) SELECT $1, $2, $3, now_ms FROM clock",
        )
        .bind(channel)
        .bind(uuid::Uuid::new_v4().to_string())
        .bind(serde_json::to_string(alert)?)
        .execute(&mut *sql)
        .await?;
    }
    if alerts.iter().any(Alert::is_urgent) {
        bring_forward(sql, channel).await?;
    }
    Ok(())
}

/// Marks the alerts that go ahead. What had to precede an alert that is marked already was marked with it.
async fn bring_forward(sql: &mut Session, channel: &str) -> Result<(), StoreError> {
    let (mut precedence, mut before) = (Precedence::default(), i64::MAX);
    loop {
        let waiting: Vec<(i64, String)> = sqlx::query_as(
            "SELECT id, alert FROM outbox WHERE channel = $1 AND status = 'queued' AND urgent = 0 AND id < $2
             ORDER BY id DESC LIMIT $3",
        )
        .bind(channel)
        .bind(before)
        .bind(ALERTS_PER_QUERY)
        .fetch_all(&mut *sql)
        .await?;
        let Some((oldest, _)) = waiting.last() else { return Ok(()) };
        before = *oldest;
        for (id, alert) in waiting {
            // A damaged alert is given up when its turn comes.
            if serde_json::from_str(&alert).is_ok_and(|alert: Alert| precedence.goes_ahead(&alert)) {
                sqlx::query("UPDATE outbox SET urgent = 1 WHERE id = $1").bind(id).execute(&mut *sql).await?;
            }
        }
    }
}
