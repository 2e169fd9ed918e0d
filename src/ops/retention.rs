//! Clearing away history that is older than `daemon.retention`.

use super::OpError;
use super::context::Context;

pub async fn prune(context: &Context) -> Result<(), OpError> {
    let Context { store, config, .. } = context;
    let now = store.now().await?;
    let horizon = now - config.daemon.retention;
    store.prune_outbox(&config.routes, horizon).await?;
    store.prune_writes(now).await?;
    store.prune_proposals().await?;
    // The log is how driftd knows that it has reverted something too often.
    Ok(store.prune_history(horizon.min(now - config.revert.give_up_within)).await?)
}
