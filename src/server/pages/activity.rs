//! Who did what: the log, in words.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Extension;
use axum::extract::{RawQuery, State};

use super::filter::{self, LeftOut};
use super::links::{finding_link, link, stack_link};
use super::parts::{Badge, Choice, Moment, Tone};
use super::words::{Prose, capitalized, line};
use super::{Page, Refresh, render};
use crate::drift::model::finding::Severity;
use crate::drift::model::provenance;
use crate::ops::views::browse::{ActivityQuery, Topic, activity};
use crate::ops::views::overview::stack_names;
use crate::server::App;
use crate::server::visitor::{Need, Visitor};
use crate::store::log::{EntryKind, LoggedEntry};

#[derive(Template)]
#[template(path = "activity.html")]
struct ActivityPage {
    left_out: LeftOut,
    stack: Option<String>,
    stacks: Vec<Choice>,
    who: Option<String>,
    topics: Vec<Choice>,
    timeline: Timeline,
    first: Option<String>,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "timeline.html")]
pub struct Timeline {
    pub steps: Vec<Step>,
}

pub struct Step {
    badge: Badge,
    at: Moment,
    actor: String,
    detail: Prose,
    /// The resource and its stack, each with its link. None in a finding's own history. A hosted state
    /// is logged under its path, and has no page.
    about: Option<[(String, String); 2]>,
}

impl HtmlSafe for Timeline {}

pub async fn show(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    RawQuery(query): RawQuery,
) -> Page {
    let context = visitor.context(Need::View)?;
    let (mut query, mut left_out) = filter::read::<ActivityQuery>(&query.unwrap_or_default())?;
    let found = loop {
        match activity(&context, &query).await {
            Ok(found) => break found,
            Err(error) => left_out.forgive(error, &mut query.stack, (&mut query.limit, &mut query.after))?,
        }
    };
    let from = |after| link("/activity", &ActivityQuery { after, ..query.clone() });
    let topics = [
        (Topic::Reverts, "Reverts and rejections"),
        (Topic::Accepts, "Accepts and adoptions"),
        (Topic::Holds, "Holds"),
        (Topic::Deploys, "Deploys"),
        (Topic::Drift, "Drift, and who made it"),
    ];
    let steps = found.activity.iter().map(|event| Step::of(&event.entry).within(&event.stack, &event.entry));
    let page = ActivityPage {
        left_out,
        stack: query.stack.clone(),
        stacks: Choice::of_stacks(
            stack_names(&context, &app.monitor.stacks()).await?,
            query.stack.as_deref(),
        ),
        who: query.who.clone(),
        topics: Choice::among(&topics, query.topic),
        timeline: Timeline { steps: steps.collect() },
        first: query.after.is_some().then(|| from(None)),
        next: found.next.map(|next| from(Some(next))),
    };
    render("Activity", "/activity", Refresh::Live, Some(&visitor), &page)
}

