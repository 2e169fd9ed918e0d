//! After a scan: following each pull request's drift, and opening new ones where that is set.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde_json::json;

use super::desk::{Desk, Draft, taken};
use crate::alert::Trouble;
use crate::config::stack::Stack;
use crate::drift::model::closing::ClosedBecause;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{ActionStatus, Severity};
use crate::drift::model::report::{StackReport, Status};
use crate::drift::pull_request::{
    Members, PullRequest, Situation, Stage, Step, Wish, digest, is_lost_to_the_code, unanswered,
};
use crate::engine::forge::branches::{Branch, Tip};
use crate::ops::OpError;
use crate::ops::answer::adopt::Request;
use crate::ops::blocking::on_own_thread;
use crate::ops::context::Context;
use crate::ops::ledger::links::reopen;
use crate::render::pull_request::{self as wording, Lag};
use crate::store::caches::Cache;
use crate::store::leases::Lease;

/// By finding or pull request, a digest of the values and the commit for which no edit could be proved.
type Unproved = BTreeMap<String, String>;
const UNPROVED: Cache<Unproved> = Cache::named("unproved_pull_requests");

/// What one round knows of the scan before it.
#[derive(Clone, Copy)]
struct Scan {
    /// None if it may have read old code.
    began: Option<DateTime<Utc>>,
    may_open: bool,
    reverts: bool,
}

struct Round<'a> {
    desk: &'a Desk<'a>,
    lease: &'a Lease,
    findings: Vec<TrackedFinding>,
    unproved: Unproved,
    notes: Vec<String>,
}

/// Gives the report its findings' links, and notes on what was done. No trouble with a forge fails a scan.
///
/// `reverts` says that the scan was asked to revert.
pub async fn look_after(context: &Context, stack: &Stack, report: &mut StackReport, reverts: bool) {
    let is_sound = report.error.is_none() && report.status != Status::Deferred;
    let scan = Scan {
        began: is_sound.then_some(report.scanned_at),
        may_open: is_sound && context.config.pull_requests.auto && stack.is_configured(),
        reverts: reverts || context.config.revert.auto,
    };
    let (own_context, own_stack) = (context.clone(), stack.clone());
    let work = on_own_thread(async move {
        let mut notes = Vec::new();
        let outcome = follow_all(&own_context, &own_stack, scan, &mut notes).await;
        (notes, outcome)
    });
    let Some((mut notes, outcome)) = work.await else { return };
    if matches!(outcome, Ok(false)) {
        return;
    }
    for note in &notes {
        tracing::info!(stack = stack.name, "{note}");
    }
    let told = match &outcome {
        Ok(_) => context.resolve(&stack.name, Trouble::PullRequests).await,
        Err(OpError::Failed(why) | OpError::BadConfig(why)) if stack.is_configured() => {
            let title = format!("driftd cannot look after the pull requests of {}", stack.name);
            context.raise(stack, Trouble::PullRequests, Severity::Medium, title, why.clone()).await
        }
        Err(_) => Ok(()),
    };
    for error in [outcome.err(), told.err(), relink(context, report).await.err()].into_iter().flatten() {
        tracing::warn!(stack = stack.name, "pull requests: {error}");
        notes.push(format!("pull requests: {error}"));
    }
    report.notes.append(&mut notes);
}

async fn relink(context: &Context, report: &mut StackReport) -> Result<(), OpError> {
    let stored = context.findings_with_answers(&report.name).await?;
    let mut stored: BTreeMap<_, _> = stored.into_iter().map(|now| (now.id.clone(), now)).collect();
    for finding in &mut report.findings {
        let Some(now) = stored.remove(&finding.id) else { continue };
        if finding.is_open_drift() && now.pull_request != finding.pull_request {
            (finding.pull_request, finding.action) = (now.pull_request, now.action);
        }
        if finding.action.status != ActionStatus::Reverted {
            (finding.answers, finding.cloud_commands) = (now.answers, now.cloud_commands);
        }
    }
    Ok(())
}

