//! The small pieces of markup that several pages share. Each escapes its own text.

use std::collections::BTreeSet;

use askama::Template;
use askama::filters::HtmlSafe;
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::links::findings_link;
use super::words::{Prose, capitalized, counted, grouped, line, span};
use crate::drift::model::finding::{Finding, Severity};
use crate::drift::model::report::Status;
use crate::ops::views::overview::StackSummary;
use crate::store::tallies::Counts;

/// A colour. Each has a class of its name in the style sheet. The first is the loudest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    /// A scan is failing, stuck or overdue, so nobody knows.
    Blind,
    High,
    Medium,
    Low,
    Muted,
    Code,
    Clean,
}

#[derive(Template, Clone)]
#[template(source = r#"<span class="badge {{ tone }}">{{ text }}</span>"#, ext = "html")]
pub struct Badge {
    pub tone: Tone,
    pub text: String,
}

#[derive(Template)]
#[template(
    source = r#"{% if let Some(at) = at %}<time datetime="{{ at.to_rfc3339() }}" title="{{ at.format("%Y-%m-%d %H:%M:%S UTC") }}">{{ words }}</time>{% else %}<span class="faint">{{ words }}</span>{% endif %}"#,
    ext = "html"
)]
pub struct Moment {
    at: Option<DateTime<Utc>>,
    words: String,
}

/// A figure that leads to what it counts.
#[derive(Template)]
#[template(
    source = r#"<a class="tile {% if count == 0 %}zero{% else %}{{ tone }}{% endif %}" href="{{ link }}"><b>{{ self.figure() }}</b><span>{{ label }}</span></a>"#,
    ext = "html"
)]
pub struct Tile {
    pub tone: Tone,
    pub count: u64,
    pub label: &'static str,
    pub link: String,
}

/// Counts of findings, each a link to those that it counts.
#[derive(Template)]
#[template(
    source = r#"{% for (badge, link) in counts %}<a class="badge {{ badge.tone }}" href="{{ link }}">{{ badge.text }}</a> {% else %}<span class="faint none">–</span>{% endfor %}"#,
    ext = "html"
)]
pub struct Tally {
    counts: Vec<(Badge, String)>,
}

/// Why a form was refused, to stand beside it.
#[derive(Template)]
#[template(
    source = r#"<p class="note high" role="alert" data-key="refusal" data-address="{{ address }}" tabindex="-1" autofocus>{{ self.prose() }}</p>"#,
    ext = "html"
)]
pub struct Refusal {
    /// Of the page that shows it, which is then at the form's address.
    pub address: String,
    pub message: String,
}

/// The foot of a table that comes in numbered pages.
#[derive(Template)]
#[template(path = "pager.html")]
pub struct Pager {
    matching: String,
    previous: Option<String>,
    next: Option<String>,
}

/// One of the choices in a `select`.
pub struct Choice {
    pub value: String,
    pub label: String,
    pub is_chosen: bool,
}

impl HtmlSafe for Badge {}
impl HtmlSafe for Moment {}
impl HtmlSafe for Tile {}
impl HtmlSafe for Tally {}
impl HtmlSafe for Pager {}
impl HtmlSafe for Refusal {}

crate::display_as_serialized!(Tone);

impl From<Severity> for Tone {
    fn from(severity: Severity) -> Tone {
        match severity {
            Severity::High => Tone::High,
            Severity::Medium => Tone::Medium,
            Severity::Low => Tone::Low,
        }
    }
}

impl Badge {
    pub fn new(tone: Tone, text: impl Into<String>) -> Badge {
        Badge { tone, text: text.into() }
    }

    /// Of a stack or a subgraph. Only a scan that saw it, and in time, makes it clean.
    pub fn of_status(status: Option<Status>, is_overdue: bool, counts: &Counts) -> Badge {
        match (status, counts.worst()) {
            (Some(Status::Error), _) => Badge::new(Tone::Blind, "Failing"),
            _ if is_overdue => Badge::new(Tone::Blind, "Overdue"),
            (_, Some(worst)) => Badge::new(worst.into(), capitalized(&format!("{worst} drift"))),
            (None, _) => Badge::new(Tone::Muted, "Not scanned"),
            (Some(Status::Deferred), _) => Badge::new(Tone::Muted, "Deferred"),
            (Some(Status::Clean | Status::Drifted), None) => Badge::new(Tone::Clean, "Clean"),
        }
    }

    pub fn of_stack(stack: &StackSummary) -> Badge {
        match Badge::of_status(stack.status, stack.overdue, &stack.findings) {
            _ if stack.stuck => Badge::new(Tone::Blind, "Stuck"),
            Badge { tone: Tone::Clean, .. } if !stack.watched => Badge::new(Tone::Muted, "Not watched"),
            badge => badge,
        }
    }

    pub fn of_finding(finding: &Finding) -> Badge {
        match finding.severity {
            Some(severity) => Badge::new(severity.into(), capitalized(&severity.to_string())),
            None if finding.kind.is_undeployed() => Badge::new(Tone::Code, "Undeployed"),
            None => Badge::new(Tone::Muted, "Not drift"),
        }
    }
}

