//! What a request must pass before it reaches a page, the API or the metrics.

use std::net::{IpAddr, SocketAddr};

use axum::Router;
use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::request::Parts;
use axum::http::uri::Authority;

use super::App;
use super::access::Caller;
use super::problem::Problem;

/// Extracting it admits any token, and everybody where `open_metrics` is set.
pub struct MayReadMetrics;

impl FromRequestParts<App> for MayReadMetrics {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self, Problem> {
        if !app.settings.open_metrics {
            identify(app, request)?;
        }
        Ok(MayReadMetrics)
    }
}

pub fn routes() -> Router<App> {
    Router::new().fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is nothing at this address"))
}

fn identify(app: &App, request: &Parts) -> Result<Caller, Problem> {
    if app.is_open() && !request.headers.contains_key(AUTHORIZATION) {
        return check_host(app, request).map(|()| Caller::anonymous());
    }
    Ok(app.authenticate(&request.headers, peer(request))?)
}

fn peer(request: &Parts) -> IpAddr {
    request.extensions.get::<ConnectInfo<SocketAddr>>().map_or([0; 4].into(), |peer| peer.ip())
}

/// A foreign name is how another site's page would reach a server on loopback.
fn check_host(app: &App, request: &Parts) -> Result<(), Problem> {
    let authority = request.headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = authority.map(|authority| authority.host().to_lowercase()).unwrap_or_default();
    let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if is_address || host == "localhost" || app.settings.allowed_hosts.contains(&host) {
        return Ok(());
    }
    let fix = format!("this server does not answer to {host:?}; add it to server.allowed_hosts");
    Err(Problem::new(StatusCode::MISDIRECTED_REQUEST, fix))
}
