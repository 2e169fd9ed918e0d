//! A browser's login: a random cookie, which the database ties to the token or the person that it was made for.

use std::time::Duration;

use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};

use super::App;
use super::access::Caller;
use super::cookie::{Cookie, is_same};
use super::problem::Problem;
use crate::config::server::Role;
use crate::config::sso::Sso;
use crate::store::logins::StoredLogin;

const COOKIE: &str = "driftd";
const LASTS: Duration = Duration::from_secs(12 * 3600);
/// A screen on a wall has nobody to log it in each morning.
const LASTS_FOR_VIEWERS: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone)]
pub struct Login(Cookie);

/// What the provider said at the login. What that is good for is looked up at each request.
#[derive(Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    pub groups: Vec<String>,
    pub email: Option<String>,
}

impl Login {
    /// Gives the value for `Set-Cookie`.
    pub async fn open(app: &App, token: &Caller) -> Result<String, Problem> {
        let login = Login(Cookie::new(COOKIE)?);
        let lasts = if token.role == Role::View { LASTS_FOR_VIEWERS } else { LASTS };
        let proof = app.access().tokens.proof(token, &login.0.secret).unwrap_or_default();
        login.keep(app, StoredLogin { proof, person: None }, lasts).await
    }

    /// Gives the value for `Set-Cookie`.
    pub async fn open_for(app: &App, person: &Person, sso: &Sso) -> Result<String, Problem> {
        let login = Login(Cookie::new(COOKIE)?);
        let person = serde_json::to_string(person).map_err(Problem::internal)?;
        let proof = login.proof_of(app, &person, sso);
        login.keep(app, StoredLogin { proof, person: Some(person) }, sso.session).await
    }

    pub async fn resume(app: &App, headers: &HeaderMap) -> Result<Option<(Caller, Login)>, Problem> {
        let Some(login) = Cookie::sent(COOKIE, app, headers).map(Login) else { return Ok(None) };
        let stored = app.store().login(&login.0.digest("row")).await?;
        Ok(stored.and_then(|stored| login.caller(app, stored)).map(|caller| (caller, login)))
    }

    /// Gives the value for `Set-Cookie`.
    pub async fn close(&self, app: &App) -> Result<String, Problem> {
        app.store().close_login(&self.0.digest("row")).await?;
        Ok(self.0.set(app, Duration::ZERO))
    }

    /// Every form carries it. Another site cannot know it.
    pub fn form_key(&self) -> String {
        self.0.digest("form")
    }

    pub fn made_form(&self, key: &str) -> bool {
        is_same(&self.form_key(), key)
    }

    async fn keep(&self, app: &App, stored: StoredLogin, lasts: Duration) -> Result<String, Problem> {
        app.store().open_login(&self.0.digest("row"), &stored, lasts).await?;
        Ok(self.0.set(app, lasts))
    }

    /// By the configuration now in force.
    fn caller(&self, app: &App, StoredLogin { proof, person }: StoredLogin) -> Option<Caller> {
        let access = app.access();
        let Some(person) = person else { return access.tokens.find_by_proof(&self.0.secret, &proof) };
        let sso = &access.provider.as_ref()?.settings;
        if !is_same(&self.proof_of(app, &person, sso), &proof) {
            return None;
        }
        let Person { name, groups, email } = serde_json::from_str(&person).ok()?;
        Caller::of_person(name, sso.grants_of(&groups, email.as_deref()))
    }

    /// Keyed, so that writing to the database logs nobody in. With another provider, client or claim, a group's name
    /// means something else, so such a change ends the login.
    fn proof_of(&self, app: &App, person: &str, sso: &Sso) -> String {
        let parts = ["login", &self.0.secret, &sso.issuer, &sso.client_id, &sso.groups_claim, person];
        app.digest_key().digest(&parts.join("\n"))
    }
}
