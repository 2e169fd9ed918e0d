//! Finding the goals on whose account a plan of several was refused.

use super::proposal::{Proposal, propose};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::revert::approval::{Answer, Objection};
use crate::drift::revert::obstacles::{Blocked, blame, reasons};
use crate::engine::EngineError;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;

/// Where two groups of this size fail alike, the fault is taken to lie with the stack.
const LARGE_GROUP: usize = 10;

/// At least one of the goals. Where an objection names none of them, they are planned again by halves.
pub async fn find_culprits(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    answer: Answer,
    goals: &[TrackedFinding],
    objections: &[Objection],
) -> Result<Blocked, Unscrubbed> {
    let all_of = |group: &[TrackedFinding], objections: &[Objection]| -> Blocked {
        group.iter().map(|goal| (goal.clone(), reasons(objections))).collect()
    };
    let mut culprits = Blocked::new();
    let mut refused = vec![(goals.to_vec(), objections.to_vec())];
    while let Some((mut group, objections)) = refused.pop() {
        if group.len() == 1 {
            culprits.extend(all_of(&group, &objections));
            continue;
        }
        let (named, is_left_over) = blame(&group, &objections, &snapshot.graph);
        group.retain(|goal| named.iter().all(|(culprit, _)| culprit.finding.id != goal.finding.id));
        culprits.extend(named);
        if !is_left_over || group.is_empty() {
            continue;
        }
        let mut halves = Vec::new();
        for half in group.chunks(group.len().div_ceil(2)) {
            halves.push((half.to_vec(), objections_to(stack, snapshot, answer, half).await?));
        }
        halves.retain(|(_, objections)| !objections.is_empty());
        match halves.as_slice() {
            [(_, one), (half, other)] if one == other && half.len() >= LARGE_GROUP => {
                culprits.extend(all_of(&group, one));
            }
            _ => refused.extend(halves),
        }
    }
    Ok(if culprits.is_empty() { all_of(goals, objections) } else { culprits })
}

async fn objections_to(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    answer: Answer,
    goals: &[TrackedFinding],
) -> Result<Vec<Objection>, Unscrubbed> {
    match propose(stack, snapshot, answer, goals).await {
        Ok(Proposal { checked, .. }) => Ok(checked.err().unwrap_or_default()),
        Err(error) => Ok(vec![as_objection(stack, error)?]),
    }
}

/// A plan that fails may do so on account of one goal only.
pub fn as_objection(stack: &OpenStack<'_>, error: Unscrubbed) -> Result<Objection, Unscrubbed> {
    match error {
        Unscrubbed::Engine(EngineError::Failed(failure)) => Ok(Objection {
            resource: failure.errors.first().and_then(|error| error.resource()),
            reason: stack.safe_text(&failure),
        }),
        other => Err(other),
    }
}
