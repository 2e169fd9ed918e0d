//! What one channel has been told about one stack, one notice or the unmanaged objects, and what waits for its digests.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Deserializer, Serialize};

use super::wording::{all_clear, digest, upgrade_incident};
use super::{Alert, Cadence, Event, Item, Topic};
use crate::drift::model::finding::Severity;
use crate::drift::model::stored::provider_upgrade_in_version_1;

/// How long after a channel refused an alert the incident may be announced anew. By then someone may
/// have mended the channel, and meanwhile it is not asked at every scan.
const REST_AFTER_REFUSAL: TimeDelta = TimeDelta::hours(1);

/// What a record is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope(String);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The open incidents.
    #[serde(deserialize_with = "read_incidents")]
    pub(super) told: BTreeMap<String, Told>,
    /// The unmanaged objects that an incident speaks for, each with its severity at the time.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) bursts: BTreeMap<String, BTreeMap<String, Severity>>,
    /// The findings that an incident of mass drift speaks for, by their IDs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) masses: BTreeMap<String, BTreeMap<String, Member>>,
    pub(super) digest: DigestPart,
    pub(super) undeployed: DigestPart,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Told {
    pub at: DateTime<Utc>,
    pub fingerprint: String,
    pub severity: Severity,
    pub revert_failed: bool,
    /// Some alert of it went at once, so its all-clear does too.
    pub was_immediate: bool,
    pub refusal: Option<ChannelRefusal>,
    /// It also keeps who made the incident, as last known.
    pub all_clear: Item,
}

/// A finding in an incident of mass drift, as it was when that was told.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Member {
    pub fingerprint: String,
    pub severity: Severity,
    pub exposes: bool,
    pub revert_failed: bool,
}

/// The channel would not take the last alert of an incident.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct ChannelRefusal {
    pub event: Event,
    pub try_again_at: DateTime<Utc>,
}

/// One stack's part of a digest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct DigestPart {
    pub items: Vec<Item>,
    pub due: Option<DateTime<Utc>>,
    pub list_command: String,
}

impl Scope {
    pub fn stack(name: &str) -> Scope {
        Scope(format!("stack:{name}"))
    }

    pub fn notice(key: &str) -> Scope {
        Scope(format!("notice:{key}"))
    }

    /// They belong to no stack, and share one record.
    pub fn unmanaged() -> Scope {
        Scope("unmanaged".to_owned())
    }

