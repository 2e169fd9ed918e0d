//! A browser's trip to the provider and back.
//!
//! Its state, nonce and PKCE verifier all follow from a cookie and a salt. So only the browser that set out can come
//! back, any replica can take it in, and several tabs can be under way at once.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use url::Url;

use super::App;
use super::cookie::{Cookie, is_same, random};
use super::login::{Login, Person};
use super::problem::Problem;
use crate::oidc::identity::Identity;
use crate::oidc::{Attempt, OidcError, Provider};
use crate::text::shorten;

const COOKIE: &str = "driftd-sso";
/// Time enough to find a second factor, or to reset a password.
const LASTS: Duration = Duration::from_secs(3600);
const LONGEST_QUOTE: usize = 300;

pub struct Trip {
    cookie: Cookie,
    salt: String,
}

/// What the provider sends a browser back with.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Callback {
    state: String,
    code: String,
    error: String,
    error_description: String,
}

impl Trip {
    /// Gives where to send the browser, and the value for `Set-Cookie`.
    pub async fn begin(
        app: &App,
        provider: &Provider,
        headers: &HeaderMap,
        next: &str,
    ) -> Result<(Url, String), Problem> {
        let cookie = Cookie::sent(COOKIE, app, headers).map_or_else(|| Cookie::new(COOKIE), Ok)?;
        let trip = Trip { cookie, salt: random()? };
        let url = provider.login_url(&trip.attempt()).await?;
        // It may hold what was typed into a form, which is too long for a cookie and not for the provider to see.
        if next != "/" {
            app.store().keep_return(&trip.digest("return"), next, LASTS).await?;
        }
        Ok((url, trip.cookie.set(app, LASTS)))
    }

    pub fn resume(app: &App, headers: &HeaderMap, callback: &Callback) -> Result<Trip, Problem> {
        let salt = callback.state.split('.').next().unwrap_or_default().to_owned();
        let trip = Cookie::sent(COOKIE, app, headers).map(|cookie| Trip { cookie, salt });
        trip.filter(|trip| is_same(&trip.attempt().state, &callback.state)).ok_or_else(|| {
            Problem::bad("this login was not begun in this browser within the last hour; try again")
        })
    }

    /// Where the browser wanted to go. It is given once.
    pub async fn take_return(&self, app: &App) -> Result<String, Problem> {
        Ok(app.store().take_return(&self.digest("return")).await?.unwrap_or_else(|| "/".into()))
    }

    /// Logs the person in. Gives their name, and the value for `Set-Cookie`.
    pub async fn finish(
        &self,
        app: &App,
        provider: &Provider,
        callback: &Callback,
    ) -> Result<(String, String), Problem> {
        if callback.code.is_empty() {
            let words =
                shorten(format!("{} {}", callback.error, callback.error_description).trim(), LONGEST_QUOTE);
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                format!("the provider did not log you in ({words})"),
            ));
        }
        let (identity, sso) = (provider.identify(&callback.code, &self.attempt()).await?, &provider.settings);
        let groups = identity.groups.clone().unwrap_or_default();
        if sso.grants_of(&groups, identity.email.as_deref()).is_empty() {
            let name = identity.names().into_iter().next().unwrap_or_default();
            let why = format!(
                "the account {name} has no access here. Whoever runs driftd can give it an `[[sso.grant]]`. {}",
                identity.why_not_granted(sso)
            );
            return Err(Problem::new(StatusCode::FORBIDDEN, why));
        }
        let person = Person { name: own_name(app, &identity).await?, groups, email: identity.email };
        let cookie = Login::open_for(app, &person, sso).await?;
        Ok((person.name, cookie))
    }

    fn attempt(&self) -> Attempt {
        Attempt {
            state: format!("{}.{}", self.salt, self.digest("state")),
            nonce: self.digest("nonce"),
            verifier: self.digest("verifier"),
        }
    }

    fn digest(&self, purpose: &str) -> String {
        self.cookie.digest(&format!("{purpose} {}", self.salt))
    }
}

/// Addresses are given out again, and plans and holds go by the name.
async fn own_name(app: &App, identity: &Identity) -> Result<String, Problem> {
    for name in identity.names() {
        if app.store().claim_name(&name, &identity.id).await? {
            return Ok(name);
        }
    }
    Err(Problem::internal("every name of a person is somebody else's"))
}

impl From<OidcError> for Problem {
    fn from(error: OidcError) -> Problem {
        let status = match error {
            OidcError::Provider(_) => StatusCode::SERVICE_UNAVAILABLE,
            OidcError::IdToken(_) => StatusCode::FORBIDDEN,
        };
        Problem::new(status, error.to_string())
    }
}
