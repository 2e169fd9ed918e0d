//! What a scan points out that is neither drift nor a failure: failing `check` blocks, the user's rules
//! and holds that match nothing, and children that are unmanaged or could not be listed.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::drift::judge::Judgement;
use crate::drift::plan::checks::CheckResult;
use crate::drift::rules::reach::Inventory;
use crate::engine::plan::PlanMode;
use crate::ops::OpError;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::ops::unmatched::unmatched_in_a_scan;
use crate::store::caches::Cache;
use crate::text::{count, listed};

/// A scan of some subgraphs evaluates no check, and must not make a failing one look mended.
const FAILING_CHECKS: Cache<BTreeMap<String, FailingCheck>> = Cache::named("failing checks");
/// Of each kind.
const MOST_NOTES: usize = 10;

#[derive(Clone, Serialize, Deserialize)]
struct FailingCheck {
    /// Scrubbed.
    message: String,
    seen_at: DateTime<Utc>,
    /// It failed on real values, which a plan that reads only the state cannot gainsay.
    is_of_real: bool,
}

pub(super) async fn notes(stack: &OpenStack<'_>, snapshot: &Snapshot<'_>) -> Result<Vec<String>, OpError> {
    let own = Inventory {
        stack: snapshot.primary.name.clone(),
        addresses: snapshot.state.managed().map(|(address, _)| address.clone()).collect(),
        schemas: stack.knowledge.schemas.clone(),
    };
    let checks = first_few(failing_checks(stack).await?, "more checks fail");
    let unmatched = unmatched_in_a_scan(stack.context, &own).await?;
    Ok([checks, first_few(unmatched, "more rules or holds match nothing; `driftd check` lists them")]
        .concat())
}

pub(super) fn notes_on_children(judgement: &Judgement) -> Vec<String> {
    let mut by_kind: BTreeMap<&str, (BTreeSet<String>, &str)> = BTreeMap::new();
    for list in &judgement.unchecked {
        by_kind
            .entry(&list.kind)
            .or_insert((BTreeSet::new(), &list.reason))
            .0
            .insert(list.address.to_string());
    }
    let unchecked = by_kind.into_iter().map(|(kind, (parents, reason))| {
        format!("unchecked: {kind} of {}, so an addition there goes unseen: {reason}", listed(parents))
    });
    let mut notes = first_few(unchecked.collect(), "more kinds of children are unchecked");
    if !judgement.unmanaged.is_empty() {
        let parents: BTreeSet<String> =
            judgement.unmanaged.iter().map(|child| child.address.to_string()).collect();
        notes.push(format!(
            "unmanaged: {} on {}, from before driftd first looked or accepted since; see `driftd unmanaged`",
            count(judgement.unmanaged.len(), "object"),
            listed(parents)
        ));
    }
    notes
}

async fn failing_checks(stack: &OpenStack<'_>) -> Result<Vec<String>, OpError> {
    let (store, name) = (&stack.context.store, &stack.config.name);
    let mut failing = store.cached(name, FAILING_CHECKS).await?.unwrap_or_default();
    if failing.is_empty() && stack.checks.iter().all(|(_, checks)| checks.is_empty()) {
        return Ok(Vec::new());
    }
    let now = store.now().await?;
    for (mode, checks) in &stack.checks {
        let is_of_real = *mode == PlanMode::RefreshOnly;
        failing.retain(|address, _| checks.contains_key(address));
        for (address, result) in checks {
            match result {
                _ if !is_of_real && failing.get(address).is_some_and(|known| known.is_of_real) => {}
                CheckResult::NotEvaluated => {}
                CheckResult::Passed => _ = failing.remove(address),
                // The state may only lag behind real values that pass.
                CheckResult::Failed(_) if !is_of_real && passed_on_real(stack, address) => {}
                CheckResult::Failed(messages) => {
                    let message = stack.safe_text(&OpError::Failed(messages.join(" ")));
                    failing.insert(address.clone(), FailingCheck { message, seen_at: now, is_of_real });
                }
            }
        }
    }
    store.cache(name, FAILING_CHECKS, &failing).await?;
    let note = |(address, FailingCheck { message, seen_at, .. }): (String, FailingCheck)| {
        let mut note = format!("the block {address} fails");
        if seen_at != now {
            note += &seen_at.format(", as of %Y-%m-%d %H:%M UTC").to_string();
        }
        if message.is_empty() { note } else { format!("{note}: {message}") }
    };
    Ok(failing.into_iter().map(note).collect())
}

fn passed_on_real(stack: &OpenStack<'_>, address: &str) -> bool {
    let mut of_real = stack.checks.iter().filter(|(mode, _)| *mode == PlanMode::RefreshOnly);
    of_real.any(|(_, checks)| checks.get(address) == Some(&CheckResult::Passed))
}

fn first_few(mut notes: Vec<String>, rest: &str) -> Vec<String> {
    if notes.len() > MOST_NOTES + 1 {
        let more = notes.split_off(MOST_NOTES).len();
        notes.push(format!("{more} {rest}"));
    }
    notes
}
