//! Closing a finding whose stack is no longer watched, which no scan will ever do.

use std::collections::BTreeSet;

use super::OpError;
use super::answer::Preview;
use super::context::Context;
use crate::drift::alert::ScanEvents;
use crate::drift::finding::Finding;
use crate::drift::judge::Judgement;

/// Gives the finding, or None if `confirm` declined.
pub(super) async fn accept<Confirming: Future<Output = bool>>(
    context: &Context,
    finding: Finding,
    reason: Option<String>,
    confirm: impl FnOnce(Preview) -> Confirming,
) -> Result<Option<Finding>, OpError> {
    let (Context { store, config, actor, .. }, stack) = (context, finding.stack.as_str());
    let preview = Preview {
        finding: finding.clone(),
        effects: vec!["close this finding, and change nothing else".to_owned()],
        warnings: vec![format!("this configuration has no stack {stack}, so nothing was looked at")],
    };
    if !confirm(preview).await {
        return Ok(None);
    }
    let because = format!("accepted by {actor} after its stack had gone");
    let because = reason.iter().fold(because, |text, reason| format!("{text}: {reason}"));
    let now = store.now().await?;
    let mut transaction = store.begin(stack).await?;
    let earlier = transaction.open_findings().await?;
    let (own, open): (Vec<_>, Vec<_>) =
        earlier.iter().cloned().partition(|tracked| tracked.finding.id == finding.id);
    let closed = own.into_iter().map(|tracked| (tracked.finding, because.clone())).collect();
    let judgement = Judgement { open, closed, ..Judgement::default() };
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
    transaction.queue_alerts(&config.routes, &events).await?;
    transaction.commit().await?;
    context.alerts_queued.notify_one();
    Ok(Some(finding))
}
