//! Reports for people: the worst first, with drift and undeployed code apart.

use std::collections::BTreeMap;

use console::{Style, style};

use crate::drift::alert::shorten;
use crate::drift::finding::{ActionStatus, Finding, Kind, Severity};
use crate::drift::report::{Report, StackReport, Status};

const CHANGES_SHOWN: usize = 8;
const LONGEST_LINE: usize = 400;

pub fn of_report(report: &Report, command_flags: &str) -> String {
    let mut text = report.stacks.iter().map(of_stack).collect::<Vec<_>>().join("\n");
    if let Some(worst) =
        report.stacks.iter().flat_map(|stack| &stack.findings).find(|finding| finding.is_open_drift())
    {
        let command = format!("driftd revert|accept|adopt {} {command_flags}", worst.id);
        text += &format!("\nTo answer a finding: {}\n", style(command.trim_end()).bold());
    }
    text
}

fn of_stack(stack: &StackReport) -> String {
    let resources: usize = stack.subgraphs.iter().map(|subgraph| subgraph.resources).sum();
    let mut facts =
        vec![format!("{} in {}", count(resources, "resource"), count(stack.subgraphs.len(), "subgraph"))];
    facts.extend(stack.engine.clone());
    facts.extend(
        (stack.noise_count > 0)
            .then(|| format!("{} set aside as noise", count(stack.noise_count, "difference"))),
    );
    let status = status_style(stack.status).bold().apply_to(stack.status);
    let mut text = format!("{}  {status}  {}\n", style(&stack.name).bold(), style(facts.join(" · ")).dim());

    text.extend(stack.error.iter().map(|error| format!("  {}\n", style(error).red())));
    let mut unchecked: BTreeMap<(Status, &str), Vec<&str>> = BTreeMap::new();
    for subgraph in &stack.subgraphs {
        let is_told = |detail: &&str| stack.error.as_ref().is_some_and(|error| error.ends_with(detail));
        if let Some(detail) = subgraph.detail.as_deref().filter(|detail| !is_told(detail)) {
            unchecked.entry((subgraph.status, detail)).or_default().push(&subgraph.name);
        }
    }
    for ((status, detail), names) in unchecked {
        let which = if let [only] = names[..] { only.to_owned() } else { count(names.len(), "subgraph") };
        text += &format!("  {} {which}: {detail}\n", status_style(status).apply_to(status));
    }
    text.extend(stack.notes.iter().map(|note| format!("  {} {note}\n", style("note:").yellow())));
    text += &of_findings(&stack.findings);
    if !stack.noise.is_empty() {
        text += &heading("Noise");
        text.extend(
            stack.noise.iter().map(|noise| {
                format!("  {}  {}: {}\n", noise.address, noise.path, style(&noise.reason).dim())
            }),
        );
    }
    text
}

/// `findings` is in order, the worst first.
pub fn of_findings(findings: &[Finding]) -> String {
    let section_of = |finding: &Finding| match finding.kind {
        _ if finding.is_open_drift() => "Drift",
        kind if kind.is_drift() => "Reverted",
        kind if kind.is_undeployed() => "Not deployed yet",
        _ => "Not drift",
    };
    let section = |title: &str| {
        let entries: String =
            findings.iter().filter(|finding| section_of(finding) == title).map(of_finding).collect();
        if entries.is_empty() { entries } else { heading(title) + &entries }
    };
    ["Drift", "Reverted", "Not deployed yet", "Not drift"].map(section).concat()
}

pub fn of_finding(finding: &Finding) -> String {
    let kind = finding.kind.to_string().replace('_', " ");
    let (label, tags) = match finding.severity {
        Some(severity) => {
            let absorbed = if finding.absorbed { " · absorbed by the state" } else { "" };
            (
                severity_style(severity).apply_to(format!("{severity:<6}")),
                format!("{kind}{absorbed} · {}", finding.id),
            )
        }
        None => (Style::new().apply_to(" ".repeat(6)), kind),
    };
    let mut lines: Vec<String> =
        finding.changes.iter().take(CHANGES_SHOWN).map(|change| change.describe(finding.kind)).collect();
    let hidden = finding.changes.len().saturating_sub(CHANGES_SHOWN);
    lines.extend((hidden > 0).then(|| format!("and {hidden} more; --format json lists them all")));
    if finding.kind == Kind::Ignored {
        lines = vec![finding.changes.iter().map(|change| change.place()).collect::<Vec<_>>().join(", ")];
    }
    lines.extend([&finding.reason, &finding.next_deploy].into_iter().flatten().cloned());
    lines.extend(finding.action.reason.iter().map(|reason| match finding.action.status {
        ActionStatus::None | ActionStatus::Reverted => reason.clone(),
        status => format!("revert {status}: {reason}"),
    }));
    let details = lines
        .iter()
        .filter(|line| !line.is_empty())
        .map(|line| format!("          {}\n", shorten(line, LONGEST_LINE)));
    format!(
        "  {label}  {}  {}\n{}",
        style(&finding.address).bold(),
        style(tags).dim(),
        details.collect::<String>()
    )
}

pub fn heading(title: &str) -> String {
    format!("\n{}\n", style(title).underlined())
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Clean => Style::new().green(),
        Status::Deferred => Style::new().yellow(),
        Status::Drifted | Status::Error => Style::new().red(),
    }
}

pub fn severity_style(severity: Severity) -> Style {
    match severity {
        Severity::High => Style::new().red().bold(),
        Severity::Medium => Style::new().yellow(),
        Severity::Low => Style::new().cyan(),
    }
}
