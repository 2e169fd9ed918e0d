//! Reports for people: the worst first, with drift and undeployed code apart.

use console::{Style, style};

use crate::drift::model::answers::command;
use crate::drift::model::finding::{Finding, Severity};
use crate::drift::model::report::{Report, StackReport, Status};
use crate::render::outline;
use crate::text::shorten;

/// Room for a whole explanation, with its advice at the end.
const LONGEST_ROW: usize = 4000;

pub fn of_report(report: &Report, command_flags: &str) -> String {
    let mut text = report.stacks.iter().map(of_stack).collect::<Vec<_>>().join("\n");
    let mut findings = report.stacks.iter().flat_map(|stack| &stack.findings);
    if let Some(first) = findings.find(|finding| finding.is_open_drift()) {
        text += "\nTo answer a finding, such as the first:\n";
        for offer in &first.answers {
            text += &format!("  {}\n", style(command(&offer.arguments(&first.id), command_flags)).bold());
        }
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
pub fn of_findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let sections = outline::sections(findings).into_iter().map(|(section, findings)| {
        heading(section.title()) + &findings.into_iter().map(of_finding).collect::<String>()
    });
    sections.collect()
}

pub fn of_finding(finding: &Finding) -> String {
    let kind = outline::kind_of(finding);
    let tags = if finding.severity.is_some() { format!("{kind} · {}", finding.id) } else { kind };
    let title = format!("{}  {}", style(&finding.address).bold(), style(tags).dim());
    let mut lines = [outline::details(finding), outline::provenance(finding)].concat();
    lines.extend(outline::console_link(finding).map(str::to_owned));
    lines.extend(outline::answers(finding));
    entry(finding.severity, &title, &lines)
}

/// A title after its severity, and the details under the title.
pub fn entry(severity: Option<Severity>, title: &str, details: &[String]) -> String {
    let label = severity.map_or(" ".repeat(6), |severity| {
        severity_style(severity).apply_to(format!("{severity:<6}")).to_string()
    });
    let details: String = details.iter().map(|line| format!("          {line}\n")).collect();
    format!("  {label}  {title}\n{details}")
}

/// A line for each row, or else the line `none`. Rows hold what other people typed, so nothing in
/// one can begin another line or steer the terminal.
pub fn list(rows: impl IntoIterator<Item = String>, none: &str) -> String {
    let text: String = rows.into_iter().map(|text| row(&text)).collect();
    if text.is_empty() { row(none) } else { text }
}

pub fn row(text: &str) -> String {
    shorten(text, LONGEST_ROW) + "\n"
}

pub fn heading(title: &str) -> String {
    format!("\n{}\n", style(title).underlined())
}

fn status_style(status: Status) -> Style {
    match status {
        Status::Clean => Style::new().green(),
        Status::Deferred => Style::new().yellow(),
        Status::Drifted | Status::Error => Style::new().red(),
    }
}

fn severity_style(severity: Severity) -> Style {
    match severity {
        Severity::High => Style::new().red().bold(),
        Severity::Medium => Style::new().yellow(),
        Severity::Low => Style::new().cyan(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_cannot_forge_another_or_steer_the_terminal() {
        assert_eq!(list(["a\nb".to_owned(), "\u{1b}[2J".to_owned()], "None."), "a\\nb\n\\u{1b}[2J\n");
        assert_eq!(list([], "None."), "None.\n");
    }
}
