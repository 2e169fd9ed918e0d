//! Browsers that are logged in. Every replica honours them, and a restart ends none.

use std::time::Duration;

use super::rows::milliseconds;
use super::{Store, StoreError};

impl Store {
    pub async fn open_login(&self, digest: &str, proof: &str, lasts: Duration) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM logins WHERE expires_at <= (SELECT now_ms FROM clock)")
            .execute(&self.pool)
            .await?;
        sqlx::query("INSERT INTO logins VALUES ($1, $2, (SELECT now_ms FROM clock) + $3)")
            .bind(digest)
            .bind(proof)
            .bind(milliseconds(lasts))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn proof_of_login(&self, digest: &str) -> Result<Option<String>, StoreError> {
        let query =
            "SELECT proof FROM logins WHERE cookie_digest = $1 AND expires_at > (SELECT now_ms FROM clock)";
        Ok(sqlx::query_scalar(query).bind(digest).fetch_optional(&self.pool).await?)
    }

    pub async fn close_login(&self, digest: &str) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM logins WHERE cookie_digest = $1").bind(digest).execute(&self.pool).await?;
        Ok(())
    }
}
