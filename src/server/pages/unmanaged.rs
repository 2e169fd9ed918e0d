//! The objects that no code manages, filtered, under the share of each account that is under code.

use askama::Template;
use axum::Extension;
use axum::extract::State;

use super::coverage::CoverageTables;
use super::links::link;
use super::parts::{Badge, Choice, Moment, Tile, Tone};
use super::words::{capitalized, counted, line};
use super::{Page, Refresh, render};
use crate::drift::model::finding::Severity;
use crate::drift::model::provenance;
use crate::drift::model::unmanaged::Unmanaged;
use crate::ops::views::unmanaged::{self, EstateCoverage, Showing, UnmanagedQuery};
use crate::server::App;
use crate::server::guard::Visitor;
use crate::server::input::Query;

const PROBLEMS_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "unmanaged.html")]
struct UnmanagedPage {
    query: UnmanagedQuery,
    is_filtered: bool,
    /// None before the first run.
    listed: Option<Moment>,
    problems: Vec<String>,
    more_problems: usize,
    is_complete: bool,
    tiles: Vec<Tile>,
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
    reason: Option<String>,
    /// Where it is, and who made it.
    provenance: Vec<String>,
    console: Option<String>,
    stack: String,
    since: Moment,
}

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Query(query): Query<UnmanagedQuery>,
) -> Page {
    let context = app.context();
    let found = unmanaged::objects(&context, &query).await?;
    let coverage = unmanaged::coverage(&context).await?;
    let new = unmanaged::new_objects(&context).await?.iter().map(|(_, count)| count).sum();
    let problems = coverage.last_run.as_ref().map_or(&[][..], |run| run.problems.as_slice());
    let from = |after| link("/unmanaged", &UnmanagedQuery { after, ..query.clone() });
    let page = UnmanagedPage {
        is_filtered: from(None).contains('?'),
        listed: coverage.last_run.as_ref().map(|run| Moment::past(run.finished_at)),
        problems: problems.iter().take(PROBLEMS_SHOWN).map(line).collect(),
        more_problems: problems.len().saturating_sub(PROBLEMS_SHOWN),
        is_complete: problems.is_empty() && coverage.accounts.iter().all(|it| it.unchecked_lists() == 0),
        tiles: tiles(&coverage, new),
        shows: Choice::among(&[(Showing::New, "New"), (Showing::Hidden, "Hidden")], query.show),
        severities: Choice::among(
            &[(Severity::High, "High"), (Severity::Medium, "Medium or high")],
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
    // Its lists change a few times a day, and a refresh would fold what a person has opened.
    render("Unmanaged", "/unmanaged", Refresh::Never, Some(&visitor), &page)
}

fn tiles(coverage: &EstateCoverage, new: u64) -> Vec<Tile> {
    let accounts = || coverage.accounts.iter();
    let tile = |tone, count, label, link: &str| Tile { tone, count, label, link: link.to_owned() };
    vec![
        tile(Tone::Medium, new, "New", "/unmanaged?show=new#objects"),
        tile(Tone::Low, accounts().map(|it| it.counts.unmanaged).sum(), "Unmanaged", "/unmanaged#objects"),
        tile(
            Tone::Muted,
            accounts().map(|it| it.counts.hidden).sum(),
            "Hidden",
            "/unmanaged?show=hidden#objects",
        ),
        tile(
            Tone::Blind,
            accounts().map(|it| it.unchecked_lists() as u64).sum(),
            "Lists unchecked",
            "#unchecked",
        ),
    ]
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
            reason: object.reason.as_ref().map(|reason| capitalized(&line(reason))),
            provenance: provenance::place(&object.cloud).into_iter().chain(makers).collect(),
            console: object.cloud.link().map(str::to_owned),
            stack: line(&object.stack),
            since: Moment::past(object.first_seen),
        }
    }
}
