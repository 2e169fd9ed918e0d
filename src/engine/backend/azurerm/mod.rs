//! The `azurerm` backend: a blob, locked with a lease. One request for its properties tells all.

mod account;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{Response, StatusCode};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::settings::Settings;
use super::{Holder, LockStatus, Presence, Unseen, web};
use account::Account;

pub struct Blob {
    settings: Arc<Settings>,
    account: OnceCell<Account>,
}

impl Blob {
    pub fn new(settings: Arc<Settings>) -> Blob {
        Blob { settings, account: OnceCell::new() }
    }

    pub async fn presence(&self) -> Result<Presence, Unseen> {
        let blob = self.properties().await?;
        Ok(blob.map_or(Presence::Missing, |blob| Presence::of_size(web::announced_size(&blob))))
    }

    /// The storage account, the container and the blob's name.
    pub fn location(&self) -> Result<(&str, &str, String), Unseen> {
        let settings = &self.settings;
        let workspace = settings.named_workspace.iter();
        Ok((
            settings.required("storage_account_name", &[])?,
            settings.required("container_name", &[])?,
            workspace.fold(settings.required("key", &[])?.to_owned(), |key, name| format!("{key}env:{name}")),
        ))
    }

    pub async fn lock(&self) -> Result<LockStatus, Unseen> {
        let Some(blob) = self.properties().await? else {
            return Ok(LockStatus::Free);
        };
        // Only the lease is believed: breaking it by hand leaves the holder's record behind.
        match web::header(&blob, "x-ms-lease-status") {
            Some("unlocked") => Ok(LockStatus::Free),
            Some(_) => {
                let record = web::header(&blob, "x-ms-meta-terraformlockid").unwrap_or_default();
                Ok(LockStatus::Held(Holder::from_record(&BASE64_STANDARD.decode(record).unwrap_or_default())))
            }
            None => Err(Unseen("Azure Storage did not say whether the state is leased".to_owned())),
        }
    }

    /// `None` if there is no such blob.
    async fn properties(&self) -> Result<Option<Response<Bytes>>, Unseen> {
        let settings = &self.settings;
        let (account, container, name) = self.location()?;
        let path = format!("{container}/{name}");
        let mut headers = Vec::new();
        if let Some(encoded) = settings.text("customer_provided_key", &["ARM_CUSTOMER_PROVIDED_KEY"]) {
            let key = BASE64_STANDARD
                .decode(encoded)
                .map_err(|_| Unseen("customer_provided_key is not base64".into()))?;
            headers.extend([
                ("x-ms-encryption-algorithm", "AES256".to_owned()),
                ("x-ms-encryption-key", encoded.to_owned()),
                ("x-ms-encryption-key-sha256", BASE64_STANDARD.encode(Sha256::digest(key))),
            ]);
        }
        let storage = self.account.get_or_try_init(|| Account::find(settings, account)).await?;
        let response = storage.head(&path, headers).await?;

        let status = response.status();
        let code = web::header(&response, "x-ms-error-code");
        let advice = match (status, code) {
            (StatusCode::OK, _) => return Ok(Some(response)),
            (StatusCode::NOT_FOUND, Some("BlobNotFound")) => return Ok(None),
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _)
            | (_, Some("InvalidAuthenticationInfo")) => {
                "; driftd needs an access key, a SAS token that can read, or the Storage Blob Data Reader role"
            }
            _ => "",
        };
        Err(Unseen(format!(
            "Azure Storage answered {} for {account}/{path}{advice}",
            code.unwrap_or(status.as_str())
        )))
    }
}
