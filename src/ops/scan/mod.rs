//! Scanning a stack, whether a timer or a person asks. `pass` has the steps.
//!
//! A scan holds read locks on its subgraphs and never the backend's lock. Whatever goes wrong ends
//! up in the report, and leaves the open findings open.

mod choose_reverts;
mod notes;
mod outcomes;
mod pass;
mod report;
mod revert;
mod selection;
mod validate;

use chrono::Utc;

use self::outcomes::Outcomes;
use self::pass::Pass;
use self::report::DraftReport;
pub use self::selection::Selection;
use super::attribution::Pursuits;
use super::blocking::on_own_thread;
use super::context::Context;
use super::stack::OpenStack;
use crate::config::stack::Stack;
use crate::drift::model::report::{StackReport, Status};

#[derive(Clone, Default)]
pub struct ScanRequest {
    pub selection: Selection,
    /// Revert low-severity drift, within the configured limits. `[revert] auto` implies it, for a
    /// configured stack only.
    pub revert: bool,
    pub list_noise: bool,
    /// The daemon's, which go on asking who made the drift after the scan has ended.
    pub pursuits: Option<Pursuits>,
}

/// None when the request was for what is due, and nothing is.
pub async fn scan(context: &Context, stack: &Stack, request: &ScanRequest) -> Option<StackReport> {
    let (context, stack, request) = (context.clone(), stack.clone(), request.clone());
    on_own_thread(async move {
        context.runner.progress.follow(Box::pin(scan_here(&context, &stack, &request))).await
    })
    .await?
}

async fn scan_here(context: &Context, stack: &Stack, request: &ScanRequest) -> Option<StackReport> {
    let started = context.store.now().await.unwrap_or_else(|_| Utc::now());
    let report = StackReport::begun(&stack.name, started);
    let mut draft = DraftReport { report, outcomes: Outcomes::default(), undeployed: None };
    let stack = &context.pinned(stack).await;
    draft.report.commit = stack.pin().map(|pin| pin.commit.clone());
    let ending = match OpenStack::open(context, stack).await {
        Ok(mut stack) => {
            let ending = Pass { stack: &mut stack, request, draft: &mut draft }.run().await;
            draft.report.notes.extend(stack.take_fast_path_notes());
            ending.map_err(|error| stack.scrub(error))
        }
        Err(error) => Err(error),
    };
    if ending.is_ok() && draft.outcomes.by_subgraph.is_empty() {
        return None;
    }
    if let Some(failure) = stack.pin().and_then(|pin| pin.failure.as_ref()) {
        let also = draft.report.error.as_ref().map(|error| format!("; {error}")).unwrap_or_default();
        draft.report.error =
            Some(format!("{failure}; the last commit fetched was scanned, and nothing is reverted{also}"));
    }
    if let Err(error) = draft.finish(context, &request.selection, ending).await {
        draft.report.error.get_or_insert(error.to_string());
        draft.report.status = Status::Error;
    }
    Some(draft.report)
}
