//! Closing a finding of a stack that is not watched, which no scan will ever do.

use std::collections::BTreeSet;

use super::commit_with_alerts;
use crate::alert::ScanEvents;
use crate::drift::judge::Judgement;
use crate::drift::model::closing::ClosedBecause;
use crate::drift::model::finding::Finding;
use crate::ops::OpError;
use crate::ops::context::Context;

pub async fn close_finding(
    context: &Context,
    stack: &str,
    id: &str,
    because: &ClosedBecause,
) -> Result<(), OpError> {
    let Context { store, config, actor, .. } = context;
    let now = store.now().await?;
    let mut transaction = store.begin(stack).await?;
    let earlier = transaction.open_findings().await?;
    let mut judgement = Judgement::default();
    for tracked in &earlier {
        if tracked.finding.id == id {
            judgement.closed.push((tracked.finding.clone(), because.clone()));
        } else {
            judgement.open.push(tracked.clone());
        }
    }
    if judgement.closed.is_empty() {
        return Ok(());
    }
    transaction.store_judgement(&judgement, &earlier, actor).await?;

    let others: Vec<Finding> = judgement.open.iter().map(|tracked| tracked.finding.clone()).collect();
    let entry = config.stacks.iter().find(|entry| entry.may_hold(stack));
    let labels = entry.map(|entry| entry.labels.clone()).unwrap_or_default();
    let events = ScanEvents {
        stack,
        labels: &labels,
        now,
        open: &others,
        closed: &judgement.closed,
        silenced: &others.iter().map(|other| other.id.clone()).collect(),
        awaiting_revert: &BTreeSet::new(),
        managed_resources: earlier.len(),
        caveat: None,
        command_flags: &context.command_flags,
        base_url: config.server.as_ref().and_then(|server| server.url.as_deref()),
    };
    Ok(commit_with_alerts(context, transaction, &events).await?)
}
