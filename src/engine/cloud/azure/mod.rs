//! Requests to Azure, with the arguments of an `azurerm` backend or provider.

mod credentials;
mod endpoints;

use std::sync::Arc;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Request, Response};
use tokio::sync::OnceCell;
use url::Url;

use super::{Cached, LARGEST_ANSWER, REQUEST_LIMIT, helper, no_credentials};
use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Unseen, web};
pub(super) use credentials::in_helper;
use endpoints::Endpoints;

/// The same in every Azure cloud.
const STORAGE_SCOPE: &str = "https://storage.azure.com/.default";

/// Clones share their tokens.
#[derive(Clone)]
pub struct Azure(Arc<Shared>);

struct Shared {
    settings: Arc<Settings>,
    client: reqwest::Client,
    resource_manager: Url,
    endpoints: OnceCell<Endpoints>,
    manager_token: Cached<String>,
    storage_token: Cached<String>,
}

impl Azure {
    /// Asks nobody.
    pub fn new(settings: Arc<Settings>) -> Result<Azure, Unseen> {
        Ok(Azure(Arc::new(Shared {
            client: web::finish(web::client_builder(&settings)?.timeout(REQUEST_LIMIT))?,
            resource_manager: endpoints::resource_manager(&settings)?,
            endpoints: OnceCell::new(),
            manager_token: Cached::default(),
            storage_token: Cached::default(),
            settings,
        })))
    }

    pub fn resource_manager(&self) -> &Url {
        &self.0.resource_manager
    }

    /// Makes one attempt, so that the caller sets the pace.
    pub async fn send_to_resource_manager(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Unseen> {
        web::send_up_to(LARGEST_ANSWER, &self.0.client, self.for_resource_manager(request).await?).await
    }

    pub(crate) fn client(&self) -> &reqwest::Client {
        &self.0.client
    }

    /// Adds the token, unless the request is for another host, as a page's link to the next could be.
    pub(crate) async fn for_resource_manager(
        &self,
        request: Request<Bytes>,
    ) -> Result<Request<Bytes>, Unseen> {
        let manager = self.resource_manager();
        if !Url::parse(&request.uri().to_string()).is_ok_and(|url| url.origin() == manager.origin()) {
            return Err(Unseen(format!("a token for {manager} is not sent to another host")));
        }
        self.with_token(&self.0.manager_token, &format!("{manager}.default"), request).await
    }

    pub(crate) async fn for_storage(&self, request: Request<Bytes>) -> Result<Request<Bytes>, Unseen> {
        self.with_token(&self.0.storage_token, STORAGE_SCOPE, request).await
    }

    pub(crate) async fn storage_suffix(&self) -> Result<&str, Unseen> {
        Ok(&self.endpoints().await?.storage_suffix)
    }

    /// The subscription that is set, or else the Azure CLI's.
    pub async fn subscription(&self) -> Result<String, Unseen> {
        let settings = &self.0.settings;
        match settings.required("subscription_id", &["ARM_SUBSCRIPTION_ID"]) {
            Err(_) if credentials::uses_cli(settings) => {
                let mut az = helper::command(settings, "az");
                az.args(["account", "show", "--query", "id", "--output", "tsv"]);
                Ok(String::from_utf8_lossy(&helper::output("az", az, b"").await?).trim().to_owned())
            }
            id => id.map(str::to_owned),
        }
    }

    async fn with_token(
        &self,
        token: &Cached<String>,
        scope: &str,
        mut request: Request<Bytes>,
    ) -> Result<Request<Bytes>, Unseen> {
        let fetch = credentials::fetch(&self.0.settings, &self.endpoints().await?.login, scope);
        let token = token.get(fetch).await.map_err(no_credentials)?;
        let bearer = format!("Bearer {token}").parse().map_err(http::Error::from)?;
        request.headers_mut().insert(AUTHORIZATION, bearer);
        Ok(request)
    }

    async fn endpoints(&self) -> Result<&Endpoints, Unseen> {
        self.0.endpoints.get_or_try_init(|| Endpoints::find(&self.0.settings, &self.0.client)).await
    }
}
