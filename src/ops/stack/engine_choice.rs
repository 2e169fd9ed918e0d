//! Unless a stack names its engine, it gets the one that wrote its state. A remote state can be read only
//! with an engine, so the first guess may be wrong; the correction is remembered, since it costs an `init`.

use super::OpenStack;
use crate::config::stack::Stack;
use crate::engine::EngineError;
use crate::engine::hcl::Dialect;
use crate::engine::root::TextDigest;
use crate::graph::state::State;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::error::Unscrubbed;
use crate::store::caches::Cache;

const IS_TERRAFORM: Cache<Option<bool>> = Cache::named("written by Terraform");

impl Context {
    pub(super) async fn remembered_engine(&self, stack: &Stack) -> Result<Option<Dialect>, OpError> {
        let is_terraform = self.store.cached(&stack.name, IS_TERRAFORM).await?.flatten();
        Ok(is_terraform.map(|it_is| if it_is { Dialect::Terraform } else { Dialect::OpenTofu }))
    }

    pub(super) async fn remember_engine(
        &self,
        stack: &Stack,
        engine: Option<Dialect>,
    ) -> Result<(), OpError> {
        let is_terraform = engine.map(|engine| engine == Dialect::Terraform);
        Ok(self.store.cache(&stack.name, IS_TERRAFORM, &is_terraform).await?)
    }

    /// For opening a root or its state. The team may have moved to what only the other engine can read,
    /// so after a failure the next scan guesses afresh.
    pub(crate) async fn doubting_the_engine<T>(
        &self,
        stack: &Stack,
        outcome: Result<T, EngineError>,
    ) -> Result<T, Unscrubbed> {
        if let Err(EngineError::Failed(_)) = outcome {
            self.remember_engine(stack, None).await?;
        }
        Ok(outcome?)
    }
}

impl OpenStack<'_> {
    /// For a stack that is looked at and not scanned. From now on it has the state's engine, and knows its secrets.
    pub(in crate::ops) async fn read_state(&mut self) -> Result<(State, TextDigest), Unscrubbed> {
        let read = self.root.read_state_with(|text| Ok((State::parse(text)?, TextDigest::of(text)))).await;
        let (state, digest) = self.context.doubting_the_engine(self.config, read).await?;
        self.knowledge.learn_state(&state);
        self.follow_the_states_engine(&state).await?;
        Ok((state, digest))
    }
}
