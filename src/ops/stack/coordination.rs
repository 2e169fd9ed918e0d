//! How driftd and deploys keep out of each other's way on one state. Only this file knows that there are two kinds.

use std::collections::BTreeSet;
use std::time::Duration;

use super::OpenStack;
use crate::drift::plan::Plan;
use crate::engine::EngineError;
use crate::engine::backend::LockStatus;
use crate::engine::plan::{Partial, PlanMode, SavedPlan};
use crate::engine::root::{Root, TextDigest};
use crate::graph::address::Address;
use crate::graph::dependencies::Graph;
use crate::graph::locks::{HeldLock, Purpose};
use crate::graph::state::State;
use crate::hosted::client::{Claimed, HostedClient};
use crate::hosted::model::protocol::Ending;
use crate::ops::OpError;
use crate::ops::error::Unscrubbed;

pub enum Coordination {
    /// One lock for the whole state, which the engine takes itself. Only reading the state shows what has moved.
    Stock,
    /// A driftd hosts the state, and tells which rows are locked and which have moved.
    Hosted(Box<HostedClient>),
}

/// What has happened to a state since it was read.
pub enum Disturbance {
    None,
    /// These instances have changed, come or gone. No plan that was made before can be applied.
    State(BTreeSet<Address>),
    /// These instances have changed, or are being written. A plan of others can still be applied.
    Rows(BTreeSet<Address>),
}

/// The locks of one apply, where driftd takes them in the engine's place.
pub struct ApplyLocks(Option<Claimed>);

impl Coordination {
    pub async fn of(root: &Root) -> Coordination {
        match HostedClient::of(root).await {
            Some(client) => Coordination::Hosted(Box::new(client)),
            None => Coordination::Stock,
        }
    }

    /// To be called just before the state is read.
    pub async fn begin_snapshot(&mut self) -> Result<(), OpError> {
        match self {
            Coordination::Stock => Ok(()),
            Coordination::Hosted(client) => client.begin_snapshot().await,
        }
    }

    /// Of the lock on the whole state.
    pub async fn lock_status(&self, root: &Root) -> Result<LockStatus, OpError> {
        match self {
            Coordination::Stock => root.lock_status().await.map_err(|error| match error {
                EngineError::Stopped => OpError::Busy(error.to_string()),
                // It names only the kind of backend.
                _ => OpError::Failed(error.to_string()),
            }),
            Coordination::Hosted(client) => client.lock_status().await,
        }
    }

    /// The single rows that deploys are writing.
    pub async fn row_locks(&self) -> Result<Vec<HeldLock>, OpError> {
        match self {
            Coordination::Stock => Ok(Vec::new()),
            Coordination::Hosted(client) => client.row_locks().await,
        }
    }

    /// Since the state `before` was read from a text that `is_same_text` knows.
    pub async fn disturbance(
        &self,
        root: &mut Root,
        before: &State,
        text_before: &TextDigest,
        suspects: &BTreeSet<Address>,
    ) -> Result<Disturbance, Unscrubbed> {
        match self {
            Coordination::Stock => match root.read_state_if_new(text_before).await? {
                Some(after) if after != *before => Ok(Disturbance::State(touched(before, &after, suspects))),
                _ => Ok(Disturbance::None),
            },
            Coordination::Hosted(client) => {
                let touched = client.touched(before.instances.keys()).await?;
                Ok(if touched.is_empty() { Disturbance::None } else { Disturbance::Rows(touched) })
            }
        }
    }

    /// Whether the latest plan to be applied is out of date.
    pub fn is_plan_spoiled_by(&self, disturbance: &Disturbance) -> bool {
        match (self, disturbance) {
            (_, Disturbance::None) => false,
            (Coordination::Hosted(client), Disturbance::Rows(touched)) => !client.is_unconcerned_by(touched),
            _ => true,
        }
    }

    /// A plan that can be applied.
    pub async fn plan(
        &mut self,
        root: &mut Root,
        mode: PlanMode,
        targets: &[String],
        partial: Partial,
    ) -> Result<SavedPlan, EngineError> {
        match self {
            Coordination::Stock => root.plan(mode, targets, partial).await,
            Coordination::Hosted(client) => client.plan(root, mode, targets, partial).await,
        }
    }

    /// What a person must do to store the rescued state in `file`, which is quoted for a shell.
    pub fn how_to_store(&self, root: &Root, file: &str) -> String {
        match self {
            Coordination::Stock => format!(
                "To push that state, in the stack's folder and with the workspace {}, run `{} state push {file}`.",
                root.workspace,
                root.binary.command()
            ),
            Coordination::Hosted(client) => client.how_to_store(file),
        }
    }
}

impl ApplyLocks {
    /// For applying `plan` to `goals`.
    pub async fn take(
        stack: &OpenStack<'_>,
        (state, graph): (&State, &Graph),
        plan: &Plan,
        goals: BTreeSet<Address>,
    ) -> Result<ApplyLocks, Unscrubbed> {
        let Coordination::Hosted(client) = &stack.coordination else { return Ok(ApplyLocks(None)) };
        let rows = client.rows_for(&stack.root, plan, goals, state, graph)?;
        let claimed =
            Claimed::take(stack.context, &stack.root, client.run(), Purpose::Revert, rows, Duration::ZERO)
                .await?;
        Ok(ApplyLocks(Some(claimed)))
    }

    /// `serial` is that of the state that the apply began with. A state that the engine printed stays in
    /// `applied` only if it is still to be rescued.
    pub async fn release(
        self,
        stack: &OpenStack<'_>,
        serial: u64,
        applied: &mut Result<(), EngineError>,
    ) -> Result<(), OpError> {
        if let Some(claimed) = self.0 {
            claimed.end(stack.context, stack.config, serial, Ending::default(), applied).await?;
            if let Err(EngineError::Failed(failure)) = applied {
                failure.printed_state = None;
            }
        }
        Ok(())
    }
}

/// After several writes, a value may have been deployed and put back, and the two states cannot show
/// that. Then the `suspects` count as touched too.
fn touched(before: &State, after: &State, suspects: &BTreeSet<Address>) -> BTreeSet<Address> {
    let missed_a_write = after.serial.abs_diff(before.serial) > 1;
    let is_touched = |address: &&Address| {
        before.lineage != after.lineage
            || before.instances.get(*address) != after.instances.get(*address)
            || (missed_a_write && suspects.contains(*address))
    };
    before.instances.keys().chain(after.instances.keys()).filter(is_touched).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::state::tests::state_of;
    use crate::text::listed;

    #[test]
    fn a_deploy_touched_what_differs_and_after_several_writes_the_suspects_too() {
        let before = state_of(&["t.same", "t.suspect", "t.gone"]);
        let suspects = BTreeSet::from(["t.suspect".parse().unwrap()]);
        for (writes, lineage, expected) in [
            (1, "", "t.gone, t.new"),
            (2, "", "t.gone, t.new, t.suspect"),
            (1, "another", "t.gone, t.new, t.same, t.suspect"),
        ] {
            let mut after = state_of(&["t.same", "t.suspect", "t.new"]);
            after.serial += writes;
            after.lineage += lineage;
            assert_eq!(listed(touched(&before, &after, &suspects)), expected);
        }
    }
}
