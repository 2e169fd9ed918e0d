//! Where each stack's objects are and what they select on, for other stacks to look up.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use sha2::{Digest, Sha256};
use sqlx::AssertSqlSafe;

use crate::drift::estate::cloud::{Cloud, Location};
use crate::drift::estate::selectors::Selector;
use crate::drift::estate::survey::{Neighbour, Neighbours, Survey, Wanted};
use crate::graph::address::Address;
use crate::store::rows::{Cell, optional_text, parse};
use crate::store::{Store, StoreError, Transaction};

pub(super) const VALUES_PER_QUERY: usize = 200;

/// Provider, account, region, ID and configuration.
type Columns = [String; 5];

/// A resource of some stack.
pub struct Located {
    pub stack: String,
    pub address: Address,
    pub location: Location,
    /// As it was last judged, sealed. None if it has not been judged yet.
    pub values: Option<Value>,
}

impl Transaction {
    /// Writes only the rows that differ. Gives the objects that have moved since: from where, and to where.
    pub async fn store_survey(&mut self, survey: &Survey) -> Result<Vec<(Address, Address)>, StoreError> {
        sqlx::query("INSERT INTO surveys (stack, selectors) VALUES ($1, $2) ON CONFLICT (stack) DO UPDATE SET selectors = excluded.selectors")
            .bind(&self.stack)
            .bind(serde_json::to_string(&survey.selectors)?)
            .execute(&mut *self.sql)
            .await?;
        let rows: Vec<(String, String, String, String, String, String)> = sqlx::query_as(
            "SELECT address, provider, account, region, cloud_id, configuration FROM locations WHERE stack = $1",
        )
        .bind(&self.stack)
        .fetch_all(&mut *self.sql)
        .await?;
        let mut stored: BTreeMap<String, Columns> =
            rows.into_iter().map(|row| (row.0, [row.1, row.2, row.3, row.4, row.5])).collect();
        let moves = moves(&stored, survey)?;
        let mut writes = Vec::new();
        for (address, location) in &survey.locations {
            let (text, columns) = (address.to_string(), columns(location));
            if stored.remove(&text).as_ref() != Some(&columns) {
                let [provider, account, region, id, configuration] = &columns;
                let of_type = &address.resource_type;
                let row =
                    [&self.stack, &text, of_type, provider, account, region, id, &digest(id), configuration];
                writes.push(row.map(Cell::text));
            }
        }
        self.execute_for_rows(
            "INSERT INTO locations
                 (stack, address, resource_type, provider, account, region, cloud_id, id_digest, configuration)
             VALUES {rows}
             ON CONFLICT (stack, address) DO UPDATE SET account = excluded.account, region = excluded.region,
                 cloud_id = excluded.cloud_id, id_digest = excluded.id_digest, configuration = excluded.configuration",
            writes,
        )
        .await?;
        let gone = stored.keys().map(|address| [&self.stack, address].map(Cell::text)).collect();
        self.execute_for_rows("DELETE FROM locations WHERE (stack, address) IN (SELECT column1, column2 FROM (VALUES {rows}) AS gone)", gone)
            .await?;
        Ok(moves)
    }

    pub async fn store_selected_by_hand(&mut self, selectors: &[Selector]) -> Result<(), StoreError> {
        sqlx::query("UPDATE surveys SET selected_by_hand = $2 WHERE stack = $1")
            .bind(&self.stack)
            .bind(serde_json::to_string(selectors)?)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }
}

impl Store {
    /// Each stack whose state has ever been read, with its selectors and none of its resources.
    pub async fn surveyed(&self) -> Result<Neighbours, StoreError> {
        let rows: Vec<(String, String, String)> =
            sqlx::query_as("SELECT stack, selectors, selected_by_hand FROM surveys")
                .fetch_all(&self.pool)
                .await?;
        let read = |(stack, selectors, by_hand): (String, String, String)| {
            let (selectors, selected_by_hand) =
                (serde_json::from_str(&selectors)?, serde_json::from_str(&by_hand)?);
            Ok((stack, Neighbour { selectors, selected_by_hand, ..Neighbour::default() }))
        };
        rows.into_iter().map(read).collect()
    }

    /// The wanted resources of every stack but this one. One may come twice.
    pub async fn located_elsewhere(
        &self,
        stack: &str,
        wanted: &Wanted<'_>,
    ) -> Result<Vec<Located>, StoreError> {
        let types = wanted.types.iter().map(|name| (*name).to_owned()).collect();
        let mut found = self.located_by(stack, "resource_type", types).await?;
        found.extend(
            self.located_by(stack, "id_digest", wanted.ids.iter().map(|id| digest(id)).collect()).await?,
        );
        Ok(found)
    }

    async fn located_by(
        &self,
        except: &str,
        column: &'static str,
        values: BTreeSet<String>,
    ) -> Result<Vec<Located>, StoreError> {
        type Row = (String, String, String, String, String, String, String, String);
        let mut found = Vec::new();
        for batch in Vec::from_iter(values).chunks(VALUES_PER_QUERY) {
            let places: Vec<String> = (0..batch.len()).map(|position| format!("${}", position + 2)).collect();
            let query = format!(
                "SELECT l.stack, l.address, provider, account, region, cloud_id, configuration, COALESCE(b.attributes, '')
                 FROM locations l LEFT JOIN baselines b ON b.stack = l.stack AND b.address = l.address
                 WHERE l.stack <> $1 AND l.{column} IN ({})",
                places.join(", ")
            );
            let mut query = sqlx::query_as(AssertSqlSafe(query)).bind(except);
            for value in batch {
                query = query.bind(value);
            }
            let rows: Vec<Row> = query.fetch_all(&self.pool).await?;
            for (stack, address, provider, account, region, id, configuration, values) in rows {
                let [account, region, id] = [account, region, id].map(optional_text);
                found.push(Located {
                    stack,
                    address: parse(&address)?,
                    location: Location {
                        cloud: Cloud { provider, account, region, id, ..Cloud::default() },
                        configuration,
                    },
                    values: optional_text(values).map(|text| serde_json::from_str(&text)).transpose()?,
                });
            }
        }
        Ok(found)
    }
}

fn moves(stored: &BTreeMap<String, Columns>, survey: &Survey) -> Result<Vec<(Address, Address)>, StoreError> {
    let id = |(address, [_, _, _, id, _]): (&String, &Columns)| Ok((parse(address)?, id.clone()));
    Ok(survey.moves_since(&stored.iter().map(id).collect::<Result<_, StoreError>>()?))
}

fn columns(Location { cloud, configuration }: &Location) -> Columns {
    // PostgreSQL takes no NUL in a text.
    let [account, region, id] = [&cloud.account, &cloud.region, &cloud.id]
        .map(|known| known.as_deref().unwrap_or_default().replace('\0', ""));
    [cloud.provider.clone(), account, region, id, configuration.clone()]
}

fn digest(id: &str) -> String {
    hex::encode(&Sha256::digest(id)[..16])
}
