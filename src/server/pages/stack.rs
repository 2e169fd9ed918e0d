//! One stack: its subgraphs, findings, locks and holds.

use askama::Template;
use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde::{Deserialize, Serialize};

use super::cause::Cause;
use super::diagram::{Diagram, Part};
use super::filter::{self, LeftOut};
use super::finding_list::FindingList;
use super::held::{Held, ReleaseForm};
use super::links::{link, stack_link, subgraph_link};
use super::parts::{Badge, Moment, Pager, Refusal, Tally, Tile};
use super::progress::Progress;
use super::words::{Prose, counted, grouped, line};
use super::{FormKey, Page, Refresh, render, submitted};
use crate::graph::locks::WHOLE_GRAPH;
use crate::ops::context::Context;
use crate::ops::due::request_scan;
use crate::ops::scan::Selection;
use crate::ops::views::browse::{FindingsQuery, findings};
use crate::ops::views::overview::{StackDetail, SubgraphDetail, stack};
use crate::server::App;
use crate::server::guard::{Need, Visitor};
use crate::server::problem::Problem;
use crate::store::scan_status::LeaseStatus;

const SUBGRAPHS_PER_PAGE: usize = 25;
const FINDINGS_SHOWN: usize = 10;
const MEMBERS_SHOWN: i64 = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct View {
    /// Draws this one, with its neighbours.
    subgraph: Option<String>,
    /// Lists only the subgraphs that this box of the graph stands for.
    more: Option<usize>,
    q: Option<String>,
    page: Option<usize>,
}

#[derive(Template)]
#[template(path = "stack.html")]
struct StackPage<'a> {
    stack: &'a StackDetail,
    link: String,
    activity_link: String,
    badge: Badge,
    resources: String,
    subgraphs: String,
    checked: Moment,
    next_scan: Moment,
    progress: Option<Progress>,
    refusal: Option<Refusal>,
    left_out: LeftOut,
    cause: Option<Cause>,
    notes: Vec<Prose>,
    tiles: Vec<Tile>,
    diagram: Diagram,
    focus: Option<Focus<'a>>,
    findings: FindingList,
    findings_total: String,
    findings_link: String,
    view: View,
    unfiltered_link: String,
    rows: Vec<Row<'a>>,
    pager: Pager,
    locks: Vec<(String, Moment)>,
    holds: Held,
    key: Option<FormKey>,
}

struct Focus<'a> {
    name: &'a str,
    row: Row<'a>,
    members: Vec<String>,
    unlisted: u64,
}

struct Row<'a> {
    subgraph: &'a SubgraphDetail,
    link: String,
    badge: Badge,
    tally: Tally,
    checked: Moment,
    next_scan: Moment,
}

#[derive(Deserialize)]
struct ScanForm {
    subgraph: Option<String>,
}

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Page {
    let (view, left_out) = filter::read(&query.unwrap_or_default())?;
    page(&app, &visitor, &name, view, left_out, None).await
}

pub async fn scan(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<String>,
    body: Body,
) -> Result<Response, Problem> {
    let ScanForm { subgraph } = submitted(&visitor, Need::Check, body).await?;
    let (selection, back) = match subgraph {
        Some(subgraph) => (Selection::Named(vec![subgraph.clone()]), subgraph_link(&name, &subgraph)),
        None => (Selection::All, stack_link(&name)),
    };
    match request_scan(&visitor.context(Need::Check)?, &app.monitor.stacks(), &name, selection).await {
        Ok(()) => Ok(Redirect::to(&back).into_response()),
        Err(error) => refused(&app, &visitor, &name, error.into()).await,
    }
}

pub async fn release(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<String>,
    body: Body,
) -> Result<Response, Problem> {
    let ReleaseForm { address } = submitted(&visitor, Need::Operate, body).await?;
    let context = visitor.context(Need::Operate)?;
    let released = async {
        context.only_stack(Some(&name)).await?;
        context.release(&name, &address).await
    };
    match released.await {
        // A hold that has ended meanwhile is what was asked for.
        Ok(_) => Ok(Redirect::to(&stack_link(&name)).into_response()),
        Err(error) => refused(&app, &visitor, &name, error.into()).await,
    }
}

async fn refused(app: &App, visitor: &Visitor, name: &str, problem: Problem) -> Result<Response, Problem> {
    let Problem { status, message } = problem;
    if status == StatusCode::SERVICE_UNAVAILABLE {
        return Err(Problem { status, message });
    }
    let refusal = Refusal { address: stack_link(name), message };
    let page = page(app, visitor, name, View::default(), LeftOut::default(), Some(refusal)).await?;
    Ok((status, page).into_response())
}

