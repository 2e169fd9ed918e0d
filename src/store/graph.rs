//! A stack's state as rows. Scanned stacks keep a digest of each resource here, never its values.

mod keys;
mod surveys;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

pub use self::keys::KeyedResource;
use super::log::{Entry, EntryKind, listing};
use super::rows::{Cell, parse};
use super::{Store, StoreError, Transaction};
use crate::drift::model::answers::Verb;
use crate::graph::address::Address;
use crate::graph::dependencies::Graph;
use crate::graph::partition::Partition;
use crate::graph::state::State;

pub struct Snapshot<'a> {
    pub state: &'a State,
    pub graph: &'a Graph,
    pub partition: &'a Partition,
    /// A keyed digest of each instance.
    pub digests: &'a BTreeMap<Address, String>,
    pub answers: &'a [AnswerWrite],
}

/// A revert or an accept that may have written the state since the last snapshot.
pub struct AnswerWrite {
    pub answer: Verb,
    pub actor: String,
    /// All that it could have moved.
    pub addresses: BTreeSet<String>,
}

impl Transaction {
    /// The last partition: each managed instance with its subgraph.
    pub async fn subgraph_of(&mut self) -> Result<BTreeMap<Address, String>, StoreError> {
        subgraph_of(&mut *self.sql, &self.stack).await
    }

    /// Brings the rows up to date, writing only those that differ, and logs what moved in the state.
    pub async fn store_snapshot(&mut self, snapshot: &Snapshot<'_>, actor: &str) -> Result<(), StoreError> {
        let mut moved = self.store_resources(snapshot).await?;
        self.store_dependencies(snapshot.graph).await?;
        self.store_subgraphs(snapshot.partition).await?;
        let State { lineage, serial, .. } = snapshot.state;
        sqlx::query("UPDATE stacks SET lineage = $2, serial = $3 WHERE name = $1")
            .bind(&self.stack)
            .bind(lineage)
            .bind(serial.cast_signed())
            .execute(&mut *self.sql)
            .await?;
        for AnswerWrite { answer, actor, addresses } in snapshot.answers {
            let own = moved.each_mut().map(|all| all.extract_if(.., |it| addresses.contains(it)).collect());
            self.log_movement(
                EntryKind::AnswerStored,
                actor,
                json!({ "serial": serial, "answer": answer }),
                own,
            )
            .await?;
        }
        self.log_movement(EntryKind::Snapshot, actor, json!({ "serial": serial }), moved).await
    }

    async fn log_movement(
        &mut self,
        kind: EntryKind,
        actor: &str,
        mut detail: Value,
        [added, changed, removed]: [Vec<String>; 3],
    ) -> Result<(), StoreError> {
        if added.is_empty() && changed.is_empty() && removed.is_empty() {
            return Ok(());
        }
        for (how, addresses) in [("added", added), ("changed", changed), ("removed", removed)] {
            detail[how] = listing(&addresses);
        }
        self.log(&Entry { kind, actor, subject: "", detail }).await
    }

    /// Gives the addresses that were added, changed and removed.
    async fn store_resources(&mut self, snapshot: &Snapshot<'_>) -> Result<[Vec<String>; 3], StoreError> {
        let rows: Vec<(String, String, String)> =
            sqlx::query_as("SELECT address, subgraph, digest FROM resources WHERE stack = $1")
                .bind(&self.stack)
                .fetch_all(&mut *self.sql)
                .await?;
        let mut stored: BTreeMap<_, _> =
            rows.into_iter().map(|(address, subgraph, digest)| (address, (subgraph, digest))).collect();
        let (mut added, mut changed, mut writes) = (Vec::new(), Vec::new(), Vec::new());
        for (address, digest) in snapshot.digests {
            let (text, subgraph) =
                (address.to_string(), snapshot.partition.subgraph_of.get(address).map_or("", String::as_str));
            match stored.remove(&text) {
                Some((old_subgraph, old_digest)) if old_digest == *digest && old_subgraph == subgraph => {
                    continue;
                }
                Some((_, old_digest)) if old_digest == *digest => {}
                Some(_) => changed.push(text.clone()),
                None => added.push(text.clone()),
            }
            writes.push(
                [self.stack.as_str(), &text, &address.resource().to_string(), subgraph, digest]
                    .map(Cell::text),
            );
        }
        self.execute_for_rows(
            "INSERT INTO resources (stack, address, resource, subgraph, digest) VALUES {rows}
             ON CONFLICT (stack, address) DO UPDATE SET subgraph = excluded.subgraph, digest = excluded.digest",
            writes,
        )
        .await?;
        let gone = stored.keys().map(|address| [&self.stack, address].map(Cell::text)).collect();
        self.execute_for_rows("DELETE FROM resources WHERE (stack, address) IN (SELECT column1, column2 FROM (VALUES {rows}) AS gone)", gone)
            .await?;
        Ok([added, changed, stored.into_keys().collect()])
    }

