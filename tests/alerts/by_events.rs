//! The channels that programs read: PagerDuty and the signed webhook.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::routing::{any, post};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::bench::*;

const ROUTING_KEY: &str = "0123456789abcdef0123456789abcdef";

/// Serves until the test's runtime ends.
#[derive(Clone)]
pub struct Receiver {
    url: String,
    taken: Arc<Mutex<Vec<(HeaderMap, String)>>>,
}

impl Receiver {
    async fn start(path: &str, answer: fn(&str) -> StatusCode) -> Receiver {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver =
            Receiver { url: format!("http://{}", listener.local_addr().unwrap()), taken: Arc::default() };
        let taken = receiver.taken.clone();
        let take = async move |headers: HeaderMap, body: String| {
            let status = answer(&body);
            taken.lock().unwrap().extend(status.is_success().then_some((headers, body)));
            status
        };
        let moved = Redirect::temporary(path);
        let routes = Router::new().route(path, post(take)).route("/moved", any(async || moved));
        tokio::spawn(axum::serve(listener, routes).into_future());
        receiver
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.taken.lock().unwrap().iter().map(|(_, body)| serde_json::from_str(body).unwrap()).collect()
    }
}

/// Refuses what the Events API refuses.
pub async fn pagerduty() -> (Receiver, String) {
    let receiver = Receiver::start("/v2/enqueue", |body| {
        let event: Value = serde_json::from_str(body).unwrap();
        let fits =
            |text: &Value, longest| text.as_str().is_some_and(|text| (1..=longest).contains(&text.len()));
        let payload = &event["payload"];
        let is_trigger = event["event_action"] == "trigger"
            && fits(&payload["summary"], 1_024)
            && fits(&payload["source"], 255)
            && ["critical", "error", "warning", "info"]
                .iter()
                .any(|severity| payload["severity"] == *severity);
        let is_valid = body.len() <= 512_000
            && event["routing_key"] == ROUTING_KEY
            && fits(&event["dedup_key"], 255)
            && (is_trigger || event["event_action"] == "resolve");
        if is_valid { StatusCode::ACCEPTED } else { StatusCode::BAD_REQUEST }
    })
    .await;
    let settings = format!("kind = 'pagerduty'\nrouting_key = '{ROUTING_KEY}'\napi_url = '{}'", receiver.url);
    (receiver, settings)
}

pub async fn webhook() -> (Receiver, String) {
    let receiver = Receiver::start("/hook", |_| StatusCode::NO_CONTENT).await;
    let settings = format!("kind = 'webhook'\nwebhook_url = '{}/hook'\nsecret = 'shared'", receiver.url);
    (receiver, settings)
}

