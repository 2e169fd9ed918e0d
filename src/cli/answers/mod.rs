//! The answers to a finding, and `driftd accept` among them.

mod adopt;
mod reject;
mod revert;

use anyhow::Context as _;
use console::style;
use serde_json::json;

pub use self::adopt::Adopt;
pub use self::reject::Reject;
pub use self::revert::Revert;
use super::setup::{Setup, announce};
use super::summary;
use crate::drift::revert::approval::Answer;
use crate::ops::answer::{Preview, answer};
use crate::render::outline::LONGEST_LINE;
use crate::text::shorten;

const DECLINED: &str = "nothing was changed";

#[derive(clap::Args)]
struct Consent {
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Why, for the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

/// Take real as right: store it in the state, and close the finding
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd accept 3fa2c1 --reason 'resized on purpose'
  driftd accept 3fa2c1 --yes --config driftd.toml")]
pub struct Accept {
    /// The ID of a finding, or enough of its start
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    consent: Consent,
}

impl Accept {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        self.consent.answer(setup, &self.ids, Answer::Accept, "Accepted").await
    }
}

impl Consent {
    async fn answer(self, setup: &Setup, ids: &[String], how: Answer, done: &str) -> anyhow::Result<u8> {
        setup.require_consent(self.yes)?;
        let mut warnings = Vec::new();
        let confirm = |preview: Preview| {
            let text = describe(&preview);
            warnings = preview.warnings;
            setup.confirm(self.yes, text)
        };
        let findings = match setup.remote()? {
            Some(remote) => remote.answer(ids, how, self.reason, confirm).await?,
            None => {
                let context = setup.context().await?;
                let outcome = answer(&context, ids, how, self.reason, confirm).await;
                announce(&context).await;
                outcome?
            }
        };
        let findings = findings.context(DECLINED)?;
        setup.print(
            &json!({ "finding": findings.first(), "findings": findings, "warnings": warnings }),
            || summary::list(findings.iter().map(|finding| format!("{done} {}.", finding.address)), ""),
        )?;
        Ok(0)
    }
}

fn describe(preview: &Preview) -> String {
    let effects = preview.effects.iter().map(|effect| format!("  {}\n", shorten(effect, LONGEST_LINE)));
    let warnings = preview
        .warnings
        .iter()
        .map(|warning| format!("{} {warning}\n", style("warning:").for_stderr().yellow().bold()));
    format!(
        "{}driftd will\n{}",
        preview.findings.iter().map(summary::of_finding).collect::<String>(),
        effects.chain(warnings).collect::<String>()
    )
}
