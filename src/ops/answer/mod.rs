//! A person's answer to findings: put real back, take it as right, or with `adopt`, write it into the code.

pub mod adopt;
mod orphan;
mod plans;
mod preview;
pub mod reject;

use std::collections::BTreeSet;

use self::plans::Plans;
pub use self::preview::Preview;
use super::OpError;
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
use crate::drift::model::finding::{ActionStatus, Finding};
use crate::drift::revert::approval::Answer;
use crate::drift::revert::obstacles::{Blocked, known_obstacle, refusal};
use crate::graph::targets::MOST_BYTES;
use crate::text::listed;

/// Makes one plan for all the findings, checks it, and applies that very plan if `confirm` agrees. If any of them
/// is in the way, nothing is applied. Gives them as they then stand, or None if `confirm` declined.
pub async fn answer<Confirming: Future<Output = bool>>(
    context: &Context,
    ids: &[String],
    answer: Answer,
    reason: Option<String>,
    confirm: impl FnOnce(Preview) -> Confirming,
) -> Result<Option<Vec<Finding>>, OpError> {
    let (name, goals) = goals(context, ids).await?;
    let stack = match context.stack_named(&name).await {
        Err(OpError::NotFound(_)) if answer == Answer::Accept && context.config.file.is_some() => {
            let findings = goals.into_iter().map(|goal| goal.finding).collect();
            return orphan::accept(context, &name, findings, reason, confirm).await;
        }
        outcome => outcome?,
    };
    refuse_obstacles(context, &name, &goals, answer).await?;
    if goals.iter().map(|goal| goal.finding.address.to_string().len()).sum::<usize>() > MOST_BYTES {
        return Err(OpError::BadInput(
            "one plan cannot name so many resources; answer fewer at a time".into(),
        ));
    }
    let mut stack = OpenStack::open(context, &stack).await?;
    answer_in(&mut stack, &goals, answer, reason, confirm).await.map_err(|error| stack.scrub(error))
}

/// Fails as [`answer`] would before it plans.
pub async fn refuse_known_obstacles(
    context: &Context,
    ids: &[String],
    answer: Answer,
) -> Result<(), OpError> {
    let (stack, goals) = goals(context, ids).await?;
    refuse_obstacles(context, &stack, &goals, answer).await
}

async fn refuse_obstacles(
    context: &Context,
    stack: &str,
    goals: &[TrackedFinding],
    answer: Answer,
) -> Result<(), OpError> {
    let holds = context.store.holds(Some(stack)).await?;
    let in_the_way = |goal: &TrackedFinding| {
        Some((goal.clone(), known_obstacle(goal, answer, &holds, &context.config.rules)?))
    };
    let blocked: Blocked = goals.iter().filter_map(in_the_way).collect();
    if !blocked.is_empty() {
        return Err(OpError::Refused(refusal(&blocked, goals.len())));
    }
    Ok(())
}

/// The findings, each once, and the one stack that they are of.
async fn goals(context: &Context, ids: &[String]) -> Result<(String, Vec<TrackedFinding>), OpError> {
    let (mut goals, mut taken) = (Vec::new(), BTreeSet::new());
    for id in ids {
        let goal = context.open_finding(id).await?;
        if taken.insert(goal.finding.id.clone()) {
            goals.push(goal);
        }
    }
    let stacks = BTreeSet::from_iter(goals.iter().map(|goal| goal.finding.stack.clone()));
    match stacks.first() {
        None => Err(OpError::BadInput("name at least one finding".into())),
        Some(stack) if stacks.len() == 1 => Ok((stack.clone(), goals)),
        Some(_) => Err(OpError::BadInput(format!(
            "these are of {}; name those of one stack at a time",
            listed(stacks)
        ))),
    }
}

async fn answer_in<Confirming: Future<Output = bool>>(
    stack: &mut OpenStack<'_>,
    goals: &[TrackedFinding],
    answer: Answer,
    reason: Option<String>,
    confirm: impl FnOnce(Preview) -> Confirming,
) -> Result<Option<Vec<Finding>>, Unscrubbed> {
    let watch = &mut DeployWatch::check_backend_lock(stack).await?;
    watch.refuse_stale_lock()?;
    let snapshot = &take_snapshot(stack).await?;
    let Plans { approved, removals, blocked, observation, mut preview } =
        Plans::of(stack, snapshot, answer, goals).await?;
    if !blocked.is_empty() {
        // What the refused plan saw is newer than the last scan, so it is recorded all the same.
        watch.confirm_undisturbed(stack, snapshot).await?;
        let mut pending = Ledger::of(stack, snapshot, watch).begin(&observation, None).await?;
        for (goal, reason) in blocked.iter().filter(|_| answer != Answer::Accept) {
            pending.judgement.mark(goal, ActionStatus::Blocked, reason.clone());
        }
        pending.commit().await?;
        return Err(OpError::Refused(refusal(&blocked, goals.len())).into());
    }
    preview.warnings.extend(watch.caveat());
    if !confirm(preview).await {
        return Ok(None);
    }

    let lease = lock_for_writing(stack, snapshot, goals).await?;
    let outcomes = async {
        let intent = Intent { reason, ..intend(stack, snapshot, answer, goals.to_vec()).await? };
        let apply = Apply { stack, snapshot, watch, lease: &lease, observation: &observation, intent };
        match (approved, removals) {
            (approved, Some(removals)) => Box::pin(apply.carry_out_with(approved, removals)).await,
            (Some(approved), None) => apply.carry_out(approved).await,
            (None, None) => apply.close_without_apply().await,
        }
    }
    .await;
    lease.release().await;
    let mut outcomes = outcomes?;
    if outcomes.is_empty() {
        outcomes = as_another_recorded(stack.context, goals).await?;
    }
    Ok(Some(unless_unsuccessful(outcomes)?))
}

/// This process lost its lease during the apply, and another's scan has found out what came of it.
async fn as_another_recorded(context: &Context, goals: &[TrackedFinding]) -> Result<Vec<Finding>, OpError> {
    let mut outcomes = Vec::new();
    for goal in goals {
        let stored = context.store.finding(&goal.finding.id).await?;
        let is_open = stored.as_ref().is_some_and(|stored| stored.closed.is_none());
        let mut finding = stored.map_or_else(|| goal.finding.clone(), |stored| stored.tracked.finding);
        if is_open {
            finding.action.status = ActionStatus::Failed;
            finding
                .action
                .reason
                .get_or_insert_with(|| "the apply ran, and the finding is still open".into());
        }
        outcomes.push(finding);
    }
    Ok(outcomes)
}

fn unless_unsuccessful(outcomes: Vec<Finding>) -> Result<Vec<Finding>, OpError> {
    let with = |status| outcomes.iter().filter(move |finding| finding.action.status == status);
    let unsuccessful: Vec<&Finding> = with(ActionStatus::Failed).chain(with(ActionStatus::Blocked)).collect();
    let why = |Finding { action, .. }: &Finding| {
        format!("{}: {}", action.status, action.reason.as_deref().unwrap_or_default())
    };
    let words = match (outcomes.len(), unsuccessful.as_slice()) {
        (_, []) => return Ok(outcomes),
        (1, [only]) => why(only),
        (all, some) => {
            let lines = some.iter().map(|own| format!("\n  {} {}: {}", own.id, own.address, why(own)));
            format!(
                "{} of the {all} findings are answered, but not:{}",
                all - some.len(),
                lines.collect::<String>()
            )
        }
    };
    Err(if with(ActionStatus::Failed).next().is_some() {
        OpError::Failed(words)
    } else {
        OpError::Refused(words)
    })
}
