//! JSON that one scan leaves for the next. Losing it costs time, or repeats a note. What must not be
//! forgotten is in `facts`.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, StoreError};

/// One value for each stack.
pub struct Cache<T> {
    name: &'static str,
    holds: PhantomData<fn() -> T>,
}

impl<T> Cache<T> {
    pub const fn named(name: &'static str) -> Cache<T> {
        Cache { name, holds: PhantomData }
    }
}

impl Store {
    /// A value that another version wrote in another form counts as missing.
    pub async fn cached<T: DeserializeOwned>(
        &self,
        stack: &str,
        cache: Cache<T>,
    ) -> Result<Option<T>, StoreError> {
        let value: Option<String> =
            sqlx::query_scalar("SELECT value FROM caches WHERE stack = $1 AND name = $2")
                .bind(stack)
                .bind(cache.name)
                .fetch_optional(&self.pool)
                .await?;
        Ok(value.and_then(|value| serde_json::from_str(&value).ok()))
    }

    pub async fn cache<T: Serialize>(
        &self,
        stack: &str,
        cache: Cache<T>,
        value: &T,
    ) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO caches (stack, name, value) VALUES ($1, $2, $3) ON CONFLICT (stack, name) DO UPDATE SET value = excluded.value")
            .bind(stack)
            .bind(cache.name)
            .bind(serde_json::to_string(value)?)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
