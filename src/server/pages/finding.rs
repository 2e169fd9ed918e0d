//! One finding: what differs, why it matters, and the answers to it.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::Redirect;
use serde::Deserialize;
use serde_json::Value;

use super::activity::{Step, Timeline};
use super::links::{finding_link, stack_link, subgraph_link};
use super::parts::{Badge, Moment};
use super::provenance::Provenance;
use super::stack::HoldList;
use super::words::{counted, kind_words, line};
use super::{FormKey, NoFields, Page, Refresh, render, submitted};
use crate::drift::model::answers::{Flag, PullRequestLink, Verb, command};
use crate::drift::model::description::Description;
use crate::drift::model::finding::{Action, ActionStatus, Change, Finding, Kind, MASK, UNKNOWN};
use crate::ops::views::browse::{self, FindingDetail};
use crate::server::App;
use crate::server::commands::{self, HoldOrder};
use crate::server::guard::{Need, Visitor};
use crate::server::problem::Problem;
use crate::text::Sign;

const CHANGES_SHOWN: usize = 200;
const LINES_SHOWN: usize = 200;
const ADDITIONS: (&str, &str) =
    ("Added outside the code", "No plan shows these, and no deploy removes them.");

#[derive(Template)]
#[template(path = "finding.html")]
struct FindingPage<'a> {
    finding: &'a Finding,
    link: String,
    stack_link: String,
    subgraph_link: String,
    address: String,
    badge: Badge,
    kind: (&'static str, &'static str),
    closed: Option<(Moment, String)>,
    /// What stood in the way of the last answer, and why.
    obstacle: Option<(&'static str, String)>,
    remarks: Vec<String>,
    changes: Changes,
    provenance: Provenance,
    first_seen: Moment,
    last_seen: Moment,
    blast_radius: String,
    affected: Vec<String>,
    unlisted: usize,
    holds: HoldList,
    history: Timeline,
    /// Who rejected it, when, and why.
    rejection: Option<(String, Moment, String)>,
    /// Set while one is open, with its address if that can be linked.
    pull_request: Option<Option<&'a str>>,
    /// The answers, for a visitor who may not give them here.
    commands: String,
    key: Option<FormKey>,
}

/// Code, state and real, side by side.
#[derive(Template)]
#[template(path = "changes.html")]
pub struct Changes {
    rows: Vec<Row>,
    unlisted: usize,
}

struct Row {
    place: String,
    /// Of a long value: the lines that changed, each after its class.
    diff: Vec<(&'static str, String)>,
    sides: [Side; 3],
}

struct Side {
    name: &'static str,
    class: &'static str,
    text: String,
}

#[derive(Deserialize)]
struct HoldForm {
    #[serde(rename = "for")]
    span: String,
    reason: String,
}

impl HtmlSafe for Changes {}

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
) -> Page {
    let FindingDetail { finding, closed, holds, blast_radius, affected, history } =
        browse::finding(&app.context(), &id).await?;
    let absorbed = "The state has since stored the drifted value, so plans no longer list it as drift. \
                    The State column has what was deployed.";
    let exposes =
        finding.exposes.then_some("This change opens, widens, unencrypts or stops recording something.");
    let remarks = [
        exposes,
        finding.reason.as_deref(),
        finding.next_deploy.as_deref(),
        finding.absorbed.then_some(absorbed),
    ];
    let obstacle = match finding.action.status {
        ActionStatus::Blocked => Some("The revert was blocked"),
        ActionStatus::Failed => Some("The last answer failed"),
        ActionStatus::None => Some("Not reverted"),
        ActionStatus::Reverted => None,
    };
    let (is_open, flags) = (closed.is_none(), app.context().server_flag());
    let page = FindingPage {
        finding: &finding,
        link: finding_link(&finding.id),
        stack_link: stack_link(&finding.stack),
        subgraph_link: subgraph_link(&finding.stack, &finding.subgraph),
        address: line(&finding.address),
        badge: Badge::of_finding(&finding),
        kind: if finding.is_only_additions() { ADDITIONS } else { kind_words(finding.kind) },
        obstacle: obstacle.zip(finding.action.reason.clone()).filter(|_| closed.is_none()),
        rejection: (finding.rejection.as_ref().filter(|_| is_open))
            .map(|it| (line(&it.by), Moment::past(it.at), it.reason.iter().map(line).collect())),
        pull_request: finding.pull_request.as_ref().filter(|_| is_open).map(PullRequestLink::link),
        commands: Vec::from_iter(
            finding.answers.iter().map(|it| command(&it.arguments(&finding.id), &flags)),
        )
        .join("\n"),
        closed: closed.map(|closure| (Moment::past(closure.at), line(&closure.because))),
        remarks: remarks.iter().flatten().map(line).collect(),
        changes: Changes::of(&finding),
        provenance: Provenance::of(&finding, is_open),
        first_seen: Moment::past(finding.first_seen),
        last_seen: Moment::past(finding.last_seen),
        blast_radius: counted(blast_radius as u64, "resource"),
        unlisted: blast_radius - affected.len(),
        affected: affected.iter().map(line).collect(),
        holds: HoldList::of(holds, &visitor),
        history: Timeline { steps: history.iter().rev().map(Step::of).collect() },
        key: visitor.key_for(Need::Operate),
    };
    render(&page.address, "/findings", Refresh::Live, Some(&visitor), &page)
}

