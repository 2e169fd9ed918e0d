//! A probe without the engine, as far as the providers answer just as they did in its last one.
//!
//! Whatever differs, fails or is in doubt is left to the engine, which stays the only one to say what an answer means.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::deletions::confirm_probed_deletions;
use crate::drift::judge::ProbeResult;
use crate::drift::plan::Plan;
use crate::drift::recording::{Probe, Recording, Scope};
use crate::engine::EngineError;
use crate::engine::fastpath::reader::Reader;
use crate::engine::fastpath::recordings::{Premise, Recordings};
use crate::engine::fastpath::tape::Call;
use crate::engine::plan::{Partial, PlanMode, Preview};
use crate::graph::address::Address;
use crate::ops::blocking::compute;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::text::count;

/// One scan's use of its stack's recording.
pub(super) struct DirectReads {
    shelf: Recordings,
    premise: Premise,
    recording: Recording<Call>,
    has_recorded: bool,
}

/// What is known before the engine probes the rest.
#[derive(Default)]
pub(super) struct Standing {
    /// The resources that need no further plan.
    resources: BTreeSet<Address>,
    /// Those of them that no plan of this scan has read.
    read_directly: BTreeSet<Address>,
    targeted: BTreeSet<Address>,
    plan: Plan,
}

impl DirectReads {
    /// None where they are off. From now on the engine's probes are taped.
    pub async fn begin(
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        members: &BTreeSet<Address>,
    ) -> Result<Option<(DirectReads, Standing)>, EngineError> {
        let Some(shelf) = stack.context.recordings.clone() else { return Ok(None) };
        let limit =
            TimeDelta::from_std(stack.context.config.fast_path.direct_reads_for.0).unwrap_or_default();
        shelf.forget_those_before(snapshot.read_at - limit);
        if limit.is_zero() {
            return Ok(None);
        }
        let Some(reader) = stack.root.reader().await else {
            shelf.forget(&stack.config.name);
            return Ok(None);
        };
        let premise = Premise { state: snapshot.text_digest.clone(), root: reader.premise };
        let recording = shelf.take(&stack.config.name, &premise);
        let mut reads = DirectReads { shelf, premise, recording, has_recorded: false };
        stack.root.tape_probes(true);

        let scope = scope_of(snapshot, snapshot.with_siblings(members));
        let mut standing = None;
        if !reads.recording.is_overdue(&scope, snapshot.read_at, limit) {
            standing = reads.read(stack, snapshot, &scope, reader).await?;
        }
        Ok(Some((reads, standing.unwrap_or_default())))
    }

    /// For a refresh-only plan whose deletions have held up. Gives what it has made a record of.
    pub fn record(
        &mut self,
        stack: &OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        preview: &Preview,
        targeted: &BTreeSet<Address>,
    ) -> BTreeSet<Address> {
        // A tape with no call on it is no use to a stack that has no other.
        let has_begun = self.recording.last_probed_at().is_some();
        let Some(tape) = preview.tape().filter(|tape| has_begun || !tape.is_empty()) else {
            return BTreeSet::new();
        };
        let (scope, opened_ephemerals) = (&scope_of(snapshot, targeted.clone()), tape.opened_ephemerals);
        let probe = Probe { plan: preview.as_ref(), scope, began: snapshot.read_at, opened_ephemerals };
        self.has_recorded = true;
        compute(|| self.recording.take_in(&probe, &stack.context.key, |at, object| tape.reads_of(at, object)))
    }

    /// Keeps the recording for the next scan, unless the code moved while the engine ran.
    pub async fn end(self, stack: &mut OpenStack<'_>) {
        stack.root.tape_probes(false);
        if self.has_recorded && stack.root.reader().await.is_none_or(|now| now.premise != self.premise.root) {
            return;
        }
        let (name, most_bytes) = (&stack.config.name, stack.context.config.fast_path.recordings_bytes());
        if !self.shelf.keep(name, self.premise, self.recording, most_bytes) {
            tracing::info!("{name}: there is no room for its recording; raise fast_path.memory_budget");
        }
    }

