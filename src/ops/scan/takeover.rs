//! A folder that was scanned before it was configured is two stacks: the folder's, and its heir.

use std::collections::{BTreeMap, BTreeSet};

use crate::drift::evidence::Tracked;
use crate::drift::finding::Finding;
use crate::drift::hold::Hold;
use crate::drift::judge::Judgement;
use crate::ops::OpError;
use crate::ops::answer::orphan::close;
use crate::ops::session::Session;
use crate::ops::stacks::name_by_folder;

/// How the stored reason begins, by which a finding that was taken over is found again.
const GOES_ON: &str = "it goes on as finding";
const HOLDS_TAKEN: &str = "holds taken over";

fn goes_on_as(twin: &Finding) -> String {
    format!("{GOES_ON} {} of the stack {}", twin.id, twin.stack)
}

impl Session<'_> {
    /// Before a look, so that neither name reverts what is held or forgets drift that is open.
    pub(super) async fn catch_up_with_other_name(&self) -> Result<(), OpError> {
        match self.name_by_folder() {
            Some(name) if name == self.stack.name => self.reopen_findings_taken_over().await,
            Some(former) => self.take_over_holds(&former).await,
            None => Ok(()),
        }
    }

    /// Closes those that this stack has just the same. The others may be all that is left of absorbed drift.
    pub(super) async fn take_over_findings(&self) -> Result<(), OpError> {
        let store = &self.context.store;
        let Some(former) = self.name_by_folder().filter(|name| *name != self.stack.name) else {
            return Ok(());
        };
        if store.counts_by_subgraph(&former).await?.is_empty() {
            return Ok(());
        }
        let own = store.tracked_findings(&self.stack.name).await?;
        let key = |tracked: &Tracked| (tracked.finding.address.clone(), tracked.finding.kind);
        let own: BTreeMap<_, _> = own.iter().map(|tracked| (key(tracked), tracked)).collect();
        close(self.context, &former, |open| {
            // By the sealed values: as they are shown, any two secrets look alike.
            let Tracked { finding, grounds } = own.get(&key(open))?;
            let is_twin =
                grounds.object == open.grounds.object && grounds.has_deltas_of(&open.grounds.evidence);
            is_twin.then(|| goes_on_as(finding))
        })
        .await
    }

    fn name_by_folder(&self) -> Option<String> {
        let folder = self.stack.path.canonicalize().ok().filter(|_| self.stack.git.is_none())?;
        Some(name_by_folder(&folder, &self.root.workspace))
    }

    /// Each hold once, so that it can be released.
    async fn take_over_holds(&self, former: &str) -> Result<(), OpError> {
        let (store, heir) = (&self.context.store, &self.stack.name);
        let holds = store.holds(Some(former)).await?;
        if holds.is_empty() {
            return Ok(());
        }
        let taken: Vec<Hold> = store.memo(heir, HOLDS_TAKEN).await?.unwrap_or_default();
        let mut transaction = store.begin(heir).await?;
        let own = transaction.holds().await?;
        for hold in holds.iter().filter(|hold| !taken.contains(hold)) {
            if !own.iter().any(|own| own.address == hold.address && own.expires_at >= hold.expires_at) {
                transaction.place_hold(&Hold { stack: heir.clone(), ..hold.clone() }).await?;
            }
        }
        transaction.commit().await?;
        Ok(store.leave_memo(heir, HOLDS_TAKEN, &holds).await?)
    }

    /// Those that are still open at the heir. The state may have absorbed them, and a look would miss them.
    async fn reopen_findings_taken_over(&self) -> Result<(), OpError> {
        let store = &self.context.store;
        let taken = store.findings_closed_because(&self.stack.name, GOES_ON).await?;
        if taken.is_empty() {
            return Ok(());
        }
        let going_on: BTreeSet<String> = store.open_findings(None).await?.iter().map(goes_on_as).collect();
        let open = taken.into_iter().filter(|(_, because)| going_on.contains(because));
        let judgement =
            Judgement { open: open.map(|(tracked, _)| tracked).collect(), ..Judgement::default() };
        let mut transaction = store.begin(&self.stack.name).await?;
        transaction.store_judgement(&judgement, &[], &self.context.actor).await?;
        Ok(transaction.commit().await?)
    }
}
