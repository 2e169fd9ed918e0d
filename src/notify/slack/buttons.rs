//! Buttons, and reading the click that Slack reports of one. A button names its channel, since Slack gives a
//! click to any one of the app's connections.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::rich_text::plain;
use crate::alert::{Button, Item, Route, SlackUser};

/// Makes one channel's buttons.
#[derive(Clone)]
pub(in crate::notify) struct Buttons {
    channel: String,
    hold_for: Duration,
}

/// What a button asks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wish {
    /// Of the finding with this ID.
    Answer(Button, String),
    /// The plan with this ID.
    Apply(String),
    Discard(String),
}

/// Not `Debug`, because whoever has `response_url` can post with it.
pub struct Click {
    pub user: SlackUser,
    /// The name of the `[[channel]]` whose message has the button.
    pub channel: String,
    pub wish: Wish,
    pub(super) response_url: Url,
}

impl Buttons {
    /// None unless the channel takes answers.
    pub fn of(route: &Route) -> Option<Buttons> {
        Some(Buttons { channel: route.name.clone(), hold_for: route.answering.as_ref()?.hold_for })
    }

    pub(super) fn of_finding(&self, item: &Item) -> Option<Value> {
        let buttons = item.buttons.iter().map(|&kind| {
            let (id, label) = match kind {
                Button::Revert => ("revert", "Revert…".to_owned()),
                Button::Reject => ("reject", "Reject…".to_owned()),
                Button::Accept => ("accept", "Accept…".to_owned()),
                Button::PullRequest => ("pull_request", "Pull request…".to_owned()),
                Button::Hold => ("hold", format!("Hold for {}", humantime::format_duration(self.hold_for))),
            };
            button(&self.channel, id, &label, &Wish::Answer(kind, item.incident.clone()))
        });
        (!item.buttons.is_empty()).then(|| json!({"type": "actions", "elements": Vec::from_iter(buttons)}))
    }
}

pub(super) fn of_plan(channel: &str, plan: &str) -> Value {
    let mut apply = button(channel, "apply", "Apply", &Wish::Apply(plan.to_owned()));
    apply["style"] = "primary".into();
    let discard = button(channel, "discard", "Discard", &Wish::Discard(plan.to_owned()));
    json!({"type": "actions", "elements": [apply, discard]})
}

fn button(channel: &str, id: &str, label: &str, wish: &Wish) -> Value {
    let value = json!([channel, wish]).to_string();
    json!({"type": "button", "action_id": id, "text": plain(label, 75), "value": value})
}

impl Click {
    /// None for any payload but a click on one of these buttons.
    pub(super) fn read(payload: &Value) -> Option<Click> {
        if payload["type"] != "block_actions" {
            return None;
        }
        let (channel, wish) = serde_json::from_str(payload["actions"][0]["value"].as_str()?).ok()?;
        // In a shared channel, the payload's own `team` need not be the user's.
        let user = &payload["user"];
        let user = SlackUser { team: user["team_id"].as_str()?.into(), id: user["id"].as_str()?.into() };
        Some(Click { user, channel, wish, response_url: payload["response_url"].as_str()?.parse().ok()? })
    }
}
