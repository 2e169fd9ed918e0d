//! `driftd scan`.

use std::path::PathBuf;

use futures_util::{StreamExt, stream};

use super::arguments::Format;
use super::setup::{Setup, deliver_alerts};
use super::{ERROR, summary};
use crate::config::stack::Stack;
use crate::drift::model::report::{Report, StackReport};
use crate::ops::context::Context;
use crate::ops::due::scan_due;
use crate::ops::pull_requests::look_after;
use crate::ops::scan::{ScanRequest, Selection, scan};
use crate::ops::self_check::{self, Lateness};
use crate::ops::views::overview;
use crate::ops::{OpError, report_folder, retention};
use crate::render::markdown;

/// Look for drift once
///
/// Exits 0 for no drift (or all of it reverted), 1 for an error, 2 for open drift and 3 when a deploy
/// was in the way. With --config, it also reverts as configured and delivers its alerts.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd scan infra/prod                            # one root; changes nothing
  driftd scan --config driftd.toml --subgraph edge  # a part of a configured stack
  driftd scan infra --format markdown --exit-zero > drift.md")]
pub struct Scan {
    /// A root module, or a folder with roots under it [default: the configured stacks, or else this folder]
    dir: Option<PathBuf>,
    /// Only this subgraph; may be repeated
    #[arg(long, value_name = "NAME")]
    subgraph: Vec<String>,
    /// Only the subgraphs whose schedule has come round, for an outside scheduler
    #[arg(long, conflicts_with_all = ["dir", "subgraph"])]
    due: bool,
    /// Put low-severity drift back, where that is safe
    #[arg(long)]
    revert: bool,
    /// Exit 0 for drift and for a deferred scan
    #[arg(long)]
    exit_zero: bool,
    /// List the differences that were set aside as noise
    #[arg(long)]
    show_noise: bool,
}

impl Scan {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let context = setup.context().await?;
        if self.due && context.config.file.is_none() {
            anyhow::bail!("--due goes by the stacks' schedules; pass --config");
        }
        let (channels, heartbeat) = (context.channels()?, self_check::heartbeat(&context)?);
        let stacks = self.stacks(&context, setup).await?;
        let report = self.scan_all(&context, &stacks).await?;

        // The errors of these steps wait until the alerts have been sent.
        let printed = setup.print(&report, || match setup.options.format {
            Format::Markdown => markdown::of_report(&report),
            _ if report.stacks.is_empty() => "Nothing is due.\n".to_owned(),
            _ => summary::of_report(&report, &setup.command_flags()),
        });
        for stack in &report.stacks {
            overview::remember(&context, stack).await;
        }
        let mut kept = Ok(());
        for stack in report.stacks.iter().filter(|_| context.config.reports.is_some()) {
            kept = kept.and(report_folder::keep(&context, stack).await);
        }
        let is_routine =
            context.config.file.is_some() && self.dir.is_none() && !context.runner.stop.is_cancelled();
        let is_everything = setup.options.stack.is_none() && self.subgraph.is_empty();
        let kept_house =
            if is_routine { keep_house(&context, &stacks, is_everything, self.due).await } else { Ok(()) };
        deliver_alerts(&context, &channels).await?;
        if let Some(heartbeat) = heartbeat.filter(|_| is_routine && kept_house.is_ok()) {
            heartbeat.beat().await;
        }
        printed?;
        kept?;
        kept_house?;
        Ok(match report.exit_code() {
            _ if context.runner.stop.is_cancelled() => ERROR,
            2 | 3 if self.exit_zero => 0,
            code => code,
        })
    }

    /// Where some stacks declare a subgraph that was asked for, only those.
    async fn stacks(&self, context: &Context, setup: &Setup) -> Result<Vec<Stack>, OpError> {
        let mut stacks = context.stacks_meant(self.dir.as_deref(), setup.options.stack.as_deref()).await?;
        let declares =
            |stack: &Stack| stack.subgraphs.iter().any(|declared| self.subgraph.contains(&declared.name));
        if stacks.iter().any(declares) {
            stacks.retain(declares);
        }
        Ok(stacks)
    }

    async fn scan_all(&self, context: &Context, stacks: &[Stack]) -> anyhow::Result<Report> {
        let selection =
            if self.subgraph.is_empty() { Selection::All } else { Selection::Named(self.subgraph.clone()) };
        let request =
            ScanRequest { selection, revert: self.revert, list_noise: self.show_noise, pursuits: None };
        let mut reports: Vec<StackReport> = if self.due {
            scan_due(context, stacks, &request).await?
        } else {
            let scans = stream::iter(stacks).map(|stack| scan(context, stack, &request));
            scans
                .buffered(context.config.daemon.max_engines.get().into())
                .filter_map(std::future::ready)
                .collect()
                .await
        };
        for report in &mut reports {
            if let Some(stack) = stacks.iter().find(|stack| stack.name == report.name) {
                look_after(context, stack, report, self.revert).await;
            }
        }
        Ok(Report::new(reports))
    }
}

/// What the daemon does between scans, for those who run none.
async fn keep_house(
    context: &Context,
    stacks: &[Stack],
    is_everything: bool,
    follows_schedules: bool,
) -> Result<(), OpError> {
    let lateness = if follows_schedules { Lateness::Counts } else { Lateness::Excused };
    self_check::review(context, stacks, lateness).await?;
    if is_everything {
        self_check::forget_the_unwatched(context, stacks).await?;
    }
    retention::prune(context).await
}
