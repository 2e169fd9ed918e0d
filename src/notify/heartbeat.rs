//! A ping to a service that raises the alarm when the pings stop.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::http::Endpoint;
use super::secrets::{safe_line, scrubber_for_url};
use crate::drift::secrets::Scrubber;

pub struct Heartbeat {
    endpoint: Endpoint,
    scrubber: Scrubber,
}

impl Heartbeat {
    /// The error never repeats the URL, which is the credential.
    pub fn new(url: &SecretString) -> Result<Heartbeat, String> {
        let url = Url::parse(url.expose_secret().trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("write a URL that starts with https:// or http://")?;
        let scrubber = scrubber_for_url(&url);
        Ok(Heartbeat { endpoint: Endpoint::new("the heartbeat service", url, None)?, scrubber })
    }

    /// A failure is only logged: the service will notice.
    pub async fn beat(&self) {
        let request = self.endpoint.request(Method::GET, &[]);
        if let Err(error) = self.endpoint.deliver(request, "check daemon.heartbeat_url").await {
            tracing::warn!("heartbeat not delivered: {}", safe_line(&self.scrubber, &error.to_string()));
        }
    }
}
