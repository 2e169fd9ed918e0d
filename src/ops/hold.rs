//! Placing and releasing holds.

use std::time::Duration;

use super::OpError;
use super::context::Context;
use crate::drift::model::hold::Hold;
use crate::graph::pattern::AddressPattern;

impl Context {
    pub async fn hold(
        &self,
        stack: &str,
        address: AddressPattern,
        span: Duration,
        reason: String,
    ) -> Result<Hold, OpError> {
        if reason.trim().is_empty() {
            return Err(OpError::BadInput("a hold needs a reason, for whoever runs into it".into()));
        }
        let stack = &self.store.primary_name(stack).await?;
        let expires_at = self.store.now().await? + span;
        let hold = Hold { stack: stack.to_owned(), address, reason, actor: self.actor.clone(), expires_at };
        let mut transaction = self.store.begin(stack).await?;
        if let Some(first) = transaction.holds().await?.into_iter().find(|first| hold.repeats(first)) {
            return Ok(first);
        }
        // A mistyped address would leave a fix unprotected while its owner thinks it safe.
        let known = transaction.subgraph_of().await?;
        let has_finding = transaction.open_findings().await?.iter().any(|tracked| hold.covers(tracked));
        if !known.is_empty() && !has_finding && !known.keys().any(|resource| hold.address.matches(resource)) {
            tracing::warn!(
                "{} matches no resource that {stack} had at its last scan; check the address",
                hold.address
            );
        }
        transaction.place_hold(&hold).await?;
        transaction.commit().await?;
        Ok(hold)
    }

    /// False if there is no such hold.
    pub async fn release(&self, stack: &str, address: &AddressPattern) -> Result<bool, OpError> {
        let mut transaction = self.store.begin(&self.store.primary_name(stack).await?).await?;
        let was_held = transaction.release_hold(address, &self.actor).await?;
        transaction.commit().await?;
        Ok(was_held)
    }
}
