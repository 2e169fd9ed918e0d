//! `driftd gate`.

use std::path::PathBuf;

use serde_json::json;

use super::setup::Setup;
use super::summary::{count, heading, severity_style};
use crate::drift::alert::shorten;
use crate::drift::finding::{Change, Kind};
use crate::drift::gate::{self, Undoing};
use crate::ops::context::DATABASE_FILE;
use crate::ops::gate::{against_stack, read_plan, read_plan_text, without_database};

const BLOCKED: u8 = 2;
const ADVICE: &str = "Keep a change with `driftd adopt`, or let the deploy undo it with `driftd accept`.";

/// Check whether a deploy would undo a hand-made fix; exits 2 if it would
#[derive(clap::Args)]
pub struct Gate {
    /// What `show -json` printed for the deploy's plan
    #[arg(value_name = "PLAN.json")]
    plan: PathBuf,
    /// Print Markdown, for a pull request
    #[arg(long)]
    markdown: bool,
}

impl Gate {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let verdict = match setup.remote()? {
            Some(remote) => remote.gate(read_plan_text(&self.plan)?).await?,
            None => self.judge_here(setup).await?,
        };
        let passed = verdict.blocking.is_empty();
        let result = json!({ "passed": passed, "blocking": verdict.blocking, "warnings": verdict.warnings });
        setup.print(&result, || if self.markdown { markdown(&verdict) } else { text(&verdict) })?;
        Ok(if passed { 0 } else { BLOCKED })
    }

    async fn judge_here(&self, setup: &Setup) -> anyhow::Result<gate::Gate> {
        let (plan, config) = (read_plan(&self.plan)?, setup.config()?);
        let has_database = config.database.url.is_some()
            || setup.data_dir().is_ok_and(|folder| folder.join(DATABASE_FILE).exists());
        Ok(if has_database {
            let context = setup.context_with(config).await?;
            match context.only_stack(setup.options.stack.as_deref()).await? {
                Some(stack) => against_stack(&context, &plan, &stack).await?,
                None => without_database(&plan, &context.config.rules),
            }
        } else {
            tracing::info!("there is no database, so drift that the state has absorbed cannot be seen");
            without_database(&plan, &config.rules)
        })
    }
}

fn headline(verdict: &gate::Gate) -> String {
    match verdict.blocking.len() {
        0 => "This plan undoes no hand-made change of medium severity or above.".to_owned(),
        undone => format!("This plan would undo {}. {ADVICE}", count(undone, "hand-made change")),
    }
}

fn sections(verdict: &gate::Gate) -> impl Iterator<Item = (&str, &[Undoing])> {
    [("Would be undone", &verdict.blocking[..]), ("Warnings", &verdict.warnings[..])]
        .into_iter()
        .filter(|(_, all)| !all.is_empty())
}

/// What the deploy would do, from real to the plan's value.
fn effect(undoing: &Undoing) -> String {
    let planned =
        |change: &Change| Change { state: change.real.clone(), ..change.clone() }.describe(Kind::CodeChange);
    shorten(&undoing.change.as_ref().map(planned).unwrap_or_default(), 400)
}

fn text(verdict: &gate::Gate) -> String {
    let entry = |undoing: &Undoing| {
        let label = undoing.severity.map_or(" ".repeat(6), |severity| {
            severity_style(severity).apply_to(format!("{severity:<6}")).to_string()
        });
        let details = [Some(effect(undoing)), undoing.note.as_deref().map(|note| shorten(note, 400))];
        let details: String = details
            .iter()
            .flatten()
            .filter(|line| !line.is_empty())
            .map(|line| format!("          {line}\n"))
            .collect();
        format!(
            "  {label}  {}  {}\n{details}",
            undoing.address,
            undoing.finding.as_deref().unwrap_or_default()
        )
    };
    sections(verdict).fold(headline(verdict) + "\n", |text, (title, all)| {
        text + &heading(title) + &all.iter().map(entry).collect::<String>()
    })
}

fn markdown(verdict: &gate::Gate) -> String {
    let row = |undoing: &Undoing| {
        let severity = undoing.severity.map(|severity| severity.to_string()).unwrap_or_default();
        let texts = [
            Some(undoing.address.to_string()),
            Some(effect(undoing)),
            undoing.note.clone(),
            undoing.finding.clone(),
        ];
        format!("| {severity} | {} |\n", texts.map(|text| code_cell(&text.unwrap_or_default())).join(" | "))
    };
    let table = |(title, all): (&str, &[Undoing])| {
        let head =
            "| Severity | Resource | The deploy would change | Note | Finding |\n|---|---|---|---|---|";
        format!("\n**{title}**\n\n{head}\n{}", all.iter().map(row).collect::<String>())
    };
    format!("### driftd gate\n\n{}\n{}", headline(verdict), sections(verdict).map(table).collect::<String>())
}

/// Text as a code span in a Markdown table, where nothing in it can become markup, a link or a mention.
pub fn code_cell(text: &str) -> String {
    let text = shorten(text, 400).replace('|', "\\|");
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    if text.is_empty() { text } else { format!("{fence}{padding}{text}{padding}{fence}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_leave_its_cell() {
        assert_eq!(code_cell("a`` | @all\n<b>"), "``` a`` \\| @all\\n<b> ```");
    }
}
