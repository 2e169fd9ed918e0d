//! Signs in to a cloud as the engine would, for backends, audit logs and queues alike.
//!
//! A client is made from a `backend` or `provider` block's arguments and the stack's environment, never
//! from driftd's own. One source of credentials is chosen, and its failure is final. Falling through to
//! the next could land in another account, whose lock table of the same name would always look free.

pub mod aws;
pub mod azure;
pub mod google;
pub mod helper;
pub mod kubernetes;

use std::time::{Duration, SystemTime};

use tokio::sync::Mutex;
use url::Url;

use super::backend::Unseen;
pub use aws::Aws;
pub use azure::Azure;

/// A page of an audit log, or a batch of messages.
const LARGEST_ANSWER: usize = 16 << 20;

/// Leaves room for a long poll of 20 s.
const REQUEST_LIMIT: Duration = Duration::from_secs(45);

/// A credential, kept until it is about to expire.
pub(crate) struct Cached<T>(Mutex<Option<(T, SystemTime)>>);

impl<T: Clone> Cached<T> {
    /// Even a key that never expires can be rotated.
    const LONGEST: Duration = Duration::from_secs(15 * 60);
    const MARGIN: Duration = Duration::from_secs(2 * 60);

    /// `fetch` gives a credential and its expiry, and is awaited only when none is at hand.
    pub async fn get(
        &self,
        fetch: impl Future<Output = Result<(T, Option<SystemTime>), Unseen>>,
    ) -> Result<T, Unseen> {
        let mut kept = self.0.lock().await;
        let now = SystemTime::now();
        if let Some((credential, until)) = &*kept
            && now + Self::MARGIN < *until
        {
            return Ok(credential.clone());
        }
        let (credential, expiry) = fetch.await?;
        let latest = now + Self::LONGEST;
        *kept = Some((credential.clone(), expiry.map_or(latest, |expiry| expiry.min(latest))));
        Ok(credential)
    }
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Cached(Mutex::new(None))
    }
}

/// Whether an endpoint, with or without a scheme, lies under one of a cloud's own domains.
pub fn is_under(endpoint: &str, domains: &[&str]) -> bool {
    let url = if endpoint.contains("://") { endpoint.to_owned() } else { format!("https://{endpoint}") };
    let host = Url::parse(&url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
    domains.iter().any(|domain| host.ends_with(&format!(".{domain}")))
}

/// Keeps only the headline. The rest can repeat the request, session token and all, or be whatever a
/// credential program printed.
fn no_credentials(Unseen(why): Unseen) -> Unseen {
    let ends = ["\n", "\r", "<", "Stderr:", "Trace ID:"];
    let end = ends.iter().filter_map(|end| why.find(end)).min().unwrap_or(why.len());
    Unseen(format!("no usable credentials: {}", why[..end].trim_end_matches([':', ' '])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_credential_is_fetched_again_only_when_it_is_about_to_expire() {
        let cached = Cached::default();
        let lasting =
            |name, seconds| async move { Ok((name, Some(SystemTime::now() + Duration::from_secs(seconds)))) };
        assert!(cached.get(async { Err(Unseen("refused".into())) }).await.is_err());
        assert_eq!(cached.get(lasting("brief", 60)).await.unwrap(), "brief");
        assert_eq!(cached.get(lasting("long", 3600)).await.unwrap(), "long");
        assert_eq!(cached.get(lasting("needless", 3600)).await.unwrap(), "long");
    }
}
