//! The stand-in's Socket Mode: connections, clicks, and the private replies to them.

use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{SinkExt, StreamExt};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::{APP_TOKEN, CONVERSATION_ID, Shared, Slack, check_message, list};

const MOST_CONNECTIONS: usize = 10;
const MOST_REPLIES: usize = 5;

#[derive(Default)]
pub(super) struct SocketMode {
    /// Whether each ticket has been used.
    tickets: Vec<bool>,
    connections: Vec<Connection>,
    clicks: Vec<Clicked>,
}

struct Connection {
    /// As its client calls this server.
    host: String,
    is_by_proxy: bool,
    frames: UnboundedSender<Message>,
}

#[derive(Default)]
struct Clicked {
    is_on_an_alert: bool,
    is_acknowledged: bool,
    replies: Vec<Value>,
}

impl Slack {
    /// The numbers of the connections that are open, oldest first.
    pub fn connections(&self) -> Vec<usize> {
        self.workspace.lock().socket_mode.open().collect()
    }

    pub fn is_by_proxy(&self, connection: usize) -> bool {
        self.workspace.lock().socket_mode.connections[connection].is_by_proxy
    }

    pub fn send_frame(&self, connection: usize, frame: Message) {
        self.workspace.lock().socket_mode.connections[connection].frames.send(frame).unwrap();
    }

    /// Presses the message's first button with this `action_id`, as `TEAM/USER`. Gives the click's number.
    #[track_caller]
    pub fn click(&self, connection: usize, user: &str, message: &Value, action: &str) -> usize {
        let button = buttons_of(message).into_iter().find(|button| button["action_id"] == action);
        let mut button = button.unwrap_or_else(|| panic!("no button {action} in {message}")).clone();
        (button["block_id"], button["action_ts"]) = ("b1".into(), "1700000001.000100".into());
        let (team, user) = user.split_once('/').unwrap();
        let is_private = message["response_type"] == "ephemeral";
        let state = &mut self.workspace.lock().socket_mode;
        let (number, connection) = (state.clicks.len(), &state.connections[connection]);
        let payload = json!({
            "type": "block_actions", "api_app_id": "A0LAB", "trigger_id": "1.2.abc",
            "user": {"id": user, "username": "operate", "name": "operate", "team_id": team},
            "team": {"id": super::TEAM, "domain": "lab"}, "enterprise": null, "is_enterprise_install": false,
            "container": {"type": "message", "channel_id": CONVERSATION_ID, "message_ts": message["ts"], "is_ephemeral": is_private},
            "channel": {"id": CONVERSATION_ID, "name": "drift"},
            "response_url": format!("http://{}/actions/{number}", connection.host),
            "actions": [button],
        });
        let envelope = json!({
            "type": "interactive", "envelope_id": number.to_string(), "payload": payload, "accepts_response_payload": false,
        });
        connection.frames.send(Message::text(envelope.to_string())).unwrap();
        state.clicks.push(Clicked { is_on_an_alert: !is_private, ..Clicked::default() });
        number
    }

    pub fn is_acknowledged(&self, click: usize) -> bool {
        self.workspace.lock().socket_mode.clicks[click].is_acknowledged
    }

    /// What only the person who clicked has seen, oldest first.
    pub fn replies(&self, click: usize) -> Vec<Value> {
        self.workspace.lock().socket_mode.clicks[click].replies.clone()
    }
}

pub fn buttons_of(message: &Value) -> Vec<&Value> {
    let rows = list(&message["blocks"]).iter().filter(|block| block["type"] == "actions");
    rows.flat_map(|row| list(&row["elements"])).collect()
}

impl SocketMode {
    fn open(&self) -> impl Iterator<Item = usize> {
        (0..self.connections.len()).filter(|&number| !self.connections[number].frames.is_closed())
    }
}

