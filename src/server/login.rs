//! A browser's login: a random cookie, which the database ties to the token that it was made with.

use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::App;
use super::access::Caller;
use super::problem::Problem;
use crate::config::server::Role;

const LASTS: Duration = Duration::from_secs(12 * 3600);
/// A screen on a wall has nobody to log it in each morning.
const LASTS_FOR_VIEWERS: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone)]
pub struct Login {
    cookie: String,
}

impl Login {
    /// Gives the value for `Set-Cookie`.
    pub async fn open(app: &App, caller: &Caller) -> Result<String, Problem> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Problem::internal)?;
        let login = Login { cookie: hex::encode(random) };
        let lasts = if caller.role == Role::View { LASTS_FOR_VIEWERS } else { LASTS };
        let proof = app.tokens().proof(caller, &login.cookie).unwrap_or_default();
        app.context().store.open_login(&login.digest("row"), &proof, lasts).await?;
        Ok(set_cookie(app, &login.cookie, lasts))
    }

    pub async fn resume(app: &App, headers: &HeaderMap) -> Result<Option<(Caller, Login)>, Problem> {
        let cookies =
            headers.get_all(COOKIE).into_iter().map(|header| String::from_utf8_lossy(header.as_bytes()));
        let cookies = cookies.collect::<Vec<_>>().join(";");
        let mut pairs = cookies.split(';').filter_map(|pair| pair.trim().split_once('='));
        let Some((_, cookie)) = pairs.find(|(name, _)| *name == cookie_name(app)) else { return Ok(None) };
        let login = Login { cookie: cookie.to_owned() };
        let proof = app.context().store.proof_of_login(&login.digest("row")).await?;
        Ok(proof
            .and_then(|proof| app.tokens().find_by_proof(&login.cookie, &proof))
            .map(|caller| (caller, login)))
    }

    /// Gives the value for `Set-Cookie`.
    pub async fn close(&self, app: &App) -> Result<String, Problem> {
        app.context().store.close_login(&self.digest("row")).await?;
        Ok(set_cookie(app, "", Duration::ZERO))
    }

    /// Every form carries it. Another site cannot know it.
    pub fn form_key(&self) -> String {
        self.digest("form")
    }

    pub fn made_form(&self, key: &str) -> bool {
        self.form_key().as_bytes().ct_eq(key.as_bytes()).into()
    }

    fn digest(&self, purpose: &str) -> String {
        hex::encode(Sha256::digest(format!("{purpose} {}", self.cookie)))
    }
}

/// With the prefix, a browser lets no sibling domain set it.
fn cookie_name(app: &App) -> &'static str {
    if app.settings.is_secure() { "__Host-driftd" } else { "driftd" }
}

/// `Lax`, because a link in an alert must arrive logged in.
fn set_cookie(app: &App, value: &str, lasts: Duration) -> String {
    let secure = if app.settings.is_secure() { "; Secure" } else { "" };
    format!(
        "{}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}",
        cookie_name(app),
        lasts.as_secs()
    )
}
