//! State against real, for the subgraphs that are due.
//!
//! Starting an engine costs far more than refreshing a resource, so subgraphs share a plan. A batch
//! that fails is split, so that one broken subgraph does not blind the rest.

use std::collections::{BTreeMap, BTreeSet};

use crate::drift::judge::{ProbeResult, siblings_by_parent};
use crate::engine::EngineError;
use crate::engine::diagnostics::{Diagnostic, Failure};
use crate::engine::plan::{Partial, PlanMode};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::schedule::timetable::is_throttling;
use crate::ops::session::Session;
use crate::text::{count, listed};

/// After so many batches, those that still fail are reported whole.
const MOST_BATCHES: usize = 16;
/// An address that no root has. A plan of it fails only if every plan would.
const NOTHING: &str = "driftd_nothing.nothing";

#[derive(Default)]
pub(super) struct Probed {
    pub probed: ProbeResult,
    /// Subgraphs with the cause.
    pub failed: BTreeMap<String, String>,
}

impl Session<'_> {
    pub(super) async fn probe(&mut self, subgraphs: Vec<String>) -> Result<Probed, OpError> {
        let (mut probed, mut batches, mut tried) = (Probed::default(), vec![subgraphs], 0);
        while let Some(batch) = batches.pop() {
            tried += 1;
            let members = self.members_of(&batch);
            self.progress(&format!(
                "probing {} in {}",
                count(members.len(), "resource"),
                count(batch.len(), "subgraph")
            ));
            let failure = match self.refresh(&members, &mut probed.probed).await {
                Ok(unseen) => {
                    let with_unseen = unseen
                        .iter()
                        .filter_map(|address| Some((self.partition.subgraph_of.get(address)?, address)));
                    let with_unseen = with_unseen.filter(|(name, _)| batch.contains(name));
                    probed.failed.extend(with_unseen.map(|(name, address)| {
                        (name.clone(), format!("the plan says nothing about {address}"))
                    }));
                    continue;
                }
                Err(EngineError::Failed(failure)) => failure,
                Err(other) => return Err(other.into()),
            };
            if is_throttling(&failure.to_string()) {
                // Smaller batches would only be more requests.
                let (waiting, cause) =
                    (batch.into_iter().chain(batches.into_iter().flatten()), self.safe_text(&failure));
                probed.failed.extend(waiting.map(|name| (name, cause.clone())));
                break;
            }
            let blamed = self.blamed(&batch, &failure);
            if tried == 1 && blamed.is_empty() && batch.len() > 1 {
                self.preview(PlanMode::RefreshOnly, &[NOTHING.to_owned()], Partial::Refuse).await?;
            }
            let (rest, mut failed) =
                if blamed.is_empty() { self.split(batch, &failure) } else { (vec![batch], blamed) };
            for mut part in rest {
                part.retain(|name| !failed.contains_key(name));
                if tried + batches.len() >= MOST_BATCHES {
                    failed.extend(part.into_iter().map(|name| (name, self.safe_text(&failure))));
                } else if !part.is_empty() {
                    batches.push(part);
                }
            }
            probed.failed.append(&mut failed);
        }
        Ok(probed)
    }

    /// Refreshes `members` into `probed`, and returns those that the plan left out.
    pub(in crate::ops) async fn refresh(
        &mut self,
        members: &BTreeSet<Address>,
        probed: &mut ProbeResult,
    ) -> Result<Vec<Address>, EngineError> {
        let targeted = self.with_siblings(members);
        let saved = match self.preview_members(PlanMode::RefreshOnly, &targeted, Partial::Refuse).await {
            // New code can make a refresh-only plan fail where a normal one works, and that has the drift too.
            Err(EngineError::Failed(failure)) if !failure.errors.iter().all(is_about_the_cloud) => {
                let stand_in = self.preview_members(PlanMode::Normal, &targeted, Partial::Refuse).await;
                stand_in.map_err(|error| {
                    if matches!(error, EngineError::Failed(_)) { failure.into() } else { error }
                })?
            }
            outcome => outcome?,
        };
        self.confirm_probed_deletions(saved.as_ref(), &targeted).await?;
        Ok(probed.add(saved.into_plan(), &targeted))
    }

    /// Adds the siblings that a plan of `members` alone did not refresh, without which an edit to one of
    /// them would read as drift on its parent too.
    pub(in crate::ops) async fn see_siblings(
        &mut self,
        members: &BTreeSet<Address>,
        probed: &mut ProbeResult,
    ) -> Result<(), EngineError> {
        let (unseen, mut around) = (&self.with_siblings(members) - members, ProbeResult::default());
        if !unseen.is_empty() {
            self.refresh(&unseen, &mut around).await?;
        }
        probed.seen.extend(around.seen.into_iter().filter(|(address, _)| unseen.contains(address)));
        Ok(())
    }

    pub(super) fn members_of<'n>(
        &self,
        subgraphs: impl IntoIterator<Item = &'n String>,
    ) -> BTreeSet<Address> {
        subgraphs.into_iter().filter_map(|name| self.partition.members.get(name)).flatten().cloned().collect()
    }

    pub(super) fn with_siblings(&self, members: &BTreeSet<Address>) -> BTreeSet<Address> {
        if self.partition.subgraph_of.keys().eq(members) {
            return members.clone();
        }
        let all = self.siblings.get_or_init(|| siblings_by_parent(&self.state, self.knowledge.rules));
        let siblings = members.iter().filter_map(|member| all.get(member)).flatten();
        members.iter().chain(siblings).cloned().collect()
    }

    /// The subgraphs that cannot be planned without a resource that an error names.
    fn blamed(&self, batch: &[String], failure: &Failure) -> BTreeMap<String, String> {
        let blame = |name: &String| {
            let needed = self.graph.with_dependencies(&self.with_siblings(&self.members_of([name])));
            let own = failure
                .narrowed(|error| error.resource().is_some_and(|resource| needed.contains(&resource)))?;
            Some((name.clone(), self.safe_text(&own)))
        };
        batch.iter().filter_map(blame).collect()
    }

    /// Halves a batch whose errors name none of its resources, unless all of it must fail alike.
    fn split(
        &self,
        mut batch: Vec<String>,
        failure: &Failure,
    ) -> (Vec<Vec<String>>, BTreeMap<String, String>) {
        let providers = |name: &String| -> BTreeSet<String> {
            let instances =
                self.members_of([name]).into_iter().filter_map(|member| self.state.instances.get(&member));
            instances.map(|instance| instance.provider.clone()).collect()
        };
        batch.sort_by_cached_key(providers);
        let first = batch.first().map(providers);
        let cut = match failure.errors.iter().all(Diagnostic::is_about_a_provider) {
            true => batch.partition_point(|name| Some(providers(name)) == first),
            false => batch.len().div_ceil(2),
        };
        if cut == batch.len() {
            tracing::debug!("no part of {} can be planned", listed(batch.iter()));
            return (Vec::new(), batch.into_iter().map(|name| (name, self.safe_text(failure))).collect());
        }
        let second = batch.split_off(cut);
        (vec![batch, second], BTreeMap::new())
    }
}

/// A provider could not log in or read an object, which any kind of plan would run into.
fn is_about_the_cloud(error: &Diagnostic) -> bool {
    error.is_about_a_provider() || error.resource().is_some_and(|resource| resource.is_managed())
}
