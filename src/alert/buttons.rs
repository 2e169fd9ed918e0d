//! Answering from a message: which buttons a finding gets, and who may press them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Route;
use crate::drift::model::answers::{Flag, Verb};
use crate::drift::model::finding::Finding;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Button {
    Revert,
    Reject,
    Accept,
    PullRequest,
    Hold,
}

/// The terms on which a channel takes answers.
#[derive(Debug, Clone, PartialEq)]
pub struct Answering {
    /// Who may answer, each with the name that the configuration gives them.
    pub users: BTreeMap<SlackUser, String>,
    pub hold_for: Duration,
}

/// By Slack's IDs, which nobody can choose.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlackUser {
    pub team: String,
    pub id: String,
}

impl Answering {
    /// What the log calls a listed user. None for anyone else.
    pub fn actor(&self, user: &SlackUser) -> Option<String> {
        self.users.get(user).map(|name| format!("slack:{name} ({}/{})", user.team, user.id))
    }
}

impl Route {
    /// An answer that needs a person's own word, such as `--recreate`, gets no button.
    pub fn buttons(&self, finding: &Finding, is_held: bool) -> Vec<Button> {
        if self.answering.is_none() || !finding.kind.is_drift() {
            return Vec::new();
        }
        let offered = finding.answers.iter().filter_map(|offer| match (offer.answer, &offer.flags[..]) {
            (Verb::Revert, []) => Some(Button::Revert),
            (Verb::Reject, []) => Some(Button::Reject),
            (Verb::Accept, []) => Some(Button::Accept),
            // Its plan is a diff, which is all values.
            (Verb::Adopt, [Flag::PullRequest]) if self.values => Some(Button::PullRequest),
            _ => None,
        });
        offered.chain((!is_held).then_some(Button::Hold)).collect()
    }
}
