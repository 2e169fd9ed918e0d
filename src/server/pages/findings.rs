//! The open findings of all stacks, filtered.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Extension;
use axum::extract::State;

use super::links::{finding_link, link};
use super::parts::{Badge, Choice, Moment, Tone};
use super::words::{counted, kind_words, line};
use super::{FormKey, Page, Refresh, render};
use crate::drift::model::answers::{Flag, Verb};
use crate::drift::model::finding::{ActionStatus, Finding, Kind, Severity};
use crate::drift::model::provenance;
use crate::ops::views::browse::{FindingsQuery, Group, findings};
use crate::server::App;
use crate::server::guard::{Need, Visitor};
use crate::server::input::Query;
use crate::text::shorten;

#[derive(Template)]
#[template(path = "findings.html")]
struct FindingsPage {
    query: FindingsQuery,
    is_filtered: bool,
    severities: Vec<Choice>,
    groups: Vec<Choice>,
    total: String,
    list: FindingList,
    /// Those on this page that have an answer.
    answerable: Vec<Finding>,
    /// Set if the visitor may answer several of them at once.
    key: Option<FormKey>,
    first: Option<String>,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "finding_list.html")]
pub struct FindingList {
    pub rows: Vec<FindingRow>,
}

pub struct FindingRow {
    /// Its ID, where it can be ticked.
    pick: Option<String>,
    link: String,
    address: String,
    badge: Badge,
    exposes: bool,
    what: String,
    /// Where it is, and who made it.
    provenance: String,
    stack: String,
    action: Option<Badge>,
    since: Moment,
}

impl HtmlSafe for FindingList {}

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Query(query): Query<FindingsQuery>,
) -> Page {
    let found = findings(&app.context(), &query).await?;
    let from = |after| link("/findings", &FindingsQuery { after, ..query.clone() });
    let mut list = FindingList::of(&found.findings);
    let is_answerable = |finding: &Finding| !finding.answers.is_empty();
    let are_several = found.findings.iter().filter(|finding| is_answerable(finding)).count() > 1;
    let key = visitor.key_for(Need::Operate).filter(|_| are_several);
    for (row, finding) in list.rows.iter_mut().zip(&found.findings) {
        row.pick = (key.is_some() && is_answerable(finding)).then(|| finding.id.clone());
    }
    let page = FindingsPage {
        is_filtered: from(None).contains('?'),
        severities: Choice::among(
            &[(Severity::High, "High"), (Severity::Medium, "Medium"), (Severity::Low, "Low")],
            query.severity,
        ),
        groups: Choice::among(
            &[
                (Group::Drift, "Drift"),
                (Group::Undeployed, "Undeployed code"),
                (Group::Other, "Ignored and others"),
            ],
            query.group,
        ),
        total: counted(found.total, "open finding"),
        list,
        answerable: found.findings.into_iter().filter(is_answerable).collect(),
        key,
        first: query.after.is_some().then(|| from(None)),
        next: found.next.map(|next| from(Some(next))),
        query,
    };
    render("Findings", "/findings", Refresh::Live, Some(&visitor), &page)
}

impl FindingsPage {
    fn any_is_offered(&self, answer: Verb) -> bool {
        self.answerable.iter().any(|finding| finding.is_offered(answer))
    }

    fn any_takes(&self, flag: Flag) -> bool {
        self.answerable.iter().any(|finding| finding.takes(flag))
    }
}

impl FindingList {
    pub fn of(findings: &[Finding]) -> FindingList {
        let row = |finding: &Finding| {
            let first = finding.changes.first().map(|change| change.describe(finding.kind));
            let mut what = first.filter(|_| finding.kind != Kind::Deleted).or(finding.reason.clone());
            if finding.kind == Kind::Ignored {
                what = Some(finding.places_and_reason());
            } else if let (Some(what), more @ 1..) = (&mut what, finding.changes.len().saturating_sub(1)) {
                *what = format!("{} and {more} more", shorten(what, 160));
            }
            let place = finding.cloud.as_ref().and_then(provenance::short_place);
            let people = provenance::people(&finding.changed_by).map(|people| format!("by {people}"));
            FindingRow {
                pick: None,
                provenance: Vec::from_iter(place.into_iter().chain(people)).join(" · "),
                link: finding_link(&finding.id),
                address: line(&finding.address),
                badge: Badge::of_finding(finding),
                exposes: finding.exposes,
                what: shorten(what.as_deref().unwrap_or(kind_words(finding.kind).0), 200),
                stack: finding.stack.clone(),
                action: match finding.action.status {
                    _ if finding.pull_request.is_some() => Some(Badge::new(Tone::Clean, "Pull request")),
                    ActionStatus::Failed => Some(Badge::new(Tone::Blind, "Answer failed")),
                    _ if finding.rejection.is_some() => Some(Badge::new(Tone::Medium, "Rejected")),
                    ActionStatus::Blocked => Some(Badge::new(Tone::Muted, "Revert blocked")),
                    ActionStatus::None | ActionStatus::Reverted => None,
                },
                since: Moment::past(finding.first_seen),
            }
        };
        FindingList { rows: findings.iter().map(row).collect() }
    }
}
