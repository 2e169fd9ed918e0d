//! Rejecting drift: a person's word that real is wrong, and that a deploy may undo it. No engine runs.

use serde_json::json;

use crate::drift::model::answers::Rejection;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::drift::revert::offers::would_be_undone;
use crate::drift::revert::rejection::why_not_rejectable;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::ledger::rejections::Rejections;
use crate::store::log::{Entry, EntryKind};

use super::{Preview, goals};

/// Rejects the values that `confirm` is shown, or none of them. Gives the findings as they then stand, or None if
/// `confirm` declined.
pub async fn reject<Confirming: Future<Output = bool>>(
    context: &Context,
    ids: &[String],
    reason: Option<String>,
    confirm: impl FnOnce(Preview) -> Confirming,
) -> Result<Option<Vec<Finding>>, OpError> {
    let (stack, goals) = goals(context, ids).await?;
    let holds = context.store.holds(Some(&stack)).await?;
    if let Some(why) = goals.iter().find_map(|goal| why_not_rejectable(goal, &holds)) {
        return Err(OpError::Refused(why));
    }
    if !confirm(preview(&goals)).await {
        return Ok(None);
    }

    let reason = reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty());
    let mut rejections = Rejections::begin(context, &stack).await?;
    let rejection = Rejection { by: context.actor.clone(), at: rejections.now, reason };
    let mut rejected = Vec::new();
    for goal in &goals {
        let Finding { id, address, .. } = &goal.finding;
        let Some(current) = rejections.open(id).filter(|current| current.is_same_drift(goal)) else {
            return Err(OpError::Busy(format!(
                "{address} has changed since it was shown, so nothing was rejected; look at it again"
            )));
        };
        if let Some(why) = why_not_rejectable(current, &rejections.holds) {
            return Err(OpError::Refused(why));
        }
        let detail =
            json!({ "address": address, "reason": rejection.reason, "changes": goal.finding.changes });
        let entry = Entry { kind: EntryKind::Reject, actor: &context.actor, subject: id, detail };
        rejected.extend(rejections.set(Some(rejection.clone()), &entry).await?);
    }
    rejections.commit().await?;
    context.offer_answers(&mut rejected).await?;
    Ok(Some(rejected))
}

/// The gate protects the findings again. Gives them as they then stand.
pub async fn withdraw(
    context: &Context,
    ids: &[String],
    reason: Option<String>,
) -> Result<Vec<Finding>, OpError> {
    let (stack, goals) = goals(context, ids).await?;
    let mut rejections = Rejections::begin(context, &stack).await?;
    let mut withdrawn = Vec::new();
    for TrackedFinding { finding: Finding { id, address, .. }, .. } in &goals {
        if rejections.open(id).is_none_or(|current| current.finding.rejection.is_none()) {
            return Err(OpError::NotFound(format!("finding {id} is not rejected, so nothing was withdrawn")));
        }
        let detail = json!({ "address": address, "reason": reason });
        let entry = Entry { kind: EntryKind::RejectWithdrawn, actor: &context.actor, subject: id, detail };
        withdrawn.extend(rejections.set(None, &entry).await?);
    }
    rejections.commit().await?;
    context.offer_answers(&mut withdrawn).await?;
    Ok(withdrawn)
}

fn preview(goals: &[TrackedFinding]) -> Preview {
    let effect = |goal: &TrackedFinding| {
        format!(
            "let a deploy undo these values of {}, and keep the finding open until one has",
            goal.finding.address
        )
    };
    let warning = |goal: &TrackedFinding| {
        format!("the last scan saw no deploy that would undo the change to {}", goal.finding.address)
    };
    Preview {
        findings: goals.iter().map(|goal| goal.finding.clone()).collect(),
        effects: goals.iter().map(effect).collect(),
        warnings: goals.iter().filter(|goal| !would_be_undone(goal)).map(warning).collect(),
    }
}
