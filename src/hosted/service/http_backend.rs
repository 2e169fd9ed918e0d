//! The `http` backend as unmodified engines use it. Their requests name no resources, so whoever may
//! write locks the whole graph. A plan only reads a snapshot: its lock is granted, and holds nothing.

use serde::Deserialize;
use serde_json::json;

use super::{Host, Upload};
use crate::alert::Trouble;
use crate::graph::locks::{Access, Purpose};
use crate::hosted::model::Document;
use crate::hosted::model::merge::everything;
use crate::hosted::model::protocol::{Holder, listed_rows};
use crate::hosted::store::Writer;
use crate::hosted::store::runs::Run;
use crate::ops::OpError;
use crate::store::Transaction;
use crate::store::log::{Entry, EntryKind};

const LONGEST_LABEL: usize = 200;

/// The body of the engine's LOCK and UNLOCK.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct LockInfo {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    pub who: String,
}

impl LockInfo {
    pub(super) fn is_only_planning(&self) -> bool {
        self.operation == "OperationTypePlan"
    }
}

/// What a client says of itself, made fit for a log line.
pub(super) fn label(text: &str) -> String {
    text.chars().filter(|letter| !letter.is_control()).take(LONGEST_LABEL).collect()
}

impl Host {
    /// Gives those who are in the way, if any.
    pub async fn lock(&self, info: &LockInfo) -> Result<Vec<Holder>, OpError> {
        if info.is_only_planning() {
            return Ok(Vec::new());
        }
        let mut transaction = self.begin().await?;
        if self.own_run(&mut transaction, &info.id).await?.is_some_and(|run| run.lease.is_some()) {
            return Ok(Vec::new());
        }
        let run = Run {
            id: info.id.clone(),
            actor: self.context.actor.clone(),
            who: label(&info.who),
            operation: label(&info.operation),
            base: transaction.state_version().await?,
            ..Run::default()
        };
        match transaction.start_run(&run, Purpose::Deploy, &everything()).await? {
            Ok(lease) => transaction.engine_started(lease, &info.id).await?,
            Err(holders) => return Ok(holders),
        }
        transaction.commit().await?;
        Ok(Vec::new())
    }

    /// Gives the holders, if the lock that is named is none of theirs. `force-unlock` names no operation.
    pub async fn unlock(&self, info: &LockInfo) -> Result<Vec<Holder>, OpError> {
        if info.is_only_planning() {
            return Ok(Vec::new());
        }
        let mut transaction = self.begin().await?;
        let holders = transaction.holders().await?;
        let id = if info.id.is_empty() { only_candidate(&holders) } else { &info.id };
        let Some(run) = transaction.find_run(id).await? else { return Ok(holders) };
        let Some(lease) = run.lease else { return Ok(Vec::new()) };
        if info.operation.is_empty() || run.actor != self.context.actor || run.engine_lock != run.id {
            self.release_by_force(transaction, &run, lease).await?;
        } else {
            transaction.release_lease(lease).await?;
            transaction.commit().await?;
            self.resolve_cut_short().await?;
        }
        Ok(Vec::new())
    }

