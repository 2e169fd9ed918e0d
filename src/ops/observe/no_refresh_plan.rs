//! State against code. The answer is cached until the code, the variables, the state or a data source moves.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::drift::judge::{CodePlan, Movements, ProbeResult, ProviderVersions, Readings};
use crate::engine::EngineError;
use crate::engine::plan::{Partial, PlanMode};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::store::caches::Cache;

const CODE_PLAN: Cache<CachedCode> = Cache::named("code plan");
const MOVEMENTS: Cache<Movements> = Cache::named("data movements");
/// Code can read what no fingerprint covers, such as a file in another folder.
const CACHED_FOR: TimeDelta = TimeDelta::hours(6);

#[derive(Serialize, Deserialize)]
struct CachedCode {
    #[serde(flatten)]
    stamp: Stamp,
    plan: CodePlan,
}

/// What the code would change, under the providers that are in use.
pub struct PlannedCode {
    pub plan: CodePlan,
    pub versions: ProviderVersions,
    /// Why the code could be planned only in part or not at all.
    pub problem: Option<OpError>,
}

pub(super) async fn plan_code(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    probed: &ProbeResult,
) -> Result<PlannedCode, Unscrubbed> {
    let (store, key) = (&stack.context.store, &stack.context.key);
    let stamp = Stamp::now(stack, snapshot, "").await?;
    let cached = (store.cached(&stack.config.name, CODE_PLAN).await?)
        .filter(|cached| stamp.is_met_by(&cached.stamp, CACHED_FOR))
        .map(|cached| cached.plan);
    let read: Vec<Address> = snapshot
        .graph
        .with_dependencies(probed.seen.keys())
        .into_iter()
        .filter(|address| !address.is_managed())
        .collect();
    let readings = Readings::probed(probed, &read, &snapshot.state, key);
    let known = store.cached(&stack.config.name, MOVEMENTS).await?.unwrap_or_default();
    let movements = known.after(&readings, &snapshot.state, key);
    if movements != known {
        store.cache(&stack.config.name, MOVEMENTS, &movements).await?;
    }
    let is_trusted = stack.has_planned_code || !stack.is_reverting;
    let earlier = match cached {
        Some(plan) if is_trusted && plan.has_same_inputs(&readings, &movements) => {
            let versions = stack.learn_providers(&snapshot.state, plan.resource_types()).await?;
            return Ok(PlannedCode { plan, versions, problem: None });
        }
        other => other,
    };

    stack.progress("comparing the code with the state");
    let saved =
        match stack.preview(&snapshot.state, PlanMode::NoRefresh, &BTreeSet::new(), Partial::Keep).await {
            Err(EngineError::Failed(failure)) => {
                let versions = stack.learn_providers(&snapshot.state, std::iter::empty()).await?;
                let plan = CodePlan::unknown(stack.root.declarations(None)?);
                return Ok(PlannedCode {
                    plan,
                    versions,
                    problem: Some(stack.scrub(EngineError::Failed(failure))),
                });
            }
            outcome => outcome?,
        };
    let changed = saved.as_ref().changes.keys().filter(|address| address.is_managed());
    let types = changed.map(|address| address.resource_type.as_str());
    let versions = stack.learn_providers(&snapshot.state, types).await?;
    let declarations = stack.root.declarations(Some(&saved))?;
    let mut plan =
        CodePlan::new(saved.as_ref(), declarations, &snapshot.state, earlier.as_ref(), &stack.knowledge);
    if let Some(failure) = saved.failure().filter(|failure| !failure.is_only_prevent_destroy()) {
        return Ok(PlannedCode {
            plan,
            versions,
            problem: Some(stack.scrub(EngineError::Failed(failure.clone()))),
        });
    }
    if plan.changes_a_value()
        && let Some(elsewhere) = stack.preview_elsewhere(&snapshot.state).await?
    {
        plan.note_folder(saved.as_ref(), &elsewhere, &stack.knowledge);
    }
    let cached = CachedCode { stamp, plan };
    store.cache(&stack.config.name, CODE_PLAN, &cached).await?;
    stack.has_planned_code = true;
    Ok(PlannedCode { plan: cached.plan, versions, problem: None })
}

/// The configured stack's code as it was last planned, for a run that reached its state by another name.
pub async fn primarys_code(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
) -> Result<Option<CodePlan>, OpError> {
    if !snapshot.primary.has_the_say {
        return Ok(None);
    }
    Ok(stack.context.store.cached(&snapshot.primary.name, CODE_PLAN).await?.map(|cached| cached.plan))
}
