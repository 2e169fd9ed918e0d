//! The runs that hold locks on a hosted state.
//!
//! A run's lease can run out only while no engine is applying under it. From the engine's LOCK to its
//! UNLOCK it never does: silence does not prove that the apply has stopped.

use chrono::TimeDelta;

use crate::graph::locks::{HeldLock, LockSet, Purpose};
use crate::hosted::model::merge::Rows;
use crate::hosted::model::protocol::{HEARTBEAT, Holder};
use crate::store::leases::Claimant;
use crate::store::rows::{milliseconds, time, word};
use crate::store::{StoreError, Transaction};

const REMEMBERED: TimeDelta = TimeDelta::days(30);
/// Milliseconds from now: for a lease that does not run out.
const FOREVER: i64 = 1 << 50;

#[derive(Debug, Clone, Default)]
pub struct Run {
    pub id: String,
    pub actor: String,
    pub who: String,
    pub operation: String,
    /// The version that it started from.
    pub base: i64,
    /// Of its last upload.
    pub serial: u64,
    /// Empty until an engine has locked under it.
    pub engine_lock: String,
    /// Its engine has locked, and has not unlocked.
    pub is_applying: bool,
    /// None once it has lost its locks.
    pub lease: Option<i64>,
}

impl Transaction {
    /// Takes all of the locks for a new run, or none, and then gives those who are in the way.
    pub async fn start_run(
        &mut self,
        run: &Run,
        purpose: Purpose,
        rows: &Rows,
    ) -> Result<Result<i64, Vec<Holder>>, StoreError> {
        let claimant = Claimant { holder: &run.who, process: "", purpose };
        let token = match self.lock(&claimant, &LockSet(rows.clone().into_iter().collect())).await? {
            Ok(token) => token,
            Err(obstacles) => return self.holders_of(obstacles).await.map(Err),
        };
        sqlx::query(
            "DELETE FROM state_runs WHERE stack = $1 AND token NOT IN (SELECT token FROM leases)
             AND (id = $2 OR seen_at < (SELECT now_ms FROM clock) - $3)",
        )
        .bind(&self.stack)
        .bind(&run.id)
        .bind(REMEMBERED.num_milliseconds())
        .execute(&mut *self.sql)
        .await?;
        sqlx::query(
            "INSERT INTO state_runs (stack, id, token, actor, who, operation, base, engine_lock, began_at, seen_at)
             SELECT $1, $2, $3, $4, $5, $6, $7, '', now_ms, now_ms FROM clock",
        )
        .bind(&self.stack)
        .bind(&run.id)
        .bind(token)
        .bind(&run.actor)
        .bind(&run.who)
        .bind(&run.operation)
        .bind(run.base)
        .execute(&mut *self.sql)
        .await?;
        Ok(Ok(token))
    }

    pub async fn find_run(&mut self, id: &str) -> Result<Option<Run>, StoreError> {
        let row: Option<(_, _, _, _, i64, _, i64, i64)> = sqlx::query_as(
            "SELECT actor, who, operation, base, serial, engine_lock, COALESCE(leases.token, 0), COALESCE(expires_at, 0)
             FROM state_runs
             LEFT JOIN leases ON leases.token = state_runs.token AND expires_at > (SELECT now_ms FROM clock)
             WHERE state_runs.stack = $1 AND id = $2",
        )
        .bind(&self.stack)
        .bind(id)
        .fetch_optional(&mut *self.sql)
        .await?;
        Ok(row.map(|(actor, who, operation, base, serial, engine_lock, token, expires_at)| Run {
            id: id.to_owned(),
            actor,
            who,
            operation,
            base,
            serial: serial.cast_unsigned(),
            engine_lock,
            is_applying: expires_at > FOREVER,
            lease: (token != 0).then_some(token),
        }))
    }

    pub async fn rows_of(&mut self, lease: i64) -> Result<Rows, StoreError> {
        let rows: Vec<(String, String)> =
            sqlx::query_as("SELECT address, access FROM locks WHERE token = $1")
                .bind(lease)
                .fetch_all(&mut *self.sql)
                .await?;
        rows.into_iter().map(|(row, access)| Ok((row, word(access)?))).collect()
    }

    /// Every run that has write locks, with those rows.
    pub async fn holders(&mut self) -> Result<Vec<Holder>, StoreError> {
        let locks = self.held_locks(true).await?;
        self.holders_of(locks).await
    }

    pub async fn engine_started(&mut self, lease: i64, engine_lock: &str) -> Result<(), StoreError> {
        sqlx::query("UPDATE state_runs SET engine_lock = $2 WHERE token = $1")
            .bind(lease)
            .bind(engine_lock)
            .execute(&mut *self.sql)
            .await?;
        self.extend_lease(lease, FOREVER, false).await
    }

    /// The run's driftd may have more to store, so the locks stay for as long as it reports.
    pub async fn engine_ended(&mut self, lease: i64) -> Result<(), StoreError> {
        self.extend_lease(lease, self.patience(), true).await
    }

    pub async fn heartbeat(&mut self, lease: i64) -> Result<(), StoreError> {
        sqlx::query("UPDATE state_runs SET seen_at = (SELECT now_ms FROM clock) WHERE token = $1")
            .bind(lease)
            .execute(&mut *self.sql)
            .await?;
        self.extend_lease(lease, self.patience(), false).await
    }

    pub async fn note_upload(&mut self, lease: i64, serial: u64) -> Result<(), StoreError> {
        sqlx::query("UPDATE state_runs SET serial = $2 WHERE token = $1")
            .bind(lease)
            .bind(serial.cast_signed())
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    pub async fn release_lease(&mut self, lease: i64) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM leases WHERE token = $1").bind(lease).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// In milliseconds: how long a run may go without a heartbeat before it counts as silent.
    fn patience(&self) -> i64 {
        milliseconds(self.lease_time().max(HEARTBEAT * 3))
    }

    async fn extend_lease(&mut self, lease: i64, from_now: i64, may_shorten: bool) -> Result<(), StoreError> {
        let extended = sqlx::query(
            "UPDATE leases SET expires_at = CASE WHEN expires_at > $3 THEN expires_at
                 ELSE (SELECT now_ms FROM clock) + $2 END WHERE token = $1",
        )
        .bind(lease)
        .bind(from_now)
        .bind(if may_shorten { i64::MAX } else { FOREVER })
        .execute(&mut *self.sql)
        .await?;
        if extended.rows_affected() == 1 { Ok(()) } else { Err(StoreError::LeaseLost) }
    }

    /// `locks` come in the order of their leases.
    async fn holders_of(&mut self, locks: Vec<HeldLock>) -> Result<Vec<Holder>, StoreError> {
        type Row = (String, String, String, String, String, i64, i64, i64);
        let mut holders = Vec::new();
        for locks in locks.chunk_by(|one, other| one.token == other.token) {
            let (id, who, actor, operation, engine_lock, began, seen, now): Row = sqlx::query_as(
                "SELECT id, who, actor, operation, engine_lock, began_at, seen_at, now_ms
                 FROM state_runs CROSS JOIN clock WHERE token = $1",
            )
            .bind(locks[0].token)
            .fetch_one(&mut *self.sql)
            .await?;
            // A stock engine never reports.
            let is_silent = engine_lock != id && now - seen > self.patience();
            holders.push(Holder {
                id,
                who,
                actor,
                operation,
                purpose: locks[0].purpose,
                since: time(began),
                silent_since: is_silent.then(|| time(seen)),
                rows: locks.iter().map(|lock| lock.row.clone()).collect(),
            });
        }
        Ok(holders)
    }
}
