//! A scan's report. Its findings come from the database, so it has the open ones however far the pass got.

use super::Selection;
use super::outcomes::Outcomes;
use crate::drift::model::finding::Finding;
use crate::drift::model::report::{StackReport, Status, SubgraphReport};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::ledger::alias::findings_as_seen_by;

/// A report while the pass is under way.
pub struct DraftReport {
    pub report: StackReport,
    pub outcomes: Outcomes,
    /// What the scan found of its own code, where what is recorded may be of another checkout or commit.
    pub undeployed: Option<Vec<Finding>>,
}

impl DraftReport {
    pub fn fail(&mut self, error: &OpError) {
        self.report.error = Some(error.to_string());
        self.report.was_throttled |= matches!(error, OpError::Throttled(_));
    }

    pub fn fail_subgraphs(&mut self, subgraphs: &[String], error: &OpError) {
        for name in subgraphs {
            self.outcomes.end(name, Status::Error, error.to_string());
        }
        self.report.was_throttled |= matches!(error, OpError::Throttled(_));
    }

    /// Completes the report, and stores the scan's outcome.
    pub async fn finish(
        &mut self,
        context: &Context,
        selection: &Selection,
        ending: Result<(), OpError>,
    ) -> Result<(), OpError> {
        let is_usage_error = matches!(ending, Err(OpError::NotFound(_)));
        // What a stop cut short stays due, for the next process or another replica.
        let was_stopped = ending.is_err() && context.runner.stop.is_cancelled();
        let (status, cause) = match ending {
            Err(OpError::Busy(cause)) => (Status::Deferred, cause),
            Err(error) => {
                self.fail(&error);
                (Status::Error, error.to_string())
            }
            Ok(()) => (Status::Error, "it was not probed".to_owned()),
        };
        let DraftReport { report, outcomes, undeployed } = self;
        let known = context.store.scan_status(&report.name).await?.subgraphs;
        if outcomes.by_subgraph.is_empty() && !is_usage_error {
            *outcomes =
                Outcomes::of(known.keys().filter(|name| selection.includes(name)).cloned(), known.len());
        }
        outcomes.end_the_rest(status, Some(&cause));
        for (name, outcome) in &outcomes.by_subgraph {
            if let Some((status, detail)) = outcome.clone() {
                let resources = known.get(name).map_or(0, |subgraph| subgraph.resources as usize);
                report.subgraphs.push(SubgraphReport { name: name.clone(), status, resources, detail });
            }
        }
        // What the state lacks is in no subgraph of it, and is part of every scan but one by name.
        let is_named = matches!(selection, Selection::Named(_));
        let is_asked = |finding: &Finding| {
            !outcomes.is_partial
                || outcomes.by_subgraph.contains_key(&finding.subgraph)
                || !(is_named || known.contains_key(&finding.subgraph))
        };
        let open = findings_as_seen_by(context, &report.name, undeployed.take()).await?;
        report.findings.extend(open.into_iter().filter(is_asked));
        report.derive_statuses();
        if outcomes.by_subgraph.is_empty() && status == Status::Deferred {
            report.status = status;
            report.notes.push(cause);
        }
        if !is_usage_error && !was_stopped {
            // That a scan failed is recorded even when its lease has run out.
            let mut transaction = context.store.begin_unfenced(&report.name).await?;
            transaction.store_outcome(report).await?;
            transaction.commit().await?;
        }
        Ok(())
    }
}
