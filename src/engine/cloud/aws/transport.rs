//! Has the AWS crates speak through the stack's proxies and trust its certificate authorities.

use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;

use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Unseen, web};
use crate::engine::cloud::REQUEST_LIMIT;

pub fn client(settings: &Settings) -> Result<reqwest::Client, Unseen> {
    let unverified = settings.flag("insecure", &[]).unwrap_or(false);
    let mut client = web::client_builder(settings)?.tls_danger_accept_invalid_certs(unverified);
    if let Some(file) = settings.text("custom_ca_bundle", &["AWS_CA_BUNDLE"]) {
        client = web::trust_file(client, settings, file)?;
    }
    web::finish(client.timeout(REQUEST_LIMIT))
}

pub fn for_crates(client: reqwest::Client) -> SharedHttpClient {
    http_client_fn(move |limits, _| {
        // The metadata service gets only seconds, since most machines have none.
        let limit = limits.connect_timeout().zip(limits.read_timeout()).map(|(connect, read)| connect + read);
        SharedHttpConnector::new(Connector { client: client.clone(), limit: limit.unwrap_or(REQUEST_LIMIT) })
    })
}

#[derive(Clone, Debug)]
struct Connector {
    client: reqwest::Client,
    limit: Duration,
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let Connector { client, limit } = self.clone();
        HttpConnectorFuture::new(async move {
            let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
            let request = request.map(|body| Bytes::copy_from_slice(body.bytes().unwrap_or_default()));
            let too_slow = format!("no answer from {}", request.uri().host().unwrap_or_default());
            let response = tokio::time::timeout(limit, web::send(&client, request)).await;
            let response = response.map_err(|_| ConnectorError::timeout(too_slow.into()))?;
            let response = response.map_err(|why| ConnectorError::io(why.into()))?;
            HttpResponse::try_from(response.map(SdkBody::from))
                .map_err(|error| ConnectorError::io(error.into()))
        })
    }
}
