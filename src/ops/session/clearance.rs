//! Keeping out of the way of deploys, which know nothing of driftd.

use std::collections::BTreeSet;

use super::Session;
use crate::drift::judge::Judgement;
use crate::engine::backend::LockStatus;
use crate::graph::address::Address;
use crate::graph::state::State;
use crate::ops::OpError;

/// The memo of what was last said about a lock that cannot be relied on.
const SAID: &str = "said of the lock";

/// What the backend's lock says, for a scan that is free to go ahead.
#[derive(Debug, Default, PartialEq)]
pub(in crate::ops) struct Clearance {
    pub doubt: Option<Doubt>,
    /// Why nothing may be reverted automatically.
    pub revert_obstacle: Option<String>,
}

/// Why a deploy may be running all the same.
#[derive(Debug, PartialEq)]
pub(in crate::ops) enum Doubt {
    /// The lock cannot be seen, or there is none; with the reason.
    Blind(String),
    /// The lock has been held for too long to wait for; with what to do about it.
    Stale(String),
}

impl Clearance {
    /// Gives the reason to wait while a deploy holds the lock. `stale` is set for a lock past its age.
    fn of(status: &LockStatus, stale: Option<String>, allow_unlocked: bool) -> Result<Clearance, String> {
        let (doubt, revert_obstacle) = match (status, stale) {
            (_, Some(advice)) => (Some(Doubt::Stale(advice.clone())), Some(advice)),
            (LockStatus::Free, None) => (None, None),
            (LockStatus::Held(holder), None) if holder.is_only_planning() => {
                (None, Some(format!("the state is locked by {holder}")))
            }
            (LockStatus::Held(holder), None) => {
                return Err(format!("a deploy is running: the state is locked by {holder}"));
            }
            // A revert is still safe: its apply takes the lock, and gives up if a deploy has it.
            (LockStatus::Unseen { why }, None) => (Some(Doubt::Blind(why.clone())), None),
            (LockStatus::Unsupported, None) => {
                let obstacle = "this backend has no lock, so a revert could undo a running deploy; turn locking \
                                on, or set allow_unlocked_backend on the stack";
                let doubt = Doubt::Blind("this backend has no lock".to_owned());
                (Some(doubt), (!allow_unlocked).then(|| obstacle.to_owned()))
            }
        };
        Ok(Clearance { doubt, revert_obstacle })
    }

    /// A person's answer is not held to the limits of automatic reverts, but its apply needs the lock too.
    pub fn for_a_person(self) -> Result<(), OpError> {
        match self.doubt {
            Some(Doubt::Stale(advice)) => Err(OpError::Busy(advice)),
            _ => Ok(()),
        }
    }
}

