//! The `s3` backend, which locks with an object beside the state, a DynamoDB item, both or neither.

mod credentials;
mod location;
mod profile;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use md5::Md5;
use reqsign_aws_v4::{Credential, Profile, RequestSigner, SharedConfig};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::settings::Settings;
use super::signing::SigningClient;
use super::{Holder, LockStatus, Presence, Unseen, web};
use location::Service;
pub use location::state_key;

pub struct Bucket {
    settings: Arc<Settings>,
    connection: OnceCell<Connection>,
}

struct Connection {
    session: SigningClient<Credential>,
    profile: Profile,
}

impl Bucket {
    pub fn new(settings: Arc<Settings>) -> Bucket {
        Bucket { settings, connection: OnceCell::new() }
    }

    /// Fails if the `profile` argument would not be the engine's identity.
    pub async fn check_profile(&self) -> Result<(), String> {
        let settings = &self.settings;
        let Some(name) = settings.text("profile", &[]) else { return Ok(()) };
        if credentials::are_in_the_arguments(settings) {
            return Ok(());
        }
        if credentials::environment_outranks_the_profile(settings) {
            return Err(format!(
                "the backend names the AWS profile {name}, but this engine would use the credentials in the \
                 environment instead; set AWS_PROFILE in the stack's `env`, or take `profile` out of the backend"
            ));
        }
        // Files that driftd cannot read are left to the engine.
        let Ok(Connection { session, profile }) = self.connection().await else { return Ok(()) };
        profile::fault(profile, &session.context).await.map_or(Ok(()), Err)
    }

    pub async fn presence(&self) -> Result<Presence, Unseen> {
        let key = location::state_key(&self.settings)?;
        let response = self.object(Method::HEAD, &key).await?;
        match response.status() {
            StatusCode::OK => Ok(Presence::of_size(web::announced_size(&response))),
            StatusCode::NOT_FOUND => Ok(Presence::Missing),
            _ => Err(s3_refusal(&response, &key)),
        }
    }

    pub async fn lock(&self) -> Result<LockStatus, Unseen> {
        let (file, item) = tokio::join!(self.lock_file(), self.lock_item());
        combine(file, item)
    }

    async fn lock_file(&self) -> Result<LockStatus, Unseen> {
        if self.settings.flag("use_lockfile", &[]) != Some(true) {
            return Ok(LockStatus::Unsupported);
        }
        let key = format!("{}.tflock", location::state_key(&self.settings)?);
        let response = self.object(Method::GET, &key).await?;
        match (response.status(), s3_error_code(&response)) {
            (StatusCode::OK, _) => Ok(LockStatus::Held(Holder::from_record(response.body()))),
            // Any other 404 is a missing bucket, or a server that is not S3.
            (StatusCode::NOT_FOUND, Some("NoSuchKey")) => Ok(LockStatus::Free),
            _ => Err(s3_refusal(&response, &key)),
        }
    }

    async fn lock_item(&self) -> Result<LockStatus, Unseen> {
        let settings = &self.settings;
        let Some(table) = settings.text("dynamodb_table", &[]) else {
            return Ok(LockStatus::Unsupported);
        };
        let id = format!("{}/{}", settings.required("bucket", &[])?, location::state_key(settings)?);
        let query = json!({ "TableName": table, "Key": { "LockID": { "S": id } }, "ConsistentRead": true });
        let endpoint = location::endpoint(settings, &self.connection().await?.profile, Service::DynamoDb)?;
        let request = Request::post(endpoint.as_str())
            .header("content-type", "application/x-amz-json-1.0")
            .header("x-amz-target", "DynamoDB_20120810.GetItem");
        let response = self.send(Service::DynamoDb, request, query.to_string().into()).await?;

        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        if response.status() != StatusCode::OK || !answer.is_object() {
            let code = answer["__type"].as_str().and_then(|name| name.rsplit('#').next());
            return Err(Unseen(format!(
                "DynamoDB answered {} for the table {table}; driftd needs dynamodb:GetItem on it",
                code.unwrap_or(response.status().as_str())
            )));
        }
        Ok(answer.get("Item").map_or(LockStatus::Free, |item| {
            LockStatus::Held(Holder::from_record(item["Info"]["S"].as_str().unwrap_or_default().as_bytes()))
        }))
    }

