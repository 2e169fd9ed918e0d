//! An answer from its plan to its outcome.

use std::time::Duration;

use askama::Template;
use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_DISPOSITION;
use axum::response::{IntoResponse, Redirect, Response};
use chrono::Utc;
use serde_json::Value;

use super::changes::Changes;
use super::held::{Held, ReleaseForm};
use super::links::{finding_link, stack_link};
use super::parts::{Badge, Tone};
use super::words::{Prose, capitalized, line, span};
use super::{FormKey, NoFields, Page, Refresh, answer, render, shown_again, submitted};
use crate::drift::model::answers::{PullRequestLink, Verb};
use crate::drift::model::finding::Finding;
use crate::drift::model::hold::Hold;
use crate::ops::context::Context;
use crate::ops::proposals::{self, Proposal, Stage};
use crate::server::App;
use crate::server::problem::Problem;
use crate::server::visitor::{Need, Visitor};
use crate::text::shorten;

/// Spares a reload where the wait is short.
const PATIENCE: Duration = Duration::from_millis(700);
/// Room for all of what is about to be deleted.
const LONGEST_EFFECT: usize = 4000;

#[derive(Template)]
#[template(path = "answer.html")]
struct ProposalPage<'a> {
    proposal: &'a Proposal,
    link: String,
    title: String,
    subjects: Vec<Subject>,
    /// The stack of the findings, with its link.
    stack: Option<(&'a str, String)>,
    back_link: String,
    /// Why the button that was just pressed did nothing.
    refusal: Option<Prose>,
    headline: Badge,
    explanation: Prose,
    timing: Option<String>,
    /// What the button says that takes the second step.
    second_step: &'static str,
    pull_request: Option<String>,
    effects: Vec<String>,
    warnings: Vec<Prose>,
    holds: Held,
    /// Each line with its class.
    patch: Vec<(&'static str, String)>,
    /// HTML would change its line ends.
    patch_json: Option<String>,
    key: FormKey,
}

struct Subject {
    address: String,
    link: String,
    changes: Changes,
}

pub async fn show(Extension(visitor): Extension<Visitor>, Path(id): Path<String>) -> Page {
    page(&visitor, &id, None).await
}

pub async fn patch(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, Problem> {
    let patch = proposals::get(&visitor.context(Need::Operate)?, &id, Duration::ZERO).await?.patch;
    let patch = patch.ok_or(Problem::new(StatusCode::NOT_FOUND, "this answer has no patch"))?;
    Ok(([(CONTENT_DISPOSITION, "attachment; filename=adopt.patch")], patch))
}

pub async fn apply(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Response, Problem> {
    let applied = async {
        let NoFields {} = submitted(&visitor, Need::Operate, body).await?;
        proposals::apply(&visitor.context(Need::Operate)?, &id).await?;
        Ok(Redirect::to(&proposal_link(&id)))
    };
    or_shown_again(&visitor, &id, applied.await).await
}

pub async fn discard(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Response, Problem> {
    let discarded = async {
        let NoFields {} = submitted(&visitor, Need::Operate, body).await?;
        let context = visitor.context(Need::Operate)?;
        proposals::discard(&context, &id).await?;
        Ok(Redirect::to(&back_link(&proposals::get(&context, &id, Duration::ZERO).await?)))
    };
    or_shown_again(&visitor, &id, discarded.await).await
}

/// The same answer, with its reason and its boxes.
pub async fn again(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Response, Problem> {
    let started = async {
        let NoFields {} = submitted(&visitor, Need::Operate, body).await?;
        let context = visitor.context(Need::Operate)?;
        let order = proposals::order(&context, &id).await?;
        answer::start(&app, context, order).await
    };
    or_shown_again(&visitor, &id, started.await).await
}

pub async fn release(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Response, Problem> {
    let released = async {
        let ReleaseForm { address } = submitted(&visitor, Need::Operate, body).await?;
        let context = visitor.context(Need::Operate)?;
        if let Some(finding) = proposals::get(&context, &id, Duration::ZERO).await?.finding {
            context.release(&finding.stack, &address).await?;
        }
        Ok(Redirect::to(&proposal_link(&id)))
    };
    or_shown_again(&visitor, &id, released.await).await
}

pub fn proposal_link(id: &str) -> String {
    format!("/proposals/{id}")
}

async fn or_shown_again(
    visitor: &Visitor,
    id: &str,
    outcome: Result<Redirect, Problem>,
) -> Result<Response, Problem> {
    match outcome {
        Ok(redirect) => Ok(redirect.into_response()),
        Err(problem) => shown_again(page(visitor, id, Some(&problem.message)).await, problem),
    }
}

async fn page(visitor: &Visitor, id: &str, refusal: Option<&str>) -> Page {
    let context = visitor.context(Need::Operate)?;
    let proposal = proposals::get(&context, id, PATIENCE).await?;
    let holds = holds_in_the_way(&context, &proposal).await?;
    let (tone, headline, explanation) = match proposal.status {
        Stage::Ready if !holds.is_empty() => {
            (Tone::Medium, "It has been held since this plan was made", "Release the hold to apply the plan.")
        }
        _ => progress_words(&proposal),
    };
    let subject = |finding: &Finding| Subject {
        address: line(&finding.address),
        link: finding_link(&finding.id),
        changes: Changes::of(finding),
    };
    let opened =
        proposal.pull_request.as_ref().map(|it| PullRequestLink { url: it.url.clone(), number: it.number });
    let link = proposal_link(&proposal.id);
    let page = ProposalPage {
        proposal: &proposal,
        title: capitalized(&proposal.answer.to_string()),
        subjects: proposal.findings.iter().map(subject).collect(),
        stack: proposal.finding.as_ref().map(|first| (first.stack.as_str(), stack_link(&first.stack))),
        back_link: back_link(&proposal),
        refusal: refusal.map(Prose::of),
        headline: Badge::new(tone, headline),
        explanation: Prose::of(proposal.error.as_deref().unwrap_or(explanation)),
        timing: timing(&proposal),
        second_step: match proposal.answer {
            Verb::Reject => "Reject these values",
            Verb::Adopt => "Open the pull request",
            Verb::Revert | Verb::Accept => "Apply this plan",
        },
        pull_request: opened.as_ref().and_then(PullRequestLink::link).map(str::to_owned),
        effects: proposal.effects.iter().map(|effect| shorten(effect, LONGEST_EFFECT)).collect(),
        warnings: proposal.warnings.iter().map(|warning| Prose::of(&line(warning))).collect(),
        holds: Held::of(holds, &link, Some(visitor.form_key())),
        patch: proposal.patch.iter().flat_map(|patch| patch.lines()).map(patch_line).collect(),
        patch_json: proposal.patch.as_deref().map(|patch| Value::from(patch).to_string()),
        key: visitor.form_key(),
        link,
    };
    let refresh = match proposal.status {
        Stage::Planning | Stage::Applying => Refresh::Waiting,
        Stage::Ready | Stage::Unknown => Refresh::Live,
        _ => Refresh::Never,
    };
    render(headline, "/findings", refresh, Some(visitor), &page)
}

impl ProposalPage<'_> {
    fn is_ready(&self) -> bool {
        self.proposal.status == Stage::Ready
    }

    fn may_plan_again(&self) -> bool {
        matches!(self.proposal.status, Stage::Refused | Stage::Stale | Stage::Failed | Stage::Discarded)
    }
}

async fn holds_in_the_way(context: &Context, proposal: &Proposal) -> Result<Vec<Hold>, Problem> {
    let is_stopped_by_holds = matches!(proposal.answer, Verb::Revert | Verb::Reject)
        && !matches!(proposal.status, Stage::Applying | Stage::Done);
    let Some(first) = proposal.finding.as_ref().filter(|_| is_stopped_by_holds) else {
        return Ok(Vec::new());
    };
    let mut holds = context.store.holds(Some(&first.stack)).await?;
    holds.retain(|hold| proposal.findings.iter().any(|finding| hold.address.matches(&finding.address)));
    Ok(holds)
}

fn timing(proposal: &Proposal) -> Option<String> {
    let now = Utc::now();
    match proposal.expires_at {
        Some(end) => Some(format!("It waits for {} more.", span((end - now).num_seconds().max(0)))),
        None if proposal.status == Stage::Planning => {
            Some(format!("It began {} ago.", span((now - proposal.started_at).num_seconds().max(0))))
        }
        None => None,
    }
}

fn patch_line(text: &str) -> (&'static str, String) {
    let class = match text.as_bytes() {
        [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'@', ..] => "faint",
        [b'+', ..] => "moved clean",
        [b'-', ..] => "moved high",
        _ => "",
    };
    (class, line(&text.replace('\t', "    ")))
}

fn back_link(proposal: &Proposal) -> String {
    match proposal.findings.as_slice() {
        [] => "/unmanaged".to_owned(),
        [only] => finding_link(&only.id),
        [first, ..] => stack_link(&first.stack),
    }
}

/// A tone, a headline, and an explanation where the proposal has no error to give.
fn progress_words(proposal: &Proposal) -> (Tone, &'static str, &'static str) {
    match (proposal.status, proposal.answer) {
        (Stage::Planning, _) => (
            Tone::Muted,
            "Planning",
            "The engine is reading the cloud. Nothing is being changed. If you leave, the finding's page leads back here.",
        ),
        (Stage::Ready, Verb::Reject) => (
            Tone::Code,
            "Is this change wrong?",
            "Nothing has been rejected yet. The rejection is of the values below, and lapses if real moves again.",
        ),
        (Stage::Ready, Verb::Adopt) => {
            (Tone::Code, "A plan proved this change", "Nothing has been pushed yet.")
        }
        (Stage::Ready, _) => (
            Tone::Code,
            "The plan passed its checks",
            "Nothing has been changed yet. This very plan will be applied, if it has not gone stale.",
        ),
        (Stage::Applying, _) => (Tone::Muted, "Applying", "It will finish even if you leave this page."),
        (Stage::Done, Verb::Revert) => (
            Tone::Clean,
            "Reverted",
            "A second look at the cloud found it back as it was deployed. The finding is closed.",
        ),
        (Stage::Done, Verb::Accept) => {
            (Tone::Clean, "Accepted", "The state has it as it really is. The finding is closed.")
        }
        (Stage::Done, Verb::Reject) => (
            Tone::Clean,
            "Rejected",
            "The gate lets a deploy undo it. The finding stays open until real is back.",
        ),
        (Stage::Done, Verb::Adopt) if proposal.pull_request.is_some() => (
            Tone::Clean,
            "The pull request is open",
            "Nothing reverts the change meanwhile. The finding closes once the code has the real value.",
        ),
        (Stage::Done, Verb::Adopt) => (
            Tone::Clean,
            "The patch is ready",
            "Run `git apply` on it at the top of the repository. The finding closes once the code has the real value.",
        ),
        (Stage::Refused, _) => (Tone::Medium, "Refused, and nothing was changed", ""),
        (Stage::Stale, _) => {
            (Tone::Medium, "The plan went stale, and was not applied", "Nothing was changed.")
        }
        (Stage::Unknown, _) => (Tone::Blind, "The outcome is not known yet", ""),
        (Stage::Failed, _) => (Tone::High, "It did not work", ""),
        (Stage::Discarded, _) => (Tone::Muted, "Discarded", "Nothing was changed."),
    }
}
