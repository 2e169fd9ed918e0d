//! The API's routes that only read.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::catalog::Call;
use crate::drift::model::hold::Hold;
use crate::drift::model::report::Report;
use crate::ops::views::browse::{
    self, ActivityPage, ActivityQuery, FindingDetail, FindingsPage, FindingsQuery,
};
use crate::ops::views::overview::{self, StackDetail, StacksPage, StacksQuery};
use crate::ops::views::status::{self, WatchStatus};
use crate::ops::views::trend::{self, Trend};
use crate::ops::views::unmanaged::{self, EstateCoverage, UnmanagedPage, UnmanagedQuery};
use crate::server::problem::Problem;

type Reading<T> = Result<Json<T>, Problem>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OfStack {
    pub stack: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Holds {
    pub holds: Vec<Hold>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ReportsPage {
    #[serde(flatten)]
    report: Report,
    /// Null on the last page.
    next: Option<String>,
}

pub(super) async fn findings(call: Call<FindingsQuery>) -> Reading<FindingsPage> {
    Ok(Json(browse::findings(&call.context, &call.query).await?))
}

pub(super) async fn finding(call: Call) -> Reading<FindingDetail> {
    Ok(Json(browse::finding(&call.context, &call.subject).await?))
}

pub(super) async fn stacks(call: Call<StacksQuery>) -> Reading<StacksPage> {
    Ok(Json(overview::stacks(&call.context, &call.app.monitor.stacks(), &call.query).await?))
}

pub(super) async fn stack(call: Call) -> Reading<StackDetail> {
    Ok(Json(overview::stack(&call.context, &call.app.monitor.stacks(), &call.subject).await?))
}

pub(super) async fn report(call: Call) -> Reading<Report> {
    Ok(Json(Report::new(vec![
        overview::report(&call.context, &call.app.monitor.stacks(), &call.subject).await?,
    ])))
}

pub(super) async fn reports(call: Call<StacksQuery>) -> Reading<ReportsPage> {
    let watched = call.app.monitor.stacks();
    let page = overview::stacks(&call.context, &watched, &call.query).await?;
    let mut reports = Vec::new();
    for stack in page.stacks {
        reports.push(overview::report(&call.context, &watched, &stack.name).await?);
    }
    Ok(Json(ReportsPage { report: Report::new(reports), next: page.next }))
}

pub(super) async fn status(call: Call) -> Reading<WatchStatus> {
    Ok(Json(status::status(&call.context, &call.app.monitor.stacks()).await?))
}

pub(super) async fn trend(call: Call) -> Reading<Trend> {
    Ok(Json(trend::trend(&call.context).await?))
}

pub(super) async fn activity(call: Call<ActivityQuery>) -> Reading<ActivityPage> {
    Ok(Json(browse::activity(&call.context, &call.query).await?))
}

pub(super) async fn unmanaged(call: Call<UnmanagedQuery>) -> Reading<UnmanagedPage> {
    Ok(Json(unmanaged::objects(&call.context, &call.query).await?))
}

pub(super) async fn coverage(call: Call) -> Reading<EstateCoverage> {
    Ok(Json(unmanaged::coverage(&call.context).await?))
}

pub(super) async fn holds(call: Call<OfStack>) -> Reading<Holds> {
    let stack = call.query.stack.as_deref();
    if stack.is_some() {
        call.context.only_stack(stack).await?;
    }
    let mut holds = call.context.store.holds(stack).await?;
    holds.retain(|hold| call.context.reach.covers(&hold.stack));
    Ok(Json(Holds { holds }))
}
