//! Moving what belongs to a state from one of its names to another. Each method takes from `former` for the
//! transaction's own name, and needs the rows of both to be locked.

use std::collections::BTreeSet;

use serde_json::Value;

use super::rows::Cell;
use super::{StoreError, Transaction};
use crate::drift::judge::alias::merge;

/// In each, `$1` is the name that takes over and `$2` the former one.
const STATE: &[&str] = &[
    "UPDATE baselines SET stack = $1 WHERE stack = $2 AND NOT EXISTS (SELECT 1 FROM baselines WHERE stack = $1)",
    "DELETE FROM baselines WHERE stack = $2 AND stack <> $1",
    "INSERT INTO known_children SELECT $1, parent, kind, children FROM known_children WHERE stack = $2 ON CONFLICT DO NOTHING",
    "DELETE FROM known_children WHERE stack = $2 AND stack <> $1",
    "INSERT INTO writes SELECT $1, address, id, at, record FROM writes WHERE stack = $2 ON CONFLICT DO NOTHING",
    "DELETE FROM probes WHERE stack = $2 AND stack <> $1",
    "DELETE FROM holds WHERE stack = $2 AND stack <> $1",
    "UPDATE intents SET stack = $1 WHERE stack = $2",
    "INSERT INTO pull_requests SELECT $1, name, record FROM pull_requests WHERE stack = $2 ON CONFLICT DO NOTHING",
    "DELETE FROM pull_requests WHERE stack = $2 AND stack <> $1",
    "INSERT INTO caches SELECT $1, name, value FROM caches WHERE stack = $2 ON CONFLICT DO NOTHING",
    "INSERT INTO provider_versions SELECT $1, provider, serial, with_state, in_use FROM provider_versions
     WHERE stack = $2 AND NOT EXISTS (SELECT 1 FROM provider_versions WHERE stack = $1)",
    "INSERT INTO seen_locks SELECT $1, holder, first_seen FROM seen_locks WHERE stack = $2 ON CONFLICT DO NOTHING",
    "INSERT INTO locks_in_doubt SELECT $1, token, serial FROM locks_in_doubt WHERE stack = $2 ON CONFLICT DO NOTHING",
    "INSERT INTO rescued_files SELECT $1, host, file, serial FROM rescued_files WHERE stack = $2 ON CONFLICT DO NOTHING",
    "INSERT INTO secret_records SELECT $1, record FROM secret_records WHERE stack = $2 ON CONFLICT DO NOTHING",
    "UPDATE stacks SET primary_name = $1 WHERE (name = $2 OR primary_name = $2) AND name <> $1",
];
const GRAPH: &[&str] = &[
    "UPDATE resources SET stack = $1 WHERE stack = $2 AND NOT EXISTS (SELECT 1 FROM resources WHERE stack = $1)",
    "DELETE FROM resources WHERE stack = $2 AND stack <> $1",
    "DELETE FROM dependencies WHERE stack = $2 AND stack <> $1",
    "DELETE FROM surveys WHERE stack = $2 AND stack <> $1",
    "DELETE FROM locations WHERE stack = $2 AND stack <> $1",
    "DELETE FROM resource_keys WHERE stack = $2 AND stack <> $1",
    "DELETE FROM bursts WHERE stack = $2 AND stack <> $1",
    "DELETE FROM subgraphs WHERE stack = $2 AND stack <> $1",
    "UPDATE stacks SET status = '', error = '', scanned_at = 0, failures = 0, throttled = 0, watched_since = 0
     WHERE name = $2 AND name <> $1",
];
const HOLDS: &[&str] = &["INSERT INTO holds (stack, pattern, reason, actor, expires_at)
     SELECT $1, pattern, reason, actor, expires_at FROM holds WHERE stack = $2
     ON CONFLICT (stack, pattern) DO UPDATE
     SET reason = excluded.reason, actor = excluded.actor, expires_at = excluded.expires_at
     WHERE excluded.expires_at > holds.expires_at"];
/// A name that has no finding yet goes on with the former one's IDs.
const ID_SEED: &[&str] = &["UPDATE stacks
     SET id_seed = (SELECT CASE id_seed WHEN '' THEN name ELSE id_seed END FROM stacks WHERE name = $2)
     WHERE name = $1 AND NOT EXISTS (SELECT 1 FROM findings WHERE stack = $1)"];

impl Transaction {
    /// Takes the findings, baselines, holds and unfinished applies, and makes `former` an alias.
    pub async fn take_state_from(&mut self, former: &str, actor: &str) -> Result<(), StoreError> {
        self.run_for(former, ID_SEED).await?;
        self.take_findings_from(former, actor).await?;
        self.copy_holds_from(former).await?;
        self.run_for(former, STATE).await
    }

    /// For a name that is no longer scanned. With its graph, the subgraphs keep their names.
    pub async fn take_graph_from(&mut self, former: &str) -> Result<(), StoreError> {
        self.run_for(former, GRAPH).await
    }

    /// Of two holds with one pattern, the longer stays.
    pub async fn copy_holds_from(&mut self, former: &str) -> Result<(), StoreError> {
        self.run_for(former, HOLDS).await
    }

    async fn take_findings_from(&mut self, former: &str, actor: &str) -> Result<(), StoreError> {
        let own = self.open_findings().await?;
        let rows: Vec<(String, String)> = sqlx::query_as("SELECT id, finding FROM findings WHERE stack = $1")
            .bind(former)
            .fetch_all(&mut *self.sql)
            .await?;
        let mut moved = Vec::new();
        for (id, text) in rows {
            let mut finding: serde_json::Map<String, Value> = serde_json::from_str(&text)?;
            finding.insert("stack".to_owned(), self.stack.clone().into());
            moved.push([Cell::Text(id), Cell::text(&self.stack), Cell::text(Value::Object(finding))]);
        }
        self.execute_for_rows(
            "UPDATE findings SET stack = moved.column2, finding = moved.column3 FROM (VALUES {rows}) AS moved
             WHERE id = moved.column1",
            moved,
        )
        .await?;
        let all = self.open_findings().await?;
        let own_ids: BTreeSet<&String> = own.iter().map(|own| &own.finding.id).collect();
        let taken: Vec<_> = all.iter().filter(|one| !own_ids.contains(&one.finding.id)).cloned().collect();
        self.store_judgement(&merge(&own, &taken), &all, actor).await
    }

    async fn run_for(&mut self, former: &str, statements: &[&'static str]) -> Result<(), StoreError> {
        for statement in statements {
            sqlx::query(*statement).bind(&self.stack).bind(former).execute(&mut *self.sql).await?;
        }
        Ok(())
    }
}