    /// The record that remembers an item of this alert.
    pub fn of(alert: &Alert, item: &Item) -> Scope {
        match &item.stack {
            _ if item.unmanaged.is_some() => Scope::unmanaged(),
            Some(stack) if alert.topic != Topic::Notice => Scope::stack(stack),
            _ => Scope(item.incident.clone()),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Told {
    pub fn of(item: &Item, severity: Severity, at: DateTime<Utc>) -> Told {
        Told {
            at,
            fingerprint: String::new(),
            severity,
            revert_failed: false,
            was_immediate: true,
            refusal: None,
            all_clear: all_clear(item),
        }
    }

    pub fn never_arrived(&self) -> bool {
        self.refusal.is_some_and(|refusal| refusal.event == Event::New)
    }

    pub fn second_try(&self, now: DateTime<Utc>) -> Option<Event> {
        self.refusal.filter(|refusal| refusal.try_again_at <= now).map(|refusal| refusal.event)
    }
}

impl DigestPart {
    pub fn schedule(&mut self, cadence: Option<&Cadence>, now: DateTime<Utc>, list_command: &str) {
        // A digest that was turned off, or brought forward, does not keep its old time.
        let due = cadence.map_or(now, |cadence| cadence.due(now));
        self.due = (!self.items.is_empty()).then(|| self.due.map_or(due, |set| set.min(due)));
        list_command.clone_into(&mut self.list_command);
    }
}

impl Record {
    /// There is nothing to remember.
    pub fn is_empty(&self) -> bool {
        self.told.is_empty() && self.next_digest().is_none()
    }

    /// Adds what the channel was told of the same state under a former name. `stack` is the present one.
    pub fn take_in(&mut self, former: Record, stack: &str) {
        for (incident, mut told) in former.told {
            told.all_clear.stack = Some(stack.to_owned());
            self.told.entry(incident).or_insert(told);
        }
        self.masses.extend(former.masses);
        let DigestPart { items, due, list_command } = former.digest;
        self.digest
            .items
            .extend(items.into_iter().map(|item| Item { stack: Some(stack.to_owned()), ..item }));
        if self.digest.due.is_none() {
            (self.digest.due, self.digest.list_command) = (due, list_command);
        }
    }

    pub fn is_open(&self, incident: &str) -> bool {
        self.told.contains_key(incident)
    }

    pub fn next_digest(&self) -> Option<DateTime<Utc>> {
        [&self.digest, &self.undeployed].into_iter().filter_map(|pending| pending.due).min()
    }

    /// Puts into an alert that has waited in the outbox who made each incident, as far as that is known by now.
    pub fn attribute(&self, alert: &mut Alert) {
        for item in alert.items.iter_mut().filter(|item| item.event.is_open()) {
            // An incident that has changed or opened again since may be somebody else's doing.
            let is_latest = |told: &&Told| match alert.topic {
                Topic::Drift | Topic::Unmanaged => told.at == alert.at,
                Topic::Digest => told.at <= alert.at,
                _ => false,
            };
            if let Some(told) = self.told.get(&item.incident).filter(is_latest) {
                item.attribute_as(&told.all_clear);
            }
        }
    }

    /// Notes that an alert never arrived, so that what is still open is announced again later.
    pub fn note_refusal(&mut self, alert: &Alert, now: DateTime<Utc>) {
        if alert.topic == Topic::Attribution {
            return;
        }
        for item in alert.items.iter().filter(|item| item.event.is_open()) {
            if let Some(told) = self.told.get_mut(&item.incident) {
                let event = told.refusal.map_or(item.event, |earlier| earlier.event.min(item.event));
                told.refusal = Some(ChannelRefusal { event, try_again_at: now + REST_AFTER_REFUSAL });
            }
        }
    }
}

/// Release 0.1.0 named an upgrade's incident by the digest of its summary. Under that name it would be told again.
fn read_incidents<'de, D: Deserializer<'de>>(stored: D) -> Result<BTreeMap<String, Told>, D::Error> {
    let mut incidents = BTreeMap::new();
    for (mut incident, mut told) in BTreeMap::<String, Told>::deserialize(stored)? {
        let summary = &told.all_clear.summary;
        if incident.strip_prefix("provider-change:").is_some_and(|name| name == digest(summary))
            && let Some(upgrade) = provider_upgrade_in_version_1(summary)
        {
            incident = upgrade_incident(&upgrade);
            told.all_clear.incident.clone_from(&incident);
        }
        incidents.insert(incident, told);
    }
    Ok(incidents)
}

/// Takes a channel's digests out of its records. When one stack's part is due, all stacks' parts go.
pub fn due_digests(records: &mut [Record], now: DateTime<Utc>) -> Vec<Alert> {
    for record in records.iter_mut() {
        // An all-clear is stale if the incident has opened again since.
        record
            .digest
            .items
            .retain(|item| item.event != Event::Cleared || !record.told.contains_key(&item.incident));
    }
    let drift = gather(Topic::Digest, records.iter_mut().map(|record| &mut record.digest).collect(), now);
    let code =
        gather(Topic::Undeployed, records.iter_mut().map(|record| &mut record.undeployed).collect(), now);
    drift.into_iter().chain(code).collect()
}

fn gather(topic: Topic, parts: Vec<&mut DigestPart>, now: DateTime<Utc>) -> Option<Alert> {
    let due = parts.iter().find(|part| part.due.is_some_and(|due| due <= now))?;
    let list_command = due.list_command.clone();
    let items = parts.into_iter().flat_map(|part| std::mem::take(part).items).collect();
    let mut alert = Alert { topic, stack: None, at: now, caveat: None, items, list_command };
    alert.sort();
    (!alert.items.is_empty()).then_some(alert)
}
