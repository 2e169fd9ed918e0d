//! Findings and the log, as the pages and the API show them. Nothing here runs an engine.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{Finding, Kind, Severity};
use crate::drift::model::hold::Hold;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::StoreError;
use crate::store::activity::Event;
use crate::store::log::{EntryKind, LoggedEntry};
use crate::store::search::{Closure, Search, StoredFinding};

pub const LONGEST_PAGE: usize = 1000;
const USUAL_PAGE: usize = 100;
const HISTORY_SHOWN: i64 = 100;
const AFFECTED_SHOWN: usize = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindingsQuery {
    pub stack: Option<String>,
    pub subgraph: Option<String>,
    pub severity: Option<Severity>,
    pub kind: Option<Kind>,
    pub group: Option<Group>,
    /// Words, each of which must be found: in the address, the stack's name, the cloud's ID, ARN, account or region,
    /// the attributes and values that differ, the rule or the reason; or at the start of the ID.
    pub q: Option<String>,
    /// Part of the name of a person or a role that may have made the drift.
    pub who: Option<String>,
    /// From 1 to 1000; 100 if left out.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

/// Several kinds at once.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    Drift,
    Undeployed,
    Other,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FindingsPage {
    /// The worst first, and within a severity those that expose something.
    pub findings: Vec<Finding>,
    /// On all pages together.
    pub total: u64,
    /// Null on the last page.
    pub next: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FindingDetail {
    pub finding: Finding,
    /// Null while it is open.
    pub closed: Option<Closure>,
    /// The holds in force that cover it.
    pub holds: Vec<Hold>,
    /// How many resources depend on it, however indirectly.
    pub blast_radius: usize,
    /// The first 200 of those.
    pub affected: Vec<Address>,
    /// The newest 100 entries about it, oldest first.
    pub history: Vec<LoggedEntry>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ActivityQuery {
    pub stack: Option<String>,
    pub topic: Option<Topic>,
    /// Part of a person's name: what they did in driftd, and the drift that they may have made.
    pub who: Option<String>,
    /// From 1 to 1000; 100 if left out.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// Drift that was reverted, or rejected so that a deploy may undo it.
    Reverts,
    /// Drift that was accepted into the state, or adopted into the code.
    Accepts,
    Holds,
    Deploys,
    Drift,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ActivityPage {
    /// The newest first.
    pub activity: Vec<Event>,
    /// Null on the last page.
    pub next: Option<String>,
}

pub async fn findings(context: &Context, query: &FindingsQuery) -> Result<FindingsPage, OpError> {
    let (limit, after) = (page_size(query.limit)?, resume(query.after.as_deref())?);
    let mut kinds = query.group.map_or(Vec::new(), Group::kinds);
    if let Some(kind) = query.kind {
        if query.group.is_some() && !kinds.contains(&kind) {
            return Ok(FindingsPage { findings: Vec::new(), total: 0, next: None });
        }
        kinds = vec![kind];
    }
    let search = Search {
        reach: context.reach.clone(),
        stack: known_or_all(context, query.stack.as_deref()).await?,
        subgraph: query.subgraph.as_deref().unwrap_or_default(),
        severity: query.severity,
        kinds,
        text: query.q.as_deref().unwrap_or_default().trim(),
        who: query.who.as_deref().unwrap_or_default().trim(),
    };
    let mut found = context.store.search_findings(&search, after, limit + 1).await?;
    let is_all = query.after.is_none() && found.len() <= limit;
    let total = if is_all { found.len() as u64 } else { context.store.count_findings(&search).await? };
    let next = cut(&mut found, limit).map(|(_, place)| bookmark(place)).transpose()?;
    let mut findings: Vec<Finding> = found.into_iter().map(|(finding, _)| finding).collect();
    context.offer_answers(&mut findings).await?;
    Ok(FindingsPage { findings, total, next })
}

/// The first few of the open drift, in the order of [`findings`].
pub async fn worst_drift(context: &Context, limit: usize) -> Result<Vec<Finding>, OpError> {
    let search = Search { reach: context.reach.clone(), ..Search::default() };
    let found = context.store.search_findings(&search, None, limit).await?;
    Ok(found.into_iter().map(|(finding, _)| finding).filter(|finding| finding.kind.is_drift()).collect())
}

/// By its whole ID, or while it is open by the start of it.
pub async fn finding(context: &Context, id: &str) -> Result<FindingDetail, OpError> {
    let store = &context.store;
    let StoredFinding { tracked, closed } = match store.finding(id).await? {
        Some(stored) if context.reach.covers(&stored.tracked.finding.stack) => stored,
        _ => StoredFinding { tracked: open_finding(context, id).await?, closed: None },
    };
    let stack = &tracked.finding.stack;
    let history =
        store.finding_history(&tracked, closed.as_ref().map(|closure| closure.at), HISTORY_SHOWN).await?;
    let affected = store.affected(stack, &tracked.grounds.state_address).await?;
    let mut holds = store.holds(Some(stack)).await?;
    holds.retain(|hold| hold.covers(&tracked));
    let finding = match closed {
        None => tracked.offered(&context.situation(stack, &holds)),
        Some(_) => tracked.finding.clone(),
    };
    Ok(FindingDetail {
        finding,
        closed,
        holds,
        blast_radius: affected.len(),
        affected: affected.into_iter().take(AFFECTED_SHOWN).map(|(address, _)| address).collect(),
        history,
    })
}

/// As [`Context::open_finding`], without its advice on a shell's options.
pub async fn open_finding(context: &Context, id: &str) -> Result<TrackedFinding, OpError> {
    if context.store.findings_by_prefix(&id.trim().to_lowercase(), &context.reach).await?.is_empty() {
        return Err(OpError::NotFound(format!(
            "no finding has the ID {id:?}; a closed one is not kept for ever"
        )));
    }
    context.open_finding(id).await
}

pub async fn activity(context: &Context, query: &ActivityQuery) -> Result<ActivityPage, OpError> {
    let (limit, after) = (page_size(query.limit)?, resume(query.after.as_deref())?);
    let stack = known_or_all(context, query.stack.as_deref()).await?;
    let kinds = query.topic.map_or(&[][..], Topic::kinds);
    let who = query.who.as_deref().unwrap_or_default().trim();
    let mut activity = context.store.activity(&context.reach, stack, kinds, who, after, limit + 1).await?;
    let next = cut(&mut activity, limit).map(|event| bookmark(&event.entry.id)).transpose()?;
    Ok(ActivityPage { activity, next })
}

impl Group {
    fn kinds(self) -> Vec<Kind> {
        match self {
            Group::Drift => vec![Kind::Deleted, Kind::Conflict, Kind::OutOfBand],
            Group::Undeployed => vec![Kind::CodeChange, Kind::InputChange],
            Group::Other => vec![Kind::StateStale, Kind::ProviderChange, Kind::Ignored],
        }
    }
}

impl Topic {
    fn kinds(self) -> &'static [EntryKind] {
        match self {
            Topic::Reverts => &[
                EntryKind::RevertIntent,
                EntryKind::RevertOutcome,
                EntryKind::Reject,
                EntryKind::RejectWithdrawn,
            ],
            Topic::Accepts => {
                &[EntryKind::AcceptIntent, EntryKind::AcceptOutcome, EntryKind::Adopt, EntryKind::AdoptPatch]
            }
            Topic::Holds => &[EntryKind::Hold, EntryKind::Release],
            Topic::Deploys => &[
                EntryKind::Snapshot,
                EntryKind::StateWrite,
                EntryKind::LockBroken,
                EntryKind::UploadKept,
                EntryKind::UploadSettled,
                EntryKind::StateRescued,
                EntryKind::RescueSettled,
            ],
            Topic::Drift => &[EntryKind::DriftOpened, EntryKind::DriftAttributed, EntryKind::DriftClosed],
        }
    }
}

crate::display_as_serialized!(Group, Topic);

/// A mistyped name must not read as a clean stack.
pub(super) async fn known_or_all<'a>(context: &Context, stack: Option<&'a str>) -> Result<&'a str, OpError> {
    if stack.is_some() {
        context.only_stack(stack).await?;
    }
    Ok(stack.unwrap_or_default())
}

pub(super) fn page_size(asked: Option<usize>) -> Result<usize, OpError> {
    match asked.unwrap_or(USUAL_PAGE) {
        size @ 1..=LONGEST_PAGE => Ok(size),
        size => Err(OpError::BadInput(format!("`limit` is {size}; ask for 1 to {LONGEST_PAGE}"))),
    }
}

/// Cuts a list down to a page, and gives the page's last item if more follow it.
pub(super) fn cut<T>(items: &mut Vec<T>, limit: usize) -> Option<&T> {
    let has_more = items.len() > limit;
    items.truncate(limit);
    items.last().filter(|_| has_more)
}

/// A place and not an offset, so that what opens or closes meanwhile makes no other item repeat or vanish.
pub(super) fn bookmark(place: &impl Serialize) -> Result<String, StoreError> {
    Ok(URL_SAFE_NO_PAD.encode(serde_json::to_vec(place)?))
}

pub(super) fn resume<T: DeserializeOwned>(bookmark: Option<&str>) -> Result<Option<T>, OpError> {
    let read = |text: &str| {
        let json = String::from_utf8(URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
        serde_json::from_str(&json).ok().filter(|_| !json.contains("\\u0000"))
    };
    let refusal = || OpError::BadInput("`after` is not the `next` of an earlier page of this list".into());
    bookmark.map(|text| read(text).ok_or_else(refusal)).transpose()
}
