//! A ping to a service that raises the alarm when the pings stop.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::SendError;
use super::http::Endpoint;

pub struct Heartbeat(Endpoint);

impl Heartbeat {
    /// The error never repeats the URL, which is the credential.
    pub fn new(url: &SecretString) -> Result<Heartbeat, String> {
        let url = Url::parse(url.expose_secret().trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("write a URL that starts with https:// or http://")?;
        Endpoint::new("the heartbeat service", url, None).map(Heartbeat)
    }

    /// A failure is only logged: the service will notice.
    pub async fn beat(&self) {
        if let Err(error) = self.ping().await {
            tracing::warn!("heartbeat not delivered: {error}");
        }
    }

    async fn ping(&self) -> Result<(), SendError> {
        let answer = self.0.call(self.0.request(Method::GET, &[])).await?;
        if answer.status.is_success() {
            Ok(())
        } else {
            Err(self.0.refusal(&answer, "check daemon.heartbeat_url"))
        }
    }
}
