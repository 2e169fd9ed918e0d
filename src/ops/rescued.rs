//! A state that the engine could not store after an apply. It may be the only record of what changed.
//!
//! It goes to the data directory first, since the database may be out of reach for the same reason as the
//! backend, and then to the database, since the machine may not last. A note lies beside the file until
//! the database has it, so that any later process here can finish the job.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::OpError;
use super::context::{Context, this_host};
use crate::alert::{Notice, Trouble};
use crate::config::stack::Stack;
use crate::drift::model::finding::Severity;
use crate::engine::files::leftovers::{RESCUED as FOLDER, write_new};
use crate::store::log::{Entry, EntryKind};
use crate::store::rescued::{Origin, RescuedState};
use crate::store::within;

/// The extension of a note.
const NOTE: &str = "unsent";
/// How long a process keeps trying the database once it is asked to stop. It may be this machine's last.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_secs(2);

/// All that the database and the alert need, besides the state.
#[derive(Serialize, Deserialize)]
struct Rescue {
    stack: String,
    labels: BTreeMap<String, String>,
    origin: Origin,
}

/// A state that the engine could not store.
pub(crate) struct UnstoredState<'a> {
    pub text: &'a [u8],
    /// The engine's file. It goes once there is another copy: its folder may be temporary, and anyone can read it.
    pub errored: &'a Path,
    /// For driftd's own file.
    pub name: &'a str,
    /// Of the state that the apply began with.
    pub serial: u64,
}

/// The state in the engine's file `errored`. `printed` is the same, where the engine could not write that.
pub(crate) fn unstored_state(errored: &Path, printed: Option<&SecretString>) -> Option<Vec<u8>> {
    printed.map(|state| state.expose_secret().as_bytes().to_vec()).or_else(|| fs::read(errored).ok())
}

pub(super) fn for_a_shell(file: &Path) -> String {
    shlex::try_quote(&file.to_string_lossy()).unwrap_or_default().into_owned()
}

impl Context {
    /// Keeps the state and alerts. `advice` says how to store the file that it is given. Gives what a person must do.
    pub(crate) async fn rescue(
        &self,
        stack: &Stack,
        UnstoredState { text: state, errored, name, serial }: UnstoredState<'_>,
        advice: impl FnOnce(&str) -> String,
    ) -> String {
        let file = self.data_dir.join(FOLDER).join(format!("{name}.tfstate"));
        let origin = Origin { host: this_host(), advice: advice(&for_a_shell(&file)), file, serial };
        let rescue = Rescue { stack: stack.name.clone(), labels: stack.labels.clone(), origin };
        let Rescue { stack, origin: Origin { file, advice, .. }, .. } = &rescue;
        let note = file.with_extension(NOTE);
        let written = write_new(file, state).and_then(|()| write_new(&note, &serde_json::to_vec(&rescue)?));
        match &written {
            Ok(()) => _ = fs::remove_file(errored),
            Err(cause) => tracing::error!("cannot write {}: {cause}", file.display()),
        }
        tracing::error!("{stack}: the engine could not store the state after its apply. {advice}");

        let attempt = || async {
            let stored = within(PATIENCE, self.store_rescue(&rescue, state)).await;
            stored.inspect_err(|error| {
                tracing::warn!(
                    "{stack}: the database does not have the rescued state yet; trying again: {error}"
                );
            })
        };
        match keep_trying(&self.runner.stop, attempt).await {
            Ok(instructions) => {
                _ = (fs::remove_file(errored), fs::remove_file(&note));
                instructions
            }
            Err(error) => {
                let only = if written.is_ok() { file } else { errored }.display();
                let words =
                    format!("the state could not be stored, and its only copy is {only}: {error}. {advice}");
                tracing::error!("{stack}: {words}");
                words
            }
        }
    }

    /// For a daemon that is stopping. Its machine may go with it.
    pub async fn send_rescued_states_at_last(&self) {
        let attempt = || within(PATIENCE, self.send_rescued_states());
        if let Err(error) = keep_trying(&self.runner.stop, attempt).await {
            let folder = self.data_dir.join(FOLDER);
            tracing::error!("the only copy of a rescued state is in {}: {error}", folder.display());
        }
    }

    /// Gives the database the states that were rescued on this machine while it was out of reach.
    pub async fn send_rescued_states(&self) -> Result<(), OpError> {
        let files = fs::read_dir(self.data_dir.join(FOLDER)).into_iter().flatten().flatten();
        for note in files.map(|file| file.path()).filter(|path| path.extension() == Some(NOTE.as_ref())) {
            let read = || {
                let rescue: Rescue = serde_json::from_slice(&fs::read(&note).ok()?).ok()?;
                Some((rescue, fs::read(note.with_extension("tfstate")).ok()?))
            };
            // A person may have stored the state and deleted it meanwhile.
            if let Some((rescue, state)) = read() {
                self.store_rescue(&rescue, &state).await?;
                _ = fs::remove_file(&note);
            }
        }
        Ok(())
    }

