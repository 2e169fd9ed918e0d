//! Logging in, with a token or by single sign-on, and out.

use std::net::SocketAddr;

use askama::Template;
use axum::body::Body;
use axum::extract::{ConnectInfo, RawQuery, State};
use axum::http::header::{AUTHORIZATION, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Extension, Router};
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::words::Prose;
use super::{LOGIN, NoFields, Refresh, render, submitted, way_back, with_head};
use crate::oidc::{CALLBACK, Provider};
use crate::server::App;
use crate::server::access::Access;
use crate::server::guard::{Need, Visitor};
use crate::server::input::{LONGEST_BODY, read_body};
use crate::server::login::Login;
use crate::server::problem::Problem;
use crate::server::sso::{Callback, Trip};

const SSO: &str = "/login/sso";
/// It carries another form, encoded once more.
const LONGEST_FORM: usize = 3 * LONGEST_BODY;

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage<'a> {
    next: &'a str,
    /// A form was sent too late, and `next` has its input.
    has_ended: bool,
    error: Option<Prose>,
    sso: Option<SsoLink<'a>>,
    takes_tokens: bool,
}

/// Not a form: browsers hold a form's redirects to the policy's `form-action`, which admits only this site.
struct SsoLink<'a> {
    name: &'a str,
    link: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LoginForm {
    token: SecretString,
    next: String,
}

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route(LOGIN, get(done).post(log_in))
        .route(SSO, get(set_out))
        .route(CALLBACK, get(come_back))
}

/// Whether it is for those who are not logged in yet.
pub fn is_a_step(method: &Method, path: &str) -> bool {
    if method == Method::POST {
        path == LOGIN
    } else {
        method == Method::GET && [SSO, CALLBACK].contains(&path)
    }
}

/// The login page, which leads on to what this request wanted.
pub async fn in_place_of(app: &App, request: &Parts, body: Body, problem: Problem) -> Response {
    let next = match request.method {
        Method::GET => request.uri.path_and_query().map(ToString::to_string),
        Method::POST if !request.headers.contains_key(AUTHORIZATION) => {
            read_body(body, LONGEST_BODY).await.ok().map(|form| way_back(request.uri.path(), &form))
        }
        _ => None,
    };
    let (access, next) = (app.access(), own_path(next.as_deref().unwrap_or_default()));
    let has_ended = request.method == Method::POST && next != "/";
    LoginPage { has_ended, ..LoginPage::of(&access, next) }.for_problem(problem)
}

/// Only those who are logged in get this far.
async fn done() -> Redirect {
    Redirect::to("/")
}

async fn log_in(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    body: Body,
) -> Result<Response, Problem> {
    let LoginForm { token, next } = long_fields(&read_body(body, LONGEST_FORM).await?)?;
    match app.check_secret(&token, peer.ip()) {
        Ok(caller) => {
            tracing::info!(token = caller.name, peer = %peer.ip(), "logged in");
            Ok(onward(own_path(&next), Login::open(&app, &caller).await?))
        }
        Err(denial) => Ok(refusal(&app.access(), &next, denial.into())),
    }
}

async fn set_out(
    State(app): State<App>,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let LoginForm { next, .. } = long_fields(query.unwrap_or_default().as_bytes())?;
    let access = app.access();
    Ok(match Trip::begin(&app, provider(&access)?, &headers, own_path(&next)).await {
        Ok((url, cookie)) => onward(url.as_str(), cookie),
        Err(problem) => {
            tracing::warn!("cannot begin a login: {}", problem.message);
            refusal(&access, &next, problem)
        }
    })
}

async fn come_back(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let (access, callback) = (app.access(), long_fields::<Callback>(query.unwrap_or_default().as_bytes())?);
    let provider = provider(&access)?;
    let trip = match Trip::resume(&app, &headers, &callback) {
        Ok(trip) => trip,
        Err(problem) => return Ok(refusal(&access, "/", problem)),
    };
    let next = trip.take_return(&app).await?;
    Ok(match trip.finish(&app, provider, &callback).await {
        Ok((person, cookie)) => {
            tracing::info!(person, peer = %peer.ip(), "logged in");
            onward(own_path(&next), cookie)
        }
        Err(problem) => {
            tracing::warn!(peer = %peer.ip(), "refused a login: {}", problem.message);
            refusal(&access, &next, problem)
        }
    })
}

pub async fn log_out(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    body: Body,
) -> Result<Response, Problem> {
    let NoFields {} = submitted(&visitor, Need::View, body).await?;
    let cookie = match &visitor.login {
        Some(login) => Some((SET_COOKIE, login.close(&app).await?)),
        None => None,
    };
    Ok((AppendHeaders(cookie), Redirect::to("/")).into_response())
}

impl<'a> LoginPage<'a> {
    fn of(access: &'a Access, next: &'a str) -> LoginPage<'a> {
        // By the server's own name, since the cookie must be set where the provider sends the browser back to.
        let sso = access.provider.as_ref().map(|Provider { settings, .. }| {
            let next: String = url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
            SsoLink { name: &settings.name, link: format!("{}{SSO}?next={next}", settings.own_url) }
        });
        LoginPage {
            next,
            has_ended: false,
            error: None,
            takes_tokens: sso.is_none() || !access.tokens.is_empty(),
            sso,
        }
    }

    /// With the problem's status and headers.
    fn for_problem(&self, problem: Problem) -> Response {
        with_head(problem.into_response().into_parts().0, render("Log in", "", Refresh::Never, None, self))
    }
}

/// The login page again, with the cause, and still leading to `next`.
fn refusal(access: &Access, next: &str, problem: Problem) -> Response {
    let error = Some(Prose::of(&format!("{}.", problem.message.trim_end_matches('.'))));
    LoginPage { error, ..LoginPage::of(access, own_path(next)) }.for_problem(problem)
}

fn onward(url: &str, cookie: String) -> Response {
    ([(SET_COOKIE, cookie)], Redirect::to(url)).into_response()
}

fn provider(access: &Access) -> Result<&Provider, Problem> {
    access
        .provider
        .as_ref()
        .ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "this server has no single sign-on"))
}

/// A provider's code, and a way back with a form's input, can be longer than other fields may be.
fn long_fields<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, Problem> {
    serde_urlencoded::from_bytes(encoded).map_err(|error| Problem::bad(format!("bad parameters: {error}")))
}

/// A link must not be able to send a person on to another site.
fn own_path(next: &str) -> &str {
    let is_plain = next.chars().all(|letter| letter.is_ascii_graphic() && letter != '\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_leads_only_to_this_site() {
        assert_eq!(own_path("/findings/3f?a=b"), "/findings/3f?a=b");
        for foreign in ["https://example.com", "//example.com", "/\\example.com", "/\t/example.com", ""] {
            assert_eq!(own_path(foreign), "/");
        }
    }
}
