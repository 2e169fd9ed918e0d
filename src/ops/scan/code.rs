//! State against code. The answer is kept until the code, the variables, the state or a data source moves.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::drift::judge::{CodePlan, ProbeResult};
use crate::engine::EngineError;
use crate::engine::plan::{Partial, PlanMode};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::session::Session;

const MEMO: &str = "code plan";
/// Code can read what no fingerprint covers, such as a file in another folder.
const KEPT_FOR: TimeDelta = TimeDelta::hours(6);

#[derive(Serialize, Deserialize)]
struct Kept {
    made_for: String,
    made_at: DateTime<Utc>,
    plan: CodePlan,
}

impl Session<'_> {
    /// With the cause, if the code could be planned only in part or not at all.
    pub(super) async fn code_plan(
        &mut self,
        probed: &ProbeResult,
    ) -> Result<(CodePlan, Option<String>), OpError> {
        let (store, key) = (&self.context.store, &self.context.key);
        let made_for = key.digest(&self.code_and_state());
        let (kept, now) = (store.memo::<Kept>(&self.stack.name, MEMO).await?, store.now().await?);
        let kept = kept
            .filter(|kept| kept.made_for == made_for && now - kept.made_at < KEPT_FOR)
            .map(|kept| kept.plan);
        let read: Vec<Address> = self
            .graph
            .with_dependencies(probed.seen.keys())
            .into_iter()
            .filter(|address| !address.is_managed())
            .collect();
        let earlier = match kept {
            Some(plan) if plan.has_same_inputs(probed, &read, &self.state, key) => {
                self.learn_providers(plan.resource_types()).await?;
                return Ok((plan, None));
            }
            other => other,
        };

        self.progress("comparing the code with the state");
        let saved = match self.preview_members(PlanMode::NoRefresh, &BTreeSet::new(), Partial::Keep).await {
            Err(EngineError::Failed(failure)) => {
                self.learn_providers(std::iter::empty()).await?;
                return Ok((
                    CodePlan::unknown(self.root.declarations(None)?),
                    Some(self.safe_text(&failure)),
                ));
            }
            outcome => outcome?,
        };
        let changed = saved.as_ref().changes.keys().filter(|address| address.is_managed());
        self.learn_providers(changed.map(|address| address.resource_type.as_str())).await?;
        let declarations = self.root.declarations(Some(&saved))?;
        let plan =
            CodePlan::new(saved.as_ref(), declarations, &self.state, earlier.as_ref(), &self.knowledge);
        if let Some(failure) = saved.failure().filter(|failure| !failure.is_only_prevent_destroy()) {
            return Ok((plan, Some(self.safe_text(failure))));
        }
        let kept = Kept { made_for, made_at: now, plan };
        store.leave_memo(&self.stack.name, MEMO, &kept).await?;
        Ok((kept.plan, None))
    }

    /// The configured stack's code as it was last planned, for a run that reached its state by another name.
    pub(in crate::ops) async fn primarys_code(&self) -> Result<Option<CodePlan>, OpError> {
        if !self.primary.has_the_say {
            return Ok(None);
        }
        Ok(self.context.store.memo::<Kept>(&self.primary.name, MEMO).await?.map(|kept| kept.plan))
    }

    /// Changes with the code, the variables, the engine and the state. Only its keyed digest may be stored.
    pub(super) fn code_and_state(&self) -> String {
        self.root.fingerprint() + &self.state_digest
    }
}
