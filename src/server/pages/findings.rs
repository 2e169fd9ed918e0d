//! The open findings of all stacks, filtered.

use askama::Template;
use axum::Extension;
use axum::extract::{RawQuery, State};

use super::parts::{Choice, FindingList, counted, link};
use super::{Page, Refresh, render};
use crate::drift::finding::Severity;
use crate::ops::browse::{FindingsQuery, Group, findings};
use crate::server::App;
use crate::server::guard::Visitor;
use crate::server::input::fields;

#[derive(Template)]
#[template(path = "findings.html")]
struct FindingsPage {
    query: FindingsQuery,
    is_filtered: bool,
    severities: Vec<Choice>,
    groups: Vec<Choice>,
    total: String,
    list: FindingList,
    first: Option<String>,
    next: Option<String>,
}

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    RawQuery(query): RawQuery,
) -> Page {
    let query: FindingsQuery = fields(query.unwrap_or_default().as_bytes())?;
    let found = findings(&app.context(), &query).await?;
    let from = |after| link("/findings", &FindingsQuery { after, ..query.clone() });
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
        list: FindingList::of(&found.findings),
        first: query.after.is_some().then(|| from(None)),
        next: found.next.map(|next| from(Some(next))),
        query,
    };
    render("Findings", "/findings", Refresh::Live, Some(&visitor), &page)
}