impl Session<'_> {
    /// Looks at the backend's lock without taking it.
    pub(in crate::ops) async fn lock_status(&self) -> Result<LockStatus, OpError> {
        match &self.hosted {
            Some(hosted) => hosted.lock_status().await,
            None => Ok(self.root.backend.lock().await),
        }
    }

    /// Fails with [`OpError::Busy`] while a deploy holds the backend's lock.
    pub(in crate::ops) async fn clearance(&mut self) -> Result<Clearance, OpError> {
        let status = self.lock_status().await?;
        let stale = self.age_lock(&status).await?;
        let clearance =
            Clearance::of(&status, stale, self.stack.allow_unlocked_backend).map_err(OpError::Busy)?;
        self.caveat = clearance.doubt.as_ref().map(|doubt| match doubt {
            Doubt::Blind(why) => format!("a deploy may be running: {why}"),
            Doubt::Stale(_) => "a deploy may be running: the state is still locked".to_owned(),
        });
        Ok(clearance)
    }

    /// What a report says of the lock. That it cannot be seen is said once, and after that only beside drift.
    pub(in crate::ops) async fn note_on_the_lock(
        &self,
        doubt: Option<Doubt>,
        judgement: &Judgement,
    ) -> Result<Option<String>, OpError> {
        let (store, name) = (&self.context.store, &self.stack.name);
        let why = match doubt {
            Some(Doubt::Stale(advice)) => return Ok(Some(advice)),
            Some(Doubt::Blind(why)) => why,
            None => return Ok(None),
        };
        if store.memo::<String>(name, SAID).await?.as_ref() == Some(&why) {
            let has_drift = judgement.open.iter().any(|tracked| tracked.finding.is_open_drift());
            return Ok(self.caveat.clone().filter(|_| has_drift));
        }
        store.leave_memo(name, SAID, &why).await?;
        let note = format!(
            "{why}; a deploy may be running unnoticed, so new drift gets a second look after {}",
            humantime::format_duration(self.stack.settle_time)
        );
        tracing::warn!("{name}: {note}");
        Ok(Some(note))
    }

    /// The instances that have changed, come or gone since the snapshot; none if the state has not moved.
    ///
    /// After several writes, a value may have been deployed and put back, and the two states cannot show
    /// that. Then the `suspects` count as touched too.
    pub(in crate::ops) async fn touched_since_snapshot(
        &mut self,
        suspects: &BTreeSet<Address>,
    ) -> Result<Option<BTreeSet<Address>>, OpError> {
        if let Some(hosted) = &self.hosted {
            let touched = hosted.touched(self.state.instances.keys()).await?;
            return Ok(Some(touched).filter(|touched| !touched.is_empty()));
        }
        let (before, key, known) = (&self.state, &self.context.key, &self.text_digest);
        // A second copy of a large state would be a third of a scan's memory.
        let parse_if_new = |text: &str| (key.digest(text) != *known).then(|| State::parse(text)).transpose();
        let Some(after) = self.root.read_state_with(parse_if_new).await?.filter(|after| after != before)
        else {
            return Ok(None);
        };
        let missed_a_write = after.serial.abs_diff(before.serial) > 1;
        let all = before.instances.keys().chain(after.instances.keys());
        let is_touched = |address: &&Address| {
            before.lineage != after.lineage
                || before.instances.get(*address) != after.instances.get(*address)
                || (missed_a_write && suspects.contains(*address))
        };
        Ok(Some(all.filter(is_touched).cloned().collect()))
    }

    /// Fails with [`OpError::Busy`] unless the state is as the snapshot has it, with no deploy running.
    pub(in crate::ops) async fn confirm_undisturbed(&mut self) -> Result<Clearance, OpError> {
        // In this order, a deploy that ends between the two looks is caught by the second.
        let clearance = self.clearance().await?;
        match self.touched_since_snapshot(&BTreeSet::new()).await? {
            None => Ok(clearance),
            Some(touched) if self.hosted.as_ref().is_some_and(|own| own.is_unconcerned_by(&touched)) => {
                Ok(clearance)
            }
            Some(_) => Err(OpError::Busy("a deploy changed the state meanwhile".to_owned())),
        }
    }

    /// After a plan has failed: fails with [`OpError::Busy`] if a deploy may be the cause, as when it
    /// deleted what the plan was reading.
    pub(in crate::ops) async fn blame_a_deploy(&mut self) -> Result<(), OpError> {
        match self.confirm_undisturbed().await {
            Err(busy @ OpError::Busy(_)) => Err(busy),
            _ => Ok(()),
        }
    }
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
            assert!(Clearance::of(&held_for(operation), None, true).is_err(), "{operation:?}");
        }
        let planning = Clearance::of(&held_for(Some("OperationTypePlan")), None, true).unwrap();
        assert!(planning.doubt.is_none() && planning.revert_obstacle.is_some());
    }

    #[test]
    fn a_stale_lock_lets_the_scan_through_and_no_apply() {
        let clearance = Clearance::of(&held_for(None), Some("release it".into()), true).unwrap();
        assert_eq!(clearance.revert_obstacle.as_deref(), Some("release it"));
        assert!(clearance.for_a_person().is_err());
    }

    #[test]
    fn only_a_backend_without_a_lock_needs_consent_to_revert() {
        let is_blocked =
            |status, consent| Clearance::of(status, None, consent).unwrap().revert_obstacle.is_some();
        let unseen = LockStatus::Unseen { why: String::new() };
        assert!(is_blocked(&LockStatus::Unsupported, false));
        assert!(!is_blocked(&LockStatus::Unsupported, true) && !is_blocked(&unseen, false));
    }
}
