//! A provider that driftd asks by itself, configured as the engine configured it. Only reads can be sent.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::cache::{Digest, digest_of};
use super::capture::Capture;
use super::constraint::allows;
use super::fleet::ProcessLease;
use super::process::{Launch, lost};
use super::schema::WireSchemas;
use super::wire::{Messages, Protocol, framed, unframed};
use super::{ProviderPool, Unavailable};
use crate::engine::process::environment::Environment;

#[derive(Clone, Copy, PartialEq)]
pub enum Read {
    List,
    DataSource,
    Import,
    Resource,
}

/// How to get a process with one configuration.
#[derive(Clone)]
pub struct Recipe {
    pool: ProviderPool,
    launch: Arc<Launch>,
    request: Bytes,
    /// Of the configuration whose processes will do.
    digest: Digest,
    stays_warm: bool,
}

/// Its process ends with it, or goes back to the fleet.
pub struct Direct {
    lease: ProcessLease,
}

/// The answer to one call. Dropping it cancels the call.
pub struct Answer {
    direct: Arc<Direct>,
    /// None until the provider has begun to answer.
    messages: Option<Messages>,
    has_ended: bool,
}

pub enum CallError {
    /// The process is gone.
    Lost(String),
    /// It did not take the call.
    Refused(String),
}

impl Recipe {
    pub fn new(pool: &ProviderPool, capture: Capture, stays_warm: bool) -> Recipe {
        let Capture { launch, request, .. } = capture;
        Recipe { pool: pool.clone(), digest: digest_of([&request[..]]), launch, request, stays_warm }
    }

    pub fn provider(&self) -> &str {
        &self.launch.package.address
    }

    pub fn has_version(&self, constraint: &str) -> bool {
        allows(constraint, &self.launch.package.version)
    }

    pub fn folder(&self) -> &Path {
        &self.launch.working_dir
    }

    pub fn environment(&self) -> &Environment {
        &self.launch.environment
    }

    /// The `Configure` request.
    pub fn request(&self) -> &[u8] {
        unframed(&self.request).unwrap_or_default()
    }

    pub async fn schemas(&self) -> Result<WireSchemas, Unavailable> {
        self.pool.whole_schemas(&self.launch).await
    }

    /// With a request that changes no answer. It shares its processes with the engine's runs.
    pub fn tuned(self, request: &[u8]) -> Recipe {
        Recipe { request: framed(request), ..self }
    }

    /// With a request that can change answers, so that no run of the engine gets its processes.
    pub fn changed(self, request: &[u8]) -> Recipe {
        Recipe { digest: digest_of([request]), ..self.tuned(request) }
    }

    pub fn in_environment(self, environment: Environment) -> Recipe {
        Recipe { launch: Arc::new(self.launch.again(Arc::new(environment))), ..self }
    }

    /// Also gives the provider's response, in whose diagnostics it may refuse the configuration.
    pub async fn configure(&self) -> Result<(Arc<Direct>, Bytes), CallError> {
        let direct = Arc::new(Direct { lease: self.pool.0.fleet.configured(&self.launch, self.digest)? });
        if !self.stays_warm {
            direct.retire();
        }
        let is_old = direct.lease.process().await?.protocol == Protocol::V5;
        let method = if is_old { "Configure" } else { "ConfigureProvider" };
        let response = direct.send(method, self.request.clone()).await?.only().await?;
        Ok((direct, response))
    }
}

impl Direct {
    pub async fn ask(self: &Arc<Self>, read: Read, request: &[u8]) -> Result<Answer, CallError> {
        let method = match read {
            Read::List => "ListResource",
            Read::DataSource => "ReadDataSource",
            Read::Import => "ImportResourceState",
            Read::Resource => "ReadResource",
        };
        self.send(method, framed(request)).await
    }

    /// How many errors it has logged while listing this type.
    pub async fn complaints(&self, resource_type: &str) -> Result<usize, CallError> {
        Ok(self.lease.process().await?.complaints.count(resource_type))
    }

    /// The process serves nobody after this.
    pub fn retire(&self) {
        self.lease.retire();
    }

    pub async fn has_ended(&self) -> bool {
        !self.lease.process().await.is_ok_and(|process| !process.has_ended())
    }

    async fn send(self: &Arc<Self>, method: &str, body: Bytes) -> Result<Answer, CallError> {
        let process = self.lease.process().await?;
        let mut answer = Answer { direct: self.clone(), messages: None, has_ended: false };
        answer.messages =
            Some(self.unless_lost(process.stream(&process.protocol.path(method), body).await).await?);
        Ok(answer)
    }

    /// Waits for a broken process to end, so that the next call gets a new one.
    async fn unless_lost<T>(&self, outcome: Result<T, h2::Error>) -> Result<T, CallError> {
        let cause = match outcome {
            Ok(value) => return Ok(value),
            Err(cause) => cause,
        };
        self.lease.process().await?.end().await;
        Err(CallError::Lost(format!("the provider {}", lost(cause))))
    }
}

impl Answer {
    pub async fn next(&mut self) -> Result<Option<Bytes>, CallError> {
        let Some(messages) = self.messages.as_mut().filter(|_| !self.has_ended) else { return Ok(None) };
        if let Some(message) = self.direct.unless_lost(messages.next().await).await? {
            return Ok(Some(message));
        }
        let refusal = self.direct.unless_lost(messages.refusal().await).await?;
        self.has_ended = true;
        refusal.map_or(Ok(None), |words| Err(CallError::Refused(words)))
    }

    /// For a call that has one response.
    pub async fn only(mut self) -> Result<Bytes, CallError> {
        match (self.next().await?, self.next().await?) {
            (Some(response), None) => Ok(response),
            _ => Err(CallError::Refused("it did not give one response".to_owned())),
        }
    }

    /// The errors that the provider has logged while listing this type, after the first `earlier`.
    pub async fn complaints(&self, resource_type: &str, earlier: usize) -> Result<Vec<String>, CallError> {
        Ok(self.direct.lease.process().await?.complaints.since(resource_type, earlier))
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        // The call may still be running.
        if !self.has_ended {
            self.direct.retire();
        }
    }
}

impl From<Unavailable> for CallError {
    fn from(cause: Unavailable) -> CallError {
        CallError::Refused(cause.to_string())
    }
}
