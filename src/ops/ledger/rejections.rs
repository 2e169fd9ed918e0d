//! Writing rejections. It advances the stack's revision, so a scan that is under way judges again with them.

use chrono::{DateTime, Utc};

use crate::drift::judge::Judgement;
use crate::drift::model::answers::Rejection;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::drift::model::hold::Hold;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::Transaction;
use crate::store::log::Entry;

/// The open findings of one stack, in a transaction. Dropping it rolls it back.
pub struct Rejections<'a> {
    pub holds: Vec<Hold>,
    pub now: DateTime<Utc>,
    context: &'a Context,
    transaction: Transaction,
    recorded: Vec<TrackedFinding>,
    amended: Judgement,
}

impl<'a> Rejections<'a> {
    pub async fn begin(context: &'a Context, stack: &str) -> Result<Rejections<'a>, OpError> {
        let now = context.store.now().await?;
        let mut transaction = context.store.begin(stack).await?;
        let (recorded, holds) = (transaction.open_findings().await?, transaction.holds().await?);
        Ok(Rejections { holds, now, context, transaction, recorded, amended: Judgement::default() })
    }

    pub fn open(&self, id: &str) -> Option<&TrackedFinding> {
        self.recorded.iter().find(|tracked| tracked.finding.id == id)
    }

    /// For the finding that `entry` is about, which it gives as it will stand.
    pub async fn set(
        &mut self,
        rejection: Option<Rejection>,
        entry: &Entry<'_>,
    ) -> Result<Option<Finding>, OpError> {
        let Some(mut tracked) = self.open(entry.subject).cloned() else { return Ok(None) };
        tracked.finding.rejection = rejection;
        self.transaction.log(entry).await?;
        let finding = tracked.finding.clone();
        self.amended.open.push(tracked);
        Ok(Some(finding))
    }

    /// No channel is told: the drift is as it was.
    pub async fn commit(mut self) -> Result<(), OpError> {
        self.transaction.store_judgement(&self.amended, &self.recorded, &self.context.actor).await?;
        Ok(self.transaction.commit().await?)
    }
}
