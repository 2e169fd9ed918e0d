//! The random secrets that browsers keep.

use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::App;
use super::problem::Problem;

const BYTES: usize = 32;

#[derive(Clone)]
pub struct Cookie {
    name: &'static str,
    pub secret: String,
}

impl Cookie {
    pub fn new(name: &'static str) -> Result<Cookie, Problem> {
        Ok(Cookie { name, secret: random()? })
    }

    pub fn sent(name: &'static str, app: &App, headers: &HeaderMap) -> Option<Cookie> {
        let cookies =
            headers.get_all(COOKIE).into_iter().map(|header| String::from_utf8_lossy(header.as_bytes()));
        let cookies = cookies.collect::<Vec<_>>().join(";");
        let mut pairs = cookies.split(';').filter_map(|pair| pair.trim().split_once('='));
        let (_, secret) =
            pairs.find(|(own, secret)| *own == full_name(name, app) && secret.len() == 2 * BYTES)?;
        Some(Cookie { name, secret: secret.to_owned() })
    }

    /// The value for `Set-Cookie`. `Lax`, because a link in an alert must arrive logged in, and the way back from the
    /// provider must bring its cookie.
    pub fn set(&self, app: &App, lasts: Duration) -> String {
        let (name, seconds) = (full_name(self.name, app), lasts.as_secs());
        let value = if lasts.is_zero() { "" } else { &self.secret };
        let secure = if app.settings.is_secure() { "; Secure" } else { "" };
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
    }

    /// A value that only who has the cookie can know, and that gives nothing of it away.
    pub fn digest(&self, purpose: &str) -> String {
        hex::encode(Sha256::digest(format!("{purpose} {}", self.secret)))
    }
}

pub fn random() -> Result<String, Problem> {
    let mut random = [0; BYTES];
    getrandom::fill(&mut random).map_err(Problem::internal)?;
    Ok(hex::encode(random))
}

/// In constant time.
pub fn is_same(one: &str, other: &str) -> bool {
    one.as_bytes().ct_eq(other.as_bytes()).into()
}

/// With the prefix, a browser lets no sibling domain set it.
fn full_name(name: &str, app: &App) -> String {
    if app.settings.is_secure() { format!("__Host-{name}") } else { name.to_owned() }
}
