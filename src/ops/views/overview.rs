//! Stacks with their open findings, as the pages and the API show them. Nothing here runs an engine.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::browse::{bookmark, cut, page_size, resume};
use super::status::{StackStatus, StatusInputs, SubgraphStatus, notices_beside, outbox};
use crate::config::stack::Stack;
use crate::drift::model::hold::Hold;
use crate::drift::model::report::{StackReport, Status, SubgraphReport};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::caches::Cache;
use crate::store::notices::OpenNotice;
use crate::store::outbox::ChannelStatus;
use crate::store::scan_status::LeaseStatus;
use crate::store::tallies::Counts;

const NEVER_SCANNED: &str = "it has not been scanned yet";
const LAST_SCAN: Cache<LastScan> = Cache::named("last scan");

pub struct Estate {
    /// By name.
    pub stacks: Vec<StackSummary>,
    /// A state with several names counts once.
    pub findings: Counts,
    pub notices: Vec<OpenNotice>,
    pub outbox: Vec<ChannelStatus>,
}

// The API's selection from a `StackStatus`. It derives nothing of its own.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct StackSummary {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// False for a stack that still has open findings, but that this daemon does not scan.
    pub watched: bool,
    /// Null before its first scan.
    pub status: Option<Status>,
    /// Why it, or a part of it, could not be scanned.
    pub error: Option<String>,
    /// Some part of it has gone unchecked for longer than its schedule allows.
    pub overdue: bool,
    /// A scan of it has shown no progress, and none has got through since.
    pub stuck: bool,
    /// Who is scanning it on schedule right now.
    pub scanning_by: Option<String>,
    /// A scan was asked for out of turn, and has not ended.
    pub scan_requested: bool,
    /// Every part of it has been checked since. Null if some part never was.
    pub last_checked_at: Option<DateTime<Utc>>,
    pub next_scan_at: Option<DateTime<Utc>>,
    pub resources: u64,
    #[serde(rename = "finding_counts")]
    pub findings: Counts,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StackDetail {
    #[serde(flatten)]
    pub summary: StackSummary,
    #[serde(flatten)]
    pub last_scan: LastScan,
    pub subgraphs: Vec<SubgraphDetail>,
    pub locks: Vec<LeaseStatus>,
    pub holds: Vec<Hold>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SubgraphDetail {
    #[serde(flatten)]
    pub scans: SubgraphStatus,
    #[serde(rename = "finding_counts")]
    pub findings: Counts,
    pub depends_on: BTreeSet<String>,
}

/// What only the report of the daemon's last scan has.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct LastScan {
    pub engine: Option<String>,
    /// What limited it, such as a lock that cannot be seen.
    pub notes: Vec<String>,
    pub noise_count: usize,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StacksQuery {
    /// Part of the name, or of a label written as `key=value`.
    pub q: Option<String>,
    /// From 1 to 1000; 100 if left out.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StacksPage {
    /// By name.
    pub stacks: Vec<StackSummary>,
    /// On all pages together.
    pub total: usize,
    /// Null on the last page.
    pub next: Option<String>,
}

pub async fn estate(context: &Context, watched: &[Stack]) -> Result<Estate, OpError> {
    let mut counts = context.store.counts_by_stack().await?;
    counts.retain(|name, _| context.reach.covers(name));
    let inputs = StatusInputs::read(context, None).await?;
    let records = context.store.stacks().await?.into_iter();
    let primaries = BTreeMap::from_iter(records.filter_map(|record| Some((record.name, record.primary?))));
    let (mut stacks, by_state) = (Vec::new(), counts.clone());
    for stack in watched.iter().filter(|stack| context.reach.covers(&stack.name)) {
        counts.remove(&stack.name);
        let findings =
            by_state.get(primaries.get(&stack.name).unwrap_or(&stack.name)).copied().unwrap_or_default();
        stacks.push(StackSummary::of(
            &inputs,
            &inputs.status_of(&stack.name, Some(stack)),
            Some(stack),
            findings,
        ));
    }
    for (unwatched, findings) in counts {
        stacks.push(StackSummary::of(&inputs, &inputs.status_of(&unwatched, None), None, findings));
    }
    stacks.sort_by(|one, other| one.name.cmp(&other.name));
    let notices = notices_beside(context, watched).await?;
    let findings = by_state.values().fold(Counts::default(), Counts::plus);
    Ok(Estate { stacks, findings, notices, outbox: outbox(context).await? })
}

/// The names of the stacks that [`estate`] has, at far less cost.
pub async fn stack_names(context: &Context, watched: &[Stack]) -> Result<BTreeSet<String>, OpError> {
    let names =
        watched.iter().map(|stack| stack.name.clone()).chain(context.store.stacks_with_findings().await?);
    Ok(names.filter(|name| context.reach.covers(name)).collect())
}

pub async fn stacks(
    context: &Context,
    watched: &[Stack],
    query: &StacksQuery,
) -> Result<StacksPage, OpError> {
    let limit = page_size(query.limit)?;
    let after = resume::<String>(query.after.as_deref())?;
    let mut stacks = estate(context, watched).await?.stacks;
    stacks.retain(|stack| stack.matches(query.q.as_deref().unwrap_or_default()));
    let total = stacks.len();
    stacks.retain(|stack| after.as_ref().is_none_or(|after| stack.name > *after));
    let next = cut(&mut stacks, limit).map(|stack| bookmark(&stack.name)).transpose()?;
    Ok(StacksPage { stacks, total, next })
}

pub async fn stack(context: &Context, watched: &[Stack], name: &str) -> Result<StackDetail, OpError> {
    let store = &context.store;
    let watched = watched.iter().find(|stack| stack.name == name);
    let inputs = inputs_of_known(context, name, watched).await?;
    let status = inputs.status_of(name, watched);
    let counts = store.counts_by_subgraph(name).await?;
    let summary =
        StackSummary::of(&inputs, &status, watched, counts.values().fold(Counts::default(), Counts::plus));
    let mut dependencies = store.subgraph_dependencies(name).await?;
    let mut subgraphs = Vec::new();
    for scans in status.subgraphs {
        subgraphs.push(SubgraphDetail {
            findings: counts.get(&scans.name).copied().unwrap_or_default(),
            depends_on: dependencies.remove(&scans.name).unwrap_or_default(),
            scans,
        });
    }
    Ok(StackDetail {
        summary,
        subgraphs,
        last_scan: store.cached(name, LAST_SCAN).await?.unwrap_or_default(),
        locks: store.lease_status().await?.into_iter().filter(|lease| lease.stack == name).collect(),
        holds: store.holds(Some(name)).await?,
    })
}

/// A stack as it now stands, in the form of a scan's report: each subgraph as its own last scan left it.
pub async fn report(context: &Context, watched: &[Stack], name: &str) -> Result<StackReport, OpError> {
    let watched = watched.iter().find(|stack| stack.name == name);
    let status = inputs_of_known(context, name, watched).await?.status_of(name, watched);
    let LastScan { engine, notes, noise_count } =
        context.store.cached(name, LAST_SCAN).await?.unwrap_or_default();
    let mut report = StackReport {
        error: status.error,
        engine,
        notes,
        noise_count,
        findings: context.findings_with_answers(name).await?,
        ..StackReport::begun(name, status.last_scan_at.unwrap_or_default())
    };
    for SubgraphStatus { name, status, resources, mut detail, .. } in status.subgraphs {
        if status.is_none() {
            detail.get_or_insert(NEVER_SCANNED.to_owned());
        }
        let status = status.unwrap_or(Status::Deferred);
        report.subgraphs.push(SubgraphReport { name, status, resources: resources as usize, detail });
    }
    if report.subgraphs.is_empty() {
        report.error.get_or_insert(NEVER_SCANNED.to_owned());
    }
    report.derive_statuses();
    Ok(report)
}

/// Keeps what the database would not otherwise have of a report.
pub async fn remember(context: &Context, report: &StackReport) {
    let last = LastScan {
        engine: report.engine.clone(),
        notes: report.notes.clone(),
        noise_count: report.noise_count,
    };
    if let Err(error) = context.store.cache(&report.name, LAST_SCAN, &last).await {
        tracing::warn!(stack = report.name, "cannot keep the scan's notes: {error}");
    }
}

/// The subgraphs of the resources that the cloud knows by this ID. If it is nobody's own ID, those
/// of the resources that name it, as a rule names its group.
pub async fn subgraphs_with_id(
    context: &Context,
    stack: &str,
    id: &str,
) -> Result<BTreeSet<String>, OpError> {
    let candidates = context.store.resources_mentioning(stack, id).await?;
    // Google's audit logs name a resource by the end of its link.
    let tail = format!("/{}", id.trim_start_matches('/').to_lowercase());
    let is_it = |value: &Value| {
        let text = value.as_str().unwrap_or_default();
        text.eq_ignore_ascii_case(id) || (id.contains('/') && text.to_lowercase().ends_with(&tail))
    };
    let matching = |is_wanted: &dyn Fn(&str) -> bool| -> BTreeSet<String> {
        let holds_it = |values: &Value| {
            values.as_object().into_iter().flatten().any(|(name, value)| is_wanted(name) && is_it(value))
        };
        candidates
            .iter()
            .filter(|(_, values)| holds_it(values))
            .map(|(subgraph, _)| subgraph.clone())
            .collect()
    };
    let own = matching(&|name| matches!(name, "id" | "arn" | "self_link"));
    Ok(if own.is_empty() { matching(&|_| true) } else { own })
}

impl StackSummary {
    fn of(
        inputs: &StatusInputs<'_>,
        status: &StackStatus,
        watched: Option<&Stack>,
        findings: Counts,
    ) -> StackSummary {
        StackSummary {
            name: status.name.clone(),
            labels: watched.map(|stack| stack.labels.clone()).unwrap_or_default(),
            watched: watched.is_some(),
            status: status.status,
            error: status.first_error(),
            overdue: status.overdue,
            stuck: status.stuck,
            scanning_by: status.scanning_by.clone(),
            scan_requested: inputs.is_requested(&status.name),
            last_checked_at: status.checked_at(),
            next_scan_at: status.next_scan_at,
            resources: status.resources(),
            findings,
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        let labels = self.labels.iter().map(|(key, value)| format!("{key}={value}"));
        let text = text.trim().to_lowercase();
        labels.chain([self.name.clone()]).any(|own| own.to_lowercase().contains(&text))
    }
}

/// A mistyped name must not read as a stack that was never scanned.
async fn inputs_of_known<'a>(
    context: &'a Context,
    name: &str,
    watched: Option<&Stack>,
) -> Result<StatusInputs<'a>, OpError> {
    if watched.is_none() || !context.reach.covers(name) {
        context.only_stack(Some(name)).await?;
    }
    StatusInputs::read(context, Some(name)).await
}