async fn page(
    app: &App,
    visitor: &Visitor,
    name: &str,
    mut view: View,
    mut left_out: LeftOut,
    refusal: Option<Refusal>,
) -> Page {
    let context = visitor.context(Need::View)?;
    // Read first, so that a scan is never shown as done beside the findings from before it.
    let mut progress = context.store.scan_progress(name).await?;
    let stack = stack(&context, &app.monitor.stacks(), name).await?;
    let summary = &stack.summary;
    progress.is_queued &= summary.watched;
    let picked = stack.subgraphs.iter().find(|part| view.subgraph.as_ref() == Some(&part.scans.name));
    if let Some(gone) = view.subgraph.take_if(|_| picked.is_none()) {
        left_out.add(format!("there is no subgraph `{gone}` in {name}; what is not deployed yet has none"));
    }
    let focus = match picked {
        Some(subgraph) => Some(Focus::on(&context, name, subgraph).await?),
        None => None,
    };
    let own =
        FindingsQuery { stack: Some(name.to_owned()), subgraph: view.subgraph.clone(), ..Default::default() };
    let found = findings(&context, &FindingsQuery { limit: Some(FINDINGS_SHOWN), ..own.clone() }).await?;

    let table_link = |view: &View| link(&stack_link(name), view) + "#schedule";
    let unfiltered = View { subgraph: view.subgraph.clone(), ..View::default() };
    let mut rows: Vec<Row> = stack.subgraphs.iter().map(|subgraph| Row::of(name, subgraph)).collect();
    rows.sort_by_key(|row| row.badge.tone);
    let diagram = Diagram::of(&Vec::from_iter(rows.iter().map(Row::part)), view.subgraph.as_deref(), |key| {
        table_link(&View { more: Some(key), ..unfiltered.clone() })
    });
    let folded = view.more.and_then(|key| diagram.folded.get(&key));
    if view.more.take_if(|_| folded.is_none()).is_some() {
        left_out.add("the graph no longer has that box for the rest".to_owned());
    }
    let search = view.q.as_deref().unwrap_or_default().trim().to_lowercase();
    rows.retain(|row| {
        let name = &row.subgraph.scans.name;
        name.to_lowercase().contains(&search) && folded.is_none_or(|folded| folded.contains(name))
    });
    let page_link = |page| table_link(&View { page: Some(page), ..view.clone() });
    let (rows, pager) = Pager::cut(rows, "subgraph", SUBGRAPHS_PER_PAGE, view.page, page_link);
    let may_release = visitor.may_on(Need::Operate, &stack.summary.name);
    let page = StackPage {
        stack: &stack,
        link: stack_link(name),
        activity_link: link("/activity", &[("stack", name)]),
        badge: Badge::of_stack(summary),
        resources: counted(summary.resources, "resource"),
        subgraphs: counted(stack.subgraphs.len() as u64, "subgraph"),
        checked: Moment::past(summary.last_checked_at),
        next_scan: Moment::future(summary.next_scan_at),
        progress: Progress::of(progress),
        refusal,
        left_out,
        cause: summary.error.as_ref().map(|error| Cause::of("", error)),
        notes: stack.last_scan.notes.iter().map(|note| Prose::of(note)).collect(),
        tiles: Tile::of_findings(&summary.findings, name),
        diagram,
        focus,
        findings: FindingList::of(&found.findings),
        findings_total: grouped(found.total),
        findings_link: link("/findings", &own),
        unfiltered_link: table_link(&unfiltered),
        view,
        rows,
        pager,
        locks: stack.locks.iter().map(|lease| (lock_words(lease), Moment::past(lease.taken_at))).collect(),
        holds: Held::of(
            stack.holds.clone(),
            &stack_link(&stack.summary.name),
            may_release.then(|| visitor.form_key()),
        ),
        key: (summary.watched && visitor.may_on(Need::Check, name)).then(|| visitor.form_key()),
    };
    render(name, "/", Refresh::Live, Some(visitor), &page)
}

impl StackPage<'_> {
    /// A scan that has ended is shown beside a subgraph only if it was of that subgraph.
    fn progress_beside(&self, focus: &Focus<'_>) -> Option<&Progress> {
        let latest = self.stack.subgraphs.iter().filter_map(|subgraph| subgraph.scans.last_scan_at).max();
        self.progress
            .as_ref()
            .filter(|scan| scan.is_under_way || focus.row.subgraph.scans.last_scan_at == latest)
    }
}

impl<'a> Focus<'a> {
    async fn on(context: &Context, stack: &str, subgraph: &'a SubgraphDetail) -> Result<Focus<'a>, Problem> {
        let name = &subgraph.scans.name;
        let members = context.store.members(stack, name, MEMBERS_SHOWN).await?;
        let unlisted = subgraph.scans.resources.saturating_sub(members.len() as u64);
        Ok(Focus {
            name,
            row: Row::of(stack, subgraph),
            members: members.iter().map(line).collect(),
            unlisted,
        })
    }
}

impl<'a> Row<'a> {
    fn of(stack: &str, subgraph: &'a SubgraphDetail) -> Row<'a> {
        let scans = &subgraph.scans;
        Row {
            subgraph,
            link: subgraph_link(stack, &scans.name),
            badge: Badge::of_status(scans.status, scans.overdue, &subgraph.findings),
            tally: Tally::of_drift(&subgraph.findings, stack, &scans.name),
            checked: Moment::past(scans.last_checked_at),
            next_scan: Moment::future(scans.next_scan_at),
        }
    }

    /// Why it failed or was deferred.
    fn cause(&self) -> Option<Cause> {
        let scans = &self.subgraph.scans;
        scans.detail.as_ref().map(|detail| Cause::of(&scans.name, detail))
    }

    fn part(&self) -> Part<'_> {
        let SubgraphDetail { scans, depends_on, .. } = self.subgraph;
        let status = self.badge.text.to_lowercase();
        Part {
            name: &scans.name,
            link: &self.link,
            tone: self.badge.tone,
            caption: format!("{} · {status}", counted(scans.resources, "resource")),
            depends_on,
        }
    }
}

fn lock_words(lease: &LeaseStatus) -> String {
    let rows = |count: i64| counted(count.unsigned_abs(), "resource");
    let what = match lease.first_written.as_deref() {
        None => format!("is reading {}", rows(lease.read_locks)),
        Some(WHOLE_GRAPH) => "has the whole state".to_owned(),
        Some(only) if lease.write_locks == 1 => format!("is writing {only}"),
        Some(first) => format!("is writing {}, such as {first}", rows(lease.write_locks)),
    };
    line(&format!("A {} by {} {what}", lease.purpose, lease.holder))
}
