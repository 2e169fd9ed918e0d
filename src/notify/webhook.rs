//! A signed JSON webhook. The body is a published format: add to it, and change nothing.

use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sha2::Sha256;

use super::SendError;
use super::http::Endpoint;
use crate::alert::Alert;

/// Under the megabyte at which common servers refuse a body.
const ROOM_FOR_ITEMS: usize = 900_000;

pub(super) struct Webhook {
    pub endpoint: Endpoint,
    pub secret: SecretString,
}

impl Webhook {
    pub async fn send(&self, delivery: &str, alert: &Alert) -> Result<(), SendError> {
        let body = body(delivery, alert).to_string();
        let timestamp = chrono::Utc::now().timestamp();
        let mut signature = Hmac::<Sha256>::new_from_slice(self.secret.expose_secret().as_bytes())
            .map_err(|_| SendError::Permanent("secret cannot be used as a key".into()))?;
        signature.update(format!("{timestamp}.{body}").as_bytes());
        let request = self
            .endpoint
            .request(Method::POST, &[])
            .header(CONTENT_TYPE, "application/json")
            .header("X-Driftd-Delivery", delivery)
            .header("X-Driftd-Timestamp", timestamp)
            .header(
                "X-Driftd-Signature",
                format!("sha256={}", hex::encode(signature.finalize().into_bytes())),
            );
        self.endpoint.deliver(request.body(body), "check webhook_url and secret").await.map(drop)
    }

    pub async fn check(&self) -> Result<&'static str, SendError> {
        self.endpoint.knock("check that the receiver is running").await?;
        Ok("the server answers; the path and the secret show at the first alert")
    }
}

fn body(delivery: &str, alert: &Alert) -> Value {
    let items = alert.items_within(ROOM_FOR_ITEMS);
    json!({
        "schema_version": 1,
        "id": delivery,
        "topic": alert.topic,
        "title": alert.title(),
        "stack": alert.stack,
        "severity": alert.severity(),
        "at": alert.at,
        "caveat": alert.caveat,
        "items": items,
        "omitted": alert.items.len() - items.len(),
    })
}
