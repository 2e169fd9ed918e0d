//! Locks on graph rows, held as leases.
//!
//! A lease runs out by the database's clock unless its holder renews it. A holder that was paused may
//! wake without knowing, so it calls [`Transaction::fence`] in each transaction that relies on its locks.

use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use super::rows::{Cell, milliseconds, word};
use super::{Store, StoreError, Transaction};
use crate::graph::locks::{HeldLock, LockSet, Purpose};

pub struct Claimant<'a> {
    /// Who is named when another is refused.
    pub holder: &'a str,
    /// By which the leases of a process that is known to be dead are ended early.
    pub process: &'a str,
    pub purpose: Purpose,
}

/// Renewed until it is released or dropped.
pub struct Lease {
    pub token: i64,
    store: Store,
    _renewing: AbortOnDropHandle<()>,
}

impl Transaction {
    /// The stack's live locks. With `writes_only`, just those that can refuse a reader.
    pub async fn held_locks(&mut self, writes_only: bool) -> Result<Vec<HeldLock>, StoreError> {
        let rows: Vec<(i64, String, String, String, String)> = sqlx::query_as(
            "SELECT leases.token, holder, purpose, address, access FROM leases JOIN locks ON locks.token = leases.token
             WHERE stack = $1 AND expires_at > (SELECT now_ms FROM clock) AND access <> $2
             ORDER BY leases.token, address",
        )
        .bind(&self.stack)
        .bind(if writes_only { "read" } else { "" })
        .fetch_all(&mut *self.sql)
        .await?;
        let lock = |(token, holder, purpose, row, access)| {
            Ok(HeldLock { token, holder, purpose: word(purpose)?, row, access: word(access)? })
        };
        rows.into_iter().map(lock).collect()
    }

    /// Takes all of the locks and gives their token, or takes none and gives what stands in the way.
    pub async fn lock(
        &mut self,
        claimant: &Claimant<'_>,
        wanted: &LockSet,
    ) -> Result<Result<i64, Vec<HeldLock>>, StoreError> {
        self.confirm_primary().await?;
        self.clear_expired_leases().await?;
        let held = self.held_locks(claimant.purpose == Purpose::Scan).await?;
        let obstacles = wanted.clashes(&held).into_iter().filter(|lock| lock.purpose != Purpose::Scan);
        let obstacles: Vec<HeldLock> = obstacles.cloned().collect();
        if !obstacles.is_empty() {
            return Ok(Err(obstacles));
        }
        let token: i64 = sqlx::query_scalar(
            "INSERT INTO leases (stack, holder, process, purpose, taken_at, expires_at)
             SELECT $1, $2, $3, $4, now_ms, now_ms + $5 FROM clock RETURNING token",
        )
        .bind(&self.stack)
        .bind(claimant.holder)
        .bind(claimant.process)
        .bind(claimant.purpose.to_string())
        .bind(milliseconds(self.lease_time))
        .fetch_one(&mut *self.sql)
        .await?;
        let rows = wanted
            .0
            .iter()
            .map(|(row, access)| [Cell::Integer(token), Cell::text(row), Cell::text(access)])
            .collect();
        self.execute_for_rows("INSERT INTO locks (token, address, access) VALUES {rows}", rows).await?;
        Ok(Ok(token))
    }

    /// Gives its token, or None while somebody has the stack's lease for this purpose.
    pub(super) async fn take_sole_lease(
        &mut self,
        purpose: &str,
        holder: &str,
        process: &str,
    ) -> Result<Option<i64>, StoreError> {
        self.clear_expired_leases().await?;
        let granted: Vec<i64> = sqlx::query_scalar(
            "INSERT INTO leases (stack, holder, process, purpose, taken_at, expires_at)
             SELECT $1, $2, $3, $4, now_ms, now_ms + $5 FROM clock
             WHERE NOT EXISTS (SELECT 1 FROM leases WHERE stack = $1 AND purpose = $4) RETURNING token",
        )
        .bind(&self.stack)
        .bind(holder)
        .bind(process)
        .bind(purpose)
        .bind(milliseconds(self.lease_time))
        .fetch_all(&mut *self.sql)
        .await?;
        Ok(granted.first().copied())
    }

    pub(super) async fn clear_expired_leases(&mut self) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM leases WHERE stack = $1 AND expires_at <= (SELECT now_ms FROM clock)")
            .bind(&self.stack)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    /// Nobody could renew a lease while this transaction had the whole database, so that time is given back.
    pub(super) async fn make_up_for_blocked_renewals(&mut self) -> Result<(), StoreError> {
        let blocked = self.exclusive_since.map(|since| since.elapsed()).unwrap_or_default();
        if blocked > self.lease_time / 4 {
            sqlx::query(
                "UPDATE leases SET expires_at = expires_at + $1 WHERE expires_at + $1 > (SELECT now_ms FROM clock)",
            )
            .bind(milliseconds(blocked))
            .execute(&mut *self.sql)
            .await?;
        }
        Ok(())
    }

    /// Fails if the lease has run out.
    pub async fn fence(&mut self, token: i64) -> Result<(), StoreError> {
        if renew(&mut *self.sql, token, self.lease_time).await? { Ok(()) } else { Err(StoreError::LeaseLost) }
    }
}

impl Store {
    /// Starts renewing a lease that a committed transaction was granted.
    pub fn keep_renewing(&self, token: i64) -> Lease {
        let store = self.clone();
        let renewing = tokio::spawn(async move {
            loop {
                tokio::time::sleep(store.lease_time / 4).await;
                match renew(&store.pool, token, store.lease_time).await {
                    Ok(true) => {}
                    Ok(false) => return,
                    Err(error) => tracing::warn!("cannot renew a lease: {error}"),
                }
            }
        });
        Lease { token, store: self.clone(), _renewing: AbortOnDropHandle::new(renewing) }
    }

    pub async fn end_leases_of(&self, process: &str) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM leases WHERE process = $1").bind(process).execute(&self.pool).await?;
        Ok(())
    }
}

impl Lease {
    /// If the database cannot be reached, the lease runs out by itself.
    pub async fn release(self) {
        let released = sqlx::query("DELETE FROM leases WHERE token = $1")
            .bind(self.token)
            .execute(&self.store.pool)
            .await;
        if let Err(error) = released {
            tracing::warn!("cannot release a lease, which will run out instead: {error}");
        }
    }
}

/// A lease that has run out is never revived: another may have used its rows since.
async fn renew(
    connection: impl sqlx::Executor<'_, Database = sqlx::Any>,
    token: i64,
    lease_time: Duration,
) -> Result<bool, StoreError> {
    let renewed = sqlx::query(
        "UPDATE leases SET expires_at = (SELECT now_ms FROM clock) + $2
         WHERE token = $1 AND expires_at > (SELECT now_ms FROM clock)",
    )
    .bind(token)
    .bind(milliseconds(lease_time))
    .execute(connection)
    .await?;
    Ok(renewed.rows_affected() == 1)
}
