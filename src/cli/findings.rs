//! `driftd findings`.

use std::collections::BTreeSet;

use super::arguments::Format;
use super::setup::Setup;
use super::summary;
use crate::drift::finding::Finding;
use crate::drift::markdown;
use crate::drift::report::OpenFindings;

/// List the open findings, as the last scans left them
#[derive(clap::Args)]
pub struct Findings {}

impl Findings {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let open = OpenFindings { findings: open_findings(setup).await? };
        let findings = &open.findings;
        setup.print(&open, || {
            if setup.options.format == Format::Markdown {
                return markdown::of_findings(findings);
            }
            let stacks: BTreeSet<&str> = findings.iter().map(|finding| finding.stack.as_str()).collect();
            let of_stack = |name: &str| {
                let own: Vec<Finding> =
                    findings.iter().filter(|finding| finding.stack == name).cloned().collect();
                format!("{}\n{}\n", console::style(name).bold(), summary::of_findings(&own))
            };
            if stacks.is_empty() {
                "No open findings.\n".to_owned()
            } else {
                stacks.into_iter().map(of_stack).collect()
            }
        })?;
        Ok(0)
    }
}

async fn open_findings(setup: &Setup) -> anyhow::Result<Vec<Finding>> {
    if let Some(remote) = setup.remote()? {
        return remote.findings().await;
    }
    let context = setup.context().await?;
    let stack = match &setup.options.stack {
        Some(name) => context.only_stack(Some(name)).await?,
        None => None,
    };
    Ok(context.store.open_findings(stack.as_deref()).await?)
}
