//! PagerDuty's Events API v2: a trigger for each incident, and a resolve for its all-clear.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::SendError;
use super::http::Endpoint;
use crate::alert::{Alert, ChangeLine, Item, Topic};
use crate::drift::model::finding::Severity;
use crate::text::shorten;

const LONGEST_KEY: usize = 255;
const LONGEST_SUMMARY: usize = 1_024;

pub(super) struct PagerDuty {
    pub api: Endpoint,
    pub routing_key: SecretString,
}

impl PagerDuty {
    pub async fn send(&self, alert: &Alert) -> Result<(), SendError> {
        for item in &alert.items {
            let event = if item.event.is_open() { trigger(alert, item) } else { resolve(&item.incident) };
            self.enqueue(event).await?;
        }
        Ok(())
    }

    /// PagerDuty drops a resolve for which no alert is open.
    pub async fn check(&self) -> Result<&'static str, SendError> {
        self.enqueue(resolve("connection-check")).await?;
        Ok("PagerDuty takes events; it does not say whether the key belongs to a service")
    }

    async fn enqueue(&self, mut event: Value) -> Result<(), SendError> {
        event["routing_key"] = self.routing_key.expose_secret().into();
        let request = self.api.request(Method::POST, &["v2", "enqueue"]).json(&event);
        self.api.deliver(request, "check routing_key and api_url").await.map(drop)
    }
}

fn trigger(alert: &Alert, item: &Item) -> Value {
    let severity = match item.severity {
        Some(Severity::High) => "critical",
        Some(Severity::Medium) => "warning",
        Some(Severity::Low) | None => "info",
    };
    let source = shorten(item.stack.as_deref().unwrap_or("driftd"), 200);
    let mut summary = format!("{source}: {}", item.heading(alert.at));
    if let Some(change) = item.changes.first() {
        summary += &format!(": {}", change.text);
    } else if let (Topic::Notice, Some(cause)) = (alert.topic, item.notes.first()) {
        summary += &format!(": {cause}");
    }
    summary.truncate(summary.floor_char_boundary(LONGEST_SUMMARY));
    let changes: Vec<&String> = item.changes.iter().flat_map(ChangeLine::in_full).collect();
    let provenance = item.provenance();
    let notes: Vec<&String> = item.notes.iter().chain(&provenance).chain(&alert.caveat).collect();
    let class = if item.unmanaged.is_some() { "unmanaged" } else { "notice" };
    let mut payload = json!({
        "summary": summary,
        "source": source,
        "severity": severity,
        "timestamp": alert.at,
        "class": item.kind.map_or(class.to_owned(), |kind| kind.to_string()),
        "custom_details": {"exposes": item.exposes, "changes": changes, "notes": notes, "commands": item.commands},
    });
    let details = &mut payload["custom_details"];
    if let Some(cloud) = &item.cloud {
        details["cloud"] = json!(cloud);
    }
    if !item.changed_by.is_empty() {
        details["changed_by"] = json!(item.changed_by);
    }
    if let Some(attribution) = &item.attribution {
        details["attribution"] = json!(attribution);
    }
    if let Some(objects) = &item.unmanaged {
        details["unmanaged"] = json!(objects);
    }
    if let Some(address) = &item.address {
        payload["component"] = shorten(address, 250).into();
    }
    json!({
        "event_action": "trigger",
        "dedup_key": dedup_key(&item.incident),
        "client": "driftd",
        "links": Vec::from_iter(item.links().into_iter().map(|(url, label)| json!({"href": url, "text": label}))),
        "payload": payload,
    })
}

fn resolve(incident: &str) -> Value {
    json!({"event_action": "resolve", "dedup_key": dedup_key(incident)})
}

fn dedup_key(incident: &str) -> String {
    let key = format!("driftd:{incident}");
    if key.len() <= LONGEST_KEY { key } else { format!("driftd:{}", hex::encode(Sha256::digest(incident))) }
}
