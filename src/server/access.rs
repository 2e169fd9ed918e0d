//! Who is calling: people, tokens that are compared in constant time, and a limit on wrong guesses.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::Engine;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::time::Instant;

use super::ServerError;
use crate::config::Config;
use crate::config::scope::Scope;
use crate::config::server::{Grant, Role};
use crate::oidc::Provider;

/// Different wrong secrets from one address. A job that repeats one stale token counts once.
const MOST_GUESSES: usize = 10;
pub const GUESS_WINDOW: Duration = Duration::from_secs(60);
const MOST_ADDRESSES: usize = 10_000;
const SHORTEST_GOOD_SECRET: usize = 16;

type Hash = [u8; 32];

#[derive(Debug, Clone, PartialEq)]
pub struct Caller {
    /// The token's or the person's, which the log records.
    pub name: String,
    /// The strongest that it has on any stack.
    pub role: Role,
    is_person: bool,
    grants: Vec<Grant>,
    states: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Denial {
    #[error("this needs a token; send it as `Authorization: Bearer TOKEN`")]
    Missing,
    #[error("the token is not one of this server's")]
    Wrong,
    #[error("too many wrong tokens came from this address; try again in a minute")]
    TooMany,
    #[error("a token with the role events can only send events")]
    OnlyForEvents,
    #[error("a token in the address must have the role events; send any other in the Authorization header")]
    TooStrongForAnAddress,
}

/// The ways in that one configuration gives.
pub struct Access {
    pub tokens: Tokens,
    pub provider: Option<Provider>,
}

/// The configured tokens. Only hashes of their secrets are kept.
#[derive(Default)]
pub struct Tokens(Vec<(Hash, Caller)>);

/// Recent wrong secrets, by the address that they came from.
#[derive(Default)]
pub struct Guesses(Mutex<HashMap<IpAddr, (Instant, BTreeSet<Hash>)>>);

impl Caller {
    /// Whoever reaches a server that has no tokens.
    pub fn anonymous() -> Caller {
        Caller::of_token("anonymous", Grant { role: Role::View, scope: Scope::default() }, None)
    }

    fn of_token(name: &str, grant: Grant, states: Option<Vec<String>>) -> Caller {
        Caller { name: name.to_owned(), role: grant.role, is_person: false, grants: vec![grant], states }
    }

    /// None for somebody with no grant.
    pub fn of_person(name: String, grants: Vec<Grant>) -> Option<Caller> {
        let role = grants.iter().map(|grant| grant.role).max_by_key(|role| *role == Role::Operate)?;
        Some(Caller { name, role, is_person: true, grants, states: Some(Vec::new()) })
    }

    pub fn is_limited(&self) -> bool {
        self.grants.iter().any(|grant| grant.scope.is_limited())
    }

    /// Where it has any of these roles.
    pub fn scopes_of(&self, roles: &[Role]) -> Vec<&Scope> {
        self.grants.iter().filter(|grant| roles.contains(&grant.role)).map(|grant| &grant.scope).collect()
    }

    /// Its role, as the pages show it.
    pub fn standing(&self) -> String {
        match self.scopes_of(&[self.role]).iter().all(|scope| scope.is_limited()) {
            true => format!("{} on some stacks", self.role),
            false => self.role.to_string(),
        }
    }

