//! `driftd reject`.

use std::io::IsTerminal;

use anyhow::Context as _;
use serde_json::json;

use super::{DECLINED, describe};
use crate::cli::setup::Setup;
use crate::cli::summary;
use crate::drift::model::finding::Finding;
use crate::ops::answer::Preview;
use crate::ops::answer::reject::{reject, withdraw};

/// Say that real is wrong: the gate lets a deploy undo it, and the finding stays open until then
///
/// It changes neither the cloud nor the state, and needs no engine or credentials. If real moves again,
/// the rejection lapses.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd reject 3fa2c1 --reason 'the bucket must not be public'
  driftd reject 3fa2c1 9b41e0 --server https://driftd.example.com
  driftd reject 3fa2c1 --withdraw  # the gate protects it again")]
pub struct Reject {
    /// The ID of a finding, or enough of its start
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Go ahead without asking, as it does where there is no terminal
    #[arg(long, short)]
    yes: bool,
    /// Why, for the log and for whoever reads the gate's verdict
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Take the rejection back
    #[arg(long)]
    withdraw: bool,
}

impl Reject {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let mut warnings = Vec::new();
        let confirm = |preview: Preview| {
            let text = describe(&preview);
            warnings = preview.warnings;
            setup.confirm(self.yes || !std::io::stdin().is_terminal(), text)
        };
        let findings = match (setup.remote()?, self.withdraw) {
            (Some(remote), true) => Some(remote.withdraw(&self.ids, self.reason).await?),
            (Some(remote), false) => remote.reject(&self.ids, self.reason, confirm).await?,
            (None, true) => Some(withdraw(&setup.context().await?, &self.ids, self.reason).await?),
            (None, false) => reject(&setup.context().await?, &self.ids, self.reason, confirm).await?,
        };
        let findings = findings.context(DECLINED)?;
        let line = |finding: &Finding| match finding.rejection {
            Some(_) => format!("Rejected {}; a deploy may undo it.", finding.address),
            None => format!("Withdrew the rejection of {}.", finding.address),
        };
        let text = || summary::list(findings.iter().map(line), "");
        setup.print(&json!({ "findings": findings, "warnings": warnings }), text)?;
        Ok(0)
    }
}
