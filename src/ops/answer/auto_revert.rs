//! Reverting low-severity drift with nobody watching. One unsafe revert does not hold up the others.

use std::collections::BTreeSet;

use super::apply::Proposal;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{ActionStatus, Finding, Kind, Severity};
use crate::drift::revert::approval::{Answer, Objection, Permissions};
use crate::drift::revert::policy::{CAPPED, Circumstances, Decision, is_eligible, second_thoughts};
use crate::engine::EngineError;
use crate::graph::targets::MOST_BYTES;
use crate::ops::OpError;
use crate::ops::scan::look::{Look, Verdict};
use crate::ops::session::Session;
use crate::store::leases::Lease;

const IN_PLACE: Answer =
    Answer::Revert(Permissions { recreate: false, replace: false, overwrite_secrets: false });
const NO_ROOM: &str = "one plan cannot name so many resources; a later scan reverts this one";

/// Findings that were not applied, each with its status and the reason.
type SetAside = Vec<(TrackedFinding, ActionStatus, String)>;

impl Session<'_> {
    /// Decides on each finding that `look` saw. Gives those to revert, and those that keep coming back.
    pub(in crate::ops) async fn choose_reverts(
        &self,
        verdict: &mut Verdict,
        look: &Look,
        obstacle: Option<String>,
    ) -> Result<(Vec<TrackedFinding>, Vec<Finding>), OpError> {
        let Verdict { transaction, judgement, awaiting_revert, now, .. } = verdict;
        let upgrade = judgement.open.iter().find(|tracked| tracked.finding.kind == Kind::ProviderChange);
        let obstacle = obstacle
            .or_else(|| Some(format!("{}; deploy that first", upgrade?.finding.reason.as_ref()?)))
            .or_else(|| {
                look.problem.as_ref().map(|_| "the code cannot be planned; repair it first".to_owned())
            });
        let (policy, holds) = (&self.context.config.revert, transaction.holds().await?);
        let around = Circumstances { now: *now, holds: &holds, obstacle: obstacle.as_deref() };

        let candidates = judgement.open.iter().filter(|tracked| {
            is_eligible(&tracked.finding) && look.scope.contains(&tracked.grounds.state_address)
        });
        let mut candidates: Vec<TrackedFinding> = candidates.cloned().collect();
        // Under a cap, those that were tried and refused must not keep the others waiting for ever.
        candidates.sort_by_key(|tracked| was_refused(tracked.finding.action.reason.as_deref()));
        let (mut goals, mut contested) = (Vec::new(), Vec::new());
        let primarys_code = self.primarys_code().await?;
        for tracked in candidates {
            if primarys_code.as_ref().is_some_and(|code| code.ignores(&tracked)) {
                let reason = format!("the code of the stack {} ignores this change", self.primary.name);
                judgement.mark(&tracked, ActionStatus::Blocked, reason);
                continue;
            }
            let recent = transaction
                .count_automatic_reverts(&tracked.finding.id, *now - policy.give_up_within)
                .await?;
            match policy.decide(&tracked, &around, recent, goals.len()) {
                // A revert's targets must be exact, so what does not fit on one command line waits.
                Decision::Revert if !goals.is_empty() && length(&goals) + length([&tracked]) > MOST_BYTES => {
                    judgement.mark(&tracked, ActionStatus::Blocked, NO_ROOM.to_owned());
                }
                Decision::Revert => {
                    awaiting_revert.insert(tracked.finding.id.clone());
                    goals.push(tracked);
                }
                Decision::Blocked(reason) => _ = judgement.mark(&tracked, ActionStatus::Blocked, reason),
                Decision::Contested(reason) => {
                    contested.push(judgement.mark(&tracked, ActionStatus::Blocked, reason))
                }
            }
        }
        Ok((goals, contested))
    }

    /// Low-severity drift pages nobody, but a fight with another system must not go unnoticed.
    pub(in crate::ops) async fn announce_contested(
        &self,
        contested: Vec<Finding>,
        closed: &[(Finding, String)],
    ) -> Result<(), OpError> {
        let topic = |finding: &Finding| format!("contested {}", finding.id);
        for finding in contested {
            let title = format!("driftd has stopped reverting {}", finding.address);
            self.context
                .raise(
                    self.stack,
                    &topic(&finding),
                    Severity::High,
                    title,
                    finding.action.reason.unwrap_or_default(),
                )
                .await?;
        }
        for (finding, _) in
            closed.iter().filter(|(finding, _)| finding.action.status == ActionStatus::Blocked)
        {
            self.context.resolve(&self.stack.name, &topic(finding)).await?;
        }
        Ok(())
    }

    /// Gives the findings that were reverted. The others stay open, each with its reason.
    pub(in crate::ops) async fn revert_automatically(
        &mut self,
        goals: Vec<TrackedFinding>,
    ) -> Result<Vec<Finding>, OpError> {
        let mut set_aside = SetAside::new();
        let outcome = match self.lock_for_writing(&goals).await {
            Ok(lease) => {
                let outcome = self.revert_the_safe_ones(&lease, goals.clone(), &mut set_aside).await;
                lease.release().await;
                outcome
            }
            Err(error) => Err(error),
        };
        let mut outcomes = match self.safely(outcome) {
            Ok(outcomes) => outcomes,
            Err(error @ OpError::Store(_)) => return Err(error),
            Err(error) => {
                set_aside.splice(
                    ..0,
                    goals.into_iter().map(|goal| (goal, ActionStatus::Blocked, error.to_string())),
                );
                Vec::new()
            }
        };
        if !set_aside.is_empty() {
            let mut verdict = self.standing_verdict().await?;
            set_aside
                .into_iter()
                .for_each(|(goal, status, reason)| _ = verdict.judgement.mark(&goal, status, reason));
            self.commit(verdict).await?;
        }
        outcomes.retain(|finding| finding.action.status == ActionStatus::Reverted);
        Ok(outcomes)
    }

    /// Narrows the goals until one plan of them all passes the check, and applies that.
    async fn revert_the_safe_ones(
        &mut self,
        lease: &Lease,
        mut goals: Vec<TrackedFinding>,
        set_aside: &mut SetAside,
    ) -> Result<Vec<Finding>, OpError> {
        while !goals.is_empty() {
            let objections = match self.propose(IN_PLACE, &goals).await {
                Ok(proposal) => match proposal.checked {
                    Ok(_) if !doubts(&proposal, &goals).is_empty() => {
                        self.record_second_look(&proposal.look, &goals).await?;
                        doubts(&proposal, &goals)
                    }
                    Ok(_) if self.context.config.revert.dry_run => {
                        let note = "dry run: the plan passed its check, and would have been applied";
                        set_aside.extend(
                            goals.into_iter().map(|goal| (goal, ActionStatus::Blocked, note.to_owned())),
                        );
                        break;
                    }
                    Ok(approved) => {
                        let intent = self.intend(IN_PLACE, goals, None, true).await?;
                        return self.carry_out(lease, approved, &proposal.look, intent).await;
                    }
                    Err(objections) => objections,
                },
                Err(error) => vec![self.as_objection(error)?],
            };
            let mut blocked: Vec<(TrackedFinding, String)> = goals
                .iter()
                .filter_map(|goal| Some((goal.clone(), self.blame(goal, &goals, &objections)?)))
                .collect();
            if blocked.is_empty() {
                blocked = self.try_one_by_one(&goals).await?;
            }
            if blocked.is_empty() {
                blocked = goals.iter().map(|goal| (goal.clone(), reasons(objections.iter()))).collect();
            }
            goals.retain(|goal| blocked.iter().all(|(other, _)| other.finding.id != goal.finding.id));
            set_aside.extend(blocked.into_iter().map(|(goal, reason)| (goal, ActionStatus::Blocked, reason)));
        }
        Ok(Vec::new())
    }

    /// What raised a doubt may also have raised a severity, and that must not wait for the next scan.
    async fn record_second_look(&mut self, look: &Look, goals: &[TrackedFinding]) -> Result<(), OpError> {
        self.confirm_undisturbed().await?;
        let mut verdict = self.verdict(look).await?;
        let still_low = verdict.judgement.open.iter().filter(|open| is_eligible(&open.finding));
        let waiting = still_low.filter(|open| goals.iter().any(|goal| goal.finding.id == open.finding.id));
        verdict.awaiting_revert = waiting.map(|open| open.finding.id.clone()).collect();
        self.commit(verdict).await.map(drop)
    }

    /// The objections that this goal must have caused: those about it, and about what it depends on.
    fn blame(
        &self,
        goal: &TrackedFinding,
        goals: &[TrackedFinding],
        objections: &[Objection],
    ) -> Option<String> {
        let mut needed: BTreeSet<_> =
            self.graph.with_dependencies([&goal.grounds.state_address]).into_iter().collect();
        needed.insert(goal.finding.address.clone());
        let is_own = |objection: &&Objection| {
            goals.len() == 1 || objection.resource.as_ref().is_some_and(|resource| needed.contains(resource))
        };
        Some(reasons(objections.iter().filter(is_own))).filter(|reason| !reason.is_empty())
    }

    /// For objections that name no culprit, such as an output. Each goal is planned with the goals
    /// that it depends on, whose reverts its plan takes in anyway.
    async fn try_one_by_one(
        &mut self,
        goals: &[TrackedFinding],
    ) -> Result<Vec<(TrackedFinding, String)>, OpError> {
        let mut blocked = Vec::new();
        for goal in goals {
            let needed = self.graph.with_dependencies([&goal.grounds.state_address]);
            let together: Vec<TrackedFinding> =
                goals.iter().filter(|other| needed.contains(&other.grounds.state_address)).cloned().collect();
            let objections = match self.propose(IN_PLACE, &together).await {
                Ok(proposal) => proposal.checked.err(),
                Err(error) => Some(vec![self.as_objection(error)?]),
            };
            blocked.extend(objections.map(|objections| (goal.clone(), reasons(objections.iter()))));
        }
        Ok(blocked)
    }

    /// A plan that fails may do so on account of one goal only.
    fn as_objection(&self, error: OpError) -> Result<Objection, OpError> {
        match error {
            OpError::Engine(EngineError::Failed(failure)) => {
                Ok(Objection { resource: None, reason: self.safe_text(&failure) })
            }
            other => Err(other),
        }
    }
}

