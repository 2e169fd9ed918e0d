//! The client's side of OpenID Connect: the code flow with PKCE, from the provider's address to who logged in.

mod discovery;
mod http;
mod id_token;
pub mod identity;

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::CONTENT_TYPE;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use self::discovery::{Directory, Published};
use self::http::Http;
use self::id_token::{Expected, Flaw};
use self::identity::Identity;
use crate::config::sso::{ClientAuth, Sso};

/// Where the provider sends people back to, under `server.url`.
pub const CALLBACK: &str = "/login/callback";
/// Some providers do not decode a client's credentials, so no more is encoded than must be.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Making one asks the provider nothing, so a provider that is down holds up only those who log in.
pub struct Provider {
    pub settings: Sso,
    secret: Option<SecretString>,
    http: Http,
    directory: Directory,
}

/// The unguessable values of one login.
pub struct Attempt {
    pub state: String,
    pub nonce: String,
    pub verifier: String,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum OidcError {
    /// It is down, or it is not set up as the configuration says.
    #[error("{0}")]
    Provider(String),
    #[error("the provider's ID token was refused: {0}")]
    IdToken(#[from] Flaw),
}

#[derive(Deserialize)]
struct Issued {
    id_token: SecretString,
    access_token: Option<SecretString>,
}

impl Provider {
    pub fn new(settings: &Sso, base: &Path) -> Result<Provider, String> {
        let secret = settings.client_secret.as_ref().map(|secret| secret.read(base)).transpose();
        Ok(Provider {
            secret: secret.map_err(|error| format!("`client_secret`: {error}"))?,
            http: Http::new(settings)?,
            directory: Directory::default(),
            settings: settings.clone(),
        })
    }

    /// Whether its document and its keys can be read.
    pub async fn check(&self) -> Result<(), OidcError> {
        self.directory.current(&self.http, &self.settings).await.map(drop)
    }

    pub fn redirect_uri(&self) -> String {
        format!("{}{CALLBACK}", self.settings.own_url)
    }

    /// Where to send the browser.
    pub async fn login_url(&self, attempt: &Attempt) -> Result<Url, OidcError> {
        let published = self.directory.current(&self.http, &self.settings).await?;
        let mut url = published.authorization.clone();
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &self.settings.client_id)
            .append_pair("redirect_uri", &self.redirect_uri())
            .append_pair("scope", &published.scope)
            .append_pair("state", &attempt.state)
            .append_pair("nonce", &attempt.nonce)
            .append_pair("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&attempt.verifier)))
            .append_pair("code_challenge_method", "S256");
        Ok(url)
    }

    /// Who the browser that came back with this code is.
    pub async fn identify(&self, code: &str, attempt: &Attempt) -> Result<Identity, OidcError> {
        let published = self.directory.current(&self.http, &self.settings).await?;
        let issued = self.exchange(&published, code, attempt).await?;
        let verify = |published: &Published| {
            let expected = Expected {
                issuer: &published.issuer,
                client: &self.settings.client_id,
                nonce: &attempt.nonce,
            };
            id_token::verify(issued.id_token.expose_secret(), &published.keys, &expected)
        };
        let claims = match verify(&published) {
            Err(Flaw::Key) => verify(&*self.directory.with_new_keys(&self.http, &self.settings).await?)?,
            outcome => outcome?,
        };
        let identity = Identity::of(&[&claims], &self.settings);
        let (Some(url), Some(token), false) =
            (&published.userinfo, &issued.access_token, identity.is_complete())
        else {
            return Ok(identity);
        };
        // Grants only add up, so a person whose further claims cannot be read gets too little at worst.
        let request = self.http.client.get(url.clone()).bearer_auth(token.expose_secret());
        let unread = match self.http.read::<Value>("userinfo", request, &[token]).await {
            Ok(more) if more["sub"] == claims["sub"] => {
                return Ok(Identity::of(&[&claims, &more], &self.settings));
            }
            Ok(_) => "the provider's userinfo is about somebody else".to_owned(),
            Err(error) => error.to_string(),
        };
        tracing::warn!("going by the ID token alone: {unread}");
        Ok(Identity { gap: identity.gap.or(Some(unread)), ..identity })
    }

    async fn exchange(
        &self,
        published: &Published,
        code: &str,
        attempt: &Attempt,
    ) -> Result<Issued, OidcError> {
        let (client, redirect_uri) = (self.settings.client_id.as_str(), self.redirect_uri());
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", redirect_uri.as_str()),
            ("code_verifier", attempt.verifier.as_str()),
        ];
        let mut request = self.http.client.post(published.token.clone());
        match (self.secret.as_ref().map(ExposeSecret::expose_secret), published.client_auth) {
            (Some(secret), ClientAuth::Basic) => {
                let [user, password] = [client, secret].map(|text| utf8_percent_encode(text, RESERVED));
                request = request.basic_auth(user, Some(password));
            }
            (Some(secret), ClientAuth::Post) => {
                form.extend([("client_id", client), ("client_secret", secret)])
            }
            (None, _) => form.push(("client_id", client)),
        }
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body);
        self.http.read("token endpoint", request, &Vec::from_iter(&self.secret)).await
    }
}
