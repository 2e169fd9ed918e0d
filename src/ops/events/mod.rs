//! Taking in audit events: who wrote to a watched resource is stored, and its subgraph's scan is queued.
//!
//! An event is never a verdict. Taking one in twice does no more than taking it in once, so a sender may
//! repeat whatever it has no answer to. `schedule/bursts` decides when the scan begins.

mod queue;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

pub use self::queue::QueueReader;
use super::OpError;
use super::blocking::compute;
use super::context::Context;
use crate::drift::audit::{AuditEvent, events_in};
use crate::drift::estate::survey::key_digest;
use crate::drift::model::attribution::Write;
use crate::graph::address::Address;
use crate::schedule::bursts::Cause;
use crate::store::graph::KeyedResource;

/// What came of some events. Only successful writes are counted.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Intake {
    /// Those that name a resource of a watched stack.
    pub taken: usize,
    /// Those that do, and had come before.
    pub repeated: usize,
    /// Those that name none.
    pub unmatched: usize,
    /// The subgraphs that are queued for a scan, by stack.
    pub queued: BTreeMap<String, BTreeSet<String>>,
}

/// An event, and one resource that it names.
struct Match<'a> {
    /// The event's place among the others.
    place: usize,
    write: &'a Write,
    resource: KeyedResource,
}

/// When this succeeds, the scans are queued durably. A document that holds no event is passed over.
pub async fn take_in(context: &Context, documents: &[Value]) -> Result<Intake, OpError> {
    let events: Vec<AuditEvent> = compute(|| documents.iter().flat_map(events_in).collect());
    let matches = find_resources(context, &events).await?;
    // First, so that the scan's alert has the name. But no scan waits for a name that cannot be stored.
    let recorded = record_writes(context, &matches).await;

    let mut by_stack: BTreeMap<&str, Vec<&Match<'_>>> = BTreeMap::new();
    for found in &matches {
        by_stack.entry(&found.resource.stack).or_default().push(found);
    }
    let (mut queued, mut new) = (BTreeMap::new(), BTreeSet::new());
    for (stack, matches) in by_stack {
        let subgraphs = queue_scans(context, stack, &matches, &mut new).await?;
        if !subgraphs.is_empty() {
            context.scans_queued.notify_one();
            tracing::info!(stack, subgraphs = subgraphs.len(), "an audit event has queued a scan");
            queued.insert(stack.to_owned(), subgraphs);
        }
    }
    recorded?;
    let matched = BTreeSet::from_iter(matches.iter().map(|found| found.place)).len();
    Ok(Intake { taken: new.len(), repeated: matched - new.len(), unmatched: events.len() - matched, queued })
}

/// In every configured stack that the sender reaches, even one that `--stack` leaves to another replica: they may share a queue.
async fn find_resources<'a>(context: &Context, events: &'a [AuditEvent]) -> Result<Vec<Match<'a>>, OpError> {
    let places_by_digest: BTreeMap<String, Vec<usize>> = compute(|| {
        let mut by_key: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (place, event) in events.iter().enumerate() {
            event.keys.iter().for_each(|key| by_key.entry(key).or_default().push(place));
        }
        by_key.into_iter().map(|(key, places)| (key_digest(key, &context.key), places)).collect()
    });
    let digests: Vec<&str> = places_by_digest.keys().map(String::as_str).collect();
    // An event can name a resource by several keys.
    let mut matches = BTreeMap::new();
    for resource in context.store.resources_with_keys(&digests).await? {
        let is_configured = context.config.stacks.iter().any(|entry| entry.may_hold(&resource.stack));
        if !is_configured || !context.reach.covers(&resource.stack) {
            continue;
        }
        for &place in places_by_digest.get(&resource.key_digest).into_iter().flatten() {
            if events[place].is_in(&resource.cloud) {
                let found = Match { place, write: &events[place].write, resource: resource.clone() };
                matches.insert((place, resource.stack.clone(), resource.address.clone()), found);
            }
        }
    }
    Ok(matches.into_values().collect())
}

/// Once for each state, however many of its names are watched.
async fn record_writes(context: &Context, matches: &[Match<'_>]) -> Result<(), OpError> {
    let mut by_state: BTreeMap<&str, BTreeMap<(&Address, &str), &Write>> = BTreeMap::new();
    for Match { write, resource, .. } in matches {
        by_state.entry(&resource.primary).or_default().insert((&resource.address, &write.id), write);
    }
    for (primary, writes) in by_state {
        let writes: Vec<(Address, Write)> =
            writes.into_iter().map(|((address, _), write)| (address.clone(), write.clone())).collect();
        context.record_writes(primary, &writes).await?;
    }
    Ok(())
}

/// Gives the subgraphs that it queued, and adds to `new` the places of the events that are no repeats.
async fn queue_scans(
    context: &Context,
    stack: &str,
    matches: &[&Match<'_>],
    new: &mut BTreeSet<usize>,
) -> Result<BTreeSet<String>, OpError> {
    let mut transaction = context.store.begin(stack).await?;
    let mut bursts = BTreeSet::new();
    for Match { place, write, resource } in matches {
        // The start and the end of a long operation may share an ID, and only the end may show in a read.
        let digest = context.key.digest(&format!("{} {} {}", write.id, write.by.at, resource.address));
        if transaction.note_event(&digest).await? {
            new.insert(*place);
            if let Some(cause) = Cause::of(write.by.how) {
                bursts.insert((resource.subgraph.clone(), cause));
            }
        }
    }
    for (subgraph, cause) in &bursts {
        transaction.add_to_burst(subgraph, *cause).await?;
    }
    transaction.commit().await?;
    Ok(bursts.into_iter().map(|(subgraph, _)| subgraph).collect())
}
