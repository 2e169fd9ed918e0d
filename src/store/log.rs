//! The append-only `transactions` log, and the intents whose outcome it still lacks.

use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use super::names::WITH_ALIASES;
use super::rows::{Cell, matching, optional_text, quoted, time, word};
use super::{Store, StoreError, Transaction};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{ActionStatus, Finding};
use crate::drift::model::values::json;
use crate::graph::pattern::AddressPattern;

/// How many addresses one list in an entry holds.
const LISTED: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    /// The state was found to have moved, and not by driftd.
    Snapshot,
    /// A revert or an accept wrote the state.
    AnswerStored,
    DriftOpened,
    /// An audit log named a candidate for a drift. The actor is that person.
    DriftAttributed,
    DriftClosed,
    RevertIntent,
    RevertOutcome,
    AcceptIntent,
    AcceptOutcome,
    Adopt,
    /// Somebody took the patch that would adopt a finding.
    AdoptPatch,
    Reject,
    RejectWithdrawn,
    Hold,
    Release,
    /// A new version of a hosted state.
    StateWrite,
    /// A hosted state's lock ended before its engine had unlocked it.
    LockBroken,
    UploadKept,
    UploadSettled,
    /// An engine could not store its state, and the database took it.
    StateRescued,
    RescueSettled,
}

crate::display_as_serialized!(EntryKind);

pub struct Entry<'a> {
    pub kind: EntryKind,
    pub actor: &'a str,
    /// The finding that it is about, if any.
    pub subject: &'a str,
    pub detail: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct LoggedEntry {
    pub id: i64,
    pub at: DateTime<Utc>,
    pub actor: String,
    pub kind: EntryKind,
    pub finding: Option<String>,
    pub detail: Value,
}

/// What driftd reads back from the detail of an [`EntryKind::RevertOutcome`].
#[derive(Deserialize)]
struct RevertOutcome {
    status: ActionStatus,
    automatic: bool,
}

/// The columns `id, at, actor, kind, subject, detail`.
type EntryRow = (i64, i64, String, String, String, String);

/// The columns `stack, actor, kind, subject, detail`.
pub(super) type EntryCells = [Cell; 5];

impl LoggedEntry {
    pub(crate) fn from_row(
        (id, at, actor, kind, subject, detail): EntryRow,
    ) -> Result<LoggedEntry, StoreError> {
        let (kind, detail) = (word(kind)?, serde_json::from_str(&detail)?);
        Ok(LoggedEntry { id, at: time(at), actor, kind, finding: optional_text(subject), detail })
    }
}

impl Entry<'_> {
    pub(super) fn to_row(&self, stack: &str) -> EntryCells {
        [stack, self.actor, &self.kind.to_string(), self.subject, &json(&self.detail)].map(Cell::text)
    }
}

impl Transaction {
    /// As [`Transaction::log`], for many entries, which keep their order.
    pub(super) async fn log_all(&mut self, entries: Vec<EntryCells>) -> Result<(), StoreError> {
        self.execute_for_rows(
            "INSERT INTO transactions (stack, at, actor, kind, subject, detail)
             SELECT column1, (SELECT now_ms FROM clock), column2, column3, column4, column5 FROM (VALUES {rows}) AS new",
            entries,
        )
        .await
    }

    pub async fn log(&mut self, entry: &Entry<'_>) -> Result<(), StoreError> {
        self.log_all(vec![entry.to_row(&self.stack)]).await
    }

    /// How often driftd has set out to revert this finding by itself, and an apply ran.
    pub async fn count_automatic_reverts(
        &mut self,
        finding: &str,
        since: DateTime<Utc>,
    ) -> Result<usize, StoreError> {
        let details: Vec<String> = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT detail FROM transactions WHERE stack IN {WITH_ALIASES} AND subject = $2 AND kind = $3 AND at >= $4"
        )))
        .bind(&self.stack)
        .bind(finding)
        .bind(EntryKind::RevertOutcome.to_string())
        .bind(since.timestamp_millis())
        .fetch_all(&mut *self.sql)
        .await?;
        let outcomes = details.iter().filter_map(|detail| serde_json::from_str::<RevertOutcome>(detail).ok());
        Ok(outcomes.filter(|outcome| outcome.automatic && outcome.status != ActionStatus::Blocked).count())
    }

    /// Notes an apply that is about to start under a lease.
    pub async fn open_intent(&mut self, token: i64, intent: &impl Serialize) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO intents (token, stack, intent) VALUES ($1, $2, $3)")
            .bind(token)
            .bind(&self.stack)
            .bind(serde_json::to_string(intent)?)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    /// False if somebody else has closed it already.
    pub async fn close_intent(&mut self, token: i64) -> Result<bool, StoreError> {
        let deleted =
            sqlx::query("DELETE FROM intents WHERE token = $1").bind(token).execute(&mut *self.sql).await?;
        Ok(deleted.rows_affected() > 0)
    }
}

