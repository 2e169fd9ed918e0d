//! Findings and grounds as they are stored: JSON that carries its version, apart from the API's form.
//!
//! JSON without a version is version 1, and is upgraded as it is read. `secrets::resealing` finds values in
//! every version by the names of their fields, so those names stay.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::Serializer as ToJson;
use serde_json::{Error, Map, Value, json};

use super::absorption::StateHolds;
use super::answers::{Offer, PullRequestLink, Rejection};
use super::attribution::{Attribution, ChangedBy};
use super::evidence::{Grounds, RevertRisk};
use super::finding::{Action, ActionStatus, Change, Finding, Kind, ProviderUpgrade, Severity};
use crate::drift::estate::cloud::Cloud;
use crate::graph::address::Address;

const VERSION: u64 = 2;

type Fields = Map<String, Value>;

pub trait Stored: Sized {
    fn to_json(&self) -> Result<Value, Error>;
    fn from_json<'de, D: Deserializer<'de>>(json: D) -> Result<Self, D::Error>;
    fn upgrade_version_1(fields: &mut Fields);
}

pub fn to_text(record: &impl Stored) -> Result<String, Error> {
    serde_json::to_string(&with_version(record)?)
}

pub fn from_text<T: Stored>(text: &str) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    match serde_json::from_str(text) {
        Ok(Versioned { version: VERSION }) => T::from_json(&mut serde_json::Deserializer::from_str(text)),
        _ => read(serde_json::from_str(text)?),
    }
}

/// For `#[serde(with = "stored")]`.
pub(super) fn serialize<S: Serializer>(record: &impl Stored, serializer: S) -> Result<S::Ok, S::Error> {
    with_version(record).map_err(ser::Error::custom)?.serialize(serializer)
}

fn with_version(record: &impl Stored) -> Result<Value, Error> {
    let mut json = record.to_json()?;
    json["version"] = VERSION.into();
    Ok(json)
}

pub(super) fn deserialize<'de, T: Stored, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    read(Fields::deserialize(deserializer)?).map_err(de::Error::custom)
}

fn read<T: Stored>(mut fields: Fields) -> Result<T, Error> {
    match fields.get("version") {
        None => T::upgrade_version_1(&mut fields),
        Some(version) if *version == VERSION => {}
        Some(version) => {
            return Err(de::Error::custom(format!("a finding of version {version} needs a newer driftd")));
        }
    }
    T::from_json(Value::Object(fields))
}

/// A new field of [`Finding`] does not compile until it has a place here.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Finding")]
struct FindingJson {
    id: String,
    stack: String,
    address: Address,
    cloud: Option<Cloud>,
    subgraph: String,
    kind: Kind,
    severity: Option<Severity>,
    rule: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    exposes: bool,
    absorbed: bool,
    changes: Vec<Change>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    changed_by: Vec<ChangedBy>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    attribution: Option<Attribution>,
    reason: Option<String>,
    upgrade: Option<ProviderUpgrade>,
    next_deploy: Option<String>,
    #[serde(with = "ActionJson")]
    action: Action,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rejection: Option<Rejection>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pull_request: Option<PullRequestLink>,
    /// They turn on holds and on the configuration, so they are worked out for each reader.
    #[serde(skip)]
    answers: Vec<Offer>,
    #[serde(skip)]
    cloud_commands: Vec<String>,
    first_seen: DateTime<Utc>,
    last_seen: DateTime<Utc>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Action")]
struct ActionJson {
    status: ActionStatus,
    reason: Option<String>,
    is_postponed: bool,
}

impl Stored for Finding {
    fn to_json(&self) -> Result<Value, Error> {
        FindingJson::serialize(self, ToJson)
    }

    fn from_json<'de, D: Deserializer<'de>>(json: D) -> Result<Finding, D::Error> {
        FindingJson::deserialize(json)
    }

    /// It had only the sentences, which are spelled here as they were then.
    fn upgrade_version_1(fields: &mut Fields) {
        let reason = |fields: &Fields| fields.get("reason").and_then(Value::as_str).map(str::to_owned);
        if fields.get("kind") == Some(&json!(Kind::ProviderChange)) {
            let upgrade = reason(fields).and_then(|reason| provider_upgrade_in_version_1(&reason));
            fields.insert("upgrade".into(), json!(upgrade));
        }
        if let Some(Value::Object(action)) = fields.get_mut("action") {
            let waits = ["this scan has reached its cap of", "one plan cannot name so many resources"];
            let is_postponed =
                reason(action).is_some_and(|reason| waits.iter().any(|start| reason.starts_with(start)));
            action.insert("is_postponed".into(), is_postponed.into());
        }
    }
}

/// The upgrade that a sentence of version 1 told of.
pub fn provider_upgrade_in_version_1(sentence: &str) -> Option<ProviderUpgrade> {
    let words: Vec<&str> = sentence.split(' ').collect();
    let (provider, from, to) = match words[..] {
        ["provider", name, "went", "from", from, "to", to] => (name, Some(from), Some(to)),
        ["provider", name, "went", "from", "an", "earlier", "version", "to", to] => (name, None, Some(to)),
        ["provider", name, "is", "not", ..] => (name, None, None),
        _ => return None,
    };
    Some(ProviderUpgrade { provider: provider.into(), from: from.map(Into::into), to: to.map(Into::into) })
}

impl Stored for Grounds {
    fn to_json(&self) -> Result<Value, Error> {
        serde_json::to_value(self)
    }

    fn from_json<'de, D: Deserializer<'de>>(json: D) -> Result<Grounds, D::Error> {
        Grounds::deserialize(json)
    }

    /// Its evidence had flags in place of states.
    fn upgrade_version_1(fields: &mut Fields) {
        let Some(Value::Array(all)) = fields.get_mut("evidence") else { return };
        for evidence in all.iter_mut().filter(|evidence| evidence.is_object()) {
            let flag = |name: &str| evidence[name] == true;
            let state = match (flag("absorbed"), flag("is_stored"), flag("undoes_drift")) {
                (true, true, _) => StateHolds::Real,
                (true, false, _) => StateHolds::EarlierDrift,
                (false, _, true) => StateHolds::UndoneDrift,
                (false, _, false) => StateHolds::Expected,
            };
            let risk = match (flag("is_selected"), flag("is_vouched")) {
                (true, _) => RevertRisk::Selected,
                (false, true) => RevertRisk::Vouched,
                (false, false) => RevertRisk::Unknown,
            };
            evidence["state"] = json!(state);
            evidence["risk"] = json!(risk);
        }
    }
}

#[cfg(test)]
mod tests;
