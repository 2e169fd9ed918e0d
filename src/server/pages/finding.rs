//! One finding: what differs, why it matters, and the answers to it.

use std::collections::BTreeSet;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, RawQuery};

use super::activity::{Step, Timeline};
use super::answer_card::AnswerCard;
use super::changes::Changes;
use super::draft::Draft;
use super::held::Held;
use super::links::{finding_link, stack_link, subgraph_link};
use super::parts::{Badge, Moment};
use super::proposal::proposal_link;
use super::provenance::Provenance;
use super::words::{Prose, counted, kind_words, line};
use super::{FormKey, Page, Refresh, render};
use crate::drift::model::answers::{PullRequestLink, Verb};
use crate::drift::model::finding::{ActionStatus, Finding};
use crate::ops::context::Context;
use crate::ops::proposals::{self, Stage};
use crate::ops::views::browse::{self, FindingDetail};
use crate::server::problem::Problem;
use crate::server::visitor::{Need, Visitor};

const ADDITIONS: (&str, &str) =
    ("Added outside the code", "No plan shows these, and no deploy removes them.");
const EXPOSES: &str = "This change opens, widens, unencrypts or stops recording something.";
const ABSORBED: &str = "The state has since stored the drifted value, so plans no longer list it as drift. \
                        The State column has what was deployed.";

#[derive(Template)]
#[template(path = "finding.html")]
struct FindingPage<'a> {
    finding: &'a Finding,
    link: String,
    stack_link: String,
    subgraph_link: String,
    address: String,
    badge: Badge,
    kind: (&'static str, &'static str),
    closed: Option<(Moment, Prose)>,
    /// What stood in the way of the last answer, and why.
    obstacle: Option<(&'static str, Prose)>,
    why: Vec<Prose>,
    plans: Vec<WaitingPlan>,
    changes: Changes,
    answers: AnswerCard<'a>,
    provenance: Provenance,
    first_seen: Moment,
    last_seen: Moment,
    blast_radius: String,
    affected: Vec<String>,
    unlisted: usize,
    holds: Held,
    history: Timeline,
    /// Who rejected it, when, and why.
    rejection: Option<(String, Moment, String)>,
    /// Set while one is open, with its address if that can be linked.
    pull_request: Option<Option<&'a str>>,
    key: Option<FormKey>,
}

struct WaitingPlan {
    words: String,
    began: Moment,
    /// None for somebody else's.
    link: Option<String>,
    is_working: bool,
}

pub async fn show(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> Page {
    page(&visitor, &id, Draft::of(query.unwrap_or_default().as_bytes()), None).await
}

/// `refusal` says why the form that `draft` is of was not taken.
pub async fn page(visitor: &Visitor, id: &str, draft: Draft, refusal: Option<&str>) -> Page {
    let context = visitor.context(Need::View)?;
    let FindingDetail { finding, closed, holds, blast_radius, affected, history, .. } =
        browse::finding(&context, id).await?;
    let obstacle = match finding.action.status {
        ActionStatus::Blocked => Some("The revert was blocked"),
        ActionStatus::Failed => Some("The last answer failed"),
        ActionStatus::None => Some("Not reverted"),
        ActionStatus::Reverted => None,
    };
    let (is_open, link) = (closed.is_none(), finding_link(&finding.id));
    let key = || visitor.may_on(Need::Operate, &finding.stack).then(|| visitor.form_key());
    let mut answers = AnswerCard::of(&finding, &context.server_flag());
    (answers.draft, answers.refusal, answers.key) = (draft, refusal.map(Prose::of), key());
    answers.is_held = !holds.is_empty() && finding.kind.is_drift();
    let page = FindingPage {
        finding: &finding,
        stack_link: stack_link(&finding.stack),
        subgraph_link: subgraph_link(&finding.stack, &finding.subgraph),
        address: line(&finding.address),
        badge: Badge::of_finding(&finding),
        kind: if finding.is_only_additions() { ADDITIONS } else { kind_words(finding.kind) },
        obstacle: obstacle.zip(finding.action.reason.as_deref().map(Prose::continuing)).filter(|_| is_open),
        rejection: (finding.rejection.as_ref().filter(|_| is_open))
            .map(|it| (line(&it.by), Moment::past(it.at), it.reason.iter().map(line).collect())),
        pull_request: finding.pull_request.as_ref().filter(|_| is_open).map(PullRequestLink::link),
        closed: closed.map(|closure| (Moment::past(closure.at), Prose::continuing(&line(&closure.because)))),
        why: why_it_matters(&context, &finding),
        plans: if is_open { waiting_plans(&context, &finding).await? } else { Vec::new() },
        changes: Changes::of(&finding),
        answers,
        provenance: Provenance::of(&finding, is_open),
        first_seen: Moment::past(finding.first_seen),
        last_seen: Moment::past(finding.last_seen),
        blast_radius: counted(blast_radius as u64, "resource"),
        unlisted: blast_radius - affected.len(),
        affected: affected.iter().map(line).collect(),
        holds: Held::of(holds, &link, key()),
        history: Timeline { steps: history.iter().rev().map(Step::of).collect() },
        key: key(),
        link,
    };
    render(&page.address, "/findings", Refresh::Live, Some(visitor), &page)
}

fn why_it_matters(context: &Context, finding: &Finding) -> Vec<Prose> {
    let rule = finding.rule.as_deref().filter(|_| finding.kind.is_drift());
    let meaning = rule.map(|rule| {
        let severity = finding.severity.map(|severity| severity.to_string()).unwrap_or_default();
        let unexplained = || format!("It is rated {severity} by the rule `{rule}`.");
        context.config.rules.meaning_of(rule).unwrap_or_else(unexplained)
    });
    let remarks = [
        meaning.as_deref(),
        finding.exposes.then_some(EXPOSES),
        finding.reason.as_deref(),
        finding.next_deploy.as_deref(),
        finding.absorbed.then_some(ABSORBED),
    ];
    remarks.iter().flatten().map(|remark| Prose::of(&line(remark))).collect()
}

/// Those under way, and how the visitor's own last plan and last patch ended.
async fn waiting_plans(context: &Context, finding: &Finding) -> Result<Vec<WaitingPlan>, Problem> {
    let (mut plans, mut kinds_seen) = (Vec::new(), BTreeSet::new());
    for (proposal, order) in proposals::about(context, finding).await? {
        let is_own = proposal.actor == context.actor;
        let is_own_latest = is_own && kinds_seen.insert(order.is_patch());
        let state = match proposal.status {
            Stage::Planning => "is being planned",
            Stage::Ready => "is planned, and waits to be applied",
            Stage::Applying => "is being applied",
            Stage::Unknown => "may have been applied",
            Stage::Done if is_own_latest && order.is_patch() => "is ready",
            Stage::Refused if is_own_latest => "was refused",
            Stage::Stale if is_own_latest => "went stale",
            Stage::Failed if is_own_latest => "failed",
            _ => continue,
        };
        let what = match proposal.answer {
            Verb::Revert => "revert",
            Verb::Reject => "rejection",
            Verb::Accept => "accept",
            Verb::Adopt if order.is_patch() => "patch",
            Verb::Adopt => "pull request",
        };
        plans.push(WaitingPlan {
            words: match is_own {
                true => format!("Your {what} {state}."),
                false => format!("The {what} by {} {state}.", line(&proposal.actor)),
            },
            began: Moment::past(proposal.started_at),
            link: is_own.then(|| proposal_link(&proposal.id)),
            is_working: proposal.status.is_working(),
        });
    }
    Ok(plans)
}
