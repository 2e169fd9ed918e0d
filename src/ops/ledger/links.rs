//! Storing a pull request together with its findings' links to it.

use serde_json::json;

use crate::drift::judge::Judgement;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::pull_request::{PullRequest, Stage, link};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::leases::Lease;
use crate::store::log::{Entry, EntryKind};

/// Puts `new` in the place of `old`. The channels hear nothing of it.
pub async fn replace_pull_request(
    context: &Context,
    stack: &str,
    lease: &Lease,
    (old, new): (Option<&PullRequest>, Option<&PullRequest>),
) -> Result<(), OpError> {
    let mut transaction = context.store.begin(stack).await?;
    transaction.fence(lease.token).await?;
    if let Some(old) = old {
        transaction.forget_pull_request(old).await?;
    }
    if let Some(new) = new {
        transaction.store_pull_request(new).await?;
    }
    let recorded = transaction.open_findings().await?;
    let mut judgement = Judgement { open: recorded.clone(), ..Judgement::default() };
    link(&mut judgement.open, &transaction.pull_requests().await?);

    let is_open = |it: &&mut TrackedFinding| {
        it.finding.pull_request.is_some()
            && new.is_some_and(|new| new.stage == Stage::Open && new.keeps(&it.finding.id))
    };
    for TrackedFinding { finding, .. } in judgement.open.iter_mut().filter(is_open) {
        // The later answer stands.
        finding.rejection = None;
    }
    let was_opening = old.is_some_and(|old| old.stage == Stage::Opening);
    if let Some(opened) = new.filter(|new| was_opening && new.stage == Stage::Open) {
        let actor = opened.wish.by.as_ref().unwrap_or(&context.actor);
        for TrackedFinding { finding, .. } in judgement.open.iter().filter(|it| opened.keeps(&it.finding.id))
        {
            let detail = json!({
                "address": finding.address, "files": opened.proof.files,
                "reason": opened.wish.reason, "pull_request": opened.link.url,
            });
            transaction.log(&Entry { kind: EntryKind::Adopt, actor, subject: &finding.id, detail }).await?;
        }
    }
    if judgement.open != recorded {
        transaction.store_judgement(&judgement, &recorded, &context.actor).await?;
    }
    Ok(transaction.commit().await?)
}

/// Puts closed findings back as they were. The channels hear of them after the next scan.
pub async fn reopen(
    context: &Context,
    stack: &str,
    lease: &Lease,
    mut closed: Vec<TrackedFinding>,
) -> Result<(), OpError> {
    let mut transaction = context.store.begin(stack).await?;
    transaction.fence(lease.token).await?;
    let recorded = transaction.open_findings().await?;
    closed.retain(|own| recorded.iter().all(|open| open.finding.id != own.finding.id));
    link(&mut closed, &transaction.pull_requests().await?);
    let judgement = Judgement { open: [recorded.clone(), closed].concat(), ..Judgement::default() };
    transaction.store_judgement(&judgement, &recorded, &context.actor).await?;
    Ok(transaction.commit().await?)
}
