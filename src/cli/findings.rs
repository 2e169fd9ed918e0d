//! `driftd findings`.

use std::collections::BTreeMap;

use super::arguments::Format;
use super::setup::Setup;
use super::summary;
use crate::drift::model::finding::Finding;
use crate::drift::model::report::OpenFindings;
use crate::ops::views::browse::FindingsQuery;
use crate::render::markdown;
use crate::store::search::{Search, is_named_by};

/// List the open findings, as the last scans left them
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd findings --config driftd.toml
  driftd findings --search sg-0a1b --who oncall@example.com
  driftd findings --server https://driftd.example.com --stack prod --format json")]
pub struct Findings {
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only those with this text in their address, stack, cloud ID, ARN, account or region
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only drift that a person or a role with this text in its name may have made
    #[arg(long, value_name = "NAME")]
    pub who: Option<String>,
}

impl Findings {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let is_filtered = self.filter.is_set();
        let open = OpenFindings { findings: self.filter.open(setup).await? };
        setup.print(&open, || match setup.options.format {
            _ if is_filtered && open.findings.is_empty() => "No open finding matches.\n".to_owned(),
            Format::Markdown => markdown::of_findings(&open.findings),
            _ => text(&open.findings),
        })?;
        Ok(0)
    }
}

impl Filter {
    fn is_set(&self) -> bool {
        self.search.is_some() || self.who.is_some()
    }

    /// Whether a part of it is given without any text, and so matches everything.
    pub fn has_a_blank(&self) -> bool {
        self.search.iter().chain(&self.who).any(|text| text.trim().is_empty())
    }

    /// The open findings that match, the worst first.
    pub async fn open(self, setup: &Setup) -> anyhow::Result<Vec<Finding>> {
        let text = self.search.as_deref().unwrap_or_default().trim().to_owned();
        let mut findings = self.searched(setup).await?;
        // A search also reads values, and `revert` must not take what only mentions the object that was named.
        findings.retain(|finding| is_named_by(finding, &text));
        Ok(findings)
    }

    async fn searched(self, setup: &Setup) -> anyhow::Result<Vec<Finding>> {
        if let Some(remote) = setup.remote()? {
            return remote
                .findings(FindingsQuery { q: self.search, who: self.who, ..Default::default() })
                .await;
        }
        let context = setup.context().await?;
        let search = Search {
            stack: setup.known_stack(&context).await?.unwrap_or_default(),
            text: self.search.as_deref().unwrap_or_default().trim(),
            who: self.who.as_deref().unwrap_or_default().trim(),
            ..Search::default()
        };
        let found = context.store.search_findings(&search, None, u32::MAX as usize).await?;
        let mut findings: Vec<Finding> = found.into_iter().map(|(finding, _)| finding).collect();
        findings.sort_by_cached_key(Finding::rank);
        context.offer_answers(&mut findings).await?;
        Ok(findings)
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
