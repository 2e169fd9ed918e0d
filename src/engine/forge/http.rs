//! Calls to a forge's API. The token goes to that address and to no other.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{ACCEPT, RETRY_AFTER};
use reqwest::{Client, Method, StatusCode, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::ForgeError;
use crate::config::forge::{Forge, ForgeKind};
use crate::drift::secrets::Scrubber;
use crate::text::{network_cause, shorten};

const TIMEOUT: Duration = Duration::from_secs(20);
/// A page of pull requests, each with its description.
const LARGEST_ANSWER: usize = 16 << 20;
const LONGEST_REFUSAL: usize = 300;

pub(super) struct Api {
    client: Client,
    forge: Forge,
    token: SecretString,
}

/// An answer that another attempt would not change.
pub(super) struct Reply {
    pub status: StatusCode,
    pub body: Value,
}

impl Api {
    pub fn new(forge: &Forge, token: SecretString) -> Result<Api, ForgeError> {
        let mut builder = Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT)
            .user_agent(concat!("driftd/", env!("CARGO_PKG_VERSION")));
        let is_local = |host: &str| {
            host == "localhost"
                || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        };
        if Url::parse(&forge.api_url).is_ok_and(|url| url.host_str().is_some_and(is_local)) {
            builder = builder.no_proxy();
        }
        let client = builder.build().map_err(|error| unreachable(forge, error))?;
        Ok(Api { client, forge: forge.clone(), token })
    }

    /// Any answer but a success is an error. `doing` completes "cannot".
    pub async fn ask(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
        doing: &str,
    ) -> Result<Value, ForgeError> {
        self.accept(self.call(method, path, body).await?, doing)
    }

    pub async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Reply, ForgeError> {
        let forge = &self.forge;
        let accepted =
            if forge.kind == ForgeKind::Github { "application/vnd.github+json" } else { "application/json" };
        let mut request = (self.client.request(method, format!("{}/{path}", forge.api_url)))
            .bearer_auth(self.token.expose_secret())
            .header(ACCEPT, accepted);
        if let Some(body) = &body {
            request = request.json(body);
        }
        let mut response = request.send().await.map_err(|error| unreachable(forge, error))?;
        let (status, headers) = (response.status(), response.headers());
        // GitHub says with a 403 that it wants fewer requests.
        let is_spent = headers.contains_key(RETRY_AFTER)
            || headers.get("x-ratelimit-remaining").is_some_and(|left| left == "0");
        if status == StatusCode::TOO_MANY_REQUESTS || (status == StatusCode::FORBIDDEN && is_spent) {
            return Err(ForgeError::Unavailable(format!("{} wants fewer requests", forge.url)));
        }
        if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT {
            return Err(ForgeError::Unavailable(format!("{} answered {status}", forge.url)));
        }
        let mut bytes = Vec::new();
        while bytes.len() < LARGEST_ANSWER
            && let Some(chunk) = response.chunk().await.map_err(|error| unreachable(forge, error))?
        {
            bytes.extend(chunk);
        }
        Ok(Reply { status, body: serde_json::from_slice(&bytes).unwrap_or_default() })
    }

    pub fn accept(&self, Reply { status, body }: Reply, doing: &str) -> Result<Value, ForgeError> {
        let advice = match status.as_u16() {
            200..=299 => return Ok(body),
            300..=399 => {
                "; driftd follows no redirect, so give the remote and the forge their final addresses"
            }
            401 => "; check that the token or the App's key is right, and has not expired",
            403 | 404 => {
                "; check that the token or the App may write this repository's contents and pull requests"
            }
            _ => "",
        };
        let said = Scrubber::of_credentials([self.token.expose_secret()]).scrub(&complaint(&body));
        let (forge, said) = (&self.forge.url, shorten(&said, LONGEST_REFUSAL));
        Err(ForgeError::Refused(format!("cannot {doing}: {forge} answered {status}{said}{advice}")))
    }

    pub fn unreadable(&self) -> ForgeError {
        let api = &self.forge.api_url;
        ForgeError::Unavailable(format!(
            "cannot read what {api} answered; check the forge's `kind` and `url`"
        ))
    }
}

/// GitHub gives the cause under `errors`. GitLab's `message` may be a text, a list or a table.
fn complaint(body: &Value) -> String {
    let details = body["errors"].as_array().into_iter().flatten().map(|error| &error["message"]);
    let parts = [&body["message"], &body["error"]].into_iter().chain(details).filter(|part| !part.is_null());
    parts.map(|part| format!(": {}", part.as_str().map_or_else(|| part.to_string(), str::to_owned))).collect()
}

fn unreachable(forge: &Forge, error: reqwest::Error) -> ForgeError {
    let cause = match error.is_timeout() {
        true => format!("no answer within {} s", TIMEOUT.as_secs()),
        false => network_cause(&error.without_url()),
    };
    ForgeError::Unavailable(format!("cannot reach {}: {cause}", forge.url))
}
