//! States that an engine could not store after an apply. They hold secrets, so they are always encrypted.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::cipher::Cipher;
use super::rows::time;
use super::{Store, StoreError, Transaction};
use crate::drift::secrets::DigestKey;

/// With its digest, what a body is bound to.
const PLACE: &str = "rescued state";

#[derive(Debug, Clone, Serialize)]
pub struct RescuedState {
    pub id: i64,
    pub stack: String,
    pub kept_at: DateTime<Utc>,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    /// The machine that has `file`, a copy.
    pub host: String,
    pub file: PathBuf,
    /// Of the state that the apply began with.
    pub serial: u64,
    /// How to store that file, for a person.
    pub advice: String,
}

impl Transaction {
    /// Gives its number, and whether it is new: the same state is kept only once.
    pub async fn keep_rescued_state(
        &mut self,
        origin: &Origin,
        text: &str,
        key: &DigestKey,
    ) -> Result<(i64, bool), StoreError> {
        let digest = key.digest(&format!("{}\n{text}", self.stack));
        let known = sqlx::query_scalar("SELECT id FROM rescued_states WHERE digest = $1").bind(&digest);
        if let Some(id) = known.fetch_optional(&mut *self.sql).await? {
            return Ok((id, false));
        }
        let id = sqlx::query_scalar(
            "INSERT INTO rescued_states (stack, digest, origin, body, kept_at)
             SELECT $1, $2, $3, $4, now_ms FROM clock RETURNING id",
        )
        .bind(&self.stack)
        .bind(&digest)
        .bind(serde_json::to_string(origin)?)
        .bind(cipher(key)?.seal(PLACE, &digest, text)?);
        Ok((id.fetch_one(&mut *self.sql).await?, true))
    }

    /// False if somebody else has dropped it already.
    pub async fn drop_rescued_state(&mut self, id: i64) -> Result<bool, StoreError> {
        let deleted = sqlx::query("DELETE FROM rescued_states WHERE id = $1").bind(id);
        Ok(deleted.execute(&mut *self.sql).await?.rows_affected() > 0)
    }
}

impl Store {
    /// Of all stacks, the oldest first.
    pub async fn rescued_states(&self) -> Result<Vec<RescuedState>, StoreError> {
        let rows: Vec<(i64, String, i64, String)> =
            sqlx::query_as("SELECT id, stack, kept_at, origin FROM rescued_states ORDER BY id")
                .fetch_all(&self.pool)
                .await?;
        let rescued = |(id, stack, at, origin): (i64, String, i64, String)| {
            Ok(RescuedState { id, stack, kept_at: time(at), origin: serde_json::from_str(&origin)? })
        };
        rows.into_iter().map(rescued).collect()
    }

    pub async fn rescued_text(&self, id: i64, key: &DigestKey) -> Result<Option<String>, StoreError> {
        let row = sqlx::query_as("SELECT digest, body FROM rescued_states WHERE id = $1").bind(id);
        let row: Option<(String, String)> = row.fetch_optional(&self.pool).await?;
        row.map(|(digest, body)| cipher(key)?.open(PLACE, &digest, body)).transpose()
    }
}

/// Made from the digest key, which every process that can open the database has, and which is not in it.
/// No stored digest is of these texts.
fn cipher(key: &DigestKey) -> Result<Cipher, StoreError> {
    let halves = [1, 2].map(|half| key.digest(&format!("\0the key of rescued states, half {half}")));
    Cipher::new(Some(&halves.concat().into()), &[])
}
