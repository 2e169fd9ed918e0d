//! Finding the records in the lists and envelopes that carry them.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use serde_json::Value;

use super::keys::text;
use super::{AuditEvent, azure, cloudtrail, google, kubernetes};

/// More than any real delivery has: SQS, SNS, EventBridge and a list.
const DEEPEST: usize = 8;

/// Fields that hold records, as JSON or as the text of it.
const CARRIERS: &[&str] =
    &["Records", "records", "Events", "CloudTrailEvent", "Message", "value", "entries", "items"];

/// Every successful write in a document of any known form. Reads, failed calls, dry runs and junk give none.
pub fn events_in(document: &Value) -> Vec<AuditEvent> {
    let mut events = Vec::new();
    collect(document, 0, &mut events);
    events
}

fn collect(document: &Value, depth: usize, events: &mut Vec<AuditEvent>) {
    let has = |name: &str| document.get(name).is_some();
    if depth > DEEPEST {
        return;
    }
    if let Some(list) = document.as_array() {
        list.iter().for_each(|item| collect(item, depth + 1, events));
    } else if let Some(json) = document.as_str() {
        collect(&serde_json::from_str(json).unwrap_or_default(), depth + 1, events);
    } else if has("eventSource") && has("eventName") {
        events.extend(cloudtrail::events(document, &Value::Null).unwrap_or_default());
    } else if let Some(record) = document.get("detail") {
        events.extend(cloudtrail::events(record, document).unwrap_or_default());
    } else if has("protoPayload") {
        events.extend(google::event(document));
    } else if has("objectRef") {
        events.extend(kubernetes::event(document));
    } else if has("operationName") || document.pointer("/data/operationName").is_some() {
        events.extend(azure::events(document));
    } else if let Some(data) = text(document, "/message/data") {
        let json = STANDARD.decode(data).or_else(|_| URL_SAFE.decode(data)).unwrap_or_default();
        collect(&serde_json::from_slice(&json).unwrap_or_default(), depth + 1, events);
    } else {
        for inner in CARRIERS.iter().filter_map(|name| document.get(name)) {
            collect(inner, depth + 1, events);
        }
    }
}
