//! Looking back over a hosted state's versions, and bringing them all under its current key.

use serde::Serialize;
use sqlx::AssertSqlSafe;

use super::uploads::UPLOAD_ROW;
use crate::store::cipher::Cipher;
use crate::store::log::LoggedEntry;
use crate::store::{StoreError, Transaction};

/// What one write did to one row.
#[derive(Debug, Clone, Serialize)]
pub struct RowChange {
    pub address: String,
    pub change: String,
    #[serde(flatten)]
    pub entry: LoggedEntry,
}

/// An address and its change, followed by the log's entry.
type ChangeRow = (String, String, i64, i64, String, String, String, String);

impl Transaction {
    /// The newest `limit` changes to this row, or to any instance of this resource, oldest first.
    pub async fn changes_to(&mut self, row: &str, limit: i64) -> Result<Vec<RowChange>, StoreError> {
        let rows: Vec<ChangeRow> = sqlx::query_as(
            "SELECT address, change, id, at, actor, kind, subject, detail FROM state_changes AS changes
             JOIN state_versions AS versions ON versions.stack = changes.stack AND versions.version = changes.version
             JOIN transactions ON id = entry
             WHERE changes.stack = $1 AND (address = $2 OR substr(address, 1, length($3)) = $3)
             ORDER BY changes.version DESC, address DESC LIMIT $4",
        )
        .bind(&self.stack)
        .bind(row)
        .bind(format!("{row}["))
        .bind(limit)
        .fetch_all(&mut *self.sql)
        .await?;
        let change = |(address, change, id, at, actor, kind, subject, detail)| {
            let entry = LoggedEntry::from_row((id, at, actor, kind, subject, detail))?;
            Ok(RowChange { address, change, entry })
        };
        rows.into_iter().rev().map(change).collect()
    }

    pub async fn lineage_at(&mut self, version: i64) -> Result<Option<String>, StoreError> {
        let lineage =
            sqlx::query_scalar("SELECT lineage FROM state_versions WHERE stack = $1 AND version = $2");
        Ok(lineage.bind(&self.stack).bind(version).fetch_optional(&mut *self.sql).await?)
    }

    /// The newest version with a serial below this one: the best guess at where a writer without a lock began.
    pub async fn version_before(&mut self, serial: u64) -> Result<i64, StoreError> {
        let version = sqlx::query_scalar(
            "SELECT version FROM state_versions WHERE stack = $1 AND serial < $2 ORDER BY version DESC LIMIT 1",
        );
        Ok(version
            .bind(&self.stack)
            .bind(serial.cast_signed())
            .fetch_optional(&mut *self.sql)
            .await?
            .unwrap_or(0))
    }

    /// Stores anew every body that is not under the current key, and says how many there were.
    pub async fn reencrypt(&mut self, cipher: &Cipher) -> Result<usize, StoreError> {
        let (pattern, should_match) = cipher.up_to_date();
        let test = if should_match { "NOT LIKE" } else { "LIKE" };
        let upload_row = format!("'{UPLOAD_ROW}'");
        let mut count = 0;
        for (table, name, number) in [
            ("resources", "address", "version"),
            ("state_parts", "address", "version"),
            ("state_history", "address", "replaced_in"),
            ("kept_uploads", upload_row.as_str(), "id"),
        ] {
            let select =
                format!("SELECT {name}, {number}, body FROM {table} WHERE stack = $1 AND body {test} $2");
            let update =
                format!("UPDATE {table} SET body = $4 WHERE stack = $1 AND {name} = $2 AND {number} = $3");
            let rows: Vec<(String, i64, String)> = sqlx::query_as(AssertSqlSafe(select))
                .bind(&self.stack)
                .bind(&pattern)
                .fetch_all(&mut *self.sql)
                .await?;
            count += rows.len();
            for (row, number, stored) in rows {
                let sealed = cipher.seal(&self.stack, &row, &cipher.open(&self.stack, &row, stored)?)?;
                let query =
                    sqlx::query(AssertSqlSafe(update.clone())).bind(&self.stack).bind(row).bind(number);
                query.bind(sealed).execute(&mut *self.sql).await?;
            }
        }
        Ok(count)
    }
}
