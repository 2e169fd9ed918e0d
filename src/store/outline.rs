//! A stack's subgraphs as the last snapshot left them: what is in each, and how they hang together.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::names::PRIMARY;
use super::rows::like_literal;
use super::{Store, StoreError};

impl Store {
    /// For each subgraph, the others that it depends on directly.
    pub async fn subgraph_dependencies(
        &self,
        stack: &str,
    ) -> Result<BTreeMap<String, BTreeSet<String>>, StoreError> {
        let read = |query: &'static str| {
            sqlx::query_as::<_, (String, String)>(query).bind(stack).fetch_all(&self.pool)
        };
        let homes =
            read("SELECT DISTINCT resource, subgraph FROM resources WHERE stack = $1 AND subgraph <> ''");
        let mut subgraphs_of: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (resource, subgraph) in homes.await? {
            subgraphs_of.entry(resource).or_default().push(subgraph);
        }
        let mut needs: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for (resource, depends_on) in
            read("SELECT resource, depends_on FROM dependencies WHERE stack = $1").await?
        {
            for name in subgraphs_of.get(&resource).into_iter().flatten() {
                let others =
                    subgraphs_of.get(&depends_on).into_iter().flatten().filter(|other| *other != name);
                needs.entry(name.clone()).or_default().extend(others.cloned());
            }
        }
        Ok(needs)
    }

    /// The first few addresses in a subgraph.
    pub async fn members(&self, stack: &str, subgraph: &str, limit: i64) -> Result<Vec<String>, StoreError> {
        let query =
            "SELECT address FROM resources WHERE stack = $1 AND subgraph = $2 ORDER BY address LIMIT $3";
        Ok(sqlx::query_scalar(query).bind(stack).bind(subgraph).bind(limit).fetch_all(&self.pool).await?)
    }

    /// The resources whose last judged values hold this text anywhere, in any letter case: the
    /// subgraph and the sealed values of each.
    pub async fn resources_mentioning(
        &self,
        stack: &str,
        text: &str,
    ) -> Result<Vec<(String, Value)>, StoreError> {
        let spelled = serde_json::to_string(text)?;
        let rows: Vec<(String, String)> = sqlx::query_as(sqlx::AssertSqlSafe(format!(
            "SELECT subgraph, attributes FROM baselines JOIN resources USING (address)
             WHERE baselines.stack = {PRIMARY} AND resources.stack = $1 AND subgraph <> ''
                 AND lower(attributes) LIKE lower($2) ESCAPE '!'"
        )))
        .bind(stack)
        .bind(format!("%{}%", like_literal(&spelled[1..spelled.len() - 1])))
        .fetch_all(&self.pool)
        .await?;
        rows.into_iter().map(|(subgraph, values)| Ok((subgraph, serde_json::from_str(&values)?))).collect()
    }
}
