//! Unmanaged objects and coverage as the last run left them, for the pages, the API and the metrics.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::browse::{bookmark, cut, known_or_all, page_size, resume};
use crate::drift::model::coverage::AccountCoverage;
use crate::drift::model::finding::Severity;
use crate::drift::model::unmanaged::{Unmanaged, UnmanagedRun};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::reach::Reach;
use crate::store::unmanaged::UnmanagedFilter;

const WITHHELD: &str = "some of it failed, and only those who may see every stack are told why";

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnmanagedQuery {
    /// Without it, all that are not hidden.
    pub show: Option<Showing>,
    pub stack: Option<String>,
    pub account: Option<String>,
    pub region: Option<String>,
    #[serde(rename = "type")]
    pub resource_type: Option<String>,
    pub min_severity: Option<Severity>,
    /// Words, each of which is part of the name, the type, the cloud identity or an author, or starts the ID.
    pub q: Option<String>,
    /// From 1 to 1000; 100 if left out.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Showing {
    /// Those that came after the baseline.
    New,
    /// The hidden ones, each with its reason.
    Hidden,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct UnmanagedPage {
    /// The new ones first, and then the worst.
    pub unmanaged: Vec<Unmanaged>,
    /// On all pages together.
    pub total: u64,
    /// Null on the last page.
    pub next: Option<String>,
    /// Null if nothing was ever listed. An empty page then says nothing.
    pub last_run: Option<UnmanagedRun>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EstateCoverage {
    pub accounts: Vec<AccountCoverage>,
    /// Null if nothing was ever listed.
    pub last_run: Option<UnmanagedRun>,
}

crate::display_as_serialized!(Showing);

pub async fn objects(context: &Context, query: &UnmanagedQuery) -> Result<UnmanagedPage, OpError> {
    fn text(given: &Option<String>) -> &str {
        given.as_deref().unwrap_or_default().trim()
    }
    let (limit, after) = (page_size(query.limit)?, resume(query.after.as_deref())?);
    known_or_all(context, query.stack.as_deref()).await?;
    let stacks = query.stack.clone().map(|stack| vec![stack]).or_else(|| limit_of(context));
    let filter = UnmanagedFilter {
        hidden: query.show == Some(Showing::Hidden),
        only_new: query.show == Some(Showing::New),
        stacks: stacks.as_deref(),
        account: text(&query.account),
        region: text(&query.region),
        resource_type: text(&query.resource_type),
        least_severity: query.min_severity,
        text: text(&query.q),
        ..UnmanagedFilter::default()
    };
    let mut found = context.store.unmanaged(&filter, after, limit + 1).await?;
    let next = cut(&mut found, limit).map(|(_, place)| bookmark(place)).transpose()?;
    Ok(UnmanagedPage {
        unmanaged: found.into_iter().map(|(object, _)| object).collect(),
        total: context.store.count_unmanaged(&filter).await?,
        next,
        last_run: last_run(context).await?,
    })
}

/// An account's figures count every stack's objects there, so an actor has only those of the accounts that it has whole.
pub async fn coverage(context: &Context) -> Result<EstateCoverage, OpError> {
    let mut lists = context.store.coverage().await?;
    if context.reach != Reach::All {
        let (mut own, mut shared) = (BTreeSet::new(), BTreeSet::new());
        for (stack, provider, account) in context.store.accounts_by_stack().await? {
            let accounts = if context.reach.covers(&stack) { &mut own } else { &mut shared };
            accounts.insert((provider, account));
        }
        lists.retain(|list| {
            let account = (list.place.provider.clone(), list.place.account.clone());
            own.contains(&account) && !shared.contains(&account)
        });
    }
    Ok(EstateCoverage { accounts: AccountCoverage::of(&lists), last_run: last_run(context).await? })
}

/// How many objects [`objects`] lists with no other filter.
pub async fn count(context: &Context, show: Option<Showing>) -> Result<u64, OpError> {
    let stacks = limit_of(context);
    let filter = UnmanagedFilter {
        hidden: show == Some(Showing::Hidden),
        only_new: show == Some(Showing::New),
        stacks: stacks.as_deref(),
        ..UnmanagedFilter::default()
    };
    Ok(context.store.count_unmanaged(&filter).await?)
}

/// How many objects came after the baseline, for each severity.
pub async fn new_objects(context: &Context) -> Result<Vec<(Severity, u64)>, OpError> {
    let mut counts = Vec::new();
    let (mut worse, stacks) = (0, limit_of(context));
    for severity in [Severity::High, Severity::Medium, Severity::Low] {
        let filter = UnmanagedFilter {
            only_new: true,
            stacks: stacks.as_deref(),
            least_severity: Some(severity),
            ..UnmanagedFilter::default()
        };
        let at_least = context.store.count_unmanaged(&filter).await?;
        counts.push((severity, at_least.saturating_sub(worse)));
        worse = at_least;
    }
    Ok(counts)
}

fn limit_of(context: &Context) -> Option<Vec<String>> {
    match &context.reach {
        Reach::All => None,
        Reach::Only(stacks) => Some(stacks.iter().cloned().collect()),
    }
}

/// Its sentences can name any stack. That it had problems is not hidden, since such a run is not clean.
async fn last_run(context: &Context) -> Result<Option<UnmanagedRun>, OpError> {
    let mut run = context.store.last_unmanaged_run().await?;
    if let Some(run) = run.as_mut().filter(|_| context.reach != Reach::All) {
        run.problems = Vec::from_iter(run.problems.first().map(|_| WITHHELD.to_owned()));
        run.unseen.clear();
    }
    Ok(run)
}
