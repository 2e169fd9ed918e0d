//! An answer from its plan to its outcome.

use std::time::Duration;

use askama::Template;
use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_DISPOSITION;
use axum::response::{IntoResponse, Redirect};
use serde::Deserialize;

use super::finding::Changes;
use super::links::{finding_link, stack_link};
use super::parts::{Badge, Tone};
use super::words::{capitalized, line};
use super::{FormKey, NoFields, Page, Refresh, render, submitted};
use crate::drift::model::answers::{PullRequestLink, Verb};
use crate::drift::model::finding::Finding;
use crate::drift::revert::approval::Permissions;
use crate::ops::proposals::{self, Adoption, Aim, Order, Proposal, Stage};
use crate::server::App;
use crate::server::guard::{Need, Visitor};
use crate::server::input::fields;
use crate::server::problem::Problem;
use crate::text::shorten;

/// Spares a reload where the wait is short.
const PATIENCE: Duration = Duration::from_millis(700);
/// Room for all of what is about to be deleted.
const LONGEST_EFFECT: usize = 4000;

#[derive(Deserialize)]
struct AnswerForm {
    answer: Button,
    reason: Option<String>,
    #[serde(default)]
    recreate: bool,
    #[serde(default)]
    replace: bool,
    #[serde(default)]
    overwrite_secrets: bool,
    #[serde(default)]
    remove: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Button {
    Revert,
    /// A revert that also deletes what was added.
    Remove,
    Reject,
    Accept,
    Adopt,
    PullRequest,
}

#[derive(Template)]
#[template(path = "answer.html")]
struct AnswerPage<'a> {
    proposal: &'a Proposal,
    title: String,
    subjects: Vec<Subject>,
    /// The stack of the findings, with its link.
    stack: Option<(&'a str, String)>,
    back_link: String,
    headline: Badge,
    explanation: String,
    is_ready: bool,
    /// What the button says that takes the second step.
    second_step: &'static str,
    pull_request: Option<String>,
    effects: Vec<String>,
    warnings: Vec<String>,
    /// Each line with its class.
    patch: Vec<(&'static str, String)>,
    key: FormKey,
}

struct Subject {
    address: String,
    link: String,
    changes: Changes,
}

pub async fn plan(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(finding): Path<String>,
    body: Body,
) -> Result<Redirect, Problem> {
    start(&app, &visitor, vec![finding], submitted(&visitor, Need::Operate, body).await?).await
}

/// For the findings that were ticked in a list.
pub async fn plan_several(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    body: Body,
) -> Result<Redirect, Problem> {
    let pairs: Vec<(String, String)> = submitted(&visitor, Need::Operate, body).await?;
    let (ids, rest): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|(name, _)| name == "id");
    if ids.is_empty() {
        return Err(Problem::bad("tick the findings that you want to answer"));
    }
    let form = fields(serde_urlencoded::to_string(rest).map_err(Problem::internal)?.as_bytes())?;
    start(&app, &visitor, ids.into_iter().map(|(_, id)| id).collect(), form).await
}

async fn start(
    app: &App,
    visitor: &Visitor,
    ids: Vec<String>,
    form: AnswerForm,
) -> Result<Redirect, Problem> {
    let AnswerForm { answer, reason, recreate, replace, overwrite_secrets, remove } = form;
    let aim = match answer {
        Button::Revert => Aim::Revert(Permissions { recreate, replace, overwrite_secrets, remove }),
        Button::Remove => Aim::Revert(Permissions { recreate, replace, overwrite_secrets, remove: true }),
        Button::Reject => Aim::Reject,
        Button::Accept => Aim::Accept,
        Button::Adopt => Aim::Adopt(Adoption::default()),
        Button::PullRequest => Aim::Adopt(Adoption { pull_request: true, ..Adoption::default() }),
    };
    let order = Order { aim, ids, reason };
    let id = app.monitor.proposals.start(&app.context_of(&visitor.caller), order).await?;
    Ok(Redirect::to(&format!("/proposals/{id}")))
}

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
) -> Page {
    visitor.require(Need::Operate)?;
    let proposal = proposals::get(&app.context_of(&visitor.caller), &id, PATIENCE).await?;
    let (tone, headline, explanation) = progress_words(&proposal);
    let patch = proposal.patch.iter().flat_map(|patch| patch.lines()).map(|text| {
        let class = match text.as_bytes() {
            [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'@', ..] => "faint",
            [b'+', ..] => "moved clean",
            [b'-', ..] => "moved high",
            _ => "",
        };
        (class, line(&text.replace('\t', "    ")))
    });
    let subject = |finding: &Finding| Subject {
        address: line(&finding.address),
        link: finding_link(&finding.id),
        changes: Changes::of(finding),
    };
    let opened =
        proposal.pull_request.as_ref().map(|it| PullRequestLink { url: it.url.clone(), number: it.number });
    let page = AnswerPage {
        proposal: &proposal,
        title: capitalized(&proposal.answer.to_string()),
        subjects: proposal.findings.iter().map(subject).collect(),
        stack: proposal.finding.as_ref().map(|first| (first.stack.as_str(), stack_link(&first.stack))),
        back_link: back_link(&proposal),
        headline: Badge::new(tone, headline),
        explanation: proposal.error.as_deref().map_or(explanation.to_owned(), capitalized),
        is_ready: proposal.status == Stage::Ready,
        second_step: match proposal.answer {
            Verb::Reject => "Reject these values",
            Verb::Adopt => "Open the pull request",
            Verb::Revert | Verb::Accept => "Apply this plan",
        },
        pull_request: opened.as_ref().and_then(PullRequestLink::link).map(str::to_owned),
        effects: proposal.effects.iter().map(|effect| shorten(effect, LONGEST_EFFECT)).collect(),
        warnings: proposal.warnings.iter().map(|warning| capitalized(&line(warning))).collect(),
        patch: patch.collect(),
        key: visitor.form_key(),
    };
    let refresh = if proposal.status.is_working() { Refresh::Waiting } else { Refresh::Never };
    render(headline, "/findings", refresh, Some(&visitor), &page)
}

