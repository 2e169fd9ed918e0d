//! What a provider publishes about itself, and when that is read again.

use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::jwk::Jwk;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

use super::OidcError;
use super::http::Http;
use crate::config::sso::{ClientAuth, Sso, keeps_secrets};
use crate::text::shorten;

/// A key that the provider has withdrawn is trusted for no longer than this.
const FRESH_FOR: Duration = Duration::from_secs(15 * 60);
/// Those who wait behind a request that failed share its failure.
const FAILURE_STANDS_FOR: Duration = Duration::from_secs(3);
const BETWEEN_LOOKS_FOR_NEW_KEYS: Duration = Duration::from_secs(30);

pub struct Published {
    /// As the provider spells it.
    pub issuer: String,
    pub authorization: Url,
    pub token: Url,
    pub userinfo: Option<Url>,
    /// What to ask for.
    pub scope: String,
    pub client_auth: ClientAuth,
    pub keys: Vec<Jwk>,
}

#[derive(Default)]
pub struct Directory(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// With the time until which it holds.
    last: Option<(Instant, Result<Arc<Published>, OidcError>)>,
    looked_for_new_keys: Option<Instant>,
}

#[derive(Deserialize)]
struct Document {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    scopes_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl Directory {
    pub async fn current(&self, http: &Http, settings: &Sso) -> Result<Arc<Published>, OidcError> {
        let mut known = self.0.lock().await;
        if let Some((_, outcome)) = known.last.as_ref().filter(|(until, _)| Instant::now() < *until) {
            return outcome.clone();
        }
        let outcome = read(http, settings).await.map(Arc::new);
        let holds_for = if outcome.is_ok() { FRESH_FOR } else { FAILURE_STANDS_FOR };
        known.last = Some((Instant::now() + holds_for, outcome.clone()));
        outcome
    }

    /// For a token that no known key has signed.
    pub async fn with_new_keys(&self, http: &Http, settings: &Sso) -> Result<Arc<Published>, OidcError> {
        let mut known = self.0.lock().await;
        if known.looked_for_new_keys.is_none_or(|at| at.elapsed() >= BETWEEN_LOOKS_FOR_NEW_KEYS) {
            *known = Known { last: None, looked_for_new_keys: Some(Instant::now()) };
        }
        drop(known);
        self.current(http, settings).await
    }
}

async fn read(http: &Http, settings: &Sso) -> Result<Published, OidcError> {
    let request = http.client.get(settings.discovery_url());
    let document: Document = http.read("discovery document", request, &[]).await?;
    let published = document.checked(settings)?;
    let request = http.client.get(endpoint("jwks_uri", &document.jwks_uri)?);
    let KeySet { keys } = http.read("list of keys", request, &[]).await?;
    // One of an unknown kind must not spoil the others.
    let keys: Vec<Jwk> = keys.into_iter().filter_map(|key| serde_json::from_value(key).ok()).collect();
    if keys.is_empty() {
        return Err(OidcError::Provider(
            "the provider publishes no key; have it sign ID tokens with RS256".into(),
        ));
    }
    Ok(Published { keys, ..published })
}

impl Document {
    /// All but the keys.
    fn checked(&self, settings: &Sso) -> Result<Published, OidcError> {
        if self.issuer.trim_end_matches('/') != settings.issuer {
            let own = shorten(&self.issuer, 200);
            return Err(OidcError::Provider(format!(
                "the provider calls itself {own}, which is not `sso.issuer`"
            )));
        }
        let offers = |list: &Option<Vec<String>>, name: &str| list.iter().flatten().any(|own| own == name);
        let mut scopes = vec!["openid"];
        match &settings.scopes {
            Some(own) => scopes.extend(own.iter().map(String::as_str).filter(|scope| *scope != "openid")),
            // A provider may refuse a login that asks for a scope which it lacks.
            None if offers(&self.scopes_supported, "groups") => scopes.extend(["profile", "email", "groups"]),
            None => scopes.extend(["profile", "email"]),
        }
        let methods = &self.token_endpoint_auth_methods_supported;
        let is_post_only = offers(methods, "client_secret_post") && !offers(methods, "client_secret_basic");
        let offered = if is_post_only { ClientAuth::Post } else { ClientAuth::Basic };
        let userinfo = self.userinfo_endpoint.as_deref().filter(|url| !url.is_empty());
        Ok(Published {
            issuer: self.issuer.clone(),
            authorization: endpoint("authorization_endpoint", &self.authorization_endpoint)?,
            token: endpoint("token_endpoint", &self.token_endpoint)?,
            userinfo: userinfo.map(|url| endpoint("userinfo_endpoint", url)).transpose()?,
            scope: scopes.join(" "),
            client_auth: settings.client_auth.unwrap_or(offered),
            keys: Vec::new(),
        })
    }
}

fn endpoint(name: &str, url: &str) -> Result<Url, OidcError> {
    let refusal = || OidcError::Provider(format!("the provider's {name} is not an https address"));
    Url::parse(url).ok().filter(keeps_secrets).ok_or_else(refusal)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn checked(key: &str, value: Value, settings: &str) -> Result<Published, String> {
        let url = "https://id.example.com";
        let mut document =
            json!({ "issuer": url, "authorization_endpoint": url, "token_endpoint": url, "jwks_uri": url });
        document[key] = value;
        let document: Document = serde_json::from_value(document).unwrap();
        document.checked(&Sso::example(settings)).map_err(|error| error.to_string())
    }

    #[test]
    fn the_issuer_is_the_configured_one_but_for_a_slash_and_no_endpoint_is_in_the_clear() {
        assert_eq!(
            checked("issuer", json!("https://id.example.com/"), "").unwrap().issuer,
            "https://id.example.com/"
        );
        for (key, value, words) in [
            ("issuer", "https://id.example.com/{tenantid}", "calls itself https://id.example.com/{tenantid}"),
            ("token_endpoint", "http://id.example.com", "token_endpoint is not an https"),
            ("authorization_endpoint", "javascript:alert(1)", "not an https"),
        ] {
            assert!(checked(key, json!(value), "").err().unwrap().contains(words), "{value}");
        }
    }

    #[test]
    fn only_what_the_provider_offers_is_asked_of_it() {
        let scope = |offered, settings| checked("scopes_supported", offered, settings).unwrap().scope;
        assert_eq!(scope(json!(["openid", "groups"]), ""), "openid profile email groups");
        assert_eq!(scope(Value::Null, ""), "openid profile email");
        assert_eq!(scope(json!(["groups"]), "scopes = ['roles', 'openid']"), "openid roles");
        let auth = |offered, own| {
            checked("token_endpoint_auth_methods_supported", offered, own).unwrap().client_auth
        };
        assert_eq!(auth(json!(["client_secret_post"]), ""), ClientAuth::Post);
        assert_eq!(auth(json!(["client_secret_post", "client_secret_basic"]), ""), ClientAuth::Basic);
        assert_eq!(auth(Value::Null, "client_auth = 'post'"), ClientAuth::Post);
    }
}
