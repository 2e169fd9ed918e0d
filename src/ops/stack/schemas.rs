//! The providers that a stack uses: their versions, and the schemas of its resource types.

use std::collections::BTreeSet;

use super::OpenStack;
use crate::drift::judge::ProviderVersions;
use crate::drift::plan::schema::Schemas;
use crate::graph::state::State;
use crate::ops::error::Unscrubbed;
use crate::store::caches::Cache;

/// After the providers that they are of.
pub const SCHEMAS: Cache<(String, Schemas)> = Cache::named("shapes");

impl OpenStack<'_> {
    /// Learns the schemas of the state's types and of `more_types`, and gives the versions that are in use.
    pub async fn learn_providers(
        &mut self,
        state: &State,
        more_types: impl Iterator<Item = &str>,
    ) -> Result<ProviderVersions, Unscrubbed> {
        let (store, name, providers) = (&self.context.store, &self.config.name, self.root.providers());
        let earlier = store.provider_versions(name).await?;
        let versions = earlier.update(
            state.serial,
            providers.iter().map(|provider| (provider.source.as_str(), provider.version.as_str())),
        );
        if versions != earlier && !providers.is_empty() {
            store.store_provider_versions(name, &versions).await?;
        }

        let mut types: BTreeSet<String> = more_types.map(str::to_owned).collect();
        types.extend(state.managed().map(|(address, _)| address.resource_type.clone()));
        let of_providers = format!("{providers:?} {}", self.root.binary);
        self.knowledge.schemas = match store.cached(name, SCHEMAS).await? {
            Some((made_for, schemas)) if made_for == of_providers => schemas,
            _ => Schemas::default(),
        };
        if !types.iter().all(|name| self.knowledge.schemas.contains_key(name)) {
            self.progress("reading the providers' schemas");
            self.knowledge.schemas = self.root.schemas(&types).await?;
            store.cache(name, SCHEMAS, &(of_providers, self.knowledge.schemas.clone())).await?;
        }
        Ok(versions)
    }
}
