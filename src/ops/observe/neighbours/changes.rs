//! Telling without an engine that a stack has gained no resource of some types since its last scan.
//!
//! A new resource makes a state larger, and most backends tell a state's size for the asking.

use crate::config::stack::Stack;
use crate::drift::estate::bearing::Bearing;
use crate::drift::estate::survey::Wanted;
use crate::ops::context::Context;
use crate::ops::stack::OpenStack;
use crate::store::StoreError;
use crate::store::caches::Cache;

/// In bytes, of the state that the stack's survey is of.
const SURVEYED_SIZE: Cache<u64> = Cache::named("surveyed size");

/// Call it once the stack's snapshot is stored.
pub(in crate::ops::observe) async fn note_size(stack: &OpenStack<'_>) -> Result<(), StoreError> {
    let (store, name) = (&stack.context.store, &stack.config.name);
    let Some(size) = stack.root.backend.first_size() else { return Ok(()) };
    if store.cached(name, SURVEYED_SIZE).await? != Some(size) {
        store.cache(name, SURVEYED_SIZE, &size).await?;
    }
    Ok(())
}

/// True wherever there is doubt.
pub(super) async fn may_have_gained(context: &Context, stack: &Stack, wanted: &Wanted<'_>) -> bool {
    let Some((outline, backend)) = context.glance_at(stack).await else { return true };
    let bearing = wanted.bearing_of(&outline);
    drop(outline);
    match bearing {
        Bearing::Likely => true,
        Bearing::Unrelated => false,
        Bearing::IfChanged => match context.store.cached(&stack.name, SURVEYED_SIZE).await {
            Ok(Some(size)) => backend.presence().await.bytes() != Some(size),
            _ => true,
        },
    }
}
