//! Keeping out of the way of deploys, which know nothing of driftd.

pub mod answers;
pub mod lock_age;

use std::collections::BTreeSet;

use self::answers::{running_answer, writer_since};
use self::lock_age::age_lock;
use super::OpError;
use super::error::Unscrubbed;
use super::snapshot::Snapshot;
use super::stack::OpenStack;
use super::stack::coordination::Disturbance;
use crate::engine::backend::LockStatus;
use crate::graph::address::Address;
use crate::store::caches::Cache;

/// The memo of what was last said about a lock that cannot be relied on.
const LOCK_NOTE: Cache<String> = Cache::named("said of the lock");

/// What the backend's lock said when it was last checked. There is none while a deploy is known to hold it.
#[derive(Debug, PartialEq)]
pub struct DeployWatch {
    pub doubt: Option<LockDoubt>,
    /// Why nothing may be reverted automatically.
    pub revert_obstacle: Option<String>,
}

/// Why a deploy may be running all the same.
#[derive(Debug, PartialEq)]
pub enum LockDoubt {
    /// The lock cannot be seen, or there is none; with the reason.
    Blind(String),
    /// The lock has been held for too long to wait for; with what to do about it.
    Stale(String),
}

impl DeployWatch {
    /// Fails with [`OpError::Busy`] while a deploy holds the backend's lock. It alerts on a stale one.
    pub async fn check_backend_lock(stack: &OpenStack<'_>) -> Result<DeployWatch, OpError> {
        let status = stack.lock_status().await?;
        let stale = age_lock(stack, &status).await?;
        match DeployWatch::of(&status, stale, stack.config.allow_unlocked_backend) {
            Ok(watch) => Ok(watch),
            Err(locked) => {
                let writer = running_answer(stack).await?.unwrap_or_else(|| "a deploy".to_owned());
                Err(OpError::Busy(format!("{writer} is running: {locked}")))
            }
        }
    }

    /// Fails with [`OpError::Busy`] unless the state is as the snapshot has it, with no deploy running.
    pub async fn confirm_undisturbed(
        &mut self,
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
    ) -> Result<(), Unscrubbed> {
        // In this order, a deploy that ends between the two checks is caught by the second.
        *self = DeployWatch::check_backend_lock(stack).await?;
        let disturbance = disturbance_since(stack, snapshot, &BTreeSet::new()).await?;
        if stack.coordination.is_plan_spoiled_by(&disturbance) {
            let writer = writer_since(stack, snapshot).await?;
            return Err(OpError::Busy(format!("{writer} changed the state meanwhile")).into());
        }
        Ok(())
    }

    /// After a plan has failed: fails with [`OpError::Busy`] if a deploy may be the cause, as when it
    /// deleted what the plan was reading.
    pub async fn blame_a_deploy(
        &mut self,
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
    ) -> Result<(), OpError> {
        match self.confirm_undisturbed(stack, snapshot).await {
            Err(Unscrubbed::Safe(busy @ OpError::Busy(_))) => Err(busy),
            _ => Ok(()),
        }
    }

    /// A person's answer is not held to the limits of automatic reverts, but its apply needs the lock too.
    pub fn refuse_stale_lock(&self) -> Result<(), OpError> {
        match &self.doubt {
            Some(LockDoubt::Stale(advice)) => Err(OpError::Busy(advice.clone())),
            _ => Ok(()),
        }
    }

    /// For alerts and previews: why a deploy may be running.
    pub fn caveat(&self) -> Option<String> {
        self.doubt.as_ref().map(|doubt| match doubt {
            LockDoubt::Blind(why) => format!("a deploy may be running: {why}"),
            LockDoubt::Stale(_) => "a deploy may be running: the state is still locked".to_owned(),
        })
    }

