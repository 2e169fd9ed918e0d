//! The `http` backend, whose protocol shows a lock only to someone who tries to take it.

use reqwest::{Client, Identity, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use super::settings::Settings;
use super::{LockStatus, Presence, Unseen, web};

pub fn lock(settings: &Settings) -> LockStatus {
    match settings.text("lock_address", &["TF_HTTP_LOCK_ADDRESS"]) {
        Some(_) => LockStatus::Unseen {
            why: "the http backend's protocol cannot show a lock without taking it".to_owned(),
        },
        None => LockStatus::Unsupported,
    }
}

/// The protocol has no `HEAD`, so this starts a download and hangs up after the first bytes.
pub async fn presence(settings: &Settings) -> Result<Presence, Unseen> {
    let address = Url::parse(settings.required("address", &["TF_HTTP_ADDRESS"])?)
        .map_err(|error| Unseen::because("the backend's address is not a URL", &error))?;
    let host = address.host_str().unwrap_or_default().to_owned();
    let request = authorized(client(settings)?.get(address), settings);
    let failed = |error| web::no_answer(&host, error);
    let mut response = request.send().await.map_err(failed)?;
    match response.status() {
        StatusCode::OK => Ok(Presence::of_size(match response.content_length() {
            None => response.chunk().await.map_err(failed)?.is_none().then_some(0),
            announced => announced,
        })),
        StatusCode::NO_CONTENT | StatusCode::NOT_FOUND => Ok(Presence::Missing),
        status => Err(Unseen(format!("{host} answered {status}"))),
    }
}

pub fn authorized(mut request: RequestBuilder, settings: &Settings) -> RequestBuilder {
    if let Some(username) = settings.text("username", &["TF_HTTP_USERNAME"]) {
        request = request.basic_auth(username, settings.text("password", &["TF_HTTP_PASSWORD"]));
    }
    for (name, value) in settings.argument("headers").and_then(Value::as_object).into_iter().flatten() {
        request = request.header(name, value.as_str().unwrap_or_default());
    }
    request
}

pub fn client(settings: &Settings) -> Result<Client, Unseen> {
    let unverified = settings.flag("skip_cert_verification", &[]).unwrap_or(false);
    let mut builder = web::client_builder(settings)?.tls_danger_accept_invalid_certs(unverified);
    if let Some(pem) = settings.text("client_ca_certificate_pem", &["TF_HTTP_CLIENT_CA_CERTIFICATE_PEM"]) {
        builder = web::trust(builder, pem.as_bytes())?;
    }
    let certificate = settings.text("client_certificate_pem", &["TF_HTTP_CLIENT_CERTIFICATE_PEM"]);
    let key = settings.text("client_private_key_pem", &["TF_HTTP_CLIENT_PRIVATE_KEY_PEM"]);
    if let Some((certificate, key)) = certificate.zip(key) {
        let identity = Identity::from_pem(format!("{certificate}\n{key}").as_bytes())
            .map_err(|_| Unseen("the backend's client certificate or key is not valid PEM".to_owned()))?;
        builder = builder.identity(identity);
    }
    web::finish(builder)
}
