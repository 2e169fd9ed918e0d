//! The route to which clouds and clusters push their audit events.

use std::borrow::Cow;

use axum::http::header::ALLOW;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::catalog::{Call, Payload, Reply};
use crate::ops::events::{Intake, take_in};
use crate::server::input::LONGEST_BATCH;
use crate::server::problem::Problem;

pub const PATH: &str = "/api/v1/events";
const VALIDATION_EVENT: &str = "Microsoft.EventGrid.SubscriptionValidationEvent";
const REQUEST_ORIGIN: HeaderName = HeaderName::from_static("webhook-request-origin");
const ALLOWED_ORIGIN: HeaderName = HeaderName::from_static("webhook-allowed-origin");
const ALLOWED_RATE: HeaderName = HeaderName::from_static("webhook-allowed-rate");

/// The guard has read the token. Senders add parameters of their own, so none is refused.
#[derive(Deserialize)]
pub(super) struct SenderQuery {}

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Events(Value);

#[derive(Serialize, JsonSchema)]
pub(super) struct EventReceipt {
    #[serde(flatten)]
    intake: Intake,
    /// The answer to Event Grid's validation event.
    #[serde(rename = "validationResponse", skip_serializing_if = "Option::is_none")]
    validation_response: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Consent {
    #[serde(skip)]
    origin: Option<HeaderValue>,
}

pub(super) async fn take(call: Call<SenderQuery, Events>) -> Result<EventReceipt, Problem> {
    let Events(document) = call.body;
    let validation_response = validation_code(&document);
    let intake = take_in(&call.context, &[document]).await?;
    call.app.monitor.counters.count_events("api", &intake);
    Ok(EventReceipt { intake, validation_response })
}

/// With the CloudEvents schema, Event Grid asks this before it sends anything.
pub(super) async fn allow(call: Call<SenderQuery>) -> Result<Consent, Problem> {
    Ok(Consent { origin: call.headers.get(REQUEST_ORIGIN).cloned() })
}

/// The event also has an address to visit instead, which driftd never does.
fn validation_code(document: &Value) -> Option<String> {
    let event = document.get(0).unwrap_or(document);
    let code = event["data"]["validationCode"].as_str()?;
    (event["eventType"] == VALIDATION_EVENT).then(|| code.to_owned())
}

impl Payload for Events {
    const LIMIT: usize = LONGEST_BATCH;
}

impl JsonSchema for Events {
    fn schema_name() -> Cow<'static, str> {
        "Events".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["object", "array"],
            "description": "CloudTrail records, Event Grid events, a Pub/Sub push or a Kubernetes audit EventList.",
        })
    }
}

impl JsonSchema for SenderQuery {
    fn schema_name() -> Cow<'static, str> {
        "SenderQuery".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let description = "For a sender that cannot set a header. The token must have the role `events`.";
        json_schema!({ "type": "object", "properties": { "token": { "type": "string", "description": description } } })
    }
}

impl Reply for EventReceipt {
    type Body = EventReceipt;
    const STATUSES: &[(&str, &str)] = &[
        ("200", "It was Event Grid's validation event"),
        ("202", "The scans are queued, if the events call for any"),
    ];

    fn parts(self) -> (StatusCode, EventReceipt) {
        (if self.validation_response.is_some() { StatusCode::OK } else { StatusCode::ACCEPTED }, self)
    }
}

impl Reply for Consent {
    type Body = Consent;
    const STATUSES: &[(&str, &str)] = &[("200", "`WebHook-Allowed-Origin` repeats `WebHook-Request-Origin`")];

    fn parts(self) -> (StatusCode, Consent) {
        (StatusCode::OK, self)
    }

    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::from_iter([(ALLOW, HeaderValue::from_static("OPTIONS, POST"))]);
        if let Some(origin) = &self.origin {
            headers.insert(ALLOWED_ORIGIN, origin.clone());
            headers.insert(ALLOWED_RATE, HeaderValue::from_static("*"));
        }
        headers
    }
}
