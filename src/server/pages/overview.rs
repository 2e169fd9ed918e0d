//! Every stack at a glance.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use askama::Template;
use axum::Extension;
use axum::extract::{RawQuery, State};
use serde::{Deserialize, Serialize};

use super::cause::Cause;
use super::chart::Chart;
use super::filter::{self, LeftOut};
use super::finding_list::FindingList;
use super::links::{findings_link, link, stack_link};
use super::parts::{Badge, Choice, Moment, Pager, Tally, Tile, Tone};
use super::words::{Prose, counted, grouped, line};
use super::{Page, Refresh, render};
use crate::drift::model::report::Status;
use crate::ops::views::browse::worst_drift;
use crate::ops::views::overview::{Estate, StackSummary, estate};
use crate::ops::views::trend::trend;
use crate::server::App;
use crate::server::guard::{Need, Visitor};
use crate::store::tallies::Counts;

const STACKS_PER_PAGE: usize = 50;
const WORST_SHOWN: usize = 5;
const TROUBLES_SHOWN: usize = 3;
/// With more stacks than this, the map has no room for their names.
const NAMED_ON_THE_MAP: usize = 24;
const LARGE_ON_THE_MAP: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Filter {
    q: Option<String>,
    show: Option<Show>,
    page: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Show {
    Drifted,
    Failing,
    Overdue,
    /// Failing or overdue.
    Unchecked,
    /// Not scanned yet, or deferred.
    Waiting,
    Undeployed,
    Clean,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    tone: Tone,
    headline: Vec<(String, Option<String>)>,
    left_out: LeftOut,
    extent: String,
    tiles: Vec<Tile>,
    troubles: Vec<(String, Prose)>,
    more_troubles: Vec<(String, Prose)>,
    map: &'a [Row],
    map_has_names: bool,
    chart: Chart,
    worst: FindingList,
    all_drift: String,
    search: String,
    /// Looks for the same words among the findings.
    search_link: String,
    shows: Vec<Choice>,
    rows: Vec<&'a Row>,
    pager: Pager,
}

struct Row {
    stack: StackSummary,
    link: String,
    badge: Badge,
}

crate::display_as_serialized!(Show);

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    RawQuery(query): RawQuery,
) -> Page {
    let context = visitor.context(Need::View)?;
    let (filter, left_out) = filter::read::<Filter>(&query.unwrap_or_default())?;
    let estate = estate(&context, &app.monitor.stacks()).await?;
    let total = estate.findings;
    let trend = trend(&context).await?;
    let worst = worst_drift(&context, WORST_SHOWN).await?;
    let mut troubles = troubles(&estate);
    let more_troubles = troubles.split_off(TROUBLES_SHOWN.min(troubles.len()));

    let mut all: Vec<Row> = estate.stacks.into_iter().map(Row::of).collect();
    all.sort_by_key(|row| {
        let Counts { high, medium, low, .. } = row.stack.findings;
        (row.badge.tone, Reverse((high, medium, low)))
    });

    let search = filter.q.clone().unwrap_or_default();
    let is_wanted = |row: &&Row| row.stack.matches(&search) && filter.show.is_none_or(|show| show.takes(row));
    let matching: Vec<&Row> = all.iter().filter(is_wanted).collect();
    let page_link = |page| link("/", &Filter { page: Some(page), ..filter.clone() }) + "#stacks";
    let (rows, pager) = Pager::cut(matching, "stack", STACKS_PER_PAGE, filter.page, page_link);
    let resources = all.iter().map(|row| row.stack.resources).sum();
    let page = OverviewPage {
        tone: all.first().map_or(Tone::Muted, |row| row.badge.tone),
        headline: headline(&all),
        left_out,
        extent: format!("{} in {}", counted(resources, "resource"), counted(all.len() as u64, "stack")),
        tiles: tiles(&total, &all),
        troubles,
        more_troubles,
        map: &all,
        map_has_names: all.len() <= NAMED_ON_THE_MAP,
        chart: Chart::of(&trend),
        all_drift: grouped(total.drift()),
        worst: FindingList::of(&worst),
        shows: Choice::among(
            &[
                (Show::Drifted, "Drifted"),
                (Show::Failing, "Failing"),
                (Show::Overdue, "Overdue"),
                (Show::Unchecked, "Failing or overdue"),
                (Show::Waiting, "Still to check"),
                (Show::Undeployed, "With undeployed code"),
                (Show::Clean, "Clean"),
            ],
            filter.show,
        ),
        rows,
        pager,
        search_link: findings_link("", "", ("q", &search)),
        search,
    };
    render("Overview", "/", Refresh::Live, Some(&visitor), &page)
}

