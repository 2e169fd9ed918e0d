//! Asking the clouds' audit logs who wrote to some objects, as the provider that manages them would sign in.
//!
//! Everything here only reads. No error quotes an answer's body, which could repeat a credential.

mod activity_log;
mod cloudtrail;
mod google;
mod managed_fields;
mod pace;
mod provider;
mod search;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde_json::Value;

use self::activity_log::ActivityLog;
use self::cloudtrail::CloudTrail;
use self::google::GoogleAuditLog;
use self::managed_fields::ManagedFields;
use self::provider::Provider;
use super::backend::Unseen;
use super::hcl::{Configurations, RootRun};
use crate::drift::audit::AuditEvent;
use crate::drift::estate::cloud::Cloud;
use crate::graph::address::Address;

/// A resource to ask about. Its attributes can hold secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Subject {
    pub address: Address,
    pub cloud: Cloud,
    /// The provider configuration, as the state names it.
    pub provider: String,
    pub attributes: Value,
    pub keys: BTreeSet<String>,
    pub since: DateTime<Utc>,
}

/// One log, as one provider configuration reaches it in one account and region, with the subjects to ask about.
pub struct Lookup {
    pub subjects: Vec<Subject>,
    log: Log,
    place: Place,
    source: Result<Source, AuditError>,
}

/// The text holds no secret, and names the permission or the cause.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum AuditError {
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Unavailable(String),
}

/// Takes each page's events as it comes.
type Found<'a> = &'a mut (dyn FnMut(Vec<AuditEvent>) + Send);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Log {
    Aws,
    Azure,
    Google,
    Kubernetes,
}

/// Which of a cloud's logs has an object's events.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    account: Option<String>,
    region: Option<String>,
}

enum Source {
    CloudTrail(Box<CloudTrail>),
    ActivityLog(Box<ActivityLog>),
    Google(Box<GoogleAuditLog>),
    ManagedFields(Box<ManagedFields>),
}

/// Uses no network. Subjects of providers that have no audit log are left out. A lookup that cannot be set
/// up fails when it is asked. With a state in `run`, a provider may be set up from data sources and resources.
pub fn lookups_in(run: &RootRun<'_>, subjects: Vec<Subject>) -> Vec<Lookup> {
    let mut by_provider: BTreeMap<(Log, String), Vec<Subject>> = BTreeMap::new();
    for subject in subjects {
        if let Some(log) = Log::of(&subject.cloud.provider) {
            by_provider.entry((log, subject.provider.clone())).or_default().push(subject);
        }
    }
    if by_provider.is_empty() {
        return Vec::new();
    }
    let configurations = Configurations::read(run).map_err(|error| error.to_string());
    let mut lookups = Vec::new();
    for ((log, name), subjects) in by_provider {
        let configuration = configurations.as_ref().map_err(String::clone).and_then(|all| all.named(&name));
        let provider = configuration.map(|configuration| Provider::new(configuration, run));
        let mut by_place: BTreeMap<Place, Vec<Subject>> = BTreeMap::new();
        for subject in subjects {
            by_place.entry(log.place_of(&subject, provider.as_ref().ok())).or_default().push(subject);
        }
        for (place, subjects) in by_place {
            let source = match &provider {
                Ok(provider) => log.open(provider, &place),
                Err(why) => Err(AuditError::Unavailable(format!("cannot tell how to sign in: {why}"))),
            };
            lookups.push(Lookup { subjects, log, place, source });
        }
    }
    lookups
}

impl Lookup {
    /// As in "CloudTrail in 123456789012, us-east-1".
    pub fn name(&self) -> String {
        let log = match self.log {
            Log::Aws => "CloudTrail",
            Log::Azure => "the Activity Log",
            Log::Google => "Google's audit log",
            Log::Kubernetes => "the Kubernetes API",
        };
        let place: Vec<_> = self.place.account.iter().chain(&self.place.region).cloned().collect();
        if place.is_empty() { log.to_owned() } else { format!("{log} in {}", place.join(", ")) }
    }

    /// Hands each page's events to `found` as it comes, since the caller may drop this future at any time.
    /// Calls are paced for the whole process. `Ok(false)` if a limit cut the search short.
    pub async fn ask(&self, found: &mut (dyn FnMut(Vec<AuditEvent>) + Send)) -> Result<bool, AuditError> {
        if self.subjects.is_empty() {
            return Ok(true);
        }
        match self.source.as_ref().map_err(AuditError::clone)? {
            Source::CloudTrail(log) => log.ask(&self.subjects, found).await,
            Source::ActivityLog(log) => log.ask(&self.subjects, found).await,
            Source::Google(log) => log.ask(&self.subjects, found).await,
            Source::ManagedFields(log) => log.ask(&self.subjects, found).await,
        }
    }
}

impl Log {
    fn of(provider: &str) -> Option<Log> {
        match provider {
            "aws" => Some(Log::Aws),
            "azurerm" => Some(Log::Azure),
            "google" => Some(Log::Google),
            "kubernetes" => Some(Log::Kubernetes),
            _ => None,
        }
    }

    fn place_of(self, subject: &Subject, provider: Option<&Provider>) -> Place {
        match self {
            Log::Aws => cloudtrail::place_of(subject, provider),
            Log::Azure => activity_log::place_of(subject, provider),
            Log::Google => google::place_of(subject, provider),
            Log::Kubernetes => Place::default(),
        }
    }

    fn open(self, provider: &Provider, place: &Place) -> Result<Source, AuditError> {
        match self {
            Log::Aws => CloudTrail::new(provider, place).map(Box::new).map(Source::CloudTrail),
            Log::Azure => ActivityLog::new(provider, place).map(Box::new).map(Source::ActivityLog),
            Log::Google => GoogleAuditLog::new(provider, place).map(Box::new).map(Source::Google),
            Log::Kubernetes => ManagedFields::new(provider).map(Box::new).map(Source::ManagedFields),
        }
    }
}

impl Subject {
    /// A top-level attribute that is text, and not empty.
    fn text(&self, attribute: &str) -> Option<&str> {
        self.attributes[attribute].as_str().filter(|text| !text.is_empty())
    }

    /// `None` if it is a secret, which a query would write into the log.
    fn open_id(&self) -> Option<&str> {
        self.text("id").filter(|id| self.cloud.id.as_deref() == Some(id))
    }
}

impl AuditError {
    /// An answer that is neither a page nor a denial. `code` is the service's name for the error.
    fn answered(status: http::StatusCode, code: Option<&str>) -> AuditError {
        let is_a_name =
            |code: &&str| code.len() <= 64 && code.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
        let code = code.filter(is_a_name).map(|code| format!(" ({code})")).unwrap_or_default();
        AuditError::Unavailable(format!("it answered {status}{code}"))
    }

    fn unreadable() -> AuditError {
        AuditError::Unavailable("its answer is not in the documented form".to_owned())
    }
}

impl From<Unseen> for AuditError {
    fn from(Unseen(why): Unseen) -> AuditError {
        AuditError::Unavailable(why)
    }
}

impl From<http::Error> for AuditError {
    fn from(error: http::Error) -> AuditError {
        AuditError::Unavailable(format!("the provider's settings do not make a valid request: {error}"))
    }
}
