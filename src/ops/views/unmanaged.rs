//! Unmanaged objects and coverage as the last run left them, for the pages, the API and the metrics.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::browse::{bookmark, cut, known_or_all, page_size, resume};
use crate::drift::model::coverage::AccountCoverage;
use crate::drift::model::finding::Severity;
use crate::drift::model::unmanaged::{Unmanaged, UnmanagedRun};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::unmanaged::UnmanagedFilter;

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
    /// Part of the name, the type, the cloud identity or an author, or the start of the ID.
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
    let filter = UnmanagedFilter {
        hidden: query.show == Some(Showing::Hidden),
        only_new: query.show == Some(Showing::New),
        stacks: query.stack.as_ref().map(std::slice::from_ref),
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
        last_run: context.store.last_unmanaged_run().await?,
    })
}

pub async fn coverage(context: &Context) -> Result<EstateCoverage, OpError> {
    Ok(EstateCoverage {
        accounts: AccountCoverage::of(&context.store.coverage().await?),
        last_run: context.store.last_unmanaged_run().await?,
    })
}

/// How many objects came after the baseline, for each severity.
pub async fn new_objects(context: &Context) -> Result<Vec<(Severity, u64)>, OpError> {
    let mut counts = Vec::new();
    let mut worse = 0;
    for severity in [Severity::High, Severity::Medium, Severity::Low] {
        let filter =
            UnmanagedFilter { only_new: true, least_severity: Some(severity), ..UnmanagedFilter::default() };
        let at_least = context.store.count_unmanaged(&filter).await?;
        counts.push((severity, at_least.saturating_sub(worse)));
        worse = at_least;
    }
    Ok(counts)
}
