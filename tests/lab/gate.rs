//! A proxy in front of moto, which makes trouble for chosen calls.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use super::stand_in::Server;
use super::{Moto, Trouble};

pub struct Gate {
    server: Server,
    rules: Arc<Mutex<Vec<Rule>>>,
}

struct Rule {
    words: String,
    trouble: Trouble,
    times: usize,
}

#[derive(Clone)]
struct Shared {
    moto: String,
    client: reqwest::Client,
    rules: Arc<Mutex<Vec<Rule>>>,
}

impl Gate {
    pub fn before(moto: &Moto) -> Gate {
        let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
        let shared = Shared { moto: moto.url(), client, rules: Arc::default() };
        Gate {
            rules: shared.rules.clone(),
            server: Server::start(Router::new().fallback(pass).with_state(shared)),
        }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// For so many of the calls that have `words` in their method and path, or in their body. The errors are
    /// those of the query protocol, which IAM and STS speak.
    pub fn make(&self, trouble: Trouble, words: &str, times: usize) {
        self.rules.lock().unwrap().push(Rule { words: words.to_owned(), trouble, times });
    }

    /// How much of the trouble no call has met yet.
    pub fn unmet(&self) -> usize {
        self.rules.lock().unwrap().iter().map(|rule| rule.times).sum()
    }
}

async fn pass(
    State(gate): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let call = format!("{method} {uri} {}", String::from_utf8_lossy(&body));
    let trouble = {
        let mut rules = gate.rules.lock().unwrap();
        rules.iter_mut().find(|rule| rule.times > 0 && call.contains(&rule.words)).map(|rule| {
            rule.times -= 1;
            rule.trouble
        })
    };
    let error = |code| {
        format!("<ErrorResponse><Error><Code>{code}</Code><Message>No</Message></Error></ErrorResponse>")
    };
    match trouble {
        Some(Trouble::Deny) => (StatusCode::FORBIDDEN, error("AccessDenied")).into_response(),
        Some(Trouble::Throttle) => (StatusCode::BAD_REQUEST, error("Throttling")).into_response(),
        Some(Trouble::Fail) => (StatusCode::INTERNAL_SERVER_ERROR, "<html>").into_response(),
        Some(Trouble::Hang) => std::future::pending().await,
        Some(Trouble::EmptyPage) | None => {
            let request =
                gate.client.request(method, format!("{}{uri}", gate.moto)).headers(headers).body(body);
            let answer = request.send().await.unwrap();
            (answer.status(), answer.headers().clone(), answer.bytes().await.unwrap()).into_response()
        }
    }
}