pub async fn hold(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Redirect, Problem> {
    let HoldForm { span, reason } = submitted(&visitor, Need::Operate, body).await?;
    let context = app.context_of(&visitor.caller);
    let finding = browse::open_finding(&context, &id).await?.finding;
    let address = finding.address.to_string().parse().map_err(Problem::internal)?;
    commands::hold(&context, HoldOrder { stack: Some(finding.stack), address, span, reason }).await?;
    Ok(Redirect::to(&finding_link(&finding.id)))
}

pub async fn withdraw(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Redirect, Problem> {
    let NoFields {} = submitted(&visitor, Need::Operate, body).await?;
    commands::withdraw(&app.context_of(&visitor.caller), vec![id.clone()], None).await?;
    Ok(Redirect::to(&finding_link(&id)))
}

impl FindingPage<'_> {
    fn is_deleted(&self) -> bool {
        self.finding.kind == Kind::Deleted
    }
}

impl Changes {
    pub fn of(finding: &Finding) -> Changes {
        let row = |(change, description): (&Change, Description)| {
            let side = |name, value: &Value, has_moved: bool| {
                let is_word = value.is_null() || value == MASK || value == UNKNOWN;
                Side {
                    name,
                    class: match (has_moved, is_word) {
                        (true, _) if name == "Code" => "moved code",
                        (true, _) => "moved high",
                        (false, true) => "faint",
                        (false, false) => "",
                    },
                    text: match value {
                        Value::Null if change.element => "not there".to_owned(),
                        Value::Null => "not set".to_owned(),
                        Value::String(word) if is_word => word.clone(),
                        value => spelled_out(value),
                    },
                }
            };
            let code_moved = finding.kind.is_undeployed() || finding.kind == Kind::Conflict;
            let sides = [
                side("Code", &change.code, code_moved),
                side("State", &change.state, false),
                side("Real", &change.real, finding.kind.is_drift()),
            ];
            let place = match &change.addition {
                Some(addition) => format!("{}: an unmanaged {}", change.place(), addition.resource_type),
                None => change.place(),
            };
            Row { place: line(&place), diff: diff_lines(&description), sides }
        };
        // The columns show how it stood while it was open, and so must the lines.
        let open = Finding { action: Action::default(), ..finding.clone() };
        Changes {
            rows: finding
                .changes
                .iter()
                .zip(open.descriptions(CHANGES_SHOWN, LINES_SHOWN))
                .map(row)
                .collect(),
            unlisted: finding.changes.len().saturating_sub(CHANGES_SHOWN),
        }
    }
}

fn diff_lines(description: &Description) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    for (title, diff) in [(None, &description.diff), (Some("While the code has:"), &description.code_diff)] {
        let Some(diff) = diff else { continue };
        lines.extend(title.map(|title| ("", title.to_owned())));
        lines.extend(diff.lines.iter().map(|line| match line.sign {
            Sign::Removed => ("moved high", line.to_string()),
            Sign::Added => ("moved clean", line.to_string()),
            Sign::Kept => ("faint", line.to_string()),
        }));
        lines.extend(diff.overflow().map(|rest| ("faint", rest)));
    }
    lines
}

fn spelled_out(value: &Value) -> String {
    let text = match value {
        Value::String(text) if text.lines().nth(1).is_some() => text.clone(),
        _ => format!("{value:#}"),
    };
    let lines = text.lines().take(LINES_SHOWN).map(|text| line(&text));
    lines.chain(text.lines().nth(LINES_SHOWN).map(|_| "…".to_owned())).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_addition_is_named_by_the_type_that_would_manage_it() {
        let finding = json!({
            "id": "3fa2c1", "stack": "prod", "address": "t.a", "subgraph": "a", "kind": "out_of_band",
            "absorbed": false, "action": { "status": "none" },
            "changes": [{ "path": "records", "element": true, "state": null, "real": { "name": "<b>" }, "code": null,
                          "addition": { "type": "aws_route53_record", "import_id": "z_b_A" } }],
            "first_seen": DateTime::UNIX_EPOCH, "last_seen": DateTime::UNIX_EPOCH,
        });
        let html = Changes::of(&serde_json::from_value(finding).unwrap()).render().unwrap();
        assert!(html.contains("records: an unmanaged aws_route53_record") && !html.contains("<b>"), "{html}");
    }

    #[test]
    fn a_line_added_beyond_what_the_columns_show_is_on_the_page_as_text() {
        let script = "echo fine\n".repeat(2 * LINES_SHOWN);
        let finding = json!({
            "id": "3fa2c1", "stack": "prod", "address": "t.a", "subgraph": "a", "kind": "out_of_band",
            "absorbed": false, "action": { "status": "none" },
            "changes": [{ "path": "script", "state": script, "real": format!("{script}<b>sudo"), "code": script }],
            "first_seen": DateTime::UNIX_EPOCH, "last_seen": DateTime::UNIX_EPOCH,
        });
        let html = Changes::of(&serde_json::from_value(finding).unwrap()).render().unwrap();
        assert!(html.contains(r#"<pre class="moved clean">+ 401 │ &#60;b&#62;sudo</pre>"#), "{html}");
    }
}
