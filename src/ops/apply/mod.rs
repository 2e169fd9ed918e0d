//! The one road to an apply: plan, check, lock, record the intent, apply that very file, verify.
//!
//! A lease can run out while an apply is under way. The apply then goes on, since stopping it is the
//! greater harm; the backend's own lock still keeps others out, and the next scan records the outcome.

pub mod culprits;
mod forgotten;
mod outcome;
mod planning;
pub mod proposal;
pub mod recovery;
pub mod removal;
mod rescue;

use std::collections::{BTreeMap, BTreeSet};

use secrecy::SecretString;

use self::forgotten::confirm_still_gone;
use self::outcome::{leave_unverified, log_intent, record_outcome, withdraw};
use self::removal::Removals;
use self::rescue::{rescue_errored_state, rescue_to_deal_with};
use super::OpError;
use super::deploy_watch::DeployWatch;
use super::error::Unscrubbed;
use super::intent::Intent;
use super::ledger::Ledger;
use super::observe::probe::refresh;
use super::observe::{Judged, Observation, observe};
use super::snapshot::{Snapshot, take_snapshot};
use super::stack::OpenStack;
use super::stack::coordination::ApplyLocks;
use crate::drift::judge::ProbeResult;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::drift::model::hold::Hold;
use crate::drift::plan::Plan;
use crate::drift::revert::approval::{Answer, Approved};
use crate::engine::EngineError;
use crate::engine::plan::SavedPlan;
use crate::store::leases::Lease;

/// An apply that holds its write locks.
pub struct Apply<'w, 'a> {
    pub stack: &'w mut OpenStack<'a>,
    pub snapshot: &'w Snapshot<'a>,
    pub watch: &'w mut DeployWatch,
    pub lease: &'w Lease,
    /// What the plan's own refresh saw.
    pub observation: &'w Observation,
    pub intent: Intent,
}

/// How far an apply got. Its texts hold no secrets.
enum Attempt {
    /// Nothing was changed; with the reason.
    NotBegun(String),
    Applied,
    /// The stack's own plan is applied, if there is one, and not all was removed; with the reason.
    NotAllRemoved(String),
    /// Something may have been changed.
    Failed {
        cause: String,
        printed_state: Option<SecretString>,
    },
}

pub async fn intend(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    answer: Answer,
    goals: Vec<TrackedFinding>,
) -> Result<Intent, OpError> {
    Ok(Intent {
        answer,
        goals,
        actor: stack.context.actor.clone(),
        reason: None,
        is_automatic: false,
        at: stack.context.store.now().await?,
        errored_state: stack.root.errored_state(),
        code: stack.root.path().to_owned(),
        serial: snapshot.state.serial,
        is_applied: false,
        removals: BTreeMap::new(),
        is_only_removal: false,
        refreshed: BTreeSet::new(),
    })
}

