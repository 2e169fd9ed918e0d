//! One `[[channel]]` table. Checking it reads no secret, so commands that deliver nothing run without
//! them. No error repeats a URL or a token.

mod answers;
mod endpoints;
mod oauth;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono_tz::Tz;
use lettre::message::Mailbox;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use self::answers::AnswersFile;
use self::oauth::OAuthFile;
use super::schedule::parse_cron;
use super::secret::Secret;
use super::spelling::{Span, Zone, is_one_line};
use crate::alert::{
    Actors, Cadence, ChannelSettings, Destination, Login, MailServer, Proof, Route, SlackAppSettings,
};
use crate::drift::model::attribution::Means;
use crate::drift::model::finding::{Kind, Severity};
use crate::graph::pattern::AddressPattern;
use crate::text::{OneOrMany, Word};

const SLACK_API: &str = "https://slack.com/api";
const LONGEST_NAME_IN_A_BUTTON: usize = 80;
const PAGERDUTY_API: &str = "https://events.pagerduty.com";

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChannelFile {
    pub name: String,
    kind: Word<Service>,

    min_severity: Option<Word<Severity>>,
    reverts: Option<bool>,
    notices: Option<bool>,
    unmanaged: Option<bool>,
    kinds: Option<Vec<Word<Kind>>>,
    stacks: Option<Vec<String>>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    addresses: Option<Vec<AddressPattern>>,
    #[serde(default)]
    exclude_addresses: Vec<AddressPattern>,
    who: Option<OneOrMany<String>>,
    how: Option<OneOrMany<Word<Means>>>,
    exclude_who: Option<OneOrMany<String>>,
    exclude_how: Option<OneOrMany<Word<Means>>>,
    values: Option<bool>,
    remind_every: Option<Span>,
    digest: Option<String>,
    undeployed_digest: Option<String>,
    timezone: Option<Zone>,

    webhook_url: Option<Secret>,
    token: Option<Secret>,
    channel: Option<String>,
    api_url: Option<String>,
    answers: Option<AnswersFile>,
    smtp_url: Option<Secret>,
    username: Option<Secret>,
    password: Option<Secret>,
    oauth: Option<OAuthFile>,
    ehlo_name: Option<String>,
    from: Option<String>,
    to: Option<OneOrMany<String>>,
    routing_key: Option<Secret>,
    secret: Option<Secret>,
    ca_file: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Service {
    Slack,
    Teams,
    Email,
    PagerDuty,
    Webhook,
}

/// Gives a secret's value, or none if it is not to be read yet.
type Reader<'a> = &'a dyn Fn(&Secret) -> Result<Option<SecretString>, String>;

impl ChannelFile {
    /// Checks all that can be checked without reading a variable or a file.
    pub fn validate(&self) -> Result<Route, String> {
        let literal = |secret: &Secret| match secret {
            Secret::Literal(value) => Ok(Some(value.clone())),
            _ => Ok(None),
        };
        let checked = self
            .check_keys()
            .and_then(|()| self.destination(&literal))
            .and_then(|_| self.slack_app(&literal));
        checked.and_then(|_| self.route()).map_err(|problem| self.blame(&problem))
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &Secret> {
        let ChannelFile { webhook_url, token, smtp_url, username, password, routing_key, secret, .. } = self;
        [webhook_url, token, smtp_url, username, password, routing_key, secret]
            .into_iter()
            .flatten()
            .chain(self.answers.iter().map(|answers| &answers.app_token))
            .chain(self.oauth.iter().flat_map(OAuthFile::secrets))
    }

    /// Reads the secrets, for `notify::Channel::new`. Relative files are found from `base`.
    pub fn connect(&self, base: &Path) -> Result<ChannelSettings, String> {
        let route = self.validate()?;
        let read = |secret: &Secret| secret.read(base).map(Some).map_err(|error| error.to_string());
        let destination = self.destination(&read).and_then(|found| found.ok_or("a secret is missing".into()));
        let authorities = self.ca_file.as_ref().map(|file| base.join(file)).map(|path| {
            std::fs::read(&path).map_err(|cause| format!("ca_file: cannot read {}: {cause}", path.display()))
        });
        Ok(ChannelSettings {
            route,
            destination: destination.map_err(|problem| self.blame(&problem))?,
            slack_app: self.slack_app(&read).map_err(|problem| self.blame(&problem))?,
            authorities: authorities.transpose().map_err(|problem| self.blame(&problem))?,
        })
    }

    fn blame(&self, problem: &str) -> String {
        format!("channel {:?}: {problem}", self.name)
    }

    /// Refuses keys that this kind of channel would silently ignore.
    fn check_keys(&self) -> Result<(), String> {
        let (what, required, optional): (_, &[&str], &[&str]) = match self.kind.0 {
            Service::Slack if self.token.is_some() => {
                ("a Slack bot", &["token", "channel"], &["api_url", "answers"])
            }
            Service::Slack if self.webhook_url.is_none() => {
                return Err("set webhook_url, or else a bot's token and channel".into());
            }
            Service::Slack if self.answers.is_some() => {
                ("a Slack webhook", &["webhook_url"], &["api_url", "answers"])
            }
            Service::Slack => ("a Slack webhook", &["webhook_url"], &[]),
            Service::Teams => ("Teams", &["webhook_url"], &[]),
            Service::Email => {
                ("email", &["smtp_url", "from", "to"], &["username", "password", "oauth", "ehlo_name"])
            }
            Service::PagerDuty => ("PagerDuty", &["routing_key"], &["api_url"]),
            Service::Webhook => ("a webhook", &["webhook_url", "secret"], &[]),
        };
        let keys = [
            ("webhook_url", self.webhook_url.is_some()),
            ("token", self.token.is_some()),
            ("channel", self.channel.is_some()),
            ("api_url", self.api_url.is_some()),
            ("smtp_url", self.smtp_url.is_some()),
            ("username", self.username.is_some()),
            ("password", self.password.is_some()),
            ("oauth", self.oauth.is_some()),
            ("ehlo_name", self.ehlo_name.is_some()),
            ("answers", self.answers.is_some()),
            ("from", self.from.is_some()),
            ("to", self.to.is_some()),
            ("routing_key", self.routing_key.is_some()),
            ("secret", self.secret.is_some()),
        ];
        let needs = required.join(", ");
        for (key, is_set) in keys {
            if is_set && !required.contains(&key) && !optional.contains(&key) {
                return Err(format!("{key} does not apply to {what}, which takes {needs}; remove it"));
            }
            if !is_set && required.contains(&key) {
                return Err(format!("{key} is missing; {what} needs {needs}"));
            }
        }
        if self.oauth.is_some() && self.password.is_some() {
            return Err("set password or oauth, not both".into());
        }
        if self.oauth.is_none() && self.username.is_some() != self.password.is_some() {
            return Err("set both username and password, or neither".into());
        }
        Ok(())
    }

    /// None if a secret that it needs was not read. What was read is checked all the same.
    fn destination(&self, reader: Reader<'_>) -> Result<Option<Destination>, String> {
        let read = |key: &str, secret: &Option<Secret>| read_secret(reader, key, secret.as_ref());
        let read_url = |key: &str, secret: &Option<Secret>| {
            read(key, secret)?.map(|url| endpoints::web_url(key, url.expose_secret())).transpose()
        };
        let api = |default| endpoints::web_url("api_url", self.api_url.as_deref().unwrap_or(default));
        Ok(match (self.kind.0, &self.channel) {
            (Service::Slack, None) => {
                read_url("webhook_url", &self.webhook_url)?.map(|url| Destination::SlackWebhook { url })
            }
            (Service::Slack, Some(conversation)) => {
                let api = api(SLACK_API)?;
                let conversation = conversation.trim().to_owned();
                let token = read("token", &self.token)?.map(endpoints::bot_token).transpose()?;
                token.map(|token| Destination::SlackBot { api, token, conversation })
            }
            (Service::Teams, _) => {
                read_url("webhook_url", &self.webhook_url)?.map(|url| Destination::Teams { url })
            }
            (Service::PagerDuty, _) => {
                let api = api(PAGERDUTY_API)?;
                let key = read("routing_key", &self.routing_key)?.map(endpoints::routing_key).transpose()?;
                key.map(|routing_key| Destination::PagerDuty { api, routing_key })
            }
            (Service::Webhook, _) => {
                let both = read_url("webhook_url", &self.webhook_url)?.zip(read("secret", &self.secret)?);
                both.map(|(url, secret)| Destination::Webhook { url, secret })
            }
            (Service::Email, _) => {
                let (from, to) = self.mailboxes()?;
                self.mail_server(reader, &from)?.map(|server| Destination::Email { server, from, to })
            }
        })
    }

    fn mail_server(&self, reader: Reader<'_>, from: &str) -> Result<Option<Box<MailServer>>, String> {
        let username = read_secret(reader, "username", self.username.as_ref())?;
        let username = username.map(|name| name.expose_secret().to_owned());
        let (username, proof) = match &self.oauth {
            Some(oauth) => {
                let sender = from.parse::<Mailbox>().ok().map(|mailbox| mailbox.email.to_string());
                (username.or(sender), oauth.client(reader)?.map(Proof::OAuth))
            }
            None => (username, read_secret(reader, "password", self.password.as_ref())?.map(Proof::Password)),
        };
        let login = username.zip(proof).map(|(username, proof)| Login { username, proof });
        let ehlo_name = self.ehlo_name.as_deref().map(endpoints::ehlo_name).transpose()?;
        let url = read_secret(reader, "smtp_url", self.smtp_url.as_ref())?;
        let server = url.map(|url| endpoints::mail_server(url.expose_secret(), login)).transpose()?;
        Ok(server.map(|server| Box::new(MailServer { ehlo_name, ..server })))
    }

    fn slack_app(&self, reader: Reader<'_>) -> Result<Option<SlackAppSettings>, String> {
        let Some(file) = &self.answers else { return Ok(None) };
        let api = endpoints::web_url("api_url", self.api_url.as_deref().unwrap_or(SLACK_API))?;
        let token = read_secret(reader, "answers.app_token", Some(&file.app_token))?;
        Ok(token.map(answers::app_token).transpose()?.map(|token| SlackAppSettings { api, token }))
    }

    fn mailboxes(&self) -> Result<(String, Vec<String>), String> {
        let check = |key: &str, text: &str| match text.trim().parse::<Mailbox>() {
            Ok(_) => Ok(text.trim().to_owned()),
            Err(_) => Err(format!(
                "{key}: {text:?} is not one email address; write ops@example.com or Ops <ops@example.com>"
            )),
        };
        let to = match &self.to {
            Some(OneOrMany(addresses)) if !addresses.is_empty() => addresses,
            _ => return Err("to is empty; name at least one recipient".into()),
        };
        let from = check("from", self.from.as_deref().unwrap_or_default())?;
        Ok((from, to.iter().map(|address| check("to", address)).collect::<Result<_, _>>()?))
    }

    fn route(&self) -> Result<Route, String> {
        if !is_one_line(&self.name) {
            return Err("name must be one line of text, such as \"oncall\"".into());
        }
        if self.answers.is_some() && self.name.len() > LONGEST_NAME_IN_A_BUTTON {
            return Err(format!(
                "each button carries the name, so keep it within {LONGEST_NAME_IN_A_BUTTON} bytes"
            ));
        }
        let defaults = Route::new(&self.name);
        let is_pager = self.kind.0 == Service::PagerDuty;
        let min_severity = self.min_severity.map_or(defaults.min_severity, |word| word.0);
        let means = |words: Vec<Word<Means>>| words.into_iter().map(|word| word.0).collect();
        let route = Route {
            min_severity,
            reverts: self.reverts.unwrap_or(min_severity < Severity::High && !is_pager),
            notices: self.notices.unwrap_or(defaults.notices),
            unmanaged: self.unmanaged.unwrap_or(self.kinds.is_none()),
            kinds: filter("kinds", &self.kinds)?.into_iter().map(|word| word.0).collect(),
            stacks: filter("stacks", &self.stacks)?,
            labels: self.labels.clone(),
            addresses: filter("addresses", &self.addresses)?,
            exclude_addresses: self.exclude_addresses.clone(),
            actors: Actors {
                who: filter("who", &listed(&self.who))?,
                how: means(filter("how", &listed(&self.how))?),
            },
            exclude_actors: Actors {
                who: listed(&self.exclude_who).unwrap_or_default(),
                how: means(listed(&self.exclude_how).unwrap_or_default()),
            },
            values: self.values.unwrap_or(defaults.values),
            remind_every: self.remind_every.map(|span| interval("remind_every", span)).transpose()?,
            digest: self.cadence("digest", &self.digest)?,
            undeployed_digest: self.cadence("undeployed_digest", &self.undeployed_digest)?,
            is_pager,
            can_edit: self.kind.0 == Service::Slack && self.token.is_some(),
            answering: self.answers.as_ref().map(AnswersFile::answering).transpose()?,
            ..defaults
        };
        contradiction(&route).map_or(Ok(route), Err)
    }

    fn cadence(&self, key: &str, text: &Option<String>) -> Result<Option<Cadence>, String> {
        let zone = self.timezone.map_or(Tz::UTC, |zone| zone.0);
        let Some(text) = text else { return Ok(None) };
        if let Ok(span) = text.parse() {
            return Ok(Some(Cadence::After(interval(key, span)?)));
        }
        match parse_cron(text) {
            Ok(cron) if cron.find_next_occurrence(&chrono::Utc::now(), false).is_err() => {
                Err(format!("{key}: the time {text:?} never comes; check its day and month"))
            }
            Ok(cron) => Ok(Some(Cadence::At(Box::new(cron), zone))),
            Err(_) => Err(format!(
                "{key}: {text:?} is neither a length of time such as \"4h\" nor a schedule such as \"0 9 * * 1-5\""
            )),
        }
    }
}

fn read_secret(
    reader: Reader<'_>,
    key: &str,
    secret: Option<&Secret>,
) -> Result<Option<SecretString>, String> {
    match secret.map_or(Ok(None), reader).map_err(|cause| format!("{key}: {cause}"))? {
        Some(value) if value.expose_secret().trim().is_empty() => Err(format!("{key} is empty")),
        value => Ok(value),
    }
}

/// An empty list could mean everything or nothing, so it must be left out instead.
fn filter<T: Clone>(key: &str, list: &Option<Vec<T>>) -> Result<Vec<T>, String> {
    match list {
        Some(list) if list.is_empty() => Err(format!("{key} is empty; leave it out to match everything")),
        list => Ok(list.clone().unwrap_or_default()),
    }
}

fn listed<T: Clone>(setting: &Option<OneOrMany<T>>) -> Option<Vec<T>> {
    setting.as_ref().map(|OneOrMany(items)| items.clone())
}

fn interval(key: &str, span: Span) -> Result<Duration, String> {
    if span.0.is_zero() { Err(format!("{key} is zero; leave it out to turn it off")) } else { Ok(span.0) }
}

/// Settings that ask for something which the channel would never get.
fn contradiction(route: &Route) -> Option<String> {
    let has_kind = |is_meant: fn(Kind) -> bool| route.kinds.iter().copied().find(|kind| is_meant(*kind));
    let has_digest = route.digest.is_some() || route.undeployed_digest.is_some();
    if let Some(kind) = has_kind(|kind| matches!(kind, Kind::StateStale | Kind::Ignored)) {
        return Some(format!("kinds: {kind} is never sent to a channel; remove it"));
    }
    let problem = if route.is_pager
        && (route.reverts || has_digest || has_kind(|kind| !kind.is_drift()).is_some())
    {
        "PagerDuty takes only open drift and notices; send reverts, digests and other kinds to another channel"
    } else if has_kind(Kind::is_undeployed).is_some() && route.undeployed_digest.is_none() {
        "kinds: undeployed code is sent only as a digest; add undeployed_digest = \"1d\""
    } else if !route.actors.is_empty()
        && (route.undeployed_digest.is_some() || has_kind(|kind| !kind.is_drift()).is_some())
    {
        "who and how match only drift; send undeployed code and provider changes to another channel"
    } else if route.actors.how.iter().any(|how| route.exclude_actors.how.contains(how)) {
        "how and exclude_how name the same means; remove it from one of them"
    } else if route.undeployed_digest.is_some()
        && !route.kinds.is_empty()
        && has_kind(Kind::is_undeployed).is_none()
    {
        "undeployed_digest would always be empty; add \"code_change\" to kinds"
    } else if route.min_severity == Severity::High && route.digest.is_some() && !route.reverts {
        "digest holds what is below high, which min_severity = \"high\" leaves out; remove min_severity, \
         and high drift still goes at once"
    } else if route.min_severity == Severity::High && has_kind(|kind| kind == Kind::ProviderChange).is_some()
    {
        "kinds: provider_change counts as medium, which min_severity = \"high\" leaves out; remove one of them"
    } else {
        return None;
    };
    Some(problem.to_owned())
}

#[cfg(test)]
mod tests;
