//! What a form and the API can both ask for, checked and handed to the operations.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::App;
use super::problem::Problem;
use crate::config::spelling::Span;
use crate::drift::model::finding::Finding;
use crate::drift::model::hold::Hold;
use crate::graph::pattern::AddressPattern;
use crate::ops::answer::reject;
use crate::ops::context::Context;
use crate::ops::due::request_scan;
use crate::ops::input::{check_text, checked_reason};
use crate::ops::proposals::{Aim, Order};
use crate::ops::scan::Selection;
use crate::ops::views::overview::subgraphs_with_id;

const MOST_RESOURCE_IDS: usize = 100;

/// With neither list, the whole stack.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScanOrder {
    pub subgraphs: Vec<String>,
    /// IDs, ARNs or links, as the cloud's audit log has them. At most 100.
    pub resource_ids: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct QueuedScan {
    pub stack: String,
    /// Null for all of them.
    pub subgraphs: Option<BTreeSet<String>>,
    /// Those that no resource of the stack had at its last scan.
    pub unknown_ids: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HoldOrder {
    /// It may be left out where there is only one.
    pub stack: Option<String>,
    /// A resource, a module, or a pattern such as `aws_instance.*`.
    pub address: AddressPattern,
    /// How long, such as `4h` or `2d`.
    #[serde(rename = "for")]
    pub span: String,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleaseOrder {
    /// It may be left out where there is only one.
    pub stack: Option<String>,
    /// As the hold has it.
    pub address: AddressPattern,
}

pub async fn scan(
    app: &App,
    context: &Context,
    stack: String,
    order: ScanOrder,
) -> Result<QueuedScan, Problem> {
    if order.resource_ids.len() > MOST_RESOURCE_IDS {
        return Err(Problem::bad(format!(
            "send at most {MOST_RESOURCE_IDS} resource IDs, or scan the whole stack"
        )));
    }
    context.only_stack(Some(&stack)).await?;
    let is_whole = order.subgraphs.is_empty() && order.resource_ids.is_empty();
    let mut subgraphs = BTreeSet::from_iter(order.subgraphs);
    let mut unknown_ids = Vec::new();
    for id in order.resource_ids {
        check_text("resource_ids", &id)?;
        if id.trim().is_empty() {
            return Err(Problem::bad("a resource ID is empty"));
        }
        let found = subgraphs_with_id(context, &stack, id.trim()).await?;
        if found.is_empty() {
            unknown_ids.push(id);
        }
        subgraphs.extend(found);
    }
    if subgraphs.is_empty() && !is_whole {
        let message =
            format!("no resource of {stack} had any of these IDs at its last scan, so none was queued");
        return Err(Problem::new(StatusCode::NOT_FOUND, message));
    }
    let subgraphs = if is_whole { None } else { Some(subgraphs) };
    let selection = match &subgraphs {
        Some(names) => Selection::Named(names.iter().cloned().collect()),
        None => Selection::All,
    };
    request_scan(context, &app.monitor.stacks(), &stack, selection).await?;
    Ok(QueuedScan { stack, subgraphs, unknown_ids })
}

pub async fn hold(context: &Context, order: HoldOrder) -> Result<Hold, Problem> {
    let Span(span) = order.span.parse().map_err(Problem::bad)?;
    let reason = checked_reason(Some(order.reason))?.ok_or(Problem::bad("a hold needs a `reason`"))?;
    check_text("address", &order.address.to_string())?;
    Ok(context.hold(&one_stack(context, order.stack).await?, order.address, span, reason).await?)
}

pub async fn release(context: &Context, order: &ReleaseOrder) -> Result<(), Problem> {
    let stack = one_stack(context, order.stack.clone()).await?;
    if !context.release(&stack, &order.address).await? {
        return Err(Problem::new(StatusCode::NOT_FOUND, format!("{} is not held", order.address)));
    }
    Ok(())
}

pub async fn withdraw(
    context: &Context,
    ids: Vec<String>,
    reason: Option<String>,
) -> Result<Vec<Finding>, Problem> {
    let (Order { ids, reason, .. }, ..) = Order { aim: Aim::Reject, ids, reason }.checked(context).await?;
    Ok(reject::withdraw(context, &ids, reason).await?)
}

pub async fn one_stack(context: &Context, name: Option<String>) -> Result<String, Problem> {
    let stack = context.only_stack(name.as_deref()).await?;
    stack.ok_or(Problem::new(StatusCode::NOT_FOUND, "this daemon has no stack"))
}
