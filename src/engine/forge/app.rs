//! Signing in as a GitHub App.

use chrono::Utc;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::ForgeError;
use super::http::Api;
use crate::config::forge::Project;

/// In seconds. GitHub takes ten minutes at most, by a clock that may differ from this one.
const BACKDATED_BY: i64 = 60;
const VALID_FOR: i64 = 8 * 60;

/// It lasts an hour, and is good for this repository's contents and pull requests alone.
pub(super) async fn installation_token(
    project: &Project,
    app: &str,
    key: &SecretString,
) -> Result<SecretString, ForgeError> {
    let now = Utc::now().timestamp();
    let claims = json!({ "iat": now - BACKDATED_BY, "exp": now + VALID_FOR, "iss": app });
    let signed = EncodingKey::from_rsa_pem(key.expose_secret().as_bytes())
        .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key))
        .map_err(|_| {
            ForgeError::Refused("`private_key` is not the RSA key that GitHub gives as PEM".into())
        })?;
    let api = Api::new(&project.forge, signed.into())?;

    let (path, doing) = (&project.path, format!("sign in to {} as the App {app}", project.path));
    let installation = api.ask(Method::GET, &format!("repos/{path}/installation"), None, &doing).await?;
    let id = installation["id"].as_u64().ok_or_else(|| api.unreadable())?;
    let wanted = json!({
        "repositories": [path.rsplit('/').next()],
        "permissions": { "contents": "write", "pull_requests": "write" },
    });
    let tokens = format!("app/installations/{id}/access_tokens");
    let granted = api.ask(Method::POST, &tokens, Some(wanted), &doing).await?;
    granted["token"].as_str().map(SecretString::from).ok_or_else(|| api.unreadable())
}
