//! The `pg` backend: a row per workspace, locked with an advisory lock on the row's id.

mod connection;

use sqlx::{AssertSqlSafe, ConnectOptions, Connection};

use super::settings::Settings;
use super::{Holder, LockStatus, Presence, Unseen};
use crate::engine::names::DEFAULT_WORKSPACE;
pub use connection::{database, password};

const UNDEFINED_TABLE: &str = "42P01";

/// Held in place of a row's lock for the whole of a run that began before the row existed.
const CREATION_KEY: i64 = -1;

#[derive(Default)]
struct StateRow {
    exists: bool,
    is_replica: bool,
    /// The session's process ID.
    holder: Option<i32>,
    user: Option<String>,
}

/// The size is of no interest: a column holds at most 1 GB.
pub async fn presence(settings: &Settings) -> Result<Presence, Unseen> {
    Ok(if read_row(settings).await?.exists { Presence::Stored { bytes: None } } else { Presence::Missing })
}

pub async fn lock(settings: &Settings) -> Result<LockStatus, Unseen> {
    match read_row(settings).await? {
        StateRow { is_replica: true, .. } => {
            Err(Unseen("the database is a replica, which does not show the primary's locks".to_owned()))
        }
        // The session's age is no guide to the lock's: a pooler keeps sessions for days.
        StateRow { holder: process @ Some(id), user, .. } => {
            let user = user.map(|name| format!("database user {name} in ")).unwrap_or_default();
            Ok(LockStatus::Held(Holder {
                who: Some(format!("{user}session {id}")),
                process,
                ..Holder::default()
            }))
        }
        StateRow { holder: None, .. } => Ok(LockStatus::Free),
    }
}

async fn read_row(settings: &Settings) -> Result<StateRow, Unseen> {
    let schema = settings.text("schema_name", &["PG_SCHEMA_NAME"]).unwrap_or("terraform_remote_state");
    let table = settings.text("table_name", &["PG_TABLE_NAME"]).unwrap_or("states");
    let query = format!(
        "WITH state AS (SELECT id::bigint FROM {}.{} WHERE name = $1)
         SELECT EXISTS (SELECT FROM state), pg_is_in_recovery(), holder.pid, holder.usename::text
         FROM (VALUES (1)) one LEFT JOIN (
             SELECT locks.pid, activity.usename
             FROM pg_locks locks LEFT JOIN pg_stat_activity activity USING (pid)
             WHERE locks.locktype = 'advisory' AND locks.granted AND locks.objsubid = 1
               AND locks.database = (SELECT oid FROM pg_database WHERE datname = current_database())
               AND ((locks.classid::bigint << 32) | locks.objid::bigint)
                   IN (SELECT id FROM state UNION ALL VALUES ($2), ($3))
             LIMIT 1) holder ON true",
        quote(schema),
        quote(table),
    );

    let options = connection::options(settings)?;
    let mut database =
        options.connect().await.map_err(|error| failure("cannot connect to the database", &error))?;
    let row = sqlx::query_as(AssertSqlSafe(query))
        .bind(settings.named_workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE))
        .bind(CREATION_KEY)
        .bind(table_creation_key(schema, table))
        .persistent(false)
        .fetch_one(&mut database)
        .await;
    // The answer stands whether or not the goodbye arrives.
    let _ = database.close().await;
    match row {
        Ok((exists, is_replica, holder, user)) => Ok(StateRow { exists, is_replica, holder, user }),
        Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(UNDEFINED_TABLE) => {
            Ok(StateRow::default())
        }
        Err(error) => Err(failure(&format!("cannot read {schema}.{table}"), &error)),
    }
}

/// What OpenTofu 1.10 and later use for [`CREATION_KEY`]: minus the 32-bit FNV-1 hash of the table's name.
fn table_creation_key(schema: &str, table: &str) -> i64 {
    let name = format!("{schema}\0{table}");
    -i64::from(
        name.bytes().fold(0x811c_9dc5_u32, |hash, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(byte)),
    )
}

fn quote(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

fn failure(what: &str, error: &sqlx::Error) -> Unseen {
    match error {
        sqlx::Error::Database(error) => Unseen(format!("{what}: {}", error.message())),
        error => Unseen(format!("{what}: {error}")),
    }
}
