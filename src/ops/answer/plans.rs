//! The checked plans of one answer: the stack's own, and the deletion of what was added by hand.

use super::preview::{Preview, absorbed, ignored_by_recreated, passed_by, preview};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::revert::approval::{Answer, Approved, Permissions};
use crate::drift::revert::obstacles::{Blocked, refusal};
use crate::drift::revert::removal::{is_only_added, without_additions};
use crate::engine::plan::SavedPlan;
use crate::ops::OpError;
use crate::ops::apply::culprits::{as_objection, find_culprits};
use crate::ops::apply::proposal::{Proposal, propose};
use crate::ops::apply::removal::{RemovalProposal, Removals, propose_removals};
use crate::ops::error::Unscrubbed;
use crate::ops::observe::Observation;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;

pub(super) struct Plans<'a> {
    pub approved: Option<Approved<SavedPlan>>,
    pub removals: Option<Removals<'a>>,
    /// Unless this is empty, nothing may be applied.
    pub blocked: Blocked,
    pub observation: Observation,
    pub preview: Preview,
}

impl<'a> Plans<'a> {
    pub async fn of(
        stack: &mut OpenStack<'a>,
        snapshot: &Snapshot<'_>,
        answer: Answer,
        goals: &[TrackedFinding],
    ) -> Result<Plans<'a>, Unscrubbed> {
        let proposal = match answer {
            Answer::Revert(Permissions { remove: true, .. }) => {
                Box::pin(propose_removals(stack, snapshot, goals)).await?
            }
            _ => None,
        };
        let mut rest = goals.to_vec();
        rest.retain(|goal| proposal.is_none() || !is_only_added(goal, stack.knowledge.rules));
        let Some(RemovalProposal { checked, observation }) = proposal else {
            return Box::pin(Plans::own(stack, snapshot, answer, &rest, goals.len())).await;
        };
        let mut plans = match rest.as_slice() {
            [] => Plans::none(observation),
            rest => Box::pin(Plans::own(stack, snapshot, answer, rest, goals.len())).await?,
        };
        match checked {
            Ok(removals) => {
                plans.preview.findings = goals.iter().map(|goal| goal.finding.clone()).collect();
                plans.preview.effects.extend(goals.iter().flat_map(|goal| removals.effects(goal)));
                plans.preview.warnings.extend(removals.warnings());
                plans.removals = Some(removals);
            }
            Err(mut blocked) => {
                blocked.retain(|(goal, _)| {
                    plans.blocked.iter().all(|(own, _)| own.finding.id != goal.finding.id)
                });
                plans.blocked.extend(blocked);
            }
        }
        Ok(plans)
    }

    fn none(observation: Observation) -> Plans<'a> {
        let preview = Preview { findings: Vec::new(), effects: Vec::new(), warnings: Vec::new() };
        Plans { approved: None, removals: None, blocked: Blocked::new(), observation, preview }
    }

    /// The stack's own plan, for some of the `asked` findings.
    async fn own(
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        answer: Answer,
        goals: &[TrackedFinding],
        asked: usize,
    ) -> Result<Plans<'a>, Unscrubbed> {
        let Proposal { checked, observation, current, bypass, declarations } =
            match propose(stack, snapshot, answer, goals).await {
                Err(error) if asked > 1 => {
                    let objections = [as_objection(stack, error)?];
                    let blocked = find_culprits(stack, snapshot, answer, goals, &objections).await?;
                    return Err(OpError::Failed(refusal(&blocked, asked)).into());
                }
                outcome => outcome?,
            };
        let as_now = |goal: &TrackedFinding| current.iter().find(|now| now.is_same_drift(goal));
        // The state has all that it can hold already, so there is nothing to apply and no plan to object to.
        let is_stored = answer == Answer::Accept
            && goals.iter().all(|goal| as_now(goal).is_some_and(TrackedFinding::has_nothing_to_store));
        let approved = match checked {
            _ if is_stored => None,
            Ok(approved) => Some(approved),
            Err(objections) => {
                let blocked = find_culprits(stack, snapshot, answer, goals, &objections).await?;
                return Ok(Plans { blocked, ..Plans::none(observation) });
            }
        };
        let shown = Vec::from_iter(goals.iter().map(|goal| match answer {
            Answer::Revert(_) => without_additions(goal, stack.knowledge.rules),
            Answer::Accept => as_now(goal).filter(|_| is_stored).unwrap_or(goal).clone(),
        }));
        let mut preview =
            preview(shown.iter(), answer, approved.as_ref().map(|approved| approved.plan().as_ref()));
        preview.effects.extend(passed_by(&bypass).filter(|_| answer != Answer::Accept));
        preview.warnings.extend(absorbed(&bypass, &current, goals));
        if matches!(answer, Answer::Revert(Permissions { recreate: true, .. })) {
            preview.warnings.extend(ignored_by_recreated(goals, &declarations));
        }
        Ok(Plans { approved, preview, ..Plans::none(observation) })
    }
}
