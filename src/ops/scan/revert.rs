//! Reverting low-severity drift with nobody watching. One unsafe revert does not hold up the others.

use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{ActionStatus, Finding};
use crate::drift::revert::approval::{Answer, Objection, Permissions};
use crate::drift::revert::obstacles::Blocked;
use crate::drift::revert::policy::{is_eligible, objection_to_labels, second_thoughts};
use crate::drift::rules::Rules;
use crate::ops::OpError;
use crate::ops::apply::culprits::{as_objection, find_culprits};
use crate::ops::apply::proposal::{Proposal, propose};
use crate::ops::apply::{Apply, intend};
use crate::ops::deploy_watch::DeployWatch;
use crate::ops::error::Unscrubbed;
use crate::ops::intent::Intent;
use crate::ops::ledger::Ledger;
use crate::ops::ledger::locks::lock_for_writing;
use crate::ops::observe::Observation;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::store::leases::Lease;

const IN_PLACE: Answer =
    Answer::Revert(Permissions { recreate: false, replace: false, overwrite_secrets: false, remove: false });

/// Gives the findings that were reverted. The others stay open, each with its reason.
pub async fn revert<'a>(
    stack: &mut OpenStack<'a>,
    snapshot: &Snapshot<'a>,
    watch: &mut DeployWatch,
    goals: Vec<TrackedFinding>,
) -> Result<Vec<Finding>, OpError> {
    if goals.is_empty() {
        return Ok(Vec::new());
    }
    let mut blocked = Blocked::new();
    let outcomes = match lock_for_writing(stack, snapshot, &goals).await {
        Ok(lease) => {
            let outcomes =
                revert_the_safe_ones(stack, snapshot, watch, &lease, goals.clone(), &mut blocked).await;
            lease.release().await;
            outcomes.map_err(|error| stack.scrub(error))
        }
        Err(error) => Err(error),
    };
    let mut outcomes = match outcomes {
        Ok(outcomes) => outcomes,
        Err(error @ OpError::Store(_)) => return Err(error),
        Err(error) => {
            // A goal's own reason comes later, and so stays.
            blocked.splice(..0, goals.into_iter().map(|goal| (goal, error.to_string())));
            Vec::new()
        }
    };
    if !blocked.is_empty() {
        let mut pending = Ledger::of(stack, snapshot, watch).amend().await?;
        for (goal, reason) in blocked {
            pending.judgement.mark(&goal, ActionStatus::Blocked, reason);
        }
        pending.commit().await?;
    }
    outcomes.retain(|finding| finding.action.status == ActionStatus::Reverted);
    Ok(outcomes)
}

/// Narrows the goals until one plan of them all passes the check, and applies that.
async fn revert_the_safe_ones<'a>(
    stack: &mut OpenStack<'a>,
    snapshot: &Snapshot<'a>,
    watch: &mut DeployWatch,
    lease: &Lease,
    mut goals: Vec<TrackedFinding>,
    blocked: &mut Blocked,
) -> Result<Vec<Finding>, Unscrubbed> {
    while !goals.is_empty() {
        let objections = match propose(stack, snapshot, IN_PLACE, &goals).await {
            Err(error) => vec![as_objection(stack, error)?],
            Ok(Proposal { checked: Err(objections), .. }) => objections,
            Ok(Proposal { checked: Ok(approved), observation, current, .. }) => {
                let doubts = doubts(&current, &observation, stack.knowledge.rules, &goals);
                if !doubts.is_empty() {
                    watch.confirm_undisturbed(stack, snapshot).await?;
                    record_doubts(Ledger::of(stack, snapshot, watch), &observation, &goals).await?;
                    doubts
                } else if stack.context.config.revert.dry_run {
                    let note = "dry run: the plan passed its check, and would have been applied";
                    blocked.extend(goals.into_iter().map(|goal| (goal, note.to_owned())));
                    break;
                } else {
                    let intent =
                        Intent { is_automatic: true, ..intend(stack, snapshot, IN_PLACE, goals).await? };
                    let apply = Apply { stack, snapshot, watch, lease, observation: &observation, intent };
                    return apply.carry_out(approved).await;
                }
            }
        };
        let culprits = find_culprits(stack, snapshot, IN_PLACE, &goals, &objections).await?;
        goals.retain(|goal| culprits.iter().all(|(culprit, _)| culprit.finding.id != goal.finding.id));
        blocked.extend(culprits);
    }
    Ok(Vec::new())
}

/// The goals that the plan's own refresh no longer leaves to be reverted unattended.
fn doubts(
    current: &[TrackedFinding],
    observation: &Observation,
    rules: &Rules,
    goals: &[TrackedFinding],
) -> Vec<Objection> {
    let mut doubts = Vec::new();
    for now in current.iter().filter(|now| is_among(now, goals)) {
        let doubt = second_thoughts(now, rules, &observation.unknown_stacks)
            .or_else(|| objection_to_labels(now, rules, &observation.occurrences));
        if let Some(reason) = doubt {
            doubts.push(Objection { resource: Some(now.finding.address.clone()), reason });
        }
    }
    doubts
}

/// What raised a doubt may also have raised a severity, and that must not wait for the next scan.
async fn record_doubts(
    ledger: Ledger<'_>,
    observation: &Observation,
    goals: &[TrackedFinding],
) -> Result<(), OpError> {
    let mut pending = ledger.begin(observation, None).await?;
    let waiting =
        pending.judgement.open.iter().filter(|open| is_eligible(&open.finding) && is_among(open, goals));
    pending.awaiting_revert = waiting.map(|open| open.finding.id.clone()).collect();
    pending.commit().await.map(drop)
}

fn is_among(tracked: &TrackedFinding, goals: &[TrackedFinding]) -> bool {
    goals.iter().any(|goal| goal.finding.id == tracked.finding.id)
}
