//! Dropping what a scan saw of resources that a deploy was changing.
//!
//! Where the lock cannot show a running deploy, new drift is not believed at once. A deploy that ends or
//! saves its progress during the wait moves the state, and what it touched is then deferred.

use std::collections::{BTreeMap, BTreeSet};

use super::outcomes::Outcomes;
use crate::drift::additions::claiming_types;
use crate::drift::judge::ProbeResult;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::engine::EngineError;
use crate::graph::address::Address;
use crate::ops::deploy_watch::answers::writer_since;
use crate::ops::deploy_watch::{DeployWatch, disturbance_since};
use crate::ops::error::Unscrubbed;
use crate::ops::observe::probe::{not_in_the_plan, refresh};
use crate::ops::observe::{Judged, Observation, explain};
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::ops::stack::coordination::Disturbance;

pub struct Validated {
    /// Narrowed to the resources that no deploy has put in doubt.
    pub observation: Observation,
    /// None if it is out of date.
    pub judged: Option<Judged>,
    /// What the scan found of its own code.
    pub undeployed: Vec<Finding>,
}

/// Defers the subgraphs that a deploy has disturbed. None if that leaves nothing.
pub async fn validate(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    watch: &mut DeployWatch,
    outcomes: &mut Outcomes,
    (mut observation, judged): (Observation, Judged),
) -> Result<Option<Validated>, Unscrubbed> {
    let findings = judged.judgement.open.iter().map(|tracked| &tracked.finding);
    let undeployed = findings.filter(|finding| finding.kind.is_undeployed()).cloned().collect();
    let suspects = newly_drifted(&judged, &observation.scope);
    let added_to = newly_added_to(&judged);
    let mut judged = Some(judged);

    // In this order, a deploy that ends between the lock's check and the state's is caught by the second.
    *watch = DeployWatch::check_backend_lock(stack).await?;
    if watch.doubt.is_some() && !suspects.is_empty() && !stack.config.settle_time.is_zero() {
        judged = None;
        observation = wait_and_probe_again(stack, snapshot, watch, observation, &suspects).await?;
    }
    let disturbance = disturbance_since(stack, snapshot, &suspects).await?;
    let writer = match disturbance {
        Disturbance::None => String::new(),
        _ => {
            // The engine may have probed the newer state, and the older one can be put back.
            stack.context.recordings.iter().for_each(|all| all.forget(&stack.config.name));
            writer_since(stack, snapshot).await?
        }
    };
    if let Disturbance::State(_) = disturbance {
        watch.revert_obstacle = Some(format!("{writer} ran during this scan; the next scan will try again"));
    }
    if let Disturbance::State(touched) | Disturbance::Rows(touched) = &disturbance
        && !touched.is_empty()
    {
        // A child that the deploy made is in no subgraph yet.
        let rules = stack.knowledge.rules;
        let may_have_made_it = |parent: &&Address| {
            let types = claiming_types(&parent.resource_type, rules);
            touched.iter().any(|address| types.contains(address.resource_type.as_str()))
        };
        outcomes.defer_disturbed(
            snapshot,
            &touched.iter().chain(added_to.iter().filter(may_have_made_it)).cloned().collect(),
            &writer,
        );
        judged = None;
    }
    if let Some(other) = observation.deploying_neighbour() {
        outcomes.defer_those_of(
            snapshot,
            &added_to,
            &format!("the state of {other} is being written, which may add to these resources"),
        );
        judged = None;
    }
    observation.scope = &observation.scope & &snapshot.members_of(outcomes.undecided());
    Ok(if observation.scope.is_empty() { None } else { Some(Validated { observation, judged, undeployed }) })
}

/// The resources in `scope` with drift that no earlier scan has recorded.
fn newly_drifted(judged: &Judged, scope: &BTreeSet<Address>) -> BTreeSet<Address> {
    let recorded: BTreeMap<_, _> =
        judged.recorded.iter().map(|tracked| (&tracked.finding.id, &tracked.finding.changes)).collect();
    let mut drifted = BTreeSet::new();
    for TrackedFinding { finding, grounds } in &judged.judgement.open {
        let is_new = recorded.get(&finding.id) != Some(&&finding.changes);
        if finding.kind.is_drift() && is_new && scope.contains(&grounds.state_address) {
            drifted.insert(grounds.state_address.clone());
        }
    }
    drifted
}

/// The resources with an addition that no earlier scan has recorded.
fn newly_added_to(judged: &Judged) -> BTreeSet<Address> {
    let recorded: BTreeSet<_> = (judged.recorded.iter().flat_map(TrackedFinding::additions))
        .map(|(kind, added)| (&added.parent, kind, &added.key))
        .collect();
    let has_news = |tracked: &&TrackedFinding| {
        tracked.finding.kind.is_drift()
            && tracked.additions().any(|(kind, added)| !recorded.contains(&(&added.parent, kind, &added.key)))
    };
    judged
        .judgement
        .open
        .iter()
        .filter(has_news)
        .map(|tracked| tracked.grounds.state_address.clone())
        .collect()
}

async fn wait_and_probe_again(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    watch: &mut DeployWatch,
    mut observation: Observation,
    suspects: &BTreeSet<Address>,
) -> Result<Observation, Unscrubbed> {
    let wait = stack.config.settle_time;
    stack.progress(&format!("waiting {} in case a deploy is running", humantime::format_duration(wait)));
    stack.context.runner.progress.excuse(wait);
    let waited = stack.context.runner.stop.run_until_cancelled(tokio::time::sleep(wait)).await;
    waited.ok_or(EngineError::Stopped)?;

    let mut again = ProbeResult::default();
    if let Some(unseen) = refresh(stack, snapshot, suspects, &mut again).await?.first() {
        return Err(not_in_the_plan(unseen).into());
    }
    let moving =
        suspects.iter().find(|address| observation.probed.differs_from(&again, address, &stack.knowledge));
    if moving.is_some() {
        let Observation { mut probed, scope, began, .. } = observation;
        probed.seen.append(&mut again.seen);
        (observation, _) = explain(stack, snapshot, probed, scope, None, began).await?;
    }
    *watch = DeployWatch::check_backend_lock(stack).await?;
    if let Some(address) = moving {
        watch
            .revert_obstacle
            .get_or_insert(format!("{address} was still changing; the next scan will try again"));
    }
    Ok(observation)
}
