//! What a request must pass before it reaches a page, the API or the metrics.
//!
//! [`around`] stands before all pages and the API, unknown addresses included, so a new route is
//! closed until it says otherwise. A handler gets its role checked, and its stacks, from [`Visitor::context`].

use std::net::{IpAddr, SocketAddr};

use axum::Router;
use axum::extract::{ConnectInfo, FromRequestParts, Request, State};
use axum::http::header::{self, AUTHORIZATION, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use secrecy::SecretString;

use super::access::{Caller, Denial, presented_secret};
use super::login::Login;
use super::problem::Problem;
pub use super::visitor::{Need, Visitor};
use super::{App, api, pages};
use crate::config::server::Role;
use crate::ops::context::Context;

/// Extracting it admits any token or login, and everybody where `public_metrics` is set.
pub struct MetricsReader(pub Context);

impl FromRequestParts<App> for MetricsReader {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self, Problem> {
        if app.settings.public_metrics {
            return Ok(MetricsReader(app.context_of(&Caller::anonymous())));
        }
        check_host(app, request)?;
        identify(app, request).await?.context(Need::View).map(MetricsReader)
    }
}

/// It takes the unknown addresses too.
pub fn around(routes: Router<App>, app: &App) -> Router<App> {
    let unknown = |headers: HeaderMap| async move {
        // To an engine with a mistyped address, 404 would mean an empty state, and so "create everything".
        let is_engine =
            headers.get(AUTHORIZATION).is_some_and(|value| value.as_bytes().starts_with(b"Basic "));
        let status = if is_engine { StatusCode::BAD_REQUEST } else { StatusCode::NOT_FOUND };
        Problem::new(status, "there is nothing at this address")
    };
    let wrong_method =
        || async { Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this address does not take that method") };
    routes
        .fallback(unknown)
        .method_not_allowed_fallback(wrong_method)
        .layer(from_fn_with_state(app.clone(), admit))
}

async fn admit(State(app): State<App>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let is_page = !head.uri.path().starts_with(api::PREFIX);
    let as_page = |response: Response, visitor: Option<&Visitor>| match response.extensions().get::<Problem>()
    {
        Some(problem) if is_page => pages::problem(problem.clone(), visitor),
        _ => response,
    };
    let mut response = match check(&app, &head).await {
        Ok(visitor) => {
            if let Some(visitor) = &visitor {
                head.extensions.insert(visitor.clone());
            }
            as_page(next.run(Request::from_parts(head, body)).await, visitor.as_ref())
        }
        Err(problem) if is_page && problem.status == StatusCode::UNAUTHORIZED => {
            pages::login::in_place_of(&app, &head, body, problem).await
        }
        Err(problem) => as_page(problem.into_response(), None),
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, pages::content_security_policy()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// None for the steps of logging in.
async fn check(app: &App, request: &Parts) -> Result<Option<Visitor>, Problem> {
    check_host(app, request)?;
    let is_write = !request.method.is_safe();
    if is_write {
        check_origin(app, request)?;
    }
    if pages::login::is_a_step(&request.method, request.uri.path()) {
        return Ok(None);
    }
    let visitor = identify(app, request).await?;
    if is_write && visitor.login.is_some() && request.uri.path().starts_with(api::PREFIX) {
        return Err(Denial::Missing.into());
    }
    let path = percent_encoding::percent_decode_str(request.uri.path()).decode_utf8();
    if !path.is_ok_and(|path| !path.contains(char::is_control)) {
        return Err(Problem::bad("the path is not text"));
    }
    Ok(Some(visitor))
}

async fn identify(app: &App, request: &Parts) -> Result<Visitor, Problem> {
    if app.is_open() {
        return Visitor::anonymous(app).await;
    }
    if request.uri.path() == api::events::PATH {
        return Visitor::new(app, identify_sender(app, request)?, None).await;
    }
    let (caller, login) = if request.headers.contains_key(AUTHORIZATION) {
        (app.authenticate(&request.headers, peer(request))?, None)
    } else {
        let (caller, login) = Login::resume(app, &request.headers).await?.ok_or(Denial::Missing)?;
        (caller, Some(login))
    };
    Visitor::new(app, caller, login).await
}

/// Pub/Sub cannot be given a header. An address ends up in its settings and in proxies' logs, so only a token
/// that can do nothing else is taken from there.
fn identify_sender(app: &App, request: &Parts) -> Result<Caller, Denial> {
    let Some(secret) = secret_in_address(request) else {
        let secret = presented_secret(&request.headers).ok_or(Denial::Missing)?;
        return app.check_senders_secret(&secret, peer(request));
    };
    let caller = app.check_senders_secret(&secret, peer(request))?;
    if caller.role == Role::Events { Ok(caller) } else { Err(Denial::TooStrongForAnAddress) }
}

fn secret_in_address(request: &Parts) -> Option<SecretString> {
    let query = request.uri.query().filter(|_| request.uri.path() == api::events::PATH)?;
    // Not read as a form: a token in Base64 is pasted as it is, and its pluses are no spaces.
    let secret = query.split('&').find_map(|pair| pair.strip_prefix("token="))?;
    Some(percent_encoding::percent_decode_str(secret).decode_utf8_lossy().into_owned().into())
}

fn peer(request: &Parts) -> IpAddr {
    request.extensions.get::<ConnectInfo<SocketAddr>>().map_or([0; 4].into(), |peer| peer.ip())
}

/// A foreign name is how another site's page would reach a server inside the network. A program
/// that sends a token from another machine may use any name, such as that of a cluster's service.
fn check_host(app: &App, request: &Parts) -> Result<(), Problem> {
    let authority = request.headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = authority.map(|authority| authority.host().to_lowercase()).unwrap_or_default();
    let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    let has_token = request.headers.contains_key(AUTHORIZATION) || secret_in_address(request).is_some();
    let is_program = has_token && !app.settings.listen.ip().is_loopback();
    if is_address || is_program || host == "localhost" || app.settings.allowed_hosts.contains(&host) {
        return Ok(());
    }
    let fix =
        format!("this server does not answer to {host:?}; set server.url, or add it to server.allowed_hosts");
    Err(Problem::new(StatusCode::MISDIRECTED_REQUEST, fix))
}

/// A browser says which site a request comes from. Other clients say nothing, and need not.
fn check_origin(app: &App, request: &Parts) -> Result<(), Problem> {
    let text = |name: &str| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_own = |origin: &str| {
        let authority = origin.split_once("://").map(|(_, authority)| authority);
        app.settings.url.as_deref() == Some(origin)
            || authority.is_some_and(|own| Some(own) == text(HOST.as_str()))
    };
    let is_same_site = match text("sec-fetch-site") {
        Some(site) => matches!(site, "same-origin" | "none"),
        None => text(ORIGIN.as_str()).is_none_or(is_own),
    };
    match is_same_site {
        true => Ok(()),
        false => Err(Problem::new(StatusCode::FORBIDDEN, "this request comes from another site's page")),
    }
}
