//! Telling driftd's own reverts and accepts from deploys, where either could have written a state.

use chrono::{DateTime, Utc};

use crate::graph::state::State;
use crate::ops::OpError;
use crate::ops::intent::Intent;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::store::log::{EntryKind, LoggedEntry};

const RECENT_ENTRIES: i64 = 200;

/// Who has written the state since the snapshot, such as `the revert of aws_sqs_queue.jobs by ada`.
pub async fn writer_since(stack: &OpenStack<'_>, snapshot: &Snapshot<'_>) -> Result<String, OpError> {
    let (store, name) = (&stack.context.store, &snapshot.primary.name);
    let running: Vec<Intent> = store.running_intents(name).await?;
    let running = running.iter().find(|intent| may_overtake(intent, &snapshot.state)).map(Intent::in_words);
    let ended = answer_ended_since(&store.history(name, None, RECENT_ENTRIES).await?, snapshot.read_at);
    Ok(running.or(ended).unwrap_or_else(|| "a deploy".to_owned()))
}

/// The answer that is being applied to the stack's state, if one is.
pub async fn running_answer(stack: &OpenStack<'_>) -> Result<Option<String>, OpError> {
    let store = &stack.context.store;
    let running: Vec<Intent> = store.running_intents(&store.primary_name(&stack.config.name).await?).await?;
    Ok(running.iter().find(|intent| !intent.is_only_removal).map(Intent::in_words))
}

/// One that began with an older state has written this one.
fn may_overtake(intent: &Intent, state: &State) -> bool {
    !intent.is_only_removal && intent.serial >= state.serial
}

fn answer_ended_since(entries: &[LoggedEntry], since: DateTime<Utc>) -> Option<String> {
    entries.iter().rev().take_while(|entry| entry.at >= since).find_map(|entry| {
        let answer = match entry.kind {
            _ if entry.detail["status"] == "blocked" => return None,
            EntryKind::RevertOutcome => "revert",
            EntryKind::AcceptOutcome => "accept",
            _ => return None,
        };
        Some(format!("the {answer} of {} by {}", entry.detail["address"].as_str()?, entry.actor))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_answer_that_was_applied_after_the_snapshot_is_named() {
        let at = |second| DateTime::from_timestamp(second, 0).unwrap();
        for (kind, status, second, expected) in [
            (EntryKind::RevertOutcome, "reverted", 6, Some("the revert of t.a by ada")),
            (EntryKind::AcceptOutcome, "accepted", 6, Some("the accept of t.a by ada")),
            (EntryKind::RevertOutcome, "reverted", 4, None),
            (EntryKind::RevertOutcome, "blocked", 6, None),
            (EntryKind::Hold, "", 6, None),
        ] {
            let detail = json!({ "address": "t.a", "status": status });
            let entry =
                LoggedEntry { id: 1, at: at(second), actor: "ada".into(), kind, finding: None, detail };
            assert_eq!(answer_ended_since(&[entry], at(5)).as_deref(), expected, "{kind} {status}");
        }
    }
}