impl Step {
    pub fn of(entry: &LoggedEntry) -> Step {
        let text = |field: &str| entry.detail[field].as_str().unwrap_or_default().to_owned();
        let outcome = |what: &str| match text("status").as_str() {
            status @ ("reverted" | "accepted") => Badge::new(Tone::Clean, capitalized(status)),
            "blocked" => Badge::new(Tone::Muted, format!("{what} blocked")),
            status => Badge::new(Tone::Blind, format!("{what} {status}")),
        };
        let (badge, detail) = match entry.kind {
            EntryKind::Snapshot => (Badge::new(Tone::Code, "State changed"), movement(entry)),
            EntryKind::AnswerStored => {
                let answer = entry.detail["answer"].as_str().unwrap_or("revert or accept");
                (
                    Badge::new(Tone::Muted, "State stored"),
                    format!("For driftd's own {answer}: {}", movement(entry)),
                )
            }
            EntryKind::AdoptPatch => (Badge::new(Tone::Muted, "Patch made"), text("reason")),
            EntryKind::StateWrite => (Badge::new(Tone::Code, "State written"), movement(entry)),
            EntryKind::LockBroken => {
                (Badge::new(Tone::Blind, "Apply cut short"), format!("{}: {}", text("rows"), text("reason")))
            }
            EntryKind::UploadKept => (Badge::new(Tone::Blind, "Upload not merged"), text("reason")),
            EntryKind::StateRescued => (Badge::new(Tone::Blind, "State rescued"), text("host")),
            EntryKind::RescueSettled => (Badge::new(Tone::Muted, "Rescue settled"), text("outcome")),
            EntryKind::UploadSettled => (Badge::new(Tone::Muted, "Upload settled"), text("outcome")),
            EntryKind::DriftOpened => {
                let tone = serde_json::from_value(entry.detail["severity"].clone())
                    .map_or(Tone::Medium, |severity: Severity| severity.into());
                (
                    Badge::new(tone, "Drift found"),
                    format!("{}, {}", text("severity"), text("kind").replace('_', " ")),
                )
            }
            EntryKind::DriftAttributed => (Badge::new(Tone::Muted, "Attributed"), attributed_call(entry)),
            EntryKind::DriftClosed => (Badge::new(Tone::Clean, "Closed"), text("because")),
            EntryKind::RevertIntent => (Badge::new(Tone::Muted, "Revert began"), text("reason")),
            EntryKind::RevertOutcome => (outcome("Revert"), text("reason")),
            EntryKind::AcceptIntent => (Badge::new(Tone::Muted, "Accept began"), text("reason")),
            EntryKind::AcceptOutcome => (outcome("Accept"), text("reason")),
            EntryKind::Adopt => (Badge::new(Tone::Clean, "Adopted"), text("reason")),
            EntryKind::Reject => (Badge::new(Tone::Medium, "Rejected"), text("reason")),
            EntryKind::RejectWithdrawn => (Badge::new(Tone::Muted, "Rejection withdrawn"), text("reason")),
            EntryKind::Hold => {
                let until = text("until").chars().take(16).collect::<String>().replace('T', " ");
                (Badge::new(Tone::Code, "Held"), format!("{} (until {until} UTC)", text("reason")))
            }
            EntryKind::Release => (Badge::new(Tone::Muted, "Released"), String::new()),
        };
        let actor = match entry.kind {
            EntryKind::Snapshot | EntryKind::DriftOpened | EntryKind::DriftClosed => {
                "seen by driftd".to_owned()
            }
            EntryKind::DriftAttributed => format!("to {}", entry.actor),
            _ if entry.detail["automatic"] == true => format!("automatically, by {}", entry.actor),
            _ => format!("by {}", entry.actor),
        };
        Step {
            badge,
            at: Moment::past(entry.at),
            actor: line(&actor),
            detail: Prose::continuing(&line(&detail)),
            about: None,
        }
    }

    fn within(self, stack: &str, entry: &LoggedEntry) -> Step {
        let address = line(&entry.detail["address"].as_str().unwrap_or_default());
        let place = entry.finding.as_deref().map_or_else(|| stack_link(stack), finding_link);
        Step { about: Some([(address, place), (stack.to_owned(), stack_link(stack))]), ..self }
    }
}

/// The entry's detail is the candidate, but for its name.
fn attributed_call(entry: &LoggedEntry) -> String {
    let mut fields = entry.detail.as_object().cloned().unwrap_or_default();
    fields.insert("who".into(), entry.actor.as_str().into());
    serde_json::from_value(fields.into()).map(|call| provenance::timed_call(&call)).unwrap_or_default()
}

/// Such as `2 added (a, b), 1 changed (c)`.
fn movement(entry: &LoggedEntry) -> String {
    const NAMED: usize = 3;
    let part = |how: &str| {
        let count = entry.detail[how]["count"].as_u64().filter(|count| *count > 0)?;
        let addresses =
            entry.detail[how]["addresses"].as_array()?.iter().filter_map(|address| address.as_str());
        let names: Vec<&str> = addresses.take(NAMED).chain((count > NAMED as u64).then_some("…")).collect();
        Some(format!("{count} {how} ({})", names.join(", ")))
    };
    ["added", "changed", "removed"].into_iter().filter_map(part).collect::<Vec<_>>().join(", ")
}
