//! The one road to an apply: plan, check, lock, record the intent, apply that very file, verify.
//!
//! A lease can run out while an apply is under way. The apply then goes on, since stopping it is the
//! greater harm; the backend's own lock still keeps others out, and the next scan records the outcome.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use chrono::{DateTime, Utc};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;

use crate::drift::judge::{Judgement, ProbeResult};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{ActionStatus, Finding};
use crate::drift::plan::Plan;
use crate::drift::revert::approval::{Answer, Approved, Objection, Request, approve};
use crate::drift::revert::outcome::settle;
use crate::engine::EngineError;
use crate::engine::plan::{Partial, PlanMode, SavedPlan};
use crate::engine::terragrunt::UnitUse;
use crate::graph::address::Address;
use crate::graph::locks::{Access, LockSet, Purpose};
use crate::hosted::model::protocol::Ending;
use crate::ops::OpError;
use crate::ops::scan::look::{Look, Verdict};
use crate::ops::session::Session;
use crate::store::leases::Lease;
use crate::store::log::{Entry, EntryKind};
use crate::text::count;

const READER_POLL: Duration = Duration::from_millis(200);

/// What an apply set out to do. It is stored first, so that a crash cannot hide it.
#[derive(Serialize, Deserialize)]
pub(in crate::ops) struct Intent {
    pub answer: Answer,
    pub goals: Vec<TrackedFinding>,
    pub actor: String,
    pub reason: Option<String>,
    pub is_automatic: bool,
    pub at: DateTime<Utc>,
    /// Of the state that the plan was made from.
    pub serial: u64,
    /// Where the engine would leave a state that it could not store.
    pub errored_state: PathBuf,
    /// The root's folder, which the engine reads until it ends.
    #[serde(default)]
    pub code: PathBuf,
    /// The engine reported success, so it has released the backend's lock; only the check is missing.
    pub is_applied: bool,
}

/// A saved plan for some findings, with what its own refresh saw.
pub(super) struct Proposal {
    pub checked: Result<Approved<SavedPlan>, Vec<Objection>>,
    pub look: Look,
    /// The stack's open findings, going by this plan.
    pub current: Vec<TrackedFinding>,
}

/// How far an apply got. Its texts hold no secrets.
enum Attempt {
    /// Nothing was changed; with the reason.
    NotBegun(String),
    Applied,
    /// Something may have been changed.
    Failed {
        cause: String,
        printed_state: Option<SecretString>,
    },
}

impl Intent {
    pub fn resources(&self) -> impl Iterator<Item = &Address> {
        self.goals.iter().map(|goal| &goal.grounds.state_address)
    }

    fn entry_before(&self) -> EntryKind {
        if self.answer == Answer::Accept { EntryKind::AcceptIntent } else { EntryKind::RevertIntent }
    }

    fn entry_after(&self) -> EntryKind {
        if self.answer == Answer::Accept { EntryKind::AcceptOutcome } else { EntryKind::RevertOutcome }
    }
}

