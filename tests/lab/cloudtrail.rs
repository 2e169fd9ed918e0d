//! A stand-in for CloudTrail's `LookupEvents` on loopback, which moto lacks. It keeps the documented limits: one
//! attribute, 50 events a page, newest first, 90 days, one region, and two calls a second. It checks no signature.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

use super::stand_in::{Cursors, Rate, Server, Trouble, Troubles};

/// Moto's, too.
pub const ACCOUNT: &str = "123456789012";
const TARGET: &str = "com.amazonaws.cloudtrail.v20131101.CloudTrail_20131101.LookupEvents";

pub struct CloudTrail {
    server: Server,
    history: Arc<Mutex<History>>,
}

/// One request, whatever came of it.
#[derive(Debug, Clone)]
pub struct Call {
    pub access_key: String,
    /// The one that it was signed for.
    pub region: String,
    pub body: Value,
    /// Whether it went over the rate.
    pub was_too_soon: bool,
}

#[derive(Default)]
struct History {
    records: Vec<Value>,
    calls: Vec<Call>,
    troubles: Troubles,
    rates: BTreeMap<String, Rate>,
    cursors: Cursors,
}

/// A successful write that `who` made just now in us-east-1, from the console, signed in by SSO.
/// `service` is as `ec2`. Change any field before adding it.
pub fn record(who: &str, service: &str, action: &str, parameters: Value) -> Value {
    let role = "AWSReservedSSO_Admin_0123456789abcdef";
    json!({
        "eventVersion": "1.09",
        "eventID": uuid::Uuid::new_v4().to_string(),
        "eventTime": Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true),
        "eventType": "AwsApiCall",
        "eventCategory": "Management",
        "eventSource": format!("{service}.amazonaws.com"),
        "eventName": action,
        "awsRegion": "us-east-1",
        "recipientAccountId": ACCOUNT,
        "readOnly": false,
        "userAgent": "AWS Internal",
        "sessionCredentialFromConsole": "true",
        "userIdentity": {
            "type": "AssumedRole",
            "accountId": ACCOUNT,
            "principalId": format!("AROAEXAMPLE:{who}"),
            "arn": format!("arn:aws:sts::{ACCOUNT}:assumed-role/{role}/{who}"),
            "sessionContext": { "sessionIssuer": {
                "type": "Role",
                "userName": role,
                "arn": format!("arn:aws:iam::{ACCOUNT}:role/aws-reserved/sso.amazonaws.com/{role}"),
            } },
        },
        "requestParameters": parameters,
        "responseElements": null,
    })
}

impl CloudTrail {
    pub fn start() -> CloudTrail {
        let history = Arc::<Mutex<History>>::default();
        let routes = Router::new().route("/", post(lookup_events)).with_state(history.clone());
        CloudTrail { server: Server::start(routes), history }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The variable that points a client here, for CloudTrail alone.
    pub fn env(&self) -> [(String, String); 1] {
        [("AWS_ENDPOINT_URL_CLOUDTRAIL".to_owned(), self.url())]
    }

    pub fn add(&self, record: Value) {
        self.history().records.push(record);
    }

    pub fn calls(&self) -> Vec<Call> {
        self.history().calls.clone()
    }

    /// Troubles one request. Each further call troubles one more.
    pub fn fail_next(&self, trouble: Trouble) {
        self.history().troubles.next.push_back(trouble);
    }

    pub fn fail_until_recovered(&self, trouble: Trouble) {
        self.history().troubles.lasting = Some(trouble);
    }

    pub fn recover(&self) {
        self.history().troubles.lasting = None;
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap()
    }
}

async fn lookup_events(
    State(history): State<Arc<Mutex<History>>>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let answer = history.lock().unwrap().answer(&headers, &body);
    match answer {
        Ok(Some(response)) => response,
        Ok(None) => std::future::pending().await,
        Err(name) => {
            (StatusCode::BAD_REQUEST, Json(json!({ "__type": name, "message": "refused" }))).into_response()
        }
    }
}

impl History {
    /// `None` to hang. An error is the name of an exception.
    fn answer(&mut self, headers: &HeaderMap, body: &str) -> Result<Option<Response>, &'static str> {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let credential = header("authorization").strip_prefix("AWS4-HMAC-SHA256 Credential=");
        let scope: Vec<_> = credential.ok_or("MissingAuthenticationTokenException")?.split('/').collect();
        let [access_key, _date, region, "cloudtrail", ..] = scope[..] else {
            return Err("InvalidSignatureException");
        };
        if header("x-amz-target") != TARGET || header("content-type") != "application/x-amz-json-1.1" {
            return Err("UnknownOperationException");
        }
        let mut query: Value = serde_json::from_str(body).or(Err("SerializationException"))?;
        let was_too_soon =
            !self.rates.entry(region.to_owned()).or_default().admits(2, Duration::from_secs(1));
        self.calls.push(Call {
            access_key: access_key.into(),
            region: region.into(),
            body: query.clone(),
            was_too_soon,
        });

