//! What `driftd state` does to a hosted state, straight in the database.

use super::{Host, busy_with};
use crate::hosted::model::Document;
use crate::hosted::store::Writer;
use crate::hosted::store::history::RowChange;
use crate::hosted::store::runs::Run;
use crate::ops::OpError;

impl Host {
    /// Gives the version that has it. Only with `force` does it replace a state that it does not continue.
    pub async fn import(&self, mut document: Document, force: bool) -> Result<i64, OpError> {
        let mut transaction = self.begin().await?;
        if let Some(lock) = transaction.held_locks(false).await?.first() {
            return Err(busy_with(lock));
        }
        let current = self.current(&mut transaction).await?;
        let is_foreign = !current.is_empty() && document.lineage != current.lineage;
        let is_behind =
            !current.is_empty() && !is_foreign && document.serial <= current.serial && document != current;
        if !force && (is_foreign || is_behind) {
            let why = if is_foreign {
                "it has another lineage".to_owned()
            } else {
                format!("its serial {} is not after the state's {}", document.serial, current.serial)
            };
            return Err(OpError::Refused(format!(
                "the file does not continue the state of {}: {why}; pass --force to replace that state",
                self.name
            )));
        }
        // A serial that came round again would let a plan be applied to another state than it was made for.
        if is_behind && !document.is_encrypted() {
            document.serial = current.serial.saturating_add(1);
        }
        let writer = Writer { actor: &self.context.actor, who: "", operation: "import", run: "" };
        let version = self.write(&mut transaction, &current, &document, &writer).await?;
        transaction.commit().await?;
        Ok(version)
    }

    pub async fn changes_to(&self, row: &str, limit: i64) -> Result<Vec<RowChange>, OpError> {
        Ok(self.begin_reading().await?.changes_to(row, limit).await?)
    }

    pub async fn force_unlock(&self, id: &str) -> Result<(), OpError> {
        let mut transaction = self.begin().await?;
        let Some(run @ Run { lease: Some(lease), .. }) = transaction.find_run(id).await? else {
            let name = &self.name;
            return Err(OpError::NotFound(format!(
                "{name} has no lock {id:?}; `driftd state unlock {name}` lists them"
            )));
        };
        self.release_by_force(transaction, &run, lease).await
    }
}
