//! An upload comes after the infrastructure has changed. One that cannot be stored as the state is kept
//! until a person merges or discards it.

use serde_json::json;

use super::{Host, Upload, busy_with};
use crate::alert::Trouble;
use crate::graph::locks::{Access, LockSet};
use crate::hosted::model::Document;
use crate::hosted::model::merge::Recovery;
use crate::hosted::model::protocol::listed_rows;
use crate::hosted::store::Writer;
use crate::hosted::store::uploads::KeptUpload;
use crate::ops::OpError;
use crate::store::log::{Entry, EntryKind};
use crate::store::{StoreError, Transaction};

const FROM_A_FILE: &str = "it was given as a file";

/// Whose value a row keeps when both have changed it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Upload,
    State,
}

impl Host {
    pub async fn kept_uploads(&self) -> Result<Vec<KeptUpload>, OpError> {
        Ok(self.begin_reading().await?.kept_uploads().await?)
    }

    pub async fn kept_text(&self, id: i64) -> Result<String, OpError> {
        let mut transaction = self.begin_reading().await?;
        self.find_kept(&mut transaction, id).await?;
        Ok(transaction.kept_text(id, &self.cipher).await?)
    }

    /// Merges what the upload changed into the state as it is now, and gives the rows that it wrote.
    pub async fn recover(&self, id: i64, preferred: Option<Side>) -> Result<Vec<String>, OpError> {
        let mut transaction = self.begin().await?;
        let kept = self.find_kept(&mut transaction, id).await?;
        let upload = Document::parse(&transaction.kept_text(id, &self.cipher).await?)
            .map_err(|error| StoreError::Damaged(error.to_string()))?;
        let snapshot = transaction.document(kept.base, &self.cipher).await?;
        let current = self.current(&mut transaction).await?;
        if upload.is_encrypted() || current.is_encrypted() {
            return Err(OpError::Refused(format!(
                "an encrypted state cannot be merged; get the upload with `driftd state export {} --upload {id}`, \
                 store it with `state push`, and then --discard it",
                self.name
            )));
        }
        let moved = transaction.moved_since(kept.base, &kept.run).await?;
        let recovery = Recovery::of(&snapshot, &upload, &current, &moved);
        if preferred.is_none() && !recovery.conflicts.is_empty() {
            return Err(OpError::Refused(format!(
                "others have changed {} too; compare `driftd state export {name}` with `driftd state export {name} \
                 --upload {id}`, then run `driftd state recover {name} {id}` with --prefer upload or --prefer state",
                listed_rows(&recovery.conflicts),
                name = self.name
            )));
        }
        let next = recovery.merged(&upload, &current, preferred == Some(Side::Upload));
        let rows = [recovery.changes, recovery.conflicts].concat();
        let rows: Vec<String> =
            rows.into_iter().filter(|row| current.rows.get(row) != next.rows.get(row)).collect();
        let wanted = LockSet(rows.iter().map(|row| (row.clone(), Access::Write)).collect());
        if let Some(lock) = wanted.clashes(&transaction.held_locks(false).await?).first() {
            return Err(busy_with(lock));
        }
        if !rows.is_empty() {
            let operation = format!("recovery of upload {id}");
            let writer =
                Writer { actor: &self.context.actor, who: "", operation: &operation, run: &kept.run };
            self.write(&mut transaction, &current, &next, &writer).await?;
        }
        self.close_upload(transaction, id, "recovered").await?;
        Ok(rows)
    }

    pub async fn discard(&self, id: i64) -> Result<(), OpError> {
        let mut transaction = self.begin().await?;
        self.find_kept(&mut transaction, id).await?;
        self.close_upload(transaction, id, "discarded").await
    }

    /// Takes in a state that an engine could not upload before it ended, and releases that engine's lock.
    pub async fn keep_file(&self, mut upload: Document, lock: Option<&str>) -> Result<i64, OpError> {
        let mut transaction = self.begin().await?;
        let current = self.current(&mut transaction).await?;
        give_a_lineage(&mut upload, &current);
        let base = match lock {
            None => transaction.version_before(upload.serial).await?,
            Some(id) => {
                let unknown = || OpError::NotFound(format!("{} has had no lock {id:?}", self.name));
                let run = transaction.find_run(id).await?.ok_or_else(unknown)?;
                if let Some(lease) = run.lease {
                    transaction.release_lease(lease).await?;
                }
                run.base
            }
        };
        if base != 0 && upload.lineage != current.lineage {
            return Err(OpError::BadInput(format!("the file has another lineage than {}", self.name)));
        }
        let run = lock.unwrap_or_default();
        let id = self.store_kept(transaction, &upload, run, base, FROM_A_FILE).await?;
        self.context.resolve(&self.graph, Trouble::UnstoredRun(run)).await?;
        Ok(id)
    }

    /// `base` is the version that the writer started from.
    pub(super) async fn keep_upload(
        &self,
        transaction: Transaction,
        upload: &Document,
        run: &str,
        base: i64,
        reason: String,
    ) -> Result<Upload, OpError> {
        let id = self.store_kept(transaction, upload, run, base, &reason).await?;
        let detail = format!(
            "an upload by {} was not stored as the state: {reason}. It may follow real changes, so it is kept; \
             merge it with `driftd state recover {} {id}`, on the server's database",
            self.context.actor, self.name
        );
        self.alert(Trouble::KeptUpload(id), "A state upload could not be merged", detail.clone()).await;
        Ok(Upload::Kept(detail))
    }

    async fn store_kept(
        &self,
        mut transaction: Transaction,
        upload: &Document,
        run: &str,
        base: i64,
        reason: &str,
    ) -> Result<i64, OpError> {
        let text = upload.render().map_err(StoreError::from)?;
        let actor = &self.context.actor;
        let kept = KeptUpload {
            run: run.into(),
            actor: actor.clone(),
            base,
            reason: reason.into(),
            ..KeptUpload::default()
        };
        // Each of a run's uploads extends the one before, so only its last is kept.
        let is_of_a_run = !run.is_empty() && reason != FROM_A_FILE;
        let digest = self.context.key.digest(if is_of_a_run { run } else { &text });
        let id = transaction.keep_upload(&kept, &text, &digest, &self.cipher).await?;
        let detail = json!({ "upload": id, "lock": run, "reason": reason });
        transaction.log(&Entry { kind: EntryKind::UploadKept, actor, subject: "", detail }).await?;
        transaction.commit().await?;
        Ok(id)
    }

    async fn close_upload(
        &self,
        mut transaction: Transaction,
        id: i64,
        outcome: &str,
    ) -> Result<(), OpError> {
        transaction.drop_upload(id).await?;
        let actor = &self.context.actor;
        let detail = json!({ "upload": id, "outcome": outcome });
        transaction.log(&Entry { kind: EntryKind::UploadSettled, actor, subject: "", detail }).await?;
        transaction.commit().await?;
        self.context.resolve(&self.graph, Trouble::KeptUpload(id)).await
    }

    async fn find_kept(&self, transaction: &mut Transaction, id: i64) -> Result<KeptUpload, OpError> {
        transaction.kept_uploads().await?.into_iter().find(|kept| kept.id == id).ok_or_else(|| {
            OpError::NotFound(format!(
                "{0} has no kept upload {id}; `driftd state recover {0}` lists them",
                self.name
            ))
        })
    }
}

/// For a state that its engine never stored.
pub(super) fn give_a_lineage(upload: &mut Document, state: &Document) {
    if upload.lineage.is_empty() {
        upload.lineage =
            if state.is_empty() { uuid::Uuid::new_v4().to_string() } else { state.lineage.clone() };
    }
}
