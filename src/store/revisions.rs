//! The order of the writes to a stack's findings, by which a run learns that another has overtaken it.

use std::collections::BTreeSet;

use super::rows::{Cell, parse};
use super::{Store, StoreError, Transaction};
use crate::drift::judge::overlap::Probed;
use crate::graph::address::Address;

const EVERYTHING: &str = "*";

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
