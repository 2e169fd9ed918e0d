//! Channels: each gives an alert the shape that its service takes, makes one attempt to send it, and
//! says whether another attempt could help. No text that leaves here holds a URL, token or password.

mod email;
mod heartbeat;
mod http;
mod pagerduty;
mod secrets;
mod slack;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use self::email::Email;
pub use self::heartbeat::Heartbeat;
use self::http::Endpoint;
use self::pagerduty::PagerDuty;
use self::secrets::{safe_line, scrubber_for};
use self::slack::{SlackBot, SlackWebhook};
use self::webhook::Webhook;
use crate::alert::{Alert, ChannelSettings, Destination, Post, Route, Topic};
use crate::drift::secrets::Scrubber;

/// No attempt takes longer.
pub const LONGEST_SEND: Duration = Duration::from_secs(30);

/// Cheap to clone.
#[derive(Clone)]
pub struct Channel {
    route: Route,
    service: Arc<Service>,
    scrubber: Scrubber,
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// `retry_after` is zero unless the service asked for a wait.
    #[error("{cause}")]
    Transient { cause: String, retry_after: Duration },
    #[error("{0}")]
    Permanent(String),
}

#[derive(Debug, thiserror::Error)]
#[error("channel {channel:?}: {cause}")]
pub struct SetupError {
    channel: String,
    cause: String,
}

enum Service {
    SlackWebhook(SlackWebhook),
    SlackBot(SlackBot),
    Email(Email),
    PagerDuty(PagerDuty),
    Webhook(Webhook),
}

impl Channel {
    /// Connects to nothing yet.
    pub fn new(settings: ChannelSettings) -> Result<Channel, SetupError> {
        let ChannelSettings { route, destination, authorities } = settings;
        let scrubber = scrubber_for(&destination);
        match Service::new(destination, authorities.as_deref()) {
            Ok(service) => Ok(Channel { route, service: Arc::new(service), scrubber }),
            Err(cause) => Err(SetupError { channel: route.name, cause }),
        }
    }

    pub fn name(&self) -> &str {
        &self.route.name
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    /// The pause between messages that keeps a long run of them within the service's rate.
    pub fn pace(&self) -> Duration {
        match *self.service {
            Service::SlackWebhook(_) | Service::SlackBot(_) => Duration::from_secs(1),
            Service::PagerDuty(_) => Duration::from_millis(550),
            Service::Email(_) | Service::Webhook(_) => Duration::ZERO,
        }
    }

    /// One attempt. `delivery` is the same on every attempt at an alert, and `posts` is to be kept only
    /// on success. Gives a warning if some recipients were refused and the others were served.
    pub async fn send(
        &self,
        delivery: &str,
        alert: &Alert,
        posts: &mut Vec<Post>,
    ) -> Result<Option<String>, SendError> {
        let attempt = async {
            match &*self.service {
                Service::SlackBot(slack) => slack.send(alert, posts).await?,
                // It was queued while the channel was a bot.
                _ if alert.topic == Topic::Attribution => {}
                Service::SlackWebhook(slack) => slack.send(alert).await?,
                Service::Email(email) => return email.send(delivery, alert).await,
                Service::PagerDuty(pagerduty) => pagerduty.send(alert).await?,
                Service::Webhook(webhook) => webhook.send(delivery, alert).await?,
            }
            Ok(None)
        };
        Ok(self.guarded(attempt).await?.map(|warning| safe_line(&self.scrubber, &warning)))
    }

    /// Tries the connection and the credentials without alerting anyone, and says what that proved.
    pub async fn check(&self) -> Result<&'static str, SendError> {
        self.guarded(async {
            match &*self.service {
                Service::SlackWebhook(slack) => slack.check().await,
                Service::SlackBot(slack) => slack.check().await,
                Service::Email(email) => email.check().await,
                Service::PagerDuty(pagerduty) => pagerduty.check().await,
                Service::Webhook(webhook) => webhook.check().await,
            }
        })
        .await
    }

    async fn guarded<T>(&self, attempt: impl Future<Output = Result<T, SendError>>) -> Result<T, SendError> {
        match tokio::time::timeout(LONGEST_SEND, attempt).await {
            Ok(Ok(done)) => Ok(done),
            Ok(Err(SendError::Permanent(cause))) => {
                Err(SendError::Permanent(safe_line(&self.scrubber, &cause)))
            }
            Ok(Err(SendError::Transient { cause, retry_after })) => {
                Err(SendError::Transient { cause: safe_line(&self.scrubber, &cause), retry_after })
            }
            Err(_) => Err(SendError::transient(format!("no answer within {} s", LONGEST_SEND.as_secs()))),
        }
    }
}

impl std::fmt::Debug for Channel {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Channel").field("name", &self.name()).finish_non_exhaustive()
    }
}

impl SendError {
    pub fn transient(cause: impl Into<String>) -> SendError {
        SendError::Transient { cause: cause.into(), retry_after: Duration::ZERO }
    }
}

impl Service {
    fn new(destination: Destination, authorities: Option<&[u8]>) -> Result<Service, String> {
        if authorities
            .is_some_and(|pem| !reqwest::Certificate::from_pem_bundle(pem).is_ok_and(|all| !all.is_empty()))
        {
            return Err("ca_file holds no certificate in PEM form".into());
        }
        let endpoint = |service, url| Endpoint::new(service, url, authorities);
        Ok(match destination {
            Destination::SlackWebhook { url } => {
                Service::SlackWebhook(SlackWebhook { endpoint: endpoint("Slack", url)? })
            }
            Destination::SlackBot { api, token, conversation } => {
                Service::SlackBot(SlackBot { api: endpoint("Slack", api)?, token, conversation })
            }
            Destination::Email { server, from, to } => {
                Service::Email(Email::new(server, &from, &to, authorities)?)
            }
            Destination::PagerDuty { api, routing_key } => {
                Service::PagerDuty(PagerDuty { api: endpoint("PagerDuty", api)?, routing_key })
            }
            Destination::Webhook { url, secret } => {
                Service::Webhook(Webhook { endpoint: endpoint("the webhook", url)?, secret })
            }
        })
    }
}
