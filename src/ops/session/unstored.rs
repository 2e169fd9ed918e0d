//! A stack's side of a state that the engine could not store: finding it, and applying nothing more until
//! a person has dealt with it. Another apply would make the engine refuse to push it.

use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::Session;
use super::hosted_client::HostedClient;
use crate::graph::state::State;
use crate::hosted::client::HostedRun;
use crate::ops::OpError;
use crate::ops::context::this_host;
use crate::ops::rescued::{RESCUED, Rescue, record_the_same};
use crate::store::rescued::{Origin, RescuedState};

/// The memo by which release 0.1.0 knew of a rescued state, which it kept only as a file.
#[derive(Deserialize)]
struct Memo {
    host: String,
    file: PathBuf,
    /// Of the state that the apply began with.
    serial: u64,
}

impl Memo {
    /// Another machine cannot see the file, and goes by whether the state has been written since.
    fn is_pending(&self, file_exists: bool, host: &str, serial: u64) -> bool {
        file_exists || (self.host != host && serial <= self.serial)
    }
}

/// The state in the engine's file `errored`. `printed` is the same, where the engine could not write that.
pub(in crate::ops) fn unstored_state(errored: &Path, printed: Option<&SecretString>) -> Option<Vec<u8>> {
    printed.map(|state| state.expose_secret().as_bytes().to_vec()).or_else(|| std::fs::read(errored).ok())
}

impl Session<'_> {
    /// Keeps `state` under `name`, and alerts. `serial` is that of the state that the apply began with, and
    /// `run` the one on a hosted state that it was made in. Gives what a person must do.
    pub(in crate::ops) async fn rescue(
        &self,
        (state, errored): (&[u8], &Path),
        name: &str,
        serial: u64,
        run: Option<&HostedRun>,
    ) -> String {
        let file = self.context.rescued_file(name);
        let advice = self.advice_for(&file, run);
        let origin = Origin { host: this_host(), file, serial, advice };
        let rescue = Rescue { stack: self.stack.name.clone(), labels: self.stack.labels.clone(), origin };
        self.context.rescue(rescue, state, errored).await
    }

    /// What a person must do about a rescued state that the snapshot lacks, if there is one.
    pub(in crate::ops) async fn rescue_to_deal_with(&mut self) -> Result<Option<String>, OpError> {
        let (context, name) = (self.context, &self.primary.name.clone());
        context.send_rescued_states().await?;
        for rescued in &context.store.rescued_states().await? {
            if context.store.primary_name(&rescued.stack).await? != *name {
                continue;
            }
            if !self.has_been_stored(rescued).await? {
                return Ok(Some(context.how_to_store(rescued.id, &rescued.origin).join(" ")));
            }
            context.settle_rescue(rescued, "found in the backend").await?;
        }

        let Some(memo) = context.store.memo::<Memo>(name, RESCUED).await? else { return Ok(None) };
        if memo.is_pending(memo.file.exists(), &this_host(), self.state.serial) {
            let advice = self.advice_for(&memo.file, None);
            return Ok(Some(format!(
                "an earlier apply left its state on {}, and nothing more is applied until it is stored. {advice} \
                 Then delete that file.",
                memo.host
            )));
        }
        context.resolve(name, RESCUED).await?;
        context.store.leave_memo(name, RESCUED, &()).await?;
        Ok(None)
    }

    /// A later write alone proves nothing: it may be a deploy that never saw what the apply did.
    async fn has_been_stored(&mut self, rescued: &RescuedState) -> Result<bool, OpError> {
        if self.state.serial <= rescued.origin.serial {
            return Ok(false);
        }
        let kept = self.context.rescued_text(rescued.id).await?;
        Ok(self
            .root
            .read_state_with(|stored| State::parse(stored).map(|_| record_the_same(&kept, stored)))
            .await?)
    }

    fn advice_for(&self, file: &Path, run: Option<&HostedRun>) -> String {
        let file = file.to_string_lossy();
        let file = shlex::try_quote(&file).unwrap_or_default();
        match run.map(|run| run.server.name.as_str()).or(self.hosted.as_ref().map(HostedClient::name)) {
            // Pushing it would undo what others have merged meanwhile.
            Some(name) => {
                let lock = run.map(|run| format!(" --lock {}", run.id)).unwrap_or_default();
                format!("On the server, merge it with `driftd state recover {name} --file {file}{lock}`.")
            }
            None => format!(
                "To push that state, in the stack's folder and with the workspace {}, run `{} state push {file}`.",
                self.root.workspace,
                self.root.binary.command()
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn under_a_memo_another_machine_waits_for_a_write_and_the_files_own_for_its_removal() {
        let memo = Memo { host: "one".into(), file: PathBuf::new(), serial: 7 };
        assert!(memo.is_pending(true, "one", 8) && !memo.is_pending(false, "one", 7));
        assert!(memo.is_pending(false, "two", 7) && !memo.is_pending(false, "two", 8));
    }
}
