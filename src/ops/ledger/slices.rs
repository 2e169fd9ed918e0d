//! SQLite admits one writer, and a deploy's lock must not wait while thousands of findings are stored. So those
//! are stored in slices, and their alerts with the last. A scan that ends in between leaves true findings, stays
//! due, and its successor announces them: alerts go by what is open, and by what each channel was told.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::Ledger;
use crate::drift::judge::overlap::Probed;
use crate::ops::OpError;
use crate::store::findings::{Change, ChangedRows};
use crate::store::{Store, StoreError, Transaction};

/// In findings and baselines.
const SLICE: usize = 1_000;
/// Longer than a waiting writer sleeps between two attempts.
const PAUSE: Duration = Duration::from_millis(110);

pub(super) struct Slices<'a> {
    pub ledger: Ledger<'a>,
    pub probed: &'a Probed,
    /// The lease that each transaction depends on.
    pub token: Option<i64>,
    pub is_indivisible: bool,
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
        if changes.len() <= SLICE || self.is_indivisible || !transaction.is_exclusive() {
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
        let (mut last, prepared) = self.let_others_write(transaction, prepare).await?;
        last.expect_slices(false).await?;
        Ok((last, prepared))
    }

    /// Commits, does `work`, and begins again.
    async fn let_others_write<T>(
        &self,
        mut transaction: Transaction,
        work: impl FnOnce() -> T,
    ) -> Result<(Transaction, T), OpError> {
        let revision = transaction.revision().await?;
        transaction.expect_slices(true).await?;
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

/// For a writer that would otherwise announce a part of a scan's findings, and make that scan fail.
pub(super) async fn begin_after_slices(store: &Store, stack: &str) -> Result<Transaction, StoreError> {
    loop {
        let mut transaction = store.begin(stack).await?;
        if !(transaction.is_exclusive() && transaction.is_between_slices().await?) {
            return Ok(transaction);
        }
        transaction.commit().await?;
        sleep(4 * PAUSE).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn another_writer_of_that_stack_begins_only_after_the_last_slice() {
        let folder = tempfile::tempdir().unwrap();
        let store = &Store::sqlite(&folder.path().join("driftd.db")).await.unwrap();
        let slice = async |are_more_to_come| {
            let mut transaction = store.begin("big").await.unwrap();
            transaction.expect_slices(are_more_to_come).await.unwrap();
            transaction.commit().await.unwrap();
        };
        let steps = std::sync::Mutex::new(Vec::new());
        let write = async |stack| {
            let transaction = begin_after_slices(store, stack).await.unwrap();
            steps.lock().unwrap().push(stack);
            transaction.commit().await.unwrap();
        };
        slice(true).await;
        tokio::join!(write("big"), async {
            write("other").await;
            slice(true).await;
            steps.lock().unwrap().push("the last slice");
            slice(false).await;
        });
        assert_eq!(steps.into_inner().unwrap(), ["other", "the last slice", "big"]);
    }
}
