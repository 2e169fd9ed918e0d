//! Whose turn it is to look for unmanaged objects, and what is done once a run has stored its lists.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;

use super::BATCH;
use crate::alert::{Route, UnmanagedEvents};
use crate::drift::model::unmanaged::{Unmanaged, UnmanagedRun};
use crate::store::leases::Lease;
use crate::store::outbox::queue_unmanaged_alerts;
use crate::store::rows::{optional_text, optional_time};
use crate::store::{Store, StoreError, Transaction};

/// Stands for a stack's name in the lease. No stack can have it.
const OWNER: &str = "/unmanaged";

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ScheduledRuns {
    pub last_ended_at: Option<DateTime<Utc>>,
    /// In a row.
    pub failures: u32,
}

impl Store {
    /// Keeps out all others who write unmanaged objects.
    pub(super) async fn begin_unmanaged(&self) -> Result<Transaction, StoreError> {
        let mut sql = self.transaction().await?;
        sqlx::query("UPDATE unmanaged_runs SET failures = failures").execute(&mut *sql).await?;
        Ok(self.transaction_on(OWNER, sql))
    }

    /// The right to make the scheduled run. None while another replica has it.
    pub async fn take_unmanaged_lease(
        &self,
        holder: &str,
        process: &str,
    ) -> Result<Option<Lease>, StoreError> {
        let mut transaction = self.begin_unmanaged().await?;
        let granted = transaction.take_sole_lease("unmanaged", holder, process).await?;
        transaction.commit().await?;
        Ok(granted.map(|token| self.keep_renewing(token)))
    }

    pub async fn scheduled_runs(&self) -> Result<ScheduledRuns, StoreError> {
        let (at, failures): (i64, i64) =
            sqlx::query_as("SELECT scheduled_at, failures FROM unmanaged_runs").fetch_one(&self.pool).await?;
        Ok(ScheduledRuns {
            last_ended_at: optional_time(at),
            failures: failures.try_into().unwrap_or(u32::MAX),
        })
    }

    pub async fn end_scheduled_run(&self, failures: u32) -> Result<(), StoreError> {
        sqlx::query("UPDATE unmanaged_runs SET scheduled_at = (SELECT now_ms FROM clock), failures = $1")
            .bind(i64::from(failures))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn store_unmanaged_run(&self, run: &UnmanagedRun) -> Result<(), StoreError> {
        let query = sqlx::query("UPDATE unmanaged_runs SET last_run = $1").bind(serde_json::to_string(run)?);
        query.execute(&self.pool).await?;
        Ok(())
    }

    /// The accounts of the stack's resources at its last scan, each with its provider. None if it has had none.
    pub async fn accounts_of(
        &self,
        stack: &str,
    ) -> Result<Option<Vec<(String, Option<String>)>>, StoreError> {
        let query = sqlx::query_as("SELECT DISTINCT provider, account FROM locations WHERE stack = $1");
        let rows: Vec<(String, String)> = query.bind(stack).fetch_all(&self.pool).await?;
        let accounts = rows.into_iter().map(|(provider, account)| (provider, optional_text(account)));
        Ok(Some(Vec::from_iter(accounts)).filter(|accounts| !accounts.is_empty()))
    }

    /// Tells each channel what is news to it among the new objects, which take the place of `events.open`.
    pub async fn queue_alerts_on_new_objects(
        &self,
        routes: &[Route],
        events: &UnmanagedEvents<'_>,
    ) -> Result<(), StoreError> {
        if routes.is_empty() {
            return Ok(());
        }
        let mut transaction = self.begin_unmanaged().await?;
        let mut open: Vec<Unmanaged> = Vec::new();
        let query = "SELECT object FROM listed_objects WHERE standing = 'unmanaged' AND 1 - is_new = 0";
        let mut rows = sqlx::query_scalar::<_, String>(query).fetch(&mut *transaction.sql);
        while let Some(object) = rows.try_next().await? {
            open.push(Unmanaged { import: Default::default(), ..serde_json::from_str(&object)? });
        }
        drop(rows);
        queue_unmanaged_alerts(&mut transaction.sql, routes, &UnmanagedEvents { open: &open, ..*events })
            .await?;
        transaction.commit().await
    }

    /// Forgets each list that no run has tried for so long, with its objects.
    pub async fn prune_lists(&self, retention: Duration) -> Result<(), StoreError> {
        let horizon = (self.now().await? - retention).timestamp_millis();
        // The baseline goes first, so that what is left after a crash makes nothing seem new.
        sqlx::query("UPDATE unmanaged_lists SET complete_at = 0 WHERE listed_at < $1")
            .bind(horizon)
            .execute(&self.pool)
            .await?;
        loop {
            let mut transaction = self.begin_unmanaged().await?;
            let removed = sqlx::query(
                "DELETE FROM listed_objects WHERE id IN (
                     SELECT id FROM listed_objects WHERE list IN (SELECT list FROM unmanaged_lists WHERE listed_at < $1) LIMIT $2)",
            );
            let removed = removed.bind(horizon).bind(BATCH as i64).execute(&mut *transaction.sql).await?;
            if removed.rows_affected() < BATCH as u64 {
                let lists = sqlx::query("DELETE FROM unmanaged_lists WHERE listed_at < $1");
                lists.bind(horizon).execute(&mut *transaction.sql).await?;
                return transaction.commit().await;
            }
            transaction.commit().await?;
        }
    }
}
