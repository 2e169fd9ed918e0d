//! Finding out what happened to an apply that nobody saw through.

use chrono::{DateTime, TimeDelta, Utc};

use super::outcome::record_outcome;
use super::rescue::{rescue_errored_state, rescue_to_deal_with};
use crate::alert::Trouble;
use crate::drift::model::finding::{ActionStatus, Severity};
use crate::engine::backend::{Holder, LockStatus};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::error::Unscrubbed;
use crate::ops::intent::Intent;
use crate::ops::ledger::PendingCommit;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::store::StoreError;
use crate::store::facts::LocksInDoubt;
use crate::text::listed;

/// An apply takes the lock moments after its intent is recorded. The rest allows for clocks that differ.
const LOCKED_WITHIN: TimeDelta = TimeDelta::minutes(10);

/// The applies whose driftd died or lost its lease, each with its token.
pub struct Interrupted(Vec<(i64, Intent)>);

impl Interrupted {
    /// Also rescues the states that they left behind, and alerts on their locks.
    pub async fn find(stack: &OpenStack<'_>, notes: &mut Vec<String>) -> Result<Interrupted, OpError> {
        let store = &stack.context.store;
        stack.context.send_rescued_states().await?;
        let applies: Vec<(i64, Intent)> =
            store.abandoned_intents(&store.primary_name(&stack.config.name).await?).await?;
        for (token, intent) in
            applies.iter().filter(|(_, intent)| !(intent.is_applied || intent.is_only_removal))
        {
            rescue_errored_state(stack, intent, None).await;
            notes.extend(name_lock_left(stack, *token, intent).await?);
        }
        Ok(Interrupted(applies))
    }

    pub fn resources(&self) -> impl Iterator<Item = &Address> {
        self.0.iter().flat_map(|(_, intent)| intent.resources())
    }

    /// Ends the alerts about leftovers that are gone, and names a state that is still to be stored.
    pub async fn review_leftovers(
        &self,
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
    ) -> Result<Option<String>, Unscrubbed> {
        let (store, name) = (&stack.context.store, &stack.config.name);
        let earlier = store.locks_in_doubt(name).await?;
        let tokens = self.0.iter().map(|(token, _)| *token);
        let (in_doubt, released) = review_locks(&earlier, tokens, snapshot.state.serial);
        for token in released {
            stack.context.resolve(name, Trouble::LockMayBeLeft(token)).await?;
        }
        if in_doubt != earlier {
            store.store_locks_in_doubt(name, &in_doubt).await?;
        }
        rescue_to_deal_with(stack, snapshot).await
    }

    /// Records the outcome of each apply whose resources have all been seen, and says what it was.
    pub async fn record_outcomes(
        &self,
        pending: &mut PendingCommit<'_>,
        was_seen: impl Fn(&Address) -> bool,
    ) -> Result<Vec<String>, StoreError> {
        let mut notes = Vec::new();
        for (token, intent) in &self.0 {
            if !intent.resources().all(&was_seen) {
                continue;
            }
            let trouble = (!intent.is_applied).then_some("driftd was interrupted during the apply");
            for finding in record_outcome(pending, *token, intent, trouble).await? {
                let effect = match finding.action.status {
                    ActionStatus::Failed => "did not take effect",
                    _ => "took effect",
                };
                notes.push(format!("{}; it {effect} on {}", describe(intent), finding.address));
            }
        }
        Ok(notes)
    }
}

/// Gives the locks that are still in doubt, and the tokens of those that a later write proves free.
fn review_locks(
    earlier: &LocksInDoubt,
    interrupted: impl Iterator<Item = i64>,
    serial: u64,
) -> (LocksInDoubt, Vec<i64>) {
    let mut in_doubt: LocksInDoubt = interrupted.map(|token| (token, serial)).collect();
    let mut released = Vec::new();
    for (token, then) in earlier {
        if *then == serial {
            in_doubt.insert(*token, serial);
        } else {
            released.push(*token);
        }
    }
    (in_doubt, released)
}

/// Whether an apply that began `at` that time may be the holder.
fn may_hold(holder: &Holder, at: DateTime<Utc>) -> bool {
    !holder.is_only_planning() && holder.since.is_none_or(|since| (since - at).abs() < LOCKED_WITHIN)
}

async fn name_lock_left(
    stack: &OpenStack<'_>,
    token: i64,
    intent: &Intent,
) -> Result<Option<String>, OpError> {
    let (trouble, left, advice) = match stack.lock_status().await? {
        LockStatus::Held(holder) if may_hold(&holder, intent.at) => (
            Trouble::LockLeft,
            format!("the state is locked by {holder}"),
            format!("If that is this apply, and it is dead or stuck, {}", stack.how_to_release(&holder)),
        ),
        // It can be long until anything shows that this one is over, and the next is no repeat of it.
        LockStatus::Unseen { .. } => (
            Trouble::LockMayBeLeft(token),
            "may have left the state locked".to_owned(),
            format!("If deploys now fail on the lock, {}", stack.how_to_release(&Holder::default())),
        ),
        _ => return stack.context.resolve(&stack.config.name, Trouble::LockLeft).await.map(|()| None),
    };
    let lines = [format!("{}, and {left}.", describe(intent)), advice];
    let title = "An interrupted apply may have left the state locked".to_owned();
    stack.context.raise(stack.config, trouble, Severity::High, title, lines.join("\n")).await?;
    Ok(Some(lines.join(" ")))
}

fn describe(intent: &Intent) -> String {
    let answer = intent.verb();
    let at = intent.at.format("%Y-%m-%d %H:%M:%S UTC");
    let fate = if intent.is_applied { "could not be checked at the time" } else { "was interrupted" };
    format!("the {answer} of {} that {} began at {at} {fate}", listed(intent.resources()), intent.actor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_is_in_doubt_until_the_state_is_written_again() {
        for (earlier, interrupted, in_doubt, released) in [
            (vec![], vec![1], vec![(1, 7)], vec![]),
            (vec![(1, 7)], vec![], vec![(1, 7)], vec![]),
            (vec![(1, 6)], vec![], vec![], vec![1]),
            (vec![(1, 6)], vec![2], vec![(2, 7)], vec![1]),
        ] {
            let found = review_locks(&LocksInDoubt::from_iter(earlier), interrupted.into_iter(), 7);
            assert_eq!(found, (LocksInDoubt::from_iter(in_doubt), released));
        }
    }

    #[test]
    fn only_a_lock_that_writes_and_was_taken_about_then_may_be_the_applys() {
        let minute = |number: i64| DateTime::from_timestamp(number * 60, 0).unwrap();
        for (operation, since, expected) in [
            ("OperationTypeApply", Some(101), true),
            ("OperationTypeApply", Some(95), true),
            ("OperationTypeApply", None, true),
            ("OperationTypeApply", Some(130), false),
            ("OperationTypePlan", Some(101), false),
        ] {
            let holder =
                Holder { operation: Some(operation.into()), since: since.map(minute), ..Holder::default() };
            assert_eq!(may_hold(&holder, minute(100)), expected, "{operation} {since:?}");
        }
    }
}
