//! One pass over a stack: snapshot, lock, probe, explain, validate, record, revert.

use std::collections::BTreeSet;

use super::ScanRequest;
use super::choose_reverts::{Chosen, announce_contested, choose_reverts};
use super::notes::{notes, notes_on_children};
use super::outcomes::Outcomes;
use super::report::DraftReport;
use super::revert::revert;
use super::validate::{Validated, validate};
use crate::drift::judge::ProbeResult;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::report::Status;
use crate::engine::EngineError;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::apply::recovery::Interrupted;
use crate::ops::attribution::Inquiry;
use crate::ops::deploy_watch::DeployWatch;
use crate::ops::error::Unscrubbed;
use crate::ops::ledger::Ledger;
use crate::ops::ledger::locks::lock_for_reading;
use crate::ops::observe::children::note_children;
use crate::ops::observe::probe::{Probed, probe};
use crate::ops::observe::{Judged, Observation, explain_and_tell, observe};
use crate::ops::snapshot::{Snapshot, take_snapshot};
use crate::ops::stack::OpenStack;
use crate::store::leases::Lease;

/// How often a scan probes again what an overlapping scan has recorded otherwise.
const MOST_REPROBES: usize = 2;

pub struct Pass<'p, 'a> {
    pub stack: &'p mut OpenStack<'a>,
    pub request: &'p ScanRequest,
    pub draft: &'p mut DraftReport,
}

