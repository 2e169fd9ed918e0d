//! Pull requests that adopt drift: opening one when a person asks, and with `upkeep`, following them after each scan.

mod desk;
mod upkeep;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use self::desk::{Desk, taken};
pub use self::upkeep::look_after;
use super::OpError;
use super::answer::adopt::Request;
use super::context::Context;
use crate::drift::pull_request::{Members, PullRequest, Stage, Wish, taking, values_of};
use crate::store::leases::Lease;

const LEASE_POLL: Duration = Duration::from_millis(200);

/// A pull request that was opened, or brought up to date.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Opened {
    pub url: String,
    pub number: u64,
    /// What was left as it is, and why.
    pub warnings: Vec<String>,
}

/// Proves the adoption, and pushes it if `confirm` agrees to its diff. None if it declined.
///
/// Asking again for the same proves it anew, and updates the pull request that is open.
pub async fn open<Confirming: Future<Output = bool>>(
    context: &Context,
    request: &Request,
    confirm: impl FnOnce(String) -> Confirming,
) -> Result<Option<Opened>, OpError> {
    let (stack, members) = members_of(context, request).await?;
    let stack = context.stack_named(&stack).await?;
    let desk = Desk::open(context, &stack).await?;
    let wish =
        Wish { by: Some(context.actor.clone()), reason: request.reason.clone(), only: request.only.clone() };
    // Before the proof, which takes minutes.
    let mut known = Vec::new();
    for stored in concerned(&desk, &members).await? {
        known.push(desk.as_on_forge(&stored).await?);
    }
    if let Some(earlier) = taking(&known, &members, &wish).map_err(OpError::Refused)?
        && desk.is_taken(earlier).await?
    {
        return Err(taken(&earlier.link.url));
    }
    let tip = desk.base().await?;
    let draft = desk.prove(&tip, request, members, wish).await?;
    let place = format!("# For a pull request to the branch {} of {}\n", tip.branch, desk.repository());
    if !confirm(place + &draft.patch).await {
        return Ok(None);
    }

    let lease = wait_for_lease(&desk).await?;
    let outcome = async {
        if members_of(context, request).await?.1 != draft.members {
            return Err(OpError::Busy("the drift has changed since it was proved; try again".into()));
        }
        let mut known = Vec::new();
        for stored in concerned(&desk, &draft.members).await? {
            known.push(desk.catch_up(&lease, &stored).await?);
        }
        let earlier = taking(&known, &draft.members, &draft.wish).map_err(OpError::Refused)?;
        desk.publish(&lease, earlier, &draft).await
    }
    .await;
    lease.release().await;
    let PullRequest { link, proof, .. } = outcome?;
    Ok(Some(Opened { url: link.url, number: link.number, warnings: proof.warnings }))
}

/// With the stack of the first. What else is wrong with the request is for the proof to say.
async fn members_of(context: &Context, request: &Request) -> Result<(String, Members), OpError> {
    let (mut stack, mut members) = (None, Members::new());
    for id in &request.ids {
        match context.open_finding(id).await {
            Ok(tracked) => {
                members.extend(
                    values_of(&tracked, &request.only).map(|values| (tracked.finding.id.clone(), values)),
                );
                stack.get_or_insert(tracked.finding.stack);
            }
            Err(error) => {
                let objects = context.store.unmanaged_by_id(&id.trim().to_lowercase()).await?;
                let object = objects.into_iter().next().ok_or(error)?;
                members.insert(object.id, String::new());
                stack.get_or_insert(request.stack.clone().unwrap_or(object.stack));
            }
        }
    }
    Ok((stack.ok_or_else(|| OpError::BadInput("name a finding to adopt".into()))?, members))
}

/// Those that have any of `members`, or would have if a person opened them again.
async fn concerned(desk: &Desk<'_>, members: &Members) -> Result<Vec<PullRequest>, OpError> {
    let mut all = desk.stored().await?;
    let kept: Vec<String> =
        members.keys().filter(|id| all.iter().any(|own| own.keeps(id))).cloned().collect();
    all.retain(|own| match own.stage {
        Stage::Closed { .. } => kept.is_empty() && members.keys().any(|id| own.members.contains_key(id)),
        _ => kept.iter().any(|id| own.keeps(id)),
    });
    Ok(all)
}

async fn wait_for_lease(desk: &Desk<'_>) -> Result<Lease, OpError> {
    let deadline = Instant::now() + desk.stack.timeout;
    loop {
        if let Some(lease) = desk.lease().await? {
            return Ok(lease);
        }
        if Instant::now() > deadline || desk.context.runner.stop.is_cancelled() {
            return Err(OpError::Busy(
                "another driftd is at work on this stack's pull requests; try again".into(),
            ));
        }
        tokio::time::sleep(LEASE_POLL).await;
    }
}
