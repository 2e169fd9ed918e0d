//! Counts of open findings, without reading the findings themselves.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::rows::{matching, optional_text, word};
use super::{Store, StoreError};
use crate::drift::model::finding::{Kind, Severity};

/// The open findings under each other name of their state, each in the subgraph that its resource has there.
/// With `primary_name > ''`, SQLite would read all findings for each name.
const OPEN_UNDER_OTHER_NAMES: &str = "(
    SELECT name AS stack, COALESCE(resources.subgraph, findings.subgraph) AS subgraph, kind, severity
    FROM stacks CROSS JOIN findings
    LEFT JOIN resources ON resources.stack = name AND resources.address = findings.address
    WHERE primary_name <> '' AND closed_at = 0 AND findings.stack = primary_name) AS named";

#[derive(Debug, Clone, PartialEq)]
pub struct FindingTally {
    pub stack: String,
    pub kind: Kind,
    pub severity: Option<Severity>,
    pub count: i64,
}

/// Open findings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub high: u64,
    pub medium: u64,
    pub low: u64,
    /// Code and inputs that wait for a deploy. They are not drift.
    pub undeployed: u64,
    /// Ignored changes, stale state and provider changes.
    pub other: u64,
}

/// A stack's or a subgraph's name, a kind, a severity, and how many open findings have those.
type TallyRow = (String, String, String, i64);

impl Counts {
    pub fn drift(&self) -> u64 {
        self.high + self.medium + self.low
    }

    pub fn worst(&self) -> Option<Severity> {
        let all = [(self.high, Severity::High), (self.medium, Severity::Medium), (self.low, Severity::Low)];
        all.into_iter().find(|(count, _)| *count > 0).map(|(_, severity)| severity)
    }

    pub fn plus(self, more: &Counts) -> Counts {
        Counts {
            high: self.high + more.high,
            medium: self.medium + more.medium,
            low: self.low + more.low,
            undeployed: self.undeployed + more.undeployed,
            other: self.other + more.other,
        }
    }
}

impl Store {
    pub async fn open_finding_tallies(&self) -> Result<Vec<FindingTally>, StoreError> {
        let tally = |(stack, kind, severity, count): TallyRow| {
            let severity = optional_text(severity).map(word).transpose()?;
            Ok(FindingTally { stack, kind: word(kind)?, severity, count })
        };
        self.tallies_by_stack().await?.into_iter().map(tally).collect()
    }

    pub async fn counts_by_stack(&self) -> Result<BTreeMap<String, Counts>, StoreError> {
        counts(self.tallies_by_stack().await?)
    }

    pub async fn counts_by_subgraph(&self, stack: &str) -> Result<BTreeMap<String, Counts>, StoreError> {
        let query = format!(
            "SELECT subgraph, kind, severity, COUNT(*) FROM findings
             WHERE closed_at = 0 AND stack = $1 GROUP BY subgraph, kind, severity
             UNION ALL
             SELECT subgraph, kind, severity, COUNT(*) FROM {OPEN_UNDER_OTHER_NAMES}
             WHERE stack = $1 GROUP BY subgraph, kind, severity"
        );
        counts(sqlx::query_as(AssertSqlSafe(query)).bind(stack).fetch_all(&self.pool).await?)
    }

    /// The subgraphs with open drift, by stack: of one stack, or of all.
    pub async fn drifted_subgraphs(
        &self,
        stack: Option<&str>,
    ) -> Result<BTreeMap<String, BTreeSet<String>>, StoreError> {
        let stack = stack.unwrap_or_default();
        let wanted = matching("stack", "$1", stack);
        let query = format!(
            "SELECT DISTINCT stack, subgraph, kind FROM findings WHERE closed_at = 0 AND {wanted}
             UNION ALL
             SELECT DISTINCT stack, subgraph, kind FROM {OPEN_UNDER_OTHER_NAMES} WHERE {wanted}"
        );
        let rows: Vec<(String, String, String)> =
            sqlx::query_as(AssertSqlSafe(query)).bind(stack).fetch_all(&self.pool).await?;
        let mut drifted: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for (stack, subgraph, kind) in rows {
            if word::<Kind>(kind)?.is_drift() {
                drifted.entry(stack).or_default().insert(subgraph);
            }
        }
        Ok(drifted)
    }

    async fn tallies_by_stack(&self) -> Result<Vec<TallyRow>, StoreError> {
        let query = "SELECT stack, kind, severity, COUNT(*) FROM findings
                     WHERE closed_at = 0 GROUP BY stack, kind, severity";
        Ok(sqlx::query_as(query).fetch_all(&self.pool).await?)
    }
}

fn counts(rows: Vec<TallyRow>) -> Result<BTreeMap<String, Counts>, StoreError> {
    let mut by_name: BTreeMap<String, Counts> = BTreeMap::new();
    for (name, kind, severity, count) in rows {
        let (counts, kind) = (by_name.entry(name).or_default(), word::<Kind>(kind)?);
        *match kind.is_drift().then(|| word(severity)).transpose()? {
            Some(Severity::High) => &mut counts.high,
            Some(Severity::Medium) => &mut counts.medium,
            Some(Severity::Low) => &mut counts.low,
            None if kind.is_undeployed() => &mut counts.undeployed,
            None => &mut counts.other,
        } += count.unsigned_abs();
    }
    Ok(by_name)
}
