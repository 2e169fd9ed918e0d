//! Findings, and the baselines that they are judged against.

mod changes;

use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;

pub use self::changes::{Change, ChangedRows};
use super::reach::Reach;
use super::rows::{of_state, optional_text, parse};
use super::session::Session;
use super::{Store, StoreError, Transaction};
use crate::drift::judge::{Baseline, Judgement, Memory};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::drift::model::stored;

const IDS_PER_QUERY: usize = 500;

impl Transaction {
    pub async fn open_findings(&mut self) -> Result<Vec<TrackedFinding>, StoreError> {
        open_findings(&mut self.sql, &self.stack).await
    }

    /// `earlier` holds the open findings as they are stored.
    pub async fn store_judgement(
        &mut self,
        judgement: &Judgement,
        earlier: &[TrackedFinding],
        actor: &str,
    ) -> Result<(), StoreError> {
        let rows = ChangedRows::of(&Change::all_in(judgement, earlier), &self.stack, actor)?;
        self.store_changes(rows).await?;
        self.store_known_children(judgement).await
    }

    /// Whether it holds up the writers of every other stack too.
    pub fn is_exclusive(&self) -> bool {
        self.exclusive_since.is_some()
    }
}

impl Store {
    pub async fn memory(&self, stack: &str) -> Result<Memory, StoreError> {
        memory(&mut *self.pool.acquire().await?, stack).await
    }

    /// The open findings of one stack, or of all; the worst first.
    pub async fn open_findings(&self, stack: Option<&str>) -> Result<Vec<Finding>, StoreError> {
        let stack = stack.unwrap_or_default();
        let query = format!("SELECT finding FROM findings WHERE closed_at = 0 AND {}", of_state(stack));
        let mut rows = sqlx::query_scalar::<_, String>(AssertSqlSafe(query)).bind(stack).fetch(&self.pool);
        let mut findings = Vec::new();
        while let Some(row) = rows.try_next().await? {
            findings.push(stored::from_text(&row)?);
            tokio::task::coop::consume_budget().await;
        }
        findings.sort_by_cached_key(Finding::rank);
        Ok(findings)
    }

    /// What `show` makes of each open finding of one stack; the worst first.
    pub async fn open_findings_as(
        &self,
        stack: &str,
        mut show: impl FnMut(TrackedFinding) -> Finding,
    ) -> Result<Vec<Finding>, StoreError> {
        let query =
            format!("SELECT finding, evidence FROM findings WHERE closed_at = 0 AND {}", of_state(stack));
        let mut rows = sqlx::query_as(AssertSqlSafe(query)).bind(stack).fetch(&self.pool);
        let mut findings = Vec::new();
        while let Some(row) = rows.try_next().await? {
            findings.push(show(tracked(row)?));
            // There may be thousands, and this may be a thread that answers requests.
            tokio::task::coop::consume_budget().await;
        }
        findings.sort_by_cached_key(Finding::rank);
        Ok(findings)
    }

    /// Those of the findings with these IDs that are open.
    pub async fn open_among(&self, ids: &[String]) -> Result<Vec<TrackedFinding>, StoreError> {
        let mut found = Vec::new();
        for batch in ids.chunks(IDS_PER_QUERY) {
            let list = Vec::from_iter((1..=batch.len()).map(|position| format!("${position}"))).join(", ");
            let query = format!("SELECT finding, evidence, closed_at FROM findings WHERE id IN ({list})");
            let query = batch.iter().fold(sqlx::query_as(AssertSqlSafe(query)), |query, id| query.bind(id));
            let rows: Vec<(String, String, i64)> = query.fetch_all(&self.pool).await?;
            for (finding, grounds, _) in rows.into_iter().filter(|(_, _, closed_at)| *closed_at == 0) {
                found.push(tracked((finding, grounds))?);
            }
        }
        Ok(found)
    }

    /// The findings whose ID starts with `prefix`, each with the reason if it has been closed.
    pub async fn findings_by_prefix(
        &self,
        prefix: &str,
        reach: &Reach,
    ) -> Result<Vec<(TrackedFinding, Option<String>)>, StoreError> {
        let mut values = vec![prefix.to_owned()];
        let reached = reach.condition("stack", &mut values);
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT finding, evidence, closed_because FROM findings
             WHERE substr(id, 1, length($1)) = $1 AND {reached} ORDER BY closed_at, id LIMIT 10"
        )));
        let query = values.iter().fold(query, |query, value| query.bind(value.as_str()));
        let rows: Vec<(String, String, String)> = query.fetch_all(&self.pool).await?;
        let read = |(finding, grounds, because): (_, _, String)| {
            Ok((tracked((finding, grounds))?, optional_text(because)))
        };
        rows.into_iter().map(read).collect()
    }
}

async fn memory(connection: &mut Session, stack: &str) -> Result<Memory, StoreError> {
    let rows: Vec<(String, String, String)> =
        sqlx::query_as("SELECT address, digest, attributes FROM baselines WHERE stack = $1")
            .bind(stack)
            .fetch_all(&mut *connection)
            .await?;
    let baselines = rows
        .into_iter()
        .map(|(address, digest, attributes)| Ok((parse(&address)?, Baseline { digest, attributes })));
    let baselines = baselines.collect::<Result<_, StoreError>>()?;
    let recent = super::writes::recent(connection, stack).await?;
    let known_children = super::children::known_children(connection, stack).await?;
    Ok(Memory { findings: open_findings(connection, stack).await?, baselines, known_children, recent })
}

async fn open_findings(connection: &mut Session, stack: &str) -> Result<Vec<TrackedFinding>, StoreError> {
    let query = sqlx::query_as("SELECT finding, evidence FROM findings WHERE closed_at = 0 AND stack = $1");
    let (mut rows, mut findings) = (query.bind(stack).fetch(connection), Vec::new());
    while let Some(row) = rows.try_next().await? {
        findings.push(tracked(row)?);
    }
    findings.sort_unstable_by(|one, other| one.finding.id.cmp(&other.finding.id));
    Ok(findings)
}

pub(super) fn tracked((finding, grounds): (String, String)) -> Result<TrackedFinding, StoreError> {
    Ok(TrackedFinding { finding: stored::from_text(&finding)?, grounds: stored::from_text(&grounds)? })
}
