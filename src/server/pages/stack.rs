//! One stack: its subgraphs, findings, locks and holds.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Redirect;
use serde::{Deserialize, Serialize};

use super::diagram::{Diagram, Part};
use super::findings::FindingList;
use super::links::{link, stack_link, subgraph_link};
use super::parts::{Badge, Moment, Pager, Tally, Tile};
use super::words::{counted, line};
use super::{FormKey, Page, Refresh, render, submitted};
use crate::drift::model::hold::Hold;
use crate::graph::locks::WHOLE_GRAPH;
use crate::graph::pattern::AddressPattern;
use crate::ops::context::Context;
use crate::ops::views::browse::{FindingsQuery, findings};
use crate::ops::views::overview::{StackDetail, SubgraphDetail, stack};
use crate::server::App;
use crate::server::commands::{self, ReleaseOrder, ScanOrder};
use crate::server::guard::{Need, Visitor};
use crate::server::input::Query;
use crate::server::problem::Problem;
use crate::store::scan_status::LeaseStatus;

const SUBGRAPHS_PER_PAGE: usize = 25;
const FINDINGS_SHOWN: usize = 10;
const MEMBERS_SHOWN: i64 = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct View {
    /// Draws this one, with its neighbours.
    subgraph: Option<String>,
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
    extent: String,
    checked: Moment,
    next_scan: Moment,
    tiles: Vec<Tile>,
    diagram: Diagram,
    focus: Option<Focus<'a>>,
    findings: FindingList,
    findings_total: String,
    findings_link: String,
    search: String,
    rows: Vec<Row<'a>>,
    pager: Pager,
    locks: Vec<(String, Moment)>,
    holds: HoldList,
    key: Option<FormKey>,
}

struct Focus<'a> {
    name: &'a str,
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

#[derive(Template)]
#[template(path = "holds.html")]
pub struct HoldList {
    /// Each after the link of its stack, and its end.
    pub holds: Vec<(String, Moment, Hold)>,
    key: Option<FormKey>,
}

#[derive(Deserialize)]
struct ScanForm {
    subgraph: Option<String>,
}

#[derive(Deserialize)]
struct ReleaseForm {
    address: AddressPattern,
}

impl HtmlSafe for HoldList {}

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<String>,
    Query(view): Query<View>,
) -> Page {
    let context = app.context();
    let stack = stack(&context, &app.monitor.stacks(), &name).await?;
    let focus = match &view.subgraph {
        None => None,
        Some(wanted) => Some(Focus::on(&context, &stack, wanted).await?),
    };
    let own =
        FindingsQuery { stack: Some(name.clone()), subgraph: view.subgraph.clone(), ..Default::default() };
    let found = findings(&context, &FindingsQuery { limit: Some(FINDINGS_SHOWN), ..own.clone() }).await?;

    let mut rows: Vec<Row> = stack.subgraphs.iter().map(|subgraph| Row::of(&name, subgraph)).collect();
    rows.sort_by_key(|row| row.badge.tone);
    let diagram = Diagram::of(&rows.iter().map(Row::part).collect::<Vec<_>>(), view.subgraph.as_deref());
    let search = view.q.clone().unwrap_or_default();
    rows.retain(|row| row.subgraph.scans.name.to_lowercase().contains(&search.trim().to_lowercase()));
    let page_link = |page| link(&stack_link(&name), &View { page: Some(page), ..view.clone() }) + "#schedule";
    let (rows, pager) = Pager::cut(rows, "subgraph", SUBGRAPHS_PER_PAGE, view.page, page_link);
    let summary = &stack.summary;
    let page = StackPage {
        stack: &stack,
        link: stack_link(&name),
        activity_link: link("/activity", &[("stack", &name)]),
        badge: Badge::of_stack(summary),
        extent: format!(
            "{} in {}",
            counted(summary.resources, "resource"),
            counted(stack.subgraphs.len() as u64, "subgraph")
        ),
        checked: Moment::past(summary.last_checked_at),
        next_scan: Moment::future(summary.next_scan_at),
        tiles: Tile::of_findings(&summary.findings, &name),
        diagram,
        focus,
        findings: FindingList::of(&found.findings),
        findings_total: counted(found.total, "finding"),
        findings_link: link("/findings", &own),
        search,
        rows,
        pager,
        locks: stack.locks.iter().map(|lease| (lock_words(lease), Moment::past(lease.taken_at))).collect(),
        holds: HoldList::of(stack.holds.clone(), &visitor),
        key: if summary.watched { visitor.key_for(Need::Check) } else { None },
    };
    render(&name, "/", Refresh::Live, Some(&visitor), &page)
}

pub async fn scan(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<String>,
    body: Body,
) -> Result<Redirect, Problem> {
    let ScanForm { subgraph } = submitted(&visitor, Need::Check, body).await?;
    let order = ScanOrder { subgraphs: Vec::from_iter(subgraph), ..ScanOrder::default() };
    Ok(Redirect::to(&stack_link(&commands::scan(&app, name, order).await?.stack)))
}

pub async fn release(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<String>,
    body: Body,
) -> Result<Redirect, Problem> {
    let ReleaseForm { address } = submitted(&visitor, Need::Operate, body).await?;
    commands::release(&app.context_of(&visitor.caller), &ReleaseOrder { stack: Some(name.clone()), address })
        .await?;
    Ok(Redirect::to(&stack_link(&name)))
}

impl<'a> Focus<'a> {
    async fn on(context: &Context, stack: &'a StackDetail, wanted: &str) -> Result<Focus<'a>, Problem> {
        let name = &stack.summary.name;
        let Some(part) = stack.subgraphs.iter().map(|part| &part.scans).find(|part| part.name == wanted)
        else {
            let gone = format!("{name} has no subgraph called {wanted}; what is not deployed yet has none");
            return Err(Problem::new(StatusCode::NOT_FOUND, gone));
        };
        let members = context.store.members(name, wanted, MEMBERS_SHOWN).await?;
        let unlisted = part.resources.saturating_sub(members.len() as u64);
        Ok(Focus { name: &part.name, members: members.iter().map(line).collect(), unlisted })
    }
}

impl<'a> Row<'a> {
    fn of(stack: &str, subgraph: &'a SubgraphDetail) -> Row<'a> {
        let scans = &subgraph.scans;
        Row {
            subgraph,
            link: subgraph_link(stack, &scans.name),
            badge: Badge::of_status(scans.status, scans.overdue, &subgraph.findings),
            tally: Tally::of(&subgraph.findings),
            checked: Moment::past(scans.last_checked_at),
            next_scan: Moment::future(scans.next_scan_at),
        }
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

impl HoldList {
    pub fn of(holds: Vec<Hold>, visitor: &Visitor) -> HoldList {
        let row = |hold: Hold| (stack_link(&hold.stack), Moment::future(hold.expires_at), hold);
        let holds = holds.into_iter().map(row).collect();
        HoldList { holds, key: visitor.key_for(Need::Operate) }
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
