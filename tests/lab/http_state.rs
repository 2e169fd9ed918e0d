//! A third party's server for the `http` backend: states and their locks, behind basic authentication.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use tokio::sync::oneshot;

pub struct HttpState {
    url: String,
    contents: Arc<Mutex<Contents>>,
    _stop: oneshot::Sender<()>,
}

#[derive(Default)]
struct Contents {
    states: BTreeMap<String, Bytes>,
    locks: BTreeMap<String, Bytes>,
    requests: Vec<String>,
    refuses_writes: bool,
}

impl HttpState {
    pub const PASSWORD: &str = "http-state-password";

    pub fn start() -> HttpState {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let contents = Arc::default();
        let routes = axum::Router::new().fallback(serve).layer(DefaultBodyLimit::disable());
        let routes = routes.with_state(Arc::clone(&contents));
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::spawn(axum::serve(listener, routes).into_future());
                let _ = stopped.await;
            });
        });
        HttpState { url, contents, _stop: stop }
    }

    /// The `backend` block for the state `name`.
    pub fn backend(&self, name: &str) -> String {
        let address = format!("{}/{name}", self.url);
        self.block(name, &format!("lock_address = {address:?}\n    unlock_address = {address:?}"))
    }

    pub fn backend_without_locking(&self, name: &str) -> String {
        self.block(name, "")
    }

    /// The environment that an engine needs to be let in.
    pub fn env(&self) -> Vec<(String, String)> {
        [("TF_HTTP_USERNAME", "ci"), ("TF_HTTP_PASSWORD", HttpState::PASSWORD)]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into()
    }

    pub fn state(&self, name: &str) -> Option<Value> {
        self.contents.lock().unwrap().states.get(name).map(|json| serde_json::from_slice(json).unwrap())
    }

    pub fn is_locked(&self, name: &str) -> bool {
        self.contents.lock().unwrap().locks.contains_key(name)
    }

    /// While this is set, a state can be read and locked, but not stored.
    pub fn refuse_writes(&self, refuse: bool) {
        self.contents.lock().unwrap().refuses_writes = refuse;
    }

    /// Every request so far, such as `LOCK prod`.
    pub fn requests(&self) -> Vec<String> {
        self.contents.lock().unwrap().requests.clone()
    }

    fn block(&self, name: &str, more: &str) -> String {
        let url = &self.url;
        format!("terraform {{\n  backend \"http\" {{\n    address = \"{url}/{name}\"\n    {more}\n  }}\n}}\n")
    }
}

async fn serve(
    State(contents): State<Arc<Mutex<Contents>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Bytes) {
    let name = uri.path().trim_start_matches('/').to_owned();
    let mut contents = contents.lock().unwrap();
    contents.requests.push(format!("{method} {name}"));
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("ci:{}", HttpState::PASSWORD)));
    if headers.get("authorization").is_none_or(|given| *given != login) {
        return (StatusCode::UNAUTHORIZED, Bytes::new());
    }
    match (method.as_str(), contents.locks.get(&name)) {
        ("GET", _) => {
            let state = contents.states.get(&name).cloned();
            return state.map_or((StatusCode::NOT_FOUND, Bytes::new()), |state| (StatusCode::OK, state));
        }
        ("LOCK", Some(holder)) if *holder != body => return (StatusCode::LOCKED, holder.clone()),
        ("LOCK", _) => contents.locks.insert(name, body),
        ("UNLOCK", _) => contents.locks.remove(&name),
        ("POST", _) if contents.refuses_writes => return (StatusCode::FORBIDDEN, Bytes::new()),
        ("POST", _) => contents.states.insert(name, body),
        _ => return (StatusCode::METHOD_NOT_ALLOWED, Bytes::new()),
    };
    (StatusCode::OK, Bytes::new())
}