pub async fn patch(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, Problem> {
    visitor.require(Need::Operate)?;
    let patch = proposals::get(&app.context_of(&visitor.caller), &id, Duration::ZERO).await?.patch;
    let patch = patch.ok_or(Problem::new(StatusCode::NOT_FOUND, "this answer has no patch"))?;
    Ok(([(CONTENT_DISPOSITION, "attachment; filename=adopt.patch")], patch))
}

pub async fn apply(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Redirect, Problem> {
    let NoFields {} = submitted(&visitor, Need::Operate, body).await?;
    proposals::apply(&app.context_of(&visitor.caller), &id).await?;
    Ok(Redirect::to(&format!("/proposals/{id}")))
}

pub async fn discard(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Redirect, Problem> {
    let NoFields {} = submitted(&visitor, Need::Operate, body).await?;
    proposals::discard(&app.context_of(&visitor.caller), &id).await?;
    let proposal = proposals::get(&app.context_of(&visitor.caller), &id, Duration::ZERO).await?;
    Ok(Redirect::to(&back_link(&proposal)))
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
        (Stage::Planning, _) => {
            (Tone::Muted, "Planning", "The engine is reading the cloud. Nothing is being changed.")
        }
        (Stage::Ready, Verb::Reject) => (
            Tone::Code,
            "Is this change wrong?",
            "Nothing has been rejected yet. The rejection is of the values below, and lapses if real moves again.",
        ),
        (Stage::Ready, Verb::Adopt) => (
            Tone::Code,
            "A plan proved this change",
            "Nothing has been pushed yet. It waits for ten minutes.",
        ),
        (Stage::Ready, _) => (
            Tone::Code,
            "The plan passed its checks",
            "Nothing has been changed yet. This very plan will be applied, if it has not gone stale. It waits for ten minutes.",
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
            "Run git apply on it at the top of the repository. The finding closes once the code has the real value.",
        ),
        (Stage::Refused, _) => (Tone::Medium, "Refused, and nothing was changed", ""),
        (Stage::Stale, _) => (Tone::Medium, "The plan went stale, and was not applied", ""),
        (Stage::Failed, _) => (Tone::High, "It did not work", ""),
        (Stage::Discarded, _) => (Tone::Muted, "Discarded", "Nothing was changed."),
    }
}