    async fn store_rescue(&self, rescue: &Rescue, state: &[u8]) -> Result<String, OpError> {
        let Rescue { stack, labels, origin } = rescue;
        let mut transaction = self.store.begin_unfenced(stack).await?;
        let (id, is_new) =
            transaction.keep_rescued_state(origin, &String::from_utf8_lossy(state), &self.key).await?;
        if is_new {
            let detail = json!({ "rescued": id, "host": origin.host });
            transaction
                .log(&Entry { kind: EntryKind::StateRescued, actor: &self.actor, subject: "", detail })
                .await?;
        }
        transaction.commit().await?;
        let detail = self.how_to_store(id, origin);
        let notice = Notice {
            key: Trouble::RescuedState.key(stack),
            stack: Some(stack.clone()),
            labels: labels.clone(),
            severity: Severity::High,
            title: "The state could not be stored, and is kept in driftd's database".into(),
            detail: detail.join("\n"),
        };
        self.announce(&notice).await?;
        Ok(detail.join(" "))
    }

    pub(super) fn how_to_store(&self, id: i64, origin: &Origin) -> [String; 4] {
        let command = format!("driftd state rescued {id}");
        [
            "the engine could not store the state after its apply, and nothing more is applied until it is."
                .into(),
            origin.advice.clone(),
            format!(
                "That file is on {}. Anywhere else that reaches this database, `{command} > rescued.tfstate` gives it.",
                origin.host
            ),
            format!("Once it is stored, `{command} --discard` drops driftd's copies."),
        ]
    }

    /// The state's text, secrets included.
    pub async fn rescued_text(&self, id: i64) -> Result<String, OpError> {
        self.store.rescued_text(id, &self.key).await?.ok_or_else(|| no_such(id))
    }

    pub async fn discard_rescued_state(&self, id: i64) -> Result<(), OpError> {
        let all = self.store.rescued_states().await?;
        self.end_rescue(all.iter().find(|one| one.id == id).ok_or_else(|| no_such(id))?, "discarded").await
    }

    pub(super) async fn end_rescue(&self, rescued: &RescuedState, outcome: &str) -> Result<(), OpError> {
        let RescuedState { id, stack, origin, .. } = rescued;
        let mut transaction = self.store.begin(stack).await?;
        if transaction.drop_rescued_state(*id).await? {
            let detail = json!({ "rescued": id, "outcome": outcome });
            transaction
                .log(&Entry { kind: EntryKind::RescueSettled, actor: &self.actor, subject: "", detail })
                .await?;
        }
        transaction.commit().await?;
        if origin.host == this_host() && origin.file.starts_with(self.data_dir.join(FOLDER)) {
            _ = (fs::remove_file(origin.file.with_extension(NOTE)), fs::remove_file(&origin.file));
        }
        if self.store.rescued_states().await?.iter().all(|other| other.stack != *stack) {
            self.resolve(stack, Trouble::RescuedState).await?;
        }
        Ok(())
    }
}

/// Until it succeeds, or has failed for [`PATIENCE`] since a stop.
async fn keep_trying<T, E, F: Future<Output = Result<T, E>>>(
    stop: &CancellationToken,
    mut attempt: impl FnMut() -> F,
) -> Result<T, E> {
    let mut stopped_at = None;
    loop {
        if stop.is_cancelled() {
            stopped_at.get_or_insert_with(Instant::now);
        }
        let outcome = attempt().await;
        if outcome.is_ok() || stopped_at.is_some_and(|at| at.elapsed() >= PATIENCE) {
            return outcome;
        }
        sleep(PAUSE).await;
    }
}

/// Whether two states' texts record the same, so that nothing is lost with either.
pub(super) fn record_the_same(one: &str, other: &str) -> bool {
    let record = |text: &str| {
        let mut state: Value = serde_json::from_str(text).ok()?;
        let resources = state.get_mut("resources")?.take();
        Some((resources, state["lineage"].take(), state["outputs"].take()))
    };
    record(one).is_some_and(|one| Some(one) == record(other))
}

fn no_such(id: i64) -> OpError {
    OpError::NotFound(format!("there is no rescued state {id}; `driftd state rescued` lists them"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_database_is_tried_for_as_long_as_the_process_lives_and_a_minute_after_a_stop() {
        const NEVER: u64 = 1_000_000;
        for (back_at, stop_at, ends_at) in
            [(0, NEVER, Ok(0)), (7200, NEVER, Ok(7200)), (650, 599, Ok(650)), (NEVER, 599, Err(660))]
        {
            let (stop, started) = (CancellationToken::new(), Instant::now());
            let guard = stop.clone().drop_guard();
            tokio::spawn(async move {
                sleep(Duration::from_secs(stop_at)).await;
                drop(guard);
            });
            let attempt = || async {
                let now = started.elapsed().as_secs();
                if now >= back_at { Ok(now) } else { Err(now) }
            };
            assert_eq!(keep_trying(&stop, attempt).await, ends_at);
        }
    }

    #[test]
    fn only_a_state_that_can_be_read_and_has_the_same_resources_stands_for_another() {
        let state = |serial, lineage, id| {
            json!({"serial": serial, "lineage": lineage, "resources": [id]}).to_string()
        };
        assert!(record_the_same(&state(1, "a", 1), &state(2, "a", 1)));
        assert!(!record_the_same(&state(1, "a", 1), &state(2, "a", 2)));
        assert!(!record_the_same(&state(1, "a", 1), &state(1, "b", 1)));
        for unreadable in [r#"{"lineage": "a", "encrypted_data": "x"}"#, r#"{"resources": ["#, "[]"] {
            assert!(!record_the_same(unreadable, unreadable));
        }
    }
}
