//! A stand-in for Google's `entries:list` on loopback, with the two services that give out tokens. It keeps the
//! documented limits: 100 names, 20,000 characters of filter, 1,000 entries a page, and 60 calls a minute.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use chrono::{DateTime, Utc};
use regex::Regex;
use serde_json::{Value, json};

use super::stand_in::{Cursors, Rate, Server, Trouble, Troubles};

pub struct GoogleLogging {
    server: Server,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
pub struct Log {
    pub entries: Vec<Value>,
    /// The bearer token of each call.
    pub callers: Vec<String>,
    pub troubles: Troubles,
    rate: Rate,
    cursors: Cursors,
}

/// A change that `who` made to a firewall rule just now, in the console.
pub fn entry(who: &str, project: &str, firewall: &str) -> Value {
    json!({
        "insertId": uuid::Uuid::new_v4().to_string(),
        "logName": format!("projects/{project}/logs/cloudaudit.googleapis.com%2Factivity"),
        "timestamp": Utc::now(),
        "resource": { "type": "gce_firewall_rule", "labels": { "project_id": project } },
        "protoPayload": {
            "@type": "type.googleapis.com/google.cloud.audit.AuditLog",
            "authenticationInfo": { "principalEmail": who },
            "requestMetadata": { "callerSuppliedUserAgent": "Mozilla/5.0" },
            "serviceName": "compute.googleapis.com",
            "methodName": "v1.compute.firewalls.patch",
            "resourceName": format!("projects/{project}/global/firewalls/{firewall}"),
        },
    })
}

impl GoogleLogging {
    /// `/token` gives a user the token `user`, and `/v1` gives `ACCOUNT for TOKEN` to whoever impersonates.
    pub fn start() -> GoogleLogging {
        let log = Arc::<Mutex<Log>>::default();
        let routes = Router::new()
            .route(
                "/token",
                post(async || {
                    Json(json!({ "access_token": "user", "token_type": "Bearer", "expires_in": 3600 }))
                }),
            )
            .route("/v1/projects/-/serviceAccounts/{call}", post(impersonate))
            .route("/v2/entries:list", post(list))
            .with_state(log.clone());
        GoogleLogging { server: Server::start(routes), log }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")
}

fn refuse(code: StatusCode, status: &str) -> Response {
    (code, Json(json!({ "error": { "code": code.as_u16(), "status": status } }))).into_response()
}

async fn impersonate(Path(call): Path<String>, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    match call.strip_suffix(":generateAccessToken").zip(bearer(&headers)).filter(|_| body["scope"].is_array())
    {
        Some((account, token)) => {
            Json(json!({ "accessToken": format!("{account} for {token}") })).into_response()
        }
        None => refuse(StatusCode::BAD_REQUEST, "INVALID_ARGUMENT"),
    }
}

async fn list(
    State(log): State<Arc<Mutex<Log>>>,
    headers: HeaderMap,
    Json(mut query): Json<Value>,
) -> Response {
    let Some(caller) = bearer(&headers) else { return refuse(StatusCode::UNAUTHORIZED, "UNAUTHENTICATED") };
    let trouble = {
        let mut log = log.lock().unwrap();
        log.callers.push(caller.to_owned());
        if log.rate.admits(60, Duration::from_secs(60)) {
            log.troubles.take()
        } else {
            Some(Trouble::Throttle)
        }
    };
    let size = match trouble {
        Some(Trouble::Deny) => return refuse(StatusCode::FORBIDDEN, "PERMISSION_DENIED"),
        Some(Trouble::Throttle) => return refuse(StatusCode::TOO_MANY_REQUESTS, "RESOURCE_EXHAUSTED"),
        Some(Trouble::Fail) => return refuse(StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL"),
        Some(Trouble::Hang) => std::future::pending().await,
        Some(Trouble::EmptyPage) => 0,
        None => query["pageSize"].as_u64().unwrap_or(50) as usize,
    };
    let mut log = log.lock().unwrap();
    let token = query.as_object_mut().unwrap().remove("pageToken");
    let matches = log.matching(&query).filter(|_| size <= 1000);
    match matches.and_then(|all| log.cursors.page(query, token.as_ref().and_then(Value::as_str), all, size)) {
        Some((entries, token)) => {
            // Google leaves out whatever is empty.
            let mut answer = json!({ "entries": entries, "nextPageToken": token });
            answer.as_object_mut().unwrap().retain(|_, value| !value.is_null() && *value != json!([]));
            Json(answer).into_response()
        }
        None => refuse(StatusCode::BAD_REQUEST, "INVALID_ARGUMENT"),
    }
}

impl Log {
    /// `None` for a query that the service refuses, or whose filter is beyond this stand-in.
    fn matching(&self, query: &Value) -> Option<Vec<Value>> {
        let owners = query["resourceNames"].as_array().filter(|names| (1..=100).contains(&names.len()))?;
        let filter = query["filter"].as_str().filter(|filter| filter.len() <= 20_000)?;
        let form = Regex::new(r#"^logName="([^"]+)" AND timestamp>="([^"]+)"(?: AND \((.+)\))?$"#).unwrap();
        let parts = form.captures(filter)?;
        let start: DateTime<Utc> = parts[2].parse().ok()?;
        let tests = parts.get(3).into_iter().flat_map(|tests| tests.as_str().split(" OR "));
        let names = tests.map(|test| test.strip_prefix("protoPayload.resourceName:\"")?.strip_suffix('"'));
        let names: Vec<_> = names.collect::<Option<_>>()?;
        let is_wanted = |entry: &&Value| {
            let resource = entry["protoPayload"]["resourceName"].as_str().unwrap();
            entry["logName"] == parts[1]
                && owners.iter().any(|owner| parts[1].starts_with(&format!("{}/", owner.as_str().unwrap())))
                && entry["timestamp"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap() >= start
                && (names.is_empty() || names.iter().any(|name| resource.contains(name)))
        };
        let mut entries: Vec<_> = self.entries.iter().filter(is_wanted).cloned().collect();
        if query["orderBy"] == "timestamp desc" {
            entries.reverse();
        }
        Some(entries)
    }
}
