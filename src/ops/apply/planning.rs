//! Planning an answer, again and again with more passed by, until nothing else is in its plan or nothing more helps.

use crate::drift::model::evidence::TrackedFinding;
use crate::drift::plan::Plan;
use crate::drift::plan::folders::OwnFolders;
use crate::drift::revert::approval::bypass::Bypass;
use crate::drift::revert::approval::{Answer, Request};
use crate::engine::EngineError;
use crate::engine::plan::{Partial, PlanMode, SavedPlan};
use crate::graph::state::State;
use crate::ops::stack::OpenStack;

/// Each plan can show what was unknown in the one before.
const MOST_BYPASSES: usize = 4;

/// A plan that is whole, and not checked yet.
pub(super) struct Planned {
    pub saved: SavedPlan,
    /// The folders that it must not write.
    pub own_folders: OwnFolders,
    pub bypass: Bypass,
    /// Of the code as it is written, since the judge must not see what was passed by as agreed.
    pub normal_plan: Option<Plan>,
}

pub(super) async fn plan(
    stack: &mut OpenStack<'_>,
    state: &State,
    answer: Answer,
    goals: &[TrackedFinding],
) -> Result<Planned, EngineError> {
    // Exact targets: a wider one would take in whatever is new in the code.
    let targets: Vec<String> = goals.iter().map(|goal| goal.finding.address.to_string()).collect();
    if answer == Answer::Accept {
        let outcome = attempt(stack, state, PlanMode::RefreshOnly, &targets, Bypass::default()).await;
        match outcome.and_then(whole) {
            // A normal plan that passes everything by stores the same.
            Err(EngineError::Failed(failure)) if failure.is_invalid_refresh_only_plan() => {}
            outcome => return outcome,
        }
    }
    let widened = |stack: &OpenStack<'_>, bypass: &Bypass, plan: &Plan| {
        bypass.widened(plan, &Request { answer, goals, open: goals, state, knowledge: &stack.knowledge })
    };
    let mut planned = match attempt(stack, state, PlanMode::Normal, &targets, Bypass::default()).await {
        // Terraform 1.5 saves nothing of a plan that stops, and a preview goes on to the end.
        Err(EngineError::Failed(failure)) if failure.is_only_prevent_destroy() => {
            let preview = stack.preview_targets(state, PlanMode::Normal, &targets, Partial::Keep).await?;
            let bypass = widened(stack, &Bypass::default(), preview.as_ref()).ok_or(failure)?;
            attempt(stack, state, PlanMode::Normal, &targets, bypass).await?
        }
        outcome => outcome?,
    };
    let is_plain = planned.bypass.is_empty() && planned.saved.failure.is_none();
    let normal_plan = is_plain.then(|| planned.saved.as_ref().clone());
    for _ in 0..MOST_BYPASSES {
        let Some(wider) = widened(stack, &planned.bypass, planned.saved.as_ref()) else { break };
        let failure = match attempt(stack, state, PlanMode::Normal, &targets, wider).await {
            Ok(again) => match again.saved.failure.clone() {
                Some(failure) if !failure.is_only_prevent_destroy() => failure,
                _ => {
                    planned = again;
                    continue;
                }
            },
            Err(EngineError::Failed(failure)) => failure,
            Err(other) => return Err(other),
        };
        stack.note_failed_copy(&failure);
        break;
    }
    whole(Planned { normal_plan, ..planned })
}

async fn attempt(
    stack: &mut OpenStack<'_>,
    state: &State,
    mode: PlanMode,
    targets: &[String],
    bypass: Bypass,
) -> Result<Planned, EngineError> {
    if !bypass.is_empty() {
        stack.progress("planning again, to pass by what else would change");
    }
    let (saved, own_folders) = stack.plan_as_deployed(state, mode, targets, &bypass).await?;
    Ok(Planned { saved, own_folders, bypass, normal_plan: None })
}

fn whole(mut planned: Planned) -> Result<Planned, EngineError> {
    planned.saved.failure.take().map_or(Ok(planned), |failure| Err(failure.into()))
}
