//! Every stack at a glance.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use serde::{Deserialize, Serialize};

use super::findings::FindingList;
use super::links::{link, stack_link};
use super::parts::{Badge, Choice, Moment, Pager, Tally, Tile, Tone};
use super::words::{counted, grouped, line};
use super::{Page, Refresh, render};
use crate::drift::model::report::Status;
use crate::ops::views::overview::{Day, Estate, StackSummary, estate, trend};
use crate::server::App;
use crate::server::guard::Visitor;
use crate::server::input::Query;
use crate::store::search::Search;
use crate::store::tallies::Counts;

const STACKS_PER_PAGE: usize = 50;
const WORST_SHOWN: usize = 5;
const TROUBLES_SHOWN: usize = 3;
/// With more stacks than this, the map has no room for their names.
const NAMED_ON_THE_MAP: usize = 24;
const CHART_HEIGHT: u64 = 100;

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
    Undeployed,
    Clean,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    headline: Badge,
    extent: String,
    tiles: Vec<Tile>,
    troubles: Vec<(String, String)>,
    more_troubles: usize,
    map: &'a [Row],
    map_has_names: bool,
    bars: Vec<Bar>,
    peak: String,
    movement: String,
    worst: FindingList,
    search: String,
    shows: Vec<Choice>,
    rows: Vec<&'a Row>,
    pager: Pager,
}

struct Row {
    stack: StackSummary,
    link: String,
    badge: Badge,
}

struct Bar {
    x: usize,
    height: u64,
    date: String,
    title: String,
}

crate::display_as_serialized!(Show);

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Query(filter): Query<Filter>,
) -> Page {
    let context = app.context();
    let estate = estate(&context, &app.monitor.stacks()).await?;
    let total = estate.stacks.iter().map(|stack| &stack.findings).fold(Counts::default(), Counts::plus);
    let days = trend(&context, total.drift()).await?;
    let worst = context.store.search_findings(&Search::default(), None, WORST_SHOWN).await?;
    let worst: Vec<_> =
        worst.into_iter().map(|(finding, _)| finding).filter(|finding| finding.kind.is_drift()).collect();
    let mut troubles = troubles(&estate);
    let more_troubles = troubles.split_off(TROUBLES_SHOWN.min(troubles.len())).len();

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
    let (opened, closed) = days.iter().fold((0, 0), |sum, day| (sum.0 + day.opened, sum.1 + day.closed));
    let resources = all.iter().map(|row| row.stack.resources).sum();
    let page = OverviewPage {
        headline: headline(&all),
        extent: format!("{} in {}", counted(resources, "resource"), counted(all.len() as u64, "stack")),
        tiles: tiles(&total, &all),
        troubles,
        more_troubles,
        map: &all,
        map_has_names: all.len() <= NAMED_ON_THE_MAP,
        bars: bars(&days),
        peak: grouped(peak(&days)),
        movement: format!("{} opened, {} closed", grouped(opened), grouped(closed)),
        worst: FindingList::of(&worst),
        shows: Choice::among(
            &[
                (Show::Drifted, "Drifted"),
                (Show::Failing, "Failing"),
                (Show::Overdue, "Overdue"),
                (Show::Undeployed, "With undeployed code"),
                (Show::Clean, "Clean"),
            ],
            filter.show,
        ),
        rows,
        pager,
        search,
    };
    render("Overview", "/", Refresh::Live, Some(&visitor), &page)
}

impl Row {
    fn of(stack: StackSummary) -> Row {
        Row { link: stack_link(&stack.name), badge: Badge::of_stack(&stack), stack }
    }

    fn tally(&self) -> Tally {
        Tally::of(&self.stack.findings)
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
    fn takes(self, row: &Row) -> bool {
        match self {
            Show::Drifted => row.stack.findings.drift() > 0,
            Show::Failing => row.stack.status == Some(Status::Error),
            Show::Overdue => row.stack.overdue,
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
            link: format!("/?show={show}#stacks"),
        });
    let mut tiles = Tile::of_findings(total, "");
    tiles.splice(3..3, blind);
    tiles
}

/// `rows` has the loudest first.
fn headline(rows: &[Row]) -> Badge {
    let count = |holds: &dyn Fn(&Row) -> bool| rows.iter().filter(|row| holds(row)).count() as u64;
    let (drifted, blind) =
        (count(&|row| Show::Drifted.takes(row)), count(&|row| row.badge.tone == Tone::Blind));
    let text = match (drifted, blind, count(&|row| row.badge.tone == Tone::Muted)) {
        _ if rows.is_empty() => "Nothing is watched yet".to_owned(),
        (0, 0, 0) => "No drift".to_owned(),
        (0, 0, waiting) => format!("No drift so far, with {} to check", counted(waiting, "stack")),
        (0, ..) => format!("{} going unchecked", counted(blind, "stack")),
        (_, 0, _) => format!("Drift in {}", counted(drifted, "stack")),
        _ => format!("Drift in {}, and {} going unchecked", counted(drifted, "stack"), grouped(blind)),
    };
    Badge::new(rows.first().map_or(Tone::Muted, |row| row.badge.tone), text)
}

/// driftd's own. A stack's failing scan is left to the stack's row.
fn troubles(estate: &Estate) -> Vec<(String, String)> {
    let undelivered = estate.outbox.iter().filter(|channel| channel.queued > 0).filter_map(|channel| {
        let title =
            format!("{} cannot reach {}", counted(channel.queued.unsigned_abs(), "alert"), channel.channel);
        Some((title, line(channel.error.as_ref()?)))
    });
    let blind = estate.stacks.iter().filter(|stack| stack.overdue || stack.status == Some(Status::Error));
    let blind: BTreeSet<&String> = blind.map(|stack| &stack.name).collect();
    let notices =
        estate.notices.iter().filter(|notice| notice.stack.as_ref().is_none_or(|name| !blind.contains(name)));
    undelivered.chain(notices.map(|notice| (line(&notice.title), line(&notice.detail)))).collect()
}

fn peak(days: &[Day]) -> u64 {
    days.iter().map(|day| day.open).max().unwrap_or_default()
}

fn bars(days: &[Day]) -> Vec<Bar> {
    let bar = |(number, day): (usize, &Day)| {
        let (date, Day { open, opened, closed, .. }) = (day.date.format("%b %-d").to_string(), day);
        Bar {
            x: number * 10 + 1,
            height: (open * CHART_HEIGHT / peak(days).max(1)).max(1),
            title: format!("{date}: {open} open, {opened} opened, {closed} closed"),
            date,
        }
    };
    days.iter().enumerate().map(bar).collect()
}
