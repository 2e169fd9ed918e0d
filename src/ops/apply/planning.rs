//! Planning an answer, again and again with more passed by, until nothing else is in its plan or nothing more helps.

use std::collections::BTreeSet;

use crate::drift::model::evidence::TrackedFinding;
use crate::drift::plan::folders::OwnFolders;
use crate::drift::plan::lifecycle::Declarations;
use crate::drift::plan::{Plan, PlannedAction};
use crate::drift::revert::approval::bypass::Bypass;
use crate::drift::revert::approval::{Answer, Dependencies, Request};
use crate::engine::EngineError;
use crate::engine::plan::{Partial, PlanMode, SavedPlan};
use crate::graph::address::Address;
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

/// With the declarations of the code, which are read once its modules are installed.
pub(super) async fn plan(
    stack: &mut OpenStack<'_>,
    state: &State,
    answer: Answer,
    goals: &[TrackedFinding],
) -> Result<(Planned, Declarations), EngineError> {
    // Exact targets: a wider one would take in whatever is new in the code.
    let targets: Vec<String> = goals.iter().map(|goal| goal.finding.address.to_string()).collect();
    let mut mode = if answer == Answer::Accept { PlanMode::RefreshOnly } else { PlanMode::Normal };
    let mut first = attempt(stack, state, mode, &targets, Bypass::default()).await;
    if mode == PlanMode::RefreshOnly {
        first = first.and_then(whole);
    }
    // A normal plan that passes everything by stores the same.
    if matches!(&first, Err(EngineError::Failed(failure)) if failure.is_invalid_refresh_only_plan()) {
        mode = PlanMode::Normal;
        first = attempt(stack, state, mode, &targets, Bypass::default()).await;
    }
    let declarations = stack.root.declarations(None)?;
    let widened = |stack: &OpenStack<'_>, bypass: &Bypass, plan: &Plan| {
        bypass.widened(
            plan,
            &Request {
                answer,
                goals,
                open: goals,
                declarations: &declarations,
                state,
                passed_by: &Dependencies::new(),
                knowledge: &stack.knowledge,
            },
        )
    };
    let mut planned = match first {
        // Terraform 1.5 saves nothing of a plan that stops, and a preview goes on to the end.
        Err(EngineError::Failed(failure)) if failure.is_only_prevent_destroy() => {
            let preview = stack.preview_targets(state, mode, &targets, Partial::Keep).await?;
            let bypass = widened(stack, &Bypass::default(), preview.as_ref()).ok_or(failure)?;
            attempt(stack, state, mode, &targets, bypass).await?
        }
        outcome => outcome?,
    };
    let is_plain = mode == PlanMode::Normal && planned.bypass.is_empty() && planned.saved.failure.is_none();
    let normal_plan = is_plain.then(|| planned.saved.as_ref().clone());
    for _ in 0..MOST_BYPASSES {
        let Some(wider) = widened(stack, &planned.bypass, planned.saved.as_ref()) else { break };
        let failure = match attempt(stack, state, mode, &targets, wider).await {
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
    Ok((whole(Planned { normal_plan, ..planned })?, declarations))
}

/// A plan shows them for an object that it leaves alone. For one that it updates, they are the blocks that a plan
/// of that object alone takes in.
pub(super) async fn dependencies_afterwards(
    stack: &mut OpenStack<'_>,
    state: &State,
    plan: &Plan,
    bypass: &Bypass,
    goals: &[TrackedFinding],
) -> Result<Dependencies, EngineError> {
    let blocks_in = |plan: &Plan| {
        let kept = plan.changes.iter().filter(|(_, change)| change.movement.action != PlannedAction::Delete);
        kept.map(|(address, _)| address.block()).collect()
    };
    let has_any =
        |address: &&Address| state.dependencies.get(&address.resource()).is_some_and(|all| !all.is_empty());
    let is_one_block = BTreeSet::from_iter(goals.iter().map(|goal| goal.finding.address.block())).len() == 1;
    let mut afterwards = Dependencies::new();
    for address in bypass.spared.iter().filter(has_any) {
        let (Some(change), Some(object)) = (plan.changes.get(address), plan.objects.get(address)) else {
            continue;
        };
        let blocks = match change.movement.action {
            PlannedAction::NoOp => object
                .depends_on
                .iter()
                .filter_map(|text| Some(text.parse::<Address>().ok()?.block()))
                .collect(),
            PlannedAction::Update if is_one_block => blocks_in(plan),
            PlannedAction::Update => {
                let alone = [address.to_string()];
                blocks_in(
                    stack.preview_targets(state, PlanMode::Normal, &alone, Partial::Keep).await?.as_ref(),
                )
            }
            _ => continue,
        };
        afterwards.insert(address.clone(), blocks);
    }
    Ok(afterwards)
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
