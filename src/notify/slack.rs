//! Slack, by an incoming webhook or as a bot. Only a bot can update what it posted.

mod blocks;

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use self::blocks::message;
use super::SendError;
use super::http::{Endpoint, HttpAnswer};
use crate::alert::{Alert, Event, Item, Post, Topic};

/// Well past the time for which audit logs are asked.
const DIGESTS_KEPT_FOR: TimeDelta = TimeDelta::hours(2);

pub(super) struct SlackWebhook {
    pub endpoint: Endpoint,
}

pub(super) struct SlackBot {
    pub api: Endpoint,
    pub token: SecretString,
    pub conversation: String,
}

impl SlackWebhook {
    pub async fn send(&self, alert: &Alert) -> Result<(), SendError> {
        let answer = self.post(&message(alert)).await?;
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
    /// An all-clear goes into the message that raised the incident. All other news is a new message,
    /// since an update notifies nobody. Updates come first: unlike a post, they are safe to repeat.
    pub async fn send(&self, alert: &Alert, posts: &mut Vec<Post>) -> Result<(), SendError> {
        match alert.topic {
            Topic::Drift | Topic::Notice | Topic::Unmanaged => {}
            Topic::Attribution => return self.attribute(alert, posts).await,
            Topic::Digest => {
                posts.retain(|post| alert.at - post.alert.at < DIGESTS_KEPT_FOR);
                return self.raise(alert.clone(), posts).await;
            }
            Topic::ProviderChange | Topic::Undeployed => return self.post(alert).await.map(drop),
        }
        let mut updated = BTreeSet::new();
        for post in posts.iter_mut() {
            let closing = alert.items.iter().filter(|item| !item.event.is_open());
            let closing: Vec<&Item> = closing.filter(|item| post.open.remove(&item.incident)).collect();
            if !closing.is_empty() && self.update(post, &closing).await? {
                updated.extend(closing.iter().map(|item| &item.incident));
            }
        }
        let items: Vec<Item> =
            alert.items.iter().filter(|item| !updated.contains(&item.incident)).cloned().collect();
        if !items.is_empty() {
            self.raise(Alert { items, ..alert.clone() }, posts).await?;
        }
        posts.retain(|post| !post.open.is_empty());
        Ok(())
    }

    pub async fn check(&self) -> Result<&'static str, SendError> {
        self.call("auth.test", &json!({})).await?.map_err(refusal)?;
        Ok("Slack accepts the token; whether the bot is in the channel shows at the first alert")
    }

    /// Posts a message, which takes its incidents over from the earlier ones.
    async fn raise(&self, alert: Alert, posts: &mut Vec<Post>) -> Result<(), SendError> {
        let (conversation, message) = self.post(&alert).await?;
        let raised = alert.items.iter().filter(|item| item.event.is_open() && item.event != Event::Reminder);
        let open: BTreeSet<String> = raised.map(|item| item.incident.clone()).collect();
        for earlier in posts.iter_mut() {
            earlier.open.retain(|incident| !open.contains(incident));
        }
        posts.push(Post { conversation, message, alert, open });
        posts.retain(|post| !post.open.is_empty());
        Ok(())
    }

    /// Writes names into the messages that raised their incidents. If one is gone, nothing is posted in its place.
    async fn attribute(&self, alert: &Alert, posts: &mut [Post]) -> Result<(), SendError> {
        let named: BTreeMap<&String, &Item> = alert.items.iter().map(|item| (&item.incident, item)).collect();
        for post in posts {
            let before = message(&post.alert);
            for item in post.alert.items.iter_mut().filter(|item| post.open.contains(&item.incident)) {
                if let Some(later) = named.get(&item.incident) {
                    item.attribute_as(later);
                }
            }
            if message(&post.alert) != before {
                self.edit(post).await?;
            }
        }
        Ok(())
    }

    /// Gives the conversation's ID and the message's.
    async fn post(&self, alert: &Alert) -> Result<(String, String), SendError> {
        let mut payload = message(alert);
        payload["channel"] = self.conversation.as_str().into();
        let posted = self.call("chat.postMessage", &payload).await?.map_err(refusal)?;
        let field = |name: &str| posted[name].as_str().unwrap_or_default().to_owned();
        Ok((field("channel"), field("ts")))
    }

    /// Writes all-clears into a message, and says whether Slack took them.
    async fn update(&self, post: &mut Post, closing: &[&Item]) -> Result<bool, SendError> {
        let closing: BTreeMap<&String, &Item> = closing.iter().map(|&item| (&item.incident, item)).collect();
        for item in &mut post.alert.items {
            if let Some(&closed) = closing.get(&item.incident) {
                // What had changed stays on record.
                // A revert tells of its own changes, which go the other way.
                let changes = if closed.changes.is_empty() { &item.changes } else { &closed.changes };
                *item = Item { changes: changes.clone(), ..closed.clone() };
            }
        }
        if post.open.is_empty() {
            post.alert.caveat = None;
        }
        post.alert.sort();
        self.edit(post).await
    }

    /// False if Slack will not update the message, which may have been deleted or be too old.
    async fn edit(&self, post: &Post) -> Result<bool, SendError> {
        let mut payload = message(&post.alert);
        payload["channel"] = post.conversation.as_str().into();
        payload["ts"] = post.message.as_str().into();
        Ok(self.call("chat.update", &payload).await?.is_ok())
    }

    /// The inner error is Slack's word for a refusal, which it sends with status 200.
    async fn call(&self, method: &str, payload: &Value) -> Result<Result<Value, String>, SendError> {
        let request = self.api.request(Method::POST, &[method]).bearer_auth(self.token.expose_secret());
        let answer = self.api.deliver(request.json(payload), "check api_url").await?;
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

/// Slack's word for an error, and what to do about it. Any other text might repeat the URL.
fn explain(error: &str, general_fix: &str) -> String {
    let is_word =
        (1..50).contains(&error.len()) && error.chars().all(|it| it.is_ascii_lowercase() || it == '_');
    let fix = match error {
        "not_in_channel" => "invite the bot to the channel",
        "missing_scope" => "give the bot the chat:write scope",
        "channel_is_archived" | "is_archived" => "unarchive the channel, or choose another",
        "action_prohibited" => "ask the workspace's admin to allow posting there",
        _ => general_fix,
    };
    if is_word { format!("{error}: {fix}") } else { fix.to_owned() }
}
