//! `/state/NAME`: the engines' `http` backend, and what `driftd apply` and scans add to it.
//!
//! An engine takes 404 for "no state yet" and plans to create everything, so nothing here answers it.

use std::net::SocketAddr;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router};
use base64::Engine;
use md5::{Digest, Md5};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::App;
use super::problem::Problem;
use crate::graph::address::Address;
use crate::hosted::model::protocol::{Holder, STATUS_TYPE};
use crate::hosted::model::{Document, DocumentError};
use crate::hosted::service::http_backend::LockInfo;
use crate::hosted::service::runs::RunName;
use crate::hosted::service::{Host, Upload};
use crate::ops::OpError;

const LONGEST_ID: usize = 200;

pub fn routes() -> Router<App> {
    Router::new().route("/state", any(serve)).route("/state/", any(serve)).route("/state/{*rest}", any(serve))
}

async fn serve(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    // A task of its own, so that a client that hangs up does not cut a write off from its alert.
    let answered = tokio::spawn(answer(app, peer, request)).await;
    let mut response = answered.unwrap_or_else(|panic| Err(Problem::internal(panic))).into_response();
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

async fn answer(app: App, peer: SocketAddr, request: Request) -> Result<Response, Problem> {
    let (request, body) = request.into_parts();
    let caller = app.authenticate_engine(&request.headers, peer.ip()).await?;
    let steps: Vec<&str> = request.uri.path().split('/').filter(|step| !step.is_empty()).skip(1).collect();
    let (name, steps) = steps.split_first().map_or(("", &[][..]), |(name, steps)| (*name, steps));
    let context = app.context_of(&caller);
    if !caller.may_use_state(name) || context.config.hosted_states.iter().all(|state| state.name != name) {
        let problem = format!("the token {} reaches no hosted state called {name:?}", caller.name);
        return Err(Problem::new(StatusCode::FORBIDDEN, problem));
    }
    let host = Host::open(&context, name).map_err(for_an_engine)?;
    let body = read_upload(&request, body, host.max_size).await;
    let outcome = match (steps, body) {
        (_, Err(problem)) => Err(problem),
        (["runs", base, id, steps @ ..], Ok(body)) => match base.parse() {
            Ok(base) => of_a_run(&host, &RunName { base, id: checked_id(id)? }, &request, steps, body).await,
            Err(_) => Err(Problem::bad("a run's address is /state/NAME/runs/VERSION/ID")),
        },
        (_, Ok(body)) => of_the_state(&host, &request, steps, body).await,
    };
    // The engine does not show an answer's body, so the log is where its user finds the reason.
    outcome.inspect_err(|problem| tracing::warn!("{}: {}: {}", host.graph, caller.name, problem.message))
}

async fn of_the_state(
    host: &Host,
    request: &Parts,
    steps: &[&str],
    body: Bytes,
) -> Result<Response, Problem> {
    let wants_status = request.headers.get(ACCEPT).is_some_and(|wanted| wanted == STATUS_TYPE);
    match (request.method.as_str(), steps) {
        ("GET", []) if wants_status => {
            let since = parameter(request, "since").map(|text| text.parse()).transpose();
            let status = host.status(since.map_err(|_| Problem::bad("`since` is a version"))?).await;
            Ok(([(CONTENT_TYPE, STATUS_TYPE)], Json(status.map_err(for_an_engine)?)).into_response())
        }
        ("GET" | "HEAD", []) => snapshot(host, None).await,
        ("GET", ["affected"]) => {
            let address = parameter(request, "address").unwrap_or_default().parse::<Address>();
            let affected = host.affected(&address.map_err(Problem::bad)?).await.map_err(for_an_engine)?;
            Ok(Json(json!({ "affected": affected })).into_response())
        }
        ("POST" | "PUT", []) => {
            let lock = parameter(request, "ID").filter(|id| !id.is_empty());
            stored(
                host.upload(
                    lock.as_deref().map(checked_id).transpose()?,
                    document(body, Document::parse).await?,
                )
                .await,
            )
        }
        ("LOCK", [] | ["lock"]) | ("POST" | "PUT", ["lock"]) => held_by(host.lock(&lock_info(&body)?).await),
        ("UNLOCK", [] | ["lock" | "unlock"]) | ("DELETE", ["lock"]) => {
            let info = if body.is_empty() { LockInfo::default() } else { lock_info(&body)? };
            held_by(host.unlock(&info).await)
        }
        _ => Err(unknown(request)),
    }
}

async fn of_a_run(
    host: &Host,
    run: &RunName<'_>,
    request: &Parts,
    steps: &[&str],
    body: Bytes,
) -> Result<Response, Problem> {
    let done = match (request.method.as_str(), steps) {
        ("GET", []) => return snapshot(host, Some(run.base)).await,
        ("POST", []) => {
            return stored(host.upload_run(run, document(body, Document::parse).await?, false).await);
        }
        ("POST", ["errored"]) => {
            return stored(host.upload_run(run, document(body, Document::parse_errored).await?, true).await);
        }
        ("POST", ["claim"]) => {
            let refusal = host.claim(run, &parse(&body, "a claim")?).await.map_err(for_an_engine)?;
            return Ok(Json(refusal).into_response());
        }
        ("LOCK", []) => match host.lock_run(run, &lock_info(&body)?).await {
            // Of a holder, some engines show only the ID.
            Err(OpError::Busy(why)) => {
                return Ok((StatusCode::LOCKED, Json(json!({ "ID": why }))).into_response());
            }
            outcome => outcome,
        },
        ("UNLOCK", []) => host.unlock_run(run, &lock_info(&body)?).await,
        ("POST", ["heartbeat"]) => host.heartbeat(run).await,
        ("POST", ["end"]) => host.end(run, parse(&body, "a run's ending")?).await,
        _ => return Err(unknown(request)),
    };
    done.map(|()| Json(()).into_response()).map_err(for_an_engine)
}

async fn snapshot(host: &Host, version: Option<i64>) -> Result<Response, Problem> {
    Ok(match host.read(version).await.map_err(for_an_engine)? {
        Some(text) => ([(CONTENT_TYPE, "application/json")], text).into_response(),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

fn stored(upload: Result<Upload, OpError>) -> Result<Response, Problem> {
    match upload.map_err(for_an_engine)? {
        Upload::Stored(version) => Ok(Json(json!({ "version": version })).into_response()),
        Upload::Kept(why) => Err(Problem::new(StatusCode::CONFLICT, why)),
        Upload::Refused(why) => Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, why)),
    }
}

/// The first holder, as the engine expects a lock to be described.
fn held_by(holders: Result<Vec<Holder>, OpError>) -> Result<Response, Problem> {
    let holders = holders.map_err(for_an_engine)?;
    let Some(first) = holders.first() else { return Ok(StatusCode::OK.into_response()) };
    let all: Vec<String> = holders.iter().map(Holder::to_string).collect();
    let info = json!({
        "ID": first.id, "Operation": first.operation, "Who": first.who, "Created": first.since,
        "Info": all.join(". Also, "), "Version": "", "Path": "",
    });
    Ok((StatusCode::LOCKED, Json(info)).into_response())
}

async fn read_upload(request: &Parts, body: Body, limit: u64) -> Result<Bytes, Problem> {
    let too_large = || {
        let problem = format!("the upload is over the limit of {limit} bytes; raise the state's `max_size`");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, problem)
    };
    let announced =
        request.headers.get(CONTENT_LENGTH).and_then(|size| size.to_str().ok()?.parse::<u64>().ok());
    if announced.is_some_and(|size| size > limit) {
        return Err(too_large());
    }
    let bytes = to_bytes(body, usize::try_from(limit).unwrap_or(usize::MAX)).await;
    let bytes = bytes.map_err(|_| {
        if announced.is_some() { Problem::bad("the upload was cut off") } else { too_large() }
    })?;
    match request.headers.get("content-md5") {
        Some(sum) if *sum != base64::engine::general_purpose::STANDARD.encode(Md5::digest(&bytes)) => {
            Err(Problem::bad("the upload does not match its Content-MD5"))
        }
        _ => Ok(bytes),
    }
}

async fn document(
    body: Bytes,
    read: fn(&str) -> Result<Document, DocumentError>,
) -> Result<Document, Problem> {
    let parse = move || {
        let text = std::str::from_utf8(&body).map_err(|_| Problem::bad("the state is not UTF-8"))?;
        read(text).map_err(Problem::bad)
    };
    tokio::task::spawn_blocking(parse).await.map_err(|_| Problem::bad("the state cannot be read"))?
}

fn lock_info(body: &[u8]) -> Result<LockInfo, Problem> {
    let info: LockInfo = parse(body, "a lock's description")?;
    checked_id(&info.id)?;
    Ok(info)
}

fn checked_id(id: &str) -> Result<&str, Problem> {
    match id.is_empty() || id.len() > LONGEST_ID || id.contains(char::is_control) {
        true => Err(Problem::bad(format!("a lock's ID is a line of at most {LONGEST_ID} bytes"))),
        false => Ok(id),
    }
}

/// The parser's own message is left out, since it can quote a value.
fn parse<T: DeserializeOwned>(body: &[u8], what: &str) -> Result<T, Problem> {
    serde_json::from_slice(body).map_err(|_| Problem::bad(format!("the body is not {what}")))
}

fn parameter(request: &Parts, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(request.uri.query()?.as_bytes());
    pairs.find(|(own, _)| own == name).map(|(_, value)| value.into_owned())
}

fn unknown(request: &Parts) -> Problem {
    let fix = "use /state/NAME as the backend's address, lock_address and unlock_address";
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does nothing here; {fix}", request.method))
}

/// Engines try again after a 5xx, so whatever may pass gets one. 409 is kept for an upload that was kept.
fn for_an_engine(error: OpError) -> Problem {
    let status = match error {
        OpError::NotFound(_) => StatusCode::BAD_REQUEST,
        OpError::Busy(_) => StatusCode::PRECONDITION_FAILED,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    Problem::new(status, error.to_string())
}
