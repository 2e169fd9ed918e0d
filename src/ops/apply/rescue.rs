//! A stack's side of a state that the engine could not store: finding it, and applying nothing more until
//! a person has dealt with it. Another apply would make the engine refuse to push it.

use secrecy::SecretString;

use crate::alert::Trouble;
use crate::graph::state::State;
use crate::ops::context::this_host;
use crate::ops::error::Unscrubbed;
use crate::ops::intent::Intent;
use crate::ops::rescued::{UnstoredState, for_a_shell, record_the_same, unstored_state};
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::store::facts::RescuedFile;
use crate::store::rescued::RescuedState;

impl RescuedFile {
    /// Another machine cannot see the file, and goes by whether the state has been written since.
    fn is_pending(&self, file_exists: bool, host: &str, serial: u64) -> bool {
        file_exists || (self.host != host && serial <= self.serial)
    }
}

/// Keeps the state that the engine could not store, if there is one, and alerts. Says what to do about it.
pub(super) async fn rescue_errored_state(
    stack: &OpenStack<'_>,
    intent: &Intent,
    printed: Option<SecretString>,
) -> Option<String> {
    let text = unstored_state(&intent.errored_state, printed.as_ref())?;
    let name = format!("{}-{:08x}", intent.at.format("%Y%m%dT%H%M%SZ"), uuid::Uuid::new_v4().as_fields().0);
    let unstored =
        UnstoredState { text: &text, errored: &intent.errored_state, name: &name, serial: intent.serial };
    let advice = |file: &str| stack.coordination.how_to_store(&stack.root, file);
    Some(stack.context.rescue(stack.config, unstored, advice).await)
}

/// What a person must do about a rescued state that the snapshot lacks, if there is one.
pub async fn rescue_to_deal_with(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
) -> Result<Option<String>, Unscrubbed> {
    let (context, name) = (stack.context, &snapshot.primary.name.clone());
    context.send_rescued_states().await?;
    for rescued in &context.store.rescued_states().await? {
        if context.store.primary_name(&rescued.stack).await? != *name {
            continue;
        }
        if !has_been_stored(stack, snapshot, rescued).await? {
            return Ok(Some(context.how_to_store(rescued.id, &rescued.origin).join(" ")));
        }
        context.end_rescue(rescued, "found in the backend").await?;
    }

    let Some(kept) = context.store.rescued_file(name).await? else { return Ok(None) };
    if kept.is_pending(kept.file.exists(), &this_host(), snapshot.state.serial) {
        let advice = stack.coordination.how_to_store(&stack.root, &for_a_shell(&kept.file));
        return Ok(Some(format!(
            "an earlier apply left its state on {}, and nothing more is applied until it is stored. {advice} \
             Then delete that file.",
            kept.host
        )));
    }
    context.resolve(name, Trouble::RescuedState).await?;
    context.store.forget_rescued_file(name).await?;
    Ok(None)
}

/// A later write alone proves nothing: it may be a deploy that never saw what the apply did.
async fn has_been_stored(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    rescued: &RescuedState,
) -> Result<bool, Unscrubbed> {
    if snapshot.state.serial <= rescued.origin.serial {
        return Ok(false);
    }
    let kept = stack.context.rescued_text(rescued.id).await?;
    Ok(stack
        .root
        .read_state_with(|stored| State::parse(stored).map(|_| record_the_same(&kept, stored)))
        .await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn for_a_file_another_machine_waits_for_a_write_and_the_files_own_for_its_removal() {
        let kept = RescuedFile { host: "one".into(), file: "old.tfstate".into(), serial: 7 };
        assert!(kept.is_pending(true, "one", 8) && !kept.is_pending(false, "one", 7));
        assert!(kept.is_pending(false, "two", 7) && !kept.is_pending(false, "two", 8));
    }
}
