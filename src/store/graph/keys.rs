//! The keys by which audit events name each stack's resources, as keyed digests.

use std::collections::BTreeSet;

use sqlx::AssertSqlSafe;

use super::surveys::VALUES_PER_QUERY;
use crate::drift::estate::cloud::Cloud;
use crate::graph::address::Address;
use crate::store::rows::{optional_text, parse};
use crate::store::{Store, StoreError, Transaction};

/// A resource of some stack, with one of its keys.
#[derive(Debug, Clone, PartialEq)]
pub struct KeyedResource {
    pub key_digest: String,
    pub stack: String,
    /// The name under which the findings of the stack's state are kept.
    pub primary: String,
    pub address: Address,
    pub subgraph: String,
    pub cloud: Cloud,
}

impl Transaction {
    /// Writes only the rows that differ. The stack has a survey.
    pub async fn store_keys(
        &mut self,
        digests: &BTreeSet<(Address, String)>,
        made_for: &str,
    ) -> Result<(), StoreError> {
        let current = digests.iter().map(|(address, digest)| (address.to_string(), digest.clone())).collect();
        self.store_pairs("resource_keys", "address, key_digest", &current).await?;
        sqlx::query("UPDATE surveys SET keys_made_for = $2 WHERE stack = $1")
            .bind(&self.stack)
            .bind(made_for)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }
}

impl Store {
    pub async fn has_keys_made_for(&self, stack: &str, made_for: &str) -> Result<bool, StoreError> {
        let query = sqlx::query("SELECT stack FROM surveys WHERE stack = $1 AND keys_made_for = $2");
        Ok(query.bind(stack).bind(made_for).fetch_optional(&self.pool).await?.is_some())
    }

    /// The resources of every stack that have one of these keys, once for each key.
    pub async fn resources_with_keys(&self, digests: &[&str]) -> Result<Vec<KeyedResource>, StoreError> {
        type Row = (String, String, String, String, String, String, String, String, String);
        let mut found = Vec::new();
        for batch in digests.chunks(VALUES_PER_QUERY) {
            let places: Vec<String> = (1..=batch.len()).map(|position| format!("${position}")).collect();
            // To SQLite, CROSS JOIN says to begin with the keys.
            let mut query = sqlx::query_as(AssertSqlSafe(format!(
                "SELECT k.key_digest, k.stack, s.primary_name, k.address, r.subgraph, l.provider, l.account, l.region, l.cloud_id
                 FROM resource_keys k CROSS JOIN resources r CROSS JOIN locations l CROSS JOIN stacks s
                 WHERE k.key_digest IN ({}) AND r.stack = k.stack AND r.address = k.address
                     AND l.stack = k.stack AND l.address = k.address AND s.name = k.stack",
                places.join(", ")
            )));
            for digest in batch {
                query = query.bind(*digest);
            }
            let rows: Vec<Row> = query.fetch_all(&self.pool).await?;
            for (key_digest, stack, primary, address, subgraph, provider, account, region, id) in rows {
                let [account, region, id] = [account, region, id].map(optional_text);
                found.push(KeyedResource {
                    key_digest,
                    primary: optional_text(primary).unwrap_or_else(|| stack.clone()),
                    stack,
                    address: parse(&address)?,
                    subgraph,
                    cloud: Cloud { provider, account, region, id, ..Cloud::default() },
                });
            }
        }
        Ok(found)
    }
}
