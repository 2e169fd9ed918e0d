//! Pointing out a user's rules and holds that can match nothing. It starts no engine: the other stacks are
//! taken as their last scans left them, and nothing is said of a rule while one that it may be for is unknown.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};

use super::OpError;
use super::context::Context;
use super::stack::schemas::SCHEMAS;
use crate::config::stack::Stack;
use crate::drift::rules::reach::{Inventory, Reach, hold_problem};
use crate::store::caches::Cache;

/// When the rules with this digest were last found to have their matches in other stacks.
const MATCHED_ELSEWHERE: Cache<(String, DateTime<Utc>)> = Cache::named("rules matched elsewhere");
/// So that each scan of one of many stacks does not read all the others.
const TRUSTED_FOR: TimeDelta = TimeDelta::hours(6);

/// For a scan's notes. A rule for other stacks alone is left to their scans.
pub async fn unmatched_in_a_scan(context: &Context, own: &Inventory) -> Result<Vec<String>, OpError> {
    let mut notes = unmatched_holds(context, own).await?;
    let mut doubtful: Vec<&Reach> = context.config.rules.reaches().iter().collect();
    let watched = watched_names(context).await?;
    doubtful.retain(|reach| {
        let is_anothers = !reach.concerns(&own.stack) && watched.iter().any(|name| reach.concerns(name));
        !is_anothers && reach.problem(&[own]).is_some()
    });
    if doubtful.is_empty() {
        return Ok(notes);
    }
    let (digest, now) = (context.key.digest(&format!("{doubtful:?}")), context.store.now().await?);
    let known = context.store.cached(&own.stack, MATCHED_ELSEWHERE).await?;
    if known.is_some_and(|(of_rules, at)| of_rules == digest && now - at < TRUSTED_FOR) {
        return Ok(notes);
    }
    let (problems, has_seen_all) = look_further(context, doubtful, &[own]).await?;
    if problems.is_empty() && has_seen_all {
        context.store.cache(&own.stack, MATCHED_ELSEWHERE, &(digest, now)).await?;
    }
    notes.extend(problems);
    Ok(notes)
}

/// `at_hand` are the stacks that have just been read.
pub async fn unmatched_rules(context: &Context, at_hand: &[&Inventory]) -> Result<Vec<String>, OpError> {
    Ok(look_further(context, context.config.rules.reaches().iter().collect(), at_hand).await?.0)
}

pub async fn unmatched_holds(context: &Context, own: &Inventory) -> Result<Vec<String>, OpError> {
    let mut holds = context.store.holds(Some(&own.stack)).await?;
    holds.retain(|hold| !own.addresses.iter().any(|address| hold.address.matches(address)));
    if holds.is_empty() {
        return Ok(Vec::new());
    }
    // A finding can be about what the state has dropped, or has at another address.
    let findings = context.store.open_findings(Some(&own.stack)).await?;
    let addresses = own.addresses.iter().chain(findings.iter().map(|finding| &finding.address));
    Ok(holds.iter().filter_map(|hold| hold_problem(hold, addresses.clone())).collect())
}

/// The problems, and whether every stack that bears on these rules was known.
async fn look_further(
    context: &Context,
    mut reaches: Vec<&Reach>,
    at_hand: &[&Inventory],
) -> Result<(Vec<String>, bool), OpError> {
    reaches.retain(|reach| reach.problem(at_hand).is_some());
    let listed = context.listed_stacks();
    let is_listed = |entry: &Stack| listed.iter().any(|stack| stack.entry == entry.name);
    if !context.config.stacks.iter().all(is_listed) {
        return Ok((Vec::new(), false));
    }
    let (mut others, mut has_seen_all) = (Vec::new(), true);
    for name in watched_names(context).await? {
        if at_hand.iter().any(|own| own.stack == name) || !reaches.iter().any(|reach| reach.concerns(&name)) {
            continue;
        }
        let inventory = last_inventory(context, name).await?;
        if inventory.addresses.is_empty() {
            reaches.retain(|reach| !reach.concerns(&inventory.stack));
            has_seen_all = false;
        } else {
            reaches.retain(|reach| reach.problem(&[&inventory]).is_some());
            others.push(inventory);
        }
    }
    let all: Vec<&Inventory> = at_hand.iter().copied().chain(&others).collect();
    Ok((reaches.iter().filter_map(|reach| reach.problem(&all)).collect(), has_seen_all))
}

/// The configured stacks and the folders that have been scanned, each by its primary name.
async fn watched_names(context: &Context) -> Result<BTreeSet<String>, OpError> {
    if context.config.rules.reaches().is_empty() {
        return Ok(BTreeSet::new());
    }
    let records = context.store.stacks().await?;
    let primary_of = |name: String| {
        let record = records.iter().find(|record| record.name == name);
        record.and_then(|record| record.primary.clone()).unwrap_or(name)
    };
    let folders =
        records.iter().filter(|record| !record.location.is_empty()).map(|record| record.name.clone());
    Ok(context.listed_stacks().into_iter().map(|stack| stack.name).chain(folders).map(primary_of).collect())
}

async fn last_inventory(context: &Context, stack: String) -> Result<Inventory, OpError> {
    Ok(Inventory {
        addresses: context.store.subgraph_of(&stack).await?.into_keys().collect(),
        schemas: context.store.cached(&stack, SCHEMAS).await?.unwrap_or_default().1,
        stack,
    })
}
