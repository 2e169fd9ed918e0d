//! The database. One set of queries serves SQLite and PostgreSQL; only the migrations differ.
//!
//! Whatever changes a stack's rows does so in [`Store::begin`], which admits one writer a stack.
//! No column is ever null: an empty text, or zero for a time, stands for none.

pub mod activity;
mod bursts;
pub mod caches;
mod children;
pub mod cipher;
pub mod facts;
pub mod findings;
pub mod graph;
mod holds;
pub mod leases;
pub mod log;
pub mod logins;
mod lookout;
mod merging;
pub mod names;
pub mod notices;
mod opening;
pub mod outbox;
mod outline;
mod pool;
pub mod proposals;
mod pull_requests;
pub mod reach;
pub mod rescued;
pub mod resealing;
mod retention;
pub mod revisions;
pub(crate) mod rows;
pub mod scan_leases;
pub mod scan_status;
pub mod search;
pub(crate) mod session;
mod stacks;
pub mod tallies;
pub mod trend;
pub mod unmanaged;
mod writes;

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use sqlx::migrate::MigrateError;

use self::pool::Pool;
use self::session::Session;

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    is_postgres: bool,
    lease_time: Duration,
    /// The lease on which every transaction depends, for the store of a [`scan_leases::ScanLease`].
    scan_lease: Option<i64>,
}

/// One stack's rows, with every other writer of that stack kept out. Dropping it rolls it back.
pub struct Transaction {
    pub(crate) sql: Box<Session>,
    pub(crate) stack: String,
    lease_time: Duration,
    /// Since when it has kept out every other writer of the database, as it does on SQLite.
    exclusive_since: Option<Instant>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}{advice}", advice = advice(.0))]
    Database(sqlx::Error),
    #[error("cannot connect to PostgreSQL: {0}; check database.url, and that the server is up")]
    Unreachable(String),
    #[error("the database gave no answer within {} s", .0.as_secs())]
    Silent(Duration),
    #[error("cannot open the database {path}: {cause}")]
    File { path: String, cause: std::io::Error },
    #[error(
        "the database was written by a newer driftd (migration {0}); upgrade driftd, or use another database"
    )]
    Newer(i64),
    #[error("cannot bring the database up to date: {0}")]
    Migration(MigrateError),
    #[error("the database holds a damaged record: {0}")]
    Damaged(String),
    #[error(
        "the digest key is not the one that this database was made with; restore that key \
         (digest.key in the data directory, or database.digest_key), or start with an empty database"
    )]
    WrongKey,
    #[error("the lease on this stack's locks ran out, so this run's results were dropped")]
    LeaseLost,
    #[error("this state's findings were moved to the stack {0} meanwhile; try again")]
    Renamed(String),
    #[error(
        "{0} is encrypted with a key that is not configured; give that key as the state's `encryption_key`, \
         or among its `previous_encryption_keys`"
    )]
    UnknownStateKey(String),
    #[error("the cipher failed")]
    Cipher,
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        StoreError::Database(error)
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        StoreError::Damaged(error.to_string())
    }
}

impl Store {
    /// How long this process may be silent before its leases run out. It waits as long for a silent database.
    pub fn with_lease_time(self, lease_time: Duration) -> Store {
        Store { lease_time, pool: self.pool.with_patience(lease_time), ..self }
    }

    pub async fn begin(&self, stack: &str) -> Result<Transaction, StoreError> {
        let mut sql = self.transaction().await?;
        lock_stack(&mut sql, stack).await?;
        let mut transaction = self.transaction_on(stack, sql);
        if let Some(token) = self.scan_lease {
            transaction.confirm_scan_lease(token).await?;
        }
        Ok(transaction)
    }

    /// Keeps no writer out. It serves for reading, and for rows that have a lock of their own.
    pub(crate) async fn begin_unlocked(&self, stack: &str) -> Result<Transaction, StoreError> {
        let sql = self.transaction().await?;
        Ok(Transaction { exclusive_since: None, ..self.transaction_on(stack, sql) })
    }

    /// `sql` has locked the stack's row.
    fn transaction_on(&self, stack: &str, sql: Box<Session>) -> Transaction {
        let exclusive_since = (!self.is_postgres).then(Instant::now);
        Transaction { sql, stack: stack.to_owned(), lease_time: self.lease_time, exclusive_since }
    }

    /// As [`Store::begin`], for what must be stored even by a process that has lost its scan lease.
    pub async fn begin_unfenced(&self, stack: &str) -> Result<Transaction, StoreError> {
        Store { scan_lease: None, ..self.clone() }.begin(stack).await
    }

    async fn transaction(&self) -> Result<Box<Session>, StoreError> {
        Ok(self.pool.begin(self.lease_time).await?)
    }

    /// The database's time, on which every process that shares it agrees.
    pub async fn now(&self) -> Result<DateTime<Utc>, StoreError> {
        Ok(rows::time(sqlx::query_scalar("SELECT now_ms FROM clock").fetch_one(&self.pool).await?))
    }

    /// Waits for the connections to close, so that SQLite folds its journal into the one file.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

impl Transaction {
    pub(crate) fn lease_time(&self) -> Duration {
        self.lease_time
    }

    pub async fn commit(mut self) -> Result<(), StoreError> {
        self.make_up_for_blocked_renewals().await?;
        Ok(self.sql.commit().await?)
    }
}

/// A first statement that writes takes SQLite's write lock, and PostgreSQL's lock on this row.
async fn lock_stack(connection: &mut Session, stack: &str) -> Result<(), StoreError> {
    sqlx::query(
        "INSERT INTO stacks (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET serial = stacks.serial",
    )
    .bind(stack)
    .execute(connection)
    .await?;
    Ok(())
}

/// For what must not wait long even for a database that is at work, or that waits for another's lock.
pub async fn within<T, E: From<StoreError>>(
    patience: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    tokio::time::timeout(patience, work).await.map_err(|_| StoreError::Silent(patience))?
}

/// SQLite's extended codes have the primary one in their low byte; PostgreSQL's have five characters.
fn advice(error: &sqlx::Error) -> &'static str {
    if matches!(error, sqlx::Error::PoolTimedOut) {
        return "; check that it is up, and that it takes more connections";
    }
    let code = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
    match (&*code, code.parse::<u32>().ok().filter(|_| code.len() < 5).map(|extended| extended & 0xFF)) {
        (_, Some(13)) => {
            "; check the free space in the data directory (or where database.url points) and in the \
             temporary folder. What was stored is kept"
        }
        ("53100", _) | (_, Some(10)) => "; check the free space on its disk. What was stored is kept",
        ("XX001" | "XX002", _) | (_, Some(11 | 26)) => {
            "; it is damaged. Restore it from a backup, or move it away to start with an empty one"
        }
        _ => "",
    }
}