impl Store {
    /// The newest `limit` entries, oldest first; with `finding`, only those about it.
    pub async fn history(
        &self,
        stack: &str,
        finding: Option<&str>,
        limit: i64,
    ) -> Result<Vec<LoggedEntry>, StoreError> {
        let finding = finding.unwrap_or_default();
        let rows: Vec<EntryRow> = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT id, at, actor, kind, subject, detail FROM transactions
             WHERE stack IN {WITH_ALIASES} AND {} ORDER BY id DESC LIMIT $3",
            matching("subject", "$2", finding)
        )))
        .bind(self.primary_name(stack).await?)
        .bind(finding)
        .bind(limit)
        .fetch_all(&self.pool)
        .await?;
        rows.into_iter().rev().map(LoggedEntry::from_row).collect()
    }

    /// As [`Store::history`] for one finding, with the holds that covered it while it was open.
    pub async fn finding_history(
        &self,
        tracked: &TrackedFinding,
        closed_at: Option<DateTime<Utc>>,
        limit: i64,
    ) -> Result<Vec<LoggedEntry>, StoreError> {
        let Finding { id, stack, address, first_seen, .. } = &tracked.finding;
        let rows: Vec<EntryRow> = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT id, at, actor, kind, subject, detail FROM transactions
             WHERE stack IN {WITH_ALIASES} AND subject = '' AND kind IN ({}) AND at >= $2 AND at <= $3",
            quoted(&[EntryKind::Hold, EntryKind::Release])
        )))
        .bind(self.primary_name(stack).await?)
        .bind(first_seen.timestamp_millis())
        .bind(closed_at.map_or(i64::MAX, |at| at.timestamp_millis()))
        .fetch_all(&self.pool)
        .await?;
        let mut entries = self.history(stack, Some(id), limit).await?;
        for row in rows {
            let entry = LoggedEntry::from_row(row)?;
            let held = entry.detail["address"].as_str().and_then(|text| text.parse::<AddressPattern>().ok());
            if held.is_some_and(|held| held.matches(address) || held.matches(&tracked.grounds.state_address))
            {
                entries.push(entry);
            }
        }
        entries.sort_by_key(|entry| entry.id);
        Ok(entries.split_off(entries.len().saturating_sub(limit.unsigned_abs() as usize)))
    }

    /// Intents that somebody is still at work on.
    pub async fn running_intents<T: DeserializeOwned>(&self, stack: &str) -> Result<Vec<T>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT intent FROM intents WHERE stack = $1
             AND token IN (SELECT token FROM leases WHERE expires_at > (SELECT now_ms FROM clock)) ORDER BY token",
        );
        let rows: Vec<String> = query.bind(stack).fetch_all(&self.pool).await?;
        rows.iter().map(|intent| Ok(serde_json::from_str(intent)?)).collect()
    }

    /// Intents whose lease is gone, with their tokens: whoever made them cannot finish them.
    pub async fn abandoned_intents<T: DeserializeOwned>(
        &self,
        stack: &str,
    ) -> Result<Vec<(i64, T)>, StoreError> {
        let rows: Vec<(i64, String)> = sqlx::query_as(
            "SELECT token, intent FROM intents WHERE stack = $1
             AND token NOT IN (SELECT token FROM leases WHERE expires_at > (SELECT now_ms FROM clock)) ORDER BY token",
        )
        .bind(stack)
        .fetch_all(&self.pool)
        .await?;
        rows.into_iter().map(|(token, intent)| Ok((token, serde_json::from_str(&intent)?))).collect()
    }

    /// Of all stacks, whether or not anybody is still at work on them.
    pub async fn open_intents<T: DeserializeOwned>(&self) -> Result<Vec<T>, StoreError> {
        let rows: Vec<String> =
            sqlx::query_scalar("SELECT intent FROM intents").fetch_all(&self.pool).await?;
        rows.iter().map(|intent| Ok(serde_json::from_str(intent)?)).collect()
    }
}

/// For an entry's detail: how many addresses there are, and the first of them.
pub(crate) fn listing(addresses: &[impl Serialize]) -> Value {
    json!({ "count": addresses.len(), "addresses": addresses[..addresses.len().min(LISTED)] })
}
