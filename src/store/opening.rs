//! Opening a database: a [`Store`] exists only once its migrations have run.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{AnyConnection, AnyPool, Connection};
use tokio_util::sync::CancellationToken;

use super::lookout::Lookout;
use super::pool::Pool;
use super::{Store, StoreError};

static SQLITE_MIGRATIONS: Migrator = sqlx::migrate!("migrations/sqlite");
static POSTGRES_MIGRATIONS: Migrator = sqlx::migrate!("migrations/postgres");

const DEFAULT_LEASE_TIME: Duration = Duration::from_secs(30);
const WAIT_FOR_WRITERS: &str = "PRAGMA busy_timeout = 60000";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

impl Store {
    /// Opens the file, creating and migrating it as needed.
    pub async fn sqlite(path: &Path) -> Result<Store, StoreError> {
        let failed = |cause| StoreError::File { path: path.display().to_string(), cause };
        let path = std::path::absolute(path).map_err(failed)?;
        // Two first runs must not both migrate, and sqlx takes no lock on SQLite.
        let migrating = open_private(&path.with_extension("lock")).map_err(failed)?;
        let migrating = tokio::task::spawn_blocking(move || migrating.lock().map(|()| migrating)).await;
        let _migrating = migrating.map_err(std::io::Error::other).flatten().map_err(failed)?;
        // Closing any handle drops this process's locks on a file, so an existing one is left alone.
        if !path.exists() {
            open_private(&path).map_err(failed)?;
        }
        let url =
            url::Url::from_file_path(&path).map_err(|()| failed(std::io::ErrorKind::InvalidInput.into()))?;
        // The pool hides this hook's errors, so nothing that touches the file belongs in it.
        let options = AnyPoolOptions::new().after_connect(|connection, _| {
            Box::pin(async move { sqlx::raw_sql(WAIT_FOR_WRITERS).execute(connection).await.map(drop) })
        });
        let pool = Pool::new(connect(options, &format!("sqlite://{}", url.path())).await?, None);
        sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&pool).await?;
        migrate(&pool, &SQLITE_MIGRATIONS).await?;
        Store::migrated(pool, false).await
    }

    /// Waits a while for a server that is still starting.
    pub async fn postgres(url: &SecretString) -> Result<Store, StoreError> {
        Store::postgres_until(url, CancellationToken::new()).await
    }

    /// As [`Store::postgres`]. After `stop`, a server that does not answer is given up within seconds.
    pub async fn postgres_until(url: &SecretString, stop: CancellationToken) -> Result<Store, StoreError> {
        let unreachable = |cause| match cause {
            sqlx::Error::PoolTimedOut => StoreError::Unreachable("no answer".to_owned()),
            cause => StoreError::Unreachable(cause.to_string()),
        };
        sqlx::any::install_default_drivers();
        let server: AnyConnectOptions = url.expose_secret().parse().map_err(unreachable)?;
        let lookout = Lookout::new(server, DEFAULT_LEASE_TIME, stop);
        // A session tests its connection itself, with a limit on time.
        let connecting = connect(AnyPoolOptions::new().test_before_acquire(false), url.expose_secret());
        let pool = Pool::new(lookout.unless_gone(connecting).await.map_err(unreachable)?, Some(lookout));
        migrate(&pool, &POSTGRES_MIGRATIONS).await?;
        Store::migrated(pool, true).await
    }

    /// Does the part of an upgrade that SQL cannot.
    async fn migrated(pool: Pool, is_postgres: bool) -> Result<Store, StoreError> {
        let store = Store { pool, is_postgres, lease_time: DEFAULT_LEASE_TIME, scan_lease: None };
        store.index_findings().await?;
        Ok(store)
    }

    /// Binds the database to a digest key on first use, and refuses any other key afterwards.
    pub async fn check_key(&self, fingerprint: &str) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO settings VALUES ('key_fingerprint', $1) ON CONFLICT DO NOTHING")
            .bind(fingerprint)
            .execute(&self.pool)
            .await?;
        let stored: String = sqlx::query_scalar("SELECT value FROM settings WHERE name = 'key_fingerprint'")
            .fetch_one(&self.pool)
            .await?;
        if stored == fingerprint { Ok(()) } else { Err(StoreError::WrongKey) }
    }
}

async fn connect(options: AnyPoolOptions, url: &str) -> Result<AnyPool, sqlx::Error> {
    sqlx::any::install_default_drivers();
    match options.max_connections(8).acquire_timeout(CONNECT_TIMEOUT).connect(url).await {
        // The pool keeps trying, and then does not say why it failed. A connection outside it does.
        Err(sqlx::Error::PoolTimedOut) => {
            let once_more = tokio::time::timeout(Duration::from_secs(1), AnyConnection::connect(url)).await;
            Err(once_more.ok().and_then(Result::err).unwrap_or(sqlx::Error::PoolTimedOut))
        }
        outcome => outcome,
    }
}

async fn migrate(pool: &Pool, migrations: &Migrator) -> Result<(), StoreError> {
    pool.acquire().await?.migrate(migrations).await.map_err(|error| match error {
        MigrateError::VersionMissing(version) => StoreError::Newer(version),
        MigrateError::Execute(cause) => StoreError::Database(cause),
        other => StoreError::Migration(other),
    })
}

fn open_private(path: &Path) -> std::io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}
