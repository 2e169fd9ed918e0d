//! State against real, for the subgraphs that are due.

use std::collections::BTreeSet;

use super::batches::{Batches, Blame};
use super::deletions::confirm_probed_deletions;
use crate::drift::judge::ProbeResult;
use crate::engine::EngineError;
use crate::engine::diagnostics::Diagnostic;
use crate::engine::plan::{Partial, PlanMode};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::text::count;

/// An address that no root has. A plan of it fails only if every plan would.
const NOTHING: &str = "driftd_nothing.nothing";

/// Also gives the subgraphs that could not be probed, each with the cause.
pub async fn probe(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    subgraphs: Vec<String>,
) -> Result<(ProbeResult, Vec<(Vec<String>, OpError)>), EngineError> {
    let mut probed = ProbeResult::default();
    let mut failed = Vec::new();
    let mut batches = Batches::of(subgraphs);
    while let Some(batch) = batches.next_batch() {
        let members = snapshot.members_of(&batch);
        stack.progress(&format!(
            "probing {} in {}",
            count(members.len(), "resource"),
            count(batch.len(), "subgraph")
        ));
        match refresh(stack, snapshot, &members, &mut probed).await {
            Ok(unseen) => {
                for address in unseen.iter().filter(|address| members.contains(address)) {
                    if let Some(subgraph) = snapshot.partition.subgraph_of.get(address) {
                        failed.push((vec![subgraph.clone()], not_in_the_plan(address)));
                    }
                }
            }
            Err(EngineError::Failed(failure)) => {
                if batches.fail(batch, failure, snapshot) == Blame::PerhapsEveryPlan {
                    let nothing = [NOTHING.to_owned()];
                    stack
                        .preview_targets(&snapshot.state, PlanMode::RefreshOnly, &nothing, Partial::Refuse)
                        .await?;
                }
            }
            Err(other) => return Err(other),
        }
    }
    for (subgraphs, failure) in batches.failed {
        failed.push((subgraphs, stack.scrub(EngineError::Failed(failure))));
    }
    Ok((probed, failed))
}

pub fn not_in_the_plan(address: &Address) -> OpError {
    OpError::Failed(format!("the plan says nothing about {address}"))
}

/// Refreshes `members` into `probed`, and returns those that the plan left out.
pub async fn refresh(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    members: &BTreeSet<Address>,
    probed: &mut ProbeResult,
) -> Result<Vec<Address>, EngineError> {
    let targeted = snapshot.with_siblings(members);
    let saved =
        match stack.preview(&snapshot.state, PlanMode::RefreshOnly, &targeted, Partial::Refuse).await {
            // New code can make a refresh-only plan fail where a normal one works, and that has the drift too.
            Err(EngineError::Failed(failure)) if !failure.errors.iter().all(is_about_the_cloud) => {
                let stand_in =
                    stack.preview(&snapshot.state, PlanMode::Normal, &targeted, Partial::Refuse).await;
                stand_in.map_err(|error| {
                    if matches!(error, EngineError::Failed(_)) { failure.into() } else { error }
                })?
            }
            outcome => outcome?,
        };
    confirm_probed_deletions(stack, snapshot, saved.as_ref(), &targeted).await?;
    Ok(probed.add(saved.into_plan(), &targeted))
}

/// Adds the siblings that a plan of `members` alone did not refresh, without which an edit to one of
/// them would read as drift on its parent too.
pub async fn refresh_siblings(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    members: &BTreeSet<Address>,
    probed: &mut ProbeResult,
) -> Result<(), EngineError> {
    let (unseen, mut around) = (&snapshot.with_siblings(members) - members, ProbeResult::default());
    if !unseen.is_empty() {
        refresh(stack, snapshot, &unseen, &mut around).await?;
    }
    probed.seen.extend(around.seen.into_iter().filter(|(address, _)| unseen.contains(address)));
    Ok(())
}

/// A provider could not log in or read an object, which any kind of plan would run into.
fn is_about_the_cloud(error: &Diagnostic) -> bool {
    error.is_about_a_provider() || error.resource().is_some_and(|resource| resource.is_managed())
}
