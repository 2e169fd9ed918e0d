//! What several pages show in the same way. Each part escapes its own text.

use askama::Template;
use askama::filters::HtmlSafe;
use chrono::{DateTime, Utc};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use crate::drift::alert::shorten;
use crate::drift::finding::{ActionStatus, Finding, Kind, Severity};
use crate::drift::report::Status;
use crate::ops::overview::StackSummary;
use crate::store::search::Counts;

const IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const LONGEST_LINE: usize = 600;

/// A colour. Each has a class of its name in the style sheet. The first is the loudest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    /// A scan is failing or overdue, so nobody knows.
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

/// Open drift by severity.
#[derive(Template)]
#[template(
    source = r#"{% for badge in badges %}{{ badge }} {% else %}<span class="faint none">–</span>{% endfor %}"#,
    ext = "html"
)]
pub struct Tally {
    badges: Vec<Badge>,
}

#[derive(Template)]
#[template(path = "finding_list.html")]
pub struct FindingList {
    pub rows: Vec<FindingRow>,
}

pub struct FindingRow {
    link: String,
    address: String,
    badge: Badge,
    what: String,
    stack: String,
    action: Option<Badge>,
    since: Moment,
}

/// One of the choices in a `select`.
pub struct Choice {
    pub value: String,
    pub label: &'static str,
    pub is_chosen: bool,
}

impl HtmlSafe for Badge {}
impl HtmlSafe for Moment {}
impl HtmlSafe for Tile {}
impl HtmlSafe for Tally {}
impl HtmlSafe for FindingList {}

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
    pub fn of_standing(status: Option<Status>, is_overdue: bool, counts: &Counts) -> Badge {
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
        match Badge::of_standing(stack.status, stack.overdue, &stack.findings) {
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
        let tile = |tone, count, label, filter: (&str, &str)| {
            let filters: Vec<_> =
                [("stack", stack), filter].into_iter().filter(|(_, value)| !value.is_empty()).collect();
            Tile { tone, count, label, link: link("/findings", &filters) }
        };
        vec![
            tile(Tone::High, counts.high, "High drift", ("severity", "high")),
            tile(Tone::Medium, counts.medium, "Medium drift", ("severity", "medium")),
            tile(Tone::Low, counts.low, "Low drift", ("severity", "low")),
            tile(Tone::Code, counts.undeployed, "Undeployed code", ("group", "undeployed")),
        ]
    }
}

impl Tally {
    pub fn of(counts: &Counts) -> Tally {
        let all = [(counts.high, Tone::High), (counts.medium, Tone::Medium), (counts.low, Tone::Low)];
        let some = all.into_iter().filter(|(count, _)| *count > 0);
        Tally {
            badges: some
                .map(|(count, tone)| Badge::new(tone, format!("{} {tone}", grouped(count))))
                .collect(),
        }
    }
}

impl FindingList {
    pub fn of(findings: &[Finding]) -> FindingList {
        let row = |finding: &Finding| {
            let first = finding.changes.first().map(|change| change.describe(finding.kind));
            let mut what = first.filter(|_| finding.kind != Kind::Deleted).or(finding.reason.clone());
            if let (Some(what), more @ 1..) = (&mut what, finding.changes.len().saturating_sub(1)) {
                *what = format!("{} and {more} more", shorten(what, 160));
            }
            FindingRow {
                link: finding_link(&finding.id),
                address: line(&finding.address),
                badge: Badge::of_finding(finding),
                what: shorten(what.as_deref().unwrap_or(kind_words(finding.kind).0), 200),
                stack: finding.stack.clone(),
                action: match finding.action.status {
                    ActionStatus::Blocked => Some(Badge::new(Tone::Muted, "Revert blocked")),
                    ActionStatus::Failed => Some(Badge::new(Tone::Blind, "Answer failed")),
                    ActionStatus::None | ActionStatus::Reverted => None,
                },
                since: Moment::past(finding.first_seen),
            }
        };
        FindingList { rows: findings.iter().map(row).collect() }
    }
}

impl Choice {
    pub fn among<T: PartialEq + ToString>(all: &[(T, &'static str)], chosen: Option<T>) -> Vec<Choice> {
        let choice = |(value, label): &(T, &'static str)| Choice {
            value: value.to_string(),
            label,
            is_chosen: chosen.as_ref() == Some(value),
        };
        all.iter().map(choice).collect()
    }
}

/// Its name, and what it means.
pub fn kind_words(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::OutOfBand => ("Changed outside the code", "The real object moved away from what was deployed."),
        Kind::Deleted => {
            ("Deleted outside the code", "The state has this object, and the cloud no longer does.")
        }
        Kind::Conflict => ("Conflict", "The real object and the code each moved, to different values."),
        Kind::CodeChange => {
            ("Code not deployed yet", "This is not drift. The next deploy will make this change.")
        }
        Kind::InputChange => {
            ("An input moved", "This is not drift. A data source changed, so a deploy would change this.")
        }
        Kind::StateStale => ("The state lags", "This is not drift. The real object and the code agree."),
        Kind::ProviderChange => {
            ("Provider change", "This is not drift. A newer provider reads the same object differently.")
        }
        Kind::Ignored => ("Ignored", "A rule or ignore_changes covers this change."),
    }
}

pub fn stack_link(name: &str) -> String {
    format!("/stacks/{}", utf8_percent_encode(name, IN_PATHS))
}

pub fn subgraph_link(stack: &str, subgraph: &str) -> String {
    link(&stack_link(stack), &[("subgraph", subgraph)]) + "#subgraphs"
}

pub fn finding_link(id: &str) -> String {
    format!("/findings/{}", utf8_percent_encode(id, IN_PATHS))
}

pub fn link(path: &str, query: &impl Serialize) -> String {
    match serde_urlencoded::to_string(query).unwrap_or_default().as_str() {
        "" => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

/// Text from outside, on one line, with nothing in it that could reorder what is around it.
pub fn line(text: &impl ToString) -> String {
    shorten(&text.to_string(), LONGEST_LINE)
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

fn span(seconds: i64) -> String {
    match seconds {
        ..60 => format!("{seconds} s"),
        60..3570 => format!("{} min", (seconds + 30) / 60),
        3570..172_800 => format!("{} h", (seconds + 1800) / 3600),
        _ => format!("{} days", (seconds + 43_200) / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(Badge::of_standing(status, is_overdue, &counts).text, expected);
        }
    }
}
