//! Where the lock cannot show a running deploy, new drift is not believed at once. A deploy that ends or
//! saves its progress during the wait moves the state, and what it touched is then deferred.

use std::collections::{BTreeMap, BTreeSet};

use super::look::Look;
use crate::drift::judge::{Judgement, ProbeResult};
use crate::drift::model::evidence::TrackedFinding;
use crate::engine::EngineError;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::session::Session;
use crate::ops::session::clearance::Clearance;

impl Session<'_> {
    /// The resources of `look` with drift that no earlier scan has recorded.
    pub(super) async fn newly_drifted(
        &self,
        look: &Look,
        judgement: &Judgement,
    ) -> Result<BTreeSet<Address>, OpError> {
        let recorded = self.context.store.open_findings(Some(&self.stack.name)).await?;
        let recorded: BTreeMap<_, _> =
            recorded.iter().map(|finding| (&finding.id, &finding.changes)).collect();
        let is_new = |TrackedFinding { finding, grounds }: &&TrackedFinding| {
            finding.kind.is_drift()
                && look.scope.contains(&grounds.state_address)
                && recorded.get(&finding.id) != Some(&&finding.changes)
        };
        Ok(judgement
            .open
            .iter()
            .filter(is_new)
            .map(|tracked| tracked.grounds.state_address.clone())
            .collect())
    }

    /// Looks at the lock. If that leaves a doubt, it waits, and probes the `suspects` again.
    pub(super) async fn let_settle(
        &mut self,
        mut look: Look,
        suspects: &BTreeSet<Address>,
    ) -> Result<(Look, Clearance), OpError> {
        let (clearance, wait) = (self.clearance().await?, self.stack.settle_time);
        if clearance.doubt.is_none() || suspects.is_empty() || wait.is_zero() {
            return Ok((look, clearance));
        }
        self.progress(&format!("waiting {} in case a deploy is running", humantime::format_duration(wait)));
        let waited = self.context.runner.stop.run_until_cancelled(tokio::time::sleep(wait)).await;
        waited.ok_or(EngineError::Stopped)?;

        let mut again = ProbeResult::default();
        if let Some(unseen) = self.refresh(suspects, &mut again).await?.first() {
            return Err(OpError::Refused(format!("the plan says nothing about {unseen}")));
        }
        let moving =
            suspects.iter().find(|address| look.probed.differs_from(&again, address, &self.knowledge));
        if moving.is_some() {
            look.probed.seen.append(&mut again.seen);
            (look, _) = self.explain(look.probed, look.scope, None, look.began).await?;
        }
        let mut clearance = self.clearance().await?;
        let unsettled =
            moving.map(|address| format!("{address} was still changing; the next scan will try again"));
        clearance.revert_obstacle = clearance.revert_obstacle.or(unsettled);
        Ok((look, clearance))
    }
}
