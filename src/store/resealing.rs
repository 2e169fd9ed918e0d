//! Rewriting the texts that may hold a secret, and leaving no copy of the old ones in the database's files.

use sqlx::AssertSqlSafe;

use super::rows::like_literal;
use super::{Store, StoreError};

/// What a stored text is.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// A resource's object. The key is its address.
    Baseline,
    /// The grounds of a finding.
    Grounds,
    /// The record of a waiting plan. The key is its ID.
    Proposal,
    Json,
    Prose,
}

pub struct StoredText {
    pub key: String,
    pub text: String,
    column: &'static Column,
}

struct Column {
    table: &'static str,
    name: &'static str,
    content: Content,
    /// The column by which an index finds a row again, and its type.
    key: (&'static str, &'static str),
    /// Where a row can tell of several stacks, it has none.
    stack: Option<&'static str>,
}

const fn column(
    (table, name): (&'static str, &'static str),
    content: Content,
    key: (&'static str, &'static str),
    stack: Option<&'static str>,
) -> Column {
    Column { table, name, content, key, stack }
}

const STACK: Option<&str> = Some("stack");
static COLUMNS: [Column; 16] = [
    column(("baselines", "attributes"), Content::Baseline, ("address", "TEXT"), STACK),
    column(("findings", "evidence"), Content::Grounds, ("id", "TEXT"), STACK),
    column(("findings", "finding"), Content::Json, ("id", "TEXT"), STACK),
    column(("transactions", "detail"), Content::Json, ("id", "BIGINT"), STACK),
    column(("intents", "intent"), Content::Json, ("token", "BIGINT"), STACK),
    column(("caches", "value"), Content::Json, ("name", "TEXT"), STACK),
    column(("pull_requests", "record"), Content::Json, ("name", "TEXT"), STACK),
    column(("proposals", "record"), Content::Proposal, ("id", "TEXT"), STACK),
    column(("secret_records", "record"), Content::Json, ("stack", "TEXT"), STACK),
    column(("outbox", "alert"), Content::Json, ("id", "BIGINT"), None),
    column(("alert_edits", "edit"), Content::Json, ("id", "BIGINT"), None),
    column(("alert_records", "record"), Content::Json, ("scope", "TEXT"), None),
    column(("alert_posts", "posts"), Content::Json, ("scope", "TEXT"), None),
    column(("stacks", "error"), Content::Prose, ("name", "TEXT"), Some("name")),
    column(("subgraphs", "detail"), Content::Prose, ("name", "TEXT"), STACK),
    column(("notices", "detail"), Content::Prose, ("name", "TEXT"), STACK),
];

impl StoredText {
    pub fn content(&self) -> Content {
        self.column.content
    }
}

impl Store {
    /// Whether an earlier release wrote this database, and its secrets have yet to be taken out.
    pub async fn awaits_resealing(&self) -> Result<bool, StoreError> {
        self.has_setting("to_reseal").await
    }

    /// Rows that the earlier release deleted are still in the files, so those are due to be compacted.
    pub async fn end_resealing(&self) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO settings VALUES ('to_compact', '') ON CONFLICT DO NOTHING")
            .execute(&self.pool)
            .await?;
        sqlx::query("DELETE FROM settings WHERE name = 'to_reseal'").execute(&self.pool).await?;
        Ok(())
    }

    /// Every text that tells of the stack's resources.
    pub async fn stored_texts(&self, stack: &str) -> Result<Vec<StoredText>, StoreError> {
        let mention = format!("%\"stack\":{}%", like_literal(&serde_json::to_string(stack)?));
        let mut texts = Vec::new();
        for column in &COLUMNS {
            let Column { table, name, key: (key, _), .. } = column;
            let (condition, value) = match column.stack {
                Some(own) => (format!("{own} = $1"), stack),
                None => (format!("{name} LIKE $1 ESCAPE '!'"), mention.as_str()),
            };
            let query = format!("SELECT CAST({key} AS TEXT), {name} FROM {table} WHERE {condition}");
            let rows: Vec<(String, String)> =
                sqlx::query_as(AssertSqlSafe(query)).bind(value).fetch_all(&self.pool).await?;
            texts.extend(rows.into_iter().map(|(key, text)| StoredText { key, text, column }));
        }
        Ok(texts)
    }

    /// Replaces each text that is still as it was read.
    pub async fn replace_texts(
        &self,
        stack: &str,
        texts: &[(&StoredText, String)],
    ) -> Result<(), StoreError> {
        if texts.is_empty() {
            return Ok(());
        }
        let mut transaction = self.begin(stack).await?;
        // The log's trigger looks for the first of these, which no other transaction ever sees.
        sqlx::query(
            "INSERT INTO settings VALUES ('resealing', ''), ('to_compact', '') ON CONFLICT DO NOTHING",
        )
        .execute(&mut *transaction.sql)
        .await?;
        for (stored, text) in texts {
            let Column { table, name, key: (key, key_type), stack: own, .. } = stored.column;
            let update = format!(
                "UPDATE {table} SET {name} = $1 WHERE {key} = CAST($2 AS {key_type}) AND {name} = $3 AND {} = $4",
                own.unwrap_or("$4")
            );
            let query = sqlx::query(AssertSqlSafe(update)).bind(text).bind(&stored.key).bind(&stored.text);
            query.bind(stack).execute(&mut *transaction.sql).await?;
        }
        sqlx::query("DELETE FROM settings WHERE name = 'resealing'").execute(&mut *transaction.sql).await?;
        // The terms repeat the findings' values.
        transaction.index_findings().await?;
        transaction.advance_revision().await?;
        transaction.commit().await
    }

    /// Writes the files anew if texts were replaced, so that no free page, journal or dead row keeps one.
    pub async fn compact_if_due(&self) -> Result<(), StoreError> {
        if !self.has_setting("to_compact").await? {
            return Ok(());
        }
        if self.is_postgres {
            let mut tables: Vec<&str> = COLUMNS.iter().map(|column| column.table).collect();
            tables.dedup();
            // The planner's statistics hold samples of the rows.
            let vacuum = format!("VACUUM (FULL, ANALYZE) {}", tables.join(", "));
            sqlx::raw_sql(AssertSqlSafe(vacuum)).execute(&self.pool).await?;
        } else {
            sqlx::raw_sql("VACUUM").execute(&self.pool).await?;
            let (blocked, ..): (i64, i64, i64) =
                sqlx::query_as("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&self.pool).await?;
            if blocked != 0 {
                return Ok(());
            }
        }
        sqlx::query("DELETE FROM settings WHERE name = 'to_compact'").execute(&self.pool).await?;
        Ok(())
    }

    async fn has_setting(&self, name: &str) -> Result<bool, StoreError> {
        let query = sqlx::query_scalar("SELECT COUNT(*) FROM settings WHERE name = $1").bind(name);
        query.fetch_one(&self.pool).await.map(|count: i64| count > 0).map_err(Into::into)
    }
}
