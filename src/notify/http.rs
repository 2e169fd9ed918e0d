//! Requests to a service whose URL may be its credential.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::RETRY_AFTER;
use reqwest::{Certificate, Client, ClientBuilder, Method, RequestBuilder, StatusCode, redirect};
use url::{Host, Url};

use super::SendError;
use crate::text::network_cause;

const TIMEOUT: Duration = Duration::from_secs(15);
const LARGEST_ANSWER: usize = 256 * 1024;
/// A mistaken `Retry-After` must not silence a channel for days.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub(super) struct Endpoint {
    /// What errors call it.
    service: &'static str,
    url: Url,
    client: Client,
}

/// An answer that another attempt would not change.
pub(super) struct HttpAnswer {
    pub status: StatusCode,
    pub body: String,
    pub retry_after: Duration,
}

impl Endpoint {
    pub fn new(service: &'static str, url: Url, authorities: Option<&[u8]>) -> Result<Endpoint, String> {
        Endpoint::build(Client::builder(), service, url, authorities)
    }

    /// For a WebSocket, whose handshake needs HTTP/1.1.
    pub fn upgradable(
        service: &'static str,
        url: Url,
        authorities: Option<&[u8]>,
    ) -> Result<Endpoint, String> {
        Endpoint::build(Client::builder().http1_only(), service, url, authorities)
    }

    fn build(
        builder: ClientBuilder,
        service: &'static str,
        url: Url,
        authorities: Option<&[u8]>,
    ) -> Result<Endpoint, String> {
        let authorities = Certificate::from_pem_bundle(authorities.unwrap_or_default()).map_err(cause)?;
        // A redirect would carry the alert, and perhaps a key, to somewhere that nobody configured.
        let mut builder = builder
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT)
            .user_agent(concat!("driftd/", env!("CARGO_PKG_VERSION")))
            .tls_certs_merge(authorities);
        let is_local = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        if is_local {
            builder = builder.no_proxy();
        }
        Ok(Endpoint { service, url, client: builder.build().map_err(cause)? })
    }

    /// A request to the URL, with `path` appended to it.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if !path.is_empty()
            && let Ok(mut segments) = url.path_segments_mut()
        {
            segments.pop_if_empty().extend(path);
        }
        self.client.request(method, url)
    }

    /// Any answer but a success is an error, and `fix` says what to check.
    pub async fn deliver(&self, request: RequestBuilder, fix: &str) -> Result<HttpAnswer, SendError> {
        let answer = self.call(request).await?;
        if answer.status.is_success() { Ok(answer) } else { Err(self.refusal(&answer, fix)) }
    }

    /// Fails, as transient, on all that is worth another attempt: no answer, 408, 429 and 5xx.
    pub async fn call(&self, request: RequestBuilder) -> Result<HttpAnswer, SendError> {
        let answer = self.exchange(request).await?;
        if answer.status.is_server_error() || matches!(answer.status.as_u16(), 408 | 429) {
            let cause = format!("{} answered {}", self.service, answer.status);
            return Err(SendError::Transient { cause, retry_after: answer.retry_after });
        }
        Ok(answer)
    }

    /// Whether a server is there. It may act on any POST, and many answer other methods with 404 or 501.
    pub async fn knock(&self, fix: &str) -> Result<(), SendError> {
        let answer = self.exchange(self.request(Method::HEAD, &[])).await?;
        let is_absent = answer.status.is_redirection() || matches!(answer.status.as_u16(), 502..=504);
        if is_absent { Err(self.refusal(&answer, fix)) } else { Ok(()) }
    }

    /// Gives the answer, whatever its status.
    pub async fn exchange(&self, request: RequestBuilder) -> Result<HttpAnswer, SendError> {
        let unreachable =
            |error| SendError::transient(format!("cannot reach {}: {}", self.service, cause(error)));
        let mut response = request.send().await.map_err(unreachable)?;
        let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let retry_after = asked.and_then(|text| retry_after(text, Utc::now())).unwrap_or_default();
        let mut body = Vec::new();
        while body.len() < LARGEST_ANSWER
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        Ok(HttpAnswer {
            status: response.status(),
            body: String::from_utf8_lossy(&body).into_owned(),
            retry_after,
        })
    }

    /// The body is left out, because error pages repeat the URL.
    pub fn refusal(&self, answer: &HttpAnswer, fix: &str) -> SendError {
        let fix = if answer.status.is_redirection() {
            "redirects are not followed, so configure the final URL"
        } else {
            fix
        };
        SendError::Permanent(format!("{} answered {}; {fix}", self.service, answer.status))
    }
}

/// A service's word for an error, such as `invalid_auth`. Any other text might repeat a secret.
pub(super) fn error_word(text: &str) -> Option<&str> {
    let is_word =
        (1..50).contains(&text.len()) && text.chars().all(|it| it.is_ascii_lowercase() || it == '_');
    is_word.then_some(text)
}

pub(super) fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("no answer within {} s", TIMEOUT.as_secs());
    }
    network_cause(&error.without_url())
}

fn retry_after(header: &str, now: DateTime<Utc>) -> Option<Duration> {
    let wait = match header.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => (DateTime::parse_from_rfc2822(header.trim()).ok()?.to_utc() - now).to_std().ok()?,
    };
    Some(wait.min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_as_seconds_or_a_date_and_is_capped() {
        let now = "2026-03-02T10:00:00Z".parse().unwrap();
        for (header, seconds) in [
            ("30", Some(30)),
            ("Mon, 02 Mar 2026 10:02:00 GMT", Some(120)),
            ("Mon, 02 Mar 2026 09:00:00 GMT", None),
            ("99999999999", Some(3600)),
            ("soon", None),
        ] {
            assert_eq!(retry_after(header, now), seconds.map(Duration::from_secs), "{header}");
        }
    }
}