impl Row {
    fn of(stack: StackSummary) -> Row {
        Row { link: stack_link(&stack.name), badge: Badge::of_stack(&stack), stack }
    }

    fn tally(&self) -> Tally {
        Tally::of_drift(&self.stack.findings, &self.stack.name, "")
    }

    fn undeployed(&self) -> Tally {
        Tally::of_undeployed(&self.stack.findings, &self.stack.name)
    }

    fn cause(&self) -> Option<Cause> {
        self.stack.error.as_ref().map(|error| Cause::of(&self.stack.name, error))
    }

    fn resources(&self) -> String {
        grouped(self.stack.resources)
    }

    fn checked(&self) -> Moment {
        Moment::past(self.stack.last_checked_at)
    }

    fn next_scan(&self) -> Moment {
        Moment::future(self.stack.next_scan_at)
    }
}

impl Show {
    fn link(self) -> String {
        format!("/?show={self}#stacks")
    }

    fn takes(self, row: &Row) -> bool {
        match self {
            Show::Drifted => row.stack.findings.drift() > 0,
            Show::Failing => row.stack.status == Some(Status::Error),
            Show::Overdue => row.stack.overdue,
            Show::Unchecked => row.badge.tone == Tone::Blind,
            Show::Waiting => row.badge.tone == Tone::Muted,
            Show::Undeployed => row.stack.findings.undeployed > 0,
            Show::Clean => row.badge.tone == Tone::Clean,
        }
    }
}

/// The stacks that go unchecked stand between the drift and the undeployed code.
fn tiles(total: &Counts, rows: &[Row]) -> Vec<Tile> {
    let blind =
        [(Show::Failing, "Failing stacks"), (Show::Overdue, "Overdue stacks")].map(|(show, label)| Tile {
            tone: Tone::Blind,
            count: rows.iter().filter(|row| show.takes(row)).count() as u64,
            label,
            link: show.link(),
        });
    let mut tiles = Tile::of_findings(total, "");
    tiles.splice(3..3, blind);
    tiles
}

/// In words, and the counts among them with the stacks that they count.
fn headline(rows: &[Row]) -> Vec<(String, Option<String>)> {
    let count = |show: Show| rows.iter().filter(|row| show.takes(row)).count() as u64;
    let words = |text: &str| (text.to_owned(), None);
    let stacks = |show: Show| (counted(count(show), "stack"), Some(show.link()));
    match (count(Show::Drifted), count(Show::Unchecked), count(Show::Waiting)) {
        _ if rows.is_empty() => vec![words("Nothing is watched yet")],
        (0, 0, 0) => vec![words("No drift")],
        (0, 0, _) => vec![words("No drift so far, with "), stacks(Show::Waiting), words(" to check")],
        (0, blind, _) => {
            vec![(format!("{} going unchecked", counted(blind, "stack")), Some(Show::Unchecked.link()))]
        }
        (_, 0, _) => vec![words("Drift in "), stacks(Show::Drifted)],
        (_, blind, _) => {
            let unchecked = (format!("{} going unchecked", grouped(blind)), Some(Show::Unchecked.link()));
            vec![words("Drift in "), stacks(Show::Drifted), words(", and "), unchecked]
        }
    }
}

/// driftd's own. A stack's failing scan is left to the stack's row.
fn troubles(estate: &Estate) -> Vec<(String, Prose)> {
    let undelivered = estate.outbox.iter().filter(|channel| channel.queued > 0).filter_map(|channel| {
        let title =
            format!("{} cannot reach {}", counted(channel.queued.unsigned_abs(), "alert"), channel.channel);
        Some((title, Prose::of(&line(channel.error.as_ref()?))))
    });
    let blind = estate.stacks.iter().filter(|stack| stack.overdue || stack.status == Some(Status::Error));
    let blind: BTreeSet<&String> = blind.map(|stack| &stack.name).collect();
    let notices =
        estate.notices.iter().filter(|notice| notice.stack.as_ref().is_none_or(|name| !blind.contains(name)));
    undelivered.chain(notices.map(|notice| (line(&notice.title), Prose::of(&line(&notice.detail))))).collect()
}
