//! `driftd gate`.

use std::path::PathBuf;

use super::arguments::Format;
use super::setup::Setup;
use super::summary::{self, heading};
use crate::drift::model::finding::{Change, Kind};
use crate::drift::revert::gate::{self, Undoing, Verdict};
use crate::ops::context::DATABASE_FILE;
use crate::ops::gate::{against_stack, read_plan, read_plan_text, without_database};
use crate::render::markdown::{code, how_many_fit};
use crate::render::outline::LONGEST_LINE;
use crate::text::{count, shorten};

const BLOCKED: u8 = 2;
/// In bytes. Three of them fit in a GitHub comment, with the message.
const ROOM_FOR_A_TABLE: usize = 17_000;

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
        let verdict = verdict.into_verdict(&setup.command_flags());
        let render = if setup.options.format == Format::Markdown { markdown } else { text };
        setup.print(&verdict, || render(&verdict))?;
        Ok(if verdict.passed { 0 } else { BLOCKED })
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

fn sections(Verdict { gate, .. }: &Verdict) -> impl Iterator<Item = (&str, &[Undoing])> {
    [
        ("Would be undone", &gate.blocking[..]),
        ("Rejected", &gate.rejected[..]),
        ("Warnings", &gate.warnings[..]),
    ]
    .into_iter()
    .filter(|(_, all)| !all.is_empty())
}

/// What the deploy would do, from real to the plan's value.
fn effect(undoing: &Undoing) -> String {
    let planned =
        |change: &Change| Change { state: change.real.clone(), ..change.clone() }.describe(Kind::CodeChange);
    shorten(&undoing.change.as_ref().map(planned).unwrap_or_default(), LONGEST_LINE)
}

pub fn text(verdict: &Verdict) -> String {
    let entry = |alike: &[Undoing]| {
        let (address, id) = (&alike[0].address, alike[0].finding.as_deref().unwrap_or_default());
        let exposes = if alike.iter().any(|undoing| undoing.exposes) { " · exposes" } else { "" };
        let mut notes: Vec<&str> = alike.iter().filter_map(|undoing| undoing.note.as_deref()).collect();
        notes.dedup();
        let notes = notes.into_iter().map(|note| shorten(note, LONGEST_LINE));
        let details: Vec<String> =
            alike.iter().map(effect).chain(notes).filter(|line| !line.is_empty()).collect();
        let severity = alike.iter().filter_map(|undoing| undoing.severity).max();
        summary::entry(severity, &format!("{address}  {id}{exposes}"), &details)
    };
    let is_alike =
        |one: &Undoing, other: &Undoing| one.address == other.address && one.finding == other.finding;
    sections(verdict).fold(summary::list(verdict.message.iter().cloned(), ""), |text, (title, all)| {
        text + &heading(title) + &all.chunk_by(is_alike).map(entry).collect::<String>()
    })
}

fn markdown(verdict: &Verdict) -> String {
    let row = |undoing: &Undoing| {
        let severity = undoing.severity.map(|severity| severity.to_string()).unwrap_or_default();
        let exposes = if undoing.exposes { ", exposes" } else { "" };
        let texts = [
            Some(undoing.address.to_string()),
            Some(effect(undoing)),
            undoing.note.clone(),
            undoing.finding.clone(),
        ];
        format!(
            "| {severity}{exposes} | {} |\n",
            texts.map(|text| code_cell(&text.unwrap_or_default())).join(" | ")
        )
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
    format!(
        "### driftd gate\n\n{}\n{}",
        verdict.message.join("\n\n"),
        sections(verdict).map(table).collect::<String>()
    )
}

/// Text as a code span in a Markdown table, where nothing in it can become markup, a link or a mention.
fn code_cell(text: &str) -> String {
    if text.is_empty() { String::new() } else { code(text).replace('|', "\\|") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_markdown_of_a_huge_plan_fits_in_a_comment_and_counts_the_rest() {
        let undoing = |index| json!({ "address": format!("aws_instance.web[{index}]"), "severity": "high" });
        let all: Vec<_> = (0..5000).map(undoing).collect();
        let gate = json!({ "blocking": all, "warnings": all, "rejected": all });
        let text = markdown(&serde_json::from_value::<gate::Gate>(gate).unwrap().into_verdict(""));
        let left_out =
            format!("Left out for length: {} changes", 5000 - text.matches("| high |").count() / 3);
        assert!(text.len() < 65_536 && text.matches(&left_out).count() == 3, "{text}");
    }

    #[test]
    fn a_value_cannot_leave_its_cell() {
        assert_eq!(code_cell("a`` | @all\n<b>"), "``` a`` \\| @all\\n<b> ```");
    }
}
