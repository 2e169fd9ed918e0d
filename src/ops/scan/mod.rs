//! One pass over a stack: snapshot, lock, probe, explain, validate, judge, act.
//!
//! A scan holds read locks on its subgraphs and never the backend's lock. Whatever goes wrong ends
//! up in the report, and leaves the open findings open.
//!
//! `probe` holds state against real, `code` state against code, and `normal_plan` real against code.
//! `look` takes those to recorded findings, for answers as for scans.

mod alias;
mod code;
mod deletions;
pub(super) mod look;
mod neighbours;
mod normal_plan;
mod probe;
mod second_look;
mod validate;

use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;

use self::validate::Validated;
use super::OpError;
use super::answer::apply::Intent;
use super::blocking::on_own_thread;
use super::context::Context;
use super::session::Session;
use crate::config::stack::Stack;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::drift::model::report::{StackReport, Status, SubgraphReport};
use crate::engine::EngineError;
use crate::graph::address::Address;
use crate::graph::locks::{LockSet, Purpose, WHOLE_GRAPH};
use crate::store::leases::Lease;
use crate::text::listed;

/// How often a scan probes again what an overlapping scan has recorded otherwise.
const MOST_REPROBES: usize = 2;

#[derive(Debug, Clone, Default)]
pub struct ScanRequest {
    pub selection: Selection,
    /// Revert low-severity drift, within the configured limits. `[revert] auto` implies it, for a
    /// configured stack only.
    pub revert: bool,
    pub list_noise: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Selection {
    #[default]
    All,
    Named(Vec<String>),
    /// All but these, which are not due. So a subgraph that is new in this snapshot is scanned.
    AllBut(BTreeSet<String>),
}

impl Selection {
    /// Those of the `known` subgraphs that it means. A name that is not among them is an error.
    pub fn among<'a>(&self, known: impl Iterator<Item = &'a String> + Clone) -> Result<Vec<String>, OpError> {
        if let Selection::Named(names) = self
            && let Some(unknown) = names.iter().find(|name| !known.clone().any(|known| known == *name))
        {
            return Err(OpError::NotFound(format!(
                "there is no subgraph called {unknown}; there are: {}",
                listed(known)
            )));
        }
        Ok(known.filter(|name| self.includes(name)).cloned().collect())
    }

    fn includes(&self, subgraph: &String) -> bool {
        match self {
            Selection::All => true,
            Selection::Named(names) => names.contains(subgraph),
            Selection::AllBut(names) => !names.contains(subgraph),
        }
    }
}

/// None when the request was for what is due, and nothing is.
pub async fn scan(context: &Context, stack: &Stack, request: &ScanRequest) -> Option<StackReport> {
    let (context, stack, request) = (context.clone(), stack.clone(), request.clone());
    on_own_thread(async move { scan_here(&context, &stack, &request).await }).await?
}

async fn scan_here(context: &Context, stack: &Stack, request: &ScanRequest) -> Option<StackReport> {
    let started = context.store.now().await.unwrap_or_else(|_| Utc::now());
    let mut pass = Pass {
        request,
        report: StackReport::begun(&stack.name, started),
        subgraphs: BTreeMap::new(),
        is_partial: false,
        undeployed: None,
    };
    let stack = &context.pinned(stack).await;
    pass.report.commit = stack.pin().map(|pin| pin.commit.clone());
    let outcome = match Session::open(context, stack).await {
        Ok(mut session) => {
            let outcome = pass.run(&mut session).await;
            pass.report.notes.extend(session.take_fast_path_notes());
            session.safely(outcome)
        }
        Err(error) => Err(error),
    };
    if outcome.is_ok() && pass.subgraphs.is_empty() {
        return None;
    }
    if let Some(failure) = stack.pin().and_then(|pin| pin.failure.as_ref()) {
        let also = pass.report.error.iter().map(|error| format!("; {error}")).collect::<String>();
        pass.report.error =
            Some(format!("the last commit fetched was scanned, and nothing is reverted: {failure}{also}"));
    }
    if let Err(error) = pass.finish(context, outcome).await {
        pass.report.error.get_or_insert(error.to_string());
        pass.report.status = Status::Error;
    }
    Some(pass.report)
}

struct Pass<'a> {
    request: &'a ScanRequest,
    report: StackReport,
    /// The subgraphs that were asked for: each with its outcome, once it has one.
    subgraphs: BTreeMap<String, Option<(Status, Option<String>)>>,
    /// Some subgraphs were not asked for.
    is_partial: bool,
    /// What the scan found of its own code, where what is recorded may be of another checkout or commit.
    undeployed: Option<Vec<Finding>>,
}

