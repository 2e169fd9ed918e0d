//! Real against code, for resources that have drifted. The answer is cached until the code, the variables,
//! the state, those resources or what they depend on moves.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::drift::judge::{CachedNormalPlan, Premises, ProbeResult};
use crate::drift::plan::Plan;
use crate::engine::EngineError;
use crate::engine::plan::{Partial, PlanMode};
use crate::graph::address::Address;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::store::caches::Cache;
use crate::text::count;

const NORMAL_PLANS: Cache<Vec<CachedPlan>> = Cache::named("corrections");
/// Code can read what no fingerprint covers, and a provider can ask the cloud while it plans.
const CACHED_FOR: TimeDelta = TimeDelta::hours(1);
/// Subgraphs that are on different schedules each have their own drift to explain.
const MOST_CACHED: usize = 8;

#[derive(Serialize, Deserialize)]
struct CachedPlan {
    #[serde(flatten)]
    stamp: Stamp,
    normal_plan: CachedNormalPlan,
}

/// None if the engine cannot plan these resources.
pub(super) async fn normal_plan(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    drifted: &BTreeSet<Address>,
    probed: &ProbeResult,
) -> Result<Option<Plan>, Unscrubbed> {
    let (store, name) = (&stack.context.store, &stack.config.name);
    let premises = premises_of(snapshot, drifted, probed);
    let asked = Vec::from_iter(drifted.iter().map(ToString::to_string)).join("\n");
    let stamp =
        Stamp::now(stack, snapshot, &format!(" {asked} {}", premises.digest(&stack.context.key))).await?;
    let mut cached: Vec<CachedPlan> = store.cached(name, NORMAL_PLANS).await?.unwrap_or_default();
    let earlier = cached.iter().find(|cached| stamp.is_met_by(&cached.stamp, CACHED_FOR));
    if let Some(plan) = earlier.and_then(|cached| cached.normal_plan.open(&premises, &stack.knowledge)) {
        stack.knowledge.learn_plan(&plan);
        return Ok(Some(plan));
    }

    stack.progress(&format!("comparing {} with the code", count(drifted.len(), "drifted resource")));
    let plan = match stack.preview(&snapshot.state, PlanMode::Corrections, drifted, Partial::Keep).await {
        Err(EngineError::Failed(failure)) => {
            let cause = stack.safe_text(&failure);
            tracing::warn!("{name}: the drift is reported without the code's values: {cause}");
            return Ok(None);
        }
        outcome => outcome?.into_plan(),
    };
    if let Some(normal_plan) =
        CachedNormalPlan::of(&plan, &premises_of(snapshot, drifted, probed), &stack.knowledge)
    {
        cached.retain(|cached| !stamp.is_for_the_same(&cached.stamp));
        cached.insert(0, CachedPlan { stamp, normal_plan });
        cached.truncate(MOST_CACHED);
        store.cache(name, NORMAL_PLANS, &cached).await?;
    }
    Ok(Some(plan))
}

/// The engine plans a dependency in every instance of its module, not just in the dependent's own.
fn premises_of<'s>(
    snapshot: &'s Snapshot<'_>,
    drifted: &BTreeSet<Address>,
    probed: &'s ProbeResult,
) -> Premises<'s> {
    let upstream = snapshot.graph.with_dependencies(drifted);
    let recorded = upstream.iter().filter_map(|address| snapshot.state.dependencies.get(&address.resource()));
    let blocks: BTreeSet<&Address> = recorded.flatten().collect();
    let instances = snapshot.state.instances.keys().filter(|address| blocks.contains(&address.block()));
    Premises { read: instances.chain(&upstream).cloned().collect(), probed, state: &snapshot.state }
}
