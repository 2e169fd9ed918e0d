//! Keeps track of when objects with a lifetime came into the state.

use crate::drift::judge::{Births, ProbeResult};
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::store::StoreError;
use crate::store::caches::Cache;

/// Without it, such an object that is gone is taken to have run out.
const BIRTHS: Cache<Births> = Cache::named("births");

pub(super) async fn note_ages(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    probed: &mut ProbeResult,
) -> Result<(), StoreError> {
    let (store, name) = (&stack.context.store, &snapshot.primary.name);
    let known = store.cached(name, BIRTHS).await?.unwrap_or_default();
    let births = known.after(&snapshot.state, snapshot.read_at, &stack.knowledge);
    births.note_in(probed, &stack.knowledge);
    store.cache(name, BIRTHS, &births).await
}
