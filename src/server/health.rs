//! `/healthz`, `/readyz` and `/metrics`. The probes need no token, and say nothing of the estate.

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::App;
use super::guard::MetricsReader;
use crate::monitor::health::Unhealthy;
use crate::monitor::metrics;

const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub fn routes() -> Router<App> {
    Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
}

async fn health(State(app): State<App>) -> (StatusCode, String) {
    probe(app.monitor.health.liveness())
}

async fn readiness(State(app): State<App>) -> (StatusCode, String) {
    probe(app.monitor.health.readiness())
}

async fn scrape(MetricsReader(context): MetricsReader, State(app): State<App>) -> Response {
    match metrics::scrape(&app.monitor, &context).await {
        Ok(text) => ([(CONTENT_TYPE, PROMETHEUS_TEXT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

fn probe(outcome: Result<(), Unhealthy>) -> (StatusCode, String) {
    match outcome {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
    }
}
