//! Keeping out of the way of deploys, which know nothing of driftd.

use std::collections::BTreeSet;

use super::OpError;
use super::session::Session;
use crate::engine::backend::LockStatus;
use crate::graph::address::Address;

/// What the backend's lock says, for a scan that is free to go ahead.
#[derive(Default)]
pub(super) struct Clearance {
    /// Why the scan's findings cannot be fully trusted.
    pub caveat: Option<String>,
    /// Why nothing may be reverted automatically.
    pub revert_obstacle: Option<String>,
}

impl Session<'_> {
    /// Fails with [`OpError::Busy`] while a deploy holds the backend's lock.
    pub(super) async fn clearance(&self) -> Result<Clearance, OpError> {
        match self.root.backend.lock().await {
            LockStatus::Free => Ok(Clearance::default()),
            LockStatus::Held(holder) if holder.is_only_planning() => Ok(Clearance {
                caveat: None,
                revert_obstacle: Some(format!("the state is locked by {holder}")),
            }),
            LockStatus::Held(holder) => {
                Err(OpError::Busy(format!("a deploy is running: the state is locked by {holder}")))
            }
            LockStatus::Unseen { why } => Ok(Clearance {
                caveat: Some(format!("a deploy may be running: {why}")),
                revert_obstacle: None,
            }),
            LockStatus::Unsupported => Ok(Clearance {
                caveat: Some("a deploy may be running: this backend has no lock".to_owned()),
                revert_obstacle: (!self.stack.allow_unlocked_backend).then(|| {
                    "this backend has no lock, so a revert could undo a running deploy; turn locking on, \
                     or set allow_unlocked_backend on the stack"
                        .to_owned()
                }),
            }),
        }
    }

    /// The instances that have changed, come or gone since the snapshot; none if the state has not moved.
    pub(super) async fn touched_since_snapshot(&mut self) -> Result<Option<BTreeSet<Address>>, OpError> {
        let (before, after) = (&self.state, self.root.read_state().await?);
        if *before == after {
            return Ok(None);
        }
        let all = before.instances.keys().chain(after.instances.keys());
        let differs = |address: &&Address| {
            before.lineage != after.lineage || before.instances.get(*address) != after.instances.get(*address)
        };
        Ok(Some(all.filter(differs).cloned().collect()))
    }

    /// Fails with [`OpError::Busy`] unless the state is as the snapshot has it, with no deploy running.
    pub(super) async fn confirm_undisturbed(&mut self) -> Result<Clearance, OpError> {
        // In this order, a deploy that ends between the two looks is caught by the second.
        let clearance = self.clearance().await?;
        match self.touched_since_snapshot().await? {
            None => Ok(clearance),
            Some(_) => Err(OpError::Busy("a deploy changed the state meanwhile".to_owned())),
        }
    }
}
