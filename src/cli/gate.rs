//! `driftd gate`.

use std::path::PathBuf;

use serde_json::json;

use super::arguments::Format;
use super::setup::Setup;
use super::summary::{self, heading};
use crate::drift::model::finding::{Change, Kind};
use crate::drift::revert::gate::{self, Undoing};
use crate::ops::context::DATABASE_FILE;
use crate::ops::gate::{against_stack, read_plan, read_plan_text, without_database};
use crate::render::markdown::{code, how_many_fit};
use crate::render::outline::LONGEST_LINE;
use crate::text::{count, shorten};

const BLOCKED: u8 = 2;
/// In bytes. Two of them fit in a GitHub comment.
const ROOM_FOR_A_TABLE: usize = 30_000;
const ADVICE: &str = "Keep a change with `driftd adopt`, or let the deploy undo it with `driftd accept`.";

/// Check whether a deploy would undo a hand-made fix; exits 2 if it would
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd gate plan.json  # after: tofu show -json deploy.plan > plan.json
  driftd gate plan.json --server https://driftd.example.com --stack prod --format markdown")]
pub struct Gate {
    /// What `show -json` printed for the deploy's plan
    #[arg(value_name = "PLAN.json")]
    plan: PathBuf,
}

impl Gate {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let verdict = match setup.remote()? {
            Some(remote) => remote.gate(read_plan_text(&self.plan)?).await?,
            None => self.judge_here(setup).await?,
        };
        let passed = verdict.blocking.is_empty();
        let result = json!({ "passed": passed, "blocking": verdict.blocking, "warnings": verdict.warnings });
        let render = if setup.options.format == Format::Markdown { markdown } else { text };
        setup.print(&result, || render(&verdict))?;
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
                None => without_database(&plan, &context.config.rules, None),
            }
        } else {
            tracing::info!("there is no database, so drift that the state has absorbed cannot be seen");
            let only = config.stacks.first().filter(|first| config.stacks.len() == 1 && !first.expands());
            let stack = setup.options.stack.as_ref().or(only.map(|only| &only.name));
            without_database(&plan, &config.rules, stack.map(String::as_str))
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
    shorten(&undoing.change.as_ref().map(planned).unwrap_or_default(), LONGEST_LINE)
}

fn text(verdict: &gate::Gate) -> String {
    let entry = |undoing: &Undoing| {
        let title = format!("{}  {}", undoing.address, undoing.finding.as_deref().unwrap_or_default());
        let note = shorten(undoing.note.as_deref().unwrap_or_default(), LONGEST_LINE);
        let details: Vec<String> =
            [effect(undoing), note].into_iter().filter(|line| !line.is_empty()).collect();
        summary::entry(undoing.severity, &title, &details)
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
        let mut rows: Vec<String> = all.iter().map(row).collect();
        rows.truncate(how_many_fit(rows.iter().map(String::len), ROOM_FOR_A_TABLE));
        rows.extend((rows.len() < all.len()).then(|| {
            format!(
                "\n**Left out for length: {}.** `--format json` has them.\n",
                count(all.len() - rows.len(), "change")
            )
        }));
        let head =
            "| Severity | Resource | The deploy would change | Note | Finding |\n|---|---|---|---|---|";
        format!("\n**{title}**\n\n{head}\n{}", rows.concat())
    };
    format!("### driftd gate\n\n{}\n{}", headline(verdict), sections(verdict).map(table).collect::<String>())
}

/// Text as a code span in a Markdown table, where nothing in it can become markup, a link or a mention.
fn code_cell(text: &str) -> String {
    if text.is_empty() { String::new() } else { code(text).replace('|', "\\|") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_markdown_of_a_huge_plan_fits_in_a_comment_and_counts_the_rest() {
        let undoing = |index| json!({ "address": format!("aws_instance.web[{index}]"), "severity": "high" });
        let all: Vec<_> = (0..5000).map(undoing).collect();
        let text = markdown(&serde_json::from_value(json!({ "blocking": all, "warnings": all })).unwrap());
        let left_out =
            format!("Left out for length: {} changes", 5000 - text.matches("| high |").count() / 2);
        assert!(text.len() < 65_536 && text.matches(&left_out).count() == 2, "{text}");
    }

    #[test]
    fn a_value_cannot_leave_its_cell() {
        assert_eq!(code_cell("a`` | @all\n<b>"), "``` a`` \\| @all\\n<b> ```");
    }
}
