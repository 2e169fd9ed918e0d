//! Answers that take two requests: one to plan, and one to apply that very plan.
//!
//! A proposal is a row of the database, so any replica can show, apply or discard it. The plan's file holds
//! secrets and never leaves the process that made it, which watches the row in a task of its own (`making`).

mod making;
mod order;

use std::time::Duration;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

pub use self::making::Proposals;
pub use self::order::{Adoption, Aim, Order};
use super::OpError;
use super::context::Context;
use super::pull_requests::Opened;
use crate::drift::model::answers::Verb;
use crate::drift::model::finding::Finding;
use crate::store::StoreError;
pub use crate::store::proposals::Stage;
use crate::store::proposals::{Progress, StoredProposal, WAITS_FOR};

const POLL: Duration = Duration::from_millis(200);
const EXPIRED: &str = "the plan was not applied within ten minutes; plan again";
const ORPHANED: &str = "the driftd that made this plan has stopped; plan again";
const INTERRUPTED: &str = "the driftd that was applying this plan has stopped or lost its database, so it may have been applied; the finding's history will say";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub id: String,
    pub answer: Verb,
    /// The token or the person that asked for it. No other can see or apply it.
    pub actor: String,
    pub reason: Option<String>,
    pub status: Stage,
    /// The first of `findings`. Null where only unmanaged objects are adopted.
    pub finding: Option<Finding>,
    /// As they were asked about; once applied, as they then stood.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What the checked plan would do.
    pub effects: Vec<String>,
    pub warnings: Vec<String>,
    /// Of `adopt`: a diff for `git apply`.
    pub patch: Option<String>,
    /// Of `adopt` with `pull_request`, once it is applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<Opened>,
    /// Why it was refused, went stale or failed.
    pub error: Option<String>,
    #[serde(default)]
    pub started_at: DateTime<Utc>,
    /// Null unless it is ready.
    #[serde(default)]
    pub expires_at: Option<DateTime<Utc>>,
}

/// The actor's own. Waits at most `patience` for its planning or its apply to end.
pub async fn get(context: &Context, id: &str, patience: Duration) -> Result<Proposal, OpError> {
    let (deadline, (proposal, _)) = (Instant::now() + patience, own(context, id).await?);
    if !proposal.status.is_working() || patience.is_zero() {
        return Ok(proposal);
    }
    while Instant::now() < deadline && stage_now(context, id).await?.is_working() {
        tokio::time::sleep(POLL).await;
    }
    Ok(own(context, id).await?.0)
}

/// What the actor's own proposal was asked to do.
pub async fn order(context: &Context, id: &str) -> Result<Order, OpError> {
    Ok(own(context, id).await?.1)
}

/// Asking twice applies once.
pub async fn apply(context: &Context, id: &str) -> Result<(), OpError> {
    if own(context, id).await?.0.status == Stage::Planning {
        return Err(OpError::Busy("the plan is still being made; look at it first".into()));
    }
    context.store.advance_proposal(id, &[Stage::Ready], Stage::Applying).await?;
    Ok(())
}

/// A plan that is still being made is stopped.
pub async fn discard(context: &Context, id: &str) -> Result<(), OpError> {
    own(context, id).await?;
    context.store.advance_proposal(id, &[Stage::Planning, Stage::Ready], Stage::Discarded).await?;
    match stage_now(context, id).await? {
        Stage::Applying | Stage::Done | Stage::Unknown => {
            Err(OpError::Busy("it is too late: the apply has begun".into()))
        }
        _ => Ok(()),
    }
}

/// Everybody's proposals of the last hour that answer this finding, the newest first.
pub async fn about(context: &Context, finding: &Finding) -> Result<Vec<(Proposal, Order)>, OpError> {
    let mut all = context.store.proposals(&finding.stack).await?;
    all.retain(|stored| stored.request.contains(&finding.id));
    let mut read: Vec<_> = all.iter().map(read).collect::<Result<_, _>>()?;
    read.retain(|(_, order)| order.ids.contains(&finding.id));
    Ok(read)
}

async fn own(context: &Context, id: &str) -> Result<(Proposal, Order), OpError> {
    let stored = context.store.proposal(id).await?.filter(|stored| context.reach.covers(&stored.stack));
    let (proposal, order) = read(&stored.ok_or_else(unknown)?)?;
    if proposal.actor != context.actor {
        return Err(OpError::NotYours(format!("this plan is {}'s; make one of your own", proposal.actor)));
    }
    Ok((proposal, order))
}

async fn stage_now(context: &Context, id: &str) -> Result<Stage, OpError> {
    Ok(standing(&context.store.proposal_progress(id).await?.ok_or_else(unknown)?).0)
}

fn read(stored: &StoredProposal) -> Result<(Proposal, Order), StoreError> {
    let recorded: Proposal = serde_json::from_str(&stored.record)?;
    let (status, lapse) = standing(&stored.progress);
    let proposal = Proposal {
        status,
        error: lapse.map(str::to_owned).or(recorded.error),
        expires_at: (status == Stage::Ready).then(|| stored.progress.since + WAITS_FOR),
        ..recorded
    };
    Ok((proposal, serde_json::from_str(&stored.request)?))
}

/// Nobody is there to write down that a process died, so that is read off its lease. With the reason, if so.
fn standing(progress: &Progress) -> (Stage, Option<&'static str>) {
    match progress.stage {
        Stage::Ready if progress.since + WAITS_FOR <= progress.now => (Stage::Stale, Some(EXPIRED)),
        Stage::Planning | Stage::Ready if !progress.is_tended => (Stage::Stale, Some(ORPHANED)),
        Stage::Applying if !progress.is_tended => (Stage::Unknown, Some(INTERRUPTED)),
        stage => (stage, None),
    }
}

fn unknown() -> OpError {
    OpError::NotFound(
        "there is no such plan, or it ended over an hour ago; the finding's history says whether it was applied"
            .into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_lapses_with_its_time_or_its_process_and_an_outcome_never() {
        for (stage, minutes, is_tended, expected) in [
            (Stage::Planning, 30, true, (Stage::Planning, None)),
            (Stage::Planning, 0, false, (Stage::Stale, Some(ORPHANED))),
            (Stage::Ready, 9, true, (Stage::Ready, None)),
            (Stage::Ready, 9, false, (Stage::Stale, Some(ORPHANED))),
            (Stage::Ready, 10, true, (Stage::Stale, Some(EXPIRED))),
            (Stage::Applying, 30, true, (Stage::Applying, None)),
            (Stage::Applying, 0, false, (Stage::Unknown, Some(INTERRUPTED))),
            (Stage::Done, 30, false, (Stage::Done, None)),
        ] {
            let since = DateTime::UNIX_EPOCH;
            let progress =
                Progress { stage, since, now: since + Duration::from_secs(minutes * 60), is_tended };
            assert_eq!(standing(&progress), expected, "{progress:?}");
        }
    }
}