/// The goals that the plan's own look no longer leaves to be reverted unattended.
fn doubts(proposal: &Proposal, goals: &[TrackedFinding]) -> Vec<Objection> {
    let current =
        proposal.current.iter().filter(|now| goals.iter().any(|goal| goal.finding.id == now.finding.id));
    let doubt = |now: &TrackedFinding| {
        let reason = second_thoughts(now, &proposal.look.unknown_stacks)?;
        Some(Objection { resource: Some(now.finding.address.clone()), reason })
    };
    current.filter_map(doubt).collect()
}

/// Going by the reason that an earlier scan left. One that only had to wait for its turn was not.
fn was_refused(reason: Option<&str>) -> bool {
    reason.is_some_and(|reason| reason != NO_ROOM && !reason.starts_with(CAPPED))
}

fn length<'a>(goals: impl IntoIterator<Item = &'a TrackedFinding>) -> usize {
    goals.into_iter().map(|goal| goal.finding.address.to_string().len()).sum()
}

/// The first few reasons, as one.
pub(super) fn reasons<'a>(objections: impl Iterator<Item = &'a Objection>) -> String {
    objections.take(3).map(|objection| objection.reason.as_str()).collect::<Vec<_>>().join(". Also, ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revert_that_only_had_to_wait_goes_before_one_that_was_refused() {
        let capped = "this scan has reached its cap of 20 reverts (max_per_scan)";
        assert_eq!([None, Some(capped), Some(NO_ROOM)].map(was_refused), [false; 3]);
        assert!(was_refused(Some("the plan would replace t.a")));
    }
}
