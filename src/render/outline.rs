//! What a report says to people, and in what order. The terminal and Markdown each dress it their own way.

use std::collections::BTreeMap;

use crate::drift::estate::cloud::Cloud;
use crate::drift::model::description::Description;
use crate::drift::model::finding::{ActionStatus, Finding, Kind};
use crate::drift::model::provenance;
use crate::drift::model::report::{StackReport, Status, in_subgraph};
use crate::text::{count, listed, shorten};

const CHANGES_SHOWN: usize = 8;
/// The changed lines of long text that a finding's changes share.
const DIFF_LINES_SHOWN: usize = 40;
pub const LONGEST_LINE: usize = 400;

/// In the order of reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Drift,
    Reverted,
    Undeployed,
    NotDrift,
}

impl Section {
    pub fn of(finding: &Finding) -> Section {
        match finding.kind {
            _ if finding.is_open_drift() => Section::Drift,
            kind if kind.is_drift() => Section::Reverted,
            kind if kind.is_undeployed() => Section::Undeployed,
            _ => Section::NotDrift,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Section::Drift => "Drift",
            Section::Reverted => "Reverted",
            Section::Undeployed => "Not deployed yet",
            Section::NotDrift => "Not drift",
        }
    }
}

/// Keeps the findings' order within each section.
pub fn sections<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> BTreeMap<Section, Vec<&'a Finding>> {
    let mut sections = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        sections.entry(Section::of(finding)).or_default().push(finding);
    }
    sections
}

/// What was looked at, and with what.
pub fn facts(stack: &StackReport) -> Vec<String> {
    let resources: usize = stack.subgraphs.iter().map(|subgraph| subgraph.resources).sum();
    let mut facts =
        vec![format!("{} in {}", count(resources, "resource"), count(stack.subgraphs.len(), "subgraph"))];
    facts.extend(stack.engine.clone());
    facts.extend(stack.commit.iter().map(|commit| format!("commit {commit:.12}")));
    facts.extend(
        (stack.noise_count > 0)
            .then(|| format!("{} set aside as noise", count(stack.noise_count, "difference"))),
    );
    facts
}

/// The subgraphs that were not checked, grouped by cause: their status, and a line that says which and why.
pub fn unchecked(stack: &StackReport) -> Vec<(Status, String)> {
    let mut causes: BTreeMap<(Status, &str), Vec<&str>> = BTreeMap::new();
    for subgraph in &stack.subgraphs {
        let is_told = |detail: &&str| stack.error.as_ref().is_some_and(|error| error.contains(detail));
        if let Some(detail) = subgraph.detail.as_deref().filter(|detail| !is_told(detail)) {
            causes.entry((subgraph.status, detail)).or_default().push(&subgraph.name);
        }
    }
    let lines = causes.into_iter().map(|((status, detail), names)| match names[..] {
        [only] => (status, in_subgraph(detail, only)),
        _ => (status, format!("{detail} (in {})", count(names.len(), "subgraph"))),
    });
    lines.collect()
}

pub fn kind_of(finding: &Finding) -> String {
    let absorbed = if finding.absorbed { " · absorbed by the state" } else { "" };
    let exposes = if finding.exposes { " · exposes" } else { "" };
    let added = if finding.is_only_additions() { " · added by hand" } else { "" };
    finding.kind.to_string().replace('_', " ") + added + exposes + absorbed
}

/// What changed and what was done about it, each on one line of bounded length.
pub fn details(finding: &Finding) -> Vec<String> {
    if finding.kind == Kind::Ignored {
        return vec![shorten(&finding.places_and_reason(), LONGEST_LINE)];
    }
    let lines_each = DIFF_LINES_SHOWN / finding.changes.len().clamp(1, CHANGES_SHOWN);
    let mut lines: Vec<String> =
        finding.descriptions(CHANGES_SHOWN, lines_each).iter().flat_map(Description::lines).collect();
    let hidden = finding.changes.len().saturating_sub(CHANGES_SHOWN);
    lines.extend((hidden > 0).then(|| format!("and {hidden} more; --format json lists them all")));
    lines.extend([&finding.reason, &finding.next_deploy].into_iter().flatten().cloned());
    lines.extend(finding.action.reason.iter().map(|reason| match finding.action.status {
        ActionStatus::None | ActionStatus::Reverted => reason.clone(),
        status => format!("revert {status}: {reason}"),
    }));
    if finding.is_open_drift() {
        lines.extend(finding.rejection.iter().map(ToString::to_string));
        lines.extend(finding.pull_request.iter().map(ToString::to_string));
    }
    lines.iter().filter(|line| !line.is_empty()).map(|line| shorten(line, LONGEST_LINE)).collect()
}

/// Where the object is and who changed it, each on one line of bounded length.
pub fn provenance(finding: &Finding) -> Vec<String> {
    let place = shown_cloud(finding).and_then(provenance::place).map(|place| format!("Where: {place}"));
    place
        .into_iter()
        .chain(provenance::changed_by(&finding.changed_by, finding.attribution.as_ref()))
        .collect()
}

/// For drift: a line such as `Answers: revert --remove, accept`, and the cloud's own commands.
pub fn answers(finding: &Finding) -> Vec<String> {
    if !finding.kind.is_drift() || finding.answers.is_empty() {
        return Vec::new();
    }
    let by_hand = finding.cloud_commands.iter().map(|command| format!("To delete it yourself: {command}"));
    [format!("Answers: {}", listed(&finding.answers))].into_iter().chain(by_hand).collect()
}

pub fn console_link(finding: &Finding) -> Option<&str> {
    shown_cloud(finding)?.link()
}

/// What is ignored takes as little room as it can.
fn shown_cloud(finding: &Finding) -> Option<&Cloud> {
    finding.cloud.as_ref().filter(|_| finding.kind != Kind::Ignored)
}
