//! Finding out what happened to an apply that nobody saw through.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use secrecy::SecretString;

use super::apply::Intent;
use crate::drift::model::finding::{ActionStatus, Severity};
use crate::drift::revert::approval::Answer;
use crate::engine::backend::{Holder, LockStatus};
use crate::ops::OpError;
use crate::ops::scan::look::{Look, Verdict};
use crate::ops::session::Session;
use crate::ops::session::unstored::unstored_state;
use crate::text::listed;

pub(in crate::ops) const LOCK_LEFT: &str = "lock left behind";
/// An apply takes the lock moments after its intent is recorded. The rest allows for clocks that differ.
const LOCKED_WITHIN: TimeDelta = TimeDelta::minutes(10);

impl Session<'_> {
    /// The applies whose driftd died or lost its lease, with their tokens. It tells what they left behind.
    pub(in crate::ops) async fn interrupted_applies(
        &self,
        notes: &mut Vec<String>,
    ) -> Result<Vec<(i64, Intent)>, OpError> {
        self.context.send_rescued_states().await?;
        let interrupted: Vec<(i64, Intent)> =
            self.context.store.abandoned_intents(&self.primary.name).await?;
        for (token, intent) in interrupted.iter().filter(|(_, intent)| !intent.is_applied) {
            self.rescue_errored_state(intent, None).await;
            notes.extend(self.name_lock_left(*token, intent).await?);
        }
        Ok(interrupted)
    }

    /// With a fresh snapshot: ends the alerts about leftovers that are gone, and names a state still to be stored.
    pub(in crate::ops) async fn review_leftovers(
        &mut self,
        interrupted: &[(i64, Intent)],
    ) -> Result<Option<String>, OpError> {
        let (store, name, serial) = (&self.context.store, &self.stack.name, self.state.serial);
        // By token: the state's serial after the interruption. A later write proves that the lock was free.
        let earlier: BTreeMap<i64, u64> = store.memo(name, LOCK_LEFT).await?.unwrap_or_default();
        let mut in_doubt: BTreeMap<i64, u64> =
            interrupted.iter().map(|(token, _)| (*token, serial)).collect();
        for (token, then) in &earlier {
            if *then == serial {
                in_doubt.insert(*token, serial);
            } else {
                self.context.resolve(name, &format!("{LOCK_LEFT} {token}")).await?;
            }
        }
        if in_doubt != earlier {
            store.leave_memo(name, LOCK_LEFT, &in_doubt).await?;
        }
        self.rescue_to_deal_with().await
    }

    async fn name_lock_left(&self, token: i64, intent: &Intent) -> Result<Option<String>, OpError> {
        let could_be_its = |holder: &Holder| {
            !holder.is_only_planning() && holder.since.is_none_or(|at| (at - intent.at).abs() < LOCKED_WITHIN)
        };
        let (topic, left, advice) = match self.lock_status().await? {
            LockStatus::Held(holder) if could_be_its(&holder) => (
                LOCK_LEFT.to_owned(),
                format!("the state is locked by {holder}"),
                format!("If that is this apply, and it is dead or stuck, {}", self.how_to_release(&holder)),
            ),
            // It can be long until anything shows that this one is over, and the next is no repeat of it.
            LockStatus::Unseen { .. } => (
                format!("{LOCK_LEFT} {token}"),
                "may have left the state locked".to_owned(),
                format!("If deploys now fail on the lock, {}", self.how_to_release(&Holder::default())),
            ),
            _ => return self.context.resolve(&self.stack.name, LOCK_LEFT).await.map(|()| None),
        };
        let lines = [format!("{}, and {left}.", describe(intent)), advice];
        let title = "An interrupted apply may have left the state locked".to_owned();
        self.context.raise(self.stack, &topic, Severity::High, title, lines.join("\n")).await?;
        Ok(Some(lines.join(" ")))
    }

    /// Records the outcome of each interrupted apply whose resources this look has seen, and says what it was.
    pub(in crate::ops) async fn settle_interrupted(
        &self,
        interrupted: Vec<(i64, Intent)>,
        look: &Look,
        verdict: &mut Verdict,
    ) -> Result<Vec<String>, OpError> {
        let was_seen = |address| look.scope.contains(address) || !self.state.instances.contains_key(address);
        let mut notes = Vec::new();
        for (token, intent) in interrupted.iter().filter(|(_, intent)| intent.resources().all(was_seen)) {
            let trouble = (!intent.is_applied).then_some("driftd was interrupted during the apply");
            let outcomes = self.record_outcome(*token, intent, verdict, trouble).await?;
            notes.extend(outcomes.iter().map(|finding| {
                let effect = if finding.action.status == ActionStatus::Failed {
                    "did not take effect"
                } else {
                    "took effect"
                };
                format!("{}; it {effect} on {}", describe(intent), finding.address)
            }));
        }
        notes.iter().for_each(|note| tracing::warn!("{}: {note}", self.stack.name));
        Ok(notes)
    }

    /// Keeps the state that the engine could not store, if there is one, and alerts. Says what to do about it.
    pub(super) async fn rescue_errored_state(
        &self,
        intent: &Intent,
        printed: Option<SecretString>,
    ) -> Option<String> {
        let state = unstored_state(&intent.errored_state, printed.as_ref())?;
        let name =
            format!("{}-{:08x}", intent.at.format("%Y%m%dT%H%M%SZ"), uuid::Uuid::new_v4().as_fields().0);
        Some(self.rescue((&state, &intent.errored_state), &name, intent.serial, None).await)
    }
}

fn describe(intent: &Intent) -> String {
    let answer = if intent.answer == Answer::Accept { "accept" } else { "revert" };
    let at = intent.at.format("%Y-%m-%d %H:%M:%S UTC");
    let fate = if intent.is_applied { "could not be checked at the time" } else { "was interrupted" };
    format!("the {answer} of {} that {} began at {at} {fate}", listed(intent.resources()), intent.actor)
}
