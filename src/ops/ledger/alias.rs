//! A run that reached a state by another name than its primary one: what it records, and what it reports.

use crate::drift::judge::Judgement;
use crate::drift::judge::alias::{keep_ratings, keep_to_drift, place};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;

/// Takes out of `judgement` what is only the primary name's to say.
pub(super) async fn defer_to_primary(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    judgement: &mut Judgement,
    recorded: &[TrackedFinding],
) -> Result<(), OpError> {
    if snapshot.primary.has_the_say {
        keep_to_drift(judgement, recorded);
        if stack.context.config.file.is_none() {
            keep_ratings(judgement, recorded);
        }
    }
    if snapshot.primary.name != stack.config.name {
        place(judgement, &stack.context.store.subgraph_of(&snapshot.primary.name).await?);
    }
    Ok(())
}

/// The open findings of the state that `name` leads to, in that name's own subgraphs. `undeployed` is what
/// the scan found of its own code, where that was not recorded.
pub async fn findings_as_seen_by(
    context: &Context,
    name: &str,
    undeployed: Option<Vec<Finding>>,
) -> Result<Vec<Finding>, OpError> {
    let store = &context.store;
    let mut findings = context.findings_with_answers(name).await?;
    if let Some(undeployed) = undeployed {
        findings.retain(|finding| !finding.kind.is_undeployed());
        findings.extend(undeployed);
    }
    if findings.first().is_some_and(|finding| finding.stack != name) {
        let placed = store.subgraph_of(name).await?;
        for finding in &mut findings {
            finding.subgraph = placed.get(&finding.address).unwrap_or(&finding.subgraph).clone();
        }
    }
    Ok(findings)
}
