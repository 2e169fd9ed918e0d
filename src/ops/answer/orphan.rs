//! Accepting a finding whose stack is no longer watched.

use super::preview::Preview;
use crate::drift::model::closing::ClosedBecause;
use crate::drift::model::finding::Finding;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::ledger::between_scans::close_finding;

/// Gives the findings, or None if `confirm` declined.
pub(super) async fn accept<Confirming: Future<Output = bool>>(
    context: &Context,
    stack: &str,
    findings: Vec<Finding>,
    reason: Option<String>,
    confirm: impl FnOnce(Preview) -> Confirming,
) -> Result<Option<Vec<Finding>>, OpError> {
    let these = if findings.len() == 1 { "this finding" } else { "these findings" };
    let preview = Preview {
        findings: findings.clone(),
        effects: vec![format!("close {these}, and change nothing else")],
        warnings: vec![format!("this configuration has no stack {stack}, so nothing was looked at")],
    };
    if !confirm(preview).await {
        return Ok(None);
    }
    let because = ClosedBecause::AcceptedWithoutStack { actor: context.actor.clone(), reason };
    for finding in &findings {
        close_finding(context, stack, &finding.id, &because).await?;
    }
    Ok(Some(findings))
}
