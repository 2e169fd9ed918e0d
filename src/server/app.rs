//! What every handler is given.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::http::HeaderMap;
use secrecy::SecretString;

use super::ServerError;
use super::access::{Access, Caller, Denial, Guesses, presented_secret};
use crate::config::Config;
use crate::config::server::{Role, Server};
use crate::drift::secrets::DigestKey;
use crate::monitor::Monitor;
use crate::ops::context::Context;
use crate::store::Store;
use crate::store::reach::Reach;

const PAUSE_FOR_GUESSERS: Duration = Duration::from_secs(1);

/// Cheap to clone.
#[derive(Clone)]
pub struct App {
    pub monitor: Monitor,
    /// As they were at the start. Changing them takes a restart.
    pub settings: Arc<Server>,
    /// With the configuration that it was read from.
    access: Arc<Mutex<(Arc<Config>, Arc<Access>)>>,
    guesses: Arc<Guesses>,
}

impl App {
    pub fn new(monitor: Monitor, settings: Server) -> Result<App, ServerError> {
        let config = monitor.context().config;
        let access = (config.clone(), Arc::new(Access::read(&config)?));
        Ok(App {
            monitor,
            settings: Arc::new(settings),
            access: Arc::new(Mutex::new(access)),
            guesses: Arc::default(),
        })
    }

    /// In the caller's name. A limited caller reaches no stack with it: `Visitor::context` gives those.
    pub(super) fn context_of(&self, caller: &Caller) -> Context {
        let reach = if caller.is_limited() { Reach::Only(Arc::default()) } else { Reach::All };
        Context { actor: caller.name.clone(), reach, ..self.monitor.context() }
    }

    /// For logins. Whatever is of a stack is read through a visitor's context.
    pub(super) fn store(&self) -> Store {
        self.monitor.context().store
    }

    pub(super) fn digest_key(&self) -> DigestKey {
        self.monitor.context().key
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
                self.access().tokens.find(&secret).ok_or(Denial::Wrong)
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
        self.guesses.check(&self.access().tokens, secret, peer)
    }

    /// With neither a token nor single sign-on, anyone on this machine may view.
    pub(super) fn is_open(&self) -> bool {
        let (access, config) = (self.access(), self.monitor.context().config);
        // The two differ if a reload's secrets could not be read. Then neither may have a way in.
        let is_guarded = !access.tokens.is_empty() || access.provider.is_some();
        let is_meant_to_be = !config.tokens.is_empty() || config.sso.is_some();
        self.settings.listen.ip().is_loopback() && !is_guarded && !is_meant_to_be
    }

    pub(super) fn access(&self) -> Arc<Access> {
        let mut known = self.access.lock().unwrap_or_else(PoisonError::into_inner);
        let config = self.monitor.context().config;
        if !Arc::ptr_eq(&known.0, &config) {
            match Access::read(&config) {
                Ok(access) => known.1 = Arc::new(access),
                Err(error) => tracing::error!("keeping the previous tokens and grants: {error}"),
            }
            known.0 = config;
        }
        known.1.clone()
    }
}
