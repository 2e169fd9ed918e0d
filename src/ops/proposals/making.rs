//! The process's side of a proposal: it plans, holds the saved plan but no lock, and applies once the row says so.
//!
//! Each runs in a task of its own, so that no dropped connection can cut an apply short.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::order::{Done, Shown};
use super::{EXPIRED, ORPHANED, Order, POLL, Proposal, Stage, read, stage_now};
use crate::drift::model::finding::Finding;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::StoreError;
use crate::store::leases::Lease;

const MOST_AT_ONCE: usize = 16;
/// Of storing an outcome, a second apart.
const ATTEMPTS: usize = 10;

/// Those that this process makes. Cheap to clone.
#[derive(Clone, Default)]
pub struct Proposals {
    tasks: TaskTracker,
}

/// What becomes of the same order, if its plan still waits.
#[derive(PartialEq)]
enum Repeat {
    Joins,
    Replaces,
}

struct Making {
    context: Context,
    id: String,
    was_confirmed: AtomicBool,
}

impl Proposals {
    /// Starts planning, in the name of the context's actor, and gives the proposal's ID. It takes the place of the
    /// actor's other plans for the same findings. A repeated click gets the plan of the first.
    pub async fn start(&self, context: &Context, order: Order) -> Result<String, OpError> {
        self.begin(context, order, Repeat::Joins).await
    }

    /// As [`Proposals::start`], for a program: asking again is asking for a fresh plan.
    pub async fn start_anew(&self, context: &Context, order: Order) -> Result<String, OpError> {
        self.begin(context, order, Repeat::Replaces).await
    }

    /// Waits for the applies under way. The others end when the runner is stopped.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn begin(&self, context: &Context, order: Order, repeat: Repeat) -> Result<String, OpError> {
        let (order, stack, findings) = order.checked(context).await?;
        if context.runner.stop.is_cancelled() {
            return Err(OpError::Busy("driftd is stopping; try again shortly".into()));
        }
        context.store.prune_proposals().await?;
        let started_at = context.store.now().await?;
        let mut transaction = context.store.begin(&stack).await?;
        let mut replaces_one = false;
        for stored in transaction.proposals().await?.iter().filter(|it| !it.progress.stage.is_over()) {
            let (earlier, its_order) = read(stored)?;
            if earlier.actor != context.actor || earlier.status.is_over() {
                continue;
            }
            if repeat == Repeat::Joins && its_order == order && shows(&earlier, &findings) {
                return Ok(earlier.id);
            }
            if order.takes_the_place_of(&its_order) {
                replaces_one |= transaction.discard_proposal(&earlier.id).await?;
            }
        }
        if !replaces_one && self.tasks.len() >= MOST_AT_ONCE {
            return Err(OpError::TooMany(format!(
                "{MOST_AT_ONCE} plans are being made or are waiting; apply or discard one"
            )));
        }
        let id = uuid::Uuid::new_v4().simple().to_string();
        let proposal = Proposal {
            id: id.clone(),
            answer: order.aim.verb(),
            actor: context.actor.clone(),
            reason: order.reason.clone(),
            status: Stage::Planning,
            finding: findings.first().cloned(),
            findings,
            effects: Vec::new(),
            warnings: Vec::new(),
            patch: None,
            pull_request: None,
            error: None,
            started_at,
            expires_at: None,
        };
        let maker = (context.actor.as_str(), context.runner.scratch.process.as_str());
        let token = transaction.add_proposal(&id, maker, &json(&order)?, &json(&proposal)?).await?;

        let mut context = context.clone();
        context.runner.stop = context.runner.stop.child_token();
        let making = Making { context, id: id.clone(), was_confirmed: false.into() };
        transaction.commit().await?;
        let lease = making.context.store.keep_renewing(token);
        self.tasks.spawn(making.carry_through(order, lease));
        Ok(id)
    }
}

