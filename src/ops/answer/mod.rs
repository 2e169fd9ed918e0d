//! A person's answer to a finding: put real back, or take it as right.
//!
//! `adopt` is the third answer, and `auto_revert` answers with nobody watching. Every revert and accept goes
//! through `apply`, and `recovery` finds out what became of an apply that was interrupted.

pub mod adopt;
pub(super) mod apply;
mod auto_revert;
pub(super) mod orphan;
pub(super) mod recovery;

use serde::{Deserialize, Serialize};

use self::apply::Proposal;
use self::auto_revert::reasons;
use super::OpError;
use super::context::Context;
use super::scan::look::Look;
use super::session::Session;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{ActionStatus, Finding, Kind};
use crate::drift::plan::{Plan, PlannedAction};
use crate::drift::revert::approval::Answer;

/// What an answer would do, to be shown before it is done.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Preview {
    pub finding: Finding,
    pub effects: Vec<String>,
    pub warnings: Vec<String>,
}

/// Plans the answer, checks the plan, and applies that very plan if `confirm` agrees. Gives the
/// finding as it then stands, or None if `confirm` declined.
pub async fn answer<Confirming: Future<Output = bool>>(
    context: &Context,
    id: &str,
    answer: Answer,
    reason: Option<String>,
    confirm: impl FnOnce(Preview) -> Confirming,
) -> Result<Option<Finding>, OpError> {
    let goal = context.open_finding(id).await?;
    let stack = match context.stack_named(&goal.finding.stack).await {
        Err(OpError::NotFound(_)) if answer == Answer::Accept && context.config.file.is_some() => {
            return self::orphan::accept(context, goal.finding, reason, confirm).await;
        }
        outcome => outcome?,
    };
    let Finding { id, kind, .. } = &goal.finding;
    if !(kind.is_drift() || (*kind == Kind::StateStale && answer == Answer::Accept)) {
        return Err(OpError::Refused(format!(
            "finding {id} is {kind}, not drift, so there is nothing to answer"
        )));
    }
    let mut session = Session::open(context, &stack).await?;
    let outcome = session.answer(goal, answer, reason, confirm).await;
    session.safely(outcome)
}

impl Session<'_> {
    async fn answer<Confirming: Future<Output = bool>>(
        &mut self,
        goal: TrackedFinding,
        answer: Answer,
        reason: Option<String>,
        confirm: impl FnOnce(Preview) -> Confirming,
    ) -> Result<Option<Finding>, OpError> {
        self.clearance().await?.for_a_person()?;
        self.take_snapshot().await?;
        let goals = [goal];
        let Proposal { checked, look, current } = self.propose(answer, &goals).await?;
        let [goal] = &goals;
        // The state has the value already, so there is nothing to apply and no plan to object to.
        let stored = current
            .into_iter()
            .find(|now| answer == Answer::Accept && now.is_same_drift(goal) && now.is_wholly_absorbed());
        let approved = match (checked, &stored) {
            (_, Some(_)) => None,
            (Ok(approved), None) => Some(approved),
            (Err(objections), None) => {
                return self.refuse(&look, goal, answer, reasons(objections.iter())).await;
            }
        };
        let mut preview = preview(
            stored.as_ref().unwrap_or(goal),
            answer,
            approved.as_ref().map(|approved| approved.plan().as_ref()),
        );
        preview.warnings.extend(self.caveat.clone());
        if !confirm(preview).await {
            return Ok(None);
        }

        let lease = self.lock_for_writing(&goals).await?;
        let outcome = async {
            let intent = self.intend(answer, goals.to_vec(), reason, false).await?;
            match approved {
                Some(approved) => self.carry_out(&lease, approved, &look, intent).await,
                None => self.close_without_apply(&lease, &look, intent).await,
            }
        };
        let outcome = outcome.await;
        lease.release().await;
        match outcome?.pop() {
            Some(Finding { action, .. })
                if matches!(action.status, ActionStatus::Failed | ActionStatus::Blocked) =>
            {
                Err(OpError::Refused(format!("{}: {}", action.status, action.reason.unwrap_or_default())))
            }
            Some(finding) => Ok(Some(finding)),
            None => Err(OpError::Busy("another driftd recorded the outcome; see `driftd state log`".into())),
        }
    }

    /// What the refused plan saw is newer than the last scan, so it is recorded all the same.
    async fn refuse<T>(
        &mut self,
        look: &Look,
        goal: &TrackedFinding,
        answer: Answer,
        reason: String,
    ) -> Result<T, OpError> {
        self.confirm_undisturbed().await?;
        let mut verdict = self.verdict(look).await?;
        if answer != Answer::Accept {
            verdict.judgement.mark(goal, ActionStatus::Blocked, reason.clone());
        }
        self.commit(verdict).await?;
        Err(OpError::Refused(format!("blocked: {reason}")))
    }
}

fn preview(goal: &TrackedFinding, answer: Answer, plan: Option<&Plan>) -> Preview {
    let finding = goal.finding.clone();
    let address = &finding.address;
    let (mut effects, mut warnings) = (Vec::new(), Vec::new());
    if answer == Answer::Accept {
        effects.push(match plan {
            Some(_) => format!("store {address} in the state as it really is, changing nothing in the cloud"),
            None => format!("close this finding; the state has {address} as it really is"),
        });
        let undone =
            goal.grounds.evidence.iter().zip(&finding.changes).filter(|(evidence, _)| evidence.code_decides);
        warnings.extend(undone.filter(|_| finding.kind.is_drift()).map(|(_, change)| {
            format!("the code says otherwise at {}, so the next deploy will undo this; `driftd adopt` changes the code", change.place())
        }));
        warnings.extend(
            (finding.kind == Kind::Deleted).then(|| {
                "the next deploy will create it again, unless it is removed from the code".to_owned()
            }),
        );
    } else {
        let action = plan
            .and_then(|plan| plan.changes.get(address))
            .map_or(&PlannedAction::Update, |change| &change.movement.action);
        let may_overwrite = matches!(answer, Answer::Revert(allowed) if allowed.overwrite_secrets);
        let besides = if may_overwrite { "may write its secrets anew" } else { "change nothing else" };
        effects.push(format!("{} {address}, and {besides}", action.verb()));
        effects.extend(finding.changes.iter().map(|change| change.undone().describe(Kind::OutOfBand)));
        warnings.extend(
            (*action != PlannedAction::Update)
                .then(|| "the new object will have none of the old one's data".to_owned()),
        );
    }
    Preview { finding, effects, warnings }
}