    /// None if the engine must probe it all.
    async fn read(
        &mut self,
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        scope: &Scope<'_>,
        mut reader: Reader,
    ) -> Result<Option<Standing>, EngineError> {
        self.recording.void(&compute(|| reader.sources.with_unlisted_provider_inputs(&snapshot.state)));
        let first = self.recording.for_the_engine(scope);
        if scope.targeted.is_subset(&(&first | &self.recording.doubted(scope))) {
            return Ok(None);
        }
        let fresh = self.probe_first(stack, snapshot, &first).await?;
        self.recording.void(first.difference(&fresh));

        stack.progress(&format!("reading {} directly", count(scope.targeted.len(), "resource")));
        // Data sources go first, since one that has moved may have configured a provider.
        for is_managed in [false, true] {
            let mut unread = &(&self.recording.wanted(scope) - &self.recording.doubted(scope)) - &fresh;
            unread.retain(|address| address.is_managed() == is_managed);
            self.confirm(&mut reader, snapshot, unread).await?;
        }
        stack.root.finish_reading(reader);

        let doubted = self.recording.doubted(scope);
        let mut resources = &self.recording.wanted(scope) - &doubted;
        if !doubted.is_empty() {
            // A data source that only doubted resources use may have been asked the wrong question.
            let managed = resources.iter().filter(|address| address.is_managed());
            let used = BTreeSet::from_iter(snapshot.graph.with_dependencies(managed));
            resources.retain(|address| used.contains(address));
        }
        let targeted = &scope.targeted & &resources;
        let plan = compute(|| self.recording.plan(&resources)).filter(|_| !targeted.is_empty());
        let Some(mut plan) = plan else { return Ok(None) };
        stack.learn_plan(&plan).await;
        let in_code: BTreeSet<Address> = plan.moves().map(|(_, to)| to.clone()).collect();
        plan.objects.retain(|address, _| resources.contains(address) || in_code.contains(address));
        match confirm_probed_deletions(stack, snapshot, &plan, &targeted).await {
            Err(EngineError::Failed(_)) => {
                self.recording.void(plan.drift.keys());
                return Ok(None);
            }
            outcome => outcome?,
        }
        if scope.is_whole && doubted.is_empty() {
            stack.checks.push((PlanMode::RefreshOnly, std::mem::take(&mut plan.checks)));
        }
        Ok(Some(Standing { read_directly: &targeted - &fresh, resources, targeted, plan }))
    }

    /// A failure is left for the usual probe to repeat, and to blame on a subgraph.
    async fn probe_first(
        &mut self,
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        first: &BTreeSet<Address>,
    ) -> Result<BTreeSet<Address>, EngineError> {
        if first.is_empty() {
            return Ok(BTreeSet::new());
        }
        let probing = async {
            let preview =
                stack.preview(&snapshot.state, PlanMode::RefreshOnly, first, Partial::Refuse).await?;
            confirm_probed_deletions(stack, snapshot, preview.as_ref(), first).await.map(|()| preview)
        };
        match probing.await {
            Err(EngineError::Failed(_)) => Ok(BTreeSet::new()),
            outcome => Ok(self.record(stack, snapshot, &outcome?, first)),
        }
    }

    async fn confirm(
        &mut self,
        reader: &mut Reader,
        snapshot: &Snapshot<'_>,
        addresses: BTreeSet<Address>,
    ) -> Result<(), EngineError> {
        let reads: Vec<_> = addresses.iter().filter_map(|at| self.recording.reads(at)).cloned().collect();
        let mut are_same = reader.confirm(&reads).await?.into_iter();
        for address in &addresses {
            if self.recording.reads(address).is_none() || are_same.next() == Some(true) {
                self.recording.confirm(address, snapshot.read_at);
            } else {
                self.recording.void([address]);
            }
        }
        Ok(())
    }
}

impl Standing {
    /// What the engine must probe for these members. Drift in what they depend on can explain their own.
    pub fn left_of(&self, members: &BTreeSet<Address>, snapshot: &Snapshot<'_>) -> BTreeSet<Address> {
        if self.targeted.is_empty() {
            return members.clone();
        }
        let read = snapshot.graph.with_dependencies(&snapshot.with_siblings(members)).into_iter();
        read.filter(|address| address.is_managed() && !self.resources.contains(address)).collect()
    }

    /// What the engine has seen since is later, and stands.
    pub fn add_to(mut self, probed: &mut ProbeResult) -> BTreeSet<Address> {
        self.read_directly.retain(|address| !probed.seen.contains_key(address));
        if !self.targeted.is_empty() {
            let later = std::mem::take(&mut probed.seen);
            probed.add(self.plan, &self.targeted);
            probed.seen.extend(later);
        }
        self.read_directly
    }
}

fn scope_of<'s>(snapshot: &'s Snapshot<'_>, targeted: BTreeSet<Address>) -> Scope<'s> {
    let read = snapshot.graph.with_dependencies(&targeted).into_iter().collect();
    let is_whole = snapshot.partition.subgraph_of.keys().all(|address| targeted.contains(address));
    Scope { state: &snapshot.state, targeted, read, is_whole }
}