        let size = match if was_too_soon { Some(Trouble::Throttle) } else { self.troubles.take() } {
            Some(Trouble::Deny) => return Err("AccessDeniedException"),
            Some(Trouble::Throttle) => return Err("ThrottlingException"),
            Some(Trouble::Fail) => {
                return Ok(Some((StatusCode::INTERNAL_SERVER_ERROR, Html("<h1>500</h1>")).into_response()));
            }
            Some(Trouble::Hang) => return Ok(None),
            Some(Trouble::EmptyPage) => 0,
            None => match query["MaxResults"].as_u64().unwrap_or(50) {
                size @ 1..=50 => size as usize,
                _ => return Err("InvalidMaxResultsException"),
            },
        };
        let token = query.as_object_mut().and_then(|query| query.remove("NextToken"));
        let matches = self.matching(&query, region)?;
        let page = self.cursors.page(query, token.as_ref().and_then(Value::as_str), matches, size);
        let (events, token) = page.ok_or("InvalidNextTokenException")?;
        let mut answer = json!({ "Events": events });
        if let Some(token) = token {
            answer["NextToken"] = token.into();
        }
        Ok(Some(Json(answer).into_response()))
    }

    fn matching(&self, query: &Value, region: &str) -> Result<Vec<Value>, &'static str> {
        let now = Utc::now();
        let time = |name: &str| query[name].as_f64().map(|seconds| seconds as i64);
        let (start, end) = (time("StartTime").unwrap_or(0), time("EndTime").unwrap_or(now.timestamp()));
        if start > end {
            return Err("InvalidTimeRangeException");
        }
        let window = start.max((now - TimeDelta::days(90)).timestamp())..=end;
        let mut events: Vec<_> =
            self.records.iter().rev().filter(|it| it["awsRegion"] == region).map(listed).collect();
        events.retain(|event| window.contains(&event["EventTime"].as_i64().unwrap()));
        events.sort_by_key(|event| -event["EventTime"].as_i64().unwrap());
        let attribute = match query["LookupAttributes"].as_array().map_or(&[][..], Vec::as_slice) {
            [] => return Ok(events),
            [one] => one["AttributeKey"].as_str().zip(one["AttributeValue"].as_str()),
            _ => None,
        };
        match attribute.filter(|(_, value)| (1..=2000).contains(&value.len())) {
            Some((key @ ("ResourceName" | "ResourceType"), value)) => {
                events
                    .retain(|event| event["Resources"].as_array().unwrap().iter().any(|it| it[key] == value));
            }
            Some((
                key @ ("EventId" | "EventName" | "ReadOnly" | "Username" | "EventSource" | "AccessKeyId"),
                value,
            )) => {
                events.retain(|event| event[key] == value);
            }
            _ => return Err("InvalidLookupAttributesException"),
        }
        Ok(events)
    }
}

/// The real service indexes some names of some services. This one indexes only these parameters.
fn listed(record: &Value) -> Value {
    let names =
        ["groupId", "instanceId", "bucketName", "roleName"].map(|name| &record["requestParameters"][name]);
    let resources = names.into_iter().filter(|name| name.is_string());
    json!({
        "EventId": record["eventID"],
        "EventName": record["eventName"],
        "EventSource": record["eventSource"],
        "EventTime": record["eventTime"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap().timestamp(),
        "ReadOnly": (record["readOnly"] == true).to_string(),
        "Username": record["userIdentity"]["userName"],
        "AccessKeyId": record["userIdentity"]["accessKeyId"],
        "Resources": Vec::from_iter(resources.map(|name| json!({ "ResourceType": null, "ResourceName": name }))),
        "CloudTrailEvent": record.to_string(),
    })
}
