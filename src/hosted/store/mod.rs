//! Hosted states: their rows, and every earlier version of those.
//!
//! A row carries the version that wrote it, and moves to `state_history` when it is replaced. So any
//! version is read by one statement, which sees the same rows whatever is written meanwhile.

pub mod history;
pub mod runs;
pub mod uploads;

use std::collections::BTreeSet;

use futures_util::TryStreamExt;
use serde_json::json;

use super::model::merge::is_notable;
use super::model::{Document, address_of};
use crate::drift::secrets::DigestKey;
use crate::graph::locks::Purpose;
use crate::store::cipher::Cipher;
use crate::store::log::{Entry, EntryKind, listing};
use crate::store::rows::Cell;
use crate::store::{Store, StoreError, Transaction};

/// Who makes a write, and with what.
pub struct Writer<'a> {
    /// A token's name, or a local user.
    pub actor: &'a str,
    /// Who the client says it is.
    pub who: &'a str,
    pub operation: &'a str,
    /// The lock that it holds, if any.
    pub run: &'a str,
}

/// The statements that keep rows of `$table` as history, and that delete them.
macro_rules! retiring {
    ($table:literal) => {
        [
            concat!(
                "INSERT INTO state_history (stack, replaced_in, address, version, body)
                 SELECT own.stack, listed.column3, own.address, own.version, own.body
                 FROM (VALUES {rows}) AS listed CROSS JOIN ",
                $table,
                " AS own WHERE own.stack = listed.column1 AND own.address = listed.column2"
            ),
            concat!(
                "DELETE FROM ",
                $table,
                " WHERE (stack, address) IN (SELECT column1, column2 FROM (VALUES {rows}) AS listed)"
            ),
        ]
    };
}

impl Store {
    /// Keeps every other writer of this state out, those that lock rows included.
    pub async fn begin_hosted(&self, stack: &str) -> Result<Transaction, StoreError> {
        let mut transaction = self.begin_unlocked(stack).await?;
        sqlx::query(
            "INSERT INTO hosted_states (stack) VALUES ($1)
             ON CONFLICT (stack) DO UPDATE SET version = hosted_states.version",
        )
        .bind(stack)
        .execute(&mut *transaction.sql)
        .await?;
        Ok(transaction)
    }
}

impl Transaction {
    /// Zero while there is no state.
    pub async fn state_version(&mut self) -> Result<i64, StoreError> {
        let version =
            sqlx::query_scalar("SELECT version FROM hosted_states WHERE stack = $1").bind(&self.stack);
        Ok(version.fetch_optional(&mut *self.sql).await?.unwrap_or(0))
    }

    pub async fn state_is_encrypted(&mut self) -> Result<bool, StoreError> {
        let found =
            sqlx::query("SELECT version FROM state_parts WHERE stack = $1 AND address = ':encrypted'");
        Ok(found.bind(&self.stack).fetch_optional(&mut *self.sql).await?.is_some())
    }

    /// Empty for a version that does not exist.
    pub async fn document(&mut self, version: i64, cipher: &Cipher) -> Result<Document, StoreError> {
        let head: Option<(String, i64)> =
            sqlx::query_as("SELECT lineage, serial FROM state_versions WHERE stack = $1 AND version = $2")
                .bind(&self.stack)
                .bind(version)
                .fetch_optional(&mut *self.sql)
                .await?;
        let Some((lineage, serial)) = head else { return Ok(Document::default()) };
        let mut stored = sqlx::query_as::<_, (String, String)>(
            "SELECT address, body FROM resources WHERE stack = $1 AND version <= $2
             UNION ALL SELECT address, body FROM state_parts WHERE stack = $1 AND version <= $2
             UNION ALL SELECT address, body FROM state_history WHERE stack = $1 AND replaced_in > $2 AND version <= $2",
        )
        .bind(&self.stack)
        .bind(version)
        .fetch(&mut *self.sql);
        // Each row is opened while the database reads on, and the sealed state is never in memory whole.
        let mut rows = Vec::new();
        while let Some((row, sealed)) = stored.try_next().await? {
            let body = cipher.open(&self.stack, &row, sealed)?;
            rows.push((row, body));
        }
        Ok(Document { lineage, serial: serial.cast_unsigned(), rows: rows.into_iter().collect() })
    }

