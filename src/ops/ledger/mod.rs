//! The one owner of the transactions that write findings. Findings and their alerts commit together or not at all,
//! unless they are so many that they go in `slices`.

pub mod alias;
pub mod between_scans;
pub mod links;
pub mod locks;
pub mod rejections;
mod slices;

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};

use self::slices::{Slices, begin_after_slices};
use super::OpError;
use super::context::Context;
use super::deploy_watch::DeployWatch;
use super::intent::Intent;
use super::observe::{Judged, Observation};
use super::snapshot::Snapshot;
use super::stack::OpenStack;
use crate::alert::ScanEvents;
use crate::drift::judge::Judgement;
use crate::drift::judge::alias::subgraphs_with_news;
use crate::drift::judge::overlap::{Probed, yield_to_recorded};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::drift::model::hold::Hold;
use crate::drift::pull_request::link;
use crate::graph::address::Address;
use crate::store::findings::Change;
use crate::store::leases::Lease;
use crate::store::log::Entry;
use crate::store::{StoreError, Transaction};

/// How often an observation is judged before it gives way to the runs that keep recording first.
const MOST_JUDGEMENTS: usize = 5;

/// One state's findings, as a run that has checked the backend's lock may write them.
#[derive(Clone, Copy)]
pub struct Ledger<'a> {
    stack: &'a OpenStack<'a>,
    snapshot: &'a Snapshot<'a>,
    watch: &'a DeployWatch,
}

/// An open transaction, with the findings that it will store. Dropping it rolls it back.
pub struct PendingCommit<'a> {
    pub judgement: Judgement,
    /// Findings about to be reverted, which are not announced until the outcome is known.
    pub awaiting_revert: BTreeSet<String>,
    /// Resources that another run has recorded otherwise since the probe began. Its findings stand.
    pub disputed: BTreeSet<Address>,
    pub now: DateTime<Utc>,
    ledger: Ledger<'a>,
    transaction: Transaction,
    probed: Probed,
    recorded: Vec<TrackedFinding>,
    /// Of the lease that it was fenced by.
    token: Option<i64>,
    /// It holds an intent or its outcome, which must not be committed ahead of the findings.
    is_indivisible: bool,
}

impl<'a> Ledger<'a> {
    pub fn of(stack: &'a OpenStack<'a>, snapshot: &'a Snapshot<'a>, watch: &'a DeployWatch) -> Ledger<'a> {
        Ledger { stack, snapshot, watch }
    }

    /// Judges outside the transaction, in which what was recorded must still stand. `at_hand` is a
    /// judgement of this very observation, and saves judging again if it does.
    pub async fn begin(
        self,
        observation: &Observation,
        mut at_hand: Option<Judged>,
    ) -> Result<PendingCommit<'a>, OpError> {
        let Ledger { stack, snapshot, .. } = self;
        let (store, name) = (&stack.context.store, &snapshot.primary.name);
        for _ in 0..MOST_JUDGEMENTS {
            let Judged { mut judgement, recorded, revision } = match at_hand.take() {
                Some(judged) => judged,
                None => observation.judge(stack, snapshot).await?,
            };
            let by_others = store.probed_since(name, observation.began).await?;
            alias::defer_to_primary(stack, snapshot, &mut judgement, &recorded).await?;
            let disputed = yield_to_recorded(&mut judgement, &recorded, |address| {
                // Every run judges what its state lacks, going by its snapshot.
                let goes_by_snapshot = !snapshot.has(address) && !observation.unstored.contains(address);
                by_others.includes(address) || (goes_by_snapshot && revision != snapshot.revision)
            });
            let probed = match snapshot.is_all(&observation.scope) {
                true => Probed::Everything,
                false => Probed::Only(observation.scope.clone()),
            };
            let now = store.now().await?;
            let mut transaction = store.begin(name).await?;
            if transaction.revision().await? == revision {
                link(&mut judgement.open, &transaction.pull_requests().await?);
                let awaiting_revert = BTreeSet::new();
                let mut pending = PendingCommit {
                    judgement,
                    awaiting_revert,
                    disputed,
                    now,
                    ledger: self,
                    transaction,
                    probed,
                    recorded,
                    token: None,
                    is_indivisible: false,
                };
                pending.take_in_late_writes().await?;
                return Ok(pending);
            }
        }
        Err(OpError::Busy("other runs kept recording findings of this stack first".into()))
    }

    /// The findings as they are recorded, to be amended without observing anything.
    pub async fn amend(self) -> Result<PendingCommit<'a>, OpError> {
        let store = &self.stack.context.store;
        let now = store.now().await?;
        let mut transaction = begin_after_slices(store, &self.snapshot.primary.name).await?;
        let recorded = transaction.open_findings().await?;
        Ok(PendingCommit {
            judgement: Judgement { open: recorded.clone(), ..Judgement::default() },
            awaiting_revert: BTreeSet::new(),
            disputed: BTreeSet::new(),
            now,
            ledger: self,
            transaction,
            probed: Probed::Only(BTreeSet::new()),
            recorded,
            token: None,
            is_indivisible: false,
        })
    }
}

