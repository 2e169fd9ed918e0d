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

/// Between the attempts of one request.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

/// The engine never goes through a proxy to reach these.
const LOOPBACK: &str = "127.0.0.0/8,::1,localhost";

/// Follows no redirect, so that credentials go only where the settings say.
pub fn client_builder(settings: &Settings) -> Result<ClientBuilder, Unseen> {
    let mut builder = Client::builder()
        .user_agent(concat!("driftd/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_LIMIT)
        .redirect(redirect::Policy::none())
        .no_proxy();

    // The engine takes `*.corp` for `.corp`.
    let exempt = settings.text("no_proxy", &["NO_PROXY", "no_proxy"]).unwrap_or_default().replace("*.", ".");
    // Terraform and the AWS provider send HTTPS through the `http_proxy` argument if nothing else is set.
    let secure =
        settings.text("https_proxy", &["HTTPS_PROXY", "https_proxy"]).or(settings.text("http_proxy", &[]));
    let proxies = [
        secure.map(Proxy::https),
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
    send_up_to(LARGEST_ANSWER, client, request).await
}

/// For a read, which is safe to repeat: one busy moment or lost connection must not hide a lock.
pub async fn send_with_retries(
    client: &Client,
    request: http::Request<Bytes>,
) -> Result<http::Response<Bytes>, Unseen> {
    for pause in PAUSES {
        match send(client, request.clone()).await {
            Ok(response) if !is_busy(&response) => return Ok(response),
            _ => tokio::time::sleep(pause).await,
        }
    }
    send(client, request).await
}

fn is_busy(response: &http::Response<Bytes>) -> bool {
    // DynamoDB throttles with a 400.
    let throttled = ["ThrottlingException", "ProvisionedThroughputExceeded", "RequestLimitExceeded"];
    match response.status().as_u16() {
        400 => throttled.iter().any(|code| String::from_utf8_lossy(response.body()).contains(code)),
        status => matches!(status, 429 | 500 | 502..=504),
    }
}

pub async fn send_up_to(
    largest: usize,
    client: &Client,
    request: http::Request<Bytes>,
) -> Result<http::Response<Bytes>, Unseen> {
    let host = request.uri().host().unwrap_or_default().to_owned();
    let failed = |error| no_answer(&host, error);
    let mut response = client.execute(request.try_into().map_err(failed)?).await.map_err(failed)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if body.len() > largest {
            return Err(Unseen(format!("{host} sent more than {} MiB", largest >> 20)));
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
        Unseen::because("the stack's settings do not make a valid request", &error)
    }
}
