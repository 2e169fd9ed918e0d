//! Looking findings up: a page of the open ones without reading them all, or one by its ID.

mod indexing;
mod terms;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

pub use self::terms::is_named_by;
use self::terms::term;
pub(super) use self::terms::{Indexed, terms, words_asked};
use super::findings::tracked;
use super::reach::Reach;
use super::rows::{like_literal, of_state, optional_time, quoted};
use super::{Store, StoreError};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{Finding, Kind, Severity};
use crate::drift::model::stored;

/// Each name of a state has subgraphs of its own.
const SUBGRAPH_UNDER_THE_NAME: &str = "CASE stack WHEN $1 THEN subgraph ELSE COALESCE(
    (SELECT subgraph FROM resources WHERE resources.stack = $1 AND resources.address = findings.address), subgraph) END";

/// What is empty matches everything.
#[derive(Debug, Default)]
pub struct Search<'a> {
    pub reach: Reach,
    pub stack: &'a str,
    pub subgraph: &'a str,
    pub severity: Option<Severity>,
    pub kinds: Vec<Kind>,
    /// Words, each of which is part of the address, the stack's name, the cloud identity or what the finding says, or
    /// starts the ID.
    pub text: &'a str,
    /// Part of the name of a person or a role that may have made it.
    pub who: &'a str,
}

/// A finding's place in the order, which outlasts the finding.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindingCursor(i64, i64, String, String, String);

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

    /// The worst first. Within a severity, what exposes something leads, and then what a deploy would destroy.
    pub async fn search_findings(
        &self,
        search: &Search<'_>,
        after: Option<FindingCursor>,
        limit: usize,
    ) -> Result<Vec<(Finding, FindingCursor)>, StoreError> {
        const ORDER: &str = "urgency, precedence, stack, address, id";
        let (mut condition, mut values) = search.condition();
        if let Some(FindingCursor(urgency, precedence, stack, address, id)) = after {
            let next = values.len() + 1;
            condition +=
                &format!(" AND ({ORDER}) > ({urgency}, {precedence}, ${next}, ${}, ${})", next + 1, next + 2);
            values.extend([stack, address, id]);
        }
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT finding, {ORDER} FROM findings WHERE {condition} ORDER BY {ORDER} LIMIT {limit}"
        )));
        let query = values.iter().fold(query, |query, value| query.bind(value.as_str()));
        let rows: Vec<(String, i64, i64, String, String, String)> = query.fetch_all(&self.pool).await?;
        let read = |(finding, urgency, precedence, stack, address, id): (String, _, _, _, _, _)| {
            Ok((stored::from_text(&finding)?, FindingCursor(urgency, precedence, stack, address, id)))
        };
        rows.into_iter().map(read).collect()
    }

    /// The names under which findings are open.
    pub async fn stacks_with_findings(&self) -> Result<Vec<String>, StoreError> {
        let query = "SELECT name FROM stacks WHERE EXISTS (SELECT 1 FROM findings WHERE closed_at = 0 AND stack = name)";
        Ok(sqlx::query_scalar(query).fetch_all(&self.pool).await?)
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
            let subgraph = if self.stack.is_empty() { "subgraph" } else { SUBGRAPH_UNDER_THE_NAME };
            terms.push(format!("{subgraph} = ${}", values.len()));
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
        terms.push(self.reach.condition("stack", &mut values));
        for word in words_asked(self.text) {
            let literal = like_literal(word);
            values.extend([
                format!("%{literal}%"),
                format!("{}%", literal.to_lowercase()),
                among_terms(word),
            ]);
            let (within, start, term) = (values.len() - 2, values.len() - 1, values.len());
            terms.push(format!(
                "(lower(stack || ' ' || address) LIKE lower(${within}) ESCAPE '!' OR id LIKE ${start} ESCAPE '!'
                  OR cloud LIKE ${term} ESCAPE '!' OR terms LIKE ${term} ESCAPE '!')"
            ));
        }
        if !self.who.is_empty() {
            values.push(among_terms(self.who));
            terms.push(format!("changed_by LIKE ${} ESCAPE '!'", values.len()));
        }
        (terms.join(" AND "), values)
    }
}

pub(super) fn among_terms(text: &str) -> String {
    format!("%{}%", like_literal(&term(text)))
}
