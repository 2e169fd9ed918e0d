//! Access tokens for a mail server, by client credentials or a refresh token. They are kept in memory only.

use std::time::Duration;

use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::alert::OAuthClient;
use crate::notify::SendError;
use crate::notify::http::{Endpoint, error_word};

/// A token with less time left might run out on its way.
const MARGIN: Duration = Duration::from_secs(120);
/// For a token whose issuer does not say.
const ASSUMED_LIFE: Duration = Duration::from_secs(600);
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);

pub(super) struct AccessTokens {
    issuer: Endpoint,
    held: Mutex<Held>,
}

struct Held {
    /// Its refresh token is the latest that the issuer gave.
    client: OAuthClient,
    token: Option<(SecretString, Instant)>,
}

impl AccessTokens {
    pub fn new(client: OAuthClient, authorities: Option<&[u8]>) -> Result<AccessTokens, String> {
        let issuer = Endpoint::new("the OAuth server", client.token_url.clone(), authorities)?;
        Ok(AccessTokens { issuer, held: Mutex::new(Held { client, token: None }) })
    }

    pub async fn cached(&self) -> Option<SecretString> {
        let (token, good_until) = self.held.lock().await.token.clone()?;
        (Instant::now() < good_until).then_some(token)
    }

    pub async fn renewed(&self) -> Result<SecretString, SendError> {
        let mut held = self.held.lock().await;
        held.token = None;
        let request = (self.issuer.request(Method::POST, &[]))
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json");
        let asked_at = Instant::now();
        let answer = self.issuer.call(request.body(form(&held.client))).await?;
        let body: Value = serde_json::from_str(&answer.body).unwrap_or_default();
        if !answer.status.is_success() {
            return Err(self.issuer.refusal(&answer, &explain(&body)));
        }
        let secret = |name: &str| body[name].as_str().filter(|text| !text.is_empty()).map(SecretString::from);
        let token = secret("access_token").ok_or_else(|| {
            SendError::transient("the OAuth server gave no access token; check oauth.token_url and any proxy")
        })?;
        if held.client.refresh_token.is_some()
            && let Some(next) = secret("refresh_token")
        {
            held.client.refresh_token = Some(next);
        }
        held.token = Some((token.clone(), asked_at + life(&body["expires_in"]).saturating_sub(MARGIN)));
        Ok(token)
    }
}

fn form(client: &OAuthClient) -> String {
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    match &client.refresh_token {
        Some(token) => form
            .append_pair("grant_type", "refresh_token")
            .append_pair("refresh_token", token.expose_secret()),
        None => form.append_pair("grant_type", "client_credentials"),
    };
    form.append_pair("client_id", &client.id).append_pair("client_secret", client.secret.expose_secret());
    form.extend_pairs(client.scope.iter().map(|scope| ("scope", scope))).finish()
}

/// Some issuers write the number as a string.
fn life(expires_in: &Value) -> Duration {
    let seconds = expires_in.as_u64().or_else(|| expires_in.as_str()?.parse().ok());
    seconds.map_or(ASSUMED_LIFE, Duration::from_secs).min(LONGEST_LIFE)
}

/// The error's word and Microsoft's number for it. Its description may repeat what was sent.
fn explain(body: &Value) -> String {
    let word = body["error"].as_str().and_then(error_word);
    let fix = match word {
        Some("invalid_client" | "unauthorized_client") => {
            "check oauth.client_id, and that oauth.client_secret has not expired"
        }
        Some("invalid_grant") => "oauth.refresh_token has expired or was revoked; get a new one",
        Some("invalid_scope") => "check oauth.scope",
        _ => "check oauth.token_url and the other keys of oauth",
    };
    let number =
        body["error_codes"][0].as_u64().map(|number| format!(" (AADSTS{number})")).unwrap_or_default();
    word.map_or(fix.to_owned(), |word| format!("{word}{number}: {fix}"))
}
