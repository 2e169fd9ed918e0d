//! Runs that lock only a subgraph. Each has an address of its own, at which its engine sees the snapshot
//! that it planned on, whatever others write meanwhile.
//!
//! A run is claimed, its engine locks, uploads and unlocks, and then the run is ended.

use super::http_backend::{LockInfo, label};
use super::kept_uploads::give_a_lineage;
use super::{Host, Upload};
use crate::alert::Trouble;
use crate::graph::locks::{Access, Purpose, WHOLE_GRAPH};
use crate::hosted::model::merge::{merge, new_outputs, stale_rows};
use crate::hosted::model::protocol::{Claim, Ending, Refusal, listed_rows};
use crate::hosted::model::{Document, address_of, is_output_entry, output_row};
use crate::hosted::store::Writer;
use crate::hosted::store::runs::Run;
use crate::ops::OpError;
use crate::store::Transaction;

/// What the log and lock messages call such a run.
pub(super) const OPERATION: &str = "driftd";

/// From the run's address.
pub struct RunName<'a> {
    /// The version that it planned on.
    pub base: i64,
    pub id: &'a str,
}

impl Host {
    /// Takes the locks, if they are free and their rows are as the run's snapshot has them.
    pub async fn claim(&self, name: &RunName<'_>, claim: &Claim) -> Result<Option<Refusal>, OpError> {
        if claim.purpose == Purpose::Scan || claim.rows.keys().any(|row| row.contains(char::is_control)) {
            return Err(OpError::NotFound("that is no claim of a deploy or a revert".into()));
        }
        let mut transaction = self.begin().await?;
        match self.own_run(&mut transaction, name.id).await? {
            Some(run) if !run.engine_lock.is_empty() => {
                return Err(OpError::Busy("this plan has been applied already; plan again".into()));
            }
            Some(Run { lease: Some(lease), .. }) => transaction.release_lease(lease).await?,
            _ => {}
        }
        let run = Run {
            id: name.id.to_owned(),
            actor: self.context.actor.clone(),
            who: label(&claim.who),
            operation: OPERATION.to_owned(),
            base: name.base,
            ..Run::default()
        };
        if let Err(holders) = transaction.start_run(&run, claim.purpose, &claim.rows).await? {
            return Ok(Some(Refusal::Locked(holders)));
        }
        let newest = transaction.state_version().await?;
        let is_whole = claim.rows.contains_key(WHOLE_GRAPH);
        let cannot_be_split = is_whole || transaction.state_is_encrypted().await?;
        if name.base > newest || (cannot_be_split && (name.base != newest || !is_whole)) {
            return Ok(Some(Refusal::Stale([WHOLE_GRAPH.to_owned()].into())));
        }
        if name.base != newest {
            let moved = transaction.moved_since(name.base, "").await?;
            let current = self.current(&mut transaction).await?;
            let mut stale = stale_rows(&claim.rows, &moved, &current);
            if moved.iter().any(|row| address_of(row).is_none()) {
                stale.extend(new_outputs(&transaction.document(name.base, &self.cipher).await?, &current));
            }
            if transaction.lineage_at(name.base).await?.is_some_and(|lineage| lineage != current.lineage) {
                stale = [WHOLE_GRAPH.to_owned()].into();
            }
            if !stale.is_empty() {
                return Ok(Some(Refusal::Stale(stale)));
            }
        }
        transaction.commit().await?;
        Ok(None)
    }

    pub async fn heartbeat(&self, name: &RunName<'_>) -> Result<(), OpError> {
        let mut transaction = self.begin().await?;
        let (_, lease) = self.live_run(&mut transaction, name).await?;
        transaction.heartbeat(lease).await?;
        Ok(transaction.commit().await?)
    }

