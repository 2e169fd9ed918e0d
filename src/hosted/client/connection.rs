//! A client for a state that a driftd hosts, made from the root's own backend settings. Unlike the rest
//! of this folder it can lock and write, and does so only for an apply.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Backend, Place, TIME_LIMIT, Unseen, http, web};
use crate::hosted::model::protocol::{Claim, Ending, Refusal, STATUS_TYPE, Status};

/// For one request, which may carry a whole state.
const PATIENCE: Duration = Duration::from_secs(300);
/// The pauses between tries, in seconds. Every request can be repeated.
const BRIEFLY: &[u64] = &[1, 2];
const DOGGEDLY: &[u64] = &[1, 2, 4, 8, 15];

#[derive(Clone)]
pub struct Hosted {
    pub name: String,
    address: Url,
    client: Client,
    settings: Arc<Settings>,
}

/// An address at which the engine sees one version of the state, and can write once locks are claimed.
#[derive(Clone)]
pub struct HostedRun {
    pub id: String,
    pub server: Hosted,
    address: Url,
}

#[derive(Debug, thiserror::Error)]
pub enum HostedError {
    #[error("{0}")]
    Unreachable(String),
    /// The server has the upload, though not as the state.
    #[error("{0}")]
    Kept(String),
    #[error("the state's server refused: {0}")]
    Refused(String),
}

impl Backend {
    /// None unless a driftd serves this backend. Only an address that ends in `/state/NAME` is asked.
    pub async fn hosted(&self) -> Result<Option<Hosted>, HostedError> {
        let Place::Http(settings) = &*self.place else { return Ok(None) };
        let address = settings.text("address", &["TF_HTTP_ADDRESS"]).and_then(|text| Url::parse(text).ok());
        let Some(address) = address else { return Ok(None) };
        let steps: Vec<&str> = address.path().split('/').filter(|step| !step.is_empty()).collect();
        let [.., "state", name] = steps[..] else { return Ok(None) };
        let (name, client) = (name.to_owned(), http::client(settings)?);
        let hosted = Hosted { name, address, client, settings: settings.clone() };
        let request = hosted.request(Method::GET, hosted.address.clone()).header(ACCEPT, STATUS_TYPE);
        let answer = hosted.send(request.timeout(TIME_LIMIT), &[]).await?;
        Ok(answer.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == STATUS_TYPE).then_some(hosted))
    }
}

impl Hosted {
    /// With `since`, it also tells which rows have changed after that version.
    pub async fn status(&self, since: Option<i64>) -> Result<Status, HostedError> {
        let request = self.request(Method::GET, self.address.clone()).header(ACCEPT, STATUS_TYPE);
        self.read(self.send(request.query(&[("since", since)]), BRIEFLY).await?).await
    }

    /// The server learns of it only when it claims locks.
    pub fn run_at(&self, version: i64) -> HostedRun {
        let id = uuid::Uuid::new_v4().to_string();
        HostedRun {
            address: below(&self.address, &["runs", &version.to_string(), &id]),
            id,
            server: self.clone(),
        }
    }

    fn request(&self, method: Method, address: Url) -> RequestBuilder {
        http::authorized(self.client.request(method, address), &self.settings).timeout(PATIENCE)
    }

    async fn send(&self, request: RequestBuilder, pauses: &[u64]) -> Result<Response, HostedError> {
        for pause in pauses {
            let Some(copy) = request.try_clone() else { break };
            match self.send_once(copy).await {
                Err(HostedError::Unreachable(_)) => tokio::time::sleep(Duration::from_secs(*pause)).await,
                outcome => return outcome,
            }
        }
        self.send_once(request).await
    }

    async fn send_once(&self, request: RequestBuilder) -> Result<Response, HostedError> {
        let answer = request.send().await.map_err(|error| self.no_answer(error))?;
        let status = answer.status();
        if status.is_success() {
            return Ok(answer);
        }
        let problem: Value = answer.json().await.unwrap_or_default();
        let message = problem["error"]["message"].as_str().map(str::to_owned);
        Err(match (status, message) {
            (StatusCode::CONFLICT, Some(message)) => HostedError::Kept(message),
            (_, message) if status.is_server_error() => HostedError::Unreachable(format!(
                "the state's server failed: {}",
                message.unwrap_or_else(|| status.to_string())
            )),
            (_, message) => HostedError::Refused(message.unwrap_or_else(|| status.to_string())),
        })
    }

    async fn read<T: DeserializeOwned>(&self, answer: Response) -> Result<T, HostedError> {
        answer.json().await.map_err(|error| self.no_answer(error))
    }

    fn no_answer(&self, error: reqwest::Error) -> HostedError {
        web::no_answer(self.address.host_str().unwrap_or_default(), error).into()
    }
}

impl HostedRun {
    /// It can hold the credentials that the root's own address has.
    pub fn address(&self) -> &str {
        self.address.as_str()
    }

    /// Empty while there is no state.
    pub async fn snapshot(&self) -> Result<String, HostedError> {
        let answer =
            self.server.send(self.server.request(Method::GET, self.address.clone()), BRIEFLY).await?;
        answer.text().await.map_err(|error| self.server.no_answer(error))
    }

    pub async fn claim(&self, claim: &Claim) -> Result<Option<Refusal>, HostedError> {
        self.server.read(self.post("claim", claim, BRIEFLY).await?).await
    }

    pub async fn heartbeat(&self) -> Result<(), HostedError> {
        self.post("heartbeat", &(), &[]).await.map(drop)
    }

    /// For a state that the engine has given up on storing.
    pub async fn upload(&self, state: Vec<u8>) -> Result<(), HostedError> {
        self.server
            .send(self.server.request(Method::POST, below(&self.address, &["errored"])).body(state), DOGGEDLY)
            .await
            .map(drop)
    }

    pub async fn end(&self, ending: &Ending) -> Result<(), HostedError> {
        self.post("end", ending, if ending.is_unstored { &[] } else { DOGGEDLY }).await.map(drop)
    }

    async fn post(&self, step: &str, body: &impl Serialize, pauses: &[u64]) -> Result<Response, HostedError> {
        self.server
            .send(self.server.request(Method::POST, below(&self.address, &[step])).json(body), pauses)
            .await
    }
}

fn below(address: &Url, steps: &[&str]) -> Url {
    let mut address = address.clone();
    address.set_path(&format!("{}/{}", address.path().trim_end_matches('/'), steps.join("/")));
    address
}

impl From<Unseen> for HostedError {
    fn from(Unseen(why): Unseen) -> HostedError {
        HostedError::Unreachable(why)
    }
}
