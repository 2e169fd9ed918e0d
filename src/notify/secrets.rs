//! What a service or a library might repeat in an error, and must not.

use secrecy::ExposeSecret;
use url::Url;

use crate::alert::{Destination, Proof};
use crate::drift::secrets::Scrubber;
use crate::text::shorten;

const LONGEST_ERROR: usize = 500;

pub(super) fn scrubber_for(destination: &Destination) -> Scrubber {
    match destination {
        Destination::SlackWebhook { url } | Destination::Teams { url } | Destination::Webhook { url, .. } => {
            scrubber_for_url(url)
        }
        Destination::SlackBot { token: secret, .. } | Destination::PagerDuty { routing_key: secret, .. } => {
            Scrubber::of_credentials([secret.expose_secret()])
        }
        Destination::Email { server, .. } => {
            let secrets = server.login.iter().flat_map(|login| match &login.proof {
                Proof::Password(password) => [Some(password), None],
                Proof::OAuth(client) => [Some(&client.secret), client.refresh_token.as_ref()],
            });
            Scrubber::of_credentials(secrets.flatten().map(ExposeSecret::expose_secret))
        }
    }
}

/// With some services the host name is the secret, and a certificate error repeats it.
pub(super) fn scrubber_for_url(url: &Url) -> Scrubber {
    Scrubber::of_credentials([url.as_str(), url.host_str().unwrap_or_default()])
}

/// Scrubbed first, so that no cut leaves half a secret.
pub(super) fn safe_line(scrubber: &Scrubber, text: &str) -> String {
    shorten(&scrubber.scrub(text), LONGEST_ERROR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_hidden_and_so_is_its_host_alone() {
        let scrubber = scrubber_for_url(&"https://s3cret.example.com/ping".parse().unwrap());
        assert_eq!(
            safe_line(&scrubber, "https://s3cret.example.com/ping: not valid for s3cret.example.com"),
            "(sensitive): not valid for (sensitive)"
        );
    }
}
