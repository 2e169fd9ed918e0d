//! The evaluated code of the resources whose verdict turns on it. It does not depend on real, so it is cached
//! until the code, the variables or the state moves.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::drift::judge::{EvaluatedCode, evaluable_together};
use crate::engine::EngineError;
use crate::engine::plan::{Partial, PlanMode};
use crate::graph::address::Address;
use crate::graph::targets::MOST_BYTES;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::store::caches::Cache;
use crate::text::count;

const EVALUATED_CODE: Cache<Cached> = Cache::named("evaluated code");
/// Code can read what no fingerprint covers.
const CACHED_FOR: TimeDelta = TimeDelta::hours(6);
/// The rest waits for a later scan, and is judged by what its block shows meanwhile.
const MOST_PLANS: usize = 8;

#[derive(Serialize, Deserialize)]
struct Cached {
    #[serde(flatten)]
    stamp: Stamp,
    code: EvaluatedCode,
}

/// Has all of `wanted` that the engine can plan, and what earlier scans evaluated.
pub(super) async fn evaluate(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    wanted: &BTreeSet<Address>,
) -> Result<EvaluatedCode, Unscrubbed> {
    let (store, name) = (&stack.context.store, &stack.config.name);
    let stamp = Stamp::now(stack, snapshot, "").await?;
    let mut cached = (store.cached(name, EVALUATED_CODE).await?)
        .filter(|cached| stamp.is_met_by(&cached.stamp, CACHED_FOR))
        .unwrap_or(Cached { stamp, code: EvaluatedCode::default() });
    let mut missing: BTreeSet<Address> =
        wanted.iter().filter(|address| !cached.code.has(address)).cloned().collect();
    if missing.is_empty() {
        return Ok(cached.code);
    }

    stack.progress(&format!("evaluating the code of {}", count(missing.len(), "resource")));
    for _ in 0..MOST_PLANS {
        let batch = within_a_command_line(evaluable_together(&missing, &snapshot.state));
        if batch.is_empty() {
            break;
        }
        missing.retain(|address| !batch.contains(address));
        let targets: Vec<String> = batch.iter().map(Address::to_string).collect();
        match stack.preview_targets(&snapshot.state, PlanMode::Evaluate, &targets, Partial::Keep).await {
            Err(EngineError::Failed(failure)) => {
                tracing::warn!("{name}: the code could not be evaluated: {}", stack.safe_text(&failure));
            }
            outcome => cached.code.add(outcome?.as_ref(), &batch, &stack.knowledge),
        }
    }
    store.cache(name, EVALUATED_CODE, &cached).await?;
    Ok(cached.code)
}

/// Each address stands there twice, to be targeted and to be replaced.
fn within_a_command_line(addresses: BTreeSet<Address>) -> BTreeSet<Address> {
    let mut bytes = 0;
    let fits = |address: &Address| {
        bytes += 2 * address.to_string().len();
        bytes <= MOST_BYTES
    };
    addresses.into_iter().take_while(fits).collect()
}
