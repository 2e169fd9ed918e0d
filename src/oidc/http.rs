//! Requests to the provider, within limits, and with errors that hold no secret.

use std::time::Duration;

use reqwest::header::ACCEPT;
use reqwest::{Certificate, Client, RequestBuilder, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::OidcError;
use crate::config::sso::Sso;
use crate::text::{network_cause, shorten};

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_ANSWER: usize = 1 << 20;
const LONGEST_QUOTE: usize = 300;

pub struct Http {
    pub client: Client,
}

impl Http {
    pub fn new(settings: &Sso) -> Result<Http, String> {
        // A redirect would carry the client's secret to somewhere that nobody configured.
        let mut builder = Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT)
            .user_agent(concat!("driftd/", env!("CARGO_PKG_VERSION")));
        if let Some(file) = &settings.ca_file {
            let refuse = |cause: String| format!("`ca_file`: cannot use {}: {cause}", file.display());
            let text = std::fs::read(file).map_err(|error| refuse(error.to_string()))?;
            let authorities = Certificate::from_pem_bundle(&text).unwrap_or_default();
            if authorities.is_empty() {
                return Err(refuse("it holds no PEM certificate".into()));
            }
            builder = builder.tls_certs_merge(authorities);
        }
        // Such an issuer is on loopback.
        if settings.issuer.starts_with("http:") {
            builder = builder.no_proxy();
        }
        Ok(Http { client: builder.build().map_err(|error| network_cause(&error))? })
    }

    /// `secrets` are those that the request carries.
    pub async fn read<T: DeserializeOwned>(
        &self,
        what: &str,
        request: RequestBuilder,
        secrets: &[&SecretString],
    ) -> Result<T, OidcError> {
        let fail = |problem: String| OidcError::Provider(format!("the provider's {what} {problem}"));
        let unreachable =
            |error: reqwest::Error| fail(format!("cannot be reached: {}", network_cause(&error)));
        let mut response = request.header(ACCEPT, "application/json").send().await.map_err(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend_from_slice(&chunk);
            if body.len() > LONGEST_ANSWER {
                return Err(fail(format!("sent more than {} KiB", LONGEST_ANSWER >> 10)));
            }
        }
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !response.status().is_success() || answer["error"].is_string() {
            let words = ["error", "error_description"].map(|key| answer[key].as_str());
            let words = words.into_iter().flatten().map(|words| format!(": {words}")).collect::<String>();
            let hide =
                |words: String, secret: &&SecretString| words.replace(secret.expose_secret(), "(sensitive)");
            let words = shorten(&secrets.iter().fold(words, hide), LONGEST_QUOTE);
            return Err(fail(format!("answered {}{words}", response.status())));
        }
        if !answer.is_object() {
            return Err(fail("sent no JSON object".into()));
        }
        // The parser's other messages can quote a value.
        serde_json::from_value(answer).map_err(|error| match error.to_string() {
            missing if missing.starts_with("missing field") => {
                fail(format!("sent an answer with a {missing}"))
            }
            _ => fail("sent an answer that OpenID Connect does not allow".into()),
        })
    }
}
