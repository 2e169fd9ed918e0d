//! Reading the clouds' audit events, and telling which of them may have made a drift.
//!
//! An event and a resource each give keys, and the event names the resource if they share one. Every field
//! of an event is optional and may be junk, and nothing from a request's parameters reaches a [`Write`].

mod azure;
mod caller;
mod candidates;
mod cloudtrail;
mod envelope;
mod google;
mod keys;
mod kubernetes;
mod makers;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeSet;

use serde_json::Value;

pub use self::candidates::{Drift, candidates};
pub use self::envelope::events_in;
use self::keys::{Attributes, digests};
pub use self::kubernetes::of_managed_fields;
pub use self::makers::makers;
use super::estate::cloud::{Cloud, provider_of};
use super::model::attribution::Write;
use super::rules::Rules;
use crate::graph::address::Address;

/// What driftd adds to its providers' user agent when it applies.
pub const OWN_AGENT: &str = "driftd-revert";

/// A successful write, as any cloud's log tells it. It is never stored, since its keys come from the request.
#[derive(Debug, Clone, PartialEq)]
pub struct AuditEvent {
    /// As in a finding's `cloud`.
    pub provider: String,
    pub account: Option<String>,
    pub region: Option<String>,
    /// It changed each object that has one of these among its own keys.
    pub keys: BTreeSet<String>,
    pub write: Write,
}

impl AuditEvent {
    /// Whether it is of this provider, and of this account and region where both sides know them.
    pub fn is_in(&self, cloud: &Cloud) -> bool {
        let agree = |own: &Option<String>, other: &Option<String>| match (own, other) {
            (Some(own), Some(other)) => own.eq_ignore_ascii_case(other),
            _ => true,
        };
        // A project's number cannot be compared with its ID.
        let is_number = |account: &Option<String>| account.as_deref().is_some_and(words::is_number);
        let is_incomparable =
            self.provider == google::PROVIDER && is_number(&self.account) != is_number(&cloud.account);
        self.provider == cloud.provider
            && (is_incomparable || agree(&self.account, &cloud.account))
            && agree(&self.region, &cloud.region)
    }
}

/// The keys by which events name a resource's object. Each is a digest of 32 characters. A provider without
/// an audit log gives none, and nor does a data source.
pub fn keys_of(address: &Address, attributes: &Value, rules: &Rules) -> BTreeSet<String> {
    let keys_of = match provider_of(address) {
        _ if !address.is_managed() => return BTreeSet::new(),
        cloudtrail::PROVIDER => cloudtrail::keys_of,
        azure::PROVIDER => azure::keys_of,
        google::PROVIDER => google::keys_of,
        kubernetes::PROVIDER => kubernetes::keys_of,
        _ => return BTreeSet::new(),
    };
    let rules = rules.audit(address);
    digests(keys_of(&address.resource_type, &Attributes { values: attributes, rules: &rules }))
}

/// Whether the resource's log lags and names the tool. A cluster tells at once, and Azure's log never does.
pub fn shows_runs_late(address: &Address) -> bool {
    [cloudtrail::PROVIDER, google::PROVIDER].contains(&provider_of(address))
}
