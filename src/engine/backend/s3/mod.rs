//! The `s3` backend, which locks with an object beside the state, a DynamoDB item, both or neither.

mod location;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use md5::{Digest, Md5};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::settings::Settings;
use super::{Holder, LockStatus, Presence, Unseen, web};
use crate::engine::cloud::Aws;
pub use location::state_key;

pub struct Bucket {
    pub(super) settings: Arc<Settings>,
    aws: OnceCell<Aws>,
}

impl Bucket {
    pub fn new(settings: Arc<Settings>) -> Bucket {
        Bucket { settings, aws: OnceCell::new() }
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
        let (aws, region) = self.aws().await?;
        let request = Request::post(aws.endpoint("dynamodb", region)?.as_str())
            .header("content-type", "application/x-amz-json-1.0")
            .header("x-amz-target", "DynamoDB_20120810.GetItem");
        let response = aws.look("dynamodb", region, request.body(query.to_string().into())?).await?;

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
        let (aws, region) = self.aws().await?;
        let url = location::object_url(&self.settings, &aws.endpoint("s3", region)?, key)?;
        let mut request = Request::builder().method(method).uri(url);
        if let Some(encoded) = self.settings.text("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"])
            && self.settings.flag("encrypt", &[]) == Some(true)
        {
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
        aws.look("s3", region, request.body(Bytes::new())?).await
    }

    /// With the backend's region.
    async fn aws(&self) -> Result<(&Aws, &str), Unseen> {
        let aws = self.aws.get_or_try_init(|| async { Aws::new(Arc::clone(&self.settings)) }).await?;
        Ok((aws, aws.region().ok_or_else(|| Unseen("the backend's `region` is not set".to_owned()))?))
    }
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
        (Some("AccessDenied"), _) => format!(
            "; driftd needs s3:GetObject on it, and an s3:ListBucket whose s3:prefix, if it has one, covers {key}"
        ),
        (_, Some(region)) if status.is_redirection() => format!("; the bucket is in {region}"),
        _ => String::new(),
    };
    Unseen(format!("S3 answered {} for {key}{advice}", s3_error_code(response).unwrap_or(status.as_str())))
}