    pub(crate) async fn store_dependencies(&mut self, graph: &Graph) -> Result<(), StoreError> {
        let edges =
            graph.edges().map(|(resource, depends_on)| (depends_on.to_string(), resource.to_string()));
        self.store_pairs("dependencies", "depends_on, resource", &edges.collect()).await
    }

    /// Makes `current` the stack's rows in a table with two more columns, and writes only those that differ.
    async fn store_pairs(
        &mut self,
        table: &'static str,
        columns: &'static str,
        current: &BTreeSet<(String, String)>,
    ) -> Result<(), StoreError> {
        let query = sqlx::query_as(AssertSqlSafe(format!("SELECT {columns} FROM {table} WHERE stack = $1")));
        let stored: Vec<(String, String)> = query.bind(&self.stack).fetch_all(&mut *self.sql).await?;
        let stored = BTreeSet::from_iter(stored);
        let rows = |own: &BTreeSet<(String, String)>, other| {
            own.difference(other)
                .map(|(first, second)| [&self.stack, first, second].map(Cell::text))
                .collect()
        };
        let (gone, new) = (rows(&stored, current), rows(current, &stored));
        let delete = format!(
            "DELETE FROM {table} WHERE (stack, {columns}) IN (SELECT column1, column2, column3 FROM (VALUES {{rows}}) AS gone)"
        );
        self.execute_for_rows(&delete, gone).await?;
        self.execute_for_rows(&format!("INSERT INTO {table} (stack, {columns}) VALUES {{rows}}"), new).await
    }

    async fn store_subgraphs(&mut self, partition: &Partition) -> Result<(), StoreError> {
        let stored: Vec<(String, i64)> =
            sqlx::query_as("SELECT name, resources FROM subgraphs WHERE stack = $1")
                .bind(&self.stack)
                .fetch_all(&mut *self.sql)
                .await?;
        let mut stored = BTreeMap::from_iter(stored);
        let sizes = partition.members.iter().map(|(name, members)| (name, members.len() as i64));
        let differing = sizes.filter(|(name, size)| stored.remove(*name) != Some(*size));
        let rows = differing
            .map(|(name, size)| [Cell::text(&self.stack), Cell::text(name), Cell::Integer(size)])
            .collect();
        self.execute_for_rows(
            "INSERT INTO subgraphs (stack, name, resources) VALUES {rows}
             ON CONFLICT (stack, name) DO UPDATE SET resources = excluded.resources",
            rows,
        )
        .await?;
        let gone = stored.keys().map(|name| [&self.stack, name].map(Cell::text)).collect();
        self.execute_for_rows("DELETE FROM subgraphs WHERE (stack, name) IN (SELECT column1, column2 FROM (VALUES {rows}) AS gone)", gone).await
    }
}

impl Store {
    pub async fn subgraph_of(&self, stack: &str) -> Result<BTreeMap<Address, String>, StoreError> {
        subgraph_of(&self.pool, stack).await
    }

    /// The keyed digest of each managed instance in the last snapshot.
    pub async fn digests(&self, stack: &str) -> Result<BTreeMap<Address, String>, StoreError> {
        let query = "SELECT address, digest FROM resources WHERE stack = $1 AND subgraph <> ''";
        by_address(sqlx::query_as(query).bind(stack).fetch_all(&self.pool).await?)
    }

    /// The blast radius: every instance that depends on `address`, however indirectly, with its subgraph.
    pub async fn affected(
        &self,
        stack: &str,
        address: &Address,
    ) -> Result<Vec<(Address, String)>, StoreError> {
        let rows: Vec<(String, String)> = sqlx::query_as(
            "WITH RECURSIVE dependents (resource) AS (
                 SELECT resource FROM dependencies WHERE stack = $1 AND depends_on = $2
                 UNION
                 SELECT edge.resource FROM dependents CROSS JOIN dependencies AS edge
                 WHERE edge.stack = $1 AND edge.depends_on = dependents.resource)
             SELECT address, subgraph FROM dependents CROSS JOIN resources
             WHERE resources.stack = $1 AND resources.resource = dependents.resource",
        )
        .bind(stack)
        .bind(address.resource().to_string())
        .fetch_all(&self.pool)
        .await?;
        let parsed = rows.into_iter().map(|(address, subgraph)| Ok((parse(&address)?, subgraph)));
        let mut affected: Vec<(Address, String)> = parsed.collect::<Result<_, StoreError>>()?;
        affected.sort();
        Ok(affected)
    }
}

async fn subgraph_of(
    connection: impl sqlx::Executor<'_, Database = sqlx::Any>,
    stack: &str,
) -> Result<BTreeMap<Address, String>, StoreError> {
    let query = "SELECT address, subgraph FROM resources WHERE stack = $1 AND subgraph <> ''";
    by_address(sqlx::query_as(query).bind(stack).fetch_all(connection).await?)
}

fn by_address(rows: Vec<(String, String)>) -> Result<BTreeMap<Address, String>, StoreError> {
    rows.into_iter().map(|(address, value)| Ok((parse(&address)?, value))).collect()
}
