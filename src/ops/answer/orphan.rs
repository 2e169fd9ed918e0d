//! Accepting a finding whose stack is no longer watched.

use super::preview::Preview;
use crate::drift::model::closing::ClosedBecause;
use crate::drift::model::finding::Finding;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::ledger::between_scans::close_finding;

/// Gives the finding, or None if `confirm` declined.
pub(super) async fn accept<Confirming: Future<Output = bool>>(
    context: &Context,
    finding: Finding,
    reason: Option<String>,
    confirm: impl FnOnce(Preview) -> Confirming,
) -> Result<Option<Finding>, OpError> {
    let (actor, stack) = (&context.actor, &finding.stack);
    let preview = Preview {
        findings: vec![finding.clone()],
        effects: vec!["close this finding, and change nothing else".to_owned()],
        warnings: vec![format!("this configuration has no stack {stack}, so nothing was looked at")],
    };
    if !confirm(preview).await {
        return Ok(None);
    }
    let because = ClosedBecause::AcceptedWithoutStack { actor: actor.clone(), reason };
    close_finding(context, stack, &finding.id, &because).await?;
    Ok(Some(finding))
}
