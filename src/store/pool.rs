//! The connections to the database. Each is used as a [`Session`], so that nothing waits for ever on a silent one.

use std::fmt;
use std::future::ready;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use sqlx::any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo};
use sqlx::{Any, AnyPool, Describe, Either, Error, Execute, Executor, SqlStr};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::lookout::Lookout;
use super::session::Session;

/// How many rows are read before they are asked for.
const ROWS_AHEAD: usize = 64;

/// Cheap to clone.
#[derive(Clone)]
pub(super) struct Pool {
    connections: AnyPool,
    /// None on SQLite.
    lookout: Option<Lookout>,
}

impl Pool {
    pub fn new(connections: AnyPool, lookout: Option<Lookout>) -> Pool {
        Pool { connections, lookout }
    }

    /// How long a statement is waited for, of which PostgreSQL shows no sign.
    pub fn with_patience(mut self, patience: Duration) -> Pool {
        if let Some(lookout) = &mut self.lookout {
            lookout.patience = patience;
        }
        self
    }

    pub async fn acquire(&self) -> Result<Box<Session>, Error> {
        let Some(lookout) = &self.lookout else {
            return Ok(Box::new(Session::on_sqlite(self.connections.acquire().boxed().await?)));
        };
        let search = timeout(self.connections.options().get_acquire_timeout(), self.one_that_works(lookout));
        let search = search.map(|found| found.unwrap_or(Err(Error::PoolTimedOut)));
        lookout.unless_gone(search).boxed().await.map(Box::new)
    }

    /// PostgreSQL ends it if this process freezes inside it. Otherwise its row locks would outlast its leases.
    pub async fn begin(&self, lease_time: Duration) -> Result<Box<Session>, Error> {
        if self.lookout.is_none() {
            return Ok(Box::new(Session::in_sqlite_transaction(self.connections.begin().boxed().await?)));
        }
        let mut session = self.acquire().await?;
        session.begin_on_postgres(lease_time).await?;
        Ok(session)
    }

    pub async fn close(&self) {
        self.connections.close().await;
    }

    async fn one_that_works(&self, lookout: &Lookout) -> Result<Session, Error> {
        let mut may_be_broken = self.connections.options().get_max_connections();
        loop {
            match Session::on_postgres(self.connections.acquire().await?, lookout.clone()).await {
                Ok(Some(session)) => return Ok(session),
                // The others lead to the same host, and each would cost the same wait.
                Ok(None) => {
                    while let Some(idle) = self.connections.try_acquire() {
                        drop(idle.detach());
                    }
                }
                Err(error) if may_be_broken == 0 => return Err(error),
                Err(_) => may_be_broken -= 1,
            }
        }
    }
}

impl<'c> Executor<'c> for &'c Pool {
    type Database = Any;

    fn fetch_many<'e, 'q: 'e, E>(
        self,
        query: E,
    ) -> BoxStream<'e, Result<Either<AnyQueryResult, AnyRow>, Error>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        if self.lookout.is_none() {
            return self.connections.fetch_many(query);
        }
        // The rows borrow their session, so a future owns both and hands them over.
        let (sender, mut rows) = mpsc::channel(ROWS_AHEAD);
        let read = async move {
            let mut session = self.acquire().await?;
            let mut found = session.as_mut().fetch_many(query);
            while let Some(row) = found.try_next().await? {
                _ = sender.send(Ok(row)).await;
            }
            Ok::<_, Error>(())
        };
        let failure = stream::once(read.boxed()).filter_map(|outcome| ready(outcome.err().map(Err)));
        stream::select(failure, stream::poll_fn(move |context| rows.poll_recv(context))).boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<AnyRow>, Error>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        async move { self.acquire().await?.as_mut().fetch_optional(query).await }.boxed()
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        types: &'e [AnyTypeInfo],
    ) -> BoxFuture<'e, Result<AnyStatement, Error>>
    where
        'c: 'e,
    {
        async move { self.acquire().await?.as_mut().prepare_with(sql, types).await }.boxed()
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<Describe<Any>, Error>>
    where
        'c: 'e,
    {
        async move { self.acquire().await?.as_mut().describe(sql).await }.boxed()
    }
}

/// Without the URL, which is a secret.
impl fmt::Debug for Pool {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Pool")
    }
}
