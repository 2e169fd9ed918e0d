//! What a judgement changes in the database, as rows that can be made before a transaction begins.

use std::collections::BTreeMap;

use serde_json::json;

use crate::drift::judge::{Baseline, Judgement};
use crate::drift::model::closing::ClosedBecause;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::drift::model::stored;
use crate::graph::address::Address;
use crate::store::log::{Entry, EntryCells, EntryKind};
use crate::store::rows::Cell;
use crate::store::search::Indexed;
use crate::store::{StoreError, Transaction};

pub enum Change<'j> {
    /// With the finding as it is stored, unless it is new.
    Open(&'j TrackedFinding, Option<&'j TrackedFinding>),
    Closed(&'j Finding, &'j ClosedBecause),
    Baseline(&'j Address, Option<&'j Baseline>),
}

#[derive(Default)]
pub struct ChangedRows {
    entries: Vec<EntryCells>,
    open: Vec<[Cell; 15]>,
    closed: Vec<[Cell; 3]>,
    baselines: Vec<[Cell; 5]>,
    vacated: Vec<[Cell; 2]>,
}

impl<'j> Change<'j> {
    /// `earlier` holds the open findings as they are stored. Any first part of the changes is safe to store alone:
    /// a finding closes after the one that replaces it has opened, and a baseline moves after both.
    pub fn all_in(judgement: &'j Judgement, earlier: &'j [TrackedFinding]) -> Vec<Change<'j>> {
        let earlier: BTreeMap<&str, &TrackedFinding> =
            earlier.iter().map(|tracked| (tracked.finding.id.as_str(), tracked)).collect();
        let open = judgement.open.iter().filter_map(|tracked| {
            let known = earlier.get(tracked.finding.id.as_str()).copied();
            (known != Some(tracked)).then_some(Change::Open(tracked, known))
        });
        let closed = judgement.closed.iter().map(|(finding, because)| Change::Closed(finding, because));
        let baselines =
            judgement.baselines.iter().map(|(address, own)| Change::Baseline(address, own.as_ref()));
        open.chain(closed).chain(baselines).collect()
    }
}

impl ChangedRows {
    pub fn of(changes: &[Change<'_>], stack: &str, actor: &str) -> Result<ChangedRows, StoreError> {
        let mut rows = ChangedRows::default();
        for change in changes {
            match *change {
                Change::Open(tracked, known) => rows.add_open(tracked, known, stack, actor)?,
                Change::Closed(finding, because) => {
                    rows.closed.push([
                        Cell::text(&finding.id),
                        Cell::text(because),
                        Cell::Text(stored::to_text(finding)?),
                    ]);
                    let detail = json!({ "address": finding.address, "because": because.to_string() });
                    let entry = Entry { kind: EntryKind::DriftClosed, actor, subject: &finding.id, detail };
                    rows.entries.extend(finding.kind.is_drift().then(|| entry.to_row(stack)));
                }
                Change::Baseline(address, Some(Baseline { digest, attributes })) => {
                    let row = [stack, &address.to_string(), &address.resource_type, digest, attributes];
                    rows.baselines.push(row.map(Cell::text));
                }
                Change::Baseline(address, None) => {
                    rows.vacated.push([Cell::text(stack), Cell::text(address)])
                }
            }
        }
        Ok(rows)
    }

    fn add_open(
        &mut self,
        TrackedFinding { finding, grounds }: &TrackedFinding,
        known: Option<&TrackedFinding>,
        stack: &str,
        actor: &str,
    ) -> Result<(), StoreError> {
        let subject = &finding.id;
        if finding.kind.is_drift() && known.is_none() {
            let detail = json!({ "address": finding.address, "kind": finding.kind, "severity": finding.severity, "changes": finding.changes });
            self.entries.push(Entry { kind: EntryKind::DriftOpened, actor, subject, detail }.to_row(stack));
        }
        let named = known.map_or(&[][..], |known| &known.finding.changed_by);
        for by in finding.changed_by.iter().filter(|by| finding.kind.is_drift() && !named.contains(by)).rev()
        {
            let detail = json!({ "address": finding.address, "how": by.how, "action": by.action, "at": by.at, "role": by.role });
            self.entries.push(
                Entry { kind: EntryKind::DriftAttributed, actor: &by.who, subject, detail }.to_row(stack),
            );
        }
        let Indexed { cloud, changed_by, terms, precedence } = Indexed::of(finding);
        self.open.push([
            Cell::text(&finding.id),
            Cell::text(stack),
            Cell::text(&finding.address),
            Cell::text(&finding.subgraph),
            Cell::text(finding.kind),
            Cell::Text(finding.severity.map(|severity| severity.to_string()).unwrap_or_default()),
            Cell::Integer(finding.first_seen.timestamp_millis()),
            Cell::Integer(0),
            Cell::text(""),
            Cell::Text(stored::to_text(finding)?),
            Cell::Text(stored::to_text(grounds)?),
            Cell::Text(cloud),
            Cell::Text(changed_by),
            Cell::Text(terms),
            Cell::Integer(precedence),
        ]);
        Ok(())
    }
}

impl Transaction {
    pub async fn store_changes(&mut self, rows: ChangedRows) -> Result<(), StoreError> {
        self.log_all(rows.entries).await?;
        self.execute_for_rows(
            "INSERT INTO findings
                 (id, stack, address, subgraph, kind, severity, first_seen, closed_at, closed_because, finding, evidence,
                  cloud, changed_by, terms, precedence)
             VALUES {rows}
             ON CONFLICT (id) DO UPDATE SET address = excluded.address, subgraph = excluded.subgraph,
                 severity = excluded.severity, first_seen = excluded.first_seen, closed_at = 0, closed_because = '',
                 finding = excluded.finding, evidence = excluded.evidence, cloud = excluded.cloud,
                 changed_by = excluded.changed_by, terms = excluded.terms, precedence = excluded.precedence",
            rows.open,
        )
        .await?;
        self.execute_for_rows(
            "UPDATE findings SET closed_at = (SELECT now_ms FROM clock), closed_because = ended.column2,
                 finding = ended.column3, cloud = '', changed_by = '', terms = ''
             FROM (VALUES {rows}) AS ended WHERE id = ended.column1",
            rows.closed,
        )
        .await?;
        self.execute_for_rows(
            "DELETE FROM baselines WHERE (stack, address) IN (SELECT column1, column2 FROM (VALUES {rows}) AS gone)",
            rows.vacated,
        )
        .await?;
        self.execute_for_rows(
            "INSERT INTO baselines (stack, address, resource_type, digest, attributes) VALUES {rows}
             ON CONFLICT (stack, address) DO UPDATE SET digest = excluded.digest, attributes = excluded.attributes",
            rows.baselines,
        )
        .await?;
        self.advance_revision().await
    }
}
