//! Reports for people: the worst first, with drift and undeployed code apart.

use console::{Style, style};

use crate::drift::finding::{Finding, Severity};
use crate::drift::outline;
pub use crate::drift::outline::count;
use crate::drift::report::{Report, StackReport, Status};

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
    let facts = outline::facts(stack);
    let status = status_style(stack.status).bold().apply_to(stack.status);
    let mut text = format!("{}  {status}  {}\n", style(&stack.name).bold(), style(facts.join(" · ")).dim());

    text.extend(stack.error.iter().map(|error| format!("  {}\n", style(error).red())));
    for (status, line) in outline::unchecked(stack) {
        text += &format!("  {} {line}\n", status_style(status).apply_to(status));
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
    let sections = outline::sections(findings).into_iter().map(|(section, findings)| {
        heading(section.title()) + &findings.into_iter().map(of_finding).collect::<String>()
    });
    sections.collect()
}

pub fn of_finding(finding: &Finding) -> String {
    let kind = outline::kind_of(finding);
    let (label, tags) = match finding.severity {
        Some(severity) => {
            (severity_style(severity).apply_to(format!("{severity:<6}")), format!("{kind} · {}", finding.id))
        }
        None => (Style::new().apply_to(" ".repeat(6)), kind),
    };
    let details: String =
        outline::details(finding).iter().map(|line| format!("          {line}\n")).collect();
    format!("  {label}  {}  {}\n{details}", style(&finding.address).bold(), style(tags).dim())
}

pub fn heading(title: &str) -> String {
    format!("\n{}\n", style(title).underlined())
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
