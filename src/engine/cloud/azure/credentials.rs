//! Picks the Entra ID identity that the engine would use, and has Azure's crate sign in as it.

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use azure_core::cloud::CustomConfiguration;
use azure_core::credentials::{Secret, TokenCredential};
use azure_core::error::ErrorKind;
use azure_core::http::headers::Headers;
use azure_core::http::{
    AsyncRawResponse, ClientMethodOptions, ClientOptions, ExponentialRetryOptions, HttpClient, RetryOptions,
    Transport,
};
use azure_identity::{
    AzureCliCredential, AzureCliCredentialOptions, AzurePipelinesCredential, AzurePipelinesCredentialOptions,
    ClientAssertion, ClientAssertionCredential, ClientAssertionCredentialOptions, ClientSecretCredential,
    ClientSecretCredentialOptions, ManagedIdentityCredential, ManagedIdentityCredentialOptions,
    UserAssignedId,
};
use bytes::Bytes;
use serde_json::Value;
use url::Url;

use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Unseen, web};
use crate::engine::cloud::helper::{self, Job};

/// With its expiry.
type Token = (String, Option<SystemTime>);

/// Holds credentials, so it has no `Debug`.
enum Source<'a> {
    ClientSecret(String),
    FederatedToken(String),
    Pipelines { url: &'a str, bearer: &'a str, connection: &'a str },
    GitHub { url: &'a str, bearer: &'a str },
    ManagedIdentity,
    Cli,
}

pub(super) async fn fetch(settings: &Settings, login_endpoint: &str, scope: &str) -> Result<Token, Unseen> {
    let variables = match Source::of(settings)? {
        Source::Pipelines { url, .. } => vec![("SYSTEM_OIDCREQUESTURI", Some(url))],
        // The crate takes an endpoint only as App Service gives one, whose protocol is the same.
        Source::ManagedIdentity if text(settings, "msi_endpoint").is_some() => vec![
            ("IDENTITY_ENDPOINT", text(settings, "msi_endpoint")),
            ("IDENTITY_HEADER", settings.variable(&["IDENTITY_HEADER"]).or(Some(""))),
        ],
        _ => Vec::new(),
    };
    let job = Job::Azure { login_endpoint: login_endpoint.to_owned(), scope: scope.to_owned() };
    helper::ask(settings, job, &variables).await
}

pub(super) fn uses_cli(settings: &Settings) -> bool {
    matches!(Source::of(settings), Ok(Source::Cli))
}

pub async fn in_helper(settings: &Settings, login_endpoint: String, scope: &str) -> Result<Token, Unseen> {
    let http = web::finish(web::client_builder(settings)?)?;
    let mut cloud = CustomConfiguration::default();
    cloud.authority_host = login_endpoint;
    let client_options = ClientOptions {
        transport: Some(Transport::new(Arc::new(StackClient(http.clone())))),
        cloud: Some(Arc::new(cloud.into())),
        retry: RetryOptions::exponential(ExponentialRetryOptions { max_retries: 2, ..Default::default() }),
        ..Default::default()
    };
    let is_federated = is_on(settings, "use_aks_workload_identity") || is_on(settings, "use_oidc");
    let injected = |name| settings.variable(&[name]).filter(|_| is_federated).map(str::to_owned);
    let tenant_id = text(settings, "tenant_id").map(str::to_owned).or(injected("AZURE_TENANT_ID"));
    let client_id = text_or_file(settings, "client_id")?.or(injected("AZURE_CLIENT_ID"));
    let ids = || {
        let missing = || Unseen("Entra ID needs a tenant_id and a client_id".to_owned());
        tenant_id.clone().zip(client_id.clone()).ok_or_else(missing)
    };
    let credential_options = ClientAssertionCredentialOptions { client_options: client_options.clone() };

    let source = Source::of(settings)?;
    let is_cli = matches!(source, Source::Cli);
    let credential: Arc<dyn TokenCredential> = match source {
        Source::ClientSecret(secret) => {
            let ((tenant, client), options) = (ids()?, ClientSecretCredentialOptions { client_options });
            ClientSecretCredential::new(&tenant, client, secret.into(), Some(options))?
        }
        Source::FederatedToken(token) => {
            let (tenant, client) = ids()?;
            ClientAssertionCredential::new(tenant, client, Assertion(token.into()), Some(credential_options))?
        }
        Source::GitHub { url, bearer } => {
            let ((tenant, client), token) = (ids()?, github_token(&http, url, bearer).await?);
            ClientAssertionCredential::new(tenant, client, Assertion(token.into()), Some(credential_options))?
        }
        Source::Pipelines { bearer, connection, .. } => {
            let ((tenant, client), options) =
                (ids()?, AzurePipelinesCredentialOptions { credential_options });
            AzurePipelinesCredential::new(tenant, client, connection, bearer.to_owned(), Some(options))?
        }
        Source::ManagedIdentity => {
            let user_assigned_id = client_id.map(UserAssignedId::ClientId);
            ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
                user_assigned_id,
                client_options,
            }))?
        }
        Source::Cli => {
            // `az` refuses to be given both, and a subscription tells its tenant.
            let subscription = text(settings, "subscription_id").map(str::to_owned);
            let tenant_id = tenant_id.filter(|_| subscription.is_none());
            AzureCliCredential::new(Some(AzureCliCredentialOptions {
                subscription,
                tenant_id,
                executor: None,
            }))?
        }
    };
    match credential.get_token(&[scope], None).await {
        Ok(token) => Ok((token.token.secret().to_owned(), Some(token.expires_on.into()))),
        // What `az` says on failing may hold secrets.
        Err(_) if is_cli => {
            Err(Unseen("`az account get-access-token` gave no token; run it to see why".into()))
        }
        Err(error) => Err(error.into()),
    }
}

