//! The `azurerm` backend: a blob, locked with a lease. One request for its properties tells all.

mod cloud;
mod credentials;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use reqsign_azure_storage::{Credential, RequestSigner};
use tokio::sync::OnceCell;

use super::settings::Settings;
use super::signing::SigningClient;
use super::{Holder, LockStatus, Presence, Unseen, web};
use cloud::Cloud;

/// New enough for Entra ID tokens, and old enough for Azure Stack Hub.
const STORAGE_API_VERSION: &str = "2019-07-07";

pub struct Blob {
    settings: Arc<Settings>,
    connection: OnceCell<(SigningClient<Credential>, Cloud)>,
}

impl Blob {
    pub fn new(settings: Arc<Settings>) -> Blob {
        Blob { settings, connection: OnceCell::new() }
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
        let (session, cloud) = self.connection.get_or_try_init(|| connect(settings)).await?;
        let (account, container, name) = self.location()?;
        let path = format!("{container}/{name}");
        let url = format!(
            "https://{}.blob.{}/{}",
            web::escape_path(account),
            cloud.storage_suffix,
            web::escape_path(&path)
        );
        let request = Request::head(url).header("x-ms-version", STORAGE_API_VERSION).body(Bytes::new())?;
        let credential = credentials::fetch(settings, account, cloud, &session.context);
        let response = session.send(request, RequestSigner::new(), credential).await?;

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

async fn connect(settings: &Arc<Settings>) -> Result<(SigningClient<Credential>, Cloud), Unseen> {
    let client = web::finish(web::client_builder(settings)?)?;
    let cloud = Cloud::find(settings, &client).await?;
    let managed_identity = [("AZURE_CLIENT_ID", settings.text("client_id", &["ARM_CLIENT_ID"]))];
    Ok((SigningClient::new(settings, client, &managed_identity), cloud))
}
