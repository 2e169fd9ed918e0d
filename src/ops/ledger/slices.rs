//! SQLite admits one writer, and a deploy's lock must not wait while thousands of findings are stored. So those
//! are stored in slices, and their alerts with the last. A scan that ends in between leaves true findings, stays
//! due, and its successor announces them: alerts go by what is open, and by what each channel was told.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::Ledger;
use crate::drift::judge::overlap::Probed;
use crate::ops::OpError;
use crate::store::Transaction;
use crate::store::findings::{Change, ChangedRows};

/// In findings and baselines.
const SLICE: usize = 1_000;
/// Longer than a waiting writer sleeps between two attempts.
const PAUSE: Duration = Duration::from_millis(110);

pub(super) struct Slices<'a> {
    pub ledger: Ledger<'a>,
    pub probed: &'a Probed,
    /// The lease that each transaction depends on.
    pub token: Option<i64>,
}

impl Slices<'_> {
    /// Gives the transaction that is still open, and what `prepare` made for it: outside any transaction, if there
    /// were several.
    pub async fn store<T>(
        &self,
        mut transaction: Transaction,
        changes: &[Change<'_>],
        prepare: impl FnOnce() -> T,
    ) -> Result<(Transaction, T), OpError> {
        let (stack, actor) = (&self.ledger.snapshot.primary.name, &self.ledger.stack.context.actor);
        let rows = |slice: &[Change<'_>]| ChangedRows::of(slice, stack, actor);
        if changes.len() <= SLICE || !transaction.is_exclusive() {
            transaction.store_changes(rows(&changes[..changes.len().min(SLICE)])?).await?;
            for slice in changes.chunks(SLICE).skip(1) {
                transaction.store_changes(rows(slice)?).await?;
            }
            return Ok((transaction, prepare()));
        }
        for (number, slice) in changes.chunks(SLICE).enumerate() {
            let (mut next, rows) = self.let_others_write(transaction, || rows(slice)).await?;
            next.store_changes(rows?).await?;
            if number == 0 {
                // From now on, a scan that overlaps leaves these resources alone.
                next.store_probed(self.probed).await?;
            }
            transaction = next;
        }
        self.let_others_write(transaction, prepare).await
    }

    /// Commits, does `work`, and begins again.
    async fn let_others_write<T>(
        &self,
        mut transaction: Transaction,
        work: impl FnOnce() -> T,
    ) -> Result<(Transaction, T), OpError> {
        let revision = transaction.revision().await?;
        transaction.commit().await?;
        let (resumption, done) = (Instant::now() + PAUSE, work());
        sleep_until(resumption).await;
        let mut transaction =
            self.ledger.stack.context.store.begin(&self.ledger.snapshot.primary.name).await?;
        if let Some(token) = self.token {
            transaction.fence(token).await?;
        }
        if transaction.revision().await? != revision {
            return Err(OpError::Busy("another run recorded findings of this stack meanwhile".into()));
        }
        Ok((transaction, done))
    }
}
