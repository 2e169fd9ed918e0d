//! A stand-in for Slack on loopback: an incoming webhook, the Web API methods that a bot posts
//! with, and Socket Mode. It refuses what Slack refuses, in the way that Slack does.

mod socket_mode;

use std::collections::VecDeque;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use self::socket_mode::SocketMode;
pub use self::socket_mode::buttons_of;
use super::stand_in::Rate;

/// The part of the webhook's URL that must never show anywhere.
pub const WEBHOOK_SECRET: &str = "wEbHoOkSeCrEt0123456789";
pub const BOT_TOKEN: &str = "xoxb-lab-bOtToKeN";
pub const APP_TOKEN: &str = "xapp-1-lab-aPpToKeN";
pub const TEAM: &str = "T0LAB";
/// The one conversation that the bot has joined.
pub const CONVERSATION: &str = "#drift";
const CONVERSATION_ID: &str = "C0DRIFT";
/// Slack does not publish its limit on all blocks together, so this is a cautious guess.
const MOST_CHARACTERS_IN_BLOCKS: usize = 13_000;
const MOST_EDITS_A_MINUTE: usize = 50;

/// Serves until dropped.
pub struct Slack {
    address: SocketAddr,
    workspace: Shared,
    _stop: oneshot::Sender<()>,
}

/// How to answer a request, in place of taking it.
#[derive(Debug, Clone)]
pub enum Fault {
    /// An HTTP status and its body.
    Status(u16, &'static str),
    /// 429, with this many seconds in `Retry-After`.
    RateLimited(u64),
    /// The Web API's way to fail: 200, with `ok: false` and this error.
    NotOk(&'static str),
    /// No answer, ever.
    Hang,
}

#[derive(Default)]
struct Workspace {
    messages: Vec<Value>,
    socket_mode: SocketMode,
    edits: Rate,
    requests: usize,
    next_faults: VecDeque<Fault>,
    lasting_fault: Option<Fault>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Workspace>>);

impl Slack {
    pub fn start() -> Slack {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        listener.set_nonblocking(true).expect("a non-blocking socket");
        let address = listener.local_addr().expect("the bound address");
        let workspace = Shared::default();
        let routes = Router::new()
            .route("/services/T0/B0/{secret}", post(webhook))
            .route("/api/{method}", post(web_api))
            .route("/api/apps.connections.open", post(socket_mode::open))
            .route("/link/", get(socket_mode::link))
            .route("/actions/{click}", post(socket_mode::reply))
            .with_state(workspace.clone());
        let (stop, stopped) = oneshot::channel::<()>();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.expect("a runtime").block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).expect("a listener");
                tokio::spawn(axum::serve(listener, routes).into_future());
                let _ = stopped.await;
            });
        });
        Slack { address, workspace, _stop: stop }
    }

    pub fn webhook_url(&self) -> String {
        format!("http://{}/services/T0/B0/{WEBHOOK_SECRET}", self.address)
    }

    pub fn api_url(&self) -> String {
        format!("http://{}/api", self.address)
    }

    /// What a reader of the conversation sees now, oldest first. An update replaces its message.
    pub fn messages(&self) -> Vec<Value> {
        self.workspace.lock().messages.clone()
    }

    /// How many requests arrived, refused ones included.
    pub fn requests(&self) -> usize {
        self.workspace.lock().requests
    }

    /// Fails one request. Each further call fails one more.
    pub fn fail_next(&self, fault: Fault) {
        self.workspace.lock().next_faults.push_back(fault);
    }

    pub fn fail_until_recovered(&self, fault: Fault) {
        self.workspace.lock().lasting_fault = Some(fault);
    }

    pub fn recover(&self) {
        self.workspace.lock().lasting_fault = None;
    }
}

/// All the words that a message shows, one text to a line, with a link as `<URL|LABEL>`. Slack decodes its three
/// entities everywhere but in rich text.
pub fn text_of(message: &Value) -> String {
    fn inline(element: &Value) -> String {
        let text = element["text"].as_str().unwrap_or_default();
        element["url"].as_str().map_or(text.to_owned(), |url| format!("<{url}|{text}>"))
    }
    fn collect(value: &Value, texts: &mut Vec<String>) {
        match value {
            _ if value["type"] == "rich_text" => {
                let parts = list(&value["elements"]).iter();
                texts
                    .extend(parts.map(|part| list(&part["elements"]).iter().map(inline).collect::<String>()));
            }
            Value::Array(items) => items.iter().for_each(|item| collect(item, texts)),
            Value::Object(fields) => {
                let text = fields.get("text").and_then(Value::as_str);
                texts.extend(
                    text.map(|text| text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")),
                );
                fields.values().for_each(|field| collect(field, texts));
            }
            _ => {}
        }
    }
    let mut texts = Vec::new();
    collect(message, &mut texts);
    texts.join("\n")
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Workspace> {
        self.0.lock().expect("no handler panicked")
    }

    async fn fault(&self) -> Option<Response> {
        let fault = {
            let mut workspace = self.lock();
            workspace.requests += 1;
            workspace.next_faults.pop_front().or_else(|| workspace.lasting_fault.clone())?
        };
        Some(match fault {
            Fault::Status(code, body) => {
                (StatusCode::from_u16(code).expect("a status"), body).into_response()
            }
            Fault::RateLimited(seconds) => {
                let wait = [(header::RETRY_AFTER, seconds.to_string())];
                (StatusCode::TOO_MANY_REQUESTS, wait, "rate_limited").into_response()
            }
            Fault::NotOk(error) => Json(json!({"ok": false, "error": error})).into_response(),
            Fault::Hang => std::future::pending().await,
        })
    }
}

async fn webhook(State(workspace): State<Shared>, Path(secret): Path<String>, body: String) -> Response {
    if let Some(answer) = workspace.fault().await {
        return answer;
    }
    if secret != WEBHOOK_SECRET {
        return (StatusCode::FORBIDDEN, "invalid_token").into_response();
    }
    let Ok(message) = serde_json::from_str::<Value>(&body) else {
        return (StatusCode::BAD_REQUEST, "invalid_payload").into_response();
    };
    if let Err(error) = check_message(&message) {
        return (StatusCode::BAD_REQUEST, error).into_response();
    }
    workspace.lock().messages.push(message);
    "ok".into_response()
}

async fn web_api(
    State(workspace): State<Shared>,
    Path(method): Path<String>,
    headers: HeaderMap,
    body: String,
) -> Response {
    if let Some(answer) = workspace.fault().await {
        return answer;
    }
    if method == "chat.update" && !workspace.lock().edits.admits(MOST_EDITS_A_MINUTE, Duration::from_secs(60))
    {
        return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "60")], "ratelimited").into_response();
    }
    let is_bot =
        headers.get(header::AUTHORIZATION).is_some_and(|given| *given == format!("Bearer {BOT_TOKEN}"));
    let answer = match serde_json::from_str(&body) {
        _ if !is_bot => Err("invalid_auth"),
        Ok(message) => call(&mut workspace.lock().messages, &method, message),
        Err(_) => Err("invalid_json"),
    };
    Json(answer.unwrap_or_else(|error| json!({"ok": false, "error": error}))).into_response()
}

