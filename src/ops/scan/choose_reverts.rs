//! Which of a scan's findings are reverted with nobody watching. Each of the others gets its reason.

use crate::alert::Trouble;
use crate::drift::judge::Judgement;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{ActionStatus, Finding, Kind, Severity};
use crate::drift::revert::policy::{Circumstances, Decision, is_eligible};
use crate::graph::targets::MOST_BYTES;
use crate::ops::OpError;
use crate::ops::deploy_watch::DeployWatch;
use crate::ops::ledger::PendingCommit;
use crate::ops::observe::Observation;
use crate::ops::observe::no_refresh_plan::primarys_code;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;

const NO_ROOM: &str = "one plan cannot name so many resources; a later scan reverts this one";

#[derive(Default)]
pub struct Chosen {
    pub goals: Vec<TrackedFinding>,
    /// Those that keep coming back.
    pub contested: Vec<Finding>,
}

pub async fn choose_reverts(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    watch: &DeployWatch,
    observation: &Observation,
    pending: &mut PendingCommit<'_>,
) -> Result<Chosen, OpError> {
    let policy = &stack.context.config.revert;
    let holds = pending.holds().await?;
    let obstacle =
        watch.revert_obstacle.clone().or_else(|| obstacle_in_the_code(&pending.judgement, observation));
    let around = Circumstances { now: pending.now, holds: &holds, obstacle: obstacle.as_deref() };

    let candidates = pending.judgement.open.iter().filter(|tracked| {
        is_eligible(&tracked.finding) && observation.scope.contains(&tracked.grounds.state_address)
    });
    let mut candidates: Vec<TrackedFinding> = candidates.cloned().collect();
    // Under a cap, those that were tried and refused must not keep the others waiting for ever.
    candidates.sort_by_key(|tracked| {
        tracked.finding.action.reason.is_some() && !tracked.finding.action.is_postponed
    });
    let (mut goals, mut contested) = (Vec::new(), Vec::new());
    let primarys_code = primarys_code(stack, snapshot).await?;
    for tracked in candidates {
        if primarys_code.as_ref().is_some_and(|code| code.ignores(&tracked)) {
            let reason = format!("the code of the stack {} ignores this change", snapshot.primary.name);
            pending.judgement.mark(&tracked, ActionStatus::Blocked, reason);
            continue;
        }
        let recent = pending.count_automatic_reverts(&tracked.finding.id, policy.give_up_within).await?;
        match policy.decide(&tracked, &around, recent, goals.len()) {
            // A revert's targets must be exact, so what does not fit on one command line waits.
            Decision::Revert if !goals.is_empty() && length(&goals) + length([&tracked]) > MOST_BYTES => {
                pending.judgement.postpone(&tracked, NO_ROOM.to_owned());
            }
            Decision::Revert => {
                pending.awaiting_revert.insert(tracked.finding.id.clone());
                goals.push(tracked);
            }
            Decision::Blocked(reason) => _ = pending.judgement.mark(&tracked, ActionStatus::Blocked, reason),
            Decision::Postponed(reason) => pending.judgement.postpone(&tracked, reason),
            Decision::Contested(reason) => {
                contested.push(pending.judgement.mark(&tracked, ActionStatus::Blocked, reason))
            }
        }
    }
    Ok(Chosen { goals, contested })
}

/// Low-severity drift pages nobody, but a fight with another system must not go unnoticed.
pub async fn announce_contested(
    stack: &OpenStack<'_>,
    contested: Vec<Finding>,
    judgement: &Judgement,
) -> Result<(), OpError> {
    for finding in contested {
        let title = format!("driftd has stopped reverting {}", finding.address);
        let detail = finding.action.reason.clone().unwrap_or_default();
        stack
            .context
            .raise(stack.config, Trouble::Contested(&finding.id), Severity::High, title, detail)
            .await?;
    }
    for (finding, _) in &judgement.closed {
        if finding.action.status == ActionStatus::Blocked {
            stack.context.resolve(&stack.config.name, Trouble::Contested(&finding.id)).await?;
        }
    }
    Ok(())
}

fn obstacle_in_the_code(judgement: &Judgement, observation: &Observation) -> Option<String> {
    let upgrade = judgement.open.iter().find(|tracked| tracked.finding.kind == Kind::ProviderChange);
    if let Some(reason) = upgrade.and_then(|upgrade| upgrade.finding.reason.as_ref()) {
        return Some(format!("{reason}; deploy that first"));
    }
    observation.code.problem.as_ref().map(|_| "the code cannot be planned; repair it first".to_owned())
}

fn length<'a>(goals: impl IntoIterator<Item = &'a TrackedFinding>) -> usize {
    goals.into_iter().map(|goal| goal.finding.address.to_string().len()).sum()
}
