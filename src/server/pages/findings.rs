//! The open findings of all stacks, filtered, with a form that answers several at once.

use askama::Template;
use axum::Extension;
use axum::extract::{RawQuery, State};
use url::form_urlencoded;

use super::filter::{self, LeftOut};
use super::finding_list::FindingList;
use super::links::link;
use super::parts::{Choice, Refusal};
use super::words::{counted, kind_words};
use super::{FormKey, Page, Refresh, render};
use crate::drift::model::answers::{Flag, Verb};
use crate::drift::model::finding::{Finding, Severity};
use crate::ops::views::browse::{FindingsQuery, Group, findings};
use crate::ops::views::overview::stack_names;
use crate::server::App;
use crate::server::guard::{Need, Visitor};

/// What a person had entered in the form.
pub struct Draft {
    /// The list's query. The boxes that it sets to `true` come ticked.
    pub list: String,
    pub ids: Vec<String>,
    pub reason: String,
}

#[derive(Template)]
#[template(path = "findings.html")]
struct FindingsPage {
    query: FindingsQuery,
    left_out: LeftOut,
    is_filtered: bool,
    stacks: Vec<Choice>,
    severities: Vec<Choice>,
    groups: Vec<Choice>,
    total: String,
    list: FindingList,
    /// Those on this page that the visitor can answer.
    answerable: Vec<Finding>,
    key: FormKey,
    /// As the form carries it.
    own_query: String,
    draft: Draft,
    refusal: Option<Refusal>,
    first: Option<String>,
    next: Option<String>,
}

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    RawQuery(query): RawQuery,
) -> Page {
    let list = query.unwrap_or_default();
    let (ids, reason) = (values_of(&list, "id"), values_of(&list, "reason").pop().unwrap_or_default());
    page(&app, &visitor, Draft { list, ids, reason }, None).await
}

/// The list again, as it was filled in, with why its answer was refused.
pub async fn refused(app: &App, visitor: &Visitor, draft: Draft, message: String) -> Page {
    page(app, visitor, draft, Some(message)).await
}

async fn page(app: &App, visitor: &Visitor, draft: Draft, refusal: Option<String>) -> Page {
    let context = visitor.context(Need::View)?;
    let (mut query, mut left_out) = filter::read::<FindingsQuery>(&draft.list)?;
    let found = loop {
        match findings(&context, &query).await {
            Ok(found) => break found,
            Err(error) => left_out.forgive(error, &mut query.stack, (&mut query.limit, &mut query.after))?,
        }
    };
    let stacks = stack_names(&context, &app.monitor.stacks()).await?;
    let from = |after| link("/findings", &FindingsQuery { after, ..query.clone() });
    let mut list = FindingList::of(&found.findings);
    let is_answerable =
        |finding: &Finding| !finding.answers.is_empty() && visitor.may_on(Need::Operate, &finding.stack);
    for (row, finding) in list.rows.iter_mut().zip(&found.findings) {
        row.pick = is_answerable(finding).then(|| draft.ids.contains(&finding.id));
    }
    let page = FindingsPage {
        left_out,
        is_filtered: from(None).contains('?'),
        stacks: Choice::of_stacks(stacks, query.stack.as_deref()),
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
        key: visitor.form_key(),
        own_query: serde_urlencoded::to_string(&query).unwrap_or_default(),
        draft,
        refusal: refusal.map(|message| Refusal { address: link("/findings", &query), message }),
        first: query.after.is_some().then(|| from(None)),
        next: found.next.map(|next| from(Some(next))),
        query,
    };
    render("Findings", "/findings", Refresh::Live, Some(visitor), &page)
}

fn values_of(query: &str, wanted: &str) -> Vec<String> {
    let pairs = form_urlencoded::parse(query.as_bytes());
    pairs.filter(|(name, _)| name == wanted).map(|(_, value)| value.into_owned()).collect()
}

impl FindingsPage {
    fn any_is_offered(&self, answer: Verb) -> bool {
        self.answerable.iter().any(|finding| finding.is_offered(answer))
    }

    fn any_takes(&self, flag: Flag) -> bool {
        self.answerable.iter().any(|finding| finding.takes(flag))
    }

    /// The name, the words and the tick of each box that some finding here needs.
    fn permissions(&self) -> Vec<(&'static str, &'static str, bool)> {
        let all = [
            (Flag::Remove, "remove", "delete what was added by hand"),
            (Flag::Recreate, "recreate", "create deleted objects again, without their data"),
            (Flag::Replace, "replace", "replace what cannot be changed in place, without its data"),
        ];
        let needed = all.into_iter().filter(|(flag, ..)| self.any_takes(*flag));
        needed.map(|(_, name, words)| (name, words, values_of(&self.draft.list, name) == ["true"])).collect()
    }

    /// The filters that only a link sets, each with its name, its value and its words.
    fn narrowings(&self) -> Vec<(&'static str, String, String)> {
        let subgraph =
            self.query.subgraph.as_ref().map(|name| ("subgraph", name.clone(), format!("Subgraph {name}")));
        let kind = self.query.kind.map(|kind| ("kind", kind.to_string(), kind_words(kind).0.to_owned()));
        subgraph.into_iter().chain(kind).collect()
    }
}