impl Making {
    async fn carry_through(self, order: Order, lease: Lease) {
        let stopping = stop_if_discarded(self.context.clone(), self.id.clone());
        let stopping = AbortOnDropHandle::new(tokio::spawn(stopping));
        let outcome = order.carry_out(&self.context, |shown| self.confirm(shown)).await;
        drop(stopping);
        let (stage, error) = self.conclusion(&outcome);
        let done = outcome.ok().flatten();
        let conclude = |proposal: &mut Proposal| {
            proposal.error.clone_from(&error);
            done.iter().for_each(|done| proposal.take_in(done));
        };
        for _ in 0..ATTEMPTS {
            match self.store(&[Stage::Planning, Stage::Ready, Stage::Applying], stage, conclude).await {
                Ok(_) => break,
                Err(error) => tracing::warn!("cannot store how a plan ended: {error}"),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        lease.release().await;
    }

    async fn confirm(&self, shown: Shown) -> bool {
        let show = |proposal: &mut Proposal| match shown {
            Shown::Plan(preview) => {
                proposal.set_findings(preview.findings);
                (proposal.effects, proposal.warnings) = (preview.effects, preview.warnings);
            }
            Shown::Diff(diff) => {
                proposal.effects =
                    vec!["push a branch with this change, and open a pull request for it".to_owned()];
                proposal.patch = Some(diff);
            }
        };
        let is_confirmed = match self.store(&[Stage::Planning], Stage::Ready, show).await {
            Ok(is_ready) => is_ready && self.await_decision().await == Some(Stage::Applying),
            Err(error) => {
                tracing::warn!("cannot store a plan: {error}");
                false
            }
        };
        self.was_confirmed.store(is_confirmed, Ordering::Relaxed);
        is_confirmed
    }

    /// None if driftd stops first.
    async fn await_decision(&self) -> Option<Stage> {
        let decided = wait_while(&self.context, &self.id, Stage::Ready);
        self.context.runner.stop.run_until_cancelled(decided).await
    }

    /// With the reason, unless it is done.
    fn conclusion(&self, outcome: &Result<Option<Done>, OpError>) -> (Stage, Option<String>) {
        let is_stopping = self.context.runner.stop.is_cancelled();
        let was_confirmed = self.was_confirmed.load(Ordering::Relaxed);
        let (stage, error) = match outcome {
            Ok(Some(_)) => return (Stage::Done, None),
            Ok(None) | Err(_) if is_stopping && !was_confirmed => (Stage::Stale, ORPHANED.to_owned()),
            Ok(None) => (Stage::Stale, EXPIRED.to_owned()),
            Err(error) if !was_confirmed => (Stage::Refused, error.to_string()),
            Err(OpError::Busy(why)) => (Stage::Stale, why.clone()),
            Err(error) => (Stage::Failed, error.to_string()),
        };
        (stage, Some(error))
    }

    /// It edits the record as it is stored, since a scan may have taken a secret out of it.
    async fn store(
        &self,
        from: &[Stage],
        to: Stage,
        edit: impl FnOnce(&mut Proposal),
    ) -> Result<bool, StoreError> {
        let Some(stored) = self.context.store.proposal(&self.id).await? else { return Ok(false) };
        let mut proposal = serde_json::from_str(&stored.record)?;
        edit(&mut proposal);
        self.context.store.rewrite_proposal(&self.id, (from, to), &json(&proposal)?).await
    }
}

impl Proposal {
    fn take_in(&mut self, done: &Done) {
        match done {
            Done::Answered(findings) => self.set_findings(findings.clone()),
            Done::Patch(patch) => self.patch = Some(patch.clone()),
            Done::PullRequest(opened) => {
                self.warnings.clone_from(&opened.warnings);
                self.pull_request = Some(opened.clone());
            }
        }
    }

    fn set_findings(&mut self, findings: Vec<Finding>) {
        (self.finding, self.findings) = (findings.first().cloned(), findings);
    }
}

/// Ends the engine of a plan that nobody wants any more.
async fn stop_if_discarded(context: Context, id: String) {
    if wait_while(&context, &id, Stage::Planning).await == Stage::Discarded {
        context.runner.stop.cancel();
    }
}

/// It outlasts a database that is away for a while.
async fn wait_while(context: &Context, id: &str, stage: Stage) -> Stage {
    loop {
        match stage_now(context, id).await {
            Ok(now) if now != stage => return now,
            Err(OpError::NotFound(_)) => return Stage::Discarded,
            _ => tokio::time::sleep(POLL).await,
        }
    }
}

/// Whether the proposal is about these findings as they now are. A plan's preview may leave a change out.
fn shows(proposal: &Proposal, findings: &[Finding]) -> bool {
    let values = |all: &[Finding]| Vec::from_iter(all.iter().map(|finding| finding.changes.clone()));
    proposal.status.is_working() || values(&proposal.findings) == values(findings)
}

fn json(value: &impl serde::Serialize) -> Result<String, StoreError> {
    Ok(serde_json::to_string(value)?)
}
