//! The forms that answer findings. One that is refused comes back with the reason and with its input.

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::draft::Draft;
use super::held::ReleaseForm;
use super::links::finding_link;
use super::{NoFields, finding, findings, shown_again, signed};
use crate::drift::revert::approval::Permissions;
use crate::graph::pattern::AddressPattern;
use crate::ops::context::Context;
use crate::ops::proposals::{Adoption, Aim, Order};
use crate::ops::views::browse;
use crate::server::App;
use crate::server::commands::{self, HoldOrder};
use crate::server::input::{LONGEST_BODY, read_body};
use crate::server::problem::Problem;
use crate::server::visitor::{Need, Visitor};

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

#[derive(Deserialize)]
struct HoldForm {
    #[serde(rename = "for")]
    span: String,
    #[serde(default)]
    reason: String,
}

pub async fn plan(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Response, Problem> {
    let ids = vec![id.clone()];
    on_finding(&visitor, &id, body, |context, form: AnswerForm| start(&app, context, form.order(ids))).await
}

/// For the findings that were ticked in a list.
pub async fn plan_several(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    body: Body,
) -> Result<Response, Problem> {
    let form = read_body(body, LONGEST_BODY).await?;
    let draft = Draft::of(&form);
    let started = async {
        let answer: AnswerForm = signed(&visitor, Need::Operate, &form)?;
        if draft.ids.is_empty() {
            return Err(Problem::bad("tick the findings that you want to answer"));
        }
        start(&app, visitor.context(Need::Operate)?, answer.order(draft.ids.clone())).await
    };
    let problem = match started.await {
        Ok(redirect) => return Ok(redirect.into_response()),
        Err(problem) => problem,
    };
    let list = draft.ticked.iter().fold(draft.list, |query, name| format!("{query}&{name}=true"));
    let draft = findings::Draft { list, ids: draft.ids, reason: draft.reason };
    shown_again(findings::refused(&app, &visitor, draft, problem.message.clone()).await, problem)
}

pub async fn hold(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Response, Problem> {
    let id = &id;
    let hold = |context: Context, HoldForm { span, reason }| async move {
        let finding = browse::open_finding(&context, id).await?.finding;
        if reason.trim().is_empty() {
            return Err(Problem::bad("a hold needs a reason, for whoever runs into it"));
        }
        let address = AddressPattern::exactly(&finding.address);
        commands::hold(&context, HoldOrder { stack: Some(finding.stack), address, span, reason }).await?;
        Ok(Redirect::to(&finding_link(&finding.id)))
    };
    on_finding(&visitor, id, body, hold).await
}

pub async fn release(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Response, Problem> {
    let id = &id;
    let release = |context: Context, ReleaseForm { address }| async move {
        context.release(&browse::finding(&context, id).await?.finding.stack, &address).await?;
        Ok(Redirect::to(&finding_link(id)))
    };
    on_finding(&visitor, id, body, release).await
}

pub async fn withdraw(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Response, Problem> {
    let id = &id;
    let withdraw = |context: Context, NoFields {}| async move {
        commands::withdraw(&context, vec![id.clone()], None).await?;
        Ok(Redirect::to(&finding_link(id)))
    };
    on_finding(&visitor, id, body, withdraw).await
}

/// What is known to be in the way is said beside the form, and gets no plan.
pub async fn start(app: &App, context: Context, order: Order) -> Result<Redirect, Problem> {
    order.refuse_known_obstacles(&context).await?;
    let id = app.monitor.proposals.start(&context, order).await?;
    Ok(Redirect::to(&format!("/proposals/{id}")))
}

async fn on_finding<Form: DeserializeOwned, Acting: Future<Output = Result<Redirect, Problem>>>(
    visitor: &Visitor,
    id: &str,
    body: Body,
    act: impl FnOnce(Context, Form) -> Acting,
) -> Result<Response, Problem> {
    let form = read_body(body, LONGEST_BODY).await?;
    let acting = signed(visitor, Need::Operate, &form)
        .and_then(|fields| Ok(act(visitor.context(Need::Operate)?, fields)));
    let problem = match async { acting?.await }.await {
        Ok(redirect) => return Ok(redirect.into_response()),
        Err(problem) => problem,
    };
    shown_again(finding::page(visitor, id, Draft::of(&form), Some(&problem.message)).await, problem)
}

impl AnswerForm {
    fn order(self, ids: Vec<String>) -> Order {
        let AnswerForm { answer, reason, recreate, replace, overwrite_secrets, remove } = self;
        let aim = match answer {
            Button::Revert => Aim::Revert(Permissions { recreate, replace, overwrite_secrets, remove }),
            Button::Remove => Aim::Revert(Permissions { recreate, replace, overwrite_secrets, remove: true }),
            Button::Reject => Aim::Reject,
            Button::Accept => Aim::Accept,
            Button::Adopt => Aim::Adopt(Adoption::default()),
            Button::PullRequest => Aim::Adopt(Adoption { pull_request: true, ..Adoption::default() }),
        };
        Order { aim, ids, reason }
    }
}
