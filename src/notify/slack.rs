//! Slack, by an incoming webhook or as a bot. Only a bot can update what it posted.

mod app;
mod blocks;
mod buttons;
mod reply;
mod rich_text;
mod socket;

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

pub use self::app::SlackApp;
use self::blocks::message;
pub(super) use self::buttons::Buttons;
pub use self::buttons::{Click, Wish};
pub use self::reply::{PlanText, Reply};
pub use self::socket::Heard;
use super::SendError;
use super::http::{Endpoint, HttpAnswer, error_word};
use crate::alert::{Alert, Edit, Post, add_post, revise_posts};

pub(super) struct SlackWebhook {
    pub endpoint: Endpoint,
    pub buttons: Option<Buttons>,
}

pub(super) struct SlackBot {
    pub api: Api,
    pub conversation: String,
    pub buttons: Option<Buttons>,
}

/// The Web API, as the holder of one token.
pub(super) struct Api {
    pub endpoint: Endpoint,
    pub token: SecretString,
}

impl SlackWebhook {
    pub async fn send(&self, alert: &Alert) -> Result<(), SendError> {
        let answer = self.post(&message(alert, self.buttons.as_ref())).await?;
        if answer.status.is_success() { Ok(()) } else { Err(self.refusal(&answer)) }
    }

    /// Slack complains of an empty message only if the webhook exists.
    pub async fn check(&self) -> Result<&'static str, SendError> {
        let answer = self.post(&json!({})).await?;
        match answer.body.trim() {
            "no_text" | "invalid_payload" | "missing_text_or_fallback_or_attachments" => {
                Ok("Slack knows the webhook")
            }
            _ if answer.status.is_success() => Ok("the webhook answers"),
            _ => Err(self.refusal(&answer)),
        }
    }

    async fn post(&self, payload: &Value) -> Result<HttpAnswer, SendError> {
        self.endpoint.call(self.endpoint.request(Method::POST, &[]).json(payload)).await
    }

    fn refusal(&self, answer: &HttpAnswer) -> SendError {
        self.endpoint.refusal(answer, &explain(answer.body.trim(), "check webhook_url"))
    }
}

impl SlackBot {
    /// Posts at most one message. Gives the edits of earlier ones, which Slack takes only at a slow rate.
    pub async fn send(&self, alert: &Alert, posts: &mut Vec<Post>) -> Result<Vec<Edit>, SendError> {
        let (edits, news) = revise_posts(posts, alert);
        if let Some(news) = news {
            let mut payload = message(&news, self.buttons.as_ref());
            payload["channel"] = self.conversation.as_str().into();
            let posted = self.api.call("chat.postMessage", &payload).await?.map_err(refusal)?;
            let field = |name: &str| posted[name].as_str().unwrap_or_default().to_owned();
            add_post(posts, field("channel"), field("ts"), news);
        }
        Ok(edits)
    }

    /// Slack refuses if the message was deleted or is too old.
    pub async fn edit(&self, edit: &Edit) -> Result<(), SendError> {
        let mut payload = message(&edit.alert, self.buttons.as_ref());
        payload["channel"] = edit.conversation.as_str().into();
        payload["ts"] = edit.message.as_str().into();
        self.api.call("chat.update", &payload).await?.map(drop).map_err(refusal)
    }

    pub async fn check(&self) -> Result<&'static str, SendError> {
        self.api.call("auth.test", &json!({})).await?.map_err(refusal)?;
        Ok("Slack accepts the token; whether the bot is in the channel shows at the first alert")
    }
}

impl Api {
    /// The inner error is Slack's word for a refusal, which it sends with status 200.
    async fn call(&self, method: &str, payload: &Value) -> Result<Result<Value, String>, SendError> {
        let request = self.endpoint.request(Method::POST, &[method]).bearer_auth(self.token.expose_secret());
        let answer = self.endpoint.deliver(request.json(payload), "check api_url").await?;
        let body: Value = serde_json::from_str(&answer.body).unwrap_or_default();
        match body["error"].as_str() {
            _ if body["ok"] == true => Ok(Ok(body)),
            None => {
                Err(SendError::transient("the answer is not one of Slack's; check api_url and any proxy"))
            }
            Some(
                error @ ("ratelimited"
                | "rate_limited"
                | "service_unavailable"
                | "internal_error"
                | "fatal_error"
                | "request_timeout"),
            ) => Err(SendError::Transient {
                cause: format!("Slack answered {error}"),
                retry_after: answer.retry_after,
            }),
            Some(error) => Ok(Err(error.to_owned())),
        }
    }
}

fn refusal(error: String) -> SendError {
    SendError::Permanent(format!("Slack refused; {}", explain(&error, "check token and channel")))
}

/// Slack's word for an error, and what to do about it.
fn explain(error: &str, general_fix: &str) -> String {
    let fix = match error {
        "not_in_channel" => "invite the bot to the channel",
        "missing_scope" => "give the bot the chat:write scope",
        "channel_is_archived" | "is_archived" => "unarchive the channel, or choose another",
        "action_prohibited" => "ask the workspace's admin to allow posting there",
        _ => general_fix,
    };
    if error_word(error).is_some() { format!("{error}: {fix}") } else { fix.to_owned() }
}
