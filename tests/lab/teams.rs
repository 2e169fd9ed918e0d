//! A stand-in for the webhook of a Teams workflow. As there, a bad card is answered with 202 and never shown.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use serde_json::Value;

use super::Server;

pub const SIGNATURE: &str = "tEaMs-SiG_0123%2Bx%3D";
const PATH: &str = "/workflows/0a1b/triggers/manual/paths/invoke";
const LARGEST_CARD: usize = 20_000;

pub struct Teams {
    server: Server,
    flow: Arc<Mutex<Flow>>,
}

#[derive(Default)]
struct Flow {
    cards: Vec<Value>,
    is_throttled: bool,
}

impl Teams {
    pub fn start() -> Teams {
        let flow = Arc::<Mutex<Flow>>::default();
        Teams {
            server: Server::start(Router::new().route(PATH, post(trigger)).with_state(flow.clone())),
            flow,
        }
    }

    pub fn webhook_url(&self) -> String {
        format!("{}{PATH}?{}", self.server.url(), query())
    }

    pub fn cards(&self) -> Vec<Value> {
        self.flow.lock().unwrap().cards.clone()
    }

    pub fn throttle_next(&self) {
        self.flow.lock().unwrap().is_throttled = true;
    }
}

/// The elements of one type, at any depth.
pub fn elements<'a>(value: &'a Value, kind: &str) -> Vec<&'a Value> {
    match value {
        _ if value["type"] == kind => vec![value],
        Value::Array(items) => items.iter().flat_map(|item| elements(item, kind)).collect(),
        Value::Object(fields) => fields.values().flat_map(|field| elements(field, kind)).collect(),
        _ => Vec::new(),
    }
}

pub fn text_of(card: &Value) -> String {
    let line =
        |block| String::from_iter(elements(block, "TextRun").iter().filter_map(|run| run["text"].as_str()));
    Vec::from_iter(elements(card, "RichTextBlock").into_iter().map(line)).join("\n")
}

fn query() -> String {
    format!("api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig={SIGNATURE}")
}

async fn trigger(State(flow): State<Arc<Mutex<Flow>>>, uri: Uri, body: String) -> Response {
    let mut flow = flow.lock().unwrap();
    if uri.query() != Some(&query()) {
        return (StatusCode::UNAUTHORIZED, format!("the signature of {uri} is not valid")).into_response();
    }
    if std::mem::take(&mut flow.is_throttled) {
        return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")]).into_response();
    }
    let Ok(message) = serde_json::from_str::<Value>(&body) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let (attachment, card) = (&message["attachments"][0], &message["attachments"][0]["content"]);
    let encoded_anew =
        body.encode_utf16().map(|unit| if unit > 127 || b"<>&'".contains(&(unit as u8)) { 6 } else { 1 });
    if message["type"] == "message"
        && attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        && (card["type"] == "AdaptiveCard" && card["version"] == "1.4")
        && encoded_anew.sum::<usize>() < LARGEST_CARD
    {
        flow.cards.push(card.clone());
    }
    StatusCode::ACCEPTED.into_response()
}
