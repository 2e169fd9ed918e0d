//! Locks on the rows of a state's graph. Readers share, and a writer waits for them.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use crate::drift::model::evidence::TrackedFinding;
use crate::graph::address::Address;
use crate::graph::locks::{Access, HeldLock, LockSet, Purpose};
use crate::ops::OpError;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::store::leases::Lease;

const READER_POLL: Duration = Duration::from_millis(200);

/// Read locks for a scan. `choose` is given the write locks that others hold, and names the subgraphs to
/// lock. None if it names none.
pub async fn lock_for_reading(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    choose: impl FnOnce(&[HeldLock]) -> Vec<String>,
) -> Result<Option<Lease>, OpError> {
    let store = &stack.context.store;
    let mut held = stack.coordination.row_locks().await?;
    let mut transaction = store.begin(&snapshot.primary.name).await?;
    held.extend(transaction.held_locks(true).await?);
    let subgraphs = choose(&held);
    if subgraphs.is_empty() {
        return Ok(None);
    }
    let wanted = LockSet::reading(snapshot.read_by(&subgraphs));
    let granted = transaction.lock(&stack.context.claimant(Purpose::Scan), &wanted).await?;
    let token = granted.map_err(|_| OpError::Busy("another run has locked these resources".into()))?;
    transaction.commit().await?;
    Ok(Some(store.keep_renewing(token)))
}

/// Write locks on the goals and read locks on what they depend on. It stops new scans of them, and
/// waits for those under way.
pub async fn lock_for_writing(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    goals: &[TrackedFinding],
) -> Result<Lease, OpError> {
    let (context, name) = (stack.context, &snapshot.primary.name);
    let written: BTreeSet<&Address> = goals.iter().map(|goal| &goal.grounds.state_address).collect();
    let unstored = written.iter().filter(|address| !snapshot.has(address)).map(|address| (*address).clone());
    let rows = snapshot.graph.with_dependencies(written.iter().copied()).into_iter().chain(unstored);
    let wanted = LockSet(
        rows.map(|row| (row.to_string(), if written.contains(&row) { Access::Write } else { Access::Read }))
            .collect(),
    );

    let claimant = context.claimant(Purpose::Revert);
    let mut transaction = context.store.begin(name).await?;
    let token = transaction.lock(&claimant, &wanted).await?.map_err(|held| {
        let describe =
            |lock: &HeldLock| format!("{} is locked for a {} by {}", lock.row, lock.purpose, lock.holder);
        OpError::Busy(held.first().map(describe).unwrap_or_default())
    })?;
    transaction.commit().await?;
    let (lease, deadline) = (context.store.keep_renewing(token), Instant::now() + stack.config.timeout);
    loop {
        let held = context.store.begin(name).await?.held_locks(false).await?;
        let Some(reader) = wanted.clashes(&held).into_iter().find(|lock| lock.token != token) else {
            return Ok(lease);
        };
        if Instant::now() > deadline || context.runner.stop.is_cancelled() {
            lease.release().await;
            return Err(OpError::Busy(format!(
                "a scan by {} is still reading {}",
                reader.holder, reader.row
            )));
        }
        tokio::time::sleep(READER_POLL).await;
    }
}
