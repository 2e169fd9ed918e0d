//! The order of the writes to a stack's findings, by which a run learns that another has overtaken it.

use std::collections::BTreeSet;

use super::rows::{Cell, parse};
use super::{Store, StoreError, Transaction};
use crate::drift::judge::overlap::Probed;
use crate::graph::address::Address;

const EVERYTHING: &str = "*";
/// A row of `caches`, with the time until which more slices are expected. One that a crash leaves runs out.
const SLICING: &str = "slicing until";
const NEXT_SLICE_WITHIN_MS: i64 = 30_000;

/// Grows with each write to a stack's findings and baselines.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Revision(i64);

impl Store {
    pub async fn revision(&self, stack: &str) -> Result<Revision, StoreError> {
        revision(&self.pool, stack).await
    }

    /// The resources of which a probe has been recorded after `since`.
    pub async fn probed_since(&self, stack: &str, since: Revision) -> Result<Probed, StoreError> {
        let addresses: Vec<String> =
            sqlx::query_scalar("SELECT address FROM probes WHERE stack = $1 AND revision > $2")
                .bind(stack)
                .bind(since.0)
                .fetch_all(&self.pool)
                .await?;
        if addresses.iter().any(|address| address == EVERYTHING) {
            return Ok(Probed::Everything);
        }
        let addresses = addresses.iter().map(|address| parse(address));
        Ok(Probed::Only(addresses.collect::<Result<BTreeSet<Address>, _>>()?))
    }
}

impl Transaction {
    pub async fn revision(&mut self) -> Result<Revision, StoreError> {
        revision(&mut *self.sql, &self.stack).await
    }

    /// Whether a scan has stored a part of its findings, and is about to store the rest and announce them.
    pub async fn is_between_slices(&mut self) -> Result<bool, StoreError> {
        let query =
            "SELECT 1 FROM caches, clock WHERE stack = $1 AND name = $2 AND CAST(value AS BIGINT) > now_ms";
        Ok(sqlx::query(query).bind(&self.stack).bind(SLICING).fetch_optional(&mut *self.sql).await?.is_some())
    }

    pub async fn expect_slices(&mut self, are_more_to_come: bool) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO caches (stack, name, value) VALUES ($1, $2, CAST((SELECT now_ms FROM clock) + $3 AS TEXT))
             ON CONFLICT (stack, name) DO UPDATE SET value = excluded.value",
        )
        .bind(&self.stack)
        .bind(SLICING)
        .bind(if are_more_to_come { NEXT_SLICE_WITHIN_MS } else { 0 })
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    pub(super) async fn advance_revision(&mut self) -> Result<(), StoreError> {
        self.confirm_primary().await?;
        sqlx::query("UPDATE stacks SET revision = revision + 1 WHERE name = $1")
            .bind(&self.stack)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    /// Notes what the judgement that was just stored had probed.
    pub async fn store_probed(&mut self, probed: &Probed) -> Result<(), StoreError> {
        let Revision(revision) = self.revision().await?;
        let addresses = match probed {
            Probed::Only(addresses) => addresses.iter().map(Cell::text).collect(),
            Probed::Everything => {
                sqlx::query("DELETE FROM probes WHERE stack = $1")
                    .bind(&self.stack)
                    .execute(&mut *self.sql)
                    .await?;
                vec![Cell::text(EVERYTHING)]
            }
        };
        let row = |address| [Cell::text(&self.stack), address, Cell::Integer(revision)];
        let rows = addresses.into_iter().map(row).collect();
        self.execute_for_rows(
            "INSERT INTO probes (stack, address, revision) VALUES {rows}
             ON CONFLICT (stack, address) DO UPDATE SET revision = excluded.revision",
            rows,
        )
        .await
    }
}

async fn revision(
    connection: impl sqlx::Executor<'_, Database = sqlx::Any>,
    stack: &str,
) -> Result<Revision, StoreError> {
    let query = sqlx::query_scalar("SELECT revision FROM stacks WHERE name = $1").bind(stack);
    Ok(Revision(query.fetch_optional(connection).await?.unwrap_or(0)))
}
