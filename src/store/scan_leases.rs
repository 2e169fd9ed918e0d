//! Who may scan a stack on schedule, and what those scans have spent of the budget.
//!
//! A scan lease is a lease without locks. A stack has at most one, however many replicas ask.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};

use super::leases::Lease;
use super::rows::Cell;
use super::{Store, StoreError, Transaction};

/// How long a refresh counts against the budget.
pub(super) const BUDGET_PERIOD: TimeDelta = TimeDelta::hours(1);

/// Renewed until it is ended or dropped.
pub struct ScanLease {
    /// Refuses to begin a transaction once the scan lease has run out, which fences off a paused holder.
    pub store: Store,
    lease: Lease,
}

impl Store {
    /// Notes that these stacks are expected to be scanned from now on.
    pub async fn watch(&self, stacks: impl Iterator<Item = &str>) -> Result<(), StoreError> {
        let now = self.now().await?.timestamp_millis();
        let watched: Vec<String> = sqlx::query_scalar("SELECT name FROM stacks WHERE watched_since <> 0")
            .fetch_all(&self.pool)
            .await?;
        let watched = BTreeSet::from_iter(watched);
        let new: BTreeSet<&str> = stacks.filter(|name| !watched.contains(*name)).collect();
        let Some(first) = new.first() else { return Ok(()) };
        // Rows are locked in the order of their names, so replicas that start together do not deadlock.
        let mut transaction = self.begin(first).await?;
        transaction
            .execute_for_rows(
                "INSERT INTO stacks (name, watched_since) VALUES {rows} ON CONFLICT (name)
                 DO UPDATE SET watched_since = excluded.watched_since WHERE stacks.watched_since = 0",
                new.iter().map(|name| [Cell::text(name), Cell::Integer(now)]).collect(),
            )
            .await?;
        transaction.commit().await
    }

    /// None if another has the scan lease of this watched stack. On PostgreSQL it waits for nobody.
    pub async fn take_scan_lease(
        &self,
        stack: &str,
        holder: &str,
        process: &str,
    ) -> Result<Option<ScanLease>, StoreError> {
        let Some(mut transaction) = self.begin_unless_busy(stack).await? else { return Ok(None) };
        let granted = transaction.take_sole_lease("turn", holder, process).await?;
        transaction.commit().await?;
        let scan_lease = |token| ScanLease {
            store: Store { scan_lease: Some(token), ..self.clone() },
            lease: self.keep_renewing(token),
        };
        Ok(granted.map(scan_lease))
    }

    async fn begin_unless_busy(&self, stack: &str) -> Result<Option<Transaction>, StoreError> {
        if !self.is_postgres {
            return self.begin(stack).await.map(Some);
        }
        let mut sql = self.transaction().await?;
        let row = sqlx::query("SELECT name FROM stacks WHERE name = $1 FOR UPDATE SKIP LOCKED")
            .bind(stack)
            .fetch_optional(&mut *sql)
            .await?;
        Ok(row.map(|_| self.transaction_on(stack, sql)))
    }

    /// A negative number gives back some of what was spent at that same time.
    pub async fn spend_refreshes(&self, at: DateTime<Utc>, resources: i64) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO refreshes VALUES ($1, $2)")
            .bind(at.timestamp_millis())
            .bind(resources)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn refreshes_in_the_last_hour(&self) -> Result<u64, StoreError> {
        let spent: i64 = sqlx::query_scalar(
            "SELECT CAST(COALESCE(SUM(resources), 0) AS BIGINT) FROM refreshes
             WHERE at > (SELECT now_ms FROM clock) - $1",
        )
        .bind(BUDGET_PERIOD.num_milliseconds())
        .fetch_one(&self.pool)
        .await?;
        Ok(spent.try_into().unwrap_or(0))
    }
}

impl Transaction {
    /// Nobody can take the scan lease between this and the commit: that needs the stack's row.
    pub(super) async fn confirm_scan_lease(&mut self, token: i64) -> Result<(), StoreError> {
        let live = sqlx::query(
            "SELECT token FROM leases WHERE token = $1 AND expires_at > (SELECT now_ms FROM clock)",
        )
        .bind(token)
        .fetch_optional(&mut *self.sql)
        .await?;
        live.map(drop).ok_or(StoreError::LeaseLost)
    }
}

impl ScanLease {
    pub async fn end(self) {
        self.lease.release().await;
    }
}
