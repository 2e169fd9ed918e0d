//! The objects that no code manages, filtered, under the share of each account that is under code.

use askama::Template;
use axum::Extension;
use axum::extract::{RawQuery, State};

use super::coverage::CoverageTables;
use super::filter::{self, LeftOut};
use super::links::link;
use super::parts::{Badge, Choice, Moment, Tile, Tone};
use super::words::{Prose, capitalized, counted, line};
use super::{Page, Refresh, render};
use crate::drift::model::finding::Severity;
use crate::drift::model::provenance;
use crate::drift::model::unmanaged::Unmanaged;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::views::overview::stack_names;
use crate::ops::views::unmanaged::{self, EstateCoverage, Showing, UnmanagedQuery};
use crate::server::App;
use crate::server::guard::{Need, Visitor};

const PROBLEMS_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "unmanaged.html")]
struct UnmanagedPage {
    query: UnmanagedQuery,
    left_out: LeftOut,
    is_filtered: bool,
    /// None before the first run.
    listed: Option<Moment>,
    problems: Vec<Prose>,
    more_problems: usize,
    is_complete: bool,
    tiles: Vec<Tile>,
    stacks: Vec<Choice>,
    shows: Vec<Choice>,
    severities: Vec<Choice>,
    total: String,
    rows: Vec<Row>,
    /// What ends the command that adopts an object.
    flags: String,
    first: Option<String>,
    next: Option<String>,
    coverage: CoverageTables,
}

struct Row {
    id: String,
    badge: Badge,
    resource_type: String,
    name: String,
    is_new: bool,
    is_hidden: bool,
    exposes: bool,
    reason: Option<Prose>,
    /// Where it is, and who made it.
    provenance: Vec<String>,
    console: Option<String>,
    stack: String,
    since: Moment,
}

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    RawQuery(query): RawQuery,
) -> Page {
    let context = visitor.context(Need::View)?;
    let (mut query, mut left_out) = filter::read::<UnmanagedQuery>(&query.unwrap_or_default())?;
    let found = loop {
        match unmanaged::objects(&context, &query).await {
            Ok(found) => break found,
            Err(error) => left_out.forgive(error, &mut query.stack, (&mut query.limit, &mut query.after))?,
        }
    };
    let coverage = unmanaged::coverage(&context).await?;
    let tiles = tiles(&context, &coverage).await?;
    let stacks = stack_names(&context, &app.monitor.stacks()).await?;
    let problems = coverage.last_run.as_ref().map_or(&[][..], |run| run.problems.as_slice());
    let from = |after| link("/unmanaged", &UnmanagedQuery { after, ..query.clone() });
    let page = UnmanagedPage {
        left_out,
        is_filtered: from(None).contains('?'),
        listed: coverage.last_run.as_ref().map(|run| Moment::past(run.finished_at)),
        problems: problems
            .iter()
            .take(PROBLEMS_SHOWN)
            .map(|problem| Prose::continuing(&line(problem)))
            .collect(),
        more_problems: problems.len().saturating_sub(PROBLEMS_SHOWN),
        is_complete: problems.is_empty() && coverage.accounts.iter().all(|it| it.unchecked_lists() == 0),
        tiles,
        stacks: Choice::of_stacks(stacks, query.stack.as_deref()),
        shows: Choice::among(&[(Showing::New, "New"), (Showing::Hidden, "Hidden")], query.show),
        severities: Choice::among(
            &[
                (Severity::High, "High"),
                (Severity::Medium, "Medium or high"),
                (Severity::Low, "Low or worse"),
            ],
            query.min_severity,
        ),
        total: counted(found.total, "object"),
        rows: found.unmanaged.iter().map(Row::of).collect(),
        flags: context
            .public_url()
            .map(|_| format!(" --patch {}", context.server_flag()))
            .unwrap_or_default(),
        first: query.after.is_some().then(|| from(None)),
        next: found.next.map(|next| from(Some(next))),
        coverage: CoverageTables::of(&coverage),
        query,
    };
    render("Unmanaged", "/unmanaged", Refresh::Live, Some(&visitor), &page)
}

async fn tiles(context: &Context, coverage: &EstateCoverage) -> Result<Vec<Tile>, OpError> {
    let mut tiles = Vec::new();
    for (tone, label, show) in [
        (Tone::Medium, "New", Some(Showing::New)),
        (Tone::Low, "Unmanaged", None),
        (Tone::Muted, "Hidden", Some(Showing::Hidden)),
    ] {
        let link = link("/unmanaged", &[("show", show)]) + "#objects";
        tiles.push(Tile { tone, count: unmanaged::count(context, show).await?, label, link });
    }
    let count = coverage.accounts.iter().map(|account| account.unchecked_lists() as u64).sum();
    tiles.push(Tile { tone: Tone::Blind, count, label: "Lists unchecked", link: "#unchecked".to_owned() });
    Ok(tiles)
}

impl Row {
    fn of(object: &Unmanaged) -> Row {
        let makers = provenance::changed_by(&object.changed_by, object.attribution.as_ref());
        Row {
            id: line(&object.id),
            badge: match object.severity {
                Some(severity) => Badge::new(severity.into(), capitalized(&severity.to_string())),
                None => Badge::new(Tone::Muted, "Hidden"),
            },
            resource_type: line(&object.resource_type),
            name: line(&object.name),
            is_new: object.new && !object.hidden,
            is_hidden: object.hidden,
            exposes: object.exposes,
            reason: object.reason.as_ref().map(|reason| Prose::of(&line(reason))),
            provenance: provenance::place(&object.cloud).into_iter().chain(makers).collect(),
            console: object.cloud.link().map(str::to_owned),
            stack: line(&object.stack),
            since: Moment::past(object.first_seen),
        }
    }
}
