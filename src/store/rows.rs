//! Moving values into and out of rows.

use std::fmt::Display;
use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use sqlx::AssertSqlSafe;

use super::{StoreError, Transaction};

/// Few round trips, and well under either database's limit on parameters.
const ROWS_PER_STATEMENT: usize = 100;

pub(super) enum Cell {
    Text(String),
    Integer(i64),
}

impl Cell {
    pub fn text(value: impl Display) -> Cell {
        Cell::Text(value.to_string())
    }
}

impl Transaction {
    /// Runs `statement` with `{rows}` replaced by a list of placeholders, in as few batches as fit.
    pub(super) async fn execute_for_rows<const WIDTH: usize>(
        &mut self,
        statement: &'static str,
        rows: Vec<[Cell; WIDTH]>,
    ) -> Result<(), StoreError> {
        for batch in rows.chunks(ROWS_PER_STATEMENT) {
            let placeholders = |row: usize| {
                let cells: Vec<String> = (1..=WIDTH).map(|cell| format!("${}", row * WIDTH + cell)).collect();
                format!("({})", cells.join(", "))
            };
            let list = (0..batch.len()).map(placeholders).collect::<Vec<_>>().join(", ");
            let mut query = sqlx::query(AssertSqlSafe(statement.replace("{rows}", &list)));
            for cell in batch.iter().flatten() {
                query = match cell {
                    Cell::Text(text) => query.bind(text.as_str()),
                    Cell::Integer(number) => query.bind(*number),
                };
            }
            query.execute(&mut *self.sql).await?;
        }
        Ok(())
    }
}

pub(super) fn time(milliseconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(milliseconds).unwrap_or_default()
}

/// Zero stands for "never".
pub(super) fn optional_time(milliseconds: i64) -> Option<DateTime<Utc>> {
    (milliseconds != 0).then(|| time(milliseconds))
}

/// Reads a value that was stored as its `Display` text.
pub(super) fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, StoreError> {
    text.parse().map_err(|error: T::Err| StoreError::Damaged(error.to_string()))
}

/// Reads a unit enum that was stored as its word.
pub(super) fn word<T: DeserializeOwned>(text: String) -> Result<T, StoreError> {
    Ok(serde_json::from_value(text.into())?)
}
