//! A light cloud: a JSON object store for the `restapi` provider, whose engine runs take a fraction of a second.
//!
//! An edit shows as an in-place update of `data`, a JSON document, which `api_data` and
//! `api_response` repeat. The provider fails on a missing object and replaces nothing, so deletions
//! need `local_file` and replacements `terraform_data`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::sync::oneshot;

/// What the cloud does in place of serving a request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// Holds the request until the fault is lifted.
    Stall,
    /// Carries the request out, and holds the answer until the fault is lifted.
    StallAnswer,
    /// Answers with this status and text.
    Fail(u16, String),
    /// Reports success and changes nothing.
    Ignore,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub method: String,
    pub id: String,
}

pub struct RestCloud {
    url: String,
    contents: Shared,
    _stop: oneshot::Sender<()>,
}

impl RestCloud {
    /// A rule file that tells driftd about the provider's two copies of `data`.
    pub const RULES: &str = r#"
[[noise]]
resource = "restapi_object.*"
attribute = ["api_data", "api_response"]
reason = "repeats data"

[[recomputed]]
resource = "restapi_object.*"
attribute = ["api_data", "api_response"]
"#;

    pub fn start() -> RestCloud {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let contents = Shared::default();
        let routes = axum::Router::new().fallback(serve).with_state(contents.clone());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::spawn(axum::serve(listener, routes).into_future());
                let _ = stopped.await;
            });
        });
        RestCloud { url, contents, _stop: stop }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The `terraform` and `provider` blocks of a root that lives here.
    pub fn provider(&self) -> String {
        format!(
            "terraform {{\n  required_providers {{\n    restapi = {{ source = \"hashicorp/restapi\" }}\n  }}\n}}\n\
             provider \"restapi\" {{ uri = {:?} }}\n",
            self.url
        )
    }

    /// `restapi_object.NAME`, stored as `{"id": NAME, "value": VALUE}`. `value` is an HCL expression,
    /// and `more` continues the block.
    pub fn resource(name: &str, value: &str, more: &str) -> String {
        format!(
            "resource \"restapi_object\" {name:?} {{\n  path = \"/objects\"\n  \
             data = jsonencode({{ id = {name:?}, value = {value} }})\n  {more}\n}}\n"
        )
    }

    /// An object's `value`, or null if there is no such object.
    pub fn value(&self, id: &str) -> Value {
        self.contents.lock().objects.get(id).map_or(Value::Null, |object| object["value"].clone())
    }

    /// Sets an object's `value` by hand, creating the object if need be.
    pub fn edit(&self, id: &str, value: impl Into<Value>) {
        self.contents.lock().objects.insert(id.to_owned(), json!({ "id": id, "value": value.into() }));
    }

    /// Sets one field of an object by hand, and leaves the others.
    pub fn edit_field(&self, id: &str, field: &str, value: impl Into<Value>) {
        self.contents.lock().objects.get_mut(id).unwrap()[field] = value.into();
    }

    pub fn object(&self, id: &str) -> Value {
        self.contents.lock().objects[id].clone()
    }

    /// From now on, refuses each request whose `Authorization` header is not this.
    pub fn demand(&self, token: &str) {
        self.contents.lock().token = Some(token.to_owned());
    }

    /// Applies to each request with this method for this object (`*` for any) from now on.
    pub fn inject(&self, method: &str, id: &str, fault: Fault) {
        self.contents.lock().faults.push((Request { method: method.to_owned(), id: id.to_owned() }, fault));
    }

    /// Lifts every fault. Stalled requests go on.
    pub fn heal(&self) {
        self.contents.lock().faults.clear();
    }

    /// Every request that has arrived, stalled ones included.
    pub fn requests(&self) -> Vec<Request> {
        self.contents.lock().requests.clone()
    }

    pub fn count(&self, method: &str, id: &str) -> usize {
        self.requests().iter().filter(|request| request.is(method, id)).count()
    }

    /// The requests that were not reads, as `PUT web`.
    pub fn writes(&self) -> Vec<String> {
        let writes = self.requests().into_iter().filter(|request| request.method != "GET");
        writes.map(|request| format!("{} {}", request.method, request.id)).collect()
    }

    pub fn forget_requests(&self) {
        self.contents.lock().requests.clear();
    }
}

impl Request {
    fn is(&self, method: &str, id: &str) -> bool {
        self.method == method && (id == "*" || self.id == id)
    }
}

#[derive(Default)]
struct Contents {
    objects: BTreeMap<String, Value>,
    faults: Vec<(Request, Fault)>,
    requests: Vec<Request>,
    token: Option<String>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Contents>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    fn fault(&self, request: &Request) -> Option<Fault> {
        let contents = self.lock();
        let found = contents.faults.iter().find(|(on, _)| request.is(&on.method, &on.id));
        found.map(|(_, fault)| fault.clone())
    }

    async fn outlast(&self, fault: Fault, request: &Request) {
        while self.fault(request).as_ref() == Some(&fault) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn carry_out(&self, request: &Request, body: Value) -> Option<Value> {
        let objects = &mut self.lock().objects;
        match request.method.as_str() {
            "GET" => objects.get(&request.id).cloned(),
            "DELETE" => objects.remove(&request.id),
            _ => {
                objects.insert(request.id.clone(), body.clone());
                Some(body)
            }
        }
    }
}

async fn serve(
    State(cloud): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let id = uri.path().strip_prefix("/objects/").or(body["id"].as_str()).unwrap_or_default();
    let request = Request { method: method.to_string(), id: id.to_owned() };
    cloud.lock().requests.push(request.clone());
    let given = headers.get("authorization").and_then(|token| token.to_str().ok());
    if cloud.lock().token.as_deref().is_some_and(|token| given != Some(token)) {
        return (StatusCode::UNAUTHORIZED, Json(json!({ "error": "the token has expired" })));
    }

    cloud.outlast(Fault::Stall, &request).await;
    let answer = match cloud.fault(&request) {
        Some(Fault::Fail(status, text)) => {
            return (StatusCode::from_u16(status).unwrap(), Json(json!({ "error": text })));
        }
        Some(Fault::Ignore) => Some(body),
        _ if request.id.is_empty() => Some(cloud.lock().objects.values().cloned().collect()),
        _ => cloud.carry_out(&request, body),
    };
    cloud.outlast(Fault::StallAnswer, &request).await;
    match answer {
        Some(object) => (StatusCode::OK, Json(object)),
        None => (StatusCode::NOT_FOUND, Json(json!({ "error": "no such object" }))),
    }
}
