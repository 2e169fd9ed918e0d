//! Scans and reverts of a state that a driftd hosts. Its server tells which rows are locked and which have
//! moved, so only those are kept away from. It is asked over HTTP, so the scan can run on any machine.

use std::collections::BTreeSet;

use super::{HostedError, HostedRun};
use crate::drift::plan::Plan;
use crate::engine::EngineError;
use crate::engine::backend::{Holder, LockStatus};
use crate::engine::plan::{Partial, PlanMode, SavedPlan};
use crate::engine::root::Root;
use crate::graph::address::Address;
use crate::graph::dependencies::Graph;
use crate::graph::locks::{HeldLock, WHOLE_GRAPH};
use crate::graph::state::State;
use crate::hosted::model::address_of;
use crate::hosted::model::lock_set::{Intended, lock_set};
use crate::hosted::model::merge::{Rows, everything};
use crate::ops::OpError;

pub(crate) struct HostedClient {
    /// At which plans to be applied are made.
    run: HostedRun,
    /// The snapshot is of this version, or of a later one.
    version: i64,
    is_encrypted: bool,
    /// What the latest such plan is about. Deploys elsewhere are none of its business.
    focus: BTreeSet<Address>,
}

impl HostedClient {
    /// None for any other backend, and where the server cannot be asked: it is then taken for a stock one.
    pub async fn of(root: &Root) -> Option<HostedClient> {
        let answer = root.backend.hosted().await;
        if let Err(HostedError::Unreachable(why)) = &answer {
            tracing::warn!(
                "cannot ask whether a driftd hosts this state, so it is taken for a stock one: {why}"
            );
        }
        let server = answer.ok()??;
        Some(HostedClient { run: server.run_at(0), version: 0, is_encrypted: false, focus: BTreeSet::new() })
    }

    pub fn run(&self) -> &HostedRun {
        &self.run
    }

    /// Pushing a rescued state would undo what others have merged meanwhile.
    pub fn how_to_store(&self, file: &str) -> String {
        format!("On the server, merge it with `driftd state recover {} --file {file}`.", self.run.server.name)
    }

    /// To be called just before the state is read.
    pub async fn begin_snapshot(&mut self) -> Result<(), OpError> {
        let status = self.run.server.status(None).await?;
        (self.version, self.is_encrypted) = (status.version, status.is_encrypted);
        self.run = self.run.server.run_at(status.version);
        Ok(())
    }

    /// Only a lock on everything counts as the backend's lock.
    pub async fn lock_status(&self) -> Result<LockStatus, OpError> {
        let mut holders = self.run.server.status(None).await?.holders.into_iter();
        Ok(holders.find(|holder| holder.rows == [WHOLE_GRAPH]).map_or(LockStatus::Free, |holder| {
            LockStatus::Held(Holder {
                id: Some(holder.id),
                who: Some(holder.who),
                operation: Some(holder.operation),
                since: Some(holder.since),
                ..Holder::default()
            })
        }))
    }

    /// The instances that have been written since the snapshot, or that a run is writing.
    pub async fn touched<'a>(
        &self,
        all: impl Iterator<Item = &'a Address>,
    ) -> Result<BTreeSet<Address>, OpError> {
        let status = self.run.server.status(Some(self.version)).await?;
        if status.version != self.version && (status.is_encrypted || self.is_encrypted) {
            return Ok(all.cloned().collect());
        }
        let locked = status.holders.iter().flat_map(|holder| &holder.rows);
        Ok(status.moved.iter().chain(locked).filter_map(|row| address_of(row)).collect())
    }

    pub fn is_unconcerned_by(&self, touched: &BTreeSet<Address>) -> bool {
        !self.focus.is_empty() && self.focus.is_disjoint(touched)
    }

    /// As [`Root::plan`], at an address that lets the plan be applied under subgraph locks.
    pub async fn plan(
        &mut self,
        root: &mut Root,
        mode: PlanMode,
        targets: &[String],
        partial: Partial,
    ) -> Result<SavedPlan, EngineError> {
        // The root may have taken up other credentials, and a run belongs to one token.
        if let Ok(Some(server)) = root.backend.hosted().await {
            self.run = server.run_at(self.version);
        }
        let saved = root.plan_at(self.run.address(), mode, targets, partial).await?;
        let planned = saved.as_ref().changes.keys().chain(saved.as_ref().drift.keys()).cloned();
        self.focus = planned.chain(targets.iter().filter_map(|target| address_of(target))).collect();
        Ok(saved)
    }

    /// The rows that runs are writing, unless one has locked the state whole.
    pub async fn row_locks(&self) -> Result<Vec<HeldLock>, OpError> {
        let mut locks = self.run.server.status(None).await?.write_locks();
        locks.retain(|lock| lock.row != WHOLE_GRAPH);
        Ok(locks)
    }

    /// The rows to lock for applying `plan` to `goals`.
    pub fn rows_for(
        &self,
        root: &Root,
        plan: &Plan,
        goals: BTreeSet<Address>,
        state: &State,
        graph: &Graph,
    ) -> Result<Rows, EngineError> {
        if self.is_encrypted || root.encrypts_state() {
            return Ok(everything());
        }
        let references = root.references(goals.iter())?;
        Ok(lock_set(plan, &Intended { resources: goals, ..Intended::default() }, &references, state, graph))
    }
}
