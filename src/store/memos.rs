//! JSON that one scan leaves for the next. Losing a memo costs time, never a finding.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, StoreError};

impl Store {
    /// A memo that another version wrote in another form counts as missing.
    pub async fn memo<T: DeserializeOwned>(&self, stack: &str, name: &str) -> Result<Option<T>, StoreError> {
        let value: Option<String> =
            sqlx::query_scalar("SELECT value FROM memos WHERE stack = $1 AND name = $2")
                .bind(stack)
                .bind(name)
                .fetch_optional(&self.pool)
                .await?;
        Ok(value.and_then(|value| serde_json::from_str(&value).ok()))
    }

    pub async fn leave_memo(
        &self,
        stack: &str,
        name: &str,
        value: &impl Serialize,
    ) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO memos (stack, name, value) VALUES ($1, $2, $3) ON CONFLICT (stack, name) DO UPDATE SET value = excluded.value")
            .bind(stack)
            .bind(name)
            .bind(serde_json::to_string(value)?)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