    /// Stores the rows in which `next` differs from `current` as a new version, and gives its number.
    pub async fn write_document(
        &mut self,
        current: &Document,
        next: &Document,
        writer: &Writer<'_>,
        cipher: &Cipher,
        key: &DigestKey,
    ) -> Result<i64, StoreError> {
        let version: i64 = sqlx::query_scalar(
            "UPDATE hosted_states SET version = version + 1 WHERE stack = $1 RETURNING version",
        )
        .bind(&self.stack)
        .fetch_one(&mut *self.sql)
        .await?;
        let stack = self.stack.clone();
        let changed = current.differences(next);
        let cells = |row: &str| [Cell::text(&stack), Cell::text(row), Cell::Integer(version)];

        let replaced = changed.iter().filter(|row| current.rows.contains_key(**row));
        let (instances, parts): (Vec<&&String>, Vec<_>) = replaced.partition(|row| address_of(row).is_some());
        for (rows, statements) in [(instances, retiring!("resources")), (parts, retiring!("state_parts"))] {
            for statement in statements {
                self.execute_for_rows(statement, rows.iter().map(|row| cells(row)).collect()).await?;
            }
        }
        let (mut instances, mut parts) = (Vec::new(), Vec::new());
        for (row, body) in changed.iter().filter_map(|row| next.rows.get_key_value(*row)) {
            let [stack_cell, row_cell, version] = cells(row);
            let sealed = Cell::Text(cipher.seal(&stack, row, body)?);
            match address_of(row) {
                None => parts.push([stack_cell, row_cell, version, sealed]),
                Some(address) => {
                    let (resource, digest) = (Cell::text(address.resource()), Cell::Text(key.digest(body)));
                    instances.push([stack_cell, row_cell, version, sealed, resource, digest, Cell::text("")]);
                }
            }
        }
        self.execute_for_rows(
            "INSERT INTO resources (stack, address, version, body, resource, digest, subgraph) VALUES {rows}",
            instances,
        )
        .await?;
        self.execute_for_rows("INSERT INTO state_parts (stack, address, version, body) VALUES {rows}", parts)
            .await?;
        self.store_dependencies(&next.graph()).await?;

        let change = |row: &String| match (current.rows.contains_key(row), next.rows.contains_key(row)) {
            (false, _) => "added",
            (true, true) => "changed",
            (true, false) => "removed",
        };
        let changes: Vec<_> =
            changed.into_iter().filter(|row| is_notable(row)).map(|row| (row, change(row))).collect();
        self.record_version(version, next, &changes, writer).await?;
        Ok(version)
    }

    async fn record_version(
        &mut self,
        version: i64,
        document: &Document,
        changes: &[(&String, &str)],
        writer: &Writer<'_>,
    ) -> Result<(), StoreError> {
        let cells = |(row, change): &(&String, &str)| {
            [Cell::text(&self.stack), Cell::Integer(version), Cell::text(row), Cell::text(change)]
        };
        let rows = changes.iter().map(cells).collect();
        self.execute_for_rows(
            "INSERT INTO state_changes (stack, version, address, change) VALUES {rows}",
            rows,
        )
        .await?;
        let list = |wanted: &str| {
            let rows = changes.iter().filter(|(_, change)| *change == wanted);
            listing(&Vec::from_iter(rows.map(|(row, _)| row)))
        };
        let detail = json!({
            "version": version, "serial": document.serial, "who": writer.who, "operation": writer.operation,
            "added": list("added"), "changed": list("changed"), "removed": list("removed"),
        });
        let answers: i64 = sqlx::query_scalar(
            "SELECT COUNT(*) FROM state_runs JOIN leases ON leases.token = state_runs.token
             WHERE state_runs.stack = $1 AND id = $2 AND purpose = $3",
        )
        .bind(&self.stack)
        .bind(writer.run)
        .bind(Purpose::Revert.to_string())
        .fetch_one(&mut *self.sql)
        .await?;
        let kind = if answers > 0 { EntryKind::AnswerStored } else { EntryKind::StateWrite };
        self.log(&Entry { kind, actor: writer.actor, subject: "", detail }).await?;
        sqlx::query(
            "INSERT INTO state_versions (stack, version, lineage, serial, run, entry)
             VALUES ($1, $2, $3, $4, $5, (SELECT MAX(id) FROM transactions WHERE stack = $1 AND subject = ''))",
        )
        .bind(&self.stack)
        .bind(version)
        .bind(&document.lineage)
        .bind(document.serial.cast_signed())
        .bind(writer.run)
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    /// The rows that writes after `version` have changed, but for those made under the lock `own_run`.
    pub async fn moved_since(&mut self, version: i64, own_run: &str) -> Result<BTreeSet<String>, StoreError> {
        let rows: Vec<String> = sqlx::query_scalar(
            "SELECT address FROM state_changes WHERE stack = $1 AND version > $2 AND version NOT IN
                 (SELECT version FROM state_versions WHERE stack = $1 AND version > $2 AND run = $3 AND run <> '')",
        )
        .bind(&self.stack)
        .bind(version)
        .bind(own_run)
        .fetch_all(&mut *self.sql)
        .await?;
        Ok(rows.into_iter().collect())
    }
}
