//! What an apply set out to do. It is stored first, so that a crash cannot hide it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::drift::model::answers::Verb;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::revert::approval::Answer;
use crate::graph::address::Address;
use crate::store::log::EntryKind;
use crate::text::listed;

#[derive(Serialize, Deserialize)]
pub struct Intent {
    pub answer: Answer,
    pub goals: Vec<TrackedFinding>,
    pub actor: String,
    pub reason: Option<String>,
    pub is_automatic: bool,
    pub at: DateTime<Utc>,
    /// Of the state that the plan was made from.
    pub serial: u64,
    /// Where the engine would leave a state that it could not store.
    pub errored_state: PathBuf,
    /// The root's folder, which the engine reads until it ends.
    #[serde(default)]
    pub code: PathBuf,
    /// The engine reported success, so it has released the backend's lock; only the check is missing.
    pub is_applied: bool,
    /// What is deleted, for people, by the ID of its finding.
    #[serde(default)]
    pub removals: BTreeMap<String, Vec<String>>,
    /// No plan of the stack's own is applied, so its state is neither locked nor written.
    #[serde(default)]
    pub is_only_removal: bool,
    /// What its plan refreshed, and so stores.
    #[serde(default)]
    pub refreshed: BTreeSet<Address>,
}

impl Intent {
    pub fn resources(&self) -> impl Iterator<Item = &Address> {
        self.goals.iter().map(|goal| &goal.grounds.state_address)
    }

    pub fn verb(&self) -> Verb {
        if self.answer == Answer::Accept { Verb::Accept } else { Verb::Revert }
    }

    /// Such as `the revert of aws_sqs_queue.jobs by ada`.
    pub fn in_words(&self) -> String {
        format!("the {} of {} by {}", self.verb(), listed(self.resources()), self.actor)
    }

    pub fn entry_before(&self) -> EntryKind {
        if self.answer == Answer::Accept { EntryKind::AcceptIntent } else { EntryKind::RevertIntent }
    }

    pub fn entry_after(&self) -> EntryKind {
        if self.answer == Answer::Accept { EntryKind::AcceptOutcome } else { EntryKind::RevertOutcome }
    }
}
