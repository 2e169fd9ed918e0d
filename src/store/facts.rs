//! What scans have learnt of a stack and could not find out again. A damaged row is an error, and a process
//! that has lost its scan lease writes none.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::{DateTime, Utc};

use super::rows::{Cell, optional_text, time};
use super::{Store, StoreError};
use crate::drift::judge::ProviderVersions;
use crate::drift::secrets::record::SecretRecord;

/// The backend's lock as a scan saw it.
#[derive(Debug, Clone, PartialEq)]
pub struct SeenLock {
    /// All that tells this lock from the next one.
    pub lock: String,
    pub first_seen: DateTime<Utc>,
}

/// By an interrupted apply's token: the state's serial after the interruption.
pub type LocksInDoubt = BTreeMap<i64, u64>;

/// A state that release 0.1.0 rescued, which it kept only as a file.
#[derive(Debug, PartialEq)]
pub struct RescuedFile {
    pub host: String,
    pub file: PathBuf,
    /// Of the state that the apply began with.
    pub serial: u64,
}

impl Store {
    pub async fn provider_versions(&self, stack: &str) -> Result<ProviderVersions, StoreError> {
        let query = "SELECT provider, serial, with_state, in_use FROM provider_versions WHERE stack = $1";
        let rows: Vec<(String, i64, String, String)> =
            sqlx::query_as(query).bind(stack).fetch_all(&self.pool).await?;
        let mut versions = ProviderVersions::default();
        for (provider, serial, with_state, in_use) in rows {
            versions.serial = serial.cast_unsigned();
            versions.current.extend(optional_text(in_use).map(|version| (provider.clone(), version)));
            versions.with_state.insert(provider, with_state);
        }
        Ok(versions)
    }

    pub async fn store_provider_versions(
        &self,
        stack: &str,
        versions: &ProviderVersions,
    ) -> Result<(), StoreError> {
        let mut rows = Vec::new();
        for (provider, with_state) in &versions.with_state {
            let in_use = versions.current.get(provider).cloned().unwrap_or_default();
            let serial = Cell::Integer(versions.serial.cast_signed());
            rows.push([
                Cell::text(stack),
                Cell::text(provider),
                serial,
                Cell::text(with_state),
                Cell::Text(in_use),
            ]);
        }
        let delete = "DELETE FROM provider_versions WHERE stack = $1";
        self.replace_rows(stack, delete, "INSERT INTO provider_versions VALUES {rows}", rows).await
    }

    pub async fn seen_lock(&self, stack: &str) -> Result<Option<SeenLock>, StoreError> {
        let query = sqlx::query_as("SELECT holder, first_seen FROM seen_locks WHERE stack = $1").bind(stack);
        let row: Option<(String, i64)> = query.fetch_optional(&self.pool).await?;
        Ok(row.map(|(lock, first_seen)| SeenLock { lock, first_seen: time(first_seen) }))
    }

    pub async fn store_seen_lock(&self, stack: &str, seen: Option<&SeenLock>) -> Result<(), StoreError> {
        let row = seen.map(|seen| {
            [Cell::text(stack), Cell::text(&seen.lock), Cell::Integer(seen.first_seen.timestamp_millis())]
        });
        let delete = "DELETE FROM seen_locks WHERE stack = $1";
        self.replace_rows(stack, delete, "INSERT INTO seen_locks VALUES {rows}", Vec::from_iter(row)).await
    }

    pub async fn locks_in_doubt(&self, stack: &str) -> Result<LocksInDoubt, StoreError> {
        let query = sqlx::query_as("SELECT token, serial FROM locks_in_doubt WHERE stack = $1").bind(stack);
        let rows: Vec<(i64, i64)> = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(token, serial)| (token, serial.cast_unsigned())).collect())
    }

    pub async fn store_locks_in_doubt(&self, stack: &str, locks: &LocksInDoubt) -> Result<(), StoreError> {
        let rows = locks.iter().map(|(token, serial)| {
            [Cell::text(stack), Cell::Integer(*token), Cell::Integer(serial.cast_signed())]
        });
        let delete = "DELETE FROM locks_in_doubt WHERE stack = $1";
        self.replace_rows(stack, delete, "INSERT INTO locks_in_doubt VALUES {rows}", rows.collect()).await
    }

    pub async fn rescued_file(&self, stack: &str) -> Result<Option<RescuedFile>, StoreError> {
        let query =
            sqlx::query_as("SELECT host, file, serial FROM rescued_files WHERE stack = $1").bind(stack);
        let row: Option<(String, String, i64)> = query.fetch_optional(&self.pool).await?;
        Ok(row.map(|(host, file, serial)| RescuedFile {
            host,
            file: file.into(),
            serial: serial.cast_unsigned(),
        }))
    }

    pub async fn forget_rescued_file(&self, stack: &str) -> Result<(), StoreError> {
        let mut transaction = self.begin(stack).await?;
        sqlx::query("DELETE FROM rescued_files WHERE stack = $1")
            .bind(stack)
            .execute(&mut *transaction.sql)
            .await?;
        transaction.commit().await
    }

    pub async fn secret_record(&self, stack: &str) -> Result<SecretRecord, StoreError> {
        let query = sqlx::query_scalar("SELECT record FROM secret_records WHERE stack = $1").bind(stack);
        let record: Option<String> = query.fetch_optional(&self.pool).await?;
        Ok(record.map(|record| serde_json::from_str(&record)).transpose()?.unwrap_or_default())
    }

    pub async fn store_secret_record(&self, stack: &str, record: &SecretRecord) -> Result<(), StoreError> {
        let row = [Cell::text(stack), Cell::Text(serde_json::to_string(record)?)];
        let delete = "DELETE FROM secret_records WHERE stack = $1";
        self.replace_rows(stack, delete, "INSERT INTO secret_records VALUES {rows}", vec![row]).await
    }

    async fn replace_rows<const WIDTH: usize>(
        &self,
        stack: &str,
        delete: &'static str,
        insert: &'static str,
        rows: Vec<[Cell; WIDTH]>,
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin(stack).await?;
        sqlx::query(delete).bind(stack).execute(&mut *transaction.sql).await?;
        transaction.execute_for_rows(insert, rows).await?;
        transaction.commit().await
    }
}
