//! The objects that no watched state manages, and what each list of them came to.

mod recording;
mod runs;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

pub use self::runs::ScheduledRuns;
use super::rows::{like_literal, optional_text, time};
use super::search::{among_terms, words_asked};
use super::{Store, StoreError};
use crate::drift::model::finding::Severity;
use crate::drift::model::unmanaged::{Coverage, Place, Unmanaged, UnmanagedRun};

/// How many objects are read or written at once. No transaction has more, so that none holds up a scan.
pub const BATCH: usize = 500;

/// What is empty matches everything.
#[derive(Debug, Clone, Copy, Default)]
pub struct UnmanagedFilter<'a> {
    /// The hidden objects, and not the others.
    pub hidden: bool,
    pub only_new: bool,
    /// Only the objects that one of these stacks reaches.
    pub stacks: Option<&'a [String]>,
    pub provider: &'a str,
    pub account: &'a str,
    pub region: &'a str,
    pub resource_type: &'a str,
    pub least_severity: Option<Severity>,
    /// Words, each of which is part of the name, the type, the cloud identity or an author, or starts the ID.
    pub text: &'a str,
}

/// An object's place in the order, which outlasts the object.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UnmanagedCursor(i64, i64, String, String);

impl Store {
    pub async fn count_unmanaged(&self, filter: &UnmanagedFilter<'_>) -> Result<u64, StoreError> {
        let (condition, values) = filter.condition();
        let query = format!("SELECT COUNT(*) FROM listed_objects WHERE {condition}");
        let query = sqlx::query_scalar(AssertSqlSafe(query));
        let query = values.iter().fold(query, |query, value| query.bind(value.as_str()));
        let count: i64 = query.fetch_one(&self.pool).await?;
        Ok(count.unsigned_abs())
    }

    /// The new ones first, then the worst, and then by type.
    pub async fn unmanaged(
        &self,
        filter: &UnmanagedFilter<'_>,
        after: Option<UnmanagedCursor>,
        limit: usize,
    ) -> Result<Vec<(Unmanaged, UnmanagedCursor)>, StoreError> {
        let rows = self.unmanaged_rows(filter, after, limit).await?;
        rows.into_iter().map(|(_, object, cursor)| Ok((serde_json::from_str(&object)?, cursor))).collect()
    }

    /// Those of one page that are in the lists with these keys, and where to go on unless it was the last.
    pub async fn unmanaged_in(
        &self,
        lists: &BTreeSet<String>,
        hidden: bool,
        after: Option<UnmanagedCursor>,
    ) -> Result<(Vec<Unmanaged>, Option<UnmanagedCursor>), StoreError> {
        let filter = UnmanagedFilter { hidden, ..UnmanagedFilter::default() };
        let rows = self.unmanaged_rows(&filter, after, BATCH).await?;
        let wanted = rows.iter().filter(|(list, ..)| lists.contains(list));
        let objects = wanted.map(|(_, object, _)| serde_json::from_str(object)).collect::<Result<_, _>>()?;
        Ok((objects, rows.get(BATCH - 1).map(|(.., cursor)| cursor.clone())))
    }

