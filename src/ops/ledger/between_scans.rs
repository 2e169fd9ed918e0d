//! Writing findings with no scan: closing one of a stack that is not watched, and naming who made one.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::slices::begin_after_slices;
use super::{commit_with_alerts, request_new_ratings};
use crate::alert::ScanEvents;
use crate::drift::attribution::LookOutcome;
use crate::drift::judge::Judgement;
use crate::drift::model::attribution::Write;
use crate::drift::model::closing::ClosedBecause;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{ActionStatus, Finding};
use crate::drift::revert::policy::is_eligible;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::Transaction;

/// The open findings of one stack, in a transaction.
struct Amendment<'a> {
    context: &'a Context,
    stack: &'a str,
    transaction: Transaction,
    recorded: Vec<TrackedFinding>,
    now: DateTime<Utc>,
}

pub async fn close_finding(
    context: &Context,
    stack: &str,
    id: &str,
    because: &ClosedBecause,
) -> Result<(), OpError> {
    let amendment = Amendment::begin(context, stack).await?;
    let mut judgement = Judgement { open: amendment.recorded.clone(), ..Judgement::default() };
    let closed = judgement.open.extract_if(.., |tracked| tracked.finding.id == id);
    judgement.closed = closed.map(|tracked| (tracked.finding, because.clone())).collect();
    if judgement.closed.is_empty() {
        return Ok(());
    }
    let others = judgement.open.iter().map(|other| other.finding.id.clone()).collect();
    let managed_resources = amendment.recorded.len();
    amendment.commit(&judgement, &others, &BTreeSet::new(), managed_resources).await
}

impl Context {
    /// Stores writes to resources of the state whose primary name is `stack`, and names their authors in its
    /// open findings. A write that is known already changes nothing.
    pub async fn record_writes(&self, stack: &str, writes: &[(Address, Write)]) -> Result<(), OpError> {
        self.record_look(stack, writes, None, false).await.map(drop)
    }

    /// As [`Context::record_writes`], with how the look for some resources has ended. `reverts` says that the
    /// caller is about to revert. Gives the findings as they now stand.
    pub(in crate::ops) async fn record_look(
        &self,
        stack: &str,
        writes: &[(Address, Write)],
        ending: Option<(&BTreeSet<Address>, &LookOutcome)>,
        reverts: bool,
    ) -> Result<Judgement, OpError> {
        let subgraphs = self.store.scan_status(stack).await?.subgraphs;
        let mut amendment = Amendment::begin(self, stack).await?;
        let Amendment { transaction, recorded, .. } = &mut amendment;
        transaction.store_writes(writes).await?;
        let mut judgement = Judgement { open: recorded.clone(), ..Judgement::default() };
        let mut by_resource: BTreeMap<Address, Vec<Write>> = BTreeMap::new();
        for (address, write) in writes {
            by_resource.entry(address.clone()).or_default().push(write.clone());
        }
        judgement.attribute(&by_resource);
        if let Some((resources, outcome)) = ending {
            judgement.note_look(resources, Some(outcome));
        }
        if judgement.open == *recorded {
            amendment.transaction.commit().await?;
            return Ok(judgement);
        }
        request_new_ratings(self, transaction, &judgement, recorded).await?;

        // A scan may be holding back an alert until it has tried to revert the finding.
        let may_be_reverted = |finding: &Finding| {
            (reverts || self.config.revert.auto)
                && is_eligible(finding)
                && finding.action.status == ActionStatus::None
        };
        let pairs =
            judgement.open.iter().zip(recorded.iter()).map(|(now, before)| (&now.finding, &before.finding));
        let no_news = pairs.filter(|(now, before)| now == before || may_be_reverted(now));
        let no_news = no_news.map(|(now, _)| now.id.clone()).collect();
        let silenced = judgement.held_by(&transaction.holds().await?);
        let managed_resources = subgraphs.values().map(|subgraph| subgraph.resources as usize).sum();
        amendment.commit(&judgement, &silenced, &no_news, managed_resources).await?;
        Ok(judgement)
    }
}

impl<'a> Amendment<'a> {
    async fn begin(context: &'a Context, stack: &'a str) -> Result<Amendment<'a>, OpError> {
        let now = context.store.now().await?;
        let mut transaction = begin_after_slices(&context.store, stack).await?;
        let recorded = transaction.open_findings().await?;
        Ok(Amendment { context, stack, transaction, recorded, now })
    }

    /// The channels hear nothing of the findings in `passed_over`.
    async fn commit(
        self,
        judgement: &Judgement,
        silenced: &BTreeSet<String>,
        passed_over: &BTreeSet<String>,
        managed_resources: usize,
    ) -> Result<(), OpError> {
        let Amendment { context, stack, mut transaction, recorded, now } = self;
        transaction.store_judgement(judgement, &recorded, &context.actor).await?;
        let entry = context.config.stacks.iter().find(|entry| entry.may_hold(stack));
        let holds = transaction.holds().await?;
        let situation = context.situation(stack, &holds);
        let events = ScanEvents {
            stack,
            labels: &entry.map(|entry| entry.labels.clone()).unwrap_or_default(),
            now,
            open: &Vec::from_iter(judgement.open.iter().map(|tracked| tracked.offered(&situation))),
            closed: &judgement.closed,
            silenced,
            awaiting_revert: passed_over,
            managed_resources,
            caveat: None,
            base_url: context.public_url(),
        };
        Ok(commit_with_alerts(context, transaction, &events).await?)
    }
}
