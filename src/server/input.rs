//! Queries, forms and bodies, read within their limits.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::problem::Problem;

pub const LONGEST_BODY: usize = 64 << 10;
/// A plan's JSON, for the gate.
pub const LONGEST_PLAN: usize = 64 << 20;
/// Kubernetes sends 400 audit events at once, each with its objects if the policy asks for them.
pub const LONGEST_BATCH: usize = 32 << 20;
const LONGEST_TEXT: usize = 2000;
const BODY_PATIENCE: Duration = Duration::from_secs(60);

/// A request's query, read by [`fields`].
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, State: Sync> FromRequestParts<State> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &State) -> Result<Self, Problem> {
        fields(request.uri.query().unwrap_or_default().as_bytes()).map(Query)
    }
}

pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Problem> {
    match tokio::time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, limit)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) => Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body was cut off, or is over this route's limit of {} KiB", limit >> 10),
        )),
        Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took over a minute to arrive")),
    }
}

/// A query or a form. A field that was left blank counts as left out.
pub fn fields<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, Problem> {
    let mut filled = form_urlencoded::Serializer::new(String::new());
    for (name, value) in form_urlencoded::parse(encoded).filter(|(_, value)| !value.trim().is_empty()) {
        check_text(&name, &value)?;
        filled.append_pair(&name, &value);
    }
    serde_urlencoded::from_str(&filled.finish())
        .map_err(|error| Problem::bad(format!("bad parameters: {error}")))
}

/// An empty body counts as `{}`.
pub fn json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let body =
        if body.trim_ascii().is_empty() { b"{}" } else { body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body) };
    serde_json::from_slice(body)
        .map_err(|error| Problem::bad(format!("the body is not the JSON that this route takes: {error}")))
}

/// What is stored ends up in terminals and alerts too.
pub fn check_text(name: &str, text: &str) -> Result<(), Problem> {
    if text.chars().count() > LONGEST_TEXT || text.contains(char::is_control) {
        return Err(Problem::bad(format!("write `{name}` as one line of at most {LONGEST_TEXT} characters")));
    }
    Ok(())
}

pub fn checked_reason(reason: Option<String>) -> Result<Option<String>, Problem> {
    let reason = reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty());
    check_text("reason", reason.as_deref().unwrap_or_default()).map(|()| reason)
}
