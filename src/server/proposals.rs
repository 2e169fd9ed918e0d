//! Answers that take two requests: one to plan, and one to apply that very plan.
//!
//! Each runs in a task of its own, so no dropped connection can cut an apply short. The task holds
//! the saved plan, but no lock, while it waits. Only the process that made a proposal knows of it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::orders::{Done, Order, Shown};
use super::problem::Problem;
use crate::drift::model::answers::Verb;
use crate::drift::model::finding::Finding;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::pull_requests::Opened;

const WAITS_FOR: Duration = Duration::from_secs(10 * 60);
const REMEMBERED_FOR: Duration = Duration::from_secs(60 * 60);
const MOST_AT_ONCE: usize = 16;
const MOST_REMEMBERED: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub id: String,
    pub answer: Verb,
    /// The token that asked for it. No other can see or apply it.
    pub actor: String,
    pub reason: Option<String>,
    pub status: Stage,
    /// The first of `findings`. Null where only unmanaged objects are adopted.
    pub finding: Option<Finding>,
    /// As they were asked about; once applied, as they then stood.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What the checked plan would do.
    pub effects: Vec<String>,
    pub warnings: Vec<String>,
    /// Of `adopt`: a diff for `git apply`.
    pub patch: Option<String>,
    /// Of `adopt` with `pull_request`, once it is applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<Opened>,
    /// Why it was refused, went stale or failed.
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Planning,
    /// The plan passed its checks, and waits for ten minutes to be applied.
    Ready,
    Applying,
    Done,
    /// No plan passed the checks. Nothing was changed.
    Refused,
    /// The plan waited too long, or the cloud, the state or a lock has moved since.
    Stale,
    /// The apply was refused, or did not have its effect.
    Failed,
    Discarded,
}

#[derive(Default)]
pub struct Proposals {
    known: Mutex<BTreeMap<String, (Instant, Shared)>>,
    tasks: TaskTracker,
}

type Shared = Arc<watch::Sender<Proposal>>;

crate::display_as_serialized!(Stage);

impl Proposal {
    fn set_findings(&mut self, findings: Vec<Finding>) {
        (self.finding, self.findings) = (findings.first().cloned(), findings);
    }
}

impl Stage {
    pub fn is_working(self) -> bool {
        matches!(self, Stage::Planning | Stage::Applying)
    }

    fn is_unapplied(self) -> bool {
        matches!(self, Stage::Planning | Stage::Ready)
    }
}

impl Proposals {
    /// Starts planning, in the name of the context's actor, and gives the proposal's ID. It takes the
    /// place of any that the actor has waiting for one of the same findings.
    pub async fn start(&self, context: &Context, order: Order) -> Result<String, Problem> {
        let id = uuid::Uuid::new_v4().simple().to_string();
        let (order, findings) = order.checked(context).await?;
        if context.runner.stop.is_cancelled() {
            return Err(Problem::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "driftd is stopping; try again shortly",
            ));
        }
        let mut known = self.known();
        let is_own = |earlier: &Proposal| {
            earlier.actor == context.actor && earlier.findings.iter().any(|own| order.ids.contains(&own.id))
        };
        let mut replaces_one = false;
        for (_, earlier) in known.values() {
            replaces_one |=
                advance(earlier, |now| is_own(now) && now.status == Stage::Ready, Stage::Discarded);
        }
        // A plan that only waited gives up its place at once. One being made keeps its engine until that ends.
        if !replaces_one && self.tasks.len() >= MOST_AT_ONCE {
            let advice = format!("{MOST_AT_ONCE} plans are being made or are waiting; apply or discard one");
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, advice));
        }
        for (_, earlier) in known.values() {
            advance(earlier, |now| is_own(now) && now.status.is_unapplied(), Stage::Discarded);
        }
        let shared = Arc::new(watch::Sender::new(Proposal {
            id: id.clone(),
            answer: order.aim.verb(),
            actor: context.actor.clone(),
            reason: order.reason.clone(),
            status: Stage::Planning,
            finding: findings.first().cloned(),
            findings,
            effects: Vec::new(),
            warnings: Vec::new(),
            patch: None,
            pull_request: None,
            error: None,
        }));
        known.insert(id.clone(), (Instant::now(), shared.clone()));
        self.tasks.spawn(carry_through(context.clone(), shared, order));
        Ok(id)
    }

    /// Waits at most `patience` for its planning or its apply to end.
    pub async fn get(&self, id: &str, actor: &str, patience: Duration) -> Result<Proposal, Problem> {
        let mut proposal = self.own(id, actor)?.subscribe();
        _ = tokio::time::timeout(patience, async {
            proposal.wait_for(|now| !now.status.is_working()).await.is_ok()
        })
        .await;
        let now = proposal.borrow().clone();
        Ok(now)
    }

    /// Asking twice applies once.
    pub fn apply(&self, id: &str, actor: &str) -> Result<(), Problem> {
        let shared = self.own(id, actor)?;
        advance(&shared, |now| now.status == Stage::Ready, Stage::Applying);
        let status = shared.borrow().status;
        match status {
            Stage::Planning => {
                Err(Problem::new(StatusCode::CONFLICT, "the plan is still being made; look at it first"))
            }
            _ => Ok(()),
        }
    }

    pub fn discard(&self, id: &str, actor: &str) -> Result<(), Problem> {
        let shared = self.own(id, actor)?;
        advance(&shared, |now| now.status.is_unapplied(), Stage::Discarded);
        let status = shared.borrow().status;
        match status {
            Stage::Applying | Stage::Done => {
                Err(Problem::new(StatusCode::CONFLICT, "it is too late: the apply has begun"))
            }
            _ => Ok(()),
        }
    }

    /// Waits for the applies under way. The others end when the runner is stopped.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn own(&self, id: &str, actor: &str) -> Result<Shared, Problem> {
        let shared = self.find(id)?;
        let owner = shared.borrow().actor.clone();
        if owner != actor {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                format!("this plan is {owner}'s; make one of your own"),
            ));
        }
        Ok(shared)
    }

    fn find(&self, id: &str) -> Result<Shared, Problem> {
        let unknown = "there is no such plan here: it is old, or driftd has restarted, or another replica made it; \
                       the finding's history says whether it was applied";
        self.known()
            .get(id)
            .map(|(_, shared)| shared.clone())
            .ok_or(Problem::new(StatusCode::NOT_FOUND, unknown))
    }

    fn known(&self) -> MutexGuard<'_, BTreeMap<String, (Instant, Shared)>> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let kept_for = if known.len() > MOST_REMEMBERED { Duration::from_secs(60) } else { REMEMBERED_FOR };
        known.retain(|_, (made, shared)| {
            let status = shared.borrow().status;
            made.elapsed() < kept_for || status.is_working() || status == Stage::Ready
        });
        known
    }
}