    async fn object(&self, method: Method, key: &str) -> Result<Response<Bytes>, Unseen> {
        let url = location::object_url(&self.settings, &self.connection().await?.profile, key)?;
        let mut request = Request::builder().method(method).uri(url);
        if let Some(encoded) = self.settings.text("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"]) {
            let key = BASE64_STANDARD
                .decode(encoded)
                .map_err(|_| Unseen("sse_customer_key is not base64".into()))?;
            request = request
                .header("x-amz-server-side-encryption-customer-algorithm", "AES256")
                .header("x-amz-server-side-encryption-customer-key", encoded)
                .header(
                    "x-amz-server-side-encryption-customer-key-md5",
                    BASE64_STANDARD.encode(Md5::digest(key)),
                );
        }
        self.send(Service::S3, request, Bytes::new()).await
    }

    async fn send(
        &self,
        service: Service,
        request: http::request::Builder,
        body: Bytes,
    ) -> Result<Response<Bytes>, Unseen> {
        let Connection { session, profile } = self.connection().await?;
        let request =
            request.header("x-amz-content-sha256", hex::encode(Sha256::digest(&body))).body(body)?;
        let signer = RequestSigner::new(service.name(), location::region(&self.settings, profile)?);
        session.send(request, signer, credentials::fetch(&self.settings, profile, &session.context)).await
    }

    async fn connection(&self) -> Result<&Connection, Unseen> {
        self.connection.get_or_try_init(|| connect(&self.settings)).await
    }
}

async fn connect(settings: &Arc<Settings>) -> Result<Connection, Unseen> {
    let unverified = settings.flag("insecure", &[]).unwrap_or(false);
    let mut client = web::client_builder(settings)?.tls_danger_accept_invalid_certs(unverified);
    if let Some(file) = settings.text("custom_ca_bundle", &["AWS_CA_BUNDLE"]) {
        client = web::trust_file(client, settings, file)?;
    }
    let session = SigningClient::new(settings, web::finish(client)?, &credentials::overrides(settings)?);
    let profile = SharedConfig::new().load(&session.context).await;
    let profile = profile.map_err(|error| Unseen::because("cannot read the AWS profile", &error))?;
    Ok(Connection { session, profile })
}

/// Runs with older settings take only one of the two locks, so the state is free only if both are.
fn combine(file: Result<LockStatus, Unseen>, item: Result<LockStatus, Unseen>) -> Result<LockStatus, Unseen> {
    std::cmp::max_by_key(item, file, |look| match look {
        Ok(LockStatus::Unsupported) => 0,
        Ok(LockStatus::Free) => 1,
        Ok(LockStatus::Held(holder)) if holder.is_only_planning() => 2,
        Ok(LockStatus::Unseen { .. }) | Err(_) => 3,
        Ok(LockStatus::Held(_)) => 4,
    })
}

/// Only the code is used: the rest of an error's body can repeat the request's credentials.
fn s3_error_code(response: &Response<Bytes>) -> Option<&str> {
    let (_, rest) = str::from_utf8(response.body()).ok()?.split_once("<Code>")?;
    rest.split_once("</Code>").map(|(code, _)| code).filter(|code| code.chars().all(char::is_alphanumeric))
}

fn s3_refusal(response: &Response<Bytes>, key: &str) -> Unseen {
    let status = response.status();
    let advice = match (s3_error_code(response), web::header(response, "x-amz-bucket-region")) {
        (Some("AccessDenied"), _) => "; driftd needs s3:GetObject on it, and s3:ListBucket".to_owned(),
        (_, Some(region)) if status.is_redirection() => format!("; the bucket is in {region}"),
        _ => String::new(),
    };
    Unseen(format!("S3 answered {} for {key}{advice}", s3_error_code(response).unwrap_or(status.as_str())))
}