impl Moment {
    pub fn past(at: impl Into<Option<DateTime<Utc>>>) -> Moment {
        let at = at.into();
        let words = at.map_or("never".to_owned(), |at| match (Utc::now() - at).num_seconds() {
            ..5 => "just now".to_owned(),
            seconds => format!("{} ago", span(seconds)),
        });
        Moment { at, words }
    }

    pub fn future(at: impl Into<Option<DateTime<Utc>>>) -> Moment {
        let at = at.into();
        let words = at.map_or("not scheduled".to_owned(), |at| match (at - Utc::now()).num_seconds() {
            ..1 => "due now".to_owned(),
            seconds => format!("in {}", span(seconds)),
        });
        Moment { at, words }
    }
}

impl Tile {
    fn figure(&self) -> String {
        grouped(self.count)
    }

    /// `stack` is empty for all of them.
    pub fn of_findings(counts: &Counts, stack: &str) -> Vec<Tile> {
        let tile =
            |tone, count, label, filter| Tile { tone, count, label, link: findings_link(stack, "", filter) };
        vec![
            tile(Tone::High, counts.high, "High drift", ("severity", "high")),
            tile(Tone::Medium, counts.medium, "Medium drift", ("severity", "medium")),
            tile(Tone::Low, counts.low, "Low drift", ("severity", "low")),
            tile(Tone::Code, counts.undeployed, "Undeployed code", ("group", "undeployed")),
        ]
    }
}

impl Tally {
    /// By severity. `subgraph` is empty for the whole stack.
    pub fn of_drift(counts: &Counts, stack: &str, subgraph: &str) -> Tally {
        let all = [(counts.high, Tone::High), (counts.medium, Tone::Medium), (counts.low, Tone::Low)];
        let count = |(count, tone): (u64, Tone)| {
            let link = findings_link(stack, subgraph, ("severity", &tone.to_string()));
            (Badge::new(tone, format!("{} {tone}", grouped(count))), link)
        };
        Tally { counts: all.into_iter().filter(|(count, _)| *count > 0).map(count).collect() }
    }

    pub fn of_undeployed(counts: &Counts, stack: &str) -> Tally {
        let badge = Badge::new(Tone::Code, format!("{} undeployed", grouped(counts.undeployed)));
        let count = (badge, findings_link(stack, "", ("group", "undeployed")));
        Tally { counts: Vec::from_iter((counts.undeployed > 0).then_some(count)) }
    }
}

impl Refusal {
    fn prose(&self) -> Prose {
        Prose::of(&line(&self.message))
    }
}

impl Pager {
    /// The rows of the page that is `wanted`, or of the nearest that there is. Pages count from 1.
    pub fn cut<Row>(
        rows: Vec<Row>,
        noun: &str,
        per_page: usize,
        wanted: Option<usize>,
        link_to: impl Fn(usize) -> String,
    ) -> (Vec<Row>, Pager) {
        let pages = rows.len().div_ceil(per_page).max(1);
        let page = wanted.unwrap_or(1).clamp(1, pages);
        let pager = Pager {
            matching: counted(rows.len() as u64, noun),
            previous: (page > 1).then(|| link_to(page - 1)),
            next: (page < pages).then(|| link_to(page + 1)),
        };
        (rows.into_iter().skip((page - 1) * per_page).take(per_page).collect(), pager)
    }
}

impl Choice {
    pub fn among<T: PartialEq + ToString>(all: &[(T, &'static str)], chosen: Option<T>) -> Vec<Choice> {
        let choice = |(value, label): &(T, &'static str)| Choice {
            value: value.to_string(),
            label: (*label).to_owned(),
            is_chosen: chosen.as_ref() == Some(value),
        };
        all.iter().map(choice).collect()
    }

    /// The chosen one is among them even if it is no longer watched.
    pub fn of_stacks(mut names: BTreeSet<String>, chosen: Option<&str>) -> Vec<Choice> {
        names.extend(chosen.map(str::to_owned));
        let choice =
            |name: String| Choice { is_chosen: chosen == Some(&name), label: name.clone(), value: name };
        names.into_iter().map(choice).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_is_out_of_range_gives_the_nearest() {
        let cut = |wanted| {
            let (rows, pager) = Pager::cut(vec![1, 2, 3], "stack", 2, wanted, |page| page.to_string());
            (rows, pager.previous, pager.next)
        };
        assert_eq!(cut(Some(0)), (vec![1, 2], None, Some("2".to_owned())));
        assert_eq!(cut(Some(usize::MAX)), (vec![3], Some("1".to_owned()), None));
    }

    #[test]
    fn only_a_scan_that_worked_in_time_shows_as_clean() {
        let (none, high) = (Counts::default(), Counts { high: 1, ..Counts::default() });
        for (status, is_overdue, counts, expected) in [
            (Some(Status::Clean), false, none, "Clean"),
            (Some(Status::Clean), true, none, "Overdue"),
            (Some(Status::Clean), false, high, "High drift"),
            (Some(Status::Error), false, high, "Failing"),
            (Some(Status::Deferred), false, none, "Deferred"),
            (None, false, none, "Not scanned"),
        ] {
            assert_eq!(Badge::of_status(status, is_overdue, &counts).text, expected);
        }
    }
}
