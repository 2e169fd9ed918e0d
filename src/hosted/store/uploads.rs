//! Uploads that could not become the state. They may be the only record of a real change.

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::store::cipher::Cipher;
use crate::store::rows::time;
use crate::store::{StoreError, Transaction};

/// What an upload's body is bound to, in place of a row's name.
pub(super) const UPLOAD_ROW: &str = ":upload";

#[derive(Debug, Clone, Default, Serialize)]
pub struct KeptUpload {
    pub id: i64,
    /// The lock that it came under, if any.
    pub run: String,
    pub actor: String,
    /// The version that its writer started from.
    pub base: i64,
    pub reason: String,
    pub kept_at: DateTime<Utc>,
}

impl Transaction {
    /// Gives the upload's number. It takes the place, and the number, of one with the same `digest`.
    pub async fn keep_upload(
        &mut self,
        upload: &KeptUpload,
        text: &str,
        digest: &str,
        cipher: &Cipher,
    ) -> Result<i64, StoreError> {
        let body = cipher.seal(&self.stack, UPLOAD_ROW, text)?;
        let known = sqlx::query_scalar(
            "UPDATE kept_uploads SET body = $3 WHERE stack = $1 AND digest = $2 RETURNING id",
        );
        if let Some(id) =
            known.bind(&self.stack).bind(digest).bind(&body).fetch_optional(&mut *self.sql).await?
        {
            return Ok(id);
        }
        let id = sqlx::query_scalar(
            "INSERT INTO kept_uploads (stack, run, actor, base, reason, digest, body, kept_at)
             SELECT $1, $2, $3, $4, $5, $6, $7, now_ms FROM clock RETURNING id",
        )
        .bind(&self.stack)
        .bind(&upload.run)
        .bind(&upload.actor)
        .bind(upload.base)
        .bind(&upload.reason)
        .bind(digest)
        .bind(body);
        Ok(id.fetch_one(&mut *self.sql).await?)
    }

    /// The oldest first.
    pub async fn kept_uploads(&mut self) -> Result<Vec<KeptUpload>, StoreError> {
        let rows: Vec<(i64, String, String, i64, String, i64)> = sqlx::query_as(
            "SELECT id, run, actor, base, reason, kept_at FROM kept_uploads WHERE stack = $1 ORDER BY id",
        )
        .bind(&self.stack)
        .fetch_all(&mut *self.sql)
        .await?;
        let upload = |(id, run, actor, base, reason, at)| KeptUpload {
            id,
            run,
            actor,
            base,
            reason,
            kept_at: time(at),
        };
        Ok(rows.into_iter().map(upload).collect())
    }

    pub async fn kept_text(&mut self, id: i64, cipher: &Cipher) -> Result<String, StoreError> {
        let stored = sqlx::query_scalar("SELECT body FROM kept_uploads WHERE id = $1").bind(id);
        cipher.open(&self.stack, UPLOAD_ROW, stored.fetch_one(&mut *self.sql).await?)
    }

    pub async fn drop_upload(&mut self, id: i64) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM kept_uploads WHERE id = $1").bind(id).execute(&mut *self.sql).await?;
        Ok(())
    }
}
