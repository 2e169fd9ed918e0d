//! Browsers that are logged in, or about to be. Every replica honours them, and a restart ends none.

use std::time::Duration;

use super::rows::{milliseconds, optional_text};
use super::{Store, StoreError};

/// Anybody can begin a login, so what that stores is bounded. Over this, the oldest lose their way back.
const MOST_RETURNS: i64 = 1000;

pub struct StoredLogin {
    pub proof: String,
    /// None for a login with a token.
    pub person: Option<String>,
}

impl Store {
    pub async fn open_login(
        &self,
        digest: &str,
        login: &StoredLogin,
        lasts: Duration,
    ) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM logins WHERE expires_at <= (SELECT now_ms FROM clock)")
            .execute(&self.pool)
            .await?;
        sqlx::query("INSERT INTO logins VALUES ($1, $2, (SELECT now_ms FROM clock) + $3, $4)")
            .bind(digest)
            .bind(&login.proof)
            .bind(milliseconds(lasts))
            .bind(login.person.as_deref().unwrap_or_default())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn login(&self, digest: &str) -> Result<Option<StoredLogin>, StoreError> {
        let query = "SELECT proof, person FROM logins WHERE cookie_digest = $1 AND expires_at > (SELECT now_ms FROM clock)";
        let row: Option<(String, String)> =
            sqlx::query_as(query).bind(digest).fetch_optional(&self.pool).await?;
        Ok(row.map(|(proof, person)| StoredLogin { proof, person: optional_text(person) }))
    }

    pub async fn close_login(&self, digest: &str) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM logins WHERE cookie_digest = $1").bind(digest).execute(&self.pool).await?;
        Ok(())
    }

    /// False if somebody else has had that name.
    pub async fn claim_name(&self, name: &str, identity: &str) -> Result<bool, StoreError> {
        let claim = sqlx::query("INSERT INTO people VALUES ($1, $2) ON CONFLICT DO NOTHING");
        claim.bind(name).bind(identity).execute(&self.pool).await?;
        let holder = sqlx::query_scalar("SELECT identity_digest FROM people WHERE name = $1");
        let holder: String = holder.bind(name).fetch_one(&self.pool).await?;
        Ok(holder == identity)
    }

    pub async fn keep_return(&self, digest: &str, path: &str, lasts: Duration) -> Result<(), StoreError> {
        sqlx::query(
            "DELETE FROM login_returns WHERE expires_at <= (SELECT now_ms FROM clock)
             OR attempt_digest NOT IN (SELECT attempt_digest FROM login_returns ORDER BY expires_at DESC LIMIT $1)",
        )
        .bind(MOST_RETURNS - 1)
        .execute(&self.pool)
        .await?;
        sqlx::query("INSERT INTO login_returns VALUES ($1, $2, (SELECT now_ms FROM clock) + $3)")
            .bind(digest)
            .bind(path)
            .bind(milliseconds(lasts))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn take_return(&self, digest: &str) -> Result<Option<String>, StoreError> {
        let query = sqlx::query_scalar("DELETE FROM login_returns WHERE attempt_digest = $1 RETURNING path");
        Ok(query.bind(digest).fetch_all(&self.pool).await?.pop())
    }
}
