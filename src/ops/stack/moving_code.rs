//! Fetching again the code that can move while the stack's own stays: modules, and a unit's source.

use super::OpenStack;
use super::opening::Access;
use crate::config::stack::Stack;
use crate::drift::secrets::Secrets;
use crate::engine::EngineError;
use crate::engine::root::Root;
use crate::engine::terragrunt::UnitUse;
use crate::graph::state::State;
use crate::ops::context::Context;
use crate::ops::error::Unscrubbed;

impl Context {
    /// The root opened again, if it is a unit whose source has moved.
    pub(in crate::ops) async fn with_current_source(
        &self,
        stack: &Stack,
        root: &Root,
        state: &State,
        secrets: &mut Secrets,
    ) -> Result<Option<Root>, Unscrubbed> {
        if root.unit_use != Some(UnitUse::Plan) || !root.expire_moved_source(state).await? {
            return Ok(None);
        }
        let stack = Stack { engine: Some(root.binary.path.display().to_string()), ..stack.clone() };
        Ok(Some(self.open_root(&stack, Access::Read, secrets).await?))
    }
}

impl OpenStack<'_> {
    /// A server that does not answer leaves the copy at hand in use, since drift must still be found.
    pub(in crate::ops) async fn refresh_code(&mut self, state: &State) -> Result<(), Unscrubbed> {
        let secrets = &mut self.knowledge.secrets;
        match self.context.with_current_source(self.config, &self.root, state, secrets).await {
            Ok(Some(root)) => {
                self.note_fallbacks();
                self.root = root;
                self.allow_fast_path();
            }
            Ok(None) => {}
            Err(error) => self.go_on_without_fetching(error)?,
        }
        self.root.refresh_modules(state).await.or_else(|error| self.go_on_without_fetching(error.into()))
    }

    fn go_on_without_fetching(&mut self, error: Unscrubbed) -> Result<(), Unscrubbed> {
        if matches!(error, Unscrubbed::Engine(EngineError::Stopped)) {
            return Err(error);
        }
        let cause = self.safe_text(&self.scrub(error));
        tracing::warn!("{}: modules are used as they were last fetched: {cause}", self.config.name);
        self.fetch_failure = Some(cause);
        Ok(())
    }
}