impl PendingCommit<'_> {
    /// Fails if the lease has run out.
    pub async fn fence(&mut self, lease: &Lease) -> Result<(), StoreError> {
        self.token = Some(lease.token);
        self.transaction.fence(lease.token).await
    }

    /// Names the authors of writes that were stored while the judge ran.
    async fn take_in_late_writes(&mut self) -> Result<(), StoreError> {
        let Some(since) = self.judgement.earliest_window() else { return Ok(()) };
        let writes = self.transaction.writes_since(since).await?;
        let has_writes = |tracked: &&TrackedFinding| writes.contains_key(&tracked.grounds.state_address);
        let as_judged = Vec::from_iter(self.judgement.open.iter().filter(has_writes).cloned());
        self.judgement.attribute(&writes);
        request_new_ratings(self.ledger.stack.context, &mut self.transaction, &self.judgement, &as_judged)
            .await
    }

    /// Whether another run has written findings since the snapshot.
    pub async fn is_overtaken(&mut self) -> Result<bool, StoreError> {
        Ok(self.transaction.revision().await? != self.ledger.snapshot.revision)
    }

    pub async fn holds(&mut self) -> Result<Vec<Hold>, StoreError> {
        self.transaction.holds().await
    }

    pub async fn count_automatic_reverts(
        &mut self,
        id: &str,
        within: TimeDelta,
    ) -> Result<usize, StoreError> {
        self.transaction.count_automatic_reverts(id, self.now - within).await
    }

    pub async fn open_intent(&mut self, token: i64, intent: &Intent) -> Result<(), StoreError> {
        self.is_indivisible = true;
        self.transaction.open_intent(token, intent).await
    }

    /// False if another process has closed it.
    pub async fn close_intent(&mut self, token: i64) -> Result<bool, StoreError> {
        self.is_indivisible = true;
        self.transaction.close_intent(token).await
    }

    pub async fn log(&mut self, entry: &Entry<'_>) -> Result<(), StoreError> {
        self.transaction.log(entry).await
    }

    pub async fn commit(self) -> Result<Judgement, OpError> {
        let PendingCommit { mut transaction, judgement, recorded, .. } = self;
        let Ledger { stack, snapshot, watch } = self.ledger;
        let context = stack.context;
        let offered = |holds: &[Hold]| {
            let situation = context.situation(&snapshot.primary.name, holds);
            Vec::from_iter(judgement.open.iter().map(|tracked| tracked.offered(&situation)))
        };
        let earlier_holds = transaction.holds().await?;
        // A daemon judges what a folder's scan found by its own code and rules, before it alerts.
        let with_news = (snapshot.primary.has_the_say && !stack.config.is_configured())
            .then(|| Vec::from_iter(subgraphs_with_news(&judgement, &recorded)));
        let (probed, token, is_indivisible) = (&self.probed, self.token, self.is_indivisible);
        let slices = Slices { ledger: self.ledger, probed, token, is_indivisible };
        let changes = Change::all_in(&judgement, &recorded);
        let (mut transaction, open) = slices.store(transaction, &changes, || offered(&earlier_holds)).await?;
        drop(changes);
        drop(recorded);
        if let Some(subgraphs) = with_news {
            transaction.request_scan(&subgraphs).await?;
        }
        transaction.store_known_children(&judgement).await?;
        transaction.store_probed(&self.probed).await?;
        if let Some(selectors) = &judgement.selected_by_hand {
            transaction.store_selected_by_hand(selectors).await?;
        }
        let holds = transaction.holds().await?;
        let open: Vec<Finding> = if holds == earlier_holds { open } else { offered(&holds) };
        let silenced = judgement.held_by(&holds);
        // Each configured stack has routes of its own. A folder speaks for the state's primary name.
        let (name, labels) = match stack.config.is_configured() {
            true => (&stack.config.name, &stack.config.labels),
            false => (&snapshot.primary.name, &snapshot.primary.labels),
        };
        let caveat = watch.caveat();
        let events = ScanEvents {
            stack: name,
            labels,
            now: self.now,
            open: &open,
            closed: &judgement.closed,
            silenced: &silenced,
            awaiting_revert: &self.awaiting_revert,
            managed_resources: snapshot.partition.subgraph_of.len(),
            caveat: caveat.as_deref(),
            base_url: context.public_url(),
        };
        commit_with_alerts(context, transaction, &events).await?;
        Ok(judgement)
    }
}

/// Only a scan can rate a finding, which a rule may do by its author.
async fn request_new_ratings(
    context: &Context,
    transaction: &mut Transaction,
    judgement: &Judgement,
    earlier: &[TrackedFinding],
) -> Result<(), StoreError> {
    if !context.config.rules.name_authors() {
        return Ok(());
    }
    let subgraphs = judgement.newly_attributed(earlier).into_iter().map(|now| now.finding.subgraph.clone());
    transaction.request_scan(&Vec::from_iter(BTreeSet::from_iter(subgraphs))).await
}

async fn commit_with_alerts(
    context: &Context,
    mut transaction: Transaction,
    events: &ScanEvents<'_>,
) -> Result<(), StoreError> {
    transaction.queue_alerts(&context.config.routes, events).await?;
    transaction.commit().await?;
    context.alerts_queued.notify_one();
    Ok(())
}
