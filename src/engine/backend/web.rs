//! HTTP as the engine would speak it: with the stack's proxies and certificate authorities.

use std::fs;
use std::time::Duration;

use bytes::Bytes;
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, redirect};

use super::Unseen;
use super::settings::Settings;
use crate::text::network_cause;

/// Lock records and tokens take a few kilobytes.
const LARGEST_ANSWER: usize = 1 << 20;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// The engine never goes through a proxy to reach these.
const LOOPBACK: &str = "127.0.0.0/8,::1,localhost";

/// Follows no redirect, so that credentials go only where the settings say.
pub fn client_builder(settings: &Settings) -> Result<ClientBuilder, Unseen> {
    let mut builder = Client::builder()
        .user_agent(concat!("driftd/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_LIMIT)
        .redirect(redirect::Policy::none())
        .no_proxy();

    let exempt = settings.text("no_proxy", &["NO_PROXY", "no_proxy"]).unwrap_or_default();
    let proxies = [
        settings.text("https_proxy", &["HTTPS_PROXY", "https_proxy"]).map(Proxy::https),
        settings.text("http_proxy", &["HTTP_PROXY", "http_proxy"]).map(Proxy::http),
    ];
    for proxy in proxies.into_iter().flatten() {
        let proxy = proxy.map_err(|_| Unseen("the stack's proxy is not a valid URL".to_owned()))?;
        builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&format!("{LOOPBACK},{exempt}"))));
    }

    match settings.variable(&["SSL_CERT_FILE"]) {
        Some(file) => trust_file(builder, settings, file),
        None => Ok(builder),
    }
}

pub fn trust_file(builder: ClientBuilder, settings: &Settings, file: &str) -> Result<ClientBuilder, Unseen> {
    let pem = fs::read(settings.resolve(file))
        .map_err(|error| Unseen::because(format!("cannot read the certificates in {file}"), &error))?;
    trust(builder, &pem)
}

pub fn trust(builder: ClientBuilder, pem: &[u8]) -> Result<ClientBuilder, Unseen> {
    let authorities = Certificate::from_pem_bundle(pem)
        .map_err(|error| Unseen::because("the stack's certificate authorities are not valid PEM", &error))?;
    Ok(builder.tls_certs_merge(authorities))
}

pub fn finish(builder: ClientBuilder) -> Result<Client, Unseen> {
    builder.build().map_err(|error| Unseen::because("cannot set up TLS", &error))
}

pub async fn send(client: &Client, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, Unseen> {
    let host = request.uri().host().unwrap_or_default().to_owned();
    let failed = |error| no_answer(&host, error);
    let mut response = client.execute(request.try_into().map_err(failed)?).await.map_err(failed)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_ANSWER {
            return Err(Unseen(format!("{host} sent more than {} MiB", LARGEST_ANSWER >> 20)));
        }
    }
    Ok(http::Response::from(response).map(|_| body.into()))
}

/// Leaves out the URL, whose query can be a credential.
pub fn no_answer(host: &str, error: reqwest::Error) -> Unseen {
    Unseen(format!("no answer from {host}: {}", network_cause(&error.without_url())))
}

pub fn header<'a>(response: &'a http::Response<Bytes>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub fn announced_size(response: &http::Response<Bytes>) -> Option<u64> {
    header(response, "content-length")?.parse().ok()
}

/// Escapes an object's name for a URL's path, as both S3 and Azure Storage sign it.
pub fn escape_path(name: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    percent_encoding::utf8_percent_encode(name, ESCAPED).to_string()
}

impl From<http::Error> for Unseen {
    fn from(error: http::Error) -> Unseen {
        Unseen::because("the backend's settings do not make a valid request", &error)
    }
}
