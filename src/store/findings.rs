//! Findings, and the baselines that they are judged against.

use std::collections::BTreeMap;

use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::log::{Entry, EntryKind};
use super::reach::Reach;
use super::rows::{Cell, of_state, optional_text, parse};
use super::search::Indexed;
use super::{Store, StoreError, Transaction};
use crate::drift::judge::{Baseline, Judgement, Memory};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::drift::model::stored;
use crate::graph::address::Address;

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
        let earlier: BTreeMap<&str, &TrackedFinding> =
            earlier.iter().map(|tracked| (tracked.finding.id.as_str(), tracked)).collect();
        let mut rows = Vec::new();
        for tracked in
            judgement.open.iter().filter(|tracked| earlier.get(tracked.finding.id.as_str()) != Some(tracked))
        {
            let finding = &tracked.finding;
            if finding.kind.is_drift() && !earlier.contains_key(finding.id.as_str()) {
                let detail = json!({ "address": finding.address, "kind": finding.kind, "severity": finding.severity, "changes": finding.changes });
                self.log(&Entry { kind: EntryKind::DriftOpened, actor, subject: &finding.id, detail })
                    .await?;
            }
            let known = earlier.get(finding.id.as_str()).map_or(&[][..], |known| &known.finding.changed_by);
            for by in
                finding.changed_by.iter().filter(|by| finding.kind.is_drift() && !known.contains(by)).rev()
            {
                let detail = json!({ "address": finding.address, "how": by.how, "action": by.action, "at": by.at, "role": by.role });
                let (kind, subject) = (EntryKind::DriftAttributed, &finding.id);
                self.log(&Entry { kind, actor: &by.who, subject, detail }).await?;
            }
            let Indexed { cloud, changed_by, terms, precedence } = Indexed::of(finding);
            rows.push([
                Cell::text(&finding.id),
                Cell::text(&self.stack),
                Cell::text(&finding.address),
                Cell::text(&finding.subgraph),
                Cell::text(finding.kind),
                Cell::Text(finding.severity.map(|severity| severity.to_string()).unwrap_or_default()),
                Cell::Integer(finding.first_seen.timestamp_millis()),
                Cell::Integer(0),
                Cell::text(""),
                Cell::Text(stored::to_text(finding)?),
                Cell::Text(stored::to_text(&tracked.grounds)?),
                Cell::Text(cloud),
                Cell::Text(changed_by),
                Cell::Text(terms),
                Cell::Integer(precedence),
            ]);
        }
        self.execute_for_rows(
            "INSERT INTO findings
                 (id, stack, address, subgraph, kind, severity, first_seen, closed_at, closed_because, finding, evidence,
                  cloud, changed_by, terms, precedence)
             VALUES {rows}
             ON CONFLICT (id) DO UPDATE SET address = excluded.address, subgraph = excluded.subgraph,
                 severity = excluded.severity, first_seen = excluded.first_seen, closed_at = 0, closed_because = '',
                 finding = excluded.finding, evidence = excluded.evidence, cloud = excluded.cloud,
                 changed_by = excluded.changed_by, terms = excluded.terms, precedence = excluded.precedence",
            rows,
        )
        .await?;
        for (finding, because) in &judgement.closed {
            self.close_finding(finding, &because.to_string(), actor).await?;
        }
        self.store_baselines(&judgement.baselines).await?;
        self.store_known_children(judgement).await?;
        self.advance_revision().await
    }

    async fn close_finding(
        &mut self,
        finding: &Finding,
        because: &str,
        actor: &str,
    ) -> Result<(), StoreError> {
        sqlx::query(
            "UPDATE findings SET closed_at = (SELECT now_ms FROM clock), closed_because = $2, finding = $3,
                 cloud = '', changed_by = '', terms = '' WHERE id = $1",
        )
        .bind(&finding.id)
        .bind(because)
        .bind(stored::to_text(finding)?)
        .execute(&mut *self.sql)
        .await?;
        if finding.kind.is_drift() {
            let detail = json!({ "address": finding.address, "because": because });
            self.log(&Entry { kind: EntryKind::DriftClosed, actor, subject: &finding.id, detail }).await?;
        }
        Ok(())
    }

    async fn store_baselines(
        &mut self,
        baselines: &BTreeMap<Address, Option<Baseline>>,
    ) -> Result<(), StoreError> {
        let (mut kept, mut gone) = (Vec::new(), Vec::new());
        for (address, baseline) in baselines {
            let (stack, text) = (&self.stack, &address.to_string());
            match baseline {
                Some(Baseline { digest, attributes }) => {
                    kept.push([stack, text, &address.resource_type, digest, attributes].map(Cell::text))
                }
                None => gone.push([stack, text].map(Cell::text)),
            }
        }
        self.execute_for_rows("DELETE FROM baselines WHERE (stack, address) IN (SELECT column1, column2 FROM (VALUES {rows}) AS gone)", gone)
            .await?;
        self.execute_for_rows(
            "INSERT INTO baselines (stack, address, resource_type, digest, attributes) VALUES {rows}
             ON CONFLICT (stack, address) DO UPDATE SET digest = excluded.digest, attributes = excluded.attributes",
            kept,
        )
        .await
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
        let rows: Vec<String> =
            sqlx::query_scalar(AssertSqlSafe(query)).bind(stack).fetch_all(&self.pool).await?;
        let mut findings: Vec<Finding> =
            rows.iter().map(|row| stored::from_text(row)).collect::<Result<_, _>>()?;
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

async fn memory(connection: &mut AnyConnection, stack: &str) -> Result<Memory, StoreError> {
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

async fn open_findings(
    connection: &mut AnyConnection,
    stack: &str,
) -> Result<Vec<TrackedFinding>, StoreError> {
    let rows = sqlx::query_as(
        "SELECT finding, evidence FROM findings WHERE closed_at = 0 AND stack = $1 ORDER BY id",
    )
    .bind(stack)
    .fetch_all(connection)
    .await?;
    rows.into_iter().map(tracked).collect()
}

pub(super) fn tracked((finding, grounds): (String, String)) -> Result<TrackedFinding, StoreError> {
    Ok(TrackedFinding { finding: stored::from_text(&finding)?, grounds: stored::from_text(&grounds)? })
}
