//! Where a channel's alerts go, as plain values: `config` reads these and `notify` uses them.
//! Nothing here is `Debug` or `Serialize`, because a URL can be a secret too.

use secrecy::SecretString;
use url::{Host, Url};

use super::Route;

/// One channel, with its secrets read.
#[derive(Clone)]
pub struct ChannelSettings {
    pub route: Route,
    pub destination: Destination,
    /// Where the clicks on its buttons come from.
    pub slack_app: Option<SlackAppSettings>,
    /// PEM certificates to trust beside the system's.
    pub authorities: Option<Vec<u8>>,
}

#[derive(Clone)]
pub enum Destination {
    SlackWebhook { url: Url },
    SlackBot { api: Url, token: SecretString, conversation: String },
    Teams { url: Url },
    Email { server: Box<MailServer>, from: String, to: Vec<String> },
    PagerDuty { api: Url, routing_key: SecretString },
    Webhook { url: Url, secret: SecretString },
}

#[derive(Clone)]
pub struct MailServer {
    pub host: String,
    pub port: u16,
    pub tls: MailTls,
    pub login: Option<Login>,
    /// What driftd calls itself there.
    pub ehlo_name: Option<Host>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MailTls {
    None,
    /// STARTTLS, or no mail.
    StartTls,
    Implicit,
}

#[derive(Clone)]
pub struct Login {
    pub username: String,
    pub proof: Proof,
}

#[derive(Clone)]
pub enum Proof {
    Password(SecretString),
    OAuth(OAuthClient),
}

#[derive(Clone)]
pub struct OAuthClient {
    pub token_url: Url,
    pub id: String,
    pub secret: SecretString,
    /// Without one, the client logs in as itself.
    pub refresh_token: Option<SecretString>,
    pub scope: Option<String>,
}

#[derive(Clone)]
pub struct SlackAppSettings {
    pub api: Url,
    pub token: SecretString,
}
