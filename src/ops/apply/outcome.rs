//! What the log and the findings say of an apply, before it and after.

use serde_json::json;

use crate::drift::model::closing::ClosedBecause;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{ActionStatus, Finding};
use crate::drift::revert::approval::Answer;
use crate::drift::revert::outcome::outcome_of;
use crate::ops::OpError;
use crate::ops::intent::Intent;
use crate::ops::ledger::{Ledger, PendingCommit};
use crate::store::StoreError;
use crate::store::log::Entry;

pub async fn log_intent(
    pending: &mut PendingCommit<'_>,
    token: i64,
    intent: &Intent,
) -> Result<(), StoreError> {
    pending.open_intent(token, intent).await?;
    for TrackedFinding { finding, .. } in &intent.goals {
        let mut detail = json!({
            "address": finding.address,
            "changes": finding.changes,
            "reason": intent.reason,
            "automatic": intent.is_automatic,
        });
        if let Some(names) = intent.removals.get(&finding.id) {
            detail["removes"] = json!(names);
        }
        pending
            .log(&Entry { kind: intent.entry_before(), actor: &intent.actor, subject: &finding.id, detail })
            .await?;
        pending.awaiting_revert.insert(finding.id.clone());
    }
    Ok(())
}

/// Holds each goal against what real turned out to be, and logs that. Gives nothing if another
/// process has done so already.
pub async fn record_outcome(
    pending: &mut PendingCommit<'_>,
    token: i64,
    intent: &Intent,
    trouble: Option<&str>,
) -> Result<Vec<Finding>, StoreError> {
    let mut outcomes = Vec::new();
    if pending.close_intent(token).await? {
        let because = ClosedBecause::Accepted { actor: intent.actor.clone(), reason: intent.reason.clone() };
        for goal in &intent.goals {
            let finding = outcome_of(&mut pending.judgement, goal, intent.answer, &because, trouble);
            log_outcome(pending, intent, &finding).await?;
            outcomes.push(finding);
        }
    }
    Ok(outcomes)
}

/// For an apply that the engine refused before it changed anything.
pub async fn withdraw(
    ledger: Ledger<'_>,
    token: i64,
    intent: &Intent,
    why: &str,
) -> Result<Vec<Finding>, OpError> {
    let mut pending = ledger.amend().await?;
    pending.close_intent(token).await?;
    let mut outcomes = Vec::new();
    for goal in &intent.goals {
        let finding =
            pending.judgement.mark(goal, ActionStatus::Blocked, format!("nothing was applied: {why}"));
        log_outcome(&mut pending, intent, &finding).await?;
        outcomes.push(finding);
    }
    pending.commit().await?;
    Ok(outcomes)
}

/// The intent stays open, so the next scan that can see these resources finds out what happened.
pub async fn leave_unverified(
    ledger: Ledger<'_>,
    token: i64,
    intent: &Intent,
    trouble: Option<String>,
    cause: OpError,
) -> Result<Vec<Finding>, OpError> {
    let reason = format!(
        "{}, and its result could not be checked: {cause}",
        trouble.as_deref().unwrap_or("the apply ran")
    );
    let mut pending = ledger.amend().await?;
    if intent.is_applied && pending.close_intent(token).await? {
        pending.open_intent(token, intent).await?;
    }
    let mut outcomes = Vec::new();
    for goal in &intent.goals {
        outcomes.push(pending.judgement.mark(goal, ActionStatus::Failed, reason.clone()));
    }
    pending.commit().await?;
    Ok(outcomes)
}

async fn log_outcome(
    pending: &mut PendingCommit<'_>,
    intent: &Intent,
    finding: &Finding,
) -> Result<(), StoreError> {
    let status = match finding.action.status {
        ActionStatus::None if intent.answer == Answer::Accept => "accepted".to_owned(),
        status => status.to_string(),
    };
    let detail = json!({
        "address": finding.address,
        "status": status,
        "reason": finding.action.reason,
        "automatic": intent.is_automatic,
    });
    pending
        .log(&Entry { kind: intent.entry_after(), actor: &intent.actor, subject: &finding.id, detail })
        .await
}
