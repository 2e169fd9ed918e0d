//! `[channel.answers]`: who may answer by a Slack message's buttons.

use std::collections::BTreeMap;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::alert::{Answering, SlackUser};
use crate::config::secret::Secret;
use crate::config::spelling::Span;

const HOLD_FOR: Duration = Duration::from_secs(4 * 3600);

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AnswersFile {
    pub app_token: Secret,
    team: String,
    /// From a name to an ID.
    users: BTreeMap<String, String>,
    hold_for: Option<Span>,
}

impl AnswersFile {
    pub fn answering(&self) -> Result<Answering, String> {
        if !is_id(self.team.trim(), ['T', 'E']) {
            return Err("answers.team is not a workspace's ID, such as T0123ABCD".into());
        }
        let mut users = BTreeMap::new();
        for (name, given) in &self.users {
            let is_plain = name.chars().all(|it| it.is_alphanumeric() || " .-_@'".contains(it));
            if name.trim().is_empty() || name.chars().count() > 80 || !is_plain {
                return Err(format!(
                    "answers.users: write {name:?} with up to 80 letters, digits, spaces and .-_@'"
                ));
            }
            let (team, id) = given.trim().split_once('/').unwrap_or((self.team.trim(), given.trim()));
            if !is_id(team, ['T', 'E']) || !is_id(id, ['U', 'W']) {
                return Err(format!(
                    "answers.users: {name} needs a member ID such as U0123ABCD, or T0456EFGH/U0123ABCD for another workspace's"
                ));
            }
            if let Some(other) = users.insert(SlackUser { team: team.into(), id: id.into() }, name.clone()) {
                return Err(format!("answers.users: {other} and {name} have the same ID; remove one"));
            }
        }
        if users.is_empty() {
            return Err("answers.users is empty; name who may answer, or remove answers".into());
        }
        let hold_for = self.hold_for.map_or(HOLD_FOR, |span| span.0);
        if hold_for.is_zero() {
            return Err("answers.hold_for is zero; write a length of time such as \"4h\"".into());
        }
        Ok(Answering { users, hold_for })
    }
}

pub(super) fn app_token(token: SecretString) -> Result<SecretString, String> {
    let text = token.expose_secret();
    if text.starts_with("xapp-") && text.chars().all(|character| character.is_ascii_graphic()) {
        Ok(token)
    } else {
        Err("answers.app_token is not an app-level token, which starts with xapp-".into())
    }
}

fn is_id(text: &str, initials: [char; 2]) -> bool {
    text.len() > 2
        && text.starts_with(initials)
        && text.chars().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit())
}
