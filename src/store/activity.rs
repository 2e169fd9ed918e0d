//! The log of all stacks together: a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::log::{EntryKind, LoggedEntry};
use super::names::WITH_ALIASES;
use super::reach::Reach;
use super::rows::{like_literal, quoted};
use super::{Store, StoreError};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub stack: String,
    #[serde(flatten)]
    pub entry: LoggedEntry,
}

impl Store {
    /// The newest first. `who` is part of a person's name. An empty `stack`, `kinds` or `who` matches everything.
    pub async fn activity(
        &self,
        reach: &Reach,
        stack: &str,
        kinds: &[EntryKind],
        who: &str,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Event>, StoreError> {
        let of_kinds =
            if kinds.is_empty() { String::new() } else { format!("AND kind IN ({})", quoted(kinds)) };
        // Whoever ran a scan did not do what it saw.
        let only_seen = quoted(&[EntryKind::Snapshot, EntryKind::DriftOpened, EntryKind::DriftClosed]);
        let mut values = vec![self.primary_name(stack).await?, format!("%{}%", like_literal(who))];
        let (reached, before) = (reach.condition("stack", &mut values), before.unwrap_or(i64::MAX));
        // Not `rows::matching`: going back by ID fills a page sooner than sorting all of a stack's entries.
        let query = format!(
            "SELECT stack, id, at, actor, kind, subject, detail FROM transactions
             WHERE ($1 = '' OR stack IN {WITH_ALIASES}) AND id < {before} AND {reached} {of_kinds}
                 AND ($2 = '%%' OR (lower(actor) LIKE lower($2) ESCAPE '!' AND kind NOT IN ({only_seen})))
             ORDER BY id DESC LIMIT {limit}"
        );
        let query = sqlx::query_as(AssertSqlSafe(query));
        let query = values.iter().fold(query, |query, value| query.bind(value.as_str()));
        let rows: Vec<(String, i64, i64, String, String, String, String)> =
            query.fetch_all(&self.pool).await?;
        let event = |(stack, id, at, actor, kind, subject, detail)| {
            Ok(Event { stack, entry: LoggedEntry::from_row((id, at, actor, kind, subject, detail))? })
        };
        rows.into_iter().map(event).collect()
    }
}