impl<'a> Pass<'_, 'a> {
    pub async fn run(mut self) -> Result<(), Unscrubbed> {
        let (snapshot, mut watch, interrupted) = self.snapshot().await?;
        let (snapshot, watch) = (&snapshot, &mut watch);
        let Some(lease) = self.lock(snapshot).await? else { return Ok(()) };
        let to_revert = async {
            let Some((probed, scope)) = self.probe(snapshot, watch).await? else { return Ok(Vec::new()) };
            let mut inquiry = Inquiry::new(self.stack.context, snapshot, self.request.pursuits.as_ref());
            let explained = self.explain(snapshot, probed, scope, &mut inquiry).await?;
            let Some(validated) = self.validate(snapshot, watch, explained).await? else {
                return Ok(Vec::new());
            };
            self.record(snapshot, watch, &lease, validated, &interrupted, inquiry).await
        }
        .await;
        lease.release().await;
        if let Err(Unscrubbed::Engine(EngineError::Failed(_))) = to_revert {
            watch.blame_a_deploy(self.stack, snapshot).await?;
        }
        let reverted = revert(self.stack, snapshot, watch, to_revert?).await?;
        self.draft.report.findings.extend(reverted);
        Ok(())
    }

    /// Also selects the subgraphs, with those of any apply that was interrupted.
    async fn snapshot(&mut self) -> Result<(Snapshot<'a>, DeployWatch, Interrupted), Unscrubbed> {
        let (stack, report) = (&mut *self.stack, &mut self.draft.report);
        report.engine = Some(stack.root.binary.to_string());
        stack.context.clear_up_after_crashes().await?;
        // Before the lock is checked, which may be one that they left.
        let mut interrupted = Interrupted::find(stack, &mut report.notes).await?;
        let watch = DeployWatch::check_backend_lock(stack).await?;
        let snapshot = take_snapshot(stack).await?;
        if snapshot.has_new_names {
            interrupted = Interrupted::find(stack, &mut report.notes).await?;
            report.notes.dedup();
        }
        // The state may have turned out to be the other engine's.
        report.engine = Some(stack.root.binary.to_string());
        for provider in stack.root.providers() {
            report.notes.extend(stack.knowledge.rules.doubts(&provider.source, &provider.version));
        }
        report.notes.extend(interrupted.review_leftovers(stack, &snapshot).await?);
        self.draft.outcomes = Outcomes::select(&self.request.selection, &snapshot, interrupted.resources())?;
        Ok((snapshot, watch, interrupted))
    }

    /// Takes read locks on the subgraphs that nobody is writing, and defers the others.
    async fn lock(&mut self, snapshot: &Snapshot<'_>) -> Result<Option<Lease>, OpError> {
        let outcomes = &mut self.draft.outcomes;
        lock_for_reading(self.stack, snapshot, |held| {
            outcomes.defer_locked(snapshot, held);
            outcomes.undecided()
        })
        .await
    }

    /// Also lists their children, and gives the resources that are left to judge. None if no subgraph could be probed.
    async fn probe(
        &mut self,
        snapshot: &Snapshot<'_>,
        watch: &mut DeployWatch,
    ) -> Result<Option<(ProbeResult, BTreeSet<Address>)>, Unscrubbed> {
        let Probed { result: mut probed, failed, read_directly } =
            probe(self.stack, snapshot, self.draft.outcomes.undecided()).await?;
        self.draft.report.read_directly = read_directly;
        if !failed.is_empty() {
            watch.blame_a_deploy(self.stack, snapshot).await?;
        }
        for (subgraphs, error) in failed {
            self.draft.fail_subgraphs(&subgraphs, &error);
        }
        let scope = snapshot.members_of(self.draft.outcomes.undecided());
        self.draft.report.list_calls = note_children(self.stack, snapshot, &scope, &mut probed).await;
        Ok(if scope.is_empty() { None } else { Some((probed, scope)) })
    }

    /// The audit logs are asked meanwhile who made what is new.
    async fn explain(
        &mut self,
        snapshot: &Snapshot<'_>,
        probed: ProbeResult,
        scope: BTreeSet<Address>,
        inquiry: &mut Inquiry<'_>,
    ) -> Result<(Observation, Judged), Unscrubbed> {
        let (stack, began) = (&mut *self.stack, snapshot.revision);
        let (observation, judged) =
            explain_and_tell(stack, snapshot, probed, scope, None, began, |stack, new| {
                inquiry.ask(stack, new)
            })
            .await?;
        inquiry.cover(stack, &judged.judgement, &observation.scope);
        Ok((observation, judged))
    }

    async fn validate(
        &mut self,
        snapshot: &Snapshot<'_>,
        watch: &mut DeployWatch,
        explained: (Observation, Judged),
    ) -> Result<Option<Validated>, Unscrubbed> {
        validate(self.stack, snapshot, watch, &mut self.draft.outcomes, explained).await
    }

    /// Commits the findings with their alerts, and gives those to revert.
    async fn record(
        &mut self,
        snapshot: &Snapshot<'_>,
        watch: &mut DeployWatch,
        lease: &Lease,
        Validated { mut observation, mut judged, undeployed }: Validated,
        interrupted: &Interrupted,
        mut inquiry: Inquiry<'_>,
    ) -> Result<Vec<TrackedFinding>, Unscrubbed> {
        let (stack, report) = (&*self.stack, &mut self.draft.report);
        let rates_by_author = stack.knowledge.rules.name_authors();
        if inquiry.store_writes().await? && rates_by_author {
            judged = None;
        }
        let mut pending = Ledger::of(stack, snapshot, watch).begin(&observation, judged).await?;
        pending.fence(lease).await?;
        inquiry.note(&mut pending.judgement);
        let mut disputed = std::mem::take(&mut pending.disputed);
        observation.scope.retain(|address| !disputed.contains(address));
        if snapshot.primary.has_the_say || pending.is_overtaken().await? {
            self.draft.undeployed = Some(undeployed);
        }
        let was_seen = |address: &Address| observation.scope.contains(address) || !snapshot.has(address);
        for note in interrupted.record_outcomes(&mut pending, was_seen).await? {
            tracing::warn!("{}: {note}", stack.config.name);
            report.notes.push(note);
        }
        let mut chosen = Chosen::default();
        if self.request.revert || (stack.context.config.revert.auto && stack.config.is_configured()) {
            chosen = choose_reverts(stack, snapshot, watch, &observation, &mut pending).await?;
        }
        // What was seen takes as much memory as what is about to be stored.
        let problem = observation.code.problem.take();
        drop(observation);
        let judgement = pending.commit().await?;

        let has_drift = judgement.open.iter().any(|tracked| tracked.finding.is_open_drift());
        report.notes.extend(watch.note(stack, has_drift).await?);
        report.notes.extend(notes(stack, snapshot).await?);
        report.notes.extend(notes_on_children(&judgement));
        report.noise_count = judgement.noise.len();
        announce_contested(stack, chosen.contested, &judgement).await?;
        let conclusion = inquiry.conclude(stack, &judgement.open, &chosen.goals).await?;
        report.notes.extend(conclusion.notes);
        if rates_by_author {
            disputed.extend(conclusion.newly_attributed);
        }
        (report.unmanaged, report.unchecked) = (judgement.unmanaged, judgement.unchecked);
        if self.request.list_noise {
            report.noise = judgement.noise;
        }
        if let Some(problem) = &problem {
            self.draft.fail(problem);
        }
        self.resolve_disputes(snapshot, watch, lease, disputed).await?;
        self.draft.outcomes.end_the_rest(Status::Clean, None);
        Ok(chosen.goals)
    }

    /// Decides what an overlapping scan saw otherwise, with a probe that is later than both. A finding that a rule
    /// may rate by its author is probed again too, once that is known.
    async fn resolve_disputes(
        &mut self,
        snapshot: &Snapshot<'_>,
        watch: &mut DeployWatch,
        lease: &Lease,
        mut disputed: BTreeSet<Address>,
    ) -> Result<(), Unscrubbed> {
        for _ in 0..MOST_REPROBES {
            disputed = &disputed & &snapshot.members_of(self.draft.outcomes.undecided());
            if disputed.is_empty() {
                return Ok(());
            }
            self.stack.progress("probing again what is in doubt");
            let explained = observe(self.stack, snapshot, disputed.iter()).await?;
            let Some(validated) = self.validate(snapshot, watch, explained).await? else { return Ok(()) };
            let ledger = Ledger::of(self.stack, snapshot, watch);
            let mut pending = ledger.begin(&validated.observation, validated.judged).await?;
            pending.fence(lease).await?;
            disputed = std::mem::take(&mut pending.disputed);
            announce_contested(self.stack, Vec::new(), &pending.commit().await?).await?;
        }
        self.draft.outcomes.defer_those_of(
            snapshot,
            &disputed,
            "other scans kept seeing these resources otherwise",
        );
        Ok(())
    }
}
