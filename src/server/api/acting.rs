//! The API's routes that ask for something to be done.

use std::borrow::Cow;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::catalog::{Call, Nothing, Payload, Reply};
use super::reading::OfStack;
use crate::drift::model::finding::Finding;
use crate::drift::model::hold::Hold;
use crate::drift::revert::approval::Permissions;
use crate::drift::revert::gate::Verdict;
use crate::graph::pattern::AddressPattern;
use crate::ops::gate::{against_stack, parse_plan};
use crate::ops::proposals::{self, Adoption, Aim, Order, Proposal, Stage};
use crate::server::commands::{self, HoldOrder, QueuedScan, ReleaseOrder, ScanOrder, one_stack};
use crate::server::input::LONGEST_PLAN;
use crate::server::problem::Problem;

/// Under the 30 seconds after which many proxies give up.
const PATIENCE: Duration = Duration::from_secs(25);

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RevertOrder {
    /// More findings of the same stack, to be answered with this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
    /// Why, for the log.
    pub reason: Option<String>,
    /// Allow creating a deleted object again.
    pub recreate: bool,
    /// Allow replacing the object, where it cannot be changed in place.
    pub replace: bool,
    /// Allow an update that may write the code's secrets over ones that were rotated since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overwrite_secrets: bool,
    /// Also delete what was added by hand.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub remove: bool,
}

/// Of an accept, or of a rejection.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AcceptOrder {
    /// More findings of the same stack, to be answered with this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
    /// Why, for the log.
    pub reason: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AdoptOrder {
    /// More findings or unmanaged objects, to be adopted with this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
    /// Only the additions of these types or with these import IDs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    /// Where unmanaged objects go, in place of the stack that listed them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<String>,
    /// Why, for the log and the pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Let the proposal wait with its patch. Applying it then opens a pull request.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pull_request: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Withdrawn {
    pub findings: Vec<Finding>,
}

/// For a sender that cannot write a body.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ScanQuery {
    subgraph: Option<String>,
    resource_id: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Held {
    pub hold: Hold,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Released {
    released: AddressPattern,
}

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct PlanJson(Box<RawValue>);

pub(super) async fn scan(call: Call<ScanQuery, ScanOrder>) -> Result<QueuedScan, Problem> {
    let mut order = call.body;
    order.subgraphs.extend(call.query.subgraph);
    order.resource_ids.extend(call.query.resource_id);
    commands::scan(&call.app, &call.context, call.subject, order).await
}

pub(super) async fn gate(call: Call<OfStack, PlanJson>) -> Result<Json<Verdict>, Problem> {
    let stack = one_stack(&call.context, call.query.stack).await?;
    let PlanJson(text) = call.body;
    let parsed = tokio::task::spawn_blocking(move || parse_plan(text.get())).await;
    let plan = parsed.map_err(Problem::internal)?.map_err(Problem::bad)?;
    let gate = against_stack(&call.context, &plan, &stack).await?;
    Ok(Json(gate.into_verdict(&call.context.server_flag())))
}

pub(super) async fn hold(call: Call<Nothing, HoldOrder>) -> Result<Json<Held>, Problem> {
    Ok(Json(Held { hold: commands::hold(&call.context, call.body).await? }))
}

pub(super) async fn release(call: Call<ReleaseOrder>) -> Result<Json<Released>, Problem> {
    commands::release(&call.context, &call.query).await?;
    Ok(Json(Released { released: call.query.address }))
}

pub(super) async fn revert(call: Call<Nothing, RevertOrder>) -> Result<Proposal, Problem> {
    let RevertOrder { ref also, ref reason, recreate, replace, overwrite_secrets, remove } = call.body;
    propose(&call, Aim::Revert(Permissions { recreate, replace, overwrite_secrets, remove }), also, reason)
        .await
}

pub(super) async fn reject(call: Call<Nothing, AcceptOrder>) -> Result<Proposal, Problem> {
    propose(&call, Aim::Reject, &call.body.also, &call.body.reason).await
}

pub(super) async fn withdraw(call: Call<Nothing, AcceptOrder>) -> Result<Json<Withdrawn>, Problem> {
    let ids = [vec![call.subject], call.body.also].concat();
    Ok(Json(Withdrawn { findings: commands::withdraw(&call.context, ids, call.body.reason).await? }))
}

pub(super) async fn accept(call: Call<Nothing, AcceptOrder>) -> Result<Proposal, Problem> {
    propose(&call, Aim::Accept, &call.body.also, &call.body.reason).await
}

pub(super) async fn adopt(call: Call<Nothing, AdoptOrder>) -> Result<Proposal, Problem> {
    let AdoptOrder { also, only, stack, reason, pull_request } = &call.body;
    let adoption = Adoption { stack: stack.clone(), only: only.clone(), pull_request: *pull_request };
    propose(&call, Aim::Adopt(adoption), also, reason).await
}

pub(super) async fn proposal(call: Call) -> Result<Proposal, Problem> {
    Ok(proposals::get(&call.context, &call.subject, PATIENCE).await?)
}

pub(super) async fn apply(call: Call) -> Result<Proposal, Problem> {
    proposals::apply(&call.context, &call.subject).await?;
    unless_it_failed(proposals::get(&call.context, &call.subject, PATIENCE).await?)
}

pub(super) async fn discard(call: Call) -> Result<Json<Proposal>, Problem> {
    proposals::discard(&call.context, &call.subject).await?;
    Ok(Json(proposals::get(&call.context, &call.subject, Duration::ZERO).await?))
}

async fn propose<Body>(
    call: &Call<Nothing, Body>,
    aim: Aim,
    also: &[String],
    reason: &Option<String>,
) -> Result<Proposal, Problem> {
    let ids = [std::slice::from_ref(&call.subject), also].concat();
    let order = Order { aim, ids, reason: reason.clone() };
    let id = call.app.monitor.proposals.start_anew(&call.context, order).await?;
    unless_it_failed(proposals::get(&call.context, &id, PATIENCE).await?)
}

/// A script that looks only at the status must not take a blocked revert for a success.
fn unless_it_failed(proposal: Proposal) -> Result<Proposal, Problem> {
    match proposal.status {
        Stage::Planning | Stage::Ready | Stage::Applying | Stage::Done => Ok(proposal),
        status => Err(Problem::new(
            StatusCode::CONFLICT,
            proposal.error.unwrap_or(format!("the plan was {status}")),
        )),
    }
}

impl Payload for RevertOrder {}
impl Payload for AcceptOrder {}
impl Payload for AdoptOrder {}
impl Payload for ScanOrder {}
impl Payload for HoldOrder {}

impl Payload for PlanJson {
    const LIMIT: usize = LONGEST_PLAN;
}

impl JsonSchema for PlanJson {
    fn schema_name() -> Cow<'static, str> {
        "Plan".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "description": "What `show -json` printed for the deploy's plan." })
    }
}

impl Reply for QueuedScan {
    type Body = QueuedScan;
    const STATUSES: &[(&str, &str)] = &[("202", "The scan is queued")];

    fn parts(self) -> (StatusCode, QueuedScan) {
        (StatusCode::ACCEPTED, self)
    }
}

impl Reply for Proposal {
    type Body = Proposal;
    const STATUSES: &[(&str, &str)] = &[
        ("200", "The planning or the apply has ended"),
        ("202", "It is still under way after 25 seconds; get the proposal to wait again"),
    ];

    fn parts(self) -> (StatusCode, Proposal) {
        (if self.status.is_working() { StatusCode::ACCEPTED } else { StatusCode::OK }, self)
    }
}
