//! Planning an answer and checking the plan. Nothing is changed or recorded.

use super::planning::{Planned, dependencies_afterwards, plan};
use crate::drift::judge::ProbeResult;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::plan::Plan;
use crate::drift::plan::folders::Site;
use crate::drift::plan::lifecycle::Declarations;
use crate::drift::revert::approval::bypass::Bypass;
use crate::drift::revert::approval::{Answer, Approved, NamedFile, Objection, Request, approve, files_sent};
use crate::drift::revert::policy::{is_eligible, labels_in_doubt};
use crate::engine::files::digests::digests_of;
use crate::engine::plan::SavedPlan;
use crate::engine::terragrunt::UnitUse;
use crate::ops::blocking::compute;
use crate::ops::error::Unscrubbed;
use crate::ops::observe::deletions::confirm_deletions;
use crate::ops::observe::probe::refresh_siblings;
use crate::ops::observe::{Observation, explain};
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::text::count;

/// A saved plan for some findings, with what its own refresh saw.
pub struct Proposal {
    pub checked: Result<Approved<SavedPlan>, Vec<Objection>>,
    pub observation: Observation,
    /// The stack's open findings, going by this plan.
    pub current: Vec<TrackedFinding>,
    /// What the plan passes by.
    pub bypass: Bypass,
    pub declarations: Declarations,
}

pub async fn propose(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    answer: Answer,
    goals: &[TrackedFinding],
) -> Result<Proposal, Unscrubbed> {
    stack.prepare_to_write(if answer == Answer::Accept { UnitUse::Accept } else { UnitUse::Revert }).await?;
    stack.root.work_where_it_can_write()?;
    stack.is_reverting = answer != Answer::Accept;
    stack.progress(&format!("planning the answer to {}", count(goals.len(), "finding")));
    let began = stack.context.store.revision(&snapshot.primary.name).await?;
    // An override must spell a path as its schema has it.
    let types = goals.iter().map(|goal| goal.finding.address.resource_type.as_str());
    Box::pin(stack.learn_providers(&snapshot.state, types)).await?;
    let (Planned { saved, own_folders, bypass, normal_plan }, declared) =
        plan(stack, &snapshot.state, answer, goals).await?;
    confirm_deletions(stack, snapshot, saved.as_ref()).await?;
    let passed_by =
        &Box::pin(dependencies_afterwards(stack, &snapshot.state, saved.as_ref(), &bypass, goals)).await?;

    // The apply stores all that this plan refreshed, so its drift must be remembered first.
    let stored = goals.iter().map(|goal| &goal.grounds.state_address).filter(|address| snapshot.has(address));
    let mut probed = ProbeResult::default();
    probed.add(saved.as_ref().clone(), &stored.cloned().collect());
    let scope = probed.seen.keys().cloned().collect();
    refresh_siblings(stack, snapshot, &scope, &mut probed).await?;
    let (mut observation, judged) = explain(stack, snapshot, probed, scope, normal_plan, began).await?;

    let declarations = &declared;
    let mut current = judged.judgement.open;
    let (state, knowledge) = (&snapshot.state, &stack.knowledge);
    // Only an unattended revert asks where its labels stand, and it takes nothing but low drift.
    let low = goals.iter().filter(|goal| is_eligible(&goal.finding));
    let labels = low.flat_map(|goal| labels_in_doubt(goal, knowledge.rules));
    // Reading every other state is dear, so it is left for a plan that has passed all else.
    if answer != Answer::Accept
        && check(
            &saved,
            &Request { answer, goals, open: &current, state, passed_by, declarations, knowledge },
        )
        .is_ok()
        && observation.reread_neighbours(stack, snapshot, labels.collect()).await?
    {
        current = observation.judge(stack, snapshot).await?.judgement.open;
    }
    let request = Request { answer, goals, open: &current, state, passed_by, declarations, knowledge };
    let mut on_disk = Vec::from_iter(own_folders.written_by(saved.as_ref(), state).into_iter().map(own_path));
    let may_have_changed = |file: &NamedFile| {
        let path = stack.root.working_folder().join(&file.path);
        path.exists() && !compute(|| digests_of(&path)).is_ok_and(|digests| file.is_as_deployed(&digests))
    };
    on_disk.extend(files_sent(saved.as_ref(), &request).into_iter().filter(may_have_changed).map(unhashed));
    let checked = if on_disk.is_empty() { check(saved, &request) } else { Err(on_disk) };
    Ok(Proposal { checked, observation, current, bypass, declarations: declared })
}

fn own_path(site: Site) -> Objection {
    let (place, resource) = match site {
        Site::Argument(address, name) => (format!("{name} of {address}"), Some(address)),
        Site::Output(name) => (format!("the output {name}"), None),
    };
    Objection {
        resource,
        reason: format!("the plan would write a path of driftd's own to {place}; deploy instead"),
    }
}

fn unhashed(NamedFile { resource, argument, .. }: NamedFile) -> Objection {
    let reason = format!(
        "writing {resource} may send what its {argument} names as that is now, and no hash in the state shows that \
         it is what was deployed; deploy instead"
    );
    Objection { resource: Some(resource), reason }
}

fn check<P: AsRef<Plan>>(plan: P, request: &Request<'_>) -> Result<Approved<P>, Vec<Objection>> {
    let mut moved = Vec::new();
    for goal in request.goals {
        if !request.open.iter().any(|now| now.is_same_drift(goal)) {
            let address = &goal.finding.address;
            let reason =
                format!("{address} has changed since it was last scanned; look at `driftd findings` again");
            moved.push(Objection { resource: Some(address.clone()), reason });
        }
    }
    match approve(plan, request) {
        outcome if moved.is_empty() => outcome,
        outcome => {
            let mut others = outcome.err().unwrap_or_default();
            others.retain(|other| moved.iter().all(|own| own.resource != other.resource));
            Err([moved, others].concat())
        }
    }
}
