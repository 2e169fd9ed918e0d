//! Looking findings up: a page of the open ones without reading them all, or one by its ID.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::findings::tracked;
use super::rows::{like_literal, of_state, optional_time, quoted};
use super::{Store, StoreError};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{Finding, Kind, Severity};
use crate::drift::model::stored;
use crate::text::shorten;

/// The longest that an ARN can be.
const LONGEST_TERM: usize = 2_048;

/// What is empty matches everything.
#[derive(Debug, Default)]
pub struct Search<'a> {
    pub stack: &'a str,
    pub subgraph: &'a str,
    pub severity: Option<Severity>,
    pub kinds: Vec<Kind>,
    /// Part of the address, the stack's name or the cloud identity, or the start of the ID.
    pub text: &'a str,
    /// Part of the name of a person or a role that may have made it.
    pub who: &'a str,
}

/// A finding's place in the order, which outlasts the finding.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindingCursor(i64, String, String, String);

pub struct StoredFinding {
    pub tracked: TrackedFinding,
    pub closed: Option<Closure>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Closure {
    pub at: DateTime<Utc>,
    pub because: String,
}

impl Store {
    pub async fn count_findings(&self, search: &Search<'_>) -> Result<u64, StoreError> {
        let (condition, values) = search.condition();
        let query =
            sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM findings WHERE {condition}")));
        let query = values.iter().fold(query, |query, value| query.bind(value.as_str()));
        let count: i64 = query.fetch_one(&self.pool).await?;
        Ok(count.unsigned_abs())
    }

    /// The worst first, and then by stack and address.
    pub async fn search_findings(
        &self,
        search: &Search<'_>,
        after: Option<FindingCursor>,
        limit: usize,
    ) -> Result<Vec<(Finding, FindingCursor)>, StoreError> {
        const ORDER: &str = "urgency, stack, address, id";
        let (mut condition, mut values) = search.condition();
        if let Some(FindingCursor(urgency, stack, address, id)) = after {
            let next = values.len() + 1;
            condition += &format!(" AND ({ORDER}) > ({urgency}, ${next}, ${}, ${})", next + 1, next + 2);
            values.extend([stack, address, id]);
        }
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT finding, {ORDER} FROM findings WHERE {condition} ORDER BY {ORDER} LIMIT {limit}"
        )));
        let query = values.iter().fold(query, |query, value| query.bind(value.as_str()));
        let rows: Vec<(String, i64, String, String, String)> = query.fetch_all(&self.pool).await?;
        let read = |(finding, urgency, stack, address, id): (String, _, _, _, _)| {
            Ok((stored::from_text(&finding)?, FindingCursor(urgency, stack, address, id)))
        };
        rows.into_iter().map(read).collect()
    }

    /// Open or closed, by its whole ID.
    pub async fn finding(&self, id: &str) -> Result<Option<StoredFinding>, StoreError> {
        let row: Option<(String, String, i64, String)> =
            sqlx::query_as("SELECT finding, evidence, closed_at, closed_because FROM findings WHERE id = $1")
                .bind(id)
                .fetch_optional(&self.pool)
                .await?;
        let Some((finding, grounds, closed_at, because)) = row else { return Ok(None) };
        Ok(Some(StoredFinding {
            tracked: tracked((finding, grounds))?,
            closed: optional_time(closed_at).map(|at| Closure { at, because }),
        }))
    }
}

impl Search<'_> {
    /// Only driftd's own words go into the SQL. The caller's text is in the values, to be bound.
    fn condition(&self) -> (String, Vec<String>) {
        let (mut terms, mut values) = (vec!["closed_at = 0".to_owned()], Vec::new());
        if !self.stack.is_empty() {
            values.push(self.stack.to_owned());
            terms.push(of_state(self.stack));
        }
        if !self.subgraph.is_empty() {
            values.push(self.subgraph.to_owned());
            terms.push(format!("subgraph = ${}", values.len()));
        }
        match self.severity {
            Some(Severity::High) => terms.push("urgency = 0".to_owned()),
            Some(Severity::Medium) => terms.push("urgency = 1".to_owned()),
            Some(Severity::Low) => terms.push("urgency = 2".to_owned()),
            None => {}
        }
        if !self.kinds.is_empty() {
            terms.push(format!("kind IN ({})", quoted(&self.kinds)));
        }
        if !self.text.is_empty() {
            let text = like_literal(self.text);
            values.extend([format!("%{text}%"), format!("{text}%"), among_terms(self.text)]);
            let (within, start, term) = (values.len() - 2, values.len() - 1, values.len());
            terms.push(format!(
                "(lower(stack || ' ' || address) LIKE lower(${within}) ESCAPE '!' OR id LIKE ${start} ESCAPE '!'
                  OR cloud LIKE ${term} ESCAPE '!')"
            ));
        }
        if !self.who.is_empty() {
            values.push(among_terms(self.who));
            terms.push(format!("changed_by LIKE ${} ESCAPE '!'", values.len()));
        }
        (terms.join(" AND "), values)
    }
}

/// For the column `cloud`.
pub(super) fn cloud_terms(finding: &Finding) -> String {
    let parts = finding.cloud.iter().flat_map(|cloud| [&cloud.id, &cloud.arn, &cloud.account, &cloud.region]);
    terms(parts.flatten())
}

/// For the column `changed_by`.
pub(super) fn people_terms(finding: &Finding) -> String {
    terms(finding.changed_by.iter().flat_map(|call| std::iter::once(&call.who).chain(&call.role)))
}

pub(super) fn terms<'a>(texts: impl Iterator<Item = &'a String>) -> String {
    let distinct: BTreeSet<String> = texts.map(|text| term(text)).collect();
    Vec::from_iter(distinct).join("\n")
}

pub(super) fn among_terms(text: &str) -> String {
    format!("%{}%", like_literal(&term(text)))
}

/// On one line, and with no NUL, which PostgreSQL would refuse.
fn term(text: &str) -> String {
    shorten(text, LONGEST_TERM).to_lowercase()
}