impl Session<'_> {
    /// Plans the answer and checks the plan. Nothing is changed or recorded.
    pub(super) async fn propose(
        &mut self,
        answer: Answer,
        goals: &[TrackedFinding],
    ) -> Result<Proposal, OpError> {
        self.prepare_to_write(if answer == Answer::Accept { UnitUse::Accept } else { UnitUse::Revert })
            .await?;
        self.root.work_where_it_can_write()?;
        self.progress(&format!("planning the answer to {}", count(goals.len(), "finding")));
        let mode = if answer == Answer::Accept { PlanMode::RefreshOnly } else { PlanMode::Normal };
        // Exact targets: a wider one would take in whatever is new in the code.
        let targets: Vec<String> = goals.iter().map(|goal| goal.finding.address.to_string()).collect();
        let began = self.revision().await?;
        let saved = self.plan_targets(mode, &targets, Partial::Keep).await?;
        if let Some(failure) = saved.failure {
            return Err(EngineError::Failed(failure).into());
        }
        self.confirm_deletions(saved.as_ref()).await?;

        // The apply stores all that this plan refreshed, so its drift must be remembered first.
        let stored = goals
            .iter()
            .map(|goal| &goal.grounds.state_address)
            .filter(|address| self.state.instances.contains_key(address));
        let mut probed = ProbeResult::default();
        probed.add(saved.as_ref().clone(), &stored.cloned().collect());
        let scope = probed.seen.keys().cloned().collect();
        self.see_siblings(&scope, &mut probed).await?;
        let normal_plan = (mode == PlanMode::Normal).then(|| saved.as_ref().clone());
        let (mut look, mut judgement) = self.explain(probed, scope, normal_plan, began).await?;
        // Reading every other state is dear, so it is left for a plan that has passed all else.
        if answer != Answer::Accept && self.check_plan(&saved, answer, goals, &judgement).is_ok() {
            judgement = self.judge_among_neighbours(&mut look).await?.unwrap_or(judgement);
        }
        let checked = self.check_plan(saved, answer, goals, &judgement);
        Ok(Proposal { checked, look, current: judgement.open })
    }

    fn check_plan<P: AsRef<Plan>>(
        &self,
        plan: P,
        answer: Answer,
        goals: &[TrackedFinding],
        judgement: &Judgement,
    ) -> Result<Approved<P>, Vec<Objection>> {
        let has_moved = |goal: &&TrackedFinding| !judgement.open.iter().any(|now| now.is_same_drift(goal));
        let moved = goals.iter().filter(has_moved).map(|goal| Objection {
            resource: Some(goal.finding.address.clone()),
            reason: format!(
                "{} has changed since it was last scanned; look at `driftd findings` again",
                goal.finding.address
            ),
        });
        let moved: Vec<Objection> = moved.collect();
        let request =
            Request { answer, goals, open: &judgement.open, state: &self.state, knowledge: &self.knowledge };
        if moved.is_empty() { approve(plan, &request) } else { Err(moved) }
    }

    /// Write locks on the goals and read locks on what they depend on. It stops new scans of them, and
    /// waits for those under way.
    pub(super) async fn lock_for_writing(&self, goals: &[TrackedFinding]) -> Result<Lease, OpError> {
        let (context, name) = (self.context, &self.primary.name);
        let written: BTreeSet<&Address> = goals.iter().map(|goal| &goal.grounds.state_address).collect();
        let unstored = written
            .iter()
            .filter(|address| !self.state.instances.contains_key(address))
            .map(|address| (*address).clone());
        let rows = self.graph.with_dependencies(written.iter().copied()).into_iter().chain(unstored);
        let wanted = LockSet(
            rows.map(|row| {
                (row.to_string(), if written.contains(&row) { Access::Write } else { Access::Read })
            })
            .collect(),
        );

        let claimant = context.claimant(Purpose::Revert);
        let mut transaction = context.store.begin(name).await?;
        let token = transaction.lock(&claimant, &wanted).await?.map_err(|held| {
            let holders = held
                .iter()
                .take(1)
                .map(|lock| format!("{} is locked for a {} by {}", lock.row, lock.purpose, lock.holder));
            OpError::Busy(holders.collect())
        })?;
        transaction.commit().await?;
        let (lease, deadline) = (context.store.keep(token), Instant::now() + self.stack.timeout);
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

    pub(super) async fn intend(
        &self,
        answer: Answer,
        goals: Vec<TrackedFinding>,
        reason: Option<String>,
        is_automatic: bool,
    ) -> Result<Intent, OpError> {
        let (actor, at) = (self.context.actor.clone(), self.context.store.now().await?);
        Ok(Intent {
            answer,
            goals,
            actor,
            reason,
            is_automatic,
            at,
            errored_state: self.root.errored_state(),
            code: self.root.path().to_owned(),
            serial: self.state.serial,
            is_applied: false,
        })
    }

    /// Applies a checked plan under `lease`, and gives each goal as it then stands, with its action.
    /// An error means that nothing was applied, unless it is the database's.
    pub(super) async fn carry_out(
        &mut self,
        lease: &Lease,
        approved: Approved<SavedPlan>,
        look: &Look,
        mut intent: Intent,
    ) -> Result<Vec<Finding>, OpError> {
        self.record_intent(lease, look, &intent).await?;
        let (trouble, printed_state) = match self.run_the_engine(approved, look, &intent).await {
            Attempt::NotBegun(why) => return self.withdraw(lease, &intent, &why).await,
            Attempt::Applied => (None, None),
            Attempt::Failed { cause, printed_state } => (Some(cause), printed_state),
        };
        intent.is_applied = trouble.is_none();
        let trouble = self.rescue_errored_state(&intent, printed_state).await.or(trouble);

        // An apply is always followed through, even by a driftd that is stopping.
        self.root.ignore_stop();
        self.progress("checking the result");
        let look = match self.verify(&intent).await {
            Ok(look) => look,
            Err(error) => return self.leave_unverified(lease, &intent, trouble, error).await,
        };
        let mut verdict = self.verdict(&look).await?;
        let outcomes = self.record_outcome(lease.token, &intent, &mut verdict, trouble.as_deref()).await?;
        self.commit(verdict).await?;
        Ok(outcomes)
    }

    /// The apply itself, under a hosted state's locks if there is one. The plan's file goes with it.
    async fn run_the_engine(
        &mut self,
        approved: Approved<SavedPlan>,
        look: &Look,
        intent: &Intent,
    ) -> Attempt {
        if let Err(error) = self.confirm_real_is_unmoved(look).await {
            return Attempt::NotBegun(self.safe_text(&error));
        }
        let goals = intent.resources().cloned().collect();
        let claimed = match self.claim_for(approved.plan().as_ref(), goals).await {
            Ok(claimed) => claimed,
            Err(error) => return Attempt::NotBegun(self.safe_text(&error)),
        };
        self.progress("applying the checked plan");
        let applied = self.root.apply(&approved, intent.is_automatic).await;
        if let Some(claimed) = claimed
            && let Err(unmerged) = self.end_run(claimed, Ending::default(), &applied).await
        {
            return Attempt::Failed { cause: self.safe_text(&unmerged), printed_state: None };
        }
        match applied {
            Ok(()) => Attempt::Applied,
            Err(EngineError::Failed(failure)) if failure.could_not_reach_the_lock() => {
                let advice = "if driftd can only read, give other credentials in `revert_env`";
                Attempt::NotBegun(format!(
                    "the lock could not be taken; {advice}. {}",
                    self.safe_text(&failure)
                ))
            }
            Err(EngineError::Failed(failure)) if failure.lost_to_a_deploy() => {
                Attempt::NotBegun("a deploy got there first".to_owned())
            }
            Err(EngineError::Failed(failure)) => Attempt::Failed {
                cause: self.safe_text(&failure),
                // Pushing it would undo what others have merged into a hosted state, and `end_run` has delivered it.
                printed_state: failure.printed_state.filter(|_| self.hosted.is_none()),
            },
            Err(error) => Attempt::Failed { cause: self.safe_text(&error), printed_state: None },
        }
    }

    /// Accepts drift that the state has absorbed already.
    pub(super) async fn close_without_apply(
        &mut self,
        lease: &Lease,
        look: &Look,
        intent: Intent,
    ) -> Result<Vec<Finding>, OpError> {
        self.confirm_real_is_unmoved(look).await?;
        self.record_intent(lease, look, &intent).await?;
        let mut verdict = self.standing_verdict().await?;
        let outcomes = self.record_outcome(lease.token, &intent, &mut verdict, None).await?;
        self.commit(verdict).await.map(|_| outcomes)
    }

    /// A provider may send the whole object, so an old plan could undo a fix made since.
    async fn confirm_real_is_unmoved(&mut self, look: &Look) -> Result<(), OpError> {
        let mut probed = ProbeResult::default();
        if !look.scope.is_empty() {
            self.refresh(&look.scope, &mut probed).await?;
        }
        match look.scope.iter().find(|address| look.probed.differs_from(&probed, address, &self.knowledge)) {
            Some(address) => Err(OpError::Busy(format!(
                "the plan went stale: {address} changed after it was made; try again"
            ))),
            None => Ok(()),
        }
    }

    /// The last checks, and the last chance to remember what the apply is about to absorb.
    async fn record_intent(&mut self, lease: &Lease, look: &Look, intent: &Intent) -> Result<(), OpError> {
        let clearance = self.confirm_undisturbed().await?;
        if let Some(obstacle) = clearance.revert_obstacle.filter(|_| intent.is_automatic) {
            return Err(OpError::Busy(obstacle));
        }
        if intent.errored_state.exists() {
            return Err(OpError::Refused(format!(
                "an earlier apply left {}; push that state, then delete the file",
                intent.errored_state.display()
            )));
        }
        if let Some(instructions) = self.rescue_to_deal_with().await? {
            return Err(OpError::Refused(instructions));
        }
        if self.context.runner.stop.is_cancelled() {
            return Err(EngineError::Stopped.into());
        }
        let mut verdict = self.verdict(look).await?;
        if let Some(address) = verdict.disputed.first() {
            return Err(OpError::Busy(format!(
                "the plan went stale: a scan has seen {address} otherwise since it was made; try again"
            )));
        }
        let transaction = &mut verdict.transaction;
        transaction.fence(lease.token).await?;
        let holds = if intent.answer == Answer::Accept { Vec::new() } else { transaction.holds().await? };
        if let Some(hold) = holds.iter().find(|hold| intent.goals.iter().any(|goal| hold.covers(goal))) {
            return Err(OpError::Refused(format!(
                "{} is {hold}; release it with `driftd hold --release`",
                hold.address
            )));
        }
        verdict.transaction.open_intent(lease.token, intent).await?;
        for TrackedFinding { finding, .. } in &intent.goals {
            let detail = json!({
                "address": finding.address,
                "changes": finding.changes,
                "reason": intent.reason,
                "automatic": intent.is_automatic,
            });
            verdict
                .transaction
                .log(&Entry {
                    kind: intent.entry_before(),
                    actor: &intent.actor,
                    subject: &finding.id,
                    detail,
                })
                .await?;
            verdict.awaiting_revert.insert(finding.id.clone());
        }
        self.commit(verdict).await.map(drop)
    }

    async fn verify(&mut self, intent: &Intent) -> Result<Look, OpError> {
        self.take_snapshot().await?;
        let (look, _) = self.look_at(intent.resources()).await?;
        self.confirm_undisturbed().await?;
        Ok(look)
    }

    /// Holds each goal against what real turned out to be, and logs that. Gives nothing if another
    /// process has done so already.
    pub(super) async fn record_outcome(
        &self,
        token: i64,
        intent: &Intent,
        verdict: &mut Verdict,
        trouble: Option<&str>,
    ) -> Result<Vec<Finding>, OpError> {
        let mut outcomes = Vec::new();
        if verdict.transaction.close_intent(token).await? {
            let because = intent
                .reason
                .iter()
                .fold(format!("accepted by {}", intent.actor), |text, reason| format!("{text}: {reason}"));
            for goal in &intent.goals {
                let finding = settle(&mut verdict.judgement, goal, intent.answer, &because, trouble);
                log_outcome(verdict, intent, &finding).await?;
                outcomes.push(finding);
            }
        }
        Ok(outcomes)
    }

    /// For an apply that the engine refused before it changed anything.
    async fn withdraw(&self, lease: &Lease, intent: &Intent, why: &str) -> Result<Vec<Finding>, OpError> {
        let mut verdict = self.standing_verdict().await?;
        verdict.transaction.close_intent(lease.token).await?;
        let mut outcomes = Vec::new();
        for goal in &intent.goals {
            let finding =
                verdict.judgement.mark(goal, ActionStatus::Blocked, format!("nothing was applied: {why}"));
            log_outcome(&mut verdict, intent, &finding).await?;
            outcomes.push(finding);
        }
        self.commit(verdict).await.map(|_| outcomes)
    }

    /// The intent stays open, so the next scan that can see these resources finds out what happened.
    async fn leave_unverified(
        &self,
        lease: &Lease,
        intent: &Intent,
        trouble: Option<String>,
        error: OpError,
    ) -> Result<Vec<Finding>, OpError> {
        let cause = error.scrubbed(&self.knowledge.secrets);
        let reason = format!(
            "{}, and its result could not be checked: {cause}",
            trouble.as_deref().unwrap_or("the apply ran")
        );
        let mut verdict = self.standing_verdict().await?;
        if intent.is_applied && verdict.transaction.close_intent(lease.token).await? {
            verdict.transaction.open_intent(lease.token, intent).await?;
        }
        let outcomes = intent
            .goals
            .iter()
            .map(|goal| verdict.judgement.mark(goal, ActionStatus::Failed, reason.clone()))
            .collect();
        self.commit(verdict).await.map(|_| outcomes)
    }
}

async fn log_outcome(verdict: &mut Verdict, intent: &Intent, finding: &Finding) -> Result<(), OpError> {
    let status = match finding.action.status {
        ActionStatus::None if intent.answer == Answer::Accept => "accepted".to_owned(),
        status => status.to_string(),
    };
    let detail = json!({
        "address": finding.address,
        "status": status,
        "reason": finding.action.reason,
        "automatic": intent.is_automatic,
    });
    Ok(verdict
        .transaction
        .log(&Entry { kind: intent.entry_after(), actor: &intent.actor, subject: &finding.id, detail })
        .await?)
}
