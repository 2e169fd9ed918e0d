//! Logging in with a token, and out.

use std::net::SocketAddr;

use askama::Template;
use axum::Extension;
use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use axum::http::header::SET_COOKIE;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use secrecy::SecretString;
use serde::Deserialize;

use super::{NoFields, Page, Refresh, render, submitted, with_head};
use crate::server::App;
use crate::server::guard::{Need, Visitor};
use crate::server::input::{LONGEST_BODY, fields, read_body};
use crate::server::login::Login;
use crate::server::problem::Problem;

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage<'a> {
    next: &'a str,
    error: Option<&'a str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LoginForm {
    token: SecretString,
    next: String,
}

pub fn form(next: &str, error: Option<&str>) -> Page {
    render("Log in", "", Refresh::Never, None, &LoginPage { next, error })
}

/// Only those who are logged in get this far.
pub async fn done() -> Redirect {
    Redirect::to("/")
}

pub async fn log_in(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    body: Body,
) -> Result<Response, Problem> {
    let LoginForm { token, next } = fields(&read_body(body, LONGEST_BODY).await?)?;
    match app.check_secret(&token, peer.ip()) {
        Ok(caller) => {
            tracing::info!(token = caller.name, peer = %peer.ip(), "logged in");
            Ok(([(SET_COOKIE, Login::open(&app, &caller).await?)], Redirect::to(own_path(&next)))
                .into_response())
        }
        Err(denial) => {
            let (head, _) = Problem::from(denial).into_response().into_parts();
            Ok(with_head(head, form(&next, Some(&denial.to_string()))))
        }
    }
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
