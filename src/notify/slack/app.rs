//! A Slack app in Socket Mode: driftd connects to Slack to hear of clicks, so it needs no public address.

use reqwest::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use reqwest::{Method, StatusCode, Upgraded};
use secrecy::ExposeSecret;
use serde_json::json;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use url::Url;

use super::buttons::Click;
use super::reply::Reply;
use super::socket::Socket;
use super::{Api, explain};
use crate::alert::SlackAppSettings;
use crate::drift::secrets::Scrubber;
use crate::notify::http::{Endpoint, cause};
use crate::notify::secrets::scrubber_for_url;
use crate::notify::{SendError, guarded};

pub struct SlackApp {
    api: Api,
    api_url: Url,
    authorities: Option<Vec<u8>>,
}

impl SlackApp {
    pub(in crate::notify) fn new(
        settings: SlackAppSettings,
        authorities: Option<&[u8]>,
    ) -> Result<SlackApp, String> {
        let endpoint = Endpoint::new("Slack", settings.api.clone(), authorities)?;
        let api = Api { endpoint, token: settings.token };
        Ok(SlackApp { api, api_url: settings.api, authorities: authorities.map(<[u8]>::to_vec) })
    }

    /// Channels of one app share a connection.
    pub fn is_same_as(&self, other: &SlackApp) -> bool {
        self.api_url == other.api_url && self.api.token.expose_secret() == other.api.token.expose_secret()
    }

    /// The handshake is an ordinary request, so it takes the same proxy and certificates as any other.
    pub async fn connect(&self) -> Result<Socket<Upgraded>, SendError> {
        let url = self.socket_url().await?;
        guarded(&scrubber_for_url(&url), async {
            let endpoint = Endpoint::upgradable("Slack", url.clone(), self.authorities.as_deref());
            let key = generate_key();
            let request = (endpoint.map_err(SendError::Permanent)?.request(Method::GET, &[]))
                .header(CONNECTION, "Upgrade")
                .header(UPGRADE, "websocket")
                .header(SEC_WEBSOCKET_VERSION, "13")
                .header(SEC_WEBSOCKET_KEY, &key);
            let failed =
                |error| SendError::transient(format!("cannot open a WebSocket to Slack: {}", cause(error)));
            let response = request.send().await.map_err(failed)?;
            let proof = response.headers().get(SEC_WEBSOCKET_ACCEPT);
            if response.status() != StatusCode::SWITCHING_PROTOCOLS
                || proof.is_none_or(|proof| *proof != derive_accept_key(key.as_bytes()))
            {
                let status = response.status();
                return Err(SendError::transient(format!(
                    "Slack answered {status} in place of a WebSocket; check that any proxy lets those through"
                )));
            }
            Ok(Socket::over(response.upgrade().await.map_err(failed)?).await)
        })
        .await
    }

    /// Slack takes five replies to a click, for half an hour.
    pub async fn reply(&self, click: &Click, reply: &Reply) -> Result<(), SendError> {
        let url = self.as_safe_as_the_api(click.response_url.clone())?;
        guarded(&scrubber_for_url(&url), async {
            let endpoint = Endpoint::new("Slack", url.clone(), self.authorities.as_deref())
                .map_err(SendError::Permanent)?;
            let request = endpoint.request(Method::POST, &[]).json(&reply.to(click));
            endpoint.deliver(request, "the click may be too old to reply to").await.map(drop)
        })
        .await
    }

    /// Asking for it takes no click away from a running daemon. It is good for one connection.
    pub(in crate::notify) async fn socket_url(&self) -> Result<Url, SendError> {
        guarded(&Scrubber::of_credentials([self.api.token.expose_secret()]), async {
            let opened = self.api.call("apps.connections.open", &json!({})).await?.map_err(|error| {
                let fix = "answers.app_token must be an app-level token with connections:write, of an app in Socket Mode";
                let error = if error == "missing_scope" { fix.to_owned() } else { explain(&error, fix) };
                SendError::Permanent(format!("Slack refused; {error}"))
            })?;
            let url = opened["url"].as_str().and_then(|url| url.strip_prefix("ws"));
            let url = url.and_then(|rest| format!("http{rest}").parse().ok());
            self.as_safe_as_the_api(url.ok_or_else(|| SendError::transient("Slack named no WebSocket"))?)
        })
        .await
    }

    fn as_safe_as_the_api(&self, url: Url) -> Result<Url, SendError> {
        if url.scheme() == "https" || url.origin() == self.api_url.origin() {
            Ok(url)
        } else {
            Err(SendError::Permanent("Slack named an address without TLS, which is not used".into()))
        }
    }
}
