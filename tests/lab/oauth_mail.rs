//! A token endpoint, and a mail server that takes only its tokens. Mailpit has no XOAUTH2.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Form, Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::Server;

pub const CLIENT_SECRET: &str = "cLiEnT~s3cret&+=";
pub const REFRESH_TOKEN: &str = "1//rEfReSh-s3cret";
pub const MAILBOX: &str = "driftd@example.com";

/// Its mail server runs until the test's runtime ends.
pub struct OAuthMail {
    issuer: Server,
    pub smtp_url: String,
    state: Shared,
}

#[derive(Default)]
pub struct Provider {
    /// The forms that were answered with a token.
    pub grants: Vec<BTreeMap<String, String>>,
    /// The only access token that is good.
    pub valid: Option<String>,
    pub expires_in: u64,
    pub greetings: Vec<String>,
    pub mails: usize,
    refresh_token: String,
}

type Shared = Arc<Mutex<Provider>>;

impl OAuthMail {
    pub async fn start() -> OAuthMail {
        let provider =
            Provider { expires_in: 3599, refresh_token: REFRESH_TOKEN.into(), ..Provider::default() };
        let state = Arc::new(Mutex::new(provider));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (smtp_url, shared) = (format!("smtp://{}", listener.local_addr().unwrap()), state.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(converse(stream, shared.clone()));
            }
        });
        let issuer = Server::start(Router::new().route("/token", post(issue)).with_state(state.clone()));
        OAuthMail { issuer, smtp_url, state }
    }

    pub fn token_url(&self) -> String {
        format!("{}/token", self.issuer.url())
    }

    pub fn provider(&self) -> MutexGuard<'_, Provider> {
        self.state.lock().unwrap()
    }
}

async fn issue(
    State(state): State<Shared>,
    Form(form): Form<BTreeMap<String, String>>,
) -> (StatusCode, Json<Value>) {
    let mut provider = state.lock().unwrap();
    let field = |name: &str| form.get(name).map_or("", String::as_str);
    let (status, error) = match field("grant_type") {
        _ if (field("client_id"), field("client_secret")) != ("app", CLIENT_SECRET) => {
            (StatusCode::UNAUTHORIZED, "invalid_client")
        }
        "client_credentials" if !field("scope").ends_with("/.default") => {
            (StatusCode::BAD_REQUEST, "invalid_scope")
        }
        "refresh_token" if field("refresh_token") != provider.refresh_token => {
            (StatusCode::BAD_REQUEST, "invalid_grant")
        }
        "client_credentials" | "refresh_token" => {
            provider.grants.push(form.clone());
            let token = format!("aCcEsS-s3cret-{}", provider.grants.len());
            provider.valid = Some(token.clone());
            let mut answer =
                json!({"token_type": "Bearer", "access_token": token, "expires_in": provider.expires_in});
            if field("grant_type") == "refresh_token" {
                provider.refresh_token.push('x');
                answer["refresh_token"] = provider.refresh_token.clone().into();
            }
            return (StatusCode::OK, Json(answer));
        }
        _ => (StatusCode::BAD_REQUEST, "unsupported_grant_type"),
    };
    (
        status,
        Json(json!({"error": error, "error_description": format!("{form:?}"), "error_codes": [7000215]})),
    )
}

/// It refuses a token as Google does, after a challenge, and repeats it as a careless server might.
async fn converse(stream: TcpStream, state: Shared) -> std::io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    let mut is_logged_in = false;
    writer.write_all(b"220 lab\r\n").await?;
    while let Some(line) = lines.next_line().await? {
        let answer = if let Some(name) = line.strip_prefix("EHLO ") {
            state.lock().unwrap().greetings.push(name.to_owned());
            "250-lab\r\n250 AUTH LOGIN XOAUTH2".to_owned()
        } else if let Some(proof) = line.strip_prefix("AUTH XOAUTH2 ") {
            let given = String::from_utf8(STANDARD.decode(proof).unwrap()).unwrap();
            let valid = state.lock().unwrap().valid.clone();
            is_logged_in =
                valid.is_some_and(|token| given == format!("user={MAILBOX}\x01auth=Bearer {token}\x01\x01"));
            if is_logged_in {
                "235 2.7.0 Accepted".to_owned()
            } else {
                writer
                    .write_all(format!("334 {}\r\n", STANDARD.encode(r#"{"status":"401"}"#)).as_bytes())
                    .await?;
                lines.next_line().await?;
                format!("535 5.7.8 Not accepted: {}", given.replace('\x01', " "))
            }
        } else if !is_logged_in {
            "530 5.7.0 Authentication required".to_owned()
        } else if line == "DATA" {
            writer.write_all(b"354 Go ahead\r\n").await?;
            while lines.next_line().await?.is_some_and(|line| line != ".") {}
            state.lock().unwrap().mails += 1;
            "250 Queued".to_owned()
        } else {
            "250 OK".to_owned()
        };
        writer.write_all(format!("{answer}\r\n").as_bytes()).await?;
    }
    Ok(())
}
