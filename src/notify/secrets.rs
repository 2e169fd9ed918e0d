//! What a service or a library might repeat in an error, and must not.

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::alert::Destination;
use crate::text::shorten;

const LONGEST_ERROR: usize = 500;

pub(super) struct Secrets(Vec<SecretString>);

impl Secrets {
    pub fn of(destination: &Destination) -> Secrets {
        match destination {
            Destination::SlackWebhook { url } | Destination::Webhook { url, .. } => Secrets::of_url(url),
            Destination::SlackBot { token: secret, .. }
            | Destination::PagerDuty { routing_key: secret, .. } => Secrets(vec![secret.clone()]),
            Destination::Email { server, .. } => {
                Secrets(server.login.iter().map(|login| login.password.clone()).collect())
            }
        }
    }

    /// With some services the host name is the secret, and a certificate error repeats it.
    pub fn of_url(url: &Url) -> Secrets {
        Secrets(vec![url.as_str().into(), url.host_str().unwrap_or_default().into()])
    }

    /// The text without them, on one short line.
    pub fn scrub(&self, text: &str) -> String {
        let secrets = self.0.iter().map(ExposeSecret::expose_secret).filter(|secret| !secret.is_empty());
        let hidden = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "(hidden)"));
        shorten(&hidden, LONGEST_ERROR)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_hidden_and_so_is_its_host_alone() {
        let secrets = Secrets::of_url(&"https://s3cret.example.com/ping".parse().unwrap());
        assert_eq!(
            secrets.scrub("https://s3cret.example.com/ping: not valid for s3cret.example.com"),
            "(hidden): not valid for (hidden)"
        );
    }
}
