//! A server that takes webhooks and heartbeats.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use serde_json::Value;
use tokio::sync::oneshot;

pub struct Receiver {
    url: String,
    heard: Arc<Mutex<Heard>>,
    _stop: oneshot::Sender<()>,
}

#[derive(Debug, Clone, Copy, Default)]
pub enum Mood {
    #[default]
    Takes,
    Refuses(u16),
    /// As when the answer is lost, so that the alert comes again.
    TakesAndFails,
}

#[derive(Default)]
struct Heard {
    alerts: Vec<Value>,
    beats: usize,
    mood: Mood,
}

impl Receiver {
    pub const BEAT_SECRET: &str = "hEaRtBeAtSeCrEt";

    pub fn start() -> Receiver {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (url, heard) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Heard>>::default());
        let (beats, alerts) = (heard.clone(), heard.clone());
        let beat = async move || beats.lock().unwrap().beats += 1;
        let take = async move |body: String| {
            let mut heard = alerts.lock().unwrap();
            let status = match heard.mood {
                Mood::Refuses(status) => return StatusCode::from_u16(status).unwrap(),
                Mood::Takes => StatusCode::OK,
                Mood::TakesAndFails => StatusCode::BAD_GATEWAY,
            };
            heard.alerts.push(serde_json::from_str(&body).unwrap());
            status
        };
        let routes = Router::new().route("/{any}", get(beat).post(take));
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                tokio::spawn(
                    axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).into_future(),
                );
                _ = stopped.await;
            });
        });
        Receiver { url, heard, _stop: stop }
    }

    /// A `[[channel]]` table, which more keys can follow.
    pub fn channel(&self, name: &str) -> String {
        format!(
            "[[channel]]\nname = {name:?}\nkind = \"webhook\"\nwebhook_url = \"{}/hook\"\nsecret = \"a signing secret\"\n",
            self.url
        )
    }

    /// Keys of `[daemon]`, for a beat each second.
    pub fn heartbeat(&self) -> String {
        format!("heartbeat_url = \"{}/{}\"\nheartbeat_every = \"1s\"\n", self.url, Receiver::BEAT_SECRET)
    }

    pub fn set_mood(&self, mood: Mood) {
        self.heard().mood = mood;
    }

    pub fn beats(&self) -> usize {
        self.heard().beats
    }

    /// Duplicates included.
    pub fn arrivals(&self) -> usize {
        self.heard().alerts.len()
    }

    /// Each once, as a receiver that goes by their IDs has them.
    pub fn alerts(&self) -> Vec<Value> {
        let mut seen = std::collections::BTreeSet::new();
        self.heard().alerts.iter().filter(|alert| seen.insert(alert["id"].to_string())).cloned().collect()
    }

    /// What was said, in order, of an object of the light cloud.
    pub fn events_of(&self, object: &str) -> Vec<String> {
        self.events(|item| item["address"] == format!("restapi_object.{object}"))
    }

    /// What was said, in order, of the notices whose summary has these words.
    pub fn notices(&self, words: &str) -> Vec<String> {
        self.events(|item| item["address"].is_null() && item["summary"].as_str().unwrap().contains(words))
    }

    pub fn text(&self) -> String {
        Value::from(self.alerts()).to_string()
    }

    fn events(&self, is_meant: impl Fn(&&Value) -> bool) -> Vec<String> {
        let alerts = self.alerts();
        let items = alerts.iter().flat_map(|alert| alert["items"].as_array().unwrap());
        items.filter(is_meant).map(|item| item["event"].as_str().unwrap().to_owned()).collect()
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap()
    }
}
