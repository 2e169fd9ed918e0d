//! Real against code, for resources that have drifted. The answer is kept until the code, the variables,
//! the state, those resources or what they depend on moves.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::drift::judge::{CachedNormalPlan, Premises, ProbeResult};
use crate::drift::plan::Plan;
use crate::engine::EngineError;
use crate::engine::plan::{Partial, PlanMode};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::session::Session;
use crate::text::count;

const MEMO: &str = "corrections";
/// Code can read what no fingerprint covers, and a provider can ask the cloud while it plans.
const KEPT_FOR: TimeDelta = TimeDelta::hours(1);
/// Subgraphs that are on different schedules each have their own drift to explain.
const MOST_KEPT: usize = 8;

#[derive(Serialize, Deserialize)]
struct Kept {
    made_for: String,
    made_at: DateTime<Utc>,
    normal_plan: CachedNormalPlan,
}

impl Session<'_> {
    /// None if the engine cannot plan these resources.
    pub(super) async fn normal_plan(
        &mut self,
        drifted: &BTreeSet<Address>,
        probed: &ProbeResult,
    ) -> Result<Option<Plan>, OpError> {
        let (store, name) = (&self.context.store, &self.stack.name);
        let premises = self.premises(drifted, probed);
        let made_for =
            self.context.key.digest(&format!("{} {drifted:?} {}", self.code_and_state(), premises.text()));
        let now = store.now().await?;
        let mut kept: Vec<Kept> = store.memo(name, MEMO).await?.unwrap_or_default();
        kept.retain(|kept| now - kept.made_at < KEPT_FOR);
        let earlier = kept.iter().find(|kept| kept.made_for == made_for);
        if let Some(plan) = earlier.and_then(|kept| kept.normal_plan.open(&premises, &self.knowledge)) {
            self.knowledge.learn_plan(&plan);
            return Ok(Some(plan));
        }

        self.progress(&format!("comparing {} with the code", count(drifted.len(), "drifted resource")));
        let plan = match self.preview_members(PlanMode::Normal, drifted, Partial::Keep).await {
            Err(EngineError::Failed(failure)) => {
                let cause = self.safe_text(&failure);
                tracing::warn!("{name}: the drift is reported without the code's values: {cause}");
                return Ok(None);
            }
            outcome => outcome?.into_plan(),
        };
        if let Some(normal_plan) =
            CachedNormalPlan::of(&plan, &self.premises(drifted, probed), &self.knowledge)
        {
            kept.retain(|kept| kept.made_for != made_for);
            kept.insert(0, Kept { made_for, made_at: now, normal_plan });
            kept.truncate(MOST_KEPT);
            store.leave_memo(name, MEMO, &kept).await?;
        }
        Ok(Some(plan))
    }

    /// The engine plans a dependency in every instance of its module, not just in the dependent's own.
    fn premises<'s>(&'s self, drifted: &BTreeSet<Address>, probed: &'s ProbeResult) -> Premises<'s> {
        let upstream = self.graph.with_dependencies(drifted);
        let recorded = upstream.iter().filter_map(|address| self.state.dependencies.get(&address.resource()));
        let blocks: BTreeSet<&Address> = recorded.flatten().collect();
        let instances = self.state.instances.keys().filter(|address| blocks.contains(&address.block()));
        Premises { read: instances.chain(&upstream).cloned().collect(), probed, state: &self.state }
    }
}
