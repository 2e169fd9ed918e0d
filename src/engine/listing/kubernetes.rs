//! Listing a cluster through its API, since its provider lists nothing. It sends only `GET`.

use std::sync::Arc;

use http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ListError, Session};
use crate::drift::model::listed::Listed;
use crate::drift::unmanaged::kubernetes::ObjectKind;
use crate::engine::backend::settings::Settings;
use crate::engine::cloud::kubernetes::{self, Kubernetes};

/// A page is held whole, and one pod can take tens of kilobytes.
const PAGE: &str = "100";

pub struct Cluster {
    session: Session,
    access: Kubernetes,
}

#[derive(Deserialize)]
struct Page {
    metadata: PageMetadata,
    items: Option<Vec<Value>>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(default, rename = "continue")]
    next: String,
}

impl Cluster {
    /// For a session of the Kubernetes provider or of Helm's.
    pub fn new(session: &Session) -> Result<Cluster, ListError> {
        Ok(Cluster { session: session.clone(), access: Kubernetes::new(of_cluster(session.settings()))? })
    }

    /// That of the namespace `kube-system`, which lasts as long as the cluster and is the same by any address.
    pub async fn uid(&self) -> Result<String, ListError> {
        let (api, path) = (self.sign_in().await?, ["api", "v1", "namespaces", "kube-system"]);
        let namespace: Value = self.get(&api, &path, &[], "`get` on the namespace kube-system").await?;
        let uid = namespace["metadata"]["uid"].as_str().filter(|uid| !uid.is_empty());
        uid.map(str::to_owned).ok_or_else(unreadable)
    }

    /// In all namespaces.
    pub fn list(&self, kind: ObjectKind) -> ClusterListing<'_> {
        ClusterListing {
            cluster: self,
            kind,
            api: None,
            page: Vec::new().into_iter(),
            next: Some(String::new()),
        }
    }

    async fn sign_in(&self) -> Result<kubernetes::Session, ListError> {
        self.session.pace().in_time(async { Ok(self.access.sign_in().await?) }).await
    }

    async fn get<T: DeserializeOwned>(
        &self,
        api: &kubernetes::Session,
        path: &[&str],
        query: &[(&str, &str)],
        permission: &str,
    ) -> Result<T, ListError> {
        let attempt = || async {
            let response = api.get_with(path, query, "application/json").await?;
            let answered = format!("the cluster answered {}", response.status());
            match response.status() {
                StatusCode::OK => Ok(response.into_body()),
                StatusCode::FORBIDDEN => {
                    Err(ListError::Denied(format!("the provider's identity lacks {permission}")))
                }
                StatusCode::TOO_MANY_REQUESTS => Err(ListError::Throttled(answered)),
                StatusCode::NOT_FOUND => Err(ListError::Unsupported(answered)),
                StatusCode::GONE => {
                    Err(ListError::CutShort("the cluster forgot the list before its end".to_owned()))
                }
                _ => Err(ListError::Failed(answered)),
            }
        };
        serde_json::from_slice(&self.session.paced(attempt).await?).map_err(|_| unreadable())
    }
}

/// Asks for a page only when the last is used up.
pub struct ClusterListing<'a> {
    cluster: &'a Cluster,
    kind: ObjectKind,
    /// Each list signs in anew, since a credential is good for only some minutes.
    api: Option<kubernetes::Session>,
    page: std::vec::IntoIter<Value>,
    /// Empty for the first page, and None after the last.
    next: Option<String>,
}

impl ClusterListing<'_> {
    /// A list that may lack something ends with an error.
    pub async fn next(&mut self) -> Option<Result<Listed, ListError>> {
        loop {
            if let Some(item) = self.page.next() {
                return Some(self.kind.listed(item).ok_or_else(unreadable));
            }
            let token = self.next.take()?;
            if let Err(error) = self.turn_to(&token).await {
                return Some(Err(error));
            }
        }
    }

    async fn turn_to(&mut self, token: &str) -> Result<(), ListError> {
        let api = match self.api.take() {
            Some(api) => api,
            None => self.cluster.sign_in().await?,
        };
        let plural = self.kind.plural();
        let mut path = vec![if self.kind.api_version.contains('/') { "apis" } else { "api" }];
        path.extend(self.kind.api_version.split('/').chain([plural.as_str()]));
        let permission = format!("`list` on {plural} across the cluster");
        let page: Page =
            self.cluster.get(&api, &path, &[("limit", PAGE), ("continue", token)], &permission).await?;
        if !token.is_empty() && page.metadata.next == token {
            return Err(ListError::CutShort("the cluster gave the same page again".to_owned()));
        }
        self.api = Some(api);
        self.page = page.items.unwrap_or_default().into_iter();
        self.next = Some(page.metadata.next).filter(|next| !next.is_empty());
        Ok(())
    }
}

/// Helm's provider has the same arguments and variables, in a block.
fn of_cluster(settings: Arc<Settings>) -> Arc<Settings> {
    match settings.argument("kubernetes") {
        Some(block) => Arc::new(settings.with_arguments(block.get(0).unwrap_or(block).clone())),
        None => settings,
    }
}

fn unreadable() -> ListError {
    ListError::Failed("the cluster's answer cannot be read".to_owned())
}
