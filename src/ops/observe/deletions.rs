//! No deletion is believed on a plan's word alone, since some providers report a failed read as one.
//!
//! The objects are read again with the providers' logs on. One that could not be read fails the plan,
//! just as if its provider had returned the error.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::drift::model::finding::Kind;
use crate::drift::plan::absence::Absence;
use crate::drift::plan::{Plan, PlannedAction};
use crate::engine::EngineError;
use crate::engine::diagnostics::Failure;
use crate::engine::plan::PlanMode;
use crate::graph::address::Address;
use crate::graph::targets::targets;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::store::StoreError;
use crate::store::caches::Cache;

const DELETIONS: Cache<BTreeMap<String, ConfirmedDeletion>> = Cache::named("deletions");
/// An object can come back unseen, behind a read that is denied by then.
const CACHED_FOR: TimeDelta = TimeDelta::hours(1);

/// An object that a plan has as gone.
struct Missing<'p> {
    /// Differs from the address in the code while a move is not deployed.
    stored_at: &'p Address,
    object: &'p Value,
}

/// By the address in the code.
type AllMissing<'p> = BTreeMap<&'p Address, Missing<'p>>;

/// A deletion that held up.
#[derive(Serialize, Deserialize)]
struct ConfirmedDeletion {
    at: DateTime<Utc>,
    /// The provider's log had something to say, so it would show a failed read too.
    is_explained: bool,
}

/// For a plan that may be applied, which would drop from the state all that it has as gone.
pub async fn confirm_deletions(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    plan: &Plan,
) -> Result<(), EngineError> {
    confirm(stack, snapshot, &missing_in(plan)).await.map(drop)
}

/// For a probe of `refreshed`. A deletion that is open and held up lately is not read again, unless
/// the server may have gone down since.
pub(super) async fn confirm_probed_deletions(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    plan: &Plan,
    refreshed: &BTreeSet<Address>,
) -> Result<(), EngineError> {
    let mut missing = missing_in(plan);
    if missing.is_empty() {
        return Ok(());
    }
    // Without the database, all are read again.
    let confirmed = recently_confirmed(stack, snapshot, &missing, plan, refreshed).await.unwrap_or_default();
    missing.retain(|address, _| !confirmed.contains(*address));
    let absences = confirm(stack, snapshot, &missing).await?;
    if let Err(error) = cache_deletions(stack, &missing, &absences).await {
        tracing::warn!("{}: the deletions will be checked again: {error}", stack.config.name);
    }
    Ok(())
}

/// Fails, naming each object that could not be read, unless all are gone.
async fn confirm(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    missing: &AllMissing<'_>,
) -> Result<BTreeMap<Address, Absence>, EngineError> {
    let (mut absences, mut trouble) = (BTreeMap::new(), String::new());
    // A normal plan gets further where new code breaks the other. And a provider that was silent
    // during the read may own up when it needs the same server to plan the object anew.
    for mode in [PlanMode::RefreshOnly, PlanMode::Normal] {
        let is_open =
            |address: &&Address| matches!(absences.get(*address), None | Some(Absence::Unexplained));
        let wanted: BTreeSet<Address> = missing.keys().copied().filter(is_open).cloned().collect();
        if wanted.is_empty() {
            break;
        }
        stack.progress("checking that what reads as deleted is gone");
        let reread = match stack.root.reread(mode, &targets(&wanted, &snapshot.state), &wanted).await {
            Err(error @ (EngineError::TimedOut { .. } | EngineError::TooLarge { .. })) => {
                trouble = error.to_string();
                break;
            }
            outcome => outcome?,
        };
        trouble = reread.failure.map_or("the engine passed it by".to_owned(), |failure| failure.to_string());
        for (address, reading) in reread.readings {
            let object = missing.get(&address).map_or(&Value::Null, |missing| missing.object);
            absences.insert(address, reading.absence(object));
        }
    }

    let mut unreadable = Vec::new();
    for (address, Missing { stored_at, .. }) in missing {
        let detail = match absences.get(*address) {
            Some(Absence::Confirmed | Absence::Unexplained) => continue,
            Some(Absence::Unreadable(cause)) => {
                format!("its provider reports it as deleted, but {cause}")
            }
            None => {
                format!("its provider reports it as deleted, and that could not be checked: {trouble}")
            }
        };
        unreadable.push((*stored_at, detail));
    }
    if unreadable.is_empty() {
        return Ok(absences);
    }
    Err(Failure::to_read(format!("{} plan", stack.root.binary.command()), unreadable).into())
}