    /// What a report says of the lock. That it cannot be seen is said once, and after that only beside drift.
    pub async fn note(&self, stack: &OpenStack<'_>, has_drift: bool) -> Result<Option<String>, OpError> {
        let (store, name) = (&stack.context.store, &stack.config.name);
        let why = match &self.doubt {
            Some(LockDoubt::Stale(advice)) => return Ok(Some(advice.clone())),
            Some(LockDoubt::Blind(why)) => why,
            None => return Ok(None),
        };
        if store.cached(name, LOCK_NOTE).await?.as_ref() == Some(why) {
            return Ok(if has_drift { self.caveat() } else { None });
        }
        store.cache(name, LOCK_NOTE, why).await?;
        let note = format!(
            "{why}; a deploy may be running unnoticed, so new drift gets a second look after {}",
            humantime::format_duration(stack.config.settle_time)
        );
        tracing::warn!("{name}: {note}");
        Ok(Some(note))
    }

    /// Gives the reason to wait while a deploy holds the lock. `stale` is set for a lock past its age.
    fn of(status: &LockStatus, stale: Option<String>, allow_unlocked: bool) -> Result<DeployWatch, String> {
        let (doubt, revert_obstacle) = match (status, stale) {
            (_, Some(advice)) => (Some(LockDoubt::Stale(advice.clone())), Some(advice)),
            (LockStatus::Free, None) => (None, None),
            (LockStatus::Held(holder), None) if holder.is_only_planning() => {
                (None, Some(format!("the state is locked by {holder}")))
            }
            (LockStatus::Held(holder), None) => {
                return Err(format!("the state is locked by {holder}"));
            }
            // A revert is still safe: its apply takes the lock, and gives up if a deploy has it.
            (LockStatus::Unseen { why }, None) => (Some(LockDoubt::Blind(why.clone())), None),
            (LockStatus::Unsupported, None) => {
                let obstacle = "this backend has no lock, so a revert could undo a running deploy; turn locking \
                                on, or set allow_unlocked_backend on the stack";
                let doubt = LockDoubt::Blind("this backend has no lock".to_owned());
                (Some(doubt), (!allow_unlocked).then(|| obstacle.to_owned()))
            }
        };
        Ok(DeployWatch { doubt, revert_obstacle })
    }
}

/// `suspects` count as touched if the state cannot show that they were not.
pub async fn disturbance_since(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    suspects: &BTreeSet<Address>,
) -> Result<Disturbance, Unscrubbed> {
    stack.coordination.disturbance(&mut stack.root, &snapshot.state, &snapshot.text_digest, suspects).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::backend::Holder;

    fn held_for(operation: Option<&str>) -> LockStatus {
        LockStatus::Held(Holder { operation: operation.map(str::to_owned), ..Holder::default() })
    }

    #[test]
    fn a_lock_defers_the_scan_unless_it_is_known_to_be_a_plans() {
        for operation in [Some("OperationTypeApply"), Some("state-mv"), None] {
            assert!(DeployWatch::of(&held_for(operation), None, true).is_err(), "{operation:?}");
        }
        let planning = DeployWatch::of(&held_for(Some("OperationTypePlan")), None, true).unwrap();
        assert!(planning.doubt.is_none() && planning.revert_obstacle.is_some());
    }

    #[test]
    fn a_stale_lock_lets_the_scan_through_and_no_apply() {
        let watch = DeployWatch::of(&held_for(None), Some("release it".into()), true).unwrap();
        assert_eq!(watch.revert_obstacle.as_deref(), Some("release it"));
        assert!(watch.refuse_stale_lock().is_err());
    }

    #[test]
    fn only_a_backend_without_a_lock_needs_consent_to_revert() {
        let is_blocked =
            |status, consent| DeployWatch::of(status, None, consent).unwrap().revert_obstacle.is_some();
        let unseen = LockStatus::Unseen { why: String::new() };
        assert!(is_blocked(&LockStatus::Unsupported, false));
        assert!(!is_blocked(&LockStatus::Unsupported, true) && !is_blocked(&unseen, false));
    }
}