/// False if there was nothing to ask the forge.
async fn follow_all(
    context: &Context,
    stack: &Stack,
    scan: Scan,
    notes: &mut Vec<String>,
) -> Result<bool, OpError> {
    let (store, name) = (&context.store, &stack.name);
    // Another name of the state may have other code. It has no pull requests under its own name.
    let stored = store.pull_requests(name).await?;
    if context.runner.stop.is_cancelled() || (stored.is_empty() && !scan.may_open) {
        return Ok(false);
    }
    let findings = store.memory(name).await?.findings;
    let holds = store.holds(Some(name)).await?;
    if stored.is_empty() && unanswered(&findings, &holds, &stored, scan.reverts).is_empty() {
        context.resolve(name, Trouble::PullRequests).await?;
        return Ok(false);
    }
    let desk = Desk::open(context, stack).await?;
    let Some(lease) = desk.lease().await? else { return Ok(false) };
    let outcome = async {
        let unproved = store.cached(name, UNPROVED).await?.unwrap_or_default();
        let findings = store.memory(name).await?.findings;
        let mut round = Round { desk: &desk, lease: &lease, findings, unproved, notes: Vec::new() };
        let outcome = round.run(scan).await;
        notes.append(&mut round.notes);
        round.remember().await.and(outcome)
    }
    .await;
    lease.release().await;
    outcome.map(|()| true)
}

