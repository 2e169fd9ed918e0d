//! Every stack at a glance.

use std::cmp::Reverse;

use askama::Template;
use axum::Extension;
use axum::extract::{RawQuery, State};
use serde::{Deserialize, Serialize};

use super::parts::{
    Badge, Choice, FindingList, Moment, Tally, Tile, Tone, counted, grouped, line, link, stack_link,
};
use super::{Page, Refresh, render};
use crate::drift::report::Status;
use crate::ops::overview::{Day, Estate, StackSummary, estate, trend};
use crate::server::App;
use crate::server::guard::Visitor;
use crate::server::input::fields;
use crate::store::search::{Counts, Search};

const STACKS_PER_PAGE: usize = 50;
const WORST_SHOWN: usize = 5;
const TROUBLES_SHOWN: usize = 3;
/// With more stacks than this, the map has no room for their names.
const NAMED_ON_THE_MAP: usize = 24;
const CHART_HEIGHT: u64 = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Filter {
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
    matching: String,
    previous: Option<String>,
    next: Option<String>,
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
    RawQuery(query): RawQuery,
) -> Page {
    let filter: Filter = fields(query.unwrap_or_default().as_bytes())?;
    let context = app.context();
    let estate = estate(&context, &app.daemon.stacks()).await?;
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
    let count = |show: Show| all.iter().filter(|row| show.takes(row)).count() as u64;
    let mut tiles = Tile::of_findings(&total, "");
    let blind =
        [(Show::Failing, "Failing stacks"), (Show::Overdue, "Overdue stacks")].map(|(show, label)| Tile {
            tone: Tone::Blind,
            count: count(show),
            label,
            link: format!("/?show={show}#stacks"),
        });
    tiles.splice(3..3, blind);

    let search = filter.q.clone().unwrap_or_default();
    let is_wanted = |row: &&Row| row.stack.matches(&search) && filter.show.is_none_or(|show| show.takes(row));
    let matching: Vec<&Row> = all.iter().filter(is_wanted).collect();
    let pages = matching.len().div_ceil(STACKS_PER_PAGE).max(1);
    let page = filter.page.unwrap_or(1).clamp(1, pages);
    let page_link = |page| link("/", &Filter { page: Some(page), ..filter.clone() }) + "#stacks";
    let (opened, closed) = days.iter().fold((0, 0), |sum, day| (sum.0 + day.opened, sum.1 + day.closed));
    let resources = all.iter().map(|row| row.stack.resources).sum();
    let page = OverviewPage {
        headline: headline(&all),
        extent: format!("{} in {}", counted(resources, "resource"), counted(all.len() as u64, "stack")),
        tiles,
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
        rows: matching.iter().copied().skip((page - 1) * STACKS_PER_PAGE).take(STACKS_PER_PAGE).collect(),
        matching: counted(matching.len() as u64, "stack"),
        previous: (page > 1).then(|| page_link(page - 1)),
        next: (page < pages).then(|| page_link(page + 1)),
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
        Moment::past(self.stack.checked_at)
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
    let shows_it = |name: &String| {
        let is_blind = |stack: &StackSummary| stack.overdue || stack.status == Some(Status::Error);
        estate.stacks.iter().any(|stack| stack.name == *name && is_blind(stack))
    };
    let notices = estate.notices.iter().filter(|notice| !notice.stack.as_ref().is_some_and(shows_it));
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
