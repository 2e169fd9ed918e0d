//! Finding out what happened to an apply that nobody saw through.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::TimeDelta;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use super::apply::Intent;
use crate::drift::approval::Answer;
use crate::drift::finding::{ActionStatus, Severity};
use crate::engine::backend::{Holder, LockStatus};
use crate::graph::names::listed;
use crate::ops::OpError;
use crate::ops::context::this_host;
use crate::ops::scan::look::{Look, Verdict};
use crate::ops::session::Session;
use crate::ops::session::unstored::UnstoredState;

pub(in crate::ops) const LOCK_LEFT: &str = "lock left behind";
/// The topic of the alert, and the memo of where the file is.
pub(in crate::ops) const RESCUED: &str = "rescued state";
/// An apply takes the lock moments after its intent is recorded. The rest allows for clocks that differ.
const LOCKED_WITHIN: TimeDelta = TimeDelta::minutes(10);

/// Where a state that the engine could not store is kept.
#[derive(Serialize, Deserialize)]
struct Rescued {
    host: String,
    file: PathBuf,
    /// Of the state that the apply began with.
    serial: u64,
}

impl Rescued {
    /// Another machine cannot see the file, and goes by whether the state has been written since.
    fn is_pending(&self, file_exists: bool, host: &str, serial: u64) -> bool {
        file_exists || (self.host != host && serial <= self.serial)
    }
}

impl Session<'_> {
    /// The applies whose driftd died or lost its lease, with their tokens. It tells what they left behind.
    pub(in crate::ops) async fn interrupted_applies(
        &self,
        notes: &mut Vec<String>,
    ) -> Result<Vec<(i64, Intent)>, OpError> {
        let interrupted: Vec<(i64, Intent)> = self.context.store.abandoned_intents(&self.stack.name).await?;
        for (token, intent) in interrupted.iter().filter(|(_, intent)| !intent.is_applied) {
            self.rescue_errored_state(intent, None).await?;
            notes.extend(self.name_lock_left(*token, intent).await?);
        }
        Ok(interrupted)
    }

    /// With a fresh snapshot: ends the alerts about leftovers that are gone, and names a state still to be stored.
    pub(in crate::ops) async fn review_leftovers(
        &self,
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
        Ok(self.rescued_state().await?.map(|file| self.how_to_store(&file).join(" ")))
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

    /// Sets aside the state that the engine could not store, if there is one, and alerts. Says where it went.
    pub(super) async fn rescue_errored_state(
        &self,
        intent: &Intent,
        printed: Option<SecretString>,
    ) -> Result<Option<String>, OpError> {
        let Some(state) = UnstoredState::find(&intent.errored_state, printed.as_ref()) else {
            return Ok(None);
        };
        let name =
            format!("{}-{:08x}", intent.at.format("%Y%m%dT%H%M%SZ"), uuid::Uuid::new_v4().as_fields().0);
        let path = state.set_aside(&self.context.data_dir, &name);
        let lines = self.how_to_store(&path);
        let title = format!("The state could not be stored, and is kept on {}", this_host());
        // First, since the database may be out of reach for the same reason as the backend.
        tracing::error!("{}: {}", self.stack.name, lines.join(" "));
        let rescued = Rescued { host: this_host(), file: path, serial: intent.serial };
        self.context.store.leave_memo(&self.stack.name, RESCUED, &rescued).await?;
        self.context.raise(self.stack, RESCUED, Severity::High, title, lines.join("\n")).await?;
        Ok(Some(lines.join(" ")))
    }

    /// A rescued state that nobody has dealt with. Another apply would make the engine refuse to push it.
    pub(super) async fn rescued_state(&self) -> Result<Option<PathBuf>, OpError> {
        let (store, name) = (&self.context.store, &self.stack.name);
        let Some(rescued) = store.memo::<Rescued>(name, RESCUED).await? else { return Ok(None) };
        if rescued.is_pending(rescued.file.exists(), &this_host(), self.state.serial) {
            return Ok(Some(rescued.file));
        }
        self.context.resolve(name, RESCUED).await?;
        store.leave_memo(name, RESCUED, &None::<Rescued>).await?;
        Ok(None)
    }

    fn how_to_store(&self, file: &Path) -> [String; 2] {
        let (file, engine) = (file.to_string_lossy(), self.root.binary.command());
        [
            "the engine could not store the state after its apply, and nothing more is applied until it is."
                .into(),
            format!(
                "In the stack's folder, with the workspace {}, run `{engine} state push {}`, then delete that file",
                self.root.workspace,
                shlex::try_quote(&file).unwrap_or_default()
            ),
        ]
    }
}

fn describe(intent: &Intent) -> String {
    let answer = if intent.answer == Answer::Accept { "accept" } else { "revert" };
    let at = intent.at.format("%Y-%m-%d %H:%M:%S UTC");
    let fate = if intent.is_applied { "could not be checked at the time" } else { "was interrupted" };
    format!("the {answer} of {} that {} began at {at} {fate}", listed(intent.resources()), intent.actor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_waits_for_a_write_and_the_files_own_for_its_removal() {
        let rescued = Rescued { host: "one".into(), file: PathBuf::new(), serial: 7 };
        assert!(rescued.is_pending(true, "one", 8) && !rescued.is_pending(false, "one", 7));
        assert!(rescued.is_pending(false, "two", 7) && !rescued.is_pending(false, "two", 8));
    }
}