fn call(messages: &mut Vec<Value>, method: &str, mut message: Value) -> Result<Value, &'static str> {
    match method {
        "auth.test" => return Ok(json!({"ok": true, "user": "driftd"})),
        "chat.postMessage" if message["channel"] == CONVERSATION || message["channel"] == CONVERSATION_ID => {
            check_message(&message)?;
            message["ts"] = format!("1700000000.{:05}0", messages.len()).into();
            messages.push(message.clone());
        }
        // Unlike posting, an update takes only the ID, never the name.
        "chat.update" if message["channel"] == CONVERSATION_ID => {
            check_message(&message)?;
            if length(&message["text"]) > 4_000 {
                return Err("msg_too_long");
            }
            let earlier = messages.iter_mut().find(|earlier| earlier["ts"] == message["ts"]);
            *earlier.ok_or("message_not_found")? = message.clone();
        }
        "chat.postMessage" | "chat.update" => return Err("channel_not_found"),
        _ => return Err("unknown_method"),
    }
    Ok(json!({"ok": true, "channel": CONVERSATION_ID, "ts": message["ts"]}))
}

fn check_message(message: &Value) -> Result<(), &'static str> {
    let blocks = list(&message["blocks"]);
    if blocks.is_empty() && length(&message["text"]) == 0 {
        Err("no_text")
    } else if blocks.len() > 50 || !blocks.iter().all(is_valid_block) {
        Err("invalid_blocks")
    } else if message["blocks"].to_string().chars().count() > MOST_CHARACTERS_IN_BLOCKS {
        Err("msg_blocks_too_long")
    } else {
        Ok(())
    }
}

fn is_valid_block(block: &Value) -> bool {
    let (elements, fields) = (list(&block["elements"]), list(&block["fields"]));
    let is_button = |button: &Value| {
        button["text"]["type"] == "plain_text"
            && is_text(&button["text"], 75)
            && elements.iter().filter(|other| other["action_id"] == button["action_id"]).count() <= 1
            && length(&button["value"]) <= 2_000
            && length(&button["action_id"]) <= 255
    };
    length(&block["block_id"]) <= 255
        && match block["type"].as_str() {
            Some("divider") => true,
            Some("header") => block["text"]["type"] == "plain_text" && is_text(&block["text"], 150),
            Some("section") => {
                (is_text(&block["text"], 3_000) || (block["text"].is_null() && !fields.is_empty()))
                    && fields.len() <= 10
                    && fields.iter().all(|field| is_text(field, 2_000))
                    && (block["accessory"].is_null() || is_button(&block["accessory"]))
            }
            Some("context") => {
                (1..=10).contains(&elements.len()) && elements.iter().all(|element| is_text(element, 3_000))
            }
            Some("rich_text") => !elements.is_empty() && elements.iter().all(is_rich_text),
            Some("actions") => (1..=25).contains(&elements.len()) && elements.iter().all(is_button),
            _ => false,
        }
}

/// Mentions are elements too, but none of driftd's may have one.
fn is_rich_text(part: &Value) -> bool {
    let is_inline = |element: &Value| match element["type"].as_str() {
        Some("text") => length(&element["text"]) > 0,
        Some("link") => (1..=3_000).contains(&length(&element["url"])),
        _ => false,
    };
    let elements = list(&part["elements"]);
    matches!(part["type"].as_str(), Some("rich_text_section" | "rich_text_preformatted"))
        && !elements.is_empty()
        && elements.iter().all(is_inline)
}

fn is_text(object: &Value, longest: usize) -> bool {
    let has_valid_type =
        object["type"] == "mrkdwn" || (object["type"] == "plain_text" && object["verbatim"].is_null());
    has_valid_type && (1..=longest).contains(&length(&object["text"]))
}

fn length(text: &Value) -> usize {
    text.as_str().map_or(0, |text| text.chars().count())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
