//! What every handler is given.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::http::HeaderMap;
use secrecy::SecretString;

use super::ServerError;
use super::access::{Caller, Denial, Guesses, Tokens, presented_secret};
use crate::config::Config;
use crate::config::server::{Role, Server};
use crate::monitor::Monitor;
use crate::ops::context::Context;
use crate::store::reach::Reach;

const PAUSE_FOR_GUESSERS: Duration = Duration::from_secs(1);

/// Cheap to clone.
#[derive(Clone)]
pub struct App {
    pub monitor: Monitor,
    /// As they were at the start. Changing them takes a restart.
    pub settings: Arc<Server>,
    /// With the configuration that they were read from.
    tokens: Arc<Mutex<(Arc<Config>, Arc<Tokens>)>>,
    guesses: Arc<Guesses>,
}

impl App {
    pub fn new(monitor: Monitor, settings: Server) -> Result<App, ServerError> {
        let config = monitor.context().config;
        let tokens = (config.clone(), Arc::new(Tokens::read(&config)?));
        Ok(App {
            monitor,
            settings: Arc::new(settings),
            tokens: Arc::new(Mutex::new(tokens)),
            guesses: Arc::default(),
        })
    }

    /// With the configuration now in force.
    pub fn context(&self) -> Context {
        self.monitor.context()
    }

    /// In the caller's name. A limited caller reaches no stack with it: `Visitor::context` gives those.
    pub(super) fn context_of(&self, caller: &Caller) -> Context {
        let reach = if caller.is_limited() { Reach::Only(Arc::default()) } else { Reach::All };
        Context { actor: caller.name.clone(), reach, ..self.context() }
    }

    /// Checks a bearer token or basic auth, within the limit on wrong guesses.
    pub fn authenticate(&self, headers: &HeaderMap, peer: IpAddr) -> Result<Caller, Denial> {
        self.check_secret(&presented_secret(headers).ok_or(Denial::Missing)?, peer)
    }

    /// For hosted state, where refusing a valid upload loses work: an address over the limit is
    /// slowed, but never shut out. It never gives `Denial::TooMany`.
    pub async fn authenticate_engine(&self, headers: &HeaderMap, peer: IpAddr) -> Result<Caller, Denial> {
        let secret = presented_secret(headers).ok_or(Denial::Missing)?;
        match self.check_secret(&secret, peer) {
            Err(Denial::TooMany) => {
                tokio::time::sleep(PAUSE_FOR_GUESSERS).await;
                self.tokens().find(&secret).ok_or(Denial::Wrong)
            }
            outcome => outcome,
        }
    }

    pub(super) fn check_secret(&self, secret: &SecretString, peer: IpAddr) -> Result<Caller, Denial> {
        let caller = self.check_senders_secret(secret, peer)?;
        if caller.role == Role::Events { Err(Denial::OnlyForEvents) } else { Ok(caller) }
    }

    /// For the route that takes events, the only one that a token with the role `events` opens.
    pub(super) fn check_senders_secret(&self, secret: &SecretString, peer: IpAddr) -> Result<Caller, Denial> {
        self.guesses.check(&self.tokens(), secret, peer)
    }

    /// With no token configured, anyone on this machine may view.
    pub(super) fn is_open(&self) -> bool {
        self.settings.listen.ip().is_loopback() && self.tokens().is_empty()
    }

    pub(super) fn tokens(&self) -> Arc<Tokens> {
        let config = self.context().config;
        let mut known = self.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        if !Arc::ptr_eq(&known.0, &config) {
            match Tokens::read(&config) {
                Ok(tokens) => known.1 = Arc::new(tokens),
                Err(error) => tracing::error!("keeping the previous tokens: {error}"),
            }
            known.0 = config;
        }
        known.1.clone()
    }
}
