//! A stand-in OpenID Connect provider, for the tokens that no real one would sign. It logs everybody in at once, and
//! holds the client to its secret, its redirect URI, PKCE, and one use of each code.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Server;

pub const CLIENT_SECRET: &str = "secret-of-the-client";
const ACCESS_TOKEN: &str = "an-access-token";

type Fields = HashMap<String, String>;
type Shared = State<Arc<Mutex<Behaviour>>>;

pub struct Issuer {
    server: Server,
    behaviour: Arc<Mutex<Behaviour>>,
}

pub struct Behaviour {
    /// Laid over the claims of a good ID token.
    pub claims: Value,
    pub userinfo: Value,
    pub is_down: bool,
    pub signing_key: Key,
    pub published_key: Key,
    pub key_reads: usize,
    url: String,
    /// The authorization requests, by their codes.
    codes: HashMap<String, Fields>,
}

#[derive(Clone)]
pub struct Key {
    id: String,
    private: EncodingKey,
}

impl Key {
    pub fn named(id: &str) -> Key {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        Key { id: id.to_owned(), private: EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref()) }
    }
}

impl Issuer {
    pub fn start() -> Issuer {
        let key = Key::named("first");
        let behaviour = Arc::new(Mutex::new(Behaviour {
            claims: json!({}),
            userinfo: json!({ "sub": "1" }),
            is_down: false,
            signing_key: key.clone(),
            published_key: key,
            key_reads: 0,
            url: String::new(),
            codes: HashMap::new(),
        }));
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(document))
            .route("/keys", get(keys))
            .route("/authorize", get(authorize))
            .route("/token", post(token))
            .route("/userinfo", get(userinfo));
        let issuer = Issuer { server: Server::start(routes.with_state(behaviour.clone())), behaviour };
        issuer.behaviour().url = issuer.server.url();
        issuer
    }

    /// Its `[sso]`, without grants.
    pub fn table(&self) -> String {
        format!(
            "[sso]\nissuer = {:?}\nclient_id = \"driftd\"\nclient_secret = {CLIENT_SECRET:?}\n",
            self.server.url()
        )
    }

    pub fn behaviour(&self) -> MutexGuard<'_, Behaviour> {
        self.behaviour.lock().unwrap()
    }
}

async fn document(State(shared): Shared) -> Response {
    let Behaviour { url, is_down, .. } = &*shared.lock().unwrap();
    if *is_down {
        return (StatusCode::BAD_GATEWAY, "<html>").into_response();
    }
    Json(json!({
        "issuer": format!("{url}/"),
        "authorization_endpoint": format!("{url}/authorize?tenant=lab"),
        "token_endpoint": format!("{url}/token"),
        "userinfo_endpoint": format!("{url}/userinfo"),
        "jwks_uri": format!("{url}/keys"),
    }))
    .into_response()
}

async fn keys(State(shared): Shared) -> Json<Value> {
    let mut own = shared.lock().unwrap();
    own.key_reads += 1;
    let mut key = Jwk::from_encoding_key(&own.published_key.private, Algorithm::ES256).unwrap();
    key.common.key_id = Some(own.published_key.id.clone());
    Json(json!({ "keys": [{ "kty": "future" }, key] }))
}

async fn authorize(State(shared): Shared, Query(asked): Query<Fields>) -> Redirect {
    let fixed =
        ["tenant", "client_id", "response_type", "code_challenge_method", "scope"].map(|name| &asked[name]);
    assert_eq!(fixed, ["lab", "driftd", "code", "S256", "openid profile email"]);
    // Longer than a field of driftd's own forms may be.
    let code = uuid::Uuid::new_v4().to_string().repeat(60);
    let back = format!("{}?code={code}&state={}&session_state=x", asked["redirect_uri"], asked["state"]);
    shared.lock().unwrap().codes.insert(code, asked);
    Redirect::to(&back)
}

async fn token(State(shared): Shared, headers: HeaderMap, Form(form): Form<Fields>) -> Response {
    let refuse = |error: &str| (StatusCode::BAD_REQUEST, Json(json!({ "error": error }))).into_response();
    if headers["authorization"] != format!("Basic {}", STANDARD.encode(format!("driftd:{CLIENT_SECRET}"))) {
        return refuse("invalid_client");
    }
    let mut own = shared.lock().unwrap();
    let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]));
    let fits = |asked: &Fields| {
        asked["code_challenge"] == challenge && asked["redirect_uri"] == form["redirect_uri"]
    };
    let Some(asked) = own.codes.remove(&form["code"]).filter(fits) else { return refuse("invalid_grant") };
    let mut claims = json!({
        "iss": format!("{}/", own.url), "aud": "driftd", "sub": "1", "nonce": asked["nonce"],
        "exp": get_current_timestamp() + 3600, "email": "dana@example.com", "email_verified": true, "groups": ["ops"],
    });
    claims.as_object_mut().unwrap().extend(own.claims.as_object().unwrap().clone());
    let header = Header { kid: Some(own.signing_key.id.clone()), ..Header::new(Algorithm::ES256) };
    let id_token = jsonwebtoken::encode(&header, &claims, &own.signing_key.private).unwrap();
    Json(json!({ "id_token": id_token, "access_token": ACCESS_TOKEN, "token_type": "Bearer" }))
        .into_response()
}

async fn userinfo(State(shared): Shared, headers: HeaderMap) -> Json<Value> {
    assert_eq!(headers["authorization"], format!("Bearer {ACCESS_TOKEN}"));
    Json(shared.lock().unwrap().userinfo.clone())
}
