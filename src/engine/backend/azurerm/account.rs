//! A storage account, reached as the engine reaches it: with its key, a SAS token or an Entra ID token.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use http::{Method, Request, Response};
use serde_json::Value;
use sha2::Sha256;

use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Unseen, web};
use crate::engine::cloud::{Azure, Cached};

/// New enough for Entra ID tokens and customers' keys, and old enough for Azure Stack Hub.
const STORAGE_API_VERSION: &str = "2019-07-07";
const MANAGER_API_VERSION: &str = "2023-01-01";

pub struct Account {
    settings: Arc<Settings>,
    azure: Azure,
    name: String,
    blob_endpoint: String,
    listed_key: Cached<String>,
}

impl Account {
    pub async fn find(settings: &Arc<Settings>, name: &str) -> Result<Account, Unseen> {
        let azure = Azure::new(Arc::clone(settings))?;
        let mut account = Account {
            settings: Arc::clone(settings),
            blob_endpoint: format!(
                "https://{}.blob.{}",
                web::escape_path(name),
                azure.storage_suffix().await?
            ),
            azure,
            name: name.to_owned(),
            listed_key: Cached::default(),
        };
        if settings.flag("lookup_blob_endpoint", &["ARM_USE_DNS_ZONE_ENDPOINT"]) == Some(true) {
            let described = account.ask_resource_manager(Method::GET, "", "read").await?;
            let endpoint = described["properties"]["primaryEndpoints"]["blob"].as_str();
            let endpoint =
                endpoint.ok_or_else(|| Unseen(format!("the account {name} has no blob endpoint")))?;
            account.blob_endpoint = endpoint.trim_end_matches('/').to_owned();
        }
        Ok(account)
    }

    /// Asks for the properties of a blob. The names of `headers` begin with `x-ms-`.
    pub async fn head(
        &self,
        path: &str,
        mut headers: Vec<(&str, String)>,
    ) -> Result<Response<Bytes>, Unseen> {
        let (settings, path) = (&self.settings, web::escape_path(path));
        headers.push(("x-ms-date", Utc::now().format("%a, %d %b %Y %T GMT").to_string()));
        headers.push(("x-ms-version", STORAGE_API_VERSION.to_owned()));
        headers.sort();
        let url = format!("{}/{path}", self.blob_endpoint);
        let request =
            headers.iter().fold(Request::head(&url), |request, (name, value)| request.header(*name, value));

        let request = if let Some(key) = settings.text("access_key", &["ARM_ACCESS_KEY"]) {
            request.header("authorization", self.signature(key, &path, &headers)?).body(Bytes::new())?
        } else if let Some(token) = settings.text("sas_token", &["ARM_SAS_TOKEN"]) {
            request.uri(format!("{url}?{}", token.trim().trim_start_matches('?'))).body(Bytes::new())?
        } else if settings.flag("use_azuread_auth", &["ARM_USE_AZUREAD"]) == Some(true)
            || settings.text("resource_group_name", &[]).is_none()
        {
            self.azure.for_storage(request.body(Bytes::new())?).await?
        } else {
            let key = self.listed_key.get(async { Ok((self.list_key().await?, None)) }).await?;
            request.header("authorization", self.signature(&key, &path, &headers)?).body(Bytes::new())?
        };
        web::send_with_retries(self.azure.client(), request).await
    }

    /// Shared Key, which Azure's crates do not offer, for a `HEAD` with no query and only these sorted headers.
    fn signature(&self, key: &str, path: &str, headers: &[(&str, String)]) -> Result<String, Unseen> {
        let key = BASE64_STANDARD.decode(key).ok().and_then(|key| Hmac::<Sha256>::new_from_slice(&key).ok());
        let mut mac = key.ok_or_else(|| Unseen("the account's key is not base64".to_owned()))?;
        // The eleven standard headers are all empty.
        mac.update(format!("HEAD\n{}", "\n".repeat(11)).as_bytes());
        for (name, value) in headers {
            mac.update(format!("{name}:{value}\n").as_bytes());
        }
        mac.update(format!("/{}/{path}", self.name).as_bytes());
        Ok(format!("SharedKey {}:{}", self.name, BASE64_STANDARD.encode(mac.finalize().into_bytes())))
    }

    async fn list_key(&self) -> Result<String, Unseen> {
        let listed = self.ask_resource_manager(Method::POST, "/listKeys", "listKeys/action").await?;
        let key = listed["keys"][0]["value"].as_str().map(str::to_owned);
        key.ok_or_else(|| Unseen(format!("Resource Manager listed no key for the account {}", self.name)))
    }

    async fn ask_resource_manager(
        &self,
        method: Method,
        action: &str,
        permission: &str,
    ) -> Result<Value, Unseen> {
        let (group, name) = (self.settings.required("resource_group_name", &[])?, &self.name);
        let subscription = self.azure.subscription().await?;
        let id = web::escape_path(&format!(
            "subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Storage/storageAccounts/{name}"
        ));
        let url = format!("{}{id}{action}?api-version={MANAGER_API_VERSION}", self.azure.resource_manager());
        // Resource Manager refuses a `POST` that does not give its length.
        let request =
            Request::builder().method(method).uri(url).header("content-length", 0).body(Bytes::new())?;
        let request = self.azure.for_resource_manager(request).await?;
        let response = web::send_with_retries(self.azure.client(), request).await?;
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        if !response.status().is_success() {
            return Err(Unseen(format!(
                "Resource Manager answered {} for the account {name}; driftd needs \
                 Microsoft.Storage/storageAccounts/{permission} on it",
                answer["error"]["code"].as_str().unwrap_or(response.status().as_str())
            )));
        }
        Ok(answer)
    }
}