    /// The engine's own LOCK, which is the last chance to stop it before it changes anything.
    pub async fn lock_run(&self, name: &RunName<'_>, info: &LockInfo) -> Result<(), OpError> {
        if info.is_only_planning() {
            return Ok(());
        }
        let mut transaction = self.begin().await?;
        let (run, lease) = self.live_run(&mut transaction, name).await?;
        if !run.engine_lock.is_empty() && run.engine_lock != info.id {
            return Err(OpError::Busy("another engine has applied under this run".into()));
        }
        transaction.engine_started(lease, &info.id).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn unlock_run(&self, name: &RunName<'_>, info: &LockInfo) -> Result<(), OpError> {
        let mut transaction = self.begin().await?;
        let run = self.own_run(&mut transaction, name.id).await?;
        if let Some(Run { lease: Some(lease), engine_lock, .. }) = run
            && engine_lock == info.id
        {
            transaction.engine_ended(lease).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// `is_last` for the state that the engine left when it gave up, whatever serial that has.
    pub async fn upload_run(
        &self,
        name: &RunName<'_>,
        mut upload: Document,
        is_last: bool,
    ) -> Result<Upload, OpError> {
        let mut transaction = self.begin().await?;
        let run = self.own_run(&mut transaction, name.id).await?.filter(|run| run.base == name.base);
        let snapshot = transaction.document(name.base, &self.cipher).await?;
        give_a_lineage(&mut upload, &snapshot);
        if !snapshot.is_empty() && upload.lineage != snapshot.lineage {
            return Ok(Upload::Refused("the upload has another lineage than this run's snapshot".into()));
        }
        let Some(run @ Run { lease: Some(lease), .. }) = run else {
            return self
                .keep_upload(transaction, &upload, name.id, name.base, "its run had lost its locks".into())
                .await;
        };
        // A request that was held up, and overtaken by the engine's next one.
        if upload.serial < run.serial && !is_last {
            return Ok(Upload::Stored(transaction.state_version().await?));
        }
        let held = transaction.rows_of(lease).await?;
        let current = self.current(&mut transaction).await?;
        let merged = if held.get(WHOLE_GRAPH) == Some(&Access::Write) {
            // An encrypted state has its serial inside too.
            let least = if upload.is_encrypted() { 0 } else { current.serial.saturating_add(1) };
            Ok(Document { serial: upload.serial.max(least), ..upload.clone() })
        } else if upload.is_encrypted() {
            Err("it is encrypted, and its run had not locked the whole state".to_owned())
        } else {
            merge(&snapshot, &upload, &current, &held).map_err(|strays| {
                format!("it changes {}, which its run had not locked", listed_rows(&strays))
            })
        };
        let next = match merged {
            Ok(next) if next.rows == current.rows => current.clone(),
            Ok(next) => next,
            Err(reason) => return self.keep_upload(transaction, &upload, name.id, name.base, reason).await,
        };
        let version = self.write(&mut transaction, &current, &next, &writer(&run)).await?;
        transaction.note_upload(lease, upload.serial).await?;
        transaction.commit().await?;
        Ok(Upload::Stored(version))
    }

    pub async fn end(&self, name: &RunName<'_>, ending: Ending) -> Result<(), OpError> {
        let mut transaction = self.begin().await?;
        let (run, lease) = match self.live_run(&mut transaction, name).await {
            Err(OpError::Busy(_)) if ending.outputs.is_empty() => return Ok(()),
            outcome => outcome?,
        };
        if ending.is_unstored {
            transaction.engine_started(lease, &run.engine_lock).await?;
            transaction.commit().await?;
            let detail = format!(
                "{} applied to {name}, and could not upload the state. Its locks stay; merge the file that it saved with \
                 `driftd state recover {name} --file FILE --lock {}`",
                run.who,
                run.id,
                name = self.name
            );
            self.alert(Trouble::UnstoredRun(&run.id), "The state could not be stored", detail).await;
            return Ok(());
        }
        if ending.has_failed && run.is_applying {
            return self.cut_short(transaction, &run, lease, "its engine ended without unlocking").await;
        }
        if !ending.outputs.is_empty() {
            self.store_outputs(&mut transaction, &run, lease, ending).await?;
        }
        transaction.release_lease(lease).await?;
        Ok(transaction.commit().await?)
    }

    /// Those that the engine's targeted apply left as they were.
    async fn store_outputs(
        &self,
        transaction: &mut Transaction,
        run: &Run,
        lease: i64,
        ending: Ending,
    ) -> Result<(), OpError> {
        let held = transaction.rows_of(lease).await?;
        let current = self.current(transaction).await?;
        let mut next = Document { serial: current.serial.saturating_add(1), ..current.clone() };
        for (name, entry) in ending.outputs {
            let row = output_row(&name);
            if held.get(&row).or(held.get(WHOLE_GRAPH)) != Some(&Access::Write)
                || !entry.as_deref().is_none_or(is_output_entry)
            {
                return Err(OpError::NotFound(format!("{name:?} is no output that this run has locked")));
            }
            match entry {
                Some(entry) => next.rows.insert(row, entry),
                None => next.rows.remove(&row),
            };
        }
        if next.rows != current.rows && !current.is_empty() && !current.is_encrypted() {
            self.write(transaction, &current, &next, &writer(run)).await?;
        }
        Ok(())
    }

    async fn live_run(
        &self,
        transaction: &mut Transaction,
        name: &RunName<'_>,
    ) -> Result<(Run, i64), OpError> {
        match self.own_run(transaction, name.id).await? {
            Some(run @ Run { lease: Some(lease), .. }) if run.base == name.base => Ok((run, lease)),
            _ => {
                Err(OpError::Busy("this run holds no locks: they ran out, or were released by force".into()))
            }
        }
    }
}

fn writer(run: &Run) -> Writer<'_> {
    Writer { actor: &run.actor, who: &run.who, operation: &run.operation, run: &run.id }
}