#[tokio::test]
async fn pagerduty_triggers_and_resolves_each_finding_under_one_key() {
    let (pagerduty, settings) = pagerduty().await;
    let bench = Bench::new(&[&settings]).await;
    bench.scan(&[simple("a"), simple("b")]).await;
    bench.scan(&[drift("b", "b", "carol")]).await;
    let events = pagerduty.bodies();
    let actions: Vec<Value> =
        events.iter().map(|event| json!([event["event_action"], event["dedup_key"]])).collect();
    assert_eq!(
        json!(actions),
        json!([
            ["trigger", "driftd:a"],
            ["trigger", "driftd:b"],
            ["trigger", "driftd:b"],
            ["resolve", "driftd:a"]
        ])
    );
    assert_eq!(events[0]["payload"]["severity"], "critical");
    assert_eq!(events[0]["payload"]["custom_details"]["changes"], json!([r#"tags.Owner: "alice" → "bob""#]));
}

#[tokio::test]
async fn pagerduty_gets_a_high_finding_first_and_mass_drift_as_one_incident() {
    let (pagerduty, settings) = pagerduty().await;
    let bench = Bench::new(&[&settings]).await;
    let mut open = many(2_000);
    open.iter_mut()
        .for_each(|finding| finding.severity = Some(driftd::drift::model::finding::Severity::Medium));
    bench.queue(&open).await;
    open.push(simple("port"));
    bench.scan(&open).await;
    bench.scan(&[simple("port")]).await;
    let [port, mass, resolve] = pagerduty.bodies().try_into().unwrap();
    assert_eq!(
        (&port["dedup_key"], &mass["payload"]["severity"]),
        (&json!("driftd:port"), &json!("warning"))
    );
    assert_eq!((&resolve["event_action"], &resolve["dedup_key"]), (&json!("resolve"), &mass["dedup_key"]));
}

#[tokio::test]
async fn pagerduty_takes_a_finding_of_any_size() {
    let (_pagerduty, settings) = pagerduty().await;
    let bench = Bench::new(&[&settings]).await;
    bench.scan(&[enormous(&"id".repeat(200))]).await;
    assert_eq!(bench.counts().await, (0, 1, 0));
}

#[tokio::test]
async fn checks_trigger_nothing() {
    let ((pagerduty, paging), (webhook, posting)) = (pagerduty().await, webhook().await);
    channel("pagerduty", &paging).check().await.unwrap();
    channel("webhook", &posting).check().await.unwrap();
    assert!(channel("wrong", &paging.replace("abcdef", "ABCDEF")).check().await.is_err());
    assert_eq!(
        pagerduty.bodies().iter().map(|event| &event["event_action"]).collect::<Vec<_>>(),
        ["resolve"]
    );
    assert!(webhook.bodies().is_empty());
}

#[tokio::test]
async fn a_webhook_is_signed_and_shaped_as_the_manual_says() {
    let (webhook, settings) = webhook().await;
    Bench::new(&[&settings]).await.scan(&[simple("a")]).await;
    let (headers, body) = webhook.taken.lock().unwrap().remove(0);
    let header = |name: &str| headers[name].to_str().unwrap();

    let mut signature = Hmac::<Sha256>::new_from_slice(b"shared").unwrap();
    signature.update(format!("{}.{body}", header("x-driftd-timestamp")).as_bytes());
    assert_eq!(
        header("x-driftd-signature"),
        format!("sha256={}", hex::encode(signature.finalize().into_bytes()))
    );

    let body: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(body["id"], header("x-driftd-delivery"));
    assert_eq!(
        body["items"][0]["changes"][0]["values"],
        json!({"state": "alice", "real": "bob", "code": "alice"})
    );
    let manual = include_str!("../../docs/alerts.md").split("```json").nth(1).unwrap();
    let example: Value = serde_json::from_str(manual.split("```").next().unwrap()).unwrap();
    for part in ["", "/items/0", "/items/0/changes/0"] {
        let fields =
            |whole: &Value| Vec::from_iter(whole.pointer(part).unwrap().as_object().unwrap().keys().cloned());
        assert_eq!(fields(&body), fields(&example));
    }
}

#[tokio::test]
async fn a_webhook_stays_under_a_megabyte_and_counts_what_it_leaves_out() {
    let (webhook, settings) = webhook().await;
    Bench::new(&[&settings]).await.scan(&many(3_000)).await;
    let [body] = webhook.bodies().try_into().unwrap();
    assert!(body.to_string().len() < 1_000_000);
    assert_eq!(body["omitted"], 3_000 - body["items"].as_array().unwrap().len());
}

#[tokio::test]
async fn a_redirect_is_reported_and_not_followed() {
    let (webhook, settings) = webhook().await;
    let bench = Bench::new(&[&settings.replace("/hook", "/moved")]).await;
    bench.scan(&[simple("a")]).await;
    assert!(bench.status().await.error.unwrap().contains("configure the final URL"));
    assert!(webhook.bodies().is_empty());
}

#[tokio::test]
async fn an_event_has_the_place_and_a_known_name_and_a_later_name_sends_nothing() {
    let ((pagerduty, paging), (webhook, hooked)) = (pagerduty().await, webhook().await);
    let bench = Bench::new(&[&paging, &hooked]).await;
    bench.scan(&[named("a", ONCALL), unnamed("b")]).await;
    bench.scan(&[named("a", ONCALL), named("b", ONCALL)]).await;

    let [first, second] = pagerduty.bodies().try_into().unwrap();
    let summary = first["payload"]["summary"].as_str().unwrap();
    assert!(summary.contains("i-a (123456789012, us-east-1), by oncall@example.com"), "{summary}");
    assert_eq!(first["links"][1]["href"], console_link("a"));
    assert_eq!(second["payload"]["custom_details"]["attribution"]["status"], "not_found_yet");

    let [body] = webhook.bodies().try_into().unwrap();
    for field in ["cloud", "changed_by", "attribution"] {
        assert_eq!(body["items"][0][field], json!(named("a", ONCALL))[field]);
    }
}