impl<'a> Apply<'_, 'a> {
    /// Applies a checked plan, and gives each goal as it then stands, with its action.
    /// An error means that nothing was applied, unless it is the database's.
    pub async fn carry_out(mut self, approved: Approved<SavedPlan>) -> Result<Vec<Finding>, Unscrubbed> {
        self.record_intent().await?;
        let attempt = self.run_the_engine(approved).await;
        self.follow_through(attempt).await
    }

    /// As [`Apply::carry_out`], with deletions after the plan. Nothing is deleted unless the plan went well.
    pub async fn carry_out_with(
        mut self,
        approved: Option<Approved<SavedPlan>>,
        removals: Removals<'a>,
    ) -> Result<Vec<Finding>, Unscrubbed> {
        if self.intent.is_automatic {
            return Err(OpError::Refused("only a person can have something deleted".to_owned()).into());
        }
        (self.intent.removals, self.intent.is_only_removal) = (removals.names(), approved.is_none());
        self.record_intent().await?;
        let mut attempt = match approved {
            Some(approved) => self.run_the_engine(approved).await,
            None => Attempt::Applied,
        };
        if matches!(attempt, Attempt::Applied) {
            attempt = self.remove(removals).await;
        }
        self.follow_through(attempt).await
    }

    /// Finds out what came of the attempt, and records that.
    async fn follow_through(self, attempt: Attempt) -> Result<Vec<Finding>, Unscrubbed> {
        let has_begun = !matches!(attempt, Attempt::NotBegun(_));
        match self.record_attempt(attempt).await {
            // That kind of error promises that nothing was done.
            Err(Unscrubbed::Safe(OpError::Busy(why))) if has_begun => {
                Err(OpError::Failed(format!("the apply ran, and the next scan records its outcome: {why}"))
                    .into())
            }
            outcome => outcome,
        }
    }

    async fn record_attempt(mut self, attempt: Attempt) -> Result<Vec<Finding>, Unscrubbed> {
        self.intent.is_applied = matches!(attempt, Attempt::Applied | Attempt::NotAllRemoved(_));
        let (trouble, printed_state) = match attempt {
            Attempt::NotBegun(why) => {
                return Ok(withdraw(self.ledger(), self.lease.token, &self.intent, &why).await?);
            }
            Attempt::Applied => (None, None),
            Attempt::NotAllRemoved(cause) => (Some(cause), None),
            Attempt::Failed { cause, printed_state } => (Some(cause), printed_state),
        };
        let trouble = rescue_errored_state(self.stack, &self.intent, printed_state).await.or(trouble);

        // An apply is always followed through, even by a driftd that is stopping.
        self.stack.root.ignore_stop();
        self.stack.progress("checking the result");
        let (snapshot, observation, judged) = match self.verify().await {
            Ok(verified) => verified,
            Err(error) => {
                let cause = self.stack.scrub(error);
                return Ok(
                    leave_unverified(self.ledger(), self.lease.token, &self.intent, trouble, cause).await?
                );
            }
        };
        let mut pending =
            Ledger::of(self.stack, &snapshot, self.watch).begin(&observation, Some(judged)).await?;
        let outcomes =
            record_outcome(&mut pending, self.lease.token, &self.intent, trouble.as_deref()).await?;
        pending.commit().await?;
        Ok(outcomes)
    }

    /// Accepts drift that the state has absorbed already.
    pub async fn close_without_apply(mut self) -> Result<Vec<Finding>, Unscrubbed> {
        self.confirm_real_is_unmoved().await?;
        self.record_intent().await?;
        let mut pending = self.ledger().amend().await?;
        let outcomes = record_outcome(&mut pending, self.lease.token, &self.intent, None).await?;
        pending.commit().await?;
        Ok(outcomes)
    }

    /// The last checks, and the last chance to remember what the apply is about to absorb.
    async fn record_intent(&mut self) -> Result<(), Unscrubbed> {
        self.watch.confirm_undisturbed(self.stack, self.snapshot).await?;
        if self.intent.is_automatic
            && let Some(obstacle) = &self.watch.revert_obstacle
        {
            return Err(OpError::Busy(obstacle.clone()).into());
        }
        if self.intent.errored_state.exists() {
            return Err(OpError::Refused(format!(
                "an earlier apply left {}; push that state, then delete the file",
                self.intent.errored_state.display()
            ))
            .into());
        }
        if let Some(instructions) = rescue_to_deal_with(self.stack, self.snapshot).await? {
            return Err(OpError::Refused(instructions).into());
        }
        if self.stack.context.runner.stop.is_cancelled() {
            return Err(EngineError::Stopped.into());
        }
        self.intent.refreshed.clone_from(&self.observation.scope);
        let mut pending = self.ledger().begin(self.observation, None).await?;
        if let Some(address) = pending.disputed.first() {
            return Err(OpError::Busy(format!(
                "the plan went stale: a scan has seen {address} otherwise since it was made; try again"
            ))
            .into());
        }
        pending.fence(self.lease).await?;
        self.refuse_if_held(&pending.holds().await?)?;
        self.refuse_if_answered(&pending.judgement.open)?;
        log_intent(&mut pending, self.lease.token, &self.intent).await?;
        pending.commit().await?;
        Ok(())
    }

    /// Somebody can have accepted a goal since it was chosen, or opened a pull request for it.
    fn refuse_if_answered(&self, open: &[TrackedFinding]) -> Result<(), OpError> {
        for goal in self.intent.goals.iter().filter(|_| self.intent.answer != Answer::Accept) {
            let Finding { id, address, .. } = &goal.finding;
            let Some(now) = open.iter().find(|now| now.finding.id == *id) else {
                return Err(OpError::Busy(format!("the finding on {address} has closed meanwhile")));
            };
            if let Some(why) = now.finding.why_kept_for_pull_request() {
                return Err(OpError::Refused(why));
            }
        }
        Ok(())
    }

    fn refuse_if_held(&self, holds: &[Hold]) -> Result<(), OpError> {
        match holds.iter().find(|hold| self.intent.goals.iter().any(|goal| hold.covers(goal))) {
            Some(hold) if self.intent.answer != Answer::Accept => Err(OpError::Refused(format!(
                "{} is {hold}; release it with `driftd hold --release`",
                hold.address
            ))),
            _ => Ok(()),
        }
    }

    /// The apply itself. The plan's file goes with it.
    async fn run_the_engine(&mut self, approved: Approved<SavedPlan>) -> Attempt {
        let locks = match self.take_apply_locks(approved.plan().as_ref()).await {
            Ok(locks) => locks,
            Err(error) => return Attempt::NotBegun(self.stack.safe_text(&self.stack.scrub(error))),
        };
        let stack = &mut *self.stack;
        stack.progress("applying the checked plan");
        let mut applied = stack.root.apply(&approved, self.intent.is_automatic).await;
        if let Err(unmerged) = locks.release(stack, self.intent.serial, &mut applied).await {
            return Attempt::Failed { cause: stack.safe_text(&unmerged), printed_state: None };
        }
        match applied {
            Ok(()) => Attempt::Applied,
            Err(EngineError::Failed(failure)) if failure.could_not_reach_the_lock() => {
                let advice = "if driftd can only read, give other credentials in `revert_env`";
                Attempt::NotBegun(format!(
                    "the lock could not be taken; {advice}. {}",
                    stack.safe_text(&failure)
                ))
            }
            Err(EngineError::Failed(failure)) if failure.lost_to_a_deploy() => {
                Attempt::NotBegun("a deploy or another answer got there first".to_owned())
            }
            Err(EngineError::Failed(failure)) => {
                Attempt::Failed { cause: stack.safe_text(&failure), printed_state: failure.printed_state }
            }
            Err(error) => Attempt::Failed { cause: stack.safe_text(&error), printed_state: None },
        }
    }

    /// Plans the deletions anew, which reads real again, and applies those very plans.
    async fn remove(&mut self, mut removals: Removals<'a>) -> Attempt {
        let checked = async {
            let plans = removals.check_again(self.stack, self.snapshot).await?;
            let mut pending = self.ledger().amend().await?;
            self.refuse_if_held(&pending.holds().await?)?;
            self.refuse_if_answered(&pending.judgement.open)?;
            Ok::<_, Unscrubbed>(plans)
        };
        let plans = match checked.await.map_err(|error| self.stack.safe_text(&self.stack.scrub(error))) {
            Ok(plans) => plans,
            Err(why) if self.intent.is_only_removal => return Attempt::NotBegun(why),
            Err(why) => return Attempt::NotAllRemoved(format!("nothing was deleted: {why}")),
        };
        self.stack.progress("deleting what was added");
        for (root, approved) in plans {
            if let Err(error) = root.apply(&approved).await {
                return Attempt::NotAllRemoved(format!(
                    "a deletion failed: {}",
                    self.stack.safe_text(&error)
                ));
            }
        }
        Attempt::Applied
    }

    /// Reads real and the holds again first, so that no time passes between that and the apply.
    async fn take_apply_locks(&mut self, plan: &Plan) -> Result<ApplyLocks, Unscrubbed> {
        self.confirm_real_is_unmoved().await?;
        let holds = self.ledger().amend().await?.holds().await?;
        self.refuse_if_held(&holds)?;
        let goals = self.intent.resources().cloned().collect();
        ApplyLocks::take(self.stack, (&self.snapshot.state, &self.snapshot.graph), plan, goals).await
    }

    /// A provider may send the whole object, so an old plan could undo a fix made since.
    async fn confirm_real_is_unmoved(&mut self) -> Result<(), Unscrubbed> {
        let Observation { scope, probed, .. } = self.observation;
        let mut again = ProbeResult::default();
        if !scope.is_empty() {
            refresh(self.stack, self.snapshot, scope, &mut again).await?;
        }
        if let Some(address) =
            scope.iter().find(|address| probed.differs_from(&again, address, &self.stack.knowledge))
        {
            return Err(OpError::Busy(format!(
                "the plan went stale: {address} changed after it was made; try again"
            ))
            .into());
        }
        if self.intent.answer != Answer::Accept {
            Box::pin(confirm_still_gone(self.stack, self.snapshot, &self.intent.goals)).await?;
        }
        Ok(())
    }

    async fn verify(&mut self) -> Result<(Snapshot<'a>, Observation, Judged), Unscrubbed> {
        let snapshot = take_snapshot(self.stack).await?;
        let (observation, judged) = observe(self.stack, &snapshot, self.intent.resources()).await?;
        self.watch.confirm_undisturbed(self.stack, &snapshot).await?;
        Ok((snapshot, observation, judged))
    }

    fn ledger(&self) -> Ledger<'_> {
        Ledger::of(self.stack, self.snapshot, self.watch)
    }
}
