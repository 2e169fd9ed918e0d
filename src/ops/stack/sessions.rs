//! Asking the stack's own providers what exists.

use super::OpenStack;
use crate::engine::listing::{ListError, Session};
use crate::graph::state::State;

impl OpenStack<'_> {
    /// `provider` is a configuration as the state's instances name it. Each session holds a provider process,
    /// so keep one for as long as it is needed, and no longer.
    pub async fn session(&mut self, state: &State, provider: &str) -> Result<Session, ListError> {
        let (context, name) = (self.context, &self.config.name);
        let configuration =
            self.root.provider_configuration(&context.providers, name, state, provider).await?;
        // A data source may have given them, and an error may quote them.
        for secret in configuration.secrets(|name| context.config.rules.names_a_secret(name)) {
            self.knowledge.secrets.suspect(secret);
        }
        Box::pin(Session::open(configuration, context.runner.stop.clone())).await
    }
}
