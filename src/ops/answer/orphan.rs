//! Closing the findings of a stack that is not watched, which no scan will ever do.

use std::collections::BTreeSet;

use super::Preview;
use crate::alert::ScanEvents;
use crate::drift::judge::Judgement;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::ops::OpError;
use crate::ops::context::Context;

/// Gives the finding, or None if `confirm` declined.
pub(super) async fn accept<Confirming: Future<Output = bool>>(
    context: &Context,
    finding: Finding,
    reason: Option<String>,
    confirm: impl FnOnce(Preview) -> Confirming,
) -> Result<Option<Finding>, OpError> {
    let (actor, stack) = (&context.actor, &finding.stack);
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
    close(context, stack, |open| (open.finding.id == finding.id).then(|| because.clone())).await?;
    Ok(Some(finding))
}

/// Closes each open finding for which `because` gives a reason.
async fn close(
    context: &Context,
    stack: &str,
    because: impl Fn(&TrackedFinding) -> Option<String>,
) -> Result<(), OpError> {
    let Context { store, config, actor, .. } = context;
    let now = store.now().await?;
    let mut transaction = store.begin(stack).await?;
    let earlier = transaction.open_findings().await?;
    let mut judgement = Judgement::default();
    for tracked in &earlier {
        match because(tracked) {
            Some(because) => judgement.closed.push((tracked.finding.clone(), because)),
            None => judgement.open.push(tracked.clone()),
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
    transaction.queue_alerts(&config.routes, &events).await?;
    transaction.commit().await?;
    context.alerts_queued.notify_one();
    Ok(())
}