    pub fn may_use_state(&self, state: &str) -> bool {
        self.role == Role::Deploy
            && self.states.as_ref().is_none_or(|states| states.iter().any(|name| name == state))
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", if self.is_person { "" } else { "the token " }, self.name)
    }
}

impl Access {
    pub fn read(config: &Config) -> Result<Access, ServerError> {
        let provider = config.sso.as_ref().map(|sso| Provider::new(sso, &config.base)).transpose();
        Ok(Access { tokens: Tokens::read(config)?, provider: provider.map_err(ServerError::Sso)? })
    }
}

impl Tokens {
    fn read(config: &Config) -> Result<Tokens, ServerError> {
        let mut tokens = Tokens::default();
        for token in &config.tokens {
            let refuse = |problem: String| ServerError::Token { name: token.name.clone(), problem };
            let secret = token.secret.read(&config.base).map_err(|error| refuse(error.to_string()))?;
            match secret.expose_secret().trim().len() {
                0 => return Err(refuse("its secret is empty; make one with `openssl rand -hex 32`".into())),
                1..SHORTEST_GOOD_SECRET => tracing::warn!(
                    "token {:?} is short enough to guess; make one with `openssl rand -hex 32`",
                    token.name
                ),
                _ => {}
            }
            if let Some(twin) = tokens.find(&secret) {
                return Err(refuse(format!("it has the same secret as {:?}; give each its own", twin.name)));
            }
            let caller = Caller::of_token(&token.name, token.grant.clone(), token.states.clone());
            tokens.0.push((hash(&secret), caller));
        }
        Ok(tokens)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Compares with every token, so the time taken says nothing of any.
    pub fn find(&self, secret: &SecretString) -> Option<Caller> {
        let offered = hash(secret);
        let pick = |found, (known, caller): &(Hash, Caller)| match known.ct_eq(&offered).into() {
            true => Some(caller.clone()),
            false => found,
        };
        self.0.iter().fold(None, pick)
    }

    /// Ties a login's cookie to the caller's present secret.
    pub fn proof(&self, caller: &Caller, cookie: &str) -> Option<String> {
        self.0.iter().find(|(_, known)| known == caller).map(|(hash, _)| proof(hash, cookie))
    }

    pub fn find_by_proof(&self, cookie: &str, stored: &str) -> Option<Caller> {
        let proves = |hash| bool::from(proof(hash, cookie).as_bytes().ct_eq(stored.as_bytes()));
        self.0.iter().find(|(hash, _)| proves(hash)).map(|(_, caller)| caller.clone())
    }
}

impl Guesses {
    /// Over the limit, the right secret is refused too: otherwise the limit would slow no guesser.
    pub fn check(&self, tokens: &Tokens, secret: &SecretString, peer: IpAddr) -> Result<Caller, Denial> {
        let mut guesses = self.recent();
        let network = network(peer);
        if guesses.get(&network).is_some_and(|(_, wrong)| wrong.len() >= MOST_GUESSES) {
            return Err(Denial::TooMany);
        }
        tokens.find(secret).ok_or_else(|| {
            if guesses.len() < MOST_ADDRESSES || guesses.contains_key(&network) {
                let (_, wrong) = guesses.entry(network).or_insert_with(|| (Instant::now(), BTreeSet::new()));
                if wrong.insert(hash(secret)) {
                    tracing::warn!(%peer, "refused a wrong token");
                }
            }
            Denial::Wrong
        })
    }

    fn recent(&self) -> MutexGuard<'_, HashMap<IpAddr, (Instant, BTreeSet<Hash>)>> {
        let mut guesses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        guesses.retain(|_, (first, _)| first.elapsed() < GUESS_WINDOW);
        guesses
    }
}

/// The bearer token, or the password of basic auth.
pub fn presented_secret(headers: &HeaderMap) -> Option<SecretString> {
    let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    match scheme.to_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            let pair = base64::engine::general_purpose::STANDARD.decode(value.trim()).ok()?;
            Some(String::from_utf8(pair).ok()?.split_once(':')?.1.into())
        }
        _ => None,
    }
}

fn hash(secret: &SecretString) -> Hash {
    Sha256::digest(secret.expose_secret().trim()).into()
}

fn proof(secret: &Hash, cookie: &str) -> String {
    hex::encode(Sha256::new().chain_update(secret).chain_update(cookie).finalize())
}

/// One IPv6 host commonly has a whole /64 to send from.
fn network(peer: IpAddr) -> IpAddr {
    match peer.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens() -> Tokens {
        Tokens(vec![(hash(&"right".into()), Caller::anonymous())])
    }

    #[test]
    fn a_secret_comes_as_a_bearer_token_or_a_password() {
        for (header, secret) in
            [("bearer a:b", Some("a:b")), ("Basic Y2k6YTpi", Some("a:b")), ("Basic !", None)]
        {
            let headers = HeaderMap::from_iter([(AUTHORIZATION, header.parse().unwrap())]);
            assert_eq!(presented_secret(&headers).as_ref().map(ExposeSecret::expose_secret), secret);
        }
    }

    #[test]
    fn guessing_shuts_out_only_the_address_that_guessed() {
        let (guesses, guesser, other) = (Guesses::default(), [10, 0, 0, 1].into(), [10, 0, 0, 2].into());
        for guess in 0..MOST_GUESSES {
            assert_eq!(guesses.check(&tokens(), &guess.to_string().into(), guesser), Err(Denial::Wrong));
        }
        assert_eq!(guesses.check(&tokens(), &"right".into(), guesser), Err(Denial::TooMany));
        assert!(guesses.check(&tokens(), &"right".into(), other).is_ok());
    }

    #[test]
    fn one_stale_token_repeated_shuts_out_nobody() {
        let (guesses, peer) = (Guesses::default(), [10, 0, 0, 1].into());
        for _ in 0..MOST_GUESSES * 2 {
            assert_eq!(guesses.check(&tokens(), &"stale".into(), peer), Err(Denial::Wrong));
        }
        assert!(guesses.check(&tokens(), &"right".into(), peer).is_ok());
    }
}
