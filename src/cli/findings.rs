//! `driftd findings`.

use std::collections::BTreeMap;

use super::arguments::Format;
use super::setup::Setup;
use super::summary;
use crate::drift::model::finding::Finding;
use crate::drift::model::report::OpenFindings;
use crate::render::markdown;

/// List the open findings, as the last scans left them
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd findings --config driftd.toml
  driftd findings --server https://driftd.example.com --stack prod --format json")]
pub struct Findings {}

impl Findings {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let open = OpenFindings { findings: open_findings(setup).await? };
        setup.print(&open, || match setup.options.format {
            Format::Markdown => markdown::of_findings(&open.findings),
            _ => text(&open.findings),
        })?;
        Ok(0)
    }
}

fn text(findings: &[Finding]) -> String {
    if findings.is_empty() {
        return "No open findings.\n".to_owned();
    }
    let mut stacks = BTreeMap::<&str, Vec<&Finding>>::new();
    for finding in findings {
        stacks.entry(&finding.stack).or_default().push(finding);
    }
    let of_stack = |(name, own): (&str, Vec<&Finding>)| {
        format!("{}\n{}\n", console::style(name).bold(), summary::of_findings(own))
    };
    stacks.into_iter().map(of_stack).collect()
}

async fn open_findings(setup: &Setup) -> anyhow::Result<Vec<Finding>> {
    if let Some(remote) = setup.remote()? {
        return remote.findings().await;
    }
    let context = setup.context().await?;
    Ok(context.store.open_findings(setup.known_stack(&context).await?).await?)
}
