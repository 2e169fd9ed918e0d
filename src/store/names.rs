//! The names by which a state is reached. Its findings, holds and locks are kept under one of them, the
//! primary. Each of the others is an alias, with only a graph, a schedule and caches of its own.

use chrono::{DateTime, Utc};
use sqlx::AssertSqlSafe;

use super::rows::{optional_text, optional_time};
use super::{Store, StoreError, Transaction};

/// The primary name for the name `$1`.
pub(super) const PRIMARY: &str =
    "COALESCE((SELECT primary_name FROM stacks WHERE name = $1 AND primary_name <> ''), $1)";
/// The primary name `$1` with its aliases. The log is never rewritten, so it has entries under each.
pub(super) const WITH_ALIASES: &str =
    "(SELECT name FROM stacks WHERE primary_name = $1 UNION SELECT CAST($1 AS TEXT))";

/// Ends the location of a state that is a file in driftd's own copy of the code. Each copy has another path, so
/// such a location stands only for the stack's name.
pub const IN_OWN_COPY: &str = "-copy";

#[derive(Debug, Clone, PartialEq)]
pub struct StackRecord {
    pub name: String,
    /// Empty for a configured stack.
    pub location: String,
    /// The identity of the state that it last led to. None until that has been read under this name.
    pub state: Option<String>,
    /// Empty before its first snapshot.
    pub lineage: String,
    /// Set on an alias.
    pub primary: Option<String>,
    pub id_seed: String,
    pub scanned_at: Option<DateTime<Utc>>,
}

impl Store {
    pub async fn stacks(&self) -> Result<Vec<StackRecord>, StoreError> {
        records(&self.pool, "1 = 1", &[]).await
    }

    pub async fn primary_name(&self, name: &str) -> Result<String, StoreError> {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT {PRIMARY}")));
        Ok(query.bind(name).fetch_one(&self.pool).await?)
    }

    /// `name`, and every name of the `state`.
    pub async fn names_of(&self, name: &str, state: &str) -> Result<Vec<StackRecord>, StoreError> {
        records(&self.pool, "name = $1 OR state = $2", &[name, state]).await
    }

    /// The names of which it is not known where their state is stored, and that could have this lineage. Of
    /// those that have had no snapshot, only the ones with a hold.
    pub async fn unidentified(&self, lineage: &str) -> Result<Vec<StackRecord>, StoreError> {
        let condition = format!(
            "(lineage = $1 AND lineage <> '' AND primary_name = '' AND (state = '' OR state LIKE '%{IN_OWN_COPY}:%'))
             OR (lineage = '' AND state = '' AND name IN (SELECT stack FROM holds WHERE expires_at > (SELECT now_ms FROM clock)))"
        );
        records(&self.pool, &condition, &[lineage]).await
    }

    /// Notes the state of a name, unless its own scan has done so since `record` was read.
    pub async fn identify(&self, record: &StackRecord, state: &str) -> Result<(), StoreError> {
        sqlx::query("UPDATE stacks SET state = $2 WHERE name = $1 AND state = $3")
            .bind(&record.name)
            .bind(state)
            .bind(record.state.as_deref().unwrap_or_default())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Like [`Store::begin`], and also keeps out all others who would change what a name leads to.
    pub async fn begin_naming(&self, name: &str) -> Result<Transaction, StoreError> {
        let mut sql = self.transaction().await?;
        sqlx::query("INSERT INTO settings VALUES ('naming', '') ON CONFLICT (name) DO UPDATE SET value = ''")
            .execute(&mut *sql)
            .await?;
        let mut transaction = self.transaction_on(name, sql);
        transaction.turn_to(name).await?;
        Ok(transaction)
    }
}

impl Transaction {
    /// Goes on with another name's rows, and keeps its writers out too.
    pub async fn turn_to(&mut self, name: &str) -> Result<(), StoreError> {
        name.clone_into(&mut self.stack);
        super::lock_stack(&mut self.sql, name).await
    }

    /// This name, and every name of the `state`.
    pub async fn names_of(&mut self, state: &str) -> Result<Vec<StackRecord>, StoreError> {
        records(&mut *self.sql, "name = $1 OR state = $2", &[&self.stack, state]).await
    }

    /// Makes this name lead to `state`, as a primary name.
    pub async fn lead_to(&mut self, state: &str, id_seed: &str) -> Result<(), StoreError> {
        sqlx::query("UPDATE stacks SET state = $2, primary_name = '', id_seed = $3 WHERE name = $1")
            .bind(&self.stack)
            .bind(state)
            .bind(id_seed)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    /// Fails if the state's rows have gone to another name since the caller looked.
    pub(super) async fn confirm_primary(&mut self) -> Result<(), StoreError> {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT {PRIMARY}")));
        let primary: String = query.bind(&self.stack).fetch_one(&mut *self.sql).await?;
        if primary == self.stack { Ok(()) } else { Err(StoreError::Renamed(primary)) }
    }
}

async fn records(
    connection: impl sqlx::Executor<'_, Database = sqlx::Any>,
    condition: &str,
    values: &[&str],
) -> Result<Vec<StackRecord>, StoreError> {
    let mut query = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT name, location, state, lineage, primary_name, id_seed, scanned_at FROM stacks
         WHERE {condition} ORDER BY name"
    )));
    for value in values {
        query = query.bind(*value);
    }
    let rows: Vec<(String, String, String, String, String, String, i64)> =
        query.fetch_all(connection).await?;
    let record =
        |(name, location, state, lineage, primary, seed, at): (String, _, _, _, _, _, _)| StackRecord {
            id_seed: optional_text(seed).unwrap_or_else(|| name.clone()),
            name,
            location,
            state: optional_text(state),
            lineage,
            primary: optional_text(primary),
            scanned_at: optional_time(at),
        };
    Ok(rows.into_iter().map(record).collect())
}