    /// Each with its list, and as JSON.
    async fn unmanaged_rows(
        &self,
        filter: &UnmanagedFilter<'_>,
        after: Option<UnmanagedCursor>,
        limit: usize,
    ) -> Result<Vec<(String, String, UnmanagedCursor)>, StoreError> {
        const ORDER: &str = "1 - is_new, urgency, resource_type, id";
        let (mut condition, mut values) = filter.condition();
        if let Some(UnmanagedCursor(age, urgency, resource_type, id)) = after {
            let next = values.len() + 1;
            condition += &format!(" AND ({ORDER}) > ({age}, {urgency}, ${next}, ${})", next + 1);
            values.extend([resource_type, id]);
        }
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT list, object, {ORDER} FROM listed_objects WHERE {condition} ORDER BY {ORDER} LIMIT {limit}"
        )));
        let query = values.iter().fold(query, |query, value| query.bind(value.as_str()));
        let rows: Vec<(String, String, i64, i64, String, String)> = query.fetch_all(&self.pool).await?;
        let read = |(list, object, age, urgency, resource_type, id)| {
            (list, object, UnmanagedCursor(age, urgency, resource_type, id))
        };
        Ok(rows.into_iter().map(read).collect())
    }

    /// The first few whose IDs start with `prefix`, hidden ones too. An empty prefix matches none.
    pub async fn unmanaged_by_id(&self, prefix: &str) -> Result<Vec<Unmanaged>, StoreError> {
        let objects: Vec<String> = sqlx::query_scalar(
            "SELECT object FROM listed_objects WHERE id LIKE $1 ESCAPE '!' AND $1 <> '%' AND object <> ''
             ORDER BY id LIMIT 10",
        )
        .bind(format!("{}%", like_literal(&prefix.replace('\0', " "))))
        .fetch_all(&self.pool)
        .await?;
        objects.iter().map(|object| Ok(serde_json::from_str(object)?)).collect()
    }

    /// One for each type in each place, in their order.
    pub async fn coverage(&self) -> Result<Vec<Coverage>, StoreError> {
        type Row = (String, String, String, String, i64, i64, i64, String, i64);
        let rows: Vec<Row> = sqlx::query_as(
            "SELECT provider, account, region, resource_type, CAST(SUM(managed) AS BIGINT), CAST(SUM(unmanaged) AS BIGINT),
                 CAST(SUM(hidden) AS BIGINT), MAX(unchecked), MAX(listed_at)
             FROM unmanaged_lists GROUP BY provider, account, region, resource_type
             ORDER BY provider, account, region, resource_type",
        )
        .fetch_all(&self.pool)
        .await?;
        let read =
            |(provider, account, region, resource_type, managed, unmanaged, hidden, why, at): Row| Coverage {
                place: Place { provider, account, region: optional_text(region) },
                resource_type,
                managed: managed.unsigned_abs(),
                unmanaged: unmanaged.unsigned_abs(),
                hidden: hidden.unsigned_abs(),
                unchecked: optional_text(why),
                listed_at: time(at),
            };
        Ok(rows.into_iter().map(read).collect())
    }

    /// Each provider and account in which a stack has resources, after the stack's name.
    pub async fn accounts_by_stack(&self) -> Result<Vec<(String, String, String)>, StoreError> {
        let query = sqlx::query_as("SELECT DISTINCT stack, provider, account FROM locations");
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// None before the first.
    pub async fn last_unmanaged_run(&self) -> Result<Option<UnmanagedRun>, StoreError> {
        let run: String =
            sqlx::query_scalar("SELECT last_run FROM unmanaged_runs").fetch_one(&self.pool).await?;
        Ok(optional_text(run).map(|run| serde_json::from_str(&run)).transpose()?)
    }
}

impl UnmanagedFilter<'_> {
    /// Only driftd's own words go into the SQL. The caller's text is in the values, to be bound.
    fn condition(&self) -> (String, Vec<String>) {
        let mut values = Vec::new();
        // PostgreSQL would refuse a NUL.
        let mut bind = |value: &str| {
            values.push(value.replace('\0', " "));
            format!("${}", values.len())
        };
        let mut terms = vec![format!("standing = '{}'", if self.hidden { "hidden" } else { "unmanaged" })];
        if self.only_new {
            terms.push("1 - is_new = 0".to_owned());
        }
        if let Some(stacks) = self.stacks {
            let stacks: Vec<String> = stacks.iter().map(|stack| bind(stack)).chain(["''".into()]).collect();
            terms.push(format!("stack IN ({})", stacks.join(", ")));
        }
        let of_list = [
            ("provider", self.provider),
            ("account", self.account),
            ("region", self.region),
            ("resource_type", self.resource_type),
        ];
        for (column, value) in of_list.into_iter().filter(|(_, value)| !value.is_empty()) {
            terms
                .push(format!("list IN (SELECT list FROM unmanaged_lists WHERE {column} = {})", bind(value)));
        }
        if self.least_severity.is_some() {
            terms.push(format!("urgency <= {}", urgency(self.least_severity)));
        }
        for word in words_asked(self.text) {
            let (term, start) = (bind(&among_terms(word)), bind(&(like_literal(word) + "%")));
            terms.push(format!("(terms LIKE {term} ESCAPE '!' OR id LIKE {start} ESCAPE '!')"));
        }
        (terms.join(" AND "), values)
    }
}

fn urgency(severity: Option<Severity>) -> i64 {
    match severity {
        Some(Severity::High) => 0,
        Some(Severity::Medium) => 1,
        Some(Severity::Low) => 2,
        None => 3,
    }
}
