//! Channels: each gives an alert the shape that its service takes, makes one attempt to send it, and
//! says whether another attempt could help. No text that leaves here holds a URL, token or password.

mod email;
mod heartbeat;
mod http;
mod pagerduty;
mod secrets;
mod slack;
mod teams;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use self::email::Email;
pub use self::heartbeat::Heartbeat;
use self::http::Endpoint;
use self::pagerduty::PagerDuty;
use self::secrets::{safe_line, scrubber_for};
use self::slack::{Api, Buttons, SlackBot, SlackWebhook};
pub use self::slack::{Click, Heard, PlanText, Reply, SlackApp, Wish};
use self::teams::Teams;
use self::webhook::Webhook;
use crate::alert::{Alert, ChannelSettings, Destination, Edit, Post, Route, Topic};
use crate::drift::secrets::Scrubber;

/// No attempt takes longer.
pub const LONGEST_SEND: Duration = Duration::from_secs(30);

/// Cheap to clone.
#[derive(Clone)]
pub struct Channel {
    route: Route,
    service: Arc<Service>,
    slack_app: Option<Arc<SlackApp>>,
    scrubber: Scrubber,
}

/// What is left to say and do once a service has taken an alert.
#[derive(Debug, Default)]
pub struct Sent {
    /// Some recipients were refused, and the others were served.
    pub warning: Option<String>,
    /// For [`Channel::edit`].
    pub edits: Vec<Edit>,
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
    Teams(Teams),
    Email(Box<Email>),
    PagerDuty(PagerDuty),
    Webhook(Webhook),
}

impl Channel {
    /// Connects to nothing yet.
    pub fn new(settings: ChannelSettings) -> Result<Channel, SetupError> {
        let ChannelSettings { route, destination, slack_app, authorities } = settings;
        let (scrubber, authorities) = (scrubber_for(&destination), authorities.as_deref());
        let blame = |cause| SetupError { channel: route.name.clone(), cause };
        let service = Arc::new(Service::new(destination, Buttons::of(&route), authorities).map_err(blame)?);
        let slack_app = slack_app.map(|app| SlackApp::new(app, authorities)).transpose().map_err(blame)?;
        Ok(Channel { route, service, slack_app: slack_app.map(Arc::new), scrubber })
    }

    pub fn name(&self) -> &str {
        &self.route.name
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    /// Where the clicks on its buttons come from.
    pub fn slack_app(&self) -> Option<&Arc<SlackApp>> {
        self.slack_app.as_ref()
    }

    /// The pause between messages that keeps a long run of them within the service's rate.
    pub fn pace(&self) -> Duration {
        match *self.service {
            Service::SlackWebhook(_) | Service::SlackBot(_) => Duration::from_secs(1),
            Service::Teams(_) => Duration::from_secs(12),
            Service::PagerDuty(_) => Duration::from_millis(550),
            Service::Email(_) | Service::Webhook(_) => Duration::ZERO,
        }
    }

    /// One attempt. `delivery` is the same on every attempt at an alert, and `posts` is to be kept only
    /// on success.
    pub async fn send(
        &self,
        delivery: &str,
        alert: &Alert,
        posts: &mut Vec<Post>,
    ) -> Result<Sent, SendError> {
        let attempt = async {
            match &*self.service {
                Service::SlackBot(slack) => {
                    return Ok(Sent { edits: slack.send(alert, posts).await?, warning: None });
                }
                // It was queued while the channel was a bot.
                _ if alert.topic == Topic::Attribution => {}
                Service::SlackWebhook(slack) => slack.send(alert).await?,
                Service::Teams(teams) => teams.send(alert).await?,
                Service::Email(email) => {
                    let warning = email.send(delivery, alert).await?;
                    return Ok(Sent {
                        warning: warning.map(|text| safe_line(&self.scrubber, &text)),
                        edits: Vec::new(),
                    });
                }
                Service::PagerDuty(pagerduty) => pagerduty.send(alert).await?,
                Service::Webhook(webhook) => webhook.send(delivery, alert).await?,
            }
            Ok(Sent::default())
        };
        guarded(&self.scrubber, attempt).await
    }

    /// One attempt, which is safe to repeat.
    pub async fn edit(&self, edit: &Edit) -> Result<(), SendError> {
        match &*self.service {
            Service::SlackBot(slack) => guarded(&self.scrubber, slack.edit(edit)).await,
            _ => Err(SendError::Permanent("the channel is no longer a Slack bot".into())),
        }
    }

    /// Tries the connection and the credentials without alerting anyone, and says what that proved.
    pub async fn check(&self) -> Result<String, SendError> {
        let proved = guarded(&self.scrubber, async {
            match &*self.service {
                Service::SlackWebhook(slack) => slack.check().await,
                Service::SlackBot(slack) => slack.check().await,
                Service::Teams(teams) => teams.check().await,
                Service::Email(email) => email.check().await,
                Service::PagerDuty(pagerduty) => pagerduty.check().await,
                Service::Webhook(webhook) => webhook.check().await,
            }
        })
        .await?;
        let Some(app) = &self.slack_app else { return Ok(proved.to_owned()) };
        app.socket_url().await?;
        Ok(format!("{proved}; Slack accepts the app token for answers"))
    }
}

/// Gives an attempt its time limit, and takes the secrets out of its error.
async fn guarded<T>(
    scrubber: &Scrubber,
    attempt: impl Future<Output = Result<T, SendError>>,
) -> Result<T, SendError> {
    match tokio::time::timeout(LONGEST_SEND, attempt).await {
        Ok(outcome) => outcome.map_err(|error| error.scrubbed(scrubber)),
        Err(_) => Err(SendError::transient(format!("no answer within {} s", LONGEST_SEND.as_secs()))),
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

    fn scrubbed(self, scrubber: &Scrubber) -> SendError {
        match self {
            SendError::Permanent(cause) => SendError::Permanent(safe_line(scrubber, &cause)),
            SendError::Transient { cause, retry_after } => {
                SendError::Transient { cause: safe_line(scrubber, &cause), retry_after }
            }
        }
    }
}

impl Service {
    fn new(
        destination: Destination,
        buttons: Option<Buttons>,
        authorities: Option<&[u8]>,
    ) -> Result<Service, String> {
        if authorities
            .is_some_and(|pem| !reqwest::Certificate::from_pem_bundle(pem).is_ok_and(|all| !all.is_empty()))
        {
            return Err("ca_file holds no certificate in PEM form".into());
        }
        let endpoint = |service, url| Endpoint::new(service, url, authorities);
        Ok(match destination {
            Destination::SlackWebhook { url } => {
                Service::SlackWebhook(SlackWebhook { endpoint: endpoint("Slack", url)?, buttons })
            }
            Destination::SlackBot { api, token, conversation } => Service::SlackBot(SlackBot {
                api: Api { endpoint: endpoint("Slack", api)?, token },
                conversation,
                buttons,
            }),
            Destination::Teams { url } => Service::Teams(Teams { endpoint: endpoint("Teams", url)? }),
            Destination::Email { server, from, to } => {
                Service::Email(Box::new(Email::new(*server, &from, &to, authorities)?))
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
