//! A person's answer to a finding: put real back, take it as right, or with `adopt`, write it into the code.

pub mod adopt;
mod orphan;
mod preview;
pub mod reject;

pub use self::preview::Preview;
use self::preview::preview;
use super::OpError;
use super::apply::proposal::{Proposal, propose, reasons};
use super::apply::{Apply, intend};
use super::context::Context;
use super::deploy_watch::DeployWatch;
use super::error::Unscrubbed;
use super::intent::Intent;
use super::ledger::Ledger;
use super::ledger::locks::lock_for_writing;
use super::snapshot::take_snapshot;
use super::stack::OpenStack;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{ActionStatus, Finding, Kind};
use crate::drift::revert::approval::Answer;

/// Plans the answer, checks the plan, and applies that very plan if `confirm` agrees. Gives the
/// finding as it then stands, or None if `confirm` declined.
pub async fn answer<Confirming: Future<Output = bool>>(
    context: &Context,
    ids: &[String],
    answer: Answer,
    reason: Option<String>,
    confirm: impl FnOnce(Preview) -> Confirming,
) -> Result<Option<Vec<Finding>>, OpError> {
    let [id] = ids else { return Err(OpError::BadInput("name one finding at a time".into())) };
    let goal = context.open_finding(id).await?;
    let stack = match context.stack_named(&goal.finding.stack).await {
        Err(OpError::NotFound(_)) if answer == Answer::Accept && context.config.file.is_some() => {
            return Ok(orphan::accept(context, goal.finding, reason, confirm).await?.map(|one| vec![one]));
        }
        outcome => outcome?,
    };
    let Finding { id, kind, .. } = &goal.finding;
    if !(kind.is_drift() || (*kind == Kind::StateStale && answer == Answer::Accept)) {
        return Err(OpError::BadInput(format!(
            "finding {id} is {kind}, not drift, so there is nothing to answer"
        )));
    }
    let mut stack = OpenStack::open(context, &stack).await?;
    let answered = answer_in(&mut stack, goal, answer, reason, confirm).await;
    Ok(answered.map_err(|error| stack.scrub(error))?.map(|one| vec![one]))
}

async fn answer_in<Confirming: Future<Output = bool>>(
    stack: &mut OpenStack<'_>,
    goal: TrackedFinding,
    answer: Answer,
    reason: Option<String>,
    confirm: impl FnOnce(Preview) -> Confirming,
) -> Result<Option<Finding>, Unscrubbed> {
    let watch = &mut DeployWatch::check_backend_lock(stack).await?;
    watch.refuse_stale_lock()?;
    let snapshot = &take_snapshot(stack).await?;
    let goals = std::slice::from_ref(&goal);
    let Proposal { checked, observation, current } = propose(stack, snapshot, answer, goals).await?;
    // The state has all that it can hold already, so there is nothing to apply and no plan to object to.
    let absorbed = current
        .into_iter()
        .find(|now| answer == Answer::Accept && now.is_same_drift(&goal) && now.has_nothing_to_store());
    let approved = match (checked, &absorbed) {
        (_, Some(_)) => None,
        (Ok(approved), None) => Some(approved),
        (Err(objections), None) => {
            // What the refused plan saw is newer than the last scan, so it is recorded all the same.
            watch.confirm_undisturbed(stack, snapshot).await?;
            let mut pending = Ledger::of(stack, snapshot, watch).begin(&observation, None).await?;
            if answer != Answer::Accept {
                pending.judgement.mark(&goal, ActionStatus::Blocked, reasons(&objections));
            }
            pending.commit().await?;
            return Err(OpError::Refused(format!("blocked: {}", reasons(&objections))).into());
        }
    };
    let plan = approved.as_ref().map(|approved| approved.plan().as_ref());
    let mut preview = preview(absorbed.as_ref().unwrap_or(&goal), answer, plan);
    preview.warnings.extend(watch.caveat());
    if !confirm(preview).await {
        return Ok(None);
    }

    let lease = lock_for_writing(stack, snapshot, goals).await?;
    let outcomes = async {
        let intent = Intent { reason, ..intend(stack, snapshot, answer, goals.to_vec()).await? };
        let apply = Apply { stack, snapshot, watch, lease: &lease, observation: &observation, intent };
        match approved {
            Some(approved) => apply.carry_out(approved).await,
            None => apply.close_without_apply().await,
        }
    }
    .await;
    lease.release().await;
    Ok(Some(unless_unsuccessful(outcomes?.pop())?))
}

fn unless_unsuccessful(outcome: Option<Finding>) -> Result<Finding, OpError> {
    let Some(finding) = outcome else {
        return Err(OpError::Busy("another driftd recorded the outcome; see `driftd state log`".into()));
    };
    let words =
        format!("{}: {}", finding.action.status, finding.action.reason.as_deref().unwrap_or_default());
    match finding.action.status {
        ActionStatus::Failed => Err(OpError::Failed(words)),
        ActionStatus::Blocked => Err(OpError::Refused(words)),
        _ => Ok(finding),
    }
}
