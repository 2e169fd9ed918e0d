//! `[channel.oauth]`: logging in to a mail server with a token.

use serde::Deserialize;

use super::{Reader, endpoints, read_secret};
use crate::alert::OAuthClient;
use crate::config::secret::Secret;

const MICROSOFT: &str = "login.microsoftonline.com";
const EXCHANGE_ONLINE: &str = "https://outlook.office365.com/.default";

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OAuthFile {
    token_url: String,
    client_id: String,
    client_secret: Secret,
    refresh_token: Option<Secret>,
    scope: Option<String>,
}

impl OAuthFile {
    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        std::iter::once(&self.client_secret).chain(&self.refresh_token)
    }

    /// None if a secret was not read.
    pub fn client(&self, reader: Reader<'_>) -> Result<Option<OAuthClient>, String> {
        let token_url = endpoints::web_url("oauth.token_url", &self.token_url)?;
        let host = token_url.host_str().unwrap_or_default();
        if token_url.scheme() != "https" && !endpoints::is_local(host) {
            return Err(
                "oauth.token_url must start with https://, since the client's secret goes there".into()
            );
        }
        if self.client_id.trim().is_empty() {
            return Err("oauth.client_id is empty".into());
        }
        let is_for_exchange = host == MICROSOFT && self.refresh_token.is_none();
        let scope = self.scope.clone().or_else(|| is_for_exchange.then(|| EXCHANGE_ONLINE.to_owned()));
        let secret = read_secret(reader, "oauth.client_secret", Some(&self.client_secret))?;
        let refresh_token = read_secret(reader, "oauth.refresh_token", self.refresh_token.as_ref())?;
        let id = self.client_id.trim().to_owned();
        Ok(secret.map(|secret| OAuthClient { token_url, id, secret, refresh_token, scope }))
    }
}