impl Round<'_> {
    /// One that fails does not hold up the others.
    async fn run(&mut self, scan: Scan) -> Result<(), OpError> {
        let mut outcome = Ok(());
        for stored in self.desk.stored().await? {
            match self.follow(&stored, scan).await {
                Err(busy @ OpError::Busy(_)) => return Err(busy),
                followed => outcome = outcome.and(followed),
            }
        }
        if scan.may_open {
            outcome = outcome.and(self.open_unasked(scan).await);
        }
        outcome
    }

    async fn follow(&mut self, stored: &PullRequest, scan: Scan) -> Result<(), OpError> {
        let (desk, lease) = (self.desk, self.lease);
        let (_, objects) = desk.look_up(&stored.members).await?;
        let objects: Vec<String> = objects.into_iter().map(|object| object.id).collect();
        let horizon = desk.context.store.now().await? - desk.context.config.daemon.retention;
        let situation =
            Situation { findings: &self.findings, objects: &objects, scan_began: scan.began, horizon };
        let own = match stored.is_worth_asking_after(&situation, &desk.stored().await?) {
            true => desk.catch_up(lease, stored).await?,
            false => stored.clone(),
        };
        let is_unmerged = stored.stage == Stage::Open && !matches!(own.stage, Stage::Merged { .. });
        let step = own.next_step(&situation);
        if is_unmerged && self.recover(&own).await? {
            return Ok(());
        }
        match step {
            Step::Leave => Ok(()),
            Step::Forget => desk.replace(lease, Some(&own), None).await,
            Step::Withdraw => self.withdraw(&own).await,
            Step::Update(members) => self.update(&own, members).await,
            Step::Outgrown(members) => {
                let why = "the resource has other changes now, or they expose; to add them, run `driftd adopt --pr` again";
                self.leave_behind(&own, members, Lag::Outgrown, why).await
            }
            Step::Describe => {
                desk.describe(lease, &own, PullRequest { lacking: None, ..own.clone() }).await?;
                if own.lacking.is_some() {
                    desk.forge.pulls.comment(own.link.number, wording::MATCHING_AGAIN).await?;
                }
                Ok(())
            }
            Step::AwaitCode => {
                if !desk.origin.is_current_in(&desk.forge, &own.base, &own.proof.files).await? {
                    self.notes.push(format!("{} is merged, and the checkout lacks it; pull", own.link.url));
                    return Ok(());
                }
                let stage = Stage::Merged { in_code_since: Some(desk.context.store.now().await?) };
                desk.replace(lease, Some(&own), Some(&PullRequest { stage, ..own.clone() })).await
            }
        }
    }

    async fn update(&mut self, own: &PullRequest, members: Members) -> Result<(), OpError> {
        let (desk, url) = (self.desk, &own.link.url);
        let is_taken = desk.is_taken(own).await?;
        let wish = own.wish.narrowed_to(&self.findings);
        let attempt = async {
            if is_taken {
                return Err(taken(url));
            }
            let draft = self.prove(&own.name, &desk.base().await?, members.clone(), wish).await?;
            let draft =
                draft.ok_or_else(|| OpError::Refused("no edit could be proved for these values".into()))?;
            desk.publish(self.lease, Some(own), &draft).await
        };
        let why = match attempt.await {
            Ok(updated) => {
                self.notes.push(format!("updated the pull request {}", updated.link.url));
                return Ok(());
            }
            Err(OpError::Refused(why)) => why,
            Err(error) => return Err(error),
        };
        self.leave_behind(own, members, if is_taken { Lag::Taken } else { Lag::Unproved }, &why).await
    }

    async fn leave_behind(
        &mut self,
        own: &PullRequest,
        members: Members,
        lag: Lag,
        why: &str,
    ) -> Result<(), OpError> {
        let (desk, url) = (self.desk, &own.link.url);
        if own.stage == Stage::Opening {
            self.notes.push(format!("the pull request from {} was not opened: {why}", own.branch));
            return desk.replace(self.lease, Some(own), None).await;
        }
        self.notes.push(format!("the pull request {url} no longer matches the drift: {why}"));
        if own.lacking.as_ref() != Some(&members) {
            desk.forge.pulls.comment(own.link.number, &wording::lagging(lag)).await?;
        }
        desk.replace(self.lease, Some(own), Some(&PullRequest { lacking: Some(members), ..own.clone() }))
            .await
    }

    /// Opens again the absorbed findings that a scan of other code, such as this very branch, has closed: they would
    /// not come back by themselves. False if there are none, or if a scan of the base's code has closed them again.
    async fn recover(&mut self, own: &PullRequest) -> Result<bool, OpError> {
        let (desk, mut lost) = (self.desk, Vec::new());
        for id in own.members.keys().filter(|id| self.findings.iter().all(|open| open.finding.id != **id)) {
            for (closed, because) in desk.context.store.findings_by_prefix(id, &desk.context.reach).await? {
                let is_lost =
                    because.is_some_and(|because| is_lost_to_the_code(&closed, &because, &self.findings));
                lost.extend(is_lost.then_some(closed));
            }
        }
        if lost.is_empty() {
            return Ok(false);
        }
        // The checkout may have been on another branch during the scan, so one look at it is not enough.
        let is_base = desk.origin.is_current_in(&desk.forge, &own.base, &own.proof.files).await?;
        let seen = Vec::from_iter(lost.iter().map(|it| (&it.finding.id, it.finding.last_seen)));
        let rechecked = is_base.then(|| digest(json!(seen)));
        if is_base && own.rechecked == rechecked {
            return Ok(false);
        }
        for TrackedFinding { finding, .. } in &lost {
            let (id, url, base) = (&finding.id, &own.link.url, &own.base);
            self.notes.push(format!("{id} stays open for {url}, until scans of the branch {base} close it"));
        }
        reopen(desk.context, &desk.state, self.lease, lost).await?;
        desk.replace(self.lease, Some(own), Some(&PullRequest { rechecked, ..own.clone() })).await?;
        Ok(true)
    }

    async fn withdraw(&mut self, own: &PullRequest) -> Result<(), OpError> {
        let (desk, mut reasons, mut is_in_doubt) = (self.desk, Vec::new(), false);
        for id in own.members.keys() {
            for (_, because) in desk.context.store.findings_by_prefix(id, &desk.context.reach).await? {
                let repairs = [ClosedBecause::BackAtExpected, ClosedBecause::ExistsAgain];
                is_in_doubt |= repairs.iter().all(|repair| because != Some(repair.to_string()));
                reasons.extend(because.map(|because| format!("{id}: {because}")));
            }
        }
        // The finding also closes when somebody scans a checkout of the very branch, to review it.
        if is_in_doubt && !desk.origin.is_current_in(&desk.forge, &own.base, &own.proof.files).await? {
            return Ok(());
        }
        let branch = desk.forge.branches.look_at(&own.branch).await?;
        let is_open = own.stage == Stage::Open;
        if is_open {
            desk.forge.pulls.close(own.link.number).await?;
            self.notes.push(format!("closed the pull request {}, whose drift has gone", own.link.url));
        }
        desk.replace(self.lease, Some(own), None).await?;
        if is_open {
            let comment = wording::withdrawal(&reasons, matches!(branch, Branch::Taken));
            desk.forge.pulls.comment(own.link.number, &comment).await?;
        }
        if let Branch::Own(commit) = branch {
            desk.forge.branches.delete(&own.branch, &commit).await?;
        }
        Ok(())
    }

    async fn open_unasked(&mut self, scan: Scan) -> Result<(), OpError> {
        let desk = self.desk;
        let holds = desk.context.store.holds(Some(&desk.state)).await?;
        let wanted = unanswered(&self.findings, &holds, &desk.stored().await?, scan.reverts);
        if wanted.is_empty() {
            return Ok(());
        }
        let (tip, mut left) = (desk.base().await?, desk.context.config.pull_requests.max_per_scan.get());
        let mut outcome = Ok(());
        for (id, values) in wanted {
            let members = Members::from([(id.clone(), values)]);
            let attempt = async {
                let Some(draft) = self.prove(&id, &tip, members, Wish::default()).await? else {
                    return Ok(None);
                };
                desk.publish(self.lease, None, &draft).await.map(Some)
            };
            match attempt.await {
                Ok(None) => continue,
                Ok(Some(opened)) => {
                    self.notes.push(format!("opened the pull request {} for {id}", opened.link.url))
                }
                Err(OpError::Refused(why)) => self.notes.push(format!("no pull request adopts {id}: {why}")),
                Err(error) => outcome = outcome.and(Err(error)),
            }
            left -= 1;
            if left == 0 {
                break;
            }
        }
        outcome
    }

    /// None if a proof of the same values on the same commit has been refused before.
    async fn prove(
        &mut self,
        key: &str,
        tip: &Tip,
        members: Members,
        wish: Wish,
    ) -> Result<Option<Draft>, OpError> {
        let attempt = digest(json!([members, tip.commit, env!("CARGO_PKG_VERSION")]));
        if self.unproved.get(key) == Some(&attempt) {
            return Ok(None);
        }
        let request = Request {
            ids: members.keys().cloned().collect(),
            stack: Some(self.desk.stack.name.clone()),
            only: wish.only.clone(),
            reason: wish.reason.clone(),
        };
        match self.desk.prove(tip, &request, members, wish).await {
            Err(OpError::Refused(why) | OpError::BadInput(why)) => {
                self.unproved.insert(key.to_owned(), attempt);
                Err(OpError::Refused(why))
            }
            outcome => outcome.map(Some),
        }
    }

    async fn remember(&mut self) -> Result<(), OpError> {
        let (stored, findings) = (self.desk.stored().await?, &self.findings);
        self.unproved.retain(|key, _| {
            stored.iter().any(|own| own.name == *key) || findings.iter().any(|own| own.finding.id == *key)
        });
        Ok(self.desk.context.store.cache(&self.desk.state, UNPROVED, &self.unproved).await?)
    }
}