impl Pass<'_> {
    async fn run(&mut self, session: &mut Session<'_>) -> Result<(), OpError> {
        self.report.engine = Some(session.root.binary.to_string());
        session.context.clear_up_after_crashes().await?;
        let mut interrupted = session.interrupted_applies(&mut self.report.notes).await?;
        session.clearance().await?;
        session.take_snapshot().await?;
        if session.has_new_names {
            interrupted = session.interrupted_applies(&mut self.report.notes).await?;
            self.report.notes.dedup();
        }
        // The state may have turned out to be the other engine's.
        self.report.engine = Some(session.root.binary.to_string());
        self.report.notes.extend(session.review_leftovers(&interrupted).await?);
        self.select(session, interrupted.iter().flat_map(|(_, intent)| intent.resources()))?;

        let Some(lease) = self.lock(session).await? else { return Ok(()) };
        let outcome = self.look(session, &lease, interrupted).await;
        lease.release().await;
        if let Err(OpError::Engine(EngineError::Failed(_))) = outcome {
            session.blame_a_deploy().await?;
        }
        let goals = outcome?;
        if !goals.is_empty() {
            self.report.findings.extend(session.revert_automatically(goals).await?);
        }
        Ok(())
    }

    fn select<'a>(
        &mut self,
        session: &Session<'_>,
        also: impl Iterator<Item = &'a Address>,
    ) -> Result<(), OpError> {
        let members = &session.partition.members;
        let mut names = self.request.selection.among(members.keys())?;
        names.extend(also.filter_map(|address| session.partition.subgraph_of.get(address)).cloned());
        self.subgraphs = names.into_iter().map(|name| (name, None)).collect();
        self.is_partial = self.subgraphs.len() < members.len();
        let empty = |name: &str| members.get(name).is_some_and(Vec::is_empty);
        self.decide(Status::Error, |name| {
            empty(name).then(|| "it matches no resource in the state; correct its `match`".into())
        });
        Ok(())
    }

    /// Takes read locks on the subgraphs that nobody is writing, and defers the others.
    async fn lock(&mut self, session: &Session<'_>) -> Result<Option<Lease>, OpError> {
        let store = &session.context.store;
        let mut held = session.hosted_locks().await?;
        let mut transaction = store.begin(&session.primary.name).await?;
        held.extend(transaction.held_locks(true).await?);
        if !held.is_empty() {
            self.decide(Status::Deferred, |name| {
                let clashes = LockSet::reading(session.lock_set([&name.to_owned()])).clashes(&held);
                clashes.first().map(|lock| {
                    format!(
                        "{} is write-locked for a {} by {}",
                        lock.row.replace(WHOLE_GRAPH, "the state"),
                        lock.purpose,
                        lock.holder
                    )
                })
            });
        }
        let undecided = self.undecided();
        if undecided.is_empty() {
            return Ok(None);
        }
        let claimant = session.context.claimant(Purpose::Scan);
        let granted = transaction.lock(&claimant, &LockSet::reading(session.lock_set(&undecided))).await?;
        let token = granted.map_err(|_| OpError::Busy("another run has locked these resources".into()))?;
        transaction.commit().await?;
        Ok(Some(store.keep(token)))
    }

    /// Records what is found, and gives the findings to revert.
    async fn look(
        &mut self,
        session: &mut Session<'_>,
        lease: &Lease,
        interrupted: Vec<(i64, Intent)>,
    ) -> Result<Vec<TrackedFinding>, OpError> {
        let probed = session.probe(self.undecided()).await?;
        if !probed.failed.is_empty() {
            session.blame_a_deploy().await?;
        }
        self.decide(Status::Error, |name| probed.failed.get(name).cloned());
        let scope = session.members_of(&self.undecided());
        if scope.is_empty() {
            return Ok(Vec::new());
        }
        let (look, judgement) =
            session.explain(probed.probed, scope, None, session.snapshot_revision).await?;
        let undeployed = judgement.open.iter().filter(|open| open.finding.kind.is_undeployed());
        let undeployed: Vec<Finding> = undeployed.map(|open| open.finding.clone()).collect();
        let Some(Validated { mut verdict, look, clearance }) =
            self.validate(session, lease, look, judgement).await?
        else {
            return Ok(Vec::new());
        };
        if session.primary.has_the_say || verdict.transaction.revision().await? != session.snapshot_revision {
            self.undeployed = Some(undeployed);
        }
        self.report.notes.extend(session.settle_interrupted(interrupted, &look, &mut verdict).await?);
        let is_automatic = session.context.config.revert.auto && session.stack.is_configured();
        let (goals, contested) = match self.request.revert || is_automatic {
            true => session.choose_reverts(&mut verdict, &look, clearance.revert_obstacle).await?,
            false => Default::default(),
        };
        let disputed = std::mem::take(&mut verdict.disputed);
        let judgement = session.commit(verdict).await?;
        self.report.notes.extend(session.note_on_the_lock(clearance.doubt, &judgement).await?);
        self.report.error = look.problem;
        self.report.noise_count = judgement.noise.len();
        self.report.noise = if self.request.list_noise { judgement.noise } else { Vec::new() };
        session.announce_contested(contested, &judgement.closed).await?;

        self.probe_again(session, lease, disputed).await?;
        self.decide(Status::Clean, |_| Some(String::new()));
        Ok(goals)
    }

    /// Settles what an overlapping scan saw otherwise, with a probe that is later than both.
    async fn probe_again(
        &mut self,
        session: &mut Session<'_>,
        lease: &Lease,
        mut disputed: BTreeSet<Address>,
    ) -> Result<(), OpError> {
        for _ in 0..MOST_REPROBES {
            disputed = &disputed & &session.members_of(&self.undecided());
            if disputed.is_empty() {
                return Ok(());
            }
            session.progress("probing again what another scan has seen otherwise");
            let (look, judgement) = session.look_at(disputed.iter()).await?;
            let Some(Validated { mut verdict, .. }) = self.validate(session, lease, look, judgement).await?
            else {
                return Ok(());
            };
            disputed = std::mem::take(&mut verdict.disputed);
            let judgement = session.commit(verdict).await?;
            session.announce_contested(Vec::new(), &judgement.closed).await?;
        }
        let unsettled: BTreeSet<&str> = disputed
            .iter()
            .filter_map(|address| Some(session.partition.subgraph_of.get(address)?.as_str()))
            .collect();
        self.decide(Status::Deferred, |name| {
            unsettled.contains(name).then(|| "other scans kept seeing these resources otherwise".into())
        });
        Ok(())
    }

    /// Gives `status` to each undecided subgraph for which `detail` has something to say.
    fn decide(&mut self, status: Status, detail: impl Fn(&str) -> Option<String>) {
        for (name, outcome) in self.subgraphs.iter_mut().filter(|(_, outcome)| outcome.is_none()) {
            *outcome = detail(name).map(|detail| (status, Some(detail).filter(|detail| !detail.is_empty())));
        }
    }

    fn undecided(&self) -> Vec<String> {
        self.subgraphs.iter().filter(|(_, outcome)| outcome.is_none()).map(|(name, _)| name.clone()).collect()
    }

    /// Completes the report from the database, however far the pass got, and stores its outcome.
    async fn finish(&mut self, context: &Context, outcome: Result<(), OpError>) -> Result<(), OpError> {
        let is_usage_error = matches!(outcome, Err(OpError::NotFound(_)));
        // What a stop cut short stays due, for the next process or another replica.
        let was_stopped = outcome.is_err() && context.runner.stop.is_cancelled();
        let (status, cause) = match outcome {
            Err(OpError::Busy(cause)) => (Status::Deferred, cause),
            Err(error) => (Status::Error, self.report.error.insert(error.to_string()).clone()),
            Ok(()) => (Status::Error, "it was not probed".to_owned()),
        };
        let known = context.store.scan_status(&self.report.name).await?.subgraphs;
        if self.subgraphs.is_empty() && !is_usage_error {
            self.subgraphs = known
                .keys()
                .filter(|name| self.request.selection.includes(name))
                .map(|name| (name.clone(), None))
                .collect();
            self.is_partial = self.subgraphs.len() < known.len();
        }
        self.decide(status, |_| Some(cause.clone()));
        for (name, (status, detail)) in
            self.subgraphs.iter().filter_map(|(name, outcome)| Some((name, outcome.clone()?)))
        {
            let resources = known.get(name).map_or(0, |subgraph| subgraph.resources as usize);
            self.report.subgraphs.push(SubgraphReport { name: name.clone(), status, resources, detail });
        }
        // What the state lacks is in no subgraph of it, and is part of every scan but one by name.
        let is_named = matches!(self.request.selection, Selection::Named(_));
        let is_asked = |finding: &Finding| {
            !self.is_partial
                || self.subgraphs.contains_key(&finding.subgraph)
                || !(is_named || known.contains_key(&finding.subgraph))
        };
        let open = alias::findings_as_seen_by(context, &self.report.name, self.undeployed.take()).await?;
        self.report.findings.extend(open.into_iter().filter(is_asked));
        self.report.settle();
        if self.subgraphs.is_empty() && status == Status::Deferred {
            self.report.status = status;
            self.report.notes.push(cause);
        }
        if !is_usage_error && !was_stopped {
            // That a scan failed is recorded even when its turn has run out.
            let mut transaction = context.store.begin_out_of_turn(&self.report.name).await?;
            transaction.store_outcome(&self.report).await?;
            transaction.commit().await?;
        }
        Ok(())
    }
}

impl Session<'_> {
    /// All that a probe of these subgraphs reads.
    fn lock_set<'n>(&self, subgraphs: impl IntoIterator<Item = &'n String>) -> Vec<Address> {
        self.graph.with_dependencies(&self.with_siblings(&self.members_of(subgraphs)))
    }
}