pub(super) async fn open(State(workspace): State<Shared>, headers: HeaderMap) -> Response {
    if let Some(answer) = workspace.fault().await {
        return answer;
    }
    let token =
        headers.get(header::AUTHORIZATION).and_then(|given| given.to_str().ok()?.strip_prefix("Bearer "));
    let error = match token {
        Some(APP_TOKEN) => {
            let tickets = &mut workspace.lock().socket_mode.tickets;
            tickets.push(false);
            let url = format!("ws://{}/link/?ticket={}", host(&headers), tickets.len() - 1);
            return Json(json!({"ok": true, "url": url})).into_response();
        }
        Some(super::BOT_TOKEN) => "not_allowed_token_type",
        Some(_) => "invalid_auth",
        None => "not_authed",
    };
    Json(json!({"ok": false, "error": error})).into_response()
}

pub(super) async fn link(State(workspace): State<Shared>, request: Request) -> Response {
    let ticket = request.uri().query().and_then(|query| query.strip_prefix("ticket=")?.parse::<usize>().ok());
    let headers = request.headers().clone();
    let is_good = {
        let tickets = &mut workspace.lock().socket_mode.tickets;
        ticket
            .and_then(|ticket| tickets.get_mut(ticket))
            .is_some_and(|is_used| !std::mem::replace(is_used, true))
    };
    let is_websocket = headers.get(header::SEC_WEBSOCKET_VERSION).is_some_and(|version| version == "13");
    let Some(key) = headers.get(header::SEC_WEBSOCKET_KEY).filter(|_| is_good && is_websocket) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let (host, is_by_proxy) = (host(&headers), request.uri().scheme().is_some());
    tokio::spawn(async move {
        let Ok(stream) = hyper::upgrade::on(request).await else { return };
        let mut socket = WebSocketStream::from_raw_socket(TokioIo::new(stream), Role::Server, None).await;
        let (frames, mut to_send) = unbounded_channel();
        {
            let state = &mut workspace.lock().socket_mode;
            let count = state.open().count() + 1;
            let mut first =
                json!({"type": "hello", "num_connections": count, "connection_info": {"app_id": "A0LAB"}});
            if count > MOST_CONNECTIONS {
                (first["type"], first["reason"]) = ("disconnect".into(), "too_many_websockets".into());
            }
            frames.send(Message::text(first.to_string())).unwrap();
            state.connections.push(Connection { host, is_by_proxy, frames });
        }
        loop {
            tokio::select! {
                Some(frame) = to_send.recv() => drop(socket.send(frame).await),
                heard = socket.next() => match heard {
                    Some(Ok(Message::Text(text))) => {
                        let answer: Value = serde_json::from_str(&text).unwrap();
                        let click: usize = answer["envelope_id"].as_str().unwrap().parse().unwrap();
                        workspace.lock().socket_mode.clicks[click].is_acknowledged = true;
                    }
                    Some(Ok(Message::Close(_)) | Err(_)) | None => return,
                    Some(Ok(_)) => {}
                },
            }
        }
    });
    let upgrade = [(header::CONNECTION, "Upgrade"), (header::UPGRADE, "websocket")];
    let proof = [(header::SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes()))];
    (StatusCode::SWITCHING_PROTOCOLS, upgrade, proof).into_response()
}

pub(super) async fn reply(
    State(workspace): State<Shared>,
    Path(click): Path<usize>,
    Json(message): Json<Value>,
) -> Response {
    let workspace = &mut *workspace.lock();
    let clicked = &mut workspace.socket_mode.clicks[click];
    if clicked.replies.len() >= MOST_REPLIES {
        return (StatusCode::NOT_FOUND, "used_url").into_response();
    }
    if let Err(error) = check_message(&message) {
        return (StatusCode::BAD_REQUEST, error).into_response();
    }
    // Unless it says otherwise, a reply takes the place of the message that was clicked.
    let replaces_an_alert = clicked.is_on_an_alert && message["replace_original"] != false;
    if replaces_an_alert || message["response_type"] == "in_channel" {
        workspace.messages.push(message);
    } else {
        clicked.replies.push(message);
    }
    "ok".into_response()
}

fn host(headers: &HeaderMap) -> String {
    headers[header::HOST].to_str().unwrap().to_owned()
}
