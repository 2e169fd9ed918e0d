//! Storing a pull request together with its findings' links to it.

use serde_json::json;

use crate::drift::judge::Judgement;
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

    let was_opening = old.is_some_and(|old| old.stage == Stage::Opening);
    if let Some(opened) = new.filter(|new| was_opening && new.stage == Stage::Open) {
        let actor = opened.wish.by.as_ref().unwrap_or(&context.actor);
        for tracked in judgement.open.iter_mut().filter(|tracked| opened.keeps(&tracked.finding.id)) {
            let finding = &mut tracked.finding;
            // The later answer stands.
            finding.rejection = None;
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