    /// `lock` is the ID that the engine sent along, if it holds one.
    pub async fn upload(&self, lock: Option<&str>, upload: Document) -> Result<Upload, OpError> {
        let mut transaction = self.begin().await?;
        let current = self.current(&mut transaction).await?;
        if upload == current {
            return Ok(Upload::Stored(transaction.state_version().await?));
        }
        let actor = &self.context.actor;
        let id = lock.unwrap_or_default();
        let run = transaction.find_run(id).await?.filter(|run| run.actor == *actor && run.engine_lock == id);
        // A run that has lost its lock may have begun before the state got this lineage.
        let has_lost_its_lock = run.as_ref().is_some_and(|run| run.lease.is_none());
        if !current.is_empty() && upload.lineage != current.lineage && !has_lost_its_lock {
            return Ok(Upload::Refused(format!(
                "the upload has another lineage than {0}; to replace that state, use `driftd state import {0} --force`",
                self.name
            )));
        }
        let kept = transaction.kept_uploads().await?;
        // Its next upload would have the next serial, and would look as if it had seen the newest state.
        let earlier = kept.iter().find(|kept| kept.run == id && kept.actor == *actor);
        let is_behind = !current.is_empty() && upload.serial <= current.serial;
        let behind = || format!("its serial {} is not after the state's {}", upload.serial, current.serial);
        let objection = match (&run, lock) {
            (Some(run), _) if run.lease.is_some() => {
                (is_behind && run.operation != "state-push").then(behind)
            }
            (_, Some(_)) => Some("it came under a lock that is not held".to_owned()),
            (_, None) => match (transaction.holders().await?.first(), earlier) {
                (Some(holder), _) => Some(format!("it came without a lock, and {holder}")),
                (_, Some(earlier)) => {
                    Some(format!("it came without a lock, after upload {} was kept", earlier.id))
                }
                _ => is_behind.then(behind),
            },
        };
        if let Some(reason) = objection {
            let base = match run.as_ref().map(|run| run.base).or(earlier.map(|earlier| earlier.base)) {
                Some(base) => base,
                None => transaction.version_before(upload.serial).await?,
            };
            return self.keep_upload(transaction, &upload, id, base, reason).await;
        }
        let (who, operation) = run.as_ref().map_or(("", "unlocked write"), |run| (&run.who, &run.operation));
        let writer = Writer { actor, who, operation, run: id };
        let version = self.write(&mut transaction, &current, &upload, &writer).await?;
        transaction.commit().await?;
        Ok(Upload::Stored(version))
    }

    pub(super) async fn release_by_force(
        &self,
        transaction: Transaction,
        run: &Run,
        lease: i64,
    ) -> Result<(), OpError> {
        let how = format!("its lock was released by force by {}", self.context.actor);
        self.cut_short(transaction, run, lease, &how).await
    }

    /// Ends a run whose engine may have changed things that it never stored, and makes that known.
    pub(super) async fn cut_short(
        &self,
        mut transaction: Transaction,
        run: &Run,
        lease: i64,
        how: &str,
    ) -> Result<(), OpError> {
        let mut rows = transaction.rows_of(lease).await?;
        rows.retain(|_, access| *access == Access::Write);
        let rows = listed_rows(rows.keys());
        transaction.release_lease(lease).await?;
        let detail = json!({ "lock": run.id, "who": run.who, "rows": rows, "reason": how });
        let actor = &self.context.actor;
        transaction.log(&Entry { kind: EntryKind::LockBroken, actor, subject: "", detail }).await?;
        transaction.commit().await?;
        self.resolve_cut_short().await?;
        self.context.resolve(&self.graph, Trouble::UnstoredRun(&run.id)).await?;
        let detail = format!(
            "{} (token {}) had locked {rows} in {}, and {how}. What it changed may be missing from the state: \
             check for objects that it created before you apply again",
            run.who, run.actor, self.name
        );
        self.alert(Trouble::ApplyCutShort, "An apply was cut short", detail).await;
        Ok(())
    }

    async fn resolve_cut_short(&self) -> Result<(), OpError> {
        self.context.resolve(&self.graph, Trouble::ApplyCutShort).await
    }

    /// Fails for a run that holds locks in another token's name.
    pub(super) async fn own_run(
        &self,
        transaction: &mut Transaction,
        id: &str,
    ) -> Result<Option<Run>, OpError> {
        match transaction.find_run(id).await? {
            Some(run) if run.lease.is_some() && run.actor != self.context.actor => {
                Err(OpError::Busy(format!("the lock {id} belongs to the token {}", run.actor)))
            }
            run => Ok(run),
        }
    }
}

/// Terraform's `force-unlock` drops the ID that was typed. It can mean a lock on everything, or else the
/// one run that has gone silent, but never a run that is known to be alive.
fn only_candidate(holders: &[Holder]) -> &str {
    let may_be_meant =
        |holder: &&Holder| holder.silent_since.is_some() || holder.operation != super::runs::OPERATION;
    match holders.iter().filter(may_be_meant).collect::<Vec<_>>()[..] {
        [only] => &only.id,
        _ => "",
    }
}
