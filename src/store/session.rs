//! One connection, or a transaction on it. On PostgreSQL, no statement waits longer than the [`Lookout`] allows.

use std::fmt;
use std::io;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use sqlx::any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo};
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AssertSqlSafe, Describe, Either, Error, Execute, Executor, SqlStr};
use tokio::time::timeout;

use super::lookout::Lookout;

/// For what the server answers without any work. A connection that takes longer is replaced, which loses nothing.
const PROMPTLY: Duration = Duration::from_secs(3);

/// Dropping it rolls back its transaction.
pub(crate) struct Session {
    /// None only once it is being ended.
    line: Option<Line>,
    /// None on SQLite, which cannot vanish.
    watch: Option<Watch>,
}

enum Line {
    Connection(PoolConnection<Any>),
    SqliteTransaction(sqlx::Transaction<'static, Any>),
}

struct Watch {
    lookout: Lookout,
    /// Of the server's process.
    pid: i32,
    is_in_transaction: bool,
    is_lost: bool,
}

impl Session {
    pub(super) fn on_sqlite(connection: PoolConnection<Any>) -> Session {
        Session { line: Some(Line::Connection(connection)), watch: None }
    }

    pub(super) fn in_sqlite_transaction(transaction: sqlx::Transaction<'static, Any>) -> Session {
        Session { line: Some(Line::SqliteTransaction(transaction)), watch: None }
    }

    /// Proves that the connection works. None if it is silent.
    pub(super) async fn on_postgres(
        connection: PoolConnection<Any>,
        lookout: Lookout,
    ) -> Result<Option<Session>, Error> {
        let unproven = Watch { lookout: lookout.clone(), pid: 0, is_in_transaction: false, is_lost: true };
        let mut session = Session { line: Some(Line::Connection(connection)), watch: Some(unproven) };
        let greeting = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(session.parts().0);
        let Ok(pid) = timeout(PROMPTLY, greeting).await else { return Ok(None) };
        session.watch = Some(Watch { lookout, pid: pid?, is_in_transaction: false, is_lost: false });
        Ok(Some(session))
    }

    /// PostgreSQL ends the transaction once this process has been silent inside it for `patience`.
    pub(super) async fn begin_on_postgres(&mut self, patience: Duration) -> Result<(), Error> {
        self.note_transaction(true);
        let begin =
            format!("BEGIN; SET LOCAL idle_in_transaction_session_timeout = {}", patience.as_millis());
        self.execute(AssertSqlSafe(begin)).await.map(drop)
    }

    pub(crate) async fn commit(mut self: Box<Self>) -> Result<(), Error> {
        let of_sqlite = self.line.take_if(|line| matches!(line, Line::SqliteTransaction(_)));
        if let Some(Line::SqliteTransaction(transaction)) = of_sqlite {
            return transaction.commit().await;
        }
        self.as_mut().execute("COMMIT").await?;
        self.note_transaction(false);
        Ok(())
    }

    pub(super) async fn migrate(&mut self, migrations: &Migrator) -> Result<(), MigrateError> {
        let (connection, mut watch) = self.parts();
        // `run` would not be `Send` with a connection.
        watched(&mut watch, migrations.run_direct(None, connection, false).map(Ok)).await?
    }

    pub(super) fn is_on_sqlite(&self) -> bool {
        self.watch.is_none()
    }

    fn note_transaction(&mut self, is_open: bool) {
        if let Some(watch) = &mut self.watch {
            watch.is_in_transaction = is_open;
        }
    }

    fn parts(&mut self) -> (&mut AnyConnection, Option<&mut Watch>) {
        let connection: &mut AnyConnection = match self.line.as_mut().expect("it has not ended") {
            Line::Connection(connection) => connection,
            Line::SqliteTransaction(transaction) => transaction,
        };
        (connection, self.watch.as_mut())
    }
}

async fn watched<T>(
    watch: &mut Option<&mut Watch>,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let Some(watch) = watch else { return work.await };
    if watch.is_lost {
        return Err(io::Error::new(io::ErrorKind::NotConnected, "the connection was given up").into());
    }
    let (lookout, pid) = (&watch.lookout, watch.pid);
    let loss = tokio::select! {
        biased;
        outcome = work => return outcome,
        // Made only for a statement that has to wait.
        loss = async { lookout.loss_of(pid).boxed().await } => loss,
    };
    watch.is_lost = true;
    Err(loss)
}

/// Left to itself, the pool would wait for ever for a silent connection to come back, and be one short.
impl Drop for Session {
    fn drop(&mut self) {
        let (Some(watch), Some(Line::Connection(mut connection))) = (self.watch.take(), self.line.take())
        else {
            return;
        };
        if watch.is_lost {
            return drop(connection.detach());
        }
        tokio::spawn(async move {
            if watch.is_in_transaction
                && !matches!(timeout(PROMPTLY, connection.execute("ROLLBACK")).await, Ok(Ok(_)))
            {
                return drop(connection.detach());
            }
            _ = timeout(PROMPTLY, connection.return_to_pool()).await;
        });
    }
}

impl<'c> Executor<'c> for &'c mut Session {
    type Database = Any;

    fn fetch_many<'e, 'q: 'e, E>(
        self,
        query: E,
    ) -> BoxStream<'e, Result<Either<AnyQueryResult, AnyRow>, Error>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        let (connection, watch) = self.parts();
        let rows = connection.fetch_many(query);
        if watch.is_none() {
            return rows;
        }
        stream::try_unfold((rows, watch), |(mut rows, mut watch)| async move {
            let row = watched(&mut watch, rows.try_next()).await?;
            Ok(row.map(|row| (row, (rows, watch))))
        })
        .boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<AnyRow>, Error>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        let (connection, watch) = self.parts();
        boxed(watch, connection.fetch_optional(query))
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        types: &'e [AnyTypeInfo],
    ) -> BoxFuture<'e, Result<AnyStatement, Error>>
    where
        'c: 'e,
    {
        let (connection, watch) = self.parts();
        boxed(watch, connection.prepare_with(sql, types))
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<Describe<Any>, Error>>
    where
        'c: 'e,
    {
        let (connection, watch) = self.parts();
        boxed(watch, connection.describe(sql))
    }
}

fn boxed<'e, T: Send + 'e>(
    mut watch: Option<&'e mut Watch>,
    work: BoxFuture<'e, Result<T, Error>>,
) -> BoxFuture<'e, Result<T, Error>> {
    async move { watched(&mut watch, work).await }.boxed()
}

impl fmt::Debug for Session {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Session")
    }
}