/// Those of `missing` that need no second read.
async fn recently_confirmed(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    missing: &AllMissing<'_>,
    plan: &Plan,
    refreshed: &BTreeSet<Address>,
) -> Result<BTreeSet<Address>, StoreError> {
    let (cached, _) = cached_deletions(stack).await?;
    if cached.is_empty() {
        return Ok(BTreeSet::new());
    }
    let findings = stack.context.store.open_findings(Some(&stack.config.name)).await?;
    // A rule, a timer or the code can make a deletion another kind of finding, which has no paths either.
    let open: BTreeSet<&Address> = findings
        .iter()
        .filter(|finding| finding.kind != Kind::CodeChange)
        .filter(|finding| finding.kind == Kind::Deleted || finding.changes.is_empty())
        .map(|finding| &finding.address)
        .collect();
    let provider = |address: &Address| snapshot.state.instances.get(address).map(|stored| &stored.provider);
    let answering: BTreeSet<&String> =
        refreshed.iter().filter(|address| plan.objects.contains_key(address)).filter_map(provider).collect();

    let mut confirmed = BTreeSet::new();
    for (address, missing) in missing {
        let Some(cached) = cached.get(&digest_of(stack, missing)) else { continue };
        let is_up = provider(missing.stored_at).is_some_and(|provider| answering.contains(provider));
        if open.contains(address) && (is_up || !cached.is_explained) {
            confirmed.insert((*address).clone());
        }
    }
    Ok(confirmed)
}

async fn cache_deletions(
    stack: &OpenStack<'_>,
    missing: &AllMissing<'_>,
    absences: &BTreeMap<Address, Absence>,
) -> Result<(), StoreError> {
    if missing.is_empty() {
        return Ok(());
    }
    let (mut cached, now) = cached_deletions(stack).await?;
    for (address, missing) in missing {
        let is_explained = absences.get(*address) == Some(&Absence::Confirmed);
        cached.insert(digest_of(stack, missing), ConfirmedDeletion { at: now, is_explained });
    }
    stack.context.store.cache(&stack.config.name, DELETIONS, &cached).await
}

/// With the database's time.
async fn cached_deletions(
    stack: &OpenStack<'_>,
) -> Result<(BTreeMap<String, ConfirmedDeletion>, DateTime<Utc>), StoreError> {
    let store = &stack.context.store;
    let mut cached: BTreeMap<String, ConfirmedDeletion> =
        store.cached(&stack.config.name, DELETIONS).await?.unwrap_or_default();
    let now = store.now().await?;
    cached.retain(|_, cached| now - cached.at < CACHED_FOR);
    Ok((cached, now))
}

fn digest_of(stack: &OpenStack<'_>, missing: &Missing<'_>) -> String {
    stack.context.key.digest(&format!("{} {}", missing.stored_at, missing.object))
}

fn missing_in(plan: &Plan) -> AllMissing<'_> {
    let moved_from: BTreeMap<&Address, &Address> = plan.moves().map(|(from, to)| (to, from)).collect();
    let mut missing = AllMissing::new();
    for (address, change) in &plan.drift {
        if address.is_managed() && change.movement.action == PlannedAction::Delete {
            let stored_at = moved_from.get(address).copied().unwrap_or(address);
            missing.insert(address, Missing { stored_at, object: &change.movement.before });
        }
    }
    missing
}
