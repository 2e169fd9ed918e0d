//! Moving values into and out of rows and statements.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use sqlx::AssertSqlSafe;

use super::names::PRIMARY;
use super::{StoreError, Transaction};

/// Few round trips, and well under either database's limit on parameters.
const ROWS_PER_STATEMENT: usize = 100;

pub(crate) enum Cell {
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
    /// The statement is made of driftd's own words alone.
    ///
    /// To find rows by their keys, select from the list or join it. For a bare `IN (VALUES {rows})`,
    /// SQLite scans the whole table in each batch.
    pub(crate) async fn execute_for_rows<const WIDTH: usize>(
        &mut self,
        statement: &str,
        rows: Vec<[Cell; WIDTH]>,
    ) -> Result<(), StoreError> {
        // SQLite finds each numbered parameter by going through all the others.
        let is_sqlite = self.sql.is_on_sqlite();
        let placeholder = |number: usize| if is_sqlite { "?".to_owned() } else { format!("${number}") };
        let placeholders = |row: usize| {
            format!(
                "({})",
                Vec::from_iter((1..=WIDTH).map(|cell| placeholder(row * WIDTH + cell))).join(", ")
            )
        };
        let all = Vec::from_iter((0..rows.len().min(ROWS_PER_STATEMENT)).map(placeholders));
        for batch in rows.chunks(ROWS_PER_STATEMENT) {
            let mut query =
                sqlx::query(AssertSqlSafe(statement.replace("{rows}", &all[..batch.len()].join(", "))));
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

pub(crate) fn time(milliseconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(milliseconds).unwrap_or_default()
}

/// Zero stands for "never".
pub(super) fn optional_time(milliseconds: i64) -> Option<DateTime<Utc>> {
    (milliseconds != 0).then(|| time(milliseconds))
}

/// Capped at 49 days, so that adding it to a time cannot overflow.
pub(crate) fn milliseconds(duration: Duration) -> i64 {
    i64::from(u32::try_from(duration.as_millis()).unwrap_or(u32::MAX))
}

/// An empty text stands for "none".
pub(super) fn optional_text(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

/// Reads a value that was stored as its `Display` text.
pub(super) fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, StoreError> {
    text.parse().map_err(|error: T::Err| StoreError::Damaged(error.to_string()))
}

/// Reads a unit enum that was stored as its word.
pub(crate) fn word<T: DeserializeOwned>(text: String) -> Result<T, StoreError> {
    Ok(serde_json::from_value(text.into())?)
}

/// The condition that `column` equals `value`, which is bound as `parameter`. An empty value matches
/// every row. With both cases in one `OR`, SQLite would use no index on the column.
pub(super) fn matching(column: &str, parameter: &str, value: &str) -> String {
    if value.is_empty() { format!("{parameter} = ''") } else { format!("{column} = {parameter}") }
}

/// Like [`matching`] on `stack` and `$1`, for the rows that are kept under a state's primary name.
pub(super) fn of_state(stack: &str) -> String {
    if stack.is_empty() { "$1 = ''".to_owned() } else { format!("stack = {PRIMARY}") }
}

/// The words of an enum of driftd's own, as a list of SQL strings.
pub(super) fn quoted(words: &[impl Display]) -> String {
    words.iter().map(|word| format!("'{word}'")).collect::<Vec<_>>().join(", ")
}

/// For `LIKE … ESCAPE '!'`.
pub(super) fn like_literal(text: &str) -> String {
    text.replace('!', "!!").replace('%', "!%").replace('_', "!_")
}
