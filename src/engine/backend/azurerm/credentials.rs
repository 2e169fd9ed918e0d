//! Picks the Azure identity that the engine would use for its backend.
//!
//! Without `use_azuread_auth` the engine trades an Entra ID identity for the account's key. driftd
//! never asks for that key: the identity reads the blob itself, and needs a role that allows it.

use bytes::Bytes;
use http::Request;
use reqsign_azure_storage::{
    AzureCliCredentialProvider, ClientSecretCredentialProvider, Credential, ImdsCredentialProvider,
    WorkloadIdentityCredentialProvider,
};
use reqsign_core::{Context, Error, ProvideCredential, Result};
use serde_json::Value;
use url::Url;

use super::cloud::Cloud;
use crate::engine::backend::settings::Settings;

pub async fn fetch(
    settings: &Settings,
    account: &str,
    cloud: &Cloud,
    context: &Context,
) -> Result<Credential> {
    let sources = CredentialSources { settings, context };
    if let Some(key) = sources.text("access_key") {
        return Ok(Credential::with_shared_key(account, key));
    }
    if let Some(token) = sources.text("sas_token") {
        return Ok(Credential::with_sas_token(token));
    }
    let missing = "none are in the backend's settings or the stack's environment; Entra ID needs a tenant_id and a client_id";
    sources.entra_token(cloud).await?.ok_or_else(|| Error::config_invalid(missing))
}

struct CredentialSources<'a> {
    settings: &'a Settings,
    context: &'a Context,
}

impl CredentialSources<'_> {
    async fn entra_token(&self, cloud: &Cloud) -> Result<Option<Credential>> {
        if self.text("client_certificate").or(self.text("client_certificate_path")).is_some() {
            return Err(unsupported("a client certificate"));
        }
        let is_on_aks = self.is_on("use_aks_workload_identity");
        let injected = |name| if is_on_aks { self.settings.variable(&[name]) } else { None };
        let tenant = self.text("tenant_id").or(injected("AZURE_TENANT_ID")).unwrap_or_default();
        let client = self.text_or_file("client_id").await?;
        let client = client.as_deref().or(injected("AZURE_CLIENT_ID")).unwrap_or_default();

        if let Some(secret) = self.text_or_file("client_secret").await? {
            let provider = ClientSecretCredentialProvider::new()
                .with_authority_host(&cloud.login_endpoint)
                .with_tenant_id(tenant)
                .with_client_id(client)
                .with_client_secret(secret);
            return provider.provide_credential(self.context).await;
        }
        if let Some(token) = self.federated_token(injected("AZURE_FEDERATED_TOKEN_FILE")).await? {
            let provider = WorkloadIdentityCredentialProvider::new()
                .with_authority_host(&cloud.login_endpoint)
                .with_tenant_id(tenant)
                .with_client_id(client)
                .with_subject_token(token.trim());
            return provider.provide_credential(self.context).await;
        }
        if self.is_on("use_msi") {
            let provider = match self.text("msi_endpoint") {
                Some(endpoint) => ImdsCredentialProvider::new().with_endpoint(endpoint),
                None => ImdsCredentialProvider::new(),
            };
            return provider.provide_credential(self.context).await;
        }
        if self.settings.flag("use_cli", &["ARM_USE_CLI"]) == Some(false) {
            return Ok(None);
        }
        AzureCliCredentialProvider::new().provide_credential(self.context).await
    }

    async fn federated_token(&self, injected_file: Option<&str>) -> Result<Option<String>> {
        if let Some(file) = injected_file {
            return self.context.file_read_as_string(file).await.map(Some);
        }
        if !self.is_on("use_oidc") {
            return Ok(None);
        }
        if let Some(token) = self.text_or_file("oidc_token").await? {
            return Ok(Some(token));
        }
        let connection = ["ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID"];
        if self.settings.text("ado_pipeline_service_connection_id", &connection).is_some() {
            return Err(unsupported("an Azure Pipelines service connection"));
        }
        let url = self.text("oidc_request_url").or(self.settings.variable(&["ACTIONS_ID_TOKEN_REQUEST_URL"]));
        let bearer =
            self.text("oidc_request_token").or(self.settings.variable(&["ACTIONS_ID_TOKEN_REQUEST_TOKEN"]));
        match url.zip(bearer) {
            Some((url, bearer)) => self.github_token(url, bearer).await.map(Some),
            None => Ok(None),
        }
    }

    async fn github_token(&self, url: &str, bearer: &str) -> Result<String> {
        let invalid = || Error::config_invalid("oidc_request_url or oidc_request_token is not valid");
        let mut url = Url::parse(url).map_err(|_| invalid())?;
        if !url.query_pairs().any(|(name, _)| name == "audience") {
            url.query_pairs_mut().append_pair("audience", "api://AzureADTokenExchange");
        }
        let request = Request::get(url.as_str()).header("authorization", format!("Bearer {bearer}"));
        let response = self.context.http_send(request.body(Bytes::new()).map_err(|_| invalid())?).await?;
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let refused = || {
            Error::credential_invalid(format!(
                "oidc_request_url answered {}, and no token",
                response.status()
            ))
        };
        answer["value"].as_str().map(str::to_owned).ok_or_else(refused)
    }

    /// Each of these arguments can also be given as `ARM_` and its name in capitals.
    fn text(&self, name: &str) -> Option<&str> {
        self.settings.text(name, &[&variable(name)])
    }

    fn is_on(&self, name: &str) -> bool {
        self.settings.flag(name, &[&variable(name)]).unwrap_or(false)
    }

    async fn text_or_file(&self, name: &str) -> Result<Option<String>> {
        match (self.text(name), self.text(&format!("{name}_file_path"))) {
            (None, Some(file)) => Ok(Some(self.context.file_read_as_string(file).await?.trim().to_owned())),
            (text, _) => Ok(text.map(str::to_owned)),
        }
    }
}

fn variable(argument: &str) -> String {
    format!("ARM_{}", argument.to_ascii_uppercase())
}

fn unsupported(what: &str) -> Error {
    Error::config_invalid(format!(
        "driftd cannot sign in with {what}; give this stack a read-only ARM_SAS_TOKEN"
    ))
}
