//! State against real, for the subgraphs that are due.

use std::collections::BTreeSet;

use super::batches::{Batches, Blame};
use super::deletions::confirm_probed_deletions;
use super::direct_reads::DirectReads;
use crate::drift::judge::ProbeResult;
use crate::engine::EngineError;
use crate::engine::diagnostics::Diagnostic;
use crate::engine::plan::{Partial, PlanMode, Preview};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::text::count;

/// An address that no root has. A plan of it fails only if every plan would.
const NOTHING: &str = "driftd_nothing.nothing";

pub struct Probed {
    pub result: ProbeResult,
    /// The subgraphs that could not be probed, each with the cause.
    pub failed: Vec<(Vec<String>, OpError)>,
    /// How many of the resources no plan has read.
    pub read_directly: usize,
}

pub async fn probe(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    subgraphs: Vec<String>,
) -> Result<Probed, EngineError> {
    let all = snapshot.members_of(&subgraphs);
    let (mut direct, standing) = Box::pin(DirectReads::begin(stack, snapshot, &all)).await?.unzip();
    let standing = standing.unwrap_or_default();
    let mut probed = ProbeResult::default();
    let mut failed = Vec::new();
    let mut batches = Batches::of(subgraphs);
    while let Some(batch) = batches.next_batch() {
        let members = standing.left_of(&snapshot.members_of(&batch), snapshot);
        if members.is_empty() {
            continue;
        }
        stack.progress(&format!(
            "probing {} in {}",
            count(members.len(), "resource"),
            count(batch.len(), "subgraph")
        ));
        let targeted = snapshot.with_siblings(&members);
        match refreshing_plan(stack, snapshot, &targeted).await {
            Ok(preview) => {
                if let Some(direct) = &mut direct {
                    direct.record(stack, snapshot, &preview, &targeted);
                }
                let unseen = probed.add(preview.into_plan(), &targeted);
                for address in unseen.iter().filter(|it| members.contains(it) && all.contains(it)) {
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
    if let Some(direct) = direct {
        direct.end(stack).await;
    }
    let read_directly = standing.add_to(&mut probed).intersection(&all).count();
    Ok(Probed { result: probed, failed, read_directly })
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
    Ok(probed.add(refreshing_plan(stack, snapshot, &targeted).await?.into_plan(), &targeted))
}

async fn refreshing_plan(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    targeted: &BTreeSet<Address>,
) -> Result<Preview, EngineError> {
    let saved = match stack.preview(&snapshot.state, PlanMode::RefreshOnly, targeted, Partial::Refuse).await {
        // New code can make a refresh-only plan fail where a normal one works, and that has the drift too.
        Err(EngineError::Failed(failure)) if !failure.errors.iter().all(is_about_the_cloud) => {
            let stand_in = stack.preview(&snapshot.state, PlanMode::Normal, targeted, Partial::Refuse).await;
            stand_in.map_err(
                |error| {
                    if matches!(error, EngineError::Failed(_)) { failure.into() } else { error }
                },
            )?
        }
        outcome => outcome?,
    };
    confirm_probed_deletions(stack, snapshot, saved.as_ref(), targeted).await?;
    Ok(saved)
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