async fn carry_through(context: Context, shared: Shared, order: Order) {
    let was_confirmed = AtomicBool::new(false);
    let confirm = |shown| async {
        was_confirmed.store(await_decision(&context, &shared, shown).await, Ordering::Relaxed);
        was_confirmed.load(Ordering::Relaxed)
    };
    let outcome = order.carry_out(&context, confirm).await;
    shared.send_modify(|proposal| match outcome {
        _ if proposal.status == Stage::Discarded => {}
        Ok(Some(done)) => {
            proposal.status = Stage::Done;
            match done {
                Done::Answered(findings) => proposal.set_findings(findings),
                Done::Patch(patch) => proposal.patch = Some(patch),
                Done::PullRequest(opened) => {
                    proposal.warnings.clone_from(&opened.warnings);
                    proposal.pull_request = Some(opened);
                }
            }
        }
        Ok(None) => {
            proposal.status = Stage::Stale;
            proposal.error =
                Some("the plan was not applied in time, or driftd is stopping; plan again".into());
        }
        Err(error) => {
            proposal.status = match error {
                _ if !was_confirmed.load(Ordering::Relaxed) => Stage::Refused,
                OpError::Busy(_) => Stage::Stale,
                _ => Stage::Failed,
            };
            proposal.error = Some(error.to_string());
        }
    });
}

async fn await_decision(context: &Context, shared: &Shared, shown: Shown) -> bool {
    shared.send_modify(|proposal| match shown {
        Shown::Plan(preview) => {
            proposal.set_findings(preview.findings);
            (proposal.effects, proposal.warnings) = (preview.effects, preview.warnings);
        }
        Shown::Diff(diff) => {
            proposal.effects =
                vec!["push a branch with this change, and open a pull request for it".to_owned()];
            proposal.patch = Some(diff);
        }
    });
    advance(shared, |now| now.status == Stage::Planning, Stage::Ready);
    let mut proposal = shared.subscribe();
    let decided = async { proposal.wait_for(|now| now.status != Stage::Ready).await.is_ok() };
    context.runner.stop.run_until_cancelled(tokio::time::timeout(WAITS_FOR, decided)).await;
    shared.borrow().status == Stage::Applying
}

/// Gives whether it moved.
fn advance(shared: &Shared, applies: impl Fn(&Proposal) -> bool, to: Stage) -> bool {
    shared.send_if_modified(|proposal| applies(proposal) && std::mem::replace(&mut proposal.status, to) != to)
}
