//! `driftd scan`.

use std::path::PathBuf;

use futures_util::{StreamExt, stream};

use super::arguments::Format;
use super::setup::{Setup, deliver_alerts};
use super::{ERROR, summary};
use crate::config::stack::Stack;
use crate::drift::markdown;
use crate::drift::report::Report;
use crate::ops::report_folder;
use crate::ops::scan::{ScanRequest, Selection, scan};

const STACKS_AT_ONCE: usize = 4;

/// Look for drift once
///
/// Exits 0 for no drift (or all of it reverted), 1 for an error, 2 for open drift and 3 when a deploy
/// was in the way. With --config, it also reverts as configured and delivers its alerts.
#[derive(clap::Args)]
pub struct Scan {
    /// A root module [default: the configured stacks, or else this folder]
    dir: Option<PathBuf>,
    /// Only this subgraph; may be repeated
    #[arg(long, value_name = "NAME")]
    subgraph: Vec<String>,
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
        let channels = context.channels()?;
        let mut stacks = context.stacks_meant(self.dir.as_deref(), setup.options.stack.as_deref()).await?;
        let declares =
            |stack: &Stack| stack.subgraphs.iter().any(|declared| self.subgraph.contains(&declared.name));
        if stacks.iter().any(declares) {
            stacks.retain(declares);
        }
        let selection =
            if self.subgraph.is_empty() { Selection::All } else { Selection::Named(self.subgraph) };
        let request = ScanRequest {
            selection,
            revert: self.revert || context.config.revert.auto,
            list_noise: self.show_noise,
        };

        let scans =
            stream::iter(&stacks).map(|stack| scan(&context, stack, &request)).buffered(STACKS_AT_ONCE);
        let report = Report::new(scans.filter_map(std::future::ready).collect().await);
        let printed = setup.print(&report, || match setup.options.format {
            Format::Markdown => markdown::of_report(&report),
            _ => summary::of_report(&report, &context.command_flags),
        });
        let mut kept = Ok(());
        for stack in report.stacks.iter().filter(|_| context.config.reports.is_some()) {
            kept = kept.and(report_folder::keep(&context, stack).await);
        }
        deliver_alerts(&context, &channels).await?;
        printed?;
        kept?;
        Ok(match report.exit_code() {
            _ if context.runner.stop.is_cancelled() => ERROR,
            2 | 3 if self.exit_zero => 0,
            code => code,
        })
    }
}
