//! Finding out what happened to an apply that nobody saw through.

use std::fs;
use std::io::Write;

use super::OpError;
use super::apply::Intent;
use super::look::{Look, Verdict};
use super::session::Session;
use super::stacks::listed;
use crate::drift::approval::Answer;
use crate::drift::finding::{ActionStatus, Severity};
use crate::engine::EngineError;
use crate::engine::backend::LockStatus;
use crate::engine::scratch::create_private_folder;

const LOCK_LEFT: &str = "lock left behind";

impl Session<'_> {
    /// The applies whose driftd died or lost its lease, with their tokens. It tells what they left behind.
    pub(super) async fn interrupted_applies(
        &self,
        notes: &mut Vec<String>,
    ) -> Result<Vec<(i64, Intent)>, OpError> {
        let interrupted: Vec<(i64, Intent)> = self.context.store.abandoned_intents(&self.stack.name).await?;
        for (_, intent) in &interrupted {
            notes.extend(self.rescue_errored_state(intent).await?);
            let unlock = format!("{} force-unlock", self.root.binary.command());
            let note = match self.root.backend.lock().await {
                LockStatus::Held(holder) => format!(
                    "{}, and the state is locked by {holder}. If that is this apply and it is no longer running, release the lock: {unlock} {}",
                    describe(intent),
                    holder.id.as_deref().unwrap_or("LOCK_ID")
                ),
                LockStatus::Unseen { .. } => format!(
                    "{}, and may have left the state locked. If deploys now fail on the lock, release it with `{unlock}`",
                    describe(intent)
                ),
                LockStatus::Free | LockStatus::Unsupported => {
                    self.context.resolve(&self.stack.name, LOCK_LEFT).await?;
                    continue;
                }
            };
            let title = "An interrupted apply may have left the state locked".to_owned();
            self.context.raise(self.stack, LOCK_LEFT, Severity::High, title, note.clone()).await?;
            notes.push(note);
        }
        Ok(interrupted)
    }

    /// Records the outcome of each interrupted apply whose resources this look has seen, and says what it was.
    pub(super) async fn settle_interrupted(
        &self,
        interrupted: Vec<(i64, Intent)>,
        look: &Look,
        verdict: &mut Verdict,
    ) -> Result<Vec<String>, OpError> {
        let was_seen = |address| look.scope.contains(address) || !self.state.instances.contains_key(address);
        let mut notes = Vec::new();
        for (token, intent) in interrupted.iter().filter(|(_, intent)| intent.resources().all(was_seen)) {
            let outcomes = self
                .record_outcome(*token, intent, verdict, Some("driftd was interrupted during the apply"))
                .await?;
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

    /// Moves a state that the engine could not store out of the working folder, where it lies readable
    /// by all and may be lost. Says where it went.
    pub(super) async fn rescue_errored_state(&self, intent: &Intent) -> Result<Option<String>, OpError> {
        let Ok(state) = fs::read(&intent.errored_state) else { return Ok(None) };
        let folder = self.context.data_dir.join("rescued");
        let rescue = || {
            create_private_folder(&folder)?;
            let prefix = intent.at.format("%Y%m%dT%H%M%SZ-").to_string();
            let (mut file, path) =
                tempfile::Builder::new().prefix(&prefix).suffix(".tfstate").tempfile_in(&folder)?.keep()?;
            file.write_all(&state)?;
            file.sync_all()?;
            fs::remove_file(&intent.errored_state).map(|()| path)
        };
        let path = rescue().unwrap_or_else(|cause| {
            tracing::error!("{}", EngineError::io("write to", &folder)(cause));
            intent.errored_state.clone()
        });
        let note = format!(
            "the engine could not store the state after its apply. It is kept in {0}; store it with `{1} state push {0}`, then delete that file",
            path.display(),
            self.root.binary.command()
        );
        let topic = format!("errored state {}", intent.at.timestamp_millis());
        self.context
            .raise(
                self.stack,
                &topic,
                Severity::High,
                "The state could not be stored".to_owned(),
                note.clone(),
            )
            .await?;
        Ok(Some(note))
    }
}

fn describe(intent: &Intent) -> String {
    let answer = if intent.answer == Answer::Accept { "accept" } else { "revert" };
    let at = intent.at.format("%Y-%m-%d %H:%M:%S UTC");
    format!(
        "the {answer} of {} that {} began at {at} was interrupted",
        listed(intent.resources()),
        intent.actor
    )
}