impl Source<'_> {
    fn of(settings: &Settings) -> Result<Source<'_>, Unseen> {
        if text(settings, "client_certificate").or(text(settings, "client_certificate_path")).is_some() {
            return Err(Unseen(
                "driftd cannot sign in with a client certificate; for the lock, a read-only ARM_SAS_TOKEN will do".into(),
            ));
        }
        if let Some(secret) = text_or_file(settings, "client_secret")? {
            return Ok(Source::ClientSecret(secret));
        }
        let injected_file = settings.variable(&["AZURE_FEDERATED_TOKEN_FILE"]);
        if let Some(file) = injected_file.filter(|_| is_on(settings, "use_aks_workload_identity")) {
            return settings.read_file(file).map(Source::FederatedToken);
        }
        if is_on(settings, "use_oidc") {
            if let Some(token) = text_or_file(settings, "oidc_token")? {
                return Ok(Source::FederatedToken(token));
            }
            let urls = ["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"];
            let bearers = ["ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"];
            let connections = [
                "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
                "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
                "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
            ];
            let request =
                settings.text("oidc_request_url", &urls).zip(settings.text("oidc_request_token", &bearers));
            if let Some((url, bearer)) = request {
                return Ok(match settings.text("ado_pipeline_service_connection_id", &connections) {
                    Some(connection) => Source::Pipelines { url, bearer, connection },
                    None => Source::GitHub { url, bearer },
                });
            }
            if let Some(file) = injected_file {
                return settings.read_file(file).map(Source::FederatedToken);
            }
        }
        if is_on(settings, "use_msi") {
            return Ok(Source::ManagedIdentity);
        }
        if settings.flag("use_cli", &["ARM_USE_CLI"]) == Some(false) {
            return Err(Unseen("none are in the arguments or the stack's environment".to_owned()));
        }
        Ok(Source::Cli)
    }
}

async fn github_token(client: &reqwest::Client, url: &str, bearer: &str) -> Result<String, Unseen> {
    let mut url = Url::parse(url).map_err(|_| Unseen("oidc_request_url is not a URL".to_owned()))?;
    if !url.query_pairs().any(|(name, _)| name == "audience") {
        url.query_pairs_mut().append_pair("audience", "api://AzureADTokenExchange");
    }
    let request = http::Request::get(url.as_str()).header("authorization", format!("Bearer {bearer}"));
    let response = web::send_with_retries(client, request.body(Bytes::new())?).await?;
    let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let refused = || Unseen(format!("oidc_request_url answered {}, and no token", response.status()));
    answer["value"].as_str().map(str::to_owned).ok_or_else(refused)
}

/// Each of these arguments can also be given as `ARM_` and its name in capitals.
fn text<'a>(settings: &'a Settings, name: &str) -> Option<&'a str> {
    settings.text(name, &[&format!("ARM_{}", name.to_ascii_uppercase())])
}

fn is_on(settings: &Settings, name: &str) -> bool {
    settings.flag(name, &[&format!("ARM_{}", name.to_ascii_uppercase())]).unwrap_or(false)
}

fn text_or_file(settings: &Settings, name: &str) -> Result<Option<String>, Unseen> {
    match (text(settings, name), text(settings, &format!("{name}_file_path"))) {
        (None, Some(file)) => settings.read_file(file).map(Some),
        (text, _) => Ok(text.map(str::to_owned)),
    }
}

#[derive(Debug)]
struct Assertion(Secret);

#[async_trait]
impl ClientAssertion for Assertion {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        Ok(self.0.secret().to_owned())
    }
}

/// Has the crate speak through the stack's proxies and trust its certificate authorities.
#[derive(Debug)]
struct StackClient(reqwest::Client);

#[async_trait]
impl HttpClient for StackClient {
    async fn execute_request(
        &self,
        request: &azure_core::http::Request,
    ) -> azure_core::Result<AsyncRawResponse> {
        let mut copy = http::Request::builder().method(request.method().as_str()).uri(request.url().as_str());
        for (name, value) in request.headers().iter() {
            copy = copy.header(name.as_str(), value.as_str());
        }
        let sent = async { web::send(&self.0, copy.body(request.body().into())?).await };
        let response = sent.await.map_err(|why| azure_core::Error::new(ErrorKind::Connection, why))?;
        Ok(AsyncRawResponse::from_bytes(
            response.status().as_u16().into(),
            Headers::new(),
            response.into_body(),
        ))
    }
}

impl From<azure_core::Error> for Unseen {
    fn from(error: azure_core::Error) -> Unseen {
        Unseen(error.to_string())
    }
}
