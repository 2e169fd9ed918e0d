//! Counts of open findings, without reading the findings themselves.

use super::rows::word;
use super::stacks::filled;
use super::{Store, StoreError};
use crate::drift::finding::{Kind, Severity};

#[derive(Debug, Clone, PartialEq)]
pub struct FindingTally {
    pub stack: String,
    pub kind: Kind,
    pub severity: Option<Severity>,
    pub count: i64,
}

impl Store {
    pub async fn open_finding_tallies(&self) -> Result<Vec<FindingTally>, StoreError> {
        let rows: Vec<(String, String, String, i64)> = sqlx::query_as(
            "SELECT stack, kind, severity, COUNT(*) FROM findings WHERE closed_at = 0 GROUP BY stack, kind, severity",
        )
        .fetch_all(&self.pool)
        .await?;
        let tally = |(stack, kind, severity, count)| {
            Ok(FindingTally {
                stack,
                kind: word(kind)?,
                severity: filled(severity).map(word).transpose()?,
                count,
            })
        };
        rows.into_iter().map(tally).collect()
    }
}
