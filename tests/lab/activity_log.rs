//! A stand-in for an Azure cloud on loopback, with Entra ID and the Activity Log. It takes only the documented
//! filters, 90 days back, and pages by `nextLink`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use chrono::{DateTime, TimeDelta, Utc};
use regex::Regex;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::stand_in::{Cursors, Server, Trouble, Troubles};

pub const SUBSCRIPTION: &str = "00000000-0000-0000-0000-00000000000a";
const SECRET: &str = "entra-client-secret";
const TOKEN: &str = "resource-manager-token";
const PAGE_SIZE: usize = 200;
const PATH: &str = "providers/Microsoft.Insights/eventtypes/management/values";

pub struct ActivityLog {
    server: Server,
    log: Arc<Mutex<Log>>,
    folder: TempDir,
}

#[derive(Default)]
pub struct Log {
    pub entries: Vec<Value>,
    /// Of each first page that was asked for.
    pub filters: Vec<String>,
    pub troubles: Troubles,
    /// Where `nextLink` leads, if not back here.
    pub links_to: Option<String>,
    cursors: Cursors,
}

/// A write that `who` made just now, in the portal.
pub fn entry(who: &str, resource_id: &str) -> Value {
    let parts: Vec<_> = resource_id.split('/').collect();
    let action = format!("{}/{}/write", parts[6], parts[7]);
    json!({
        "eventDataId": uuid::Uuid::new_v4().to_string(),
        "correlationId": uuid::Uuid::new_v4().to_string(),
        "eventTimestamp": Utc::now(),
        "category": { "value": "Administrative" },
        "caller": who,
        "claims": { "appid": "c44b4083-3bb0-49c1-b47d-974e53cbdf3c" },
        "authorization": { "action": action, "scope": resource_id },
        "operationName": { "value": action },
        "status": { "value": "Succeeded" },
        "subscriptionId": parts[2],
        "resourceGroupName": parts[4],
        "resourceId": resource_id,
    })
}

impl ActivityLog {
    pub fn start() -> ActivityLog {
        let (log, folder) = (Arc::<Mutex<Log>>::default(), TempDir::new().unwrap());
        let routes = Router::new()
            .route("/metadata/endpoints", get(describe))
            .route("/tenant/oauth2/v2.0/token", post(issue_token))
            .route(&format!("/subscriptions/{{subscription}}/{PATH}"), get(list))
            .with_state(log.clone());
        ActivityLog { server: Server::start_secure(routes, folder.path()), log, folder }
    }

    /// The environment that signs the provider in here.
    pub fn env(&self) -> Vec<(String, String)> {
        [
            ("ARM_METADATA_HOSTNAME", self.server.address().to_string().as_str()),
            ("SSL_CERT_FILE", self.folder.path().join("cert.pem").to_str().unwrap()),
            ("ARM_TENANT_ID", "tenant"),
            ("ARM_CLIENT_ID", "client"),
            ("ARM_CLIENT_SECRET", SECRET),
            ("ARM_USE_CLI", "false"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }
}

fn own_url(headers: &HeaderMap) -> String {
    format!("https://{}", headers["host"].to_str().unwrap())
}

async fn describe(headers: HeaderMap) -> Json<Value> {
    let own = own_url(&headers);
    let authentication = json!({ "loginEndpoint": own, "audiences": [own] });
    Json(
        json!({ "resourceManager": own, "authentication": authentication, "suffixes": { "storage": "lab.test" } }),
    )
}

async fn issue_token(form: String) -> Response {
    if !form.contains(&format!("client_secret={SECRET}")) {
        return (StatusCode::UNAUTHORIZED, Json(json!({ "error": "invalid_client" }))).into_response();
    }
    Json(json!({ "token_type": "Bearer", "expires_in": 3600, "ext_expires_in": 3600, "access_token": TOKEN }))
        .into_response()
}

async fn list(
    State(log): State<Arc<Mutex<Log>>>,
    Path(subscription): Path<String>,
    Query(query): Query<BTreeMap<String, String>>,
    headers: HeaderMap,
) -> Response {
    let refuse =
        |status: StatusCode, code: &str| (status, Json(json!({ "error": { "code": code } }))).into_response();
    if headers.get("authorization").is_none_or(|given| *given != format!("Bearer {TOKEN}")) {
        return refuse(StatusCode::UNAUTHORIZED, "InvalidAuthenticationToken");
    }
    let trouble = log.lock().unwrap().troubles.take();
    let size = match trouble {
        Some(Trouble::Deny) => return refuse(StatusCode::FORBIDDEN, "AuthorizationFailed"),
        Some(Trouble::Throttle) => {
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response();
        }
        Some(Trouble::Fail) => return refuse(StatusCode::INTERNAL_SERVER_ERROR, "InternalServerError"),
        Some(Trouble::Hang) => std::future::pending().await,
        Some(Trouble::EmptyPage) => 0,
        None => PAGE_SIZE,
    };
    let mut log = log.lock().unwrap();
    let token = query.get("$skipToken").map(String::as_str);
    log.filters.extend(query.get("$filter").cloned());
    let matches = match token {
        Some(_) => Some(Vec::new()),
        None => query.get("$filter").and_then(|filter| log.matching(&subscription, filter)),
    };
    let matches = matches.filter(|_| query.get("api-version").is_some_and(|version| version == "2015-04-01"));
    let Some((entries, token)) =
        matches.and_then(|all| log.cursors.page(json!(subscription), token, all, size))
    else {
        return refuse(StatusCode::BAD_REQUEST, "BadRequest");
    };
    let host = log.links_to.clone().unwrap_or_else(|| own_url(&headers));
    let link = token.map(|it| {
        format!("{host}/subscriptions/{subscription}/{PATH}?api-version=2015-04-01&$skipToken={it}")
    });
    Json(json!({ "value": entries, "nextLink": link })).into_response()
}

impl Log {
    /// `None` for a filter that the service refuses.
    fn matching(&self, subscription: &str, filter: &str) -> Option<Vec<Value>> {
        let form = "^eventTimestamp ge '([^']+)' and eventTimestamp le '([^']+)'\
                    (?: and (resourceGroupName|resourceUri|correlationId) eq '([^']+)')?$";
        let parts = Regex::new(form).unwrap().captures(filter)?;
        let window = parts[1].parse::<DateTime<Utc>>().ok()?..=parts[2].parse().ok()?;
        (*window.start() > Utc::now() - TimeDelta::days(90)).then_some(())?;
        let narrowing = parts.get(3).map(|field| (field.as_str().replace("Uri", "Id"), &parts[4]));
        let is_wanted = |entry: &&Value| {
            let text = |field: &str| entry[field].as_str().unwrap();
            text("subscriptionId") == subscription
                && window.contains(&text("eventTimestamp").parse::<DateTime<Utc>>().unwrap())
                && narrowing.as_ref().is_none_or(|(field, value)| text(field).eq_ignore_ascii_case(value))
        };
        Some(self.entries.iter().rev().filter(is_wanted).cloned().collect())
    }
}
